/* Gives each work-item its share of one buffer, in place of a private one. */
#include "transform/launch/launch.h"

typedef struct Pooler {
    Launch *launch;
    const Node *alloc;
    const Var *pool;
    const Node *room;
} Pooler;

static bool uses_layout(const void *buffer, const Node *node)
{
    return node_takes(node, buffer) && !node_is_element(node) && node->op != OP_FREE;
}

bool uses_only_elements(const Node *code, const Var *buffer)
{
    return !node_find(code, uses_layout, buffer);
}

/* The pool's own checks would let a subscript reach into another row. */
static const Node *position_in_row(const Pooler *pooler, const Node *access)
{
    Module *ir = pooler->launch->ir;
    const Node *position = ir_index(ir, 0);
    for (unsigned d = 0; d < pooler->alloc->count; d++) {
        const Node *subscript = access->args[1 + d];
        const Node *extent = pooler->alloc->args[d];
        const char *what = arena_printf(ir->arena, "dimension %u of '%s'", d, pooler->pool->name);
        subscript = ir_make(
            ir, OP_CHECKED, subscript->type,
            NODES(subscript, ir_broadcast(ir, extent, subscript->type.lanes), ir_string(ir, what)));
        position = d ? ir_binary(ir, OP_ADD, ir_binary(ir, OP_MUL, position, extent), subscript)
                     : subscript;
    }
    return position;
}

static const Node *pool_element(const Pooler *pooler, const Node *access)
{
    Module *ir = pooler->launch->ir;
    size_t rank = pooler->alloc->count;
    NodeList args = {0};
    VEC_PUSH(ir->arena, &args, ir_ref(ir, pooler->pool));
    for (size_t d = 0; d < rank && !pooler->room; d++)
        VEC_PUSH(ir->arena, &args, access->args[1 + d]);
    VEC_PUSH(ir->arena, &args, pooler->launch->item);
    if (pooler->room)
        VEC_PUSH(ir->arena, &args, position_in_row(pooler, access));
    for (size_t i = 1 + rank; i < access->count; i++)
        VEC_PUSH(ir->arena, &args, access->args[i]);
    return ir_with_args(ir, access, args.count, args.items);
}

static const Node *copy_row(const Pooler *pooler, const Var *copy, bool to_pool)
{
    Module *ir = pooler->launch->ir;
    const Node *at = ir_ref(ir, ir_var(ir, "element", TYPE_INDEX, ROLE_VALUE));
    const Node *place[] = {pooler->launch->item, at};
    const Node *buffer = ir_ref(ir, copy);
    const Node *move = to_pool ? ir_store(ir, pooler->pool, place, ir_flat_load(ir, buffer, at))
                               : ir_flat_store(ir, buffer, at, ir_load(ir, pooler->pool, place));
    const Node *count = index_product(ir, pooler->alloc->count, pooler->alloc->args);
    return ir_for(ir, ir_range(ir, at->var, ir_index(ir, 0), count, NULL), move);
}

/* A call to the outside takes a whole buffer, so it is lent a copy of the row. */
static const Node *lend_copy(const Pooler *pooler, const Node *statement)
{
    Module *ir = pooler->launch->ir;
    const Var *original = pooler->alloc->var;
    const Var *copy = ir_var_like(ir, original);
    const Node *call = ir_substitute(ir, statement->args[0], original, ir_ref(ir, copy));
    const Node *copy_in = copy_row(pooler, copy, false);
    return ir_block(ir, NODES(ir_alloc(ir, copy, SPACE_PRIVATE, pooler->alloc->args), copy_in,
                              ir_with_arg(ir, statement, 0, call), copy_row(pooler, copy, true)));
}

static const Node *pool_node(void *context, const Node *node)
{
    const Pooler *pooler = context;
    Module *ir = pooler->launch->ir;
    const Var *buffer = pooler->alloc->var;
    if ((node->op == OP_LET || node->op == OP_EVALUATE) && node_uses(node, buffer))
        return node_prefetches(node) ? ir_nothing(ir) : lend_copy(pooler, node);
    if (!node_takes(node, buffer))
        return node;
    if (node_is_element(node) || node->op == OP_ADDRESS)
        return pool_element(pooler, node);
    if (node->op < OP_FLAT_LOAD || node->op > OP_FLAT_ATOMIC)
        return node;
    const Node *row = index_mul(ir, pooler->launch->item, pooler->room);
    node = ir_with_arg(ir, node, 1, ir_binary(ir, OP_ADD, row, node->args[1]));
    return ir_with_arg(ir, node, 0, ir_ref(ir, pooler->pool));
}

Pooled pool_private(Launch *launch, const Node *alloc, const Node *code, const Node *room)
{
    Module *ir = launch->ir;
    const Node *shape[MAX_RANK + 1] = {launch->items, room};
    for (size_t d = 0; d <= alloc->count && !room; d++)
        shape[d] = d < alloc->count ? alloc->args[d] : launch->items;
    const Var *pool = ir_buffer(ir, alloc->var->name, alloc->var->type.kind, ROLE_LOCAL,
                                room ? 2 : alloc->count + 1);
    map_put(ir->arena, &launch->varying, pool, pool);
    const Node *pool_alloc = ir_alloc(ir, pool, SPACE_SHARED, shape);
    return (Pooled){pool_alloc,
                    rewrite_upward(ir, code, pool_node, &(Pooler){launch, alloc, pool, room})};
}
