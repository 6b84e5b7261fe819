/* Where a work-item is, from CUDA's registers and the launch's CudaRange. A dimension is CUDA's:
 * 0 is x. */
#include "backend/llvm/ptx/ptx.h"

#include "scalar/cuda_launch.h"

/* Knowing a value to be small, LLVM divides it without a sign, and often in 32 bits. */
static LLVMValueRef within(Emitter *emitter, LLVMValueRef value, uint64_t least, uint64_t end)
{
    LLVMMetadataRef ends[] = {LLVMValueAsMetadata(LLVMConstInt(LLVMTypeOf(value), least, false)),
                              LLVMValueAsMetadata(LLVMConstInt(LLVMTypeOf(value), end, false))};
    set_metadata(emitter, value, "range", COUNT_OF(ends), ends);
    return value;
}

static LLVMValueRef read_register(Emitter *emitter, const char *name, unsigned dimension)
{
    return call_by_name(
        emitter,
        arena_printf(emitter->arena, "llvm.nvvm.read.ptx.sreg.%s.%c", name, "xyz"[dimension]),
        emitter->i32, 0, NULL);
}

static LLVMValueRef read_range(Emitter *emitter, size_t member, unsigned dimension)
{
    LLVMValueRef address =
        byte_address(emitter, emitter->gpu->range, member + dimension * sizeof(int64_t));
    return within(emitter, load_from(emitter, TYPE_INDEX, address), 0, UINT64_C(1) << 63);
}

static LLVMValueRef widen(Emitter *emitter, LLVMValueRef word)
{
    return LLVMBuildZExt(emitter->builder, word, emitter->i64, "");
}

/* 0 if it is not a constant. */
static unsigned fixed_size(const Emitter *emitter, unsigned dimension)
{
    const Function *kernel = emitter->gpu->kernel->function;
    return dimension < kernel->rank ? kernel->local_size[kernel->rank - 1 - dimension] : 1;
}

/* Whether the block's y holds this dimension together with another. */
static bool is_folded(const Emitter *emitter, unsigned dimension)
{
    const DeviceKernel *kernel = emitter->gpu->kernel;
    return dimension > 0 && kernel->sees_groups && kernel->function->rank == CUDA_RANK;
}

static LLVMValueRef local_size(Emitter *emitter, unsigned dimension)
{
    if (fixed_size(emitter, dimension))
        return constant_i32(emitter, fixed_size(emitter, dimension));
    if (!is_folded(emitter, dimension))
        return read_register(emitter, "ntid", dimension);
    return LLVMBuildTrunc(emitter->builder,
                          read_range(emitter, offsetof(CudaRange, local), dimension), emitter->i32,
                          "");
}

static LLVMValueRef local_id(Emitter *emitter, unsigned dimension)
{
    unsigned size = fixed_size(emitter, dimension);
    if (size == 1)
        return constant_i32(emitter, 0);
    LLVMValueRef id =
        is_folded(emitter, dimension)
            ? LLVMBuildBinOp(emitter->builder, dimension == 1 ? LLVMURem : LLVMUDiv,
                             read_register(emitter, "tid", 1), local_size(emitter, 1), "")
            : read_register(emitter, "tid", dimension);
    return size && LLVMIsACallInst(id) ? within(emitter, id, 0, size) : id;
}

static LLVMValueRef group_id(Emitter *emitter, unsigned dimension)
{
    LLVMValueRef first = read_range(emitter, offsetof(CudaRange, first_group), dimension);
    return LLVMBuildNSWAdd(emitter->builder, first,
                           widen(emitter, read_register(emitter, "ctaid", dimension)), "");
}

/* The global id, less the offset. */
static LLVMValueRef distance(Emitter *emitter, unsigned dimension)
{
    LLVMValueRef group = group_id(emitter, dimension);
    LLVMValueRef start = LLVMBuildNSWMul(emitter->builder, group,
                                         widen(emitter, local_size(emitter, dimension)), "");
    return LLVMBuildNSWAdd(emitter->builder, start, widen(emitter, local_id(emitter, dimension)),
                           "");
}

LLVMValueRef ptx_ask(Emitter *emitter, Op builtin, unsigned dimension)
{
    switch (builtin) {
    case OP_GLOBAL_SIZE:
        return read_range(emitter, offsetof(CudaRange, global), dimension);
    case OP_GLOBAL_OFFSET:
        return read_range(emitter, offsetof(CudaRange, offset), dimension);
    case OP_LOCAL_ID:
        return widen(emitter, local_id(emitter, dimension));
    case OP_LOCAL_SIZE:
        return widen(emitter, local_size(emitter, dimension));
    case OP_GROUP_ID:
        return group_id(emitter, dimension);
    case OP_NUM_GROUPS: {
        LLVMValueRef all = ptx_ask(emitter, OP_GLOBAL_SIZE, dimension);
        return LLVMBuildUDiv(emitter->builder, all, ptx_ask(emitter, OP_LOCAL_SIZE, dimension), "");
    }
    default: {
        LLVMValueRef offset = ptx_ask(emitter, OP_GLOBAL_OFFSET, dimension);
        return LLVMBuildNSWAdd(emitter->builder, offset, distance(emitter, dimension), "");
    }
    }
}

void ptx_leave_if_past_range(Emitter *emitter)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef is_past = constant(emitter, TYPE_BOOL, false);
    for (unsigned d = 0; d < emitter->gpu->kernel->function->rank; d++) {
        LLVMValueRef size = ptx_ask(emitter, OP_GLOBAL_SIZE, d);
        is_past =
            LLVMBuildOr(builder, is_past,
                        LLVMBuildICmp(builder, LLVMIntSGE, distance(emitter, d), size, ""), "");
    }
    LLVMBasicBlockRef past = new_block(emitter, "past"), inside = new_block(emitter, "inside");
    LLVMBuildCondBr(builder, is_past, past, inside);
    enter_block(emitter, past);
    LLVMBuildRetVoid(builder);
    enter_block(emitter, inside);
}

LLVMValueRef ptx_item(Emitter *emitter)
{
    LLVMValueRef column = local_id(emitter, 0);
    if (emitter->gpu->kernel->function->rank == 1)
        return column;
    LLVMValueRef row = read_register(emitter, "tid", 1);
    return LLVMBuildAdd(emitter->builder, column,
                        LLVMBuildMul(emitter->builder, row, local_size(emitter, 0), ""), "");
}

LLVMValueRef ptx_items(Emitter *emitter)
{
    LLVMValueRef items = local_size(emitter, 0);
    for (unsigned d = 1; d < CUDA_RANK; d++)
        items = LLVMBuildMul(emitter->builder, items, local_size(emitter, d), "");
    return items;
}
