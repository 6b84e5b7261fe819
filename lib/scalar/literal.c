#include "scalar/literal.h"

#include "scalar/typed.h"

#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"

typedef enum Form {
    FORM_MALFORMED,
    FORM_DECIMAL,
    FORM_HEXADECIMAL,
    FORM_FLOAT,
    FORM_NOT_FINITE
} Form;

static bool skip_some(const char **text, const char *characters)
{
    size_t length = strspn(*text, characters);
    *text += length;
    return length > 0;
}

static Form classify(const char *text)
{
    if (strcmp(text, "inf") == 0 || strcmp(text, "nan") == 0)
        return FORM_NOT_FINITE;
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X')) {
        text += 2;
        return skip_some(&text, DIGITS "abcdefABCDEF") && !*text ? FORM_HEXADECIMAL
                                                                 : FORM_MALFORMED;
    }
    bool valid = skip_some(&text, DIGITS);
    if (valid && !*text)
        return FORM_DECIMAL;
    if (valid && *text == '.') {
        text++;
        valid = skip_some(&text, DIGITS);
    }
    if (valid && (*text == 'e' || *text == 'E')) {
        text += text[1] == '+' || text[1] == '-' ? 2 : 1;
        valid = skip_some(&text, DIGITS);
    }
    return valid && !*text ? FORM_FLOAT : FORM_MALFORMED;
}

/* Rounds to odd, so that rounding again to a narrower type gives the nearest value. */
static double read_rounding_to_odd(const char *digits)
{
    int mode = fegetround();
    fesetround(FE_DOWNWARD);
    double below = strtod(digits, NULL);
    fesetround(FE_UPWARD);
    double above = strtod(digits, NULL);
    fesetround(mode);
    return (f64_to_bits(below) & 1) ? below : above;
}

static LiteralStatus parse_float(Kind kind, Form form, const char *digits, bool negative,
                                 Scalar *value)
{
    double magnitude = kind == KIND_F64 ? strtod(digits, NULL) : read_rounding_to_odd(digits);
    *value = scalar_from_double(kind, negative && !isnan(magnitude) ? -magnitude : magnitude);
    bool overflowed = form != FORM_NOT_FINITE && isinf(scalar_to_double(kind, *value));
    return overflowed ? LITERAL_OUT_OF_RANGE : LITERAL_OK;
}

LiteralStatus literal_parse(Kind kind, const char *text, Scalar *value)
{
    if (kind == KIND_BOOL) {
        *value = strcmp(text, "true") == 0;
        return *value || strcmp(text, "false") == 0 ? LITERAL_OK : LITERAL_MALFORMED;
    }
    bool negative = text[0] == '-';
    const char *digits = text + negative;
    Form form = classify(digits);
    if (form == FORM_MALFORMED)
        return LITERAL_MALFORMED;
    if (kind_is(kind, CLASS_FLOAT))
        return parse_float(kind, form, digits, negative, value);
    if (form != FORM_DECIMAL && form != FORM_HEXADECIMAL)
        return LITERAL_NOT_INTEGER;

    errno = 0;
    uint64_t magnitude = strtoull(digits, NULL, form == FORM_DECIMAL ? 10 : 16);
    uint64_t limit = negative ? 0 - scalar_least(kind) : scalar_greatest(kind);
    *value = negative ? 0 - magnitude : magnitude;
    bool fits = errno == 0 && magnitude <= (kind == KIND_HANDLE ? 0 : limit);
    return fits ? LITERAL_OK : LITERAL_OUT_OF_RANGE;
}

static LiteralText format_float(Kind kind, Scalar value)
{
    LiteralText literal;
    double real = scalar_to_double(kind, value);
    if (!isfinite(real)) {
        snprintf(literal.text, sizeof literal.text, "%g", isnan(real) ? fabs(real) : real);
        return literal;
    }
    if (real == trunc(real) && fabs(real) < 1e9) {
        snprintf(literal.text, sizeof literal.text, "%.1f", real);
        return literal;
    }
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(literal.text, sizeof literal.text, "%.*g", digits, real);
        Scalar read;
        if (literal_parse(kind, literal.text, &read) == LITERAL_OK && read == value)
            break;
    }
    if (!strpbrk(literal.text, ".e"))
        memcpy(strchr(literal.text, '\0'), ".0", sizeof ".0");
    return literal;
}

LiteralText literal_format(Kind kind, Scalar value)
{
    if (kind_is(kind, CLASS_FLOAT))
        return format_float(kind, value);
    LiteralText literal;
    if (kind == KIND_BOOL)
        snprintf(literal.text, sizeof literal.text, "%s", value ? "true" : "false");
    else if (kind_is(kind, CLASS_SIGNED))
        snprintf(literal.text, sizeof literal.text, "%" PRId64, (int64_t)value);
    else
        snprintf(literal.text, sizeof literal.text, "%" PRIu64, value);
    return literal;
}
