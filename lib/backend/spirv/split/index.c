/* Finds where each id is defined and how it is decorated, and refuses a module that is not whole.
 * Nothing else that a validator would ask is asked. */
#include "backend/spirv/split/module.h"

#include <spirv/unified1/NonSemanticShaderDebugInfo100.h>
#include <string.h>

enum {
    PORTABLE_ID_BOUND = 0x3FFFFF
};

PRINTF_LIKE(2) static bool refuse(const Split *split, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(split->diagnostics, SEVERITY_ERROR, (Span){0}, format, arguments);
    va_end(arguments);
    return false;
}

Graph graph_new(const Split *split)
{
    Graph graph = {.first = ARENA_NEW(split->arena, uint32_t, split->id_count)};
    RESERVE(split->arena, &graph.edges, split->count / 2);
    graph.edges.count = 1;
    return graph;
}

void graph_add(const Split *split, Graph *graph, uint32_t from, uint32_t to, unsigned halves)
{
    VEC_PUSH(split->arena, &graph->edges, (Edge){to, halves, graph->first[from]});
    graph->first[from] = (uint32_t)graph->edges.count - 1;
}

bool is_continuation(SpvOp op)
{
    return op >= SpvOpTypeStructContinuedINTEL && op <= SpvOpSpecConstantCompositeContinuedINTEL;
}

/* A name, decoration, execution mode or forward pointer: it tells of the id in its first word. */
bool is_annotation(const Split *split, uint32_t at)
{
    SpvOp op = op_at(split, at);
    return after(split, at) > at + 1 && split->roles[at + 1] == WORD_USE && op != SpvOpLine &&
           !is_continuation(op) && !result_at(split, at);
}

bool is_linkage(const Split *split, uint32_t at)
{
    return op_at(split, at) == SpvOpDecorate &&
           split->words[at + 2] == SpvDecorationLinkageAttributes;
}

/* The table of ids goes by the greatest one, since the header's bound may be far above it. */
static bool count_ids(Split *split)
{
    uint32_t greatest = 0;
    for (uint32_t word = HEADER_WORDS; word < split->count; word++) {
        uint32_t id = split->words[word] * (split->roles[word] != WORD_OTHER);
        greatest = id > greatest ? id : greatest;
    }
    if (greatest >= split->words[BOUND_WORD])
        return refuse(split, "the module is damaged: the id %%%u is not below its bound, %u",
                      greatest, split->words[BOUND_WORD]);
    if (greatest > PORTABLE_ID_BOUND && greatest > split->count)
        return refuse(split, "the id %%%u is too large for a module of this size", greatest);
    split->id_count = greatest + 1;
    return true;
}

static bool ends_preamble(SpvOp op)
{
    return (op >= SpvOpTypeVoid && op <= SpvOpFunction) || op == SpvOpLine || op == SpvOpNoLine ||
           op == SpvOpTypePipeStorage || op == SpvOpTypeNamedBarrier ||
           op == SpvOpTypeBufferSurfaceINTEL ||
           (op >= SpvOpTypeAvcImePayloadINTEL && op <= SpvOpTypeAvcSicResultINTEL);
}

static void add_item(Split *split, uint32_t at, uint32_t id)
{
    SpvOp op = op_at(split, at);
    if (split->preamble == split->items.count && !ends_preamble(op))
        split->preamble++;
    VEC_PUSH(split->arena, &split->items, at);
    if (op == SpvOpFunction || op == SpvOpVariable)
        VEC_PUSH(split->arena, op == SpvOpFunction ? &split->functions : &split->variables, id);
    if (op == SpvOpEntryPoint || op == SpvOpExtInst)
        VEC_PUSH(split->arena, op == SpvOpEntryPoint ? &split->entries : &split->extended, at);
}

static bool find_definitions(Split *split)
{
    uint32_t function = 0;
    for (uint32_t at = HEADER_WORDS; at < split->count; at = after(split, at)) {
        SpvOp op = op_at(split, at);
        uint32_t id = result_at(split, at);
        bool is_inner = op == SpvOpFunctionParameter || op == SpvOpLabel || op == SpvOpFunctionEnd;
        if (function ? op == SpvOpFunction : is_inner)
            return refuse(split,
                          "the module is damaged: the instruction at word %u is %s a function", at,
                          function ? "within" : "outside");
        if (id && split->ids[id].at)
            return refuse(split, "the module is damaged: %%%u is defined more than once", id);
        if (id)
            split->ids[id] = (Id){.at = at, .traits = function ? TRAIT_LOCAL : 0};
        if (!function)
            add_item(split, at, id);
        if (op == SpvOpLabel)
            split->ids[function].traits |= TRAIT_BODY;
        if (op == SpvOpFunction || op == SpvOpFunctionEnd)
            function = id;
    }
    return !function || refuse(split, "the module is cut short: it ends within a function");
}

static unsigned traits_of_set(const char *name)
{
    static const char non_semantic[] = "NonSemantic.";
    bool is_non_semantic = strncmp(name, non_semantic, strlen(non_semantic)) == 0;
    return (strstr(name, "DebugInfo") ? TRAIT_DEBUG_SET | TRAIT_NON_SEMANTIC_SET : 0) |
           (is_non_semantic ? TRAIT_NON_SEMANTIC_SET : 0);
}

static unsigned traits_of_decoration(const uint32_t *decoration)
{
    switch (decoration[0]) {
    case SpvDecorationVectorComputeFunctionINTEL:
    case SpvDecorationVectorComputeVariableINTEL:
        return TRAIT_ESIMD;
    case SpvDecorationStackCallINTEL:
        return TRAIT_STACK_CALL;
    case SpvDecorationConstant:
    case SpvDecorationNonWritable:
        return TRAIT_READ_ONLY;
    case SpvDecorationFuncParamAttr:
        return decoration[1] == SpvFunctionParameterAttributeNoWrite ||
                       decoration[1] == SpvFunctionParameterAttributeNoReadWrite
                   ? TRAIT_READ_ONLY
                   : 0;
    case SpvDecorationBuiltIn:
        return decoration[1] == SpvBuiltInWorkgroupSize ? TRAIT_AMBIENT : 0;
    case SpvDecorationSpecId:
    case SpvDecorationReferencedIndirectlyINTEL:
        return TRAIT_VISIBLE;
    default:
        return 0;
    }
}

static void read_decoration(Split *split, uint32_t at)
{
    Id *target = &split->ids[split->words[at + 1]];
    target->traits |= traits_of_decoration(&split->words[at + 2]);
    if (is_linkage(split, at) && !target->symbol) {
        target->symbol = (uint32_t)split->symbols.count;
        target->traits |= TRAIT_OWN_LINKAGE;
        VEC_PUSH(split->arena, &split->symbols,
                 (Symbol){string_at(split, at + 3), split->words[after(split, at) - 1]});
    }
}

static void apply_group(Split *split, uint32_t at)
{
    uint32_t group = split->words[at + 1];
    EACH_USE(word, split, at, 2) {
        Id *target = &split->ids[split->words[word]];
        graph_add(split, &split->implied, split->words[word], group, BOTH_HALVES);
        if (op_at(split, at) == SpvOpGroupMemberDecorate)
            continue;
        target->traits |= split->ids[group].traits & (TRAIT_LOCAL - 1);
        target->symbol = target->symbol ? target->symbol : split->ids[group].symbol;
    }
}

static void imply_uses(Split *split, uint32_t id, uint32_t at)
{
    EACH_USE(word, split, at, 1)
        if (split->words[word] != id)
            graph_add(split, &split->implied, id, split->words[word], BOTH_HALVES);
}

static void read_annotations(Split *split)
{
    uint32_t previous = 0, line = 0;
    SpirvWords groups = {0};
    VEC_EACH(item, &split->items) {
        uint32_t at = *item, id = result_at(split, at);
        SpvOp op = op_at(split, at);
        if (op == SpvOpDecorate)
            read_decoration(split, at);
        else if (op == SpvOpExtInstImport)
            split->ids[id].traits |= traits_of_set(string_at(split, at + 2));
        else if (op == SpvOpEntryPoint)
            split->ids[split->words[at + 2]].traits |= TRAIT_ENTRY;

        if (op == SpvOpGroupDecorate || op == SpvOpGroupMemberDecorate)
            VEC_PUSH(split->arena, &groups, at);
        else if (is_annotation(split, at))
            imply_uses(split, split->words[at + 1], at);
        else if (is_continuation(op))
            imply_uses(split, previous, at);
        else if (is_from_set(split, at, TRAIT_DEBUG_SET) &&
                 split->words[at + EXTENDED_NUMBER] ==
                     NonSemanticShaderDebugInfo100DebugSourceContinued) {
            graph_add(split, &split->implied, previous, id, BOTH_HALVES);
            split->ids[id].traits |= TRAIT_USED;
        }
        if (id && line)
            imply_uses(split, id, line);
        line = line_after(split, at, line);
        previous = id ? id : previous;
    }
    VEC_EACH(at, &groups)
        apply_group(split, *at);
}

/* Checks the uses of the instruction at `at`, which is in the item from `start` to `end`. */
static bool check_uses(Split *split, uint32_t at, uint32_t start, uint32_t end)
{
    EACH_USE(word, split, at, 1) {
        Id *used = &split->ids[split->words[word]];
        used->traits |= TRAIT_USED;
        bool in_scope = used->traits & TRAIT_LOCAL ? used->at > start && used->at < end : used->at;
        if (in_scope || is_description(split, at, word))
            continue;
        return refuse(split, "the module is %s: the instruction at word %u uses %%%u, which %s",
                      used->at ? "damaged" : "cut short or damaged", at, split->words[word],
                      used->at ? "belongs to another function" : "is never defined");
    }
    return true;
}

/* A stray name or decoration is only left out, unless it shows that a function went missing. */
static bool may_dangle(const Split *split, uint32_t at)
{
    if (!is_annotation(split, at))
        return false;
    const Id *target = &split->ids[split->words[at + 1]];
    return target->at || !(target->symbol || target->traits & TRAIT_ESIMD);
}

static bool check_items(Split *split)
{
    for (size_t i = 0; i < split->items.count; i++) {
        uint32_t start = split->items.items[i], end = end_of_item(split, i);
        if (may_dangle(split, start))
            continue;
        for (uint32_t at = start; at < end; at = after(split, at))
            if (!check_uses(split, at, start, end))
                return false;
        if (op_at(split, start) == SpvOpEntryPoint &&
            !has_trait(split, split->words[start + 2], TRAIT_BODY))
            return refuse(split, "the module is damaged: the entry point %%%u has no body",
                          split->words[start + 2]);
    }
    return true;
}

static bool defines_functions(const Split *split)
{
    VEC_EACH(id, &split->functions)
        if (has_trait(split, *id, TRAIT_BODY))
            return true;
    return refuse(split, "the module defines no functions: it is empty, or cut short");
}

bool split_index(Split *split)
{
    if (!count_ids(split))
        return false;
    split->ids = ARENA_NEW(split->arena, Id, split->id_count);
    split->implied = graph_new(split);
    RESERVE(split->arena, &split->items, split->count / 2);
    RESERVE(split->arena, &split->symbols, split->count / 16);
    VEC_PUSH(split->arena, &split->symbols, (Symbol){0});
    if (!find_definitions(split) || !defines_functions(split))
        return false;
    read_annotations(split);
    return check_items(split);
}
