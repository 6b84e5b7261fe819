#include "ir/arith.h"

static const Node *fold_or_build(Module *ir, Op op, const Node *a, const Node *b)
{
    Scalar result;
    if (a->op == OP_CONST && b->op == OP_CONST &&
        scalar_apply((ScalarOp)op, a->type.kind, (Scalar[]){a->value, b->value}, &result) ==
            SCALAR_OK)
        return ir_const(ir, a->type, result);
    return ir_binary(ir, op, a, b);
}

const Node *index_add(Module *ir, const Node *a, const Node *b)
{
    return node_is(a, 0) ? b : node_is(b, 0) ? a : fold_or_build(ir, OP_ADD, a, b);
}

const Node *index_sub(Module *ir, const Node *a, const Node *b)
{
    return node_is(b, 0) ? a : fold_or_build(ir, OP_SUB, a, b);
}

const Node *index_mul(Module *ir, const Node *a, const Node *b)
{
    if (node_is(b, 1) || (node_is(a, 0) && node_is_pure(b)))
        return a;
    if (node_is(a, 1) || (node_is(b, 0) && node_is_pure(a)))
        return b;
    return fold_or_build(ir, OP_MUL, a, b);
}

const Node *index_div(Module *ir, const Node *a, const Node *b)
{
    return node_is(b, 1) ? a : fold_or_build(ir, OP_DIV, a, b);
}

const Node *index_mod(Module *ir, const Node *a, const Node *b)
{
    return node_is(b, 1) && !node_has(a, EFFECTS_GUARDED) ? ir_index(ir, 0)
                                                          : fold_or_build(ir, OP_MOD, a, b);
}

const Node *index_product(Module *ir, size_t count, const Node *const *factors)
{
    const Node *product = ir_index(ir, 1);
    for (size_t i = 0; i < count; i++)
        product = index_mul(ir, product, factors[i]);
    return product;
}

const Node *index_linearize(Module *ir, size_t rank, const Node *const *ids,
                            const Node *const *extents)
{
    const Node *position = ids[0];
    for (size_t d = 1; d < rank; d++)
        position = index_add(ir, index_mul(ir, position, extents[d]), ids[d]);
    return position;
}

void index_delinearize(Module *ir, size_t rank, const Node *position, const Node *const *extents,
                       const Node **ids)
{
    for (size_t d = rank - 1; d > 0; d--) {
        ids[d] = index_mod(ir, position, extents[d]);
        position = index_div(ir, position, extents[d]);
    }
    ids[0] = position;
}

const Node *index_offset(Module *ir, const Node *a, int64_t by)
{
    return by < 0 && by > INT64_MIN ? index_sub(ir, a, ir_index(ir, -by))
                                    : index_add(ir, a, ir_index(ir, by));
}

const Node *index_scale(Module *ir, const Node *a, int64_t by)
{
    return index_mul(ir, a, ir_index(ir, by));
}

const Node *index_divide_up(Module *ir, const Node *count, const Node *unit)
{
    return index_div(ir, index_add(ir, count, index_offset(ir, unit, -1)), unit);
}

const Node *index_round_up(Module *ir, const Node *count, const Node *unit)
{
    return index_mul(ir, index_divide_up(ir, count, unit), unit);
}

const Node *index_all_positive(Module *ir, size_t count, const Node *const *values)
{
    const Node *all = ir_bool(ir, true);
    for (size_t i = 0; i < count; i++)
        all = logic_and(ir, all, ir_binary(ir, OP_GT, values[i], ir_index(ir, 0)));
    return all;
}

static const Node *join(Module *ir, Op op, const Node *a, const Node *b)
{
    bool neutral = op == OP_AND;
    if (node_is(b, neutral) || node_is(a, !neutral))
        return a;
    if (node_is(a, neutral) || (node_is(b, !neutral) && node_is_pure(a)))
        return b;
    return ir_binary(ir, op, a, b);
}

const Node *logic_and(Module *ir, const Node *a, const Node *b)
{
    return join(ir, OP_AND, a, b);
}

const Node *logic_or(Module *ir, const Node *a, const Node *b)
{
    return join(ir, OP_OR, a, b);
}

const Node *logic_not(Module *ir, const Node *a)
{
    if (a->op == OP_NOT)
        return a->args[0];
    if (a->op == OP_CONST)
        return ir_bool(ir, !a->value);
    /* With a NaN, an ordering and its opposite are both false. */
    if (op_is_comparison(a->op) && (a->op <= OP_NE || !kind_is(a->args[0]->type.kind, CLASS_FLOAT)))
        return ir_binary(ir, op_opposite(a->op), a->args[0], a->args[1]);
    return ir_unary(ir, OP_NOT, a);
}

const Node *range_runs(Module *ir, const Node *range)
{
    return ir_binary(ir, OP_LT, range->args[0], range->args[1]);
}

const Node *range_count(Module *ir, const Node *range)
{
    const Node *extent = index_sub(ir, range->args[1], range->args[0]);
    if (node_is(range->args[2], 1))
        return extent;
    const Node *gaps = fold_or_build(ir, OP_FLOORDIV, index_offset(ir, extent, -1), range->args[2]);
    return index_offset(ir, gaps, 1);
}

const Node *range_safe_count(Module *ir, const Node *range)
{
    if (!node_is(range->args[0], 0) || !node_is(range->args[2], 1))
        range =
            ir_with_arg(ir, range, 1, fold_or_build(ir, OP_MAX, range->args[0], range->args[1]));
    return range_count(ir, range);
}

const Node *range_settle(Module *ir, NodeList *statements, const Node *range)
{
    static const char *const names[] = {"start", "stop", "step"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!node_is_pure(range->args[i]))
            range = ir_with_arg(ir, range, i, ir_bind(ir, statements, names[i], range->args[i]));
    ir_emit(ir, statements, range_check_step(ir, range));
    return range;
}

const Node *range_check_step(Module *ir, const Node *range)
{
    const Node *step = range->args[2];
    if (step->op == OP_CONST && (int64_t)step->value > 0)
        return NULL;
    return ir_assert(ir, ir_binary(ir, OP_GT, step, ir_index(ir, 0)),
                     "a loop's step must be 1 or more, but is {}", NODES(step));
}

const Node *alloc_checks(Module *ir, const Node *alloc)
{
    NodeList checks = {0};
    EACH_OPERAND(extent, alloc) {
        const char *message = arena_printf(ir->arena, "dimension %td of '%s' is negative: {}",
                                           extent - alloc->args, alloc->var->name);
        ir_emit(ir, &checks,
                ir_assert(ir, ir_binary(ir, OP_GE, *extent, ir_index(ir, 0)), message, 1, extent));
    }
    return ir_block_of(ir, &checks);
}

const Node *affine_lane(Module *ir, const Node *node, unsigned lane)
{
    if (!type_is_vector(node->type))
        return node;
    if (node->op == OP_BROADCAST)
        return node->args[0];
    if (node->op != OP_RAMP || node->type.kind != KIND_INDEX)
        return NULL;
    return index_add(ir, node->args[0], index_scale(ir, node->args[1], lane));
}

const Node *shape_offset_of(Module *ir, const Node *declaration, const Node *const *subscripts)
{
    const Node *offset = ir_index(ir, 0);
    for (unsigned d = 0; d < declaration->var->rank; d++)
        offset = index_add(ir, offset, index_mul(ir, subscripts[d], ir_stride(ir, declaration, d)));
    return offset;
}

Offsets shape_offsets(Module *ir, const Node *declaration)
{
    const Node *zero = ir_index(ir, 0);
    const Node *filled = ir_bool(ir, true);
    Offsets offsets = {zero, ir_index(ir, 1)};
    for (unsigned d = 0; d < declaration->var->rank; d++) {
        const Node *extent = declaration->args[d];
        if (!declaration_has_strides(declaration)) {
            offsets.count = index_mul(ir, offsets.count, extent);
            continue;
        }
        const Node *span =
            index_mul(ir, index_offset(ir, extent, -1), ir_stride(ir, declaration, d));
        offsets.first = index_add(ir, offsets.first, ir_binary(ir, OP_MIN, span, zero));
        offsets.count = index_add(ir, offsets.count, ir_unary(ir, OP_ABS, span));
        filled = logic_and(ir, filled, ir_binary(ir, OP_GT, extent, zero));
    }
    if (!node_is(filled, true))
        offsets.count = ir_ternary(ir, OP_CHOOSE, filled, offsets.count, zero);
    return offsets;
}
