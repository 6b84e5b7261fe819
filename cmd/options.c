#include "options.h"

#include "console.h"
#include "files.h"
#include "frontend/frontend.h"
#include "scalar/literal.h"
#include "support/suggest.h"

#include <getopt.h>
#include <inttypes.h>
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
    RUNNING = ONE_ENGINE | CHECK | TUNE,
    ALL = COMPILE | RUNNING
};

/* X(name, spelling, whether it has a value, commands) */
#define OPTIONS(X)                                           \
    X(OUTPUT, "output", required, COMPILE | TUNE)            \
    X(EMIT, "emit", required, COMPILE)                       \
    X(TARGET, "target", required, COMPILE)                   \
    X(VERIFY_DIAGNOSTICS, "verify-diagnostics", no, COMPILE) \
    X(SPLIT_INPUT_FILE, "split-input-file", no, COMPILE)     \
    X(SPLIT_ESIMD, "split-esimd", no, COMPILE)               \
    X(ON, "on", required, RUNNING)                           \
    X(USE_DEVICE, "use-device", required, RUNNING)           \
    X(LINK, "link", required, RUNNING)                       \
    X(ALLOW_RAW, "allow-raw", no, RUNNING)                   \
    X(SEED, "seed", required, RUNNING)                       \
    X(SAVE, "save", required, ONE_ENGINE)                    \
    X(JSON, "json", no, BENCH)                               \
    X(RUNS, "runs", required, BENCH)                         \
    X(BUDGET, "budget", required, TUNE)                      \
    X(TRIALS, "trials", required, TUNE)                      \
    X(SOURCE, "source", required, CHECK)                     \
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
    X(COLOR, "color", optional, ALL)                         \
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

static const char *const command_names[] = {"", "run", "bench", "check", "tune"};
static const char *const engine_names[] = {"ref", "vm", "cpu", "opencl", "cuda", NULL};

/* Both follow Emit, and go on with kinds that tirc cannot write. */
static const char *const emit_names[] = {"tir",    "svm",   "svm-asm",   "llvm",     "asm",
                                         "obj",    "spirv", "spirv-asm", "manifest", "so",
                                         "header", "ptx",   NULL};
static const char *const emit_extensions[] = {".tir", ".svm",    ".svmasm", ".ll", ".s", ".o",
                                              ".spv", ".spvasm", ".json",   ".so", ".h", ".ptx"};

const char *engine_name(EngineKind kind)
{
    return engine_names[kind - ENGINE_REF];
}

/* The position of `word`. The choices from `supported` on are known, but refused. */
static unsigned choose(Arena *arena, const char *option, const char *word,
                       const char *const *choices, unsigned supported)
{
    Text list = {.arena = arena};
    for (unsigned i = 0; i < supported; i++)
        text_printf(&list, "%s%s", i == 0 ? "" : i + 1 < supported ? ", " : " or ", choices[i]);
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(choices[i], word) != 0)
            continue;
        if (i >= supported)
            fail_usage("--%s=%s is not supported by this version; use %s", option, word,
                       list.bytes);
        return i;
    }
    fail_usage("--%s takes %s, not '%s'", option, list.bytes, word);
}

static uint64_t number(const char *option, const char *word, uint64_t least, uint64_t most)
{
    Scalar value;
    if (literal_parse(KIND_U64, word, &value) != LITERAL_OK || value < least || value > most)
        fail_usage("--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least,
                   most, word);
    return value;
}

static bool terminal_wants_colour(void)
{
    const char *terminal = getenv("TERM");
    const char *refusal = getenv("NO_COLOR");
    return isatty(STDERR_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static void extend_list(Arena *arena, const char **list, const char *more)
{
    *list = *list ? arena_printf(arena, "%s,%s", *list, more) : more;
}

static void set_flag(Options *options, OptionId id)
{
    options->verify_diagnostics |= id == OPTION_VERIFY_DIAGNOSTICS;
    options->split_input |= id == OPTION_SPLIT_INPUT_FILE;
    options->split_esimd |= id == OPTION_SPLIT_ESIMD;
    options->allow_raw |= id == OPTION_ALLOW_RAW;
    options->print_schedule |= id == OPTION_PRINT_SCHEDULE;
    options->json |= id == OPTION_JSON;
    options->unchecked |= id == OPTION_UNCHECKED;
    options->pipeline.print_after_all |= id == OPTION_PRINT_AFTER_ALL;
    options->pipeline.time_passes |= id == OPTION_TIME_PASSES;
    options->pipeline.remarks |= id == OPTION_REMARKS;
    if (id == OPTION_HELP || id == OPTION_VERSION || id == OPTION_LIST_PASSES)
        options->command = id == OPTION_HELP      ? COMMAND_HELP
                           : id == OPTION_VERSION ? COMMAND_VERSION
                                                  : COMMAND_LIST_PASSES;
    if (id == OPTION_LIST_DEVICES)
        options->command = COMMAND_LIST_DEVICES;
    if (id == OPTION_COLOR)
        console_use_colour(true);
}

static void set_value(Options *options, OptionId id, const char *name, const char *value)
{
    static const char *const devices[] = {"cpu", "opencl", "cuda", NULL};
    static const char *const fp_modes[] = {"contract", "strict", "fast", NULL};
    static const char *const colour_modes[] = {"never", "always", "auto", NULL};
    Arena *arena = options->arena;
    if (!*value && id != OPTION_PASSES)
        fail_usage("--%s needs a value", name);
    // clang-format off
    switch (id) {
    case OPTION_OUTPUT: options->output = value; break;
    case OPTION_TARGET: options->triple = value; break;
    case OPTION_MCPU:
        if (chip_named(value))
            options->chip = chip_named(value);
        else
            options->cpu = value;
        break;
    case OPTION_ENTRY: options->entry = value + (value[0] == '@'); break;
    case OPTION_USE_DEVICE: options->device_choice = value; break;
    case OPTION_SAVE: options->save = value; break;
    case OPTION_SOURCE: options->source = value; break;
    case OPTION_LINK: VEC_PUSH(arena, &options->libraries, value); break;
    case OPTION_SCHEDULE: VEC_PUSH(arena, &options->schedules, (Source){.name = value}); break;
    case OPTION_PASSES: extend_list(arena, &options->pipeline.passes, value); break;
    case OPTION_DISABLE_PASS: extend_list(arena, &options->pipeline.disabled, value); break;
    case OPTION_PRINT_AFTER: extend_list(arena, &options->pipeline.print_after, value); break;
    case OPTION_EMIT: options->emit = choose(arena, name, value, emit_names, EMIT_NOTHING); break;
    case OPTION_ON: options->engine = ENGINE_REF + choose(arena, name, value, engine_names, 4); break;
    case OPTION_FP: options->fp = choose(arena, name, value, fp_modes, 3); break;
    case OPTION_DEVICE: options->device = choose(arena, name, value, devices, 2); break;
    case OPTION_THREADS: options->threads = number(name, value, 1, 4096); break;
    case OPTION_SEED: options->seed = number(name, value, 0, UINT64_MAX); break;
    case OPTION_BUDGET: options->budget = (double)number(name, value, 1, 1000000); break;
    case OPTION_TRIALS: options->trials = number(name, value, 1, 10000000); break;
    case OPTION_RUNS: options->runs = number(name, value, 1, 10000000); break;
    // clang-format on
    case OPTION_VECTOR_BITS:
        options->vector_bits = (unsigned)number(name, value, 64, 8192);
        if (options->vector_bits & (options->vector_bits - 1))
            fail_usage("--%s takes a power of two, not '%s'", name, value);
        break;
    default: {
        unsigned mode = choose(arena, name, value, colour_modes, 3);
        console_use_colour(mode == 2 ? terminal_wants_colour() : mode == 1);
    }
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
    for (Command command = COMMAND_RUN; command <= COMMAND_TUNE; command++)
        if (operands->count > 0 && strcmp(operands->items[0], command_names[command]) == 0) {
            options->command = command;
            next = 1;
        }
    if (next == 1 && operands->count == 1)
        fail_usage("tirc %s needs a file; see tirc --help", command_names[options->command]);
    options->input = next < operands->count ? operands->items[next++] : "-";
    if (options->command == COMMAND_COMPILE && next < operands->count) {
        Suggestion suggestion = {.wrong = options->input};
        for (Command command = COMMAND_RUN; command <= COMMAND_TUNE; command++)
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

static Emit emit_for_path(Arena *arena, const char *path)
{
    const char *extension = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; extension && i < COUNT_OF(emit_extensions); i++)
        if (strcmp(extension, emit_extensions[i]) == 0)
            return choose(arena, "emit", emit_names[i], emit_names, EMIT_NOTHING);
    return EMIT_TIR;
}

static void settle_halves(Options *options)
{
    if (options->emit != EMIT_NOTHING && options->emit != EMIT_SPIRV)
        fail_usage("--split-esimd writes SPIR-V, so it cannot go with --emit=%s",
                   emit_names[options->emit]);
    if (options->output && strcmp(options->output, "-") == 0)
        fail_usage("--split-esimd writes several files, so it cannot use standard output");
    if (options->split_input)
        fail_usage("--split-esimd cannot go with --split-input-file");
    options->emit = EMIT_SPIRV;
}

/* Binary output goes to the current folder, under the input's stem. */
static void settle_output(Options *options)
{
    if (options->split_esimd)
        settle_halves(options);
    bool only_prints = options->print_schedule && options->emit == EMIT_NOTHING && !options->output;
    if (options->emit == EMIT_NOTHING && !only_prints)
        options->emit = emit_for_path(options->arena, options->output);
    if (emit_is_for_device(options->emit) || options->chip)
        options->device = DEVICE_OPENCL;
    if (emit_is_for_device(options->emit) && options->cpu)
        fail_usage("--mcpu takes tgllp, dg2, pvc, opencl-gpu or opencl-cpu for SPIR-V, not '%s'",
                   options->cpu);
    bool is_binary =
        options->emit == EMIT_SVM || options->emit == EMIT_OBJ || options->emit == EMIT_SPIRV;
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
                                               emit_extensions[options->emit])
                                : "-";
}

static void settle_tuning(Options *options)
{
    if (options->engine == ENGINE_REF)
        fail_usage("tirc tune times compiled code, so it cannot use --on=ref");
    if (options->engine == ENGINE_DEFAULT)
        options->engine = options->device == DEVICE_CPU ? ENGINE_CPU : ENGINE_OPENCL;
    if (options->engine == ENGINE_OPENCL)
        options->device = DEVICE_OPENCL;
    options->output = options->output ? options->output : "-";
    if (is_same_regular_file(options->input, options->output))
        fail_usage("the output '%s' is the input file", options->output);
    require_writable(options->arena, options->output);
}

static void read_schedules(Options *options)
{
    VEC_EACH(file, &options->schedules) {
        if (strcmp(file->name, "-") == 0 && strcmp(options->input, "-") == 0)
            fail_usage("the program and its schedule cannot both be standard input");
        if (options->command == COMMAND_COMPILE && options->output &&
            is_same_regular_file(file->name, options->output))
            fail_usage("the output '%s' is the schedule's file", options->output);
        *file = read_file(options->arena, file->name, MAX_SOURCE_BYTES);
    }
}

Options options_parse(Arena *arena, int count, char **words)
{
    Options options = {.arena = arena, .emit = EMIT_NOTHING, .optimization = 2, .budget = 60};
    console_use_colour(terminal_wants_colour());
    Words operands = {0};
    bool given[COUNT_OF(commands_taking)] = {false};
    for (int id; (id = getopt_long(count, words, "-:o:O:h", long_options, NULL)) != -1;) {
        id = id == 'o' ? OPTION_OUTPUT : id == 'h' ? OPTION_HELP : id;
        if (id == OPERAND) {
            VEC_PUSH(arena, &operands, optarg);
        } else if (id == 'O') {
            if (optarg[0] < '0' || optarg[0] > '3' || optarg[1])
                fail_usage("-O takes 0, 1, 2 or 3, not '%s'", optarg);
            options.optimization = (unsigned)(optarg[0] - '0');
        } else if (id > OPTION_NONE) {
            given[id - OPTION_NONE - 1] = true;
            if (optarg)
                set_value(&options, id, long_options[id - OPTION_NONE - 1].name, optarg);
            else
                set_flag(&options, id);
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
    if (options.command == COMMAND_TUNE)
        settle_tuning(&options);
    read_schedules(&options);
    return options;
}

static const Target *make_target(const Options *options, TargetKind kind)
{
    Target *target = ARENA_NEW(options->arena, Target, 1);
    *target = kind == TARGET_VM    ? target_for_vm()
              : kind == TARGET_GPU ? target_for_gpu(options->chip)
                                   : target_for_cpu(options->triple, options->cpu);
    target->fp = options->fp;
    target->order_wins = options->order_wins;
    target->optimization = options->optimization;
    target->unchecked = options->unchecked;
    if (options->vector_bits)
        target->vector_bits = options->vector_bits;
    return target;
}

const Pipeline *options_pipeline(const Options *options, TargetKind kind, bool lower)
{
    const Target *target = make_target(options, kind);
    PipelineOptions wishes = options->pipeline;
    wishes.lower = lower;
    wishes.runs = options->command != COMMAND_COMPILE;
    Pipeline *pipeline = ARENA_NEW(options->arena, Pipeline, 1);
    const char *problem =
        options->device == DEVICE_CPU
            ? pipeline_build(options->arena, &wishes, target, pipeline)
            : pipeline_build_for_device(options->arena, &wishes, target,
                                        make_target(options, TARGET_GPU), pipeline);
    if (problem)
        fail_usage("%s", problem);
    return pipeline;
}

void options_refuse_schedules(const Options *options, const Source *bytecode)
{
    if (options->schedules.count > 0 || options->print_schedule)
        fail_usage("'%s' is bytecode, which has no schedule to give or print", bytecode->name);
}

void options_quieten(Options *options)
{
    options->print_schedule = false;
    options->hides_warnings = true;
    options->pipeline = (PipelineOptions){.passes = options->pipeline.passes,
                                          .disabled = options->pipeline.disabled};
}
