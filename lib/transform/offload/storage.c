/* Turns the temporaries of a band's iterations into device buffers. */
#include "transform/offload/offload.h"

#include "transform/launch/launch.h"
#include "transform/simplify.h"

/* The outermost loop runs in batches that keep such buffers to this, where one iteration does. */
enum {
    BATCH_BYTES = 256 << 20
};

const Node *alloc_in(Module *ir, const Node *alloc, Space space)
{
    Node head = *alloc;
    head.choice = space;
    ir->span = alloc->span;
    return ir_node(ir, &head, alloc->count, alloc->args);
}

typedef struct Sorter {
    Module *ir;
    uint64_t room;
    NodeList large;
} Sorter;

static bool sort_alloc(void *context, const Node *node)
{
    Sorter *sorter = context;
    if (node->op == OP_ALLOC && alloc_bytes(node) > sorter->room)
        ir_emit(sorter->ir, &sorter->large, node);
    else if (node->op == OP_ALLOC)
        sorter->room -= alloc_bytes(node);
    return type_is_void(node->type);
}

NodeList find_large_allocs(Module *ir, const Node *code, uint64_t room)
{
    Sorter sorter = {ir, room, {0}};
    walk(code, sort_alloc, &sorter);
    return sorter.large;
}

typedef struct Expander {
    Module *ir;
    size_t depth;
    const Node *positions[MAX_BAND]; /* of the current iteration */
    Map buffers;                     /* the device buffer for each temporary */
} Expander;

static const Node *redirect(void *context, const Node *node)
{
    const Expander *expander = context;
    Module *ir = expander->ir;
    if (node->op == OP_ALLOC && map_get(&expander->buffers, node->var))
        return alloc_checks(ir, node);
    if (node_prefetches(node))
        return ir_nothing(ir);
    /* An inner loop's iterations now share what each had to itself. */
    if (node->op == OP_FOR)
        return ir_loop_with(ir, node, "independent", NULL);
    bool names_buffer = node->count > 0 && node->op != OP_BLOCK && node->args[0]->op == OP_BUFFER;
    const Var *buffer = names_buffer ? map_get(&expander->buffers, node->args[0]->var) : NULL;
    if (!buffer)
        return node;
    if (node->op == OP_FREE)
        return ir_nothing(ir);
    NodeList args = {0};
    VEC_PUSH(ir->arena, &args, ir_ref(ir, buffer));
    for (size_t i = 0; i < expander->depth + node->count - 1; i++)
        VEC_PUSH(ir->arena, &args,
                 i < expander->depth ? expander->positions[i]
                                     : node->args[i - expander->depth + 1]);
    return ir_with_args(ir, node, args.count, args.items);
}

/* The dimension in the host's terms, and 0 or more; NULL if it differs between iterations. */
static const Node *extent_on_host(const Offloader *offloader, const Map *names, const Node *extent)
{
    Module *ir = offloader->ir;
    if (node_uses_any(extent, names)) {
        Poly poly = facts_poly(offloader->facts, extent);
        if (!poly.valid || poly_uses_any(&poly, names))
            return NULL;
        extent = poly_build(ir, &poly);
    }
    if (!node_is_pure(extent))
        return NULL;
    return trip_count(offloader, ir_range(ir, ir_var(ir, "k", TYPE_INDEX, ROLE_VALUE),
                                          ir_index(ir, 0), extent, NULL));
}

static bool learn_let(void *facts, const Node *node)
{
    if (node->op == OP_LET)
        facts_learn(facts, node);
    return type_is_void(node->type);
}

/* Emits the device buffers, with `batch` as their first dimension. Adds up a row of each. */
static bool plan_buffers(Offloader *offloader, const Band *band, const NodeList *allocs,
                         const Node *batch, NodeList *out, const Node **bytes)
{
    Module *ir = offloader->ir;
    Map names = band_names(ir, band);
    walk(band->body, learn_let, offloader->facts);
    VEC_EACH(at, allocs) {
        const Var *var = (*at)->var;
        size_t rank = band->depth + var->rank;
        if (rank > MAX_RANK || !uses_only_elements(band->body, var))
            return false;
        const Node *extents[MAX_RANK] = {batch};
        for (size_t d = 1; d < rank; d++) {
            extents[d] = d < band->depth
                             ? trip_count(offloader, band_range(band, d))
                             : extent_on_host(offloader, &names, (*at)->args[d - band->depth]);
            if (!extents[d])
                return false;
        }
        ir->span = (*at)->span;
        const Var *buffer = ir_buffer(ir, var->name, var->type.kind, ROLE_LOCAL, (unsigned)rank);
        ir_emit(ir, out, ir_alloc(ir, buffer, SPACE_HEAP, extents));
        *bytes = index_add(
            ir, *bytes,
            index_scale(ir, index_product(ir, rank - 1, extents + 1), kind_bytes(var->type.kind)));
    }
    return true;
}

/* Counts each loop from 0 by 1, and the first one within its batch. */
static Band normalize(const Offloader *offloader, const Band *band, const Node *first,
                      const Node *batch, Expander *expander)
{
    Module *ir = offloader->ir;
    Band normal = *band;
    NodeList body = {0};
    for (size_t level = 0; level < band->depth; level++) {
        const Node *range = band_range(band, level);
        const Var *position = ir_var_like(ir, range->var);
        const Node *count = level == 0 ? batch : trip_count(offloader, range);
        normal.loops[level] = ir_with_arg(ir, band->loops[level], 0,
                                          ir_range(ir, position, ir_index(ir, 0), count, NULL));
        const Node *done = expander->positions[level] = ir_ref(ir, position);
        done = level == 0 ? index_add(ir, first, done) : done;
        ir_emit(ir, &body, let_at(ir, range, done));
    }
    ir_emit(ir, &body, rewrite_upward(ir, band->body, redirect, expander));
    normal.body = ir_block_of(ir, &body);
    return normal;
}

const Node *offload_with_buffers(Offloader *offloader, const Band *band, const NodeList *allocs)
{
    Module *ir = offloader->ir;
    const Node *one = ir_index(ir, 1);
    const Var *batch = ir_var(ir, "batch", TYPE_INDEX, ROLE_VALUE);
    NodeList buffers = {0};
    const Node *bytes = one;
    if (!plan_buffers(offloader, band, allocs, ir_ref(ir, batch), &buffers, &bytes))
        return NULL;
    Expander expander = {.ir = ir, .depth = band->depth};
    for (size_t i = 0; i < buffers.count; i++) {
        map_put(ir->arena, &expander.buffers, allocs->items[i]->var, buffers.items[i]->var);
        map_put(ir->arena, &offloader->shapes, buffers.items[i]->var, buffers.items[i]);
    }

    ir->span = band->loops[0]->span;
    NodeList out = {0};
    const Node *count = trip_count(offloader, band_range(band, 0));
    const Node *fitting =
        index_div(ir, ir_index(ir, BATCH_BYTES), ir_binary(ir, OP_MAX, bytes, one));
    const Node *most = ir_bind(ir, &out, "most", ir_binary(ir, OP_MAX, fitting, one));
    const Var *first = ir_var(ir, "first", TYPE_INDEX, ROLE_VALUE);
    const Node *batches = ir_range(ir, first, ir_index(ir, 0), count, most);
    const Node *left = index_sub(ir, count, ir_ref(ir, first));
    const Node *start = ir_block(
        ir, NODES(ir_let(ir, batch, ir_binary(ir, OP_MIN, most, left)), ir_block_of(ir, &buffers)));
    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, ir_block_of(ir, &out));
    facts_learn(offloader->facts, batches);
    facts_learn(offloader->facts, start);
    Band normal = normalize(offloader, band, ir_ref(ir, first), ir_ref(ir, batch), &expander);
    FactsMark inside = enter_band(offloader, &normal);
    normal.body = simplify(offloader->facts, normal.body);
    facts_forget(offloader->facts, inside);
    const Node *code = offload_band(offloader, &normal);
    facts_forget(offloader->facts, mark);
    if (!code)
        return NULL;
    for (size_t i = 0; i < allocs->count && offloader->run->remarks; i++)
        diagnose(offloader->run->diagnostics, SEVERITY_REMARK, allocs->items[i]->span,
                 "made '%s' a device buffer, with room for many iterations",
                 allocs->items[i]->var->name);
    ir->span = band->loops[0]->span;
    ir_emit(ir, &out, ir_for(ir, batches, ir_block(ir, NODES(start, code))));
    return ir_block_of(ir, &out);
}
