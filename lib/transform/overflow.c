#include "transform/overflow.h"

#include "ir/arith.h"

bool is_short_stride(const Node *stride)
{
    int64_t value;
    return node_is_int(stride, &value) && value == (int32_t)value;
}

const Node *next_counter(Module *ir, const Node *counter, const Node *step)
{
    if (!is_short_stride(step))
        counter = ir_binary(ir, OP_MIN, counter, index_sub(ir, ir_index(ir, INT64_MAX), step));
    return ir_binary(ir, OP_ADD, counter, step);
}

const Node *range_is_modest(Module *ir, const Node *range)
{
    if (is_short_stride(range->args[2]))
        return NULL;
    const int64_t farthest = (int64_t)1 << 61;
    const Node *highest = ir_binary(ir, OP_MAX, range->args[1], range->args[2]);
    return logic_and(ir, ir_binary(ir, OP_GT, range->args[0], ir_index(ir, -farthest)),
                     ir_binary(ir, OP_LT, highest, ir_index(ir, farthest)));
}

/* In f32, since not every device has f64. */
const Node *product_fits(Module *ir, size_t count, const Node *const *factors)
{
    Type real = type_scalar(KIND_F32);
    const Node *rough = ir_real(ir, real, 1);
    for (size_t i = 0; i < count; i++)
        rough = ir_binary(ir, OP_MUL, rough, ir_cast(ir, KIND_F32, factors[i]));
    return ir_binary(ir, OP_LT, rough, ir_real(ir, real, 0x1p62));
}
