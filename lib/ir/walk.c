#include "ir/walk.h"

#include <string.h>

enum {
    FEW_OPERANDS = 4
};

const Node *rewrite_operands(Module *ir, const Node *node, Rewrite rewrite, void *context)
{
    const Node *few[FEW_OPERANDS];
    const Node **args = NULL;
    for (size_t i = 0; i < node->count; i++) {
        ir->span = node->args[i]->span;
        const Node *operand = rewrite(context, node->args[i]);
        if (operand != node->args[i] && !args) {
            args =
                node->count <= FEW_OPERANDS ? few : ARENA_NEW(ir->arena, const Node *, node->count);
            memcpy(args, node->args, node->count * sizeof(Node *));
        }
        if (args)
            args[i] = node->args[i]->op == OP_BLOCK ? ir_block(ir, 1, &operand) : operand;
    }
    ir->span = node->span;
    if (!args)
        return node;
    return node->op == OP_BLOCK ? ir_block(ir, node->count, args)
                                : ir_with_args(ir, node, node->count, args);
}

typedef struct Upward {
    Module *ir;
    Rewrite rewrite;
    void *context;
} Upward;

static const Node *rewrite_after_operands(void *context, const Node *node)
{
    Upward *upward = context;
    return upward->rewrite(upward->context,
                           rewrite_operands(upward->ir, node, rewrite_after_operands, upward));
}

const Node *rewrite_upward(Module *ir, const Node *node, Rewrite rewrite, void *context)
{
    return rewrite_after_operands(&(Upward){ir, rewrite, context}, node);
}

void walk(const Node *node, bool (*visit)(void *context, const Node *node), void *context)
{
    if (visit(context, node))
        EACH_OPERAND(operand, node)
            walk(*operand, visit, context);
}

const Node *node_find(const Node *node, bool (*matches)(const void *context, const Node *node),
                      const void *context)
{
    if (matches(context, node))
        return node;
    EACH_OPERAND(operand, node) {
        const Node *found = node_find(*operand, matches, context);
        if (found)
            return found;
    }
    return NULL;
}

static bool has_op(const void *op, const Node *node)
{
    return node->op == *(const Op *)op;
}

const Node *node_find_op(const Node *node, Op op)
{
    return node_find(node, has_op, &op);
}

static bool refers_to(const void *var, const Node *node)
{
    return node_refers(node) && node->var == var;
}

bool node_uses(const Node *node, const Var *var)
{
    return node_find(node, refers_to, var) != NULL;
}

static bool refers_to_any(const void *vars, const Node *node)
{
    return node_refers(node) && map_get(vars, node->var);
}

const Node *node_find_use(const Node *node, const Map *vars)
{
    return node_find(node, refers_to_any, vars);
}

bool node_uses_any(const Node *node, const Map *vars)
{
    return node_find_use(node, vars) != NULL;
}

static bool is_vector_value(const void *context, const Node *node)
{
    (void)context;
    return type_is_vector(node->type);
}

bool node_has_vectors(const Node *node)
{
    return node_find(node, is_vector_value, NULL) != NULL;
}

bool node_takes(const Node *node, const Var *buffer)
{
    EACH_OPERAND(operand, node)
        if ((*operand)->op == OP_BUFFER && (*operand)->var == buffer)
            return true;
    return false;
}

void collect_declarations(Arena *arena, const Node *node, Map *declarations)
{
    if (node_declares(node))
        map_put(arena, declarations, node->var, node);
    EACH_OPERAND(operand, node)
        collect_declarations(arena, *operand, declarations);
}

typedef struct Reach {
    Arena *arena;
    Map *reached;
    VEC(const Function *) pending;
} Reach;

static void reach_function(Reach *reach, const Function *function)
{
    if (!function->body || map_get(reach->reached, function))
        return;
    map_put(reach->arena, reach->reached, function, function);
    VEC_PUSH(reach->arena, &reach->pending, function);
}

static bool reach_callee(void *reach, const Node *node)
{
    if (node_calls(node))
        reach_function(reach, node->callee);
    return node_has(node, EFFECT_OPAQUE);
}

void collect_reachable(Arena *arena, const Function *function, Map *reached)
{
    Reach reach = {arena, .reached = reached};
    reach_function(&reach, function);
    while (reach.pending.count > 0)
        walk(reach.pending.items[--reach.pending.count]->body, reach_callee, &reach);
}

static void collect_allocs(Arena *arena, const Node *node, Map *shapes)
{
    if (node->op == OP_ALLOC)
        map_put(arena, shapes, node->var, node);
    else if (type_is_void(node->type))
        EACH_OPERAND(operand, node)
            collect_allocs(arena, *operand, shapes);
}

Map collect_shapes(Arena *arena, const Function *function)
{
    Map shapes = {0};
    VEC_EACH(param, &function->params)
        map_put(arena, &shapes, (*param)->var, *param);
    collect_allocs(arena, function->body, &shapes);
    return shapes;
}

typedef struct Cloner {
    Module *ir;
    Map *replacements;
    bool keeps_declared;
} Cloner;

static const Node *clone_node(void *context, const Node *node)
{
    Cloner *cloner = context;
    Module *ir = cloner->ir;
    ir->span = node->span;
    bool redeclares = node_declares(node) && !cloner->keeps_declared;
    if (redeclares)
        map_put(ir->arena, cloner->replacements, node->var, ir_ref(ir, ir_var_like(ir, node->var)));
    node = rewrite_operands(ir, node, clone_node, cloner);
    bool names_var = node_refers(node) || redeclares;
    const Node *replacement = names_var ? map_get(cloner->replacements, node->var) : NULL;
    if (!replacement)
        return node;
    if (node->op == OP_VAR || node->op == OP_BUFFER)
        return replacement->count ? replacement : ir_node(ir, replacement, 0, NULL);
    Node head = {.op = node->op, .choice = node->choice, .type = node->type};
    head.var = replacement->var;
    return ir_node(ir, &head, node->count, node->args);
}

const Node *ir_clone(Module *ir, const Node *node, Map *replacements)
{
    Span span = ir->span;
    node = clone_node(&(Cloner){ir, replacements, false}, node);
    ir->span = span;
    return node;
}

const Node *ir_replace(Module *ir, const Node *node, const Map *replacements)
{
    Span span = ir->span;
    node = clone_node(&(Cloner){ir, (Map *)replacements, true}, node);
    ir->span = span;
    return node;
}

const Node *ir_substitute(Module *ir, const Node *node, const Var *var, const Node *value)
{
    Map replacements = {0};
    map_put(ir->arena, &replacements, var, value);
    return ir_clone(ir, node, &replacements);
}

Function *ir_clone_function(Module *ir, const Function *function, Map *replacements)
{
    Function *clone = arena_copy(ir->arena, function, 1, sizeof *function);
    clone->params = (NodeList){0};
    memset(&clone->sizes, 0, sizeof clone->sizes);
    VEC_EACH(size, &function->sizes) {
        const Var *copy = ir_var_like(ir, *size);
        map_put(ir->arena, replacements, *size, ir_ref(ir, copy));
        VEC_PUSH(ir->arena, &clone->sizes, copy);
    }
    /* A shape may use a parameter that comes after it, so all are renamed before any shape is. */
    VEC_EACH(param, &function->params)
        map_put(ir->arena, replacements, (*param)->var, ir_ref(ir, ir_var_like(ir, (*param)->var)));
    VEC_EACH(param, &function->params) {
        const Node *shape =
            rewrite_operands(ir, *param, clone_node, &(Cloner){ir, replacements, false});
        const Node *name = map_get(replacements, (*param)->var);
        VEC_PUSH(ir->arena, &clone->params, ir_param(ir, name->var, shape->count, shape->args));
    }
    clone->body = ir_clone(ir, function->body, replacements);
    return clone;
}

static void add_free_variables(Module *ir, const Node *node, Map *seen, NodeList *found)
{
    if (node_refers(node) && !map_get(seen, node->var))
        VEC_PUSH(ir->arena, found, ir_ref(ir, node->var));
    if (node_refers(node) || node_declares(node))
        map_put(ir->arena, seen, node->var, node);
    EACH_OPERAND(operand, node)
        add_free_variables(ir, *operand, seen, found);
}

NodeList collect_free_variables(Module *ir, const Node *node)
{
    NodeList found = {0};
    add_free_variables(ir, node, &(Map){0}, &found);
    return found;
}
