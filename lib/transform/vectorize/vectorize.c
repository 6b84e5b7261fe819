/* Replaces a loop with a main loop several registers wide, a loop one register wide, and a tail. */
#include "transform/vectorize/vectorize.h"

#include "analysis/trips.h"
#include "ir/arith.h"
#include "ir/device.h"
#include "ir/device_module.h"
#include "transform/accumulators.h"
#include "transform/jumps.h"
#include "transform/vectorize/gpu.h"

typedef struct Vectorizer {
    const PassRun *run;
    const Function *function;
    Facts *facts;
    Map parameters;
    NodeList entry_checks;
    bool is_automatic;
} Vectorizer;

/* One loop, on its way. */
typedef struct Job {
    Module *ir;
    const Target *target;
    NodeList out;
    const Node *loop;
    Carried carried;
    Survey survey;
    Plan plan;
} Job;

const Node *combine_lanes(Module *ir, Op combiner, const Node *vector, NodeList *out)
{
    bool is_bitwise = combiner == OP_BIT_AND || combiner == OP_BIT_OR || combiner == OP_BIT_XOR;
    if (!is_bitwise || (vector->type.kind == KIND_BOOL && combiner != OP_BIT_XOR))
        return ir_horizontal(ir, op_horizontal_of(combiner), vector);
    return ir_fold_halves(ir, out, combiner, vector, 1);
}

/* The code around one loop or tail: each reduction's partial results, and their combination. */
typedef struct Partials {
    NodeList before;
    const Node **totals; /* for each reduction, a vector */
} Partials;

static Partials partials_new(const Job *job)
{
    return (Partials){.totals =
                          ARENA_NEW(job->ir->arena, const Node *, job->carried.reductions.count)};
}

/* The body for the lanes from `first` on. */
static const Node *widen_body(const Job *job, const Node *first, unsigned lanes, const Node *mask,
                              Partials *partials)
{
    Module *ir = job->ir;
    const Node *range = job->loop->args[0];
    Widener widener = {.ir = ir,
                       .lanes = lanes,
                       .varying = &job->survey.varying,
                       .target = job->target,
                       .mask = mask,
                       .widest_bytes = job->survey.widest_bytes};
    unsigned partial_lanes =
        job->survey.folding == FOLD_PAIRS && !mask && lanes > 2 ? lanes / 2 : lanes;
    if (partial_lanes > job->plan.partial_lanes)
        partial_lanes = job->plan.partial_lanes;
    map_put(ir->arena, &widener.values, range->var, ir_ramp(ir, first, range->args[2], lanes));
    const Node **total = partials->totals;
    VEC_EACH(reduction, &job->carried.reductions) {
        Kind kind = reduction->var->type.kind;
        const Node *start =
            ir_const(ir, type_of(kind, partial_lanes), reduction_start(reduction->combiner, kind));
        const Node *partial = ir_ref(ir, ir_mutable(ir, &partials->before, "partial", start));
        map_put(ir->arena, &widener.values, reduction->var, partial);
        *total = *total ? ir_binary(ir, reduction->combiner, *total, partial) : partial;
        total++;
    }
    const Node *body = widen_block(&widener, job->loop->args[1]);
    ir->span = job->loop->span;
    return body;
}

/* The code, between the partial results' declarations and their folding into the variables. */
static const Node *with_partials(const Job *job, Partials *partials, const Node *code)
{
    Module *ir = job->ir;
    NodeList *out = &partials->before;
    ir_emit(ir, out, code);
    const Node **total = partials->totals;
    VEC_EACH(reduction, &job->carried.reductions) {
        const Node *scalar = combine_lanes(ir, reduction->combiner, *total++, out);
        ir_emit(ir, out,
                ir_assign(ir, reduction->var,
                          ir_binary(ir, reduction->combiner, ir_ref(ir, reduction->var), scalar)));
    }
    return ir_block_of(ir, out);
}

static const Node *plain_loop(const Job *job, const Node *range, const Node *body)
{
    const Node *loop = ir_with_arg(job->ir, ir_with_arg(job->ir, job->loop, 0, range), 1, body);
    return ir_loop_as(job->ir, ir_loop_with(job->ir, loop, "threads", NULL), LOOP_PLAIN);
}

/* Only the first stage is long enough for threads, and each of its iterations does `lanes`. */
static const Node *stage_loop(const Job *job, const Stage *stage, const Node *range,
                              const Node *body)
{
    const Node *loop = plain_loop(job, range, body);
    const Node *threads = loop_attribute(job->loop, "threads");
    if (!threads || stage != job->plan.stages)
        return loop;
    int64_t least = (int64_t)((threads->value - 1) >> __builtin_ctz(stage->lanes)) + 1;
    return ir_loop_with(job->ir, loop, "threads", ir_index(job->ir, least));
}

/* Returns where the stage stops. */
static const Node *emit_stage(Job *job, const Stage *stage, const Node *start, const Node *count)
{
    Module *ir = job->ir;
    const Node *range = job->loop->args[0];
    const Node *stride = index_scale(ir, range->args[2], stage->lanes);
    const Node *vectors = ir_binary(ir, OP_DIV, count, ir_index(ir, stage->lanes));
    const Node *end = index_add(ir, range->args[0], index_mul(ir, vectors, stride));
    if (stage->guard)
        end = ir_ternary(ir, OP_CHOOSE, stage->guard, end, start);
    end = ir_bind(ir, &job->out, "end", end);
    const Var *var = ir_var_like(ir, range->var);
    Partials partials = partials_new(job);
    NodeList body = {0};
    unsigned lanes = stage->lanes / stage->copies;
    for (unsigned lane = 0; lane < stage->lanes; lane += lanes) {
        const Node *first = index_add(ir, ir_ref(ir, var), index_scale(ir, range->args[2], lane));
        ir_emit(ir, &body,
                without_repeated_fetches(ir, widen_body(job, first, lanes, NULL, &partials), lane));
    }
    const Node *block = ir_block_of(ir, &body);
    const Node *loop = stage->runs_once
                           ? ir_block(ir, NODES(ir_let(ir, var, start), ir_close_scope(ir, block)))
                           : stage_loop(job, stage, ir_range(ir, var, start, end, stride), block);
    const Node *whole = with_partials(job, &partials, loop);
    /* A long step times the lanes may overflow, though not if a whole vector fits the range. */
    bool is_tested = whole->count > 1 || stride->op != OP_CONST;
    ir_emit(ir, &job->out,
            is_tested ? ir_if(ir, ir_binary(ir, OP_LT, start, end), whole, NULL) : whole);
    return end;
}

/* Fewer iterations are left than there are lanes, so 32 bits can count them, in fewer registers. */
static const Node *tail_mask(const Job *job, const Node *start)
{
    Module *ir = job->ir;
    Type narrow = type_scalar(KIND_I32);
    const Node *left = range_count(ir, ir_with_arg(ir, job->loop->args[0], 0, start));
    const Node *lanes =
        ir_ramp(ir, ir_int(ir, narrow, 0), ir_int(ir, narrow, 1), job->plan.tail_lanes);
    return ir_binary(ir, OP_LT, lanes, ir_cast(ir, KIND_I32, left));
}

static const Node *scalar_tail(const Job *job, const Node *start)
{
    const Node *range = ir_with_arg(job->ir, job->loop->args[0], 0, start);
    return ir_loop_serial(job->ir, plain_loop(job, range, job->loop->args[1]));
}

static const Node *vector_tail(const Job *job, const Node *start)
{
    Module *ir = job->ir;
    const Node *range = job->loop->args[0];
    unsigned lanes = job->plan.tail_lanes;
    Partials partials = partials_new(job);
    if (job->plan.tail == TAIL_OVERLAP) {
        const Node *first = index_offset(ir, range->args[1], -(int64_t)lanes);
        const Node *fits = ir_binary(ir, OP_GE, first, range->args[0]);
        const Node *body = widen_body(job, first, lanes, NULL, &partials);
        return ir_if(ir, fits, body, scalar_tail(job, start));
    }
    const Node *mask = ir_bind(ir, &partials.before, "inside", tail_mask(job, start));
    const Node *body = widen_body(job, start, lanes, mask, &partials);
    return with_partials(job, &partials, ir_if(ir, mask, body, NULL));
}

static void emit_tail(Job *job, const Node *start)
{
    Module *ir = job->ir;
    if (job->plan.tail == TAIL_SCALAR) {
        ir_emit(ir, &job->out, scalar_tail(job, start));
    } else if (job->plan.tail != TAIL_NONE) {
        const Node *remains = ir_binary(ir, OP_LT, start, job->loop->args[0]->args[1]);
        ir_emit(ir, &job->out, ir_if(ir, remains, vector_tail(job, start), NULL));
    }
}

static bool is_unknown_on_entry(const void *parameters, const Node *node)
{
    return node_refers(node) && !map_get(parameters, node->var);
}

static void check_assumed_multiple(Vectorizer *vectorizer, Job *job, const Node *original)
{
    Module *ir = job->ir;
    const Node *count = range_safe_count(ir, original->args[0]);
    bool on_entry =
        node_is_pure(count) && !node_find(count, is_unknown_on_entry, &vectorizer->parameters);
    count = on_entry ? count : range_safe_count(ir, job->loop->args[0]);
    const Node *zero = ir_index(ir, 0);
    const Node *rest = ir_binary(ir, OP_MOD, count, ir_index(ir, job->plan.assumed_multiple));
    const char *message = arena_printf(
        ir->arena, "the loop over '%s' runs {} times, but tail=none needs a multiple of %lld",
        original->args[0]->var->name, (long long)job->plan.assumed_multiple);
    ir_emit(ir, on_entry ? &vectorizer->entry_checks : &job->out,
            ir_assert(ir, ir_binary(ir, OP_LE, ir_binary(ir, OP_MIN, rest, count), zero), message,
                      NODES(count)));
}

/* Readies the loop and makes the plan. Returns what is in the way, if anything. */
static Refusal prepare(const Vectorizer *vectorizer, Job *job, NodeList *after)
{
    Module *ir = job->ir;
    const PassRun *run = vectorizer->run;
    const Node *range = job->loop->args[0];
    const Node *exit = find_exit(job->loop->args[1]);
    const Node *body = exit ? NULL : remove_jumps(ir, job->loop->args[1], OP_CONTINUE, NULL);
    if (!body)
        return (Refusal){.reason = "this jump cannot be taken by one lane alone",
                         .place = exit ? exit : node_find_op(job->loop, OP_CONTINUE)};
    ir->span = job->loop->span;
    range = range_settle(ir, &job->out, range);
    facts_learn(vectorizer->facts, ir_block_of(ir, &job->out));

    Promoted promoted = promote_accumulators(
        vectorizer->facts, ir_with_arg(ir, ir_with_arg(ir, job->loop, 0, range), 1, body));
    ir_emit(ir, &job->out, ir_block_of(ir, &promoted.before));
    *after = promoted.after;
    job->loop = promoted.loop;
    job->carried = find_carried(ir, job->loop, run->target->fp == FP_STRICT);
    if (job->carried.conflict.earlier)
        return (Refusal){.reason = job->carried.is_ordered
                                       ? "--fp=strict fixes the order of its reduction"
                                       : "a variable carries a value to the next iteration",
                         .conflict = job->carried.conflict,
                         .is_ordered = job->carried.is_ordered};
    job->survey = survey_loop(vectorizer->facts, run->target, job->loop, &job->carried);
    if (job->survey.refusal.place && node_has(job->survey.refusal.place, EFFECT_BREAKS)) {
        job->loop = ir_with_arg(ir, job->loop, 1, remove_loop_jumps(ir, job->loop->args[1]));
        job->survey = survey_loop(vectorizer->facts, run->target, job->loop, &job->carried);
    }
    if (job->survey.refusal.reason)
        return job->survey.refusal;
    const Node *shared = share_inner_counters(vectorizer->facts, job->loop, &job->survey.varying);
    if (shared != job->loop)
        job->survey = survey_loop(vectorizer->facts, run->target, shared, &job->carried);
    job->loop = shared;
    if (job->survey.work >= HEAVY_WORK && run->target->kind == TARGET_CPU &&
        vectorizer->is_automatic)
        job->loop = fetch_next_rows(vectorizer->facts, vectorizer->function, shared);
    job->plan = plan_loop(run, vectorizer->facts, job->loop, &job->survey);
    return job->plan.refusal;
}

static void report_refusal(const PassRun *run, const Node *loop, const Refusal *refusal)
{
    bool is_error = loop->choice == LOOP_VECTORIZE && !loop_is_optional(loop) &&
                    !(refusal->is_ordered && run->target->order_wins);
    if (!is_error && !run->remarks)
        return;
    bool has_notes =
        refusal->place || (is_error && refusal->conflict.earlier && !refusal->is_ordered);
    diagnose(run->diagnostics, is_error ? SEVERITY_ERROR : SEVERITY_REMARK,
             is_error ? request_span(loop) : loop->span, "%s vectorize the loop over '%s'%s%s",
             is_error ? "cannot" : "did not", loop->args[0]->var->name, has_notes ? "" : ": ",
             has_notes ? "" : refusal->reason);
    if (refusal->place)
        diagnose(run->diagnostics, SEVERITY_NOTE, refusal->place->span, "%s", refusal->reason);
    if (refusal->conflict.earlier)
        explain_conflict(run->diagnostics, &refusal->conflict);
}

static void report_plan(const PassRun *run, const Job *job)
{
    static const char *const tails[] = {"", "a masked tail", "a scalar tail", "no tail",
                                        "an overlapping tail"};
    const Plan *plan = &job->plan;
    Text text = {.arena = run->ir->arena};
    for (size_t i = 0; i < plan->stage_count; i++)
        text_printf(&text, i ? "then %u, " : "%u lanes, ", plan->stages[i].lanes);
    diagnose(run->diagnostics, SEVERITY_REMARK, job->loop->span,
             "vectorized the loop over '%s': %sand %s%s%s", job->loop->args[0]->var->name,
             text_string(&text), tails[plan->tail],
             plan->stages[0].guard ? ", behind a test at run time" : "",
             job->survey.call ? "; calls stay scalar" : "");
}

static const Node *vectorize_loop(Vectorizer *vectorizer, const Node *loop)
{
    Module *ir = vectorizer->run->ir;
    Job job = {.ir = ir, .target = vectorizer->run->target, .loop = loop};
    NodeList after = {0};
    FactsMark mark = facts_mark(vectorizer->facts);
    Refusal refusal = prepare(vectorizer, &job, &after);
    facts_forget(vectorizer->facts, mark);
    if (refusal.reason) {
        report_refusal(vectorizer->run, loop, &refusal);
        return NULL;
    }
    if (vectorizer->run->remarks)
        report_plan(vectorizer->run, &job);
    ir->span = loop->span;
    if (job.plan.assumed_multiple)
        check_assumed_multiple(vectorizer, &job, loop);
    const Node *count = ir_bind(ir, &job.out, "count", range_safe_count(ir, job.loop->args[0]));
    const Node *start = job.loop->args[0]->args[0];
    for (size_t i = 0; i < job.plan.stage_count; i++)
        start = emit_stage(&job, &job.plan.stages[i], start, count);
    emit_tail(&job, start);
    ir_emit(ir, &job.out, ir_block_of(ir, &after));
    return ir_block_of(ir, &job.out);
}

static bool has_own_plans(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && (node->choice == LOOP_VECTORIZE || loop_is_independent(node) ||
                                  loop_attribute(node, "lanes"));
}

/* A window of a stencil, say: too short to fill vectors, so the loop around it should. */
static bool is_short_loop(const Node *loop)
{
    int64_t start;
    int64_t end;
    return loop->op == OP_FOR && loop->choice == LOOP_PLAIN &&
           node_is_int(loop->args[0]->args[0], &start) &&
           node_is_int(loop->args[0]->args[1], &end) &&
           (uint64_t)end - (uint64_t)start <= TINY_TRIPS;
}

static bool is_long_loop(const void *context, const Node *node)
{
    (void)context;
    return node_is_loop(node) && !is_short_loop(node);
}

static const char *why_not_try(const Vectorizer *vectorizer, const Node *loop)
{
    const Node *serial = loop_attribute(loop, "serial");
    if (serial && serial->value)
        return "it is marked serial";
    if (loop->choice == LOOP_VECTORIZE)
        return NULL;
    if (!vectorizer->is_automatic && !loop_attribute(loop, "lanes"))
        return "only requested loops are, at this level";
    if (loop_is_independent(loop) && !node_find(loop->args[1], has_own_plans, NULL))
        return NULL;
    bool holds_loop = is_short_loop(loop) ? node_has(loop->args[1], EFFECT_LOOPS)
                                          : node_find(loop->args[1], is_long_loop, NULL) != NULL;
    return holds_loop ? "it holds another loop" : NULL;
}

static bool is_for_gpu(const PassRun *run)
{
    return run->options[OPTION_GPU] || run->target->kind == TARGET_GPU;
}

static const Node *visit(void *context, const Node *node)
{
    Vectorizer *vectorizer = context;
    const PassRun *run = vectorizer->run;
    /* New vectors under a vector condition could come under its mask. */
    if (!node_has(node, EFFECT_LOOPS) || node_is_vector_if(node))
        return node;
    if (node->op == OP_WHILE && run->remarks)
        diagnose(run->diagnostics, SEVERITY_REMARK, node->span,
                 "did not vectorize this loop: its count is not known when it starts");
    if (node->op == OP_FOR) {
        Refusal refusal = {.reason = why_not_try(vectorizer, node)};
        const Node *vectorized = refusal.reason ? NULL : vectorize_loop(vectorizer, node);
        if (vectorized)
            return vectorized;
        if (refusal.reason && !is_for_gpu(run))
            report_refusal(run, node, &refusal);
    }
    return rewrite_with_facts(vectorizer->facts, node, visit, vectorizer);
}

static const Node *widen_loops(const PassRun *run, const Function *function, bool is_automatic)
{
    Module *ir = run->ir;
    Vectorizer vectorizer = {run, function, facts_new(ir, function), .is_automatic = is_automatic};
    VEC_EACH(param, &function->params)
        map_put(ir->arena, &vectorizer.parameters, (*param)->var, function);
    VEC_EACH(size, &function->sizes)
        map_put(ir->arena, &vectorizer.parameters, *size, function);
    const Node *body = visit(&vectorizer, pass_sequence.run(run, function));
    if (vectorizer.entry_checks.count == 0)
        return body;
    return ir_block(ir, NODES(ir_block_of(ir, &vectorizer.entry_checks), body));
}

/* An ESIMD thread has all the lanes to itself, and fills one block message at a time. */
static const Node *widen_esimd(PassRun run, const Function *function)
{
    Target target = *run.target;
    target.vector_bits = ESIMD_BLOCK_BYTES * 8;
    run.target = &target;
    return widen_loops(&run, function, run.options[OPTION_AUTO]);
}

static const Node *run_vectorize(const PassRun *run, const Function *function)
{
    if (is_for_gpu(run) && function->is_esimd)
        return widen_esimd(*run, function);
    if (!is_for_gpu(run) || !run->options[OPTION_AUTO])
        return widen_loops(run, function, run->options[OPTION_AUTO]);
    if (target_is_cpu_device(run->target))
        return widen_loops(run, function,
                           function->kind == FUNCTION_KERNEL &&
                               !(traits_of(&(Map){0}, function->body) & TRAIT_COOPERATES));
    Function staged = *function;
    staged.body = pass_sequence.run(run, function);
    if (function->kind == FUNCTION_KERNEL && !function->is_elastic)
        staged.body = stage_kernel_loops(run, &staged, &(Staging){0});
    return widen_loops(run, &staged, false);
}

static void finish_vectorize(const PassRun *run)
{
    if (!is_for_gpu(run) || !run->options[OPTION_AUTO] || target_is_cpu_device(run->target))
        return;
    widen_streams(run);
    size_teams(run);
}

const Pass pass_vectorize = {
    .name = "vectorize",
    .summary = "sequence, then run the iterations of loops in vector lanes",
    .run = run_vectorize,
    .finish = finish_vectorize,
    .options =
        {
            {"auto", "also innermost loops that ask for nothing; default 1", 1, NULL, 0, 1, false},
            {"bits", "of a register; default: the target's", 0, NULL, 16, 16384, true},
            {"interleave", "registers in the main loop; default: by the target", 0, NULL, 1, 16,
             true},
            {"tail", "for what is left after whole vectors; default auto", TAIL_AUTO,
             "auto|mask|scalar|none", 0, 0, false},
            {"align", "what tail=none takes dynamic counts to be multiples of; default 8", 8, NULL,
             1, 1 << 30, true},
            {"gpu", "only kernels, with aligned 128-bit accesses; default: by the target", 0, NULL,
             0, 1, false},
        },
};
