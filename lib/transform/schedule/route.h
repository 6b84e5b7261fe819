/* What cache_read and cache_write share. Their copy has an element for each iteration of the loops
 * that the access depends on, so it is in the order of its use. */
#ifndef TIRC_TRANSFORM_SCHEDULE_ROUTE_H
#define TIRC_TRANSFORM_SCHEDULE_ROUTE_H

#include "transform/schedule/nest.h"

typedef uint64_t LoopSet;

/* The way from a loop to an access inside it. */
typedef struct Route {
    Scheduler *scheduler;
    Module *ir;
    Site top;
    Changes changes;
    NodeList steps;  /* for wrap_in_steps */
    Map loops_of;    /* the counters are LoopSets: what each variable of the way depends on */
    NodeList kept;   /* the steps that the copy needs */
    NodeList ranges; /* of its loops */
    bool has_guards; /* the way has conditions */
    bool keeps_guards;
} Route;

/* The first load or store of the step's buffer in the step's loop. */
Site find_access_in_loop(Scheduler *scheduler, Op op, const Request *request);
bool refuse_unused(Scheduler *scheduler, const Request *request, const char *verb);

/* These come in this order. Those that give false have refused. */
bool route_open(Route *route, Scheduler *scheduler, const Site *access, const Var *loop);

/* Collects the steps down to the depth `end`. */
bool route_follow(Route *route, const Site *site, size_t end);

/* Keeps those that it takes to evaluate the value safely. */
void route_cut(Route *route, const Node *value);

/* `code` is what the copy evaluates, besides the steps. */
bool route_require_available(Route *route, const Node *code);

bool route_workspace(Route *route, const Var *like, const char *suffix, Workspace *workspace);

/* The store inside the kept steps, with new names. */
const Node *route_copy(Route *route, const Node *store, const char *suffix);

LoopSet route_loops_in(const Route *route, const Node *node);

#endif
