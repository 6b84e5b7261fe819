/* The parts of the optimizer. Each looks at how an innermost loop walks memory, and takes the
 * schedule steps that suit the target; autoschedule.c tries them in turn. */
#ifndef TIRC_TRANSFORM_OPTIMIZE_OPTIMIZER_H
#define TIRC_TRANSFORM_OPTIMIZE_OPTIMIZER_H

#include "transform/schedule/scheduler.h"

enum {
    /* Each step walks an outermost nest, so there is a limit to those in it that get any. */
    MOST_NESTS = 200,
    OPTION_THREADS = 0
};

typedef VEC(const Var *) LoopList;

/* How an access moves when a loop advances. */
typedef enum Pace {
    PACE_STILL,
    PACE_CONTIGUOUS, /* by a few elements */
    PACE_STRIDED,
    PACE_IRREGULAR
} Pace;

/* An innermost loop, and what leads to it. */
typedef struct Nest {
    Scheduler *scheduler;
    Site site;
    NodeList loops;    /* from the outermost to that one */
    NodeList accesses; /* the loads and stores in it */
    Map values;        /* of the `let`s that it sees */
    Map shapes;
    Map *done; /* takes the loops that are to stay as they are */
} Nest;

Nest nest_at(Scheduler *scheduler, const Var *innermost);

/* Whether the expression depends on the variable, also through `let`s. */
bool nest_depends(const Nest *nest, const Node *expression, const Var *var);

Pace pace_of(const Nest *nest, const Node *access, const Var *loop);

/* Whether the outer loop holds nothing but `let`s and the inner one. */
bool holds_only(const Node *outer, const Node *inner);

/* Whether the author has said how the loop is to run. `parallel` can go with any other choice. */
bool has_plan(const Node *loop);

/* Shorthand for steps. They give NULL or false if refused. */
const Var *step_split(Scheduler *scheduler, const Var *loop, int64_t factor);
const Request *step_on_loops(Scheduler *scheduler, const Primitive *primitive,
                             const LoopList *loops);

/* Takes the step `exempt` if it can. Gives the copy, which then counts as done, or NULL. */
const Node *step_exempt(const Nest *nest, Request *request);

/* The innermost loop around the first store to a buffer. */
const Var *loop_that_stores(const Scheduler *scheduler, const Var *buffer);

void add_loop(const Scheduler *scheduler, LoopList *loops, const Var *loop);

/* Each of these gives a loop whose whole nest it has dealt with, or NULL. After NULL, the caller
 * takes back any steps. */
const Var *tile_contraction(const Nest *nest);
const Var *improve_locality(const Nest *nest);

bool is_in_loop(const Scheduler *scheduler, const Var *loop);

/* Gives the loop to threads, if it can have enough work for them. False if it cannot be given. */
bool offer_to_threads(Scheduler *scheduler, const Var *loop);

/* Offers each outermost loop that is safe. */
void choose_threads(Scheduler *scheduler);

#endif
