/* Every handler and kernel must give what lib/scalar says, for every kind and width. */
#include "scalar/typed.h"
#include "svm.h"

#include <inttypes.h>

enum {
    LENGTH = 512,
    OPERANDS = 3,
    OUT = OPERANDS, /* the slots of @f(A, B, C, Out; n), and its counter */
    SIZE,
    COUNTER
};

static const uint16_t widths[] = {1, 2, 8, 16, 128};

typedef struct Trial {
    Kind in, out;
    uint16_t lanes;
    unsigned operands;
    Scalar values[OPERANDS][LENGTH], results[LENGTH];
    uint64_t random;
} Trial;

static Scalar pick(Kind kind, uint64_t *random)
{
    static const double edges[] = {
        0,     -0.0,  1,      -1,      2,      3,      0.5,     -2.5,  127,      128,       255,
        65535, 65520, 0x1p31, -0x1p31, 0x1p32, 0x1p63, -0x1p63, 1e-40, INFINITY, -INFINITY, NAN};
    uint64_t bits = svm_random(random), choice = svm_random(random);
    if (kind == KIND_BOOL)
        return bits & 1;
    if (choice % 3 == 0)
        return scalar_from_double(kind, edges[bits % COUNT_OF(edges)]);
    if (choice % 3 == 1)
        return scalar_from_double(kind, (double)(bits % 2001) / 4 - 200);
    return scalar_from_bits(kind, bits);
}

static void fill(Trial *trial, bool divides)
{
    for (unsigned i = 0; i < OPERANDS; i++)
        for (size_t at = 0; at < LENGTH; at++)
            do
                trial->values[i][at] = pick(trial->in, &trial->random);
            while (divides && trial->values[i][at] == 0);
}

/* Out[i] = operation(A[i], ...), `lanes` at a time. A scalar result is broadcast. */
static VmModule *load_loop(const Trial *trial, Bytecode operation)
{
    const Formula size = {"n", &(FormulaStep){STEP_SLOT, KIND_INDEX, SIZE}, 1};
    Parameter parameters[OPERANDS + 1];
    for (unsigned i = 0; i <= OUT; i++)
        parameters[i] = (Parameter){
            "X", &size, NULL, i == OUT ? PASS_OUT : PASS_IN, i == OUT ? trial->out : trial->in,
            1,   1};
    uint16_t lanes = trial->lanes;
    bool is_vector = lanes > 1;
    Opcode load = is_vector ? BC_LOAD_STRIDED : BC_LOAD;
    Bytecode nothing = DO(AT, 1, 1), counter = OF(GET, INDEX, COUNTER), one = OF(CONST, INDEX, 1);
    Bytecode stride = is_vector ? one : nothing, spread = TYPED(BC_BROADCAST, trial->out, lanes, );
    Bytecode drop = TYPED(BC_DROP, trial->in, lanes, );
    Bytecode code[] = {OF(CONST, INDEX, 0),
                       OF(LET, INDEX, 0),
                       counter,
                       stride,
                       counter,
                       stride,
                       TYPED(load, trial->in, lanes, 0, 0),
                       counter,
                       stride,
                       TYPED(load, trial->in, lanes, 1, 0),
                       counter,
                       stride,
                       TYPED(load, trial->in, lanes, 2, 0),
                       trial->operands < 3 ? drop : nothing,
                       trial->operands < 2 ? drop : nothing,
                       operation,
                       operation.opcode == BC_REDUCE ? spread : nothing,
                       TYPED(is_vector ? BC_STORE_STRIDED : BC_STORE, trial->out, lanes, OUT, 0),
                       OF(GET, INDEX, SIZE),
                       OF(CONST, INDEX, lanes),
                       DO(LOOP, 2, COUNTER),
                       DO(RETURN, )};
    SvmFunction function = {
        {"f", parameters, (const char *[]){"n"}, OUT + 1, 1, 1, 1, KIND_VOID, 1},
        code,
        COUNT_OF(code)};
    return svm_must_load(svm_from_functions(&function, 1));
}

static int run(Trial *trial, Bytecode operation, TircError *error)
{
    uint64_t memory[OPERANDS + 1][LENGTH];
    DLTensor tensors[OPERANDS + 1];
    TircValue args[OPERANDS + 1];
    int64_t length = LENGTH;
    for (unsigned i = 0; i <= OUT; i++) {
        tensors[i] = svm_tensor(i == OUT ? trial->out : trial->in, memory[i], &length);
        args[i] = (TircValue){TIRC_TENSOR, .as.tensor = &tensors[i]};
        for (size_t at = 0; i < OUT && at < LENGTH; at++) /* any byte but 0 must load as true */
            scalar_store(trial->in, (char *)memory[i] + at * kind_bytes(trial->in),
                         trial->values[i][at] * (trial->in == KIND_BOOL ? 2 + at % 200 : 1));
    }
    VmModule *module = load_loop(trial, operation);
    int status = vm_call(module, 0, NULL, args, OUT + 1, NULL, error);
    vm_unload(module);
    Kind stored = trial->out == KIND_BOOL ? KIND_U8 : trial->out;
    for (size_t at = 0; status == 0 && at < LENGTH; at++)
        trial->results[at] = scalar_load(stored, (char *)memory[OUT] + at * kind_bytes(stored));
    return status;
}

static void must_run(Trial *trial, Bytecode operation)
{
    TircError error;
    ck_assert_msg(run(trial, operation, &error) == 0, "%s", error.message);
}

static bool is_nan(Kind kind, Scalar value)
{
    return kind_is(kind, CLASS_FLOAT) && isnan(scalar_to_double(kind, value));
}

static bool agrees(const Trial *trial, size_t at, Scalar wanted)
{
    Scalar got = trial->results[at];
    return got == wanted || (is_nan(trial->out, got) && is_nan(trial->out, wanted));
}

static void expect(const Trial *trial, const char *what, size_t at, Scalar wanted)
{
    if (!agrees(trial, at, wanted))
        ck_abort_msg("%s on %sx%u to %s: %#" PRIx64 ", %#" PRIx64 " gives %#" PRIx64
                     ", not %#" PRIx64,
                     what, kind_name(trial->in), trial->lanes, kind_name(trial->out),
                     trial->values[0][at], trial->values[1][at], trial->results[at], wanted);
}

static bool divides(ScalarOp op)
{
    return op == SCALAR_DIV || op == SCALAR_MOD || op == SCALAR_FLOORDIV || op == SCALAR_FLOORMOD;
}

static void try_apply(Trial *trial, ScalarOp op)
{
    const ScalarOpInfo *info = scalar_op_info(op);
    trial->out = info->gives_bool ? KIND_BOOL : trial->in;
    trial->operands = info->operands;
    fill(trial, divides(op));
    Bytecode apply = TYPED(BC_APPLY, trial->in, trial->lanes, op);
    must_run(trial, apply);
    for (size_t at = 0; at < LENGTH; at++) {
        Scalar operands[] = {trial->values[0][at], trial->values[1][at], trial->values[2][at]};
        Scalar wanted;
        scalar_apply(op, trial->in, operands, &wanted);
        if (op == SCALAR_MULADD && !agrees(trial, at, wanted))
            scalar_apply(SCALAR_FMA, trial->in, operands, &wanted);
        expect(trial, info->spelling, at, wanted);
    }
    if (divides(op) && kind_is(trial->in, CLASS_INTEGER)) {
        TircError error;
        trial->values[1][svm_random(&trial->random) % LENGTH] = 0;
        ck_assert_int_eq(run(trial, apply, &error), -1);
        ck_assert_str_eq(error.message, "division by zero");
    }
}

static void try_applies(Trial *trial)
{
    for (ScalarOp op = 0; op < SCALAR_OP_COUNT; op++)
        if (kind_is(trial->in, scalar_op_info(op)->classes))
            try_apply(trial, op);
}

static void try_conversions(Trial *trial)
{
    trial->operands = 1;
    for (trial->out = KIND_BOOL; trial->out < KIND_HANDLE; trial->out++) {
        fill(trial, false);
        must_run(trial, (Bytecode)TYPED(BC_CAST, trial->out, trial->lanes, trial->in));
        for (size_t at = 0; at < LENGTH; at++)
            expect(trial, "cast", at, scalar_cast(trial->out, trial->in, trial->values[0][at]));
        if (kind_bytes(trial->out) != kind_bytes(trial->in))
            continue;
        must_run(trial, (Bytecode)TYPED(BC_REINTERPRET, trial->out, trial->lanes, trial->in));
        for (size_t at = 0; at < LENGTH; at++)
            expect(trial, "reinterpret", at, scalar_from_bits(trial->out, trial->values[0][at]));
    }
}

static void try_reduce(Trial *trial, ScalarOp op)
{
    fill(trial, false);
    for (size_t at = 0; at < LENGTH / 2; at++) /* or all long vectors would give the same */
        trial->values[0][at] =
            scalar_from_double(trial->in, (double)(at < LENGTH / 4) * (1 + (double)(at % 3)));
    must_run(trial, (Bytecode)TYPED(BC_REDUCE, trial->in, trial->lanes, op));
    for (size_t first = 0; first < LENGTH; first += trial->lanes) {
        Scalar *lanes = &trial->values[0][first];
        for (size_t half = trial->lanes / 2; half > 0; half /= 2)
            for (size_t i = 0; i < half; i++)
                scalar_apply(op, trial->in, (Scalar[]){lanes[i], lanes[i + half]}, &lanes[i]);
        expect(trial, "reduce", first + trial->lanes - 1, lanes[0]);
    }
}

static void try_reductions(Trial *trial)
{
    static const ScalarOp combiners[] = {SCALAR_ADD, SCALAR_MUL,    SCALAR_MIN,
                                         SCALAR_MAX, SCALAR_BIT_OR, SCALAR_BIT_AND};
    trial->operands = 1;
    trial->out = trial->in;
    for (size_t i = 0; trial->lanes > 1 && i < COUNT_OF(combiners); i++)
        if (kind_is(trial->in, scalar_op_info(combiners[i])->classes))
            try_reduce(trial, combiners[i]);
}

static void for_each_type(void (*try_type)(Trial *trial))
{
    Trial trial = {.random = 1};
    for (trial.in = KIND_BOOL; trial.in < KIND_HANDLE; trial.in++) {
        for (size_t i = 0; i < COUNT_OF(widths); i++) {
            trial.lanes = widths[i];
            try_type(&trial);
        }
    }
}

START_TEST(operations_agree)
{
    for_each_type(try_applies);
}

START_TEST(conversions_agree)
{
    for_each_type(try_conversions);
}

START_TEST(reductions_agree)
{
    for_each_type(try_reductions);
}

UNIT_TESTS("vm operations", operations_agree, conversions_agree, reductions_agree)
