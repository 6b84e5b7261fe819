/* Writes serial code for a whole work-group. All members compute its values, one makes its stores,
 * they share the loops that a strategy picks, and barriers go where one may need another's work. */
#ifndef TIRC_TRANSFORM_OFFLOAD_TEAM_H
#define TIRC_TRANSFORM_OFFLOAD_TEAM_H

#include "transform/offload/offload.h"

/* A block, on its way. */
typedef struct Stretch {
    NodeList out;
    /* What has touched memory since the last barrier, and the assignments after that: they change
     * what its subscripts mean. */
    NodeList pending;
} Stretch;

typedef struct Team Team;
struct Team {
    Offloader *offloader;
    /* For each dimension along which the members are not yet apart, the range of its local id. */
    const Node *members[MAX_GRID_RANK];
    /* Adds the loop, divided among the members; or gives false. */
    bool (*share)(Team *team, Stretch *stretch, const Node *loop);
    size_t shared_loops;
    bool is_divided;      /* the current place is in a loop that it shares */
    bool repeats;         /* the current place is in a loop */
    const Node *serial;   /* a long loop that the members do not share, or NULL */
    const Node *obstacle; /* what neither all members nor one can do, or NULL */
};

void team_block(Team *team, Stretch *stretch, const Node *block);

/* Adds code that is already written for the team, after a barrier if it needs one. `model` makes
 * every access that a member may make in it. */
void team_add(Team *team, Stretch *stretch, const Node *code, const Node *model);

/* The statement, for one of the members that are not yet apart. */
const Node *for_first_member(const Team *team, const Node *statement);

void team_barrier(const Team *team, Stretch *stretch);

#endif
