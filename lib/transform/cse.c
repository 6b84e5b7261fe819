/* Computes a repeated expression once. The function is walked twice in the same way: first to
 * learn which expressions are met again, then to name those. */
#include "transform/pass.h"

typedef struct Value {
    const Node *expression;
    const struct Value *hidden; /* an older value of the same expression */
    size_t stores, assignments; /* how many had gone before it */
    bool reused;
    const Node *name;
} Value;

typedef struct Numberer {
    Module *ir;
    bool naming;
    VEC(Value *) values; /* in the order that they are met */
    size_t met;
    VEC(Value *) in_scope;
    Map available;
    size_t stores, assignments;
    NodeList *out; /* where a new name goes; NULL where evaluation is not certain */
} Numberer;

static bool is_candidate(const Node *node)
{
    return node->count > 0 && !type_is_void(node->type) && node->op != OP_RAMP &&
           !node_has(node, EFFECTS_CALL | EFFECT_NESTS | EFFECT_ASKS) &&
           !(node->op == OP_BROADCAST && node->args[0]->count == 0);
}

static Value *find_available(const Numberer *numberer, const Node *node)
{
    Value *value = node_map_get(&numberer->available, node);
    bool stale =
        value &&
        ((node_has(node, EFFECT_READS_MEMORY) && value->stores != numberer->stores) ||
         (node_has(node, EFFECT_READS_VAR) && value->assignments != numberer->assignments));
    return stale ? NULL : value;
}

static Value *remember(Numberer *numberer, const Node *node)
{
    Arena *arena = numberer->ir->arena;
    if (!numberer->naming)
        VEC_PUSH(arena, &numberer->values, ARENA_NEW(arena, Value, 1));
    Value *value = numberer->values.items[numberer->met++];
    *value = (Value){node,
                     node_map_get(&numberer->available, node),
                     numberer->stores,
                     numberer->assignments,
                     value->reused,
                     NULL};
    node_map_put(arena, &numberer->available, node, value);
    VEC_PUSH(arena, &numberer->in_scope, value);
    return value;
}

static const Node *number_node(void *context, const Node *node);

static const Node *number_uncertain(Numberer *numberer, const Node *node)
{
    NodeList *out = numberer->out;
    numberer->out = NULL;
    node = number_node(numberer, node);
    numberer->out = out;
    return node;
}

static const Node *number_operands(Numberer *numberer, const Node *node)
{
    bool is_lazy = op_is_conditional(node->op) || node->op == OP_ASSERT;
    if (!is_lazy)
        return rewrite_operands(numberer->ir, node, number_node, numberer);
    node = ir_with_arg(numberer->ir, node, 0, number_node(numberer, node->args[0]));
    for (size_t i = 1; i < node->count; i++)
        node = ir_with_arg(numberer->ir, node, i, number_uncertain(numberer, node->args[i]));
    return node;
}

/* `own_name` is the variable of a `let` whose whole value this is, or NULL. */
static const Node *number_value(Numberer *numberer, const Node *node, const Var *own_name)
{
    if (!is_candidate(node))
        return number_operands(numberer, node);
    Value *value = find_available(numberer, node);
    if (value) {
        value->reused = true;
        return numberer->naming ? value->name : node;
    }
    const Node *rewritten = number_operands(numberer, node);
    if (!numberer->out)
        return rewritten;
    value = remember(numberer, node);
    if (!numberer->naming || !value->reused)
        return rewritten;
    numberer->ir->span = node->span;
    value->name = own_name ? ir_ref(numberer->ir, own_name)
                           : ir_bind(numberer->ir, numberer->out, "common", rewritten);
    return own_name ? rewritten : value->name;
}

static void pass_effects(Numberer *numberer, const Node *node)
{
    numberer->stores += node_has(node, EFFECT_STORES | EFFECT_OPAQUE);
    numberer->assignments += node_has(node, EFFECT_ASSIGNS);
}

/* Whether some operand may be evaluated after a call, more than once, or under a vector condition,
 * so that it cannot simply be evaluated before the statement. */
static bool is_entangled(const Node *statement)
{
    if (statement->op == OP_FOR || statement->op == OP_IF)
        return type_is_vector(statement->args[0]->type) ||
               node_has(statement->args[0], EFFECTS_CALL | EFFECT_NESTS);
    if (statement->op == OP_WHILE)
        return false;
    bool is_whole = statement->op == OP_LET || statement->op == OP_EVALUATE;
    const Node *root = is_whole ? statement->args[0] : statement;
    EACH_OPERAND(operand, root)
        if (node_has(*operand, EFFECTS_CALL | EFFECT_NESTS))
            return true;
    return is_whole && node_has(statement, EFFECT_NESTS);
}

static const Node *number_statement(Numberer *numberer, const Node *statement)
{
    Module *ir = numberer->ir;
    if (is_entangled(statement))
        return statement;
    if (statement->op == OP_LET && statement->var->role == ROLE_VALUE)
        return ir_with_arg(ir, statement, 0,
                           number_value(numberer, statement->args[0], statement->var));
    if (statement->op == OP_EVALUATE)
        return ir_with_arg(ir, statement, 0, number_operands(numberer, statement->args[0]));
    if (!node_is_loop(statement))
        return number_operands(numberer, statement);
    if (statement->op == OP_FOR)
        statement = ir_with_arg(ir, statement, 0, number_node(numberer, statement->args[0]));
    pass_effects(numberer, statement);
    return ir_with_arg(ir, statement, 1, number_node(numberer, statement->args[1]));
}

static const Node *number_block(Numberer *numberer, const Node *block)
{
    NodeList *outer = numberer->out;
    size_t in_scope = numberer->in_scope.count;
    NodeList out = {0};
    numberer->out = &out;
    bool changed = false;
    EACH_OPERAND(statement, block) {
        const Node *numbered = number_statement(numberer, *statement);
        changed |= numbered != *statement;
        if (numberer->naming)
            ir_emit(numberer->ir, &out, numbered);
        pass_effects(numberer, *statement);
    }
    while (numberer->in_scope.count > in_scope) {
        const Value *value = numberer->in_scope.items[--numberer->in_scope.count];
        node_map_put(numberer->ir->arena, &numberer->available, value->expression, value->hidden);
    }
    numberer->out = outer;
    return changed ? ir_block_of(numberer->ir, &out) : block;
}

static const Node *number_node(void *context, const Node *node)
{
    return node->op == OP_BLOCK ? number_block(context, node) : number_value(context, node, NULL);
}

static const Node *run_cse(const PassRun *run, const Function *function)
{
    Numberer numberer = {.ir = run->ir};
    number_block(&numberer, function->body);
    numberer.naming = true;
    numberer.met = 0;
    return number_block(&numberer, function->body);
}

const Pass pass_cse = {
    .name = "cse",
    .summary = "compute a repeated expression once",
    .run = run_cse,
};
