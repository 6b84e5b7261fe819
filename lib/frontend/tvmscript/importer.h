/* What the parts of the importer share. It evaluates the Python as TVM's parser would, and the
 * first error ends it. Integers keep the types that TVM gives them: a loop's variable is a cast of
 * an index, which tvm_index takes off again. */
#ifndef TIRC_FRONTEND_TVMSCRIPT_IMPORTER_H
#define TIRC_FRONTEND_TVMSCRIPT_IMPORTER_H

#include "frontend/tvmscript/python.h"
#include "ir/walk.h"

typedef struct TvmValue TvmValue;
typedef struct TvmBuffer TvmBuffer;
typedef struct TvmName TvmName;
typedef struct TvmBlock TvmBlock;
typedef VEC(TvmValue) TvmValues;

/* A store whose vectors have a length that the language lacks is read as a loop over their lanes.
 */
typedef struct TvmOddLanes {
    const Var *lane;
    int64_t count; /* 0 until such a vector is met */
} TvmOddLanes;

/* A function that the file defines. */
typedef struct TvmDef {
    const PyToken *at; /* its `def` */
    const TvmName *names;
    bool is_macro;
    bool is_started;
    const Py *macro; /* parsed once, since `mutables` knows a target by its address */
    Function *function;
} TvmDef;

/* Python's integers have no bound. This holds what it takes to work out one of 64 bits. */
__extension__ typedef __int128 TvmInteger;

typedef enum TvmKind {
    TVM_BOOL, /* these three are Python's own, and take their type from what they meet */
    TVM_INT,
    TVM_REAL,
    TVM_NODE,
    TVM_NONE,
    TVM_STRING, /* or a dtype */
    TVM_LIST,
    TVM_BUFFER,
    TVM_POINTER, /* a buffer's `data` */
    TVM_HANDLE,  /* a parameter, at the position ->integer */
    TVM_MODULE,  /* the class around the functions */
    TVM_DIALECT, /* what is usually called T */
    TVM_DEF
} TvmKind;

struct TvmValue {
    TvmKind kind;
    Span span;
    union {
        TvmInteger integer;
        double real;
        const Node *node;
        const char *text;
        TvmValues items;
        const TvmBuffer *buffer;
        TvmDef *def;
    };
};

/* Memory of its own, a region of another buffer, or another's memory in a new shape. */
struct TvmBuffer {
    const char *name;
    Type type;
    TvmValue shape;
    NodeList dimensions;
    NodeList strides;        /* none if it is row-major */
    const Node *declaration; /* the OP_PARAM or OP_ALLOC of the memory */
    const TvmBuffer *whole;  /* of a region */
    NodeList corner;         /* of a region: its start in each dimension of the whole */
    const Node *offset;      /* of a new shape */
    unsigned sharers;        /* of shared memory: the loops over threads around its allocation */
};

/* A scope is a list of these, the newest first. */
struct TvmName {
    const char *text;
    TvmValue value;
    const TvmName *next;
    const struct NameTree *tree; /* of this and all after it */
    const Py *target;            /* of a variable that can be assigned again: where it first was */
    unsigned depth;              /* the suites around that */
    const TvmBuffer *cell;       /* a buffer of one element, which an assignment stores to */
    unsigned defs;               /* the Python functions around it */
    bool is_replaced;            /* a later line of its Python scope binds the name again */
    bool is_outside;        /* Python binds it, outside the function; it is evaluated at each use */
    const PyToken *written; /* then its value, or NULL if only running the file would tell */
    size_t item;            /* and its place in that, from 1, if it is one of several targets */
    const TvmName *around;  /* and the scope that it is written in */
};

typedef struct TvmFile {
    VEC(TvmDef *) defs;
    Map by_name;
    Map externs;
    Map function_names;
    size_t length, steps;
    unsigned nesting;
} TvmFile;

typedef struct Importer {
    Module *ir;
    Diagnostics *diagnostics;
    TvmFile *file;
    Function *function;
    const TvmName *names;
    NodeList *out; /* the statements of the current suite */
    unsigned depth, loops, threads;
    bool declares_sizes; /* a name that is unknown is a new size */
    Map sizes;           /* the variables that a parameter's shape may bind */
    Map outer_sizes;     /* those that are declared outside the function, by their TvmName */
    Map scalars;         /* the scalar parameters */
    Map mutables;        /* the targets that must be a `var` */
    Map watched;         /* the targets that an alias reads anew at each use */
    bool makes_alias;
    VarRole *roles;   /* of each parameter that is a buffer */
    Map starts;       /* of each loop, by its variable */
    TvmOddLanes *odd; /* NULL outside a store */
    Map positions;    /* the value of each `let` that is a position */
    bool returns_nothing;
} Importer;

#define TVM_FAIL(importer, ...) py_fail((importer)->diagnostics, __VA_ARGS__)

static inline TvmValue tvm_value(const Node *node)
{
    return (TvmValue){TVM_NODE, node->span, .node = node};
}

/* arithmetic.c */
const Node *tvm_checked(Importer *im, const Node *node);
const Node *tvm_node(Importer *im, TvmValue value);
const Node *tvm_convert(Importer *im, TvmValue value, Kind kind);
const Node *tvm_index(Importer *im, TvmValue value);

/* Whether it is arithmetic on loop variables, sizes and parameters alone. */
bool tvm_is_position(const Importer *im, const Node *node);

/* Gives the values the one kind that TVM would compute in. A plain number counts as an i32 or an
 * f32, unless `numbers_adapt` and it can take the kind of the others. */
void tvm_unify(Importer *im, bool numbers_adapt, size_t count, const TvmValue *values,
               const Node **nodes);
const Node *tvm_apply(Importer *im, Op op, size_t count, const TvmValue *values);
const Node *tvm_choose(Importer *im, TvmValue condition, TvmValue then, TvmValue otherwise);
TvmValue tvm_operate(Importer *im, const char *spelling, TvmValue left, TvmValue right);

/* numbers.c, for Python's own bools, integers and floats */
double tvm_real(TvmValue number);
TvmValue tvm_operate_on_numbers(Importer *im, Op op, TvmValue left, TvmValue right);
/* `min`, `max`, `abs`, `int` or `float`. False unless the arguments are such numbers, and suit it.
 */
bool tvm_call_on_numbers(Importer *im, const char *name, size_t count, const TvmValue *args,
                         TvmValue *result);

/* expression.c */
TvmValue tvm_evaluate(Importer *im, const Py *py);
TvmValue tvm_expect(Importer *im, TvmValue value, TvmKind kind);
int64_t tvm_constant(Importer *im, TvmValue value);

/* The items of a list, or the one value that is none. */
TvmValues tvm_items(Importer *im, TvmValue value);
TvmValues tvm_positionals(Importer *im, const Py *call);
const Py *tvm_required(Importer *im, const Py *call, size_t position, const char *keywords);

/* names.c */
const TvmName *tvm_find(const Importer *im, const char *text);
TvmName *tvm_bind(Importer *im, const char *text, TvmValue value);

/* A name that the language can print. */
const char *tvm_identifier(Importer *im, const char *text);
/* The name, with a number after it if it is `taken`, which it then is. */
const char *tvm_unique(Importer *im, Map *taken, const char *name);

/* "axis.remap" for `T.axis.remap`, or for a call or a subscript of it; NULL if it is not T's. */
const char *tvm_word(const Importer *im, const Py *py);

/* A variable of that kind, which has no value until a parameter's shape binds it. */
TvmValue tvm_new_size(Importer *im, const char *name, Kind kind);

/* dtype.c */

const char *tvm_dtype_name(Importer *im, Type type);

/* The lanes may be any number up to MAX_LANES. */
bool tvm_parse_dtype(const char *text, Type *type);
Type tvm_dtype(Importer *im, TvmValue value);

/* Of a buffer, whose vectors may have any length. */
Type tvm_element_dtype(Importer *im, TvmValue value);
unsigned tvm_lanes(Importer *im, int64_t lanes, Span span);

/* Whether a vector of that length is to stand for its current lane: see TvmOddLanes. */
bool tvm_goes_by_lane(Importer *im, int64_t lanes);

/* intrinsics.c */
TvmValue tvm_call(Importer *im, const Py *call);

/* buffer.c */
TvmValue tvm_parameter_buffer(Importer *im, const char *name, size_t position, const Py *call,
                              size_t first);

/* False if the call makes no buffer. */
bool tvm_make_buffer(Importer *im, const Py *call, const char *name, TvmValue *made);

/* access.c */
const Node *tvm_load(Importer *im, const TvmBuffer *buffer, const Py *element);
const Node *tvm_store(Importer *im, const TvmBuffer *buffer, const Py *element, TvmValue value);
const Node *tvm_ramp(Importer *im, const Node *base, const Node *stride, int64_t lanes);

/* assignment.c */
void tvm_assignment(Importer *im, const Py *py);

/* `target = written`, and `with written as target`. */
void tvm_define(Importer *im, const Py *target, const Py *written);
TvmValue tvm_as_type(Importer *im, TvmValue value, Type type);

/* Binds, in `scope`, a name that stands for the expression itself, as a macro's parameter does. */
const TvmName *tvm_alias(Importer *im, const TvmName *scope, const char *text, const Py *written);

/* Makes a name, or each of several, stand for the value itself. */
void tvm_bind_all(Importer *im, const Py *target, TvmValue value);

/* A value that stays what it is now. */
TvmValue tvm_settle(Importer *im, const char *name, TvmValue value);

/* statement.c */
void tvm_emit(Importer *im, const Node *statement);

/* The statements from `first` on, in a scope of their own. `block` is NULL unless it is a block's.
 */
const Node *tvm_suite(Importer *im, const Py *suite, size_t first, TvmBlock *block);

/* loops.c */
void tvm_for(Importer *im, const Py *loop);
void tvm_launch_thread(Importer *im, const Py *target, const Py *call, const Py *suite,
                       size_t first);
void tvm_block(Importer *im, const Py *with);

/* False unless the statement is a block's axis, predicate or init. */
bool tvm_block_clause(Importer *im, TvmBlock *block, const Py *statement, const Py *call);

/* function.c */
const Function *tvm_function(const Importer *caller, TvmDef *def, Span use);

/* Whether the value is like `T.int32()`, which declares a variable. */
bool tvm_is_declaration(const Importer *im, const Py *value);
Kind tvm_declared_kind(Importer *im, const Py *call);
void tvm_declare_sizes(Importer *im, const Py *target, const Py *value);

#endif
