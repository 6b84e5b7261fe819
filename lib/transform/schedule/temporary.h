/* What the steps that move code past other code, or change a temporary buffer, have in common. */
#ifndef TIRC_TRANSFORM_SCHEDULE_TEMPORARY_H
#define TIRC_TRANSFORM_SCHEDULE_TEMPORARY_H

#include "analysis/region.h"
#include "transform/schedule/scheduler.h"

/* Why two statements must keep their order: `later`, in the second, needs `earlier` to be done. */
typedef struct Obstacle {
    const Node *earlier, *later; /* NULL if there is none */
    const Var *var;              /* NULL if one of them jumps, or has unknown effects */
} Obstacle;

/* `facts` hold before both. */
Obstacle find_obstacle(Facts *facts, const Node *first, const Node *second);
bool refuse_obstacle(Scheduler *scheduler, const Obstacle *obstacle);

/* A buffer from `alloc` that is only loaded and stored, one element at a time. */
typedef struct Temporary {
    const Var *buffer;
    const Node *alloc;
    Site home;          /* a block that has all its uses; the facts hold before the first */
    size_t first, last; /* of the block's statements that use it */
    Map entered;        /* the variables of the loops between the `alloc` and that block */
} Temporary;

/* Starts in the block of the `alloc`. Else refuses. */
bool open_temporary(Scheduler *scheduler, const Var *buffer, Temporary *temporary);

/* Goes into the one statement that uses the buffer, for as long as there is just one. It enters a
 * loop only if `may_enter` says so, and its facts then hold inside that loop. */
void narrow_home(Temporary *temporary, bool (*may_enter)(const Temporary *, const Node *loop));

/* For narrow_home: whether each iteration has elements of its own. */
bool has_own_elements(const Temporary *temporary, const Node *loop);

/* The home's statements from `first` to before `end`, and the same up to the last use. */
const Node *home_statements(const Temporary *temporary, size_t first, size_t end);
const Node *home_uses(const Temporary *temporary);

/* Puts `uses` in the place of home_uses. Of the old `alloc` only its checks stay. */
void replace_uses(Scheduler *scheduler, const Temporary *temporary, const Node *uses);

static inline bool accesses(const Node *node, const Var *buffer)
{
    return node_is_access(node) && node->args[0]->var == buffer;
}

/* For node_find. */
bool loads_from(const void *buffer, const Node *node);
bool stores_to(const void *buffer, const Node *node);

/* Something from outside, other than `known`, that the code stores to or assigns; or NULL. */
const Var *other_result(Module *ir, const Node *code, const Var *known);

/* The code as if it read all else that it does, but never touched the buffer. It is not to run. */
const Node *without_buffer(Module *ir, const Node *code, const Var *buffer);

/* Whether first <= subscript < end is proved. */
bool lies_between(Facts *facts, const Node *subscript, const Node *first, const Node *end);

/* Makes explicit each check against the present shape that is not proved to pass. */
const Node *keep_checks(Scheduler *scheduler, const Temporary *temporary, const Node *code);

/* The part of a temporary that is stored. */
typedef struct Layout {
    Module *ir;
    const Var *buffer;
    const Node *extents[MAX_RANK];
    const Node *bases[MAX_RANK]; /* the subscript that is stored first; NULL in one that rolls */
} Layout;

Layout whole_layout(const Temporary *temporary);

/* Keeps only an interval of a dimension. With `rolls`, that may move, and wraps around. */
void narrow_layout(Facts *facts, Layout *layout, unsigned dimension, const Interval *interval,
                   bool rolls);

/* A new `alloc` for the buffer, and then the code with its subscripts changed to suit. */
const Node *apply_layout(const Temporary *temporary, const Layout *layout, const Node *code);

/* How two loops line up: iteration i of the second needs those of the first up to i + shift. */
typedef struct Alignment {
    Poly shift;
    bool is_linked;     /* one writes a buffer that the other uses */
    bool is_found;      /* the subscripts of each such buffer move alike */
    bool is_one_to_one; /* and it has nothing to do with any other iteration of the first */
} Alignment;

/* A guess, for fuse to prove. `facts` hold before the second. */
Alignment align_loops(Facts *facts, const Node *first, const Node *second);

/* The loop that stands alone under an `if` right after a statement, if the two can be fused there.
 */
const Node *guarded_loop_after(Module *ir, const Node *block, size_t position);

/* The `n` of the shortest `i % n` in the loop over `i` that is the same throughout; or NULL. */
const Node *find_row_length(Module *ir, const Node *loop);

#endif
