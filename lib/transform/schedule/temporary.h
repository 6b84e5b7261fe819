/* What the steps that change a temporary buffer have in common. */
#ifndef TIRC_TRANSFORM_SCHEDULE_TEMPORARY_H
#define TIRC_TRANSFORM_SCHEDULE_TEMPORARY_H

#include "analysis/region.h"
#include "transform/schedule/scheduler.h"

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

#endif
