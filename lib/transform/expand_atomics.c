/* A step of lowering: the VM runs on one thread, so there an atomic is a load and a store. */
#include "transform/pass.h"

static const Node *value_to_store(Module *ir, Atomic atomic, const Node *old,
                                  const Node *const *values)
{
    if (atomic == ATOMIC_CAS)
        return ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_EQ, old, values[0]), values[1], old);
    return atomic == ATOMIC_EXCHANGE ? values[0]
                                     : ir_binary(ir, atomic_combiner(atomic), old, values[0]);
}

static const Node *expand_statement(void *context, const Node *node)
{
    Module *ir = context;
    if ((node->op != OP_LET && node->op != OP_EVALUATE) || node->args[0]->op != OP_FLAT_ATOMIC)
        return node;
    const Node *atomic = node->args[0];
    const Node *buffer = atomic->args[0];
    ir->span = atomic->span;
    NodeList out = {0};
    const Node *offset = ir_bind(ir, &out, "offset", atomic->args[1]);
    const Node *values[2] = {0};
    for (size_t i = 2; i < atomic->count; i++)
        values[i - 2] = ir_bind(ir, &out, "value", atomic->args[i]);
    const Node *old =
        ir_bind(ir, &out, "old", ir_make(ir, OP_FLAT_LOAD, atomic->type, NODES(buffer, offset)));
    const Node *stored = value_to_store(ir, atomic->choice, old, values);
    ir_emit(ir, &out,
            ir_evaluate(ir, ir_make(ir, OP_FLAT_STORE, TYPE_VOID, NODES(buffer, offset, stored))));
    if (node->op == OP_LET)
        ir_emit(ir, &out, ir_with_arg(ir, node, 0, old));
    return ir_block_of(ir, &out);
}

static const Node *run_expand_atomics(const PassRun *run, const Function *function)
{
    if (run->target->kind != TARGET_VM || !node_has(function->body, EFFECT_OPAQUE))
        return function->body;
    return rewrite_upward(run->ir, pass_sequence.run(run, function), expand_statement, run->ir);
}

const Pass pass_expand_atomics = {
    .name = "expand-atomics",
    .summary = "for the VM, sequence, then turn flat atomics into loads and stores",
    .run = run_expand_atomics,
};
