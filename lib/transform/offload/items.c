/* The plainest strategy: each iteration of the band is a work-item. */
#include "transform/offload/offload.h"

unsigned place_band(const Offloader *offloader, const Band *band, Op builtin, Kernel *kernel,
                    const Node **sizes, const Node **offsets)
{
    Module *ir = offloader->ir;
    const Node *counts[MAX_BAND] = {0};
    for (size_t level = 0; level < band->depth; level++)
        counts[level] = trip_count(offloader, band_range(band, level));
    /* The slowest loops share dimension 0. */
    size_t joined = band->depth > MAX_GRID_RANK ? band->depth - MAX_GRID_RANK + 1 : 1;
    unsigned rank = (unsigned)(band->depth - joined + 1);
    const Node *positions[MAX_BAND];
    sizes[0] = index_product(ir, joined, counts);
    const Node *first = ir_ask(ir, builtin, 0);
    index_delinearize(ir, joined, joined > 1 ? ir_bind(ir, &kernel->body, "id", first) : first,
                      counts, positions);
    for (unsigned d = 1; d < rank; d++) {
        sizes[d] = counts[joined - 1 + d];
        positions[joined - 1 + d] = ir_ask(ir, builtin, d);
    }
    for (size_t level = 0; level < band->depth; level++) {
        const Node *range = band_range(band, level);
        /* An offset lets `fuse` pair the iterations that have equal values. */
        bool is_id = positions[level]->op == OP_GLOBAL_ID && node_is(range->args[2], 1);
        offsets[level < joined ? 0 : level - joined + 1] = is_id ? range->args[0] : ir_index(ir, 0);
        ir_emit(ir, &kernel->body,
                is_id ? ir_let(ir, range->var, positions[level])
                      : let_at(ir, range, positions[level]));
    }
    return rank;
}

bool map_items(Offloader *offloader, const Band *band, Kernel *kernel)
{
    Module *ir = offloader->ir;
    Band ordered = *band;
    size_t fastest = choose_fastest(offloader, band);
    for (size_t level = fastest; level + 1 < band->depth; level++)
        ordered.loops[level] = band->loops[level + 1];
    ordered.loops[band->depth - 1] = band->loops[fastest];

    ir->span = band->loops[0]->span;
    const Node *sizes[MAX_GRID_RANK];
    const Node *offsets[MAX_GRID_RANK];
    unsigned rank = place_band(offloader, &ordered, OP_GLOBAL_ID, kernel, sizes, offsets);
    kernel->grid = ir_grid(ir, rank, sizes, NULL, offsets);
    ir_emit(ir, &kernel->body, band->body);
    kernel->summary = "a work-item for each iteration";
    if (band->depth > 1)
        kernel->summary = arena_printf(ir->arena, "%s, with '%s' fastest", kernel->summary,
                                       band_range(band, fastest)->var->name);
    return true;
}
