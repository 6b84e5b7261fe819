/* Finds which halves may write to each variable, by following each written address back to where
 * it came from. An instruction's own operands lead back from it; a graph leads back from
 * parameters, results and memory. Where that is unknown, the answer is that it may be written. */
#include "backend/spirv/split/module.h"

#include <spirv/unified1/OpenCL.std.h>
#include <string.h>

/* In the graph, a function's id stands for what it returns. The id of a slot, a local variable
 * that is only loaded and stored, stands for what it holds. This stands for what all else holds. */
enum {
    MEMORY = 0
};

typedef struct Flow {
    Split *split;
    Graph sources;
    uint8_t *writers; /* for each id, the halves that may write through its value */
    bool *escapes;    /* for each id, whether it has a use other than as a slot */
    size_t pending;
} Flow;

static void mark(Flow *flow, uint32_t id, unsigned halves)
{
    if (halves & ~flow->writers[id]) {
        flow->writers[id] |= halves;
        flow->split->pending[flow->pending++] = id;
    }
}

static SpvOp type_op_of(const Split *split, uint32_t id)
{
    uint32_t at = split->ids[id].at;
    return split->roles[at + 1] == WORD_USE ? op_of(split, split->words[at + 1]) : SpvOpNop;
}

static void add_source(Flow *flow, uint32_t id, uint32_t source, unsigned halves)
{
    if (type_op_of(flow->split, source) != SpvOpTypeFloat)
        graph_add(flow->split, &flow->sources, id, source, halves);
}

static uint32_t contents_of(const Flow *flow, uint32_t address)
{
    bool is_slot = op_of(flow->split, address) == SpvOpVariable &&
                   has_trait(flow->split, address, TRAIT_LOCAL) && !flow->escapes[address];
    return is_slot ? address : MEMORY;
}

static void find_escapes(Flow *flow, uint32_t at)
{
    const Split *split = flow->split;
    SpvOp op = op_at(split, at);
    if (op == SpvOpLoad || op == SpvOpLifetimeStart || op == SpvOpLifetimeStop ||
        is_from_set(split, at, TRAIT_NON_SEMANTIC_SET))
        return;
    EACH_USE(word, split, at, op == SpvOpStore ? 2 : 1)
        flow->escapes[split->words[word]] = true;
}

/* Code that is not in the module may write through an argument, and through what it points to. */
static void give_away(Flow *flow, uint32_t argument, unsigned halves)
{
    mark(flow, argument, halves);
    if (type_op_of(flow->split, argument) == SpvOpTypePointer)
        mark(flow, MEMORY, halves);
}

static const char *link_name(const Split *split, uint32_t id)
{
    return split->ids[id].symbol ? split->symbols.items[split->ids[id].symbol].name : "";
}

static bool only_reads(const Split *split, uint32_t function)
{
    static const char *const loads[] = {"load", ".ld", "gather", "prefetch"};
    static const char intrinsic[] = "llvm.genx.";
    const char *name = link_name(split, function);
    if (strncmp(name, intrinsic, strlen(intrinsic)) == 0)
        for (size_t i = 0; i < COUNT_OF(loads); i++)
            if (strstr(name, loads[i]))
                return true;
    return split->words[split->ids[function].at + 3] &
           (SpvFunctionControlPureMask | SpvFunctionControlConstMask);
}

/* The function that an id is or points to, or 0. */
static uint32_t function_of(const Split *split, uint32_t id)
{
    if (op_of(split, id) == SpvOpConstantFunctionPointerINTEL)
        id = split->words[split->ids[id].at + 3];
    return op_of(split, id) == SpvOpFunction ? id : 0;
}

static uint32_t next_parameter(const Split *split, uint32_t at)
{
    do
        at = after(split, at);
    while (op_at(split, at) == SpvOpLine || op_at(split, at) == SpvOpNoLine);
    return op_at(split, at) == SpvOpFunctionParameter ? at : 0;
}

static void add_call(Flow *flow, uint32_t at, unsigned halves)
{
    const Split *split = flow->split;
    uint32_t word = at + FIRST_ARGUMENT;
    uint32_t callee = word <= after(split, at) ? function_of(split, split->words[word - 1]) : 0;
    if (word < after(split, at) && strstr(link_name(split, callee), "__builtin_invoke_simd"))
        callee = function_of(split, split->words[word++]);
    bool is_known = has_trait(split, callee, TRAIT_BODY);
    add_source(flow, result_at(split, at), is_known ? callee : MEMORY, BOTH_HALVES);
    if (callee && !is_known && only_reads(split, callee))
        return;

    /* A helper's copy in one half gets only that half's arguments. */
    unsigned reached = split->ids[callee].home ? BOTH_HALVES : halves;
    for (uint32_t parameter = split->ids[callee].at; word < after(split, at); word++) {
        parameter = parameter ? next_parameter(split, parameter) : 0;
        if (parameter && is_known)
            add_source(flow, result_at(split, parameter), split->words[word], reached);
        else if (!parameter || !has_trait(split, result_at(split, parameter), TRAIT_READ_ONLY))
            give_away(flow, split->words[word], halves);
    }
}

static void add_extended(Flow *flow, uint32_t at, unsigned halves)
{
    const Split *split = flow->split;
    uint32_t number = split->words[at + EXTENDED_NUMBER];
    if (is_from_set(split, at, TRAIT_NON_SEMANTIC_SET) || number == OpenCLstd_Vloadn ||
        number == OpenCLstd_Vload_half || number == OpenCLstd_Vload_halfn ||
        number == OpenCLstd_Vloada_halfn || number == OpenCLstd_Printf ||
        number == OpenCLstd_Prefetch)
        return;
    EACH_USE(word, split, at, EXTENDED_OPERANDS)
        if (type_op_of(split, split->words[word]) == SpvOpTypePointer)
            mark(flow, split->words[word], halves);
}

/* The word that holds the address that an instruction writes to, or 0. */
static unsigned written_word(SpvOp op)
{
    switch (op) {
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized:
    case SpvOpAtomicStore:
    case SpvOpAtomicFlagClear:
    case SpvOpSubgroupBlockWriteINTEL:
    case SpvOpCooperativeMatrixStoreNV:
        return 1;
    case SpvOpCaptureEventProfilingInfo:
    case SpvOpAtomicFlagTestAndSet:
    case SpvOpAtomicFAddEXT:
    case SpvOpAtomicFMinEXT:
    case SpvOpAtomicFMaxEXT:
        return 3;
    case SpvOpGroupAsyncCopy:
    case SpvOpReadPipe:
        return 4;
    case SpvOpReservedReadPipe:
    case SpvOpEnqueueMarker:
        return 6;
    case SpvOpEnqueueKernel:
        return 8;
    default:
        return op >= SpvOpAtomicExchange && op <= SpvOpAtomicXor ? 3 : 0;
    }
}

static void add_instruction(Flow *flow, uint32_t at, uint32_t function, unsigned halves)
{
    const Split *split = flow->split;
    const uint32_t *words = &split->words[at];
    SpvOp op = op_at(split, at);
    unsigned written = written_word(op);
    if (written) {
        mark(flow, words[written], halves);
        if (op >= SpvOpAtomicStore && op <= SpvOpAtomicCompareExchangeWeak) {
            EACH_USE(word, split, at, written + 1)
                add_source(flow, MEMORY, split->words[word], BOTH_HALVES);
        }
    } else if (op == SpvOpStore) {
        add_source(flow, contents_of(flow, words[1]), words[2], BOTH_HALVES);
        if (contents_of(flow, words[1]) == MEMORY)
            mark(flow, words[1], halves);
    } else if (op == SpvOpVariable && after(split, at) > at + 4) {
        add_source(flow, contents_of(flow, words[2]), words[4], BOTH_HALVES);
    } else if (op == SpvOpConstantFunctionPointerINTEL || is_continuation(op)) {
        EACH_USE(word, split, at, 1)
            add_source(flow, MEMORY, split->words[word], BOTH_HALVES);
    } else if (op == SpvOpReturnValue) {
        add_source(flow, function, words[1], BOTH_HALVES);
    } else if (op == SpvOpFunctionCall || op == SpvOpFunctionPointerCallINTEL ||
               op == SpvOpAsmCallINTEL) {
        add_call(flow, at, halves);
    } else if (op == SpvOpExtInst) {
        add_extended(flow, at, halves);
    }
}

static void add_item(Flow *flow, uint32_t start)
{
    const Split *split = flow->split;
    if (op_at(split, start) != SpvOpFunction) {
        if (!is_annotation(split, start))
            add_instruction(flow, start, 0, 0);
        return;
    }
    uint32_t id = result_at(split, start);
    unsigned halves = split->ids[id].home ? split->ids[id].home : split->ids[id].kept;
    if (!halves)
        return;
    EACH_INSTRUCTION(at, split, start)
        find_escapes(flow, at);
    EACH_INSTRUCTION(at, split, start)
        add_instruction(flow, at, id, halves);
}

static void mark_operands(Flow *flow, uint32_t id, unsigned halves)
{
    const Split *split = flow->split;
    uint32_t at = split->ids[id].at;
    switch (op_of(split, id)) {
    case SpvOpNop:
    case SpvOpVariable:
    case SpvOpFunction:
    case SpvOpFunctionCall:
    case SpvOpFunctionPointerCallINTEL:
    case SpvOpPtrEqual:
    case SpvOpPtrNotEqual:
    case SpvOpPtrDiff:
        return;
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
        mark(flow, split->words[at + 3], halves);
        return;
    case SpvOpLoad:
    case SpvOpAtomicLoad:
    case SpvOpSubgroupBlockReadINTEL:
        mark(flow, contents_of(flow, split->words[at + 3]), halves);
        return;
    default:
        break;
    }
    /* An atomic or an extended instruction gives what is at an address, not the address. */
    bool loads = written_word(op_at(split, at)) || op_at(split, at) == SpvOpExtInst;
    EACH_USE(word, split, at, op_at(split, at) == SpvOpSelect ? 4 : 3) {
        uint32_t operand = split->words[word];
        bool is_address = loads && type_op_of(split, operand) == SpvOpTypePointer;
        mark(flow, is_address ? MEMORY : operand, halves);
    }
}

const uint8_t *find_writers(Split *split)
{
    Flow flow = {split, graph_new(split), ARENA_NEW(split->arena, uint8_t, split->id_count),
                 ARENA_NEW(split->arena, bool, split->id_count), 0};
    VEC_EACH(item, &split->items)
        add_item(&flow, *item);
    const Edge *edges = flow.sources.edges.items;
    while (flow.pending > 0) {
        uint32_t id = split->pending[--flow.pending];
        unsigned halves = flow.writers[id];
        for (uint32_t edge = flow.sources.first[id]; edge; edge = edges[edge].next)
            mark(&flow, edges[edge].to, halves & edges[edge].halves);
        mark_operands(&flow, id, halves);
    }
    return flow.writers;
}
