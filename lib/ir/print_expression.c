/* Prints expressions, and names the variables. */
#include "ir/printer.h"

#include "ir/builtin.h"
#include "ir/view.h"
#include "scalar/literal.h"

#include <math.h>

enum {
    PRECEDENCE_PRIMARY = PRECEDENCE_UNARY + 1
};

/* Passes move code across scopes, so no printed name may shadow another. */
const char *printer_declare(Printer *printer, const Var *var)
{
    Arena *arena = printer->out->arena;
    const char *name = var->name;
    while (map_get_name(&printer->taken, name)) {
        size_t *suffix = map_name_counter(arena, &printer->suffixes, var->name);
        name = arena_printf(arena, "%s_%zu", var->name, ++*suffix);
    }
    map_put_name(arena, &printer->taken, name, var);
    map_put(arena, &printer->names, var, name);
    VEC_PUSH(arena, &printer->scope, name);
    return name;
}

void printer_leave_scope(Printer *printer, size_t count)
{
    while (printer->scope.count > count)
        map_put_name(printer->out->arena, &printer->taken,
                     printer->scope.items[--printer->scope.count], NULL);
}

void print_list(Printer *printer, const Node *node, size_t first, size_t end, Context context)
{
    for (size_t i = first; i < end; i++) {
        put(printer, i > first ? ", " : "");
        print_operand(printer, node->args[i], 0, context);
    }
}

static void print_constant(Printer *printer, const Node *node, Context context)
{
    Kind kind = node->type.kind;
    if (kind_is(kind, CLASS_FLOAT) && isnan(scalar_to_double(kind, node->value)) &&
        node->value != scalar_from_double(kind, NAN)) {
        text_printf(printer->out, "reinterpret(%s, %s(0x%llx))", kind_name(kind),
                    kind_name(kind_unsigned(kind)), (unsigned long long)node->value);
        return;
    }
    bool is_default = kind == KIND_INDEX || kind == KIND_F32;
    if (kind == KIND_BOOL || (context == CONTEXT_TYPED && kind != KIND_HANDLE) ||
        (context == CONTEXT_DEFAULT && is_default))
        put(printer, literal_format(kind, node->value).text);
    else
        text_printf(printer->out, "%s(%s)", kind_name(kind),
                    literal_format(kind, node->value).text);
}

/* Whether the printed node has its type whatever its context. */
static bool fixes_type(const Node *node)
{
    if (node->op == OP_BROADCAST)
        return fixes_type(node->args[0]);
    if (!op_is_scalar(node->op))
        return node->op == OP_VAR || node->op == OP_LOAD || node->op == OP_FLAT_LOAD ||
               node->op == OP_CAST || node_calls(node) || node->op == OP_REINTERPRET;
    EACH_OPERAND(operand, node)
        if (fixes_type(*operand))
            return true;
    return false;
}

/* One of several operands of one type. Beside a vector, a broadcast goes without saying. */
static void print_peer(Printer *printer, const Node *node, size_t position, size_t first,
                       int precedence)
{
    const Node *operand = node->args[position];
    bool is_constant = (operand->op == OP_BROADCAST ? operand->args[0] : operand)->op == OP_CONST;
    Context context = CONTEXT_DEFAULT;
    for (size_t i = first; i < node->count; i++) {
        if (operand->op == OP_BROADCAST && node->args[i]->op != OP_BROADCAST)
            operand = operand->args[0];
        if (is_constant && fixes_type(node->args[i]))
            context = CONTEXT_TYPED;
    }
    print_operand(printer, operand, precedence, context);
}

static void print_operator(Printer *printer, const Node *node)
{
    OpInfo info = op_info(node->op);
    if (info.precedence == PRECEDENCE_UNARY) {
        put(printer, info.spelling);
        print_operand(printer, node->args[0], PRECEDENCE_PRIMARY,
                      node->op == OP_NEG ? CONTEXT_OTHER : CONTEXT_DEFAULT);
    } else if (info.precedence > 0) {
        print_peer(printer, node, 0, 0, info.precedence + op_is_comparison(node->op));
        text_printf(printer->out, " %s ", info.spelling);
        print_peer(printer, node, 1, 0, info.precedence + 1);
    } else {
        text_printf(printer->out, "%s(", info.spelling);
        for (size_t i = 0; i < node->count; i++) {
            put(printer, i > 0 ? ", " : "");
            print_peer(printer, node, i, 0, 0);
        }
        put(printer, ")");
    }
}

static void print_builtin(Printer *printer, const Node *node)
{
    Builtin builtin = builtin_of(node->op);
    text_printf(printer->out, "%s(", op_info(node->op).spelling);
    if (builtin.head)
        text_printf(printer->out, "%s, ",
                    builtin.head == 'T' ? kind_name(node->type.kind)
                                        : builtin_word(builtin.head, node->choice));
    /* Bare literals there would be read as the result's bits, unsigned. */
    const Node *source = node->op == OP_REINTERPRET ? node->args[0] : NULL;
    bool needs_cast = source && !kind_is(node->type.kind, CLASS_INTEGER) && !fixes_type(source) &&
                      (source->type.kind == KIND_INDEX || source->type.kind == KIND_F32);
    if (needs_cast)
        text_printf(printer->out, "%s(", type_name(source->type).text);
    print_list(printer, node, 0, node->count, CONTEXT_DEFAULT);
    put(printer, needs_cast ? ")" : "");
    if (builtin.takes_lanes)
        text_printf(printer->out, ", %u", node->type.lanes);
    put(printer, ")");
}

void print_element(Printer *printer, const Node *access)
{
    put_var(printer, access->args[0]->var);
    put(printer, "[");
    print_list(printer, access, 1, 1U + access->args[0]->var->rank, CONTEXT_TYPED);
    put(printer, "]");
}

void print_range(Printer *printer, const Node *range)
{
    text_printf(printer->out, "%s in ", printer_declare(printer, range->var));
    print_operand(printer, range->args[0], PRECEDENCE_OR, CONTEXT_TYPED);
    put(printer, "..");
    print_operand(printer, range->args[1], PRECEDENCE_OR, CONTEXT_TYPED);
    if (!node_is(range->args[2], 1)) {
        put(printer, " step ");
        int64_t step;
        if (node_is_int(range->args[2], &step) && step < 1)
            text_printf(printer->out, "index(%lld)", (long long)step);
        else
            print_operand(printer, range->args[2], PRECEDENCE_OR, CONTEXT_TYPED);
    }
}

void print_call(Printer *printer, const Node *call)
{
    size_t count = call->callee->params.count;
    if (call->op == OP_INVOKE)
        text_printf(printer->out, "invoke_simd(@%s%s", call->callee->name, count ? ", " : "");
    else
        text_printf(printer->out, "@%s(", call->callee->name);
    print_list(printer, call, 0, count, CONTEXT_TYPED);
    if (call->op != OP_LAUNCH && call->count > count) {
        put(printer, "; ");
        print_list(printer, call, count, call->count, CONTEXT_TYPED);
    }
    put(printer, ")");
}

static void print_binder(Printer *printer, const Node *node)
{
    size_t scope = printer->scope.count;
    if (node->op == OP_LET_IN) {
        text_printf(printer->out, "(let %s = ", printer_declare(printer, node->var));
        print_operand(printer, node->args[0], 0, CONTEXT_DEFAULT);
        put(printer, " in ");
    } else {
        text_printf(printer->out, "%s(", op_reducer_name(node->choice));
        for (size_t i = 0; i + 1 < node->count; i++) {
            print_range(printer, node->args[i]);
            put(printer, i + 2 < node->count ? ", " : ": ");
        }
    }
    print_operand(printer, node_last(node), 0, CONTEXT_DEFAULT);
    put(printer, ")");
    printer_leave_scope(printer, scope);
}

void print_region(Printer *printer, const Node *region)
{
    put_var(printer, region->args[0]->var);
    for (size_t i = 1; i < region->count; i += 2) {
        const Node *end = region->args[i + 1];
        put(printer, i == 1 ? "[" : ", ");
        print_operand(printer, region->args[i], PRECEDENCE_OR, CONTEXT_TYPED);
        if (end->op != OP_ADD || !node_equal(end->args[0], region->args[i]) ||
            !node_is(end->args[1], 1)) {
            put(printer, "..");
            print_operand(printer, end, PRECEDENCE_OR, CONTEXT_TYPED);
        }
    }
    put(printer, region->count > 1 ? "]" : "");
}

static void print_slice(Printer *printer, const Node *slice)
{
    print_operand(printer, slice->args[0], 0, CONTEXT_TYPED);
    put(printer, "[");
    for (unsigned d = 0; d < view_rank(slice->args[0]); d++) {
        Cut cut = slice_cut(slice, d);
        put(printer, d > 0 ? ", " : "");
        if (cut.start)
            print_operand(printer, slice->args[cut.start], PRECEDENCE_OR, CONTEXT_TYPED);
        put(printer, cut.is_point ? "" : "..");
        if (cut.end)
            print_operand(printer, slice->args[cut.end], PRECEDENCE_OR, CONTEXT_TYPED);
    }
    put(printer, "]");
}

static void print_value(Printer *printer, const Node *node, Context context)
{
    switch (node->op) {
    case OP_CONST:
        print_constant(printer, node, context);
        break;
    case OP_STRING:
        text_add_quoted(printer->out, node->text);
        break;
    case OP_VAR:
    case OP_BUFFER:
        put_var(printer, node->var);
        break;
    case OP_CAST:
        text_printf(printer->out, "%s(", type_name(node->type).text);
        print_operand(printer, node->args[0], 0, CONTEXT_OTHER);
        put(printer, ")");
        break;
    case OP_CHOOSE:
        print_operand(printer, node->args[0], PRECEDENCE_OR, CONTEXT_DEFAULT);
        put(printer, " ? ");
        print_peer(printer, node, 1, 1, PRECEDENCE_OR);
        put(printer, " : ");
        print_peer(printer, node, 2, 1, PRECEDENCE_CHOOSE);
        break;
    case OP_LOAD:
        print_element(printer, node);
        break;
    case OP_REGION:
        print_region(printer, node);
        break;
    case OP_SLICE:
        print_slice(printer, node);
        break;
    case OP_RESHAPE:
        put(printer, "reshape(");
        print_list(printer, node, 0, node->count, CONTEXT_TYPED);
        put(printer, ")");
        break;
    case OP_ADDRESS:
        put(printer, "address_of(");
        print_element(printer, node);
        put(printer, ")");
        break;
    case OP_ATOMIC:
        text_printf(printer->out, "atomic_%s(", atomic_name(node->choice));
        print_element(printer, node);
        put(printer, ", ");
        print_list(printer, node, 1U + node->args[0]->var->rank, node->count, CONTEXT_TYPED);
        put(printer, ")");
        break;
    case OP_CALL:
    case OP_INVOKE:
        print_call(printer, node);
        break;
    case OP_REDUCE:
    case OP_LET_IN:
        print_binder(printer, node);
        break;
    default:
        if (op_info(node->op).signature)
            print_builtin(printer, node);
        else
            print_operator(printer, node);
    }
}

void print_operand(Printer *printer, const Node *node, int precedence, Context context)
{
    int own = node->op == OP_CHOOSE ? PRECEDENCE_CHOOSE : op_info(node->op).precedence;
    bool encloses = own > 0 && own < precedence;
    put(printer, encloses ? "(" : "");
    print_value(printer, node, context);
    put(printer, encloses ? ")" : "");
}

const char *print_expression(Arena *arena, const Node *expression)
{
    Text text = {.arena = arena};
    Printer printer = {.out = &text};
    if (expression->op == OP_STORE)
        print_element(&printer, expression);
    else
        print_operand(&printer, expression, 0, CONTEXT_DEFAULT);
    return text_string(&text);
}
