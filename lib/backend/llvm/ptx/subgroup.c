/* Sub-groups. One of up to 32 work-items is an aligned part of a warp, whose members name only each
 * other in a shuffle, so that its neighbours may take other ways. One of 64 is two warps, which
 * exchange values through mailboxes in shared memory, and meet at a barrier of their own. */
#include "backend/llvm/ptx/ptx.h"

#include "ir/walk.h"

enum {
    BARRIERS = 16, /* of a block; 0 is the whole work-group's */
    MAILBOX_BYTES = sizeof(uint64_t)
};

/* Each value is an i32. */
typedef struct Subgroup {
    Emitter *emitter;
    unsigned size;
    bool is_whole;        /* whether every sub-group is known to have that many members */
    LLVMValueRef first;   /* member's place in the work-group */
    LLVMValueRef lane;    /* this work-item's place in the sub-group */
    LLVMValueRef members; /* their number */
    LLVMValueRef mask;    /* of their lanes in the warp */
} Subgroup;

static LLVMValueRef with(Emitter *emitter, LLVMValueRef a, Op op, LLVMValueRef b)
{
    return emit_operation(emitter, op, type_scalar(KIND_U32), (LLVMValueRef[]){a, b});
}

static LLVMValueRef with_int(Emitter *emitter, LLVMValueRef a, Op op, int64_t b)
{
    return with(emitter, a, op, constant_i32(emitter, b));
}

static Subgroup find_subgroup(Emitter *emitter)
{
    const Function *kernel = emitter->gpu->kernel->function;
    unsigned size = kernel_subgroup_size(kernel);
    LLVMValueRef item = ptx_item(emitter), items = ptx_items(emitter);
    Subgroup own = {emitter, size,
                    .is_whole =
                        size == 1 || kernel->has_whole_subgroups ||
                        (LLVMIsAConstantInt(items) && LLVMConstIntGetZExtValue(items) % size == 0),
                    .first = with_int(emitter, item, OP_BIT_AND, -(int64_t)size)};
    own.lane = with_int(emitter, item, OP_BIT_AND, size - 1);
    own.members = own.is_whole
                      ? constant_i32(emitter, size)
                      : with_int(emitter, with(emitter, items, OP_SUB, own.first), OP_MIN, size);
    LLVMValueRef absent = with(emitter, constant_i32(emitter, WARP_SIZE), OP_SUB, own.members);
    own.mask =
        with(emitter, with(emitter, constant_i32(emitter, -1), OP_SHR, absent), OP_SHL, own.first);
    return own;
}

LLVMValueRef ptx_subgroup_id(Emitter *emitter, Op builtin)
{
    Subgroup own = find_subgroup(emitter);
    LLVMValueRef id =
        builtin == OP_SUBGROUP_ID ? with_int(emitter, own.first, OP_DIV, own.size) : own.lane;
    return emit_cast(emitter, KIND_INDEX, type_scalar(KIND_U32), id);
}

static bool is_collective(const void *context, const Node *node)
{
    (void)context;
    return op_is_collective(node->op);
}

unsigned ptx_most_items(const Emitter *emitter, const Function *kernel)
{
    unsigned size = kernel_subgroup_size(kernel);
    bool lacks_a_barrier = size > WARP_SIZE && node_find(kernel->body, is_collective, NULL) &&
                           node_find_op(kernel->body, OP_BARRIER);
    return lacks_a_barrier ? (BARRIERS - 1) * size : emitter->target->chip->group_items;
}

/* `mode` is PTX's, and says how `operand` names a lane. One past the last member gives `value`. */
static LLVMValueRef shuffle(const Subgroup *own, const char *mode, Kind kind, LLVMValueRef value,
                            LLVMValueRef operand)
{
    Emitter *emitter = own->emitter;
    const char *name = arena_printf(emitter->arena, "llvm.nvvm.shfl.sync.%s.i32", mode);
    LLVMValueRef bounds =
        with_int(emitter, own->members, OP_ADD, ((WARP_SIZE - own->size) << 8) - 1);
    unsigned count = kind_bits(kind) > 32 ? 2 : 1;
    LLVMValueRef words = LLVMBuildBitCast(emitter->builder, to_scalar(emitter, kind, value),
                                          LLVMVectorType(emitter->i32, 2), "");
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef word = lane_of(emitter, words, constant_i32(emitter, i));
        word = call_by_name(emitter, name, emitter->i32, VALUES(own->mask, word, operand, bounds));
        words = LLVMBuildInsertElement(emitter->builder, words, word, constant_i32(emitter, i), "");
    }
    return from_scalar(emitter, kind, LLVMBuildBitCast(emitter->builder, words, emitter->i64, ""));
}

static LLVMValueRef mailbox(const Subgroup *own, LLVMValueRef lane)
{
    Emitter *emitter = own->emitter;
    Gpu *gpu = emitter->gpu;
    if (!gpu->mailboxes) {
        const Function *kernel = gpu->kernel->function;
        const Chip *chip = emitter->target->chip;
        LLVMValueRef items = ptx_items(emitter);
        unsigned bytes =
            MAILBOX_BYTES * (LLVMIsAConstantInt(items) ? (unsigned)LLVMConstIntGetZExtValue(items)
                                                       : gpu->most_items);
        if (gpu->kernel->shared_bytes + bytes + -bytes % WIDEST_ACCESS > chip->shared_bytes)
            diagnose(gpu->diagnostics, SEVERITY_ERROR, kernel->span,
                     "sub-groups of %u need %u bytes of shared memory on %s, which @%s does not "
                     "leave them",
                     own->size, bytes, chip->name, kernel->name);
        gpu->mailboxes = ptx_shared_bytes(emitter, "mailboxes", bytes);
    }
    return element_address(emitter, KIND_U64, gpu->mailboxes,
                           with(emitter, own->first, OP_ADD, lane));
}

/* A barrier counts threads in whole warps. */
static void meet(const Subgroup *own)
{
    Emitter *emitter = own->emitter;
    LLVMValueRef number =
        with_int(emitter, with_int(emitter, own->first, OP_DIV, own->size), OP_ADD, 1);
    number = with_int(emitter, number, OP_MOD, BARRIERS);
    LLVMValueRef threads = with_int(emitter, with_int(emitter, own->members, OP_ADD, WARP_SIZE - 1),
                                    OP_BIT_AND, -WARP_SIZE);
    call_by_name(emitter, "llvm.nvvm.barrier.sync.cnt", emitter->nothing, VALUES(number, threads));
}

/* What a member offers; `value` is this one's. */
static LLVMValueRef fetch(const Subgroup *own, Type type, LLVMValueRef value, LLVMValueRef lane)
{
    return own->size > WARP_SIZE ? load_from(own->emitter, type, mailbox(own, lane))
                                 : shuffle(own, "idx", type.kind, value, lane);
}

/* `total op other` if that lane is a member's, and else `total`. */
static LLVMValueRef include(const Subgroup *own, const Node *node, LLVMValueRef total,
                            LLVMValueRef other, LLVMValueRef lane)
{
    Emitter *emitter = own->emitter;
    LLVMValueRef both = emit_operation(emitter, op_combiner_of(node->op), node->type,
                                       (LLVMValueRef[]){total, other});
    return own->is_whole
               ? both
               : LLVMBuildSelect(emitter->builder, with(emitter, lane, OP_LT, own->members), both,
                                 total, "");
}

static LLVMValueRef reduce_in_order(const Subgroup *own, const Node *node, LLVMValueRef value)
{
    Emitter *emitter = own->emitter;
    LLVMValueRef last = with_int(emitter, own->members, OP_SUB, 1);
    LLVMValueRef total = fetch(own, node->type, value, constant_i32(emitter, 0));
    for (unsigned i = 1; i < own->size; i++) {
        LLVMValueRef other = fetch(own, node->type, value, with_int(emitter, last, OP_MIN, i));
        total = include(own, node, total, other, constant_i32(emitter, i));
    }
    return total;
}

/* A butterfly leaves the same result in every lane, unless a lane is missing, or the operation
 * picks between -0 and 0 by their order. Otherwise the first lane gathers it for all. */
static LLVMValueRef reduce_in_warp(const Subgroup *own, const Node *node, LLVMValueRef value)
{
    Emitter *emitter = own->emitter;
    Kind kind = node->type.kind;
    bool picks = (node->op == OP_SUBGROUP_MIN || node->op == OP_SUBGROUP_MAX) &&
                 kind_is(kind, CLASS_FLOAT) && !machine_has_extremes(emitter->machine, kind);
    bool is_butterfly = own->is_whole && !picks;
    for (unsigned reach = own->size / 2; reach > 0; reach /= 2) {
        LLVMValueRef other =
            shuffle(own, is_butterfly ? "bfly" : "down", kind, value, constant_i32(emitter, reach));
        value = include(own, node, value, other, with_int(emitter, own->lane, OP_ADD, reach));
    }
    return is_butterfly ? value : fetch(own, node->type, value, constant_i32(emitter, 0));
}

LLVMValueRef ptx_collective(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = emit_operands(emitter, node);
    LLVMValueRef value = operands[0];
    Subgroup own = find_subgroup(emitter);
    bool is_in_warp = own.size <= WARP_SIZE;
    if (own.size == 1)
        return value;
    if (!is_in_warp) {
        meet(&own); /* until all have read what was there before */
        store_to(emitter, node->type, mailbox(&own, own.lane), value);
        meet(&own);
    }
    if (node->op == OP_SUBGROUP_SHUFFLE)
        return fetch(&own, node->type, value,
                     emit_cast(emitter, KIND_U32, TYPE_INDEX, operands[1]));
    if (is_in_warp && (node->op == OP_SUBGROUP_ANY || node->op == OP_SUBGROUP_ALL))
        return call_by_name(emitter,
                            node->op == OP_SUBGROUP_ANY ? "llvm.nvvm.vote.any.sync"
                                                        : "llvm.nvvm.vote.all.sync",
                            LLVMTypeOf(value), VALUES(own.mask, value));
    bool keeps_order = emitter->target->fp == FP_STRICT && kind_is(node->type.kind, CLASS_FLOAT) &&
                       (node->op == OP_SUBGROUP_SUM || node->op == OP_SUBGROUP_PROD);
    return is_in_warp && !keeps_order ? reduce_in_warp(&own, node, value)
                                      : reduce_in_order(&own, node, value);
}
