#include "frontend/resolve.h"

#include <string.h>

Symbol *declare_buffer(Resolver *resolver, const Syntax *syntax, VarRole role)
{
    Type type = TYPE_VOID;
    const Var *buffer = NULL;
    if (resolve_type(resolver, part(syntax, 0), &type)) {
        size_t rank = part(syntax, 1)->parts.count + type_is_vector(type);
        resolver->ir->span = syntax->span;
        if (rank > MAX_RANK)
            resolver_error(resolver, syntax->span, "a buffer has at most %d dimensions", MAX_RANK);
        else
            buffer = ir_buffer(resolver->ir, syntax->text, type.kind, role, (unsigned)rank);
    }
    Symbol *symbol = scope_declare(resolver, syntax, buffer);
    symbol->row_lanes = type.lanes;
    return symbol;
}

bool resolve_shape(Resolver *resolver, const Syntax *list, NodeList *shape)
{
    bool resolved = true;
    VEC_EACH(item, &list->parts) {
        const Node *dimension = resolve_index(resolver, *item, "a dimension or a stride");
        VEC_PUSH(resolver->ir->arena, shape, dimension);
        resolved &= dimension != NULL;
    }
    return resolved;
}

static const Node *resolve_alloc(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    NodeList shape = {0};
    bool resolved = resolve_shape(resolver, part(syntax, 1), &shape);
    const Symbol *symbol = declare_buffer(resolver, syntax, ROLE_LOCAL);
    const Syntax *written = part(syntax, 2);
    Space space = SPACE_HEAP;
    while (written && space < SPACE_COUNT && strcmp(written->text, space_name(space)) != 0)
        space++;
    if (space == SPACE_COUNT)
        return resolver_error(resolver, written->span,
                              "expected 'heap', 'stack', 'shared' or 'private'");
    if (!resolved || !symbol->var)
        return NULL;
    if (symbol->row_lanes > 1)
        VEC_PUSH(ir->arena, &shape, ir_index(ir, symbol->row_lanes));

    /* A shape must hold for the buffer's whole life, so what could change is read once. */
    NodeList statements = {0};
    VEC_EACH(dimension, &shape)
        if (!node_is_pure(*dimension))
            *dimension = ir_bind(ir, &statements, "extent", *dimension);
    const Node *alloc = ir_alloc(ir, symbol->var, space, shape.items);
    ir_emit(ir, &statements, resolver_check(resolver, alloc));
    return ir_block_of(ir, &statements);
}

static const Node *resolve_free(Resolver *resolver, const Syntax *syntax)
{
    Symbol *symbol = scope_find(resolver, syntax);
    if (!symbol)
        return NULL;
    if (symbol->var->role != ROLE_LOCAL || symbol->scope != resolver->scope) {
        resolver_error(resolver, syntax->span, "only an 'alloc' of this same block can be freed");
        note_declaration(resolver, symbol->span, symbol->name);
        return NULL;
    }
    symbol->freed = syntax->span;
    return ir_make(resolver->ir, OP_FREE, TYPE_VOID, NODES(ir_ref(resolver->ir, symbol->var)));
}

/* `X[@next()] += 1` both loads and stores the element, but must work out its place once. */
static const Node *pin_subscripts(Module *ir, const Node *load, NodeList *statements)
{
    if (!node_has(load, EFFECTS_CALL | EFFECT_NESTS))
        return load;
    const Node *subscripts[MAX_RANK];
    for (size_t i = 1; i < load->count; i++)
        subscripts[i - 1] = ir_bind(ir, statements, "at", load->args[i]);
    return ir_load(ir, load->args[0]->var, subscripts);
}

static const Node *resolve_assignment(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    if (find_constant(resolver, part(syntax, 0)->text))
        return resolver_error(resolver, syntax->span, "cannot assign to '%s', which is a constant",
                              part(syntax, 0)->text);
    const Node *target = resolve_expression(resolver, part(syntax, 0), KIND_VOID);
    if (!target) {
        /* Literals alone would get some other type than the target's, and errors for that. */
        if (literal_kind(resolver, part(syntax, 1), KIND_VOID) == KIND_VOID)
            resolve_expression(resolver, part(syntax, 1), KIND_VOID);
        return NULL;
    }
    const Node *value = resolve_as(resolver, part(syntax, 1), target->type);
    if (target->op == OP_VAR && target->var->role != ROLE_MUTABLE) {
        resolver_error(resolver, syntax->span, "cannot assign to '%s', which is not a 'var'",
                       target->var->name);
        note_declaration(resolver, target->var->span, target->var->name);
        return NULL;
    }
    NodeList statements = {0};
    ir->span = syntax->span;
    if (value && syntax->choice != OP_ASSIGN) {
        target = pin_subscripts(ir, target, &statements);
        value = resolver_check(resolver, ir_binary(ir, syntax->choice, target, value));
    }
    if (!value)
        return NULL;
    const Node *assignment = target->op == OP_VAR
                                 ? ir_assign(ir, target->var, value)
                                 : ir_store(ir, target->args[0]->var, target->args + 1, value);
    ir_emit(ir, &statements, resolver_check(resolver, assignment));
    return ir_block_of(ir, &statements);
}

static const Node *add_attribute(Resolver *resolver, const Node *loop, const Syntax *attribute)
{
    const Syntax *written = spell_out(resolver, part(attribute, 0));
    if (written->kind != SYNTAX_NUMBER && written->kind != SYNTAX_BOOL &&
        written->kind != SYNTAX_STRING)
        return resolver_error(resolver, written->span, "an attribute is a literal or a string");
    const Node *value = resolve_expression(resolver, written, KIND_VOID);
    if (!value)
        return NULL;
    if (strcmp(attribute->text, "lanes") == 0 &&
        !(type_is_index(value->type) && lanes_are_valid((int64_t)value->value) && value->value > 1))
        return resolver_error(resolver, written->span, "'lanes' is a power of two from 2 to %d",
                              MAX_LANES);
    if (strcmp(attribute->text, "threads") == 0 &&
        !(type_is_index(value->type) && (int64_t)value->value > 0))
        return resolver_error(resolver, written->span, "'threads' is a positive integer");
    bool is_flag =
        strcmp(attribute->text, "serial") == 0 || strcmp(attribute->text, "independent") == 0;
    if (is_flag && written->kind != SYNTAX_BOOL)
        return resolver_error(resolver, written->span, "'%s' is true or false", attribute->text);
    return loop ? ir_loop_with(resolver->ir, loop, attribute->text, value) : NULL;
}

static const Node *add_attributes(Resolver *resolver, const Node *loop, const Syntax *list)
{
    enum {
        MOST_ATTRIBUTES = 256
    };
    if (list->parts.count > MOST_ATTRIBUTES)
        return resolver_error(resolver, list->span, "a loop has at most %d attributes",
                              MOST_ATTRIBUTES);
    VEC_EACH(attribute, &list->parts)
        loop = add_attribute(resolver, loop, *attribute);
    return loop;
}

static const Node *resolve_loop_body(Resolver *resolver, const Syntax *block)
{
    resolver->loops++;
    const Node *body = resolve_block(resolver, block);
    resolver->loops--;
    return body;
}

/* The loops of a nest from its range number `level` inward. */
static const Node *resolve_nest(Resolver *resolver, const Syntax *syntax, size_t level)
{
    const Syntax *ranges = part(syntax, 0);
    bool innermost = level + 1 == ranges->parts.count;
    const Node *range = resolve_range(resolver, part(ranges, level));
    if (range)
        map_put(resolver->ir->arena, &resolver->ranges, range->var, range);
    const Node *body = innermost ? resolve_loop_body(resolver, part(syntax, 2))
                                 : resolve_nest(resolver, syntax, level + 1);
    scope_leave(resolver);
    if (!range || !body)
        return NULL;
    resolver->ir->span = syntax->span;
    const Node *loop = ir_for(resolver->ir, range, body);
    if (syntax->choice == LOOP_PARALLEL ? level == 0 : innermost)
        loop = ir_loop_as(resolver->ir, loop, syntax->choice);
    return innermost && part(syntax, 1) ? add_attributes(resolver, loop, part(syntax, 1)) : loop;
}

static const Node *resolve_conditional(Resolver *resolver, const Syntax *syntax)
{
    const Node *condition = resolve_expression(resolver, part(syntax, 0), KIND_BOOL);
    bool loops = syntax->kind == SYNTAX_WHILE;
    const Node *body = (loops ? resolve_loop_body : resolve_block)(resolver, part(syntax, 1));
    const Node *otherwise = part(syntax, 2) ? resolve_block(resolver, part(syntax, 2)) : NULL;
    if (!condition)
        return NULL;
    Module *ir = resolver->ir;
    ir->span = syntax->span;
    return resolver_check(resolver, loops ? ir_make(ir, OP_WHILE, TYPE_VOID, NODES(condition, body))
                                          : ir_if(ir, condition, body, otherwise));
}

static const Node *resolve_assert(Resolver *resolver, const Syntax *syntax)
{
    const Node *condition = resolve_expression(resolver, part(syntax, 0), KIND_BOOL);
    if (part(syntax, 1)->kind != SYNTAX_STRING)
        return resolver_error(resolver, part(syntax, 1)->span, "a message is one string");
    NodeList values = {0};
    for (size_t i = 2; i < syntax->parts.count && condition; i++) {
        const Node *value = resolve_index(resolver, part(syntax, i), "a value in a message");
        VEC_PUSH(resolver->ir->arena, &values, value);
        condition = value ? condition : NULL;
    }
    if (!condition)
        return NULL;
    resolver->ir->span = syntax->span;
    return resolver_check(resolver, ir_assert(resolver->ir, condition, part(syntax, 1)->text,
                                              values.count, values.items));
}

static const Node *resolve_jump(Resolver *resolver, const Syntax *syntax)
{
    const Function *function = resolver->function;
    if ((syntax->choice == OP_BREAK || syntax->choice == OP_CONTINUE) && resolver->loops == 0)
        return resolver_error(resolver, syntax->span, "'%s' is outside any loop", syntax->text);
    if (syntax->choice != OP_RETURN)
        return ir_make(resolver->ir, syntax->choice, TYPE_VOID, 0, NULL);
    const Node *value =
        syntax->parts.count ? resolve_as(resolver, part(syntax, 0), function->result) : NULL;
    if (syntax->parts.count && !value)
        return NULL;
    Type type = value ? value->type : TYPE_VOID;
    if (!type_equal(type, function->result) && !map_get(&resolver->broken, function))
        return resolver_error(resolver, value ? value->span : syntax->span,
                              "@%s returns %s, not %s", function->name,
                              type_name(function->result).text, type_name(type).text);
    resolver->ir->span = syntax->span;
    return ir_make(resolver->ir, OP_RETURN, TYPE_VOID, value != NULL, &value);
}

static const Node *resolve_statement(Resolver *resolver, const Syntax *syntax)
{
    resolver->ir->span = syntax->span;
    switch (syntax->kind) {
    case SYNTAX_LET:
        return resolve_binding(resolver, syntax);
    case SYNTAX_ALLOC:
        return resolve_alloc(resolver, syntax);
    case SYNTAX_FREE:
        return resolve_free(resolver, syntax);
    case SYNTAX_ASSIGN:
        return resolve_assignment(resolver, syntax);
    case SYNTAX_FOR:
        return resolve_nest(resolver, syntax, 0);
    case SYNTAX_WHILE:
    case SYNTAX_IF:
        return resolve_conditional(resolver, syntax);
    case SYNTAX_ASSERT:
        return resolve_assert(resolver, syntax);
    case SYNTAX_LAUNCH:
        return resolve_launch(resolver, syntax);
    case SYNTAX_PART:
        return resolve_part(resolver, syntax);
    case SYNTAX_NAMED:
    case SYNTAX_AXES:
    case SYNTAX_REGIONS:
    case SYNTAX_INIT:
        return resolve_named_block(resolver, syntax);
    case SYNTAX_JUMP:
        return resolve_jump(resolver, syntax);
    default: {
        const Node *call = resolve_argument(resolver, syntax, KIND_VOID);
        return call ? resolver_check(resolver, ir_evaluate(resolver->ir, call)) : NULL;
    }
    }
}

const Node *resolve_block(Resolver *resolver, const Syntax *block)
{
    NodeList statements = {0};
    scope_enter(resolver);
    VEC_EACH(statement, &block->parts)
        ir_emit(resolver->ir, &statements, resolve_statement(resolver, *statement));
    scope_leave(resolver);
    resolver->ir->span = block->span;
    return ir_block_of(resolver->ir, &statements);
}
