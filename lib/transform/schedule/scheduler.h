/* Runs schedule steps on one function, for a script and for the optimizer alike. A step either
 * leaves a body that means the same, or is refused and changes nothing. */
#ifndef TIRC_TRANSFORM_SCHEDULE_SCHEDULER_H
#define TIRC_TRANSFORM_SCHEDULE_SCHEDULER_H

#include "analysis/dependence.h"
#include "transform/pass.h"

typedef struct Scheduler {
    const PassRun *run;
    Module *ir;
    const Function *function;
    const Node *body;    /* with a focus, only the statements in it */
    struct Focus *focus; /* NULL, or the rest of a long function */
    Script *script;
    const Step *step;         /* the one being run */
    Diagnostics *diagnostics; /* for refusals, which are errors only in a given script */
    Map names;                /* that are taken */
    const Node *unlisted;     /* the body before this step, until `names` is made from it */
    Map workspaces;           /* of the buffers that make_workspace made */
    bool has_parted_guards;   /* a loop may rely on what an earlier one has checked */
} Scheduler;

/* On first use for a function, puts its body in the form that steps name, which is the same at
 * every -O level: sequenced, simplified, with scalar formulas inlined and checks proved or moved.
 * A function with no script gets an empty one, which records the steps that are taken. */
Scheduler *scheduler_open(const PassRun *run, const Function *function);

enum {
    FEW_NESTS = 8,     /* a piece for steps that keep to one nest */
    NESTS_TO_FUSE = 48 /* and for those that join them */
};

typedef struct Piecework {
    size_t nests;
    size_t inner_nests; /* a block in a loop or a branch that has more is cut too; 0 for none */
    void (*work)(Scheduler *scheduler, void *context);
    void *context;
} Piecework;

/* Calls `work` while the body is each run of up to `nests` nests in turn, and gives the whole. The
 * runs of an inner block come before the run that it is in. */
const Node *schedule_in_pieces(Scheduler *scheduler, const Piecework *piecework);

/* Whether the optimizer may take steps: the function has loops and no script, and is not device
 * code. */
bool is_left_to_optimizer(const PassRun *run, const Function *function);

typedef struct Operand {
    const Var *var; /* a loop's variable, or a buffer */
    int64_t number; /* with a buffer that a step reads: which of its loads, from 1; 0 for all */
    const char *text;
} Operand;

enum {
    MAX_RESULTS = 4
};

/* A step with its names looked up. */
typedef struct Request {
    size_t count;
    const Operand *operands;
    const Var *results[MAX_RESULTS]; /* the loops or buffers that the primitive makes */
} Request;

/* A signature has a letter for each operand: `l` a loop, `b` a buffer, `r` a buffer or one of its
 * loads, `n` a number from 1 to 2^30, `x` a loop or such a number, `s` a string. `?` makes the
 * one before it optional, and `*` repeats it any number of times. */
typedef struct Primitive {
    const char *name;
    const char *signature;
    const char *usage; /* "outer, inner = split(loop, factor)" */
    unsigned results;  /* the most that a step may name */
    bool (*apply)(Scheduler *scheduler, Request *request); /* false after a refusal */
} Primitive;

// clang-format off
#define PRIMITIVES(X) \
    X(split) \
    X(tile) \
    X(collapse) \
    X(unflatten) \
    X(reorder) \
    X(fission) \
    X(fuse) \
    X(compute_at) \
    X(inline) \
    X(shrink) \
    X(lift) \
    X(cache_read) \
    X(cache_write) \
    X(pad) \
    X(specialize) \
    X(unswitch) \
    X(exempt) \
    X(rfactor) \
    X(unroll) \
    X(vectorize) \
    X(parallel) \
    X(prefetch) \
    X(stream) \
    X(bind)
// clang-format on

#define X(name) extern const Primitive primitive_##name;
PRIMITIVES(X)
#undef X

/* Expands to a Request, for the optimizer: REQUEST({.var = i}, {.number = 8}). */
#define REQUEST(...)                                                                       \
    &(Request)                                                                             \
    {                                                                                      \
        .count = sizeof(Operand[]){__VA_ARGS__} / sizeof(Operand), .operands = (Operand[]) \
        {                                                                                  \
            __VA_ARGS__                                                                    \
        }                                                                                  \
    }

/* Runs the primitive, and adds the step to the script. Gives the request, or NULL if refused. */
const Request *take_step(Scheduler *scheduler, const Primitive *primitive, Request *request);

/* What two of the steps look for, which tells the optimizer where to try them. */

/* fuse.c: the loop that stands alone under an `if` right after a statement, if the two can be
 * fused there. */
const Node *guarded_loop_after(Module *ir, const Node *block, size_t position);

/* unflatten.c: the `n` of the shortest `i % n` in the loop over `i` that is the same throughout; or
 * NULL. */
const Node *find_row_length(Module *ir, const Node *loop);

/* Lets the optimizer take back steps. */
typedef struct Checkpoint {
    const Node *body;
    size_t steps;
} Checkpoint;

Checkpoint scheduler_checkpoint(const Scheduler *scheduler);
void scheduler_restore(Scheduler *scheduler, Checkpoint checkpoint);

/* The rest is for primitives. They keep the variable of each loop and buffer that goes on existing,
 * since later steps know it by that. */

/* As collect_shapes, for each buffer that the body uses. */
Map scheduler_shapes(const Scheduler *scheduler);

/* A node of the body, and the way to it. */
typedef struct Site {
    const Node *node;
    NodeList around;       /* from the body inward */
    VEC(size_t) positions; /* for each of those, the operand that leads on */
    Facts *facts;          /* hold before the node */
} Site;

/* Of the `for` or `alloc` that declares the variable; `node` is NULL if there is none. */
Site site_of(const Scheduler *scheduler, const Var *var);

/* Of the first node that `matches`, parents first. */
Site site_where(const Scheduler *scheduler, bool (*matches)(const void *context, const Node *node),
                const void *context);

/* Of the load that an operand of kind `r` stands for; with no number, of the first. */
Site site_of_load(const Scheduler *scheduler, Operand load);

/* The site of the node that is `depth` steps inside the body, on the way to another site. */
Site site_around(const Scheduler *scheduler, const Site *site, size_t depth);

/* A block joins the one around it. This outdates every site. */
void replace_site(Scheduler *scheduler, const Site *site, const Node *replacement);

/* The name that the step gives its result, or else an unused one that starts with `stem`. */
const char *result_name(Scheduler *scheduler, size_t position, const char *stem);

/* A variable like this one, with an unused name that ends in `suffix`. */
const Var *var_renamed(Scheduler *scheduler, const Var *var, const char *suffix);

/* A copy with variables of its own, whose loops have unused names that end in `suffix`. */
const Node *copy_renamed(Scheduler *scheduler, const Node *code, const char *suffix, Map *values);

/* These report "cannot <primitive>: ..." at the step, and give false. */
PRINTF_LIKE(2) bool refuse_step(Scheduler *scheduler, const char *format, ...);
PRINTF_LIKE(3)
bool refuse_step_for(Scheduler *scheduler, const Node *place, const char *format, ...);
bool refuse_conflict(Scheduler *scheduler, const Node *loop, const Conflict *conflict);

/* Whether nothing but its accesses and variables fixes the order of the loop's iterations, and
 * its range gives the same values wherever it is evaluated within it. Else refuses. */
bool require_foreseeable(Scheduler *scheduler, const Node *loop);

/* The same, and it has no attribute that holds only where it stands. */
bool require_movable(Scheduler *scheduler, const Node *loop);

/* Whether find_reversal finds nothing. Else refuses. */
bool require_order_kept(Scheduler *scheduler, const Site *loop, Reversal reversal);

static inline const Var *loop_var(const Node *loop)
{
    return loop->args[0]->var;
}

#endif
