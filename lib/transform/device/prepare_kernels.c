/* Leaves kernels and launches that mean on a device what they mean in the language.
 *
 * A device has no pointers that may point anywhere, and its ids depend on the kernel's rank, so
 * only calls that pass values and ask nothing stay. It may begin a sub-group at each row of a
 * work-group, and its offsets have no sign and may have 32 bits: such a launch gets a simpler
 * range, and a kernel that works out the ids of the one that was written. */
#include "analysis/prove.h"
#include "ir/arith.h"
#include "ir/device.h"
#include "ir/device_module.h"
#include "transform/inline.h"
#include "transform/mapping.h"

typedef struct Callees {
    Arena *arena;
    Map verdicts; /* counters: 1 to inline, 2 to keep */
} Callees;

static bool stays_a_call(void *context, const Function *callee);

static bool needs_its_kernel(const void *context, const Node *node)
{
    if (node->op == OP_CALL)
        return node->callee->body && !stays_a_call((void *)context, node->callee);
    return node->op == OP_ALLOC || (node->count == 0 && traits_of(&(Map){0}, node)) ||
           op_asks_dimension(node->op) || op_is_collective(node->op) || node->op == OP_INVOKE;
}

static bool stays_a_call(void *context, const Function *callee)
{
    Callees *callees = context;
    if (map_count(&callees->verdicts, callee))
        return map_count(&callees->verdicts, callee) == 2;
    *map_counter(callees->arena, &callees->verdicts, callee) = 2;
    bool stays =
        callee->result.lanes <= WIDEST_SPMD_VECTOR && callee->params.count <= MOST_SPIRV_PARAMETERS;
    VEC_EACH(param, &callee->params)
        stays &= !var_is_buffer((*param)->var) && (*param)->var->type.lanes <= WIDEST_SPMD_VECTOR;
    stays = stays && !node_find(callee->body, needs_its_kernel, callees);
    *map_counter(callees->arena, &callees->verdicts, callee) = 1 + stays;
    return stays;
}

typedef struct Host {
    const PassRun *run;
    const Function *function;
    Facts *facts;
} Host;

static bool tears_subgroups(const Node *launch)
{
    const Node *grid = node_last(launch);
    unsigned last = grid->choice - 1U;
    bool has_rows = false;
    for (unsigned d = 0; d < last; d++)
        has_rows |= !node_is(grid_local(grid, d), 1);
    int64_t width;
    bool fills_them = node_is_int(grid_local(grid, last), &width) &&
                      width % device_subgroup_size(launch->callee) == 0;
    return has_rows && !fills_them &&
           (traits_of(&(Map){0}, launch->callee->body) & TRAIT_SUBGROUPS);
}

/* ESIMD code is not told the offset at all. */
static bool has_odd_offset(const Host *host, const Node *launch)
{
    Module *ir = host->run->ir;
    const Node *grid = node_last(launch);
    const Node *greatest = ir_index(ir, launch->callee->is_esimd ? 0 : INT32_MAX);
    for (unsigned d = 0; d < grid->choice; d++)
        if (!prove_comparison(host->facts, OP_GE, grid_offset(grid, d), ir_index(ir, 0)) ||
            !prove_comparison(host->facts, OP_LE, grid_offset(grid, d), greatest))
            return true;
    return false;
}

/* The grid as the kernel sees it, which gains a parameter for each value from `first` on. */
static const Node *pass_grid(Module *ir, Function *kernel, const Node *grid, size_t first,
                             NodeList *args)
{
    static const char *const names[] = {"global", "local", "offset"};
    for (size_t i = first; i < grid->count; i++) {
        if (grid->args[i]->op == OP_CONST)
            continue;
        const char *name =
            arena_printf(ir->arena, "%s%zu", names[i / grid->choice], i % grid->choice);
        VEC_PUSH(ir->arena, args, grid->args[i]);
        grid = ir_with_arg(ir, grid, i, ir_add_index_param(ir, &kernel->params, name));
    }
    return grid;
}

/* A work-item's place in `grid`, when the launch has its work-groups in one row. */
static Place place_in_row(Module *ir, const Node *grid)
{
    Place own = place_in(ir, grid);
    Place row = place_as_asked(ir, 1);
    place_row(&row, OP_LOCAL_SIZE)[0] = index_product(ir, own.rank, place_row(&own, OP_LOCAL_SIZE));
    Node part = {.op = OP_PART, .choice = MAPPING_GROUPS, .type = TYPE_VOID};
    return map_part(ir, ir_node(ir, &part, NODES(grid, grid, ir_nothing(ir))), &row).place;
}

/* The same, when the launch has no offset. */
static Place place_with_offset(Module *ir, const Node *grid)
{
    Place place = place_as_asked(ir, grid->choice);
    for (unsigned d = 0; d < place.rank; d++) {
        const Node **id = &place_row(&place, OP_GLOBAL_ID)[d];
        *id = index_add(ir, *id, grid_offset(grid, d));
        place_row(&place, OP_GLOBAL_OFFSET)[d] = grid_offset(grid, d);
    }
    return place;
}

static const Node *simple_grid(Module *ir, const Node *grid, bool in_row)
{
    unsigned rank = grid->choice;
    if (!in_row)
        return ir_grid(ir, rank, grid->args, grid_has_local(grid) ? grid->args + rank : NULL, NULL);
    const Node *global = index_product(ir, rank, grid->args);
    const Node *local = index_product(ir, rank, grid->args + rank);
    return ir_grid(ir, 1, &global, &local, NULL);
}

static const Node *relaunch(const Host *host, const Node *launch, bool in_row)
{
    Module *ir = host->run->ir;
    NodeList out = {0};
    NodeList args = {0};
    for (size_t i = 0; i < launch->callee->params.count; i++)
        VEC_PUSH(ir->arena, &args, ir_bind(ir, &out, "argument", launch->args[i]));
    const Node *grid = grid_bind(ir, node_last(launch), &out);

    Function *kernel = ir_clone_function(ir, launch->callee, &(Map){0});
    module_insert(ir, kernel, host->function);
    const Node *own = pass_grid(ir, kernel, grid, in_row ? 0 : 2 * (size_t)grid->choice, &args);
    Place place = in_row ? place_in_row(ir, own) : place_with_offset(ir, own);
    kernel->body = place_answer_all(ir, &place, kernel->body);
    kernel->written_as = launch->callee;

    VEC_PUSH(ir->arena, &args, simple_grid(ir, grid, in_row));
    ir_emit(ir, &out, ir_with_callee(ir, launch, kernel, args.count, args.items));
    return ir_block_of(ir, &out);
}

static const Node *visit(void *context, const Node *node)
{
    Host *host = context;
    if (!node_has(node, EFFECT_OPAQUE) || !type_is_void(node->type))
        return node;
    if (node->op != OP_LAUNCH)
        return rewrite_with_facts(host->facts, node, visit, host);
    bool in_row = tears_subgroups(node);
    return in_row || has_odd_offset(host, node) ? relaunch(host, node, in_row) : node;
}

static const Node *run_prepare_kernels(const PassRun *run, const Function *function)
{
    if (function->kind == FUNCTION_KERNEL || function->is_esimd) {
        const Node *body =
            inline_unless(run, function, stays_a_call, &(Callees){.arena = run->ir->arena});
        return body ? body : function->body;
    }
    if (!node_find_op(function->body, OP_LAUNCH))
        return function->body;
    Host host = {run, function, facts_new(run->ir, function)};
    return visit(&host, function->body);
}

const Pass pass_prepare_kernels = {
    .name = "prepare-kernels",
    .summary = "inline the calls that a device cannot make, and simplify ranges that it cannot run",
    .run = run_prepare_kernels,
};
