/* Replaces each launch with loops in its host, so that no back end needs to know of kernels. */
#include "transform/launch/launch.h"

#include "ir/device.h"
#include "transform/bind_call.h"
#include "transform/inline.h"
#include "transform/jumps.h"
#include "transform/remap.h"

/* With no part, no call to a `func` and no `return`. NULL after an error. */
static const Node *plain_body(const PassRun *run, const Function *kernel)
{
    const Node *body = whole_kernel_body(run, kernel);
    if (body && node_find_op(body, OP_INVOKE))
        body = inline_all(run, kernel, expand_invokes(run->ir, body));
    return body ? remove_jumps(run->ir, body, OP_RETURN, NULL) : NULL;
}

static const Node *new_id(Module *ir, const char *stem, unsigned dimension)
{
    const char *name = arena_printf(ir->arena, "%s%u", stem, dimension);
    return ir_ref(ir, ir_var(ir, name, TYPE_INDEX, ROLE_VALUE));
}

/* Work-items that cannot tell their groups each get one of their own. */
static void lay_out(Launch *launch, const Node *grid, bool sees_groups, NodeList *out)
{
    Module *ir = launch->ir;
    unsigned rank = grid->choice;
    if (!sees_groups)
        grid = ir_grid(ir, rank, grid->args, NULL, grid->args + 2 * (size_t)rank);
    Place *place = &launch->place;
    *place = place_in(ir, grid);
    for (unsigned d = 0; d < rank; d++) {
        const Node *size = grid_local(grid, d);
        const Node *group = new_id(ir, sees_groups ? "group" : "id", d);
        const Node *local = node_is(size, 1) ? ir_index(ir, 0) : new_id(ir, "item", d);
        const Node *first = index_add(ir, grid_offset(grid, d), index_mul(ir, group, size));
        place_row(place, OP_NUM_GROUPS)[d] = ir_bind(ir, out, "groups", grid_groups(ir, grid, d));
        place_row(place, OP_GROUP_ID)[d] = group;
        place_row(place, OP_LOCAL_ID)[d] = local;
        place_row(place, OP_GLOBAL_ID)[d] = index_add(ir, first, local);
    }
    const Node *const *sizes = place_row(place, OP_LOCAL_SIZE);
    launch->items = ir_bind(ir, out, "items", index_product(ir, rank, sizes));
    launch->item = index_linearize(ir, rank, place_row(place, OP_LOCAL_ID), sizes);
}

typedef struct Answerer {
    Launch *launch;
    Map aliases;
} Answerer;

/* A `let` that only renames an id or a size goes, so that later steps see which it is. */
static const Node *answer_builtin(void *context, const Node *node)
{
    Answerer *answerer = context;
    Module *ir = answerer->launch->ir;
    if (op_asks_dimension(node->op))
        return place_answer(ir, &answerer->launch->place, node);
    if (node->op == OP_VAR && map_get(&answerer->aliases, node->var))
        return ir_node(ir, map_get(&answerer->aliases, node->var), 0, NULL);
    if (node->op != OP_LET || node->var->role != ROLE_VALUE || node->args[0]->count > 0 ||
        !node_is_pure(node) || !type_is_index(node->var->type))
        return node;
    map_put(ir->arena, &answerer->aliases, node->var, node->args[0]);
    return ir_nothing(ir);
}

/* What is the same in the whole launch moves out, where shapes and the size of a chunk can use
 * it. */
static const Node *lift_constants(Launch *launch, const Node *body, NodeList *out)
{
    Module *ir = launch->ir;
    Map inner = collect_inner_names(launch, body, OP_GROUP_ID);
    NodeList kept = {0};
    EACH_OPERAND(at, body) {
        const Node *statement = *at;
        bool lifts = statement->op == OP_LET && statement->var->role == ROLE_VALUE &&
                     node_is_pure(statement) && !node_uses_any(statement, &inner);
        if (lifts)
            map_put(ir->arena, &inner, statement->var, NULL);
        ir_emit(ir, lifts ? out : &kept, statement);
    }
    return ir_block_of(ir, &kept);
}

static const Node *run_group(Launch *launch, const Node *body, unsigned traits)
{
    if (!(traits & TRAIT_COOPERATES))
        return loop_over_items(launch, body);
    const Node *records = node_find_op(body, OP_STACK_ALLOC);
    if (records)
        diagnose(launch->run->diagnostics, SEVERITY_ERROR, records->span,
                 "a kernel whose work-items cooperate cannot use stack_alloc");
    launch->marker = ir_var(launch->ir, "region", TYPE_INDEX, ROLE_VALUE);
    find_varying(launch, body);
    return connect_regions(launch, split_at_barriers(launch, body));
}

typedef struct Host {
    const PassRun *run;
    Map shapes;
} Host;

static const Node *lower_launch(void *context, const Node *statement)
{
    const Host *host = context;
    Module *ir = host->run->ir;
    const Node *body = statement->op == OP_LAUNCH ? plain_body(host->run, statement->callee) : NULL;
    if (!body)
        return statement;
    NodeList out = {0};
    Map values = {0};
    bind_call(ir, &host->shapes, launch_as_call(ir, statement), &out, &values);
    const Node *grid = grid_bind(ir, node_last(statement), &out);

    ir->span = statement->span;
    unsigned traits = traits_of(&(Map){0}, body);
    Launch launch = {.run = host->run, .ir = ir};
    NodeList run = {0};
    lay_out(&launch, grid, traits & TRAIT_SEES_GROUPS, &run);
    body = ir_clone(ir, body, &values);
    if (traits & TRAIT_SUBGROUPS)
        body = expand_subgroups(&launch, body, kernel_subgroup_size(statement->callee));
    body = rewrite_upward(ir, body, answer_builtin, &(Answerer){.launch = &launch});
    body = lift_constants(&launch, body, &run);
    const Node *group = run_group(&launch, body, traits);

    ir->span = statement->span;
    ir_emit(ir, &run, loop_over_groups(&launch, body, group));
    const Node *is_filled = index_all_positive(ir, grid->choice, grid->args);
    ir_emit(ir, &out, ir_if(ir, is_filled, ir_block_of(ir, &run), NULL));
    return ir_block_of(ir, &out);
}

static const Node *run_lower_launches(const PassRun *run, const Function *function)
{
    if (!node_has(function->body, EFFECT_OPAQUE) || !node_find_op(function->body, OP_LAUNCH))
        return function->body;
    Function whole = *function;
    whole.body = expose_calls(run, function);
    Host host = {run, collect_shapes(run->ir->arena, &whole)};
    return rewrite_upward(run->ir, whole.body, lower_launch, &host);
}

static void remove_device_code(const PassRun *run)
{
    Module *ir = run->ir;
    Map traits = find_traits(ir);
    size_t kept = 0;
    VEC_EACH(function, &ir->functions)
        if ((*function)->kind != FUNCTION_KERNEL && !(map_count(&traits, *function) & TRAIT_ASKS))
            ir->functions.items[kept++] = *function;
    ir->functions.count = kept;
}

const Pass pass_lower_launches = {
    .name = "lower-launches",
    .summary = "replace launches with loops over work-groups and work-items",
    .run = run_lower_launches,
    .finish = remove_device_code,
};
