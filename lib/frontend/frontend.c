/* Functions: all signatures first, so that any function can call any other, then the bodies. */
#include "frontend/frontend.h"

#include "frontend/include.h"
#include "frontend/resolve.h"
#include "frontend/tvmscript/tvmscript.h"
#include "ir/device.h"

static Symbol *declare_param(Resolver *resolver, const Syntax *syntax)
{
    if (syntax->choice != ROLE_VALUE)
        return declare_buffer(resolver, syntax, syntax->choice);
    Type type;
    resolver->ir->span = syntax->span;
    bool typed = resolve_type(resolver, part(syntax, 0), &type);
    return scope_declare(resolver, syntax,
                         typed ? ir_var(resolver->ir, syntax->text, type, ROLE_VALUE) : NULL);
}

static void declare_sizes(Resolver *resolver, Function *function, const Syntax *shape)
{
    if (!shape)
        return;
    VEC_EACH(dimension, &shape->parts) {
        const Syntax *name = *dimension;
        if (name->kind != SYNTAX_NAME || map_get_name(&resolver->symbols, name->text) ||
            find_constant(resolver, name->text))
            continue;
        resolver->ir->span = name->span;
        const Var *size = ir_var(resolver->ir, name->text, TYPE_INDEX, ROLE_VALUE);
        scope_declare(resolver, name, size);
        VEC_PUSH(resolver->ir->arena, &function->sizes, size);
    }
}

static const Node *resolve_param(Resolver *resolver, const Syntax *syntax, const Symbol *symbol)
{
    Module *ir = resolver->ir;
    const Syntax *dimensions = part(syntax, 1);
    const Syntax *strides = part(syntax, 2);
    NodeList shape = {0};
    if ((dimensions && !resolve_shape(resolver, dimensions, &shape)) || !symbol->var)
        return NULL;
    int64_t constant;
    VEC_EACH(dimension, &shape)
        if (node_is_int(*dimension, &constant) && constant < 0)
            return resolver_error(resolver, (*dimension)->span, "a dimension cannot be negative");
    if (strides && symbol->row_lanes > 1)
        return resolver_error(resolver, strides->span, "a buffer of vectors cannot have strides");
    if (strides && strides->parts.count != shape.count)
        return resolver_error(resolver, strides->span, "'%s' needs %zu strides, not %zu",
                              symbol->name, shape.count, strides->parts.count);
    if (strides && !resolve_shape(resolver, strides, &shape))
        return NULL;
    ir->span = syntax->span;
    if (symbol->row_lanes > 1)
        VEC_PUSH(ir->arena, &shape, ir_index(ir, symbol->row_lanes));
    Node head = {.op = OP_PARAM, .type = TYPE_VOID, .var = symbol->var};
    return resolver_check(resolver, ir_node(ir, &head, shape.count, shape.items));
}

static void check_signature(Resolver *resolver, const Function *function)
{
    if (function->params.count + function->sizes.count > MAX_PARAMETERS)
        resolver_error(resolver, function->span, "a function has at most %d parameters and sizes",
                       MAX_PARAMETERS);
    VEC_EACH(param, &function->params)
        if (function->is_pure && *param &&
            (var_is_writable((*param)->var) || (*param)->var->type.kind == KIND_HANDLE))
            resolver_error(resolver, (*param)->span,
                           "a pure extern takes no handle or writable buffer");
    bool has_vector = type_is_vector(function->result);
    VEC_EACH(param, &function->params)
        has_vector |= *param && type_is_vector((*param)->var->type);
    if (has_vector && function->kind == FUNCTION_EXTERN)
        resolver_error(resolver, function->span, "an extern cannot take or give a vector");
}

/* A function, with the names that its signature declares. */
typedef struct Declared {
    Function *function;
    Symbol **symbols;
    size_t count;
    const Map *constants;
    const Syntax *body;
} Declared;

static Declared declare_function(Resolver *resolver, const Syntax *syntax)
{
    Arena *arena = resolver->ir->arena;
    Function *function = ARENA_NEW(arena, Function, 1);
    *function = (Function){
        .name = syntax->text, .kind = syntax->choice, .span = syntax->span, .result = TYPE_VOID};
    const Function *twin = map_get_name(&resolver->functions, function->name);
    if (twin) {
        resolver_error(resolver, function->span, "@%s is already defined", function->name);
        diagnose(resolver->diagnostics, SEVERITY_NOTE, twin->span, "it was defined here");
    } else {
        map_put_name(arena, &resolver->functions, function->name, function);
    }
    VEC_PUSH(arena, &resolver->ir->functions, function);

    size_t errors = resolver->diagnostics->errors;
    const Syntax *params = part(syntax, 0);
    scope_enter(resolver);
    VEC_EACH(param, &params->parts)
        declare_param(resolver, *param);
    VEC_EACH(param, &params->parts) {
        declare_sizes(resolver, function, part(*param, 1));
        declare_sizes(resolver, function, part(*param, 2));
    }
    for (size_t i = 0; i < params->parts.count; i++)
        VEC_PUSH(arena, &function->params,
                 resolve_param(resolver, part(params, i), resolver->visible.items[i]));
    if (part(syntax, 1))
        resolve_type(resolver, part(syntax, 1), &function->result);
    function->is_pure = function->kind == FUNCTION_EXTERN && part(syntax, 3);
    if (function->kind == FUNCTION_KERNEL && part(syntax, 3))
        function->subgroup_size = resolve_subgroup_size(resolver, part(syntax, 3));
    function->is_esimd = part(syntax, 4) != NULL;
    if (function->is_esimd && function->subgroup_size > 1)
        resolver_error(resolver, part(syntax, 3)->span,
                       "each work-item of an esimd kernel is alone in its sub-group");
    check_signature(resolver, function);
    if (resolver->diagnostics->errors > errors)
        map_put(arena, &resolver->broken, function, function);
    size_t count = resolver->visible.count;
    Symbol **symbols = arena_copy(arena, resolver->visible.items, count, sizeof(Symbol *));
    scope_leave(resolver);
    return (Declared){function, symbols, count, resolver->constants, part(syntax, 2)};
}

static void define_function(Resolver *resolver, Declared declared)
{
    const Syntax *body = declared.body;
    Function *function = declared.function;
    size_t errors = resolver->diagnostics->errors;
    resolver->function = function;
    resolver->constants = declared.constants;
    scope_enter(resolver);
    for (size_t i = 0; i < declared.count; i++)
        scope_add(resolver, declared.symbols[i]);
    function->body = resolve_block(resolver, body);
    scope_leave(resolver);
    if (resolver->diagnostics->errors == errors && resolver->broken.count == 0 &&
        !type_is_void(function->result) && !statement_always_jumps(function->body))
        resolver_error(resolver, body->span, "@%s can end here without returning its %s",
                       function->name, type_name(function->result).text);
}

static void add_constant(Resolver *resolver, Unit *unit, const Constant *constant)
{
    const Constant *twin = map_get_name(&unit->constants, constant->name);
    if (!twin) {
        map_put_name(resolver->ir->arena, &unit->constants, constant->name, constant);
        VEC_PUSH(resolver->ir->arena, &unit->constant_names, constant->name);
    } else if (twin != constant) {
        resolver_error(resolver, constant->span, "'%s' is already defined", constant->name);
        diagnose(resolver->diagnostics, SEVERITY_NOTE, twin->span, "it was defined here");
    }
}

/* A file sees the constants of those that it includes, so none can capture another file's size. */
static void define_constants(Resolver *resolver, Unit *unit)
{
    VEC_EACH(inner, &unit->includes)
        VEC_EACH(name, &(*inner)->constant_names)
            add_constant(resolver, unit, map_get_name(&(*inner)->constants, *name));
    VEC_EACH(item, &unit->items->parts)
        if ((*item)->kind == SYNTAX_CONSTANT)
            add_constant(resolver, unit, define_constant(resolver, *item));
}

Module *frontend_read(Arena *arena, Source *source, Diagnostics *diagnostics)
{
    if (source->length <= MAX_SOURCE_BYTES && tvmscript_recognizes(source))
        return tvmscript_read(arena, source, diagnostics);
    size_t errors = diagnostics->errors;
    WrittenScripts scripts = {0};
    Units units = parse_units(source, &scripts, diagnostics);
    if (diagnostics->errors > errors)
        return NULL;

    Module *module = ARENA_NEW(arena, Module, 1);
    *module = (Module){.arena = arena, .source_name = source->name, .included = source->next};
    Resolver resolver = {.ir = module, .diagnostics = diagnostics};
    VEC(Declared) functions = {0};
    VEC_EACH(unit, &units) {
        resolver.constants = &(*unit)->constants;
        define_constants(&resolver, *unit);
        VEC_EACH(item, &(*unit)->items->parts)
            if ((*item)->kind == SYNTAX_FUNCTION)
                VEC_PUSH(arena, &functions, declare_function(&resolver, *item));
    }
    VEC_EACH(declared, &functions)
        if (declared->body)
            define_function(&resolver, *declared);
    resolve_scripts(module, &scripts, diagnostics);
    if (diagnostics->errors == errors)
        check_device_rules(module, diagnostics);
    if (diagnostics->errors == errors)
        require_whole_subgroups(&resolver);
    return diagnostics->errors > errors ? NULL : module;
}
