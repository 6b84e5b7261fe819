/* Finds what only a host can do. */
#include "transform/offload/offload.h"

enum {
    DEEPEST_CALL = 32
};

typedef struct Search {
    Arena *arena;
    Map active, finished;
    unsigned depth;
    HostOnly found;
} Search;

static const char *own_reason(const Search *search, const Node *node)
{
    switch (node->op) {
    case OP_CALL:
    case OP_INVOKE:
        if (!node->callee->body)
            return arena_printf(search->arena, "@%s is an extern", node->callee->name);
        if (map_get(&search->active, node->callee))
            return arena_printf(search->arena, "@%s is recursive", node->callee->name);
        return search->depth == DEEPEST_CALL ? "calls nest too deep here" : NULL;
    case OP_CALL_PACKED:
    case OP_CALL_PACKED_RAW:
        return "this is a packed call";
    case OP_ADDRESS:
    case OP_FLAT_ADDRESS:
    case OP_RAW_LOAD:
    case OP_RAW_STORE:
    case OP_GET_FIELD:
    case OP_SET_FIELD:
    case OP_STACK_ALLOC:
    case OP_DEVICE_ALLOC:
    case OP_DEVICE_FREE:
        return arena_printf(search->arena, "'%s' works on raw memory", op_info(node->op).spelling);
    default:
        return NULL;
    }
}

static bool search_node(void *context, const Node *node)
{
    Search *search = context;
    if (search->found.place || !node_has(node, EFFECT_OPAQUE))
        return false;
    const char *reason = own_reason(search, node);
    if (reason) {
        search->found = (HostOnly){node, reason, NULL};
    } else if (node_calls(node) && !map_get(&search->finished, node->callee)) {
        map_put(search->arena, &search->active, node->callee, node);
        search->depth++;
        walk(node->callee->body, search_node, search);
        search->depth--;
        map_put(search->arena, &search->active, node->callee, NULL);
        map_put(search->arena, &search->finished, node->callee, node);
        search->found.call = search->found.place ? node : NULL;
    }
    return true;
}

HostOnly find_host_only(Arena *arena, const Node *code)
{
    Search search = {.arena = arena};
    walk(code, search_node, &search);
    return search.found;
}

void report_host_only(Diagnostics *diagnostics, const HostOnly *found)
{
    diagnose(diagnostics, SEVERITY_ERROR, found->place->span, "%s, so it cannot run on a device",
             found->reason);
    if (found->call)
        diagnose(diagnostics, SEVERITY_NOTE, found->call->span, "it is reached from this call");
}
