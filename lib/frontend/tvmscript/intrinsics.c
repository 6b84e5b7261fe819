/* Calls: casts, TVM's intrinsics, Python's few builtins, and the file's other functions. */
#include "frontend/tvmscript/importer.h"

#include <math.h>
#include <stdlib.h>

typedef struct Call {
    Importer *im;
    const Py *py;
    const char *word;
    TvmValue *args;
    size_t count;
} Call;

static const struct {
    const char *words;
    Op op;
} operations[] = {
    {"Add", OP_ADD},
    {"Sub", OP_SUB},
    {"Mul", OP_MUL},
    {"Div div truncdiv", OP_DIV},
    {"Mod truncmod", OP_MOD},
    {"FloorDiv floordiv indexdiv", OP_FLOORDIV},
    {"FloorMod floormod indexmod", OP_FLOORMOD},
    {"LShift shift_left", OP_SHL},
    {"RShift shift_right", OP_SHR},
    {"BitwiseAnd bitwise_and", OP_BIT_AND},
    {"BitwiseOr bitwise_or", OP_BIT_OR},
    {"BitwiseXor bitwise_xor", OP_BIT_XOR},
    {"BitwiseNot bitwise_not", OP_BIT_NOT},
    {"EQ", OP_EQ},
    {"NE", OP_NE},
    {"LT", OP_LT},
    {"LE", OP_LE},
    {"GT", OP_GT},
    {"GE", OP_GE},
    {"And", OP_AND},
    {"Or", OP_OR},
    {"Not", OP_NOT},
    {"Min", OP_MIN},
    {"Max", OP_MAX},
    {"fabs", OP_ABS},
    {"nearbyint", OP_ROUND},
    {"power", OP_POW},
};

/* Also the builtins that are spelled as in the language. OP_COUNT if there is none. */
static Op find_operation(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (py_among(word, operations[i].words))
            return operations[i].op;
    for (Op op = OP_MIN; op_is_scalar(op); op++)
        if (py_same(word, op_info(op).spelling))
            return op;
    return OP_COUNT;
}

static void require_count(const Call *call, size_t count)
{
    if (call->count != count)
        TVM_FAIL(call->im, call->py->span, "'%s' takes %zu argument%s, not %zu", call->word, count,
                 count == 1 ? "" : "s", call->count);
}

static const Node *apply(const Call *call, Op op, const Node *a, const Node *b)
{
    return tvm_checked(call->im, ir_binary(call->im->ir, op, a, b));
}

/* Names a value, so that it can be used several times. */
static const Node *share(const Call *call, NodeList *lets, const Node *value)
{
    return ir_bind(call->im->ir, lets, "x", value);
}

static const Node *as_float(const Call *call, size_t position)
{
    const Node *node = tvm_node(call->im, call->args[position]);
    return kind_is(node->type.kind, CLASS_FLOAT) ? node : ir_cast(call->im->ir, KIND_F32, node);
}

/* The dtype may come first, last, or by keyword. */
static Type take_dtype(Call *call)
{
    Importer *im = call->im;
    if (call->count > 0 && call->args[0].kind == TVM_STRING) {
        call->count--;
        return tvm_dtype(im, *call->args++);
    }
    if (call->count > 0 && call->args[call->count - 1].kind == TVM_STRING)
        return tvm_dtype(im, call->args[--call->count]);
    return tvm_dtype(im, tvm_evaluate(im, tvm_required(im, call->py, SIZE_MAX, "dtype")));
}

/* A number may be quoted, as "inf" is. */
static TvmValue cast_operand(const Call *call)
{
    require_count(call, 1);
    TvmValue value = call->args[0];
    if (value.kind == TVM_STRING) {
        char *end;
        double real = strtod(value.text, &end);
        if (*end || !*value.text)
            TVM_FAIL(call->im, value.span, "'%s' is not a number", value.text);
        value = (TvmValue){TVM_REAL, .real = real};
    }
    return value;
}

static const Node *cast_to(const Call *call, Type type)
{
    return ir_broadcast(call->im->ir, tvm_convert(call->im, cast_operand(call), type.kind),
                        type.lanes);
}

static const Node *cast(Call *call)
{
    return cast_to(call, take_dtype(call));
}

static const Node *reinterpret(Call *call)
{
    Type type = take_dtype(call);
    require_count(call, 1);
    const Node *value = tvm_node(call->im, call->args[0]);
    if (kind_bytes(type.kind) != kind_bytes(value->type.kind))
        TVM_FAIL(call->im, call->py->span,
                 "T.reinterpret to another element size is not supported");
    return ir_reinterpret(call->im->ir, type.kind, value);
}

static const Node *limit(Call *call)
{
    Type type = take_dtype(call);
    bool is_finite = kind_is(type.kind, CLASS_FLOAT) && !py_same(call->word, "infinity");
    Scalar end =
        py_same(call->word, "min_value") ? scalar_least(type.kind) : scalar_greatest(type.kind);
    return ir_const(call->im->ir, type, end - is_finite);
}

static const Node *choose(Call *call)
{
    return tvm_choose(call->im, call->args[0], call->args[1], call->args[2]);
}

static const Node *identity(Call *call)
{
    return tvm_node(call->im, call->args[0]);
}

/* These keep a half-precision operand's type beside a plain number. */
static const Node *adapted_math(Call *call)
{
    const Node *args[2];
    tvm_unify(call->im, true, 2, call->args, args);
    return tvm_apply(call->im, py_same(call->word, "fmod") ? OP_MOD : OP_COPYSIGN, 2,
                     (TvmValue[]){tvm_value(args[0]), tvm_value(args[1])});
}

static const Node *ceildiv(Call *call)
{
    Importer *im = call->im;
    TvmValue divisor = tvm_value(tvm_node(im, call->args[1]));
    TvmValue less = tvm_operate(im, "-", divisor, tvm_value(ir_int(im->ir, divisor.node->type, 1)));
    return tvm_node(
        im, tvm_operate(im, "//", tvm_operate(im, "+", call->args[0], less), call->args[1]));
}

static const Node *composite_math(Call *call)
{
    Module *ir = call->im->ir;
    const Node *x = as_float(call, 0);
    const Node *one = ir_real(ir, x->type, 1);
    if (py_same(call->word, "rsqrt"))
        return apply(call, OP_DIV, one, ir_unary(ir, OP_SQRT, x));
    if (py_same(call->word, "sigmoid"))
        return apply(call, OP_DIV, one,
                     apply(call, OP_ADD, one, ir_unary(ir, OP_EXP, ir_unary(ir, OP_NEG, x))));
    if (py_among(call->word, "exp2 exp10"))
        return apply(call, OP_POW, ir_real(ir, x->type, py_same(call->word, "exp2") ? 2 : 10), x);
    if (py_among(call->word, "isinf isfinite"))
        return apply(call, py_same(call->word, "isinf") ? OP_EQ : OP_LT, ir_unary(ir, OP_ABS, x),
                     ir_real(ir, x->type, INFINITY));
    NodeList lets = {0};
    x = share(call, &lets, x);
    return ir_after_lets(ir, &lets,
                         py_same(call->word, "isnan") ? apply(call, OP_NE, x, x)
                                                      : apply(call, OP_DIV, ir_unary(ir, OP_SIN, x),
                                                              ir_unary(ir, OP_COS, x)));
}

/* popcount adds ever wider fields. clz counts the zeros left once the highest one is smeared. */
static const Node *count_bits(Call *call)
{
    Module *ir = call->im->ir;
    const Node *x = tvm_node(call->im, call->args[0]);
    Kind kind = x->type.kind;
    if (!kind_is(kind, CLASS_INTEGER))
        TVM_FAIL(call->im, call->py->span, "'%s' takes an integer", call->word);
    bool is_clz = py_same(call->word, "clz");
    NodeList lets = {0};
    x = ir_cast(ir, kind_unsigned(kind), x);
    for (unsigned by = 1; is_clz && by < kind_bits(kind); by *= 2) {
        x = share(call, &lets, x);
        x = apply(call, OP_BIT_OR, x, apply(call, OP_SHR, x, ir_int(ir, x->type, by)));
    }
    x = is_clz ? ir_unary(ir, OP_BIT_NOT, x) : x;
    for (unsigned by = 1; by < kind_bits(kind); by *= 2) {
        const Node *mask = ir_int(ir, x->type, (int64_t)(UINT64_MAX / ((UINT64_C(1) << by) + 1)));
        x = share(call, &lets, x);
        const Node *high = apply(call, OP_SHR, x, ir_int(ir, x->type, by));
        x = apply(call, OP_ADD, apply(call, OP_BIT_AND, x, mask),
                  apply(call, OP_BIT_AND, high, mask));
    }
    return ir_after_lets(ir, &lets, ir_cast(ir, is_clz ? KIND_I32 : kind, x));
}

static const Node *call_function(Importer *im, const Function *callee, const NodeList *args)
{
    Node head = {.op = OP_CALL, .type = callee->result, .callee = callee};
    return tvm_checked(im, ir_node(im->ir, &head, args->count, args->items));
}

/* Declares the C function at its first use. */
static const Node *call_c(Importer *im, const char *name, Type result, const NodeList *args,
                          bool is_pure)
{
    Module *ir = im->ir;
    Function *callee = map_get_name(&im->file->externs, name);
    if (callee)
        return call_function(im, callee, args);
    if (map_get_name(&im->file->by_name, name) || !py_same(name, tvm_identifier(im, name)))
        TVM_FAIL(im, ir->span, "'%s' cannot be called as a C function", name);
    callee = ARENA_NEW(ir->arena, Function, 1);
    *callee = (Function){name, FUNCTION_EXTERN, ir->span, .result = result, .is_pure = is_pure};
    VEC_EACH(arg, args) {
        const char *label = arena_printf(ir->arena, "x%zu", callee->params.count);
        Node head = {.op = OP_PARAM, .type = TYPE_VOID};
        head.var = ir_var(ir, label, type_scalar((*arg)->type.kind), ROLE_VALUE);
        VEC_PUSH(ir->arena, &callee->params, ir_node(ir, &head, 0, NULL));
    }
    map_put_name(ir->arena, &im->file->externs, name, callee);
    VEC_PUSH(ir->arena, &ir->functions, callee);
    return call_function(im, callee, args);
}

/* What the language has no builtin for comes from the C library, lane by lane. */
static const Node *library_math(Call *call)
{
    Module *ir = call->im->ir;
    Type type = as_float(call, 0)->type;
    Kind kind = type.kind == KIND_F64 ? KIND_F64 : KIND_F32;
    const char *name = arena_printf(ir->arena, "%s%s", call->word, kind == KIND_F32 ? "f" : "");
    NodeList lets = {0};
    NodeList whole = {0};
    NodeList lanes = {0};
    for (size_t i = 0; i < call->count; i++) {
        bool is_exponent = i == 1 && py_same(call->word, "ldexp");
        const Node *arg = tvm_convert(call->im, call->args[i], is_exponent ? KIND_I32 : kind);
        ir_emit(ir, &whole, type_is_vector(arg->type) ? share(call, &lets, arg) : arg);
    }
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        NodeList args = {0};
        VEC_EACH(arg, &whole)
            ir_emit(ir, &args,
                    (*arg)->type.lanes == 1 || type.lanes == 1
                        ? *arg
                        : ir_extract(ir, *arg, ir_index(ir, lane)));
        ir_emit(ir, &lanes, call_c(call->im, name, type_scalar(kind), &args, true));
    }
    const Node *result = type.lanes == 1 ? lanes.items[0]
                                         : ir_make(ir, OP_VECTOR, type_of(kind, type.lanes),
                                                   lanes.count, lanes.items);
    return ir_after_lets(ir, &lets, ir_cast(ir, type.kind, result));
}

static const Node *call_extern(Call *call)
{
    Importer *im = call->im;
    const Py *keyword = py_argument(call->py, SIZE_MAX, "dtype");
    size_t first = keyword ? 1 : 2;
    tvm_required(im, call->py, first - 1, "func_name");
    if (call->count < first)
        require_count(call, first);
    TvmValue dtype =
        tvm_expect(im, keyword ? tvm_evaluate(im, keyword) : call->args[0], TVM_STRING);
    Type result = !*dtype.text || py_same(dtype.text, "void")
                      ? TYPE_VOID
                      : type_scalar(tvm_dtype(im, dtype).kind);
    NodeList args = {0};
    for (size_t i = first; i < call->count; i++) {
        if (call->args[i].kind > TVM_NODE)
            TVM_FAIL(im, call->args[i].span, "T.%s is supported only with scalars", call->word);
        ir_emit(im->ir, &args, tvm_node(im, call->args[i]));
    }
    return call_c(im, tvm_expect(im, call->args[first - 1], TVM_STRING).text, result, &args,
                  py_same(call->word, "call_pure_extern"));
}

static const Node *spread(Call *call)
{
    Importer *im = call->im;
    TvmValue last = call->args[call->count - 1];
    int64_t lanes = tvm_constant(im, last);
    const Node *args[2] = {0};
    tvm_unify(im, false, call->count - 1, call->args, args);
    if (type_is_vector(args[0]->type))
        TVM_FAIL(im, call->py->span, "T.%s of a vector is not supported", call->word);
    if (args[1])
        return tvm_ramp(im, args[0], args[1], lanes);
    return tvm_goes_by_lane(im, lanes)
               ? args[0]
               : ir_broadcast(im->ir, args[0], tvm_lanes(im, lanes, last.span));
}

static const Node *shuffle(Call *call)
{
    Importer *im = call->im;
    Module *ir = im->ir;
    if (im->odd && im->odd->count > 0)
        tvm_lanes(im, im->odd->count, call->py->span);
    TvmValues vectors = tvm_items(im, call->args[0]);
    TvmValues picks = tvm_items(im, call->args[1]);
    NodeList lets = {0};
    NodeList all = {0};
    NodeList picked = {0};
    VEC_EACH(item, &vectors) {
        const Node *vector = share(call, &lets, tvm_node(im, *item));
        for (unsigned lane = 0; lane < vector->type.lanes; lane++)
            ir_emit(ir, &all,
                    vector->type.lanes == 1 ? vector : ir_extract(ir, vector, ir_index(ir, lane)));
    }
    unsigned lanes = tvm_lanes(im, (int64_t)picks.count, call->args[1].span);
    const Node *result = NULL;
    VEC_EACH(pick, &picks) {
        uint64_t lane = (uint64_t)tvm_constant(im, *pick);
        if (lane >= all.count)
            TVM_FAIL(im, call->args[1].span, "the vectors have only %zu lanes", all.count);
        ir_emit(ir, &picked, result = all.items[lane]);
    }
    if (result && lanes > 1)
        result = tvm_checked(
            im, ir_make(ir, OP_VECTOR, type_of(result->type.kind, lanes), lanes, picked.items));
    return ir_after_lets(ir, &lets, result);
}

static const struct {
    const char *words;
    size_t count; /* of its arguments; 0 if it sees to that itself */
    const Node *(*make)(Call *call);
} intrinsics[] = {
    {"Cast cast IntImm FloatImm const", 0, cast},
    {"reinterpret", 0, reinterpret},
    {"min_value max_value infinity", 0, limit},
    {"if_then_else Select", 3, choose},
    {"likely", 1, identity},
    {"ceildiv", 2, ceildiv},
    {"fmod copysign", 2, adapted_math},
    {"rsqrt sigmoid exp2 exp10 tan isnan isinf isfinite", 1, composite_math},
    {"popcount clz", 1, count_bits},
    {"log2 log10 log1p asin acos atan sinh cosh asinh acosh atanh", 1, library_math},
    {"atan2 hypot nextafter ldexp", 2, library_math},
    {"call_extern call_pure_extern", 0, call_extern},
    {"Ramp ramp", 3, spread},
    {"Broadcast broadcast", 2, spread},
    {"Shuffle", 2, shuffle},
};

static void evaluate_arguments(Call *call)
{
    TvmValues values = tvm_positionals(call->im, call->py);
    call->args = values.items;
    call->count = values.count;
}

/* T.Let(body, where={name: value}) */
static const Node *let_in(Importer *im, const Py *py)
{
    const Py *where = tvm_required(im, py, 1, "where");
    if (where->kind != PY_DICT || where->parts.count != 2 || py_part(where, 0)->kind != PY_NAME)
        TVM_FAIL(im, where->span, "expected {name: value}");
    NodeList lets = {0};
    NodeList *out = im->out;
    const TvmName *names = im->names;
    im->out = &lets;
    const char *name = py_part(where, 0)->text;
    tvm_bind(im, name, tvm_settle(im, name, tvm_evaluate(im, py_part(where, 1))));
    const Node *body = tvm_node(im, tvm_evaluate(im, tvm_required(im, py, 0, "expr")));
    im->out = out;
    im->names = names;
    return ir_after_lets(im->ir, &lets, body);
}

static const Node *call_operation(const Call *call, Op op)
{
    require_count(call, op_is_scalar(op) ? scalar_op_info((ScalarOp)op)->operands : 2);
    return tvm_apply(call->im, op, call->count, call->args);
}

static const Node *call_intrinsic(Call *call)
{
    Type type;
    if (tvm_parse_dtype(call->word, &type)) {
        evaluate_arguments(call);
        return cast_to(
            call, tvm_dtype(call->im, (TvmValue){TVM_STRING, call->py->span, .text = call->word}));
    }
    if (py_same(call->word, "Let"))
        return let_in(call->im, call->py);
    for (size_t i = 0; i < COUNT_OF(intrinsics); i++) {
        if (!py_among(call->word, intrinsics[i].words))
            continue;
        evaluate_arguments(call);
        if (intrinsics[i].count > 0)
            require_count(call, intrinsics[i].count);
        return intrinsics[i].make(call);
    }
    Op op = find_operation(call->word);
    if (op == OP_COUNT)
        TVM_FAIL(call->im, py_part(call->py, 0)->span, "T.%s is not supported", call->word);
    evaluate_arguments(call);
    return call_operation(call, op);
}

static const Node *pass_argument(Importer *im, const Var *param, TvmValue value)
{
    if (!var_is_buffer(param))
        return tvm_convert(im, value, param->type.kind);
    const TvmBuffer *buffer =
        (value.kind == TVM_POINTER ? value : tvm_expect(im, value, TVM_BUFFER)).buffer;
    if (buffer->whole || buffer->offset)
        TVM_FAIL(im, value.span, "passing a view of a buffer is not supported");
    return ir_ref(im->ir, buffer->declaration->var);
}

/* A macro sees the names around its definition, and its statements stand in place of the call. */
static void expand_macro(Call *call, TvmDef *macro)
{
    Importer *im = call->im;
    const Py *def = macro->macro ? macro->macro : py_parse_def(macro->at, im->diagnostics);
    macro->macro = def;
    const TvmName *own = im->names;
    const TvmName *names = macro->names;
    for (size_t i = 0; i < py_part(def, 0)->parts.count; i++) {
        const Py *param = py_part(py_part(def, 0), i);
        bool is_default = py_part(param, 1) && !py_argument(call->py, i, param->text);
        im->names = is_default ? macro->names : own;
        names =
            tvm_alias(im, names, param->text,
                      is_default ? py_part(param, 1) : tvm_required(im, call->py, i, param->text));
    }
    im->names = names;
    tvm_emit(im, tvm_suite(im, py_part(def, 2), 0, NULL));
    im->names = own;
}

static TvmValue call_def(Call *call, TvmDef *def)
{
    if (def->is_macro) {
        expand_macro(call, def);
        return (TvmValue){.kind = TVM_NONE};
    }
    const Function *callee = tvm_function(call->im, def, call->py->span);
    evaluate_arguments(call);
    require_count(call, callee->params.count);
    NodeList args = {0};
    for (size_t i = 0; i < call->count; i++)
        ir_emit(call->im->ir, &args,
                pass_argument(call->im, callee->params.items[i]->var, call->args[i]));
    return tvm_value(call_function(call->im, callee, &args));
}

/* Python's `min`, `max`, `abs`, `int` and `float`. */
static TvmValue call_builtin(Call *call)
{
    evaluate_arguments(call);
    Op op = find_operation(call->word);
    if (op == OP_COUNT) {
        TvmValue operand = cast_operand(call);
        *call->args = operand;
    }
    TvmValue number;
    if (tvm_call_on_numbers(call->im, call->word, call->count, call->args, &number))
        return number;
    Kind kind = py_same(call->word, "int") ? KIND_I32 : KIND_F32;
    return tvm_value(op == OP_COUNT ? cast_to(call, type_scalar(kind)) : call_operation(call, op));
}

TvmValue tvm_call(Importer *im, const Py *py)
{
    const Py *callee = py_part(py, 0);
    const char *word = tvm_word(im, py);
    Call call = {.im = im, .py = py, .word = word ? word : callee->text};
    bool is_builtin = callee->kind == PY_NAME && !tvm_find(im, callee->text);
    if (py_same(word, "meta_var"))
        return tvm_evaluate(im, tvm_required(im, py, 0, "value"));
    if (word)
        return tvm_value(call_intrinsic(&call));
    if (is_builtin && py_among(callee->text, "min max abs int float"))
        return call_builtin(&call);
    if (is_builtin)
        TVM_FAIL(im, callee->span, "the function '%s' is unknown or not supported", callee->text);
    if (callee->kind == PY_ATTRIBUTE && py_same(callee->text, "astype")) {
        TvmValue value = tvm_evaluate(im, py_part(callee, 0));
        Type type = tvm_dtype(im, tvm_evaluate(im, tvm_required(im, py, 0, "dtype")));
        return tvm_value(tvm_convert(im, value, type.kind));
    }
    return call_def(&call, tvm_expect(im, tvm_evaluate(im, callee), TVM_DEF).def);
}
