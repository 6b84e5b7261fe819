/* Writes a sweep's body for one vector. An access that is not known to be aligned is tested where
 * it stands, and goes by element if it is not, so that the others stay wide. */
#include "transform/vectorize/gpu.h"

/* The same lanes, in a form that nothing later takes for contiguous. */
static const Node *spell_lanes(Module *ir, const Node *subscript)
{
    NodeList lets = {0};
    const Node *vector = ir_bind(ir, &lets, "lanes", subscript);
    const Node *lanes[MAX_LANES];
    for (unsigned lane = 0; lane < vector->type.lanes; lane++)
        lanes[lane] = ir_extract(ir, vector, ir_index(ir, lane));
    return ir_after_lets(ir, &lets,
                         ir_make(ir, OP_VECTOR, vector->type, vector->type.lanes, lanes));
}

static const Node *by_element(Module *ir, const Node *access)
{
    for (unsigned d = 1; d <= access->args[0]->var->rank; d++)
        if (type_is_vector(access->args[d]->type))
            access = ir_with_arg(ir, access, d, spell_lanes(ir, access->args[d]));
    return access;
}

/* NULL if it is not worth asking. */
static const Node *test_alignment(const Sweep *sweep, const Node *access)
{
    Module *ir = sweep->run->ir;
    const Node *shape = map_get(sweep->shapes, access->args[0]->var);
    unsigned rank = access->args[0]->var->rank;
    const Node *last = access->args[rank];
    if (last->op != OP_RAMP || !node_is(last->args[1], 1) || !shape || shape->op != OP_PARAM ||
        !node_is(ir_stride(ir, shape, rank - 1), 1) || map_get(&sweep->crowded, shape->var))
        return NULL;
    const Node *subscripts[MAX_RANK];
    for (unsigned d = 0; d < rank; d++) {
        subscripts[d] = d + 1 < rank ? access->args[d + 1] : last->args[0];
        if (type_is_vector(subscripts[d]->type))
            return NULL;
    }
    return ir_make(ir, OP_IS_ALIGNED, TYPE_BOOL,
                   NODES(access->args[0], shape_offset_of(ir, shape, subscripts),
                         ir_index(ir, last->type.lanes)));
}

static const Node *guard_access(void *context, const Node *node)
{
    const Sweep *sweep = context;
    Module *ir = sweep->run->ir;
    if (!node_is_access(node))
        return node;
    const Node *test = test_alignment(sweep, node);
    if (!test)
        return by_element(ir, node);
    if (node->op == OP_LOAD)
        return ir_ternary(ir, OP_CHOOSE, test, node, by_element(ir, node));
    NodeList out = {0};
    node = ir_with_arg(ir, node, node->count - 1, ir_bind(ir, &out, "value", node_last(node)));
    ir_emit(ir, &out, ir_if(ir, test, node, by_element(ir, node)));
    return ir_block_of(ir, &out);
}

static const Node *lanes_from(Module *ir, const Node *first, unsigned lanes)
{
    return lanes == 1 ? first : ir_ramp(ir, first, ir_index(ir, 1), lanes);
}

/* A load if `value` is NULL. */
static const Node *move_cell(const Sweep *sweep, const Cell *cell, const Node *first,
                             unsigned lanes, const Node *value)
{
    Module *ir = sweep->run->ir;
    const Node *name = cell->element->args[0];
    ir->span = cell->element->span;
    if (sweep->id_count > 0) {
        const Node *offset = lanes_from(ir, index_add(ir, cell->base, first), lanes);
        return value ? ir_flat_store(ir, name, offset, value) : ir_flat_load(ir, name, offset);
    }
    const Node *element = ir_substitute(ir, cell->element, sweep->range->var, first);
    const Node *subscripts[MAX_RANK];
    for (unsigned d = 0; d < name->var->rank; d++)
        subscripts[d] = lanes_from(ir, element->args[d + 1], d + 1 < name->var->rank ? 1 : lanes);
    const Node *access =
        value ? ir_store(ir, name->var, subscripts, value) : ir_load(ir, name->var, subscripts);
    return cell->is_in_step ? access : guard_access((void *)sweep, access);
}

const Node *load_cell(const Sweep *sweep, const Cell *cell, const Node *first, unsigned lanes)
{
    return move_cell(sweep, cell, first, lanes, NULL);
}

const Node *store_cell(const Sweep *sweep, const Cell *cell, const Node *first, const Node *value)
{
    return move_cell(sweep, cell, first, value->type.lanes, value);
}

void split_position(Module *ir, size_t rank, const Node *position, const Node *const *extents,
                    const Node **ids, NodeList *out)
{
    for (size_t d = rank - 1; d > 0; d--) {
        const Node *quotient = index_div(ir, position, extents[d]);
        const Node *both = ir_binary(ir, OP_BIT_OR, position, extents[d]);
        const Node *narrow = ir_binary(ir, OP_DIV, ir_cast(ir, KIND_U32, position),
                                       ir_cast(ir, KIND_U32, extents[d]));
        if (extents[d]->op != OP_CONST)
            quotient =
                ir_ternary(ir, OP_CHOOSE, ir_binary(ir, OP_LE, both, ir_index(ir, UINT32_MAX)),
                           ir_cast(ir, KIND_INDEX, narrow), quotient);
        quotient = ir_bind(ir, out, "row", quotient);
        ids[d] =
            ir_bind(ir, out, "id", index_sub(ir, position, index_mul(ir, quotient, extents[d])));
        position = quotient;
    }
    ids[0] = position;
}

/* Turns the first lane's ids into vectors, by counting on with carries. */
static void count_on(const Sweep *sweep, const Node **ids, NodeList *out)
{
    Module *ir = sweep->run->ir;
    Type narrow = type_scalar(KIND_I32);
    const Node *zero = ir_int(ir, narrow, 0);
    const Node *carries[MAX_LANES];
    for (unsigned lane = 1; lane < sweep->lanes; lane++)
        carries[lane] = ir_int(ir, narrow, 1);
    for (unsigned d = sweep->id_count; d-- > 0;) {
        const Node *lanes[MAX_LANES] = {d ? ir_bind(ir, out, "lane", ir_cast(ir, KIND_I32, ids[d]))
                                          : zero};
        for (unsigned lane = 1; lane < sweep->lanes; lane++) {
            lanes[lane] =
                ir_bind(ir, out, "lane", ir_binary(ir, OP_ADD, lanes[lane - 1], carries[lane]));
            if (d == 0)
                continue;
            const Node *wraps = ir_bind(
                ir, out, "wraps",
                ir_binary(ir, OP_EQ, lanes[lane], ir_cast(ir, KIND_I32, sweep->extents[d])));
            lanes[lane] =
                ir_bind(ir, out, "lane", ir_ternary(ir, OP_SELECT, wraps, zero, lanes[lane]));
            carries[lane] = ir_cast(ir, KIND_I32, wraps);
        }
        const Node *vector =
            ir_cast(ir, KIND_INDEX,
                    ir_make(ir, OP_VECTOR, type_of(KIND_I32, sweep->lanes), sweep->lanes, lanes));
        ids[d] = ir_bind(ir, out, "ids", d ? vector : ir_binary(ir, OP_ADD, ids[0], vector));
    }
}

/* `ids` stand for the sweep's. */
static const Node *copy_body(const Sweep *sweep, const Leg *leg, const Node *body,
                             const Node *counter, const Node *const *ids, const Var *const *values)
{
    Module *ir = sweep->run->ir;
    Widener widener = {ir, sweep->run->target, counter->type.lanes, &leg->survey.varying,
                       .widest_bytes = leg->survey.widest_bytes};
    map_put(ir->arena, &widener.values, sweep->range->var, counter);
    for (unsigned d = 0; d < sweep->id_count && ids[d]; d++)
        map_put(ir->arena, &widener.values, sweep->ids[d], ids[d]);
    for (size_t i = 0; i < sweep->cells.count; i++)
        if (values[i])
            map_put(ir->arena, &widener.values, sweep->cells.items[i].value, ir_ref(ir, values[i]));
    if (widener.lanes == 1)
        return ir_clone(ir, body, &widener.values);
    NodeList out = {0};
    NodeList folds = {0};
    VEC_EACH(reduction, &leg->carried.reductions) {
        const Var *var = reduction->var;
        const Node *start = ir_const(ir, type_of(var->type.kind, widener.lanes),
                                     reduction_start(reduction->combiner, var->type.kind));
        const Node *terms = ir_ref(ir, ir_mutable(ir, &out, "terms", start));
        map_put(ir->arena, &widener.values, var, terms);
        terms = combine_lanes(ir, reduction->combiner, terms, &folds);
        ir_emit(ir, &folds,
                ir_assign(ir, var, ir_binary(ir, reduction->combiner, ir_ref(ir, var), terms)));
    }
    ir_emit(ir, &out, rewrite_upward(ir, widen_block(&widener, body), guard_access, (void *)sweep));
    ir_emit(ir, &out, ir_block_of(ir, &folds));
    return ir_block_of(ir, &out);
}

const Node *run_leg(const Sweep *sweep, const Leg *leg, const Node *body, const Node *first,
                    unsigned lanes, const Var *const *values)
{
    Module *ir = sweep->run->ir;
    ir->span = leg->loop->span;
    const Node *counter = lanes_from(ir, first, lanes);
    const Node *ids[MAX_GRID_RANK] = {0};
    bool uses_ids = false;
    for (unsigned d = 0; d < sweep->id_count; d++)
        uses_ids |= node_uses(body, sweep->ids[d]);
    if (!uses_ids)
        return copy_body(sweep, leg, body, counter, ids, values);
    NodeList out = {0};
    unsigned last = sweep->id_count - 1;
    split_position(ir, sweep->id_count, first, sweep->extents, ids, &out);
    const Node *in_row[MAX_GRID_RANK] = {ids[0], ids[1], ids[2]};
    in_row[last] = lanes_from(ir, ids[last], lanes);
    const Node *code = copy_body(sweep, leg, body, counter, in_row, values);
    if (lanes > 1) {
        /* All work-items agree on whether a vector may pass the end of a row. */
        const Node *odd =
            ir_binary(ir, OP_BIT_AND, ir_binary(ir, OP_BIT_OR, sweep->extents[last], first),
                      ir_index(ir, lanes - 1));
        NodeList across = {0};
        count_on(sweep, ids, &across);
        ir_emit(ir, &across, copy_body(sweep, leg, body, counter, ids, values));
        code =
            ir_if(ir, ir_binary(ir, OP_EQ, odd, ir_index(ir, 0)), code, ir_block_of(ir, &across));
    }
    ir_emit(ir, &out, code);
    return ir_block_of(ir, &out);
}
