#include "ir/ir.h"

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
