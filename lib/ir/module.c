/* A module's functions: finding one by its name, and adding one. */
#include "ir/device.h"
#include "support/suggest.h"

#include <string.h>

typedef struct Directory {
    size_t count;
    Map functions;
    Map numbered; /* for a wanted name, how many numbers it has been through */
} Directory;

/* It is made anew if functions have come or gone other than through module_insert. */
static Directory *directory_of(const Module *module)
{
    if (module->directory && module->directory->count == module->functions.count)
        return module->directory;
    Directory *directory = ARENA_NEW(module->arena, Directory, 1);
    directory->count = module->functions.count;
    for (size_t i = directory->count; i-- > 0;)
        map_put_name(module->arena, &directory->functions, module->functions.items[i]->name,
                     module->functions.items[i]);
    return ((Module *)module)->directory = directory;
}

void module_insert(Module *module, Function *function, const Function *next)
{
    Directory *directory = directory_of(module);
    const char *wanted = function->name;
    size_t *number = map_name_counter(module->arena, &directory->numbered, wanted);
    while (module_find(module, function->name))
        function->name = arena_printf(module->arena, "%s_%zu", wanted, ++*number + 1);
    map_put_name(module->arena, &directory->functions, function->name, function);
    directory->count++;
    VEC_PUSH(module->arena, &module->functions, function);
    Function **all = module->functions.items;
    for (size_t at = module->functions.count - 1; at > 0; at--) {
        all[at] = all[at - 1];
        all[at - 1] = function;
        if (all[at] == next)
            break;
    }
}

Function *module_find(const Module *module, const char *name)
{
    return map_get_name(&directory_of(module)->functions, name);
}

const Function *module_entry(const Module *module, const char *name, Diagnostics *diagnostics)
{
    if (name && name[0] == '@')
        name++;
    Map traits = find_traits(module);
    const Function *entry = NULL;
    Suggestion suggestion = {.wrong = name};
    VEC_EACH(function, &module->functions) {
        if ((*function)->kind != FUNCTION_HOST)
            continue;
        if (name ? strcmp((*function)->name, name) == 0
                 : !(map_count(&traits, *function) & TRAIT_ASKS))
            entry = *function;
        else if (name)
            suggestion_offer(&suggestion, (*function)->name);
    }
    if (entry && (map_count(&traits, entry) & TRAIT_ASKS)) {
        diagnose(diagnostics, SEVERITY_ERROR, entry->span,
                 "@%s uses what only a kernel has, so the host cannot call it", entry->name);
        return NULL;
    }
    if (!entry && name)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "there is no func named '%s'%s", name,
                 suggestion_text(module->arena, &suggestion));
    else if (!entry)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "the file defines no func that the host can call");
    return entry;
}
