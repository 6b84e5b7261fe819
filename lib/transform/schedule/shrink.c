/* shrink(Buffer): stores no more of a temporary than is live at one time. */
#include "transform/schedule/temporary.h"

#include "analysis/prove.h"
#include "transform/schedule/layout.h"

/* In a window that slides one way, an element is dead by the time that its place is needed. */
static bool roll(const Temporary *temporary, const Node *loop, Layout *layout)
{
    Facts *facts = temporary->home.facts;
    if (loop->op != OP_FOR || loop->choice != LOOP_PLAIN || promises_no_races(loop) ||
        node_uses(loop->args[0], temporary->buffer))
        return false;
    const Interval *region = find_iteration(facts, loop, temporary->buffer);
    for (unsigned d = 0; d < temporary->buffer->rank; d++) {
        Poly slope = interval_slope(facts->ir, &region[d], loop_var(loop));
        if (prove_nonzero(facts, &slope)) {
            narrow_layout(facts, layout, d, &region[d], true);
            return true;
        }
    }
    return false;
}

typedef struct Slots {
    Module *ir;
    const Var *buffer;
    Changes changes; /* of the loop's body */
    Map names;
    NodeList lets;
} Slots;

static const Node *name_slot(void *context, const Node *node)
{
    Slots *slots = context;
    for (unsigned d = 1; accesses(node, slots->buffer) && d <= slots->buffer->rank; d++) {
        const Node *slot = node->args[d];
        if (slot->op != OP_FLOORMOD || !node_is_pure(slot) || !is_invariant(&slots->changes, slot))
            continue;
        if (!node_map_get(&slots->names, slot))
            node_map_put(slots->ir->arena, &slots->names, slot,
                         ir_bind(slots->ir, &slots->lets, "slot", slot));
        node = ir_with_arg(slots->ir, node, d, node_map_get(&slots->names, slot));
    }
    return node;
}

/* Works out the places of the rolling rows once, before later passes make copies of the code. */
static const Node *name_slots(Module *ir, const Var *buffer, const Node *loop)
{
    Slots slots = {ir, buffer, .changes = collect_changes(ir->arena, loop->args[1])};
    const Node *body = rewrite_upward(ir, loop->args[1], name_slot, &slots);
    return ir_with_arg(ir, loop, 1, ir_block(ir, NODES(ir_block_of(ir, &slots.lets), body)));
}

static bool holds_one_element(const Layout *layout)
{
    for (unsigned d = 0; d < layout->buffer->rank; d++)
        if (!node_is(layout->extents[d], 1))
            return false;
    return true;
}

typedef struct Scalarizer {
    Module *ir;
    const Var *buffer;
    const Var *value;
} Scalarizer;

static const Node *use_value(void *context, const Node *node)
{
    const Scalarizer *scalarizer = context;
    if (!accesses(node, scalarizer->buffer))
        return node;
    return node->op == OP_LOAD ? ir_ref(scalarizer->ir, scalarizer->value)
                               : ir_assign(scalarizer->ir, scalarizer->value, node_last(node));
}

static bool checks_subscript(const void *buffer, const Node *node)
{
    return accesses(node, buffer) && any_subscript_has(node, EFFECT_FAILS | EFFECTS_CALL);
}

/* The code with a variable for the one element. If it begins with a store, and all subscripts are
 * alike, that store's checks stand for the others. Else there must be none, or this gives NULL. */
static const Node *scalarize(Module *ir, const Var *buffer, const Node *code, bool are_alike)
{
    const Node *first = code->args[0];
    bool defines = stores_to(buffer, first) && !node_uses(node_last(first), buffer) &&
                   !node_has(code, EFFECT_OPAQUE);
    if (!(defines && are_alike) && node_find(code, checks_subscript, buffer))
        return NULL;
    const Node *rest = ir_block(ir, code->count - defines, code->args + defines);
    bool changes = node_find(rest, stores_to, buffer);
    ir->span = first->span;
    const Var *value = ir_var(ir, buffer->name, buffer->type, changes ? ROLE_MUTABLE : ROLE_VALUE);
    NodeList out = {0};
    for (unsigned d = 0; defines && d < buffer->rank; d++) {
        if (first->args[d + 1]->op == OP_CHECKED)
            ir_emit(ir, &out, ir_evaluate(ir, first->args[d + 1]));
    }
    ir_emit(ir, &out, ir_let(ir, value, defines ? node_last(first) : ir_const(ir, value->type, 0)));
    ir_emit(ir, &out, rewrite_upward(ir, rest, use_value, &(Scalarizer){ir, buffer, value}));
    return ir_block_of(ir, &out);
}

static bool apply_shrink(Scheduler *scheduler, Request *request)
{
    const Var *buffer = request->operands[0].var;
    Temporary temporary;
    if (!open_temporary(scheduler, buffer, &temporary))
        return false;
    narrow_home(&temporary, has_own_elements);
    Facts *facts = temporary.home.facts;
    const Node *uses = home_uses(&temporary);
    Layout layout = whole_layout(&temporary);
    bool rolls = uses->count == 1 && roll(&temporary, uses->args[0], &layout);
    bool is_smaller = rolls;
    bool are_alike = true;
    const Interval *region = find_region(facts, uses, buffer);
    for (unsigned d = 0; d < buffer->rank; d++) {
        bool moves = region[d].first.valid && poly_uses_any(&region[d].first, &temporary.entered);
        if (moves && layout.bases[d])
            narrow_layout(facts, &layout, d, &region[d], false);
        is_smaller |= moves;
        Poly width = interval_width(&region[d]);
        are_alike &= poly_is(&width, 1);
    }
    if (!is_smaller)
        return refuse_step(scheduler,
                           "no loop has all the uses of '%s', and a window that moves through it",
                           buffer->name);
    if (scheduler->run->target->kind == TARGET_CPU)
        align_rolling_rows(facts, &layout);
    uses = keep_checks(scheduler, &temporary, uses);
    const Node *scalar =
        holds_one_element(&layout) ? scalarize(facts->ir, buffer, uses, are_alike) : NULL;
    uses = scalar ? scalar : apply_layout(&temporary, &layout, uses);
    if (rolls && !scalar)
        uses = ir_with_arg(facts->ir, uses, 1, name_slots(facts->ir, buffer, uses->args[1]));
    replace_uses(scheduler, &temporary, uses);
    return true;
}

const Primitive primitive_shrink = {"shrink", "b", "shrink(Buffer)", 0, apply_shrink};
