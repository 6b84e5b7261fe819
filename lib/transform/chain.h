/* Shorthand for passes that replace one operator with a formula: a chain of named steps, which
 * ends up as nested `let` expressions.
 *
 * C leaves the order of a call's arguments open, so whatever adds a step must not be an argument
 * beside another that does. */
#ifndef TIRC_TRANSFORM_CHAIN_H
#define TIRC_TRANSFORM_CHAIN_H

#include "ir/build.h"

/* Start one as `Chain chain = {.ir = ir}`. */
typedef struct Chain {
    Module *ir;
    NodeList steps;
} Chain;

/* Adds a step. What it returns may be used many times. */
static inline const Node *chain_let(Chain *chain, const char *name, const Node *value)
{
    return ir_bind(chain->ir, &chain->steps, name, value);
}

static inline const Node *chain_end(const Chain *chain, const Node *result)
{
    return ir_after_lets(chain->ir, &chain->steps, result);
}

/* A shape may not hold a `let` expression, so an `alloc` that gained one gets named dimensions. */
static inline const Node *name_dimensions(Module *ir, const Node *alloc)
{
    if (!node_has(alloc, EFFECT_NESTS))
        return alloc;
    NodeList statements = {0};
    for (size_t i = 0; i < alloc->count; i++)
        alloc = ir_with_arg(ir, alloc, i, ir_bind(ir, &statements, "extent", alloc->args[i]));
    ir_emit(ir, &statements, alloc);
    return ir_block_of(ir, &statements);
}

/* `a op b`, where b is a constant of a's type. */
static inline const Node *with_int(const Chain *chain, Op op, const Node *a, int64_t b)
{
    return ir_binary(chain->ir, op, a, ir_int(chain->ir, a->type, b));
}

static inline const Node *with_real(const Chain *chain, Op op, const Node *a, double b)
{
    return ir_binary(chain->ir, op, a, ir_real(chain->ir, a->type, b));
}

static inline const Node *bits_of(const Chain *chain, const Node *value)
{
    return ir_reinterpret(chain->ir, kind_unsigned(value->type.kind), value);
}

static inline const Node *abs_of(const Chain *chain, const Node *value)
{
    return ir_unary(chain->ir, OP_ABS, value);
}

static inline const Node *pick(const Chain *chain, const Node *condition, const Node *then,
                               const Node *otherwise)
{
    return ir_ternary(chain->ir, OP_SELECT, condition, then, otherwise);
}

#endif
