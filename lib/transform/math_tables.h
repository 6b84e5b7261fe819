/* The constants of expand-math. tools/fit_polynomials.py writes this file. */
#ifndef TIRC_TRANSFORM_MATH_TABLES_H
#define TIRC_TRANSFORM_MATH_TABLES_H

/* A polynomial's coefficients, lowest first, or the parts of a constant, greatest first. */
typedef struct Series {
    unsigned count;
    double terms[32];
} Series;

typedef struct MathTable {
    double erf_end;
    Series ln2, half_pi, exp, expm1, log, fine_log, erf, sin, cos;
} MathTable;

// clang-format off
static const MathTable f32_table = {
    .erf_end = 4,
    /* log(2), in parts */
    .ln2 = {2, {
        0x1.62ep-1, 0x1.0bfbe8p-15}},
    /* pi / 2, in f64 parts */
    .half_pi = {2, {
        0x1.921fb544p+0, 0x1.0b4611a626331p-34}},
    /* exp(r) = 1 + r P(r); relative error 2^-23.4 */
    .exp = {5, {
        0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a7p-3,
        0x1.573b48p-5, 0x1.0fa788p-7}},
    /* exp(r) - 1 = r + r^2 P(r); relative error 2^-26.2 */
    .expm1 = {5, {
        0x1.fffffep-2, 0x1.5554bp-3, 0x1.555674p-5,
        0x1.1227f4p-7, 0x1.6bebd6p-10}},
    /* 2 atanh(s) = 2 s + s^3 P(s^2); relative error 2^-30.2 */
    .log = {3, {
        0x1.55557ap-1, 0x1.995e92p-2, 0x1.31e7e4p-2}},
    /* erf(x) = u / sqrt(1 + u^2), u = x + x P(x^2); relative error 2^-27.0 */
    .erf = {10, {
        0x1.06eba6p-3, 0x1.5e6f9ap-2, 0x1.498dap-4,
        0x1.9ea028p-7, 0x1.69a7cp-10, 0x1.328b5cp-13,
        0x1.a562a2p-18, 0x1.13c468p-19, -0x1.26bedp-23,
        0x1.d3295p-27}},
    /* sin(r) = r (1 + r^2 P(r^2)); relative error 2^-28.0 */
    .sin = {3, {
        -0x1.555546p-3, 0x1.11073p-7, -0x1.994062p-13}},
    /* cos(r) = 1 + r^2 P(r^2); relative error 2^-24.6 */
    .cos = {3, {
        -0x1.ffffb2p-2, 0x1.553e68p-5, -0x1.644958p-10}},
};

static const MathTable f64_table = {
    .erf_end = 6,
    /* log(2), in parts */
    .ln2 = {2, {
        0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45}},
    /* pi / 2, in f64 parts */
    .half_pi = {4, {
        0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
        0x1.b839a252049c1p-104}},
    /* exp(r) = 1 + r P(r); relative error 2^-58.0 */
    .exp = {11, {
        0x1p+0, 0x1.000000000000bp-1, 0x1.55555555554b2p-3,
        0x1.55555555500e5p-5, 0x1.111111112fbb4p-7, 0x1.6c16c18582716p-10,
        0x1.a01a01110b296p-13, 0x1.a01996ecf8b53p-16, 0x1.71df49b57600bp-19,
        0x1.28b0012d3136bp-22, 0x1.ad591d1077beep-26}},
    /* exp(r) - 1 = r + r^2 P(r); relative error 2^-55.6 */
    .expm1 = {10, {
        0x1.0000000000005p-1, 0x1.5555555555539p-3, 0x1.555555555225dp-5,
        0x1.1111111119037p-7, 0x1.6c16c17ef50f5p-10, 0x1.a01a017500ec5p-13,
        0x1.a019a71d9193cp-16, 0x1.71de87e8ca89ap-19, 0x1.28a235c096a87p-22,
        0x1.ae6c5ad816e9fp-26}},
    /* 2 atanh(s) = 2 s + s^3 P(s^2); relative error 2^-59.5 */
    .log = {7, {
        0x1.5555555555593p-1, 0x1.999999997f9eap-2, 0x1.249249422d1d5p-2,
        0x1.c71c51d3edd4bp-3, 0x1.74664ac86405p-3, 0x1.39a071ef7e2e1p-3,
        0x1.2f132bb72bcf2p-3}},
    /* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2); relative error 2^-66.3 */
    .fine_log = {7, {
        0x1.9999999999b34p-2, 0x1.2492492457495p-2, 0x1.c71c722e380f8p-3,
        0x1.745ce9974fa5ap-3, 0x1.3b1efa7585878p-3, 0x1.0f7e8a084e002p-3,
        0x1.0e4ff4fb3119cp-3}},
    /* erf(x) = u / sqrt(1 + u^2), u = x + x P(x^2); relative error 2^-55.2 */
    .erf = {28, {
        0x1.06eba8214db68p-3, 0x1.5e6f7854bf976p-2, 0x1.4992367c9127cp-4,
        0x1.9e2f763506f37p-7, 0x1.6eaa892a83bfap-10, 0x1.14a3cd9878cap-13,
        0x1.97eac8e50b4e4p-17, 0x1.822f788e9bfd2p-21, 0x1.275ccfd152dbap-26,
        0x1.bb702f20c97d4p-28, 0x1.2ae70421e2a92p-32, -0x1.d361892479b0bp-35,
        -0x1.a27edcbc89f13p-36, 0x1.d67f48803c922p-37, -0x1.daf697cb48849p-39,
        0x1.4614ec9faa1f1p-41, -0x1.5155ced3a2113p-44, 0x1.11fcc2a0a963dp-47,
        -0x1.63aad3f460475p-51, 0x1.732339c1dc367p-55, -0x1.36c4666f6ac4p-59,
        0x1.9e3b9dc3b3dc8p-64, -0x1.b0fd8b825ec35p-69, 0x1.5aa3e2f56b283p-74,
        -0x1.999bebccaa39bp-80, 0x1.4ff09da973a67p-86, -0x1.54e402c0f94cap-93,
        0x1.41c20692cf6d2p-101}},
    /* sin(r) = r (1 + r^2 P(r^2)); relative error 2^-57.9 */
    .sin = {6, {
        -0x1.5555555555548p-3, 0x1.111111110f79p-7, -0x1.a01a019bf58adp-13,
        0x1.71de356049704p-19, -0x1.ae5e54799c20bp-26, 0x1.5d8e002129ed4p-33}},
    /* cos(r) = 1 + r^2 P(r^2); relative error 2^-53.8 */
    .cos = {6, {
        -0x1.fffffffffff95p-2, 0x1.555555554efa2p-5, -0x1.6c16c163f9d71p-10,
        0x1.a019f80dd9d07p-16, -0x1.27df401de6c6ap-22, 0x1.1b89da3cd23eap-29}},
};
// clang-format on

#endif
