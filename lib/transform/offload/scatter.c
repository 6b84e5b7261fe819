/* Frees a loop such as a histogram's, whose iterations meet only where they accumulate. */
#include "transform/offload/offload.h"

#include "ir/typing.h"

typedef struct Scatter {
    Module *ir;
    const Var *buffer;
    bool is_strict;
    Op combiner;   /* of every accumulation; OP_COUNT before the first */
    size_t passed; /* the uses of the buffer that are in atomic statements now */
} Scatter;

static bool is_atomic_statement(const Node *node)
{
    return node->op == OP_EVALUATE && node->args[0]->op == OP_ATOMIC;
}

static bool commutes(Scatter *scatter, Op combiner)
{
    Kind kind = scatter->buffer->type.kind;
    bool is_rounded = kind_is(kind, CLASS_FLOAT) && combiner == OP_ADD;
    if (combiner == OP_COUNT || (scatter->combiner != OP_COUNT && scatter->combiner != combiner) ||
        (is_rounded && scatter->is_strict))
        return false;
    scatter->combiner = combiner;
    return true;
}

/* `H[k] += v` as an atomic; else the store itself. */
static const Node *store_as_atomic(Module *ir, const Node *store)
{
    const Node *element = ir_element(ir, store);
    const Node *value = node_last(store);
    for (Atomic atomic = 0; atomic < ATOMIC_COUNT && value->count == 2; atomic++) {
        for (size_t side = 0; side < 2 && atomic_combiner(atomic) == value->op; side++) {
            Node head = {.op = OP_ATOMIC, .choice = atomic, .type = value->type};
            const Node *update = ir_with_arg(ir, ir_node(ir, &head, store->count, store->args),
                                             store->count - 1, value->args[1 - side]);
            if (node_equal(value->args[side], element) && !typing_check(ir->arena, update).message)
                return ir_evaluate(ir, update);
        }
    }
    return store;
}

static const Node *make_atomic(void *context, const Node *node)
{
    Scatter *scatter = context;
    if (node->op == OP_STORE && node->args[0]->var == scatter->buffer)
        node = store_as_atomic(scatter->ir, node);
    if (is_atomic_statement(node) && node->args[0]->args[0]->var == scatter->buffer)
        scatter->passed += commutes(scatter, atomic_combiner(node->args[0]->choice));
    return node;
}

const Node *accumulate_atomically(Offloader *offloader, const Node *loop, const Var *buffer)
{
    Module *ir = offloader->ir;
    Scatter scatter = {ir, buffer, offloader->run->target->fp == FP_STRICT, OP_COUNT, 0};
    if (map_get(&offloader->accumulated, buffer))
        return NULL;
    loop = rewrite_upward(ir, loop, make_atomic, &scatter);
    Map uses = count_buffer_uses(ir->arena, loop);
    if (scatter.passed != map_count(&uses, buffer))
        return NULL;
    map_put(ir->arena, &offloader->accumulated, buffer, buffer);
    return loop;
}

static const Node *hide_update(void *context, const Node *node)
{
    const Offloader *offloader = context;
    const Node *atomic = is_atomic_statement(node) ? node->args[0] : NULL;
    if (!atomic || !map_get(&offloader->accumulated, atomic->args[0]->var))
        return node;
    return ir_evaluate(offloader->ir,
                       ir_bundle(offloader->ir, atomic->count - 1, atomic->args + 1));
}

const Node *without_accumulations(const Offloader *offloader, const Node *loop)
{
    return offloader->accumulated.count
               ? rewrite_upward(offloader->ir, loop, hide_update, (void *)offloader)
               : loop;
}
