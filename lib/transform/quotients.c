#include "transform/quotients.h"

static bool divides_by_steps(const Target *target, const Node *x)
{
    return target_is_cuda(target) && x->type.kind == KIND_F32;
}

/* c - a b, rounded once. */
static const Node *less_product(const Chain *chain, const Node *c, const Node *a, const Node *b)
{
    return ir_ternary(chain->ir, OP_FMA, ir_unary(chain->ir, OP_NEG, a), b, c);
}

/* A guess, to 4 bits, at a power of an f32: its bits are near to a multiple of its logarithm. */
static const Node *guess_from(Chain *chain, int64_t base, const Node *bits)
{
    const Node *rest = ir_binary(chain->ir, OP_SUB, ir_int(chain->ir, bits->type, base), bits);
    return chain_let(chain, "guess", ir_reinterpret(chain->ir, KIND_F32, rest));
}

/* a / b, from 17 bits of 1 / b. A zero keeps its sign. */
static const Node *quotient_from(Chain *chain, const Node *a, const Node *b, const Node *inverse)
{
    const Node *rough = chain_let(chain, "rough", ir_binary(chain->ir, OP_MUL, a, inverse));
    const Node *excess = ir_ternary(chain->ir, OP_FMA, rough, b, ir_unary(chain->ir, OP_NEG, a));
    return less_product(chain, rough, excess, inverse);
}

const Node *over_two_more(Chain *chain, const Target *target, const Node *a)
{
    if (!divides_by_steps(target, a))
        return ir_binary(chain->ir, OP_DIV, a, with_real(chain, OP_ADD, a, 2));
    const Node *b = chain_let(chain, "divisor", with_real(chain, OP_ADD, a, 2));
    const Node *y = guess_from(chain, 0x7EF311C7, bits_of(chain, b));
    for (int i = 0; i < 2; i++)
        y = chain_let(chain, "inverse",
                      ir_binary(chain->ir, OP_MUL, y,
                                less_product(chain, ir_real(chain->ir, a->type, 2), b, y)));
    return quotient_from(chain, a, b, y);
}

const Node *over_root(Chain *chain, const Target *target, const Node *a, const Node *b)
{
    if (!divides_by_steps(target, a))
        return ir_binary(chain->ir, OP_DIV, a, ir_unary(chain->ir, OP_SQRT, b));
    b = chain_let(chain, "square", b);
    const Node *half = chain_let(chain, "half", with_real(chain, OP_MUL, b, 0.5));
    const Node *y = guess_from(chain, 0x5F375A86, with_int(chain, OP_SHR, bits_of(chain, b), 1));
    for (int i = 0; i < 2; i++) {
        const Node *factor = less_product(chain, ir_real(chain->ir, a->type, 1.5), half,
                                          ir_binary(chain->ir, OP_MUL, y, y));
        y = chain_let(chain, "inverse", ir_binary(chain->ir, OP_MUL, y, factor));
    }
    const Node *rough = chain_let(chain, "rough", ir_binary(chain->ir, OP_MUL, b, y));
    const Node *root = less_product(chain, rough, less_product(chain, b, rough, rough),
                                    with_real(chain, OP_MUL, y, -0.5));
    return quotient_from(chain, a, chain_let(chain, "root", root), y);
}
