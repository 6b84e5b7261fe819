#include "plan.h"

#include "../engine.h"
#include "ir/print.h"
#include "ir/walk.h"

#include <string.h>

enum {
    LARGEST_STEPPED = 16, /* a factor that is worth changing by one */
    NEW_TILE = 32,
    NEW_COPIES = 4
};

Plan plan_of(const Compilation *compilation, const Module *written, const Function *entry)
{
    Map reached = {0};
    collect_reachable(written->arena, entry, &reached);
    Plan plan = {0};
    VEC_EACH(function, &compilation->written) {
        const Script *script = (*function)->script;
        const Function *called = map_get(&reached, module_find(written, (*function)->name));
        bool is_tuned = called && node_has(called->body, EFFECT_LOOPS | EFFECT_NESTS);
        Assignment assignment = {(*function)->name, .is_tuned = is_tuned};
        if (script)
            assignment.script = *script;
        if (script || is_tuned)
            VEC_PUSH(written->arena, &plan, assignment);
    }
    return plan;
}

static Plan copy_plan(Arena *arena, const Plan *plan)
{
    return (Plan){arena_copy(arena, plan->items, plan->count, sizeof(Assignment)), plan->count,
                  plan->count};
}

Plan plan_unscheduled(Arena *arena, const Plan *plan)
{
    Plan plain = copy_plan(arena, plan);
    VEC_EACH(assignment, &plain)
        assignment->script = (Script){0};
    return plain;
}

const char *plan_text(Arena *arena, const Plan *plan)
{
    Text text = {.arena = arena};
    VEC_EACH(assignment, plan) {
        text_add(&text, text.length ? "\n" : "");
        print_script(assignment->function, &assignment->script, &text);
    }
    return text_string(&text);
}

Options plan_options(const Options *options, const Plan *plan)
{
    Options planned = *options;
    const char *text = plan_text(options->arena, plan);
    options_quieten(&planned);
    planned.compiler.schedules = (Sources){0};
    VEC_PUSH(options->arena, &planned.compiler.schedules,
             (Source){"<tuned>", text, .length = strlen(text)});
    return planned;
}

typedef struct Neighbourhood {
    Arena *arena;
    const Plan *plan;
    size_t at; /* the assignment being changed */
    Plans found;
    Map loops; /* how many of each name have been seen */
} Neighbourhood;

static const Script *current(const Neighbourhood *near)
{
    return &near->plan->items[near->at].script;
}

/* Adds a copy of the plan, without one step if `dropped` is one, and gives its script to change. */
static Script *add_neighbour(Neighbourhood *near, const Step *dropped)
{
    Plan plan = copy_plan(near->arena, near->plan);
    Script *script = &plan.items[near->at].script;
    *script = (Script){0};
    VEC_EACH(step, &current(near)->steps) {
        Step copy = *step;
        copy.operands.items =
            arena_copy(near->arena, step->operands.items, step->operands.count, sizeof(Word));
        if (step != dropped)
            VEC_PUSH(near->arena, &script->steps, copy);
    }
    VEC_PUSH(near->arena, &near->found, plan);
    return script;
}

/* A factor is often repeated by a later step, or is a multiple of another, so it is tried alone and
 * with all its equals. */
static void change_number(Neighbourhood *near, size_t step, size_t operand, int64_t number)
{
    int64_t old = current(near)->steps.items[step].operands.items[operand].number;
    if (number < 1 || number == old)
        return;
    for (int changes_equals = 0; changes_equals < 2; changes_equals++) {
        Script *script = add_neighbour(near, NULL);
        VEC_EACH(other, &script->steps)
            VEC_EACH(word, &other->operands)
                if (word->kind == WORD_NUMBER && word->number == old &&
                    (changes_equals || (other == script->steps.items + step &&
                                        word == other->operands.items + operand)))
                    word->number = number;
    }
}

static void change_numbers(Neighbourhood *near, bool finely)
{
    for (size_t step = 0; step < current(near)->steps.count; step++) {
        const WordList *operands = &current(near)->steps.items[step].operands;
        for (size_t i = 0; i < operands->count; i++) {
            int64_t number = operands->items[i].number;
            if (operands->items[i].kind != WORD_NUMBER)
                continue;
            int64_t stride = number <= LARGEST_STEPPED ? 1 : number / 4;
            change_number(near, step, i, finely ? number + stride : number * 2);
            change_number(near, step, i, finely ? number - stride : number / 2);
        }
    }
}

static void append(Neighbourhood *near, const char *primitive, size_t count, const Word *operands)
{
    Script *script = add_neighbour(near, NULL);
    WordList words = {arena_copy(near->arena, operands, count, sizeof(Word)), count, count};
    VEC_PUSH(near->arena, &script->steps, (Step){primitive, .operands = words});
}

/* Tries the steps that a loop with no request might gain by. `around` is the loop around it. */
static void append_for_loops(Neighbourhood *near, const Node *node, const Word *around)
{
    Word name = {.kind = WORD_NAME};
    if (node->op == OP_FOR) {
        name.text = node->args[0]->var->name;
        name.number = (int64_t)++*map_name_counter(near->arena, &near->loops, name.text);
    }
    bool is_free = node->op == OP_FOR && node->choice == LOOP_PLAIN;
    Word tile = {WORD_NUMBER, .number = NEW_TILE};
    if (is_free && !around)
        append(near, "parallel", 1, &name);
    if (is_free && !node_has(node->args[1], EFFECT_LOOPS)) {
        append(near, "unroll", 2, (Word[]){name, {WORD_NUMBER, .number = NEW_COPIES}});
        append(near, "vectorize", 1, &name);
        if (around) {
            append(near, "reorder", 2, (Word[]){name, *around});
            append(near, "tile", 4, (Word[]){*around, name, tile, tile});
        }
    }
    EACH_OPERAND(operand, node)
        if (node_has(*operand, EFFECT_LOOPS))
            append_for_loops(near, *operand, node->op == OP_FOR ? &name : around);
}

Plans plan_neighbours(const Options *options, const Source *file, const Plan *plan)
{
    Options scheduling = plan_options(options, plan);
    scheduling.compiler.pipeline.passes = "sequence,check-subscripts,schedule";
    Compilation job = engine_job(&scheduling, file, ENGINE_REF, true);
    bool compiled = compile(options->arena, &job);
    Neighbourhood near = {.arena = options->arena, .plan = plan};
    for (near.at = 0; near.at < plan->count; near.at++) {
        if (!plan->items[near.at].is_tuned)
            continue;
        change_numbers(&near, false);
        VEC_EACH(step, &current(&near)->steps)
            add_neighbour(&near, step);
        near.loops = (Map){0};
        if (compiled)
            append_for_loops(&near, module_find(job.module, plan->items[near.at].function)->body,
                             NULL);
        change_numbers(&near, true);
    }
    return near.found;
}
