/* The table of operators, which drives the parser, the printer and the verifier. */
#ifndef TIRC_IR_OP_H
#define TIRC_IR_OP_H

#include "scalar/scalar.h"

/* What evaluating a node may do besides give a value. A node has its operands' effects too. */
typedef enum Effect {
    EFFECT_NONE = 0,
    EFFECT_READS_VAR = 1 << 0,    /* reads a `var` */
    EFFECT_LOADS = 1 << 1,        /* reads a buffer, so it must stay under its guards */
    EFFECT_READS_MEMORY = 1 << 2, /* reads a buffer that can change */
    EFFECT_FAILS = 1 << 3,        /* has a check that may fail; it may go if its value is unused */
    EFFECT_ASSIGNS = 1 << 4,
    EFFECT_STORES = 1 << 5,
    EFFECT_STOPS = 1 << 6,  /* may end the program or never finish, and must stay */
    EFFECT_OPAQUE = 1 << 7, /* may read or write any memory, or do anything outside the program */
    EFFECT_BREAKS = 1 << 8, /* has a break or continue for a loop around it */
    EFFECT_RETURNS = 1 << 9,
    EFFECT_NESTS = 1 << 10, /* has a reducer or a let expression, which need statements */
    EFFECT_LOOPS = 1 << 11,
    EFFECT_ASKS = 1 << 12,  /* asks where it is in a launch's range, which a `part` changes */
    EFFECT_NAMED = 1 << 13, /* has a schedule block */

    EFFECTS_CALL = EFFECT_OPAQUE | EFFECT_STOPS,
    EFFECTS_VARY = EFFECT_READS_VAR | EFFECT_READS_MEMORY | EFFECT_OPAQUE | EFFECT_ASKS,
    EFFECTS_GUARDED = EFFECT_LOADS | EFFECT_FAILS | EFFECTS_CALL | EFFECT_NESTS,
    EFFECTS_JUMP = EFFECT_BREAKS | EFFECT_RETURNS,
    EFFECTS_KEEP = EFFECT_ASSIGNS | EFFECT_STORES | EFFECTS_CALL | EFFECTS_JUMP
} Effect;

/* Which IR an operator may appear in. Low IR is what the back ends take: see docs/architecture.md.
 * Any program may use a low operator, and it is then checked like the rest. */
typedef enum Level {
    LEVEL_LOW,
    LEVEL_HIGH,
    LEVEL_DEVICE /* only for the verifier: low IR, and what only a work-item has */
} Level;

/* Operators with syntax of their own. X(name, spelling, level, effects), then the operands. */
#define STRUCTURAL_OPS(X)                                                                          \
    X(CONST, "constant", LOW, EFFECT_NONE) /* ->value; never a vector */                           \
    X(STRING, "string", LOW, EFFECT_NONE)  /* ->text; a handle */                                  \
    X(VAR, "variable", LOW, EFFECT_NONE)   /* ->var */                                             \
    X(BUFFER, "buffer", LOW, EFFECT_NONE)  /* ->var; only where an operand names a buffer */       \
    X(CAST, "cast", LOW, EFFECT_NONE)      /* value; keeps the lanes */                            \
    X(AND, "&&", LOW, EFFECT_NONE)         /* left, lazy right; low only on scalars */             \
    X(OR, "||", LOW, EFFECT_NONE)          /* the same */                                          \
    X(CHOOSE, "?:", LOW, EFFECT_NONE)      /* condition, two lazy arms; low if it is a scalar */   \
    X(LOAD, "load", HIGH, EFFECT_LOADS)    /* buffer, subscripts (scalars or vectors)... */        \
    X(ADDRESS, "address_of", HIGH, EFFECT_OPAQUE) /* buffer, subscripts... */                      \
    /* ->choice is an Atomic; buffer, subscripts..., for `atomic_cas` what it expects, value */    \
    X(ATOMIC, "atomic", HIGH, EFFECT_OPAQUE | EFFECT_STORES)                                       \
    X(CALL, "call", LOW, EFFECTS_CALL) /* ->callee; arguments..., in low IR its sizes... */        \
    X(INVOKE, "invoke_simd", LOW, EFFECTS_CALL) /* the same, with a scalar for each vector */      \
    X(REDUCE, "reducer", HIGH, EFFECT_NESTS) /* ->choice is the combining Op; ranges..., value */  \
    X(LET_IN, "let", HIGH, EFFECT_NESTS)     /* ->var; its value, the result */                    \
    X(RANGE, "range", LOW, EFFECT_NONE)      /* ->var; start, end, step */                         \
    /* ->choice is the rank, ->value whether `local` was given; that many global sizes, local      \
     * sizes (else 1) and offsets */                                                               \
    X(GRID, "range", HIGH, EFFECT_NONE)                                                            \
    X(ATTRIBUTE, "attribute", LOW, EFFECT_NONE) /* ->text is the key; a constant or a string */    \
    X(AXIS, "axis", HIGH, EFFECT_NONE) /* ->var, ->choice is an AxisKind; start, end, value */     \
    /* ->choice is a RegionKind; buffer, and unless it is all of it each start and end... */       \
    X(REGION, "region", HIGH, EFFECT_NONE)                                                         \
    /* The views of ir/view.h. ->choice is the rank; a buffer or a view, then... */                \
    X(SLICE, "slice", HIGH, EFFECT_FAILS)     /* the points and bounds that ->value tells of */    \
    X(RESHAPE, "reshape", HIGH, EFFECT_FAILS) /* dimensions... */                                  \
    X(PARAM, "parameter", LOW, EFFECT_NONE) /* ->var; a buffer's dimensions..., any strides... */  \
    X(BLOCK, "block", LOW, EFFECT_NONE)     /* statements..., none of them a block */              \
    X(LET, "let", LOW, EFFECT_NONE)         /* ->var, which says if it is a `var`; value */        \
    X(ASSIGN, "assignment", LOW, EFFECT_ASSIGNS) /* ->var; value */                                \
    X(STORE, "store", HIGH, EFFECT_STORES)       /* buffer, subscripts..., value */                \
    X(ALLOC, "alloc", LOW, EFFECT_FAILS)         /* ->var, ->choice is a Space; dimensions... */   \
    X(FREE, "free", LOW, EFFECT_NONE)            /* buffer, which the same block allocated */      \
    X(FOR, "for", LOW, EFFECT_LOOPS) /* ->choice is a LoopKind; range, block, attributes */        \
    X(WHILE, "while", LOW, EFFECT_STOPS | EFFECT_LOOPS) /* scalar condition, block */              \
    X(IF, "if", LOW, EFFECT_NONE)             /* condition, two blocks; low if it is a scalar */   \
    X(ASSERT, "assert", LOW, EFFECT_STOPS)    /* scalar condition, string, an index for each {} */ \
    X(EVALUATE, "evaluate", LOW, EFFECT_NONE) /* an expression, whose value is dropped */          \
    X(LAUNCH, "launch", HIGH, EFFECTS_CALL)   /* ->callee; arguments..., grid */                   \
    X(PART, "part", HIGH, EFFECTS_CALL) /* ->choice is a Mapping; its grid, the launch's, block */ \
    /* ->text, ->choice has a bit for each RegionKind stated; axes..., regions..., init, block */  \
    X(NAMED, "block", HIGH, EFFECT_NAMED)                                                          \
    X(BARRIER, "barrier", HIGH, EFFECTS_CALL)                                                      \
    X(BREAK, "break", LOW, EFFECT_BREAKS)                                                          \
    X(CONTINUE, "continue", LOW, EFFECT_BREAKS)                                                    \
    X(RETURN, "return", LOW, EFFECT_RETURNS) /* the value, if the function has one */

/* Builtins beyond the scalar operations. X(name, spelling, level, effects, signature).
 *
 * A signature is "head(operands)result". The head is a first argument that is no operand: `T` the
 * result's type, `F` a field, `R` a record and `A` an Atomic, all kept in ->choice. A final `L`
 * operand is the result's lanes, and is not kept either. `?` makes the operand before it optional,
 * `*` repeats it.
 *
 *   x index     i i32      h handle     s string constant    k index constant    b buffer
 *   X index, any lanes     M bool, any lanes                 e the buffer's element, any lanes
 *   t any type, the same for each t      f the field's kind  p a packed argument
 *
 * Capitals, e and t all have the same lanes. Results: those letters, `T`, `-` none, `B` bool,
 * `1` one lane of t, `2` twice the lanes of t, `n` t with a lane for each repeated operand, `L` t
 * with the given lanes. */
#define BUILTIN_OPS(X)                                                                             \
    X(SELECT, "select", LOW, EFFECT_NONE, "(Mtt)t")          /* evaluates both arms */             \
    X(REINTERPRET, "reinterpret", LOW, EFFECT_NONE, "T(t)T") /* equal lanes and element size */    \
    X(CHECKED, "checked", LOW, EFFECT_FAILS, "(XXs)X") /* subscript, extent, what it indexes */    \
    X(RAMP, "ramp", LOW, EFFECT_NONE, "(ttL)L")        /* base + lane * stride; scalar operands */ \
    X(BROADCAST, "broadcast", LOW, EFFECT_NONE, "(tL)L")                                           \
    X(VECTOR, "vector", LOW, EFFECT_NONE, "(t*)n")                                                 \
    X(EXTRACT, "extract", LOW, EFFECT_NONE, "(tx)1") /* the lane is taken modulo the lanes */      \
    X(SHUFFLE, "shuffle", LOW, EFFECT_NONE, "(tk*)n")                                              \
    X(CONCAT, "concat", LOW, EFFECT_NONE, "(tt)2")                                                 \
    /* These combine lane i with lane i + lanes / 2, until one is left. */                         \
    X(REDUCE_SUM, "reduce_sum", LOW, EFFECT_NONE, "(t)1")                                          \
    X(REDUCE_PROD, "reduce_prod", LOW, EFFECT_NONE, "(t)1")                                        \
    X(REDUCE_MIN, "reduce_min", LOW, EFFECT_NONE, "(t)1")                                          \
    X(REDUCE_MAX, "reduce_max", LOW, EFFECT_NONE, "(t)1")                                          \
    X(REDUCE_ANY, "reduce_any", LOW, EFFECT_NONE, "(t)1")                                          \
    X(REDUCE_ALL, "reduce_all", LOW, EFFECT_NONE, "(t)1")                                          \
    /* Offsets count elements from the one whose subscripts are all 0. A lane whose mask is false  \
     * touches no memory and loads 0. Lanes are stored in rising order. */                         \
    X(FLAT_LOAD, "flat_load", LOW, EFFECT_LOADS, "(bXM?)e")                                        \
    X(FLAT_STORE, "flat_store", LOW, EFFECT_STORES, "(bXeM?)-")                                    \
    X(FLAT_ADDRESS, "flat_address", LOW, EFFECT_OPAQUE, "(bx)h")                                   \
    X(FLAT_ATOMIC, "flat_atomic", LOW, EFFECT_OPAQUE | EFFECT_STORES, "A(bxee?)e") /* scalars */   \
    X(PREFETCH, "prefetch", LOW, EFFECT_NONE, "(bx)-") /* a hint; any offset will do */            \
    /* Whether a vector of so many lanes at that offset is aligned to its size, on a device. */    \
    X(IS_ALIGNED, "is_aligned", LOW, EFFECT_NONE, "(bxk)B")                                        \
    /* Where a work-item is. The operand is a dimension, and may be any number. */                 \
    X(GLOBAL_ID, "global_id", HIGH, EFFECT_ASKS, "(x)x")                                           \
    X(GLOBAL_SIZE, "global_size", HIGH, EFFECT_ASKS, "(x)x")                                       \
    X(GLOBAL_OFFSET, "global_offset", HIGH, EFFECT_ASKS, "(x)x")                                   \
    X(LOCAL_ID, "local_id", HIGH, EFFECT_ASKS, "(x)x")                                             \
    X(LOCAL_SIZE, "local_size", HIGH, EFFECT_ASKS, "(x)x")                                         \
    X(GROUP_ID, "group_id", HIGH, EFFECT_ASKS, "(x)x")                                             \
    X(NUM_GROUPS, "num_groups", HIGH, EFFECT_ASKS, "(x)x")                                         \
    X(SUBGROUP_SIZE, "subgroup_size", HIGH, EFFECT_ASKS, "()x")                                    \
    X(SUBGROUP_ID, "subgroup_id", HIGH, EFFECT_ASKS, "()x")                                        \
    X(SUBGROUP_LOCAL_ID, "subgroup_local_id", HIGH, EFFECT_ASKS, "()x")                            \
    X(NUM_SUBGROUPS, "num_subgroups", HIGH, EFFECT_ASKS, "()x")                                    \
    /* All of a sub-group take part in these, with scalars. They are in the reducers' order. */    \
    X(SUBGROUP_SHUFFLE, "subgroup_shuffle", HIGH, EFFECTS_CALL, "(tx)t")                           \
    X(SUBGROUP_SUM, "subgroup_sum", HIGH, EFFECTS_CALL, "(t)t")                                    \
    X(SUBGROUP_PROD, "subgroup_prod", HIGH, EFFECTS_CALL, "(t)t")                                  \
    X(SUBGROUP_MIN, "subgroup_min", HIGH, EFFECTS_CALL, "(t)t")                                    \
    X(SUBGROUP_MAX, "subgroup_max", HIGH, EFFECTS_CALL, "(t)t")                                    \
    X(SUBGROUP_ANY, "subgroup_any", HIGH, EFFECTS_CALL, "(t)t")                                    \
    X(SUBGROUP_ALL, "subgroup_all", HIGH, EFFECTS_CALL, "(t)t")                                    \
    /* Raw memory: a handle, then an offset in elements of the type, in bytes, or in records. */   \
    X(IS_NULL, "is_null", LOW, EFFECT_NONE, "(h)B")                                                \
    X(RAW_LOAD, "raw_load", LOW, EFFECT_OPAQUE, "T(hx)T")                                          \
    X(RAW_STORE, "raw_store", LOW, EFFECT_OPAQUE, "(hxt)-")                                        \
    X(ADDRESS_ADD, "address_add", LOW, EFFECT_NONE, "(hx)h")                                       \
    X(GET_FIELD, "get_field", LOW, EFFECT_OPAQUE, "F(hx)f")                                        \
    X(SET_FIELD, "set_field", LOW, EFFECT_OPAQUE, "F(hxf)-")                                       \
    /* Zeroed records, which last until the function returns or this runs again. */                \
    X(STACK_ALLOC, "stack_alloc", LOW, EFFECT_OPAQUE, "R(k)h")                                     \
    X(DEVICE_ALLOC, "device_alloc", LOW, EFFECTS_CALL, "(iix)h") /* device type, id, bytes */      \
    X(DEVICE_FREE, "device_free", LOW, EFFECTS_CALL, "(iih)-")                                     \
    /* A packed argument is a scalar, a string, a view, or in high IR a buffer. */                 \
    X(CALL_PACKED, "call_packed", LOW, EFFECTS_CALL, "T(sp*)T")                                    \
    X(CALL_PACKED_RAW, "call_packed_raw", LOW, EFFECTS_CALL, "(shxh)-") /* args, count, result */  \
    X(VIEW, "view", LOW, EFFECT_NONE, "(bx*)-") /* dimensions..., strides...: a DLTensor */

/* The first operators are the ScalarOps, with the same numbers, applied lane by lane. */
typedef enum Op {
#define X(name, ...) OP_##name,
    SCALAR_OPS(X)
    STRUCTURAL_OPS(X) BUILTIN_OPS(X)
#undef X
        OP_COUNT
} Op;

typedef struct OpInfo {
    const char *spelling;
    const char *signature; /* NULL unless it is one of BUILTIN_OPS */
    uint16_t effects;
    uint8_t level;
    uint8_t precedence; /* of an operator written before or between its operands, else 0 */
} OpInfo;

enum {
    PRECEDENCE_CHOOSE = 1,
    PRECEDENCE_OR = 2,
    PRECEDENCE_AND = 3,
    PRECEDENCE_COMPARE = 4,
    PRECEDENCE_UNARY = 11
};

OpInfo op_info(Op op);

static inline bool op_is_scalar(Op op)
{
    return op < OP_CONST;
}

static inline bool op_has_text(Op op)
{
    return op == OP_STRING || op == OP_ATTRIBUTE || op == OP_NAMED;
}

static inline bool op_is_statement(Op op)
{
    return op > OP_BLOCK && op <= OP_RETURN;
}

/* Whether its first operand decides which of the others are evaluated. */
static inline bool op_is_conditional(Op op)
{
    return op == OP_IF || op == OP_CHOOSE || op == OP_AND || op == OP_OR;
}

static inline bool op_is_view(Op op)
{
    return op == OP_SLICE || op == OP_RESHAPE;
}

static inline bool op_is_comparison(Op op)
{
    return op >= OP_EQ && op <= OP_GE;
}

/* The comparison of integers that holds just when this one does not. */
static inline Op op_opposite(Op comparison)
{
    static const Op opposites[] = {OP_NE, OP_EQ, OP_GE, OP_GT, OP_LE, OP_LT};
    return opposites[comparison - OP_EQ];
}

static inline bool op_divides(Op op)
{
    return op == OP_DIV || op == OP_MOD || op == OP_FLOORDIV || op == OP_FLOORMOD;
}

/* exp, log, tanh, erf, sin, cos and pow. In low IR they call libm, lane by lane. */
static inline bool op_is_transcendental(Op op)
{
    return op >= OP_EXP && op <= OP_POW;
}

static inline bool op_is_horizontal(Op op)
{
    return op >= OP_REDUCE_SUM && op <= OP_REDUCE_ALL;
}

/* global_id to num_groups. */
static inline bool op_asks_dimension(Op op)
{
    return op >= OP_GLOBAL_ID && op <= OP_NUM_GROUPS;
}

static inline bool op_is_collective(Op op)
{
    return op >= OP_SUBGROUP_SHUFFLE && op <= OP_SUBGROUP_ALL;
}

/* X(name, spelling, what combines the old value with the new; OP_COUNT if nothing does) */
// clang-format off
#define ATOMICS(X) \
    X(ADD, "add", OP_ADD) \
    X(MIN, "min", OP_MIN) \
    X(MAX, "max", OP_MAX) \
    X(AND, "and", OP_BIT_AND) \
    X(OR, "or", OP_BIT_OR) \
    X(XOR, "xor", OP_BIT_XOR) \
    X(EXCHANGE, "exchange", OP_COUNT) \
    X(CAS, "cas", OP_COUNT)
// clang-format on

typedef enum Atomic {
#define X(name, ...) ATOMIC_##name,
    ATOMICS(X)
#undef X
    ATOMIC_COUNT
} Atomic;

const char *atomic_name(Atomic atomic);
Op atomic_combiner(Atomic atomic);

/* Whether each lane of the result comes from that lane of the operands that have as many lanes. */
bool op_is_lanewise(Op op);

/* X(the reducer's spelling, the operator that combines, the builtin that does so across lanes) */
// clang-format off
#define REDUCERS(X) \
    X("sum", OP_ADD, OP_REDUCE_SUM) \
    X("prod", OP_MUL, OP_REDUCE_PROD) \
    X("min", OP_MIN, OP_REDUCE_MIN) \
    X("max", OP_MAX, OP_REDUCE_MAX) \
    X("any", OP_BIT_OR, OP_REDUCE_ANY) \
    X("all", OP_BIT_AND, OP_REDUCE_ALL)
// clang-format on

/* Takes a horizontal or a sub-group reduction. */
Op op_combiner_of(Op reduction);
Op op_horizontal_of(Op combiner);
const char *op_reducer_name(Op combiner);

#endif
