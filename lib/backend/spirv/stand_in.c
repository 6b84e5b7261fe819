/* The validator stops at its first complaint, and wrongly has two about ESIMD code. A stand-in
 * without those lets it see all the rest. */
#include "backend/spirv/emit.h"
#include "backend/spirv/plugin.h"
#include "backend/spirv/writer.h"

static void cap(uint32_t *word, uint32_t most)
{
    *word = *word < most ? *word : most;
}

/* Rewrites the instruction in place. Only vectors are composites, and a shuffle's two are alike.
 * `results` has the result's type for each id that is a function's type. */
static void narrow(uint32_t *words, Id *results)
{
    uint32_t op = words[0] & SpvOpCodeMask;
    uint32_t length = words[0] >> SpvWordCountShift;
    switch (op) {
    case SpvOpTypeVector:
        cap(&words[3], WIDEST_SPMD_VECTOR);
        break;
    case SpvOpConstantComposite:
        cap(&length, 3 + WIDEST_SPMD_VECTOR);
        break;
    case SpvOpCompositeExtract:
    case SpvOpCompositeInsert:
        cap(&words[length - 1], WIDEST_SPMD_VECTOR - 1);
        break;
    case SpvOpVectorShuffle:
        cap(&length, 5 + WIDEST_SPMD_VECTOR);
        for (uint32_t i = 5; i < length; i++)
            cap(&words[i], 2 * WIDEST_SPMD_VECTOR - 1);
        break;
    case SpvOpTypeFunction:
        results[words[1]] = words[2];
        break;
    case SpvOpTypePointer:
        words[3] = results[words[3]] ? results[words[3]] : words[3];
        break;
    case SpvOpConstantFunctionPointerINTEL:
        op = SpvOpConstantNull;
        length = 3;
        break;
    default:
        break;
    }
    words[0] = length << SpvWordCountShift | op;
}

Text spirv_stand_in(const Text *module)
{
    Arena *arena = module->arena;
    size_t count = module->length / sizeof(uint32_t);
    uint32_t *words = arena_copy(arena, module->bytes, count, sizeof(uint32_t));
    Id *results = ARENA_NEW(arena, Id, words[BOUND_WORD]);
    Text out = {.arena = arena};
    text_append(&out, words, HEADER_WORDS * sizeof(uint32_t));
    /* Vectors that differed only in their lanes now have equal types, which this allows. */
    SpirvWriter waiver = {.arena = arena};
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        length = words[at] >> SpvWordCountShift;
        uint32_t op = words[at] & SpvOpCodeMask;
        Text *extensions = &waiver.parts[PART_EXTENSIONS];
        if (op == SpvOpCapability && words[at + 1] == SpvCapabilityVectorAnyINTEL) {
            spv_need_extension(&waiver, "SPV_VALIDATOR_ignore_type_decl_unique");
        } else if (op == SpvOpExtension && extensions->length > 0) {
            text_append(&out, extensions->bytes, extensions->length);
            extensions->length = 0;
        }
        narrow(&words[at], results);
        text_append(&out, &words[at], (words[at] >> SpvWordCountShift) * sizeof(uint32_t));
    }
    return out;
}
