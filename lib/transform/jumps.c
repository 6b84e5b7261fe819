#include "transform/jumps.h"

#include "ir/arith.h"
#include "transform/overflow.h"

/* Each jump nests what follows it one level deeper, up to this many. */
enum {
    MOST_NESTED = 32
};

/* A flag that later code tests, and that a jump clears. Each guard has its own, so that one which
 * only uniform jumps lead to stays uniform. */
typedef struct Watch {
    const Var *going;
    const struct Watch *outer;
} Watch;

typedef struct Remover {
    Module *ir;
    Op jump;
    const Var *result;
    const Watch *watch;
    unsigned nested;
    bool *failed;
} Remover;

static const Node *record_jump(const Remover *remover, const Node *jump)
{
    Module *ir = remover->ir;
    NodeList out = {0};
    if (jump->count)
        ir_emit(ir, &out, ir_assign(ir, remover->result, jump->args[0]));
    for (const Watch *watch = remover->watch; watch; watch = watch->outer)
        ir_emit(ir, &out, ir_assign(ir, watch->going, ir_bool(ir, false)));
    return ir_block_of(ir, &out);
}

/* Inside a loop, a return breaks out of each loop around it in turn. */
static const Node *break_instead(void *context, const Node *node)
{
    const Remover *remover = context;
    Module *ir = remover->ir;
    if (!node_has(node, EFFECT_RETURNS))
        return node;
    const Node *leave = ir_break(ir);
    if (node->op == OP_RETURN)
        return ir_block(ir, NODES(record_jump(remover, node), leave));
    node = rewrite_operands(ir, node, break_instead, context);
    if (!node_is_loop(node))
        return node;
    const Node *returned = logic_not(ir, ir_ref(ir, remover->watch->going));
    return ir_block(ir, NODES(node, ir_if(ir, returned, leave, NULL)));
}

/* The statements from `first` on, fit to move into an inner block. A buffer that one of them freed
 * now lasts to the end of its block. */
static const Node *movable_rest(Module *ir, const Node *block, size_t first)
{
    NodeList rest = {0};
    Map allocated = {0};
    for (size_t i = first; i < block->count; i++) {
        const Node *statement = block->args[i];
        if (statement->op == OP_ALLOC)
            map_put(ir->arena, &allocated, statement->var, statement);
        if (statement->op != OP_FREE || map_get(&allocated, statement->args[0]->var))
            ir_emit(ir, &rest, statement);
    }
    return ir_block_of(ir, &rest);
}

static const Node *remove_from(Remover remover, const Node *block);

/* `rest` is what follows the `if` or the loop. It joins the one arm that can reach it, else it is
 * guarded. */
static const Node *remove_before(Remover remover, const Node *statement, const Node *rest)
{
    Module *ir = remover.ir;
    remover.nested += rest->count > 0;
    for (size_t arm = 1; statement->op == OP_IF && arm <= 2 && rest->count > 0; arm++) {
        if (!statement_always_jumps(statement->args[arm]))
            continue;
        const Node *joined = ir_block(ir, NODES(statement->args[3 - arm], rest));
        statement = ir_with_arg(ir, statement, 3 - arm, joined);
        rest = ir_nothing(ir);
    }
    NodeList out = {0};
    Remover inner = remover;
    Watch watch = {.outer = remover.watch};
    if (rest->count > 0 || statement->op != OP_IF) {
        watch.going = ir_mutable(ir, &out, "going", ir_bool(ir, true));
        inner.watch = &watch;
    }
    if (statement->op == OP_IF)
        for (size_t arm = 1; arm <= 2; arm++)
            statement = ir_with_arg(ir, statement, arm, remove_from(inner, statement->args[arm]));
    else
        statement = rewrite_operands(ir, statement, break_instead, &inner);
    ir_emit(ir, &out, statement);
    if (rest->count > 0)
        ir_emit(ir, &out, ir_if(ir, ir_ref(ir, watch.going), remove_from(remover, rest), NULL));
    return ir_block_of(ir, &out);
}

static const Node *remove_from(Remover remover, const Node *block)
{
    Module *ir = remover.ir;
    size_t at = 0;
    while (at < block->count && !find_jump(block->args[at], remover.jump))
        at++;
    if (at == block->count)
        return block;
    const Node *statement = block->args[at];
    ir->span = statement->span;
    if (statement->op == remover.jump) {
        statement = record_jump(&remover, statement);
    } else if (remover.nested < MOST_NESTED) {
        statement = remove_before(remover, statement, movable_rest(ir, block, at + 1));
    } else if (remover.jump == OP_RETURN) {
        /* A loop of one turn can be left any number of times. */
        statement =
            remove_before(remover, loop_once(ir, movable_rest(ir, block, at)), ir_nothing(ir));
    } else {
        *remover.failed = true;
    }
    return ir_block(ir, NODES(ir_block(ir, at, block->args), statement));
}

const Node *remove_jumps(Module *ir, const Node *block, Op jump, const Var *result)
{
    bool failed = false;
    block = remove_from((Remover){ir, jump, result, .failed = &failed}, block);
    return failed ? NULL : block;
}

typedef struct Stopper {
    Module *ir;
    const Var *going;
} Stopper;

static const Node *stop_instead(void *context, const Node *node)
{
    const Stopper *stopper = context;
    Module *ir = stopper->ir;
    if (node->op == OP_BREAK)
        return ir_block(ir, NODES(ir_assign(ir, stopper->going, ir_bool(ir, false)),
                                  ir_make(ir, OP_CONTINUE, TYPE_VOID, 0, NULL)));
    return node_has(node, EFFECT_BREAKS) ? rewrite_operands(ir, node, stop_instead, context) : node;
}

const Node *count_with_while(Module *ir, const Node *loop, NodeList *out)
{
    const Node *range = loop->args[0];
    const Var *counter = ir_mutable(ir, out, "next", range->args[0]);
    const Node *next = ir_ref(ir, counter);
    const Node *end = ir_bind(ir, out, "end", range->args[1]);
    const Node *step = ir_bind(ir, out, "step", range->args[2]);
    if (range_check_step(ir, range))
        ir_emit(ir, out,
                ir_assert(ir, ir_binary(ir, OP_GT, step, ir_index(ir, 0)),
                          "a loop's step must be 1 or more", 0, NULL));
    const Node *body =
        ir_block(ir, NODES(ir_let(ir, range->var, next),
                           ir_assign(ir, counter, next_counter(ir, next, step)), loop->args[1]));
    return ir_while(ir, ir_binary(ir, OP_LT, next, end), body);
}

static const Node *remove_from_loop(void *ir, const Node *loop)
{
    if (!node_is_loop(loop) || !node_has(loop->args[1], EFFECT_BREAKS))
        return loop;
    Stopper stopper = {.ir = ir, .going = ir_var(ir, "going", TYPE_BOOL, ROLE_MUTABLE)};
    const Node *body = remove_jumps(ir, stop_instead(&stopper, loop->args[1]), OP_CONTINUE, NULL);
    if (!body)
        return loop;
    loop = ir_with_arg(ir, loop, 1, body);
    if (!node_uses(body, stopper.going))
        return loop;
    NodeList out = {0};
    loop = loop->op == OP_FOR ? count_with_while(ir, loop, &out) : loop;
    ir_emit(ir, &out, ir_let(ir, stopper.going, ir_bool(ir, true)));
    ir_emit(ir, &out,
            ir_with_arg(ir, loop, 0, logic_and(ir, ir_ref(ir, stopper.going), loop->args[0])));
    return ir_block_of(ir, &out);
}

const Node *remove_loop_jumps(Module *ir, const Node *block)
{
    return rewrite_upward(ir, block, remove_from_loop, ir);
}

const Node *find_exit(const Node *body)
{
    const Node *exit = find_jump(body, OP_RETURN);
    return exit ? exit : find_jump(body, OP_BREAK);
}

const Node *loop_once(Module *ir, const Node *body)
{
    const Var *var = ir_var(ir, "once", TYPE_INDEX, ROLE_VALUE);
    return ir_for(ir, ir_range(ir, var, ir_index(ir, 0), ir_index(ir, 1), NULL), body);
}
