/* Estimates which loop's iterations should go to neighbouring work-items. */
#include "transform/offload/offload.h"

enum {
    LOOP_WEIGHT = 8,
    HEAVIEST = 1 << 24,
    /* A scattered store costs more than a load, which at least fills the cache. */
    LOAD_COST = 4,
    STORE_COST = 5
};

/* How the accesses of some code lie in memory if neighbouring work-items take neighbouring values
 * of one variable. Each counts more, the deeper it is in loops. */
typedef struct Traffic {
    uint64_t scattered;
    uint64_t unshared; /* those of them that no other iteration of the band reads too */
    uint64_t broadcast;
} Traffic;

typedef struct Meter {
    Facts *facts;
    const Band *band;
    const Node *along; /* the variable */
    Map varying;       /* that, and those that follow it */
    uint64_t weight;
    Traffic traffic;
} Meter;

static bool is_contiguous(const Meter *meter, const Node *subscript)
{
    Poly poly = facts_poly(meter->facts, subscript);
    Poly slope;
    Poly rest;
    int64_t stride;
    poly_split(&poly, meter->along, &slope, &rest);
    return rest.valid && !poly_uses_any(&rest, &meter->varying) &&
           poly_is_constant(&slope, &stride) && stride >= -2 && stride <= 2;
}

/* As an operand of a matrix product is. */
static bool is_reused(const Meter *meter, const Node *access)
{
    for (size_t level = 0; level < meter->band->depth && access->op == OP_LOAD; level++) {
        Map loop = {0};
        collect_declarations(meter->facts->ir->arena, band_range(meter->band, level), &loop);
        bool is_used = !is_long_range(band_range(meter->band, level));
        for (size_t i = 1; i < access->count; i++) {
            Poly subscript = facts_poly(meter->facts, access->args[i]);
            is_used |= !subscript.valid || poly_uses_any(&subscript, &loop);
        }
        if (!is_used && meter->band->depth > 1)
            return true;
    }
    return false;
}

static void measure_access(Meter *meter, const Node *access)
{
    unsigned rank = access->args[0]->var->rank;
    bool moves = false;
    bool jumps = false;
    for (unsigned d = 0; d < rank; d++) {
        const Node *subscript = access->args[d + 1];
        if (!node_uses_any(subscript, &meter->varying))
            continue;
        moves = true;
        jumps |= d + 1 < rank || !is_contiguous(meter, subscript);
    }
    uint64_t cost = meter->weight * (access->op == OP_LOAD ? LOAD_COST : STORE_COST);
    meter->traffic.broadcast += moves ? 0 : meter->weight;
    meter->traffic.scattered += jumps ? cost : 0;
    meter->traffic.unshared += jumps && !is_reused(meter, access) ? cost : 0;
}

static const Node *measure_node(void *context, const Node *node)
{
    Meter *meter = context;
    if (node_is_access(node))
        measure_access(meter, node);
    if ((node->op == OP_LET || node->op == OP_RANGE) &&
        node_uses_any(node->args[0], &meter->varying))
        map_put(meter->facts->ir->arena, &meter->varying, node->var, node);
    uint64_t outer = meter->weight;
    if (node->op == OP_FOR && is_long_range(node->args[0]) && outer < HEAVIEST)
        meter->weight *= LOOP_WEIGHT;
    rewrite_with_facts(meter->facts, node, measure_node, meter);
    meter->weight = outer;
    return node;
}

/* Counts the accesses in `part`, which is the band's body or lies in it. */
static Traffic measure(const Offloader *offloader, const Band *band, const Var *along,
                       const Node *part)
{
    Meter meter = {offloader->facts, band, ir_ref(offloader->ir, along), .weight = 1};
    map_put(offloader->ir->arena, &meter.varying, along, along);
    if (part != band->body)
        measure_node(&meter, band->body);
    meter.traffic = (Traffic){0};
    measure_node(&meter, part);
    return meter.traffic;
}

size_t choose_fastest(const Offloader *offloader, const Band *band)
{
    size_t fastest = band->depth - 1;
    uint64_t least = UINT64_MAX;
    for (size_t level = band->depth; band->depth > 1 && level-- > 0;) {
        Traffic traffic = measure(offloader, band, band_range(band, level)->var, band->body);
        if (traffic.scattered + traffic.broadcast < least) {
            least = traffic.scattered + traffic.broadcast;
            fastest = level;
        }
    }
    return fastest;
}

typedef struct Rivalry {
    const Offloader *offloader;
    const Band *band;
    const Var *own;
} Rivalry;

static bool is_better_loop(const void *context, const Node *node)
{
    const Rivalry *rivalry = context;
    if (node->op != OP_FOR || !is_long_range(node->args[0]))
        return false;
    Traffic outer = measure(rivalry->offloader, rivalry->band, rivalry->own, node->args[1]);
    return outer.unshared > 0 &&
           measure(rivalry->offloader, rivalry->band, node->args[0]->var, node->args[1]).scattered <
               outer.scattered;
}

bool prefers_inner_loop(const Offloader *offloader, const Band *band)
{
    enum {
        LARGEST_BODY = 20000
    };
    if (!find_long_loop(band->body) || band->body->size > LARGEST_BODY)
        return false;
    Rivalry rivalry = {offloader, band, band_range(band, choose_fastest(offloader, band))->var};
    return node_find(band->body, is_better_loop, &rivalry) != NULL;
}
