#include "compiler/options.h"

#include "scalar/literal.h"

#include <inttypes.h>
#include <string.h>

/* Both follow Emit. */
static const char *const emit_names[] = {"tir", "svm",    "svm-asm",   "llvm", "asm",
                                         "obj", "spirv",  "spirv-asm", "ptx",  "manifest",
                                         "so",  "header", NULL};
static const char *const emit_extensions[] = {".tir", ".svm",    ".svmasm", ".ll",   ".s",  ".o",
                                              ".spv", ".spvasm", ".ptx",    ".json", ".so", ".h"};

static const char *const device_names[] = {"cpu", "opencl", "cuda", NULL};
static const char *const fp_modes[] = {"contract", "strict", "fast", NULL};

const char *emit_name(Emit emit)
{
    return emit_names[emit];
}

const char *emit_extension(Emit emit)
{
    return emit_extensions[emit];
}

Emit emit_for_path(const char *path)
{
    const char *extension = path ? strrchr(path, '.') : NULL;
    for (Emit emit = 0; extension && emit < EMIT_NOTHING; emit++)
        if (strcmp(extension, emit_extensions[emit]) == 0)
            return emit;
    return EMIT_TIR;
}

const char *fp_mode_name(FpMode mode)
{
    return fp_modes[mode];
}

const char *option_choose(Arena *arena, const char *option, const char *word,
                          const char *const *choices, unsigned *position)
{
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(choices[i], word) == 0) {
            *position = i;
            return NULL;
        }
    }
    Text list = {.arena = arena};
    for (unsigned i = 0; choices[i]; i++)
        text_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return arena_printf(arena, "--%s takes %s, not '%s'", option, list.bytes, word);
}

const char *option_number(Arena *arena, const char *option, const char *word, uint64_t least,
                          uint64_t most, uint64_t *number)
{
    if (literal_parse(KIND_U64, word, number) == LITERAL_OK && *number >= least && *number <= most)
        return NULL;
    return arena_printf(arena, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                        option, least, most, word);
}

TircOptions options_default(Arena *arena)
{
    return (TircOptions){arena, .emit = EMIT_NOTHING, .optimization = 2};
}

static void extend_list(Arena *arena, const char **list, const char *more)
{
    *list = *list ? arena_printf(arena, "%s,%s", *list, more) : more;
}

static const char *set_vector_bits(TircOptions *options, const char *name, const char *value)
{
    uint64_t bits = 0;
    const char *problem = option_number(options->arena, name, value, 64, 8192, &bits);
    if (!problem && bits & (bits - 1))
        return arena_printf(options->arena, "--%s takes a power of two, not '%s'", name, value);
    if (!problem)
        options->vector_bits = (unsigned)bits;
    return problem;
}

static const char *set_threads(TircOptions *options, const char *name, const char *value)
{
    uint64_t threads = 0;
    const char *problem = option_number(options->arena, name, value, 1, 4096, &threads);
    if (!problem)
        options->threads = (unsigned)threads;
    return problem;
}

static const char *set_cpus(TircOptions *options, const char *list)
{
    options->cpu = NULL;
    options->other_cpus.count = 0;
    for (const char *rest = list, *end = list; *end; rest = end + 1) {
        end = strchrnul(rest, ',');
        const char *name = arena_string(options->arena, rest, (size_t)(end - rest));
        if (!*name)
            return arena_printf(options->arena, "--mcpu has an empty name in '%s'", list);
        if (options->cpu)
            VEC_PUSH(options->arena, &options->other_cpus, name);
        else
            options->cpu = name;
    }
    return NULL;
}

static const char *refuse(Arena *arena, const char *word)
{
    return arena_printf(arena, "'%s' is not an option of the compiler", word);
}

static const char *set_value(TircOptions *options, const char *name, const char *value)
{
    Arena *arena = options->arena;
    if (!*value && strcmp(name, "passes") != 0)
        return arena_printf(arena, "--%s needs a value", name);
    if (strcmp(name, "emit") == 0)
        return option_choose(arena, name, value, emit_names, &options->emit);
    if (strcmp(name, "fp") == 0)
        return option_choose(arena, name, value, fp_modes, &options->fp);
    if (strcmp(name, "device") == 0)
        return option_choose(arena, name, value, device_names, &options->device);
    if (strcmp(name, "vector-bits") == 0)
        return set_vector_bits(options, name, value);
    if (strcmp(name, "threads") == 0)
        return set_threads(options, name, value);

    if (strcmp(name, "target") == 0)
        options->triple = value;
    else if (strcmp(name, "mcpu") == 0 && chip_named(value))
        options->chip = chip_named(value);
    else if (strcmp(name, "mcpu") == 0)
        return set_cpus(options, value);
    else if (strcmp(name, "entry") == 0)
        options->entry = value + (value[0] == '@');
    else if (strcmp(name, "passes") == 0)
        extend_list(arena, &options->pipeline.passes, value);
    else if (strcmp(name, "disable-pass") == 0)
        extend_list(arena, &options->pipeline.disabled, value);
    else if (strcmp(name, "print-after") == 0)
        extend_list(arena, &options->pipeline.print_after, value);
    else
        return refuse(arena, arena_printf(arena, "--%s=%s", name, value));
    return NULL;
}

const char *options_add(TircOptions *options, const char *word)
{
    Arena *arena = options->arena;
    const char *equals = strchr(word, '=');
    if (strncmp(word, "--", 2) == 0 && equals)
        return set_value(options, arena_string(arena, word + 2, (size_t)(equals - word) - 2),
                         equals + 1);
    if (strncmp(word, "-O", 2) == 0) {
        if (word[2] < '0' || word[2] > '3' || word[3])
            return arena_printf(arena, "-O takes 0, 1, 2 or 3, not '%s'", word + 2);
        options->optimization = (unsigned)(word[2] - '0');
    } else if (strcmp(word, "-g") == 0) {
        options->debug_lines = true;
    } else if (strcmp(word, "--unchecked") == 0) {
        options->unchecked = true;
    } else if (strcmp(word, "--print-after-all") == 0) {
        options->pipeline.print_after_all = true;
    } else if (strcmp(word, "--time-passes") == 0) {
        options->pipeline.time_passes = true;
    } else if (strcmp(word, "--remarks") == 0) {
        options->pipeline.remarks = true;
    } else {
        return refuse(arena, word);
    }
    return NULL;
}

static DeviceKind device_of(const Chip *chip)
{
    return chip->sm ? DEVICE_CUDA : DEVICE_OPENCL;
}

static const char *refuse_chip(const TircOptions *options, const char *name)
{
    return arena_printf(options->arena, "--mcpu takes %s, not '%s'",
                        options->device == DEVICE_CUDA
                            ? "sm_75, sm_80, sm_86, sm_89, sm_90 or a later one for PTX"
                            : "tgllp, dg2, pvc, opencl-gpu or opencl-cpu for SPIR-V",
                        name);
}

const char *options_settle(TircOptions *options)
{
    bool is_for_device = emit_is_for_device(options->emit);
    if (is_for_device && options->emit != EMIT_MANIFEST) {
        DeviceKind needed = options->emit == EMIT_PTX ? DEVICE_CUDA : DEVICE_OPENCL;
        if (options->device != DEVICE_CPU && options->device != needed)
            return arena_printf(options->arena, "--emit=%s cannot go with --device=%s",
                                emit_name(options->emit), device_names[options->device]);
        options->device = needed;
    }
    if (options->device == DEVICE_CPU && (is_for_device || options->chip))
        options->device = options->chip ? device_of(options->chip) : DEVICE_OPENCL;
    return is_for_device && options->cpu ? refuse_chip(options, options->cpu) : NULL;
}

static const Chip *chosen_chip(const TircOptions *options)
{
    return !options->chip && options->device == DEVICE_CUDA ? chip_named(CHIP_USUAL_CUDA)
                                                            : options->chip;
}

static const Target *make_target(const TircOptions *options, TargetKind kind)
{
    Target *target = ARENA_NEW(options->arena, Target, 1);
    *target = kind == TARGET_VM    ? target_for_vm()
              : kind == TARGET_GPU ? target_for_gpu(chosen_chip(options))
                                   : target_for_cpu(options->triple, options->cpu);
    target->fp = options->fp;
    target->order_wins = options->order_wins;
    target->optimization = options->optimization;
    target->unchecked = options->unchecked;
    if (options->vector_bits)
        target->vector_bits = options->vector_bits;
    return target;
}

const char *options_build_pipeline(const TircOptions *options, TargetKind kind, bool lower,
                                   Pipeline *pipeline)
{
    const Target *target = make_target(options, kind);
    PipelineOptions wishes = options->pipeline;
    wishes.lower = lower;
    if (options->device == DEVICE_CPU)
        return pipeline_build(options->arena, &wishes, target, pipeline);
    if (options->chip && device_of(options->chip) != options->device)
        return refuse_chip(options, options->chip->name);
    if (options->cpu && strncmp(options->cpu, "sm_", 3) == 0)
        return refuse_chip(options, options->cpu);
    return pipeline_build_for_device(options->arena, &wishes, target,
                                     make_target(options, TARGET_GPU), pipeline);
}

const char *options_pipeline_to_emit(const TircOptions *options, Pipeline *pipeline)
{
    bool for_vm = options->emit == EMIT_SVM || options->emit == EMIT_SVM_ASM;
    bool lowers = options->emit != EMIT_TIR && options->emit != EMIT_NOTHING;
    const char *problem =
        options_build_pipeline(options, for_vm ? TARGET_VM : TARGET_CPU, lowers, pipeline);
    if (problem || !for_vm || options->device != DEVICE_OPENCL || options->chip)
        return problem;
    TircOptions tuned = *options;
    tuned.chip = chip_named(CHIP_ANY_CPU);
    Pipeline *second = ARENA_NEW(options->arena, Pipeline, 1);
    pipeline->for_cpu_device = second;
    return options_build_pipeline(&tuned, TARGET_VM, true, second);
}
