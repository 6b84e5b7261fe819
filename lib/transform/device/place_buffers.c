/* Finds memory for what a device cannot allocate by itself.
 *
 * A shared buffer whose size is not constant moves to the top of its kernel, with a size that the
 * host can work out. A work-item's own buffer that is large, or not of a constant size, becomes its
 * share of one that the host allocates. A vector comes to its kernel in a buffer too. */
#include "ir/arith.h"
#include "ir/grid.h"
#include "transform/bind_call.h"
#include "transform/device/extent.h"
#include "transform/overflow.h"
#include "transform/pass.h"

enum {
    LARGEST_PRIVATE_BYTES = 16 << 10
};

typedef struct Pool {
    const Node *param;
    const Node *room; /* of one work-item */
} Pool;

typedef VEC(Pool) Pools;

/* What a buffer that moves is sized by: the greatest of each of its dimensions, and at least 1. */
typedef struct Room {
    const Node *alloc;
    NodeList extents;
} Room;

typedef VEC(Room) Rooms;

typedef struct Placer {
    const PassRun *run;
    Map declarations;
    const Node *item, *items; /* of the whole launch */
    Map places;               /* for each buffer that moves, a reference to the new one */
    NodeList shared;          /* for each, a `let` of its length and its `alloc` */
    Pools pools;
    Rooms rooms;
    unsigned loops;
} Placer;

static const Node *room_for(Placer *placer, const Node *alloc)
{
    Module *ir = placer->run->ir;
    Room room = {alloc, {0}};
    EACH_OPERAND(dimension, alloc) {
        const Node *greatest = greatest_in_launch(ir, &placer->declarations, *dimension);
        if (!greatest) {
            diagnose(placer->run->diagnostics, SEVERITY_ERROR, alloc->span,
                     "a device must know the size of '%s' before the launch; compute it from "
                     "parameters and ids, or cap it with min",
                     alloc->var->name);
            break;
        }
        VEC_PUSH(ir->arena, &room.extents, ir_binary(ir, OP_MAX, greatest, ir_index(ir, 1)));
    }
    VEC_PUSH(ir->arena, &placer->rooms, room);
    return index_product(ir, room.extents.count, room.extents.items);
}

static bool moves(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ALLOC &&
           (node->choice == SPACE_SHARED ? alloc_bytes(node) == UINT64_MAX
                                         : alloc_bytes(node) > LARGEST_PRIVATE_BYTES);
}

/* A loop's shared buffer is new in each iteration, but its memory is not: all must be done with
 * it. */
static const Node *place_alloc(Placer *placer, const Node *alloc)
{
    Module *ir = placer->run->ir;
    bool is_shared = alloc->choice == SPACE_SHARED;
    const Node *wait = is_shared && placer->loops ? ir_barrier(ir) : NULL;
    if (!moves(NULL, alloc))
        return wait ? ir_block(ir, NODES(wait, alloc)) : alloc;
    const Var *buffer = ir_buffer(ir, alloc->var->name, alloc->var->type.kind,
                                  is_shared ? ROLE_LOCAL : ROLE_INOUT, 1);
    const Node *room = room_for(placer, alloc);
    map_put(ir->arena, &placer->places, alloc->var, ir_ref(ir, buffer));
    const Node *length = ir_ref(
        ir, ir_var(ir, arena_printf(ir->arena, "%s_length", buffer->name), TYPE_INDEX, ROLE_VALUE));
    if (is_shared) {
        ir_emit(ir, &placer->shared, ir_let(ir, length->var, room));
        ir_emit(ir, &placer->shared, ir_alloc(ir, buffer, SPACE_SHARED, &length));
    } else {
        VEC_PUSH(ir->arena, &placer->pools, (Pool){ir_param(ir, buffer, 1, &length), room});
    }
    return ir_block(ir, NODES(wait));
}

/* A buffer that moves loses its shape. Of the calls that take one, prepare-kernels leaves only
 * invoke_simd, and that takes no work-item's own. */
static void refuse_to_pass(const Placer *placer, const Node *call)
{
    EACH_OPERAND(argument, call)
        if ((*argument)->op == OP_BUFFER && map_get(&placer->places, (*argument)->var))
            diagnose(placer->run->diagnostics, SEVERITY_ERROR, call->span,
                     call->op == OP_INVOKE
                         ? "on a GPU, esimd code cannot be passed shared memory by invoke_simd"
                         : "place-buffers needs this call inlined, as prepare-kernels does");
}

/* Neighbouring work-items have neighbouring elements of a pool, which makes their accesses one. */
static const Node *place_node(void *context, const Node *node)
{
    Placer *placer = context;
    Module *ir = placer->run->ir;
    if (node->op == OP_ALLOC)
        return place_alloc(placer, node);
    placer->loops += node_is_loop(node);
    node = rewrite_operands(ir, node, place_node, placer);
    placer->loops -= node_is_loop(node);
    if (node_calls(node)) {
        refuse_to_pass(placer, node);
        return node;
    }
    const Node *place = node->count > 0 && node->args[0]->op == OP_BUFFER
                            ? map_get(&placer->places, node->args[0]->var)
                            : NULL;
    if (!place || node->op == OP_FREE)
        return place ? ir_nothing(ir) : node;
    node = ir_with_arg(ir, node, 0, place);
    if (place->var->role == ROLE_LOCAL)
        return node;
    const Node *row = ir_binary(ir, OP_MUL, node->args[1], placer->items);
    return ir_with_arg(ir, node, 1, ir_binary(ir, OP_ADD, row, placer->item));
}

static const Node *all_lanes(Module *ir, Type type)
{
    return ir_ramp(ir, ir_index(ir, 0), ir_index(ir, 1), type.lanes);
}

static void take_vectors_from_buffers(Module *ir, Function *kernel, NodeList *prologue)
{
    VEC_EACH(param, &kernel->params) {
        const Var *var = (*param)->var;
        if (!type_is_vector(var->type))
            continue;
        const Var *buffer = ir_buffer(ir, var->name, var->type.kind, ROLE_IN, 1);
        *param = ir_param(ir, buffer, NODES(ir_index(ir, var->type.lanes)));
        const Node *load = ir_flat_load(ir, ir_ref(ir, buffer), all_lanes(ir, var->type));
        ir_emit(ir, prologue, ir_let(ir, var, load));
    }
}

/* A kernel as its launches still know it. */
typedef struct Change {
    Function before;
    Pools pools; /* whose parameters come last */
    Rooms rooms;
} Change;

static void place_in_kernel(const PassRun *run, Function *kernel, Change *change)
{
    Module *ir = run->ir;
    Placer placer = {.run = run};
    const Node *body = kernel->body;
    NodeList prologue = {0};
    if (node_find(body, moves, NULL)) {
        body = pass_flatten.run(run, kernel);
        collect_declarations(ir->arena, body, &placer.declarations);
        Place place = place_as_asked(ir, MAX_GRID_RANK);
        const Node **ids = place_row(&place, OP_GLOBAL_ID);
        const Node **sizes = place_row(&place, OP_GLOBAL_SIZE);
        for (unsigned d = 0; d < MAX_GRID_RANK; d++)
            ids[d] = index_sub(ir, ids[d], place_row(&place, OP_GLOBAL_OFFSET)[d]);
        placer.item =
            ir_bind(ir, &prologue, "item", index_linearize(ir, MAX_GRID_RANK, ids, sizes));
        placer.items = ir_bind(ir, &prologue, "items", index_product(ir, MAX_GRID_RANK, sizes));
    }
    body = place_node(&placer, body);
    if (placer.pools.count == 0)
        prologue.count = 0;
    take_vectors_from_buffers(ir, kernel, &prologue);
    kernel->body =
        ir_block(ir, NODES(ir_block_of(ir, &placer.shared), ir_block_of(ir, &prologue), body));
    VEC_EACH(pool, &placer.pools) {
        VEC_PUSH(ir->arena, &kernel->sizes, pool->param->args[0]->var);
        VEC_PUSH(ir->arena, &kernel->params, pool->param);
    }
    change->pools = placer.pools;
    change->rooms = placer.rooms;
}

typedef struct Host {
    Module *ir;
    const Map *changes;
    Map shapes;
} Host;

static const Node *allocate(Module *ir, const Var *like, const Node *length, NodeList *out)
{
    const Var *buffer = ir_buffer(ir, like->name, like->type.kind, ROLE_LOCAL, 1);
    ir_emit(ir, out, ir_alloc(ir, buffer, SPACE_HEAP, &length));
    return ir_ref(ir, buffer);
}

/* A size that wrapped around would give the kernel a small buffer. */
static const Node *check_room(Module *ir, const Room *room, const Node *grid, Map *values)
{
    const Var *buffer = room->alloc->var;
    Place place = place_in(ir, grid);
    NodeList factors = {0};
    VEC_PUSH(ir->arena, &factors, ir_index(ir, kind_bytes(buffer->type.kind)));
    VEC_EACH(extent, &room->extents)
        VEC_PUSH(ir->arena, &factors, place_answer_all(ir, &place, ir_clone(ir, *extent, values)));
    for (unsigned d = 0; d < place.rank && room->alloc->choice != SPACE_SHARED; d++)
        VEC_PUSH(ir->arena, &factors, grid_global(grid, d));
    const Node *is_empty = logic_not(ir, index_all_positive(ir, place.rank, grid->args));
    return ir_assert(ir, logic_or(ir, is_empty, product_fits(ir, factors.count, factors.items)),
                     arena_printf(ir->arena, "the size of '%s' overflows", buffer->name), 0, NULL);
}

static const Node *pass_buffers(void *context, const Node *launch)
{
    const Host *host = context;
    Module *ir = host->ir;
    const Change *change = launch->op == OP_LAUNCH ? map_get(host->changes, launch->callee) : NULL;
    if (!change)
        return launch;
    NodeList out = {0};
    Map values = {0};
    const Node *call = launch_as_call(
        ir, ir_with_callee(ir, launch, &change->before, launch->count, launch->args));
    bind_call(ir, &host->shapes, call, &out, &values);
    const Node *grid = grid_bind(ir, node_last(launch), &out);
    NodeList args = {0};
    VEC_EACH(param, &change->before.params) {
        const Node *value = map_get(&values, (*param)->var);
        if (type_is_vector(value->type)) {
            const Node *lanes = all_lanes(ir, value->type);
            const Node *buffer = allocate(ir, (*param)->var, ir_index(ir, value->type.lanes), &out);
            ir_emit(ir, &out, ir_store(ir, buffer->var, &lanes, value));
            value = buffer;
        }
        VEC_PUSH(ir->arena, &args, value);
    }
    VEC_EACH(room, &change->rooms)
        ir_emit(ir, &out, check_room(ir, room, grid, &values));
    Place place = place_in(ir, grid);
    VEC_EACH(pool, &change->pools) {
        const Node *room = place_answer_all(ir, &place, ir_clone(ir, pool->room, &values));
        const Node *length = index_mul(ir, room, index_product(ir, place.rank, grid->args));
        length = ir_bind(ir, &out, "length", length);
        VEC_PUSH(ir->arena, &args, allocate(ir, pool->param->var, length, &out));
    }
    VEC_PUSH(ir->arena, &args, grid);
    ir_emit(ir, &out, ir_with_args(ir, launch, args.count, args.items));
    return ir_close_scope(ir, ir_block_of(ir, &out));
}

static void place_buffers(const PassRun *run)
{
    Module *ir = run->ir;
    Map changes = {0};
    VEC_EACH(each, &ir->functions) {
        Function *kernel = *each;
        if (kernel->kind != FUNCTION_KERNEL)
            continue;
        Change change = {.before = *kernel};
        kernel->params = (NodeList){0};
        bool has_vectors = false;
        VEC_EACH(param, &change.before.params) {
            VEC_PUSH(ir->arena, &kernel->params, *param);
            has_vectors |= type_is_vector((*param)->var->type);
        }
        ir->span = kernel->span;
        place_in_kernel(run, kernel, &change);
        if (has_vectors || change.rooms.count > 0)
            map_put(ir->arena, &changes, kernel, arena_copy(ir->arena, &change, 1, sizeof change));
    }
    for (size_t i = 0; changes.count > 0 && i < ir->functions.count; i++) {
        Function *function = ir->functions.items[i];
        if (function->body)
            function->body =
                rewrite_upward(ir, function->body, pass_buffers,
                               &(Host){ir, &changes, collect_shapes(ir->arena, function)});
    }
}

const Pass pass_place_buffers = {
    .name = "place-buffers",
    .summary = "after prepare-kernels, let the host size the buffers that a device cannot",
    .finish = place_buffers,
};
