#include "transform/schedule/layout.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/schedule/nest.h"
#include "transform/simplify.h"

Layout whole_layout(const Temporary *temporary)
{
    Module *ir = temporary->home.facts->ir;
    Layout layout = {ir, temporary->buffer, {0}, {0}};
    for (unsigned d = 0; d < temporary->buffer->rank; d++) {
        layout.extents[d] = temporary->alloc->args[d];
        layout.bases[d] = ir_index(ir, 0);
    }
    return layout;
}

void narrow_layout(Facts *facts, Layout *layout, unsigned dimension, const Interval *interval,
                   bool rolls)
{
    enum {
        HARMLESS_WIDTH = 1 << 14
    };
    Module *ir = facts->ir;
    Poly width = interval_width(interval);
    const Node *extent = poly_build(ir, &width);
    const Node *base = poly_build(ir, &interval->first);
    /* An interval may be far wider than the buffer, or less than empty. */
    if (width.count > 0 || width.constant < 1 || width.constant > HARMLESS_WIDTH) {
        extent = ir_binary(ir, OP_MIN, extent, layout->extents[dimension]);
        extent = simplify(facts, ir_binary(ir, OP_MAX, extent, ir_index(ir, rolls)));
        base = simplify(facts, ir_binary(ir, OP_MAX, base, ir_index(ir, 0)));
    }
    layout->extents[dimension] = extent;
    layout->bases[dimension] = rolls ? NULL : base;
}

void align_rolling_rows(Facts *facts, Layout *layout)
{
    enum {
        FEWEST_LINES = 4
    };
    Module *ir = facts->ir;
    unsigned rank = layout->buffer->rank;
    if (rank < 2 || layout->bases[rank - 2])
        return;
    const Node *length = layout->extents[rank - 1];
    int64_t line = LINE_BYTES / kind_bytes(layout->buffer->type.kind);
    if (prove_comparison(facts, OP_LT, length, ir_index(ir, FEWEST_LINES * line)))
        return;
    /* A length that could overflow gets nothing added. */
    const Node *capped = ir_binary(ir, OP_MIN, length, ir_index(ir, (int64_t)1 << 62));
    const Node *spare = ir_binary(ir, OP_FLOORMOD, index_scale(ir, capped, -1), ir_index(ir, line));
    layout->extents[rank - 1] = simplify(facts, index_add(ir, length, spare));
}

static const Node *relocate(void *context, const Node *node)
{
    const Layout *layout = context;
    Module *ir = layout->ir;
    for (unsigned d = 0; accesses(node, layout->buffer) && d < layout->buffer->rank; d++) {
        const Node *subscript = node->args[d + 1];
        const Node *extent = layout->extents[d];
        if (!layout->bases[d])
            subscript = ir_binary(ir, OP_FLOORMOD, subscript, extent);
        else if (node_is(extent, 1) && !node_has(subscript, EFFECT_FAILS))
            subscript = ir_index(ir, 0);
        else
            subscript = index_sub(ir, subscript, layout->bases[d]);
        node = ir_with_arg(ir, node, d + 1, subscript);
    }
    return node;
}

const Node *apply_layout(const Temporary *temporary, const Layout *layout, const Node *code)
{
    Module *ir = layout->ir;
    code = rewrite_upward(ir, code, relocate, (void *)layout);
    ir->span = temporary->alloc->span;
    return ir_block(ir, NODES(alloc_somewhere(ir, layout->buffer, layout->extents), code));
}
