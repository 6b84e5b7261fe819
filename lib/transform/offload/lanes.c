/* Writes neighbouring iterations side by side. Only their accesses become vectors, since a GPU
 * computes one lane at a time anyway. */
#include "transform/offload/tiles.h"

enum {
    NEAR_ELEMENTS = 4
};

/* The factor of the variable, if the subscript is linear in it; else a poly that is not valid. */
static Poly slope_of(Module *ir, const Node *subscript, const Var *var)
{
    Map vars = {0};
    map_put(ir->arena, &vars, var, var);
    Poly poly = poly_of(subscript, NULL, NULL);
    Poly slope;
    Poly rest;
    poly_split(&poly, ir_ref(ir, var), &slope, &rest);
    slope.valid &= rest.valid && !poly_uses_any(&rest, &vars) && !poly_uses_any(&slope, &vars);
    return slope;
}

/* Where only the arguments tell the strides, the last dimension is likely to be the dense one. */
static bool is_likely_dense(Module *ir, const Node *shape, unsigned dimension)
{
    for (unsigned d = 0; d < shape->var->rank; d++)
        if (node_is(ir_stride(ir, shape, d), 1))
            return false;
    return dimension + 1 == shape->var->rank;
}

static bool is_short_step(int64_t step)
{
    return step >= -NEAR_ELEMENTS && step <= NEAR_ELEMENTS;
}

Gait gait_of(const Offloader *offloader, const Node *access, const Node *range)
{
    Module *ir = offloader->ir;
    const Node *shape = map_get(&offloader->shapes, access->args[0]->var);
    unsigned moving = 0;
    unsigned dimension = 0;
    for (unsigned d = 0; shape && d < shape->var->rank; d++) {
        if (node_uses(access->args[d + 1], range->var)) {
            moving++;
            dimension = d;
        }
    }
    if (moving != 1)
        return moving ? GAIT_FAR : GAIT_STILL;
    Poly slope = slope_of(ir, access->args[dimension + 1], range->var);
    int64_t factor;
    int64_t step;
    int64_t stride;
    if (!poly_is_constant(&slope, &factor) || !node_is_int(range->args[2], &step) ||
        !is_short_step(factor) || !is_short_step(step))
        return GAIT_FAR;
    if (!node_is_int(ir_stride(ir, shape, dimension), &stride))
        return is_likely_dense(ir, shape, dimension) ? GAIT_NEAR : GAIT_FAR;
    if (factor == 1 && step == 1 && stride == 1)
        return GAIT_CONTIGUOUS;
    return is_short_step(stride) && is_short_step(factor * step * stride) ? GAIT_NEAR : GAIT_FAR;
}

Gait closest_gait(const Offloader *offloader, const Node *code, Op kind, const Node *range)
{
    Gait closest = code->op == kind ? gait_of(offloader, code, range) : GAIT_STILL;
    EACH_OPERAND(operand, code) {
        Gait gait = closest_gait(offloader, *operand, kind, range);
        closest = gait > closest ? gait : closest;
    }
    return closest;
}

void runs_add(Runs *runs, const Point *first)
{
    Module *ir = runs->offloader->ir;
    const Var *var = runs->along->var;
    const Node *lane = ir_index(ir, (int64_t)(runs->values.count % runs->lanes));
    const Node *value = index_add(ir, at_point(ir, first, ir_ref(ir, var)),
                                  index_mul(ir, lane, runs->along->args[2]));
    VEC_PUSH(ir->arena, &runs->values, point_values(ir, point_with(ir, first, var, value)));
}

/* Whether no term of the subscript has more of the axes' variables than one, as a plain factor. */
static bool is_linear(const Node *subscript, const Axis *const axes[2])
{
    Poly poly = poly_of(subscript, NULL, NULL);
    for (unsigned t = 0; poly.valid && t < poly.count; t++) {
        unsigned degree = 0;
        for (unsigned i = 0; i < poly.terms[t].degree; i++) {
            const Node *atom = poly.terms[t].atoms[i];
            if (node_uses_any(atom, &axes[0]->vars) || node_uses_any(atom, &axes[1]->vars))
                degree += atom->op == OP_VAR ? 1 : 2;
        }
        poly.valid = degree <= 1;
    }
    return poly.valid;
}

/* Its alignment is tested ahead of the code, so its subscripts must mean the same there. */
static bool can_be_vector(const Runs *runs, const Node *access)
{
    if (runs->lanes == 1 || gait_of(runs->offloader, access, runs->along) != GAIT_CONTIGUOUS)
        return false;
    for (unsigned d = 1; d <= access->args[0]->var->rank; d++) {
        const Node *subscript = access->args[d];
        if (!node_is_pure(subscript) || node_uses_any(subscript, &runs->varying) ||
            (runs->across[0] && !is_linear(subscript, runs->across)))
            return false;
    }
    return true;
}

/* The load, or with a value the store, for the run that starts at that iteration. */
static const Node *vector_access(Runs *runs, const Node *access, size_t first, const Node *value)
{
    Module *ir = runs->offloader->ir;
    const Var *buffer = access->args[0]->var;
    const Node *subscripts[MAX_RANK];
    ir->span = access->span;
    for (unsigned d = 0; d < buffer->rank; d++) {
        subscripts[d] = ir_clone(ir, access->args[d + 1], &runs->values.items[first]);
        if (node_uses(access->args[d + 1], runs->along->var))
            subscripts[d] = ir_ramp(ir, subscripts[d], ir_index(ir, 1), runs->lanes);
    }
    if (first == 0)
        VEC_PUSH(ir->arena, &runs->vectors, access);
    return value ? ir_store(ir, buffer, subscripts, value) : ir_load(ir, buffer, subscripts);
}

typedef struct Loader {
    Runs *runs;
    Map names; /* of the loads that are made, each with its guard */
} Loader;

/* Makes the loads that can be vectors, and leaves a name for each that stands for its lane. */
static const Node *load_ahead(void *context, const Node *node, const Node *guard)
{
    Loader *loader = context;
    Runs *runs = loader->runs;
    Module *ir = runs->offloader->ir;
    if (node->op != OP_LOAD)
        return rewrite_guarded(ir, node, guard, load_ahead, loader);
    const Node *name = node_map_get(&loader->names, node);
    name = name ? name : node_map_get(&loader->names, guard_value(ir, guard, node));
    if (name)
        return name;
    if (!can_be_vector(runs, node) || node_uses(guard, runs->along->var) ||
        node_uses_any(guard, &runs->varying))
        return rewrite_guarded(ir, node, guard, load_ahead, loader);
    name = ir_ref(ir, ir_var(ir, "lane", node->type, ROLE_VALUE));
    for (size_t first = 0; first < runs->values.count; first += runs->lanes) {
        const Node *vector = guard_value(ir, ir_clone(ir, guard, &runs->values.items[first]),
                                         vector_access(runs, node, first, NULL));
        vector = ir_bind(ir, &runs->out, "run", vector);
        for (unsigned lane = 0; lane < runs->lanes; lane++)
            map_put(ir->arena, &runs->values.items[first + lane], name->var,
                    ir_extract(ir, vector, ir_index(ir, lane)));
    }
    node_map_put(ir->arena, &loader->names, guard_value(ir, guard, node), name);
    return name;
}

static const Node *with_vector_loads(Runs *runs, const Node *node)
{
    return load_ahead(&(Loader){.runs = runs}, node, ir_bool(runs->offloader->ir, true));
}

static const Node *gather_lanes(Runs *runs, const Node *value, size_t first)
{
    Module *ir = runs->offloader->ir;
    Type type = type_of(value->type.kind, runs->lanes);
    if (runs->lanes == 1)
        return ir_clone(ir, value, &runs->values.items[first]);
    const Node *lanes[VECTOR_BYTES];
    const Node *whole = NULL;
    bool is_whole = true;
    for (unsigned lane = 0; lane < runs->lanes; lane++) {
        const Node *part = lanes[lane] = ir_clone(ir, value, &runs->values.items[first + lane]);
        whole = lane == 0 && part->op == OP_EXTRACT ? part->args[0] : whole;
        is_whole &= whole && node_equal(part, ir_extract(ir, whole, ir_index(ir, lane)));
    }
    return is_whole && whole ? whole : ir_make(ir, OP_VECTOR, type, runs->lanes, lanes);
}

const Node *runs_value(Runs *runs, const Node *value)
{
    return gather_lanes(runs, with_vector_loads(runs, value), 0);
}

void runs_statement(Runs *runs, const Node *statement)
{
    Module *ir = runs->offloader->ir;
    bool stores_vector = statement->op == OP_STORE && can_be_vector(runs, statement);
    if (statement->op == OP_STORE || statement->op == OP_LET || statement->op == OP_ASSIGN)
        statement = with_vector_loads(runs, statement);
    for (size_t i = 0; i < runs->values.count; i += stores_vector ? runs->lanes : 1)
        ir_emit(ir, &runs->out,
                stores_vector
                    ? vector_access(runs, statement, i, gather_lanes(runs, node_last(statement), i))
                    : ir_clone(ir, statement, &runs->values.items[i]));
    collect_declarations(ir->arena, statement, &runs->varying);
}

const Node *runs_aligned(const Runs *runs, const Point *first)
{
    Module *ir = runs->offloader->ir;
    const Node *all = ir_bool(ir, true);
    Map tested = {0};
    VEC_EACH(access, &runs->vectors) {
        const Node *buffer = (*access)->args[0];
        const Node *shape = map_get(&runs->offloader->shapes, buffer->var);
        const Node *offset = at_point(ir, first, shape_offset_of(ir, shape, (*access)->args + 1));
        const Node *test =
            ir_make(ir, OP_IS_ALIGNED, TYPE_BOOL, NODES(buffer, offset, ir_index(ir, runs->lanes)));
        if (!node_map_get(&tested, test))
            all = node_is(all, true) ? test : ir_binary(ir, OP_BIT_AND, all, test);
        node_map_put(ir->arena, &tested, test, test);
    }
    return all;
}

/* The offsets are linear, so it is enough to test the first, and a step from it in each loop. */
const Node *runs_all_aligned(const Runs *runs, const Point *batch)
{
    Module *ir = runs->offloader->ir;
    NodeList ranges = {0};
    for (size_t i = 0; i < COUNT_OF(runs->across); i++)
        for (size_t level = 0; level < runs->across[i]->depth; level++)
            VEC_PUSH(ir->arena, &ranges, runs->across[i]->ranges[level]);
    const Point *first = batch;
    VEC_EACH(range, &ranges)
        first = point_with(ir, first, (*range)->var, (*range)->args[0]);
    const Node *all = runs_aligned(runs, first);
    VEC_EACH(range, &ranges) {
        const Node *step = (*range)->args[2];
        if (!node_is(step, 1)) /* a long step that is never taken might overflow */
            step = guard_value(
                ir, ir_binary(ir, OP_GT, trip_count(runs->offloader, *range), ir_index(ir, 1)),
                step);
        const Node *second = index_add(ir, (*range)->args[0], step);
        if (*range != runs->along)
            all = logic_and(ir, all,
                            runs_aligned(runs, point_with(ir, first, (*range)->var, second)));
    }
    return all;
}

const Node *serial_loop(Module *ir, const Node *range, const Node *body)
{
    return ir_loop_serial(ir, ir_for(ir, range, body));
}

const Node *promise_alignment(Module *ir, const Node *code)
{
    if (code->op != OP_FOR) {
        const Var *once = ir_var(ir, "once", TYPE_INDEX, ROLE_VALUE);
        code = serial_loop(ir, ir_range(ir, once, ir_index(ir, 0), ir_index(ir, 1), NULL), code);
    }
    return ir_loop_with(ir, code, "aligned", ir_bool(ir, true));
}
