/* What the splitter's steps share. A module stays one array of words, and ids are never renumbered:
 * a half is the instructions whose ids are marked as kept in it. */
#ifndef TIRC_BACKEND_SPIRV_SPLIT_MODULE_H
#define TIRC_BACKEND_SPIRV_SPLIT_MODULE_H

#include "backend/spirv/split.h"

#include <spirv/unified1/spirv.h>

enum {
    FIRST_ARGUMENT = 4, /* of a call */
    EXTENDED_SET = 3,   /* the words of an OpExtInst */
    EXTENDED_NUMBER = 4,
    EXTENDED_OPERANDS = 5
};

typedef enum Trait {
    /* From decorations: */
    TRAIT_ESIMD = 1 << 0,
    TRAIT_STACK_CALL = 1 << 1,
    TRAIT_READ_ONLY = 1 << 2,
    TRAIT_VISIBLE = 1 << 3, /* the host can ask for it */
    TRAIT_AMBIENT = 1 << 4, /* it takes effect though nothing refers to it */

    TRAIT_LOCAL = 1 << 5, /* defined within a function */
    TRAIT_BODY = 1 << 6,
    TRAIT_ENTRY = 1 << 7,
    TRAIT_USED = 1 << 8,
    TRAIT_DEBUG_SET = 1 << 9, /* an OpExtInstImport, as is the next */
    TRAIT_NON_SEMANTIC_SET = 1 << 10,
    TRAIT_LINKED = 1 << 11,     /* its home exports it, and the other half imports it */
    TRAIT_OWN_LINKAGE = 1 << 12 /* its symbol is as an OpDecorate of the id itself gives it */
} Trait;

typedef struct Id {
    uint32_t at;     /* where its instruction starts; 0 if there is none */
    uint32_t symbol; /* in Split.symbols; 0 if it has no linkage */
    uint16_t traits;
    uint8_t kept; /* the halves that define or declare it */
    uint8_t home; /* the one half that may define it; 0 if each has its own copy */
} Id;

typedef struct Symbol {
    const char *name;
    SpvLinkageType linkage;
} Symbol;

typedef struct Edge {
    uint32_t to : 30;
    uint32_t halves : 2; /* those for which it holds */
    uint32_t next;
} Edge;

/* Edges between ids. Edge 0 ends each list. */
typedef struct Graph {
    uint32_t *first;
    VEC(Edge) edges;
} Graph;

struct Split {
    Arena *arena;
    Diagnostics *diagnostics;
    Severity obstacles;

    const uint32_t *words;
    uint32_t count;
    uint8_t *roles;   /* a WordRole for each word */
    SpirvWords items; /* where each function, and each instruction outside them, starts */
    size_t preamble;  /* how many of them come before the types */
    SpirvWords functions, variables; /* ids, in order; the variables are the global ones */
    SpirvWords entries, extended;    /* where each OpEntryPoint and each global OpExtInst starts */
    Id *ids;
    uint32_t id_count;
    VEC(Symbol) symbols;
    Graph implied; /* what else an id brings along: its groups, and what its decorations name */

    uint32_t *pending; /* room for each id twice */
    unsigned halves;   /* those that define a function */
};

static inline SpvOp op_at(const Split *split, uint32_t at)
{
    return split->words[at] & SpvOpCodeMask;
}

static inline uint32_t after(const Split *split, uint32_t at)
{
    return at + (split->words[at] >> SpvWordCountShift);
}

/* OpNop for an id that nothing defines. */
static inline SpvOp op_of(const Split *split, uint32_t id)
{
    return split->ids[id].at ? op_at(split, split->ids[id].at) : SpvOpNop;
}

static inline bool has_trait(const Split *split, uint32_t id, unsigned traits)
{
    return split->ids[id].traits & traits;
}

/* The id that an instruction defines, or 0. */
static inline uint32_t result_at(const Split *split, uint32_t at)
{
    for (uint32_t word = at + 1; word < after(split, at) && word <= at + 2; word++)
        if (split->roles[word] == WORD_RESULT)
            return split->words[word];
    return 0;
}

static inline const char *string_at(const Split *split, uint32_t word)
{
    return (const char *)&split->words[word];
}

static inline uint32_t end_of_item(const Split *split, size_t index)
{
    return index + 1 < split->items.count ? split->items.items[index + 1] : split->count;
}

/* The OpLine that holds after the item at `at`, given the one before it. 0 is none. */
static inline uint32_t line_after(const Split *split, uint32_t at, uint32_t line)
{
    SpvOp op = op_at(split, at);
    return op == SpvOpLine ? at : op == SpvOpNoLine || op == SpvOpFunction ? 0 : line;
}

/* Whether this is an extended instruction from a set with one of the traits. */
static inline bool is_from_set(const Split *split, uint32_t at, unsigned traits)
{
    return op_at(split, at) == SpvOpExtInst &&
           has_trait(split, split->words[at + EXTENDED_SET], traits);
}

/* Whether the half has the id only as an import from the other. */
static inline bool is_foreign(const Split *split, uint32_t id, Half half)
{
    return split->ids[id].home & ~half;
}

static inline Half half_of_entry(const Split *split, uint32_t function)
{
    return split->ids[function].home ? HALF_ESIMD : HALF_SPMD;
}

/* Visits the place of each word from `from` to the end of the instruction that uses an id. */
#define EACH_USE(word, split, at, from)                                                            \
    for (uint32_t(word) = (at) + (from), end_of_uses = after((split), (at)); (word) < end_of_uses; \
         (word)++)                                                                                 \
        if ((split)->roles[word] == WORD_USE)

/* Visits the place of each instruction of a function, from its OpFunction to before its end. */
#define EACH_INSTRUCTION(at, split, start)                                 \
    for (uint32_t(at) = (start); op_at((split), (at)) != SpvOpFunctionEnd; \
         (at) = after((split), (at)))

/* Makes room for the most that an array can need. Pages that stay untouched cost nothing, whereas
 * growing in an arena would keep every smaller copy. */
#define RESERVE(arena, vec, most) \
    ((vec)->items =               \
         vec_reserve((arena), (vec)->items, &(vec)->capacity, (most), sizeof *(vec)->items))

/* parse.c: fills `roles`. */
bool split_parse(Split *split, const SpirvPlugin *plugin);

/* index.c: fills the rest of what the input tells, and checks that it is whole. */
bool split_index(Split *split);
Graph graph_new(const Split *split);
void graph_add(const Split *split, Graph *graph, uint32_t from, uint32_t to, unsigned halves);
bool is_continuation(SpvOp op);
bool is_annotation(const Split *split, uint32_t at);
bool is_linkage(const Split *split, uint32_t at);

/* place.c: fills `kept` and `halves`. */
void split_place(Split *split);
void keep(Split *split, uint32_t id, Half half);

/* debug.c */
void keep_debug_information(Split *split, Half half);
/* Whether the use of an id at `word` only describes it, and so does not bring it into a half. */
bool is_description(const Split *split, uint32_t at, uint32_t word);
bool is_describable(const Split *split, uint32_t id, Half half);

/* writers.c: for each variable, the halves that may write to it. Indexed by id. */
const uint8_t *find_writers(Split *split);

/* link.c: settles what both halves have, and names what they link. */
void split_link(Split *split);
/* Gives false if the id has no linkage in that half. */
bool symbol_in_half(const Split *split, uint32_t id, Half half, Symbol *symbol);

/* capabilities.c: removes those that a module has no use for, and their extensions. */
void trim_capabilities(SpirvWords *module);
bool is_vector_compute_decoration(SpvDecoration decoration);

#endif
