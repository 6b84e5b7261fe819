/* Register form, which verified bytecode is translated to and the interpreter runs.
 *
 * A register is an offset into a frame. A frame holds the instruction to return to, the parameters
 * and sizes, the constants, the open slots, and then the operand stack. A scalar is a Scalar, a
 * buffer a Buffer, and a vector its packed lanes. */
#ifndef TIRC_RUNTIME_VM_CODE_H
#define TIRC_RUNTIME_VM_CODE_H

#include "runtime/vm/format.h"
#include "runtime/vm/kernels.h"

// clang-format off
/* The scalar instructions that have handlers of their own, as X(operation, kind, value). A, B and C
 * are the operands. Where all integers act alike, I64 stands for those that are not listed. */
#define WRAPPING_APPLIES(X, K, t, T)                                                              \
    X(ADD, K, t##_add((T)A, (T)B)) X(SUB, K, t##_sub((T)A, (T)B)) X(MUL, K, t##_mul((T)A, (T)B))  \
    X(SHL, K, t##_shl((T)A, (T)B)) X(SHR, K, t##_shr((T)A, (T)B)) X(NEG, K, t##_neg((T)A))
#define DIVIDING_APPLIES(X, K, t, T) X(DIV, K, t##_div((T)A, (T)B)) X(MOD, K, t##_mod((T)A, (T)B))
#define FOR_INTEGERS(LIST, X)                                                                     \
    LIST(X, I8, i8, int8_t) LIST(X, I16, i16, int16_t) LIST(X, I32, i32, int32_t)                 \
    LIST(X, I64, i64, int64_t) LIST(X, U8, u8, uint8_t) LIST(X, U16, u16, uint16_t)               \
    LIST(X, U32, u32, uint32_t) LIST(X, U64, u64, uint64_t)

#define REAL_APPLIES(X, K, t, f, a, b, c)                                                         \
    X(ADD, K, t##_to_bits((a) + (b)))       X(SUB, K, t##_to_bits((a) - (b)))                     \
    X(MUL, K, t##_to_bits((a) * (b)))       X(DIV, K, t##_to_bits((a) / (b)))                     \
    X(MIN, K, t##_to_bits(t##_min(a, b)))   X(MAX, K, t##_to_bits(t##_max(a, b)))                 \
    X(NEG, K, t##_to_bits(-(a)))            X(ABS, K, t##_to_bits(t##_abs(a)))                    \
    X(SQRT, K, t##_to_bits(sqrt##f(a)))     X(MULADD, K, t##_to_bits((a) * (b) + (c)))

#define AS_F32(x) f32_from_bits((uint32_t)(x))
#define AS_F64(x) f64_from_bits(x)

#define FAST_APPLIES(X)                                                                           \
    FOR_INTEGERS(WRAPPING_APPLIES, X)                                                             \
    X(BIT_AND, I64, A & B) X(BIT_OR, I64, A | B) X(BIT_XOR, I64, A ^ B) X(NOT, I64, A == 0)       \
    X(MIN, I64, i64_min((int64_t)A, (int64_t)B)) X(MIN, U64, u64_min(A, B))                       \
    X(MAX, I64, i64_max((int64_t)A, (int64_t)B)) X(MAX, U64, u64_max(A, B))                       \
    REAL_APPLIES(X, F32, f32, f, AS_F32(A), AS_F32(B), AS_F32(C))                                 \
    REAL_APPLIES(X, F64, f64, , AS_F64(A), AS_F64(B), AS_F64(C))

#define FAST_DIVISIONS(X) FOR_INTEGERS(DIVIDING_APPLIES, X)

/* Each has three handlers: to give a bool, to jump if it holds, and to jump unless it does. */
#define COMPARISONS_OF(X, K, a, b) \
    X(EQ, K, (a) == (b)) X(NE, K, (a) != (b)) X(LT, K, (a) < (b)) X(LE, K, (a) <= (b))
#define FAST_COMPARISONS(X)                                                                       \
    COMPARISONS_OF(X, I64, (int64_t)A, (int64_t)B) X(LT, U64, A < B) X(LE, U64, A <= B)           \
    COMPARISONS_OF(X, F32, AS_F32(A), AS_F32(B)) COMPARISONS_OF(X, F64, AS_F64(A), AS_F64(B))

/* X(to, from, value) */
#define FAST_CASTS(X)                                                                             \
    X(BOOL, I64, A != 0) X(I8, I64, (int8_t)A) X(I16, I64, (int16_t)A) X(I32, I64, (int32_t)A)    \
    X(U8, I64, (uint8_t)A) X(U16, I64, (uint16_t)A) X(U32, I64, (uint32_t)A)                      \
    X(F32, I64, f32_to_bits((float)(int64_t)A)) X(F64, I64, f64_to_bits((double)(int64_t)A))      \
    X(F32, F64, f32_to_bits((float)AS_F64(A)))  X(F64, F32, f64_to_bits(AS_F32(A)))               \
    X(I32, F32, i32_from_f32(AS_F32(A)))        X(I64, F32, i64_from_f32(AS_F32(A)))              \
    X(I32, F64, i32_from_f64(AS_F64(A)))        X(I64, F64, i64_from_f64(AS_F64(A)))

/* X(kind, C type) */
#define FAST_STORES(X) X(U8, uint8_t) X(U16, uint16_t) X(U32, uint32_t) X(U64, uint64_t)
#define FAST_LOADS(X) FAST_STORES(X) X(I8, int8_t) X(I16, int16_t) X(I32, int32_t)

/* SERVICE is first, so it is what an instruction has that names no handler. */
#define OTHER_HANDLERS(X)                                                                         \
    X(SERVICE) X(MOVE) X(COPY) X(SELECT) X(CHECK) X(APPLY) X(CAST) X(JUMP) X(JUMP_IF) X(JUMP_UNLESS) \
    X(LOOP) X(CALL) X(RETURN) X(RETURN_VECTOR) X(BORROW) X(STORE_VECTOR) X(KERNEL)  \
    X(KERNEL_TO_BUFFER) X(HALT)

/* Calls HANDLER(name), which its user defines, for every handler. */
#define NAME_OTHER(name) HANDLER(name)
#define NAME_APPLY(op, K, value) HANDLER(op##_##K)
#define NAME_COMPARISON(op, K, value) \
    HANDLER(op##_##K) HANDLER(IF_##op##_##K) HANDLER(UNLESS_##op##_##K)
#define NAME_CAST(to, from, value) HANDLER(to##_FROM_##from)
#define NAME_LOAD(K, T) HANDLER(LOAD_##K)
#define NAME_STORE(K, T) HANDLER(STORE_##K)
#define ALL_HANDLERS                                                                              \
    OTHER_HANDLERS(NAME_OTHER) FAST_APPLIES(NAME_APPLY) FAST_DIVISIONS(NAME_APPLY)                \
    FAST_CASTS(NAME_CAST) FAST_LOADS(NAME_LOAD) FAST_STORES(NAME_STORE)                           \
    FAST_COMPARISONS(NAME_COMPARISON)

typedef enum Handler {
#define HANDLER(name) DO_##name,
    ALL_HANDLERS
#undef HANDLER
    DO_FIRST_COMPARISON = DO_EQ_I64
} Handler;
// clang-format on

enum {
    FRAME_ALIGNMENT = 64,
    FIRST_PARAMETER = sizeof(void *),
    MAX_FRAME_BYTES = 64 << 20,
    /* Marks a vector operand whose register holds the address of its lanes. */
    INDIRECT = 1 << 30
};

typedef struct Buffer {
    char *origin; /* the element at offset 0 */
    int64_t first;
    uint64_t count; /* of the offsets that it reaches; 0 once it is freed */
} Buffer;

typedef struct Instruction Instruction;
typedef struct Machine Machine;

/* An instruction that is too rare or too long to have a handler. Returns -1 after an error. */
typedef int (*Service)(Machine *machine, const Instruction *instruction, char *frame);

typedef struct Routine {
    Signature signature;
    const Instruction *code;
    const Scalar *constants; /* copied into each frame, so that every operand is a register */
    uint32_t constant_count, first_constant;
    uint32_t frame_bytes;
} Routine;

struct Instruction {
    uint16_t handler;
    uint16_t lanes;
    uint8_t kind;
    uint8_t choice; /* a ScalarOp, or the Kind that a cast reads */
    bool checks_overflow : 1, is_strided : 1, is_masked : 1;
    uint32_t d; /* the result, or the value to store */
    uint32_t a, b, c;
    union {
        uint32_t mask;
        uint32_t position; /* of a call or a return in its function, from 1 */
    };
    int32_t number;  /* a jump's distance, a count, or a size in bytes */
    Service service; /* also for a kernel that returns false */
    union {
        Kernel kernel;
        const Routine *callee;
        const Signature *signature;
        const uint64_t *immediates;
    };
    const char *text;
    uint32_t line, column;
};

struct VmModule {
    Arena arena;
    Source source;
    const char *const *strings;
    Routine *routines;
    uint32_t routine_count, entry;
    DeviceCode device_code;
    struct VmModule *for_cpu_device; /* the same, for a device that is no GPU; or NULL */
    size_t vector_constant_bytes;
    const char *raw_instruction; /* the name of the first, with its position; or NULL */
    uint32_t raw_line, raw_column;
};

static inline uint32_t register_bytes(VmType type)
{
    if (type.passing != PASS_VALUE)
        return sizeof(Buffer);
    unsigned lanes = type.lanes < BLOCK_LANES ? BLOCK_LANES : type.lanes;
    return type.lanes > 1 ? lanes * kind_bytes(type.kind) : (uint32_t)sizeof(Scalar);
}

static inline uint32_t align_frame(uint32_t offset)
{
    return (offset + FRAME_ALIGNMENT - 1) / FRAME_ALIGNMENT * FRAME_ALIGNMENT;
}

/* The first register at or after *top that suits the type. Moves *top past it. */
static inline uint32_t place_register(uint32_t *top, VmType type)
{
    uint32_t offset = type.lanes > 1 ? align_frame(*top) : *top;
    *top = offset + register_bytes(type);
    return offset;
}

/* Verifies one of the loader's functions, and fills its routine. */
void translate_function(Loader *loader, struct VmModule *module, uint32_t function);

#endif
