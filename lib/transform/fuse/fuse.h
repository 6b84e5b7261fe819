/* The parts of `fuse`: range.c picks the fused range, nest.c writes it as loops, legality.c proves
 * it safe, temporaries.c moves buffers into the kernel, kernel.c writes the kernel, and fuse.c
 * finds what to join. */
#ifndef TIRC_TRANSFORM_FUSE_FUSE_H
#define TIRC_TRANSFORM_FUSE_FUSE_H

#include "analysis/dependence.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "transform/pass.h"

enum {
    MAX_PIECES = 16
};

/* One launch, with everything in terms of the host's variables. */
typedef struct Piece {
    const Node *launch;
    const Node *grid;
    const Node *body;
    const Node *inlined; /* the body with no call and no return, for the analyses */
    unsigned traits;
} Piece;

/* Why a launch cannot join those before it. */
typedef struct Obstacle {
    const char *reason; /* NULL if nothing is in the way */
    const Node *place;  /* what the reason speaks of, or NULL */
    Conflict conflict;
} Obstacle;

/* Which work-items of different pieces become one. */
typedef enum Alignment {
    ALIGN_DISTANCES, /* those equally far from their offsets in each dimension */
    ALIGN_IDS,       /* those with equal global ids */
    ALIGN_POSITIONS  /* those with equal row-major positions, in a range of rank 1 */
} Alignment;

typedef struct Layout {
    Alignment alignment;
    bool keeps_groups; /* also of the pieces that do not cooperate, where it can */
} Layout;

/* The first pieces, which were found to need no test in this range, with these barriers. */
typedef struct Proved {
    size_t count;
    const Node *grid;
    Mapping mappings[MAX_PIECES];
    bool barrier_before[MAX_PIECES];
} Proved;

typedef struct Fusion {
    Facts *facts; /* on the host, before the launch, given `test` */
    Piece pieces[MAX_PIECES];
    size_t count;
    bool may_divide; /* whether a piece may need divisions to find its ids */
    const Node *grid;
    NodeList extents;       /* `let`s for the grid, which may be evaluated only after `test` */
    const Node *is_compact; /* whether enough of the grid's work-items have a place in a piece */
    Mapping mappings[MAX_PIECES];
    bool barrier_before[MAX_PIECES];
    const Node *test; /* what the host must find true before the fused launch */
    Proved proved;
} Fusion;

/* Sets the grid, the mappings and `is_compact`. */
Obstacle choose_range(Fusion *fusion, Layout layout);

/* Makes the host test that `difference` is 0, and takes that as known. False if it cannot be. */
bool assume_zero(Fusion *fusion, const Poly *difference);

/* Sets all but the pieces. The facts that it assumes stay until the caller forgets them. */
Obstacle plan_fusion(Fusion *fusion);

/* The statement `part ... { body }` for one piece. */
const Node *piece_as_part(const Fusion *fusion, size_t piece, const Node *body);

/* The fused launch as loops over its groups, then over their members if it has a local size. */
typedef struct Nest {
    const Node *ranges[2 * MAX_GRID_RANK];
    size_t depth;
    size_t group_depth;
    Place place;
    const Node *bodies[MAX_PIECES]; /* each piece's, guarded, with its builtins answered */
} Nest;

Nest nest_of(const Fusion *fusion);

/* Whether two work-items that first differ in one of the loops from `first` to before `end` may
 * touch one element in `body`, with a write. `only` is the buffer to look at, or NULL for all. */
Dependence find_crossing(const Fusion *fusion, const Nest *nest, const Node *body, size_t first,
                         size_t end, const Var *only);

/* If the buffer can live in the fused kernel, declares it in `prologue`, rewrites the pieces'
 * bodies, and says where it went. Else NULL. Nothing but the pieces may use it. */
const char *internalize(Fusion *fusion, const Nest *nest, const Node *alloc, NodeList *prologue);

/* Adds the fused kernel to the module, and gives its launch; NULL if the host's values and shapes
 * cannot be passed to a kernel. `shapes` is the host's. */
const Node *emit_fused(const Fusion *fusion, const NodeList *prologue, const Function *host,
                       const Map *shapes);

#endif
