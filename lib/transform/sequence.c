/* Gives reducers, let expressions and calls statements of their own, in the order and under the
 * conditions in which they would have been evaluated. What a vector condition guards is left for
 * after `predicate`: as statements, the operands of a shuffle would come under its mask. */
#include "transform/pass.h"

#include "ir/arith.h"

enum {
    NEEDS_STATEMENT = EFFECT_NESTS | EFFECT_OPAQUE
};

static const Node *sequence_value(Module *ir, NodeList *out, const Node *node);
static const Node *sequence_block(Module *ir, const Node *block);

/* Reads a value now, before a later call can change it. */
static const Node *pin(Module *ir, NodeList *out, const Node *node)
{
    if (!node_has(node, EFFECTS_GUARDED))
        return node;
    if (node->op != OP_VIEW && node->op != OP_GRID && !op_is_view(node->op))
        return ir_bind(ir, out, "value", node);
    for (size_t i = 0; i < node->count; i++)
        node = ir_with_arg(ir, node, i, pin(ir, out, node->args[i]));
    return node;
}

static const Node *sequence_operands(Module *ir, NodeList *out, const Node *node)
{
    if (!node_has(node, NEEDS_STATEMENT))
        return node;
    size_t last_call = 0;
    for (size_t i = 0; i < node->count; i++)
        last_call = node_has(node->args[i], EFFECT_OPAQUE) ? i : last_call;
    const Node **args = ARENA_NEW(ir->arena, const Node *, node->count);
    for (size_t i = 0; i < node->count; i++) {
        args[i] = sequence_value(ir, out, node->args[i]);
        if (i < last_call)
            args[i] = pin(ir, out, args[i]);
    }
    ir->span = node->span;
    return ir_with_args(ir, node, node->count, args);
}

static const Node *assign_in_block(Module *ir, const Var *var, const Node *value)
{
    NodeList block = {0};
    value = sequence_value(ir, &block, value);
    ir_emit(ir, &block, ir_assign(ir, var, value));
    return ir_block_of(ir, &block);
}

static const Node *sequence_lazy(Module *ir, NodeList *out, const Node *node)
{
    const Node *condition = sequence_value(ir, out, node->args[0]);
    bool arms_are_simple =
        !node_has(node->args[1], NEEDS_STATEMENT) && !node_has(node_last(node), NEEDS_STATEMENT);
    if (arms_are_simple || type_is_vector(condition->type))
        return ir_with_arg(ir, node, 0, condition);
    ir->span = node->span;
    const Var *result = ir_mutable(ir, out, "chosen", ir_const(ir, node->type, node->op == OP_OR));
    const Node *then = assign_in_block(ir, result, node->args[1]);
    const Node *otherwise =
        node->op == OP_CHOOSE ? assign_in_block(ir, result, node->args[2]) : NULL;
    ir->span = node->span;
    ir_emit(ir, out,
            ir_if(ir, node->op == OP_OR ? logic_not(ir, condition) : condition, then, otherwise));
    return ir_ref(ir, result);
}

static void accumulate(Module *ir, NodeList *out, const Node *reducer, size_t level,
                       const Var *total)
{
    if (level + 1 == reducer->count) {
        const Node *value = sequence_value(ir, out, node_last(reducer));
        ir->span = reducer->span;
        ir_emit(ir, out,
                ir_assign(ir, total, ir_binary(ir, reducer->choice, ir_ref(ir, total), value)));
        return;
    }
    const Node *range = sequence_operands(ir, out, reducer->args[level]);
    NodeList body = {0};
    accumulate(ir, &body, reducer, level + 1, total);
    ir->span = reducer->span;
    ir_emit(ir, out, ir_for(ir, range, ir_block_of(ir, &body)));
}

static const Node *sequence_value(Module *ir, NodeList *out, const Node *node)
{
    if (!node_has(node, NEEDS_STATEMENT))
        return node;
    ir->span = node->span;
    switch (node->op) {
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        return sequence_lazy(ir, out, node);
    case OP_LET_IN: {
        const Node *value = sequence_value(ir, out, node->args[0]);
        ir_emit(ir, out, ir_let(ir, node->var, value));
        return sequence_value(ir, out, node->args[1]);
    }
    case OP_REDUCE: {
        Scalar identity = scalar_identity(node->choice, node->type.kind);
        const Var *total = ir_mutable(ir, out, "total", ir_const(ir, node->type, identity));
        accumulate(ir, out, node, 0, total);
        return ir_ref(ir, total);
    }
    default:
        node = sequence_operands(ir, out, node);
        return op_info(node->op).effects & EFFECT_OPAQUE ? ir_bind(ir, out, "result", node) : node;
    }
}

static const Node *sequence_while(Module *ir, const Node *loop)
{
    NodeList body = {0};
    const Node *condition = sequence_value(ir, &body, loop->args[0]);
    ir->span = loop->span;
    if (body.count > 0) {
        ir_emit(ir, &body, ir_if(ir, logic_not(ir, condition), ir_break(ir), NULL));
        condition = ir_bool(ir, true);
    }
    ir_emit(ir, &body, sequence_block(ir, loop->args[1]));
    return ir_with_args(ir, loop, NODES(condition, ir_block_of(ir, &body)));
}

/* The values in an assert's message are evaluated only when it fails. */
static const Node *sequence_assert(Module *ir, NodeList *out, const Node *statement)
{
    const Node *condition = sequence_value(ir, out, statement->args[0]);
    if (node_is(condition, false))
        return sequence_operands(ir, out, ir_with_arg(ir, statement, 0, condition));
    NodeList failing = {0};
    const Node *failure =
        sequence_operands(ir, &failing, ir_with_arg(ir, statement, 0, ir_bool(ir, false)));
    if (failing.count == 0)
        return ir_with_arg(ir, statement, 0, condition);
    ir_emit(ir, &failing, failure);
    return ir_if(ir, logic_not(ir, condition), ir_block_of(ir, &failing), NULL);
}

static const Node *sequence_statement(Module *ir, NodeList *out, const Node *statement)
{
    if (!node_has(statement, NEEDS_STATEMENT) || statement->count == 0)
        return statement;
    const Node *first = statement->args[0];
    switch (statement->op) {
    case OP_WHILE:
        return sequence_while(ir, statement);
    case OP_ASSERT:
        return sequence_assert(ir, out, statement);
    case OP_FOR:
    case OP_PART:
    case OP_IF:
        statement = ir_with_arg(ir, statement, 0, sequence_value(ir, out, first));
        for (size_t i = 1; i < statement->count && !type_is_vector(first->type); i++)
            if (statement->args[i]->op == OP_BLOCK)
                statement = ir_with_arg(ir, statement, i, sequence_block(ir, statement->args[i]));
        return statement;
    case OP_LET:
    case OP_EVALUATE:
        if (op_info(first->op).effects & EFFECT_OPAQUE)
            return ir_with_arg(ir, statement, 0, sequence_operands(ir, out, first));
        /* fall through */
    default:
        return sequence_operands(ir, out, statement);
    }
}

static const Node *sequence_block(Module *ir, const Node *block)
{
    if (!node_has(block, NEEDS_STATEMENT))
        return block;
    NodeList out = {0};
    EACH_OPERAND(statement, block)
        ir_emit(ir, &out, sequence_statement(ir, &out, *statement));
    return ir_block_of(ir, &out);
}

static const Node *run_sequence(const PassRun *run, const Function *function)
{
    return sequence_block(run->ir, function->body);
}

const Pass pass_sequence = {
    .name = "sequence",
    .summary = "turn reducers, let expressions and calls into statements",
    .run = run_sequence,
};
