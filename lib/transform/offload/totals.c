/* Offloads a loop that reduces into the host's variables. Each of a few work-groups takes a run of
 * its iterations, and the host folds their results, in order. */
#include "transform/offload/offload.h"

enum {
    MOST_RUNS = 512,
    FLAT_RUN =
        8192 /* iterations: a multiple keeps a run of a flat loop aligned and worth a group */
};

typedef struct Totals {
    Module *ir;
    const Node *run;
    Map partials;
    NodeList buffers, begin, end, fold;
} Totals;

const Node *start_partial(Module *ir, const Reduction *reduction, const char *name, NodeList *out)
{
    Type type = reduction->var->type;
    const Node *start = ir_const(ir, type, reduction_start(reduction->combiner, type.kind));
    return ir_ref(ir, ir_mutable(ir, out, name, start));
}

static void add_partials(Offloader *offloader, Totals *totals, const Reduction *reduction)
{
    Module *ir = totals->ir;
    const Var *var = reduction->var;
    const Var *buffer = ir_buffer(ir, "Totals", var->type.kind, ROLE_LOCAL, 1);
    const Node *alloc = ir_alloc(ir, buffer, SPACE_HEAP, &(const Node *){ir_index(ir, MOST_RUNS)});
    ir_emit(ir, &totals->buffers, alloc);
    map_put(ir->arena, &offloader->shapes, buffer, alloc);
    const Node *partial = start_partial(ir, reduction, var->name, &totals->begin);
    map_put(ir->arena, &totals->partials, var, partial);
    ir_emit(ir, &totals->end, ir_store(ir, buffer, &totals->run, partial));
    const Node *total =
        ir_binary(ir, reduction->combiner, ir_ref(ir, var), ir_load(ir, buffer, &totals->run));
    ir_emit(ir, &totals->fold, ir_assign(ir, var, total));
}

static const Node *reduce_in_runs(Offloader *offloader, const Freedom *freedom)
{
    Module *ir = offloader->ir;
    const Node *loop = with_headroom(offloader, freedom->promoted.loop);
    const Node *range = loop->args[0];
    ir->span = loop->span;
    NodeList out = {0};
    const Node *count = trip_count(offloader, range);
    int64_t unit = find_long_loop(loop->args[1]) ? 1 : FLAT_RUN;
    const Node *units = index_divide_up(ir, count, ir_index(ir, unit * MOST_RUNS));
    const Node *length = ir_bind(
        ir, &out, "length", index_scale(ir, ir_binary(ir, OP_MAX, units, ir_index(ir, 1)), unit));
    const Var *run = ir_var_like(ir, range->var);
    Totals totals = {.ir = ir, .run = ir_ref(ir, run)};
    const Node *runs =
        ir_bind(ir, &out, "runs",
                ir_binary(ir, OP_MIN, index_divide_up(ir, count, length), ir_index(ir, MOST_RUNS)));
    VEC_EACH(reduction, &freedom->carried.reductions)
        add_partials(offloader, &totals, reduction);

    const Node *reach = index_mul(ir, length, range->args[2]);
    const Node *first = ir_bind(ir, &totals.begin, "first",
                                index_add(ir, range->args[0], index_mul(ir, totals.run, reach)));
    const Node *end = ir_binary(ir, OP_MIN, index_add(ir, first, reach), range->args[1]);
    const Node *part =
        ir_with_arg(ir, loop, 0, ir_with_args(ir, range, NODES(first, end, range->args[2])));
    ir_emit(ir, &totals.begin, ir_clone(ir, part, &totals.partials));
    ir_emit(ir, &totals.begin, ir_block_of(ir, &totals.end));
    const Node *fold =
        ir_for(ir, ir_range(ir, run, ir_index(ir, 0), runs, NULL), ir_block_of(ir, &totals.fold));

    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, ir_block_of(ir, &out));
    const Node *launch =
        offload_band(offloader, &(Band){{fold}, 1, ir_block_of(ir, &totals.begin), true});
    facts_forget(offloader->facts, mark);
    if (!launch)
        return NULL;
    ir->span = loop->span;
    fold = ir_loop_with(ir, ir_clone(ir, fold, &(Map){0}), "device", ir_string(ir, "host"));
    ir_emit(ir, &out,
            ir_block(ir, NODES(ir_block_of(ir, &freedom->promoted.before),
                               ir_block_of(ir, &totals.buffers), launch, fold,
                               ir_block_of(ir, &freedom->promoted.after))));
    return ir_close_scope(ir, ir_block_of(ir, &out));
}

const Node *offload_reduction(Offloader *offloader, const Node *loop, const Freedom *freedom)
{
    Module *ir = offloader->ir;
    if (freedom->carried.reductions.count > MAX_PARAMETERS) /* each needs a buffer */
        return NULL;
    const Node *code = reduce_in_runs(offloader, freedom);
    const Node *guard = freedom->guard;
    /* With no data on the device, a short loop is done before a launch would have begun. */
    if (!node_has(loop->args[1], EFFECT_LOADS | EFFECT_STORES | EFFECT_LOOPS))
        guard = ir_binary(ir, OP_GT, trip_count(offloader, loop->args[0]), ir_index(ir, FLAT_RUN));
    return code && guard ? guard_launches(offloader, guard, code, ir_clone(ir, loop, &(Map){0}))
                         : code;
}
