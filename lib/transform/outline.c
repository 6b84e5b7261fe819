#include "transform/outline.h"

#include "analysis/access.h"
#include "ir/typing.h"

/* The variables that the body uses, and those in the shapes of its buffers. */
static NodeList find_arguments(Module *ir, const Node *body, const Map *shapes)
{
    NodeList used = collect_free_variables(ir, body);
    for (size_t i = 0, count = used.count; i < count; i++) {
        const Node *shape =
            used.items[i]->op == OP_BUFFER ? map_get(shapes, used.items[i]->var) : NULL;
        for (size_t d = 0; shape && d < shape->count; d++)
            VEC_PUSH(ir->arena, &used, shape->args[d]);
    }
    return collect_free_variables(ir, ir_bundle(ir, used.count, used.items));
}

const Node *outline_kernel(Module *ir, Function draft, const Node *grid, const Function *host,
                           const Map *shapes, size_t room)
{
    const Node *body = draft.body;
    ir->span = draft.span;
    NodeList args = find_arguments(ir, body, shapes);
    Function *kernel = arena_copy(ir->arena, &draft, 1, sizeof draft);
    kernel->kind = FUNCTION_KERNEL;
    kernel->is_outlined = true;
    kernel->result = TYPE_VOID;
    Map written = {0};
    AccessList accesses = collect_accesses(ir->arena, body);
    VEC_EACH(access, &accesses)
        if (access->writes)
            map_put(ir->arena, &written, access->buffer, access);
    Map renamed = {0};
    VEC_EACH(argument, &args) {
        const Var *var = (*argument)->var;
        VarRole role = map_get(&written, var) ? ROLE_INOUT : ROLE_IN;
        const Var *param = var_is_buffer(var)
                               ? ir_buffer(ir, var->name, var->type.kind, role, var->rank)
                               : ir_var(ir, var->name, var->type, ROLE_VALUE);
        map_put(ir->arena, &renamed, var, ir_ref(ir, param));
    }
    size_t passed = 0;
    VEC_EACH(argument, &args) {
        const Node *shape =
            (*argument)->op == OP_BUFFER ? map_get(shapes, (*argument)->var) : *argument;
        const Node *extents[2 * MAX_RANK];
        for (size_t d = 0; d < shape->count; d++)
            extents[d] = ir_clone(ir, shape->args[d], &renamed);
        const Node *name = map_get(&renamed, (*argument)->var);
        const Node *param = ir_param(ir, name->var, shape->count, extents);
        passed += 1 + declaration_has_strides(param);
        if (typing_check(ir->arena, param).message || args.count > MAX_PARAMETERS || passed > room)
            return NULL;
        VEC_PUSH(ir->arena, &kernel->params, param);
    }
    kernel->body = ir_clone(ir, body, &renamed);
    module_insert(ir, kernel, host);
    VEC_PUSH(ir->arena, &args, grid);
    return ir_node(ir, &(Node){.op = OP_LAUNCH, .type = TYPE_VOID, .callee = kernel}, args.count,
                   args.items);
}
