#include "transform/bind_call.h"

#include "ir/arith.h"

typedef struct Binder {
    Module *ir;
    const Map *shapes;
    const Node *call;
    NodeList *out;
    Map *values;
} Binder;

const Node *statement_call(const Node *statement)
{
    bool calls = (statement->op == OP_LET || statement->op == OP_EVALUATE) &&
                 statement->args[0]->op == OP_CALL;
    return calls ? statement->args[0] : NULL;
}

static const Node *actual_shape(const Binder *binder, size_t position)
{
    const Node *argument = binder->call->args[position];
    return argument->op == OP_BUFFER ? map_get(binder->shapes, argument->var) : NULL;
}

static const Node *is_filled(Module *ir, const Node *shape)
{
    return index_all_positive(ir, shape->var->rank, shape->args);
}

static const Node *stride_matters(Module *ir, const Node *shape, unsigned dimension)
{
    const Node *is_long = ir_binary(ir, OP_GT, shape->args[dimension], ir_index(ir, 1));
    return shape->var->rank == 1 ? is_long : logic_and(ir, is_long, is_filled(ir, shape));
}

static bool names(const Node *node, const Var *var)
{
    return node->op == OP_VAR && node->var == var;
}

/* The first dimension that the size names; else the first such stride that matters. */
static const Node *find_size(const Binder *binder, const Var *size)
{
    Module *ir = binder->ir;
    const NodeList *params = &binder->call->callee->params;
    for (size_t i = 0; i < params->count; i++)
        for (unsigned d = 0; d < params->items[i]->var->rank; d++)
            if (names(params->items[i]->args[d], size))
                return actual_shape(binder, i)->args[d];
    const Node *value = NULL;
    for (size_t i = params->count; i-- > 0;) {
        const Node *param = params->items[i];
        for (unsigned d = param->count - param->var->rank; d-- > 0;) {
            if (!names(param->args[param->var->rank + d], size))
                continue;
            const Node *stride = ir_stride(ir, actual_shape(binder, i), d);
            value = value
                        ? ir_ternary(ir, OP_CHOOSE, stride_matters(ir, actual_shape(binder, i), d),
                                     stride, value)
                        : stride;
        }
    }
    return value;
}

static void require_equal(const Binder *binder, const Node *wanted, const Node *actual,
                          const Node *matters, const char *message)
{
    Module *ir = binder->ir;
    if (node_equal(wanted, actual))
        return;
    const Node *holds = logic_or(ir, logic_not(ir, matters), ir_binary(ir, OP_EQ, wanted, actual));
    ir_emit(ir, binder->out, ir_assert(ir, holds, message, NODES(wanted, actual)));
}

static void check_shape(const Binder *binder, size_t position)
{
    Module *ir = binder->ir;
    const Function *callee = binder->call->callee;
    const Node *param = callee->params.items[position];
    const Node *actual = actual_shape(binder, position);
    const char *format = "argument '%s' of @%s: expected %s %u to be {}, but it is {}";
    for (unsigned d = 0; d < param->var->rank; d++)
        require_equal(
            binder, ir_clone(ir, param->args[d], binder->values), actual->args[d],
            ir_bool(ir, true),
            arena_printf(ir->arena, format, param->var->name, callee->name, "dimension", d));
    if (!declaration_has_strides(param) && !declaration_has_strides(actual))
        return;
    for (unsigned d = 0; d < param->var->rank; d++)
        require_equal(binder, ir_clone(ir, ir_stride(ir, param, d), binder->values),
                      ir_stride(ir, actual, d), stride_matters(ir, actual, d),
                      arena_printf(ir->arena, format, param->var->name, callee->name, "stride", d));
}

/* Two different buffers of the caller are apart already if either can be written. */
static void check_overlap(const Binder *binder, size_t position)
{
    Module *ir = binder->ir;
    const Node *call = binder->call;
    const Var *later = call->callee->params.items[position]->var;
    for (size_t i = 0; i < position; i++) {
        const Var *earlier = call->callee->params.items[i]->var;
        if (!node_equal(call->args[i], call->args[position]) ||
            !(var_is_writable(earlier) || var_is_writable(later)))
            continue;
        const char *message = arena_printf(ir->arena, ARGUMENTS_OVERLAP, earlier->name, later->name,
                                           call->callee->name);
        ir_emit(
            ir, binder->out,
            ir_assert(ir, logic_not(ir, is_filled(ir, actual_shape(binder, i))), message, 0, NULL));
    }
}

void bind_call(Module *ir, const Map *shapes, const Node *call, NodeList *out, Map *values)
{
    Binder binder = {ir, shapes, call, out, values};
    const Function *callee = call->callee;
    size_t count = callee->params.count;
    ir->span = call->span;
    for (size_t i = 0; i < count + callee->sizes.count; i++) {
        const Var *var = i < count ? callee->params.items[i]->var : callee->sizes.items[i - count];
        const Node *value = i < call->count ? call->args[i] : find_size(&binder, var);
        map_put(ir->arena, values, var, ir_bind(ir, out, var->name, value));
    }
    for (size_t i = 0; i < count; i++) {
        if (call->args[i]->op == OP_BUFFER) {
            check_shape(&binder, i);
            check_overlap(&binder, i);
        }
    }
}
