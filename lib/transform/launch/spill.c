/* Carries a work-item's values from the region that declares them to later ones. A cheap one is
 * computed again; any other waits in a buffer with an element for each work-item. */
#include "transform/launch/launch.h"

#include "analysis/access.h"

enum {
    MOST_RECOMPUTED_NODES = 48
};

typedef struct Value {
    const Node *let;
    size_t cost;       /* of computing it again, with the values that it needs */
    const Var *buffer; /* NULL unless it is spilled */
} Value;

typedef struct Spiller {
    Launch *launch;
    Map values; /* of every variable that a region declares */
    NodeList buffers;
} Spiller;

static size_t cost_of(const Spiller *spiller, const Node *node)
{
    const Value *value = node->op == OP_VAR ? map_get(&spiller->values, node->var) : NULL;
    size_t cost = value ? value->cost : op_is_transcendental(node->op) ? MOST_RECOMPUTED_NODES : 1;
    EACH_OPERAND(operand, node)
        cost += cost_of(spiller, *operand);
    return cost > MOST_RECOMPUTED_NODES ? MOST_RECOMPUTED_NODES + 1 : cost;
}

static bool note_let(void *context, const Node *node)
{
    Spiller *spiller = context;
    Arena *arena = spiller->launch->ir->arena;
    if (node->op == OP_LET) {
        bool repeats = node->var->role == ROLE_VALUE && node_is_pure(node);
        Value value = {node, repeats ? cost_of(spiller, node) : MOST_RECOMPUTED_NODES + 1, NULL};
        map_put(arena, &spiller->values, node->var, arena_copy(arena, &value, 1, sizeof value));
    }
    return type_is_void(node->type);
}

static void give_buffer(Spiller *spiller, Value *value)
{
    Module *ir = spiller->launch->ir;
    const Var *var = value->let->var;
    const Node *extent = index_scale(ir, spiller->launch->items, var->type.lanes);
    value->buffer = declare_shared(
        ir, &spiller->buffers, arena_printf(ir->arena, "%s_of", var->name), var->type.kind, extent);
}

static bool plan_region(void *context, const Node *node)
{
    Spiller *spiller = context;
    if (!is_region(spiller->launch, node))
        return type_is_void(node->type);
    NodeList used = collect_free_variables(spiller->launch->ir, node);
    VEC_EACH(name, &used) {
        Value *value = map_get(&spiller->values, (*name)->var);
        if (value && !value->buffer && value->cost > MOST_RECOMPUTED_NODES)
            give_buffer(spiller, value);
    }
    walk(node, note_let, spiller);
    return false;
}

static const Node *slot_of(const Spiller *spiller, const Var *var)
{
    Module *ir = spiller->launch->ir;
    unsigned lanes = var->type.lanes;
    return ir_ramp(ir, index_scale(ir, spiller->launch->item, lanes), ir_index(ir, 1), lanes);
}

static const Node *save(const Spiller *spiller, const Value *value)
{
    Module *ir = spiller->launch->ir;
    const Var *var = value->let->var;
    const Node *slot = slot_of(spiller, var);
    return ir_store(ir, value->buffer, &slot, ir_ref(ir, var));
}

typedef struct Region {
    const Spiller *spiller;
    Changes changes;
    Map restored;
    NodeList before, after;
} Region;

static void restore_all(Region *region, const Node *code)
{
    const Spiller *spiller = region->spiller;
    Module *ir = spiller->launch->ir;
    NodeList used = collect_free_variables(ir, code);
    VEC_EACH(name, &used) {
        const Var *var = (*name)->var;
        const Value *value = map_get(&spiller->values, var);
        if (!value || map_get(&region->restored, var))
            continue;
        map_put(ir->arena, &region->restored, var, var);
        if (!value->buffer) {
            restore_all(region, value->let);
            ir_emit(ir, &region->before, value->let);
            continue;
        }
        const Node *slot = slot_of(spiller, var);
        ir_emit(ir, &region->before, ir_let(ir, var, ir_load(ir, value->buffer, &slot)));
        if (map_get(&region->changes.changed, var))
            ir_emit(ir, &region->after, save(spiller, value));
    }
}

/* A `var` is saved once, at the region's end, so its declaration moves to the start. There it is 0
 * for the work-items that a mask keeps out. */
static const Node *save_declared(void *context, const Node *node)
{
    Region *region = context;
    Module *ir = region->spiller->launch->ir;
    const Value *value = node->op == OP_LET ? map_get(&region->spiller->values, node->var) : NULL;
    if (!value || !value->buffer)
        return node;
    if (node->var->role == ROLE_VALUE)
        return ir_block(ir, NODES(node, save(region->spiller, value)));
    ir_emit(ir, &region->before, ir_let(ir, node->var, ir_const(ir, node->var->type, 0)));
    ir_emit(ir, &region->after, save(region->spiller, value));
    return ir_assign(ir, node->var, node->args[0]);
}

static const Node *connect_region(void *context, const Node *node)
{
    const Spiller *spiller = context;
    Module *ir = spiller->launch->ir;
    if (!is_region(spiller->launch, node))
        return node;
    Region region = {.spiller = spiller, .changes = collect_changes(ir->arena, node)};
    restore_all(&region, node);
    const Node *body = rewrite_upward(ir, node->args[1], save_declared, &region);
    ir->span = node->span;
    body =
        ir_block(ir, NODES(ir_block_of(ir, &region.before), body, ir_block_of(ir, &region.after)));
    return loop_over_items(spiller->launch, body);
}

const Node *connect_regions(Launch *launch, const Node *code)
{
    Spiller spiller = {.launch = launch};
    walk(code, plan_region, &spiller);
    code = rewrite_upward(launch->ir, code, connect_region, &spiller);
    return ir_block(launch->ir, NODES(ir_block_of(launch->ir, &spiller.buffers), code));
}
