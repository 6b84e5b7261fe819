#include "backend/llvm/machine.h"

#include <llvm-c/Core.h>
#include <regex.h>
#include <string.h>

/* LLVM aborts on many triples and CPUs, and LLVM-C cannot ask it first. */
#define KNOWN_TRIPLES                                                                         \
    "^(x86_64|amd64|aarch64|arm64)(-[a-z0-9]*(-(linux|freebsd|netbsd|openbsd|darwin|macosx?|" \
    "windows|none|unknown)[0-9.]*(-(gnu|musl|android[0-9]*|msvc|elf))?)?)?$"

#define REGISTER_TARGET(name)           \
    LLVMInitialize##name##TargetInfo(); \
    LLVMInitialize##name##Target();     \
    LLVMInitialize##name##TargetMC();   \
    LLVMInitialize##name##AsmPrinter()

/* LLVM's registry has no lock, so it is filled once, as the library loads. */
__attribute__((constructor)) static void register_targets(void)
{
    REGISTER_TARGET(X86);
    REGISTER_TARGET(AArch64);
    REGISTER_TARGET(NVPTX);
}

const char *take_message(Arena *arena, char *message)
{
    const char *copy = arena_string(arena, message, strlen(message));
    LLVMDisposeMessage(message);
    return copy;
}

static bool is_known_triple(Arena *arena, const char *triple)
{
    regex_t pattern;
    if (regcomp(&pattern, KNOWN_TRIPLES, REG_EXTENDED | REG_NOSUB) != 0)
        arena_fail(arena, "out of memory");
    bool known = regexec(&pattern, triple, 0, NULL, 0) == 0;
    regfree(&pattern);
    return known;
}

static bool choose_triple(Machine *machine, const Target *target, Diagnostics *diagnostics)
{
    Arena *arena = diagnostics->arena;
    machine->triple = take_message(arena, target->triple ? LLVMNormalizeTargetTriple(target->triple)
                                                         : LLVMGetDefaultTargetTriple());
    if (is_known_triple(arena, machine->triple))
        return true;
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
             "unsupported target '%s': expected a 64-bit little-endian triple for x86-64 or "
             "AArch64, such as 'x86_64-linux-gnu' or 'aarch64-linux-gnu'",
             target->triple ? target->triple : machine->triple);
    return false;
}

Machine machine_baseline(const Machine *machine)
{
    Machine baseline = *machine;
    baseline.cpu = machine->is_x86 ? "x86-64" : "generic";
    baseline.features = "";
    baseline.converts_f16 = !machine->is_x86;
    return baseline;
}

static bool choose_cpu(Machine *machine, const Target *target, Diagnostics *diagnostics)
{
    Arena *arena = diagnostics->arena;
    Suggestion suggestion = {.wrong = target->cpu};
    if (!target_knows_cpu(target, arena, &suggestion)) {
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "unknown %s CPU '%s'%s",
                 machine->is_x86 ? "x86-64" : "AArch64", target->cpu,
                 suggestion_text(arena, &suggestion));
        return false;
    }
    if (target->cpu)
        machine->cpu = target->cpu;
    else if (target->triple)
        machine->cpu = machine_baseline(machine).cpu;
    else
        machine->cpu = take_message(arena, LLVMGetHostCPUName());
    return true;
}

/* The host's features, or only those that it lacks. */
static const char *host_features(Arena *arena, bool only_lacking)
{
    Text kept = {.arena = arena};
    const char *feature = take_message(arena, LLVMGetHostCPUFeatures());
    while (*feature) {
        size_t length = strcspn(feature, ",");
        if (!only_lacking || *feature == '-')
            text_printf(&kept, "%s%.*s", kept.length ? "," : "", (int)length, feature);
        feature += length + (feature[length] == ',');
    }
    return text_string(&kept);
}

bool machine_has_extremes(const Machine *machine, Kind kind)
{
    return machine->sm ? machine->sm >= 80 && kind == KIND_F32 : !machine->is_x86;
}

static bool describe_cpu(Machine *machine, const Target *target, bool runs_here,
                         Diagnostics *diagnostics)
{
    machine->is_x86 = target_is_x86(target);
    if (!choose_triple(machine, target, diagnostics) || !choose_cpu(machine, target, diagnostics))
        return false;
    bool is_host = !target->triple && !target->cpu;
    machine->features = is_host || runs_here ? host_features(diagnostics->arena, !is_host) : "";
    /* SSE4a gains nothing, and without it code for Zen runs on Intel's CPUs. FMA4 implies it. */
    if (machine->is_x86 && strncmp(machine->cpu, "bdver", 5) != 0)
        machine->features = arena_printf(diagnostics->arena, "%s%s-sse4a", machine->features,
                                         *machine->features ? "," : "");
    /* Every x86 with FMA has F16C, unless a hypervisor hides it. */
    machine->converts_f16 =
        !machine->is_x86 || (target->has_fma && !strstr(machine->features, "-f16c"));
    return true;
}

bool machine_open(Machine *machine, const Target *target, bool runs_here, Diagnostics *diagnostics)
{
    /* Older drivers take the older version of PTX, which lacks the later chips. */
    if (target_is_cuda(target))
        *machine = (Machine){"nvptx64-nvidia-cuda",
                             arena_printf(diagnostics->arena, "sm_%u", target->chip->sm),
                             target->chip->sm <= 86 ? "+ptx71" : "+ptx78", .sm = target->chip->sm,
                             .converts_f16 = true};
    else if (!describe_cpu(machine, target, runs_here, diagnostics))
        return false;
    LLVMTargetRef architecture = LLVMGetTargetFromName(machine->sm       ? "nvptx64"
                                                       : machine->is_x86 ? "x86-64"
                                                                         : "aarch64");
    /* LLVM's level 0 gives every value a place on the stack, which deep recursion cannot afford. */
    LLVMCodeGenOptLevel level =
        target->optimization > 0 ? (LLVMCodeGenOptLevel)target->optimization : LLVMCodeGenLevelLess;
    machine->llvm =
        LLVMCreateTargetMachine(architecture, machine->triple, machine->cpu, machine->features,
                                level, LLVMRelocPIC, LLVMCodeModelDefault);
    return true;
}
