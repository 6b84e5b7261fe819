/* Picks what gets aligned vectors in a kernel: its innermost loops, or in a kernel with none, the
 * work-items along the last dimension, of which each then does the work of several. */
#include "transform/vectorize/vectorize.h"

#include "ir/arith.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "transform/jumps.h"

/* A device picks a local size that divides the range, so a long one is made a multiple of this. */
enum {
    ROUND_RANGE = 64
};

typedef struct Stager {
    const PassRun *run;
    Facts *facts;
    Map shapes;
    Map ids; /* a variable for each builtin, since no fact can be about the builtin */
    NodeList prologue;
} Stager;

static const Node *name_id(void *context, const Node *node)
{
    Stager *stager = context;
    Module *ir = stager->run->ir;
    if (!op_asks_dimension(node->op) || node->args[0]->op != OP_CONST)
        return node;
    if (!node_map_get(&stager->ids, node))
        node_map_put(ir->arena, &stager->ids, node, ir_bind(ir, &stager->prologue, "id", node));
    return node_map_get(&stager->ids, node);
}

static Stager new_stager(const PassRun *run, const Function *kernel)
{
    return (Stager){run, facts_new(run->ir, kernel),
                    .shapes = collect_shapes(run->ir->arena, kernel)};
}

static bool is_member(const void *context, const Node *atom)
{
    const Stager *stager = context;
    VEC_EACH(let, &stager->prologue)
        if (atom->op == OP_VAR && (*let)->var == atom->var)
            return (*let)->args[0]->op == OP_LOCAL_ID;
    return false;
}

/* The loop as it was before it was dealt out among a work-group; NULL if that is hidden. */
static const Node *gather_dealt(const Stager *stager, const Node *loop, Share *share)
{
    Module *ir = stager->run->ir;
    const Node *range = loop->args[0];
    Poly start = facts_poly(stager->facts, range->args[0]);
    share->member = poly_find(&start, is_member, stager);
    share->members = range->args[2];
    if (!share->member)
        return NULL;
    Poly weight;
    Poly first;
    int64_t constant;
    poly_split(&start, share->member, &weight, &first);
    if (!poly_is_constant(&weight, &constant) || constant != 1 ||
        poly_find(&first, is_member, stager))
        return NULL;
    range = ir_with_args(ir, range, NODES(poly_build(ir, &first), range->args[1], ir_index(ir, 1)));
    return ir_loop_with(ir, ir_with_arg(ir, loop, 0, range), "independent", ir_bool(ir, true));
}

static const Node *stage_loop(void *context, const Node *node)
{
    Stager *stager = context;
    Module *ir = stager->run->ir;
    if (!node_has(node, EFFECT_LOOPS) ||
        (node->op == OP_IF && type_is_vector(node->args[0]->type)) ||
        (node->op == OP_FOR && (node->choice == LOOP_VECTORIZE || loop_attribute(node, "lanes"))))
        return node;
    if (node->op != OP_FOR || node_has(node->args[1], EFFECT_LOOPS) ||
        loop_attribute(node, "serial") || node_has(node->args[0], EFFECTS_VARY))
        return rewrite_with_facts(stager->facts, node, stage_loop, stager);
    Share share = {ir_index(ir, 0), ir_index(ir, 1), false};
    const Node *loop = loop_attribute(node, "dealt") ? gather_dealt(stager, node, &share) : node;
    if (!loop || !node_is(loop->args[0]->args[2], 1))
        return node;
    Alignment alignment = plan_alignment(stager->run, stager->facts, &stager->shapes, loop);
    if (!alignment.obstacle)
        return split_aligned(ir, loop, &alignment, share);
    if (stager->run->remarks)
        diagnose(stager->run->diagnostics, SEVERITY_REMARK, node->span,
                 "did not vectorize the loop over '%s': %s", node->args[0]->var->name,
                 alignment.obstacle);
    return node;
}

const Node *stage_kernel_loops(const PassRun *run, const Function *kernel)
{
    if (kernel->is_esimd || !node_has(kernel->body, EFFECT_LOOPS) ||
        node_find_op(kernel->body, OP_PART))
        return kernel->body;
    Stager stager = new_stager(run, kernel);
    const Node *named = rewrite_upward(run->ir, kernel->body, name_id, &stager);
    const Node *body = ir_block(run->ir, NODES(ir_block_of(run->ir, &stager.prologue), named));
    const Node *staged = stage_loop(&stager, body);
    return staged == body ? kernel->body : staged;
}

/* A kernel whose work-items along the last dimension are regrouped. */
typedef struct Stream {
    Module *ir;
    Function *kernel;
    NodeList launches;
    unsigned lanes;
    bool has_offset;
} Stream;

static bool collect_launch(void *context, const Node *node)
{
    Stream *stream = context;
    if (node->op == OP_LAUNCH && node->callee == stream->kernel)
        VEC_PUSH(stream->ir->arena, &stream->launches, node);
    return node_has(node, EFFECT_OPAQUE);
}

/* The rank of all of its launches; 0 if they differ, or if one is too narrow to gain. */
static unsigned survey_launches(Stream *stream)
{
    VEC_EACH(function, &stream->ir->functions)
        if ((*function)->body)
            walk((*function)->body, collect_launch, stream);
    unsigned rank = 0;
    VEC_EACH(launch, &stream->launches) {
        const Node *grid = node_last(*launch);
        int64_t width;
        if ((rank && rank != grid->choice) ||
            (node_is_int(grid_global(grid, grid->choice - 1U), &width) && width < 4))
            return 0;
        rank = grid->choice;
        stream->has_offset |= !node_is(grid_offset(grid, rank - 1), 0);
    }
    return rank;
}

static const Node *round_up(Module *ir, const Node *count, const Node *unit)
{
    return index_mul(ir, index_div(ir, index_add(ir, count, index_offset(ir, unit, -1)), unit),
                     unit);
}

/* The kernel learns the last dimension's range from its arguments. */
static const Node *narrow_launch(void *context, const Node *launch)
{
    const Stream *stream = context;
    Module *ir = stream->ir;
    if (launch->op != OP_LAUNCH || launch->callee != stream->kernel)
        return launch;
    NodeList out = {0};
    NodeList args = {0};
    for (size_t i = 0; i + 1 < launch->count; i++)
        VEC_PUSH(ir->arena, &args, launch->args[i]);
    const Node *grid = grid_bind(ir, node_last(launch), &out);
    unsigned last = grid->choice - 1U;
    VEC_PUSH(ir->arena, &args, grid_global(grid, last));
    if (stream->has_offset)
        VEC_PUSH(ir->arena, &args, grid_offset(grid, last));

    const Node *items = index_offset(ir, grid_global(grid, last), stream->lanes - 1);
    items = ir_bind(ir, &out, "items", index_div(ir, items, ir_index(ir, stream->lanes)));
    const Node *unit = ir_index(ir, ROUND_RANGE);
    items = grid_has_local(grid) ? round_up(ir, items, grid_local(grid, last))
                                 : ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_GT, items, unit),
                                              round_up(ir, items, unit), items);
    grid = ir_with_arg(ir, ir_with_arg(ir, grid, last, items), grid->count - 1, ir_index(ir, 0));
    VEC_PUSH(ir->arena, &args, grid);
    ir_emit(ir, &out, ir_with_args(ir, launch, args.count, args.items));
    return ir_block_of(ir, &out);
}

static const Node *new_parameter(Module *ir, const char *name, NodeList *params)
{
    Node head = {
        .op = OP_PARAM, .type = TYPE_VOID, .var = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE)};
    VEC_PUSH(ir->arena, params, ir_node(ir, &head, 0, NULL));
    return ir_ref(ir, head.var);
}

/* The body as a loop over the last dimension, whose range comes from new parameters. */
static const Node *as_loop(Stager *stager, const Stream *stream, unsigned rank, NodeList *params)
{
    Module *ir = stream->ir;
    const Var *id = ir_var(ir, "id", TYPE_INDEX, ROLE_VALUE);
    Place place = place_as_asked(ir, rank);
    const Node *count = new_parameter(ir, "width", params);
    const Node *start = stream->has_offset ? new_parameter(ir, "start", params) : ir_index(ir, 0);
    place_row(&place, OP_GLOBAL_ID)[rank - 1] = ir_ref(ir, id);
    place_row(&place, OP_GLOBAL_SIZE)[rank - 1] = count;
    place_row(&place, OP_GLOBAL_OFFSET)[rank - 1] = start;
    const Node *body =
        place_answer_all(ir, &place, remove_jumps(ir, stream->kernel->body, OP_RETURN, NULL));
    body = rewrite_upward(ir, body, name_id, stager);
    ir->span = stream->kernel->span;
    const Node *loop = ir_for(ir, ir_range(ir, id, start, index_add(ir, start, count), NULL), body);
    return ir_loop_with(ir, loop, "independent", ir_bool(ir, true));
}

static void widen_stream(const PassRun *run, Function *kernel)
{
    Module *ir = run->ir;
    Stream stream = {.ir = ir, .kernel = kernel};
    unsigned rank = survey_launches(&stream);
    if (rank == 0 || kernel->params.count + kernel->sizes.count + 2 > MAX_PARAMETERS)
        return;
    Stager stager = new_stager(run, kernel);
    NodeList params = {0};
    const Node *loop = as_loop(&stager, &stream, rank, &params);
    Alignment alignment = plan_alignment(run, stager.facts, &stager.shapes, loop);
    if (alignment.obstacle) {
        if (run->remarks)
            diagnose(run->diagnostics, SEVERITY_REMARK, kernel->span, "did not vectorize @%s: %s",
                     kernel->name, alignment.obstacle);
        return;
    }
    stream.lanes = alignment.lanes;
    VEC_EACH(function, &ir->functions)
        if ((*function)->kind == FUNCTION_HOST)
            (*function)->body = rewrite_upward(ir, (*function)->body, narrow_launch, &stream);
    VEC_EACH(param, &params)
        VEC_PUSH(ir->arena, &kernel->params, *param);
    ir->span = kernel->span;
    Share share = {ir_bind(ir, &stager.prologue, "item", ir_ask(ir, OP_GLOBAL_ID, rank - 1)),
                   ir_bind(ir, &stager.prologue, "items", ir_ask(ir, OP_GLOBAL_SIZE, rank - 1)),
                   true};
    kernel->body = ir_block(
        ir, NODES(ir_block_of(ir, &stager.prologue), split_aligned(ir, loop, &alignment, share)));
    kernel->body = widen_requested(run, kernel);
}

void widen_streams(const PassRun *run)
{
    Module *ir = run->ir;
    Map traits = find_traits(ir);
    VEC_EACH(function, &ir->functions) {
        bool is_plain = (*function)->kind == FUNCTION_KERNEL && !(*function)->is_esimd &&
                        !(map_count(&traits, *function) & TRAIT_SEES_GROUPS);
        if (is_plain && !node_has((*function)->body, EFFECT_LOOPS | EFFECT_OPAQUE))
            widen_stream(run, *function);
    }
}
