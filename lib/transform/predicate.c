/* Turns vector conditions into explicit masks. Loads and stores take the mask; divisions and checks
 * get harmless operands in the idle lanes; what cannot be masked runs only if some lane is
 * active. */
#include "transform/pass.h"

enum {
    WIDTHS = 9, /* 1 to MAX_LANES lanes */
    NEEDS_GUARD = EFFECTS_GUARDED | EFFECT_ASSIGNS | EFFECT_STORES | EFFECT_LOOPS
};

typedef struct Region {
    Module *ir;
    Map *declared_under;       /* each `var`, and the mask that it was declared under */
    const Node *masks[WIDTHS]; /* by the logarithm of the lanes; NULL where all are active */
    bool *has_unmasked;        /* set when something here must not run for no lane at all */
} Region;

static const Node *predicate_node(void *context, const Node *node);

static const Node *mask_for(const Region *region, Type type)
{
    return region->masks[__builtin_ctz(type.lanes)];
}

static const Node *predicate_under(const Region *outer, const Node *condition, const Node *node,
                                   NodeList *lets)
{
    Module *ir = outer->ir;
    if (!node_has(node, NEEDS_GUARD))
        return predicate_node((void *)outer, node);
    const Node *mask = mask_for(outer, condition->type);
    mask = ir_bind(ir, lets, "mask", mask ? ir_binary(ir, OP_BIT_AND, mask, condition) : condition);
    bool has_unmasked = false;
    Region region = *outer;
    region.masks[__builtin_ctz(condition->type.lanes)] = mask;
    region.has_unmasked = &has_unmasked;
    node = predicate_node(&region, node);
    /* A mask that no outer one narrows may have active lanes while the outer region has none. */
    *outer->has_unmasked |= !mask_for(outer, condition->type);
    for (size_t i = 0; i < WIDTHS; i++)
        has_unmasked |= outer->masks[i] && region.masks[i] != mask;
    if (!has_unmasked)
        return node;
    const Node *any = ir_horizontal(ir, OP_REDUCE_ANY, mask);
    return node->op == OP_BLOCK ? ir_if(ir, any, node, NULL)
                                : ir_ternary(ir, OP_CHOOSE, any, node, ir_const(ir, node->type, 0));
}

static const Node *predicate_if(Region *region, const Node *node)
{
    Module *ir = region->ir;
    NodeList out = {0};
    const Node *condition = ir_bind(ir, &out, "taken", predicate_node(region, node->args[0]));
    ir_emit(ir, &out, predicate_under(region, condition, node->args[1], &out));
    const Node *opposite = ir_unary(ir, OP_NOT, condition);
    ir_emit(ir, &out, predicate_under(region, opposite, node->args[2], &out));
    return ir_block_of(ir, &out);
}

static const Node *predicate_lazy(Region *region, const Node *node)
{
    Module *ir = region->ir;
    NodeList lets = {0};
    const Node *condition = predicate_node(region, node->args[0]);
    if (node_has(node->args[1], NEEDS_GUARD) || node_has(node_last(node), NEEDS_GUARD))
        condition = ir_bind(ir, &lets, "taken", condition);
    const Node *opposite = ir_unary(ir, OP_NOT, condition);
    const Node *first =
        predicate_under(region, node->op == OP_OR ? opposite : condition, node->args[1], &lets);
    if (node->op != OP_CHOOSE)
        return ir_after_lets(
            ir, &lets, ir_binary(ir, node->op == OP_OR ? OP_BIT_OR : OP_BIT_AND, condition, first));
    const Node *second = predicate_under(region, opposite, node->args[2], &lets);
    return ir_after_lets(ir, &lets, ir_ternary(ir, OP_SELECT, condition, first, second));
}

static const Node *blend(Module *ir, const Node *node, size_t position, const Node *mask,
                         const Node *idle)
{
    return ir_with_arg(ir, node, position,
                       ir_ternary(ir, OP_SELECT, mask, node->args[position], idle));
}

static const Node *mask_access(Module *ir, const Node *access, const Node *mask)
{
    size_t position = access->op == OP_FLAT_LOAD ? 2 : 3;
    const Node *args[4] = {access->args[0], access->args[1], node_last(access)};
    if (access->count > position) {
        args[2] = access->args[2];
        mask = ir_binary(ir, OP_BIT_AND, mask, access->args[position]);
    }
    args[position] = mask;
    return ir_with_args(ir, access, position + 1, args);
}

/* Keeps the node's own effect, if it has one, to the active lanes. */
static const Node *mask_effect(Region *region, const Node *node)
{
    Module *ir = region->ir;
    int64_t divisor;
    bool divides = op_divides(node->op) && kind_is(node->type.kind, CLASS_INTEGER) &&
                   !(node_is_int(node->args[1], &divisor) && divisor != 0);
    if (!divides && !(op_info(node->op).effects & NEEDS_GUARD & ~EFFECT_NESTS))
        return node;
    Type type = node->op == OP_FLAT_STORE ? node->args[1]->type
                : node->op == OP_ASSIGN   ? node->var->type
                                          : node->type;
    const Node *mask = node->op == OP_CALL ? NULL : mask_for(region, type);
    if (!mask) {
        *region->has_unmasked = true;
        return node;
    }
    if (node->op == OP_ASSIGN)
        return map_get(region->declared_under, node->var) == mask
                   ? node
                   : blend(ir, node, 0, mask, ir_ref(ir, node->var));
    if (node->op == OP_CHECKED)
        node = blend(ir, node, 0, mask, ir_index(ir, 0));
    if (node->op == OP_CHECKED || divides)
        return blend(ir, node, 1, mask, ir_int(ir, node->type, 1));
    return mask_access(ir, node, mask);
}

static const Node *predicate_node(void *context, const Node *node)
{
    Region *region = context;
    if (op_is_conditional(node->op) && type_is_vector(node->args[0]->type))
        return node->op == OP_IF ? predicate_if(region, node) : predicate_lazy(region, node);
    if (node->op == OP_LET && node->var->role == ROLE_MUTABLE)
        map_put(region->ir->arena, region->declared_under, node->var,
                mask_for(region, node->var->type));
    if (node->op == OP_REDUCE)
        *region->has_unmasked = true;

    bool keeps_masks = op_is_lanewise(node->op) || node->op == OP_REDUCE || node->op == OP_LET_IN ||
                       op_is_statement(node->op) || node->op == OP_BLOCK;
    Region whole = {region->ir, region->declared_under, {0}, region->has_unmasked};
    node = rewrite_operands(region->ir, node, predicate_node, keeps_masks ? region : &whole);
    return mask_effect(region, node);
}

static const Node *run_predicate(const PassRun *run, const Function *function)
{
    Region region = {run->ir, &(Map){0}, {0}, &(bool){false}};
    /* Only flat accesses can carry a mask. */
    return predicate_node(&region, pass_flatten.run(run, function));
}

const Pass pass_predicate = {
    .name = "predicate",
    .summary = "flatten, then turn vector conditions into masks",
    .run = run_predicate,
};
