/* Gives the loops of a tile constant counts, so that they can be unrolled and live in registers:
 * `specialize` for the whole tiles, and `pad` for those at an edge too. */
#include "transform/schedule/nest.h"

#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    MAX_TILE_LOOPS = MAX_RESULTS,
    MAX_SIZES = 8
};

typedef struct TileLoop {
    const Node *range;
    const Node *count;
    int64_t sizes[MAX_SIZES]; /* rising, up to the most that it runs */
    size_t size_count;
} TileLoop;

typedef struct Tile {
    Scheduler *scheduler;
    Module *ir;
    TileLoop loops[MAX_TILE_LOOPS];
    size_t count;
    Site root; /* the outermost loop that holds nothing but the tile, and knows its counts */
} Tile;

static bool add_size(Tile *tile, int64_t size)
{
    TileLoop *loop = &tile->loops[tile->count - 1];
    if (loop->size_count == MAX_SIZES ||
        (loop->size_count && size <= loop->sizes[loop->size_count - 1]))
        return refuse_step(tile->scheduler,
                           "the sizes for '%s' must rise, be under its bound, and be at most %d",
                           loop->range->var->name, MAX_SIZES - 1);
    loop->sizes[loop->size_count++] = size;
    return true;
}

static bool knows_counts(const Tile *tile, const Node *loop)
{
    Changes changes = collect_changes(tile->ir->arena, loop);
    for (size_t i = 0; i < tile->count; i++)
        EACH_OPERAND(bound, tile->loops[i].range)
            if (!is_invariant(&changes, *bound))
                return false;
    return true;
}

static bool find_root(Tile *tile, const Site *deepest)
{
    tile->root = *deepest;
    size_t root = deepest->around.count;
    for (size_t depth = root; depth-- > 0;) {
        const Node *node = deepest->around.items[depth];
        size_t position = deepest->positions.items[depth];
        bool holds_more =
            node->op == OP_WHILE || (node->op == OP_IF && node->args[3 - position]->count);
        for (size_t i = 0; node->op == OP_BLOCK && i < node->count; i++)
            holds_more |= i != position && node->args[i]->op != OP_LET;
        if (holds_more || (node->op == OP_FOR && !knows_counts(tile, node)))
            break;
        root = node->op == OP_FOR ? depth : root;
    }
    if (root < deepest->around.count)
        tile->root = site_around(tile->scheduler, deepest, root);
    Changes changes = collect_changes(tile->ir->arena, tile->root.node);
    for (size_t i = 0; i < tile->count; i++)
        if (!map_get(&changes.declared, tile->loops[i].range->var))
            return refuse_step(tile->scheduler,
                               "the loops must be one inside the other, with counts of their own");
    return true;
}

static bool read_tile(Tile *tile, Scheduler *scheduler, const Request *request)
{
    *tile = (Tile){scheduler, scheduler->ir, .count = 0};
    Site deepest = {0};
    for (size_t i = 0; i < request->count;) {
        const Var *var = request->operands[i].var;
        Site site = site_of(scheduler, var);
        const Node *range = site.node->args[0];
        int64_t most = most_trips(site.facts, range);
        if (tile->count == MAX_TILE_LOOPS || !most || !node_is_pure(range))
            return refuse_step_for(scheduler, site.node,
                                   "it takes up to %d loops, whose counts have a constant bound",
                                   MAX_TILE_LOOPS);
        if (site.around.count <= deepest.around.count)
            return refuse_step(scheduler, "each loop must be inside the one before it");
        deepest = site;
        tile->loops[tile->count++] =
            (TileLoop){range, bounded_count(site.facts, range), .sizes = {0}};
        for (i++; i < request->count && !request->operands[i].var; i++)
            if (!add_size(tile, request->operands[i].number))
                return false;
        if (!add_size(tile, most))
            return false;
    }
    return find_root(tile, &deepest);
}

typedef struct Resizing {
    const Tile *tile;
    const int64_t *sizes;
} Resizing;

/* Each loop runs from 0, which makes its subscripts constants once it is unrolled. */
static const Node *resize_loop(void *context, const Node *node)
{
    const Resizing *resizing = context;
    Module *ir = resizing->tile->ir;
    for (size_t i = 0; node->op == OP_FOR && i < resizing->tile->count; i++) {
        const Node *range = resizing->tile->loops[i].range;
        if (loop_var(node) != range->var)
            continue;
        Map values = {0};
        const Node *advance = index_mul(ir, ir_ref(ir, range->var), range->args[2]);
        map_put(ir->arena, &values, range->var, index_add(ir, range->args[0], advance));
        range = ir_range(ir, range->var, ir_index(ir, 0), ir_index(ir, resizing->sizes[i]), NULL);
        return ir_with_arg(ir, ir_with_arg(ir, node, 1, ir_replace(ir, node->args[1], &values)), 0,
                           range);
    }
    return node;
}

static const Node *resized(const Tile *tile, const Node *nest, const int64_t *sizes)
{
    return rewrite_upward(tile->ir, nest, resize_loop, &(Resizing){tile, sizes});
}

static bool apply_specialize(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    Tile tile;
    if (!read_tile(&tile, scheduler, request))
        return false;
    int64_t sizes[MAX_TILE_LOOPS];
    const Node *is_whole = ir_bool(ir, true);
    for (size_t i = 0; i < tile.count; i++) {
        sizes[i] = tile.loops[i].sizes[0];
        if (!node_is(tile.loops[i].count, sizes[i]))
            is_whole = logic_and(ir, is_whole,
                                 ir_binary(ir, OP_EQ, tile.loops[i].count, ir_index(ir, sizes[i])));
    }
    const Node *whole = resized(&tile, tile.root.node, sizes);
    if (!node_is(is_whole, true)) {
        Map copies = {0};
        whole =
            ir_if(ir, is_whole, whole, copy_renamed(scheduler, tile.root.node, "edge", &copies));
        for (size_t i = 0; i < tile.count; i++) {
            Var *edge = (Var *)((const Node *)map_get(&copies, tile.loops[i].range->var))->var;
            if (i < scheduler->step->results.count)
                edge->name = result_name(scheduler, i, NULL);
            request->results[i] = edge;
        }
    }
    replace_site(scheduler, &tile.root, whole);
    return true;
}

const Primitive primitive_specialize = {"specialize", "ll*", "edges... = specialize(loops...)",
                                        MAX_TILE_LOOPS, apply_specialize};

/* Makes one loop's body harmless in the iterations past its end. */
typedef struct Padding {
    Scheduler *scheduler;
    const Node *range;
    int64_t most;
    const Node *is_real;
    Changes changes;
    bool is_refused;
} Padding;

/* Whether the access is to a workspace's element for the current iteration, and so, past the loop's
 * end, to one that no real iteration has. With `must_move`, the loop must choose that element. */
static bool is_own_element(const Padding *padding, const Node *access, bool must_move)
{
    const Workspace *workspace = map_get(&padding->scheduler->workspaces, access->args[0]->var);
    bool moves = false;
    for (unsigned d = 0; workspace && d < workspace->alloc->count; d++) {
        const Node *range = workspace->ranges[d];
        if (!range || !node_is_copy(access->args[1 + d], workspace->subscripts[d]))
            return false;
        if (!node_uses(access->args[1 + d], padding->range->var))
            continue;
        if (!node_is_copy(range, padding->range) ||
            !node_is(workspace->alloc->args[d], padding->most))
            return false;
        moves = true;
    }
    return workspace && (moves || !must_move);
}

static bool needs_real_iteration(const void *padding, const Node *node)
{
    if (node->op == OP_LOAD)
        return !is_own_element(padding, node, false);
    return (op_info(node->op).effects & EFFECTS_GUARDED) ||
           (op_divides(node->op) && node_has(node, EFFECT_FAILS));
}

static const Node *pad_value(const Padding *padding, const Node *value)
{
    Module *ir = padding->scheduler->ir;
    if (!node_find(value, needs_real_iteration, padding))
        return value;
    return ir_ternary(ir, OP_CHOOSE, padding->is_real, value, ir_const(ir, value->type, 0));
}

static bool is_declared_by_let(const void *changes, const Node *node)
{
    const Node *declaration =
        node->op == OP_VAR ? map_get(&((const Changes *)changes)->declared, node->var) : NULL;
    return declaration && declaration->op == OP_LET;
}

static bool is_paddable(const Padding *padding, const Node *statement)
{
    switch (statement->op) {
    case OP_STORE:
        return is_own_element(padding, statement, true);
    case OP_ASSIGN:
        return map_get(&padding->changes.declared, statement->var);
    case OP_FOR:
        EACH_OPERAND(bound, statement->args[0])
            if (!node_is_pure(*bound) || node_uses(*bound, padding->range->var) ||
                node_find(*bound, is_declared_by_let, &padding->changes))
                return false;
        return !range_check_step(padding->scheduler->ir, statement->args[0]);
    default:
        return statement->op == OP_LET || statement->op == OP_IF;
    }
}

static const Node *pad_statement(void *context, const Node *node)
{
    Padding *padding = context;
    Module *ir = padding->scheduler->ir;
    if (padding->is_refused || node->op == OP_RANGE || node->op == OP_ATTRIBUTE)
        return node;
    if (!type_is_void(node->type))
        return node->op == OP_BUFFER ? node : pad_value(padding, node);
    if (node->op != OP_BLOCK && (node_has(node, EFFECTS_CALL) || !is_paddable(padding, node)))
        padding->is_refused = !refuse_step_for(
            padding->scheduler, node,
            "past the end of '%s', a statement would do more than fill a tile's spare elements",
            padding->range->var->name);
    return rewrite_operands(ir, node, pad_statement, padding);
}

typedef struct Padder {
    const Tile *tile;
    bool is_refused;
} Padder;

static const Node *pad_loop(void *context, const Node *node)
{
    Padder *padder = context;
    Module *ir = padder->tile->ir;
    for (size_t i = 0; node->op == OP_FOR && i < padder->tile->count; i++) {
        const TileLoop *loop = &padder->tile->loops[i];
        int64_t most = loop->sizes[loop->size_count - 1];
        if (loop_var(node) != loop->range->var || node_is(loop->count, most))
            continue;
        Padding padding = {padder->tile->scheduler,
                           loop->range,
                           most,
                           ir_binary(ir, OP_LT, range_position(ir, loop->range), loop->count),
                           collect_changes(ir->arena, node),
                           padder->is_refused};
        node = ir_with_arg(ir, node, 1, pad_statement(&padding, node->args[1]));
        padder->is_refused = padding.is_refused;
    }
    return node;
}

/* Each smaller size gets a version, in which the other loops have their greatest. */
static const Node *versions(const Tile *tile, const Node *nest)
{
    Module *ir = tile->ir;
    int64_t sizes[MAX_TILE_LOOPS];
    for (size_t i = 0; i < tile->count; i++)
        sizes[i] = tile->loops[i].sizes[tile->loops[i].size_count - 1];
    const Node *chosen = resized(tile, nest, sizes);
    for (size_t i = 0; i < tile->count; i++) {
        const TileLoop *loop = &tile->loops[i];
        for (size_t k = loop->size_count - 1; k-- > 0;) {
            sizes[i] = loop->sizes[k];
            const Node *edge =
                copy_renamed(tile->scheduler, resized(tile, nest, sizes), "edge", &(Map){0});
            chosen =
                ir_if(ir, ir_binary(ir, OP_GT, loop->count, ir_index(ir, sizes[i])), chosen, edge);
        }
        sizes[i] = loop->sizes[loop->size_count - 1];
    }
    return chosen;
}

static bool apply_pad(Scheduler *scheduler, Request *request)
{
    Tile tile;
    if (!read_tile(&tile, scheduler, request))
        return false;
    Padder padder = {&tile, false};
    const Node *nest = rewrite_upward(scheduler->ir, tile.root.node, pad_loop, &padder);
    if (!padder.is_refused)
        replace_site(scheduler, &tile.root, versions(&tile, nest));
    return !padder.is_refused;
}

const Primitive primitive_pad = {"pad", "lx*", "pad(loop, smaller sizes..., inner loop, ...)", 0,
                                 apply_pad};
