/* Moves a loop out of a nest without cutting the nest: what stood before the loop runs in its first
 * iteration, what stood after it in its last, and variables wait in buffers between the two. So a
 * reduction that is cut in blocks starts and ends in registers. */
#include "transform/schedule/nest.h"

#include "analysis/safety.h"
#include "analysis/trips.h"
#include "ir/arith.h"

typedef struct Lift {
    Scheduler *scheduler;
    Module *ir;
    Site nest;
    Changes changes;
    NodeList steps;  /* of the nest */
    NodeList ranges; /* of its loops */
    NodeList allocs;
    NodeList body;
    NodeList saves;
} Lift;

static bool follow_nest(Lift *lift, const Site *site, size_t depth)
{
    Scheduler *scheduler = lift->scheduler;
    const Var *var = loop_var(site->node);
    for (; depth < site->around.count; depth += 2) {
        Site outer = site_around(scheduler, site, depth);
        if (outer.node->op != OP_FOR)
            return refuse_step_for(scheduler, outer.node, "only `for` loops may stand around '%s'",
                                   var->name);
        if (!require_movable(scheduler, outer.node) ||
            !require_order_kept(scheduler, &outer, (Reversal){.inner = var}))
            return false;
        EACH_OPERAND(bound, outer.node->args[0])
            if (!is_repeatable_value(&lift->changes, *bound))
                return refuse_step_for(scheduler, *bound, "the nest changes one of its bounds");
        VEC_PUSH(lift->ir->arena, &lift->steps, outer.node);
        VEC_PUSH(lift->ir->arena, &lift->ranges, outer.node->args[0]);
        const Node *block = outer.node->args[1];
        for (size_t i = 0; i < block->count && depth + 2 < site->around.count; i++) {
            if (i == site->positions.items[depth + 1] && i + 1 == block->count)
                continue;
            if (!is_repeatable_let(&lift->changes, block->args[i]))
                return refuse_step_for(scheduler, block->args[i],
                                       "only the loop right around '%s' may hold anything else",
                                       var->name);
            VEC_PUSH(lift->ir->arena, &lift->steps, block->args[i]);
        }
    }
    return true;
}

static bool add_prologue(Lift *lift, const Node *statement, const Node *is_first)
{
    Module *ir = lift->ir;
    ir->span = statement->span;
    /* Each iteration checks for itself, so that threads can still share them. */
    bool is_check = statement->op == OP_ASSERT || statement->op == OP_EVALUATE;
    if (is_check ? is_repeatable_value(&lift->changes, statement->args[0]) &&
                       !node_has(statement->args[0], EFFECTS_KEEP)
                 : is_repeatable_let(&lift->changes, statement)) {
        ir_emit(ir, &lift->body, statement);
        return true;
    }
    if (!node_declares(statement)) {
        ir_emit(ir, &lift->body, ir_if(ir, is_first, statement, NULL));
        return true;
    }
    const Var *var = statement->var;
    if (statement->op == OP_ALLOC || node_has(statement, EFFECTS_CALL))
        return refuse_step_for(lift->scheduler, statement, "'%s' cannot wait in a buffer",
                               var->name);
    Workspace waiting;
    if (!make_workspace(lift->scheduler, lift->nest.facts, lift->nest.node, &lift->ranges, var,
                        var_renamed(lift->scheduler, var, "so_far")->name, NULL, &waiting))
        return false;
    const Var *buffer = waiting.alloc->var;
    ir_emit(ir, &lift->allocs, waiting.alloc);
    const Node *saved = ir_load(ir, buffer, waiting.subscripts);
    ir_emit(ir, &lift->body,
            ir_let(ir, var, ir_ternary(ir, OP_CHOOSE, is_first, statement->args[0], saved)));
    ir_emit(ir, &lift->saves, ir_store(ir, buffer, waiting.subscripts, ir_ref(ir, var)));
    return true;
}

/* The loop's leading `let`s go with it, unless they need the nest. Gives the rest of its body. */
static const Node *take_lets(Lift *lift, const Node *loop, NodeList *lets)
{
    Module *ir = lift->ir;
    const Node *body = loop->args[1];
    map_put(ir->arena, &lift->changes.declared, loop_var(loop), NULL);
    size_t taken = 0;
    for (; taken < body->count; taken++) {
        const Node *let = body->args[taken];
        if (!is_repeatable_let(&lift->changes, let) ||
            !is_invariant(&lift->changes, let->args[0]) ||
            !prove_safe(lift->nest.facts, &(Map){0}, let))
            break;
        ir_emit(ir, lets, let);
        map_put(ir->arena, &lift->changes.declared, let->var, NULL);
    }
    return ir_close_scope(ir, ir_block(ir, body->count - taken, body->args + taken));
}

/* The nest as it runs if the loop does not. */
static const Node *without_loop(Lift *lift, const Node *block, size_t position)
{
    Module *ir = lift->ir;
    const Node **statements = arena_copy(ir->arena, block->args, block->count, sizeof(Node *));
    statements[position] = NULL;
    NodeList steps = {0};
    VEC_EACH(step, &lift->steps)
        VEC_PUSH(ir->arena, &steps,
                 (*step)->op != OP_FOR ? *step : ir_loop_serial(ir, without_request(ir, *step)));
    const Node *nest = wrap_in_steps(ir, &steps, ir_block(ir, block->count, statements));
    return copy_renamed(lift->scheduler, nest, "empty", &(Map){0});
}

static bool apply_lift(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    Site site = site_of(scheduler, request->operands[0].var);
    size_t depth = require_around(scheduler, &site, request->operands[1].var);
    if (depth == SIZE_MAX || !require_movable(scheduler, site.node))
        return false;
    Lift lift = {scheduler, ir, site_around(scheduler, &site, depth), .steps = {0}};
    lift.changes = collect_changes(ir->arena, lift.nest.node);
    const Node *loop = site.node;
    const Node *range = loop->args[0];
    EACH_OPERAND(bound, range)
        if (!is_invariant(&lift.changes, *bound) || !node_is_pure(*bound) ||
            range_check_step(ir, range))
            return refuse_step_for(scheduler, *bound,
                                   "the range of '%s' is not known before the nest",
                                   range->var->name);
    if (!follow_nest(&lift, &site, depth))
        return false;

    const Node *block = site.around.items[site.around.count - 1];
    size_t position = site.positions.items[site.around.count - 1];
    ir->span = loop->span;
    const Node *at = ir_ref(ir, range->var);
    const Node *is_first = ir_binary(ir, OP_EQ, at, range->args[0]);
    const Node *is_last = ir_binary(ir, OP_LE, index_sub(ir, range->args[1], at), range->args[2]);
    const Node *runs = range_runs(ir, range);
    bool always_runs = prove_runs(lift.nest.facts, range);
    for (size_t i = 0; i < position; i++)
        if (!add_prologue(&lift, block->args[i], is_first))
            return false;
    NodeList lets = {0};
    facts_learn(lift.nest.facts, range);
    ir_emit(ir, &lift.body, take_lets(&lift, loop, &lets));
    const Node *epilogue = ir_block(ir, block->count - position - 1, block->args + position + 1);
    if (epilogue->count + lift.saves.count > 0)
        ir_emit(ir, &lift.body, ir_if(ir, is_last, epilogue, ir_block_of(ir, &lift.saves)));
    ir_emit(ir, &lets, wrap_in_steps(ir, &lift.steps, ir_block_of(ir, &lift.body)));
    ir_emit(ir, &lift.allocs, ir_with_arg(ir, loop, 1, ir_block_of(ir, &lets)));
    const Node *lifted = ir_block_of(ir, &lift.allocs);
    if (!always_runs && block->count > 1)
        lifted = ir_if(ir, runs, lifted, without_loop(&lift, block, position));
    replace_site(scheduler, &lift.nest, lifted);
    return true;
}

const Primitive primitive_lift = {"lift", "ll", "lift(loop, outer loop)", 0, apply_lift};
