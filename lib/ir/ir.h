/* The one IR: immutable nodes of one shape, in functions, in a module. op.h lists the operands of
 * each node; they are evaluated from left to right. */
#ifndef TIRC_IR_IR_H
#define TIRC_IR_IR_H

#include "ir/op.h"
#include "ir/script.h"
#include "ir/type.h"
#include "scalar/device_calls.h"
#include "scalar/field.h"
#include "support/diagnostics.h"
#include "support/map.h"

/* No tree is deeper than this, which bounds every recursion over one. */
enum {
    MAX_NODE_DEPTH = 2000
};

typedef struct Node Node;
typedef struct Function Function;
typedef VEC(const Node *) NodeList;

typedef enum VarRole {
    ROLE_VALUE,   /* a `let`, a loop variable, a scalar parameter or a size */
    ROLE_MUTABLE, /* a `var` */
    ROLE_IN,      /* the buffers, from here on */
    ROLE_OUT,
    ROLE_INOUT,
    ROLE_LOCAL /* from `alloc` */
} VarRole;

/* A variable is its address, and is declared once. Names need not be unique. A buffer's shape is
 * in the node that declares it, and has no effects but EFFECT_FAILS, so it holds in all its scope.
 */
typedef struct Var {
    const char *name;
    Type type; /* a buffer's element, which is a scalar */
    uint8_t role;
    uint8_t rank;
    uint32_t id; /* unique in the module, and rising with age */
    Span span;
    const struct Var *origin; /* the first of those that it is a copy of; else itself */
} Var;

typedef enum LoopKind {
    LOOP_PLAIN,
    LOOP_PARALLEL,
    LOOP_VECTORIZE,
    LOOP_UNROLL
} LoopKind;

typedef enum Space {
    SPACE_HEAP,
    SPACE_STACK,
    SPACE_SHARED,
    SPACE_PRIVATE,
    SPACE_COUNT
} Space;

const char *space_name(Space space);

/* How the work-items of a launch are given to one of its parts: see docs/kernels.md. */
typedef enum Mapping {
    MAPPING_ITEMS,
    MAPPING_IDS,
    MAPPING_GROUPS
} Mapping;

enum {
    MAX_GRID_RANK = 3,
    DEFAULT_SUBGROUP_SIZE = 16
};

struct Node {
    uint8_t op;
    uint8_t choice;
    uint16_t effects;
    Type type; /* void for a statement; the element for a buffer */
    uint16_t depth;
    uint32_t count;
    uint32_t size; /* nodes in the tree, attributes aside; saturating */
    uint32_t hash; /* equal for equal trees */
    Span span;
    union {
        Scalar value;
        const Var *var;
        const char *text;
        const Function *callee;
    };
    const Node *args[];
};

typedef enum FunctionKind {
    FUNCTION_HOST,
    FUNCTION_EXTERN,
    FUNCTION_KERNEL
} FunctionKind;

/* Passes replace a function's body; its parameters stay. A low call passes the arguments, a buffer
 * as the address of its first element, and then the sizes. That holds for externs too. */
struct Function {
    const char *name; /* without the @ */
    FunctionKind kind;
    Span span;
    NodeList params;        /* OP_PARAM */
    VEC(const Var *) sizes; /* in order of first use */
    Type result;
    unsigned subgroup_size; /* of a kernel that asks for one; else 0 */
    /* Of a kernel in a device module, else 0: its launches' rank, and their local size if it can
     * tell it and they have one constant. */
    unsigned rank, local_size[MAX_GRID_RANK];
    /* Of device code that is compiled for other modules, since nothing here uses it, else 0: the
     * least rank that has the dimensions that it asks about. */
    unsigned exported_rank;
    const Function *written_as; /* of a copy that is launched in place of a kernel; else NULL */
    bool is_outlined;           /* of a kernel that a pass wrote */
    bool has_whole_subgroups;   /* of one whose work-groups are sure to be made of those */
    bool is_elastic;            /* of one whose work-groups may have any number of them */
    bool is_internal;           /* of a copy that a pass made for its callers: no host calls it */
    bool is_esimd;              /* of a kernel or a func: it runs as a whole hardware thread */
    bool is_invoked; /* of an esimd func in a device module: SPMD code reaches this copy */
    bool is_pure; /* of an extern: its result depends on its arguments, and it does nothing else */
    const Node *body; /* a block; NULL for an extern */
    Script *script;   /* NULL until one is given, or the optimizer starts one */
};

typedef struct Module {
    Arena *arena;
    const char *source_name;
    VEC(Function *) functions;
    uint32_t var_count;
    Span span;                   /* the position that new nodes get */
    DeviceCode device_code;      /* what a host module's calls to its device run */
    const Source *included;      /* the chain of the files after the first, or NULL */
    struct Directory *directory; /* of the functions' names, once one has been asked for */
} Module;

#define EACH_OPERAND(operand, node)                                          \
    for (const Node *const *operand = (node)->args; /* NOLINT(bugprone-*) */ \
         (operand) < (node)->args + (node)->count; (operand)++)

static inline bool var_is_buffer(const Var *var)
{
    return var->role >= ROLE_IN;
}

static inline bool var_is_writable(const Var *buffer)
{
    return buffer->role > ROLE_IN;
}

static inline const Node *node_last(const Node *node)
{
    return node->args[node->count - 1];
}

static inline bool node_has(const Node *node, unsigned effects)
{
    return (node->effects & effects) != 0;
}

/* Whether it gives the same value wherever its variables are in scope, and does nothing else. */
static inline bool node_is_pure(const Node *node)
{
    return node->effects == EFFECT_NONE;
}

static inline unsigned kernel_subgroup_size(const Function *kernel)
{
    return kernel->subgroup_size ? kernel->subgroup_size : DEFAULT_SUBGROUP_SIZE;
}

static inline bool node_prefetches(const Node *statement)
{
    return statement->op == OP_EVALUATE && statement->args[0]->op == OP_PREFETCH;
}

static inline bool node_is_loop(const Node *node)
{
    return node->op == OP_FOR || node->op == OP_WHILE;
}

static inline bool node_is_vector_if(const Node *node)
{
    return node->op == OP_IF && type_is_vector(node->args[0]->type);
}

/* A load or a store with subscripts. */
static inline bool node_is_access(const Node *node)
{
    return node->op == OP_LOAD || node->op == OP_STORE;
}

/* Whether it touches only what its subscripts name: those two, or an atomic. */
static inline bool node_is_element(const Node *node)
{
    return node_is_access(node) || node->op == OP_ATOMIC;
}

/* Whether the node brings ->var into scope. */
static inline bool node_declares(const Node *node)
{
    return node->op == OP_LET || node->op == OP_LET_IN || node->op == OP_RANGE ||
           node->op == OP_ALLOC || node->op == OP_PARAM || node->op == OP_AXIS;
}

/* Whether the node has a ->callee. */
static inline bool node_calls(const Node *node)
{
    return node->op == OP_CALL || node->op == OP_INVOKE || node->op == OP_LAUNCH;
}

/* Whether the node reads, assigns or names ->var. */
static inline bool node_refers(const Node *node)
{
    return node->op == OP_VAR || node->op == OP_BUFFER || node->op == OP_ASSIGN;
}

/* Whether a buffer's declaration, an OP_PARAM or an OP_ALLOC, gives strides after its dimensions.
 */
static inline bool declaration_has_strides(const Node *declaration)
{
    return declaration->count > declaration->var->rank;
}

/* Whether it is an integer or bool constant, or a broadcast of one. */
bool node_is_int(const Node *node, int64_t *value);
bool node_is(const Node *node, int64_t value);

/* Equal in all but position. Variables must be the very same. */
bool node_equal(const Node *a, const Node *b);

/* The same, but a variable and its copies count as one. */
bool node_is_copy(const Node *a, const Node *b);

/* A Map whose keys are trees, which count as one if they are equal. */
void *node_map_get(const Map *map, const Node *key);
void node_map_put(Arena *arena, Map *map, const Node *key, const void *value);

/* The value of a loop's attribute, or NULL. */
const Node *loop_attribute(const Node *loop, const char *key);

/* The value of an attribute that is a count from 1 to `most`; else 0. */
static inline int64_t loop_count_in(const Node *loop, const char *key, int64_t most)
{
    const Node *value = loop_attribute(loop, key);
    int64_t count;
    return value && node_is_int(value, &count) && count >= 1 && count <= most ? count : 0;
}

static inline bool loop_has_flag(const Node *loop, const char *key)
{
    const Node *value = loop_attribute(loop, key);
    return value && node_is(value, true);
}

/* Whether its request is dropped if it cannot be met, as the optimizer's are. */
static inline bool loop_is_optional(const Node *loop)
{
    return loop_has_flag(loop, "optional");
}

static inline bool loop_is_independent(const Node *loop)
{
    return loop_has_flag(loop, "independent");
}

/* The first `jump` (a break, a continue or a return) that leaves the code, or NULL. */
const Node *find_jump(const Node *code, Op jump);

/* The size of an `alloc`; UINT64_MAX if it is not constant, or is negative or too large. */
uint64_t alloc_bytes(const Node *alloc);

/* Whether control never reaches the statement after this one. */
bool statement_always_jumps(const Node *statement);

/* Adds a function before `next`, so that the last func stays the last. A name that is taken gets a
 * number. */
void module_insert(Module *module, Function *function, const Function *next);

Function *module_find(const Module *module, const char *name);

/* The function that `name` asks for, or if that is NULL the last `func` that the host can call.
 * Gives NULL, after a diagnostic, if there is none. */
const Function *module_entry(const Module *module, const char *name, Diagnostics *diagnostics);

#endif
