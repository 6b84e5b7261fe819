#include "transform/device/extent.h"

#include "ir/arith.h"

enum {
    LARGEST_BOUND = 1000, /* nodes */
    MOST_STEPS = 1000
};

/* Both are NULL if it is unknown, and the very same node if the value is. */
typedef struct Interval {
    const Node *least, *greatest;
} Interval;

typedef struct Bounder {
    Module *ir;
    const Map *declarations;
    unsigned steps;
} Bounder;

static Interval bound(Bounder *bounder, const Node *node);

static Interval hull(Module *ir, Interval a, Interval b)
{
    return (Interval){ir_binary(ir, OP_MIN, a.least, b.least),
                      ir_binary(ir, OP_MAX, a.greatest, b.greatest)};
}

static Interval below(Module *ir, const Node *first, const Node *end)
{
    return (Interval){first, index_offset(ir, end, -1)};
}

static Interval bound_variable(Bounder *bounder, const Node *node)
{
    const Node *declaration = map_get(bounder->declarations, node->var);
    if (!declaration)
        return (Interval){node, node};
    if (node->var->role != ROLE_VALUE)
        return (Interval){0};
    Interval first = bound(bounder, declaration->args[0]);
    if (declaration->op != OP_RANGE || !first.least)
        return first;
    Interval end = bound(bounder, declaration->args[1]);
    return end.least ? below(bounder->ir, first.least, end.greatest) : end;
}

static Interval bound_id(Module *ir, const Node *id)
{
    Op size = id->op == OP_GLOBAL_ID  ? OP_GLOBAL_SIZE
              : id->op == OP_LOCAL_ID ? OP_LOCAL_SIZE
                                      : OP_NUM_GROUPS;
    const Node *first = id->op == OP_GLOBAL_ID
                            ? ir_make(ir, OP_GLOBAL_OFFSET, TYPE_INDEX, 1, id->args)
                            : ir_index(ir, 0);
    return below(ir, first, index_add(ir, first, ir_make(ir, size, TYPE_INDEX, 1, id->args)));
}

/* The host divides even if a condition would have kept every work-item from doing so. */
static const Node *harmless_divisor(Module *ir, const Node *divisor)
{
    if (kind_is(divisor->type.kind, CLASS_FLOAT) || (divisor->op == OP_CONST && divisor->value))
        return divisor;
    const Node *is_zero = ir_binary(ir, OP_EQ, divisor, ir_int(ir, divisor->type, 0));
    return ir_ternary(ir, OP_SELECT, is_zero, ir_int(ir, divisor->type, 1), divisor);
}

/* Of `a op b`, which for each `b` rises or falls with `a`. */
static Interval along(Module *ir, Op op, Interval a, const Node *b)
{
    b = op_divides(op) ? harmless_divisor(ir, b) : b;
    const Node *one = ir_binary(ir, op, a.least, b);
    const Node *other = ir_binary(ir, op, a.greatest, b);
    return hull(ir, (Interval){one, one}, (Interval){other, other});
}

static Interval combine(Module *ir, Op op, Interval a, Interval b)
{
    bool is_known = b.least == b.greatest;
    switch (op) {
    case OP_ADD:
    case OP_MIN:
    case OP_MAX:
        return (Interval){ir_binary(ir, op, a.least, b.least),
                          ir_binary(ir, op, a.greatest, b.greatest)};
    case OP_SUB:
        return (Interval){index_sub(ir, a.least, b.greatest), index_sub(ir, a.greatest, b.least)};
    case OP_MUL:
        return hull(ir, along(ir, op, a, b.least), along(ir, op, a, b.greatest));
    case OP_DIV:
    case OP_FLOORDIV:
    case OP_SHL:
    case OP_SHR:
        return is_known ? along(ir, op, a, b.least) : (Interval){0};
    case OP_CHOOSE:
    case OP_SELECT:
        return hull(ir, a, b);
    default:
        return (Interval){0};
    }
}

/* What holds whatever the first operand is. `last` bounds the last. */
static Interval confine(Module *ir, const Node *node, Interval last)
{
    Kind kind = node->args[0]->type.kind;
    int64_t mask;
    if (node->op == OP_CAST && kind_is(kind, CLASS_BITS) && kind_bits(kind) <= 16)
        return (Interval){ir_index(ir, (int64_t)scalar_least(kind)),
                          ir_index(ir, (int64_t)scalar_greatest(kind))};
    if (node->op == OP_BIT_AND && node_is_int(node->args[1], &mask) && mask >= 0)
        return (Interval){ir_index(ir, 0), node->args[1]};
    if ((node->op != OP_MOD && node->op != OP_FLOORMOD) || !last.least)
        return (Interval){0};
    const Node *most = ir_binary(ir, OP_MAX, last.greatest, ir_unary(ir, OP_NEG, last.least));
    return below(ir, ir_unary(ir, OP_NEG, most), most);
}

static Interval bound(Bounder *bounder, const Node *node)
{
    Module *ir = bounder->ir;
    if (++bounder->steps > MOST_STEPS || node->count > 3)
        return (Interval){0};
    if (node->op == OP_VAR)
        return bound_variable(bounder, node);
    Interval operands[3] = {0};
    const Node *exact[3] = {0};
    bool is_known = true;
    for (size_t i = 0; i < node->count; i++) {
        operands[i] = bound(bounder, node->args[i]);
        exact[i] = operands[i].least;
        is_known &= exact[i] && exact[i] == operands[i].greatest;
    }
    bool is_id = node->op == OP_GLOBAL_ID || node->op == OP_LOCAL_ID || node->op == OP_GROUP_ID;
    bool is_arithmetic = op_is_scalar(node->op) || op_is_conditional(node->op) ||
                         node->op == OP_CONST || node->op == OP_CAST || node->op == OP_SELECT;
    if (is_known && (is_arithmetic || op_asks_dimension(node->op))) {
        if (op_divides(node->op) && exact[1])
            exact[1] = harmless_divisor(ir, exact[1]);
        node = ir_with_args(ir, node, node->count, exact);
        return is_id ? bound_id(ir, node) : (Interval){node, node};
    }
    if (node->count == 0 || !type_is_index(node->type))
        return (Interval){0};
    Interval b = operands[node->count - 1];
    Interval confined = confine(ir, node, b);
    if (confined.least || node->count == 1)
        return confined;
    Interval a = operands[node->count - 2];
    return a.least && b.least ? combine(ir, node->op, a, b) : (Interval){0};
}

/* `min` caps even a value that has no bounds, such as one from memory. */
static const Node *bound_above(Bounder *bounder, const Node *node)
{
    const Node *greatest = bound(bounder, node).greatest;
    if (greatest || bounder->steps > MOST_STEPS)
        return greatest;
    if (node->op == OP_VAR && node->var->role == ROLE_VALUE) {
        const Node *declaration = map_get(bounder->declarations, node->var);
        return bound_above(bounder, declaration->args[declaration->op == OP_RANGE]);
    }
    if (node->op != OP_MIN && node->op != OP_MAX && node->op != OP_ADD)
        return NULL;
    const Node *a = bound_above(bounder, node->args[0]);
    const Node *b = bound_above(bounder, node->args[1]);
    if (a && b)
        return ir_binary(bounder->ir, node->op, a, b);
    return node->op != OP_MIN ? NULL : a ? a : b;
}

const Node *greatest_in_launch(Module *ir, const Map *declarations, const Node *value)
{
    const Node *greatest = bound_above(&(Bounder){ir, declarations, 0}, value);
    return greatest && greatest->size <= LARGEST_BOUND ? greatest : NULL;
}
