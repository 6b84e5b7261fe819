/* The vectorizer's parts for GPUs, where a vector pays only as one aligned access. kernels.c and
 * streams.c find the loops, sweep.c studies them, aligned.c and wide.c rewrite them, and teams.c
 * fits work-groups to the result. */
#ifndef TIRC_TRANSFORM_VECTORIZE_GPU_H
#define TIRC_TRANSFORM_VECTORIZE_GPU_H

#include "ir/arith.h"
#include "ir/grid.h"
#include "transform/vectorize/vectorize.h"

enum {
    MOST_LEGS = 8
};

/* The element of a buffer that each iteration has to itself, and that a `var` can stand for. */
typedef struct Cell {
    const Node *element; /* its load, with no variable of the loops' bodies */
    const Node *base;    /* its offset when the counter is 0 */
    const Var *value;
    bool is_in_step;    /* it has the sweep's own base */
    bool is_scratch;    /* nothing reads it after the sweep */
    size_t first, last; /* of the legs that touch it */
    size_t unstored;    /* the leg whose value later ones work out again; else MOST_LEGS */
} Cell;

/* One of a sweep's loops. */
typedef struct Leg {
    const Node *loop;
    const Node *body;    /* with the sweep's counter, and the cells' `var`s */
    const Node *passing; /* the same, for iterations whose cells are not kept from earlier legs */
    Carried carried;
    Survey survey;
} Leg;

/* Independent loops of one block, with one range, whose step is 1. */
typedef struct Sweep {
    const PassRun *run;
    Facts *facts; /* before the first loop */
    const Map *shapes;
    const Map *scratch; /* NULL, or the parameters that nothing reads after the kernel */
    const Node *range;
    Leg legs[MOST_LEGS];
    size_t count;
    /* If there are any, the counter is the row-major position of these, which the body uses. */
    const Var *ids[MAX_GRID_RANK];
    const Node *extents[MAX_GRID_RANK];
    unsigned id_count;
    bool is_plain; /* every access must be contiguous or stand still */

    /* What plan_sweep finds. */
    VEC(Cell) cells;
    const Node *base; /* of the accesses that vectors are aligned for */
    Map crowded;      /* buffers whose accesses cannot all be aligned, as a stencil's */
    unsigned lanes;
} Sweep;

/* sweep.c. Both give what is in the way, or NULL. */

const char *add_leg(Sweep *sweep, const Node *loop);

/* The rest of the loops' block: before the first of them, and from there on. A lone loop needs
 * none. */
typedef struct Around {
    const Node *earlier, *later;
} Around;

const char *plan_sweep(Sweep *sweep, Around around);

bool cell_is_needed(const Cell *cell, const Node *body);
bool cell_is_written(const Cell *cell, const Node *body);

/* wide.c: the code for the iterations from `first` on. It must stand in an `aligned` loop. */

const Node *load_cell(const Sweep *sweep, const Cell *cell, const Node *first, unsigned lanes);
const Node *store_cell(const Sweep *sweep, const Cell *cell, const Node *first, const Node *value);

/* `values` has a `var` for each cell, of that many lanes. */
const Node *run_leg(const Sweep *sweep, const Leg *leg, const Node *body, const Node *first,
                    unsigned lanes, const Var *const *values);

/* index_delinearize for a position of 0 or more, in 32 bits where that is enough. */
void split_position(Module *ir, size_t rank, const Node *position, const Node *const *extents,
                    const Node **ids, NodeList *out);

/* aligned.c */

/* Which of a sweep's vectors, or else of its iterations, a work-item takes. */
typedef struct Share {
    const Node *member, *members;
    unsigned slots; /* the vectors that it holds at once */
    bool fits;      /* there are members enough to need no more */
    unsigned unit;  /* a power of two that `members` is a multiple of; 0 if none is known */
} Share;

bool keeps_cells(const Sweep *sweep);

/* The most vectors of each cell that a member's registers have room for. */
unsigned count_slots(const Sweep *sweep);

/* Sets the code that replaces each loop. */
void split_aligned(const Sweep *sweep, Share share, const Node **code);

/* kernels.c */

typedef struct Staging {
    const Map *scratch; /* as a Sweep's */
    bool fits;          /* the work-group has at least `members` */
    unsigned unit;      /* as a Share's */
    /* Found: how many members the longest row would fill, in terms of the parameters; or NULL. */
    const Node *members;
    bool keeps_rows;  /* found: some such row is kept in registers */
    Map private_rows; /* found: buffers whose elements only one member touches */
} Staging;

/* The body with its innermost loops split into vectors and the rest. */
const Node *stage_kernel_loops(const PassRun *run, const Function *kernel, Staging *staging);

/* The code with a variable for each builtin, since no fact can be about the builtin. */
const Node *name_ids(Module *ir, const Node *code, NodeList *lets);

void report_sweep(const Sweep *sweep, Span span, const char *what, const char *obstacle);

/* streams.c */

/* Gives each work-item of the kernels with no loop a vector, and changes their launches to suit. */
void widen_streams(const PassRun *run);

/* teams.c: stages each elastic kernel for a few sizes of work-group, of which the host picks
 * one. */
void size_teams(const PassRun *run);

#endif
