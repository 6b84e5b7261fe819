/* Makes each part of a fused kernel see the range that it was written for, by writing its builtins
 * in terms of the launch's own. A callee that would see a change is cloned. */
#include "transform/remap.h"

#include "transform/inline.h"
#include "transform/jumps.h"
#include "transform/mapping.h"

/* A pair of ranges, with the clones made for it. */
typedef struct Remapping {
    const Node *part; /* with no body */
    NodeList inputs;  /* the variables in its ranges, which a clone takes as parameters */
    Map clones;       /* for each callee; itself if it needs none */
} Remapping;

/* A part's body, or a clone's. */
typedef struct Scope {
    Module *ir;
    const Function *kernel;
    Remapping *remapping;
    const NodeList *inputs; /* what stands for the remapping's inputs here */
    Place whole;
    Mapped mapped;
    NodeList prologue;
} Scope;

static Scope enter(Module *ir, const Function *kernel, Remapping *remapping, const Node *part,
                   const NodeList *inputs)
{
    Scope scope = {ir, kernel, remapping, inputs, .whole = place_in(ir, part->args[1])};
    for (unsigned d = 0; d < scope.whole.rank; d++) {
        place_row(&scope.whole, OP_GLOBAL_ID)[d] = ir_ask(ir, OP_GLOBAL_ID, d);
        place_row(&scope.whole, OP_LOCAL_ID)[d] = ir_ask(ir, OP_LOCAL_ID, d);
        place_row(&scope.whole, OP_GROUP_ID)[d] = ir_ask(ir, OP_GROUP_ID, d);
    }
    scope.mapped = map_part(ir, part, &scope.whole);
    return scope;
}

static bool changes(const Scope *scope, Op builtin, unsigned dimension)
{
    const Node *question = ir_ask(scope->ir, builtin, dimension);
    return !node_equal(place_answer(scope->ir, &scope->mapped.place, question),
                       place_answer(scope->ir, &scope->whole, question));
}

/* An answer with arithmetic in it is worked out once, at the top, so no loop repeats a division. */
static const Node *remap_builtin(Scope *scope, const Node *builtin)
{
    int64_t constant;
    bool is_constant = node_is_int(builtin->args[0], &constant);
    bool changed = false;
    for (unsigned d = 0; d < MAX_GRID_RANK; d++) {
        if ((is_constant && constant != d) || !changes(scope, builtin->op, d))
            continue;
        changed = true;
        const Node **answer = &place_row(&scope->mapped.place, builtin->op)[d];
        if (d < scope->mapped.place.rank)
            *answer = ir_bind(scope->ir, &scope->prologue, op_info(builtin->op).spelling, *answer);
    }
    return changed ? place_answer(scope->ir, &scope->mapped.place, builtin) : builtin;
}

static const Function *remap_callee(const Scope *scope, const Function *callee);

static const Node *remap_node(void *context, const Node *node)
{
    Scope *scope = context;
    if (op_asks_dimension(node->op))
        return remap_builtin(scope, node);
    const Function *callee = node->op == OP_CALL ? remap_callee(scope, node->callee) : NULL;
    if (!callee || callee == node->callee)
        return node;
    NodeList args = {0};
    size_t count = node->callee->params.count;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(scope->ir->arena, &args, node->args[i]);
    VEC_EACH(input, scope->inputs)
        VEC_PUSH(scope->ir->arena, &args, *input);
    for (size_t i = count; i < node->count; i++)
        VEC_PUSH(scope->ir->arena, &args, node->args[i]);
    return ir_with_callee(scope->ir, node, callee, args.count, args.items);
}

static const Function *remap_callee(const Scope *scope, const Function *callee)
{
    Module *ir = scope->ir;
    Remapping *remapping = scope->remapping;
    const Function *known = map_get(&remapping->clones, callee);
    if (known || !callee->body)
        return known ? known : callee;
    Map renamed = {0};
    Function *clone = ir_clone_function(ir, callee, &renamed);
    NodeList inputs = {0};
    VEC_EACH(input, &remapping->inputs) {
        const Node *param = ir_clone(ir, ir_param(ir, (*input)->var, 0, NULL), &renamed);
        VEC_PUSH(ir->arena, &clone->params, param);
        VEC_PUSH(ir->arena, &inputs, ir_ref(ir, param->var));
    }
    Scope inner =
        enter(ir, scope->kernel, remapping, ir_clone(ir, remapping->part, &renamed), &inputs);
    const Node *body = rewrite_upward(ir, clone->body, remap_node, &inner);
    bool differs = body != clone->body;
    if (differs) {
        clone->body = ir_block(ir, NODES(ir_block_of(ir, &inner.prologue), body));
        clone->name = arena_printf(ir->arena, "%s_remapped", callee->name);
        module_insert(ir, clone, scope->kernel);
    }
    map_put(ir->arena, &remapping->clones, callee, differs ? clone : callee);
    return differs ? clone : callee;
}

static Remapping *find_remapping(Module *ir, Map *remappings, const Node *part)
{
    part = ir_with_arg(ir, part, 2, ir_nothing(ir));
    Remapping *remapping = node_map_get(remappings, part);
    if (!remapping) {
        remapping = ARENA_NEW(ir->arena, Remapping, 1);
        *remapping = (Remapping){.part = part, .inputs = collect_free_variables(ir, part)};
        node_map_put(ir->arena, remappings, part, remapping);
    }
    return remapping;
}

static const Node *remap_part(Module *ir, const Function *kernel, Map *remappings, const Node *part)
{
    ir->span = part->span;
    Remapping *remapping = find_remapping(ir, remappings, part);
    Scope scope = enter(ir, kernel, remapping, part, &remapping->inputs);
    const Node *body =
        rewrite_upward(ir, remove_jumps(ir, part->args[2], OP_RETURN, NULL), remap_node, &scope);
    ir->span = part->span;
    body = ir_block(ir, NODES(ir_block_of(ir, &scope.prologue), body));
    const Node *inside = scope.mapped.inside;
    return node_is(inside, true) ? body : ir_if(ir, inside, body, NULL);
}

const Node *remap_kernel(const PassRun *run, const Function *kernel)
{
    if (kernel->kind != FUNCTION_KERNEL || !node_find_op(kernel->body, OP_PART))
        return kernel->body;
    Map remappings = {0};
    NodeList out = {0};
    EACH_OPERAND(statement, kernel->body)
        ir_emit(run->ir, &out,
                (*statement)->op == OP_PART ? remap_part(run->ir, kernel, &remappings, *statement)
                                            : *statement);
    return ir_block_of(run->ir, &out);
}

const Node *whole_kernel_body(const PassRun *run, const Function *kernel)
{
    Function whole = *kernel;
    whole.body = inline_all(run, kernel, kernel->body);
    return whole.body ? remap_kernel(run, &whole) : NULL;
}

const Pass pass_remap = {
    .name = "remap",
    .summary = "write the builtins of a fused kernel's parts in terms of its launch",
    .run = remap_kernel,
};
