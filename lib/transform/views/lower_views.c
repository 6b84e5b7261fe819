/* Turns each call that passes a view into a call of a copy of the callee, which takes the whole
 * buffer. Its subscripts keep their dimensions, so no later pass needs to know of views. */
#include "transform/views/views.h"

#include "ir/view.h"
#include "transform/check_subscripts.h"

static bool has_view_operand(const void *scope, const Node *node)
{
    EACH_OPERAND(operand, node)
        if (is_view_in(scope, *operand))
            return true;
    return false;
}

static const Node *lower_access(const Lowerer *lowerer, const Node *access, const Window *window)
{
    Module *ir = lowerer->run->ir;
    const Node *shape = map_get(&lowerer->scope->shapes, access->args[0]->var);
    unsigned rank = shape->var->rank;
    for (unsigned d = 0; d < rank; d++) {
        /* It may be needed twice. */
        if (window->is_reshaped && node_has(access->args[1 + d], EFFECT_OPAQUE | EFFECT_NESTS))
            return access;
        if (needs_checks(lowerer->run->target))
            access = check_subscript(ir, shape, access, d);
    }
    const Node *args[MAX_RANK + 3] = {ir_ref(ir, window->buffer->var)};
    window_locate(ir, window, access->args + 1, args + 1);
    size_t count = 1U + window->buffer->var->rank;
    for (size_t i = 1U + rank; i < access->count; i++)
        args[count++] = access->args[i];
    return ir_with_args(ir, access, count, args);
}

static const Node *lower_call(Lowerer *lowerer, const Node *statement, const Node *call)
{
    Module *ir = lowerer->run->ir;
    NodeList out = {0};
    Map values = {0};
    const Window *windows = bind_views(ir, lowerer->scope, call, &out, &values);
    const Node *lowered = call_copy_for(lowerer, call, windows, &values);
    if (!lowered)
        return statement;
    ir_emit(ir, &out, statement == call ? lowered : ir_with_arg(ir, statement, 0, lowered));
    return ir_block_of(ir, &out);
}

static const Node *lower_node(void *context, const Node *node)
{
    Lowerer *lowerer = context;
    const Scope *scope = lowerer->scope;
    const Node *call = node->op == OP_LET || node->op == OP_EVALUATE ? node->args[0] : node;
    if ((call != node || node->op == OP_LAUNCH) && has_view_operand(scope, call)) {
        if (call->op == OP_PREFETCH)
            return ir_nothing(lowerer->run->ir);
        if (node_calls(call) && call->callee->body)
            return lower_call(lowerer, node, call);
    }
    bool is_access = node_is_element(node) || node->op == OP_ADDRESS;
    const Window *window = is_access ? map_get(&scope->windows, node->args[0]->var) : NULL;
    return window ? lower_access(lowerer, node, window) : node;
}

static void refuse(const Lowerer *lowerer, const Node *user)
{
    Diagnostics *diagnostics = lowerer->run->diagnostics;
    const Node *const *view = user->args;
    while (!is_view_in(lowerer->scope, *view))
        view++;
    const char *name = view_buffer(*view)->name;
    if (op_info(user->op).signature || (node_calls(user) && !user->callee->body))
        diagnose(diagnostics, SEVERITY_ERROR, user->span,
                 "'%s' is given a view by a caller, which %s cannot take", name,
                 node_calls(user) ? "an extern" : op_info(user->op).spelling);
    else
        diagnose(diagnostics, SEVERITY_ERROR, user->span,
                 "under a vector condition, this use of a view of '%s' needs a 'let' for each "
                 "call or reducer",
                 name);
}

static bool lower_scope(Lowerer *lowerer, const Scope *scope)
{
    const PassRun *run = lowerer->run;
    size_t errors = run->diagnostics->errors;
    lowerer->scope = scope;
    scope->function->body = rewrite_upward(run->ir, scope->function->body, lower_node, lowerer);
    const Node *user = node_find(scope->function->body, has_view_operand, scope);
    if (user && run->diagnostics->errors == errors)
        refuse(lowerer, user);
    return run->diagnostics->errors == errors;
}

static bool note_view(void *found, const Node *node)
{
    *(bool *)found |= op_is_view(node->op);
    return node_has(node, EFFECT_OPAQUE);
}

static void finish_lower_views(const PassRun *run)
{
    Arena *arena = run->ir->arena;
    Lowerer lowerer = {.run = run};
    VEC_EACH(each, &run->ir->functions) {
        Function *function = *each;
        bool has_view = false;
        map_put(arena, &lowerer.bodies, function, function->body);
        if (function->body)
            walk(function->body, note_view, &has_view);
        if (!has_view)
            continue;
        function->body = pass_sequence.run(run, function);
        Scope scope = {function, function, .shapes = collect_shapes(arena, function)};
        VEC_PUSH(arena, &lowerer.scopes, arena_copy(arena, &scope, 1, sizeof scope));
    }
    /* Each copy joins the list. */
    for (size_t i = 0; i < lowerer.scopes.count; i++)
        if (!lower_scope(&lowerer, lowerer.scopes.items[i]))
            return;
}

const Pass pass_lower_views = {
    .name = "lower-views",
    .summary = "pass whole buffers, in place of views, to copies of the callees; always second",
    .finish = finish_lower_views,
};
