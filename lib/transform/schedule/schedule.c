/* Runs the schedule scripts that the user gave. */
#include "transform/schedule/names.h"

#include "support/suggest.h"
#include "transform/schedule/aim.h"

#include <string.h>

/* Steps that copy code can double it, time after time. */
enum {
    MOST_ADDED_NODES = 250000
};

#define X(name) &primitive_##name,
static const Primitive *const primitives[] = {PRIMITIVES(X)};
#undef X

static const Primitive *find_primitive(Scheduler *scheduler, const Step *step)
{
    Suggestion suggestion = {.wrong = step->primitive};
    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        if (strcmp(primitives[i]->name, step->primitive) == 0)
            return primitives[i];
        suggestion_offer(&suggestion, primitives[i]->name);
    }
    diagnose(scheduler->diagnostics, SEVERITY_ERROR, step->span, "unknown schedule step '%s'%s",
             step->primitive, suggestion_text(scheduler->ir->arena, &suggestion));
    return NULL;
}

static bool has_its_words(const Primitive *primitive, const Step *step)
{
    size_t least = 0;
    for (const char *at = primitive->signature; *at; at++)
        least += !strchr("?*", at[0]) && at[1] != '?' && at[1] != '*';
    size_t count = step->operands.count;
    return count >= least && (count == 0 || signature_letter(primitive->signature, count - 1)) &&
           step->results.count <= primitive->results;
}

/* Its refusal is only a remark. */
static void try_step(Scheduler *scheduler, const Primitive *primitive, Request *request)
{
    Diagnostics *diagnostics = scheduler->diagnostics;
    Diagnostics refusal = {.arena = scheduler->ir->arena};
    scheduler->diagnostics = &refusal;
    bool is_taken = take_step(scheduler, primitive, request);
    scheduler->diagnostics = diagnostics;
    if (!is_taken && scheduler->run->remarks)
        VEC_EACH(said, &refusal.list)
            diagnose(diagnostics,
                     said->severity == SEVERITY_ERROR ? SEVERITY_REMARK : SEVERITY_NOTE, said->span,
                     "%s", said->message);
}

static bool run_on_body(Scheduler *scheduler, const Primitive *primitive, const Step *step)
{
    Operand *operands = ARENA_NEW(scheduler->ir->arena, Operand, step->operands.count);
    for (size_t i = 0; i < step->operands.count; i++)
        if (!look_up_word(scheduler, signature_letter(primitive->signature, i),
                          &step->operands.items[i], &operands[i]))
            return false;
    scheduler->step = step;
    Request request = {.count = step->operands.count, .operands = operands};
    if (!step->is_tried)
        return take_step(scheduler, primitive, &request);
    try_step(scheduler, primitive, &request);
    return true;
}

/* If it fails, it says nothing. */
static bool run_in_focus(Scheduler *scheduler, const Primitive *primitive, const Step *step)
{
    Diagnostics before = *scheduler->diagnostics;
    bool is_done = run_on_body(scheduler, primitive, step);
    if (!is_done)
        *scheduler->diagnostics = before;
    return is_done;
}

static bool run_step(Scheduler *scheduler, const Step *step)
{
    const Primitive *primitive = find_primitive(scheduler, step);
    if (!primitive)
        return false;
    if (!has_its_words(primitive, step)) {
        diagnose(scheduler->diagnostics, SEVERITY_ERROR, step->span, "this step is written `%s`",
                 primitive->usage);
        return false;
    }
    aim_at_step(scheduler, primitive, step);
    if (scheduler->focus && run_in_focus(scheduler, primitive, step))
        return true;
    /* A refusal speaks of the whole function. */
    scheduler->body = focus_close(scheduler);
    return run_on_body(scheduler, primitive, step);
}

/* Gives NULL after an error. */
static const Node *run_script(const PassRun *run, const Function *function)
{
    Scheduler *scheduler = scheduler_open(run, function);
    /* The script has passed in another mode, so only its reordered sums can be refused. */
    Diagnostics dropped = {.arena = run->ir->arena};
    if (run->target->order_wins)
        scheduler->diagnostics = &dropped;
    uint64_t largest = 2 * (uint64_t)scheduler->body->size + MOST_ADDED_NODES;
    focus_open(scheduler, FEW_NESTS);
    VEC_EACH(step, &function->script->steps) {
        if (!run_step(scheduler, step))
            return NULL;
        if (scheduler->body->size > largest) {
            refuse_step(scheduler, "the script adds more than %d operations to @%s",
                        MOST_ADDED_NODES, function->name);
            return NULL;
        }
    }
    return focus_close(scheduler);
}

static const Node *run_schedule(const PassRun *run, const Function *function)
{
    const Script *script = function->script;
    if (!script || !script->is_given || script->is_started)
        return function->body;
    const Node *body = run_script(run, function);
    return body ? body : function->body;
}

const Pass pass_schedule = {
    .name = "schedule",
    .summary = "run the schedule scripts",
    .run = run_schedule,
};
