/* On a GPU, a vector pays only as one aligned access. So a loop is cut in two: whole vectors, where
 * a test at run time finds every access aligned, and then whatever that leaves, one by one. */
#include "transform/vectorize/vectorize.h"

#include "ir/arith.h"
#include "transform/jumps.h"

typedef struct Aligner {
    Facts *facts;
    const Map *shapes;
    const Node *counter;
    Changes changes;
    NodeList accesses; /* each contiguous one, as a flat load in the iteration numbered 0 */
    unsigned widest_bytes;
    const char *obstacle;
} Aligner;

static bool differs(const void *changes, const Node *atom)
{
    return !node_is_pure(atom) || !is_invariant(changes, atom);
}

static Poly offset_of(const Aligner *aligner, const Node *access, const Node *shape)
{
    Poly offset = poly_constant(0);
    for (unsigned d = 0; d < shape->var->rank; d++) {
        Poly subscript = facts_poly(aligner->facts, access->args[d + 1]);
        Poly stride = facts_poly(aligner->facts, ir_stride(aligner->facts->ir, shape, d));
        subscript = poly_mul(&subscript, &stride);
        offset = poly_add(&offset, 1, &subscript);
    }
    return offset;
}

static void add_access(Aligner *aligner, const Node *access)
{
    Module *ir = aligner->facts->ir;
    const Node *shape = map_get(aligner->shapes, access->args[0]->var);
    Poly offset = offset_of(aligner, access, shape);
    Poly slope;
    Poly rest;
    int64_t stride = -1;
    poly_split(&offset, aligner->counter, &slope, &rest);
    if (!poly_is_constant(&slope, &stride) || stride < 0 || stride > 1 ||
        poly_find(&rest, differs, &aligner->changes) || (stride == 1 && shape->op != OP_PARAM)) {
        aligner->obstacle = "not all of its accesses are contiguous";
    } else if (stride == 1) {
        Type element = access->args[0]->var->type;
        VEC_PUSH(ir->arena, &aligner->accesses,
                 ir_make(ir, OP_FLAT_LOAD, element, NODES(access->args[0], poly_build(ir, &rest))));
        if (kind_bytes(element.kind) > aligner->widest_bytes)
            aligner->widest_bytes = kind_bytes(element.kind);
    }
}

static const Node *find_accesses(void *context, const Node *node)
{
    Aligner *aligner = context;
    if (node->op == OP_LOAD || node->op == OP_STORE)
        add_access(aligner, node);
    return rewrite_with_facts(aligner->facts, node, find_accesses, aligner);
}

/* As X[i] and X[i + 1] are. */
static bool are_out_of_step(const Aligner *aligner, const Node *a, const Node *b, unsigned lanes)
{
    Poly gap = facts_difference(aligner->facts, a->args[1], b->args[1]);
    int64_t constant;
    return a->args[0]->var == b->args[0]->var && poly_is_constant(&gap, &constant) &&
           constant % lanes != 0;
}

static const Node *test_alignment(Aligner *aligner, const Node *start, unsigned lanes)
{
    Module *ir = aligner->facts->ir;
    const Node *test = ir_bool(ir, true);
    VEC_EACH(access, &aligner->accesses) {
        bool is_new = true;
        for (const Node **other = aligner->accesses.items; other < access; other++) {
            is_new &= !node_equal(*other, *access);
            if (are_out_of_step(aligner, *other, *access, lanes))
                aligner->obstacle = "its accesses cannot all be aligned at once";
        }
        const Node *first = index_add(ir, (*access)->args[1], start);
        const Node *aligned = ir_make(ir, OP_IS_ALIGNED, TYPE_BOOL,
                                      NODES((*access)->args[0], first, ir_index(ir, lanes)));
        if (is_new)
            test = node_is(test, true) ? aligned : ir_binary(ir, OP_BIT_AND, test, aligned);
    }
    return test;
}

static const char *find_obstacle(const PassRun *run, Facts *facts, const Node *loop)
{
    if (node_has(loop->args[1], EFFECT_LOOPS | EFFECT_OPAQUE | EFFECTS_JUMP))
        return "it has a loop, a jump, a call or an atomic";
    Carried carried = find_carried(run->ir, loop, run->target->fp == FP_STRICT);
    if (carried.conflict.earlier)
        return "a variable carries a value to the next iteration";
    return survey_loop(facts, run->target, loop, &carried).refusal.reason;
}

Alignment plan_alignment(const PassRun *run, Facts *facts, const Map *shapes, const Node *loop)
{
    enum {
        ACCESS_BYTES = 16,
        MOST_ACCESSES = 64
    };
    Module *ir = run->ir;
    const Node *range = loop->args[0];
    Aligner aligner = {facts, shapes, ir_ref(ir, range->var), collect_changes(ir->arena, loop),
                       .obstacle = find_obstacle(run, facts, loop)};
    if (!aligner.obstacle)
        find_accesses(&aligner, loop);
    if (!aligner.obstacle &&
        (aligner.accesses.count == 0 || aligner.accesses.count > MOST_ACCESSES))
        aligner.obstacle = "it does not stream through a few buffers";
    if (aligner.obstacle)
        return (Alignment){.obstacle = aligner.obstacle};
    unsigned lanes = ACCESS_BYTES / aligner.widest_bytes;
    if (!loop_is_independent(loop)) {
        Dependence dependence = find_dependence(facts, loop, 0, false);
        if (dependence.conflict.earlier || dependence.guard)
            return (Alignment){.obstacle = "one iteration may depend on another"};
    }
    ir->span = loop->span;
    const Node *test = test_alignment(&aligner, range->args[0], lanes);
    return (Alignment){aligner.obstacle, lanes, test};
}

/* Asks the vectorizer for the work-item's vectors before `end`, by a loop over their lanes. */
static const Node *whole_vectors(Module *ir, const Node *loop, unsigned lanes, const Node *end,
                                 Share share)
{
    const Node *range = loop->args[0];
    const Var *lane = ir_var_like(ir, range->var);
    const Var *first = ir_var(ir, "first", TYPE_INDEX, ROLE_VALUE);
    const Node *start = index_add(ir, range->args[0], index_scale(ir, share.member, lanes));
    const Node *counter =
        ir_let(ir, range->var, index_add(ir, ir_ref(ir, first), ir_ref(ir, lane)));
    const Node *body = ir_block(ir, NODES(counter, loop->args[1]));
    if (share.takes_one_vector)
        body = ir_block(ir,
                        NODES(ir_let(ir, first, start),
                              ir_if(ir, ir_binary(ir, OP_LT, ir_ref(ir, first), end), body, NULL)));
    else
        body = ir_for(ir, ir_range(ir, first, start, end, index_scale(ir, share.members, lanes)),
                      body);
    loop = ir_for(ir, ir_range(ir, lane, ir_index(ir, 0), ir_index(ir, lanes), NULL),
                  ir_clone(ir, body, &(Map){0}));
    loop = ir_loop_with(ir, loop, "lanes", ir_index(ir, lanes));
    loop = ir_loop_with(ir, loop, "independent", ir_bool(ir, true));
    return ir_loop_with(ir, loop, "aligned", ir_bool(ir, true));
}

const Node *split_aligned(Module *ir, const Node *loop, const Alignment *alignment, Share share)
{
    const Node *range = loop->args[0];
    const Node *start = range->args[0];
    unsigned lanes = alignment->lanes;
    ir->span = loop->span;
    NodeList out = {0};
    const Node *whole =
        ir_binary(ir, OP_BIT_AND, range_safe_count(ir, range), ir_index(ir, -(int64_t)lanes));
    whole = ir_ternary(ir, OP_SELECT, alignment->test, whole, ir_index(ir, 0));
    const Node *rest = ir_bind(ir, &out, "rest", index_add(ir, start, whole));
    ir_emit(ir, &out, whole_vectors(ir, loop, lanes, rest, share));
    const Node *left = ir_with_args(
        ir, range, NODES(index_add(ir, rest, share.member), range->args[1], share.members));
    ir_emit(ir, &out,
            ir_loop_with(ir, ir_for(ir, left, loop->args[1]), "serial", ir_bool(ir, true)));
    return ir_block_of(ir, &out);
}
