/* A rough price for code, by which a step is kept or taken back. */
#include "transform/fuse_loops/fuse_loops.h"

#include "analysis/reduction.h"
#include "transform/accumulators.h"
#include "transform/jumps.h"

enum {
    TYPICAL_SIZE = 256,
    TYPICAL_THREADS = 4,
    TYPICAL_LANES = SCALAR_PRICE,
    PRICE_STORE = 2,
    PRICE_SCATTERED = 4, /* times that of a contiguous access */
    PRICE_DIVIDE_BY_CONSTANT = 2,
    PRICE_DIVIDE = 8,
    PRICE_TRANSCENDENTAL = 20
};

static void remember(Arena *arena, Map *map, const void *key, double value)
{
    map_put(arena, map, key, arena_copy(arena, &value, 1, sizeof value));
}

double typical_value(const Planner *planner, const Node *index)
{
    int64_t constant;
    if (node_is_int(index, &constant))
        return (double)constant;
    if (index->op == OP_CAST || index->op == OP_CHECKED || index->op == OP_NEG)
        return typical_value(planner, index->args[0]) * (index->op == OP_NEG ? -1 : 1);
    const double *known = index->op == OP_VAR ? map_get(&planner->typical, index->var) : NULL;
    if (!op_is_scalar(index->op) || index->count != 2)
        return known ? *known : TYPICAL_SIZE;
    double a = typical_value(planner, index->args[0]);
    double b = typical_value(planner, index->args[1]);
    switch (index->op) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
    case OP_FLOORDIV:
        return b >= 1 ? a / b : a;
    case OP_MIN:
        return a < b ? a : b;
    case OP_MAX:
        return a > b ? a : b;
    default:
        return TYPICAL_SIZE;
    }
}

static double typical_trips(Planner *planner, const Node *range)
{
    double start = typical_value(planner, range->args[0]);
    double end = typical_value(planner, range->args[1]);
    double step = typical_value(planner, range->args[2]);
    remember(planner->ir->arena, &planner->typical, range->var, (start + end) / 2);
    return end > start && step >= 1 ? (end - start) / step : TYPICAL_SIZE;
}

static bool is_free_to_reorder(Planner *planner, const Node *loop, unsigned lanes)
{
    Module *ir = planner->ir;
    if (find_exit(loop->args[1]) || find_unknown_effect(ir->arena, loop))
        return false;
    if (lanes && (node_has(loop, EFFECT_OPAQUE) || node_find_op(loop, OP_WHILE)))
        return false;
    bool is_strict = planner->run->target->fp == FP_STRICT;
    loop = promote_accumulators(planner->facts, loop).loop;
    return !find_carried(ir, loop, is_strict).conflict.earlier &&
           !find_dependence(planner->facts, loop, lanes, false).conflict.earlier;
}

/* For each question, one bit says that it was asked, and the next has the answer. */
static bool recall_freedom(Planner *planner, const Node *loop, unsigned lanes)
{
    /* Joining the nests in a loop does not change whether threads can share it. */
    bool outlasts_steps = !lanes && loop->size > LARGEST_GROUP;
    size_t *bits = map_counter(planner->ir->arena, planner->freedoms,
                               outlasts_steps ? (const void *)loop_var(loop) : loop);
    size_t asked = lanes ? 1 : 4;
    if (!(*bits & asked))
        *bits |= asked | (is_free_to_reorder(planner, loop, lanes) ? 2 * asked : 0);
    return *bits & (2 * asked);
}

bool can_vectorize(Planner *planner, const Node *loop)
{
    return recall_freedom(planner, loop, TYPICAL_LANES);
}

bool can_use_threads(Planner *planner, const Node *loop)
{
    return recall_freedom(planner, loop, 0);
}

void inherit_freedoms(Planner *planner, const Node *fused, const Node *first, const Node *second)
{
    *map_counter(planner->ir->arena, planner->freedoms, fused) =
        map_count(planner->freedoms, first) & map_count(planner->freedoms, second);
}

unsigned widest_bytes(const Node *code)
{
    unsigned widest =
        type_is_void(code->type) || code->type.kind == KIND_INDEX || code->op == OP_STRING
            ? 1
            : kind_bytes(code->type.kind);
    EACH_OPERAND(operand, code) {
        unsigned bytes = widest_bytes(*operand);
        widest = bytes > widest ? bytes : widest;
    }
    return widest;
}

/* How a value changes from one iteration of the nearest loop to the next. */
typedef enum Motion {
    MOTION_NONE,
    MOTION_UNIT,
    MOTION_ANY
} Motion;

typedef struct Pricer {
    Planner *planner;
    Map motions;     /* of variables */
    double runs;     /* of the current place */
    double rates[2]; /* what an operation costs in each run: if it never changes, and if it does */
    double total;
} Pricer;

static Motion price_node(Pricer *pricer, const Node *node);

static double price_of_loop(Planner *planner, const Node *loop)
{
    Arena *arena = planner->ir->arena;
    const double *known = map_get(&planner->prices, loop);
    if (known)
        return *known;
    double trips = typical_trips(planner, loop->args[0]);
    bool is_wide = is_innermost(planner, loop) && can_vectorize(planner, loop);
    double rate = is_wide ? (double)widest_bytes(loop) / sizeof(float) : SCALAR_PRICE;
    Pricer pricer = {planner, .runs = trips, {SCALAR_PRICE / trips, rate}};
    *map_counter(arena, &pricer.motions, loop_var(loop)) = MOTION_UNIT;
    price_node(&pricer, loop->args[1]);
    double price = loop->choice == LOOP_PARALLEL ? pricer.total / TYPICAL_THREADS : pricer.total;
    remember(arena, &planner->prices, loop, price);
    return price;
}

static void price_inner_loop(Pricer *pricer, const Node *loop)
{
    double runs = pricer->runs;
    if (!is_tiny(pricer->planner, loop)) {
        pricer->total += runs * price_of_loop(pricer->planner, loop);
        return;
    }
    pricer->runs *= typical_trips(pricer->planner, loop->args[0]);
    price_node(pricer, loop->args[1]);
    pricer->runs = runs;
}

static int price_of_operator(const Node *node)
{
    if (op_is_transcendental(node->op) || node_calls(node))
        return PRICE_TRANSCENDENTAL;
    if (op_divides(node->op) && node->args[1]->op == OP_CONST)
        return PRICE_DIVIDE_BY_CONSTANT;
    if (op_divides(node->op) && !kind_is(node->type.kind, CLASS_FLOAT))
        return PRICE_DIVIDE * SCALAR_PRICE;
    if (op_divides(node->op) || node->op == OP_SQRT)
        return PRICE_DIVIDE;
    return node->op == OP_STORE ? PRICE_STORE : !type_is_void(node->type) && node->count > 0;
}

static Motion price_node(Pricer *pricer, const Node *node)
{
    Planner *planner = pricer->planner;
    Arena *arena = planner->ir->arena;
    if (node->op == OP_FOR) {
        price_inner_loop(pricer, node);
        return MOTION_ANY;
    }
    if (node->op == OP_VAR)
        return node->var->role == ROLE_MUTABLE ? MOTION_ANY
                                               : (Motion)map_count(&pricer->motions, node->var);
    bool is_access = node_is_access(node);
    size_t rank = is_access ? node->args[0]->var->rank : 0;
    bool is_scattered = false;
    unsigned sum = 0;
    double runs = pricer->runs;
    pricer->runs *= node->op == OP_WHILE ? TYPICAL_SIZE : 1;
    for (size_t i = 0; i < node->count; i++) {
        Motion motion = price_node(pricer, node->args[i]);
        is_scattered |= i <= rank && motion > (i == rank ? MOTION_UNIT : MOTION_NONE);
        sum += motion;
    }
    pricer->runs = runs;
    bool adds = type_is_index(node->type) &&
                (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_CHECKED);
    Motion motion = sum == MOTION_UNIT && (adds || node->op == OP_LET) ? MOTION_UNIT
                    : sum > 0                                          ? MOTION_ANY
                                                                       : MOTION_NONE;
    if (node->op == OP_LET) {
        *map_counter(arena, &pricer->motions, node->var) = motion;
        if (type_is_index(node->var->type))
            remember(arena, &planner->typical, node->var, typical_value(planner, node->args[0]));
    }
    int price = price_of_operator(node) * (is_access && is_scattered ? PRICE_SCATTERED : 1);
    if (motion != MOTION_UNIT)
        pricer->total += runs * price * pricer->rates[motion == MOTION_ANY || node->op == OP_STORE];
    return motion;
}

double price_of(Planner *planner, const Node *code)
{
    Pricer pricer = {planner, .runs = 1, {SCALAR_PRICE, SCALAR_PRICE}};
    price_node(&pricer, code);
    return pricer.total;
}
