/* The oracle's state while a kernel runs. Work-groups run one after the other, in order. */
#ifndef TIRC_REFERENCE_KERNEL_H
#define TIRC_REFERENCE_KERNEL_H

#include "reference/machine.h"

/* Past the rank, sizes are 1 and offsets 0. */
typedef struct Grid {
    unsigned rank;
    int64_t global[MAX_GRID_RANK], local[MAX_GRID_RANK], offset[MAX_GRID_RANK];
    int64_t groups[MAX_GRID_RANK];
} Grid;

typedef struct Team Team;

typedef struct Launch {
    Call *call; /* with the arguments in its frame */
    Grid grid;
    int64_t group_count, members, subgroup_size;
    int64_t group;        /* the row-major position of the one that runs */
    uint64_t barriers;    /* passed so far */
    uint64_t invocations; /* how often an invoke_simd has begun or ended */
    Team *team;           /* NULL unless work-items wait for each other */
} Launch;

struct Item {
    Launch *launch;
    int64_t member;   /* its row-major position in the launch's work-group */
    const Grid *grid; /* a part's or the launch's, which the ids belong to */
    int64_t group_id[MAX_GRID_RANK], local_id[MAX_GRID_RANK];
};

typedef struct Tuple {
    char text[MAX_GRID_RANK * sizeof "-9223372036854775808, "];
} Tuple;

/* grid.c */
bool grid_read(Machine *machine, const Node *node, const Value *values, Grid *grid);
Item item_at(Launch *launch, int64_t group, int64_t member);
Tuple item_name(const Item *item);

/* team.c */
bool run_teams(Machine *machine, const Node *node, Launch *launch);

/* race.c */
typedef enum Contention {
    CONTENTION_NONE,
    CONTENTION_ALIKE, /* other work-items' atomics of the same kind could come before or after */
    CONTENTION_MIXED
} Contention;

History *history_new(Reach reach);
void history_free(History *history);

/* Fails if the access races with an earlier one. */
bool record_access(Machine *machine, const Node *node, const Access *access,
                   Contention *contention);

/* atomic.c */
bool update_atomically(Machine *machine, const Node *node, Contention contention, Value old,
                       const Value *operands, Value *updated);

#endif
