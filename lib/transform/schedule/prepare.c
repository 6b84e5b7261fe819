#include "transform/schedule/prepare.h"

#include "ir/arith.h"
#include "transform/inline.h"
#include "transform/jumps.h"
#include "transform/schedule/focus.h"
#include "transform/schedule/nest.h"

static const Node *straighten(void *context, const Node *node);

static const Node *remove_continues(Module *ir, const Node *loop)
{
    if (!find_jump(loop->args[1], OP_CONTINUE) || find_exit(loop->args[1]))
        return loop;
    const Node *body = remove_jumps(ir, loop->args[1], OP_CONTINUE, NULL);
    return body ? ir_with_arg(ir, loop, 1, rewrite_upward(ir, body, straighten, ir)) : loop;
}

static bool picks_first(const Node *condition, const Node *range)
{
    if (condition->op == OP_AND || condition->op == OP_BIT_AND)
        return picks_first(condition->args[0], range) || picks_first(condition->args[1], range);
    return condition->op == OP_EQ && condition->args[0]->op == OP_VAR &&
           condition->args[0]->var == range->var && node_equal(condition->args[1], range->args[0]);
}

/* A loop's opening `if k == 0 { ... }` moves before it, which leaves a plain reduction. */
static const Node *peel_first(Module *ir, const Node *loop)
{
    const Node *range = loop->args[0];
    const Node *body = loop->args[1];
    const Node *opening = body->count > 1 ? body->args[0] : body;
    if (opening->op != OP_IF || opening->args[2]->count > 0 || loop->choice != LOOP_PLAIN ||
        !node_is_pure(range) || !node_is_pure(opening->args[0]) || range_check_step(ir, range) ||
        node_has(opening, EFFECTS_JUMP | EFFECTS_CALL) || !picks_first(opening->args[0], range))
        return loop;
    opening = ir_substitute(ir, opening, range->var, range->args[0]);
    const Node *runs = range_runs(ir, range);
    return ir_block(ir,
                    NODES(ir_with_arg(ir, opening, 0, logic_and(ir, runs, opening->args[0])),
                          ir_with_arg(ir, loop, 1, ir_block(ir, body->count - 1, body->args + 1))));
}

/* Gives a loop's guards one form, however they were written. */
static const Node *straighten(void *context, const Node *node)
{
    Module *ir = context;
    if (node->op == OP_IF && node->args[1]->count == 0 && !type_is_vector(node->args[0]->type))
        return ir_if(ir, logic_not(ir, node->args[0]), node->args[2], NULL);
    return node->op == OP_FOR ? peel_first(ir, remove_continues(ir, node)) : node;
}

typedef struct Gatherer {
    Module *ir;
    Map held;     /* an `alloc` or a `free` for each buffer, until a statement uses that */
    NodeList out; /* in the order of the walk */
} Gatherer;

static bool let_go(void *context, const Node *node)
{
    Gatherer *gatherer = context;
    const Node *held = node->op == OP_BUFFER ? map_get(&gatherer->held, node->var) : NULL;
    if (held) {
        VEC_PUSH(gatherer->ir->arena, &gatherer->out, held);
        map_put(gatherer->ir->arena, &gatherer->held, node->var, NULL);
    }
    return true;
}

static NodeList delay_allocs(Module *ir, const Function *function)
{
    Gatherer gatherer = {.ir = ir};
    Facts *facts = facts_new(ir, function);
    EACH_OPERAND(at, function->body) {
        const Node *statement = *at;
        if (statement->op == OP_ALLOC && statement->choice <= SPACE_STACK) {
            map_put(ir->arena, &gatherer.held, statement->var, statement);
            ir_emit(ir, &gatherer.out, unproved_alloc_checks(facts, statement));
        } else {
            walk(statement, let_go, &gatherer);
            VEC_PUSH(ir->arena, &gatherer.out, statement);
        }
        facts_learn(facts, statement);
    }
    return gatherer.out;
}

/* The body, in which, if it is long, each temporary lives from its first use to its last. So it is
 * within one focus if those are. */
static const Node *gather_temporaries(Module *ir, const Function *function)
{
    if (!is_longer_than(function->body, NESTS_TO_FUSE))
        return function->body;
    NodeList statements = delay_allocs(ir, function);
    /* A handle may outlive the last use of its buffer's name. */
    if (find_unknown_effect(ir->arena, function->body))
        return ir_block_of(ir, &statements);
    Gatherer backward = {.ir = ir};
    while (statements.count > 0) {
        const Node *statement = statements.items[--statements.count];
        if (statement->op == OP_FREE) {
            map_put(ir->arena, &backward.held, statement->args[0]->var, statement);
            continue;
        }
        /* A buffer that is only freed needs no memory. */
        if (statement->op == OP_ALLOC && map_get(&backward.held, statement->var))
            continue;
        walk(statement, let_go, &backward);
        VEC_PUSH(ir->arena, &backward.out, statement);
    }
    while (backward.out.count > 0)
        VEC_PUSH(ir->arena, &statements, backward.out.items[--backward.out.count]);
    return ir_block_of(ir, &statements);
}

const Node *prepare_body(const PassRun *run, Function function)
{
    function.body = pass_sequence.run(run, &function);
    function.body = inline_formulas(run, &function);
    function.body = rewrite_upward(run->ir, function.body, straighten, run->ir);
    function.body = pass_simplify.run(run, &function);
    function.body = pass_bounds.run(run, &function);
    return gather_temporaries(run->ir, &function);
}
