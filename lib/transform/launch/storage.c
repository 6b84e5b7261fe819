/* Where a kernel's buffers live, and how often they are allocated. */
#include "transform/launch/launch.h"

enum {
    MOST_STACK_BYTES = 16 << 10,
    MOST_SPARE_BYTES = 16 << 20 /* of a buffer that is allocated though it may not be needed */
};

static const Node *choose_space(void *ir, const Node *node)
{
    if (node->op != OP_ALLOC || node->choice == SPACE_STACK)
        return node;
    return ir_alloc(ir, node->var, alloc_bytes(node) <= MOST_STACK_BYTES ? SPACE_STACK : SPACE_HEAP,
                    node->args);
}

const Node *choose_spaces(Module *ir, const Node *code)
{
    return rewrite_upward(ir, code, choose_space, ir);
}

const Var *declare_shared(Module *ir, NodeList *out, const char *name, Kind kind,
                          const Node *extent)
{
    const Var *buffer = ir_buffer(ir, name, kind, ROLE_LOCAL, 1);
    ir_emit(ir, out, ir_alloc(ir, buffer, SPACE_SHARED, &extent));
    return buffer;
}

Map collect_inner_names(Launch *launch, const Node *body, Op ids)
{
    Arena *arena = launch->ir->arena;
    Map inner = {0};
    collect_declarations(arena, body, &inner);
    for (unsigned d = 0; d < launch->place.rank; d++) {
        const Node *both[] = {place_row(&launch->place, OP_LOCAL_ID)[d],
                              place_row(&launch->place, ids)[d]};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            if (both[i]->op == OP_VAR)
                map_put(arena, &inner, both[i]->var, both[i]);
    }
    return inner;
}

typedef struct Lifter {
    Module *ir;
    Map certain; /* the buffers that each run allocates alike */
    Map lifted;
    NodeList *before;
} Lifter;

/* The iterations of an `independent` or a `parallel` loop cannot share a buffer. */
static const Node *lift_node(void *context, const Node *node)
{
    Lifter *lifter = context;
    Module *ir = lifter->ir;
    if (node->op == OP_FREE && map_get(&lifter->lifted, node->args[0]->var))
        return ir_nothing(ir);
    if (node->op == OP_ALLOC && node->choice == SPACE_HEAP &&
        (map_get(&lifter->certain, node->var) || alloc_bytes(node) <= MOST_SPARE_BYTES)) {
        map_put(ir->arena, &lifter->lifted, node->var, node);
        ir_emit(ir, lifter->before, node);
        return ir_nothing(ir);
    }
    bool is_special = node->op == OP_FOR && (node->choice != LOOP_PLAIN || node->count > 2);
    return type_is_void(node->type) && !is_special ? rewrite_operands(ir, node, lift_node, lifter)
                                                   : node;
}

const Node *lift_buffers(Launch *launch, const Node *body, Op ids, NodeList *before)
{
    Lifter lifter = {.ir = launch->ir, .before = before};
    Map inner = collect_inner_names(launch, body, ids);
    EACH_OPERAND(statement, body)
        if ((*statement)->op == OP_ALLOC && !node_uses_any(*statement, &inner))
            map_put(launch->ir->arena, &lifter.certain, (*statement)->var, *statement);
    return lift_node(&lifter, body);
}
