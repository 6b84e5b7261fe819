/* A step of lowering a device module. Intel's vector back end has a small library, and where it
 * lacks something it may leave a symbol unresolved, hang, or compile something else. So what it
 * lacks is written out here, or refused. */
#include "transform/chain.h"
#include "transform/pass.h"

enum {
    USUAL_INVOKE_LANES = 16 /* every chip passes so many */
};

typedef struct Lowerer {
    const PassRun *run;
    const Function *function;
    Map shapes;
} Lowerer;

static const Node *copy_sign(const Chain *chain, const Node *magnitude, const Node *sign)
{
    Module *ir = chain->ir;
    Kind kind = sign->type.kind;
    int64_t sign_bit = (int64_t)(UINT64_C(1) << (kind_bits(kind) - 1));
    const Node *rest = with_int(chain, OP_BIT_AND, bits_of(chain, magnitude), ~sign_bit);
    const Node *top = with_int(chain, OP_BIT_AND, bits_of(chain, sign), sign_bit);
    return ir_reinterpret(ir, kind, ir_binary(ir, OP_BIT_OR, rest, top));
}

/* Not an addition, which --fp=fast could regroup. */
static const Node *plus(const Chain *chain, const Node *x, double term)
{
    Module *ir = chain->ir;
    return ir_ternary(ir, OP_MULADD, x, ir_real(ir, x->type, 1), ir_real(ir, x->type, term));
}

/* Adding a number whose last place is 1 rounds to the nearest integer. */
static const Node *round_as(Chain *chain, Op op, const Node *x)
{
    Module *ir = chain->ir;
    double whole = x->type.kind == KIND_F32 ? 0x1p23 : 0x1p52;
    x = chain_let(chain, "x", x);
    const Node *size = chain_let(chain, "size", abs_of(chain, x));
    const Node *near = chain_let(chain, "near", plus(chain, plus(chain, size, whole), -whole));
    if (op != OP_ROUND) {
        const Node *down =
            pick(chain, ir_binary(ir, OP_GT, near, size), plus(chain, near, -1), near);
        const Node *up = pick(chain, ir_binary(ir, OP_LT, near, size), plus(chain, near, 1), near);
        near = op == OP_TRUNC
                   ? down
                   : pick(chain, with_real(chain, op == OP_CEIL ? OP_GT : OP_LT, x, 0), up, down);
    }
    return pick(chain, with_real(chain, OP_LT, size, whole), copy_sign(chain, near, x), x);
}

/* A kernel's parameter is marked so too, if it stands for a buffer whose size is not constant. */
static bool is_shared(const Lowerer *lowerer, const Node *buffer)
{
    const Node *shape = map_get(&lowerer->shapes, buffer->var);
    return shape->choice == SPACE_SHARED;
}

static const char *find_obstacle(const Lowerer *lowerer, const Node *node)
{
    if (node->op == OP_MOD && kind_is(node->type.kind, CLASS_FLOAT))
        return "has no '%' of floats";
    if (node->op == OP_FLAT_ATOMIC && is_shared(lowerer, node->args[0]))
        return "has no atomics in shared memory; use a buffer that the host passes";
    if (node->op == OP_ALLOC && alloc_bytes(node) == UINT64_MAX)
        return "needs a constant size for this buffer";
    return NULL;
}

static void refuse(const Lowerer *lowerer, const Node *node, const char *obstacle)
{
    if (obstacle)
        diagnose(lowerer->run->diagnostics, SEVERITY_ERROR, node->span, "on a GPU, esimd code %s",
                 obstacle);
}

static const Node *lower_node(void *context, const Node *node)
{
    const Lowerer *lowerer = context;
    Chain *chain = &(Chain){.ir = lowerer->run->ir};
    Op op = node->op;
    refuse(lowerer, node, find_obstacle(lowerer, node));
    if (op == OP_COPYSIGN)
        return copy_sign(chain, node->args[0], node->args[1]);
    bool rounds = op == OP_FLOOR || op == OP_CEIL || op == OP_TRUNC;
    if (op == OP_ROUND || (rounds && node->type.kind == KIND_F64))
        return chain_end(chain, round_as(chain, op, node->args[0]));
    return node;
}

static void check_lanes(const Lowerer *lowerer, const Node *invoke)
{
    const Chip *chip = lowerer->run->target->chip;
    Diagnostics *diagnostics = lowerer->run->diagnostics;
    unsigned lanes = kernel_subgroup_size(lowerer->function);
    if (chip && !(lanes & chip->invoke_lanes))
        diagnose(diagnostics, SEVERITY_ERROR, invoke->span,
                 "%s cannot invoke_simd in sub-groups of %u; use %d", chip->name, lanes,
                 USUAL_INVOKE_LANES);
    else if (!chip && lanes != USUAL_INVOKE_LANES)
        diagnose(diagnostics, SEVERITY_ERROR, invoke->span,
                 "not every GPU can invoke_simd in sub-groups of %u; use %d, or name one that can "
                 "with --mcpu",
                 lanes, USUAL_INVOKE_LANES);
}

static bool check_invoke(void *context, const Node *node)
{
    const Lowerer *lowerer = context;
    if (node->op != OP_INVOKE)
        return node_has(node, EFFECT_OPAQUE);
    check_lanes(lowerer, node);
    EACH_OPERAND(argument, node)
        if ((*argument)->op == OP_BUFFER && is_shared(lowerer, *argument))
            refuse(lowerer, node, "cannot be passed shared memory by invoke_simd");
    return false;
}

static const Node *run_lower_esimd(const PassRun *run, const Function *function)
{
    if (run->target->kind != TARGET_GPU || target_is_cuda(run->target))
        return function->body;
    Lowerer lowerer = {run, function, collect_shapes(run->ir->arena, function)};
    if (!function->is_esimd) {
        walk(function->body, check_invoke, &lowerer);
        return function->body;
    }
    VEC_EACH(param, &function->params)
        if ((*param)->choice == SPACE_SHARED)
            refuse(&lowerer, *param, "needs a constant size for this buffer");
    return rewrite_upward(run->ir, function->body, lower_node, &lowerer);
}

const Pass pass_lower_esimd = {
    .name = "lower-esimd",
    .summary = "in a device module, write out or refuse what Intel's vector back end lacks",
    .run = run_lower_esimd,
};
