/* Makes the copy of a callee that takes, for each view, the whole buffer and where the view lies.
 * The callee's sizes become scalar parameters, or constants. Calls that look alike share a copy. */
#include "transform/views/views.h"

#include "transform/fold.h"

#include <inttypes.h>

enum {
    MAX_COPIES = 2000
};

typedef struct Copier {
    Lowerer *lowerer;
    Module *ir;
    const Node *call;
    bool recurses;          /* and so could make new constants without end */
    Text key;               /* the same for calls that can share a copy */
    NodeList passed, added; /* the further arguments, and their parameters */
} Copier;

/* What stands in the copy for one of the caller's values. */
static const Node *pass_value(Copier *copier, const char *name, const Node *value)
{
    Module *ir = copier->ir;
    size_t at = 0;
    while (at < copier->passed.count && !node_equal(copier->passed.items[at], value))
        at++;
    if (at == copier->passed.count) {
        VEC_PUSH(ir->arena, &copier->passed, value);
        ir_add_index_param(ir, &copier->added, name);
    }
    text_printf(&copier->key, " $%zu", at);
    return ir_ref(ir, copier->added.items[at]->var);
}

/* Constants and products stay in sight, so that a reshape which only splits is known as one. */
static const Node *pass_size(Copier *copier, const char *name, const Node *value)
{
    int64_t constant;
    value = fold_tree(copier->ir, value);
    if (value->op == OP_MUL && !copier->recurses) {
        text_add(&copier->key, " *");
        const Node *left = pass_size(copier, name, value->args[0]);
        return ir_binary(copier->ir, OP_MUL, left, pass_size(copier, name, value->args[1]));
    }
    if (!node_is_int(value, &constant) || (copier->recurses && constant != 0))
        return pass_value(copier, name, value);
    text_printf(&copier->key, " %" PRId64, constant);
    return value;
}

static const Node *pass_start(Copier *copier, const Node *start, bool is_point)
{
    return (node_is(start, 0) && !is_point ? pass_size : pass_value)(copier, "start", start);
}

static void pass_box(Copier *copier, Box *box)
{
    for (unsigned d = 0; d < box->rank; d++) {
        text_add(&copier->key, box->is_point[d] ? " point" : " range");
        box->whole[d] = pass_size(copier, "whole", box->whole[d]);
        box->start[d] = pass_start(copier, box->start[d], box->is_point[d]);
    }
}

/* It is `inout` if it is written at all, since what lies outside the view must stay. */
static const Node *pass_buffer(Copier *copier, const Node *buffer, const Var *param, bool writes)
{
    Module *ir = copier->ir;
    const Node *layout[2 * MAX_RANK];
    for (size_t i = 0; i < buffer->count; i++)
        layout[i] = pass_size(copier, "whole", buffer->args[i]);
    const Var *whole = ir_buffer(ir, param->name, param->type.kind, writes ? ROLE_INOUT : ROLE_IN,
                                 buffer->var->rank);
    return ir_param(ir, whole, buffer->count, layout);
}

static void pass_window(Copier *copier, Window *window)
{
    text_add(&copier->key, " box");
    pass_box(copier, &window->box);
    if (!window->is_reshaped)
        return;
    text_add(&copier->key, " reshaped");
    for (unsigned d = 0; d < box_kept(&window->box); d++)
        window->extents[d] = pass_size(copier, "extent", window->extents[d]);
    window->offset = pass_start(copier, window->offset, false);
    pass_box(copier, &window->inner);
}

/* A buffer that the call writes may be passed only once, so all views of it share a parameter: that
 * of the argument which this gives. It gives -1 for an argument that stays as it is. */
static int find_carrier(const Copier *copier, const Window *windows, size_t position, bool *writes)
{
    const Node *call = copier->call;
    const Scope *scope = copier->lowerer->scope;
    int first = -1;
    bool has_view = *writes = false;
    for (size_t i = call->callee->params.count; i-- > 0 && windows[position].buffer;) {
        if (windows[i].buffer != windows[position].buffer)
            continue;
        first = (int)i;
        has_view |= is_view_in(scope, call->args[i]);
        *writes |= var_is_writable(call->callee->params.items[i]->var);
    }
    if (*writes && has_view)
        return first;
    return is_view_in(scope, call->args[position]) ? (int)position : -1;
}

/* A script runs first, since it was written for the callee's own shapes and subscripts. */
static Function prepare_source(const Lowerer *lowerer, const Function *callee)
{
    const PassRun *run = lowerer->run;
    Function source = *callee;
    source.body = map_get(&lowerer->bodies, callee);
    source.body = pass_sequence.run(run, &source);
    if (!source.script)
        return source;
    source.script = arena_copy(run->ir->arena, source.script, 1, sizeof *source.script);
    source.body = pass_check_subscripts.run(run, &source);
    source.body = pass_schedule.run(run, &source);
    source.script->is_started = true;
    return source;
}

/* `windows` are the copy's own, and have no buffer where the parameter stays as it is. */
static const Function *make_copy(Copier *copier, const NodeList *sizes, const Window *windows)
{
    Module *ir = copier->ir;
    Lowerer *lowerer = copier->lowerer;
    const Function *callee = copier->call->callee;
    Function source = prepare_source(lowerer, callee);
    Function *copy = ir_clone_function(ir, &source, &(Map){0});
    Map values = {0};
    for (size_t i = 0; i < sizes->count; i++)
        map_put(ir->arena, &values, copy->sizes.items[i], sizes->items[i]);
    copy->sizes.count = 0;
    copy->body = ir_replace(ir, copy->body, &values);
    VEC_EACH(param, &copy->params)
        *param = ir_replace(ir, *param, &values);

    Scope *scope = ARENA_NEW(ir->arena, Scope, 1);
    *scope = (Scope){copy, callee, lowerer->scope, .shapes = collect_shapes(ir->arena, copy)};
    NodeList params = {0};
    NodeList body = {0};
    Map declared = {0};
    for (size_t i = 0; i < copy->params.count; i++) {
        const Node *param = copy->params.items[i];
        if (windows[i].buffer) {
            /* The caller has seen to this. It lets the checks against the whole buffer be
             * proved. */
            const char *message =
                arena_printf(ir->arena, "the view '%s' is outside its buffer", param->var->name);
            ir_emit(ir, &body,
                    ir_assert(ir, window_fits(ir, &windows[i], param), message, 0, NULL));
            map_put(ir->arena, &scope->windows, param->var, &windows[i]);
            param = windows[i].buffer;
        }
        if (++*map_counter(ir->arena, &declared, param) == 1)
            VEC_PUSH(ir->arena, &params, param);
    }
    VEC_EACH(param, &copier->added)
        VEC_PUSH(ir->arena, &params, *param);
    ir_emit(ir, &body, copy->body);
    copy->params = params;
    copy->body = ir_block_of(ir, &body);
    copy->name = arena_printf(ir->arena, "%s_view", callee->name);
    copy->is_internal = true;
    module_insert(ir, copy, callee);
    VEC_PUSH(ir->arena, &lowerer->scopes, scope);
    return copy;
}

static bool is_within(const Scope *scope, const Function *callee)
{
    return scope && (scope->source == callee || is_within(scope->caller, callee));
}

/* Fills `inside` with the copy's windows, and gives what is passed for the callee's parameters. */
static NodeList pass_arguments(Copier *copier, const Window *windows, const Map *values,
                               Window *inside)
{
    Module *ir = copier->ir;
    const Node *call = copier->call;
    NodeList args = {0};
    for (size_t i = 0; i < call->callee->params.count; i++) {
        const Var *param = call->callee->params.items[i]->var;
        bool writes;
        int carrier = find_carrier(copier, windows, i, &writes);
        text_printf(&copier->key, "; %d%s", carrier, writes ? " written" : "");
        if (carrier < 0) {
            VEC_PUSH(ir->arena, &args,
                     type_is_vector(call->args[i]->type) ? call->args[i] : map_get(values, param));
            continue;
        }
        inside[i] = windows[i];
        if ((size_t)carrier == i) {
            inside[i].buffer = pass_buffer(copier, windows[i].buffer, param, writes);
            VEC_PUSH(ir->arena, &args, ir_ref(ir, windows[i].buffer->var));
        }
        inside[i].buffer = inside[carrier].buffer;
        pass_window(copier, &inside[i]);
    }
    return args;
}

const Node *call_copy_for(Lowerer *lowerer, const Node *call, const Window *windows,
                          const Map *values)
{
    Module *ir = lowerer->run->ir;
    const Function *callee = call->callee;
    Copier copier = {lowerer, ir, call, is_within(lowerer->scope, callee), .key.arena = ir->arena};
    text_add(&copier.key, callee->name);
    NodeList sizes = {0};
    VEC_EACH(size, &callee->sizes)
        VEC_PUSH(ir->arena, &sizes, pass_size(&copier, (*size)->name, map_get(values, *size)));
    Window *inside = ARENA_NEW(ir->arena, Window, callee->params.count);
    NodeList args = pass_arguments(&copier, windows, values, inside);
    VEC_EACH(value, &copier.passed)
        VEC_PUSH(ir->arena, &args, *value);
    if (args.count > MAX_PARAMETERS || lowerer->copies.count >= MAX_COPIES) {
        diagnose(lowerer->run->diagnostics, SEVERITY_ERROR, call->span,
                 "passing these views takes more than %d parameters, or %d copies of functions",
                 MAX_PARAMETERS, MAX_COPIES);
        return NULL;
    }
    if (call->op == OP_LAUNCH)
        VEC_PUSH(ir->arena, &args, node_last(call));

    Node head = {.op = call->op, .type = call->type};
    head.callee = map_get_name(&lowerer->copies, text_string(&copier.key));
    if (!head.callee)
        head.callee = make_copy(&copier, &sizes, inside);
    map_put_name(ir->arena, &lowerer->copies, text_string(&copier.key), head.callee);
    ir->span = call->span;
    return ir_node(ir, &head, args.count, args.items);
}
