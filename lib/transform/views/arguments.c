/* Works out the views that a call passes, and checks them as any argument is checked. */
#include "transform/views/views.h"

#include "ir/arith.h"
#include "ir/view.h"
#include "transform/bind_call.h"
#include "transform/fold.h"
#include "transform/overflow.h"

typedef struct Binder {
    Module *ir;
    const Scope *scope;
    NodeList *out;
} Binder;

typedef struct Argument {
    const Node *shape;  /* a declaration, which for a view is of a buffer that does not exist */
    const Node *offset; /* of its first element, in the buffer that the call names */
    Window *window;
} Argument;

static const Node *shape_like(Module *ir, const Node *view, size_t count, const Node *const *args)
{
    const Var *named = view_buffer(view);
    const Var *buffer = ir_buffer(ir, named->name, named->type.kind, named->role, view_rank(view));
    return ir_param(ir, buffer, count, args);
}

static const Node *at_most(Module *ir, const Node *a, const Node *b)
{
    return ir_binary(ir, OP_LE, a, b);
}

static void check_cut(const Binder *binder, const Node *slice, unsigned d, const Node *start,
                      const Node *end, const Node *extent)
{
    Module *ir = binder->ir;
    const char *name = view_buffer(slice)->name;
    Cut cut = slice_cut(slice, d);
    const Node *holds = at_most(ir, ir_index(ir, 0), start);
    if (cut.is_point) {
        holds = logic_and(ir, holds, ir_binary(ir, OP_LT, start, extent));
        const char *message = arena_printf(ir->arena, BAD_POINT, d, name);
        ir_emit(ir, binder->out, ir_assert(ir, holds, message, NODES(start, extent)));
    } else if (cut.start || cut.end) {
        holds =
            logic_and(ir, logic_and(ir, holds, at_most(ir, start, end)), at_most(ir, end, extent));
        const char *message = arena_printf(ir->arena, BAD_INTERVAL, d, name);
        ir_emit(ir, binder->out, ir_assert(ir, holds, message, NODES(start, end, extent)));
    }
}

static void take_slice(const Binder *binder, const Node *slice, Argument *argument)
{
    Module *ir = binder->ir;
    const Node *whole = argument->shape;
    const Node *layout[2 * MAX_RANK];
    unsigned rank = view_rank(slice);
    for (unsigned d = 0, kept = 0; d < whole->var->rank; d++) {
        Cut cut = slice_cut(slice, d);
        const Node *start = cut.start ? slice->args[cut.start] : ir_index(ir, 0);
        const Node *end = cut.end ? slice->args[cut.end] : whole->args[d];
        const Node *stride = ir_stride(ir, whole, d);
        check_cut(binder, slice, d, start, end, whole->args[d]);
        argument->offset = index_add(ir, argument->offset, index_mul(ir, start, stride));
        if (!cut.is_point) {
            layout[kept] = fold_tree(ir, index_sub(ir, end, start));
            layout[rank + kept++] = fold_tree(ir, stride);
        }
    }
    window_slice(ir, argument->window, slice);
    argument->shape = shape_like(ir, slice, 2 * (size_t)rank, layout);
}

static const Node *is_contiguous(Module *ir, const Node *shape, const Node *count)
{
    const Node *holds = ir_bool(ir, true);
    unsigned rank = shape->var->rank;
    for (unsigned d = 0; d < rank && declaration_has_strides(shape); d++) {
        const Node *compact = index_product(ir, rank - d - 1, shape->args + d + 1);
        holds = logic_and(ir, holds,
                          logic_or(ir, at_most(ir, shape->args[d], ir_index(ir, 1)),
                                   ir_binary(ir, OP_EQ, ir_stride(ir, shape, d), compact)));
    }
    return logic_or(ir, holds, ir_binary(ir, OP_EQ, count, ir_index(ir, 0)));
}

/* A product that overflows could come out equal. */
static const Node *holds_as_many(Module *ir, const Node *reshape, const Node *count)
{
    const Node *product = index_product(ir, reshape->count - 1, reshape->args + 1);
    return logic_and(ir, product_fits(ir, reshape->count - 1, reshape->args + 1),
                     ir_binary(ir, OP_EQ, product, count));
}

static void take_reshape(const Binder *binder, const Node *reshape, Argument *argument)
{
    Module *ir = binder->ir;
    const Node *shape = argument->shape;
    const char *name = shape->var->name;
    const Node *count = index_product(ir, shape->var->rank, shape->args);
    ir_emit(ir, binder->out,
            ir_assert(ir, is_contiguous(ir, shape, count),
                      arena_printf(ir->arena, SCATTERED_RESHAPE, name), 0, NULL));
    for (size_t i = 1; i < reshape->count; i++)
        ir_emit(ir, binder->out,
                ir_assert(ir, at_most(ir, ir_index(ir, 0), reshape->args[i]),
                          arena_printf(ir->arena, NEGATIVE_RESHAPE, name),
                          NODES(reshape->args[i])));
    ir_emit(ir, binder->out,
            ir_assert(ir, holds_as_many(ir, reshape, count),
                      arena_printf(ir->arena, UNEQUAL_RESHAPE, name), NODES(count)));
    window_reshape(ir, argument->window, shape, reshape);
    argument->shape = shape_like(ir, reshape, reshape->count - 1, reshape->args + 1);
}

static void take_argument(const Binder *binder, const Node *view, Argument *argument)
{
    Module *ir = binder->ir;
    if (view->op == OP_BUFFER) {
        const Window *window = map_get(&binder->scope->windows, view->var);
        argument->shape = map_get(&binder->scope->shapes, view->var);
        argument->offset = ir_index(ir, 0);
        *argument->window = window ? *window : window_of(ir, argument->shape);
        return;
    }
    take_argument(binder, view->args[0], argument);
    ir->span = view->span;
    for (size_t i = 1; i < view->count; i++)
        view = ir_with_arg(ir, view, i,
                           ir_bind(ir, binder->out, "bound", fold_tree(ir, view->args[i])));
    (view->op == OP_SLICE ? take_slice : take_reshape)(binder, view, argument);
}

/* As for a host's arguments, each counts from its lowest address to its highest. */
static const Node *are_apart(Module *ir, const Argument *const pair[2])
{
    const Node *holds = ir_bool(ir, false);
    Offsets reach[2];
    for (size_t i = 0; i < 2; i++) {
        reach[i] = shape_offsets(ir, pair[i]->shape);
        reach[i].first = index_add(ir, pair[i]->offset, reach[i].first);
        holds = logic_or(ir, holds, ir_binary(ir, OP_EQ, reach[i].count, ir_index(ir, 0)));
    }
    for (size_t i = 0; i < 2; i++)
        holds = logic_or(
            ir, holds,
            at_most(ir, index_add(ir, reach[i].first, reach[i].count), reach[1 - i].first));
    return holds;
}

static void check_overlaps(const Binder *binder, const Node *call, const Argument *arguments)
{
    Module *ir = binder->ir;
    const Node *const *params = call->callee->params.items;
    for (size_t later = 0; later < call->callee->params.count; later++) {
        for (size_t i = 0; i < later && arguments[later].shape; i++) {
            if (view_buffer(call->args[i]) != view_buffer(call->args[later]) ||
                !(var_is_writable(params[i]->var) || var_is_writable(params[later]->var)))
                continue;
            const char *message = arena_printf(ir->arena, ARGUMENTS_OVERLAP, params[i]->var->name,
                                               params[later]->var->name, call->callee->name);
            const Node *holds =
                are_apart(ir, (const Argument *[]){&arguments[i], &arguments[later]});
            ir_emit(ir, binder->out, ir_assert(ir, holds, message, 0, NULL));
        }
    }
}

const Window *bind_views(Module *ir, const Scope *scope, const Node *call, NodeList *out,
                         Map *values)
{
    Binder binder = {ir, scope, out};
    size_t count = call->count - (call->op == OP_LAUNCH);
    Window *windows = ARENA_NEW(ir->arena, Window, count);
    Argument *arguments = ARENA_NEW(ir->arena, Argument, count);
    const Node **args = arena_copy(ir->arena, call->args, count, sizeof(Node *));
    Map shapes = {0};
    for (size_t i = 0; i < count; i++) {
        /* A `let` would put a vector under the mask of any condition around the call. */
        if (type_is_vector(args[i]->type))
            args[i] = ir_index(ir, 0);
        if (!view_buffer(args[i]))
            continue;
        arguments[i].window = &windows[i];
        take_argument(&binder, args[i], &arguments[i]);
        args[i] = ir_ref(ir, arguments[i].shape->var);
        map_put(ir->arena, &shapes, args[i]->var, arguments[i].shape);
    }
    bind_call(ir, &shapes, ir_with_args(ir, call, count, args), out, values);
    check_overlaps(&binder, call, arguments);
    return windows;
}
