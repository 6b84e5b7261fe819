#include "backend/llvm/calls.h"

#include "ir/walk.h"
#include "runtime/value.h"

enum {
    LARGEST_STACK_BUFFER = 16 * 1024,
    STACK_BUFFER_BUDGET = 128 * 1024, /* for each function; what does not fit goes on the heap */
    FRAME_OVERHEAD = 256,
    PADDING = 64,
    MAX_SPILL_BYTES = 256 * 1024,
    MAX_UNCHECKED_BYTES = 512 * 1024,
    MAX_RECORDS = INT32_MAX /* more than any stack holds */
};

typedef struct Survey {
    Arena *arena;
    CallGraph *graph;
    FunctionFacts *facts;
    uint64_t buffer_bytes, spill_bytes;
} Survey;

typedef VEC(FunctionFacts *) FactsList;

uint64_t stack_bytes_of(const Node *node)
{
    if (node->op == OP_STACK_ALLOC) {
        uint64_t count = node->args[0]->value;
        return (count < MAX_RECORDS ? count : MAX_RECORDS) * record_bytes(node->choice);
    }
    return alloc_bytes(node);
}

unsigned contact_of(const CallGraph *graph, const Node *node)
{
    if (node->op == OP_CALL && node->callee->kind != FUNCTION_EXTERN)
        return ((const FunctionFacts *)map_get(&graph->facts, node->callee))->contact;
    if (node->op == OP_FLAT_ATOMIC)
        return CONTACT_ATOMICS;
    if (node->op >= OP_DEVICE_ALLOC && node->op <= OP_CALL_PACKED_RAW)
        return CONTACT_OUTSIDE | CONTACT_HOST;
    return op_info(node->op).effects & EFFECT_OPAQUE ? CONTACT_OUTSIDE : 0;
}

typedef struct AtomicSearch {
    const CallGraph *graph;
    const Var *buffer;
} AtomicSearch;

static bool may_update_atomically(const void *context, const Node *node)
{
    const AtomicSearch *search = context;
    if (contact_of(search->graph, node) & CONTACT_ATOMICS)
        EACH_OPERAND(operand, node)
            if ((*operand)->op == OP_BUFFER && (*operand)->var == search->buffer)
                return true;
    return false;
}

/* Callers check that a writable buffer overlaps no other. But a handle may point anywhere, and
 * other threads may update the very elements that atomics do. */
bool is_unaliased(const CallGraph *graph, const FunctionFacts *function, const Node *code,
                  const Var *buffer)
{
    if (function->contact & CONTACT_OUTSIDE)
        return false;
    return !(function->contact & CONTACT_ATOMICS) ||
           !node_find(code, may_update_atomically, &(AtomicSearch){graph, buffer});
}

static bool survey_node(void *context, const Node *node)
{
    Survey *survey = context;
    FunctionFacts *facts = survey->facts;
    if (node->op == OP_CALL) {
        FunctionFacts *callee = map_get(&survey->graph->facts, node->callee);
        VEC_PUSH(survey->arena, &callee->callers, facts);
    }
    if (node->op == OP_CALL && node->callee->kind != FUNCTION_EXTERN)
        facts->unsettled_calls++;
    facts->contact |= contact_of(survey->graph, node);
    if (node->op == OP_STACK_ALLOC)
        facts->frame_bytes += stack_bytes_of(node) + PADDING;
    if (node->op == OP_ALLOC && node->choice == SPACE_STACK &&
        stack_bytes_of(node) <= LARGEST_STACK_BUFFER &&
        stack_bytes_of(node) <= STACK_BUFFER_BUDGET - survey->buffer_bytes) {
        map_put(survey->arena, &survey->graph->stack_buffers, node->var, node);
        survey->buffer_bytes += stack_bytes_of(node);
        facts->frame_bytes += stack_bytes_of(node) + PADDING;
    }
    /* As if every value were spilled, and no two shared a place. */
    survey->spill_bytes += sizeof(Scalar) * node->type.lanes;
    return true;
}

static void survey_function(Arena *arena, CallGraph *graph, const Function *function)
{
    Survey survey = {arena, graph, map_get(&graph->facts, function), 0, 0};
    walk(function->body, survey_node, &survey);
    survey.facts->frame_bytes +=
        FRAME_OVERHEAD +
        (survey.spill_bytes < MAX_SPILL_BYTES ? survey.spill_bytes : MAX_SPILL_BYTES);
}

/* Goes from the functions that call none up through their callers, as far as any recursion. */
static void add_up_stacks(Arena *arena, FactsList *settled)
{
    while (settled->count > 0) {
        const FunctionFacts *callee = settled->items[--settled->count];
        uint64_t bytes = callee->frame_bytes + callee->callee_bytes;
        VEC_EACH(caller, &callee->callers) {
            if ((*caller)->callee_bytes < bytes)
                (*caller)->callee_bytes = bytes;
            if (--(*caller)->unsettled_calls == 0)
                VEC_PUSH(arena, settled, *caller);
        }
    }
}

static void spread_contact(Arena *arena, FactsList *reaching)
{
    while (reaching->count > 0) {
        const FunctionFacts *callee = reaching->items[--reaching->count];
        VEC_EACH(caller, &callee->callers) {
            if (callee->contact & ~(*caller)->contact)
                VEC_PUSH(arena, reaching, *caller);
            (*caller)->contact |= callee->contact;
        }
    }
}

void call_graph_build(const Module *module, CallGraph *graph)
{
    Arena *arena = module->arena;
    VEC_EACH(function, &module->functions)
        map_put(arena, &graph->facts, *function, ARENA_NEW(arena, FunctionFacts, 1));
    FactsList leaves = {0};
    FactsList reaching = {0};
    VEC_EACH(function, &module->functions) {
        if ((*function)->kind == FUNCTION_EXTERN)
            continue;
        survey_function(arena, graph, *function);
        FunctionFacts *facts = map_get(&graph->facts, *function);
        if (facts->unsettled_calls == 0)
            VEC_PUSH(arena, &leaves, facts);
        if (facts->contact)
            VEC_PUSH(arena, &reaching, facts);
    }
    add_up_stacks(arena, &leaves);
    spread_contact(arena, &reaching);
}

uint64_t stack_to_check(const FunctionFacts *callee)
{
    uint64_t bytes = callee->frame_bytes + callee->callee_bytes;
    return callee->unsettled_calls > 0 || bytes > MAX_UNCHECKED_BYTES ? bytes : 0;
}
