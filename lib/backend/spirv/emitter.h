/* What the files of the SPIR-V emitter share. Each puts its instructions at the end of the current
 * block. Operands in low IR have no effects, so their order does not matter. */
#ifndef TIRC_BACKEND_SPIRV_EMITTER_H
#define TIRC_BACKEND_SPIRV_EMITTER_H

#include "backend/spirv/emit.h"
#include "backend/spirv/writer.h"

#include <spirv/unified1/OpenCL.std.h>

/* SPIR-V's integers have no sign, and a bf16 is one of them: the type says what the bits mean. */
typedef struct Value {
    Id id;
    Type type;
} Value;

/* What a variable stands for: its value, or for a `var` or a buffer a pointer. */
typedef struct Binding {
    Id id;
    SpvStorageClass storage;
} Binding;

typedef struct LoopLabels {
    Id next, done;
} LoopLabels;

enum {
    BUILTIN_COUNT = OP_SUBGROUP_LOCAL_ID - OP_GLOBAL_ID + 1
};

typedef struct SpirvEmitter {
    SpirvWriter *out;
    const Target *target;
    Diagnostics *diagnostics;
    Map bindings;     /* of variables */
    Map function_ids; /* as counters */
    Map invokers;     /* by callee */
    Id builtins[BUILTIN_COUNT];

    /* Of the function being written. */
    const Function *function;
    const DeviceKernel *kernel; /* NULL unless it is one */
    bool builtins_read[BUILTIN_COUNT];
    Id shared_memory; /* of an esimd kernel, once it has any */
    Id block;
    LoopLabels loop;
    bool is_aligned; /* in a loop that promises that of its contiguous vectors */
} SpirvEmitter;

/* types.c: each declares the capabilities that it needs. */
Id spv_type(SpirvEmitter *emitter, Type type);
Id spv_pointer_type(SpirvEmitter *emitter, SpvStorageClass storage, Id pointee);

/* How a value lies in a buffer or among a kernel's arguments, where a bool is a byte. */
static inline Type stored_type(Type type)
{
    return type.kind == KIND_BOOL ? type_of(KIND_U8, type.lanes) : type;
}

/* The same in every lane. spv_int converts as a cast does. */
Value spv_constant(SpirvEmitter *emitter, Type type, Scalar value);
Value spv_int(SpirvEmitter *emitter, Type type, int64_t value);
Id spv_word(SpirvEmitter *emitter, uint32_t value);

/* expression.c */
Value spv_expression(SpirvEmitter *emitter, const Node *node);
Value spv_compute(SpirvEmitter *emitter, SpvOp op, Type type, Operands operands);
void spv_do(SpirvEmitter *emitter, SpvOp op, Operands operands);
void spv_bind(SpirvEmitter *emitter, const Var *var, Binding binding);
Binding spv_binding(const SpirvEmitter *emitter, const Var *var);

/* lanes.c: these take scalars too, as vectors of one lane. */
Value spv_lane(SpirvEmitter *emitter, Value vector, unsigned lane);
Value spv_vector(SpirvEmitter *emitter, Type type, const Id *lanes);

/* `lanes` lanes from `first` on, of the vector `low` and then of `high`. */
Value spv_slice(SpirvEmitter *emitter, Value low, Value high, unsigned first, unsigned lanes);
Value spv_reduce(SpirvEmitter *emitter, Op combiner, Value vector);
Value spv_rearrange(SpirvEmitter *emitter, const Node *node);

/* arithmetic.c: the language's scalar operations, lane by lane. */
Value spv_operation(SpirvEmitter *emitter, const Node *node);
Value spv_binary(SpirvEmitter *emitter, Op op, Value a, Value b);
Value spv_select(SpirvEmitter *emitter, Value condition, Value then, Value otherwise);
Value spv_cast(SpirvEmitter *emitter, Kind to, Value value);
Value spv_reinterpret(SpirvEmitter *emitter, Kind to, Value value);

/* memory.c */
Id spv_local_variable(SpirvEmitter *emitter, Id type);
void spv_alloc(SpirvEmitter *emitter, const Node *alloc);
Id spv_address(SpirvEmitter *emitter, const Var *buffer, Value offset);

/* An element's address as a pointer to `type`. */
Id spv_address_as(SpirvEmitter *emitter, const Var *buffer, Value offset, Type type);
Value spv_is_aligned(SpirvEmitter *emitter, const Node *node);

/* Stores the consecutive elements of `value` from `offset` on, or loads them if its id is 0. */
Value spv_move(SpirvEmitter *emitter, const Var *buffer, Value offset, Value value,
               unsigned alignment);
Value spv_access(SpirvEmitter *emitter, const Node *node); /* a load or a store */

/* atomic.c */
Value spv_atomic(SpirvEmitter *emitter, const Node *node);

/* group.c: ids, barriers and sub-groups. */
Value spv_ask(SpirvEmitter *emitter, const Node *node);
Value spv_collective(SpirvEmitter *emitter, const Node *node);
void spv_barrier(SpirvEmitter *emitter);

/* esimd.c */
void spv_need_vector_compute(SpirvEmitter *emitter, SpvCapability capability);
void spv_mark_esimd(SpirvEmitter *emitter, Id id);

/* For what a device's library does, which ends at 16 lanes. `function` is the operands that come
 * before the arguments, and `from` is the kind of each argument. */
Value spv_compute_in_pieces(SpirvEmitter *emitter, SpvOp op, Type type, Kind from,
                            Operands function, Operands arguments);

/* As spv_move, in block messages wherever the address allows. */
Value spv_move_blocks(SpirvEmitter *emitter, const Var *buffer, Value offset, Value value);

/* Gives a pointer to the first element. */
Id spv_place_shared(SpirvEmitter *emitter, const Node *alloc, Id element);

/* invoke.c. Values narrower than 32 bits are widened for the call, so that both of Intel's
 * compilers give a lane the same place. */
Type spv_invoked_type(Type type);
Value spv_to_invoked(SpirvEmitter *emitter, Value value);
Value spv_from_invoked(SpirvEmitter *emitter, Id id, Type type);
void spv_export_callee(SpirvEmitter *emitter, Id id);
Value spv_invoke(SpirvEmitter *emitter, const Node *node);

/* statement.c */
void spv_statement(SpirvEmitter *emitter, const Node *node);
void spv_enter(SpirvEmitter *emitter, Id block);

/* Ends the block with a jump to a new one, which it enters and gives. */
Id spv_fall_through(SpirvEmitter *emitter);

/* Code for two ways: spv_fork, the first, spv_otherwise, the second, spv_join_ways. Each way may
 * give a value, or else (Value){0}. */
typedef struct Fork {
    Id otherwise, done;
    Id first_value, first_end;
} Fork;

Fork spv_fork(SpirvEmitter *emitter, Value condition);
void spv_otherwise(SpirvEmitter *emitter, Fork *fork, Value first);
Value spv_join_ways(SpirvEmitter *emitter, const Fork *fork, Value second);

/* emit.c */
Id spv_function_id(SpirvEmitter *emitter, const Function *function);

#endif
