#include "transform/schedule/layout.h"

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
