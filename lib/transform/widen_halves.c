/* Does f16 and bf16 arithmetic in f32 and rounds after each operation, as lib/scalar does. What is
 * left only moves halves, casts between f16 and f32, or rounds to bf16 on a chip that can. */
#include "transform/chain.h"
#include "transform/pass.h"
#include "transform/remap.h"

static const Node *lower(void *context, const Node *node);
static const Node *widen(Module *ir, const Node *half);

/* Rounds an f32 to the precision of `half`, but keeps its type for the next operation. */
static const Node *round_as(Module *ir, Kind half, const Node *value)
{
    return ir_cast(ir, KIND_F32, ir_cast(ir, half, value));
}

/* Rounding to odd keeps the fact that bits were lost, so a second rounding is still right. An
 * integer that rounds to an end of its range may be misjudged, but that end is a half too. */
static const Node *to_odd_f32(Chain *chain, const Node *value)
{
    Module *ir = chain->ir;
    const Node *x = chain_let(chain, "exact", value);
    const Node *nearest = chain_let(chain, "nearest", ir_cast(ir, KIND_F32, x));
    const Node *back = chain_let(chain, "back", ir_cast(ir, x->type.kind, nearest));
    const Node *went_up = ir_binary(ir, OP_GT, abs_of(chain, back), abs_of(chain, x));
    const Node *toward_zero =
        ir_binary(ir, OP_SUB, bits_of(chain, nearest), ir_cast(ir, KIND_U32, went_up));
    const Node *inexact = ir_cast(ir, KIND_U32, ir_binary(ir, OP_NE, back, x));
    return ir_reinterpret(ir, KIND_F32, ir_binary(ir, OP_BIT_OR, toward_zero, inexact));
}

/* An f32 that rounds to the same half as the cast's operand does. */
static const Node *unrounded_cast(Module *ir, const Node *cast)
{
    Kind from = cast->args[0]->type.kind;
    if (kind_is_half(from))
        return widen(ir, cast->args[0]);
    const Node *value = lower(ir, cast->args[0]);
    ir->span = cast->span;
    /* An integer that f32 cannot hold is far past the greatest f16. */
    bool is_integer = kind_is(from, CLASS_BITS);
    if (from == KIND_F32 || (is_integer && (kind_bits(from) <= 16 || cast->type.kind == KIND_F16)))
        return ir_cast(ir, KIND_F32, value);
    /* The magnitude of the least index would be an overflow. */
    value = from == KIND_INDEX ? ir_cast(ir, KIND_I64, value) : value;
    Chain chain = {.ir = ir};
    return chain_end(&chain, to_odd_f32(&chain, value));
}

static const Node *unrounded_ramp(Module *ir, const Node *ramp)
{
    Type f32 = type_scalar(KIND_F32);
    const Node *base = widen(ir, ramp->args[0]);
    const Node *stride = widen(ir, ramp->args[1]);
    const Node *lanes = ir_ramp(ir, ir_real(ir, f32, 0), ir_real(ir, f32, 1), ramp->type.lanes);
    const Node *distance = round_as(ir, ramp->type.kind, ir_binary(ir, OP_MUL, lanes, stride));
    return ir_binary(ir, OP_ADD, base, distance);
}

/* Sums and products round at each level of the tree. The caller rounds the last. */
static const Node *unrounded_horizontal(Module *ir, const Node *node)
{
    Chain chain = {.ir = ir};
    const Node *vector = widen(ir, node->args[0]);
    bool rounds = node->op == OP_REDUCE_SUM || node->op == OP_REDUCE_PROD;
    for (unsigned half = vector->type.lanes / 2; rounds && half > 1; half /= 2) {
        const Node *whole = chain_let(&chain, "partial", vector);
        vector = ir_binary(ir, op_combiner_of(node->op), ir_slice(ir, whole, 0, half),
                           ir_slice(ir, whole, half, half));
        vector = round_as(ir, node->type.kind, vector);
    }
    return ir_make(ir, node->op, type_scalar(KIND_F32), NODES(chain_end(&chain, vector)));
}

static const Node *apply_in_f32(Module *ir, const Node *node)
{
    const Node *operands[3];
    for (size_t i = 0; i < node->count; i++)
        operands[i] = widen(ir, node->args[i]);
    ir->span = node->span;
    return op_is_collective(node->op)
               ? ir_make(ir, node->op, type_of(KIND_F32, node->type.lanes), 1, operands)
               : ir_apply(ir, node->op, node->count, operands);
}

/* The f32 that a half is the rounding of, or NULL if the node only moves a half. */
static const Node *unrounded(Module *ir, const Node *half)
{
    if (op_is_scalar(half->op) || (op_is_collective(half->op) && half->op != OP_SUBGROUP_SHUFFLE))
        return apply_in_f32(ir, half);
    if (op_is_horizontal(half->op))
        return unrounded_horizontal(ir, half);
    if (half->op == OP_RAMP)
        return unrounded_ramp(ir, half);
    return half->op == OP_CAST ? unrounded_cast(ir, half) : NULL;
}

/* A half's value as an f32. */
static const Node *widen(Module *ir, const Node *half)
{
    Kind kind = half->type.kind;
    if (half->op == OP_CONST)
        return ir_const(ir, type_scalar(KIND_F32), scalar_cast(KIND_F32, kind, half->value));
    if (half->op == OP_BROADCAST)
        return ir_broadcast(ir, widen(ir, half->args[0]), half->type.lanes);
    const Node *computed = unrounded(ir, half);
    if (computed)
        return round_as(ir, kind, computed);
    return ir_cast(ir, KIND_F32, rewrite_operands(ir, half, lower, ir));
}

static const Node *lower(void *context, const Node *node)
{
    Module *ir = context;
    if (kind_is_half(node->type.kind)) {
        const Node *computed = unrounded(ir, node);
        if (computed)
            return ir_cast(ir, node->type.kind, computed);
    } else if (node->count > 0 && kind_is_half(node->args[0]->type.kind)) {
        if (node->op == OP_CAST)
            return ir_cast(ir, node->type.kind, widen(ir, node->args[0]));
        if (op_is_comparison(node->op))
            return apply_in_f32(ir, node);
    }
    return rewrite_operands(ir, node, lower, ir);
}

/* The bits of an f32, whose upper half is the nearest bf16. */
static const Node *bf16_upper_bits(Chain *chain, const Node *value)
{
    Module *ir = chain->ir;
    const Node *x = chain_let(chain, "wide", value);
    const Node *odd =
        with_int(chain, OP_BIT_AND, with_int(chain, OP_SHR, bits_of(chain, x), 16), 1);
    const Node *rounded =
        ir_binary(ir, OP_ADD, with_int(chain, OP_ADD, bits_of(chain, x), 0x7FFF), odd);
    const Node *quiet = with_int(chain, OP_BIT_OR, bits_of(chain, x), 0x400000);
    return pick(chain, ir_binary(ir, OP_NE, x, x), quiet, rounded);
}

static bool target_rounds_bf16(const Target *target)
{
    return target_is_cuda(target) && target->chip->sm >= 80;
}

static bool casts_to(const Node *node, Kind kind)
{
    return node->op == OP_CAST && node->type.kind == kind;
}

/* Does the casts between bf16 and f32 on their bits, unless the target has an instruction. */
static const Node *spell_out_bf16(void *context, const Node *node)
{
    const PassRun *run = context;
    Module *ir = run->ir;
    bool widens = casts_to(node, KIND_F32) && node->args[0]->type.kind == KIND_BF16;
    const Node *half = widens ? node->args[0] : node;
    Chain *chain = &(Chain){.ir = ir};
    if (casts_to(half, KIND_BF16) && !target_rounds_bf16(run->target)) {
        const Node *value = spell_out_bf16(context, half->args[0]);
        ir->span = node->span;
        const Node *bits = bf16_upper_bits(chain, value);
        bits = widens ? with_int(chain, OP_BIT_AND, bits, 0xFFFF0000)
                      : ir_cast(ir, KIND_U16, with_int(chain, OP_SHR, bits, 16));
        return chain_end(chain, ir_reinterpret(ir, node->type.kind, bits));
    }
    node = rewrite_operands(ir, node, spell_out_bf16, context);
    if (!widens)
        return node->op == OP_ALLOC ? name_dimensions(ir, node) : node;
    const Node *bits = ir_cast(ir, KIND_U32, ir_reinterpret(ir, KIND_U16, node->args[0]));
    return ir_reinterpret(ir, KIND_F32, with_int(chain, OP_SHL, bits, 16));
}

static const Node *widen_halves(const PassRun *run, const Function *function)
{
    const Node *whole = remap_kernel(run, function);
    const Node *body = lower(run->ir, whole);
    return body == whole ? body : spell_out_bf16((void *)run, body);
}

const Pass pass_widen_halves = {
    .name = "widen-halves",
    .summary = "do f16 and bf16 arithmetic in f32, and round after each operation",
    .run = widen_halves,
};
