/* What a piece of code touches: its buffer accesses, each with what leads to it, and its
 * changes. */
#ifndef TIRC_ANALYSIS_ACCESS_H
#define TIRC_ANALYSIS_ACCESS_H

#include "analysis/facts.h"

/* A range, a `let` or a condition on the way to an access, innermost first. */
typedef struct Path Path;

struct Path {
    const Node *node;
    bool is_condition;
    bool holds;
    const Path *outer;
};

typedef struct Access {
    const Node *node;
    const Var *buffer;
    const Node *const *subscripts; /* NULL if it may touch any element */
    bool writes;
    const Node *loop; /* the outermost loop around it, within the code */
    const Node *part; /* the `part` around it, or NULL */
    const Path *path;
} Access;

typedef VEC(Access) AccessList;

/* In the order of evaluation. Buffers that are read-only, or that the code allocates, are left out.
 * Raw memory, and what callees do besides using their arguments, is find_unknown_effect's. */
AccessList collect_accesses(Arena *arena, const Node *code);

void facts_follow(Facts *facts, const Path *path);

/* For a load, a store or an atomic. */
bool any_subscript_has(const Node *access, unsigned effects);

/* For a message: the element if the node is a load or a store, else the variable's name, quoted. */
const char *describe_access(Arena *arena, const Node *node, const Var *var);

/* The map's counters say how often the code names each buffer, other than to free it. */
Map count_buffer_uses(Arena *arena, const Node *code);

/* The first barrier or shared `alloc`, which a work-group comes to as one; or NULL. */
const Node *find_meeting(const Node *code);

/* The first node that may touch memory or the outside world in a way that accesses do not show: a
 * raw operation, or a call that can reach one or an extern. NULL if there is none. */
const Node *find_unknown_effect(Arena *arena, const Node *code);

/* Everything that some code assigns or stores to, and everything that it declares. */
typedef struct Changes {
    Map changed;
    Map declared;
    bool has_opaque;
} Changes;

Changes collect_changes(Arena *arena, const Node *code);

/* Whether the expression has the same value before the code and anywhere in it. */
bool is_invariant(const Changes *changes, const Node *expression);

/* Whether the node reads or assigns a `var` from outside the code that the code assigns. */
bool is_carried(const Changes *changes, const Node *node);

#endif
