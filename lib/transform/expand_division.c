/* Writes floordiv and floormod in terms of the operators that back ends have. */
#include "transform/chain.h"
#include "transform/pass.h"

#include "transform/remap.h"

static const Node *expand_power_of_two(Module *ir, const Node *node, int64_t divisor)
{
    if (node->op == OP_FLOORDIV)
        return ir_binary(ir, OP_SHR, node->args[0],
                         ir_int(ir, node->type, __builtin_ctzll((uint64_t)divisor)));
    return ir_binary(ir, OP_BIT_AND, node->args[0], ir_int(ir, node->type, divisor - 1));
}

static const Node *operand(Module *ir, NodeList *lets, const char *name, const Node *value)
{
    int64_t ignored;
    return node_is_int(value, &ignored) ? value : ir_bind(ir, lets, name, value);
}

/* Truncation and flooring differ where the remainder is not 0 and its sign is not the divisor's. */
static const Node *expand_signed(Module *ir, const Node *node)
{
    NodeList lets = {0};
    const Node *zero = ir_const(ir, node->type, 0);
    const Node *a = operand(ir, &lets, "dividend", node->args[0]);
    const Node *b = operand(ir, &lets, "divisor", node->args[1]);
    const Node *rest = ir_bind(ir, &lets, "rest", ir_binary(ir, OP_MOD, a, b));
    const Node *signs_differ =
        ir_binary(ir, OP_NE, ir_binary(ir, OP_LT, rest, zero), ir_binary(ir, OP_LT, b, zero));
    const Node *differs = ir_binary(ir, OP_BIT_AND, ir_binary(ir, OP_NE, rest, zero), signs_differ);
    const Node *result =
        node->op == OP_FLOORDIV
            ? ir_binary(ir, OP_SUB, ir_binary(ir, OP_DIV, a, b),
                        ir_cast(ir, node->type.kind, differs))
            : ir_ternary(ir, OP_SELECT, differs, ir_binary(ir, OP_ADD, rest, b), rest);
    return ir_after_lets(ir, &lets, result);
}

static const Node *expand_node(void *context, const Node *node)
{
    Module *ir = context;
    if (node->op == OP_ALLOC)
        return name_dimensions(ir, node);
    if (node->op != OP_FLOORDIV && node->op != OP_FLOORMOD)
        return node;
    int64_t divisor;
    if (node_is_int(node->args[1], &divisor) && divisor > 0 && (divisor & (divisor - 1)) == 0)
        return expand_power_of_two(ir, node, divisor);
    if (kind_is(node->type.kind, CLASS_UNSIGNED))
        return ir_apply(ir, node->op == OP_FLOORDIV ? OP_DIV : OP_MOD, 2, node->args);
    /* A half is widened first, so that its quotient is not rounded before the floor. */
    if (kind_is_half(node->type.kind))
        return node;
    if (kind_is(node->type.kind, CLASS_FLOAT) && node->op == OP_FLOORDIV)
        return ir_unary(ir, OP_FLOOR, ir_apply(ir, OP_DIV, 2, node->args));
    return expand_signed(ir, node);
}

static const Node *run_expand_division(const PassRun *run, const Function *function)
{
    return rewrite_upward(run->ir, remap_kernel(run, function), expand_node, run->ir);
}

const Pass pass_expand_division = {
    .name = "expand-division",
    .summary = "write floordiv and floormod with simpler operators",
    .run = run_expand_division,
};
