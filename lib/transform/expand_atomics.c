/* A step of lowering: an atomic is a load and a store on the VM, which runs on one thread, and in a
 * work-item's own memory, where a GPU has none. */
#include "transform/pass.h"

static const Node *value_to_store(Module *ir, Atomic atomic, const Node *old,
                                  const Node *const *values)
{
    if (atomic == ATOMIC_CAS)
        return ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_EQ, old, values[0]), values[1], old);
    return atomic == ATOMIC_EXCHANGE ? values[0]
                                     : ir_binary(ir, atomic_combiner(atomic), old, values[0]);
}

typedef struct Expander {
    Module *ir;
    const Map *shapes; /* NULL on the VM */
} Expander;

static const Node *expand_statement(void *context, const Node *node)
{
    const Expander *expander = context;
    Module *ir = expander->ir;
    if ((node->op != OP_LET && node->op != OP_EVALUATE) || node->args[0]->op != OP_FLAT_ATOMIC)
        return node;
    const Node *atomic = node->args[0];
    const Node *buffer = atomic->args[0];
    const Node *shape = expander->shapes ? map_get(expander->shapes, buffer->var) : NULL;
    if (shape && (shape->op == OP_PARAM || shape->choice == SPACE_SHARED))
        return node;
    ir->span = atomic->span;
    NodeList out = {0};
    const Node *offset = ir_bind(ir, &out, "offset", atomic->args[1]);
    const Node *values[2] = {0};
    for (size_t i = 2; i < atomic->count; i++)
        values[i - 2] = ir_bind(ir, &out, "value", atomic->args[i]);
    const Node *old = ir_bind(ir, &out, "old", ir_flat_load(ir, buffer, offset));
    const Node *stored = value_to_store(ir, atomic->choice, old, values);
    ir_emit(ir, &out, ir_flat_store(ir, buffer, offset, stored));
    if (node->op == OP_LET)
        ir_emit(ir, &out, ir_with_arg(ir, node, 0, old));
    return ir_block_of(ir, &out);
}

/* Until their launches are loops, work-items run side by side on the VM too. */
static bool awaits_lowering(const PassRun *run, const Function *function)
{
    if (run->target->kind != TARGET_VM || !is_device_code(run, function))
        return false;
    VEC_EACH(other, &run->ir->functions)
        if ((*other)->kind == FUNCTION_KERNEL)
            return true;
    return false;
}

static const Node *run_expand_atomics(const PassRun *run, const Function *function)
{
    if (run->target->kind == TARGET_CPU || !node_has(function->body, EFFECT_OPAQUE) ||
        awaits_lowering(run, function))
        return function->body;
    Map shapes = collect_shapes(run->ir->arena, function);
    Expander expander = {run->ir, run->target->kind == TARGET_GPU ? &shapes : NULL};
    return rewrite_upward(run->ir, pass_sequence.run(run, function), expand_statement, &expander);
}

const Pass pass_expand_atomics = {
    .name = "expand-atomics",
    .summary = "sequence, then turn flat atomics that no thread shares into loads and stores",
    .run = run_expand_atomics,
};
