/* The parts of `offload`. offload.c walks the host's code, and offers each loop to launch.c, which
 * finds its band of parallel loops (band.c) and has a strategy write the kernel. */
#ifndef TIRC_TRANSFORM_OFFLOAD_OFFLOAD_H
#define TIRC_TRANSFORM_OFFLOAD_OFFLOAD_H

#include "analysis/reduction.h"
#include "ir/arith.h"
#include "ir/grid.h"
#include "transform/accumulators.h"
#include "transform/pass.h"

enum {
    MAX_BAND = 8,
    LONG_LOOP = 32, /* iterations: fewer are not worth a work-group */
    PRIVATE_BYTES = 1024,
    SHARED_BYTES = 16 * 1024
};

enum {
    OPTION_AUTO,
    OPTION_TILES
};

enum {
    TILES_AUTO,
    TILES_LARGE,
    TILES_SMALL,
    TILES_NONE
};

typedef struct Offloader {
    const PassRun *run;
    Module *ir;
    const Function *host;
    Facts *facts; /* on the host, before the current statement */
    Map shapes;
    const Map *traits;
    Map accumulated;     /* the buffers that the current nest only updates, atomically and alike */
    bool is_bound;       /* the current nest has bindings, and only they count */
    unsigned size_tests; /* that have been moved out of the current nest */
} Offloader;

/* Nested loops whose iterations may all run at once. Their ranges are known before the first. */
typedef struct Band {
    const Node *loops[MAX_BAND]; /* their own bodies mean nothing */
    size_t depth;
    const Node *body; /* one iteration */
    bool needs_team;  /* the band is too small to fill a device with one work-item an iteration */
} Band;

static inline const Node *band_range(const Band *band, size_t level)
{
    return band->loops[level]->args[0];
}

/* The value of a range's variable after so many steps, and its `let`. */
static inline const Node *range_at(Module *ir, const Node *range, const Node *steps)
{
    return index_add(ir, range->args[0], index_mul(ir, steps, range->args[2]));
}

static inline const Node *let_at(Module *ir, const Node *range, const Node *steps)
{
    return ir_let(ir, range->var, range_at(ir, range, steps));
}

/* Whether the loop has the attribute `device = "host"` or "cpu". */
bool stays_on_host(const Node *node);

/* band.c */

/* What the iterations of one loop need of each other. */
typedef struct Freedom {
    const char *obstacle; /* NULL if they may run in any order */
    const Node *place;    /* what the obstacle speaks of, or NULL */
    Conflict conflict;
    const Node *guard; /* NULL, or what must hold for that */
    Promoted promoted; /* the loop, with no `continue` */
    Carried carried;
} Freedom;

/* The facts must hold before the loop, whose range is settled. No guard uses a key of `unknown`. */
Freedom examine_loop(const Offloader *offloader, const Node *loop, bool may_reduce,
                     const Map *unknown);
void explain_obstacle(Diagnostics *diagnostics, const Freedom *freedom);

/* Takes in the loops at the top of the body, and gives what must hold for that, or `true`. */
const Node *grow_band(const Offloader *offloader, Band *band);

/* Adds the band's ranges to the facts, until the mark is forgotten. */
FactsMark enter_band(const Offloader *offloader, const Band *band);

/* The variables of the band and of its body. */
Map band_names(Module *ir, const Band *band);

/* A copy of the band as plain loops. */
const Node *band_as_nest(Module *ir, const Band *band);

/* How often a range runs: 0 or more. It never fails, even for a step that the loop would refuse. */
const Node *trip_count(const Offloader *offloader, const Node *range);

/* The loop, counted from 0 by 1 if looking some steps past its end could overflow. */
const Node *with_headroom(const Offloader *offloader, const Node *loop);

bool is_long_range(const Node *range);
const Node *find_long_loop(const Node *code);

/* The `for` or `if` that ends a block which has only `let`s before it; else NULL. */
const Node *sole_statement(const Node *block);

/* cases.c: a condition in the loop that the host should test before it, or NULL. */
const Node *find_size_test(const Offloader *offloader, const Node *loop);

/* launch.c */

/* The host's code for a band, with all the loops that can join it. NULL if it cannot run on a
 * device. */
const Node *offload_band(Offloader *offloader, const Band *band);

/* The band's launch, as it stands, by the first strategy that suits it; or NULL. */
const Node *map_band(Offloader *offloader, const Band *band);

/* `code` where the guard holds, and else `serial` on the host. */
const Node *guard_launches(const Offloader *offloader, const Node *guard, const Node *code,
                           const Node *serial);

typedef struct Kernel {
    NodeList setup; /* on the host */
    NodeList body;
    const Node *grid;
    unsigned subgroup_size;               /* as a Function's, */
    bool has_whole_subgroups, is_elastic; /* and so are these */
    const char *summary;                  /* for a remark */
} Kernel;

/* Gives the setup and the launch, or NULL. */
const Node *emit_launch(Offloader *offloader, const Kernel *kernel, Span span);

/* A way to write a band as a kernel, in the host's terms. If it does not suit, it gives false. */
typedef bool Strategy(Offloader *offloader, const Band *band, Kernel *kernel);

Strategy map_bindings; /* bindings.c: as the loops' `bind` attributes say */
Strategy map_rows;     /* rows.c: a work-group for each iteration; else it leaves `kernel` alone */
Strategy map_items;    /* items.c: a work-item for each iteration, which always suits */

/* rows.c: whether map_rows would try. */
bool wants_team(const Offloader *offloader, const Band *band);

/* items.c: defines the band's variables from `builtin`, with the last loop fastest, and sets the
 * sizes and offsets of that range. Gives its rank. */
unsigned place_band(const Offloader *offloader, const Band *band, Op builtin, Kernel *kernel,
                    const Node **sizes, const Node **offsets);

/* coalescing.c */

/* The level of the loop that should run fastest. */
size_t choose_fastest(const Offloader *offloader, const Band *band);

/* Whether a loop in the band's body has better claim to neighbouring work-items than its own. */
bool prefers_inner_loop(const Offloader *offloader, const Band *band);

/* distribute.c: gives each of the body's nests a launch of its own. NULL if that gains nothing. */
const Node *distribute_band(Offloader *offloader, const Band *band);

/* storage.c */

/* Makes a device buffer of each of `allocs`, with room for every iteration, and offloads the rest.
 * NULL if a shape differs between iterations. */
const Node *offload_with_buffers(Offloader *offloader, const Band *band, const NodeList *allocs);

/* Those that do not fit in `room` bytes together. */
NodeList find_large_allocs(Module *ir, const Node *code, uint64_t room);

const Node *alloc_in(Module *ir, const Node *alloc, Space space);

/* totals.c: a loop that reduces, in two steps. */
const Node *offload_reduction(Offloader *offloader, const Node *loop, const Freedom *freedom);

/* totals.c: emits a `var` for a part of the reduction's terms. */
const Node *start_partial(Module *ir, const Reduction *reduction, const char *name, NodeList *out);

/* columns.c: `whole`, which is the band's launch, with another way for when its iterations are few
 * and each reduces a long column. */
const Node *split_columns(Offloader *offloader, const Band *band, const Node *whole);

/* scatter.c: the loop with atomics, if it only accumulates into the buffer; else NULL. */
const Node *accumulate_atomically(Offloader *offloader, const Node *loop, const Var *buffer);

/* The loop as the dependence query should see it. */
const Node *without_accumulations(const Offloader *offloader, const Node *loop);

/* scratch.c: declares in loops the `var`s and `alloc`s that carry nothing into or out of them. */
const Node *localize_scratch(Module *ir, const Node *body);

/* serial.c: gives one-item launches to the statements whose data is on the device. */
const Node *place_serial_code(Offloader *offloader, const Node *body);

/* limits.c */

typedef struct HostOnly {
    const Node *place; /* NULL if the code could run on a device */
    const char *reason;
    const Node *call; /* in the code itself, if `place` is in a callee */
} HostOnly;

HostOnly find_host_only(Arena *arena, const Node *code);
void report_host_only(Diagnostics *diagnostics, const HostOnly *found);

/* bindings.c */

const Node *find_binding(const Node *code);

/* Whether a loop of the code is bound to a global id or a group id. */
bool has_range_binding(const Node *code);

#endif
