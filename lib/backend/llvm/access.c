/* Loads and stores: scalar, contiguous, strided, and gathered or scattered; each may be masked. */
#include "backend/llvm/emitter.h"

#include <stdlib.h>

enum {
    CACHED_L2S = 8 /* a guess at a core's share of all the caches, in sizes of its L2 */
};

typedef struct Access {
    Emitter *emitter;
    Type type;           /* of the lanes as they are in memory */
    LLVMValueRef base;   /* the buffer; for a ramp, the first lane's element */
    LLVMValueRef first;  /* the offset of that element */
    LLVMValueRef stride; /* NULL unless the offsets are a ramp */
    LLVMValueRef offsets;
    LLVMValueRef value; /* NULL for a load */
    LLVMValueRef mask;  /* NULL if every lane is active */
} Access;

/* Not `inbounds`: the address of an inactive lane may be anywhere. */
LLVMValueRef element_address(Emitter *emitter, Kind kind, LLVMValueRef base, LLVMValueRef offset)
{
    return LLVMBuildGEP2(emitter->builder, memory_type(emitter, type_scalar(kind)), base, &offset,
                         1, "");
}

LLVMValueRef load_from(Emitter *emitter, Type type, LLVMValueRef address)
{
    LLVMValueRef load = LLVMBuildLoad2(emitter->builder, memory_type(emitter, type), address, "");
    LLVMSetAlignment(load, kind_bytes(type.kind));
    return from_memory(emitter, type, load);
}

void store_to(Emitter *emitter, Type type, LLVMValueRef address, LLVMValueRef value)
{
    LLVMValueRef store = LLVMBuildStore(emitter->builder, to_memory(emitter, type, value), address);
    LLVMSetAlignment(store, kind_bytes(type.kind));
}

/* Stores `value`, or loads if it is NULL. `where` is one address, or a vector of them. */
static LLVMValueRef move_masked(const Access *access, LLVMValueRef where, LLVMValueRef value,
                                LLVMValueRef mask)
{
    Emitter *emitter = access->emitter;
    bool contiguous = LLVMTypeOf(where) == emitter->pointer;
    LLVMTypeRef vector =
        LLVMVectorType(memory_type(emitter, type_scalar(access->type.kind)), access->type.lanes);
    LLVMValueRef alignment = constant_i32(emitter, kind_bytes(access->type.kind));
    mask = as_vector(emitter, mask);
    if (value)
        return call_overloaded(emitter, contiguous ? "llvm.masked.store" : "llvm.masked.scatter",
                               vector, LLVMTypeOf(where),
                               VALUES(as_vector(emitter, value), where, alignment, mask));
    LLVMValueRef loaded =
        call_overloaded(emitter, contiguous ? "llvm.masked.load" : "llvm.masked.gather", vector,
                        LLVMTypeOf(where), VALUES(where, alignment, mask, LLVMConstNull(vector)));
    return type_is_vector(access->type) ? loaded
                                        : lane_of(emitter, loaded, constant_i64(emitter, 0));
}

static LLVMValueRef move_plain(Emitter *emitter, Type type, LLVMValueRef address,
                               LLVMValueRef value)
{
    if (!value)
        return load_from(emitter, type, address);
    store_to(emitter, type, address, value);
    return NULL;
}

static LLVMValueRef move_contiguous(const Access *access, LLVMValueRef address, LLVMValueRef value,
                                    LLVMValueRef mask)
{
    return mask ? move_masked(access, address, value, mask)
                : move_plain(access->emitter, access->type, address, value);
}

/* Moves the lanes that lie in one vector's worth of memory, `start` elements above the lowest lane.
 * A load gives them, merged into `loaded`. */
static LLVMValueRef move_piece(const Access *access, int64_t stride, int64_t start,
                               LLVMValueRef loaded)
{
    Emitter *emitter = access->emitter;
    unsigned lanes = access->type.lanes;
    int64_t lowest = stride < 0 ? stride * (lanes - 1) : 0;
    /* For each element its lane, or `lanes` if it is between two; for each lane its element. */
    unsigned *spread = ARENA_NEW(emitter->arena, unsigned, lanes);
    unsigned *merge = ARENA_NEW(emitter->arena, unsigned, lanes);
    for (unsigned i = 0; i < lanes; i++) {
        int64_t offset = lowest + start + i;
        spread[i] = offset % stride == 0 ? (unsigned)(offset / stride) : lanes;
        int64_t element = i * stride - lowest - start;
        merge[i] = element >= 0 && element < lanes ? (unsigned)element : lanes + i;
    }
    LLVMValueRef mask = access->mask;
    if (!mask && access->value && llabs(stride) > 1)
        mask = constant(emitter, type_of(KIND_BOOL, lanes), true);
    LLVMValueRef piece = move_contiguous(
        access,
        element_address(emitter, access->type.kind, access->base,
                        constant_i64(emitter, lowest + start)),
        access->value ? pick_lanes(emitter, access->value, NULL, lanes, spread) : NULL,
        mask ? pick_lanes(emitter, mask, NULL, lanes, spread) : NULL);
    return access->value ? NULL : pick_lanes(emitter, piece, loaded, lanes, merge);
}

/* Covers the lanes with whole vectors. The last is moved back to end at the highest lane, so that
 * nothing beyond it is touched. */
static LLVMValueRef move_in_pieces(const Access *access, int64_t stride)
{
    int64_t lanes = access->type.lanes;
    int64_t last = llabs(stride) * (lanes - 1) + 1 - lanes;
    LLVMValueRef loaded = NULL;
    for (int64_t start = 0; start < last; start += lanes)
        loaded = move_piece(access, stride, start, loaded);
    return move_piece(access, stride, last, loaded);
}

/* Elements between the lanes may be read, but never written. */
static bool suits_pieces(const Access *access, int64_t stride)
{
    if (stride == 0 || stride < -SHUFFLED_STRIDE || stride > SHUFFLED_STRIDE)
        return false;
    unsigned masked_bytes = access->emitter->target->masked_bytes;
    bool masks_are_fast = masked_bytes != 0 && kind_bytes(access->type.kind) >= masked_bytes;
    return stride == -1 || masks_are_fast || (!access->mask && !access->value);
}

static LLVMValueRef move_lane_by_lane(const Access *access)
{
    Emitter *emitter = access->emitter;
    Kind kind = access->type.kind;
    LLVMValueRef *lanes = ARENA_NEW(emitter->arena, LLVMValueRef, access->type.lanes);
    for (unsigned i = 0; i < access->type.lanes; i++) {
        LLVMValueRef lane = constant_i64(emitter, i);
        LLVMValueRef offset = access->stride
                                  ? LLVMBuildMul(emitter->builder, access->stride, lane, "")
                                  : lane_of(emitter, access->offsets, lane);
        lanes[i] = move_plain(emitter, type_scalar(kind),
                              element_address(emitter, kind, access->base, offset),
                              access->value ? lane_of(emitter, access->value, lane) : NULL);
    }
    return access->value ? NULL : join_lanes(emitter, access->type.lanes, lanes);
}

static bool can_stream(const Access *access)
{
    return access->emitter->frame.streams && access->value && !access->mask &&
           access->type.lanes * kind_bytes(access->type.kind) >= LINE_BYTES;
}

/* Whole lines need not be read before they are written, if they bypass the caches. As much of a
 * buffer as would stay in those still goes there. */
static LLVMValueRef stream(const Access *access)
{
    Emitter *emitter = access->emitter;
    LLVMBuilderRef builder = emitter->builder;
    int64_t cached =
        (int64_t)CACHED_L2S * emitter->target->l2_bytes / kind_bytes(access->type.kind);
    LLVMValueRef is_far =
        LLVMBuildICmp(builder, LLVMIntSGE, access->first, constant_i64(emitter, cached), "");
    LLVMValueRef address = LLVMBuildPtrToInt(builder, access->base, emitter->i64, "");
    LLVMValueRef is_aligned = LLVMBuildIsNull(
        builder, LLVMBuildAnd(builder, address, constant_i64(emitter, LINE_BYTES - 1), ""), "");
    LLVMBasicBlockRef around = new_block(emitter, "streamed");
    LLVMBasicBlockRef through = new_block(emitter, "cached");
    LLVMBasicBlockRef done = new_block(emitter, "stored");
    LLVMBuildCondBr(builder, LLVMBuildAnd(builder, is_far, is_aligned, ""), around, through);

    enter_block(emitter, around);
    LLVMValueRef store = LLVMBuildStore(builder, access->value, access->base);
    LLVMSetAlignment(store, LINE_BYTES);
    set_metadata(emitter, store, "nontemporal", 1,
                 (LLVMMetadataRef[]){LLVMValueAsMetadata(constant_i32(emitter, 1))});
    LLVMBuildBr(builder, done);

    enter_block(emitter, through);
    store_to(emitter, access->type, access->base, access->value);
    LLVMBuildBr(builder, done);
    enter_block(emitter, done);
    return NULL;
}

static LLVMValueRef move(const Access *access, const Node *offsets)
{
    Emitter *emitter = access->emitter;
    int64_t stride = 0;
    bool is_regular = access->stride && node_is_int(offsets->args[1], &stride);
    if (is_regular && stride == 1 && can_stream(access))
        return stream(access);
    if (!type_is_vector(access->type) || (is_regular && stride == 1))
        return move_contiguous(access, access->base, access->value, access->mask);
    if (is_regular && suits_pieces(access, stride))
        return move_in_pieces(access, stride);
    /* A scatter instruction is no faster than its stores. */
    if (!access->mask && (access->value || !emitter->target->has_fast_gather))
        return move_lane_by_lane(access);

    LLVMValueRef each = access->offsets;
    if (access->stride)
        each = emit_across_lanes(emitter, offsets,
                                 (LLVMValueRef[]){constant_i64(emitter, 0), access->stride});
    LLVMValueRef all = constant(emitter, type_of(KIND_BOOL, access->type.lanes), true);
    return move_masked(access, element_address(emitter, access->type.kind, access->base, each),
                       access->value, access->mask ? access->mask : all);
}

LLVMValueRef emit_flat_access(Emitter *emitter, const Node *node)
{
    const Node *offsets = node->args[1];
    Type type = type_of(node->args[0]->var->type.kind, offsets->type.lanes);
    Access access = {emitter, type.kind == KIND_BOOL ? type_of(KIND_U8, type.lanes) : type,
                     .base = emit_expression(emitter, node->args[0])};

    bool is_ramp = offsets->op == OP_RAMP;
    if (is_ramp || !type_is_vector(type)) {
        access.first = emit_expression(emitter, is_ramp ? offsets->args[0] : offsets);
        access.base = element_address(emitter, type.kind, access.base, access.first);
        access.stride = is_ramp ? emit_expression(emitter, offsets->args[1]) : NULL;
    } else {
        access.offsets = emit_expression(emitter, offsets);
    }
    size_t next = 2;
    if (node->op == OP_FLAT_STORE)
        access.value = to_memory(emitter, type, emit_expression(emitter, node->args[next++]));
    if (next < node->count)
        access.mask = emit_expression(emitter, node->args[next]);

    LLVMValueRef loaded = move(&access, offsets);
    return access.value ? NULL : from_memory(emitter, type, loaded);
}
