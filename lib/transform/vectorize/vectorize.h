/* The parts of the vectorizer: survey.c finds whether a loop can be widened, plan.c chooses the
 * widths, stagger.c and ahead.c ready the loop, widen.c, guard.c, coast.c and partials.c rewrite
 * a body for one width, and vectorize.c puts the loops together. gpu.h has the parts for GPUs. */
#ifndef TIRC_TRANSFORM_VECTORIZE_VECTORIZE_H
#define TIRC_TRANSFORM_VECTORIZE_VECTORIZE_H

#include "analysis/reduction.h"
#include "transform/pass.h"

enum {
    OPTION_AUTO,
    OPTION_BITS,
    OPTION_INTERLEAVE,
    OPTION_TAIL,
    OPTION_ALIGN,
    OPTION_GPU
};

enum {
    HEAVY_WORK = 12
};

typedef enum Tail {
    TAIL_AUTO,
    TAIL_MASK,
    TAIL_SCALAR,
    TAIL_NONE,
    TAIL_OVERLAP /* one more vector, which ends where the loop does; scalar if none fits */
} Tail;

/* Why a loop stays as it is. */
typedef struct Refusal {
    const char *reason; /* NULL if nothing is in the way */
    const Node *place;  /* what the reason speaks of; NULL for the loop as a whole */
    Conflict conflict;  /* if its `earlier` is set, the two accesses say it better */
    bool is_ordered;    /* but then the reason is needed too */
} Refusal;

/* How terms may be combined before they join a partial result, in all of a loop's reductions. */
typedef enum Folding {
    FOLD_NONE,
    FOLD_HALVES, /* each is `running = running op term`, in every iteration */
    FOLD_PAIRS   /* and some add a product of narrow integers */
} Folding;

typedef struct Survey {
    Refusal refusal;
    Map varying;              /* the variables whose lanes may differ */
    unsigned widest_bytes;    /* of the values that become vectors, subscripts aside */
    unsigned narrowest_bytes; /* of the elements that vector accesses move */
    unsigned work;            /* roughly the instructions that a vector saves in each lane */
    unsigned chained;   /* of that work, the steps of long formulas, which hold no more registers */
    unsigned scattered; /* roughly those that it adds, for accesses that are not contiguous */
    const Node *row;    /* something in an inner loop that suits that loop's lanes better */
    const Node *call;   /* one that has to be made lane by lane */
    Folding folding;
} Survey;

/* `facts` holds before the loop, which has no `continue` of its own. */
Survey survey_loop(Facts *facts, const Target *target, const Node *loop, const Carried *carried);

/* The loop, with one counter for all lanes in the inner loops that allow it. */
const Node *share_inner_counters(Facts *facts, const Node *loop, const Map *varying);

/* The loop, with a prefetch of the next row for each argument that it reads along a row. */
const Node *fetch_next_rows(Facts *facts, const Function *function, const Node *loop);

/* One of a main loop's copies of the body, with no prefetch unless its lanes start a cache line. */
const Node *without_repeated_fetches(Module *ir, const Node *body, unsigned first_lane);

typedef struct Stage {
    unsigned lanes;
    unsigned copies;   /* of the body, which share the lanes; 1 makes one wide vector of them */
    const Node *guard; /* NULL, or what must hold for this many lanes to be safe */
    bool runs_once;    /* so it needs no loop, and shares a block with the code around it */
} Stage;

/* Each stage takes as many whole vectors as are left; the tail takes the rest. */
typedef struct Plan {
    Refusal refusal;
    Stage stages[2];
    size_t stage_count;
    Tail tail; /* never TAIL_AUTO */
    unsigned tail_lanes;
    unsigned partial_lanes;   /* the most that a partial result needs */
    int64_t assumed_multiple; /* of the count, which must then be checked; else 0 */
} Plan;

Plan plan_loop(const PassRun *run, Facts *facts, const Node *loop, const Survey *survey);

typedef struct Widener {
    Module *ir;
    const Target *target;
    unsigned lanes;
    const Map *varying;
    unsigned widest_bytes;
    Map values;       /* what stands for each variable: a scalar if all lanes agree */
    Map conditions;   /* what all_lanes_are gives for each named condition */
    const Node *mask; /* the active lanes; NULL for all */
    unsigned copies;  /* the unguarded copies that the current place is in */
} Widener;

const Node *widen_block(Widener *widener, const Node *block);
const Node *widen_value(Widener *widener, const Node *node);
const Node *break_unless_any(const Widener *widener, const Node *active);

/* For the `while` at a position of a block, whose condition differs between lanes. */
bool can_coast(const Node *loop);
void widen_coasting(Widener *widener, const Node *block, size_t position, NodeList *out);

Folding find_folding(Arena *arena, const Target *target, const Node *loop, const Carried *carried);
void widen_folded(Widener *widener, const Node *assign, const Node *partial, NodeList *out);

/* A scalar condition under which every lane of `condition` is `holds`; false if none is known. */
const Node *all_lanes_are(const Widener *widener, const Node *condition, bool holds);

void name_condition(Widener *widener, const Var *name, const Node *condition);

/* A vector of partial results as one scalar. */
const Node *combine_lanes(Module *ir, Op combiner, const Node *vector, NodeList *out);

#endif
