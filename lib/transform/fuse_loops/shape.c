/* Tells kinds of nest apart, by which loops each access moves with. */
#include "transform/fuse_loops/fuse_loops.h"

#include "analysis/trips.h"

bool runs_at_most(const Planner *planner, const Node *loop, int64_t trips)
{
    int64_t count = constant_trips(planner->facts, loop->args[0]);
    return count > 0 && count <= trips;
}

bool is_tiny(const Planner *planner, const Node *loop)
{
    return runs_at_most(planner, loop, TINY_TRIPS);
}

static bool is_long_loop(const void *planner, const Node *node)
{
    return node->op == OP_FOR && !is_tiny(planner, node);
}

bool is_innermost(const Planner *planner, const Node *loop)
{
    const Node *body = loop->args[1];
    return !node_has(body, EFFECT_LOOPS) || !node_find(body, is_long_loop, planner);
}

/* A set of the loops around a place has a bit for each. The nest's outermost has the lowest. */
typedef size_t Loops;

typedef struct Tracer {
    const Planner *planner;
    Map sources;      /* the loops that a variable moves with; for a `var`, those around it */
    Loops around;     /* all of them */
    Loops lasting;    /* those that are not tiny */
    Loops lanes;      /* the innermost of those */
    VEC(Loops) loads; /* that the current statement may use */
    bool is_found;
} Tracer;

/* Two operands meet in a reduction, and each is used again along a loop that the other moves
 * with. */
static bool is_contraction(const Tracer *tracer, Loops reduced)
{
    VEC_EACH(moving, &tracer->loads)
        VEC_EACH(reused, &tracer->loads)
            if ((*moving & *reused & reduced) && (*moving & ~*reused & ~reduced & 1) &&
                (*reused & ~*moving & ~reduced & tracer->lasting))
                return true;
    return false;
}

static Loops trace(Tracer *tracer, const Node *node);

static void trace_loop(Tracer *tracer, const Node *loop)
{
    Tracer outer = *tracer;
    Loops own = tracer->around + 1;
    *map_counter(tracer->planner->ir->arena, &tracer->sources, loop_var(loop)) =
        own | trace(tracer, loop->args[0]->args[0]);
    tracer->around |= own;
    if (!is_tiny(tracer->planner, loop)) {
        tracer->lasting |= own;
        tracer->lanes = own;
    }
    trace(tracer, loop->args[1]);
    tracer->around = outer.around;
    tracer->lasting = outer.lasting;
    tracer->lanes = outer.lanes;
    tracer->loads.count = outer.loads.count;
}

static Loops trace_access(Tracer *tracer, const Node *access)
{
    enum {
        MOST_LOADS = 64
    };
    Loops all = 0;
    Loops last = 0;
    for (unsigned d = 0; d < access->args[0]->var->rank; d++)
        all |= last = trace(tracer, access->args[d + 1]);
    tracer->is_found |= (last & 1) && (all & ~last & tracer->lanes);
    if (access->op == OP_STORE) {
        trace(tracer, node_last(access));
        tracer->is_found |= is_contraction(tracer, tracer->around & ~all);
    } else if (tracer->loads.count < MOST_LOADS) {
        VEC_PUSH(tracer->planner->ir->arena, &tracer->loads, all);
    }
    return all;
}

static Loops trace(Tracer *tracer, const Node *node)
{
    if (node->op == OP_FOR) {
        trace_loop(tracer, node);
        return 0;
    }
    if (node_is_access(node))
        return trace_access(tracer, node);
    Loops loops = node->op == OP_VAR ? map_count(&tracer->sources, node->var) : 0;
    EACH_OPERAND(operand, node)
        loops |= trace(tracer, *operand);
    if (node->op == OP_LET)
        *map_counter(tracer->planner->ir->arena, &tracer->sources, node->var) =
            node->var->role == ROLE_MUTABLE ? tracer->around : loops;
    if (node->op == OP_ASSIGN)
        tracer->is_found |=
            is_contraction(tracer, tracer->around & ~map_count(&tracer->sources, node->var));
    return loops;
}

bool awaits_tiling(const Planner *planner, const Node *loop)
{
    Tracer tracer = {.planner = planner};
    if (node_has(loop->args[1], EFFECT_LOOPS))
        trace_loop(&tracer, loop);
    return tracer.is_found;
}

typedef struct Sweep {
    Changes changes;
    const Var *var;
} Sweep;

static bool stays_in_place(const void *context, const Node *node)
{
    const Sweep *sweep = context;
    if (node->op == OP_ASSIGN)
        return !map_get(&sweep->changes.declared, node->var);
    if (node->op != OP_STORE || map_get(&sweep->changes.declared, node->args[0]->var))
        return false;
    for (size_t i = 1; i + 1 < node->count; i++)
        if (node_uses(node->args[i], sweep->var))
            return false;
    return true;
}

const Node *spatial_loop_in(Module *ir, const Node *loop)
{
    const Node *body = loop->args[1];
    for (size_t i = 0; i + 1 < body->count; i++)
        if (body->args[i]->op != OP_LET)
            return NULL;
    if (body->count == 0 || node_last(body)->op != OP_FOR)
        return NULL;
    const Node *inner = node_last(body);
    Sweep sweep = {collect_changes(ir->arena, inner), loop_var(inner)};
    return node_find(inner, stays_in_place, &sweep) ? NULL : inner;
}

typedef struct Streams {
    Arena *arena;
    const Var *var;
    Map dimensions; /* for each buffer, 1 more than the first that moves with the variable */
    bool records, is_shared;
} Streams;

static bool find_stream(void *context, const Node *node)
{
    Streams *streams = context;
    for (size_t i = 1; node->op == OP_LOAD && i < node->count; i++) {
        if (!node_uses(node->args[i], streams->var))
            continue;
        size_t *dimension = map_counter(streams->arena, &streams->dimensions, node->args[0]->var);
        streams->is_shared |= !streams->records && *dimension == i;
        *dimension = streams->records ? i : *dimension;
        break;
    }
    return node_has(node, EFFECT_LOADS);
}

bool read_the_same(Module *ir, const Node *first, const Node *second)
{
    Streams streams = {ir->arena, loop_var(first), .records = true};
    walk(first, find_stream, &streams);
    streams.var = loop_var(second);
    streams.records = false;
    walk(second, find_stream, &streams);
    return streams.is_shared;
}
