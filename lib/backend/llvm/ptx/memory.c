/* Shared and private buffers, and accesses to all kinds. */
#include "backend/llvm/ptx/ptx.h"

enum {
    SHARED_SPACE = 3 /* LLVM's number for it */
};

static LLVMValueRef declare_shared(Emitter *emitter, const char *name, uint64_t bytes)
{
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(emitter->context), bytes);
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(emitter->module, type, name, SHARED_SPACE);
    LLVMSetAlignment(memory, WIDEST_ACCESS);
    return memory;
}

/* LLVM replaces what PTX does not allow in the name, and tells it from others. */
LLVMValueRef ptx_shared_bytes(Emitter *emitter, const char *name, uint64_t bytes)
{
    LLVMValueRef memory = declare_shared(
        emitter, arena_printf(emitter->arena, OWN_PREFIX "%s", name), bytes ? bytes : 1);
    LLVMSetInitializer(memory, LLVMGetUndef(LLVMGlobalGetValueType(memory)));
    LLVMSetLinkage(memory, LLVMInternalLinkage);
    return LLVMConstAddrSpaceCast(memory, emitter->pointer);
}

/* The mask changes nothing, but shows LLVM the alignment. */
LLVMValueRef ptx_dynamic_shared(Emitter *emitter, LLVMValueRef offset)
{
    static const char name[] = OWN_PREFIX "$dynamic";
    LLVMValueRef block = LLVMGetNamedGlobal(emitter->module, name);
    block = block ? block : declare_shared(emitter, name, 0);
    offset = LLVMBuildAnd(emitter->builder, offset,
                          constant_i32(emitter, INT32_MAX & -WIDEST_ACCESS), "");
    return element_address(emitter, KIND_U8, LLVMConstAddrSpaceCast(block, emitter->pointer),
                           offset);
}

void ptx_alloc(Emitter *emitter, const Node *alloc)
{
    const Var *buffer = alloc->var;
    LLVMValueRef memory;
    if (alloc->choice == SPACE_SHARED) {
        memory = ptx_shared_bytes(emitter, buffer->name, alloc_bytes(alloc));
    } else {
        LLVMTypeRef element = memory_type(emitter, type_scalar(buffer->type.kind));
        uint64_t count = alloc_bytes(alloc) / kind_bytes(buffer->type.kind);
        memory = reserve_stack(emitter, LLVMArrayType2(element, count ? count : 1), "");
        LLVMSetAlignment(memory, WIDEST_ACCESS);
    }
    map_put(emitter->arena, &emitter->values, buffer, memory);
    map_put(emitter->arena, &emitter->gpu->allocs, buffer, alloc);
}

/* An `alloc` starts aligned, and taking its address would keep it out of registers. */
LLVMValueRef ptx_is_aligned(Emitter *emitter, const Node *node)
{
    LLVMBuilderRef builder = emitter->builder;
    const Var *buffer = node->args[0]->var;
    int64_t bytes = kind_bytes(buffer->type.kind);
    LLVMValueRef *operands = emit_operands(emitter, node);
    LLVMValueRef address = LLVMBuildMul(builder, operands[1], constant_i64(emitter, bytes), "");
    if (!map_get(&emitter->gpu->allocs, buffer))
        address = LLVMBuildAdd(builder, address, to_scalar(emitter, KIND_HANDLE, operands[0]), "");
    LLVMValueRef low_bits = constant(emitter, TYPE_INDEX, node->args[2]->value * (Scalar)bytes - 1);
    return LLVMBuildIsNull(builder, LLVMBuildAnd(builder, address, low_bits, ""), "");
}

/* Two ways that the code may take, which join again. */
typedef struct Fork {
    LLVMBasicBlockRef ends[2], joined;
    LLVMValueRef values[2]; /* NULL if they give none */
} Fork;

static Fork begin_fork(Emitter *emitter, LLVMValueRef condition)
{
    Fork fork = {.ends = {new_block(emitter, "then"), new_block(emitter, "else")},
                 .joined = new_block(emitter, "joined")};
    LLVMBuildCondBr(emitter->builder, condition, fork.ends[0], fork.ends[1]);
    enter_block(emitter, fork.ends[0]);
    return fork;
}

static void end_way(Emitter *emitter, Fork *fork, unsigned way, LLVMValueRef value)
{
    fork->values[way] = value;
    fork->ends[way] = LLVMGetInsertBlock(emitter->builder);
    LLVMBuildBr(emitter->builder, fork->joined);
    enter_block(emitter, way == 0 ? fork->ends[1] : fork->joined);
}

static LLVMValueRef end_fork(Emitter *emitter, Fork *fork, LLVMValueRef second)
{
    end_way(emitter, fork, 1, second);
    if (!second)
        return NULL;
    LLVMValueRef phi = LLVMBuildPhi(emitter->builder, LLVMTypeOf(second), "");
    LLVMAddIncoming(phi, fork->values, fork->ends, 2);
    return phi;
}

/* In terms of what memory holds. */
typedef struct Access {
    Emitter *emitter;
    const Var *buffer;
    LLVMValueRef offsets;
    LLVMValueRef stored; /* NULL for a load */
    LLVMValueRef mask;   /* NULL if every lane is active */
} Access;

/* LLVM stores a vector of bytes a word at a time. The fence keeps it from seeing the bytes. */
static LLVMValueRef as_words(Emitter *emitter, LLVMValueRef bytes, unsigned count)
{
    LLVMTypeRef words = memory_type(emitter, type_of(KIND_F32, count / sizeof(float)));
    return call_intrinsic(emitter, "llvm.arithmetic.fence",
                          VALUES(LLVMBuildBitCast(emitter->builder, bytes, words, "")));
}

/* Moves `lanes` elements, from that of the lane `first` on. */
static LLVMValueRef move(const Access *access, LLVMValueRef first, unsigned lanes)
{
    Emitter *emitter = access->emitter;
    const Var *buffer = access->buffer;
    Kind kind = buffer->type.kind;
    LLVMValueRef address = element_address(emitter, kind, map_get(&emitter->values, buffer),
                                           lane_of(emitter, access->offsets, first));
    LLVMValueRef stored = access->stored;
    if (stored && kind_bytes(kind) == 1 && lanes > sizeof(float))
        stored = as_words(emitter, stored, lanes);
    LLVMValueRef moved =
        stored ? LLVMBuildStore(emitter->builder,
                                lanes > 1 ? stored : lane_of(emitter, stored, first), address)
               : LLVMBuildLoad2(emitter->builder, memory_type(emitter, type_of(kind, lanes)),
                                address, "");
    unsigned alignment = kind_bytes(kind) * (emitter->gpu->is_aligned ? lanes : 1);
    LLVMSetAlignment(moved, alignment < WIDEST_ACCESS ? alignment : WIDEST_ACCESS);
    if (buffer->role == ROLE_IN) /* it goes through the read-only cache */
        set_metadata(emitter, moved, "invariant.load", 0, NULL);
    return stored ? NULL : moved;
}

static LLVMValueRef move_by_lanes(const Access *access, unsigned lanes)
{
    Emitter *emitter = access->emitter;
    LLVMValueRef *loaded = ARENA_NEW(emitter->arena, LLVMValueRef, lanes);
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef lane = constant_i64(emitter, i);
        if (!access->mask) {
            loaded[i] = move(access, lane, 1);
            continue;
        }
        Fork fork = begin_fork(emitter, lane_of(emitter, access->mask, lane));
        LLVMValueRef value = move(access, lane, 1);
        end_way(emitter, &fork, 0, value);
        loaded[i] = end_fork(emitter, &fork, value ? LLVMConstNull(LLVMTypeOf(value)) : NULL);
    }
    return access->stored ? NULL : join_lanes(emitter, lanes, loaded);
}

/* A vector that is not known to be aligned goes by lanes too. LLVM joins those that it finds to be.
 */
static LLVMValueRef move_all(const Access *access, const Node *offsets)
{
    Emitter *emitter = access->emitter;
    unsigned lanes = offsets->type.lanes;
    if (offsets->op != OP_RAMP || !node_is(offsets->args[1], 1) || !emitter->gpu->is_aligned)
        return move_by_lanes(access, lanes);
    if (!access->mask)
        return move(access, constant_i64(emitter, 0), lanes);
    LLVMValueRef any_off = any_lane(emitter, LLVMBuildNot(emitter->builder, access->mask, ""));
    Fork fork = begin_fork(emitter, any_off);
    end_way(emitter, &fork, 0, move_by_lanes(access, lanes));
    return end_fork(emitter, &fork, move(access, constant_i64(emitter, 0), lanes));
}

LLVMValueRef ptx_access(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = emit_operands(emitter, node);
    Access access = {emitter, node->args[0]->var, .offsets = operands[1]};
    Type type = type_of(access.buffer->type.kind, node->args[1]->type.lanes);
    bool stores = node->op == OP_FLAT_STORE;
    access.stored = stores ? to_memory(emitter, type, operands[2]) : NULL;
    access.mask = node->count > 2U + stores ? operands[node->count - 1] : NULL;
    LLVMValueRef loaded = move_all(&access, node->args[1]);
    if (stores)
        return NULL;
    /* LLVM takes fresh private memory for undef, and drops all that follows a branch on that. */
    const Node *alloc = map_get(&emitter->gpu->allocs, access.buffer);
    if (alloc && alloc->choice != SPACE_SHARED)
        loaded = LLVMBuildFreeze(emitter->builder, loaded, "");
    return from_memory(emitter, type, loaded);
}

/* In global memory, the instruction that adds an f32 takes subnormals for 0. That changes nothing
 * if the term is so large that it would swallow one, and cannot leave one as a difference. */
LLVMValueRef ptx_atomic(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = emit_operands(emitter, node);
    if (node->choice != ATOMIC_ADD || node->type.kind != KIND_F32 ||
        map_get(&emitter->gpu->allocs, node->args[0]->var))
        return emit_atomic(emitter, node, operands);
    LLVMValueRef size = emit_operation(emitter, OP_ABS, node->type, &operands[2]);
    LLVMValueRef least = constant(emitter, node->type, scalar_from_double(KIND_F32, 0x1p-100));
    Fork fork = begin_fork(emitter, LLVMBuildFCmp(emitter->builder, LLVMRealOLT, size, least, ""));
    LLVMValueRef address = element_address(emitter, KIND_F32, operands[0], operands[1]);
    end_way(emitter, &fork, 0, retry_until_swapped(emitter, node, address, operands[2]));
    return end_fork(emitter, &fork, emit_atomic(emitter, node, operands));
}
