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

static void clear(Emitter *emitter, LLVMValueRef memory, uint64_t bytes)
{
    LLVMBuildMemSet(emitter->builder, memory, constant(emitter, type_scalar(KIND_U8), 0),
                    constant_i64(emitter, (int64_t)bytes), BUFFER_ALIGNMENT);
}

LLVMValueRef emit_stack_records(Emitter *emitter, const Node *node)
{
    LLVMValueRef memory = reserve_bytes(emitter, stack_bytes_of(node), "records");
    clear(emitter, memory, stack_bytes_of(node));
    return memory;
}

/* Cleared once a call: LLVM would take fresh stack memory for undef, which passes any check. */
static LLVMValueRef allocate_on_stack(Emitter *emitter, const Node *node)
{
    LLVMValueRef memory = reserve_bytes(emitter, stack_bytes_of(node), node->var->name);
    LLVMBasicBlockRef here = LLVMGetInsertBlock(emitter->builder);
    LLVMPositionBuilderBefore(emitter->builder, LLVMGetLastInstruction(emitter->frame.prologue));
    clear(emitter, memory, stack_bytes_of(node));
    LLVMPositionBuilderAtEnd(emitter->builder, here);
    return memory;
}

static Allocation *push(Emitter *emitter, const Var *buffer, Allocation *older)
{
    Allocation *allocation = ARENA_NEW(emitter->arena, Allocation, 1);
    *allocation = (Allocation){buffer, older, NULL};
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
    emitter->frame.live = push(emitter, buffer, emitter->frame.live);
    return memory;
}

void emit_alloc(Emitter *emitter, const Node *node)
{
    bool on_stack = map_get(&emitter->calls.stack_buffers, node->var);
    map_put(emitter->arena, &emitter->values, node->var,
            on_stack ? allocate_on_stack(emitter, node) : allocate_on_heap(emitter, node));
}

static void release(Emitter *emitter, const Var *buffer)
{
    call_by_name(emitter, RUNTIME_PREFIX "release", emitter->nothing,
                 VALUES(map_get(&emitter->values, buffer)));
}

/* The buffers that are newer than this one get a new way to unwind, which skips it. */
void emit_free(Emitter *emitter, const Var *buffer)
{
    if (map_get(&emitter->calls.stack_buffers, buffer))
        return;
    release(emitter, buffer);
    Allocation **link = &emitter->frame.live;
    for (; (*link)->buffer != buffer; link = &(*link)->older)
        (*link)->unwind = NULL;
    *link = (*link)->older;
}

void release_newer_than(Emitter *emitter, const Allocation *kept)
{
    for (const Allocation *live = emitter->frame.live; live != kept; live = live->older)
        release(emitter, live->buffer);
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
        release(emitter, live->buffer);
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
