/* Moves what does not change in a loop out of it. Arithmetic may move from anywhere; a load, a
 * check or an `alloc` moves only if the first iteration was sure to reach it, and under a test that
 * there is one. */
#include "transform/pass.h"

#include "analysis/access.h"
#include "analysis/trips.h"
#include "ir/arith.h"

typedef struct Hoister {
    Module *ir;
    Changes changes;
    Map names; /* of the expressions moved so far */
    NodeList before;
    bool is_certain; /* the first iteration evaluates what is being looked at */
    bool needs_guard;
    bool shares_buffers; /* the iterations run one after the other */
} Hoister;

static bool can_move(const Hoister *hoister, const Node *node)
{
    /* A vector could be under a mask, which it would not be under at its new place. */
    bool is_scalar = !type_is_vector(node->type) || node->op == OP_BROADCAST;
    return (!node_has(node, EFFECTS_GUARDED) || (hoister->is_certain && is_scalar)) &&
           is_invariant(&hoister->changes, node);
}

static const Node *hoist_node(void *context, const Node *node);

static const Node *hoist_uncertain(Hoister *hoister, const Node *node)
{
    bool was_certain = hoister->is_certain;
    hoister->is_certain = false;
    node = hoist_node(hoister, node);
    hoister->is_certain = was_certain;
    return node;
}

/* Back ends make better code for these when they see them in place. */
static bool stays_in_place(const Node *parent, size_t position)
{
    int64_t ignored;
    const Node *operand = parent->args[position];
    if (op_divides(parent->op) || parent->op == OP_SHL || parent->op == OP_SHR)
        return position == 1 && node_is_int(operand, &ignored);
    return parent->op == OP_EVALUATE ||
           (operand->op == OP_RAMP && parent->args[0]->op == OP_BUFFER);
}

static const Node *hoist_operands(Hoister *hoister, const Node *node)
{
    bool is_lazy = op_is_conditional(node->op) || node_is_loop(node) || node->op == OP_ASSERT ||
                   node_has(node, EFFECTS_CALL | EFFECT_NESTS);
    for (size_t i = 0; i < node->count; i++) {
        const Node *operand = node->args[i];
        operand = stays_in_place(node, i) ? hoist_operands(hoister, operand)
                  : is_lazy && i > 0      ? hoist_uncertain(hoister, operand)
                                          : hoist_node(hoister, operand);
        node = ir_with_arg(hoister->ir, node, i, operand);
    }
    return node;
}

/* A check that is a statement stands for those of later loads, which must not overtake it. */
static bool stays_ahead_of_loads(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ALLOC || (node->op == OP_EVALUATE && node->args[0]->op == OP_CHECKED);
}

static bool can_move_declaration(const Hoister *hoister, const Node *block, const Node *statement)
{
    if (statement->op == OP_LET)
        return statement->var->role == ROLE_VALUE && can_move(hoister, statement->args[0]);
    if (statement->op != OP_ALLOC || statement->choice != SPACE_HEAP || !hoister->shares_buffers)
        return false;
    EACH_OPERAND(extent, statement)
        if (!can_move(hoister, *extent))
            return false;
    EACH_OPERAND(other, block)
        if ((*other)->op == OP_FREE && (*other)->args[0]->var == statement->var)
            return false;
    return hoister->is_certain;
}

static const Node *hoist_block(Hoister *hoister, const Node *block)
{
    Module *ir = hoister->ir;
    NodeList kept = {0};
    bool changed = false;
    EACH_OPERAND(at, block) {
        const Node *statement = *at;
        if (can_move_declaration(hoister, block, statement)) {
            hoister->needs_guard |= node_has(statement, EFFECTS_GUARDED);
            ir_emit(ir, &hoister->before, statement);
            map_put(ir->arena, &hoister->changes.declared, statement->var, NULL);
            changed = true;
            continue;
        }
        ir_emit(ir, &kept, hoist_operands(hoister, statement));
        changed |= kept.items[kept.count - 1] != statement;
        hoister->is_certain = hoister->is_certain &&
                              !node_has(statement, EFFECTS_JUMP | EFFECTS_CALL) &&
                              !node_find(statement, stays_ahead_of_loads, NULL);
    }
    return changed ? ir_block_of(ir, &kept) : block;
}

static const Node *hoist_node(void *context, const Node *node)
{
    Hoister *hoister = context;
    Module *ir = hoister->ir;
    if (node->op == OP_BLOCK)
        return hoist_block(hoister, node);
    if (node->count == 0 || type_is_void(node->type) || !can_move(hoister, node))
        return hoist_operands(hoister, node);
    const Node *name = node_map_get(&hoister->names, node);
    if (!name) {
        hoister->needs_guard |= node_has(node, EFFECTS_GUARDED);
        ir->span = node->span;
        name = ir_bind(ir, &hoister->before, "invariant", node);
        node_map_put(ir->arena, &hoister->names, node, name);
    }
    return name;
}

static const Node *hoist_from_loop(Facts *facts, const Node *loop)
{
    Module *ir = facts->ir;
    Hoister hoister = {.ir = ir, .changes = collect_changes(ir->arena, loop)};
    const Node *range = loop->args[0];
    hoister.shares_buffers =
        loop->op == OP_FOR && loop->choice == LOOP_PLAIN && !promises_no_races(loop);
    if (loop->op == OP_WHILE)
        loop = ir_with_arg(ir, loop, 0, hoist_node(&hoister, range));
    else
        hoister.is_certain =
            !node_has(range, EFFECTS_CALL | EFFECT_NESTS) && !range_check_step(ir, range);
    loop = ir_with_arg(ir, loop, 1, hoist_block(&hoister, loop->args[1]));
    if (hoister.before.count == 0)
        return loop;
    ir->span = loop->span;
    ir_emit(ir, &hoister.before, loop);
    const Node *moved = ir_close_scope(ir, ir_block_of(ir, &hoister.before));
    if (!hoister.needs_guard || prove_runs(facts, range))
        return moved;
    return ir_if(ir, range_runs(ir, range), moved, NULL);
}

static const Node *visit(void *context, const Node *node)
{
    if (!node_has(node, EFFECT_LOOPS))
        return node;
    node = rewrite_with_facts(context, node, visit, context);
    return node_is_loop(node) ? hoist_from_loop(context, node) : node;
}

static const Node *run_hoist(const PassRun *run, const Function *function)
{
    return visit(facts_new(run->ir, function), function->body);
}

const Pass pass_hoist = {
    .name = "hoist",
    .summary = "move what does not change out of loops",
    .run = run_hoist,
};
