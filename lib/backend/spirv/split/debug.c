/* Debug information, and other non-semantic instructions outside functions. Much of it points at
 * what it describes and is itself used by nothing, so it follows its subject into a half. */
#include "backend/spirv/split/module.h"

#include <spirv/unified1/OpenCLDebugInfo100.h>

static bool is_code_or_data(const Split *split, uint32_t id)
{
    SpvOp op = op_of(split, id);
    return op == SpvOpFunction || op == SpvOpVariable || op == SpvOpNop ||
           has_trait(split, id, TRAIT_LOCAL);
}

bool is_description(const Split *split, uint32_t at, uint32_t word)
{
    return is_from_set(split, at, TRAIT_DEBUG_SET) && word >= at + EXTENDED_OPERANDS &&
           !has_trait(split, result_at(split, at), TRAIT_LOCAL) &&
           is_code_or_data(split, split->words[word]);
}

bool is_describable(const Split *split, uint32_t id, Half half)
{
    return split->ids[id].kept & half &&
           !(op_of(split, id) == SpvOpFunction && is_foreign(split, id, half));
}

/* Every set of debug instructions has the same numbers for these. */
static bool is_block(const Split *split, uint32_t at)
{
    uint32_t number = split->words[at + EXTENDED_NUMBER];
    return number == OpenCLDebugInfo100DebugLexicalBlock ||
           number == OpenCLDebugInfo100DebugLexicalBlockDiscriminator;
}

/* Whether the id stands for a piece of one half's code or data, as a type or a file does not. */
static bool is_stand_in(const Split *split, uint32_t id)
{
    uint32_t at = split->ids[id].at;
    if (op_of(split, id) != SpvOpExtInst)
        return false;
    uint32_t number = split->words[at + EXTENDED_NUMBER];
    return !is_from_set(split, at, TRAIT_DEBUG_SET) || is_block(split, at) ||
           number == OpenCLDebugInfo100DebugFunction ||
           number == OpenCLDebugInfo100DebugGlobalVariable;
}

typedef enum Subjects {
    NO_SUBJECT,
    SUBJECTS_KEPT,
    SUBJECT_MISSING
} Subjects;

static Subjects find_subjects(const Split *split, uint32_t at, Half half,
                              bool (*is_subject)(const Split *, uint32_t))
{
    Subjects found = NO_SUBJECT;
    EACH_USE(word, split, at, EXTENDED_OPERANDS) {
        if (!is_subject(split, split->words[word]))
            continue;
        if (!is_describable(split, split->words[word], half))
            return SUBJECT_MISSING;
        found = SUBJECTS_KEPT;
    }
    return found;
}

void keep_debug_information(Split *split, Half half)
{
    VEC_EACH(item, &split->extended)
        if (find_subjects(split, *item, half, is_code_or_data) == SUBJECTS_KEPT)
            keep(split, result_at(split, *item), half);

    /* What is left to keep: variables that were optimized away, their blocks, imports, macros. */
    VEC_EACH(item, &split->extended) {
        uint32_t at = *item, id = result_at(split, at);
        bool is_loose = !has_trait(split, id, TRAIT_USED) || is_block(split, at) ||
                        !is_from_set(split, at, TRAIT_DEBUG_SET);
        if (is_loose && find_subjects(split, at, half, is_code_or_data) == NO_SUBJECT &&
            find_subjects(split, at, half, is_stand_in) != SUBJECT_MISSING)
            keep(split, id, half);
    }
}
