/* Kernels whose work-groups pass tiles through shared memory: contractions (product.c) and
 * transposes (transpose.c). Both evaluate only what some iteration of the band would have, and rely
 * on the band's independence for the order in which they do. */
#ifndef TIRC_TRANSFORM_OFFLOAD_TILES_H
#define TIRC_TRANSFORM_OFFLOAD_TILES_H

#include "transform/offload/offload.h"

enum {
    TILE_MEMBERS = 256, /* work-items in a group */
    VECTOR_BYTES = 16,
    MAX_VARIANTS = 2
};

typedef struct Variant {
    const Node *test; /* whether the sizes suit it; on the host */
    Kernel kernel;
} Variant;

/* The host tests the variants in order until one fails, and runs the last that passed. If none did,
 * it runs the band untiled. */
typedef struct Tiling {
    Variant variants[MAX_VARIANTS];
    size_t count;
    const Node *checks; /* on the host, in place of those that the variants lack */
} Tiling;

/* tiles.c */

/* It has no variants if tiles do not suit the band. */
Tiling plan_tiles(const Offloader *offloader, const Band *band);

/* Adds a variant with an empty kernel; or gives NULL if the test never holds. */
Kernel *add_variant(const Offloader *offloader, Tiling *tiling, const Node *test);

/* These two take a body whose subscripts are spelt out in the loops' variables. */
void tile_product(const Offloader *offloader, const Band *band, Tiling *tiling);
void tile_transpose(const Offloader *offloader, const Band *band, Tiling *tiling);

/* As rewrite_operands, but each operand comes with the condition under which it is evaluated. */
typedef const Node *(*GuardedRewrite)(void *context, const Node *node, const Node *guard);
const Node *rewrite_guarded(Module *ir, const Node *node, const Node *guard, GuardedRewrite rewrite,
                            void *context);

/* `value` where the guard holds, and else 0. */
const Node *guard_value(Module *ir, const Node *guard, const Node *value);

/* axis.c */

/* A new variable of type index. */
const Node *index_name(Module *ir, const char *name);

/* Values for some variables. NULL has none. */
typedef struct Point Point;

const Point *point_with(Module *ir, const Point *point, const Var *var, const Node *value);
Map point_values(Module *ir, const Point *point);
const Node *at_point(Module *ir, const Point *point, const Node *code);

/* Nested loops as one, which counts from 0. The last is the fastest. */
typedef struct Axis {
    const Node *ranges[MAX_BAND];
    const Node *counts[MAX_BAND];
    size_t depth;
    Map vars;
} Axis;

void axis_add(const Offloader *offloader, Axis *axis, const Node *range);
const Node *axis_extent(Module *ir, const Axis *axis);
const char *axis_names(Module *ir, const Axis *axis);

static inline const Node *axis_fastest(const Axis *axis)
{
    return axis->ranges[axis->depth - 1];
}

/* The point, with the loops' variables as they are at that position. */
const Point *axis_point(Module *ir, const Axis *axis, const Node *position, const Point *point,
                        NodeList *lets);

/* The position, or that of the last run of so many if it is past that. */
const Node *axis_clamp(Module *ir, const Axis *axis, const Node *position, int64_t length,
                       NodeList *lets);

const Node *axis_has(Module *ir, const Axis *axis, const Node *position);

/* Whether so many positions from one that exists differ only in the fastest loop. */
const Node *axis_has_run(Module *ir, const Axis *axis, const Node *position, int64_t length);

const Node *axis_tiles(Module *ir, const Axis *axis, int64_t size);

/* Whether tiles of that size would hold at least so many of the positions of two axes. */
const Node *axes_fill(Module *ir, const Axis *a, const Axis *b, int64_t size, int64_t least);

/* Where a work-item is, in a kernel that has a work-group for each tile of each batch. */
typedef struct TilePlace {
    const Point *batch;
    const Node *origins[2];
    const Node *member;
} TilePlace;

TilePlace place_tiles(Module *ir, const Axis *batch, const Axis sides[2], int64_t size,
                      Kernel *kernel);

/* The members of a group take numbered pieces of work in turns. This is (number / unit) % base for
 * a member's turn; both are powers of two. */
const Node *turn_digit(Module *ir, const Node *member, int64_t turn, int64_t unit, int64_t base);

/* lanes.c */

/* How an access moves through memory from one iteration of a loop to the next. */
typedef enum Gait {
    GAIT_STILL,
    GAIT_FAR,
    GAIT_NEAR,
    GAIT_CONTIGUOUS
} Gait;

Gait gait_of(const Offloader *offloader, const Node *access, const Node *range);

/* The closest gait of any access of that kind in the code. */
Gait closest_gait(const Offloader *offloader, const Node *code, Op kind, const Node *range);

/* Writes code for runs of neighbouring iterations, with one vector access for each run wherever
 * that is contiguous. The iterations must be independent. */
typedef struct Runs {
    const Offloader *offloader;
    const Node *along; /* the range of the loop */
    /* NULL, or the two axes that the vectors' offsets must be linear in. */
    const Axis *across[2];
    unsigned lanes;
    VEC(Map) values; /* of each iteration */
    Map varying;     /* the variables that differ within a run */
    NodeList out;
    NodeList vectors; /* the accesses that have become vectors, as they were given */
} Runs;

/* Adds an iteration; each `lanes` of them make a run. `first` is the point of its run's first. */
void runs_add(Runs *runs, const Point *first);

void runs_statement(Runs *runs, const Node *statement);

/* The vector of an expression's values, when there is one run. */
const Node *runs_value(Runs *runs, const Node *value);

/* Whether all the vectors of a run that starts at the point are aligned. */
const Node *runs_aligned(const Runs *runs, const Point *first);

/* The same for every run along the two axes that starts a whole number of vectors into its loop. */
const Node *runs_all_aligned(const Runs *runs, const Point *batch);

/* A loop that the vectorizer leaves alone. */
const Node *serial_loop(Module *ir, const Node *range, const Node *body);

/* The code, with the promise that each contiguous vector access in it is aligned. */
const Node *promise_alignment(Module *ir, const Node *code);

#endif
