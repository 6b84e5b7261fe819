/* What the files of the bytecode emitter share. Each adds to the end of the function's code. */
#ifndef TIRC_BACKEND_STACKVM_EMITTER_H
#define TIRC_BACKEND_STACKVM_EMITTER_H

#include "backend/stackvm/writer.h"
#include "ir/ir.h"

/* The jumps that wait for their target. */
typedef VEC(size_t) Jumps;

typedef struct Loop {
    Jumps breaks, continues;
    size_t open_slots;
} Loop;

typedef struct Emitter {
    SvmWriter writer;
    Arena *arena;
    bool debugs;
    Map numbers; /* of each function or extern, and of each variable's slot */
    VEC(Bytecode) code;
    VEC(const Var *) slots;     /* those that are open; NULL for one of the emitter's own */
    VEC(const Var *) allocated; /* the open buffers; NULL once freed */
    Loop loop;                  /* the innermost */
    Span position;
} Emitter;

/* Expands to the count and the array of an instruction's immediates. */
#define WITH(...)                                                      \
    sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), (uint64_t[]) \
    {                                                                  \
        __VA_ARGS__                                                    \
    }

static inline void add(Emitter *emitter, Opcode opcode, Type type, size_t count,
                       const uint64_t *immediates)
{
    VEC_PUSH(emitter->arena, &emitter->code,
             (Bytecode){opcode, vm_type(type.kind, type.lanes), (uint32_t)count,
                        arena_copy(emitter->arena, immediates, count, sizeof(uint64_t))});
}

static inline void add_plain(Emitter *emitter, Opcode opcode, Type type)
{
    add(emitter, opcode, type, 0, NULL);
}

static inline void mark(Emitter *emitter, const Node *node)
{
    Span span = node->span;
    if (span.line == 0 ||
        (span.line == emitter->position.line && span.column == emitter->position.column))
        return;
    emitter->position = span;
    add(emitter, BC_AT, TYPE_VOID, WITH(span.line, span.column));
}

static inline uint64_t intern(Emitter *emitter, const char *string)
{
    return svm_intern(&emitter->writer, string);
}

static inline uint64_t number_of(const Emitter *emitter, const void *variable_or_function)
{
    return map_count(&emitter->numbers, variable_or_function);
}

static inline void add_jump(Emitter *emitter, Opcode opcode, Jumps *jumps)
{
    VEC_PUSH(emitter->arena, jumps, emitter->code.count);
    add(emitter, opcode, TYPE_VOID, WITH(0));
}

static inline void aim(Emitter *emitter, const Jumps *jumps, size_t target)
{
    VEC_EACH(jump, jumps)
        emitter->code.items[*jump].immediates[0] = target;
}

static inline void land(Emitter *emitter, const Jumps *jumps)
{
    aim(emitter, jumps, emitter->code.count);
}

/* expression.c */
void svm_emit_value(Emitter *emitter, const Node *node);
void svm_emit_operands(Emitter *emitter, const Node *node, size_t first, size_t end);

/* Emits the operands from `first` to `end`, and an instruction that carries the node's position. */
void svm_emit_placed(Emitter *emitter, const Node *node, size_t first, size_t end, Opcode opcode,
                     Type type, size_t count, const uint64_t *immediates);

/* Jumps if the condition is `when`, and goes on if not. */
void svm_emit_branch(Emitter *emitter, const Node *condition, bool when, Jumps *jumps);

#endif
