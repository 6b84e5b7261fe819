/* Evaluates names, literals and operators. */
#include "frontend/tvmscript/importer.h"

#include "frontend/syntax.h"
#include "ir/arith.h"
#include "support/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Macros and constants can multiply a short file. */
enum {
    SPARE_STEPS = 1000000, /* beyond one for each byte of the file */
    LARGEST_EXPRESSION = 1000000
};

TvmValue tvm_expect(Importer *im, TvmValue value, TvmKind kind)
{
    static const char *const names[] = {"a truth value", "an integer constant",
                                        "a float",       "a number",
                                        "None",          "a string",
                                        "a list",        "a buffer",
                                        "a pointer",     "a handle",
                                        "a module",      "a module",
                                        "a function"};
    if (value.kind != kind)
        TVM_FAIL(im, value.span, "expected %s, not %s", names[kind],
                 kind == TVM_INT && value.kind == TVM_NODE ? "an expression" : names[value.kind]);
    return value;
}

int64_t tvm_constant(Importer *im, TvmValue value)
{
    int64_t constant;
    if (value.kind == TVM_NODE && node_is_int(value.node, &constant))
        return constant;
    if (__builtin_add_overflow(tvm_expect(im, value, TVM_INT).integer, 0, &constant))
        TVM_FAIL(im, value.span, "this number is too large");
    return constant;
}

TvmValues tvm_items(Importer *im, TvmValue value)
{
    if (value.kind == TVM_LIST)
        return value.items;
    return (TvmValues){arena_copy(im->ir->arena, &value, 1, sizeof value), 1, 1};
}

static TvmValues evaluate_parts(Importer *im, const Py *py, size_t first)
{
    TvmValues values = {0};
    for (size_t i = first; i < py->parts.count; i++) {
        const Py *part = py_part(py, i);
        if (part->kind == PY_UNARY && py_same(part->text, "*")) {
            TvmValues items = tvm_expect(im, tvm_evaluate(im, py_part(part, 0)), TVM_LIST).items;
            im->file->steps += items.count;
            VEC_EACH(item, &items)
                VEC_PUSH(im->ir->arena, &values, *item);
        } else if (part->kind != PY_KEYWORD) {
            VEC_PUSH(im->ir->arena, &values, tvm_evaluate(im, part));
        }
    }
    return values;
}

TvmValues tvm_positionals(Importer *im, const Py *call)
{
    return evaluate_parts(im, call, 1);
}

const Py *tvm_required(Importer *im, const Py *call, size_t position, const char *keywords)
{
    const Py *argument = py_argument(call, position, keywords);
    if (!argument)
        TVM_FAIL(im, call->span, "'%s' lacks its argument '%.*s'", py_part(call, 0)->text,
                 (int)strcspn(keywords, " "), keywords);
    return argument;
}

static TvmValue evaluate_number(Importer *im, const Py *py)
{
    const char *text = py->text;
    int letter = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    char *end;
    errno = 0;
    TvmValue value = {TVM_INT, .integer = strtoull(text + (base == 10 ? 0 : 2), &end, base)};
    if (base == 10 && (*end || errno))
        value = (TvmValue){TVM_REAL, .real = strtod(text, &end)};
    if (*end || (base != 10 && errno))
        TVM_FAIL(im, py->span, "'%s' is not a number that tirc can read", text);
    return value;
}

static TvmValue evaluate_outside(Importer *im, const Py *use, const TvmName *name)
{
    /* A function reads what is around it when it is called, which may be after any later line. */
    if (!name->written || (name->is_replaced && name->defs < im->names->defs))
        TVM_FAIL(im, use->span, "the value of '%s' is not known without running the Python",
                 use->text);
    const Py *py = py_parse_value(name->written, im->diagnostics);
    if (name->item > 0 && py->kind == PY_LIST && name->item <= py->parts.count)
        py = py_part(py, name->item - 1);
    else if (name->item > 0)
        TVM_FAIL(im, py->span, "expected a value for each name");
    const char *callee = py->kind == PY_CALL ? py_part(py, 0)->text : NULL;
    bool is_type_var = py_same(callee, "TypeVar");
    if (is_type_var || (callee && tvm_is_declaration(im, py))) {
        if (!map_get(&im->outer_sizes, name))
            map_put(im->ir->arena, &im->outer_sizes, name,
                    tvm_new_size(im, use->text, is_type_var ? KIND_I64 : tvm_declared_kind(im, py))
                        .node);
        return tvm_value(map_get(&im->outer_sizes, name));
    }
    const TvmName *own = im->names;
    im->names = name->around;
    TvmValue value = tvm_evaluate(im, py);
    im->names = own;
    return value;
}

static TvmValue evaluate_name(Importer *im, const Py *py)
{
    const TvmName *name = tvm_find(im, py->text);
    if (name && name->is_outside)
        return evaluate_outside(im, py, name);
    if (name && name->target && im->makes_alias)
        map_put(im->ir->arena, &im->watched, name->target, name->target);
    if (name && name->value.kind == TVM_NODE && name->value.node->op == OP_VAR)
        return tvm_value(ir_ref(im->ir, name->value.node->var));
    if (name)
        return name->value;
    if (py_among(py->text, "True False"))
        return (TvmValue){TVM_BOOL, .integer = py_same(py->text, "True")};
    if (py_same(py->text, "None"))
        return (TvmValue){.kind = TVM_NONE};
    if (im->declares_sizes)
        return tvm_new_size(im, py->text, KIND_I64);
    Suggestion suggestion = {.wrong = py->text};
    for (name = im->names; name; name = name->next)
        if (name->text)
            suggestion_offer(&suggestion, name->text);
    TVM_FAIL(im, py->span, "unknown name '%s'%s", py->text,
             suggestion_text(im->ir->arena, &suggestion));
}

static TvmValue evaluate_attribute(Importer *im, const Py *py)
{
    const char *word = tvm_word(im, py);
    Type type;
    if (tvm_parse_dtype(word, &type))
        return (TvmValue){TVM_STRING, .text = tvm_dtype_name(im, type)};
    if (word)
        TVM_FAIL(im, py->span, "T.%s is not supported", word);
    const Py *base = py_part(py, 0);
    if (base->kind == PY_NAME && py_among(base->text, "math np numpy") &&
        py_among(py->text, "pi e inf"))
        return (TvmValue){TVM_REAL, .real = py_same(py->text, "pi")  ? M_PI
                                            : py_same(py->text, "e") ? M_E
                                                                     : INFINITY};
    TvmValue object = tvm_evaluate(im, base);
    TvmDef *def = map_get_name(&im->file->by_name, py->text);
    if (object.kind == TVM_MODULE && def)
        return (TvmValue){TVM_DEF, .def = def};
    if (object.kind == TVM_BUFFER && py_same(py->text, "data"))
        return (TvmValue){TVM_POINTER, .buffer = object.buffer};
    if (object.kind == TVM_BUFFER && py_same(py->text, "shape"))
        return object.buffer->shape;
    if (object.kind == TVM_BUFFER && py_same(py->text, "elem_offset") && !object.buffer->whole) {
        const Node *offset = object.buffer->offset ? object.buffer->offset : ir_index(im->ir, 0);
        offset = index_div(im->ir, offset, ir_index(im->ir, object.buffer->type.lanes));
        return tvm_value(tvm_convert(im, tvm_value(offset), KIND_I32));
    }
    if (object.kind > TVM_NODE && object.kind != TVM_BUFFER)
        TVM_FAIL(im, py->span, "'%s' is unknown or not supported", py->text);
    if (!py_same(py->text, "dtype"))
        TVM_FAIL(im, py->span, "the attribute '%s' is not supported", py->text);
    type = object.kind == TVM_BUFFER ? object.buffer->type : tvm_node(im, object)->type;
    return (TvmValue){TVM_STRING, .text = tvm_dtype_name(im, type)};
}

static TvmValue evaluate_index(Importer *im, const Py *py)
{
    TvmValue object = tvm_evaluate(im, py_part(py, 0));
    if (object.kind != TVM_LIST || py->parts.count != 2)
        return tvm_value(tvm_load(im, tvm_expect(im, object, TVM_BUFFER).buffer, py));
    int64_t count = (int64_t)object.items.count;
    int64_t at = tvm_constant(im, tvm_evaluate(im, py_part(py, 1)));
    if (at < -count || at >= count)
        TVM_FAIL(im, py->span, "the list has no item %lld", (long long)at);
    return object.items.items[at < 0 ? at + count : at];
}

static TvmValue evaluate_unary(Importer *im, const Py *py)
{
    TvmValue value = tvm_evaluate(im, py_part(py, 0));
    Op op = *py->text == '-' ? OP_NEG : *py->text == '~' ? OP_BIT_NOT : OP_NOT;
    if (*py->text == '*')
        TVM_FAIL(im, py->span, "'*' is not supported here");
    if (*py->text == '+')
        return value;
    if (op == OP_NEG && value.kind == TVM_REAL)
        return (TvmValue){TVM_REAL, .real = -value.real};
    if (op != OP_NOT && value.kind <= TVM_INT)
        return tvm_operate_on_numbers(im, OP_SUB,
                                      (TvmValue){TVM_INT, .integer = op == OP_NEG ? 0 : -1}, value);
    if (op == OP_NOT && value.kind <= TVM_INT)
        return (TvmValue){TVM_BOOL, .integer = !value.integer};
    return tvm_value(tvm_apply(im, op, 1, &value));
}

static TvmValue evaluate_conditional(Importer *im, const Py *py)
{
    TvmValue condition = tvm_evaluate(im, py_part(py, 0));
    if (condition.kind <= TVM_INT)
        return tvm_evaluate(im, py_part(py, condition.integer ? 1 : 2));
    TvmValue then = tvm_evaluate(im, py_part(py, 1));
    return tvm_value(tvm_choose(im, condition, then, tvm_evaluate(im, py_part(py, 2))));
}

static TvmValue evaluate(Importer *im, const Py *py)
{
    switch (py->kind) {
    case PY_NAME:
        return evaluate_name(im, py);
    case PY_NUMBER:
        return evaluate_number(im, py);
    case PY_STRING:
        return (TvmValue){TVM_STRING, .text = py->text};
    case PY_LIST:
        return (TvmValue){TVM_LIST, .items = evaluate_parts(im, py, 0)};
    case PY_ATTRIBUTE:
        return evaluate_attribute(im, py);
    case PY_CALL:
        return tvm_call(im, py);
    case PY_INDEX:
        return evaluate_index(im, py);
    case PY_UNARY:
        return evaluate_unary(im, py);
    case PY_BINARY: {
        TvmValue left = tvm_evaluate(im, py_part(py, 0));
        return tvm_operate(im, py->text, left, tvm_evaluate(im, py_part(py, 1)));
    }
    case PY_CONDITIONAL:
        return evaluate_conditional(im, py);
    default:
        TVM_FAIL(im, py->span, "%s is not supported here",
                 py->kind == PY_DICT    ? "a dictionary"
                 : py->kind == PY_SLICE ? "a slice"
                                        : "a lambda");
    }
}

TvmValue tvm_evaluate(Importer *im, const Py *py)
{
    Span outer = im->ir->span;
    im->ir->span = py->span;
    if (++im->file->nesting > 2 * MAX_NESTING)
        TVM_FAIL(im, py->span, "this nests too deeply");
    TvmValue value = evaluate(im, py);
    if (++im->file->steps > SPARE_STEPS + im->file->length ||
        (value.kind == TVM_NODE && value.node->size > LARGEST_EXPRESSION))
        TVM_FAIL(im, py->span, "the program grows too large here");
    im->file->nesting--;
    im->ir->span = outer;
    value.span = py->span;
    return value;
}
