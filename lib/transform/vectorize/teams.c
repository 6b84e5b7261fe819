/* Fits the work-groups of an elastic kernel to its rows. A short row gets a sub-group, with no
 * barrier and several rows in a work-group; a longer one gets as many members as it fills. The host
 * picks among these copies of the kernel by the row's length. */
#include "transform/vectorize/gpu.h"

#include "analysis/prove.h"
#include "transform/simplify.h"
#include "transform/team_size.h"

enum {
    PACKED_GROUP = 128, /* work-items, of several rows */
    LEAST_TEAM = 8      /* members, whose vectors fill a cache line of 128 bytes */
};

typedef struct Sizer {
    const PassRun *run;
    Module *ir;
    const Function *host;
    Map uses; /* how often the host names each buffer */
} Sizer;

/* What stands for a work-group's things, where it is one sub-group. */
typedef struct Packer {
    Module *ir;
    const Node *members;
    Map exchanges; /* a `var` for each buffer with an element for each sub-group */
} Packer;

static const Node *fix_size(void *context, const Node *node)
{
    const Packer *packer = context;
    return node->op == OP_LOCAL_SIZE ? packer->members : node;
}

/* The store of `if subgroup_local_id() == 0 { Partials[subgroup_id()] = partial; }`, or NULL. */
static const Node *exchange_in(const Node *node)
{
    const Node *store =
        node->op == OP_IF && node->args[1]->count == 1 ? node->args[1]->args[0] : node;
    return store != node && store->op == OP_STORE && node_find_op(store, OP_SUBGROUP_ID) ? store
                                                                                         : NULL;
}

static bool find_exchange(void *context, const Node *node)
{
    Packer *packer = context;
    const Var *buffer = exchange_in(node) ? exchange_in(node)->args[0]->var : NULL;
    if (buffer)
        map_put(packer->ir->arena, &packer->exchanges, buffer,
                ir_var(packer->ir, buffer->name, buffer->type, ROLE_MUTABLE));
    return true;
}

/* Every member has its sub-group's result already. */
static const Node *skip_exchange(void *context, const Node *node)
{
    const Packer *packer = context;
    Module *ir = packer->ir;
    const Node *access = exchange_in(node) ? exchange_in(node) : node;
    if (node->op == OP_NUM_SUBGROUPS)
        return ir_index(ir, 1);
    if (node->op != OP_ALLOC && node->op != OP_LOAD && access == node)
        return node;
    const Var *result =
        map_get(&packer->exchanges, node->op == OP_ALLOC ? node->var : access->args[0]->var);
    if (!result)
        return node;
    return node->op == OP_ALLOC  ? ir_let(ir, result, ir_const(ir, result->type, 0))
           : node->op == OP_LOAD ? ir_ref(ir, result)
                                 : ir_assign(ir, result, node_last(access));
}

/* Drops the body's own barriers that no writable buffer is used on both sides of, and its unused
 * buffers. */
static const Node *drop_barriers(Module *ir, const Node *body, const Map *private_rows)
{
    Map touched = {0};
    NodeList out = {0};
    for (size_t i = 0; i < body->count; i++) {
        const Node *statement = body->args[i];
        bool is_barrier = statement->op == OP_BARRIER;
        if (is_barrier || statement->op == OP_ALLOC) {
            const Node *later = ir_block(ir, body->count - i - 1, body->args + i + 1);
            if (is_barrier ? !node_uses_any(later, &touched) : !node_uses(later, statement->var))
                continue;
        }
        touched = is_barrier ? (Map){0} : touched;
        NodeList used = collect_free_variables(ir, statement);
        VEC_EACH(name, &used)
            if (var_is_writable((*name)->var) && !map_get(private_rows, (*name)->var))
                map_put(ir->arena, &touched, (*name)->var, *name);
        ir_emit(ir, &out, statement);
    }
    return ir_block_of(ir, &out);
}

/* Gives each sub-group the work of a work-group. The kernel gains the count of those, in each
 * dimension. */
static void pack_rows(Module *ir, Function *kernel, unsigned rank)
{
    ir->span = kernel->span;
    const Node *counts[MAX_GRID_RANK];
    for (unsigned d = 0; d < rank; d++)
        counts[d] = ir_add_index_param(ir, &kernel->params, "rows");
    NodeList out = {0};
    NodeList inner = {0};
    const Node *first =
        index_scale(ir, ir_ask(ir, OP_GROUP_ID, 0), PACKED_GROUP / kernel->subgroup_size);
    const Node *row =
        ir_bind(ir, &out, "row", index_add(ir, first, ir_ask_subgroup(ir, OP_SUBGROUP_ID)));
    Place place = place_as_asked(ir, rank);
    split_position(ir, rank, row, counts, place_row(&place, OP_GROUP_ID), &inner);
    place_row(&place, OP_LOCAL_ID)[rank - 1] = ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID);
    ir_emit(ir, &inner, place_answer_all(ir, &place, kernel->body));
    ir_emit(ir, &out,
            ir_if(ir, ir_binary(ir, OP_LT, row, index_product(ir, rank, counts)),
                  ir_block_of(ir, &inner), NULL));
    kernel->body = ir_block_of(ir, &out);
}

/* One launch, on its way. */
typedef struct Choice {
    const Sizer *sizer;
    const Node *launch;
    bool *is_scratch; /* of each argument */
    const Node *groups[MAX_GRID_RANK];
    const Node
        *filled; /* the members that the first copy would fill; NULL if the host cannot tell */
    const Node *wanted; /* a name for that */
    bool keeps_rows;
    PassRun run; /* which makes its remarks only once */
} Choice;

/* What the staging of a copy has found, in terms of the launch's arguments. */
static const Node *members_filled(const Choice *choice, const Function *kernel,
                                  const Staging *staging)
{
    Module *ir = choice->sizer->ir;
    Map values = {0};
    for (size_t i = 0; i < kernel->params.count; i++)
        map_put(ir->arena, &values, kernel->params.items[i]->var, choice->launch->args[i]);
    return simplify(facts_new(ir, choice->sizer->host), ir_clone(ir, staging->members, &values));
}

/* The host counts members for the first copy. Another may hold less of a row in each. */
static bool needs_more(const Choice *choice, const Function *kernel, const Staging *staging)
{
    if (!staging->fits || !staging->keeps_rows)
        return false;
    const Node *filled = members_filled(choice, kernel, staging);
    return !node_equal(filled, choice->filled) &&
           !prove_comparison(facts_new(choice->sizer->ir, choice->sizer->host), OP_LE, filled,
                             choice->filled);
}

/* A copy of the kernel with its loops staged. `members` is NULL if only the launch will tell. */
static Function *stage_copy(Choice *choice, const Node *members, bool is_packed, Staging *staging)
{
    Module *ir = choice->sizer->ir;
    Function *kernel = ir_clone_function(ir, choice->launch->callee, &(Map){0});
    kernel->is_elastic = false;
    Packer packer = {ir, .members = members};
    if (is_packed) {
        walk(kernel->body, find_exchange, &packer);
        kernel->body = rewrite_upward(ir, kernel->body, skip_exchange, &packer);
    }
    if (members)
        kernel->body =
            simplify(facts_new(ir, kernel), rewrite_upward(ir, kernel->body, fix_size, &packer));
    Map scratch = {0};
    for (size_t i = 0; i < kernel->params.count; i++)
        if (choice->is_scratch[i])
            map_put(ir->arena, &scratch, kernel->params.items[i]->var, kernel);
    staging->scratch = &scratch;
    staging->unit = is_packed ? 0 : kernel_subgroup_size(kernel);
    kernel->body = stage_kernel_loops(&choice->run, kernel, staging);
    kernel->body = drop_barriers(ir, kernel->body, &staging->private_rows);
    staging->scratch = NULL;
    choice->run.remarks = false;
    return needs_more(choice, kernel, staging)
               ? stage_copy(choice, members, is_packed, &(Staging){0})
               : kernel;
}

static const Node *launch_copy(const Choice *choice, Function *kernel, const Node *grid)
{
    Module *ir = choice->sizer->ir;
    const Node *launch = choice->launch;
    module_insert(ir, kernel, choice->sizer->host);
    NodeList args = {0};
    size_t count = launch->count - 1;
    for (size_t i = 0; i < kernel->params.count; i++)
        VEC_PUSH(ir->arena, &args, i < count ? launch->args[i] : choice->groups[i - count]);
    VEC_PUSH(ir->arena, &args, grid);
    return ir_with_callee(ir, launch, kernel, args.count, args.items);
}

/* NULL if the members need their work-group, or the kernel has no room for more parameters. */
static const Node *launch_packed(Choice *choice, unsigned size)
{
    Module *ir = choice->sizer->ir;
    Function *kernel =
        stage_copy(choice, ir_index(ir, size), true, &(Staging){.fits = choice->wanted != NULL});
    unsigned rank = node_last(choice->launch)->choice;
    if (find_meeting(kernel->body) || kernel->params.count + rank > MAX_PARAMETERS)
        return NULL;
    kernel->name = arena_printf(ir->arena, "%s_by%u", kernel->name, size);
    kernel->subgroup_size = size;
    pack_rows(ir, kernel, rank);
    ir->span = choice->launch->span;
    const Node *local = ir_index(ir, PACKED_GROUP);
    const Node *global =
        index_round_up(ir, index_scale(ir, index_product(ir, rank, choice->groups), size), local);
    return launch_copy(choice, kernel, ir_grid(ir, 1, &global, &local, NULL));
}

static const Node *launch_with(const Choice *choice, Function *kernel, const Node *members)
{
    Module *ir = choice->sizer->ir;
    ir->span = choice->launch->span;
    NodeList out = {0};
    members = ir_bind(ir, &out, "members", members);
    const Node *grid = node_last(choice->launch);
    unsigned last = grid->choice - 1U;
    grid = ir_with_arg(ir, grid, last, index_mul(ir, choice->groups[last], members));
    grid = ir_with_arg(ir, grid, grid->choice + last, members);
    ir_emit(ir, &out, launch_copy(choice, kernel, grid));
    return ir_block_of(ir, &out);
}

/* A work-group for each row. One that is too long for the registers has a kernel of its own, since
 * the loops for the excess would cost the others registers. */
static const Node *launch_whole(Choice *choice, Function *kernel)
{
    Module *ir = choice->sizer->ir;
    const Node *wanted = choice->wanted;
    if (!wanted)
        return launch_copy(choice, kernel, node_last(choice->launch));
    const Node *most = ir_index(ir, largest_team(choice->run.target));
    const Node *least = ir_index(ir, kernel_subgroup_size(kernel));
    const Node *members = ir_binary(ir, OP_MAX, index_round_up(ir, wanted, least), least);
    members = simplify(facts_new(ir, choice->sizer->host), ir_binary(ir, OP_MIN, members, most));
    if (wanted->op == OP_CONST) {
        Staging staging = {.fits = (int64_t)wanted->value <= (int64_t)most->value};
        return launch_with(choice, stage_copy(choice, members, false, &staging), members);
    }
    if (!choice->keeps_rows)
        return launch_with(choice, kernel, members);
    const Node *fitting =
        launch_with(choice, stage_copy(choice, NULL, false, &(Staging){.fits = true}), members);
    kernel = stage_copy(choice, most, false, &(Staging){0});
    kernel->name = arena_printf(ir->arena, "%s_long", kernel->name);
    return ir_if(ir, ir_binary(ir, OP_LE, wanted, most), fitting,
                 launch_with(choice, kernel, most));
}

/* The launches for teams of `size` members and more. */
static const Node *choose_from(Choice *choice, Function *whole, unsigned size)
{
    Module *ir = choice->sizer->ir;
    unsigned largest = kernel_subgroup_size(whole);
    const Node *grid = node_last(choice->launch);
    const Node *wanted = choice->wanted ? choice->wanted : grid_local(grid, grid->choice - 1U);
    bool is_known = wanted->op == OP_CONST;
    bool may_fit = is_known ? (int64_t)wanted->value <= size : choice->wanted != NULL;
    const Node *packed = may_fit ? launch_packed(choice, size) : NULL;
    if (packed && is_known)
        return packed;
    const Node *larger =
        size < largest ? choose_from(choice, whole, largest) : launch_whole(choice, whole);
    return packed ? ir_if(ir, ir_binary(ir, OP_LE, wanted, ir_index(ir, size)), packed, larger)
                  : larger;
}

/* A buffer of the launch's own block, which nothing else names, holds nothing before or after
 * it. */
static bool is_scratch(const Sizer *sizer, const Node *block, const Node *argument)
{
    EACH_OPERAND(statement, block)
        if ((*statement)->op == OP_ALLOC && argument->op == OP_BUFFER &&
            (*statement)->var == argument->var)
            return map_count(&sizer->uses, argument->var) == 1;
    return false;
}

static const Node *size_launch(const Sizer *sizer, const Node *block, const Node *launch)
{
    Module *ir = sizer->ir;
    Choice choice = {sizer, launch, ARENA_NEW(ir->arena, bool, launch->count), .run = *sizer->run};
    for (size_t i = 0; i + 1 < launch->count; i++)
        choice.is_scratch[i] = is_scratch(sizer, block, launch->args[i]);
    Staging staging = {0};
    Function *whole = stage_copy(&choice, NULL, false, &staging);
    ir->span = launch->span;
    NodeList out = {0};
    Facts *facts = facts_new(ir, sizer->host);
    choice.keeps_rows = staging.keeps_rows;
    if (staging.members) {
        choice.filled = members_filled(&choice, whole, &staging);
        choice.wanted = ir_bind(ir, &out, "filled", choice.filled);
    }
    const Node *grid = node_last(launch);
    for (unsigned d = 0; d < grid->choice; d++)
        choice.groups[d] = ir_bind(ir, &out, "rows", simplify(facts, grid_groups(ir, grid, d)));
    unsigned least = target_is_cuda(sizer->run->target) ? LEAST_TEAM : kernel_subgroup_size(whole);
    ir_emit(ir, &out, choose_from(&choice, whole, least));
    return ir_block_of(ir, &out);
}

static const Node *size_launches(void *context, const Node *block)
{
    const Sizer *sizer = context;
    if (block->op != OP_BLOCK || !node_has(block, EFFECT_OPAQUE))
        return block;
    NodeList out = {0};
    EACH_OPERAND(at, block)
        ir_emit(sizer->ir, &out,
                (*at)->op == OP_LAUNCH && (*at)->callee->is_elastic ? size_launch(sizer, block, *at)
                                                                    : *at);
    return ir_block_of(sizer->ir, &out);
}

void size_teams(const PassRun *run)
{
    Module *ir = run->ir;
    size_t count = ir->functions.count;
    Function **functions = arena_copy(ir->arena, ir->functions.items, count, sizeof(Function *));
    /* The copies take the elastic kernels' places, and their names. */
    ir->functions.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!functions[i]->is_elastic)
            VEC_PUSH(ir->arena, &ir->functions, functions[i]);
    bool has_work = ir->functions.count < count;
    for (size_t i = 0; i < count && has_work; i++) {
        if (functions[i]->kind != FUNCTION_HOST)
            continue;
        Sizer sizer = {run, ir, functions[i], count_buffer_uses(ir->arena, functions[i]->body)};
        functions[i]->body = rewrite_upward(ir, functions[i]->body, size_launches, &sizer);
    }
}
