/* Widens a `while` of plain arithmetic that lanes leave at different times. A lane that is done
 * coasts: it goes on computing, and only what is read after the loop is held still. That takes the
 * masks off the chains of dependent operations, and leaves the loop with no branch inside. */
#include "transform/vectorize/vectorize.h"

#include "analysis/access.h"

/* Whatever its operands are, it must not fail, touch memory, or overflow an index. */
static bool is_risky(const void *context, const Node *node)
{
    (void)context;
    bool overflows = node->type.kind == KIND_INDEX && op_is_scalar(node->op);
    return overflows || node_has(node, ~(unsigned)(EFFECT_READS_VAR | EFFECT_ASSIGNS));
}

bool can_coast(const Node *loop)
{
    return !node_find(loop->args[0], is_risky, NULL) && !node_find(loop->args[1], is_risky, NULL);
}

static bool outlives(const Node *block, size_t position, const Var *var)
{
    bool is_local = false;
    for (size_t i = 0; i < block->count; i++) {
        is_local |= block->args[i]->op == OP_LET && block->args[i]->var == var;
        if (i > position && node_uses(block->args[i], var))
            return true;
    }
    return !is_local;
}

void widen_coasting(Widener *widener, const Node *block, size_t position, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *loop = block->args[position];
    /* As wide as the values, since LLVM packs and unpacks the bools that a loop carries. */
    Type flags = type_of(widener->widest_bytes == 8 ? KIND_I64 : KIND_I32, widener->lanes);
    const Node *none = ir_int(ir, flags, 0);
    const Node *all = ir_int(ir, flags, -1);
    const Node *going = ir_ref(
        ir, ir_mutable(ir, out, "going",
                       widener->mask ? ir_ternary(ir, OP_SELECT, widener->mask, all, none) : all));
    NodeList body = {0};
    NodeList held = {0};
    const Node *holds = widen_value(widener, loop->args[0]);
    ir_emit(ir, &body, ir_assign(ir, going->var, ir_ternary(ir, OP_SELECT, holds, going, none)));
    const Node *active = ir_bind(ir, &body, "active", ir_binary(ir, OP_LT, going, none));
    Changes changes = collect_changes(ir->arena, loop);
    NodeList used = collect_free_variables(ir, loop);
    VEC_EACH(name, &used) {
        if (!map_get(&changes.changed, (*name)->var) || !outlives(block, position, (*name)->var))
            continue;
        const Node *wide = map_get(&widener->values, (*name)->var);
        const Node *old = ir_bind(ir, &body, "old", wide);
        ir_emit(ir, &held, ir_assign(ir, wide->var, ir_ternary(ir, OP_SELECT, active, wide, old)));
    }
    ir_emit(ir, &body, widen_block(widener, loop->args[1]));
    ir->span = loop->span;
    ir_emit(ir, &body, ir_block_of(ir, &held));
    ir_emit(ir, &body, break_unless_any(widener, active));
    ir_emit(ir, out, ir_while(ir, ir_bool(ir, true), ir_block_of(ir, &body)));
}
