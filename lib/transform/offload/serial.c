/* Runs a serial statement in a one-item launch, where that moves less data than the host would.
 * A buffer's rank stands for its size, which is not known. */
#include "transform/offload/offload.h"

enum {
    FREE_BYTES = 4096 /* moving this much costs no more than a launch */
};

typedef struct Placer {
    Offloader *offloader;
    Map earlier; /* how many launches may have had each buffer by now */
    Map later;   /* and how many may yet have it */
    bool repeats;
} Placer;

typedef struct Tally {
    Arena *arena;
    Map *counts;
    size_t change;
} Tally;

static bool tally_launch(void *context, const Node *node)
{
    const Tally *tally = context;
    for (size_t i = 0; node->op == OP_LAUNCH && i < node->count; i++)
        if (node->args[i]->op == OP_BUFFER)
            *map_counter(tally->arena, tally->counts, node->args[i]->var) += tally->change;
    return node_has(node, EFFECT_OPAQUE);
}

static void tally(const Placer *placer, Map *counts, const Node *code, size_t change)
{
    walk(code, tally_launch, &(Tally){placer->offloader->ir->arena, counts, change});
}

static bool moves_less_on_device(const Placer *placer, const NodeList *used, const Changes *changes)
{
    uint64_t by_host = 0;
    uint64_t by_device = 0;
    VEC_EACH(name, used) {
        const Var *var = (*name)->var;
        const Node *shape = var_is_buffer(var) ? map_get(&placer->offloader->shapes, var) : NULL;
        if (!shape || (!declaration_has_strides(shape) && alloc_bytes(shape) <= FREE_BYTES))
            continue;
        uint64_t size = (uint64_t)1 << (3 * var->rank);
        bool is_there = map_count(&placer->earlier, var) > 0;
        bool goes_there = map_count(&placer->later, var) > 0;
        bool is_written = map_get(&changes->changed, var) != NULL;
        /* A parameter comes home in the end anyway, and one that is only read never left. */
        if (is_there && var_is_writable(var) && (var->role == ROLE_LOCAL || goes_there))
            by_host += is_written && goes_there ? 2 * size : size;
        else if (!is_there && !goes_there)
            by_device += size;
    }
    return by_host > by_device;
}

/* A variable's value comes back to the host in a buffer. Gives the load. */
static const Node *send_back(Offloader *offloader, const Node *value, Kernel *kernel)
{
    Module *ir = offloader->ir;
    const Var *buffer = ir_buffer(ir, "Result", value->type.kind, ROLE_LOCAL, 0);
    const Node *alloc = ir_alloc(ir, buffer, SPACE_HEAP, NULL);
    map_put(ir->arena, &offloader->shapes, buffer, alloc);
    ir_emit(ir, &kernel->setup, alloc);
    ir_emit(ir, &kernel->body, ir_store(ir, buffer, NULL, value));
    return ir_load(ir, buffer, NULL);
}

static const Node *launch_once(Offloader *offloader, const Node *statement, const NodeList *used,
                               const Changes *changes)
{
    Module *ir = offloader->ir;
    ir->span = statement->span;
    Kernel kernel = {.grid = ir_grid(ir, 1, &(const Node *){ir_index(ir, 1)}, NULL, NULL)};
    Map copies = {0};
    VEC_EACH(name, used)
        if ((*name)->op == OP_VAR && map_get(&changes->changed, (*name)->var))
            map_put(ir->arena, &copies, (*name)->var,
                    ir_ref(ir, ir_mutable(ir, &kernel.body, (*name)->var->name, *name)));
    NodeList after = {0};
    if (statement->op == OP_LET)
        ir_emit(ir, &after,
                ir_let(ir, statement->var, send_back(offloader, statement->args[0], &kernel)));
    else
        ir_emit(ir, &kernel.body, ir_clone(ir, statement, &copies));
    VEC_EACH(name, used) {
        const Node *copy = map_get(&copies, (*name)->var);
        if (copy)
            ir_emit(ir, &after, ir_assign(ir, (*name)->var, send_back(offloader, copy, &kernel)));
    }
    const Node *code = emit_launch(offloader, &kernel, statement->span);
    if (!code)
        return statement;
    if (offloader->run->remarks)
        diagnose(offloader->run->diagnostics, SEVERITY_REMARK, statement->span,
                 "ran this as @%s, in one work-item, since its data is on the device",
                 node_last(code)->callee->name);
    return ir_block(ir, NODES(code, ir_block_of(ir, &after)));
}

/* A device would skip an assert, or the check of a subscript that comes from data. Nor does a
 * launch hand back a buffer, a vector or a handle. */
static bool needs_host(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ASSERT || (node->op == OP_CHECKED && node_has(node, EFFECT_LOADS)) ||
           node->op == OP_ALLOC || node->op == OP_FREE || type_is_vector(node->type) ||
           (node->type.kind == KIND_HANDLE && node->op != OP_STRING) || stays_on_host(node);
}

static const Node *place_statement(Placer *placer, const Node *statement)
{
    Module *ir = placer->offloader->ir;
    if (!node_has(statement, EFFECT_READS_MEMORY | EFFECT_STORES) ||
        node_has(statement, EFFECT_OPAQUE | EFFECTS_JUMP) || node_find(statement, needs_host, NULL))
        return statement;
    NodeList used = collect_free_variables(ir, statement);
    Changes changes = collect_changes(ir->arena, statement);
    if (!moves_less_on_device(placer, &used, &changes))
        return statement;
    return launch_once(placer->offloader, statement, &used, &changes);
}

static const Node *place_node(void *context, const Node *node)
{
    Placer *placer = context;
    Module *ir = placer->offloader->ir;
    if (node->op == OP_BLOCK)
        return rewrite_operands(ir, node, place_node, placer);
    if (!op_is_statement(node->op))
        return node;
    if (!node_find_op(node, OP_LAUNCH))
        return place_statement(placer, node);
    if (node->op == OP_IF || placer->repeats)
        return rewrite_operands(ir, node, place_node, placer);
    /* Every launch in a loop is both before and after the rest of it. */
    tally(placer, &placer->earlier, node, 1);
    placer->repeats = true;
    const Node *placed = rewrite_operands(ir, node, place_node, placer);
    placer->repeats = false;
    tally(placer, &placer->later, node, (size_t)-1);
    return placed;
}

const Node *place_serial_code(Offloader *offloader, const Node *body)
{
    Placer placer = {.offloader = offloader};
    tally(&placer, &placer.later, body, 1);
    return placer.later.count ? place_node(&placer, body) : body;
}
