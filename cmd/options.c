#include "options.h"

#include "console.h"
#include "files.h"
#include "support/suggest.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The commands that take an option. */
enum {
    COMPILE = 1 << COMMAND_COMPILE,
    BENCH = 1 << COMMAND_BENCH,
    CHECK = 1 << COMMAND_CHECK,
    ONE_ENGINE = 1 << COMMAND_RUN | BENCH,
    TUNE = 1 << COMMAND_TUNE,
    REDUCE = 1 << COMMAND_REDUCE,
    RUNNING = ONE_ENGINE | CHECK | REDUCE | TUNE,
    ALL = COMPILE | RUNNING,
    FORMAT = 1 << COMMAND_FORMAT
};

/* X(name, spelling, whether it has a value, commands) */
#define OPTIONS(X)                                           \
    X(OUTPUT, "output", required, COMPILE | REDUCE | TUNE)   \
    X(EMIT, "emit", required, COMPILE | REDUCE)              \
    X(TARGET, "target", required, COMPILE | REDUCE)          \
    X(VERIFY_DIAGNOSTICS, "verify-diagnostics", no, COMPILE) \
    X(SPLIT_INPUT_FILE, "split-input-file", no, COMPILE)     \
    X(SPLIT_ESIMD, "split-esimd", no, COMPILE)               \
    X(ON, "on", required, RUNNING)                           \
    X(USE_DEVICE, "use-device", required, RUNNING)           \
    X(LINK, "link", required, ALL)                           \
    X(ALLOW_RAW, "allow-raw", no, RUNNING)                   \
    X(SEED, "seed", required, RUNNING)                       \
    X(SAVE, "save", required, ONE_ENGINE)                    \
    X(JSON, "json", no, BENCH)                               \
    X(RUNS, "runs", required, BENCH)                         \
    X(BUDGET, "budget", required, TUNE)                      \
    X(TRIALS, "trials", required, TUNE)                      \
    X(SOURCE, "source", required, CHECK)                     \
    X(CASES, "cases", required, CHECK | REDUCE)              \
    X(TEST, "test", required, REDUCE)                        \
    X(CHECK, "check", no, FORMAT)                            \
    X(PASSES, "passes", required, ALL & ~TUNE)               \
    X(DISABLE_PASS, "disable-pass", required, ALL)           \
    X(PRINT_AFTER, "print-after", required, ALL)             \
    X(PRINT_AFTER_ALL, "print-after-all", no, ALL)           \
    X(SCHEDULE, "schedule", required, ALL)                   \
    X(PRINT_SCHEDULE, "print-schedule", no, ALL & ~TUNE)     \
    X(TIME_PASSES, "time-passes", no, ALL)                   \
    X(REMARKS, "remarks", no, ALL)                           \
    X(ENTRY, "entry", required, ALL)                         \
    X(DEVICE, "device", required, ALL)                       \
    X(THREADS, "threads", required, ALL)                     \
    X(FP, "fp", required, ALL)                               \
    X(UNCHECKED, "unchecked", no, ALL)                       \
    X(MCPU, "mcpu", required, ALL)                           \
    X(VECTOR_BITS, "vector-bits", required, ALL)             \
    X(COLOR, "color", optional, ALL | FORMAT)                \
    X(LIST_PASSES, "list-passes", no, ALL)                   \
    X(LIST_DEVICES, "list-devices", no, ALL)                 \
    X(HELP, "help", no, ALL)                                 \
    X(VERSION, "version", no, ALL)

enum {
    OPERAND = 1,         /* what getopt_long calls a word that is no option */
    BEFORE_OPTIONS = 255 /* long options are numbered past the letters */
};

typedef enum OptionId {
    OPTION_NONE = BEFORE_OPTIONS,
#define X(name, ...) OPTION_##name,
    OPTIONS(X)
#undef X
} OptionId;

#define X(name, spelling, value, commands) {spelling, value##_argument, NULL, OPTION_##name},
static const struct option long_options[] = {OPTIONS(X){0}};
#undef X

#define X(name, spelling, value, commands) commands,
static const uint8_t commands_taking[] = {OPTIONS(X)};
#undef X

static const char *const command_names[] = {"", "run", "bench", "check", "reduce", "tune", "fmt"};
static const char *const engine_names[] = {"ref", "vm", "cpu", "opencl", "cuda", NULL};

const char *engine_name(EngineKind kind)
{
    return engine_names[kind - ENGINE_REF];
}

void require_usage(const char *problem)
{
    if (problem)
        fail_usage("%s", problem);
}

static unsigned choose(Arena *arena, const char *option, const char *word,
                       const char *const *choices)
{
    unsigned position = 0;
    require_usage(option_choose(arena, option, word, choices, &position));
    return position;
}

static uint64_t number(Arena *arena, const char *option, const char *word, uint64_t least,
                       uint64_t most)
{
    uint64_t value = 0;
    require_usage(option_number(arena, option, word, least, most, &value));
    return value;
}

static bool terminal_wants_colour(void)
{
    const char *terminal = getenv("TERM");
    const char *refusal = getenv("NO_COLOR");
    return isatty(STDERR_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static void set_flag(Options *options, OptionId id, const char *name)
{
    // clang-format off
    switch (id) {
    case OPTION_VERIFY_DIAGNOSTICS: options->verify_diagnostics = true; break;
    case OPTION_SPLIT_INPUT_FILE: options->split_input = true; break;
    case OPTION_SPLIT_ESIMD: options->compiler.splits = true; break;
    case OPTION_ALLOW_RAW: options->allow_raw = true; break;
    case OPTION_PRINT_SCHEDULE: options->print_schedule = true; break;
    case OPTION_CHECK: options->only_checks = true; break;
    case OPTION_JSON: options->json = true; break;
    case OPTION_HELP: options->command = COMMAND_HELP; break;
    case OPTION_VERSION: options->command = COMMAND_VERSION; break;
    case OPTION_LIST_PASSES: options->command = COMMAND_LIST_PASSES; break;
    case OPTION_LIST_DEVICES: options->command = COMMAND_LIST_DEVICES; break;
    case OPTION_COLOR: console_use_colour(true); break;
    // clang-format on
    default:
        require_usage(options_add(&options->compiler, arena_printf(options->arena, "--%s", name)));
    }
}

static void set_value(Options *options, OptionId id, const char *name, const char *value)
{
    static const char *const colour_modes[] = {"never", "always", "auto", NULL};
    Arena *arena = options->arena;
    if (!*value && id != OPTION_PASSES)
        fail_usage("--%s needs a value", name);
    // clang-format off
    switch (id) {
    case OPTION_OUTPUT: options->output = value; break;
    case OPTION_USE_DEVICE: options->device_choice = value; break;
    case OPTION_SAVE: options->save = value; break;
    case OPTION_SOURCE: options->source = value; break;
    case OPTION_TEST: options->test = value; break;
    case OPTION_LINK: VEC_PUSH(arena, &options->libraries, value); break;
    case OPTION_SCHEDULE: VEC_PUSH(arena, &options->compiler.schedules, (Source){.name = value}); break;
    case OPTION_ON: options->engine = ENGINE_REF + choose(arena, name, value, engine_names); break;
    case OPTION_SEED: options->seed = number(arena, name, value, 0, UINT64_MAX); break;
    case OPTION_BUDGET: options->budget = (double)number(arena, name, value, 1, 1000000); break;
    case OPTION_TRIALS: options->trials = number(arena, name, value, 1, 10000000); break;
    case OPTION_CASES: options->cases = number(arena, name, value, 1, 10000); break;
    case OPTION_RUNS: options->runs = number(arena, name, value, 1, 10000000); break;
    // clang-format on
    case OPTION_COLOR: {
        unsigned mode = choose(arena, name, value, colour_modes);
        console_use_colour(mode == 2 ? terminal_wants_colour() : mode == 1);
        break;
    }
    default:
        require_usage(options_add(&options->compiler, arena_printf(arena, "--%s=%s", name, value)));
    }
}

static _Noreturn void refuse_option(Arena *arena, int result, const char *word)
{
    if (result == ':')
        fail_usage("%s needs a value", word);
    if (optopt > 0 && optopt <= BEFORE_OPTIONS)
        fail_usage("unknown option '-%c'; see tirc --help", optopt);
    const char *name = arena_string(arena, word, strcspn(word, "="));
    if (optopt > 0)
        fail_usage("%s takes no value", name);
    Suggestion suggestion = {.wrong = name};
    for (const struct option *option = long_options; option->name; option++)
        suggestion_offer(&suggestion, arena_printf(arena, "--%s", option->name));
    fail_usage("unknown option '%s'%s", name,
               suggestion.best ? suggestion_text(arena, &suggestion) : "; see tirc --help");
}

static void take_operands(Options *options, const Words *operands)
{
    size_t next = 0;
    for (Command command = COMMAND_RUN; command <= COMMAND_FORMAT; command++)
        if (operands->count > 0 && strcmp(operands->items[0], command_names[command]) == 0) {
            options->command = command;
            next = 1;
        }
    if (options->command == COMMAND_FORMAT) {
        options->arguments = (Words){.items = operands->items + 1, .count = operands->count - 1};
        return;
    }
    if (next == 1 && operands->count == 1)
        fail_usage("tirc %s needs a file; see tirc --help", command_names[options->command]);
    options->input = next < operands->count ? operands->items[next++] : "-";
    if (options->command == COMMAND_COMPILE && next < operands->count) {
        Suggestion suggestion = {.wrong = options->input};
        for (Command command = COMMAND_RUN; command <= COMMAND_FORMAT; command++)
            suggestion_offer(&suggestion, command_names[command]);
        fail_usage("expected one input file, got '%s' and '%s'%s", options->input,
                   operands->items[next], suggestion_text(options->arena, &suggestion));
    }
    for (; next < operands->count; next++) {
        if (!strchr(operands->items[next], '='))
            fail_usage("expected NAME=VALUE, got '%s'", operands->items[next]);
        VEC_PUSH(options->arena, &options->arguments, operands->items[next]);
    }
}

static void settle_halves(Options *options)
{
    if (options->compiler.emit != EMIT_NOTHING && options->compiler.emit != EMIT_SPIRV)
        fail_usage("--split-esimd writes SPIR-V, so it cannot go with --emit=%s",
                   emit_name(options->compiler.emit));
    if (options->output && strcmp(options->output, "-") == 0)
        fail_usage("--split-esimd writes several files, so it cannot use standard output");
    if (options->split_input)
        fail_usage("--split-esimd cannot go with --split-input-file");
    options->compiler.emit = EMIT_SPIRV;
}

/* Binary output goes to the current folder, under the input's stem. */
static void settle_output(Options *options)
{
    if (options->compiler.splits)
        settle_halves(options);
    bool only_prints =
        options->print_schedule && options->compiler.emit == EMIT_NOTHING && !options->output;
    if (options->compiler.emit == EMIT_NOTHING && !only_prints)
        options->compiler.emit = emit_for_path(options->output);
    require_usage(options_settle(&options->compiler));
    bool is_binary = options->compiler.emit == EMIT_SVM || options->compiler.emit == EMIT_OBJ ||
                     options->compiler.emit == EMIT_SO || options->compiler.emit == EMIT_SPIRV;
    if (options->libraries.count > 0 && options->compiler.emit != EMIT_SO)
        fail_usage("--link does not apply to compiling, except for a shared library");
    if (is_binary && options->split_input && !options->verify_diagnostics)
        fail_usage("--split-input-file cannot join binary output");
    if (is_binary && options->output && strcmp(options->output, "-") == 0 && isatty(STDOUT_FILENO))
        fail_usage("will not write binary output to a terminal");
    if (options->output || only_prints)
        return;
    const char *name = strcmp(options->input, "-") == 0 ? "a" : basename(options->input);
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
    options->output = is_binary ? arena_printf(options->arena, "%.*s%s", stem, name,
                                               emit_extension(options->compiler.emit))
                                : "-";
}

/* For a command whose result takes long to find. */
static void settle_late_output(Options *options)
{
    options->output = options->output ? options->output : "-";
    options_refuse_overwriting(options, options->output);
    require_writable(options->arena, options->output);
}

static void settle_reducing(Options *options)
{
    if (options->compiler.emit == EMIT_NOTHING && options->compiler.triple)
        fail_usage("--target applies to tirc reduce only with --emit");
    settle_late_output(options);
}

static void settle_tuning(Options *options)
{
    if (options->engine == ENGINE_REF)
        fail_usage("tirc tune times compiled code, so it cannot use --on=ref");
    if (options->engine == ENGINE_DEFAULT)
        options->engine = engine_for_device(options->compiler.device);
    options_use_device_of(options, options->engine);
    settle_late_output(options);
}

static void read_schedules(Options *options)
{
    VEC_EACH(file, &options->compiler.schedules) {
        if (strcmp(file->name, "-") == 0 && strcmp(options->input, "-") == 0)
            fail_usage("the program and its schedule cannot both be standard input");
        if (options->command == COMMAND_COMPILE && options->output &&
            is_same_regular_file(file->name, options->output))
            fail_usage("the output '%s' is the schedule's file", options->output);
        *file = read_source(options->arena, file->name);
    }
}

Options options_parse(Arena *arena, int count, char **words)
{
    Options options = {.arena = arena, .compiler = options_default(arena), .budget = 60};
    console_use_colour(terminal_wants_colour());
    Words operands = {0};
    bool given[COUNT_OF(commands_taking)] = {false};
    for (int id; (id = getopt_long(count, words, "-:o:O:gh", long_options, NULL)) != -1;) {
        id = id == 'o' ? OPTION_OUTPUT : id == 'h' ? OPTION_HELP : id;
        if (id == OPERAND) {
            VEC_PUSH(arena, &operands, optarg);
        } else if (id == 'g') {
            require_usage(options_add(&options.compiler, "-g"));
        } else if (id == 'O') {
            require_usage(options_add(&options.compiler, arena_printf(arena, "-O%s", optarg)));
        } else if (id > OPTION_NONE) {
            given[id - OPTION_NONE - 1] = true;
            if (optarg)
                set_value(&options, id, long_options[id - OPTION_NONE - 1].name, optarg);
            else
                set_flag(&options, id, long_options[id - OPTION_NONE - 1].name);
        } else {
            refuse_option(arena, id, words[optind - 1]);
        }
    }
    if (options.command != COMMAND_COMPILE)
        return options;
    for (int i = optind; i < count; i++)
        VEC_PUSH(arena, &operands, words[i]);
    take_operands(&options, &operands);
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i] && !(commands_taking[i] & 1 << options.command))
            fail_usage("--%s does not apply to %s%s", long_options[i].name,
                       options.command == COMMAND_COMPILE ? "compiling" : "tirc ",
                       command_names[options.command]);
    if (options.command == COMMAND_COMPILE)
        settle_output(&options);
    else if (options.command == COMMAND_REDUCE && options.compiler.emit != EMIT_NOTHING)
        require_usage(options_settle(&options.compiler));
    else if (options.compiler.debug_lines)
        fail_usage("-g does not apply to tirc %s", command_names[options.command]);
    else if (options.compiler.other_cpus.count > 0)
        fail_usage("tirc %s takes one CPU in --mcpu", command_names[options.command]);
    if (options.engine > ENGINE_CPU && options.compiler.device != DEVICE_CPU &&
        options.engine != engine_for_device(options.compiler.device))
        fail_usage("--on=%s cannot go with --device=%s", engine_name(options.engine),
                   engine_name(engine_for_device(options.compiler.device)));
    if (options.command == COMMAND_TUNE)
        settle_tuning(&options);
    if (options.command == COMMAND_REDUCE)
        settle_reducing(&options);
    read_schedules(&options);
    return options;
}

const Pipeline *options_pipeline(const Options *options, TargetKind kind, bool lower)
{
    TircOptions wishes = options->compiler;
    wishes.arena = options->arena;
    wishes.pipeline.runs = options->command != COMMAND_COMPILE;
    Pipeline *pipeline = ARENA_NEW(options->arena, Pipeline, 1);
    require_usage(options_build_pipeline(&wishes, kind, lower, pipeline));
    return pipeline;
}

void options_refuse_schedules(const Options *options, const Source *bytecode)
{
    if (options->compiler.schedules.count > 0 || options->print_schedule)
        fail_usage("'%s' is bytecode, which has no schedule to give or print", bytecode->name);
}

void options_refuse_overwriting(const Options *options, const char *output)
{
    if (is_same_regular_file(options->input, output))
        fail_usage("the output '%s' is the input file", output);
}

void options_use_device_of(Options *options, EngineKind engine)
{
    if (device_of_engine(engine) != DEVICE_CPU)
        options->compiler.device = device_of_engine(engine);
}

void options_make_strict(Options *options)
{
    options->compiler.fp = FP_STRICT;
    options->compiler.order_wins = true;
}

void options_quieten(Options *options)
{
    options->print_schedule = false;
    options->hides_warnings = true;
    options->compiler.pipeline = pipeline_options_quiet(&options->compiler.pipeline);
}
