/* Proves that the iterations of each `parallel for` can run in any order, and for native code cuts
 * the loop into chunks for threads. The chunks depend on the loop alone, and so does the result. */
#include "transform/pass.h"

#include "analysis/reduction.h"
#include "ir/arith.h"
#include "transform/accumulators.h"
#include "transform/fold.h"
#include "transform/jumps.h"
#include "transform/work.h"

enum {
    MAX_CHUNKS = 256,
    WHOLE_VECTORS = 64 /* iterations */
};

typedef struct Spreader {
    const PassRun *run;
    Facts *facts;
    bool only_proves;
} Spreader;

/* One loop, on its way. */
typedef struct Job {
    Module *ir;
    NodeList out;
    Promoted promoted;
    Carried carried;
    const Node *guard;
} Job;

static void refuse(const PassRun *run, const Node *loop, bool is_ordered)
{
    diagnose(run->diagnostics, SEVERITY_ERROR, request_span(loop),
             "cannot run the loop over '%s' in parallel%s", loop->args[0]->var->name,
             is_ordered ? ": --fp=strict fixes the order of its reduction" : "");
}

static bool prove_parallel(const Spreader *spreader, const Node *loop, Job *job)
{
    const PassRun *run = spreader->run;
    Module *ir = run->ir;
    const Node *exit = find_exit(loop->args[1]);
    const Node *unknown = find_unknown_effect(ir->arena, loop->args[1]);
    if (exit || unknown) {
        refuse(run, loop, false);
        diagnose(run->diagnostics, SEVERITY_NOTE, (exit ? exit : unknown)->span, "%s",
                 exit ? "this stops the later iterations from running"
                      : "the effects of this are unknown, so its order must be kept");
        return false;
    }
    ir->span = loop->span;
    loop = ir_with_arg(ir, loop, 0, range_settle(ir, &job->out, loop->args[0]));
    facts_learn(spreader->facts, ir_block_of(ir, &job->out));
    job->promoted = promote_accumulators(spreader->facts, ir_loop_with(ir, loop, "threads", NULL));
    job->carried = find_carried(ir, job->promoted.loop, run->target->fp == FP_STRICT);
    if (job->carried.is_ordered && run->target->order_wins)
        return false;
    Dependence dependence = {job->carried.conflict, NULL};
    if (!dependence.conflict.earlier && !loop_is_independent(loop))
        dependence = find_dependence(spreader->facts, job->promoted.loop, 0, true);
    job->guard = dependence.guard;
    if (dependence.conflict.earlier) {
        refuse(run, loop, job->carried.is_ordered);
        explain_conflict(run->diagnostics, &dependence.conflict);
    } else if (run->remarks) {
        diagnose(run->diagnostics, SEVERITY_REMARK, loop->span,
                 "the iterations of the loop over '%s' are independent%s", loop->args[0]->var->name,
                 dependence.guard ? ", given a test at run time" : "");
    }
    return !dependence.conflict.earlier;
}

/* The optimizer's mark leaves no trace. */
static const Node *as_unmarked(Module *ir, const Node *loop)
{
    if (loop_is_optional(loop))
        loop = ir_loop_with(ir, loop, "independent", NULL);
    loop = ir_loop_with(ir, loop, "optional", NULL);
    return ir_loop_as(ir, ir_loop_with(ir, loop, "guess", NULL), LOOP_PLAIN);
}

/* The iterations in each chunk but the last. Where the guard fails, there is one chunk. A small
 * loop finds that out with no division. */
static const Node *chunk_size(Job *job, const Node *asked, const Node *count)
{
    Module *ir = job->ir;
    const Node *loop = job->promoted.loop;
    int64_t guess = loop_count_in(loop, "guess", CHUNK_WORK);
    const Node *work = asked ? NULL
                             : ir_bind(ir, &job->out, "work",
                                       estimate_work(ir, &(Map){0}, loop->args[0], loop->args[1],
                                                     guess ? guess : CHUNK_WORK, &job->out));
    const Node *least = asked ? asked : index_divide_up(ir, ir_index(ir, CHUNK_WORK), work);
    const Node *share = index_offset(ir, fold_with(ir, OP_DIV, count, MAX_CHUNKS), 1);
    const Node *size = fold(ir, ir_binary(ir, OP_MAX, share, least));
    const Node *is_cut = job->guard ? job->guard : ir_bool(ir, true);
    if (work) {
        const Node *total =
            index_mul(ir, fold_with(ir, OP_MIN, count, 2 * (int64_t)CHUNK_WORK), work);
        is_cut = logic_and(ir, fold_with(ir, OP_GE, total, 2 * (int64_t)CHUNK_WORK), is_cut);
    }
    size = fold(ir, ir_ternary(ir, OP_CHOOSE, is_cut, size, count));
    size = fold_with(ir, OP_MAX, fold(ir, ir_binary(ir, OP_MIN, size, count)), 1);
    if (least->op != OP_CONST || (int64_t)least->value < WHOLE_VECTORS)
        return size;
    return index_scale(ir, index_divide_up(ir, size, ir_index(ir, WHOLE_VECTORS)), WHOLE_VECTORS);
}

/* Each chunk reduces into a `var` of its own and stores it, and `combine` then folds that in. */
typedef struct Partials {
    Map stand_ins;
    const Var *buffers[KIND_COUNT]; /* which the reductions of one kind share */
    int64_t lengths[KIND_COUNT];
    NodeList begin, end, combine;
} Partials;

static void add_partial(Job *job, const Reduction *reduction, const Var *chunk, Partials *partials)
{
    Module *ir = job->ir;
    const Var *var = reduction->var;
    Type type = var->type;
    if (!partials->buffers[type.kind])
        partials->buffers[type.kind] = ir_buffer(ir, "partials", type.kind, ROLE_LOCAL, 1);
    const Var *buffer = partials->buffers[type.kind];
    const Node *place = index_offset(ir, index_scale(ir, ir_ref(ir, chunk), type.lanes),
                                     partials->lengths[type.kind]);
    partials->lengths[type.kind] += (int64_t)MAX_CHUNKS * type.lanes;
    if (type_is_vector(type))
        place = ir_ramp(ir, place, ir_index(ir, 1), type.lanes);

    const Node *start = ir_const(ir, type, reduction_start(reduction->combiner, type.kind));
    const Node *partial = ir_ref(ir, ir_mutable(ir, &partials->begin, var->name, start));
    map_put(ir->arena, &partials->stand_ins, var, partial);
    ir_emit(ir, &partials->end, ir_store(ir, buffer, &place, partial));
    const Node *total =
        ir_binary(ir, reduction->combiner, ir_ref(ir, var), ir_load(ir, buffer, &place));
    ir_emit(ir, &partials->combine, ir_assign(ir, var, total));
}

/* Nothing here passes the last iteration, so nothing overflows. The `min` with the loop's own end
 * changes no value, but keeps what was known of the variable. */
static const Node *chunk_range(Module *ir, NodeList *out, const Node *range, const Node *chunk,
                               const Node *size, const Node *count)
{
    const Node *step = range->args[2];
    const Node *done = index_mul(ir, chunk, size);
    const Node *first =
        ir_bind(ir, out, "first", index_add(ir, range->args[0], index_mul(ir, done, step)));
    const Node *trips = ir_binary(ir, OP_MIN, size, index_sub(ir, count, done));
    const Node *last = index_add(ir, first, index_mul(ir, index_offset(ir, trips, -1), step));
    const Node *end = ir_binary(ir, OP_MIN, index_offset(ir, last, 1), range->args[1]);
    return ir_with_args(ir, range, NODES(first, end, step));
}

static void emit_chunks(Job *job, const Node *size, const Node *count)
{
    Module *ir = job->ir;
    const Node *loop = as_unmarked(ir, job->promoted.loop);
    const Node *range = loop->args[0];
    const Node *chunks =
        ir_bind(ir, &job->out, "chunks",
                ir_ternary(ir, OP_CHOOSE, ir_binary(ir, OP_LT, size, count),
                           index_divide_up(ir, count, size), fold_with(ir, OP_MIN, count, 1)));
    const Var *chunk = ir_var(ir, "chunk", TYPE_INDEX, ROLE_VALUE);
    const Node *each_chunk = ir_range(ir, chunk, ir_index(ir, 0), chunks, NULL);
    Partials partials = {0};
    VEC_EACH(reduction, &job->carried.reductions)
        add_partial(job, reduction, chunk, &partials);
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (!partials.buffers[kind])
            continue;
        const Node *length = ir_index(ir, partials.lengths[kind]);
        ir_emit(ir, &job->out, ir_alloc(ir, partials.buffers[kind], SPACE_STACK, &length));
    }

    NodeList *body = &partials.begin;
    loop = ir_with_arg(ir, loop, 0, chunk_range(ir, body, range, ir_ref(ir, chunk), size, count));
    ir_emit(ir, body, ir_clone(ir, loop, &partials.stand_ins));
    ir_emit(ir, body, ir_block_of(ir, &partials.end));
    const Node *threaded = ir_for(ir, each_chunk, ir_block_of(ir, body));
    ir_emit(ir, &job->out, ir_loop_with(ir, threaded, "threads", ir_index(ir, 1)));
    if (partials.combine.count == 0)
        return;
    const Node *combine =
        ir_clone(ir, ir_for(ir, each_chunk, ir_block_of(ir, &partials.combine)), &(Map){0});
    ir_emit(ir, &job->out, ir_loop_serial(ir, combine));
}

static const Node *visit(void *context, const Node *node);

/* Gives NULL if the loop is known to make one chunk. */
static const Node *spread(Job *job, const Node *loop, Spreader *inner)
{
    Module *ir = job->ir;
    ir->span = loop->span;
    const Node *count = range_safe_count(ir, job->promoted.loop->args[0]);
    count = ir_bind(ir, &job->out, "count", fold_with(ir, OP_MAX, count, 0));
    const Node *size = chunk_size(job, loop_attribute(loop, "threads"), count);
    if (size->op == OP_CONST && count->op == OP_CONST && count->value <= size->value)
        return NULL;
    job->promoted.loop = rewrite_with_facts(inner->facts, job->promoted.loop, visit, inner);
    ir_emit(ir, &job->out, ir_block_of(ir, &job->promoted.before));
    emit_chunks(job, ir_bind(ir, &job->out, "size", size), count);
    ir_emit(ir, &job->out, ir_block_of(ir, &job->promoted.after));
    return ir_close_scope(ir, ir_block_of(ir, &job->out));
}

/* Whether what it holds already runs on threads or in vector lanes. */
static bool is_spread(const Node *node)
{
    if (node->op != OP_FOR)
        return node_is_vector_if(node);
    return node->choice == LOOP_PARALLEL || node->choice == LOOP_VECTORIZE ||
           loop_attribute(node, "lanes") || promises_no_races(node);
}

/* An optional request that cannot be met is dropped in silence. */
static bool prove_optional(const Spreader *spreader, const Node *loop, Job *job)
{
    PassRun quiet = *spreader->run;
    quiet.diagnostics = &(Diagnostics){.arena = quiet.ir->arena};
    if (spreader->only_proves ||
        !prove_parallel(&(Spreader){&quiet, spreader->facts, false}, loop, job))
        return false;
    if (quiet.remarks)
        diagnose(spreader->run->diagnostics, SEVERITY_REMARK, loop->span,
                 "threads share the loop over '%s' when it has enough work",
                 loop->args[0]->var->name);
    return true;
}

static const Node *visit(void *context, const Node *node)
{
    const Spreader *spreader = context;
    if (!node_has(node, EFFECT_LOOPS))
        return node;
    Job job = {.ir = spreader->run->ir};
    FactsMark mark = facts_mark(spreader->facts);
    bool is_asked = node->op == OP_FOR && node->choice == LOOP_PARALLEL;
    bool is_optional = is_asked && loop_is_optional(node);
    bool is_proved =
        is_asked && (is_optional ? prove_optional : prove_parallel)(spreader, node, &job);
    bool spreads = is_proved && !spreader->only_proves;
    /* A schedule may offer an inner loop too, which has the threads if this one is a single
     * chunk. */
    bool nests = spreads && loop_attribute(node, "optional");
    Spreader inner = *spreader;
    inner.only_proves |= is_spread(node) && !nests;
    const Node *chunks = spreads ? spread(&job, node, &inner) : NULL;
    facts_forget(spreader->facts, mark);
    if (chunks)
        return chunks;
    node = rewrite_with_facts(spreader->facts, node, visit, &inner);
    return is_optional ? as_unmarked(job.ir, node) : node;
}

static const Node *run_parallel(const PassRun *run, const Function *function)
{
    bool only_proves = run->target->kind != TARGET_CPU || function->kind == FUNCTION_KERNEL;
    return visit(&(Spreader){run, facts_new(run->ir, function), only_proves}, function->body);
}

const Pass pass_parallel = {
    .name = "parallel",
    .summary = "prove each `parallel for` safe, and cut it into chunks for threads",
    .run = run_parallel,
};
