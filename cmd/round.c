#include "round.h"

#include "console.h"
#include "culprit.h"
#include "runtime/device/device.h"
#include "scalar/literal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The oracle's work, in nodes evaluated, when check chooses the sizes. */
enum {
    STEPS_PER_CASE = 3000000,
    STEPS_IN_ALL = 30000000,
    OPTIMIZED_STEPS = 32 * STEPS_IN_ALL
};

enum {
    MOST_REFITS = 8,
    LARGEST_MULTIPLE = 1 << 16
};

static const char *describe_options(const Options *options)
{
    return arena_printf(options->arena, "--fp=%s%s%s", fp_mode_name(options->compiler.fp),
                        options->compiler.chip ? " --mcpu=" : "",
                        options->compiler.chip ? options->compiler.chip->name : "");
}

static const char *describe_case(const Round *round, const Recipe *recipe)
{
    const Given *given = recipe->given;
    Text text = {.arena = round->arena};
    text_printf(&text, " with %s", describe_options(round->options));
    for (uint32_t i = 0; i < given->count; i++) {
        const GivenSlot *slot = &given->slots[i];
        bool is_scalar = i >= given->signature->parameter_count ||
                         given->signature->parameters[i].passing == PASS_VALUE;
        if (slot->text || is_scalar)
            text_printf(&text, " %s=%s", slot->name,
                        slot->text
                            ? slot->text
                            : literal_format(slot->kind, round->expected.arguments->slots[i]).text);
    }
    return text.bytes;
}

static void release_shadows(Round *round)
{
    for (uint32_t i = 0; i < round->oracle->signature->parameter_count; i++) {
        free(round->tolerance.shadows[i].elements);
        round->tolerance.shadows[i] = (Shadow){0};
    }
}

/* Returns false, with the reason in the outcome, if the case tells nothing. */
static bool consult_oracle(Round *round, const Recipe *recipe, int forgiveness)
{
    Trial *trial = &round->expected;
    Evaluation *evaluation = &round->oracle->evaluation;
    trial->outcome = (Outcome){.failed = true};
    evaluation->ending = ENDING_UNDEFINED;
    evaluation->fit = (Fit){0};
    if (arguments_make(trial->arguments, recipe, &trial->outcome.error) != 0)
        return false;
    release_shadows(round);
    round->tolerance = (Tolerance){round->options->compiler.fp, round->tolerance.leeway,
                                   .shadows = round->tolerance.shadows};
    for (uint32_t i = 0; i < round->oracle->signature->parameter_count; i++) {
        const Array *array = arguments_output(trial->arguments, i);
        size_t elements = array ? (size_t)(array->reach.end - array->reach.first) : 0;
        round->tolerance.shadows[i].elements = calloc(elements + 1, sizeof(Slack));
        if (!round->tolerance.shadows[i].elements)
            fail("out of memory");
    }
    evaluation->tolerance = &round->tolerance;
    evaluation->step_limit = round->step_limit;
    evaluation->forgiveness = forgiveness;
    engine_call(round->oracle, trial->arguments->values, describe_case(round, recipe),
                &trial->outcome);
    round->steps += evaluation->steps;
    round->met_doubt |= round->tolerance.may_fail_otherwise;
    return evaluation->ending == ENDING_RETURNED || evaluation->ending == ENDING_FAILED;
}

static void run_engine(Round *round, Engine *engine, const Recipe *recipe)
{
    Trial *trial = &round->actual;
    arguments_require(trial->arguments, recipe);
    engine->evaluation.step_limit = round->step_limit ? OPTIMIZED_STEPS : 0;
    engine_call(engine, trial->arguments->values, describe_case(round, recipe), &trial->outcome);
}

static const char *describe_failure(Arena *arena, const char *what, const TircError *error)
{
    return arena_printf(arena, "%s at line %u, column %u: %s", what, error->line, error->column,
                        error->message);
}

/* A check on an unused value may go. So the oracle runs on past such checks, with one stand-in
 * value and then another: if the value is unused, the engine agrees with it both times. */
static bool dropped_only_idle_checks(Round *round, Engine *engine, const Recipe *recipe)
{
    static const int stand_ins[] = {1, -100};
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        if (!consult_oracle(round, recipe, stand_ins[i]))
            return true;
        run_engine(round, engine, recipe);
        if (round->expected.outcome.failed ||
            compare_trials(round->arena, &round->expected, &round->tolerance, &round->actual,
                           &(Tally){0}))
            return false;
    }
    return true;
}

/* For a call that the oracle saw return. */
static const char *compare_with_oracle(Round *round, Tally *tally)
{
    const Outcome *outcome = &round->actual.outcome;
    if (outcome->failed)
        return describe_failure(round->arena, "the reference returns, but it fails",
                                &outcome->error);
    return compare_trials(round->arena, &round->expected, &round->tolerance, &round->actual, tally);
}

/* For a call that returned, though the oracle's failed. */
static const char *find_lost_failure(Round *round, Engine *engine, const Recipe *recipe)
{
    Outcome failure = round->expected.outcome;
    bool is_lawful = dropped_only_idle_checks(round, engine, recipe);
    round->expected.outcome = failure;
    return is_lawful ? NULL
                     : describe_failure(round->arena, "it returns, but the reference fails",
                                        &failure.error);
}

typedef struct FailingCase {
    Round *round;
    const Recipe *recipe;
} FailingCase;

static const char *retry_case(void *context, Engine *engine)
{
    const FailingCase *failing = context;
    Round *round = failing->round;
    consult_oracle(round, failing->recipe, 0);
    run_engine(round, engine, failing->recipe);
    bool fails = round->actual.outcome.failed;
    if (round->expected.outcome.failed)
        return fails ? NULL : find_lost_failure(round, engine, failing->recipe);
    return fails && round->tolerance.may_fail_otherwise ? NULL
                                                        : compare_with_oracle(round, &(Tally){0});
}

static _Noreturn void report(Round *round, const Engine *engine, const Recipe *recipe,
                             const char *difference)
{
    show_error("@%s differs on %s%s: %s", engine->signature->name,
               engine->kind == ENGINE_REF ? "ref, once optimized," : engine_name(engine->kind),
               describe_case(round, recipe), difference);
    name_culprit(round->options, engine, retry_case, &(FailingCase){round, recipe});
    exit(EXIT_FAILURE);
}

/* Where nothing would catch a failure, the case could crash the engine. */
static bool is_unchecked(const Round *round)
{
    return round->options->compiler.unchecked ||
           (round->on_device && !round->on_device->checks_kernels);
}

static uint64_t count_refusals(const Engine *engine)
{
    return engine->device ? engine->device->tally.refusals : 0;
}

/* The VM holds an access within its buffer even if its check was lost. Native code would not. */
static bool lost_its_check(const Outcome *expected, const Outcome *actual)
{
    return strstr(expected->error.message, "is out of bounds for") && actual->failed &&
           strstr(actual->error.message, "which reaches offsets");
}

static Verdict expect_failure(Round *round, const Recipe *recipe)
{
    if (is_unchecked(round) || round->tolerance.may_fail_otherwise)
        return VERDICT_SET_ASIDE;
    Verdict verdict = VERDICT_FAILED;
    VEC_EACH(engine, &round->engines) {
        run_engine(round, *engine, recipe);
        if (lost_its_check(&round->expected.outcome, &round->actual.outcome))
            report(round, *engine, recipe,
                   describe_failure(round->arena, "a subscript's check was lost",
                                    &round->actual.outcome.error));
        if (round->actual.outcome.failed)
            continue;
        /* The evaluator takes the program as a device would, without what it warned of. */
        bool skips = round->options->compiler.device != DEVICE_CPU && !(*engine)->checks_kernels;
        const char *difference = skips ? NULL : find_lost_failure(round, *engine, recipe);
        if (difference)
            report(round, *engine, recipe, difference);
        verdict = VERDICT_SET_ASIDE;
    }
    return verdict;
}

static Verdict expect_results(Round *round, const Recipe *recipe)
{
    Tally tally = round->tally;
    if (round->on_device && is_unchecked(round) && round->tolerance.may_fail_otherwise)
        return VERDICT_SET_ASIDE;
    VEC_EACH(engine, &round->engines) {
        uint64_t refusals = count_refusals(*engine);
        run_engine(round, *engine, recipe);
        const Outcome *outcome = &round->actual.outcome;
        if (outcome->failed &&
            (round->tolerance.may_fail_otherwise || count_refusals(*engine) > refusals)) {
            round->expected.outcome.error = outcome->error;
            return VERDICT_SET_ASIDE;
        }
        tally = round->tally;
        const char *difference = compare_with_oracle(round, &tally);
        if (difference)
            report(round, *engine, recipe, difference);
    }
    round->tally = tally;
    return VERDICT_RETURNED;
}

static Verdict try_case(Round *round, const Recipe *recipe)
{
    bool tells = consult_oracle(round, recipe, 0);
    if (round->oracle->evaluation.ending == ENDING_BROKE_PROMISE) {
        engine_show_error(round->arena, round->oracle, SEVERITY_ERROR,
                          &round->expected.outcome.error);
        fail("@%s has no defined result%s", round->oracle->signature->name,
             describe_case(round, recipe));
    }
    Verdict verdict = !tells                           ? VERDICT_SET_ASIDE
                      : round->expected.outcome.failed ? expect_failure(round, recipe)
                                                       : expect_results(round, recipe);
    if (verdict != VERDICT_RETURNED && !round->obstacle.message[0])
        round->obstacle = round->expected.outcome.error;
    if (verdict == VERDICT_FAILED && !round->first_failure)
        round->first_failure = describe_failure(round->arena, describe_case(round, recipe),
                                                &round->expected.outcome.error);
    round->verdicts[verdict]++;
    return verdict;
}

/* Integers that are subscripts, bounds or divisors stop a case early, so tamer data follows. */
static void try_data(Round *round, Recipe recipe)
{
    while (try_case(round, &recipe) != VERDICT_RETURNED && has_random_inputs(recipe.given) &&
           recipe.style != STYLE_POSITIVE && round->steps < STEPS_IN_ALL)
        recipe.style = recipe.style < STYLE_SUBSCRIPTS ? STYLE_SUBSCRIPTS : STYLE_POSITIVE;
}

/* Takes the first of the cases in which more local sizes divide than `fit` counts. */
static bool find_better_fit(Round *round, const Recipes *cases, Fit fit, Recipe *found)
{
    VEC_EACH(recipe, cases) {
        consult_oracle(round, recipe, 0);
        if (round->oracle->evaluation.fit.divided > fit.divided) {
            *found = *recipe;
            return true;
        }
    }
    return false;
}

/* If a local size stopped the last case, raises its sizes until they suit each launch. */
static bool fit_launches(Round *round, Recipe *recipe)
{
    const Fit *fit = &round->oracle->evaluation.fit;
    int64_t multiple = 1;
    for (int i = 0; i < MOST_REFITS && fit->local > 0; i++) {
        for (int64_t step = multiple; multiple % fit->local != 0; multiple += step)
            if (multiple > LARGEST_MULTIPLE)
                return false;
        Recipes cases = raise_sizes(round->arena, round->given, recipe, *fit, multiple);
        if (!find_better_fit(round, &cases, *fit, recipe))
            return false;
        if (fit->local == 0)
            return true;
    }
    return false;
}

static void try_cases(Round *round, const Recipes *cases)
{
    VEC_EACH(first, cases) {
        Recipe recipe = *first;
        try_data(round, recipe);
        if (fit_launches(round, &recipe))
            try_data(round, recipe);
        if (round->steps >= STEPS_IN_ALL)
            round->step_limit = STEPS_PER_CASE / 10;
    }
}

static unsigned leeway_of(const TircDevice *device, FpMode fp)
{
    if (device->driver->kind == DEVICE_CUDA)
        return fp == FP_STRICT ? LEEWAY_NO_LIBM : 0;
    return LEEWAY_MATH | (device->info.rounds_division ? 0 : LEEWAY_DIVISION);
}

/* With no --on, all that need no device. The evaluator takes the program as a device would. */
static void open_engines(Round *round, const Source *file, bool is_bytecode)
{
    Options options = *round->options;
    options.compiler.entry = round->oracle->signature->name;
    for (EngineKind kind = ENGINE_REF; kind < ENGINE_COUNT; kind++) {
        bool is_usual = is_bytecode ? kind == ENGINE_VM : kind <= ENGINE_CPU;
        if (options.engine ? kind != options.engine : !is_usual)
            continue;
        Engine *engine = engine_open(&options, file, kind, true);
        VEC_PUSH(round->arena, &round->engines, engine);
        options_quieten(&options);
        options.compiler.device = DEVICE_CPU;
        if (engine->device) {
            round->on_device = engine;
            round->has_cpu_device = !engine->device->info.is_gpu;
            round->tolerance.leeway = leeway_of(engine->device, options.compiler.fp);
        }
    }
}

void round_print_summary(const Round *round)
{
    Text text = {.arena = round->arena};
    text_printf(&text, "@%s agrees on", round->oracle->signature->name);
    VEC_EACH(engine, &round->engines)
        text_printf(&text, "%s %s", engine == round->engines.items ? "" : ",",
                    engine_name((*engine)->kind));
    output_printf("%s with %s\n  cases: %zu returned, %zu failed everywhere, %zu set aside\n"
                  "  results: %" PRIu64 " equal, %" PRIu64 " within tolerance, %" PRIu64
                  " undecided\n",
                  text.bytes, describe_options(round->options), round->verdicts[VERDICT_RETURNED],
                  round->verdicts[VERDICT_FAILED], round->verdicts[VERDICT_SET_ASIDE],
                  round->tally.exact, round->tally.approximate, round->tally.undecided);
    if (round->first_failure)
        output_printf("  first failure:%s\n", round->first_failure);
}

Round round_run(const Options *options, const Subject *subject)
{
    Engine *oracle = subject->oracle;
    const Recipes *cases = &subject->cases;
    Arena *arena = options->arena;
    const Signature *signature = oracle->signature;
    bool user_chose_sizes = options->arguments.count > 0 && cases->count == 1;
    Round round = {.arena = arena,
                   .options = options,
                   .given = subject->given,
                   .oracle = oracle,
                   .expected.arguments = arguments_new(arena, signature),
                   .actual.arguments = arguments_new(arena, signature),
                   .tolerance.shadows = ARENA_NEW(arena, Shadow, signature->parameter_count),
                   .step_limit = user_chose_sizes              ? 0
                                 : cases->items->most_elements ? STEPS_PER_CASE
                                                               : STEPS_IN_ALL};
    open_engines(&round, &subject->file, options->source != NULL);
    try_cases(&round, cases);
    VEC_EACH(engine, &round.engines)
        engine_close(*engine);
    release_shadows(&round);
    arguments_release(round.expected.arguments);
    arguments_release(round.actual.arguments);
    oracle->evaluation.tolerance = NULL;
    return round;
}

/* A function that gives nothing back is checked by returning at all. */
bool round_has_evidence(const Round *round)
{
    const Signature *signature = round->oracle->signature;
    bool has_results = signature->result_kind != KIND_VOID;
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        has_results |= signature->parameters[i].passing >= PASS_OUT;
    bool compared = round->tally.exact + round->tally.approximate > 0;
    bool only_empty = round->step_limit == 0 && round->tally.undecided == 0;
    return round->verdicts[VERDICT_RETURNED] > 0 && (compared || !has_results || only_empty);
}

void round_refuse_vacuous(const Round *round)
{
    const char *name = round->oracle->signature->name;
    if (!round->obstacle.message[0])
        fail("@%s was not checked: it gave no result that the language defines", name);
    engine_show_error(round->arena, round->oracle, SEVERITY_NOTE, &round->obstacle);
    fail("@%s was not checked: no case gave results to compare; give arguments that suit it", name);
}
