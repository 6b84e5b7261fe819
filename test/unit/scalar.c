/* Casts, halves and literals, against values worked out by hand or by search. */
#include "unit.h"

#include "scalar/literal.h"

#include <math.h>

#define EACH_CASE(item, cases)                                                  \
    for (const __typeof__((cases)[0]) *item = (cases); /* NOLINT(bugprone-*) */ \
         (item) < (cases) + sizeof(cases) / sizeof((cases)[0]); (item)++)

static Scalar parsed(Kind kind, const char *text)
{
    Scalar value = 0;
    ck_assert_msg(literal_parse(kind, text, &value) == LITERAL_OK, "cannot read %s", text);
    return value;
}

START_TEST(casts_truncate_saturate_and_round_once)
{
    static const struct {
        Kind from, to;
        const char *value, *result;
    } cases[] = {
        {KIND_U8, KIND_I32, "200", "200"},
        {KIND_I8, KIND_U32, "-1", "4294967295"},
        {KIND_I32, KIND_I8, "384", "-128"},
        {KIND_I32, KIND_BOOL, "256", "true"},
        {KIND_BOOL, KIND_F16, "true", "1.0"},
        {KIND_F32, KIND_BOOL, "nan", "true"},
        {KIND_F32, KIND_BOOL, "-0.0", "false"},
        {KIND_F32, KIND_I32, "-2.9", "-2"},
        {KIND_F32, KIND_I32, "nan", "0"},
        {KIND_F32, KIND_I32, "2147483648", "2147483647"},
        {KIND_F64, KIND_I64, "9223372036854775808", "9223372036854775807"},
        {KIND_F64, KIND_U64, "inf", "18446744073709551615"},
        {KIND_F64, KIND_U64, "9223372036854775808", "9223372036854775808"},
        {KIND_F16, KIND_U8, "-inf", "0"},
        {KIND_I32, KIND_BF16, "-259", "-260"},
        {KIND_I32, KIND_F16, "65520", "inf"},
        {KIND_F64, KIND_F32, "1e300", "inf"},
        /* Each is just over a tie, which rounding on the way would make exact. */
        {KIND_F64, KIND_F16, "2049.0000001", "2050"},
        {KIND_I32, KIND_BF16, "0x40400001", "0x40800000"},
        {KIND_U64, KIND_F32, "0x8000008000000001", "0x8000010000000000"},
    };
    EACH_CASE(item, cases)
    ck_assert_msg(scalar_cast(item->to, item->from, parsed(item->from, item->value)) ==
                      parsed(item->to, item->result),
                  "%s(%s) is not %s", kind_name(item->to), item->value, item->result);
}
END_TEST

static double half_by_definition(unsigned bits, int fraction_bits, int bias)
{
    int exponent = (int)(bits >> fraction_bits);
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    return exponent ? ldexp(fraction + (1U << fraction_bits), exponent - bias - fraction_bits)
                    : ldexp(fraction, 1 - bias - fraction_bits);
}

/* Check records each assertion that passes, which is slow, so the loop only gives its verdict. */
static unsigned first_wrong_half(Kind kind, int fraction_bits, int bias)
{
    unsigned bits = 0;
    for (; bits < scalar_greatest(kind); bits++) {
        double value = half_by_definition(bits, fraction_bits, bias);
        double tie = (value + half_by_definition(bits + 1, fraction_bits, bias)) / 2;
        Scalar read = 0;
        if (scalar_to_double(kind, bits) != value ||
            scalar_from_double(kind, -value) != (bits | 0x8000) ||
            scalar_from_double(kind, nextafter(tie, 0)) != bits ||
            scalar_from_double(kind, tie) != bits + (bits & 1) ||
            scalar_from_double(kind, nextafter(tie, INFINITY)) != bits + 1 ||
            literal_parse(kind, literal_format(kind, bits).text, &read) != LITERAL_OK ||
            read != bits)
            break;
    }
    return bits;
}

START_TEST(every_half_rounds_to_nearest_even_and_prints_exactly)
{
    ck_assert_uint_eq(first_wrong_half(KIND_F16, 10, 15), 0x7C00);
    ck_assert_uint_eq(first_wrong_half(KIND_BF16, 7, 127), 0x7F80);
    ck_assert(isnan(scalar_to_double(KIND_BF16, scalar_cast(KIND_BF16, KIND_F32, 0x7FFFFFFF))));
    ck_assert(isnan(scalar_to_double(KIND_F16, scalar_cast(KIND_F16, KIND_F32, 0x7F800001))));
}
END_TEST

START_TEST(literals_must_be_whole_and_fit)
{
    static const struct {
        Kind kind;
        LiteralStatus status;
        const char *text;
    } cases[] = {
        {KIND_I8, LITERAL_OK, "-128"},
        {KIND_I8, LITERAL_OUT_OF_RANGE, "128"},
        {KIND_I8, LITERAL_OUT_OF_RANGE, "0xff"},
        {KIND_U8, LITERAL_OUT_OF_RANGE, "-1"},
        {KIND_I64, LITERAL_OK, "-9223372036854775808"},
        {KIND_I64, LITERAL_OUT_OF_RANGE, "-9223372036854775809"},
        {KIND_U64, LITERAL_OUT_OF_RANGE, "18446744073709551616"},
        {KIND_F16, LITERAL_OK, "65519.99"},
        {KIND_F16, LITERAL_OUT_OF_RANGE, "65520"},
        {KIND_F64, LITERAL_OUT_OF_RANGE, "1e309"},
        {KIND_I32, LITERAL_NOT_INTEGER, "1e3"},
        {KIND_I32, LITERAL_NOT_INTEGER, "inf"},
        {KIND_I32, LITERAL_MALFORMED, ""},
        {KIND_I32, LITERAL_MALFORMED, " 1"},
        {KIND_I32, LITERAL_MALFORMED, "--1"},
        {KIND_F32, LITERAL_MALFORMED, "1."},
        {KIND_F32, LITERAL_MALFORMED, "0x1p3"},
        {KIND_BOOL, LITERAL_MALFORMED, "1"},
    };
    Scalar ignored;
    EACH_CASE(item, cases)
    ck_assert_msg(literal_parse(item->kind, item->text, &ignored) == item->status, "%s as %s",
                  item->text, kind_name(item->kind));
    ck_assert_uint_eq(parsed(KIND_I32, "010"), 10);
    ck_assert_str_eq(literal_format(KIND_F32, parsed(KIND_F32, "0.100")).text, "0.1");
    ck_assert_str_eq(literal_format(KIND_F64, parsed(KIND_F64, "-0")).text, "-0.0");
}
END_TEST

UNIT_TESTS("scalar", casts_truncate_saturate_and_round_once,
           every_half_rounds_to_nearest_even_and_prints_exactly, literals_must_be_whole_and_fit)
