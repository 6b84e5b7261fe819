/* Expands exp, log, tanh, erf, sin, cos and pow on f32 and f64 vectors, to within 4 ulp. Nothing
 * here depends on whether `muladd` fuses: where a product must be exact, its factors are short.
 * docs/math.md has the methods and the measured errors. */
#include "transform/chain.h"
#include "transform/math_tables.h"
#include "transform/pass.h"
#include "transform/quotients.h"
#include "transform/remap.h"

#include <float.h>
#include <math.h>

typedef struct Format {
    const MathTable *table;
    int fraction_bits;
    int bias;
    double least_normal;
    double exp_least, exp_greatest; /* exp is 0 and infinite by here */
} Format;

static Format format_of(const Node *value)
{
    if (value->type.kind == KIND_F32)
        return (Format){&f32_table, 23, 127, FLT_MIN, -104, 89};
    return (Format){&f64_table, 52, 1023, DBL_MIN, -746, 710};
}

static const Node *like(const Chain *chain, const Node *model, double value)
{
    return ir_real(chain->ir, model->type, value);
}

static const Node *add(const Chain *chain, const Node *a, const Node *b)
{
    return ir_binary(chain->ir, OP_ADD, a, b);
}

static const Node *sub(const Chain *chain, const Node *a, const Node *b)
{
    return ir_binary(chain->ir, OP_SUB, a, b);
}

static const Node *mul(const Chain *chain, const Node *a, const Node *b)
{
    return ir_binary(chain->ir, OP_MUL, a, b);
}

static const Node *muladd(const Chain *chain, const Node *a, const Node *b, const Node *c)
{
    return ir_ternary(chain->ir, OP_MULADD, a, b, c);
}

/* `total + factor * x` */
static const Node *add_multiple(const Chain *chain, const Node *total, double factor, const Node *x)
{
    return muladd(chain, x, like(chain, x, factor), total);
}

static const Node *polynomial(const Chain *chain, const Series *series, const Node *x)
{
    const Node *total = like(chain, x, series->terms[series->count - 1]);
    for (unsigned i = series->count - 1; i-- > 0;)
        total = muladd(chain, total, x, like(chain, x, series->terms[i]));
    return total;
}

/* `1 + x * P(x)` */
static const Node *one_plus(const Chain *chain, const Series *series, const Node *x)
{
    return muladd(chain, polynomial(chain, series, x), x, like(chain, x, 1));
}

/* NaN stays NaN. */
static const Node *clamp(Chain *chain, const Node *x, double least, double greatest)
{
    const Node *capped = with_real(chain, OP_MIN, x, greatest);
    return chain_let(chain, "clamped", with_real(chain, OP_MAX, capped, least));
}

typedef struct Reduced {
    const Node *rest;     /* x - n * period, for the integer n nearest to x / period */
    const Node *quotient; /* bits, of which the low ones are those of n + offset */
} Reduced;

/* Adding a number whose last place is 1 rounds the quotient, and leaves it in the low bits. */
static Reduced reduce(Chain *chain, const Node *x, const Series *period, int offset)
{
    double shift = ldexp(1.5, format_of(x).fraction_bits) + offset;
    double inverse = 1 / (period->terms[0] + period->terms[1]);
    const Node *shifted =
        chain_let(chain, "shifted", add_multiple(chain, like(chain, x, shift), inverse, x));
    const Node *n = chain_let(chain, "n", with_real(chain, OP_SUB, shifted, shift));
    for (unsigned i = 0; i < period->count; i++)
        x = add_multiple(chain, x, -period->terms[i], n);
    const Node *rest = chain_let(chain, "r", x);
    return (Reduced){rest, chain_let(chain, "quotient", bits_of(chain, shifted))};
}

/* exp(x + tail), where any tail is small. 2^n comes as two factors, so that the last product
 * overflows or goes subnormal just as it should. */
static const Node *expand_exp(Chain *chain, const Node *x, const Node *tail)
{
    Format format = format_of(x);
    x = clamp(chain, x, format.exp_least, format.exp_greatest);
    Reduced reduced = reduce(chain, x, &format.table->ln2, 2 * format.bias);
    const Node *r = tail ? chain_let(chain, "r", add(chain, reduced.rest, tail)) : reduced.rest;
    const Node *half = with_int(chain, OP_SHR, reduced.quotient, 1);
    const Node *first =
        chain_let(chain, "half", with_int(chain, OP_SHL, half, format.fraction_bits));
    const Node *second =
        sub(chain, with_int(chain, OP_SHL, reduced.quotient, format.fraction_bits), first);
    const Node *scaled = mul(chain, one_plus(chain, &format.table->exp, r),
                             ir_reinterpret(chain->ir, x->type.kind, first));
    return mul(chain, scaled, ir_reinterpret(chain->ir, x->type.kind, second));
}

/* Where every result is a normal number, there is nothing to clamp, and n can simply be added to
 * the exponent. That gives the same bits, in two thirds of the instructions. */
static const Node *expand_exp_on_cpu(Chain *chain, const Target *target, const Node *x)
{
    Module *ir = chain->ir;
    Format format = format_of(x);
    Chain *quick = &(Chain){.ir = ir};
    Reduced reduced = reduce(quick, x, &format.table->ln2, 0);
    const Node *power = bits_of(quick, one_plus(quick, &format.table->exp, reduced.rest));
    const Node *bits =
        add(quick, power, with_int(quick, OP_SHL, reduced.quotient, format.fraction_bits));
    const Node *usual = chain_end(quick, ir_reinterpret(ir, x->type.kind, bits));

    Chain *careful = &(Chain){.ir = ir};
    const Node *general = chain_end(careful, expand_exp(careful, x, NULL));

    /* As integers, sizes keep their order, and NaN is above them all. */
    Kind kind = x->type.kind;
    const Node *sizes =
        ir_reinterpret(ir, kind == KIND_F32 ? KIND_I32 : KIND_I64, abs_of(chain, x));
    if (kind == KIND_F32)
        sizes = ir_fold_halves(ir, &chain->steps, OP_MAX, sizes, target->vector_bits / 32);
    const Node *is_tame =
        with_int(chain, OP_LT, sizes, (int64_t)scalar_from_double(kind, (format.bias - 2) * M_LN2));
    return ir_ternary(ir, OP_CHOOSE, ir_horizontal(ir, OP_REDUCE_ALL, is_tame), usual, general);
}

/* tanh |x| = q / (q + 2), where q = exp(2 |x|) - 1. It rounds to 1 well before 20. */
static const Node *expand_tanh(Chain *chain, const Target *target, const Node *x)
{
    Format format = format_of(x);
    const Node *capped = with_real(chain, OP_MIN, abs_of(chain, x), 20);
    const Node *twice = chain_let(chain, "twice", with_real(chain, OP_MUL, capped, 2));
    Reduced reduced = reduce(chain, twice, &format.table->ln2, format.bias);
    const Node *r = reduced.rest;
    const Node *exponent = with_int(chain, OP_SHL, reduced.quotient, format.fraction_bits);
    const Node *scale =
        chain_let(chain, "scale", ir_reinterpret(chain->ir, x->type.kind, exponent));
    const Node *small =
        muladd(chain, polynomial(chain, &format.table->expm1, r), mul(chain, r, r), r);
    const Node *q =
        chain_let(chain, "q", muladd(chain, small, scale, with_real(chain, OP_SUB, scale, 1)));
    return ir_binary(chain->ir, OP_COPYSIGN, over_two_more(chain, target, q), x);
}

/* erf x = u / sqrt(1 + u^2). As u grows its error matters less, so one polynomial serves all x. */
static const Node *expand_erf(Chain *chain, const Target *target, const Node *x)
{
    const MathTable *table = format_of(x).table;
    x = clamp(chain, x, -table->erf_end, table->erf_end);
    const Node *z = chain_let(chain, "z", mul(chain, x, x));
    const Node *u = chain_let(chain, "u", muladd(chain, polynomial(chain, &table->erf, z), x, x));
    return over_root(chain, target, u, muladd(chain, u, u, like(chain, u, 1)));
}

/* `phase` is 0 for sin and 1 for cos, in quarter turns. The reduction is in f64 for both types,
 * and its products are exact while n has 20 bits. A vector with a greater lane goes to libm. */
static const Node *expand_wave(Module *ir, Op op, const Node *x, int phase)
{
    Chain *chain = &(Chain){.ir = ir};
    Kind kind = x->type.kind;
    const MathTable *table = format_of(x).table;
    const Node *wide = chain_let(chain, "wide", ir_cast(ir, KIND_F64, x));
    Reduced reduced = reduce(chain, wide, &table->half_pi, phase);
    const Node *r = chain_let(chain, "r", ir_cast(ir, kind, reduced.rest));
    const Node *z = chain_let(chain, "z", mul(chain, r, r));
    const Node *quadrant =
        chain_let(chain, "quadrant", ir_cast(ir, kind_unsigned(kind), reduced.quotient));
    const Node *even = with_int(chain, OP_EQ, with_int(chain, OP_BIT_AND, quadrant, 1), 0);
    const Node *value = pick(chain, even, mul(chain, r, one_plus(chain, &table->sin, z)),
                             one_plus(chain, &table->cos, z));
    const Node *sign =
        with_int(chain, OP_SHL, with_int(chain, OP_BIT_AND, quadrant, 2), kind_bits(kind) - 2);
    value = ir_reinterpret(ir, kind, ir_binary(ir, OP_BIT_XOR, bits_of(chain, value), sign));
    const Node *huge = with_real(chain, OP_GT, abs_of(chain, x), 0x1p20);
    return ir_ternary(ir, OP_CHOOSE, ir_horizontal(ir, OP_REDUCE_ANY, huge), ir_unary(ir, op, x),
                      chain_end(chain, value));
}

/* A positive x as 2^k * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
typedef struct Split {
    const Node *k;
    const Node *f;
    const Node *s; /* f / (2 + f), so that log(1 + f) = 2 atanh(s) */
} Split;

static Split split_exponent(Chain *chain, const Node *x)
{
    Module *ir = chain->ir;
    Kind kind = x->type.kind;
    Format format = format_of(x);
    int64_t one = (int64_t)scalar_from_double(kind, 1);
    int64_t least = (int64_t)scalar_from_double(kind, M_SQRT1_2);
    const Node *tiny = chain_let(chain, "tiny", with_real(chain, OP_LT, x, format.least_normal));
    const Node *normal = pick(chain, tiny, with_real(chain, OP_MUL, x, 0x1p64), x);
    const Node *bits =
        chain_let(chain, "bits", with_int(chain, OP_ADD, bits_of(chain, normal), one - least));
    /* Most CPUs convert vectors of 32-bit integers only. */
    const Node *biased = ir_cast(ir, KIND_I32, with_int(chain, OP_SHR, bits, format.fraction_bits));
    const Node *bias =
        pick(chain, tiny, like(chain, x, format.bias + 64), like(chain, x, format.bias));
    const Node *fraction =
        with_int(chain, OP_BIT_AND, bits, (INT64_C(1) << format.fraction_bits) - 1);
    const Node *near_one = ir_reinterpret(ir, kind, with_int(chain, OP_ADD, fraction, least));
    const Node *k = chain_let(chain, "k", sub(chain, ir_cast(ir, kind, biased), bias));
    const Node *f = chain_let(chain, "f", with_real(chain, OP_SUB, near_one, 1));
    const Node *s = chain_let(chain, "s", ir_binary(ir, OP_DIV, f, with_real(chain, OP_ADD, f, 2)));
    return (Split){k, f, s};
}

/* `value` where x is positive and finite, and log x where x is zero, infinite or NaN. */
static const Node *with_log_ends(const Chain *chain, const Node *x, const Node *value)
{
    value = pick(chain, with_real(chain, OP_LT, x, INFINITY), value, x);
    return pick(chain, with_real(chain, OP_EQ, x, 0), like(chain, x, -INFINITY), value);
}

/* Since 2 s = f - s f, the rounding of s only touches the smaller terms. */
static const Node *log_of_nonnegative(Chain *chain, const Node *x)
{
    Split split = split_exponent(chain, x);
    const Node *z = chain_let(chain, "z", mul(chain, split.s, split.s));
    const Node *inner = muladd(chain, polynomial(chain, &format_of(x).table->log, z), z,
                               ir_unary(chain->ir, OP_NEG, split.f));
    const Node *small = muladd(chain, inner, split.s, split.f);
    return with_log_ends(chain, x, add_multiple(chain, small, M_LN2, split.k));
}

static const Node *expand_log(Chain *chain, const Node *x)
{
    const Node *value = log_of_nonnegative(chain, x);
    return pick(chain, with_real(chain, OP_LT, x, 0), like(chain, x, NAN), value);
}

/* An f64 cut to its leading bits, so that products with it are exact. */
static const Node *leading(Chain *chain, const char *name, const Node *x, int bits)
{
    const Node *kept = with_int(chain, OP_BIT_AND, bits_of(chain, x), -(INT64_C(1) << (53 - bits)));
    return chain_let(chain, name, ir_reinterpret(chain->ir, KIND_F64, kept));
}

typedef struct Pair {
    const Node *high;
    const Node *low;
} Pair;

/* s as 17 bits, whose cube is exact, and the rest of the division. */
static Pair refine_quotient(Chain *chain, Split split)
{
    const Node *high = leading(chain, "s_high", split.s, 17);
    const Node *f_high = leading(chain, "f_high", split.f, 17);
    const Node *rest = sub(chain, add_multiple(chain, split.f, -2, high), mul(chain, high, f_high));
    rest = sub(chain, rest, mul(chain, high, sub(chain, split.f, f_high)));
    const Node *low = ir_binary(chain->ir, OP_DIV, rest, with_real(chain, OP_ADD, split.f, 2));
    return (Pair){high, chain_let(chain, "s_low", low)};
}

/* log x of a positive f64, to about 63 bits, of which the high part has 26. */
static Pair fine_log(Chain *chain, const Node *x)
{
    Split split = split_exponent(chain, x);
    Pair s = refine_quotient(chain, split);
    const Node *whole = chain_let(chain, "s", add(chain, s.high, s.low));
    const Node *z = chain_let(chain, "z", mul(chain, whole, whole));
    const Node *cube = chain_let(chain, "cube", mul(chain, mul(chain, s.high, s.high), s.high));
    const Node *cubic = leading(chain, "cubic", with_real(chain, OP_MUL, cube, 2.0 / 3), 17);
    /* s^3 - high^3 = low * (s^2 + s high + high^2) */
    const Node *slope = muladd(chain, add(chain, whole, s.high), s.high, z);
    const Node *cube_rest = muladd(chain, slope, s.low, add_multiple(chain, cube, -1.5, cubic));
    const Node *small = add_multiple(chain, with_real(chain, OP_MUL, s.low, 2), 2.0 / 3, cube_rest);
    small = add_multiple(chain, small, f64_table.ln2.terms[1], split.k);
    const Node *fifth = mul(chain, mul(chain, z, z), whole);
    small = chain_let(chain, "small",
                      muladd(chain, polynomial(chain, &f64_table.fine_log, z), fifth, small));

    const Node *large =
        chain_let(chain, "large", with_real(chain, OP_MUL, split.k, f64_table.ln2.terms[0]));
    const Node *sum = add(chain, add(chain, add_multiple(chain, large, 2, s.high), cubic), small);
    const Node *high = leading(chain, "log_high", sum, 26);
    const Node *rest = add(chain, add_multiple(chain, sub(chain, large, high), 2, s.high), cubic);
    return (Pair){high, add(chain, rest, small)};
}

/* exp(y log x) for x >= 0. The product needs 10 more bits than the result. */
static const Node *power_of_nonnegative(Chain *chain, const Node *x, const Node *y)
{
    Module *ir = chain->ir;
    if (x->type.kind == KIND_F32) {
        const Node *wide = chain_let(chain, "wide", ir_cast(ir, KIND_F64, x));
        const Node *product = mul(chain, log_of_nonnegative(chain, wide), ir_cast(ir, KIND_F64, y));
        return ir_cast(ir, KIND_F32, expand_exp(chain, product, NULL));
    }
    Pair log = fine_log(chain, x);
    const Node *y_high = leading(chain, "y_high", y, 26);
    const Node *rough = chain_let(chain, "rough", mul(chain, y, with_log_ends(chain, x, log.high)));
    const Node *in_range =
        chain_let(chain, "in_range", with_real(chain, OP_LT, abs_of(chain, rough), 1000));
    const Node *tail = muladd(chain, y, log.low, mul(chain, sub(chain, y, y_high), log.high));
    return expand_exp(chain, pick(chain, in_range, mul(chain, y_high, log.high), rough),
                      pick(chain, in_range, tail, like(chain, x, 0)));
}

static const Node *is_integer(const Chain *chain, const Node *x)
{
    return ir_binary(chain->ir, OP_EQ, ir_unary(chain->ir, OP_TRUNC, x), x);
}

static const Node *expand_pow(Chain *chain, const Node *x, const Node *y)
{
    Module *ir = chain->ir;
    const Node *base = chain_let(chain, "base", abs_of(chain, x));
    const Node *magnitude = chain_let(chain, "magnitude", power_of_nonnegative(chain, base, y));
    const Node *half = chain_let(chain, "half", with_real(chain, OP_MUL, y, 0.5));
    const Node *whole_power =
        pick(chain, is_integer(chain, half), magnitude, ir_binary(ir, OP_COPYSIGN, magnitude, x));
    const Node *undefined = ir_binary(ir, OP_BIT_AND, with_real(chain, OP_LT, x, 0),
                                      with_real(chain, OP_GT, x, -INFINITY));
    const Node *value = pick(chain, is_integer(chain, y), whole_power,
                             pick(chain, undefined, like(chain, x, NAN), magnitude));
    /* C makes these 1, though y log |x| is NaN: x^0, 1^y, and -1 to an infinite power. */
    const Node *unit = pick(chain, with_real(chain, OP_EQ, abs_of(chain, y), INFINITY), base, x);
    const Node *is_one =
        ir_binary(ir, OP_BIT_OR, with_real(chain, OP_EQ, y, 0), with_real(chain, OP_EQ, unit, 1));
    return pick(chain, is_one, like(chain, x, 1), value);
}

/* Powers that take at most three roundings. Gives NULL for any other. */
static const Node *short_power(Module *ir, const Node *x, const Node *exponent)
{
    if (exponent->op == OP_BROADCAST)
        exponent = exponent->args[0];
    if (exponent->op != OP_CONST)
        return NULL;
    double y = scalar_to_double(exponent->type.kind, exponent->value);
    if (y != 0.5 && (y != trunc(y) || y < -2 || y == 0 || y > 4))
        return NULL;
    Chain *chain = &(Chain){.ir = ir};
    x = chain_let(chain, "base", y < 0 ? ir_binary(ir, OP_DIV, like(chain, x, 1), x) : x);
    const Node *power = x;
    for (int i = 1; i < fabs(y); i++)
        power = mul(chain, power, x);
    if (y == 0.5) {
        const Node *root =
            pick(chain, with_real(chain, OP_EQ, x, -INFINITY), x, ir_unary(ir, OP_SQRT, x));
        power = abs_of(chain, root);
    }
    return chain_end(chain, power);
}

static const Node *expand_operator(Chain *chain, const Target *target, const Node *node)
{
    const Node *x = chain_let(chain, "x", node->args[0]);
    switch (node->op) {
    case OP_EXP:
        return target->kind == TARGET_CPU ? expand_exp_on_cpu(chain, target, x)
                                          : expand_exp(chain, x, NULL);
    case OP_LOG:
        return expand_log(chain, x);
    case OP_TANH:
        return expand_tanh(chain, target, x);
    case OP_ERF:
        return expand_erf(chain, target, x);
    case OP_POW:
        return expand_pow(chain, x, chain_let(chain, "y", node->args[1]));
    default:
        return expand_wave(chain->ir, node->op, x, node->op == OP_COS);
    }
}

/* --fp=fast may regroup sums and products, which would undo the care taken here. It leaves a
 * `muladd` as it is. */
static const Node *as_muladd(void *context, const Node *node)
{
    const Chain *chain = context;
    bool regroups = node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL;
    if (!regroups || !kind_is(node->type.kind, CLASS_FLOAT))
        return node;
    if (node->op == OP_MUL)
        return muladd(chain, node->args[0], node->args[1], like(chain, node, -0.0));
    return add_multiple(chain, node->args[0], node->op == OP_ADD ? 1 : -1, node->args[1]);
}

typedef struct Expander {
    const PassRun *run;
    bool is_esimd;
} Expander;

static bool expands(const Expander *expander, const Node *node)
{
    const Target *target = expander->run->target;
    if (target->kind != TARGET_GPU)
        return type_is_vector(node->type);
    if (target_is_cuda(target)) /* it has no library */
        return true;
    /* A GPU's library is as fast, but OpenCL lets these two be more than 4 ulp out. That of ESIMD
     * code lacks them, and takes a vector lane by lane; but the rest here would need f64. */
    if (node->op == OP_TANH || node->op == OP_ERF)
        return true;
    return expander->is_esimd && type_is_vector(node->type) &&
           (node->op == OP_EXP || node->op == OP_LOG);
}

/* Most CPUs convert 64-bit lanes one by one, but the loop counters that are cast are mostly
 * small. */
static const Node *convert_ramp(Module *ir, const Node *cast)
{
    const Node *ramp = cast->args[0];
    int64_t stride;
    if (ramp->op != OP_RAMP || ramp->type.kind != KIND_INDEX ||
        !kind_is(cast->type.kind, CLASS_FLOAT) || !node_is_int(ramp->args[1], &stride) ||
        stride != (int16_t)stride)
        return cast;
    Chain *chain = &(Chain){.ir = ir};
    const Node *base = chain_let(chain, "base", ramp->args[0]);
    const Node *is_small = ir_binary(ir, OP_LT, ir_cast(ir, KIND_U64, base),
                                     ir_int(ir, type_scalar(KIND_U64), 1 << 30));
    const Node *narrow = ir_ramp(ir, ir_cast(ir, KIND_I32, base),
                                 ir_int(ir, type_scalar(KIND_I32), stride), ramp->type.lanes);
    const Node *general = ir_with_arg(ir, cast, 0, ir_with_arg(ir, ramp, 0, base));
    return chain_end(
        chain, ir_ternary(ir, OP_CHOOSE, is_small, ir_cast(ir, cast->type.kind, narrow), general));
}

static const Node *expand(void *context, const Node *node)
{
    const Expander *expander = context;
    const PassRun *run = expander->run;
    Module *ir = run->ir;
    if (node->op == OP_CAST && run->target->kind == TARGET_CPU)
        return convert_ramp(ir, node);
    if (!op_is_transcendental(node->op) || kind_is_half(node->type.kind))
        return node;
    const Node *shorter = node->op == OP_POW ? short_power(ir, node->args[0], node->args[1]) : NULL;
    if (shorter || !expands(expander, node))
        return shorter ? shorter : node;
    Chain chain = {.ir = ir};
    node = chain_end(&chain, expand_operator(&chain, run->target, node));
    return run->target->fp == FP_FAST ? rewrite_upward(ir, node, as_muladd, &chain) : node;
}

static const Node *expand_math(const PassRun *run, const Function *function)
{
    Expander expander = {run, function->is_esimd && run->target->kind == TARGET_GPU};
    if (run->target->fp == FP_STRICT && !expander.is_esimd && !target_is_cuda(run->target))
        return function->body;
    return rewrite_upward(run->ir, remap_kernel(run, function), expand, &expander);
}

const Pass pass_expand_math = {
    .name = "expand-math",
    .summary = "expand exp, log, tanh, erf, sin, cos and pow on vectors, to within 4 ulp",
    .run = expand_math,
};
