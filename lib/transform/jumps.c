#include "transform/jumps.h"

#include "ir/arith.h"

typedef struct Remover {
    Module *ir;
    Op jump;
    const Var *result;
    const Var *going; /* false once the jump is taken; made only if some path needs it */
    bool failed;
} Remover;

static bool has_jump(const Remover *remover, const Node *node)
{
    if (!node_has(node, remover->jump == OP_RETURN ? EFFECT_RETURNS : EFFECT_BREAKS))
        return false;
    EACH_OPERAND(operand, node)
        if (has_jump(remover, *operand))
            return true;
    return node->op == remover->jump;
}

static const Node *remove_from(Remover *remover, const Node *block, bool is_watched);

/* `rest` is what follows the `if`. It joins the one arm that can reach it, else it is guarded. */
static const Node *remove_from_if(Remover *remover, const Node *branch, const Node *rest,
                                  bool is_watched)
{
    Module *ir = remover->ir;
    bool then_leaves = statement_always_jumps(branch->args[1]);
    if (rest->count > 0 && (then_leaves || statement_always_jumps(branch->args[2]))) {
        size_t arm = then_leaves ? 2 : 1;
        branch = ir_with_arg(ir, branch, arm, ir_block(ir, NODES(branch->args[arm], rest)));
        rest = ir_nothing(ir);
    }
    if (rest->count > 0 && !remover->going)
        remover->going = ir_var(ir, "going", TYPE_BOOL, ROLE_MUTABLE);
    for (size_t arm = 1; arm <= 2; arm++)
        branch =
            ir_with_arg(ir, branch, arm,
                        remove_from(remover, branch->args[arm], is_watched || rest->count > 0));
    if (rest->count == 0)
        return branch;
    rest = remove_from(remover, rest, is_watched);
    return ir_block(ir, NODES(branch, ir_if(ir, ir_ref(ir, remover->going), rest, NULL)));
}

/* `is_watched` says that later code tests whether the jump was taken. */
static const Node *remove_from(Remover *remover, const Node *block, bool is_watched)
{
    Module *ir = remover->ir;
    size_t at = 0;
    while (at < block->count && !has_jump(remover, block->args[at]))
        at++;
    if (at == block->count || remover->failed)
        return block;
    const Node *statement = block->args[at];
    const Node *rest = ir_block(ir, block->count - at - 1, block->args + at + 1);
    NodeList out = {0};
    ir_emit(ir, &out, ir_block(ir, at, block->args));
    ir->span = statement->span;
    if (statement->op == OP_IF) {
        ir_emit(ir, &out, remove_from_if(remover, statement, rest, is_watched));
    } else if (statement->op == remover->jump) {
        if (statement->count)
            ir_emit(ir, &out, ir_assign(ir, remover->result, statement->args[0]));
        if (is_watched)
            ir_emit(ir, &out, ir_assign(ir, remover->going, ir_bool(ir, false)));
    } else {
        remover->failed = true;
    }
    return ir_block_of(ir, &out);
}

static size_t count_jumps(const Remover *remover, const Node *node)
{
    size_t count = node->op == remover->jump;
    if (node_has(node, EFFECTS_JUMP))
        EACH_OPERAND(operand, node)
            count += count_jumps(remover, *operand);
    return count;
}

const Node *remove_jumps(Module *ir, const Node *block, Op jump, const Var *result)
{
    /* Each jump nests what follows it one level deeper. */
    enum {
        MOST_JUMPS = 32
    };
    Remover remover = {.ir = ir, .jump = jump, .result = result};
    if (!has_jump(&remover, block))
        return block;
    if (count_jumps(&remover, block) > MOST_JUMPS || node_find_op(block, OP_FREE))
        return NULL;
    block = remove_from(&remover, block, false);
    if (remover.going)
        block = ir_block(ir, NODES(ir_let(ir, remover.going, ir_bool(ir, true)), block));
    return remover.failed ? NULL : block;
}

static const Node *stop_instead(void *context, const Node *node)
{
    const Remover *remover = context;
    Module *ir = remover->ir;
    if (node->op == OP_BREAK)
        return ir_block(ir, NODES(ir_assign(ir, remover->going, ir_bool(ir, false)),
                                  ir_make(ir, OP_CONTINUE, TYPE_VOID, 0, NULL)));
    return node_has(node, EFFECT_BREAKS) ? rewrite_operands(ir, node, stop_instead, context) : node;
}

static const Node *count_with_while(Module *ir, const Node *loop, NodeList *out)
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
                           ir_assign(ir, counter, index_add(ir, next, step)), loop->args[1]));
    return ir_make(ir, OP_WHILE, TYPE_VOID, NODES(ir_binary(ir, OP_LT, next, end), body));
}

static const Node *remove_from_loop(void *ir, const Node *loop)
{
    if ((loop->op != OP_FOR && loop->op != OP_WHILE) || !node_has(loop->args[1], EFFECT_BREAKS))
        return loop;
    Remover remover = {.ir = ir, .going = ir_var(ir, "going", TYPE_BOOL, ROLE_MUTABLE)};
    const Node *body = remove_jumps(ir, stop_instead(&remover, loop->args[1]), OP_CONTINUE, NULL);
    if (!body)
        return loop;
    loop = ir_with_arg(ir, loop, 1, body);
    if (!node_uses(body, remover.going))
        return loop;
    NodeList out = {0};
    loop = loop->op == OP_FOR ? count_with_while(ir, loop, &out) : loop;
    ir_emit(ir, &out, ir_let(ir, remover.going, ir_bool(ir, true)));
    ir_emit(ir, &out,
            ir_with_arg(ir, loop, 0, logic_and(ir, ir_ref(ir, remover.going), loop->args[0])));
    return ir_block_of(ir, &out);
}

const Node *remove_loop_jumps(Module *ir, const Node *block)
{
    return rewrite_upward(ir, block, remove_from_loop, ir);
}

const Node *find_exit(const Node *body)
{
    if (node_has(body, EFFECT_RETURNS))
        return node_find_op(body, OP_RETURN);
    for (size_t i = 0; i < body->count && node_has(body, EFFECT_BREAKS); i++) {
        const Node *exit = find_exit(body->args[i]);
        if (exit)
            return exit;
    }
    return body->op == OP_BREAK ? body : NULL;
}
