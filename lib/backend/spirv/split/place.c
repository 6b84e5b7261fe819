/* Marks what each half keeps: whatever its roots reach. */
#include "backend/spirv/split/module.h"

typedef struct Search {
    Split *split;
    Half half;
    size_t pending;
} Search;

static inline void reach(Search *search, uint32_t id)
{
    Split *split = search->split;
    Id *info = &split->ids[id];
    if (!info->at || info->kept & search->half)
        return;
    info->kept |= search->half;
    if (!(info->traits & TRAIT_LOCAL) || split->implied.first[id])
        split->pending[search->pending++] = id;
}

static void reach_global(Search *search, uint32_t at)
{
    const Split *split = search->split;
    EACH_USE(word, split, at, 1)
        if (!is_description(split, at, word))
            reach(search, split->words[word]);
}

/* Of the other half's function, only the declaration comes along. */
static void reach_function(Search *search, uint32_t id)
{
    Split *split = search->split;
    bool foreign = is_foreign(split, id, search->half);
    EACH_INSTRUCTION(at, split, split->ids[id].at) {
        SpvOp op = op_at(split, at);
        if (foreign && op != SpvOpFunction && op != SpvOpFunctionParameter)
            continue;
        for (uint32_t word = at + 1, end = after(split, at); word < end; word++)
            if (split->roles[word] != WORD_OTHER)
                reach(search, split->words[word]);
    }
    if (!foreign && has_trait(split, id, TRAIT_BODY))
        split->halves |= search->half;
}

void keep(Split *split, uint32_t id, Half half)
{
    Search search = {split, half, 0};
    reach(&search, id);
    while (search.pending > 0) {
        id = split->pending[--search.pending];
        const Edge *edges = split->implied.edges.items;
        for (uint32_t edge = split->implied.first[id]; edge; edge = edges[edge].next)
            if (!has_trait(split, edges[edge].to, TRAIT_LOCAL))
                reach(&search, edges[edge].to);
        if (has_trait(split, id, TRAIT_LOCAL))
            continue;
        if (op_of(split, id) == SpvOpFunction)
            reach_function(&search, id);
        else
            reach_global(&search, split->ids[id].at);
    }
}

static bool is_offered(const Split *split, uint32_t id)
{
    uint32_t symbol = split->ids[id].symbol;
    return has_trait(split, id, TRAIT_VISIBLE) ||
           (symbol && split->symbols.items[symbol].linkage != SpvLinkageTypeImport);
}

static void keep_entries_and_esimd(Split *split)
{
    VEC_EACH(id, &split->functions)
        if (has_trait(split, *id, TRAIT_BODY) &&
            has_trait(split, *id, TRAIT_ESIMD | TRAIT_STACK_CALL))
            split->ids[*id].home = HALF_ESIMD;
    VEC_EACH(id, &split->functions)
        if (split->ids[*id].home || has_trait(split, *id, TRAIT_ENTRY))
            keep(split, *id, half_of_entry(split, *id));
}

/* An undecorated function that nothing reaches is SPMD if others can ask for it, and else dead. */
static void keep_unreached_functions(Split *split, bool even_dead)
{
    VEC_EACH(id, &split->functions)
        if (has_trait(split, *id, TRAIT_BODY) && !split->ids[*id].kept &&
            (even_dead || is_offered(split, *id)))
            keep(split, *id, HALF_SPMD);
}

static void keep_if_unreached(Split *split, uint32_t id, Half wanted)
{
    if (!split->ids[id].kept)
        keep(split, id, split->halves & wanted ? wanted : split->halves);
}

static void keep_in_both(Split *split, uint32_t id)
{
    for (Half half = HALF_SPMD; half <= HALF_ESIMD; half++)
        if (split_has(split, half))
            keep(split, id, half);
}

static void keep_unreached_globals(Split *split)
{
    /* An interface may list more than its entry point uses. That makes no variable shared. */
    VEC_EACH(at, &split->entries)
        EACH_USE(word, split, *at, 3)
            keep_if_unreached(split, split->words[word],
                              half_of_entry(split, split->words[*at + 2]));
    VEC_EACH(at, &split->items) {
        SpvOp op = op_at(split, *at);
        if (op == SpvOpFunction || op == SpvOpDecorationGroup)
            continue;
        uint32_t id = result_at(split, *at);
        if (op == SpvOpSource) {
            EACH_USE(word, split, *at, 1)
                keep_in_both(split, split->words[word]);
        } else if (op == SpvOpExtInstImport ||
                   (op != SpvOpVariable && has_trait(split, id, TRAIT_AMBIENT))) {
            keep_in_both(split, id);
        } else if (is_offered(split, id)) {
            keep_if_unreached(split, id,
                              has_trait(split, id, TRAIT_ESIMD) ? HALF_ESIMD : HALF_SPMD);
        }
    }
}

void split_place(Split *split)
{
    split->pending = ARENA_NEW(split->arena, uint32_t, 2 * (size_t)split->id_count);
    keep_entries_and_esimd(split);
    keep_unreached_functions(split, false);
    if (!split->halves)
        keep_unreached_functions(split, true);
    keep_unreached_globals(split);
    for (Half half = HALF_SPMD; half <= HALF_ESIMD; half++)
        if (split_has(split, half))
            keep_debug_information(split, half);
}
