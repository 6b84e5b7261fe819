#include "reference/slack.h"

#include <float.h>

enum {
    LIBM_ULPS = 2, /* for the functions that the oracle calls */
    MATH_ULPS = 4 + LIBM_ULPS
};

double slack_epsilon(Kind kind)
{
    return kind == KIND_F64   ? DBL_EPSILON
           : kind == KIND_F32 ? FLT_EPSILON
           : kind == KIND_F16 ? 0x1p-10
                              : 0x1p-7;
}

/* At least the distance between neighbouring floats of that magnitude. */
static double ulp(Kind kind, double magnitude)
{
    return slack_epsilon(kind) * fabs(magnitude) + scalar_to_double(kind, 1);
}

/* n terms, added in any order, lie within (n - 1) * weight * epsilon / 2 of their true sum. */
double slack_radius(Kind kind, Slack slack)
{
    if (slack.terms == 0 || !slack_exists(slack))
        return slack.inherited;
    return slack.inherited + (double)(slack.terms - 1) * ulp(kind, slack.weight + slack.inherited);
}

static Slack within(double radius)
{
    return isnan(radius) ? SLACK_UNKNOWN : (Slack){.inherited = radius};
}

static double real(Kind kind, const Value *value)
{
    return scalar_to_double(kind, value->bits);
}

/* One end of the interval that a value may lie in. */
static Scalar end_of(Kind kind, const Value *value, bool upper)
{
    double radius = slack_radius(kind, value->slack);
    return radius > 0 ? scalar_from_double(kind, real(kind, value) + (upper ? radius : -radius))
                      : value->bits;
}

static double distance(Kind kind, Scalar a, Scalar b)
{
    double x = scalar_to_double(kind, a);
    double y = scalar_to_double(kind, b);
    if (a == b || (isnan(x) && isnan(y)))
        return 0;
    if (!kind_is(kind, CLASS_FLOAT) || isnan(x) || isnan(y))
        return INFINITY;
    return fmax(fabs(x - y), DBL_TRUE_MIN); /* zeros of two signs differ a little */
}

static bool may_be_zero(Kind kind, const Value *value)
{
    return slack_exists(value->slack) &&
           fabs(real(kind, value)) <= slack_radius(kind, value->slack);
}

/* Between its poles an operation is monotone in each operand, so its extremes lie at the corners.
 */
static double spread(Op op, Kind kind, const Value *operands, Scalar result)
{
    if (op == OP_SIN || op == OP_COS)
        return slack_radius(kind, operands[0].slack) + ulp(kind, 1);
    if (op == OP_MOD || op == OP_FLOORMOD || (op == OP_POW && may_be_zero(kind, &operands[0])) ||
        (op_divides(op) && may_be_zero(kind, &operands[1])))
        return INFINITY;
    unsigned count = scalar_op_info((ScalarOp)op)->operands;
    double farthest = 0;
    for (unsigned corner = 0; corner < 1U << count; corner++) {
        Scalar ends[3], extreme;
        for (unsigned i = 0; i < count; i++)
            ends[i] = end_of(kind, &operands[i], corner >> i & 1);
        scalar_apply((ScalarOp)op, kind, ends, &extreme);
        farthest = fmax(farthest, distance(kind, extreme, result));
    }
    return farthest;
}

/* What rounding took from a tiny product may itself be too small for a double. */
static bool may_be_inexact(double a, double b, double product)
{
    bool is_tiny = a != 0 && b != 0 && fabs(product) < DBL_MIN / (DBL_EPSILON * DBL_EPSILON);
    return is_tiny || fma(a, b, -product) != 0;
}

/* What a back end may add of its own, even to exact operands. */
static double freedom(Op op, Kind kind, const Value *operands, double result, double spread,
                      FpMode fp)
{
    double a = real(kind, &operands[0]);
    double b = scalar_op_info((ScalarOp)op)->operands > 1 ? real(kind, &operands[1]) : 0;
    if (op == OP_MIN || op == OP_MAX) {
        bool signs_may_differ = operands[0].bits != operands[1].bits ||
                                may_be_zero(kind, &operands[0]) || may_be_zero(kind, &operands[1]);
        return a == b && signs_may_differ ? DBL_TRUE_MIN : 0;
    }
    /* These are 1, but libm gives NaN for a signalling NaN, and nothing fixes a NaN's bits. */
    if (op == OP_POW && ((isnan(a) && b == 0) || (a == 1 && isnan(b))))
        return INFINITY;
    if (op == OP_COPYSIGN)
        return isnan(b) ? 2 * fabs(a) : 0;
    if (op_is_transcendental(op) && isfinite(result) && (fp != FP_STRICT || spread > 0))
        return MATH_ULPS * ulp(kind, fabs(result) + spread);
    if (fp == FP_STRICT || !isfinite(a) || !isfinite(b))
        return 0;
    /* Fusing skips a product's rounding, which changes nothing if the product is exact. */
    bool may_round_otherwise = op == OP_MUL ? spread > 0 || may_be_inexact(a, b, result)
                                            : op == OP_DIV && fp == FP_FAST && b != 0;
    return may_round_otherwise ? ulp(kind, fabs(result) + spread) : 0;
}

static bool overflows(Kind kind, double magnitude)
{
    return !isfinite(scalar_to_double(kind, scalar_from_double(kind, magnitude)));
}

static Slack slack_of_sum(Kind kind, const Value *operands, double result, FpMode fp)
{
    Slack sum = {0};
    bool finite_terms = true;
    for (unsigned i = 0; i < 2; i++) {
        const Slack *slack = &operands[i].slack;
        double term = real(kind, &operands[i]);
        if (isnan(term))
            return (Slack){0};
        bool joins = slack->terms > 0 && fp != FP_STRICT;
        sum.inherited += joins ? slack->inherited : slack_radius(kind, *slack);
        sum.weight += joins ? slack->weight : isinf(term) ? 0 : fabs(term);
        sum.terms += joins ? slack->terms : 1;
        finite_terms &= !isinf(term);
    }
    bool may_overflow = (slack_exists(sum) || !finite_terms) &&
                        overflows(kind, sum.weight + slack_radius(kind, sum));
    if (may_overflow || sum.terms > UINT32_MAX)
        return SLACK_UNKNOWN;
    /* As a reducer, an accumulation may start from 0, which a sum of -0 alone does not survive. */
    if (fp != FP_STRICT && result == 0 && signbit(result))
        sum.inherited = fmax(sum.inherited, DBL_TRUE_MIN);
    /* An infinity is exact, until the finite terms could make one of their own. */
    return isfinite(result) ? sum : (Slack){.weight = sum.weight, .terms = 1};
}

/* In another order, some of the factors may overflow before the others shrink them, or underflow
 * before the others enlarge them. */
static Slack slack_of_product(Kind kind, const Value *operands, double result, Slack product)
{
    bool has_three_factors = false;
    for (unsigned i = 0; i < 2; i++) {
        const Slack *slack = &operands[i].slack;
        double factor = fabs(real(kind, &operands[i]));
        if (isnan(factor))
            return product;
        bool joins = slack->rise + slack->fall > 0;
        float order = joins || factor == 0 || isinf(factor) ? 0 : (float)log2(factor);
        product.rise += slack->rise + fmaxf(order, 0);
        product.fall += slack->fall + fmaxf(-order, 0);
        has_three_factors |= joins;
    }
    double least_normal = scalar_to_double(kind, 1) / slack_epsilon(kind);
    bool may_overflow = overflows(kind, exp2(product.rise + 1.0));
    bool may_underflow = exp2(-product.fall - 1.0) < least_normal;
    bool order_matters = (may_overflow && (product.fall > 0 || !isinf(result))) ||
                         (may_underflow && (product.rise > 0 || !isfinite(result)));
    return has_three_factors && order_matters ? SLACK_UNKNOWN : product;
}

static Slack slack_of_muladd(Kind kind, const Value *operands, double result, FpMode fp)
{
    Value terms[2] = {{0}, operands[2]};
    Scalar factors[] = {operands[0].bits, operands[1].bits};
    scalar_apply(SCALAR_MUL, kind, factors, &terms[0].bits);
    terms[0].slack = slack_of_operation(OP_MUL, kind, operands, terms[0].bits, FP_CONTRACT);
    return isinf(terms[0].slack.inherited) ? SLACK_UNKNOWN : slack_of_sum(kind, terms, result, fp);
}

Slack slack_of_operation(Op op, Kind kind, const Value *operands, Scalar result, FpMode fp)
{
    double radii = 0;
    for (unsigned i = 0; i < scalar_op_info((ScalarOp)op)->operands; i++)
        radii += slack_radius(kind, operands[i].slack);
    if (!kind_is(kind, CLASS_FLOAT) || isinf(radii))
        return within(radii);
    if (op_is_comparison(op)) {
        double gap = fabs(real(kind, &operands[0]) - real(kind, &operands[1]));
        return within(radii > 0 && gap <= radii ? INFINITY : 0);
    }
    double value = scalar_to_double(kind, result);
    if (op == OP_ADD || op == OP_SUB)
        return slack_of_sum(kind, operands, value, fp);
    if (op == OP_MULADD)
        return slack_of_muladd(kind, operands, value, fp);
    double inherited = radii > 0 ? spread(op, kind, operands, result) : 0;
    Slack slack = within(inherited + freedom(op, kind, operands, value, inherited, fp));
    return op == OP_MUL && fp != FP_STRICT ? slack_of_product(kind, operands, value, slack) : slack;
}

/* The bounds of OpenCL's full profile or of docs/math.md, in ulps; 0 for an operation that must be
 * exact. */
static unsigned device_ulps(Op op, Kind kind, unsigned leeway)
{
    if (op == OP_DIV || op == OP_SQRT)
        return (leeway & LEEWAY_DIVISION) && kind != KIND_F64 ? 3 : 0;
    if (!op_is_transcendental(op) || !(leeway & (LEEWAY_MATH | LEEWAY_NO_LIBM)))
        return 0;
    if (leeway & LEEWAY_NO_LIBM)
        return MATH_ULPS;
    return LIBM_ULPS + (op == OP_ERF || op == OP_POW ? 16 : op == OP_TANH ? 5 : 4);
}

Slack slack_with_leeway(Slack slack, Op op, Kind kind, Scalar result, unsigned leeway)
{
    unsigned ulps = kind_is(kind, CLASS_FLOAT) ? device_ulps(op, kind, leeway) : 0;
    if (ulps == 0 || !isfinite(scalar_to_double(kind, result)))
        return slack;
    /* Halves are computed in f32, so only their rounding can differ. */
    double radius = slack_radius(kind, slack);
    double magnitude = fabs(scalar_to_double(kind, result)) + radius;
    return within(radius + (kind_is_half(kind) ? 1 : ulps) * ulp(kind, magnitude));
}

Slack slack_of_cast(Kind to, Kind from, const Value *operand, Scalar result)
{
    if (!slack_exists(operand->slack))
        return (Slack){0};
    if (isinf(operand->slack.inherited) || (to == KIND_BOOL && may_be_zero(from, operand)))
        return SLACK_UNKNOWN;
    return within(fmax(distance(to, scalar_cast(to, from, end_of(from, operand, false)), result),
                       distance(to, scalar_cast(to, from, end_of(from, operand, true)), result)));
}
