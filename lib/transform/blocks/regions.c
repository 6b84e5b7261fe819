/* Holds a block's accesses to the regions that it states, and works out those that it does not. */
#include "transform/blocks/blocks.h"

#include "analysis/access.h"
#include "analysis/prove.h"
#include "analysis/solver.h"
#include "ir/arith.h"
#include "ir/print.h"

typedef struct Survey Survey;

struct Survey {
    void (*meet)(Survey *survey, const Node *access, const Var *buffer, RegionKind kind);
    const PassRun *run;
    Facts *facts;
    const Map *shapes;
    const Node *block;
    Map inner;                       /* the block's declarations, but for its axes */
    NodeList ranges;                 /* around the access, within the block */
    NodeList inferred[REGION_KINDS]; /* one region for each buffer */
};

/* The subscripts of a dimension are from `least` up to but not including `end`. */
typedef struct Interval {
    Poly least, end;
} Interval;

static Interval interval_of(const Survey *survey, const Node *start, const Node *end)
{
    return (Interval){facts_poly(survey->facts, start), facts_poly(survey->facts, end)};
}

static Interval whole_dimension(const Survey *survey, const Var *buffer, unsigned d)
{
    const Node *shape = map_get(survey->shapes, buffer);
    return (Interval){poly_constant(0), facts_poly(survey->facts, shape->args[d])};
}

static Interval region_dimension(const Survey *survey, const Node *region, unsigned d)
{
    return region->count == 1
               ? whole_dimension(survey, region->args[0]->var, d)
               : interval_of(survey, region->args[1 + 2 * d], region->args[2 + 2 * d]);
}

static bool is_known(const Poly *poly)
{
    return poly->valid && !poly_has(poly, EFFECTS_VARY);
}

static bool is_at_most(const Survey *survey, const Poly *a, const Poly *b)
{
    Poly room = poly_add(b, -1, a);
    return is_known(a) && is_known(b) && prove_nonnegative_exactly(survey->facts, &room);
}

/* Not valid for an access that may touch any element. */
static Interval touched_by(const Survey *survey, const Node *access, unsigned d)
{
    const Node *subscript = node_is_element(access) ? access->args[1 + d] : NULL;
    const Node *first = subscript ? affine_lane(survey->run->ir, subscript, 0) : NULL;
    if (!first)
        return (Interval){0};
    Interval lanes = interval_of(
        survey, first, affine_lane(survey->run->ir, subscript, subscript->type.lanes - 1U));
    if (type_is_vector(subscript->type) && !is_at_most(survey, &lanes.least, &lanes.end))
        lanes = is_at_most(survey, &lanes.end, &lanes.least) ? (Interval){lanes.end, lanes.least}
                                                             : (Interval){0};
    lanes.end = poly_offset(&lanes.end, 1);
    return lanes;
}

/* An access that leaves its buffer fails, so a region need reach no further than the buffer
 * does. */
static bool is_inside(const Survey *survey, const Node *access, const Node *region)
{
    const Var *buffer = region->args[0]->var;
    for (unsigned d = 0; d < buffer->rank && region->count > 1; d++) {
        Interval stated = region_dimension(survey, region, d);
        Interval whole = whole_dimension(survey, buffer, d);
        Interval touched = touched_by(survey, access, d);
        if (!(is_at_most(survey, &stated.least, &touched.least) ||
              is_at_most(survey, &stated.least, &whole.least)) ||
            !(is_at_most(survey, &touched.end, &stated.end) ||
              is_at_most(survey, &whole.end, &stated.end)))
            return false;
    }
    return true;
}

static void require_inside(Survey *survey, const Node *access, const Var *buffer, RegionKind kind)
{
    if (!block_states(survey->block, kind))
        return;
    /* What `init` has written is no input of the block. */
    bool may_read_back = kind == REGION_READS && block_init(survey->block)->count > 0;
    const Node *nearest = NULL;
    EACH_OPERAND(operand, survey->block) {
        const Node *region = *operand;
        if (region->op != OP_REGION || region->args[0]->var != buffer ||
            (region->choice != kind && !may_read_back))
            continue;
        if (is_inside(survey, access, region))
            return;
        nearest = region;
    }
    Arena *arena = survey->run->ir->arena;
    Diagnostics *diagnostics = survey->run->diagnostics;
    const char *what = describe_access(arena, access, buffer);
    diagnose(diagnostics, SEVERITY_ERROR, access->span, "%s is not %s what block '%s' %s", what,
             nearest ? "proved to be in" : "among", survey->block->text, region_word(kind));
    if (nearest)
        diagnose(diagnostics, SEVERITY_NOTE, nearest->span, "it %s %s",
                 region_word(nearest->choice), print_expression(arena, nearest));
}

/* The least of a bound over the loops in the block, or with a `sign` of -1 the greatest. */
static Poly over_ranges(const Survey *survey, Poly bound, int64_t sign, Poly otherwise)
{
    for (size_t i = survey->ranges.count; i-- > 0 && bound.valid;) {
        const Node *range = survey->ranges.items[i];
        const Node *var = ir_ref(survey->run->ir, range->var);
        Interval values = interval_of(survey, range->args[0], range->args[1]);
        Poly slope;
        Poly rest;
        poly_split(&bound, var, &slope, &rest);
        Poly rising = poly_scale(&slope, sign);
        Poly falling = poly_scale(&slope, -sign);
        if (prove_nonnegative(survey->facts, &rising))
            bound = poly_substitute(&bound, var, values.least);
        else if (prove_nonnegative(survey->facts, &falling))
            bound = poly_substitute(&bound, var, poly_offset(&values.end, -1));
    }
    return is_known(&bound) && !poly_uses_any(&bound, &survey->inner) ? bound : otherwise;
}

static Interval join(const Survey *survey, Interval a, Interval b, Interval whole)
{
    return (Interval){is_at_most(survey, &a.least, &b.least)   ? a.least
                      : is_at_most(survey, &b.least, &a.least) ? b.least
                                                               : whole.least,
                      is_at_most(survey, &b.end, &a.end)   ? a.end
                      : is_at_most(survey, &a.end, &b.end) ? b.end
                                                           : whole.end};
}

static void infer(Survey *survey, const Node *access, const Var *buffer, RegionKind kind)
{
    Module *ir = survey->run->ir;
    NodeList *regions = &survey->inferred[kind];
    size_t position = 0;
    while (position < regions->count && regions->items[position]->args[0]->var != buffer)
        position++;
    const Node *args[1 + 2 * MAX_RANK] = {ir_ref(ir, buffer)};
    bool is_valid = true;
    for (unsigned d = 0; d < buffer->rank; d++) {
        Interval whole = whole_dimension(survey, buffer, d);
        Interval touched = touched_by(survey, access, d);
        touched = (Interval){over_ranges(survey, touched.least, 1, whole.least),
                             over_ranges(survey, touched.end, -1, whole.end)};
        if (position < regions->count)
            touched =
                join(survey, touched, region_dimension(survey, regions->items[position], d), whole);
        is_valid &= touched.least.valid && touched.end.valid;
        if (!is_valid)
            break;
        Poly extent = poly_add(&touched.end, -1, &touched.least);
        args[1 + 2 * d] = poly_build(ir, &touched.least);
        args[2 + 2 * d] = poly_is(&extent, 1)
                              ? ir_binary(ir, OP_ADD, args[1 + 2 * d], ir_index(ir, 1))
                              : poly_build(ir, &touched.end);
    }
    if (position == regions->count)
        VEC_PUSH(ir->arena, regions, NULL);
    regions->items[position] =
        ir_make(ir, OP_REGION, TYPE_VOID, is_valid ? 1 + 2U * buffer->rank : 1, args);
}

static bool has_access(const Node *node, size_t position, RegionKind kind)
{
    bool only_reads = node_calls(node) ? !var_is_writable(node->callee->params.items[position]->var)
                                       : node->op == OP_LOAD || node->op == OP_FLAT_LOAD ||
                                             !var_is_writable(node->args[position]->var);
    bool only_writes = node->op == OP_STORE || node->op == OP_FLAT_STORE;
    return kind == REGION_READS ? !only_writes : !only_reads;
}

static const Node *visit(void *context, const Node *node)
{
    Survey *survey = context;
    size_t ranges = survey->ranges.count;
    rewrite_with_facts(survey->facts, node, visit, survey);
    survey->ranges.count = ranges;
    if (node->op == OP_RANGE)
        VEC_PUSH(survey->run->ir->arena, &survey->ranges, node);
    for (size_t i = 0; i < node->count && node->op != OP_PREFETCH; i++) {
        if (node->args[i]->op != OP_BUFFER || map_get(&survey->inner, node->args[i]->var))
            continue;
        for (RegionKind kind = 0; kind < REGION_KINDS; kind++)
            if (has_access(node, i, kind))
                survey->meet(survey, node, node->args[i]->var, kind);
    }
    return node;
}

static void visit_block(Survey *survey)
{
    const Node *block = survey->block;
    for (size_t i = block->count - 2; i < block->count; i++) {
        collect_declarations(survey->run->ir->arena, block->args[i], &survey->inner);
        visit(survey, block->args[i]);
    }
}

void check_regions(const PassRun *run, Facts *facts, const Map *shapes, const Node *block)
{
    if (block_states(block, REGION_READS) || block_states(block, REGION_WRITES))
        visit_block(&(Survey){require_inside, run, facts, shapes, .block = block});
}

void show_regions(const PassRun *run, Facts *facts, const Map *shapes, const Node *block)
{
    if (!run->remarks)
        return;
    Module *ir = run->ir;
    FactsMark mark = facts_mark(facts);
    EACH_AXIS(axis, block)
    facts_learn(facts, ir_range(ir, (*axis)->var, (*axis)->args[0], (*axis)->args[1], NULL));
    Survey survey = {infer, run, facts, shapes, .block = block};
    visit_block(&survey);
    facts_forget(facts, mark);
    for (RegionKind kind = 0; kind < REGION_KINDS; kind++) {
        Text list = {.arena = ir->arena};
        VEC_EACH(region, &survey.inferred[kind])
            text_printf(&list, "%s%s", list.length ? ", " : "",
                        print_expression(ir->arena, *region));
        if (!block_states(block, kind))
            diagnose(run->diagnostics, SEVERITY_REMARK, block->span, "block '%s' %s %s",
                     block->text, region_word(kind), list.length ? list.bytes : "no buffer");
    }
}
