/* The memory of `alloc` and `stack_alloc`, and its release on every way out. */
#include "backend/llvm/emitter.h"

enum {
    BUFFER_ALIGNMENT = 64 /* as on the heap */
};

static LLVMValueRef reserve_bytes(Emitter *emitter, uint64_t bytes, const char *name)
{
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(emitter->context), bytes);
    LLVMValueRef memory = reserve_stack(emitter, type, name);
    LLVMSetAlignment(memory, BUFFER_ALIGNMENT);
    return memory;
}

static void clear(Emitter *emitter, LLVMValueRef memory, uint64_t bytes, unsigned alignment)
{
    LLVMBuildMemSet(emitter->builder, memory, constant(emitter, type_scalar(KIND_U8), 0),
                    constant_i64(emitter, (int64_t)bytes), alignment);
}

void clear_on_entry(Emitter *emitter, LLVMValueRef memory, uint64_t bytes, unsigned alignment)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(emitter->builder);
    LLVMPositionBuilderBefore(emitter->builder, LLVMGetLastInstruction(emitter->frame.prologue));
    clear(emitter, memory, bytes, alignment);
    LLVMPositionBuilderAtEnd(emitter->builder, here);
}

LLVMValueRef emit_stack_records(Emitter *emitter, const Node *node)
{
    LLVMValueRef memory = emitter->frame.is_piece
                              ? reserve_in_record(emitter, stack_bytes_of(node), BUFFER_ALIGNMENT)
                              : reserve_bytes(emitter, stack_bytes_of(node), "records");
    clear(emitter, memory, stack_bytes_of(node), BUFFER_ALIGNMENT);
    return memory;
}

/* Cleared once a call: LLVM would take fresh stack memory for undef, which passes any check. */
static LLVMValueRef allocate_on_stack(Emitter *emitter, const Node *node)
{
    if (outlives_piece(emitter, node->var))
        return reserve_in_record(emitter, stack_bytes_of(node), BUFFER_ALIGNMENT);
    LLVMValueRef memory = reserve_bytes(emitter, stack_bytes_of(node), node->var->name);
    clear_on_entry(emitter, memory, stack_bytes_of(node), BUFFER_ALIGNMENT);
    return memory;
}

static Allocation *push(Emitter *emitter, const Var *buffer, Allocation *older)
{
    Allocation *allocation = ARENA_NEW(emitter->arena, Allocation, 1);
    *allocation = (Allocation){buffer, .older = older};
    return allocation;
}

static LLVMValueRef allocate_on_heap(Emitter *emitter, const Node *node)
{
    const Var *buffer = node->var;
    LLVMValueRef dimensions = words_in_scratch(emitter, node->count, emit_operands(emitter, node));
    LLVMValueRef memory =
        call_by_name(emitter, RUNTIME_PREFIX "allocate", emitter->pointer,
                     VALUES(emitter->frame.call, constant_string(emitter, buffer->name),
                            constant_i64(emitter, kind_bytes(buffer->type.kind)), dimensions,
                            constant_i64(emitter, node->count)));
    LLVMAddCallSiteAttribute(memory, LLVMAttributeReturnIndex, attribute(emitter, "noalias", 0));
    LLVMValueRef fails = LLVMBuildIsNull(emitter->builder, memory, "");
    end_failure(emitter, node->span, begin_failure(emitter, fails));
    if (!outlives_piece(emitter, buffer))
        emitter->frame.live = push(emitter, buffer, emitter->frame.live);
    return memory;
}

void emit_alloc(Emitter *emitter, const Node *node)
{
    bool on_stack = map_get(&emitter->calls.stack_buffers, node->var);
    bind_variable(emitter, node->var,
                  on_stack ? allocate_on_stack(emitter, node) : allocate_on_heap(emitter, node));
}

static void release(Emitter *emitter, const Var *buffer)
{
    call_by_name(emitter, RUNTIME_PREFIX "release", emitter->nothing,
                 VALUES(value_of(emitter, buffer)));
}

static void release_live(Emitter *emitter, const Allocation *live)
{
    if (live->buffer)
        release(emitter, live->buffer);
    else
        call_by_name(
            emitter, RUNTIME_PREFIX "release_all", emitter->nothing,
            VALUES(record_at(emitter, live->offset), constant_i64(emitter, (int64_t)live->count)));
}

/* The buffers that are newer than this one get a new way to unwind, which skips it. */
void emit_free(Emitter *emitter, const Var *buffer)
{
    if (map_get(&emitter->calls.stack_buffers, buffer))
        return;
    release(emitter, buffer);
    if (outlives_piece(emitter, buffer)) {
        forget_buffer(emitter, buffer);
        return;
    }
    Allocation **link = &emitter->frame.live;
    for (; (*link)->buffer != buffer; link = &(*link)->older)
        (*link)->unwind = NULL;
    *link = (*link)->older;
}

void release_newer_than(Emitter *emitter, const Allocation *kept)
{
    for (const Allocation *live = emitter->frame.live; live != kept; live = live->older)
        release_live(emitter, live);
}

static LLVMBasicBlockRef *unwind_of(Emitter *emitter, Allocation *live)
{
    return live ? &live->unwind : &emitter->frame.failed;
}

/* The start of a chain of blocks, shared by all checks, that releases each buffer and fails. */
LLVMBasicBlockRef unwind_block(Emitter *emitter)
{
    LLVMBasicBlockRef *first = unwind_of(emitter, emitter->frame.live);
    if (*first)
        return *first;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(emitter->builder);
    *first = new_block(emitter, "unwind");
    for (Allocation *live = emitter->frame.live;; live = live->older) {
        LLVMPositionBuilderAtEnd(emitter->builder, *unwind_of(emitter, live));
        if (!live) {
            emit_return(emitter, -1, NULL);
            break;
        }
        release_live(emitter, live);
        LLVMBasicBlockRef *next = unwind_of(emitter, live->older);
        bool joins_chain = *next != NULL;
        if (!joins_chain)
            *next = new_block(emitter, "unwind");
        LLVMBuildBr(emitter->builder, *next);
        if (joins_chain)
            break;
    }
    LLVMPositionBuilderAtEnd(emitter->builder, here);
    return *first;
}
