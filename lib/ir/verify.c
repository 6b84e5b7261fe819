#include "ir/verify.h"

#include "ir/typing.h"

typedef struct Verifier {
    Arena *arena;
    Level level;
    const Function *function;
    /* By a variable's id: 0 before it is declared, then the depth of its block, then GONE. */
    uint16_t *states;
    VEC(const Var *) visible;
    uint16_t depth;
    TypeError error;
} Verifier;

enum {
    GONE = UINT16_MAX
};

static void require(Verifier *verifier, bool holds, const Node *node, const char *message)
{
    if (!holds && !verifier->error.message)
        verifier->error = (TypeError){message, node};
}

static void declare(Verifier *verifier, const Var *var, const Node *node)
{
    require(verifier, verifier->states[var->id] == 0, node, "a variable is declared twice");
    verifier->states[var->id] = verifier->depth;
    VEC_PUSH(verifier->arena, &verifier->visible, var);
}

static void leave_scope(Verifier *verifier, size_t visible)
{
    while (verifier->visible.count > visible)
        verifier->states[verifier->visible.items[--verifier->visible.count]->id] = GONE;
}

static bool computes_with_halves(const Node *node)
{
    if (node->op == OP_CAST) {
        Kind from = node->args[0]->type.kind;
        Kind to = node->type.kind;
        return (kind_is_half(from) || kind_is_half(to)) && !(from == KIND_F16 && to == KIND_F32) &&
               !(from == KIND_F32 && to == KIND_F16);
    }
    return (op_is_scalar(node->op) || op_is_horizontal(node->op) || node->op == OP_RAMP) &&
           kind_is_half(node->args[0]->type.kind);
}

static bool is_low(const Node *node)
{
    switch (node->op) {
    case OP_IF:
    case OP_CHOOSE:
    case OP_AND:
    case OP_OR:
        return !type_is_vector(node->args[0]->type);
    case OP_CALL:
    case OP_INVOKE:
        return node->count == node->callee->params.count + node->callee->sizes.count;
    case OP_CALL_PACKED:
        EACH_OPERAND(argument, node)
            if ((*argument)->op == OP_BUFFER)
                return false;
        return true;
    case OP_ALLOC:
        return node->choice <= SPACE_STACK;
    case OP_FOR:
        return node->choice == LOOP_PLAIN;
    default:
        return op_info(node->op).level == LEVEL_LOW && !computes_with_halves(node);
    }
}

static bool is_at_level(const Node *node, Level level)
{
    bool is_work_item = node->op == OP_BARRIER || node->op == OP_ALLOC ||
                        (node->op >= OP_GLOBAL_ID && node->op <= OP_SUBGROUP_ALL);
    bool rounds_to_bf16 =
        node->op == OP_CAST && node->type.kind == KIND_BF16 && node->args[0]->type.kind == KIND_F32;
    return level == LEVEL_HIGH || is_low(node) ||
           (level == LEVEL_DEVICE && (is_work_item || rounds_to_bf16));
}

static void verify_node(Verifier *verifier, const Node *node)
{
    size_t visible = verifier->visible.count;
    verifier->depth += node->op == OP_BLOCK;
    for (size_t i = 0; i < node->count; i++) {
        if (node->op == OP_LET_IN && i == 1)
            declare(verifier, node->var, node);
        verify_node(verifier, node->args[i]);
    }
    verifier->depth -= node->op == OP_BLOCK;
    if (node->op == OP_LET || node->op == OP_ALLOC || node->op == OP_RANGE || node->op == OP_AXIS)
        declare(verifier, node->var, node);
    else
        leave_scope(verifier, visible);

    if (!verifier->error.message)
        verifier->error = typing_check(verifier->arena, node);
    if (node_refers(node)) {
        uint16_t state = verifier->states[node->var->id];
        require(verifier, state != 0 && state != GONE, node, "a variable is out of scope");
    } else if (node->op == OP_FREE) {
        uint16_t *state = &verifier->states[node->args[0]->var->id];
        require(verifier, *state == verifier->depth, node, "a buffer is freed in another block");
        *state = GONE;
    } else if (node->op == OP_RETURN) {
        require(
            verifier,
            type_equal(node->count ? node->args[0]->type : TYPE_VOID, verifier->function->result),
            node, "a result has the wrong type");
    }
    require(verifier, is_at_level(node, verifier->level), node, "this is not lowered");
}

static void verify_function(Verifier *verifier, const Function *function)
{
    verifier->function = function;
    VEC_EACH(param, &function->params)
        declare(verifier, (*param)->var, *param);
    VEC_EACH(size, &function->sizes)
        declare(verifier, *size, function->body);
    verify_node(verifier, function->body);
    leave_scope(verifier, 0);
    require(verifier, function->body->op == OP_BLOCK, function->body, "a body is not a block");
    require(verifier, !node_has(function->body, EFFECT_BREAKS), function->body,
            "a break or a continue is outside any loop");
    require(verifier, type_is_void(function->result) || statement_always_jumps(function->body),
            function->body, "a function can end without a result");
}

bool verify_module(const Module *module, Level level, const char *after, Diagnostics *diagnostics)
{
    Verifier verifier = {.arena = module->arena, .level = level, .depth = 1};
    verifier.states = ARENA_NEW(module->arena, uint16_t, (size_t)module->var_count + 1);
    VEC_EACH(function, &module->functions)
        if ((*function)->body)
            verify_function(&verifier, *function);
    if (verifier.error.message)
        diagnose(diagnostics, SEVERITY_ERROR, verifier.error.culprit->span,
                 "internal error after %s: %s (at '%s')", after, verifier.error.message,
                 op_info(verifier.error.culprit->op).spelling);
    return !verifier.error.message;
}
