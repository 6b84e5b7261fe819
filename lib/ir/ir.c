#include "ir/ir.h"

#include "ir/device.h"
#include "support/suggest.h"

#include <string.h>

bool node_is_int(const Node *node, int64_t *value)
{
    if (node->op == OP_BROADCAST)
        node = node->args[0];
    if (node->op != OP_CONST || !kind_is(node->type.kind, CLASS_BITS))
        return false;
    *value = (int64_t)node->value;
    return true;
}

bool node_is(const Node *node, int64_t value)
{
    int64_t actual;
    return node_is_int(node, &actual) && actual == value;
}

static bool are_alike(const Node *a, const Node *b, bool copies_count)
{
    if (a == b)
        return true;
    if ((a->hash != b->hash && !copies_count) || a->op != b->op || a->choice != b->choice ||
        a->count != b->count || !type_equal(a->type, b->type))
        return false;
    bool has_text = op_has_text(a->op);
    bool has_var = copies_count && (node_refers(a) || node_declares(a));
    if (has_text  ? strcmp(a->text, b->text) != 0
        : has_var ? a->var->origin != b->var->origin
                  : a->value != b->value)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!are_alike(a->args[i], b->args[i], copies_count))
            return false;
    return true;
}

bool node_equal(const Node *a, const Node *b)
{
    return are_alike(a, b, false);
}

bool node_is_copy(const Node *a, const Node *b)
{
    return are_alike(a, b, true);
}

static bool same_node(const void *left, const void *right)
{
    return node_equal(left, right);
}

void *node_map_get(const Map *map, const Node *key)
{
    return map_get_hashed(map, key, key->hash, same_node);
}

void node_map_put(Arena *arena, Map *map, const Node *key, const void *value)
{
    map_put_hashed(arena, map, key, key->hash, same_node, value);
}

const Node *loop_attribute(const Node *loop, const char *key)
{
    for (size_t i = 2; i < loop->count; i++)
        if (strcmp(loop->args[i]->text, key) == 0)
            return loop->args[i]->args[0];
    return NULL;
}

const Node *find_jump(const Node *code, Op jump)
{
    if (!node_has(code, jump == OP_RETURN ? EFFECT_RETURNS : EFFECT_BREAKS))
        return NULL;
    EACH_OPERAND(operand, code) {
        const Node *found = find_jump(*operand, jump);
        if (found)
            return found;
    }
    return code->op == jump ? code : NULL;
}

uint64_t alloc_bytes(const Node *alloc)
{
    uint64_t bytes = kind_bytes(alloc->var->type.kind);
    EACH_OPERAND(dimension, alloc) {
        int64_t extent;
        if (!node_is_int(*dimension, &extent) || extent < 0 ||
            __builtin_mul_overflow(bytes, extent, &bytes))
            return UINT64_MAX;
    }
    return bytes;
}

bool statement_always_jumps(const Node *statement)
{
    switch (statement->op) {
    case OP_BREAK:
    case OP_CONTINUE:
    case OP_RETURN:
        return true;
    case OP_ASSERT:
        return node_is(statement->args[0], false);
    case OP_WHILE:
        return node_is(statement->args[0], true) && !find_jump(statement->args[1], OP_BREAK);
    case OP_IF:
        return statement_always_jumps(statement->args[1]) &&
               statement_always_jumps(statement->args[2]);
    case OP_BLOCK:
        EACH_OPERAND(inner, statement)
            if (statement_always_jumps(*inner))
                return true;
        return false;
    default:
        return false;
    }
}

const char *space_name(Space space)
{
    static const char *const names[] = {"heap", "stack", "shared", "private"};
    return names[space];
}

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
