#include "frontend/resolve.h"

#include "ir/typing.h"
#include "support/suggest.h"

#include <string.h>

const Node *resolver_error(Resolver *resolver, Span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(resolver->diagnostics, SEVERITY_ERROR, span, format, arguments);
    va_end(arguments);
    return NULL;
}

void note_declaration(Resolver *resolver, Span span, const char *name)
{
    diagnose(resolver->diagnostics, SEVERITY_NOTE, span, "'%s' is declared here", name);
}

const Node *resolver_check(Resolver *resolver, const Node *node)
{
    TypeError error = typing_check(resolver->ir->arena, node);
    if (!error.message)
        return node;
    resolver_error(resolver, error.culprit->span, "%s", error.message);
    if (error.culprit->op == OP_BUFFER)
        note_declaration(resolver, error.culprit->var->span, error.culprit->var->name);
    return NULL;
}

/* Builders may wrap an operand in a cast or a broadcast, so a buffer must be caught before. */
static const Node *need_value(Resolver *resolver, const Node *node)
{
    if (node && node->op == OP_BUFFER)
        return resolver_error(resolver, node->span, "the buffer '%s' needs subscripts here",
                              node->var->name);
    if (node && type_is_void(node->type))
        return resolver_error(resolver, node->span, "this gives no value");
    return node;
}

const Node *resolve_expression(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    return need_value(resolver, resolve_argument(resolver, syntax, hint));
}

const Node *resolve_as(Resolver *resolver, const Syntax *syntax, Type type)
{
    const Node *value = resolve_expression(resolver, syntax, type.kind);
    return value && value->type.kind == type.kind ? ir_broadcast(resolver->ir, value, type.lanes)
                                                  : value;
}

const Node *resolve_index(Resolver *resolver, const Syntax *syntax, const char *role)
{
    const Node *value = resolve_expression(resolver, syntax, KIND_INDEX);
    if (value && !kind_is(value->type.kind, CLASS_INTEGER))
        return resolver_error(resolver, syntax->span, "%s must be an integer, but is %s", role,
                              type_name(value->type).text);
    resolver->ir->span = syntax->span;
    return value ? ir_cast(resolver->ir, KIND_INDEX, value) : NULL;
}

const Node *resolve_operation(Resolver *resolver, const Syntax *syntax, Op op, Kind hint)
{
    const Node *operands[3];
    size_t count = syntax->parts.count;
    size_t first = op == OP_CHOOSE || op == OP_SELECT;
    if (first)
        operands[0] = resolve_expression(resolver, part(syntax, 0), KIND_BOOL);
    hint = op_is_comparison(op) ? KIND_VOID : hint;
    if (!resolve_peers(resolver, count - first, syntax->parts.items + first, hint,
                       operands + first) ||
        !operands[0])
        return NULL;
    resolver->ir->span = syntax->span;
    return resolver_check(resolver, ir_apply(resolver->ir, op, count, operands));
}

static const Node *resolve_element(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    const Symbol *symbol = scope_find(resolver, syntax);
    NodeList subscripts = {0};
    bool resolved = symbol != NULL;
    VEC_EACH(subscript, &syntax->parts) {
        const Node *node = resolve_index(resolver, *subscript, "a subscript");
        VEC_PUSH(ir->arena, &subscripts, node);
        resolved &= node != NULL;
    }
    if (!resolved)
        return NULL;
    const Var *buffer = symbol->var;
    unsigned rank = buffer->rank - (symbol->row_lanes > 1);
    if (!var_is_buffer(buffer) || subscripts.count != rank) {
        if (var_is_buffer(buffer))
            resolver_error(resolver, syntax->span, "'%s' takes %u subscript%s, not %zu",
                           buffer->name, rank, rank == 1 ? "" : "s", subscripts.count);
        else
            resolver_error(resolver, syntax->span, "'%s' is not a buffer", buffer->name);
        note_declaration(resolver, symbol->span, buffer->name);
        return NULL;
    }
    ir->span = syntax->span;
    if (symbol->row_lanes > 1)
        VEC_PUSH(ir->arena, &subscripts,
                 ir_ramp(ir, ir_index(ir, 0), ir_index(ir, 1), symbol->row_lanes));
    return resolver_check(resolver, ir_load(ir, buffer, subscripts.items));
}

static const Function *find_callee(Resolver *resolver, const Syntax *call)
{
    const Function *callee = map_get_name(&resolver->functions, call->text);
    if (!callee) {
        Suggestion suggestion = {.wrong = call->text};
        if (may_suggest(resolver->diagnostics))
            VEC_EACH(function, &resolver->ir->functions)
                suggestion_offer(&suggestion, (*function)->name);
        resolver_error(resolver, call->span, "unknown function '@%s'%s", call->text,
                       suggestion_text(resolver->ir->arena, &suggestion));
        return NULL;
    }
    if (map_get(&resolver->broken, callee))
        return NULL;
    size_t count = callee->params.count;
    if (part(call, 0)->parts.count == count)
        return callee;
    resolver_error(resolver, call->span, "@%s takes %zu argument%s, not %zu", callee->name, count,
                   count == 1 ? "" : "s", part(call, 0)->parts.count);
    diagnose(resolver->diagnostics, SEVERITY_NOTE, callee->span, "@%s is declared here",
             callee->name);
    return NULL;
}

const Function *resolve_arguments(Resolver *resolver, const Syntax *syntax, NodeList *args)
{
    const Function *callee = find_callee(resolver, syntax);
    if (!callee)
        return NULL;
    bool resolved = true;
    for (size_t i = 0; i < callee->params.count; i++) {
        const Var *parameter = callee->params.items[i]->var;
        const Syntax *argument = part(part(syntax, 0), i);
        const Node *node = var_is_buffer(parameter) ? resolve_view(resolver, argument)
                           : syntax->choice == OP_INVOKE
                               ? resolve_expression(resolver, argument, parameter->type.kind)
                               : resolve_as(resolver, argument, parameter->type);
        VEC_PUSH(resolver->ir->arena, args, node);
        resolved &= node != NULL;
    }
    return resolved ? callee : NULL;
}

static const Node *resolve_call(Resolver *resolver, const Syntax *syntax)
{
    NodeList args = {0};
    const Function *callee = resolve_arguments(resolver, syntax, &args);
    if (!callee || (part(syntax, 1) && !resolve_shape(resolver, part(syntax, 1), &args)))
        return NULL;
    resolver->ir->span = syntax->span;
    Node head = {.op = syntax->choice, .type = callee->result, .callee = callee};
    if (head.op == OP_INVOKE)
        head.type.lanes = 1;
    return resolver_check(resolver, ir_node(resolver->ir, &head, args.count, args.items));
}

const Node *resolve_range(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    const Node *start = resolve_index(resolver, part(syntax, 0), "a bound");
    const Node *end = resolve_index(resolver, part(syntax, 1), "a bound");
    const Node *step =
        part(syntax, 2) ? resolve_index(resolver, part(syntax, 2), "a step") : ir_index(ir, 1);
    int64_t constant;
    /* Passes may make any step a constant, which they print as a cast: that fails when it runs. */
    if (step && node_is_int(step, &constant) && constant < 1 &&
        part(syntax, 2)->kind == SYNTAX_NUMBER)
        step = resolver_error(resolver, step->span, "a step must be 1 or more");
    ir->span = syntax->span;
    const Var *var = ir_var(ir, syntax->text, TYPE_INDEX, ROLE_VALUE);
    scope_enter(resolver);
    scope_declare(resolver, syntax, var);
    return start && end && step ? resolver_check(resolver, ir_range(ir, var, start, end, step))
                                : NULL;
}

static Op find_combiner(Resolver *resolver, const Syntax *syntax)
{
    Suggestion suggestion = {.wrong = syntax->text};
    for (Op horizontal = OP_REDUCE_SUM; op_is_horizontal(horizontal); horizontal++) {
        const char *name = op_reducer_name(op_combiner_of(horizontal));
        if (strcmp(name, syntax->text) == 0)
            return op_combiner_of(horizontal);
        suggestion_offer(&suggestion, name);
    }
    resolver_error(resolver, syntax->span, "unknown reducer '%s'%s", syntax->text,
                   suggestion_text(resolver->ir->arena, &suggestion));
    return OP_COUNT;
}

static const Node *resolve_reducer(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    Op combiner = find_combiner(resolver, syntax);
    NodeList args = {0};
    VEC_EACH(range, &part(syntax, 0)->parts)
        VEC_PUSH(resolver->ir->arena, &args, resolve_range(resolver, *range));
    const Node *value = resolve_expression(resolver, part(syntax, 1), hint);
    bool resolved = combiner != OP_COUNT;
    VEC_EACH(range, &args) {
        scope_leave(resolver);
        resolved &= *range != NULL;
    }
    if (!resolved || !value)
        return NULL;
    VEC_PUSH(resolver->ir->arena, &args, value);
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_REDUCE, .choice = combiner, .type = value->type};
    return resolver_check(resolver, ir_node(resolver->ir, &head, args.count, args.items));
}

const Node *resolve_binding(Resolver *resolver, const Syntax *syntax)
{
    Type type = TYPE_VOID;
    const Node *value = NULL;
    if (!part(syntax, 0))
        value = resolve_expression(resolver, part(syntax, 1), KIND_VOID);
    else if (resolve_type(resolver, part(syntax, 0), &type))
        value = resolve_as(resolver, part(syntax, 1), type);
    type = value && !part(syntax, 0) ? value->type : type;
    resolver->ir->span = syntax->span;
    const Var *var =
        type_is_void(type) ? NULL : ir_var(resolver->ir, syntax->text, type, syntax->choice);
    scope_declare(resolver, syntax, var);
    return value ? resolver_check(resolver, ir_let(resolver->ir, var, value)) : NULL;
}

static const Node *resolve_let_in(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    scope_enter(resolver);
    const Node *let = resolve_binding(resolver, syntax);
    const Node *result = resolve_expression(resolver, part(syntax, 2), hint);
    scope_leave(resolver);
    if (!let || !result)
        return NULL;
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_LET_IN, .type = result->type, .var = let->var};
    return ir_node(resolver->ir, &head, NODES(let->args[0], result));
}

const Node *resolve_argument(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    syntax = spell_out_signed(resolver, syntax, hint);
    resolver->ir->span = syntax->span;
    hint = literal_kind(resolver, syntax, hint);
    switch (syntax->kind) {
    case SYNTAX_NUMBER:
        return resolve_number(resolver, syntax, hint);
    case SYNTAX_BOOL:
        return ir_bool(resolver->ir, strcmp(syntax->text, "true") == 0);
    case SYNTAX_STRING:
        return ir_string(resolver->ir, syntax->text);
    case SYNTAX_INTERVAL:
    case SYNTAX_SLICE:
        return resolver_error(resolver, syntax->span, MISPLACED_VIEW);
    case SYNTAX_NAME: {
        const Constant *constant = find_constant(resolver, syntax->text);
        if (constant)
            return constant->value ? ir_node(resolver->ir, constant->value, 0, NULL) : NULL;
        const Symbol *symbol = scope_find(resolver, syntax);
        return symbol ? ir_ref(resolver->ir, symbol->var) : NULL;
    }
    case SYNTAX_OPERATOR:
        return resolve_operation(resolver, syntax, syntax->choice, hint);
    case SYNTAX_ELEMENT:
        return resolve_element(resolver, syntax);
    case SYNTAX_APPLY:
        return resolve_apply(resolver, syntax, hint);
    case SYNTAX_CALL:
        return resolve_call(resolver, syntax);
    case SYNTAX_REDUCER:
        return resolve_reducer(resolver, syntax, hint);
    default:
        return resolve_let_in(resolver, syntax, hint);
    }
}
