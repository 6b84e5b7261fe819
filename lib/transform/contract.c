/* Joins a multiply and an add into `muladd`, which is one instruction, fused or not. */
#include "transform/pass.h"

static const Node *contract_node(void *context, const Node *node)
{
    Module *ir = context;
    if (node->op != OP_ADD || (node->type.kind != KIND_F32 && node->type.kind != KIND_F64))
        return node;
    /* Taking the product from the right reorders the operands, which only calls can tell. */
    size_t side = node->args[0]->op != OP_MUL && !node_has(node, EFFECTS_CALL);
    const Node *product = node->args[side];
    if (product->op != OP_MUL)
        return node;
    return ir_ternary(ir, OP_MULADD, product->args[0], product->args[1], node->args[1 - side]);
}

static const Node *run_contract(const PassRun *run, const Function *function)
{
    if (run->target->fp == FP_STRICT || !run->target->has_fma)
        return function->body;
    return rewrite_upward(run->ir, function->body, contract_node, run->ir);
}

const Pass pass_contract = {
    .name = "contract",
    .summary = "join multiplies and adds, unless --fp=strict",
    .run = run_contract,
};
