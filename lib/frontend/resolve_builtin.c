/* Casts, builtins and type names. */
#include "frontend/resolve.h"

#include "ir/builtin.h"
#include "support/suggest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_written_as_call(Op op)
{
    OpInfo info = op_info(op);
    return info.signature || op == OP_ADDRESS || (op_is_scalar(op) && info.precedence == 0);
}

Op find_builtin(const char *name)
{
    for (Op op = 0; op < OP_COUNT; op++)
        if (strcmp(op_info(op).spelling, name) == 0 && is_written_as_call(op))
            return op;
    return OP_COUNT;
}

static void offer_types(Suggestion *suggestion)
{
    static const char *const foreign[][2] = {
        {"float", "f32"},   {"float32", "f32"}, {"double", "f64"}, {"float64", "f64"},
        {"float16", "f16"}, {"half", "f16"},    {"int", "i32"},    {"int32", "i32"},
        {"int64", "i64"},   {"int8", "i8"},     {"uint8", "u8"},   {"size_t", "index"}};
    for (Kind kind = KIND_BOOL; kind < KIND_COUNT; kind++)
        suggestion_offer(suggestion, kind_name(kind));
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        if (strcmp(foreign[i][0], suggestion->wrong) == 0)
            suggestion->best = foreign[i][1];
}

bool resolve_type(Resolver *resolver, const Syntax *name, Type *type)
{
    Type written;
    if (name->kind != SYNTAX_NAME && name->kind != SYNTAX_APPLY) {
        resolver_error(resolver, name->span, "expected a type");
    } else if (!type_parse(name->text, &written)) {
        Suggestion suggestion = {.wrong = name->text};
        offer_types(&suggestion);
        resolver_error(resolver, name->span, "unknown type '%s'%s", name->text,
                       suggestion_text(resolver->ir->arena, &suggestion));
    } else if (!lanes_are_valid(written.lanes)) {
        resolver_error(resolver, name->span, "the lanes of '%s' must be a power of two up to %d",
                       name->text, MAX_LANES);
    } else if (written.kind == KIND_HANDLE && type_is_vector(written)) {
        resolver_error(resolver, name->span, "there are no vectors of handles");
    } else {
        *type = written;
        return true;
    }
    return false;
}

static bool has_arguments(Resolver *resolver, const Syntax *syntax, size_t least, size_t most)
{
    size_t count = syntax->parts.count;
    if (count >= least && count <= most)
        return true;
    size_t limit = count < least ? least : most;
    resolver_error(resolver, syntax->span, "'%s' takes %s%zu argument%s, not %zu", syntax->text,
                   least == most   ? ""
                   : count < least ? "at least "
                                   : "at most ",
                   limit, limit == 1 ? "" : "s", count);
    return false;
}

/* A number right inside a cast gets the cast's type. A float with no fraction fits an integer. */
static const Node *resolve_cast_number(Resolver *resolver, const Syntax *number, Kind kind)
{
    bool is_float = literal_kind(resolver, number, KIND_VOID) == KIND_F32;
    if (kind != KIND_BOOL && !(is_float && kind_is(kind, CLASS_INTEGER)))
        return resolve_number(resolver, number, kind);
    resolver->ir->span = number->span;
    long double real = strtold(number->text, NULL); /* which holds any integer of 64 bits */
    if (kind == KIND_BOOL)
        return ir_bool(resolver->ir, real != 0);
    if (real != truncl(real) || real < (int64_t)scalar_least(kind) || real > scalar_greatest(kind))
        return resolver_error(resolver, number->span, "%s does not fit in %s", number->text,
                              kind_name(kind));
    Scalar value = real < 0 ? (Scalar)(int64_t)real : (Scalar)real;
    return ir_const(resolver->ir, type_scalar(kind), value);
}

static const Node *resolve_cast(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    Type type;
    if (!resolve_type(resolver, syntax, &type) || !has_arguments(resolver, syntax, 1, 1))
        return NULL;
    const Syntax *operand = spell_out_signed(resolver, part(syntax, 0), type.kind);
    /* A negated constant that does not fit the type must not pass through an f32 either. */
    bool is_real = literal_kind(resolver, operand, KIND_VOID) == KIND_F32 &&
                   spell_out_signed(resolver, operand, KIND_F64)->kind == SYNTAX_NUMBER;
    const Node *value = operand->kind == SYNTAX_NUMBER
                            ? resolve_cast_number(resolver, operand, type.kind)
                            : resolve_expression(resolver, operand, is_real ? KIND_F64 : KIND_VOID);
    if (!value)
        return NULL;
    if (type_is_vector(type) && type_is_vector(value->type) && type.lanes != value->type.lanes)
        return resolver_error(resolver, syntax->span, "cannot cast %s to %s",
                              type_name(value->type).text, syntax->text);
    ir->span = syntax->span;
    value = resolver_check(resolver, ir_cast(ir, type.kind, value));
    return value ? ir_broadcast(ir, value, type.lanes) : NULL;
}

const Node *resolve_element_argument(Resolver *resolver, const Syntax *syntax)
{
    if (part(syntax, 0)->kind != SYNTAX_ELEMENT)
        return resolver_error(resolver, part(syntax, 0)->span,
                              "'%s' takes an element, such as X[0]", syntax->text);
    return resolve_expression(resolver, part(syntax, 0), KIND_VOID);
}

static const Node *resolve_address(Resolver *resolver, const Syntax *syntax)
{
    if (!has_arguments(resolver, syntax, 1, 1))
        return NULL;
    const Node *load = resolve_element_argument(resolver, syntax);
    if (!load)
        return NULL;
    return resolver_check(resolver,
                          ir_make(resolver->ir, OP_ADDRESS, TYPE_HANDLE, load->count, load->args));
}

static bool resolve_head(Resolver *resolver, const Syntax *word, char letter, Node *head)
{
    bool is_name = word->kind == SYNTAX_NAME;
    if (letter == 'T' && !is_name)
        return resolver_error(resolver, word->span, "expected a type");
    if (letter == 'T')
        return strcmp(word->text, "void") == 0 || resolve_type(resolver, word, &head->type);
    Text known = {.arena = resolver->ir->arena};
    for (unsigned choice = 0; builtin_word(letter, choice); choice++) {
        const char *name = builtin_word(letter, choice);
        head->choice = (uint8_t)choice;
        if (is_name && strcmp(word->text, name) == 0)
            return true;
        text_printf(&known, " %s", name);
    }
    return resolver_error(resolver, word->span, "expected one of:%s", text_string(&known));
}

static bool resolve_lanes(Resolver *resolver, const Syntax *syntax, Node *head)
{
    const Node *lanes = resolve_expression(resolver, syntax, KIND_INDEX);
    int64_t count;
    if (lanes && (!node_is_int(lanes, &count) || !lanes_are_valid(count)))
        return resolver_error(resolver, syntax->span,
                              "the lanes must be a number: a power of two up to %d", MAX_LANES);
    if (lanes)
        head->type.lanes = (uint16_t)count;
    return lanes != NULL;
}

static bool resolve_operands(Resolver *resolver, const Builtin *builtin, const Node *head,
                             size_t count, const Syntax *const *written, Kind hint,
                             const Node **args)
{
    for (size_t i = 0; i < count;) {
        char letter = builtin_letter(builtin, i);
        size_t end = i + 1;
        if (letter == 't') {
            while (end < count && builtin_letter(builtin, end) == 't')
                end++;
            if (!resolve_peers(resolver, end - i, written + i, hint, args + i))
                return false;
        } else if (letter == 'b' || letter == 'p') {
            args[i] = resolve_argument(resolver, written[i], KIND_VOID);
        } else if (letter == 'x' || letter == 'X') {
            args[i] = resolve_index(resolver, written[i], "this operand");
        } else {
            args[i] = resolve_expression(resolver, written[i],
                                         builtin_operand_kind(builtin, head, i, args));
        }
        if (!args[i])
            return false;
        i = end;
    }
    return true;
}

static void broadcast_operands(Module *ir, const Builtin *builtin, size_t count, const Node **args)
{
    unsigned lanes = 1;
    for (size_t i = 0; i < count; i++)
        if (builtin_letter_has_lanes(builtin_letter(builtin, i)) && args[i]->type.lanes > lanes)
            lanes = args[i]->type.lanes;
    for (size_t i = 0; i < count; i++)
        if (builtin_letter_has_lanes(builtin_letter(builtin, i)))
            args[i] = ir_broadcast(ir, args[i], lanes);
}

static const Node *resolve_builtin(Resolver *resolver, const Syntax *syntax, Op op, Kind hint)
{
    Module *ir = resolver->ir;
    Builtin builtin = builtin_of(op);
    size_t first = builtin.head != 0;
    size_t extra = first + builtin.takes_lanes;
    if (!has_arguments(resolver, syntax, builtin.least + extra + (builtin.result == 'n'),
                       builtin.most + extra))
        return NULL;
    size_t count = syntax->parts.count - extra;
    Node head = {.op = op, .type = TYPE_VOID};
    const Node **args = ARENA_NEW(ir->arena, const Node *, count);
    if ((builtin.head && !resolve_head(resolver, part(syntax, 0), builtin.head, &head)) ||
        (builtin.takes_lanes && !resolve_lanes(resolver, part(syntax, count), &head)))
        return NULL;
    if (op == OP_REINTERPRET)
        hint = kind_is(head.type.kind, CLASS_INTEGER) ? KIND_VOID : kind_unsigned(head.type.kind);
    if (count > 0 && !resolve_operands(resolver, &builtin, &head, count,
                                       syntax->parts.items + first, hint, args))
        return NULL;
    ir->span = syntax->span;
    if (op_is_lanewise(op))
        broadcast_operands(ir, &builtin, count, args);
    if (builtin.letters[0] == 'b' && args[0]->op != OP_BUFFER)
        return resolver_error(resolver, args[0]->span, "'%s' takes a buffer here", syntax->text);
    if (builtin.takes_lanes && head.type.lanes == 1)
        return args[0];
    head.type = builtin_result(&builtin, &head, count, args);
    return resolver_check(resolver, ir_node(ir, &head, count, args));
}

const Node *resolve_apply(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    Type type;
    if (type_parse(syntax->text, &type))
        return resolve_cast(resolver, syntax);
    Op op = find_builtin(syntax->text);
    if (op == OP_ADDRESS)
        return resolve_address(resolver, syntax);
    if (op_is_scalar(op) || op == OP_SELECT) {
        size_t count = op == OP_SELECT ? 3 : scalar_op_info((ScalarOp)op)->operands;
        return has_arguments(resolver, syntax, count, count)
                   ? resolve_operation(resolver, syntax, op, hint)
                   : NULL;
    }
    if (op != OP_COUNT)
        return resolve_builtin(resolver, syntax, op, hint);

    if (strcmp(syntax->text, op_info(OP_RESHAPE).spelling) == 0)
        return resolver_error(resolver, syntax->span, MISPLACED_VIEW);

    for (op = OP_REDUCE_SUM; op_is_horizontal(op); op++)
        if (strcmp(syntax->text, op_reducer_name(op_combiner_of(op))) == 0)
            return resolver_error(resolver, syntax->span,
                                  "'%s' takes a range, as in '%s(k in 0..n: X[k])'", syntax->text,
                                  syntax->text);

    Arena *arena = resolver->ir->arena;
    Suggestion suggestion = {.wrong = syntax->text};
    for (op = 0; op < OP_COUNT; op++)
        if (is_written_as_call(op))
            suggestion_offer(&suggestion, op_info(op).spelling);
    for (Atomic atomic = 0; atomic < ATOMIC_COUNT; atomic++) {
        const char *name = arena_printf(arena, "atomic_%s", atomic_name(atomic));
        if (strcmp(name, syntax->text) == 0)
            return has_arguments(resolver, syntax, 2U + (atomic == ATOMIC_CAS),
                                 2U + (atomic == ATOMIC_CAS))
                       ? resolve_atomic(resolver, syntax, atomic)
                       : NULL;
        suggestion_offer(&suggestion, name);
    }
    offer_types(&suggestion);
    if (map_get_name(&resolver->functions, syntax->text))
        suggestion.best = arena_printf(arena, "@%s", syntax->text);
    return resolver_error(resolver, syntax->span, "unknown builtin '%s'%s", syntax->text,
                          suggestion_text(arena, &suggestion));
}
