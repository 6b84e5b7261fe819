/* fuse(first, second): one loop does the work of two, with the first as far ahead as it must be. */
#include "transform/schedule/scheduler.h"

#include "analysis/prove.h"
#include "analysis/reduction.h"
#include "ir/arith.h"
#include "transform/schedule/alignment.h"
#include "transform/schedule/nest.h"
#include "transform/schedule/obstacle.h"
#include "transform/simplify.h"

/* Later code may rely on what any other statement checks. */
static bool can_be_delayed(const Node *statement)
{
    return statement->op == OP_FOR || statement->op == OP_STORE || statement->op == OP_ASSIGN ||
           statement->op == OP_LET || statement->op == OP_FREE;
}

/* Sorts what stands between the loops into what goes before both, and what goes after. */
static bool clear_the_way(Scheduler *scheduler, const Site *first, size_t end, NodeList *before,
                          NodeList *after)
{
    Module *ir = scheduler->ir;
    const Node *block = first->around.items[first->around.count - 1];
    const Node *passed = first->node;
    for (size_t i = first->positions.items[first->around.count - 1] + 1; i < end; i++) {
        const Node *statement = block->args[i];
        Obstacle obstacle = find_obstacle(first->facts, passed, statement);
        if (!obstacle.earlier) {
            ir_emit(ir, before, statement);
            continue;
        }
        if (!can_be_delayed(statement) ||
            find_obstacle(first->facts, statement, block->args[end]).earlier)
            return refuse_obstacle(scheduler, &obstacle);
        ir_emit(ir, after, statement);
        passed = ir_block(ir, NODES(passed, statement));
    }
    return true;
}

static bool require_alike(Scheduler *scheduler, const Node *first, const Node *second)
{
    Module *ir = scheduler->ir;
    const Node *const loops[] = {first, second};
    Changes changes = collect_changes(ir->arena, ir_block(ir, 2, loops));
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        const char *name = loop_var(loops[i])->name;
        if (!require_movable(scheduler, loops[i]))
            return false;
        if (loops[i]->choice > LOOP_PARALLEL ||
            ir_loop_with(ir, loops[i], "block", NULL)->count > 2)
            return refuse_step_for(scheduler, loops[i],
                                   "the loop over '%s' has a request of its own", name);
        EACH_OPERAND(bound, loops[i]->args[0])
            if (!is_invariant(&changes, *bound))
                return refuse_step_for(scheduler, *bound,
                                       "one loop changes the bounds of the other, over '%s'", name);
    }
    if (range_check_step(ir, first->args[0]) ||
        !node_equal(first->args[0]->args[2], second->args[0]->args[2]))
        return refuse_step(scheduler, "the loops' steps must be the same constant");
    return true;
}

static const Node *body_within(Facts *facts, const Node *range, const Node *start, const Node *end,
                               const Node *body)
{
    Module *ir = facts->ir;
    const Node *var = ir_ref(ir, range->var);
    const Node *guard = ir_bool(ir, true);
    if (!prove_comparison(facts, OP_GE, range->args[0], start))
        guard = ir_binary(ir, OP_GE, var, start);
    if (!prove_comparison(facts, OP_LE, range->args[1], end))
        guard = logic_and(ir, guard, ir_binary(ir, OP_LT, var, end));
    return node_is(guard, true) ? body : ir_block(ir, NODES(ir_if(ir, guard, body, NULL)));
}

static const Node *with_requests(Module *ir, const Node *loop, const Node *first,
                                 const Node *second)
{
    const Node *names[] = {loop_attribute(first, "block"), loop_attribute(second, "block")};
    if (names[0] && names[1] && names[0]->op == OP_STRING && names[1]->op == OP_STRING)
        names[0] = ir_string(ir, arena_printf(ir->arena, "%s %s", names[0]->text, names[1]->text));
    loop = ir_loop_with(ir, loop, "block", names[0] ? names[0] : names[1]);
    return ir_loop_as(ir, loop, first->choice == LOOP_PLAIN ? second->choice : first->choice);
}

/* The loop over both ranges, with the second's variable. `cut` is where the second's body starts.
 * Gives NULL if the loops' iterations would not fall on the same values. */
static const Node *join_loops(Facts *facts, const Node *first, const Node *second, size_t *cut)
{
    Module *ir = facts->ir;
    Poly lead = align_loops(facts, first, second).shift;
    ir->span = second->span;
    const Node *shift = lead.valid ? poly_build(ir, &lead) : ir_index(ir, 0);
    const Node *range = second->args[0];
    const Node *start = simplify(facts, index_sub(ir, first->args[0]->args[0], shift));
    const Node *end = simplify(facts, index_sub(ir, first->args[0]->args[1], shift));
    Poly offset = facts_difference(facts, start, range->args[0]);
    if (!node_is(range->args[2], 1) &&
        !prove_multiple(facts, &offset, (int64_t)range->args[2]->value))
        return NULL;
    const Node *both = ir_with_args(
        ir, range,
        NODES(simplify(facts, ir_binary(ir, OP_MIN, range->args[0], start)),
              simplify(facts, ir_binary(ir, OP_MAX, range->args[1], end)), range->args[2]));
    Map values = {0};
    map_put(ir->arena, &values, loop_var(first), index_add(ir, ir_ref(ir, range->var), shift));
    const Node *ahead =
        body_within(facts, both, start, end, ir_replace(ir, first->args[1], &values));
    const Node *behind = body_within(facts, both, range->args[0], range->args[1], second->args[1]);
    *cut = ahead->count;
    return with_requests(ir, ir_for(ir, both, ir_block(ir, NODES(ahead, behind))), first, second);
}

static bool require_still_parallel(Scheduler *scheduler, const Site *fused)
{
    if (fused->node->choice != LOOP_PARALLEL)
        return true;
    Conflict conflict = find_carried(scheduler->ir, fused->node, false).conflict;
    if (!conflict.earlier)
        conflict =
            find_dependence(fused->facts, fused->node, 0, scheduler->script->is_given).conflict;
    if (!conflict.earlier)
        return true;
    refuse_step(scheduler, "the loop over '%s' could no longer run in parallel",
                loop_var(fused->node)->name);
    explain_conflict(scheduler->diagnostics, &conflict);
    return false;
}

static bool are_in_order(const Site *first, const Site *second)
{
    size_t depth = first->around.count - 1;
    return second->around.count == depth + 1 &&
           first->around.items[depth] == second->around.items[depth] &&
           first->positions.items[depth] < second->positions.items[depth];
}

const Node *guarded_loop_after(Module *ir, const Node *block, size_t position)
{
    const Node *next = position + 1 < block->count ? block->args[position + 1] : NULL;
    if (!next || next->op != OP_IF || type_is_vector(next->args[0]->type) ||
        next->args[1]->count != 1 || next->args[1]->args[0]->op != OP_FOR ||
        next->args[2]->count > 0)
        return NULL;
    Changes changes = collect_changes(ir->arena, block->args[position]);
    return is_invariant(&changes, next->args[0]) && !node_has(next->args[0], EFFECTS_GUARDED)
               ? next->args[1]->args[0]
               : NULL;
}

/* Turns `first; if c { second }` into `if c { first; second } else { first }`. */
static bool join_under_guard(Scheduler *scheduler, Site site, const Var *other)
{
    Module *ir = scheduler->ir;
    const Node *first = site.node;
    size_t position = site.positions.items[--site.positions.count];
    const Node *block = site.around.items[--site.around.count];
    const Node *second = guarded_loop_after(ir, block, position);
    if (!second || loop_var(second) != other)
        return false;
    const Node *alone = copy_renamed(scheduler, first, "alone", &(Map){0});
    const Node **statements = arena_copy(ir->arena, block->args, block->count, sizeof(Node *));
    ir->span = statements[position + 1]->span;
    statements[position] =
        ir_if(ir, statements[position + 1]->args[0], ir_block(ir, NODES(first, second)), alone);
    statements[position + 1] = NULL;
    replace_site(scheduler, &site, ir_block(ir, block->count, statements));
    return true;
}

static bool apply_fuse(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *vars[] = {request->operands[0].var, request->operands[1].var};
    Site first = site_of(scheduler, vars[0]);
    if (join_under_guard(scheduler, first, vars[1]))
        first = site_of(scheduler, vars[0]);
    Site second = site_of(scheduler, vars[1]);
    VEC_EACH(outer, &second.around)
        if (*outer == first.node)
            return refuse_step(scheduler,
                               "'%s' is inside '%s': `collapse` makes one loop of a nest",
                               vars[1]->name, vars[0]->name);
    if (!are_in_order(&first, &second))
        return refuse_step(scheduler, "the first loop must come before the second, in one block");
    size_t depth = first.around.count - 1;
    size_t end = second.positions.items[depth];
    const Node *const *all = first.around.items[depth]->args;
    size_t start = first.positions.items[depth];
    const Node *guard =
        scheduler->has_parted_guards ? find_guard(ir_block(ir, end - start, all + start)) : NULL;
    if (guard)
        return refuse_step_for(scheduler, guard,
                               "since a fission, later loops may rely on a check");
    NodeList before = {0};
    NodeList after = {0};
    if (!require_alike(scheduler, first.node, second.node) ||
        !clear_the_way(scheduler, &first, end, &before, &after))
        return false;
    Reversal cut = {0};
    Site fused = second;
    fused.node = join_loops(second.facts, first.node, second.node, &cut.cut);
    if (!fused.node)
        return refuse_step(scheduler, "the loops' starts are not a whole number of steps apart");
    if (!require_order_kept(scheduler, &fused, cut) || !require_still_parallel(scheduler, &fused))
        return false;
    if (scheduler->step->results.count > 0) {
        request->results[0] = ir_var(ir, result_name(scheduler, 0, NULL), TYPE_INDEX, ROLE_VALUE);
        fused.node = loop_with_var(ir, fused.node, request->results[0]);
    }
    Site home = {first.around.items[depth], first.around, first.positions, NULL};
    home.around.count = home.positions.count = depth;
    replace_site(scheduler, &home,
                 ir_block(ir, NODES(ir_block(ir, start, all), ir_block_of(ir, &before), fused.node,
                                    ir_block_of(ir, &after),
                                    ir_block(ir, home.node->count - end - 1, all + end + 1))));
    return true;
}

const Primitive primitive_fuse = {"fuse", "ll", "loop = fuse(first, second)", 1, apply_fuse};
