/* Regroups the work-items of a kernel with no loop, so that each does a vector of the last
 * dimension. Where its buffers run on from row to row, the last dimensions count as one. */
#include "transform/vectorize/gpu.h"

#include "ir/device.h"
#include "transform/bind_call.h"
#include "transform/jumps.h"
#include "transform/simplify.h"

/* A device picks a local size that divides the range, so a long one is made a multiple of these. */
enum {
    ROUND_ROW = 64,
    ROUND_RANGE = 256
};

typedef struct Stream {
    Module *ir;
    Function *kernel;
    unsigned rank; /* of all its launches; 0 if they differ */
    size_t launches;
    NodeList equals[MAX_GRID_RANK]; /* what the kernel has that each global size is equal to */
    bool has_offset[MAX_GRID_RANK];
    unsigned joined; /* the last dimensions that become one */
    unsigned lanes;  /* 0 until it has been widened */
} Stream;

/* A walk of the hosts, for all the streams at once. */
typedef struct Launches {
    Map streams;  /* by their kernels */
    Facts *facts; /* of the current host, */
    Map shapes;   /* and its buffers */
} Launches;

static Stream *stream_of(const Launches *launches, const Node *node)
{
    return node->op == OP_LAUNCH ? map_get(&launches->streams, node->callee) : NULL;
}

static NodeList known_sizes(Module *ir, const Function *kernel)
{
    NodeList sizes = {0};
    VEC_EACH(param, &kernel->params) {
        if (!var_is_buffer((*param)->var) && type_is_index((*param)->var->type))
            VEC_PUSH(ir->arena, &sizes, ir_ref(ir, (*param)->var));
        EACH_OPERAND(dimension, *param)
            if (node_is_pure(*dimension))
                VEC_PUSH(ir->arena, &sizes, *dimension);
    }
    return sizes;
}

static void survey_launch(Stream *stream, Facts *facts, const Map *shapes, const Node *launch)
{
    Module *ir = stream->ir;
    const Node *grid = node_last(launch);
    bool is_first = stream->launches++ == 0;
    stream->rank = is_first || stream->rank == grid->choice ? grid->choice : 0;
    Map values = {0};
    NodeList lets = {0};
    bind_call(ir, shapes, launch_as_call(ir, launch), &lets, &values);
    FactsMark mark = facts_mark(facts);
    facts_learn(facts, ir_block_of(ir, &lets));
    for (unsigned d = 0; d < stream->rank; d++) {
        const Node *size = grid_global(grid, d);
        NodeList candidates = is_first ? known_sizes(ir, stream->kernel) : stream->equals[d];
        if (is_first && size->op == OP_CONST)
            VEC_PUSH(ir->arena, &candidates, size);
        stream->equals[d] = (NodeList){0};
        VEC_EACH(candidate, &candidates) {
            Poly gap = facts_difference(facts, ir_clone(ir, *candidate, &values), size);
            if (node_is_pure(size) && poly_is(&gap, 0))
                VEC_PUSH(ir->arena, &stream->equals[d], *candidate);
        }
        stream->has_offset[d] |= !node_is(grid_offset(grid, d), 0);
    }
    facts_forget(facts, mark);
}

static const Node *find_launches(void *context, const Node *node)
{
    Launches *launches = context;
    Stream *stream = stream_of(launches, node);
    if (stream)
        survey_launch(stream, launches->facts, &launches->shapes, node);
    else if (node_has(node, EFFECT_OPAQUE) && type_is_void(node->type))
        rewrite_with_facts(launches->facts, node, find_launches, launches);
    return node;
}

/* The kernel learns from its arguments what it does not know of the range that it was written
 * for. */
static const Node *narrow_launch(void *context, const Node *launch)
{
    const Stream *stream = stream_of(context, launch);
    if (!stream || stream->lanes == 0)
        return launch;
    Module *ir = stream->ir;
    NodeList out = {0};
    NodeList args = {0};
    for (size_t i = 0; i + 1 < launch->count; i++)
        VEC_PUSH(ir->arena, &args, launch->args[i]);
    const Node *grid = grid_bind(ir, node_last(launch), &out);
    unsigned last = stream->rank - stream->joined;
    const Node *sizes[MAX_GRID_RANK];
    const Node *offsets[MAX_GRID_RANK];
    for (unsigned d = 0; d < stream->rank; d++) {
        sizes[d] = grid_global(grid, d);
        offsets[d] = d < last ? grid_offset(grid, d) : ir_index(ir, 0);
        if (d >= last && stream->equals[d].count == 0)
            VEC_PUSH(ir->arena, &args, sizes[d]);
        if (d >= last && stream->has_offset[d])
            VEC_PUSH(ir->arena, &args, grid_offset(grid, d));
    }
    const Node *items = index_product(ir, stream->joined, sizes + last);
    items = ir_bind(ir, &out, "items", index_divide_up(ir, items, ir_index(ir, stream->lanes)));
    const Node *unit = ir_index(ir, last > 0 ? ROUND_ROW : ROUND_RANGE);
    sizes[last] = ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_GT, items, unit),
                             index_round_up(ir, items, unit), items);
    VEC_PUSH(ir->arena, &args, ir_grid(ir, last + 1, sizes, NULL, offsets));
    ir_emit(ir, &out, ir_with_args(ir, launch, args.count, args.items));
    return ir_block_of(ir, &out);
}

/* Moves the first `let`s to the prologue, where the row alone decides them. */
static const Node *hoist_row_lets(const Sweep *sweep, const Node *body, Map *moving,
                                  NodeList *prologue)
{
    Module *ir = sweep->run->ir;
    NodeList kept = {0};
    size_t i = 0;
    for (; i < body->count && body->args[i]->op == OP_LET; i++) {
        const Node *let = body->args[i];
        bool stays = let->var->role == ROLE_MUTABLE || node_uses_any(let, moving);
        if (stays)
            map_put(ir->arena, moving, let->var, let);
        else
            facts_learn(sweep->facts, let);
        ir_emit(ir, stays ? &kept : prologue, let);
    }
    ir_emit(ir, &kept, ir_block(ir, body->count - i, body->args + i));
    return ir_block_of(ir, &kept);
}

/* Sets the sweep's range, and gives the body as a loop over it. */
static const Node *as_loop(const Stream *stream, Sweep *sweep, NodeList *params, NodeList *prologue)
{
    Module *ir = stream->ir;
    ir->span = stream->kernel->span;
    Place place = place_as_asked(ir, stream->rank);
    Map moving = {0};
    for (unsigned k = 0; k < stream->joined; k++) {
        unsigned d = stream->rank - stream->joined + k;
        const NodeList *equals = &stream->equals[d];
        const Node *count =
            equals->count ? equals->items[0] : ir_add_index_param(ir, params, "width");
        const Node *start =
            stream->has_offset[d] ? ir_add_index_param(ir, params, "start") : ir_index(ir, 0);
        sweep->ids[k] = ir_var(ir, "id", TYPE_INDEX, ROLE_VALUE);
        sweep->extents[k] = count;
        sweep->range = ir_range(ir, sweep->ids[k], start, index_add(ir, start, count), NULL);
        facts_learn(sweep->facts, sweep->range);
        map_put(ir->arena, &moving, sweep->ids[k], sweep);
        place_row(&place, OP_GLOBAL_ID)[d] = ir_ref(ir, sweep->ids[k]);
        place_row(&place, OP_GLOBAL_SIZE)[d] = count;
        place_row(&place, OP_GLOBAL_OFFSET)[d] = start;
    }
    const Node *body =
        place_answer_all(ir, &place, remove_jumps(ir, stream->kernel->body, OP_RETURN, NULL));
    body = name_ids(ir, body, prologue);
    facts_learn(sweep->facts, ir_block_of(ir, prologue));
    body =
        hoist_row_lets(sweep, ir_block(ir, NODES(simplify(sweep->facts, body))), &moving, prologue);
    ir->span = stream->kernel->span;
    sweep->id_count = stream->joined > 1 ? stream->joined : 0;
    if (sweep->id_count)
        sweep->range = ir_range(ir, ir_var(ir, "place", TYPE_INDEX, ROLE_VALUE), ir_index(ir, 0),
                                index_product(ir, stream->joined, sweep->extents), NULL);
    return ir_loop_with(ir, ir_for(ir, sweep->range, body), "independent", ir_bool(ir, true));
}

static bool asks_at_run_time(const void *context, const Node *node)
{
    (void)context;
    return op_asks_dimension(node->op) && node->args[0]->op != OP_CONST;
}

static bool try_stream(const PassRun *run, Stream *stream)
{
    Module *ir = run->ir;
    Function *kernel = stream->kernel;
    Map shapes = collect_shapes(ir->arena, kernel);
    Sweep sweep = {run, facts_new(ir, kernel), .shapes = &shapes};
    NodeList params = {0};
    NodeList prologue = {0};
    const char *obstacle = add_leg(&sweep, as_loop(stream, &sweep, &params, &prologue));
    obstacle = obstacle ? obstacle : plan_sweep(&sweep, (Around){ir_nothing(ir), ir_nothing(ir)});
    if (sweep.id_count && (obstacle || sweep.cells.count == 0))
        return false;
    int64_t width;
    if (!sweep.id_count && node_is_int(sweep.extents[0], &width) && width < sweep.lanes)
        obstacle = "its rows are too short";
    report_sweep(&sweep, kernel->span, arena_printf(ir->arena, "@%s", kernel->name), obstacle);
    if (obstacle)
        return false;
    stream->lanes = sweep.lanes;
    VEC_EACH(param, &params)
        VEC_PUSH(ir->arena, &kernel->params, *param);
    ir->span = kernel->span;
    unsigned last = stream->rank - stream->joined;
    Share share = {ir_bind(ir, &prologue, "item", ir_ask(ir, OP_GLOBAL_ID, last)), .slots = 1,
                   .fits = true};
    share.members = ir_bind(ir, &prologue, "items", ir_ask(ir, OP_GLOBAL_SIZE, last));
    const Node *code;
    split_aligned(&sweep, share, &code);
    kernel->body = ir_block(ir, NODES(ir_block_of(ir, &prologue), code));
    return true;
}

static void widen_stream(const PassRun *run, Stream *stream)
{
    while (stream->joined < stream->rank && !stream->has_offset[stream->rank - 1 - stream->joined])
        stream->joined++;
    stream->joined += stream->joined == 0 && stream->rank > 0;
    while (stream->joined > 0 && !try_stream(run, stream))
        stream->joined--;
}

static bool is_stream(const Function *function, const Map *traits)
{
    return function->kind == FUNCTION_KERNEL && !function->is_esimd &&
           !(map_count(traits, function) & TRAIT_SEES_GROUPS) &&
           !node_has(function->body, EFFECT_LOOPS | EFFECT_OPAQUE) &&
           function->params.count + function->sizes.count + MAX_GRID_RANK <= MAX_PARAMETERS &&
           !node_find(function->body, asks_at_run_time, NULL);
}

void widen_streams(const PassRun *run)
{
    Module *ir = run->ir;
    Map traits = find_traits(ir);
    Launches launches = {0};
    VEC(Function *) hosts = {0};
    VEC_EACH(function, &ir->functions) {
        if (is_stream(*function, &traits))
            map_put(ir->arena, &launches.streams, *function,
                    arena_copy(ir->arena, &(Stream){ir, .kernel = *function}, 1, sizeof(Stream)));
        else if ((*function)->body && node_find_op((*function)->body, OP_LAUNCH))
            VEC_PUSH(ir->arena, &hosts, *function);
    }
    VEC_EACH(host, &hosts) {
        launches.facts = facts_new(ir, *host);
        launches.shapes = collect_shapes(ir->arena, *host);
        find_launches(&launches, (*host)->body);
    }
    VEC_EACH(function, &ir->functions)
        if (map_get(&launches.streams, *function))
            widen_stream(run, map_get(&launches.streams, *function));
    VEC_EACH(host, &hosts)
        (*host)->body = rewrite_upward(ir, (*host)->body, narrow_launch, &launches);
}
