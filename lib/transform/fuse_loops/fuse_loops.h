/* The parts of fuse-loops: cost.c prices code, shape.c tells kinds of nest apart, group.c joins
 * nests, and fuse_loops.c inlines temporaries before that and shrinks them after it. */
#ifndef TIRC_TRANSFORM_FUSE_LOOPS_FUSE_LOOPS_H
#define TIRC_TRANSFORM_FUSE_LOOPS_FUSE_LOOPS_H

#include "transform/schedule/temporary.h"

typedef struct Planner {
    const PassRun *run;
    Module *ir;
    Scheduler *scheduler;
    Facts *facts;  /* on entry to the function */
    Map typical;   /* a likely value for each index variable */
    Map prices;    /* of loops */
    Map *freedoms; /* of loops, in all pieces: whether they can run in lanes, and on threads */
    Map strips;    /* the variables of the loops over strips */
    Map grouped;   /* the blocks whose nests have been joined */
    Map placed;    /* the temporaries that have become smaller */
} Planner;

enum {
    LARGEST_GROUP = 1500, /* nodes of joined nests */
    SCALAR_PRICE = 8,     /* what a scalar operation costs beside a vector lane */
    /* Each step walks a whole piece. So a block with more nests is cut into pieces of its own, and
     * of a piece's temporaries only the last so many get any steps. */
    MOST_STAGES = 100
};

/* In operations on one lane of f32, at typical sizes. */
double price_of(Planner *planner, const Node *code);

/* Of the widest value that is not an index, which sets how many lanes a vector has. */
unsigned widest_bytes(const Node *code);

double typical_value(const Planner *planner, const Node *index);

bool can_vectorize(Planner *planner, const Node *loop);
bool can_use_threads(Planner *planner, const Node *loop);

/* Spares the queries for a loop made of two whose iterations go one to one. */
void inherit_freedoms(Planner *planner, const Node *fused, const Node *first, const Node *second);

/* Whether it is known to run at most `trips` times. */
bool runs_at_most(const Planner *planner, const Node *loop, int64_t trips);

/* Whether it will be unrolled, like a stencil's window. */
bool is_tiny(const Planner *planner, const Node *loop);

/* Whether no loop in it is more than tiny. */
bool is_innermost(const Planner *planner, const Node *loop);

/* Whether the loop is one of a contraction's, or steps along rows that an inner loop steps across.
 * Tiling and interchange then need its nest to stay perfect. */
bool awaits_tiling(const Planner *planner, const Node *loop);

/* The loop that stands alone in this one, beside `let`s, unless it is a reduction; or NULL. */
const Node *spatial_loop_in(Module *ir, const Node *loop);

/* Whether both loops step through one buffer that they load. */
bool read_the_same(Module *ir, const Node *first, const Node *second);

/* Joins the nests of the block, and then those of the blocks inside it. */
void group_nests(Planner *planner, const Node *block);

PRINTF_LIKE(3) void remark(const Planner *planner, Span span, const char *format, ...);

/* Remarks that `what` was not done, with the reason and the notes of the last refusal. */
void remark_refusal(const Planner *planner, Span span, const char *what);

#endif
