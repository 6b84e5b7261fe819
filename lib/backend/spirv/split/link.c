/* What both halves have is either copied into each, or defined in one and linked from the other. */
#include "backend/spirv/split/module.h"
#include "support/map.h"

#include <string.h>

enum {
    MOST_NAME_BYTES = 1 << 16 /* well within what one instruction holds */
};

typedef struct Linker {
    Split *split;
    uint32_t *names; /* where each id's OpName is; found when first needed, as are the writers */
    const uint8_t *writers;
    Map owners; /* from each name in use to an Id, or to this Linker */
    bool calls_across;
    bool links_any;
} Linker;

static const char *debug_name(Linker *linker, uint32_t id)
{
    const Split *split = linker->split;
    if (!linker->names) {
        linker->names = ARENA_NEW(split->arena, uint32_t, split->id_count);
        VEC_EACH(item, &split->items) {
            uint32_t at = *item;
            if (op_at(split, at) == SpvOpName &&
                !has_trait(split, split->words[at + 1], TRAIT_LOCAL))
                linker->names[split->words[at + 1]] = at;
        }
    }
    return linker->names[id] ? string_at(split, linker->names[id] + 2) : "";
}

static const char *best_name(Linker *linker, uint32_t id)
{
    const Split *split = linker->split;
    return split->ids[id].symbol ? split->symbols.items[split->ids[id].symbol].name
                                 : debug_name(linker, id);
}

static void report(Linker *linker, Severity severity, uint32_t id, const char *problem)
{
    const Split *split = linker->split;
    Text name = {.arena = split->arena};
    if (*best_name(linker, id))
        text_add_quoted(&name, best_name(linker, id));
    else
        text_printf(&name, "%%%u", id);
    diagnose(split->diagnostics, severity, (Span){0}, "the %s %s %s",
             op_of(split, id) == SpvOpFunction ? "ESIMD function" : "variable", name.bytes,
             problem);
}

static void link_from(Linker *linker, uint32_t id, Half home)
{
    linker->split->ids[id].home = home;
    linker->split->ids[id].traits |= TRAIT_LINKED;
    linker->links_any = true;
}

static void settle_function(Linker *linker, uint32_t id)
{
    const Split *split = linker->split;
    const Id *info = &split->ids[id];
    bool crosses = info->kept == BOTH_HALVES;
    linker->calls_across |= crosses;
    if (info->traits & TRAIT_ENTRY && !info->symbol) {
        if (crosses)
            report(linker, split->obstacles, id,
                   "is an entry point, which cannot be exported to the SPMD code that calls it");
        return;
    }
    if (crosses && !(info->traits & TRAIT_STACK_CALL))
        report(linker, SEVERITY_WARNING, id,
               "is called from SPMD code, but is not decorated StackCallINTEL");
    if (crosses || (info->traits & TRAIT_STACK_CALL && !info->symbol))
        link_from(linker, id, HALF_ESIMD);
}

static void settle_variable(Linker *linker, uint32_t id)
{
    Split *split = linker->split;
    const Id *info = &split->ids[id];
    SpvStorageClass storage = split->words[info->at + 3];
    bool is_import =
        info->symbol && split->symbols.items[info->symbol].linkage == SpvLinkageTypeImport;
    if (is_import || info->traits & TRAIT_READ_ONLY || storage == SpvStorageClassInput ||
        storage == SpvStorageClassUniformConstant)
        return;
    if (!linker->writers)
        linker->writers = find_writers(split);
    unsigned writers = linker->writers[id];
    bool outlives_launch = storage != SpvStorageClassWorkgroup &&
                           storage != SpvStorageClassPrivate && storage != SpvStorageClassFunction;
    if (writers == BOTH_HALVES)
        report(linker, split->obstacles, id,
               "is written by both the SPMD and the ESIMD half, so the module cannot be split");
    else if (outlives_launch && (writers || info->symbol)) /* others may write to an export */
        link_from(linker, id, writers ? writers : HALF_SPMD);
    else if (writers && linker->calls_across)
        report(linker, split->obstacles, id,
               "is written by one half and used by the other, and only global memory can be "
               "linked, so the module cannot be split");
}

/* A name belongs to the first definition that is exported under it. Any other use only blocks it.
 */
static void claim_names(Linker *linker, const SpirvWords *ids)
{
    const Split *split = linker->split;
    VEC_EACH(id, ids) {
        const Id *info = &split->ids[*id];
        const Symbol *symbol = &split->symbols.items[info->symbol];
        if (!info->symbol || !info->kept)
            continue;
        const void *owner = map_get_name(&linker->owners, symbol->name);
        if (!owner || owner == linker)
            map_put_name(split->arena, &linker->owners, symbol->name,
                         symbol->linkage == SpvLinkageTypeImport ? (const void *)linker : info);
    }
}

static void name_links(Linker *linker, const SpirvWords *ids, const char *anonymous)
{
    Split *split = linker->split;
    VEC_EACH(id, ids) {
        Id *info = &split->ids[*id];
        if (!(info->traits & TRAIT_LINKED))
            continue;
        const char *name = best_name(linker, *id);
        if (*name && map_get_name(&linker->owners, name) == info)
            continue;
        if (!*name || strlen(name) > MOST_NAME_BYTES)
            name = anonymous;
        while (map_get_name(&linker->owners, name))
            name = arena_printf(split->arena, "%s_%u", name, *id);
        map_put_name(split->arena, &linker->owners, name, info);
        info->symbol = (uint32_t)split->symbols.count;
        info->traits &= ~TRAIT_OWN_LINKAGE;
        VEC_PUSH(split->arena, &split->symbols, (Symbol){name, SpvLinkageTypeExport});
    }
}

void split_link(Split *split)
{
    Linker linker = {.split = split};
    VEC_EACH(id, &split->functions)
        if (split->ids[*id].home)
            settle_function(&linker, *id);
    VEC_EACH(id, &split->variables)
        if (split->ids[*id].kept == BOTH_HALVES)
            settle_variable(&linker, *id);
    if (!linker.links_any)
        return;
    VEC_EACH(at, &split->entries)
        map_put_name(split->arena, &linker.owners, string_at(split, *at + 3), &linker);
    claim_names(&linker, &split->functions);
    claim_names(&linker, &split->variables);
    name_links(&linker, &split->functions, "esimd_function");
    name_links(&linker, &split->variables, "shared_variable");
}

bool symbol_in_half(const Split *split, uint32_t id, Half half, Symbol *symbol)
{
    const Id *info = &split->ids[id];
    if (!info->symbol || !(info->kept & half) || op_of(split, id) == SpvOpDecorationGroup)
        return false;
    *symbol = split->symbols.items[info->symbol];
    if (info->traits & TRAIT_LINKED) {
        symbol->linkage = info->home == half ? SpvLinkageTypeExport : SpvLinkageTypeImport;
        return true;
    }
    /* Of two copies only one is exported, or the halves could not be linked together. */
    return symbol->linkage != SpvLinkageTypeExport || info->kept != BOTH_HALVES ||
           half == HALF_SPMD;
}
