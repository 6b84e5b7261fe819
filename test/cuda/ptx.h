/* PTX, parsed into records that are quick to interpret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Each kind is the letter that stands for it in the table of instructions. */
typedef enum {
    BITS = 'b',
    UNSIGNED = 'u',
    SIGNED = 's',
    FLOAT = 'f',
    BRAIN_FLOAT = 'h',
    PREDICATE = 'p'
} Kind;

typedef struct {
    uint8_t kind, bits; /* of one element */
    bool pair;
} Type;

/* clang-format off */
typedef enum {
    OP_NONE,
    /* Functions of their operands. */
    OP_MOV, OP_SELP, OP_ADD, OP_SUB, OP_MUL, OP_MAD, OP_MUL24, OP_DIV, OP_REM, OP_ABS, OP_NEG,
    OP_MIN, OP_MAX, OP_AND, OP_OR, OP_XOR, OP_NOT, OP_SHL, OP_SHR, OP_SHF, OP_POPC, OP_CLZ, OP_BREV,
    OP_BFIND, OP_BFE, OP_BFI, OP_PRMT, OP_LOP3, OP_DP4A, OP_INC, OP_DEC, OP_EXCH, OP_CAS,
    OP_COPYSIGN, OP_TESTP, OP_SET, OP_SETP, OP_CVT, OP_CVTA,
    OP_SQRT, OP_RCP, OP_RSQRT, OP_EX2, OP_LG2, OP_SIN, OP_COS, OP_TANH,
    OP_ADDC, OP_SUBC, OP_ACTIVEMASK, OP_FENCE,
    OP_LD, OP_ST, OP_ATOM,
    /* From here on they may change which threads run together. */
    OP_SHFL, OP_VOTE, OP_REDUX, OP_WARP_BARRIER,
    OP_BARRIER, OP_BRA, OP_CALL, OP_RET, OP_EXIT, OP_TRAP
} Op;

typedef enum { GENERIC, GLOBAL, CONSTANT, SHARED, LOCAL, PARAMETER, REGISTER } Space;
typedef enum { NEAREST, TO_ZERO, DOWNWARD, UPWARD, TO_INTEGER } Rounding;

/* A comparison's variant is the set of the outcomes that make it true, and likewise testp's. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
enum { IS_ZERO = 1, IS_SUBNORMAL = 2, IS_NORMAL = 4, IS_INFINITE = 8, IS_NAN = 16 };
enum { LOW = LESS, HIGH = GREATER, WIDE = 32, UP, DOWN, BUTTERFLY, INDEXED, ALL, ANY, UNIFORM,
       BALLOT, LEFT, RIGHT };
enum { FLUSH = 1, SATURATE = 2, RELU = 4, KEEP_NAN = 8, APPROXIMATE = 16, FULL = 32, CARRY = 64,
       CLAMP = 128, FROM_GENERIC = 256, SHIFT_AMOUNT = 512, ALIGNED = 1024 };

/* Registers that every kernel has. Those of device functions have negative numbers. */
enum { R_ZERO, R_SINK, R_CARRY, R_TID, R_NTID = R_TID + 3, R_CTAID = R_NTID + 3,
       R_NCTAID = R_CTAID + 3, R_LANEID = R_NCTAID + 3, R_WARPID, R_LANEMASK_EQ, R_LANEMASK_LT,
       R_LANEMASK_LE, R_LANEMASK_GT, R_LANEMASK_GE, R_DYNAMIC_SHARED, R_FIRST_DECLARED };
/* clang-format on */

/* No two spaces share an address, so one used in the wrong space is caught. Each shared variable
 * has a slot to itself. A kernel's local memory lies above LOCAL_BASE, its callees' below. */
enum {
    WARP = 32,
    BARRIERS = 16,
    SLOT_BITS = 18,
    DYNAMIC_SLOT = 1,
    LOCAL_BASE = 0x70000000,
    PARAMETER_BASE = 0x78000000
};
#define GENERIC_WINDOW(space) (0x00e0000080000000 + ((uint64_t)(space) << 40))

/* A register plus a constant: that covers immediates, addresses and negated predicates. */
typedef struct {
    int reg;
    uint64_t constant;
} Operand;

typedef struct {
    uint64_t address, size;
} Extent;

typedef struct {
    Extent *items;
    int count;
} Extents;

typedef struct Function Function;

typedef struct {
    uint16_t op, rounding, space, variant, combine, vector, flags;
    Type type, source; /* the first and the last type in its name */
    int outputs, inputs;
    int out[4];
    Operand guard, in[5];
    int shared_slot; /* of the variable that it names, if any */
    int target;
    Function *callee;
    Extents arguments, results;
    bool joins;   /* it has a label */
    int distance; /* the fewest instructions from here to a return */
    int line;
    const char *name, *label;
} Instruction;

struct Function {
    Function *next;
    struct Module *module;
    const char *name;
    bool is_kernel;
    int first, end; /* instructions */
    Extents parameters, results;
    int registers;
    uint64_t parameter_bytes, local_bytes, shared_bytes;
    bool *uses_slot;
    unsigned shared_grain; /* the size of its narrowest access that may be to shared memory */
    unsigned required_block[3], most_threads;
    int most_dynamic_shared;
};

typedef struct Module {
    struct Module *next;
    int device, chip;
    Function *functions;
    Instruction *code;
    int length;
    int callee_registers;
    uint64_t callee_bytes;
    Extents slots;
    void **owned;
    int owned_count;
} Module;

/* On failure returns NULL, with a message in error. */
Module *module_parse(const char *text, int device, char *error, size_t error_size);
void module_free(Module *module);
Function *find_function(const Module *module, const char *name);

uint64_t evaluate(const Instruction *in, const uint64_t x[5]);
uint64_t evaluate_float(const Instruction *in, const uint64_t x[5]);
uint64_t convert(const Instruction *in, uint64_t bits);
int compare_floats(const Instruction *in, uint64_t a, uint64_t b);
uint64_t float_encode(long double value, Type type, Rounding rounding);

static inline bool is_float(Type type)
{
    return type.kind == FLOAT || type.kind == BRAIN_FLOAT;
}

static inline unsigned type_bytes(Type type)
{
    return (type.bits / 8u) << type.pair;
}

static inline unsigned access_bytes(const Instruction *in)
{
    return type_bytes(in->type) * in->vector;
}

static inline bool accesses_memory(const Instruction *in)
{
    return in->op >= OP_LD && in->op <= OP_ATOM;
}

static inline uint64_t low_bits(uint64_t value, uint64_t count)
{
    return count >= 64 ? value : value & ((UINT64_C(1) << count) - 1);
}

/* A register's bits above its type's are arbitrary, so whatever reads one extends it. */
static inline uint64_t extend(uint64_t value, Type type)
{
    int spare = 64 - (type.bits << type.pair);
    value <<= spare;
    return type.kind == SIGNED ? (uint64_t)((int64_t)value >> spare) : value >> spare;
}
