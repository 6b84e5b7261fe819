/* TVM's rules for the types of operands, and the way from its integers to indices. */
#include "frontend/tvmscript/importer.h"

#include "ir/typing.h"

const Node *tvm_checked(Importer *im, const Node *node)
{
    TypeError error = typing_check(im->ir->arena, node);
    if (error.message)
        TVM_FAIL(im, node->span, "%s", error.message);
    return node;
}

static bool fits(TvmInteger integer, Kind kind)
{
    return integer >= (int64_t)scalar_least(kind) && integer <= scalar_greatest(kind);
}

static Kind kind_of(Importer *im, TvmValue value)
{
    if (value.kind == TVM_BOOL || value.kind == TVM_REAL)
        return value.kind == TVM_BOOL ? KIND_BOOL : KIND_F32;
    if (value.kind == TVM_INT)
        return fits(value.integer, KIND_I32)   ? KIND_I32
               : fits(value.integer, KIND_I64) ? KIND_I64
               : fits(value.integer, KIND_U64) ? KIND_U64
                                               : KIND_F32;
    Kind kind = tvm_expect(im, value, TVM_NODE).node->type.kind;
    if (kind == KIND_VOID)
        TVM_FAIL(im, value.span, "this gives no value");
    return kind;
}

static bool is_wide_signed(Kind kind)
{
    return kind == KIND_I32 || kind == KIND_I64;
}

static bool is_cast_index(const Node *node)
{
    return node->op == OP_CAST && is_wide_signed(node->type.kind) &&
           node->args[0]->type.kind == KIND_INDEX;
}

/* Whether a cast to `kind` may start from the index inside. Narrowing cuts a computed value, such
 * as a hash; a loop's variable or a size is taken to fit. */
static bool casts_through(const Importer *im, const Node *node, Kind kind)
{
    if (!is_cast_index(node) || !is_wide_signed(kind))
        return false;
    const Node *index = node->args[0];
    return kind == KIND_I64 || (index->op == OP_VAR && (map_get(&im->starts, index->var) ||
                                                        map_get(&im->sizes, index->var)));
}

const Node *tvm_convert(Importer *im, TvmValue value, Kind kind)
{
    Module *ir = im->ir;
    Kind from = kind_of(im, value);
    if (value.kind != TVM_NODE)
        return from == KIND_F32 ? ir_real(ir, type_scalar(kind), tvm_real(value))
                                : ir_const(ir, type_scalar(kind),
                                           scalar_cast(kind, from, (Scalar)value.integer));
    const Node *node = value.node;
    if (from == kind)
        return node;
    if (node->op == OP_CONST)
        return ir_const(ir, type_scalar(kind), scalar_cast(kind, from, node->value));
    return ir_cast(ir, kind, casts_through(im, node, kind) ? node->args[0] : node);
}

const Node *tvm_node(Importer *im, TvmValue value)
{
    return tvm_convert(im, value, kind_of(im, value));
}

/* Whether it gives the same on wider operands, short of an overflow, which TVM leaves undefined. */
static bool widens(const Node *node)
{
    Op op = node->op;
    if (op == OP_CAST)
        return node->type.kind == KIND_I64 && node->args[0]->type.kind == KIND_I32;
    return is_wide_signed(node->type.kind) &&
           (op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_NEG || op_divides(op) ||
            op == OP_MIN || op == OP_MAX || op == OP_CHOOSE || op == OP_RAMP || op == OP_BROADCAST);
}

bool tvm_is_position(const Importer *im, const Node *node)
{
    if (!widens(node))
        return is_cast_index(node) ||
               (is_wide_signed(node->type.kind) &&
                (node->op == OP_CONST || (node->op == OP_VAR && map_get(&im->scalars, node->var))));
    for (size_t i = node->op == OP_CHOOSE; i < node->count; i++)
        if (!tvm_is_position(im, node->args[i]))
            return false;
    return true;
}

static const Node *widen(Importer *im, const Node *node)
{
    if (is_cast_index(node))
        return node->args[0];
    if (!widens(node))
        return tvm_convert(im, tvm_value(node), KIND_INDEX);
    if (node->op == OP_CAST)
        return widen(im, node->args[0]);
    const Node *args[3];
    for (size_t i = 0; i < node->count; i++)
        args[i] = node->op == OP_CHOOSE && i == 0 ? node->args[i] : widen(im, node->args[i]);
    Node head = {.op = node->op, .type = type_of(KIND_INDEX, node->type.lanes), .span = node->span};
    return ir_with_args(im->ir, &head, node->count, args);
}

const Node *tvm_index(Importer *im, TvmValue value)
{
    const Node *node = tvm_node(im, value);
    if (!kind_is(node->type.kind, CLASS_BITS))
        TVM_FAIL(im, value.span, "expected an integer, not %s", type_name(node->type).text);
    return widen(im, node);
}

static Kind promote(Kind a, Kind b)
{
    if (a == KIND_BOOL || b == KIND_BOOL)
        return a == KIND_BOOL ? b : a;
    if (kind_is(a, CLASS_FLOAT) != kind_is(b, CLASS_FLOAT))
        return kind_is(a, CLASS_FLOAT) ? a : b;
    if (kind_bytes(a) != kind_bytes(b))
        return kind_bytes(a) > kind_bytes(b) ? a : b;
    return kind_is(a, CLASS_UNSIGNED) || a == KIND_F16 ? a : b;
}

/* Whether a Python number can take that kind and stay what it is, rounding aside. */
static bool adapts(TvmValue value, Kind kind)
{
    return value.kind != TVM_NODE &&
           (kind_is(kind, CLASS_FLOAT) ||
            (value.kind != TVM_REAL && kind != KIND_BOOL && fits(value.integer, kind)));
}

void tvm_unify(Importer *im, bool numbers_adapt, size_t count, const TvmValue *values,
               const Node **nodes)
{
    Kind kind = KIND_BOOL;
    for (size_t i = 0; i < count; i++)
        if (values[i].kind >= TVM_NODE)
            kind = promote(kind, kind_of(im, values[i]));
    for (size_t i = 0; i < count; i++)
        if (!numbers_adapt || !adapts(values[i], kind))
            kind = promote(kind, kind_of(im, values[i]));
    for (size_t i = 0; i < count; i++)
        nodes[i] = tvm_convert(im, values[i], kind);
}

/* So that a shape or a count of lanes may be computed. */
static const Node *fold_integers(Module *ir, const Node *node)
{
    Scalar operands[3] = {0};
    Scalar result;
    for (size_t i = 0; i < node->count; i++) {
        if (node->args[i]->op != OP_CONST || !kind_is(node->type.kind, CLASS_INTEGER))
            return node;
        operands[i] = node->args[i]->value;
    }
    return scalar_apply((ScalarOp)node->op, node->type.kind, operands, &result) == SCALAR_OK
               ? ir_const(ir, node->type, result)
               : node;
}

const Node *tvm_apply(Importer *im, Op op, size_t count, const TvmValue *values)
{
    Module *ir = im->ir;
    const Node *args[3] = {0};
    if (op == OP_AND || op == OP_OR || op == OP_NOT) {
        for (size_t i = 0; i < count; i++)
            args[i] = tvm_convert(im, values[i], KIND_BOOL);
        return tvm_checked(im, ir_apply(ir, op, count, args));
    }
    bool is_bitwise = op >= OP_SHL && op <= OP_BIT_OR;
    tvm_unify(im, is_bitwise || op_is_comparison(op), count, values, args);
    Kind kind = args[0]->type.kind;
    if (kind == KIND_BOOL && op == OP_BIT_NOT)
        op = OP_NOT;
    unsigned classes = scalar_op_info((ScalarOp)op)->classes;
    bool rounds = op >= OP_FLOOR && op <= OP_TRUNC;
    if (rounds && !kind_is(kind, CLASS_FLOAT))
        return args[0];
    bool compares_positions =
        op_is_comparison(op) && tvm_is_position(im, args[0]) && tvm_is_position(im, args[1]);
    for (size_t i = 0; i < count; i++) {
        if (compares_positions)
            args[i] = widen(im, args[i]);
        else if (!kind_is(kind, classes) && !kind_is(kind, CLASS_FLOAT))
            args[i] = ir_cast(ir, classes == CLASS_FLOAT ? KIND_F32 : KIND_U8, args[i]);
    }
    const Node *node = fold_integers(ir, tvm_checked(im, ir_apply(ir, op, count, args)));
    return kind == KIND_BOOL && classes != CLASS_FLOAT ? ir_cast(ir, KIND_BOOL, node) : node;
}

/* Only the chosen arm is evaluated, even for T.Select, whose other arm may lie outside a buffer. */
const Node *tvm_choose(Importer *im, TvmValue condition, TvmValue then, TvmValue otherwise)
{
    const Node *arms[2];
    tvm_unify(im, false, 2, (TvmValue[]){then, otherwise}, arms);
    const Node *test = tvm_convert(im, condition, KIND_BOOL);
    return tvm_checked(im, ir_ternary(im->ir, OP_CHOOSE, test, arms[0], arms[1]));
}

static Op find_operator(const char *spelling)
{
    static const struct {
        const char *spelling;
        Op op;
    } own[] = {
        {"//", OP_FLOORDIV}, {"%", OP_FLOORMOD}, {"**", OP_POW}, {"and", OP_AND}, {"or", OP_OR}};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (py_same(own[i].spelling, spelling))
            return own[i].op;
    Op op = OP_ADD;
    while (!py_same(op_info(op).spelling, spelling))
        op++;
    return op;
}

TvmValue tvm_operate(Importer *im, const char *spelling, TvmValue left, TvmValue right)
{
    Op op = find_operator(spelling);
    if (left.kind == TVM_STRING && right.kind == TVM_STRING && (op == OP_EQ || op == OP_NE))
        return (TvmValue){TVM_BOOL, im->ir->span,
                          .integer = py_same(left.text, right.text) == (op == OP_EQ)};
    if (left.kind < TVM_NODE &&
        (right.kind < TVM_NODE || (left.kind == TVM_BOOL && !op_is_scalar(op))))
        return tvm_operate_on_numbers(im, op, left, right);
    const Node *node = tvm_apply(im, op, 2, (TvmValue[]){left, right});
    if (op == OP_DIV && !kind_is(node->type.kind, CLASS_FLOAT))
        TVM_FAIL(im, im->ir->span, "'/' is ambiguous for integers: write '//' or T.truncdiv");
    return tvm_value(node);
}
