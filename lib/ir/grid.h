/* The range of a launch or of a part: an OP_GRID. The last dimension is the fastest. */
#ifndef TIRC_IR_GRID_H
#define TIRC_IR_GRID_H

#include "ir/build.h"

/* `local` and `offset` may be NULL. */
const Node *ir_grid(Module *ir, unsigned rank, const Node *const *global, const Node *const *local,
                    const Node *const *offset);

static inline bool grid_has_local(const Node *grid)
{
    return grid->value != 0;
}

static inline const Node *grid_global(const Node *grid, unsigned dimension)
{
    return grid->args[dimension];
}

static inline const Node *grid_local(const Node *grid, unsigned dimension)
{
    return grid->args[grid->choice + dimension];
}

static inline const Node *grid_offset(const Node *grid, unsigned dimension)
{
    return grid->args[2 * grid->choice + dimension];
}

const Node *grid_groups(Module *ir, const Node *grid, unsigned dimension);

/* What each of the seven builtins gives in each dimension. */
typedef struct Place {
    unsigned rank;
    const Node *answers[OP_NUM_GROUPS - OP_GLOBAL_ID + 1][MAX_GRID_RANK];
} Place;

/* A place with its sizes and offsets filled in, and its ids left to the caller. */
Place place_in(Module *ir, const Node *grid);

/* A place whose answers are the builtins themselves. */
Place place_as_asked(Module *ir, unsigned rank);

static inline const Node **place_row(Place *place, Op builtin)
{
    return place->answers[builtin - OP_GLOBAL_ID];
}

/* The value of a builtin that asks about a dimension, which need not be a constant. */
const Node *place_answer(Module *ir, const Place *place, const Node *builtin);

/* The code with each such builtin answered. */
const Node *place_answer_all(Module *ir, const Place *place, const Node *code);

const Node *ir_ask(Module *ir, Op builtin, unsigned dimension);
const Node *ir_ask_subgroup(Module *ir, Op builtin);

/* The launch's kernel and arguments, as a call. It is for bind_call, and is not valid IR. */
const Node *launch_as_call(Module *ir, const Node *launch);

/* Emits the checks that the grid's values make a range. */
void grid_check(Module *ir, const Node *grid, NodeList *out);

/* Emits the values first, and gives a grid of their names. */
const Node *grid_bind(Module *ir, const Node *grid, NodeList *out);

#endif
