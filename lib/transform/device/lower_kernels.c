/* The first step of lowering a device module. It leaves only the ids that a device has, asked about
 * constant dimensions within the kernel's rank, and only vectors that a work-item can hold. */
#include "transform/pass.h"

#include "ir/arith.h"
#include "ir/device_module.h"
#include "ir/grid.h"
#include "transform/chain.h"
#include "transform/fold.h"

#include <math.h>

typedef struct Lowerer {
    Module *ir;
    Place place;
    const Node *items; /* in a work-group */
    const Node *subgroup_size;
    bool is_packed; /* several sub-groups lie in one of the device's */
} Lowerer;

/* The lane is taken modulo the members, of which only the last sub-group may have fewer. */
static const Node *wrap_lane(const Lowerer *lowerer, const Node *shuffle)
{
    Module *ir = lowerer->ir;
    const Node *size = lowerer->subgroup_size;
    NodeList lets = {0};
    const Node *lane = ir_bind(ir, &lets, "lane", shuffle->args[1]);
    const Node *wrapped = ir_binary(ir, OP_FLOORMOD, lane, size);
    if (!node_is(index_mod(ir, lowerer->items, size), 0) && !node_is(lane, 0)) {
        const Node *first = index_mul(ir, ir_ask_subgroup(ir, OP_SUBGROUP_ID), size);
        const Node *left = ir_bind(ir, &lets, "left", index_sub(ir, lowerer->items, first));
        wrapped = ir_ternary(ir, OP_CHOOSE, ir_binary(ir, OP_GE, left, size), wrapped,
                             ir_binary(ir, OP_FLOORMOD, lane, left));
    }
    return ir_with_arg(ir, shuffle, 1, ir_after_lets(ir, &lets, wrapped));
}

static const Node *shuffle_from(Module *ir, const Node *value, const Node *lane)
{
    return ir_make(ir, OP_SUBGROUP_SHUFFLE, value->type, NODES(value, lane));
}

/* For sub-groups of one or two work-items, in terms of the device's. */
static const Node *answer_packed(const Lowerer *lowerer, const Node *node)
{
    Module *ir = lowerer->ir;
    const Node *size = lowerer->subgroup_size;
    const Node *lane = ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID);
    const Node *own = ir_ask_subgroup(ir, OP_SUBGROUP_ID);
    const Node *item = index_add(ir, index_scale(ir, own, DEFAULT_SUBGROUP_SIZE), lane);
    const Node *place = index_mod(ir, lane, size);
    if (!op_is_collective(node->op))
        return node->op == OP_SUBGROUP_ID ? index_div(ir, item, size) : place;
    Chain *chain = &(Chain){.ir = ir};
    const Node *x = chain_let(chain, "offer", node->args[0]);
    const Node *first = chain_let(chain, "first", index_sub(ir, lane, place));
    const Node *left = index_sub(ir, lowerer->items, index_sub(ir, item, place));
    const Node *last =
        chain_let(chain, "last", index_offset(ir, ir_binary(ir, OP_MIN, size, left), -1));
    if (node->op == OP_SUBGROUP_SHUFFLE) {
        const Node *wanted = ir_binary(ir, OP_BIT_AND, node->args[1], last);
        return chain_end(chain, shuffle_from(ir, x, index_add(ir, first, wanted)));
    }
    const Node *a = chain_let(chain, "a", shuffle_from(ir, x, first));
    const Node *b = chain_let(chain, "b", shuffle_from(ir, x, index_add(ir, first, last)));
    return chain_end(chain, pick(chain, with_int(chain, OP_EQ, last, 0), a,
                                 ir_binary(ir, op_combiner_of(node->op), a, b)));
}

static const Node *answer(void *context, const Node *node)
{
    const Lowerer *lowerer = context;
    Module *ir = lowerer->ir;
    if (op_asks_dimension(node->op))
        return place_answer(ir, &lowerer->place, node);
    if (node->op == OP_SUBGROUP_SIZE)
        return lowerer->subgroup_size;
    if (node->op == OP_NUM_SUBGROUPS)
        return index_offset(
            ir, index_div(ir, index_offset(ir, lowerer->items, -1), lowerer->subgroup_size), 1);
    if (lowerer->is_packed && (op_is_collective(node->op) || node->op == OP_SUBGROUP_ID ||
                               node->op == OP_SUBGROUP_LOCAL_ID))
        return answer_packed(lowerer, node);
    return node->op == OP_SUBGROUP_SHUFFLE ? wrap_lane(lowerer, node) : node;
}

typedef struct Spreader {
    Module *ir;
    Map vectors; /* what each variable stands for that is a ramp or a broadcast */
} Spreader;

/* Only a ramp that stands in its access becomes a block, however it was named or put together. */
static const Node *spread_ramps(void *context, const Node *node)
{
    Spreader *spreader = context;
    Module *ir = spreader->ir;
    if (node->op == OP_VAR && map_get(&spreader->vectors, node->var))
        return map_get(&spreader->vectors, node->var);
    if (node->op != OP_LET || node->var->role != ROLE_VALUE || node->var->type.kind != KIND_INDEX)
        return node->type.kind == KIND_INDEX && type_is_vector(node->type) ? fold(ir, node) : node;
    const Node *vector = node->args[0];
    if (vector->op != OP_RAMP && vector->op != OP_BROADCAST)
        return node;
    NodeList lets = {0};
    for (size_t i = 0; i < vector->count; i++)
        vector = ir_with_arg(ir, vector, i, ir_bind(ir, &lets, node->var->name, vector->args[i]));
    map_put(ir->arena, &spreader->vectors, node->var, vector);
    return ir_block_of(ir, &lets);
}

typedef struct Position {
    Module *ir;
    bool may_repeat, is_operand;
} Position;

/* Intel's runtime for CPUs reorders any loop's sum or product of floats, whatever it is told. It
 * does not know one for what it is if each result is tested for NaN. */
static const Node *keep_in_order(void *context, const Node *node)
{
    const Position *outer = context;
    Module *ir = outer->ir;
    bool rounds =
        node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL || node->op == OP_MULADD;
    /* A bf16 is rounded on its bits, which hides it as well. */
    rounds &= kind_is(node->type.kind, CLASS_FLOAT) && node->type.kind != KIND_BF16;
    Position inner = {ir, outer->may_repeat || node_is_loop(node), rounds};
    if (node->op != OP_ALLOC)
        node = rewrite_operands(ir, node, keep_in_order, &inner);
    if (!rounds || !outer->may_repeat || outer->is_operand)
        return node;
    Chain chain = {.ir = ir};
    const Node *x = chain_let(&chain, "ordered", node);
    return chain_end(&chain,
                     pick(&chain, ir_binary(ir, OP_NE, x, x), ir_real(ir, x->type, NAN), x));
}

static bool is_too_wide(const void *context, const Node *node)
{
    (void)context;
    return node->type.lanes > WIDEST_SPMD_VECTOR;
}

static const Node *run_lower_kernels(const PassRun *run, const Function *function)
{
    Module *ir = run->ir;
    Function lowered = *function;
    bool is_opencl = !target_is_cuda(run->target);
    if (function->rank > 0) {
        Lowerer lowerer = {ir, place_as_asked(ir, function->rank), NULL,
                           ir_index(ir, kernel_subgroup_size(function)),
                           is_opencl &&
                               device_subgroup_size(function) != kernel_subgroup_size(function)};
        const Node **local = place_row(&lowerer.place, OP_LOCAL_SIZE);
        for (unsigned d = 0; d < function->rank && function->local_size[0]; d++)
            local[d] = ir_index(ir, function->local_size[d]);
        lowerer.items = index_product(ir, function->rank, local);
        lowered.body = rewrite_upward(ir, function->body, answer, &lowerer);
    }
    lowered.body = rewrite_upward(ir, lowered.body, spread_ramps, &(Spreader){.ir = ir});
    if (is_opencl && run->target->fp == FP_STRICT)
        lowered.body = keep_in_order(&(Position){ir, function->rank == 0, false}, lowered.body);
    if (function->is_esimd || !node_find(lowered.body, is_too_wide, NULL))
        return lowered.body;
    return pass_devectorize.run(run, &lowered);
}

const Pass pass_lower_kernels = {
    .name = "lower-kernels",
    .summary = "in a device module, settle ids and sub-groups, and devectorize past 16 lanes",
    .run = run_lower_kernels,
};
