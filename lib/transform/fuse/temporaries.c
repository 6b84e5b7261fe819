/* Moves a buffer that only the pieces use into the kernel. If each work-item, or else each
 * work-group, keeps to a small window of it, a buffer the size of that window will do. */
#include "transform/fuse/fuse.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/simplify.h"

enum {
    PRIVATE_BYTES = 1024,
    SHARED_BYTES = 32 * 1024
};

typedef struct Window {
    Fusion *fusion;
    const Node *alloc;
    AccessList accesses;
    Map moving; /* the variables that change while one owner runs */
    const Node *bases[MAX_RANK];
    const Node *extents[MAX_RANK];
    const Var *replacement;
} Window;

/* The part of a subscript that is the same for all that one owner does, without its constant. */
static Poly base_of(const Window *window, const Poly *subscript)
{
    Poly base = poly_constant(0);
    for (unsigned i = 0; i < subscript->count; i++) {
        Poly term = poly_constant(0);
        term.terms[term.count++] = subscript->terms[i];
        if (!poly_uses_any(&term, &window->moving) && !poly_has(&term, EFFECTS_VARY))
            base = poly_add(&base, 1, &term);
    }
    return base;
}

/* Whether every subscript in a dimension lies from `base` to before `base + extent`. */
static bool all_within(const Window *window, unsigned dimension, const Poly *base,
                       const Poly *extent)
{
    Facts *facts = window->fusion->facts;
    bool within = true;
    for (size_t i = 0; i < window->accesses.count && within; i++) {
        const Access *access = &window->accesses.items[i];
        FactsMark mark = facts_mark(facts);
        facts_follow(facts, access->path);
        Poly subscript = facts_poly(facts, access->subscripts[dimension]);
        subscript = poly_add(&subscript, -1, base);
        Poly room = poly_add(extent, -1, &subscript);
        room = poly_offset(&room, -1);
        within =
            prove_nonnegative_exactly(facts, &subscript) && prove_nonnegative_exactly(facts, &room);
        facts_forget(facts, mark);
    }
    return within;
}

static bool fits(const Window *window, unsigned dimension, const Poly *base, int64_t extent)
{
    Poly poly = poly_constant(extent);
    return all_within(window, dimension, base, &poly);
}

/* Finds the window in one dimension, no longer than `longest`. Gives its extent, or 0. */
static int64_t fit_dimension(Window *window, unsigned dimension, int64_t longest)
{
    Facts *facts = window->fusion->facts;
    const Access *first = window->accesses.items;
    FactsMark mark = facts_mark(facts);
    facts_follow(facts, first->path);
    Poly subscript = facts_poly(facts, first->subscripts[dimension]);
    facts_forget(facts, mark);
    if (!subscript.valid)
        return 0;
    Poly base = base_of(window, &subscript);
    Poly exact = poly_offset(&base, subscript.constant);
    if (fits(window, dimension, &exact, 1))
        return 1;
    if (poly_has(&base, EFFECTS_GUARDED) || !fits(window, dimension, &base, longest))
        return 0;
    int64_t too_short = 1;
    while (too_short + 1 < longest) {
        int64_t middle = (too_short + longest) / 2;
        *(fits(window, dimension, &base, middle) ? &longest : &too_short) = middle;
    }
    window->bases[dimension] = poly_build(facts->ir, &base);
    return longest;
}

static bool fit_window(Window *window, int64_t bytes)
{
    const Var *buffer = window->alloc->var;
    int64_t room = bytes / kind_bytes(buffer->type.kind);
    for (unsigned d = 0; d < buffer->rank; d++) {
        window->bases[d] = NULL;
        int64_t extent = fit_dimension(window, d, room);
        if (extent == 0)
            return false;
        window->extents[d] = ir_index(window->fusion->facts->ir, extent);
        room /= extent;
    }
    return true;
}

/* The old subscripts' checks go, so they must be known to pass. */
static bool is_in_bounds(const Window *window)
{
    Poly zero = poly_constant(0);
    for (unsigned d = 0; d < window->alloc->count; d++) {
        Poly extent = facts_poly(window->fusion->facts, window->alloc->args[d]);
        if (!all_within(window, d, &zero, &extent))
            return false;
    }
    return true;
}

static bool is_used_whole(const void *buffer, const Node *node)
{
    return node_takes(node, buffer) && (!node_is_access(node) || type_is_vector(node->type) ||
                                        type_is_vector(node_last(node)->type));
}

static const Node *redirect(void *context, const Node *node)
{
    const Window *window = context;
    Module *ir = window->fusion->facts->ir;
    const Var *replacement = window->replacement;
    if (!node_is_access(node) || node->args[0]->var != window->alloc->var)
        return node;
    if (!var_is_buffer(replacement))
        return node->op == OP_LOAD ? ir_ref(ir, replacement)
                                   : ir_assign(ir, replacement, node_last(node));
    const Node *subscripts[MAX_RANK];
    for (unsigned d = 0; d < replacement->rank; d++)
        subscripts[d] =
            window->bases[d] ? index_sub(ir, node->args[d + 1], window->bases[d]) : ir_index(ir, 0);
    return node->op == OP_LOAD ? ir_load(ir, replacement, subscripts)
                               : ir_store(ir, replacement, subscripts, node_last(node));
}

/* Bases are worked out before the parts, where the builtins are the fused launch's. */
static const Node *bind_base(const Fusion *fusion, const Nest *nest, const Node *base,
                             NodeList *prologue)
{
    Module *ir = fusion->facts->ir;
    Map ids = {0};
    for (size_t level = 0; level < nest->depth; level++) {
        unsigned d = (unsigned)(level % nest->group_depth);
        Op builtin = level >= nest->group_depth     ? OP_LOCAL_ID
                     : grid_has_local(fusion->grid) ? OP_GROUP_ID
                                                    : OP_GLOBAL_ID;
        const Node *id = ir_ask(ir, builtin, d);
        map_put(ir->arena, &ids, nest->ranges[level]->var,
                builtin == OP_GLOBAL_ID ? index_sub(ir, id, grid_offset(fusion->grid, d)) : id);
    }
    return ir_bind(ir, prologue, "base", ir_clone(ir, base, &ids));
}

static const char *move_window(Window *window, const Nest *nest, Space space, NodeList *prologue)
{
    Fusion *fusion = window->fusion;
    Module *ir = fusion->facts->ir;
    const Var *buffer = window->alloc->var;
    bool is_one_value = space == SPACE_PRIVATE;
    ir->span = window->alloc->span;
    for (unsigned d = 0; d < buffer->rank; d++) {
        is_one_value &= !window->bases[d];
        if (window->bases[d])
            window->bases[d] = bind_base(fusion, nest, window->bases[d], prologue);
    }
    if (is_one_value) {
        window->replacement = ir_mutable(ir, prologue, buffer->name, ir_const(ir, buffer->type, 0));
    } else {
        window->replacement = ir_var_like(ir, buffer);
        ir_emit(ir, prologue, ir_alloc(ir, window->replacement, space, window->extents));
    }
    for (Piece *piece = fusion->pieces; piece < fusion->pieces + fusion->count; piece++) {
        /* A callee that takes the buffer must be inlined, for its subscripts to change. */
        bool is_passed_on = node_find(piece->body, is_used_whole, buffer);
        piece->inlined = rewrite_upward(ir, piece->inlined, redirect, window);
        piece->body =
            is_passed_on ? piece->inlined : rewrite_upward(ir, piece->body, redirect, window);
    }
    return is_one_value             ? "a register"
           : space == SPACE_PRIVATE ? "private memory"
                                    : "shared memory";
}

/* Whether each iteration of the nest's first `depth` loops keeps to a window of its own. */
static bool is_owned(Window *window, const Nest *nest, const Node *body, size_t depth,
                     int64_t bytes)
{
    Facts *facts = window->fusion->facts;
    Dependence crossing = find_crossing(window->fusion, nest, body, 0, depth, window->alloc->var);
    if (!is_ruled_out(crossing))
        return false;
    FactsMark mark = facts_mark(facts);
    for (size_t level = 0; level < nest->depth; level++) {
        facts_learn(facts, nest->ranges[level]);
        if (level >= depth)
            collect_declarations(facts->ir->arena, nest->ranges[level], &window->moving);
    }
    bool owned = fit_window(window, bytes) && is_in_bounds(window);
    facts_forget(facts, mark);
    return owned;
}

/* With f = i * n + j, the element [f / n, f % n] is seen to be [i, j]. */
static const Node *simplified_bodies(const Fusion *fusion, const Nest *nest)
{
    Facts *facts = fusion->facts;
    FactsMark mark = facts_mark(facts);
    for (size_t level = 0; level < nest->depth; level++)
        facts_learn(facts, nest->ranges[level]);
    const Node *body = simplify(facts, ir_block(facts->ir, fusion->count, nest->bodies));
    facts_forget(facts, mark);
    return body;
}

/* A lone member owns what its group does. A barrier's condition may read that, which the check of
 * convergence would refuse in private memory. */
static bool must_stay_uniform(const Fusion *fusion)
{
    unsigned traits = 0;
    for (size_t i = 0; i < fusion->count; i++)
        traits |= fusion->pieces[i].traits;
    for (unsigned d = 0; d < fusion->grid->choice; d++)
        if (!prove_comparison(fusion->facts, OP_LE, grid_local(fusion->grid, d),
                              ir_index(fusion->facts->ir, 1)))
            return false;
    return traits & TRAIT_COOPERATES;
}

const char *internalize(Fusion *fusion, const Nest *nest, const Node *alloc, NodeList *prologue)
{
    Module *ir = fusion->facts->ir;
    for (size_t i = 0; i < fusion->count; i++)
        if (node_find(fusion->pieces[i].inlined, is_used_whole, alloc->var))
            return NULL;
    const Node *body = simplified_bodies(fusion, nest);
    Window window = {.fusion = fusion, .alloc = alloc};
    AccessList all = collect_accesses(ir->arena, body);
    VEC_EACH(access, &all)
        if (access->buffer == alloc->var)
            VEC_PUSH(ir->arena, &window.accesses, *access);
    if (window.accesses.count == 0)
        return NULL;
    collect_declarations(ir->arena, body, &window.moving);
    if (!must_stay_uniform(fusion) && is_owned(&window, nest, body, nest->depth, PRIVATE_BYTES))
        return move_window(&window, nest, SPACE_PRIVATE, prologue);
    if (nest->depth > nest->group_depth &&
        is_owned(&window, nest, body, nest->group_depth, SHARED_BYTES))
        return move_window(&window, nest, SPACE_SHARED, prologue);
    return NULL;
}
