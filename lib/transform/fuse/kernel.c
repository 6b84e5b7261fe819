/* Writes the fused kernel. Its parameters are the host's variables that the pieces use, so an
 * argument that several launches share is passed once, and a constant not at all. */
#include "transform/fuse/fuse.h"

#include "ir/typing.h"

static const Node *join_pieces(const Fusion *fusion, const NodeList *prologue)
{
    Module *ir = fusion->facts->ir;
    NodeList body = {0};
    ir_emit(ir, &body, ir_block_of(ir, prologue));
    for (size_t i = 0; i < fusion->count; i++) {
        ir->span = fusion->pieces[i].launch->span;
        if (fusion->barrier_before[i])
            ir_emit(ir, &body, ir_make(ir, OP_BARRIER, TYPE_VOID, 0, NULL));
        ir_emit(ir, &body, piece_as_part(fusion, i, fusion->pieces[i].body));
    }
    return ir_block_of(ir, &body);
}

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
    return collect_free_variables(ir, ir_make(ir, OP_VIEW, TYPE_VOID, used.count, used.items));
}

static unsigned common_subgroup_size(const Fusion *fusion)
{
    unsigned size = 0;
    for (const Piece *piece = fusion->pieces; piece < fusion->pieces + fusion->count; piece++) {
        if (piece->traits & TRAIT_SUBGROUPS)
            return piece->launch->callee->subgroup_size;
        size = size ? size : piece->launch->callee->subgroup_size;
    }
    return size;
}

const Node *emit_fused(const Fusion *fusion, const NodeList *prologue, const Function *host,
                       const Map *shapes)
{
    Module *ir = fusion->facts->ir;
    const Node *first = fusion->pieces[0].launch;
    const Node *body = join_pieces(fusion, prologue);
    ir->span = first->span;
    NodeList args = find_arguments(ir, body, shapes);
    Function *kernel = ARENA_NEW(ir->arena, Function, 1);
    *kernel = (Function){.name = arena_printf(ir->arena, "fused_%s", first->callee->name),
                         .kind = FUNCTION_KERNEL,
                         .span = first->span,
                         .result = TYPE_VOID,
                         .subgroup_size = common_subgroup_size(fusion),
                         .is_esimd = first->callee->is_esimd};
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
                               : ir_var_like(ir, var);
        map_put(ir->arena, &renamed, var, ir_ref(ir, param));
    }
    VEC_EACH(argument, &args) {
        const Node *shape =
            (*argument)->op == OP_BUFFER ? map_get(shapes, (*argument)->var) : *argument;
        const Node *extents[2 * MAX_RANK];
        for (size_t d = 0; d < shape->count; d++)
            extents[d] = ir_clone(ir, shape->args[d], &renamed);
        const Node *name = map_get(&renamed, (*argument)->var);
        const Node *param =
            ir_node(ir, &(Node){.op = OP_PARAM, .type = TYPE_VOID, .var = name->var}, shape->count,
                    extents);
        if (typing_check(ir->arena, param).message || args.count > MAX_PARAMETERS)
            return NULL;
        VEC_PUSH(ir->arena, &kernel->params, param);
    }
    kernel->body = ir_clone(ir, body, &renamed);
    module_insert(ir, kernel, host);
    VEC_PUSH(ir->arena, &args, fusion->grid);
    return ir_node(ir, &(Node){.op = OP_LAUNCH, .type = TYPE_VOID, .callee = kernel}, args.count,
                   args.items);
}
