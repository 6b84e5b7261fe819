#include "transform/views/views.h"

#include "ir/arith.h"
#include "ir/view.h"
#include "transform/fold.h"

#include <string.h>

static Box whole_box(Module *ir, unsigned rank, const Node *const *dimensions)
{
    Box box = {.rank = rank};
    for (unsigned d = 0; d < rank; d++) {
        box.whole[d] = dimensions[d];
        box.start[d] = ir_index(ir, 0);
    }
    return box;
}

unsigned box_kept(const Box *box)
{
    unsigned kept = 0;
    for (unsigned d = 0; d < box->rank; d++)
        kept += !box->is_point[d];
    return kept;
}

Window window_of(Module *ir, const Node *buffer)
{
    return (Window){buffer, .box = whole_box(ir, buffer->var->rank, buffer->args)};
}

void window_slice(Module *ir, Window *window, const Node *slice)
{
    Box *box = window->is_reshaped ? &window->inner : &window->box;
    for (unsigned d = 0, kept = 0; d < box->rank; d++) {
        if (box->is_point[d])
            continue;
        Cut cut = slice_cut(slice, kept++);
        if (cut.start)
            box->start[d] = index_add(ir, box->start[d], slice->args[cut.start]);
        box->is_point[d] = cut.is_point;
    }
}

static const Node *position_in(Module *ir, size_t rank, const Node *const *ids,
                               const Node *const *extents)
{
    return rank > 0 ? index_linearize(ir, rank, ids, extents) : ir_index(ir, 0);
}

/* What is reshaped is contiguous, so an earlier reshape leaves only an offset. */
void window_reshape(Module *ir, Window *window, const Node *shape, const Node *reshape)
{
    const Box *inner = &window->inner;
    if (window->is_reshaped) {
        window->offset =
            index_add(ir, window->offset, position_in(ir, inner->rank, inner->start, inner->whole));
    } else {
        memcpy(window->extents, shape->args, shape->var->rank * sizeof(Node *));
        window->offset = ir_index(ir, 0);
    }
    window->is_reshaped = true;
    window->inner = whole_box(ir, reshape->choice, reshape->args + 1);
}

static void box_locate(Module *ir, const Box *box, const Node *const *subscripts,
                       const Node **located)
{
    for (unsigned d = 0; d < box->rank; d++)
        located[d] = box->is_point[d] ? box->start[d] : index_add(ir, box->start[d], *subscripts++);
}

/* How many of the last of `count` dimensions plainly multiply to `extent`; else 0. */
static unsigned count_factors(Module *ir, unsigned count, const Node *const *dimensions,
                              const Node *extent)
{
    for (unsigned factors = 1; factors <= count; factors++)
        if (node_equal(fold_tree(ir, index_product(ir, factors, dimensions + count - factors)),
                       extent))
            return factors;
    return 0;
}

/* A dimension that was only split gets a sum, and needs no division. */
static void undo_reshape(Module *ir, const Window *window, const Node *const *ids,
                         const Node **located)
{
    const Node *const *dimensions = window->inner.whole;
    unsigned from = window->inner.rank;
    unsigned to = box_kept(&window->box);
    while (to > 1 && node_is(window->offset, 0)) {
        unsigned factors = count_factors(ir, from, dimensions, window->extents[to - 1]);
        if (factors == 0)
            break;
        from -= factors;
        located[--to] = position_in(ir, factors, ids + from, dimensions + from);
    }
    const Node *position = index_add(ir, window->offset, position_in(ir, from, ids, dimensions));
    index_delinearize(ir, to, position, window->extents, located);
}

void window_locate(Module *ir, const Window *window, const Node *const *subscripts,
                   const Node **located)
{
    const Node *ids[MAX_RANK], *in_box[MAX_RANK];
    if (window->is_reshaped) {
        box_locate(ir, &window->inner, subscripts, ids);
        undo_reshape(ir, window, ids, in_box);
        subscripts = in_box;
    }
    box_locate(ir, &window->box, subscripts, located);
}

static const Node *and_at_most(Module *ir, const Node *holds, const Node *a, const Node *b)
{
    return logic_and(ir, holds, fold(ir, ir_binary(ir, OP_LE, a, b)));
}

static const Node *box_fits(Module *ir, const Node *holds, const Box *box,
                            const Node *const *extents)
{
    for (unsigned d = 0; d < box->rank; d++) {
        const Node *extent = box->is_point[d] ? ir_index(ir, 1) : *extents++;
        holds = and_at_most(ir, holds, ir_index(ir, 0), box->start[d]);
        holds = and_at_most(ir, holds, ir_index(ir, 0), extent);
        holds = and_at_most(ir, holds, index_add(ir, box->start[d], extent), box->whole[d]);
    }
    return holds;
}

const Node *window_fits(Module *ir, const Window *window, const Node *shape)
{
    const Node *holds = ir_bool(ir, true);
    if (!window->is_reshaped)
        return box_fits(ir, holds, &window->box, shape->args);
    holds = box_fits(ir, holds, &window->box, window->extents);
    holds = box_fits(ir, holds, &window->inner, shape->args);
    return and_at_most(ir, holds, index_product(ir, window->inner.rank, window->inner.whole),
                       index_product(ir, box_kept(&window->box), window->extents));
}
