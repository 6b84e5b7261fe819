/* The order of the splitter's steps, and the manifest of its plan. */
#include "backend/spirv/split/module.h"
#include "support/map.h"

Split *split_plan(const SpirvPlugin *plugin, const uint32_t *words, size_t count,
                  Severity obstacles, Diagnostics *diagnostics)
{
    Split *split = ARENA_NEW(diagnostics->arena, Split, 1);
    *split = (Split){diagnostics->arena, diagnostics, obstacles, words, .count = (uint32_t)count};
    if (!split_parse(split, plugin) || !split_index(split))
        return NULL;
    split_place(split);
    size_t errors = diagnostics->errors;
    split_link(split);
    return diagnostics->errors == errors ? split : NULL;
}

bool split_has(const Split *split, Half half)
{
    return split->halves & half;
}

const char *half_name(Half half)
{
    return half == HALF_SPMD ? "spmd" : half == HALF_ESIMD ? "esimd" : "both";
}

/* A JSON array with an element on each line. */
typedef struct List {
    Text *out;
    const char *indent;
    bool has_elements;
} List;

static List open_list(Text *out, const char *indent, const char *key)
{
    text_printf(out, "%s\"%s\": [", indent, key);
    return (List){out, indent, false};
}

static Text *next_element(List *list)
{
    text_add(list->out, list->has_elements ? ",\n  " : "\n  ");
    text_add(list->out, list->indent);
    list->has_elements = true;
    return list->out;
}

static void close_list(const List *list)
{
    if (list->has_elements)
        text_printf(list->out, "\n%s", list->indent);
    text_add(list->out, "]");
}

static void list_entry_points(const Split *split, Text *out)
{
    Map sizes = {0};
    VEC_EACH(item, &split->items) {
        const uint32_t *words = &split->words[*item];
        if (op_at(split, *item) == SpvOpExecutionMode && words[2] == SpvExecutionModeSubgroupSize)
            map_put(split->arena, &sizes, &split->ids[words[1]], &words[3]);
    }
    List list = open_list(out, "  ", "entry_points");
    VEC_EACH(item, &split->entries) {
        uint32_t function = split->words[*item + 2];
        const uint32_t *size = map_get(&sizes, &split->ids[function]);
        text_add(next_element(&list), "{\"name\": ");
        text_add_json(out, string_at(split, *item + 3));
        text_printf(out, ", \"kind\": \"%s\", \"subgroup_size\": %s}",
                    half_name(half_of_entry(split, function)),
                    size ? arena_printf(split->arena, "%u", *size) : "null");
    }
    close_list(&list);
}

static void list_functions(const Split *split, Half half, bool imported, Text *out)
{
    List list = open_list(out, "    ", imported ? "imports" : "exports");
    VEC_EACH(id, &split->functions) {
        Symbol symbol;
        if (symbol_in_half(split, *id, half, &symbol) &&
            (symbol.linkage == SpvLinkageTypeImport) == imported)
            text_add_json(next_element(&list), symbol.name);
    }
    close_list(&list);
}

static void list_shared_variables(const Split *split, Text *out)
{
    List list = open_list(out, "  ", "shared_variables");
    VEC_EACH(id, &split->variables) {
        const Id *info = &split->ids[*id];
        if (!info->home)
            continue;
        text_add(next_element(&list), "{\"name\": ");
        text_add_json(out, split->symbols.items[info->symbol].name);
        text_printf(out, ", \"defined_in\": \"%s\"}", half_name(info->home));
    }
    close_list(&list);
}

void split_manifest(const Split *split, const char *members, Text *out)
{
    text_printf(out, "{\n  \"kind\": \"%s\",\n", half_name(split->halves));
    list_entry_points(split, out);
    for (Half half = HALF_SPMD; half <= HALF_ESIMD; half++) {
        text_printf(out, ",\n  \"%s\": %s", half_name(half),
                    split_has(split, half) ? "{\n" : "null");
        if (!split_has(split, half))
            continue;
        list_functions(split, half, false, out);
        text_add(out, ",\n");
        list_functions(split, half, true, out);
        text_add(out, "\n  }");
    }
    text_add(out, ",\n");
    list_shared_variables(split, out);
    text_printf(out, "%s\n}\n", members);
}
