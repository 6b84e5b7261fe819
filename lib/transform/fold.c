#include "transform/fold.h"

#include "ir/arith.h"
#include "ir/walk.h"

#include <math.h>

static const Node *lane_constant(const Node *node)
{
    node = node->op == OP_BROADCAST ? node->args[0] : node;
    return node->op == OP_CONST ? node : NULL;
}

static const Node *fold_constants(Module *ir, const Node *node)
{
    Scalar operands[3] = {0};
    for (size_t i = 0; i < node->count; i++) {
        if (node->args[i]->op != OP_CONST)
            return node;
        operands[i] = node->args[i]->value;
    }
    Kind from = node->args[0]->type.kind;
    Kind to = node->type.kind;
    Scalar result;
    if (node->op == OP_CAST)
        result = scalar_cast(to, from, operands[0]);
    else if (node->op == OP_REINTERPRET)
        result = scalar_from_bits(to, operands[0]);
    else if (scalar_apply(node->op, from, operands, &result) != SCALAR_OK)
        return node;
    /* Only one NaN and one handle have a literal. The others are left to run time. */
    if (kind_is(to, CLASS_FLOAT) && isnan(scalar_to_double(to, result))) {
        bool sets_bits =
            node->op == OP_REINTERPRET || node->op == OP_NEG || node->op == OP_COPYSIGN;
        if (sets_bits && result != scalar_from_double(to, NAN))
            return node;
        result = scalar_from_double(to, NAN);
    }
    return to == KIND_HANDLE && result != 0 ? node : ir_const(ir, node->type, result);
}

/* An operation on broadcasts is done once, on the scalars. */
static const Node *fold_broadcasts(Module *ir, const Node *node)
{
    const Node *scalars[3];
    for (size_t i = 0; i < node->count; i++) {
        const Node *operand = node->args[i];
        if (type_is_vector(operand->type) && operand->op != OP_BROADCAST)
            return node;
        scalars[i] = operand->op == OP_BROADCAST ? operand->args[0] : operand;
    }
    const Node *scalar = ir_make(ir, node->op, type_scalar(node->type.kind), node->count, scalars);
    return ir_broadcast(ir, fold(ir, scalar), node->type.lanes);
}

static const Node *folded(Module *ir, Op op, const Node *a, const Node *b)
{
    return fold(ir, ir_binary(ir, op, a, b));
}

/* Sums of integer ramps, and their multiples, are ramps, even where they wrap. */
static const Node *fold_ramps(Module *ir, const Node *node)
{
    const Node *a = node->args[0];
    const Node *b = node_last(node);
    if (!kind_is(a->type.kind, CLASS_INTEGER) || node_has(node, EFFECTS_CALL | EFFECT_NESTS) ||
        (a->op != OP_RAMP && a->op != OP_BROADCAST) || (b->op != OP_RAMP && b->op != OP_BROADCAST))
        return node;
    const Node *zero = ir_const(ir, type_scalar(a->type.kind), 0);
    const Node *a_stride = a->op == OP_RAMP ? a->args[1] : zero;
    const Node *b_stride = b->op == OP_RAMP ? b->args[1] : zero;
    const Node *base;
    const Node *stride;
    if (node->op == OP_ADD || node->op == OP_SUB) {
        base = folded(ir, node->op, a->args[0], b->args[0]);
        stride = folded(ir, node->op, a_stride, b_stride);
    } else if (node->op == OP_MUL && a->op != b->op) {
        base = folded(ir, OP_MUL, a->args[0], b->args[0]);
        stride = a->op == OP_RAMP ? folded(ir, OP_MUL, a_stride, b->args[0])
                                  : folded(ir, OP_MUL, b_stride, a->args[0]);
    } else if (node->op == OP_NEG ||
               (node->op == OP_CAST && kind_is(node->type.kind, CLASS_INTEGER) &&
                kind_bytes(node->type.kind) <= kind_bytes(a->type.kind) &&
                node->type.kind != KIND_INDEX)) {
        Type lane = type_scalar(node->type.kind);
        base = fold(ir, ir_make(ir, node->op, lane, NODES(a->args[0])));
        stride = fold(ir, ir_make(ir, node->op, lane, NODES(a_stride)));
    } else {
        return node;
    }
    return fold(ir, ir_ramp(ir, base, stride, node->type.lanes));
}

/* x + 0 is not x for -0, and x * 0 is not 0 for infinity, so floats have few of these. */
static const Node *fold_float_identity(Module *ir, const Node *node)
{
    const Node *right = lane_constant(node_last(node));
    const Node *left = lane_constant(node->args[0]);
    Kind kind = node->type.kind;
    if (node->op == OP_MUL && left && scalar_to_double(kind, left->value) == 1)
        return node->args[1];
    if (!right || node->count != 2)
        return node;
    double value = scalar_to_double(kind, right->value);
    if (((node->op == OP_MUL || node->op == OP_DIV) && value == 1) ||
        (value == 0 && node->op == (signbit(value) ? OP_ADD : OP_SUB)))
        return node->args[0];
    int exponent;
    if (node->op == OP_DIV && fabs(frexp(value, &exponent)) == 0.5 && exponent > -14 &&
        exponent < 14)
        return ir_binary(ir, OP_MUL, node->args[0], ir_real(ir, node->type, 1 / value));
    return node;
}

static bool is_commutative(Op op)
{
    return op == OP_ADD || op == OP_MUL || op == OP_BIT_AND || op == OP_BIT_OR || op == OP_BIT_XOR;
}

static const Node *fold_integer_identity(Module *ir, const Node *node)
{
    Op op = node->op;
    const Node *a = node->args[0];
    const Node *b = node->args[1];
    if (is_commutative(op) && lane_constant(a)) {
        a = node->args[1];
        b = node->args[0];
    }
    if (node_equal(a, b) && can_drop(a) && (op == OP_SUB || op == OP_BIT_XOR))
        return ir_const(ir, node->type, 0);
    if (node_equal(a, b) && can_drop(a) &&
        (op == OP_MIN || op == OP_MAX || op == OP_BIT_AND || op == OP_BIT_OR))
        return a;
    if (!lane_constant(b))
        return node;
    Scalar value = lane_constant(b)->value;
    bool has_identity = is_commutative(op) || op == OP_MIN || op == OP_MAX || op == OP_SUB ||
                        op == OP_SHL || op == OP_SHR;
    if ((has_identity && value == scalar_identity((ScalarOp)op, node->type.kind)) ||
        (value == 1 && (op == OP_DIV || op == OP_FLOORDIV)))
        return a;
    if (can_drop(a) && ((value == 0 && (op == OP_MUL || op == OP_BIT_AND)) ||
                        (value == 1 && (op == OP_MOD || op == OP_FLOORMOD))))
        return ir_const(ir, node->type, 0);
    return node;
}

static const Node *fold_choice(const Node *node)
{
    int64_t truth;
    if (node_is_int(node->args[0], &truth) &&
        (node->op == OP_CHOOSE || can_drop(node->args[truth ? 2 : 1])))
        return node->args[truth ? 1 : 2];
    if (node_equal(node->args[1], node->args[2]) && can_drop(node))
        return node->args[1];
    return node;
}

static const Node *fold_lanewise(Module *ir, const Node *node)
{
    const Node *first = node->args[0];
    switch (node->op) {
    case OP_AND:
        return logic_and(ir, first, node->args[1]);
    case OP_OR:
        return logic_or(ir, first, node->args[1]);
    case OP_NOT:
        return logic_not(ir, first);
    case OP_CHOOSE:
    case OP_SELECT:
        return fold_choice(node);
    case OP_NEG:
    case OP_BIT_NOT:
        return first->op == node->op ? first->args[0] : node;
    case OP_CAST:
    case OP_REINTERPRET:
        if (first->type.kind == node->type.kind)
            return first;
        return node->op == OP_REINTERPRET && first->op == OP_REINTERPRET
                   ? ir_reinterpret(ir, node->type.kind, first->args[0])
                   : node;
    default:
        if (op_is_comparison(node->op))
            return node;
        if (kind_is(node->type.kind, CLASS_FLOAT))
            return fold_float_identity(ir, node);
        return node->count == 2 ? fold_integer_identity(ir, node) : node;
    }
}

static const Node *fold_across_lanes(Module *ir, const Node *node)
{
    const Node *first = node->count ? node->args[0] : node;
    int64_t lane;
    if (node->op == OP_RAMP && kind_is(node->type.kind, CLASS_INTEGER) && node_is(node->args[1], 0))
        return ir_broadcast(ir, first, node->type.lanes);
    if (node->op == OP_EXTRACT && node_is_int(node->args[1], &lane)) {
        const Node *value = affine_lane(ir, first, (unsigned)((uint64_t)lane % first->type.lanes));
        return value && can_drop(first) ? value : node;
    }
    bool is_idempotent = node->op >= OP_REDUCE_MIN && node->op <= OP_REDUCE_ALL;
    return is_idempotent && first->op == OP_BROADCAST ? first->args[0] : node;
}

const Node *fold(Module *ir, const Node *node)
{
    if (!op_is_lanewise(node->op))
        return fold_across_lanes(ir, node);
    if (node->args[0]->op == OP_BUFFER)
        return node;
    const Node *result = node;
    if (type_is_vector(node->type))
        result = fold_broadcasts(ir, node);
    else if (op_is_scalar(node->op) || node->op == OP_CAST || node->op == OP_REINTERPRET)
        result = fold_constants(ir, node);
    if (result == node && type_is_vector(node->type) && node->count < 3)
        result = fold_ramps(ir, node);
    if (result != node || node->op == OP_CHECKED)
        return result;
    result = fold_lanewise(ir, node);
    return node_equal(result, node) ? node : result;
}

static const Node *fold_node(void *ir, const Node *node)
{
    return fold(ir, node);
}

const Node *fold_tree(Module *ir, const Node *node)
{
    Span span = ir->span;
    node = rewrite_upward(ir, node, fold_node, ir);
    ir->span = span;
    return node;
}
