/* Finds the loops of a nest that can become a launch's range. */
#include "transform/offload/offload.h"

#include "analysis/prove.h"
#include "transform/fold.h"
#include "transform/jumps.h"

Freedom examine_loop(const Offloader *offloader, const Node *loop, bool may_reduce,
                     const Map *unknown)
{
    Module *ir = offloader->ir;
    const Node *exit = find_exit(loop->args[1]);
    const Node *body = exit ? NULL : remove_jumps(ir, loop->args[1], OP_CONTINUE, NULL);
    if (!body)
        return (Freedom){.obstacle = "a jump fixes the order of its iterations",
                         .place = exit ? exit : node_find_op(loop, OP_CONTINUE)};
    loop = ir_with_arg(ir, loop, 1, body);
    Freedom freedom = {.promoted = may_reduce ? promote_accumulators(offloader->facts, loop)
                                              : (Promoted){.loop = loop}};
    loop = freedom.promoted.loop;
    freedom.carried = find_carried(ir, loop, offloader->run->target->fp == FP_STRICT);
    freedom.conflict = freedom.carried.conflict;
    if (freedom.conflict.earlier) {
        freedom.obstacle = freedom.carried.is_ordered
                               ? "--fp=strict fixes the order of its reduction"
                               : "a variable carries a value to the next iteration";
        return freedom;
    }
    VEC_EACH(reduction, &freedom.carried.reductions) {
        if (may_reduce && !type_is_vector(reduction->var->type))
            continue;
        Changes changes = collect_changes(ir->arena, loop);
        const Node *update = map_get(&changes.changed, reduction->var);
        freedom.conflict = (Conflict){update, update, true, false, .var = reduction->var};
        freedom.obstacle = "a variable carries a value to the next iteration";
        return freedom;
    }
    loop = without_accumulations(offloader, loop);
    Dependence dependence = unknown ? find_race(offloader->facts, loop, NULL, unknown)
                                    : find_dependence(offloader->facts, loop, 0, true);
    freedom.conflict = dependence.conflict;
    freedom.guard = dependence.guard;
    freedom.obstacle = dependence.conflict.earlier ? "one iteration may depend on another" : NULL;
    return freedom;
}

void explain_obstacle(Diagnostics *diagnostics, const Freedom *freedom)
{
    if (freedom->place)
        diagnose(diagnostics, SEVERITY_NOTE, freedom->place->span, "it is here");
    if (freedom->conflict.earlier)
        explain_conflict(diagnostics, &freedom->conflict);
}

FactsMark enter_band(const Offloader *offloader, const Band *band)
{
    FactsMark mark = facts_mark(offloader->facts);
    for (size_t level = 0; level < band->depth; level++)
        facts_learn(offloader->facts, band_range(band, level));
    return mark;
}

Map band_names(Module *ir, const Band *band)
{
    Map names = {0};
    collect_declarations(ir->arena, band->body, &names);
    for (size_t level = 0; level < band->depth; level++)
        collect_declarations(ir->arena, band_range(band, level), &names);
    return names;
}

const Node *band_as_nest(Module *ir, const Band *band)
{
    const Node *nest = band->body;
    for (size_t level = band->depth; level-- > 0;) {
        ir->span = band->loops[level]->span;
        nest = ir_for(ir, band_range(band, level), nest);
    }
    return ir_clone(ir, nest, &(Map){0});
}

const Node *trip_count(const Offloader *offloader, const Node *range)
{
    Module *ir = offloader->ir;
    if (!prove_comparison(offloader->facts, OP_GT, range->args[2], ir_index(ir, 0)))
        range = ir_with_arg(ir, range, 2, fold_with(ir, OP_MAX, range->args[2], 1));
    bool is_ordered = prove_comparison(offloader->facts, OP_LE, range->args[0], range->args[1]);
    if (node_is(range->args[2], 1) && is_ordered)
        return range_count(ir, range);
    if (node_is(range->args[0], 0) && node_is(range->args[2], 1))
        return ir_binary(ir, OP_MAX, range->args[1], range->args[0]);
    return range_safe_count(ir, range);
}

static bool is_small(const Node *value)
{
    int64_t constant;
    return node_is_int(value, &constant) && constant == (int16_t)constant;
}

const Node *with_headroom(const Offloader *offloader, const Node *loop)
{
    Module *ir = offloader->ir;
    const Node *range = loop->args[0];
    if (is_small(range->args[0]) && is_small(range->args[2]))
        return loop;
    ir->span = range->span;
    const Var *turn = ir_var(ir, "turn", TYPE_INDEX, ROLE_VALUE);
    const Node *let = let_at(ir, range, ir_ref(ir, turn));
    loop = ir_with_arg(ir, loop, 1, ir_block(ir, NODES(let, loop->args[1])));
    return ir_with_arg(ir, loop, 0,
                       ir_range(ir, turn, ir_index(ir, 0), trip_count(offloader, range), NULL));
}

bool is_long_range(const Node *range)
{
    Poly start = poly_of(range->args[0], NULL, NULL);
    Poly end = poly_of(range->args[1], NULL, NULL);
    Poly extent = poly_add(&end, -1, &start);
    int64_t constant;
    return !poly_is_constant(&extent, &constant) || constant >= LONG_LOOP;
}

static bool is_long_loop(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_WHILE || (node->op == OP_FOR && is_long_range(node->args[0]));
}

const Node *find_long_loop(const Node *code)
{
    return node_has(code, EFFECT_LOOPS) ? node_find(code, is_long_loop, NULL) : NULL;
}

const Node *sole_statement(const Node *block)
{
    for (size_t i = 0; i + 1 < block->count; i++) {
        const Node *let = block->args[i];
        if (let->op != OP_LET || let->var->role != ROLE_VALUE || node_has(let, EFFECTS_CALL))
            return NULL;
    }
    const Node *last = block->count ? node_last(block) : block;
    bool is_guard = last->op == OP_IF && last->args[2]->count == 0 && !node_is_vector_if(last);
    return last->op == OP_FOR || is_guard ? last : NULL;
}

/* The body with `loop`, which sole statements lead to, replaced by one of its iterations. */
static const Node *without_loop(Module *ir, const Node *body, const Node *loop,
                                const Node *iteration)
{
    const Node *last = node_last(body);
    const Node *rest =
        last == loop ? iteration
                     : ir_with_arg(ir, last, 1, without_loop(ir, last->args[1], loop, iteration));
    return ir_block(ir, NODES(ir_block(ir, body->count - 1, body->args), rest));
}

typedef struct Grower {
    const Offloader *offloader;
    Band *band;
    Map names;
    Map constants; /* the value of each `let` on the way that the host could compute */
    const Node *guard;
} Grower;

/* The expression in the host's terms, or NULL. */
static const Node *on_host(Grower *grower, const Node *value)
{
    enum {
        LARGEST_VALUE = 200
    };
    value = ir_clone(grower->offloader->ir, value, &grower->constants);
    bool is_known = node_is_pure(value) && !node_uses_any(value, &grower->names);
    return is_known && value->size <= LARGEST_VALUE ? value : NULL;
}

static bool is_candidate(const Grower *grower, const Node *loop)
{
    if (grower->offloader->is_bound)
        return loop_attribute(loop, "bind") && has_range_binding(loop);
    /* A short loop that asks for lanes is the work-item's own vector. */
    return loop->choice != LOOP_UNROLL &&
           (loop->choice != LOOP_VECTORIZE || grower->band->depth == 0 ||
            is_long_range(loop->args[0]));
}

/* Moves the loop outside all of the body, if its iterations are independent there. */
static bool take_loop(Grower *grower, const Node *loop)
{
    const Offloader *offloader = grower->offloader;
    Module *ir = offloader->ir;
    Band *band = grower->band;
    const Node *range = loop->args[0];
    for (size_t i = 0; i < range->count; i++) {
        const Node *bound = on_host(grower, range->args[i]);
        if (!bound)
            return false;
        range = ir_with_arg(ir, range, i, bound);
    }
    if (find_exit(loop->args[1]) ||
        !prove_comparison(offloader->facts, OP_GT, range->args[2], ir_index(ir, 0)))
        return false;
    const Node *iteration = remove_jumps(ir, loop->args[1], OP_CONTINUE, NULL);
    if (!iteration)
        return false;
    const Node *body = without_loop(ir, band->body, loop, iteration);
    const Node *moved = ir_with_arg(ir, ir_with_arg(ir, loop, 0, range), 1, body);
    Freedom freedom = examine_loop(offloader, moved, false, &grower->names);
    if (freedom.obstacle)
        return false;
    if (freedom.guard)
        grower->guard = logic_and(ir, grower->guard, freedom.guard);
    band->loops[band->depth++] = moved;
    band->body = body;
    facts_learn(offloader->facts, range);
    return true;
}

static bool take_next_loop(Grower *grower)
{
    const Node *block = grower->band->body;
    for (const Node *last; (last = sole_statement(block)); block = last->args[1]) {
        for (size_t i = 0; i + 1 < block->count; i++)
            map_put(grower->offloader->ir->arena, &grower->constants, block->args[i]->var,
                    on_host(grower, block->args[i]->args[0]));
        if (last->op == OP_FOR && is_candidate(grower, last) && take_loop(grower, last))
            return true;
    }
    return false;
}

const Node *grow_band(const Offloader *offloader, Band *band)
{
    Module *ir = offloader->ir;
    Grower grower = {offloader, band, band_names(ir, band), .guard = ir_bool(ir, true)};
    FactsMark mark = enter_band(offloader, band);
    while (band->depth < MAX_BAND && take_next_loop(&grower))
        continue;
    facts_forget(offloader->facts, mark);
    return grower.guard;
}
