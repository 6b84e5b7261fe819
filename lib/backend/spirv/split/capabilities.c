/* A driver refuses a module that declares what it does not support, used or not. So a half loses
 * the optional features that only the other used. A capability that is not listed here stays. */
#include "backend/spirv/split/module.h"

#include <string.h>

typedef enum Feature {
    LINKAGE = 1 << 0,
    FLOAT16 = 1 << 1,
    FLOAT64 = 1 << 2,
    VECTOR_COMPUTE = 1 << 3,
    ANY_VECTOR = 1 << 4,
    FUNCTION_POINTERS = 1 << 5,
    INDIRECT_REFERENCES = 1 << 6,
    ASSEMBLY = 1 << 7,
    ALIASING = 1 << 8,
    ASSUMPTIONS = 1 << 9,
    ATOMIC_FLOAT_ADD = 1 << 10,
    ATOMIC_FLOAT_MIN_MAX = 1 << 11,
    SPLIT_BARRIER = 1 << 12,
    UNLISTED = 1 << 13 /* always counts as used */
} Feature;

/* The features that keep a capability. */
static unsigned features_of_capability(SpvCapability capability)
{
    // clang-format off
    switch (capability) {
    case SpvCapabilityFloat16: return FLOAT16;
    case SpvCapabilityFloat64: return FLOAT64;
    case SpvCapabilityVectorComputeINTEL: return VECTOR_COMPUTE;
    case SpvCapabilityVectorAnyINTEL: return VECTOR_COMPUTE | ANY_VECTOR;
    case SpvCapabilityFunctionPointersINTEL: return FUNCTION_POINTERS;
    case SpvCapabilityIndirectReferencesINTEL: return INDIRECT_REFERENCES;
    case SpvCapabilityAsmINTEL: return ASSEMBLY;
    case SpvCapabilityMemoryAccessAliasingINTEL: return ALIASING;
    case SpvCapabilityExpectAssumeKHR: return ASSUMPTIONS;
    case SpvCapabilitySplitBarrierINTEL: return SPLIT_BARRIER;
    case SpvCapabilityAtomicFloat16AddEXT:
    case SpvCapabilityAtomicFloat32AddEXT:
    case SpvCapabilityAtomicFloat64AddEXT: return ATOMIC_FLOAT_ADD;
    case SpvCapabilityAtomicFloat16MinMaxEXT:
    case SpvCapabilityAtomicFloat32MinMaxEXT:
    case SpvCapabilityAtomicFloat64MinMaxEXT: return ATOMIC_FLOAT_MIN_MAX;
    default: return UNLISTED;
    }
    // clang-format on
}

static unsigned features_of_extension(const char *name)
{
    static const struct {
        const char *name;
        unsigned features;
    } extensions[] = {
        {"SPV_INTEL_vector_compute", VECTOR_COMPUTE | ANY_VECTOR},
        {"SPV_INTEL_function_pointers", FUNCTION_POINTERS | INDIRECT_REFERENCES},
        {"SPV_INTEL_inline_assembly", ASSEMBLY},
        {"SPV_INTEL_memory_access_aliasing", ALIASING},
        {"SPV_INTEL_split_barrier", SPLIT_BARRIER},
        {"SPV_KHR_expect_assume", ASSUMPTIONS},
        {"SPV_EXT_shader_atomic_float_add", ATOMIC_FLOAT_ADD},
        {"SPV_EXT_shader_atomic_float16_add", ATOMIC_FLOAT_ADD},
        {"SPV_EXT_shader_atomic_float_min_max", ATOMIC_FLOAT_MIN_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (strcmp(name, extensions[i].name) == 0)
            return extensions[i].features;
    return UNLISTED;
}

bool is_vector_compute_decoration(SpvDecoration decoration)
{
    return (decoration >= SpvDecorationVectorComputeVariableINTEL &&
            decoration <= SpvDecorationGlobalVariableOffsetINTEL) ||
           decoration == SpvDecorationSIMTCallINTEL ||
           decoration == SpvDecorationSingleElementVectorINTEL ||
           decoration == SpvDecorationVectorComputeCallableFunctionINTEL ||
           decoration == SpvDecorationMediaBlockIOINTEL;
}

static unsigned features_of_decoration(SpvDecoration decoration)
{
    if (decoration == SpvDecorationLinkageAttributes)
        return LINKAGE;
    if (decoration == SpvDecorationReferencedIndirectlyINTEL)
        return INDIRECT_REFERENCES;
    return is_vector_compute_decoration(decoration) ? VECTOR_COMPUTE : 0;
}

/* `declared` has the features of the capabilities so far, and `has_vector16` tells of that one. */
static unsigned features_of_vector(uint32_t lanes, unsigned declared, bool has_vector16)
{
    if ((lanes >= 2 && lanes <= 4) || (has_vector16 && (lanes == 8 || lanes == 16)))
        return 0;
    return declared & ANY_VECTOR ? ANY_VECTOR : VECTOR_COMPUTE; /* which implies VectorAnyINTEL */
}

static unsigned features_of_instruction(const uint32_t *words)
{
    switch (words[0] & SpvOpCodeMask) {
    case SpvOpDecorate:
        return features_of_decoration(words[2]);
    case SpvOpMemberDecorate:
        return features_of_decoration(words[3]);
    case SpvOpExecutionMode:
        return words[2] == SpvExecutionModeSharedLocalMemorySizeINTEL ||
                       words[2] == SpvExecutionModeNamedBarrierCountINTEL
                   ? VECTOR_COMPUTE
                   : 0;
    case SpvOpTypeFloat:
        return words[2] == 16 ? FLOAT16 : words[2] == 64 ? FLOAT64 : 0;
    case SpvOpTypePointer:
        if (words[2] == SpvStorageClassPrivate)
            return VECTOR_COMPUTE;
        return words[2] == SpvStorageClassCodeSectionINTEL ? FUNCTION_POINTERS : 0;
    case SpvOpTypeBufferSurfaceINTEL:
        return VECTOR_COMPUTE;
    case SpvOpConstantFunctionPointerINTEL:
    case SpvOpFunctionPointerCallINTEL:
        return FUNCTION_POINTERS;
    case SpvOpAsmTargetINTEL:
        return ASSEMBLY;
    case SpvOpAliasDomainDeclINTEL:
    case SpvOpAliasScopeListDeclINTEL:
        return ALIASING;
    case SpvOpAssumeTrueKHR:
    case SpvOpExpectKHR:
        return ASSUMPTIONS;
    case SpvOpAtomicFAddEXT:
        return ATOMIC_FLOAT_ADD;
    case SpvOpAtomicFMinEXT:
    case SpvOpAtomicFMaxEXT:
        return ATOMIC_FLOAT_MIN_MAX;
    case SpvOpControlBarrierArriveINTEL:
    case SpvOpControlBarrierWaitINTEL:
        return SPLIT_BARRIER;
    default:
        return 0;
    }
}

/* LINKAGE means that the module needs that capability, and has it only as its first instruction. */
static unsigned features_used(const SpirvWords *module)
{
    unsigned used = UNLISTED, declared = 0, linkages = 0;
    bool has_vector16 = false, has_entry = false;
    const uint32_t *end = module->items + module->count;
    for (const uint32_t *words = module->items + HEADER_WORDS; words < end;
         words += words[0] >> SpvWordCountShift) {
        SpvOp op = words[0] & SpvOpCodeMask;
        if (op == SpvOpCapability) {
            declared |= features_of_capability(words[1]);
            has_vector16 |= words[1] == SpvCapabilityVector16;
            linkages += words[1] == SpvCapabilityLinkage;
        }
        has_entry |= op == SpvOpEntryPoint;
        used |= op == SpvOpTypeVector ? features_of_vector(words[3], declared, has_vector16)
                                      : features_of_instruction(words);
    }
    used |= has_entry ? 0 : LINKAGE;
    return linkages > 1 ? used & ~LINKAGE : used;
}

void trim_capabilities(SpirvWords *module)
{
    unsigned used = features_used(module);
    uint32_t *words = module->items;
    size_t kept = HEADER_WORDS, at = HEADER_WORDS;
    while (at < module->count) {
        SpvOp op = words[at] & SpvOpCodeMask;
        size_t count = words[at] >> SpvWordCountShift;
        if (op != SpvOpCapability && op != SpvOpExtension)
            break;
        unsigned features = at == HEADER_WORDS     ? LINKAGE
                            : op == SpvOpExtension ? features_of_extension((char *)&words[at + 1])
                                                   : features_of_capability(words[at + 1]);
        if (features & used) {
            memmove(&words[kept], &words[at], count * sizeof *words);
            kept += count;
        }
        at += count;
    }
    memmove(&words[kept], &words[at], (module->count - at) * sizeof *words);
    module->count -= at - kept;
}
