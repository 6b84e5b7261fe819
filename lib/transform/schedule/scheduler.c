#include "transform/schedule/scheduler.h"

#include "transform/inline.h"
#include "transform/jumps.h"
#include "transform/schedule/focus.h"
#include "transform/schedule/names.h"
#include "transform/schedule/prepare.h"

enum {
    LARGEST_OPTIMIZED = 60000 /* nodes of one nest */
};

static void take_name(Scheduler *scheduler, const char *name)
{
    map_put_name(scheduler->ir->arena, &scheduler->names, name, name);
}

static bool take_declared_name(void *scheduler, const Node *node)
{
    if (node->op == OP_RANGE || node->op == OP_ALLOC)
        take_name(scheduler, node->var->name);
    return type_is_void(node->type);
}

static void take_names(Scheduler *scheduler)
{
    scheduler->names = (Map){0};
    VEC_EACH(param, &scheduler->function->params)
        take_name(scheduler, (*param)->var->name);
    walk(scheduler->unlisted, take_declared_name, scheduler);
    VEC_EACH(result, &scheduler->step->results)
        take_name(scheduler, result->text);
    scheduler->unlisted = NULL;
}

Scheduler *scheduler_open(const PassRun *run, const Function *function)
{
    Arena *arena = run->ir->arena;
    if (!function->script)
        ((Function *)function)->script = ARENA_NEW(arena, Script, 1);
    Script *script = function->script;
    Scheduler *scheduler = ARENA_NEW(arena, Scheduler, 1);
    *scheduler = (Scheduler){run, run->ir, function, function->body, .script = script};
    scheduler->diagnostics = script->is_given ? run->diagnostics
                                              : arena_copy(arena, &(Diagnostics){.arena = arena}, 1,
                                                           sizeof(Diagnostics));
    if (!script->is_started)
        scheduler->body = prepare_body(run, *function);
    script->is_started = true;
    return scheduler;
}

static void work_on_each_piece(Scheduler *scheduler, const Piecework *piecework);

/* Takes each long block inside the site's node. The way to that stays the same, but not the nodes
 * on it. */
static void work_inside(Scheduler *scheduler, const Piecework *piecework, Site *site)
{
    Arena *arena = scheduler->ir->arena;
    const Node *node = site->node;
    for (size_t i = 0; i < node->count; i++) {
        const Node *inner = site->node = node->args[i];
        if (!node_has(inner, EFFECT_LOOPS) || !can_enter(inner))
            continue;
        VEC_PUSH(arena, &site->around, node);
        VEC_PUSH(arena, &site->positions, i);
        if (inner->op == OP_BLOCK && is_worth_entering(inner, piecework->inner_nests)) {
            for (size_t depth = 0; depth < site->around.count; depth++)
                site->around.items[depth] =
                    depth ? site->around.items[depth - 1]->args[site->positions.items[depth - 1]]
                          : scheduler->body;
            focus_enter(scheduler, site, piecework->nests);
            work_on_each_piece(scheduler, piecework);
            focus_exit(scheduler);
        } else {
            work_inside(scheduler, piecework, site);
        }
        site->positions.count = --site->around.count;
    }
}

static void work_on_each_piece(Scheduler *scheduler, const Piecework *piecework)
{
    do {
        if (piecework->inner_nests)
            work_inside(scheduler, piecework, &(Site){.node = scheduler->body});
        if (scheduler->body->size <= LARGEST_OPTIMIZED)
            piecework->work(scheduler, piecework->context);
    } while (focus_advance(scheduler, piecework->nests));
}

const Node *schedule_in_pieces(Scheduler *scheduler, const Piecework *piecework)
{
    focus_open(scheduler, piecework->nests);
    work_on_each_piece(scheduler, piecework);
    return focus_close(scheduler);
}

Map scheduler_shapes(const Scheduler *scheduler)
{
    Function function = *scheduler->function;
    function.body = scheduler->body;
    Map shapes = collect_shapes(scheduler->ir->arena, &function);
    focus_add_shapes(scheduler, &shapes);
    return shapes;
}

/* A formula is left as it is, so that it is the same whenever a caller inlines it. */
bool is_left_to_optimizer(const PassRun *run, const Function *function)
{
    const Node *body = function->body;
    return node_has(body, EFFECT_LOOPS | EFFECT_NESTS) &&
           !(function->script && function->script->is_given) && !is_formula(body) &&
           !is_device_code(run, function);
}

Checkpoint scheduler_checkpoint(const Scheduler *scheduler)
{
    return (Checkpoint){scheduler->body, scheduler->script->steps.count};
}

void scheduler_restore(Scheduler *scheduler, Checkpoint checkpoint)
{
    scheduler->body = checkpoint.body;
    scheduler->script->steps.count = checkpoint.steps;
}

/* New code stands where the first loop does, so that errors at run time point into the program. */
static Span place_of(const Scheduler *scheduler, const Request *request)
{
    for (size_t i = 0; i < request->count; i++)
        if (request->operands[i].var && !var_is_buffer(request->operands[i].var))
            return request->operands[i].var->span;
    return scheduler->function->span;
}

/* Names are those of the body `before` the step. */
static void record_step(const Scheduler *scheduler, const Node *before, const Primitive *primitive,
                        const Request *request)
{
    Arena *arena = scheduler->ir->arena;
    Scheduler earlier = *scheduler;
    earlier.body = before;
    Step step = *scheduler->step;
    for (size_t i = 0; i < request->count; i++)
        VEC_PUSH(
            arena, &step.operands,
            word_for(&earlier, signature_letter(primitive->signature, i), request->operands[i]));
    for (size_t i = 0; i < MAX_RESULTS && request->results[i]; i++)
        VEC_PUSH(arena, &step.results, (Word){WORD_NAME, .text = request->results[i]->name});
    VEC_PUSH(arena, &scheduler->script->steps, step);
}

/* A pass may yet refuse these, and the optimizer can do without them. */
static bool is_met_later(const Primitive *primitive)
{
    return primitive == &primitive_vectorize || primitive == &primitive_parallel ||
           primitive == &primitive_unroll;
}

const Request *take_step(Scheduler *scheduler, const Primitive *primitive, Request *request)
{
    Arena *arena = scheduler->ir->arena;
    bool is_given = scheduler->script->is_given;
    Step step = is_given ? *scheduler->step
                         : (Step){primitive->name, .span = place_of(scheduler, request),
                                  .is_tried = is_met_later(primitive)};
    Checkpoint before = scheduler_checkpoint(scheduler);
    scheduler->step = arena_copy(arena, &step, 1, sizeof step);
    scheduler->ir->span = place_of(scheduler, request);
    /* Names depend on the body alone, so a script that is played again makes the same ones. */
    scheduler->unlisted = scheduler->body;
    if (!primitive->apply(scheduler, request)) {
        scheduler_restore(scheduler, before);
        return NULL;
    }
    if (!is_given)
        record_step(scheduler, before.body, primitive, request);
    return arena_copy(arena, request, 1, sizeof *request);
}

static const char *unused_name(Scheduler *scheduler, const char *stem)
{
    if (scheduler->unlisted)
        take_names(scheduler);
    const char *name;
    for (size_t n = focus_first_free(scheduler, stem);; n++) {
        name = numbered_name(scheduler->ir->arena, stem, n);
        if (!map_get_name(&scheduler->names, name) && !is_taken_outside(scheduler, name))
            break;
    }
    take_name(scheduler, name);
    return name;
}

const char *result_name(Scheduler *scheduler, size_t position, const char *stem)
{
    const WordList *results = &scheduler->step->results;
    return position < results->count ? results->items[position].text : unused_name(scheduler, stem);
}

const Var *var_renamed(Scheduler *scheduler, const Var *var, const char *suffix)
{
    Var *renamed = (Var *)ir_var_like(scheduler->ir, var);
    renamed->name =
        unused_name(scheduler, arena_printf(scheduler->ir->arena, "%s_%s", var->name, suffix));
    return renamed;
}

typedef struct Renamer {
    Scheduler *scheduler;
    const char *suffix;
} Renamer;

/* The variables are the copy's own, so they can still be given other names. */
static const Node *rename_loop(void *context, const Node *node)
{
    const Renamer *renamer = context;
    if (node->op != OP_FOR)
        return node;
    Var *var = (Var *)loop_var(node);
    var->name = var_renamed(renamer->scheduler, var, renamer->suffix)->name;
    return ir_loop_with(renamer->scheduler->ir, node, "block", NULL);
}

const Node *copy_renamed(Scheduler *scheduler, const Node *code, const char *suffix, Map *values)
{
    Module *ir = scheduler->ir;
    return rewrite_upward(ir, ir_clone(ir, code, values), rename_loop,
                          &(Renamer){scheduler, suffix});
}

static void report_refusal(Scheduler *scheduler, const char *format, va_list arguments)
{
    Text text = {.arena = scheduler->ir->arena};
    text_vprintf(&text, format, arguments);
    diagnose(scheduler->diagnostics, SEVERITY_ERROR, scheduler->step->span, "cannot %s: %s",
             scheduler->step->primitive, text_string(&text));
}

bool refuse_step(Scheduler *scheduler, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_refusal(scheduler, format, arguments);
    va_end(arguments);
    return false;
}

bool refuse_step_for(Scheduler *scheduler, const Node *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_refusal(scheduler, format, arguments);
    va_end(arguments);
    diagnose(scheduler->diagnostics, SEVERITY_NOTE, place->span, "it is here");
    return false;
}

bool refuse_conflict(Scheduler *scheduler, const Node *loop, const Conflict *conflict)
{
    refuse_step(scheduler, "it would change the order of two uses of '%s' in the loop over '%s'",
                conflict->var->name, loop_var(loop)->name);
    explain_conflict(scheduler->diagnostics, conflict);
    return false;
}

bool require_movable(Scheduler *scheduler, const Node *loop)
{
    if (loop_is_independent(loop) && loop->choice == LOOP_PARALLEL && loop_is_optional(loop))
        return refuse_step(scheduler, "the loop over '%s' was proved parallel where it stands",
                           loop_var(loop)->name);
    if (promises_no_races(loop))
        return refuse_step_for(scheduler, loop,
                               "the loop over '%s' makes a promise about its place",
                               loop_var(loop)->name);
    return require_foreseeable(scheduler, loop);
}

bool require_foreseeable(Scheduler *scheduler, const Node *loop)
{
    const Node *range = loop->args[0];
    const char *name = range->var->name;
    const Node *jump = find_exit(loop->args[1]);
    jump = jump ? jump : find_jump(loop->args[1], OP_CONTINUE);
    if (jump)
        return refuse_step_for(scheduler, jump, "a jump leaves the body of the loop over '%s'",
                               name);
    const Node *unknown = find_unknown_effect(scheduler->ir->arena, loop);
    unknown = unknown ? unknown : node_find_op(loop, OP_BARRIER);
    if (unknown)
        return refuse_step_for(
            scheduler, unknown,
            "something in the loop over '%s' has effects whose order must be kept", name);
    Changes changes = collect_changes(scheduler->ir->arena, loop);
    if (!is_invariant(&changes, range->args[0]) || !is_invariant(&changes, range->args[1]) ||
        !is_invariant(&changes, range->args[2]))
        return refuse_step_for(scheduler, range, "the loop over '%s' changes its own bounds", name);
    return true;
}

bool require_order_kept(Scheduler *scheduler, const Site *loop, Reversal reversal)
{
    reversal.is_strict = scheduler->run->target->fp == FP_STRICT;
    Conflict conflict =
        find_reversal(loop->facts, loop->node, reversal, scheduler->script->is_given);
    return !conflict.earlier || refuse_conflict(scheduler, loop->node, &conflict);
}
