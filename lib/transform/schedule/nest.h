/* What the primitives share for taking loop nests apart and putting them together. */
#ifndef TIRC_TRANSFORM_SCHEDULE_NEST_H
#define TIRC_TRANSFORM_SCHEDULE_NEST_H

#include "transform/schedule/scheduler.h"

const Node *without_request(Module *ir, const Node *loop);

/* The loop, which must replace the original, over another variable. */
const Node *loop_with_var(Module *ir, const Node *loop, const Var *var);

/* The range's count, as 0 or more. */
const Node *bounded_count(Facts *facts, const Node *range);

/* The number of the current iteration, from 0. */
const Node *range_position(Module *ir, const Node *range);

/* Whether the expression gives the same value when it is evaluated again after the changes. */
bool is_repeatable_value(const Changes *changes, const Node *value);

/* Whether the statement is a `let` of such a value. */
bool is_repeatable_let(const Changes *changes, const Node *statement);

/* The first statement on whose strength later checks may have been dropped, or NULL. */
const Node *find_guard(const Node *code);

/* The body inside the steps, outermost first. Each is a `for` or a `let`, or else a condition. */
const Node *wrap_in_steps(Module *ir, const NodeList *steps, const Node *body);

/* Two loops, with nothing else in the first but `let`s and conditions that can be repeated. */
typedef struct Nesting {
    Site outer;
    const Node *before; /* the `let`s that the inner range needs, to stand before both loops */
    NodeList between;   /* the other steps */
    const Node *inner;
} Nesting;

/* Gets there by fission, and checks that both are movable, and that the inner range is the same
 * in each outer iteration. Else refuses. */
bool isolate_pair(Scheduler *scheduler, const Var *outer, const Var *inner, Nesting *nesting);

/* Cuts the loop before and after the statement that holds `inner`. The other parts are renamed. */
bool isolate_statement(Scheduler *scheduler, const Var *outer, const Var *inner);

/* The depth of the loop over `outer` on the way to the site. Else refuses, and gives SIZE_MAX. */
size_t require_around(Scheduler *scheduler, const Site *site, const Var *outer);

/* Whether the step's loops are all different. Else refuses. */
bool require_named_once(Scheduler *scheduler, const Request *request);

/* Puts loops of one nest in this order, in the places that they have between them. */
bool reorder_loops(Scheduler *scheduler, size_t count, const Var *const *order);

/* On the stack if it is small, else on the heap. */
const Node *alloc_somewhere(Module *ir, const Var *buffer, const Node *const *dimensions);

/* The asserts that take the place of an `alloc` that goes. `facts` hold before it. */
const Node *unproved_alloc_checks(Facts *facts, const Node *alloc);

enum {
    STACK_WORKSPACE_BYTES = 16 * 1024
};

/* A buffer with an element for each iteration of some loops. */
typedef struct Workspace {
    const Node *alloc;
    const Node *ranges[MAX_RANK];     /* NULL for a dimension that is no loop's */
    const Node *subscripts[MAX_RANK]; /* of the current iteration */
} Workspace;

/* `ranges` are those loops', and `extra` is an `alloc` whose dimensions follow, or NULL. It is to
 * be allocated before `code`, where `facts` hold. Refuses if a count has no bound that is known
 * there. */
bool make_workspace(Scheduler *scheduler, Facts *facts, const Node *code, const NodeList *ranges,
                    const Var *like, const char *name, const Node *extra, Workspace *workspace);

#endif
