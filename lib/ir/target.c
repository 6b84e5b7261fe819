#include "ir/target.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

typedef enum Family {
    FAMILY_SSE,
    FAMILY_AVX,
    FAMILY_ZEN1,      /* as the next, with 128-bit units */
    FAMILY_EARLY_AMD, /* AVX2, but masked stores and gathers are microcoded, up to Zen 3 */
    FAMILY_HASWELL,
    FAMILY_SKYLAKE,
    FAMILY_AVX512,
    FAMILY_AMD_AVX512, /* gathers are still microcoded */
    FAMILY_NEON,
    FAMILY_COUNT
} Family;

typedef struct FamilyInfo {
    unsigned vector_bits;
    unsigned masked_bytes;
    bool has_fma;
    bool has_fast_gather;
    unsigned l2_kib;  /* the least in its well-known CPUs */
    const char *cpus; /* LLVM's names, each followed by a space */
} FamilyInfo;

static const FamilyInfo families[FAMILY_COUNT] = {
    [FAMILY_SSE] = {128, 0, false, false, 256,
                    "generic x86-64 x86-64-v2 nocona core2 penryn nehalem corei7 westmere atom "
                    "silvermont goldmont goldmont-plus tremont k8 opteron amdfam10 btver1 btver2 "
                    "bdver1 bdver2 bdver3 "},
    [FAMILY_AVX] = {256, 0, false, false, 256, "sandybridge ivybridge "},
    [FAMILY_ZEN1] = {256, 0, true, false, 512, "bdver4 znver1 "},
    [FAMILY_EARLY_AMD] = {256, 0, true, false, 512, "x86-64-v3 znver2 znver3 "},
    [FAMILY_HASWELL] = {256, 4, true, false, 256,
                        "haswell core-avx2 broadwell gracemont sierraforest grandridge "
                        "clearwaterforest "},
    [FAMILY_SKYLAKE] = {256, 4, true, true, 256,
                        "skylake alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake "
                        "pantherlake "},
    [FAMILY_AVX512] = {512, 1, true, true, 1024,
                       "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake "
                       "icelake-client icelake-server tigerlake rocketlake sapphirerapids "
                       "emeraldrapids graniterapids graniterapids-d "},
    [FAMILY_AMD_AVX512] = {512, 1, true, false, 1024, "znver4 znver5 "},
    [FAMILY_NEON] = {128, 0, true, false, 512,
                     "generic cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a73 "
                     "cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-a510 cortex-a520 "
                     "cortex-a710 cortex-a715 cortex-a720 cortex-a725 cortex-x1 cortex-x2 "
                     "cortex-x3 cortex-x4 cortex-x925 neoverse-e1 neoverse-n1 neoverse-n2 "
                     "neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 apple-a14 apple-a15 "
                     "apple-a16 apple-a17 apple-m1 apple-m2 apple-m3 apple-m4 ampere1 ampere1a "
                     "ampere1b a64fx carmel grace oryon-1 thunderx2t99 tsv110 "},
};

static Family host_family(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return __builtin_cpu_is("amd") ? FAMILY_AMD_AVX512 : FAMILY_AVX512;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx") ? FAMILY_AVX : FAMILY_SSE;
    if (__builtin_cpu_is("znver1") || __builtin_cpu_is("bdver4"))
        return FAMILY_ZEN1;
    if (!__builtin_cpu_is("intel"))
        return FAMILY_EARLY_AMD;
    return __builtin_cpu_is("haswell") || __builtin_cpu_is("broadwell") ? FAMILY_HASWELL
                                                                        : FAMILY_SKYLAKE;
#else
    return FAMILY_NEON;
#endif
}

bool target_is_x86(const Target *target)
{
    if (!target->triple)
        return host_family() != FAMILY_NEON;
    return strncmp(target->triple, "x86_64", 6) == 0 || strncmp(target->triple, "amd64", 5) == 0;
}

/* The family that has the target's CPU, or FAMILY_COUNT. It offers each name that it passes. */
static Family find_cpu(const Target *target, Arena *arena, Suggestion *suggestion)
{
    for (Family family = 0; family < FAMILY_COUNT; family++) {
        if (target_is_x86(target) == (family == FAMILY_NEON))
            continue;
        for (const char *name = families[family].cpus; *name; name = strchr(name, ' ') + 1) {
            size_t length = strcspn(name, " ");
            if (strlen(target->cpu) == length && memcmp(name, target->cpu, length) == 0)
                return family;
            if (suggestion)
                suggestion_offer(suggestion, arena_string(arena, name, length));
        }
    }
    return FAMILY_COUNT;
}

bool target_knows_cpu(const Target *target, Arena *arena, Suggestion *suggestion)
{
    return !target->cpu || find_cpu(target, arena, suggestion) != FAMILY_COUNT;
}

static Family family_of(const Target *target)
{
    if (!target->triple && !target->cpu)
        return host_family();
    Family named = target->cpu ? find_cpu(target, NULL, NULL) : FAMILY_COUNT;
    if (named != FAMILY_COUNT)
        return named;
    return target_is_x86(target) ? FAMILY_SSE : FAMILY_NEON;
}

enum {
    LEAST_L1_KIB = 32
};

/* The C library gives 0 where it does not know. */
static unsigned cache_bytes(bool is_host, int level, unsigned usual_kib)
{
    long bytes = is_host ? sysconf(level) : 0;
    return bytes > 0 ? (unsigned)bytes : usual_kib * 1024;
}

Target target_for_cpu(const char *triple, const char *cpu)
{
    bool native = !triple && cpu && strcmp(cpu, "native") == 0;
    Target target = {.kind = TARGET_CPU,
                     .triple = triple,
                     .cpu = native ? NULL : cpu,
                     .interleave = 4,
                     .optimization = 2};
    const FamilyInfo *family = &families[family_of(&target)];
    target.vector_bits = family->vector_bits;
    target.masked_bytes = family->masked_bytes;
    target.has_half_width_units = family == &families[FAMILY_ZEN1];
    target.vector_registers = family >= &families[FAMILY_AVX512] ? 32 : 16;
    bool is_host = !target.triple && !target.cpu;
    target.l1_bytes = cache_bytes(is_host, _SC_LEVEL1_DCACHE_SIZE, LEAST_L1_KIB);
    target.l2_bytes = cache_bytes(is_host, _SC_LEVEL2_CACHE_SIZE, family->l2_kib);
    target.has_fma = family->has_fma;
    target.has_fast_gather = family->has_fast_gather;
    return target;
}

Target target_for_vm(void)
{
    return (Target){.kind = TARGET_VM,
                    .vector_bits = 512,
                    .interleave = 8,
                    .masked_bytes = 1,
                    .has_fma = true,
                    .has_fast_gather = true,
                    .optimization = 2};
}

/* A driver compiles PTX for any later GPU, so one that LLVM does not know gets the last before it.
 * The shared memory is what a kernel may declare; the launch can add to it. */
#define NVIDIA(name, sm) {name, true, 2 * 64 - 1, 0, 48 << 10, 1024, false, 32, sm}

const Chip *chip_named(const char *name)
{
    static const Chip chips[] = {
        {"tgllp", false, 8 + 16 + 32, 8 + 16, 64 << 10, 512, false, 0, 0},
        {"dg2", false, 8 + 16 + 32, 8 + 16, 64 << 10, 1024, false, 0, 0},
        {"pvc", true, 16 + 32, 16 + 32, 128 << 10, 1024, false, 0, 0},
        {"opencl-gpu", true, UINT_MAX, UINT_MAX, UINT_MAX, UINT_MAX, false, 0, 0},
        {CHIP_ANY_CPU, true, UINT_MAX, UINT_MAX, UINT_MAX, UINT_MAX, true, 0, 0},
        NVIDIA("sm_75", 75),
        NVIDIA("sm_80", 80),
        NVIDIA("sm_86", 86),
        NVIDIA("sm_87", 87),
        NVIDIA("sm_89", 89),
        NVIDIA("sm_90", 90),
        NVIDIA("sm_90a", 90),
        NVIDIA("sm_100", 90),
        NVIDIA("sm_103", 90),
        NVIDIA("sm_110", 90),
        NVIDIA("sm_120", 90),
        NVIDIA("sm_121", 90),
    };
    for (size_t i = 0; name && i < COUNT_OF(chips); i++)
        if (strcmp(chips[i].name, name) == 0)
            return &chips[i];
    return NULL;
}

Target target_for_gpu(const Chip *chip)
{
    return (Target){.kind = TARGET_GPU,
                    .chip = chip,
                    .vector_bits = chip && chip->is_cpu ? 512 : 128,
                    .interleave = 1,
                    .has_fma = true,
                    .optimization = 2};
}
