#include "frontend/resolve.h"

#include "support/suggest.h"

void scope_enter(Resolver *resolver)
{
    resolver->scope++;
}

void scope_leave(Resolver *resolver)
{
    resolver->scope--;
    while (resolver->visible.count > 0) {
        Symbol *last = resolver->visible.items[resolver->visible.count - 1];
        if (last->scope <= resolver->scope)
            break;
        map_put_name(resolver->ir->arena, &resolver->symbols, last->name, last->shadowed);
        resolver->visible.count--;
    }
}

void scope_add(Resolver *resolver, Symbol *symbol)
{
    map_put_name(resolver->ir->arena, &resolver->symbols, symbol->name, symbol);
    VEC_PUSH(resolver->ir->arena, &resolver->visible, symbol);
}

Symbol *scope_declare(Resolver *resolver, const Syntax *name, const Var *var)
{
    Symbol *symbol = ARENA_NEW(resolver->ir->arena, Symbol, 1);
    *symbol = (Symbol){.name = name->text, .var = var, .span = name->span, .row_lanes = 1};
    symbol->scope = resolver->scope;
    symbol->shadowed = map_get_name(&resolver->symbols, name->text);
    const Symbol *twin = symbol->shadowed;
    if (twin && twin->scope == resolver->scope && !twin->freed.line) {
        resolver_error(resolver, name->span, "'%s' is already declared in this scope", name->text);
        diagnose(resolver->diagnostics, SEVERITY_NOTE, twin->span, "it was declared here");
    }
    scope_add(resolver, symbol);
    return symbol;
}

Symbol *scope_find(Resolver *resolver, const Syntax *name)
{
    Symbol *symbol = map_get_name(&resolver->symbols, name->text);
    if (find_constant(resolver, name->text)) {
        resolver_error(resolver, name->span, "'%s' is a constant, not a buffer", name->text);
        return NULL;
    }
    if (!symbol) {
        Suggestion suggestion = {.wrong = name->text};
        if (may_suggest(resolver->diagnostics))
            VEC_EACH(known, &resolver->visible)
                suggestion_offer(&suggestion, (*known)->name);
        resolver_error(resolver, name->span, "unknown name '%s'%s", name->text,
                       suggestion_text(resolver->ir->arena, &suggestion));
        return NULL;
    }
    if (symbol->freed.line) {
        resolver_error(resolver, name->span, "'%s' is used after it was freed", name->text);
        diagnose(resolver->diagnostics, SEVERITY_NOTE, symbol->freed, "it was freed here");
        return NULL;
    }
    return symbol->var ? symbol : NULL;
}
