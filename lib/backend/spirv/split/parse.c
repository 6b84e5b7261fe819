/* From bytes to words, and to what each word is. */
#include "backend/spirv/split/module.h"

#include <string.h>

enum {
    SLICE_WORDS = 1 << 16,
    MOST_SLICE_WORDS = 1 << 22 /* past this, even a function is cut */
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

bool spirv_words(const void *bytes, size_t length, const uint32_t **words, size_t *count,
                 Diagnostics *diagnostics)
{
    *words = bytes;
    *count = length / sizeof(uint32_t);
    if (*count > 0 && first_word(bytes) != SpvMagicNumber) {
        uint32_t *swapped = ARENA_NEW(diagnostics->arena, uint32_t, *count);
        for (size_t i = 0; i < *count; i++)
            swapped[i] = __builtin_bswap32((*words)[i]);
        *words = swapped;
    }
    size_t at = HEADER_WORDS;
    while (at < *count && (*words)[at] >> SpvWordCountShift)
        at += (*words)[at] >> SpvWordCountShift;
    if (at < *count)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "the module is damaged: the instruction at word %zu has no length", at);
    else if (at * sizeof(uint32_t) != length)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "the module is cut short: it ends within %s, after %zu bytes",
                 *count < HEADER_WORDS ? "its header" : "an instruction", length);
    return at * sizeof(uint32_t) == length;
}

void spirv_report_unreadable(const char *problem, Diagnostics *diagnostics)
{
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "cannot read the module: %s", problem);
    diagnose(
        diagnostics, SEVERITY_NOTE, (Span){0},
        "it is damaged, or uses something newer than the SPIRV-Tools that tirc was built with");
}

static uint32_t end_of_slice(const Split *split, uint32_t start, size_t least)
{
    bool in_function = false;
    uint32_t at = start;
    for (; at < split->count; at = after(split, at)) {
        if (at - start >= least && (!in_function || at - start >= MOST_SLICE_WORDS))
            break;
        if (op_at(split, at) == SpvOpFunction || op_at(split, at) == SpvOpFunctionEnd)
            in_function = op_at(split, at) == SpvOpFunction;
    }
    return at;
}

/* spvBinaryParse holds some 40 bytes for each id, which can be three times the module. So it gets a
 * few functions at a time, behind the instructions that tell it how to read later ones. */
static bool parse_in_slices(Split *split, const SpirvPlugin *plugin)
{
    uint32_t *words = ARENA_NEW(split->arena, uint32_t, split->count);
    uint8_t *roles = ARENA_NEW(split->arena, uint8_t, split->count);
    size_t context = HEADER_WORDS;
    memcpy(words, split->words, HEADER_WORDS * sizeof *words);
    for (uint32_t at = HEADER_WORDS; at < split->count;) {
        uint32_t end = end_of_slice(split, at, SLICE_WORDS + 4 * context);
        memcpy(words + context, split->words + at, (end - at) * sizeof *words);
        memset(roles + context, WORD_OTHER, end - at);
        if (plugin->parse(split->arena, words, context + end - at, roles))
            return false;
        memcpy(split->roles + at, roles + context, end - at);
        for (; at < end; at = after(split, at)) {
            SpvOp op = op_at(split, at);
            if (op == SpvOpExtInstImport || op == SpvOpTypeInt || op == SpvOpTypeFloat) {
                memcpy(words + context, split->words + at, (after(split, at) - at) * sizeof *words);
                context += after(split, at) - at;
            }
        }
    }
    return true;
}

bool split_parse(Split *split, const SpirvPlugin *plugin)
{
    split->roles = ARENA_NEW(split->arena, uint8_t, split->count);
    if (parse_in_slices(split, plugin))
        return true;
    /* This places a true fault rightly, and reads an OpSwitch on a value from an earlier slice. */
    const char *problem = plugin->parse(split->arena, split->words, split->count, split->roles);
    if (problem)
        spirv_report_unreadable(problem, split->diagnostics);
    return !problem;
}
