/* Offers a band to the strategies that tile. Its checks are settled first, on the loops as they
 * were written, where they are easy to prove or to test; so a tiled kernel needs none. */
#include "transform/offload/tiles.h"

#include "transform/host_checks/hazards.h"
#include "transform/simplify.h"

enum {
    LARGEST_BODY = 3000, /* nodes */
    LARGEST_SUBSCRIPT = 100
};

const Node *rewrite_guarded(Module *ir, const Node *node, const Node *guard, GuardedRewrite rewrite,
                            void *context)
{
    const Node *result = node;
    for (size_t i = 0; i < node->count; i++) {
        const Node *inner = guard;
        if (i > 0 && op_is_conditional(node->op)) {
            bool holds = i == 1 && node->op != OP_OR;
            inner = logic_and(ir, guard, holds ? node->args[0] : logic_not(ir, node->args[0]));
        }
        result = ir_with_arg(ir, result, i, rewrite(context, node->args[i], inner));
    }
    return result;
}

const Node *guard_value(Module *ir, const Node *guard, const Node *value)
{
    return node_is(guard, true)
               ? value
               : ir_ternary(ir, OP_CHOOSE, guard, value, ir_const(ir, value->type, 0));
}

Kernel *add_variant(const Offloader *offloader, Tiling *tiling, const Node *test)
{
    test = simplify(offloader->facts, test);
    if (node_is(test, false))
        return NULL;
    tiling->variants[tiling->count].test = test;
    return &tiling->variants[tiling->count++].kernel;
}

typedef struct Speller {
    Module *ir;
    const NodeList *untested; /* the failures that the host cannot foresee */
    Map values;
} Speller;

/* For a subscript's check, or a division. */
static bool is_untested(const Speller *speller, const Node *node)
{
    VEC_EACH(failure, speller->untested) {
        const Node *check = node_find_op(*failure, OP_CHECKED);
        if ((*failure)->span.line == node->span.line &&
            (*failure)->span.column == node->span.column &&
            (node->op == OP_CHECKED ? check && node_equal(node_last(check), node_last(node))
                                    : !check))
            return true;
    }
    return false;
}

/* Drops checks, and writes out the `let`s that subscripts and their guards are made of. */
static const Node *spell_out(void *context, const Node *node)
{
    Speller *speller = context;
    if (node->op == OP_VAR && map_get(&speller->values, node->var))
        return map_get(&speller->values, node->var);
    if (node->op == OP_CHECKED && !is_untested(speller, node))
        return node->args[0];
    if (node->op == OP_EVALUATE && node->args[0]->op != OP_CHECKED)
        return ir_nothing(speller->ir);
    if (node->op != OP_LET || node->var->role != ROLE_VALUE || !node_is_pure(node->args[0]) ||
        kind_is(node->var->type.kind, CLASS_FLOAT) || node->size > LARGEST_SUBSCRIPT)
        return node;
    map_put(speller->ir->arena, &speller->values, node->var, node->args[0]);
    return ir_nothing(speller->ir);
}

static const Node *lane_of(Module *ir, const Node *value, unsigned lane)
{
    if (value->op == OP_BROADCAST)
        return value->args[0];
    return type_is_vector(value->type) ? ir_extract(ir, value, ir_index(ir, lane)) : value;
}

/* A division cannot shed its check, but a test of the divisor shows that it passes. */
static const Node *guard_division(void *context, const Node *node)
{
    const Speller *speller = context;
    Module *ir = speller->ir;
    int64_t constant;
    if (!op_divides(node->op) || kind_is(node->type.kind, CLASS_FLOAT) ||
        node_is_int(node->args[1], &constant) || is_untested(speller, node))
        return node;
    NodeList lets = {0};
    const Node *dividends = ir_bind(ir, &lets, "dividend", node->args[0]);
    const Node *divisors = ir_bind(ir, &lets, "divisor", node->args[1]);
    const Node *lanes[VECTOR_BYTES] = {0};
    for (unsigned lane = 0; lane < node->type.lanes; lane++) {
        const Node *divisor = lane_of(ir, divisors, lane);
        lanes[lane] = guard_value(ir, ir_binary(ir, OP_NE, divisor, ir_int(ir, divisor->type, 0)),
                                  ir_binary(ir, node->op, lane_of(ir, dividends, lane), divisor));
    }
    return ir_after_lets(ir, &lets,
                         type_is_vector(node->type)
                             ? ir_make(ir, OP_VECTOR, node->type, node->type.lanes, lanes)
                             : lanes[0]);
}

static Tiling try_strategies(const Offloader *offloader, Band band, const NodeList *untested)
{
    Module *ir = offloader->ir;
    band.body = rewrite_upward(ir, band.body, spell_out, &(Speller){ir, untested, {0}});
    ir->span = band.loops[0]->span;
    Tiling tiling = {0};
    if (node_has(band.body, EFFECT_LOOPS))
        tile_product(offloader, &band, &tiling);
    else
        tile_transpose(offloader, &band, &tiling);
    return tiling;
}

/* The host's tests. What it cannot test stays in the kernels, for `host-checks` to warn of. */
static const Node *test_checks(const Offloader *offloader, const Band *band, NodeList *untested)
{
    Module *ir = offloader->ir;
    const Node *nest = ir_block(ir, NODES(band_as_nest(ir, band)));
    HazardList hazards = find_hazards(offloader->facts, offloader->host, nest, NULL);
    NodeList tests = {0};
    VEC_EACH(hazard, &hazards) {
        const Node *test = test_hazard(offloader->facts, hazard);
        ir_emit(ir, &tests, test);
        if (!test)
            VEC_PUSH(ir->arena, untested, hazard->action);
    }
    return ir_block_of(ir, &tests);
}

static bool is_unusual(const void *context, const Node *node)
{
    (void)context;
    return type_is_vector(node->type) || node->op == OP_ALLOC || node->op == OP_FLAT_LOAD ||
           node->op == OP_FLAT_STORE || node->op == OP_IS_ALIGNED || node->op == OP_IS_NULL ||
           (node->type.kind == KIND_HANDLE && node->op != OP_STRING) ||
           (node->op == OP_FOR && node->choice == LOOP_VECTORIZE);
}

Tiling plan_tiles(const Offloader *offloader, const Band *band)
{
    const Target *target = offloader->run->target;
    int64_t wish = offloader->run->options[OPTION_TILES];
    if (wish == TILES_NONE || (wish == TILES_AUTO && target->optimization < 2) ||
        target_is_cpu_device(target) || band->depth < 2 || band->needs_team ||
        band->body->size > LARGEST_BODY ||
        node_has(band->body, EFFECTS_CALL | EFFECTS_JUMP | EFFECT_NESTS) ||
        node_find(band->body, is_unusual, NULL))
        return (Tiling){0};
    NodeList untested = {0};
    Tiling tiling = try_strategies(offloader, *band, &untested);
    if (tiling.count == 0)
        return tiling;
    const Node *checks = test_checks(offloader, band, &untested);
    if (untested.count > 0)
        tiling = try_strategies(offloader, *band, &untested);
    tiling.checks = checks;
    Speller speller = {offloader->ir, &untested, {0}};
    for (size_t i = 0; i < tiling.count && node_has(band->body, EFFECT_FAILS); i++)
        VEC_EACH(statement, &tiling.variants[i].kernel.body)
            *statement = rewrite_upward(offloader->ir, *statement, guard_division, &speller);
    return tiling;
}
