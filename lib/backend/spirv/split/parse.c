/* From bytes to words, and to what each word is. */
#include "backend/spirv/split/module.h"

#include <string.h>

enum {
    SLICE_WORDS = 1 << 14,
    MODELS = 1 << 12
};

static uint32_t first_word(const void *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

bool spirv_recognizes(const void *bytes, size_t length)
{
    return length >= sizeof(uint32_t) && (first_word(bytes) == SpvMagicNumber ||
                                          first_word(bytes) == __builtin_bswap32(SpvMagicNumber));
}

bool spirv_prepare(uint32_t *words, size_t length, Diagnostics *diagnostics)
{
    if (!spirv_recognizes(words, length)) {
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "this is not a SPIR-V module: %s",
                 length < sizeof *words ? "it is empty, or cut short" : "its first word is wrong");
        return false;
    }
    size_t count = length / sizeof *words;
    if (words[0] != SpvMagicNumber)
        for (size_t i = 0; i < count; i++)
            words[i] = __builtin_bswap32(words[i]);
    size_t at = HEADER_WORDS;
    while (at < count && words[at] >> SpvWordCountShift)
        at += words[at] >> SpvWordCountShift;
    if (at < count)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "the module is damaged: the instruction at word %zu has no length", at);
    else if (at * sizeof *words != length)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "the module is cut short: it ends within %s, after %zu bytes",
                 count < HEADER_WORDS ? "its header" : "an instruction", length);
    return at * sizeof *words == length;
}

void spirv_report_unreadable(const char *problem, Diagnostics *diagnostics)
{
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "cannot read the module: %s", problem);
    diagnose(
        diagnostics, SEVERITY_NOTE, (Span){0},
        "it is damaged, or uses something newer than the SPIRV-Tools that tirc was built with");
}

/* spvBinaryParse holds some 40 bytes for each id, which can be three times the module. So it gets a
 * slice of a few functions at a time, behind the instructions that tell it how to read later ones.
 * It is spared what it has already explained: where an instruction's operands are all ids, another
 * of that opcode and length has the same roles. */
typedef struct Slicer {
    Split *split;
    uint32_t *words; /* the header, the context, then the slice */
    uint8_t *roles;
    size_t context, count;
    SpirvWords places;       /* where each instruction of the slice is in the module */
    uint32_t models[MODELS]; /* where such an instruction is, or 0 */
} Slicer;

static uint32_t *model_for(Slicer *slicer, uint32_t at)
{
    uint32_t first = slicer->split->words[at];
    return &slicer->models[(first * 16 + (first >> SpvWordCountShift)) % MODELS];
}

static bool follows_model(Slicer *slicer, uint32_t at)
{
    Split *split = slicer->split;
    uint32_t model = *model_for(slicer, at), length = after(split, at) - at;
    if (!model || split->words[model] != split->words[at])
        return false;
    for (uint32_t i = 1; i < length; i++) {
        if (split->words[at + i] == 0)
            return false;
        split->roles[at + i] = split->roles[model + i];
    }
    return true;
}

static void append(Slicer *slicer, uint32_t at)
{
    uint32_t length = after(slicer->split, at) - at;
    memcpy(slicer->words + slicer->count, slicer->split->words + at, length * sizeof(uint32_t));
    slicer->count += length;
}

static bool parse_slice(Slicer *slicer, const SpirvPlugin *plugin)
{
    Split *split = slicer->split;
    memset(slicer->roles, WORD_OTHER, slicer->count);
    if (plugin->parse(split->arena, slicer->words, slicer->count, slicer->roles))
        return false;
    const uint8_t *roles = slicer->roles + slicer->context;
    slicer->count = slicer->context;
    VEC_EACH(at, &slicer->places) {
        uint32_t length = after(split, *at) - *at;
        SpvOp op = op_at(split, *at);
        memcpy(split->roles + *at, roles, length);
        if (!memchr(roles + 1, WORD_OTHER, length - 1))
            *model_for(slicer, *at) = *at;
        if (op == SpvOpExtInstImport || op == SpvOpTypeInt || op == SpvOpTypeFloat)
            append(slicer, *at);
        roles += length;
    }
    slicer->context = slicer->count;
    slicer->places.count = 0;
    return true;
}

/* A piece is a function, or one instruction outside them. One with an OpSwitch is parsed whole,
 * since the width of its literals follows from its selector's type. */
static uint32_t end_of_piece(const Split *split, uint32_t at, bool *has_switch)
{
    if (op_at(split, at) != SpvOpFunction)
        return after(split, at);
    for (; at < split->count && op_at(split, at) != SpvOpFunctionEnd; at = after(split, at))
        *has_switch |= op_at(split, at) == SpvOpSwitch;
    return at;
}

static bool parse_in_slices(Split *split, const SpirvPlugin *plugin)
{
    Slicer slicer = {split, ARENA_NEW(split->arena, uint32_t, split->count),
                     ARENA_NEW(split->arena, uint8_t, split->count), HEADER_WORDS,
                     .count = HEADER_WORDS};
    memcpy(slicer.words, split->words, HEADER_WORDS * sizeof(uint32_t));
    for (uint32_t at = HEADER_WORDS; at < split->count;) {
        bool has_switch = false;
        for (uint32_t end = end_of_piece(split, at, &has_switch); at < end; at = after(split, at)) {
            if (!has_switch && follows_model(&slicer, at))
                continue;
            append(&slicer, at);
            VEC_PUSH(split->arena, &slicer.places, at);
            bool is_full = slicer.count >= SLICE_WORDS + 4 * slicer.context;
            if (is_full && (!has_switch || after(split, at) == end) &&
                !parse_slice(&slicer, plugin))
                return false;
        }
    }
    return parse_slice(&slicer, plugin);
}

bool split_parse(Split *split, const SpirvPlugin *plugin)
{
    split->roles = ARENA_NEW(split->arena, uint8_t, split->count);
    if (parse_in_slices(split, plugin))
        return true;
    /* This places a true fault rightly, and reads an OpSwitch on a constant from an earlier slice.
     */
    const char *problem = plugin->parse(split->arena, split->words, split->count, split->roles);
    if (problem)
        spirv_report_unreadable(problem, split->diagnostics);
    return !problem;
}
