/* Turns strided accesses to neighbouring columns into accesses to pieces of rows, and shuffles.
 *
 * A group has at most the columns that fill 128 bits, since every target interleaves within that
 * many in one instruction, and moves such a piece between memory and any part of a register. */
#include "transform/pass.h"

#include "analysis/facts.h"
#include "ir/arith.h"

enum {
    MOST_TOUCHES = 1024 /* of a stretch, whose pairs are compared */
};

/* In lane l, a subscript is base + offset + l * stride. */
typedef struct Subscript {
    const Node *base; /* NULL if it has no such form */
    int64_t offset;
    const Node *stride;
} Subscript;

typedef struct Touch {
    const Node *access;
    size_t statement;
    Subscript subscripts[MAX_RANK];
    bool is_free; /* to move, and to join a group */
} Touch;

/* Statements in a row, of which none can fail, jump or call. */
typedef struct Stretch {
    Facts *facts;
    const Map *shapes;
    VEC(Touch) touches;
    size_t statement;
    NodeList *before; /* for each statement of the block */
    Map *replacements;
} Stretch;

static unsigned rank_of(const Node *access)
{
    return access->args[0]->var->rank;
}

static unsigned lanes_of(const Node *access)
{
    return (access->op == OP_STORE ? node_last(access) : access)->type.lanes;
}

static Subscript read_subscript(Facts *facts, const Node *node)
{
    const Node *first = affine_lane(facts->ir, node, 0);
    if (!first || !node_is_pure(node))
        return (Subscript){0};
    Poly base = facts_poly(facts, first);
    int64_t offset = base.constant;
    base.constant = 0;
    if (!base.valid || offset != (int32_t)offset)
        return (Subscript){0};
    return (Subscript){poly_build(facts->ir, &base), offset,
                       node->op == OP_RAMP ? node->args[1] : ir_index(facts->ir, 0)};
}

static bool is_strided(const void *context, const Node *node)
{
    (void)context;
    if (!node_is_access(node))
        return false;
    for (unsigned d = 1; d <= rank_of(node); d++)
        if (node->args[d]->op == OP_RAMP &&
            (d < rank_of(node) || !node_is(node->args[d]->args[1], 1)))
            return true;
    return false;
}

static bool can_join(const Stretch *stretch, const Touch *touch)
{
    const Node *access = touch->access;
    const Node *shape = map_get(stretch->shapes, access->args[0]->var);
    for (unsigned d = 0; d < rank_of(access); d++)
        if (!touch->subscripts[d].base)
            return false;
    return is_strided(NULL, access) && lanes_of(access) < MAX_LANES &&
           node_is(ir_stride(stretch->facts->ir, shape, rank_of(access) - 1), 1);
}

static void collect_touches(Stretch *stretch, const Node *node, bool is_certain)
{
    for (size_t i = 0; i < node->count; i++)
        collect_touches(stretch, node->args[i],
                        is_certain && (i == 0 || !op_is_conditional(node->op)));
    if (node->count == 0 || node->args[0]->op != OP_BUFFER || node->op == OP_PREFETCH)
        return;
    Touch touch = {.access = node, .statement = stretch->statement};
    if (node_is_access(node)) {
        for (unsigned d = 0; d < rank_of(node); d++)
            touch.subscripts[d] = read_subscript(stretch->facts, node->args[d + 1]);
        touch.is_free = is_certain && can_join(stretch, &touch);
    }
    VEC_PUSH(stretch->facts->ir->arena, &stretch->touches, touch);
}

static bool are_parallel(const Subscript *a, const Subscript *b)
{
    return a->base && b->base && node_equal(a->base, b->base) && node_equal(a->stride, b->stride);
}

static bool may_overlap(const Touch *a, const Touch *b)
{
    if (a->access->args[0]->var != b->access->args[0]->var)
        return false;
    int64_t lanes = lanes_of(a->access);
    for (unsigned d = 0; d < rank_of(a->access) && lanes == lanes_of(b->access); d++) {
        int64_t stride;
        int64_t gap = a->subscripts[d].offset - b->subscripts[d].offset;
        if (gap != 0 && are_parallel(&a->subscripts[d], &b->subscripts[d]) &&
            node_is_int(a->subscripts[d].stride, &stride) &&
            (stride == 0 || gap % stride != 0 || gap / stride >= lanes || gap / stride <= -lanes))
            return false;
    }
    return true;
}

/* Loads only move up and stores down, so the order at risk is that of a store and what follows. */
static void pin_dependent(Stretch *stretch)
{
    VEC_EACH(store, &stretch->touches) {
        if (!(op_info(store->access->op).effects & EFFECT_STORES))
            continue;
        for (Touch *later = store + 1; later < stretch->touches.items + stretch->touches.count;
             later++)
            if ((store->is_free || later->is_free) && may_overlap(store, later))
                store->is_free = later->is_free = false;
    }
}

static Touch *find_column(const Stretch *stretch, const Touch *first, int64_t column)
{
    const Node *access = first->access;
    unsigned rank = rank_of(access);
    VEC_EACH(touch, &stretch->touches) {
        bool matches = touch->is_free && touch->access->op == access->op &&
                       touch->access->args[0]->var == access->args[0]->var &&
                       lanes_of(touch->access) == lanes_of(access);
        for (unsigned d = 0; d < rank && matches; d++)
            matches = touch->subscripts[d].offset ==
                          first->subscripts[d].offset + (d + 1 == rank ? column : 0) &&
                      are_parallel(&touch->subscripts[d], &first->subscripts[d]);
        if (matches)
            return touch;
    }
    return NULL;
}

/* The most columns that a group may have. Stores that pin_dependent left do not overlap. */
static unsigned most_columns(const Touch *touch)
{
    const Node *access = touch->access;
    unsigned last = rank_of(access) - 1;
    bool is_dense = access->op == OP_LOAD;
    for (unsigned d = 0; d < last; d++)
        is_dense &= node_is(touch->subscripts[d].stride, 0);
    int64_t stride;
    if (is_dense && node_is_int(touch->subscripts[last].stride, &stride) &&
        stride >= -SHUFFLED_STRIDE && stride <= SHUFFLED_STRIDE)
        return 1;
    unsigned columns = PIECE_BYTES / kind_bytes(access->args[0]->type.kind);
    return columns < lanes_of(access) ? columns : lanes_of(access);
}

static const Node *concat(Module *ir, const Node *low, const Node *high)
{
    return ir_make(ir, OP_CONCAT, type_of(low->type.kind, 2U * low->type.lanes), NODES(low, high));
}

/* Within each piece of `columns` lanes, alternates between one half of `a` and that of `b`. */
static const Node *interleave(Module *ir, const Node *a, const Node *b, unsigned columns,
                              unsigned half)
{
    unsigned lanes = a->type.lanes;
    const Node *args[MAX_LANES + 1] = {concat(ir, a, b)};
    for (unsigned lane = 0; lane < lanes; lane++) {
        unsigned place = lane % columns;
        args[lane + 1] =
            ir_index(ir, lane - place + (half * columns + place) / 2 + place % 2 * lanes);
    }
    return ir_make(ir, OP_SHUFFLE, a->type, lanes + 1, args);
}

/* Transposes each square that the vectors' pieces make. */
static void transpose_pieces(Module *ir, const Node **vectors, unsigned columns, NodeList *out)
{
    for (unsigned done = 1; done < columns; done *= 2) {
        const Node **old = arena_copy(ir->arena, vectors, columns, sizeof(Node *));
        for (unsigned i = 0; i < columns; i++)
            vectors[i] =
                ir_bind(ir, out, "mixed",
                        interleave(ir, old[i / 2], old[(i + columns) / 2], columns, i % 2));
    }
}

/* Loads the columns of one lane's row, or stores `value` there. */
static const Node *move_piece(Module *ir, const Touch *first, unsigned columns, unsigned lane,
                              const Node *value)
{
    const Node *subscripts[MAX_RANK];
    const Var *buffer = first->access->args[0]->var;
    for (unsigned d = 0; d < buffer->rank; d++) {
        const Subscript *subscript = &first->subscripts[d];
        subscripts[d] = index_add(ir, index_offset(ir, subscript->base, subscript->offset),
                                  index_scale(ir, subscript->stride, lane));
        if (d + 1 == buffer->rank)
            subscripts[d] = ir_ramp(ir, subscripts[d], ir_index(ir, 1), columns);
    }
    return value ? ir_store(ir, buffer, subscripts, value) : ir_load(ir, buffer, subscripts);
}

/* The pieces of the lanes `lane`, `lane + columns` and so on, as one vector of `lanes`. */
static const Node *load_pieces(Module *ir, const Touch *first, unsigned columns, unsigned lane,
                               unsigned lanes)
{
    if (lanes == columns)
        return move_piece(ir, first, columns, lane, NULL);
    const Node *low = load_pieces(ir, first, columns, lane, lanes / 2);
    return concat(ir, low, load_pieces(ir, first, columns, lane + lanes / 2, lanes / 2));
}

static void replace(Stretch *stretch, const Touch *touch, const Node *replacement)
{
    map_put(stretch->facts->ir->arena, &stretch->replacements[touch->statement], touch->access,
            replacement);
}

static void transpose_loads(Stretch *stretch, Touch **group, unsigned columns, NodeList *out)
{
    Module *ir = stretch->facts->ir;
    const Node *vectors[PIECE_BYTES];
    for (unsigned i = 0; i < columns; i++)
        vectors[i] = ir_bind(ir, out, "rows",
                             load_pieces(ir, group[0], columns, i, lanes_of(group[0]->access)));
    transpose_pieces(ir, vectors, columns, out);
    for (unsigned i = 0; i < columns; i++)
        replace(stretch, group[i], vectors[i]);
}

/* Each store becomes a `let` of its value, which `replace_accesses` fills in. */
static void transpose_stores(Stretch *stretch, Touch **group, unsigned columns, NodeList *out)
{
    Module *ir = stretch->facts->ir;
    const Node *vectors[PIECE_BYTES];
    for (unsigned i = 0; i < columns; i++) {
        vectors[i] =
            ir_ref(ir, ir_var(ir, "column", node_last(group[i]->access)->type, ROLE_VALUE));
        replace(stretch, group[i], vectors[i]);
    }
    transpose_pieces(ir, vectors, columns, out);
    for (unsigned start = 0; start < lanes_of(group[0]->access); start += columns)
        for (unsigned i = 0; i < columns; i++)
            ir_emit(ir, out,
                    move_piece(ir, group[0], columns, start + i,
                               ir_slice(ir, vectors[i], start, columns)));
}

static void transpose_group(Stretch *stretch, Touch *first)
{
    for (Touch *lower = first; lower; lower = find_column(stretch, lower, -1))
        first = lower;
    Touch *group[PIECE_BYTES] = {first};
    unsigned found = 1;
    for (; found < most_columns(first); found++) {
        group[found] = find_column(stretch, first, found);
        if (!group[found])
            break;
    }
    unsigned columns = found;
    while (columns & (columns - 1))
        columns--;
    first->is_free = false;
    if (columns < 2)
        return;
    bool loads = first->access->op == OP_LOAD;
    size_t place = first->statement;
    for (unsigned i = 0; i < columns; i++) {
        group[i]->is_free = false;
        place = (group[i]->statement < place) == loads ? group[i]->statement : place;
    }
    stretch->facts->ir->span = first->access->span;
    if (loads)
        transpose_loads(stretch, group, columns, &stretch->before[place]);
    else
        transpose_stores(stretch, group, columns, &stretch->before[place + 1]);
}

static void finish_stretch(Stretch *stretch)
{
    pin_dependent(stretch);
    VEC_EACH(touch, &stretch->touches)
        while (touch->is_free)
            transpose_group(stretch, touch);
    stretch->touches.count = 0;
}

static const Node *replace_accesses(void *context, const Node *node)
{
    const Stretch *stretch = context;
    Module *ir = stretch->facts->ir;
    const Node *replacement = map_get(&stretch->replacements[stretch->statement], node);
    if (replacement && node->op == OP_LOAD)
        return replacement;
    node = rewrite_operands(ir, node, replace_accesses, context);
    return replacement ? ir_let(ir, replacement->var, node_last(node)) : node;
}

static bool is_straight(const Node *statement)
{
    return (statement->op == OP_LET || statement->op == OP_ASSIGN || statement->op == OP_STORE ||
            statement->op == OP_EVALUATE) &&
           !node_has(statement, EFFECT_FAILS | EFFECTS_CALL | EFFECT_NESTS);
}

static const Node *transpose_block(Stretch stretch, const Node *block)
{
    Module *ir = stretch.facts->ir;
    stretch.before = ARENA_NEW(ir->arena, NodeList, block->count + 1);
    stretch.replacements = ARENA_NEW(ir->arena, Map, block->count);
    for (stretch.statement = 0; stretch.statement < block->count; stretch.statement++) {
        const Node *statement = block->args[stretch.statement];
        if (is_straight(statement))
            collect_touches(&stretch, statement, true);
        if (!is_straight(statement) || stretch.touches.count >= MOST_TOUCHES)
            finish_stretch(&stretch);
    }
    finish_stretch(&stretch);
    NodeList out = stretch.before[0];
    for (stretch.statement = 0; stretch.statement < block->count; stretch.statement++) {
        const Node *statement = block->args[stretch.statement];
        ir_emit(ir, &out,
                is_straight(statement) ? replace_accesses(&stretch, statement) : statement);
        ir_emit(ir, &out, ir_block_of(ir, &stretch.before[stretch.statement + 1]));
    }
    return ir_block_of(ir, &out);
}

static const Node *visit(void *context, const Node *node)
{
    const Stretch *stretch = context;
    if (node_is_vector_if(node) || !type_is_void(node->type) || !node_find(node, is_strided, NULL))
        return node;
    node = rewrite_with_facts(stretch->facts, node, visit, context);
    return node->op == OP_BLOCK ? transpose_block(*stretch, node) : node;
}

static const Node *run_transpose_lanes(const PassRun *run, const Function *function)
{
    if (run->target->kind != TARGET_CPU)
        return function->body;
    Map shapes = collect_shapes(run->ir->arena, function);
    return visit(&(Stretch){.facts = facts_new(run->ir, function), .shapes = &shapes},
                 function->body);
}

const Pass pass_transpose_lanes = {
    .name = "transpose-lanes",
    .summary = "turn strided accesses to neighbouring columns into pieces of rows and shuffles",
    .run = run_transpose_lanes,
};
