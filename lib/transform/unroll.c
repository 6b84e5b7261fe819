/* Replaces a loop of constant extent with a copy of its body for each trip. */
#include "transform/pass.h"

#include "analysis/facts.h"
#include "analysis/trips.h"
#include "ir/arith.h"
#include "transform/jumps.h"
#include "transform/overflow.h"

enum {
    OPTION_AUTO
};

enum {
    MOST_NODES = 100000, /* that requests may add to one function */
    MOST_UNASKED_NODES = 160,
    MOST_EVALUATED_NODES = 1000 /* a `let` counts at each use */
};

typedef struct Unroller {
    const PassRun *run;
    Facts *facts;
    int64_t nodes_left;
    bool repeating; /* inside a copy other than the first, where remarks would repeat */
} Unroller;

typedef struct Trips {
    int64_t count;
    int64_t step;
} Trips;

static const Node *unroll_node(void *context, const Node *node);

static bool evaluate(const Facts *facts, const Node *node, int *nodes_left, Scalar *value)
{
    if (--*nodes_left < 0)
        return false;
    if (node->op == OP_VAR && facts_definition(facts, node->var))
        return evaluate(facts, facts_definition(facts, node->var), nodes_left, value);
    *value = node->value;
    if (!op_is_scalar(node->op) && node->op != OP_CAST && node->op != OP_CHOOSE)
        return node->op == OP_CONST;
    Scalar operands[3] = {0};
    for (size_t i = 0; i < node->count; i++)
        if (!evaluate(facts, node->args[i], nodes_left, &operands[i]))
            return false;
    Kind kind = node->args[0]->type.kind;
    if (op_is_scalar(node->op))
        return scalar_apply((ScalarOp)node->op, kind, operands, value) == SCALAR_OK;
    *value = node->op == OP_CAST ? scalar_cast(node->type.kind, kind, operands[0])
                                 : operands[operands[0] ? 1 : 2];
    return true;
}

/* What is left of a polynomial, like `16 / 4`, is evaluated here: no simplifier runs at -O0. */
static bool is_constant(const Facts *facts, Poly poly, int64_t *value)
{
    int nodes_left = MOST_EVALUATED_NODES;
    return poly_is_constant(&poly, value) ||
           (poly.valid &&
            evaluate(facts, poly_build(facts->ir, &poly), &nodes_left, (Scalar *)value));
}

/* Returns NULL, or why the trips are not known. */
static const char *count_trips(const Facts *facts, const Node *range, Trips *trips)
{
    int64_t extent;
    if (!is_constant(facts, facts_difference(facts, range->args[1], range->args[0]), &extent))
        return "its extent is not a constant";
    if (!is_constant(facts, facts_poly(facts, range->args[2]), &trips->step) || trips->step < 1)
        return "its step is not a constant of 1 or more";
    trips->count = extent > 0 ? (extent - 1) / trips->step + 1 : 0;
    return NULL;
}

static const Node *once(Module *ir, const Node *body)
{
    return ir_loop_serial(ir, loop_once(ir, body));
}

typedef struct Stop {
    Module *ir;
    const Var *flag;
} Stop;

static const Node *flag_breaks(void *context, const Node *node)
{
    const Stop *stop = context;
    Module *ir = stop->ir;
    if (node->op == OP_BREAK)
        return ir_block(ir, NODES(ir_assign(ir, stop->flag, ir_bool(ir, true)), node));
    return node_has(node, EFFECT_BREAKS) ? rewrite_operands(ir, node, flag_breaks, context) : node;
}

/* The body as statements that can follow each other: it frees what it allocates, and ends any
 * `continue`. A `break` is left for a loop around all the copies. */
static const Node *self_contained(Module *ir, const Node *body)
{
    if (!find_jump(body, OP_CONTINUE))
        return ir_close_scope(ir, body);
    if (!find_jump(body, OP_BREAK))
        return ir_block(ir, NODES(once(ir, body)));
    NodeList out = {0};
    Stop stop = {ir, ir_mutable(ir, &out, "stopped", ir_bool(ir, false))};
    ir_emit(ir, &out, once(ir, flag_breaks(&stop, body)));
    const Node *leave = ir_break(ir);
    ir_emit(ir, &out, ir_if(ir, ir_ref(ir, stop.flag), leave, NULL));
    return ir_block_of(ir, &out);
}

/* Loops inside a requested one are taken up in each copy, where their extents may be constants. */
static const Node *write_copies(Unroller *unroller, const Node *loop, Trips trips)
{
    const PassRun *run = unroller->run;
    Module *ir = run->ir;
    const Node *range = loop->args[0];
    bool repeating = unroller->repeating;
    size_t errors = run->diagnostics->errors;
    if (run->remarks && !repeating)
        diagnose(run->diagnostics, SEVERITY_REMARK, loop->span,
                 "unrolled the loop over '%s' %lld time%s", range->var->name,
                 (long long)trips.count, trips.count == 1 ? "" : "s");
    NodeList out = {0};
    const Node *start = ir_bind(ir, &out, range->var->name, range->args[0]);
    VEC_EACH(let, &out)
        facts_learn(unroller->facts, *let);
    const Node *body = self_contained(ir, loop->args[1]);
    for (int64_t trip = 0; trip < trips.count && run->diagnostics->errors == errors; trip++) {
        ir->span = range->span;
        const Node *position = index_offset(ir, start, trip * trips.step);
        const Node *copy = ir_substitute(ir, body, range->var, position);
        ir_emit(ir, &out, loop->choice == LOOP_UNROLL ? unroll_node(unroller, copy) : copy);
        unroller->repeating = true;
    }
    unroller->repeating = repeating;
    ir->span = loop->span;
    const Node *copies = ir_block_of(ir, &out);
    return node_has(copies, EFFECT_BREAKS) ? once(ir, copies) : copies;
}

/* A loop over whole groups of trips, and a plain loop for those that are left. That takes them all
 * if a group's stride could overflow. */
static const Node *unroll_in_groups(Unroller *unroller, const Node *loop, int64_t group)
{
    Module *ir = unroller->run->ir;
    ir->span = loop->span;
    loop = ir_loop_with(ir, loop, "by", NULL);
    if (find_jump(loop->args[1], OP_BREAK) || range_check_step(ir, loop->args[0])) {
        diagnose(unroller->run->diagnostics, SEVERITY_ERROR, request_span(loop),
                 "cannot unroll the loop over '%s' in groups: it has a `break`, or its step is not "
                 "a constant",
                 loop->args[0]->var->name);
        return loop;
    }
    if (!is_short_stride(loop->args[0]->args[2]))
        return unroll_node(unroller, ir_loop_as(ir, loop, LOOP_PLAIN));
    NodeList out = {0};
    const Node *range = range_settle(ir, &out, loop->args[0]);
    const Node *start = range->args[0];
    const Node *stride = index_scale(ir, range->args[2], group);
    const Node *groups = index_div(ir, range_safe_count(ir, range), ir_index(ir, group));
    const Node *end = ir_bind(ir, &out, "end", index_add(ir, start, index_mul(ir, groups, stride)));
    const Node *first = ir_ref(ir, ir_var_like(ir, range->var));
    const Node *rest =
        ir_clone(ir, ir_with_arg(ir, loop, 0, ir_with_arg(ir, range, 0, end)), &(Map){0});
    range = ir_with_args(ir, range, NODES(first, index_add(ir, first, stride), range->args[2]));
    const Node *whole =
        ir_for(ir, ir_range(ir, first->var, start, end, stride), ir_with_arg(ir, loop, 0, range));
    ir_emit(ir, &out, whole);
    ir_emit(ir, &out, ir_loop_as(ir, rest, LOOP_PLAIN));
    return unroll_node(unroller, ir_block_of(ir, &out));
}

static const Node *unroll_as_asked(Unroller *unroller, const Node *loop)
{
    const PassRun *run = unroller->run;
    Trips trips = {0};
    int64_t size = loop->args[1]->size;
    const char *problem = count_trips(unroller->facts, loop->args[0], &trips);
    if (!problem && trips.count > unroller->nodes_left / size)
        problem = arena_printf(run->ir->arena,
                               "%lld copies of its body would pass the limit of %d unrolled "
                               "operations in a function",
                               (long long)trips.count, MOST_NODES);
    if (problem && loop_is_optional(loop))
        return unroll_node(unroller, ir_loop_as(run->ir, loop, LOOP_PLAIN));
    if (problem) {
        diagnose(run->diagnostics, SEVERITY_ERROR, request_span(loop),
                 "cannot unroll the loop over '%s': %s", loop->args[0]->var->name, problem);
        return loop;
    }
    unroller->nodes_left -= trips.count * size;
    return write_copies(unroller, loop, trips);
}

/* A loop with attributes stays, since they would be lost. */
static bool is_worth_unrolling(const Unroller *unroller, const Node *loop, Trips *trips)
{
    const Node *body = loop->args[1];
    return loop->choice == LOOP_PLAIN && loop->count == 2 &&
           !node_has(body, EFFECTS_JUMP | EFFECT_LOOPS | EFFECT_NESTS) &&
           !count_trips(unroller->facts, loop->args[0], trips) && trips->count <= TINY_TRIPS &&
           trips->count * body->size <= MOST_UNASKED_NODES;
}

static const Node *unroll_node(void *context, const Node *node)
{
    Unroller *unroller = context;
    if (!node_has(node, EFFECT_LOOPS))
        return node;
    if (node->op == OP_FOR && node->choice == LOOP_UNROLL) {
        int64_t group = loop_count_in(node, "by", MOST_NODES);
        Trips trips = {0};
        bool fits =
            group && !count_trips(unroller->facts, node->args[0], &trips) && trips.count <= group;
        return group && !fits ? unroll_in_groups(unroller, node, group)
                              : unroll_as_asked(unroller, node);
    }
    node = rewrite_with_facts(unroller->facts, node, unroll_node, unroller);
    Trips trips = {0};
    if (node->op == OP_FOR && unroller->run->options[OPTION_AUTO] &&
        is_worth_unrolling(unroller, node, &trips))
        return write_copies(unroller, node, trips);
    return node;
}

static const Node *run_unroll(const PassRun *run, const Function *function)
{
    Unroller unroller = {run, facts_new(run->ir, function), MOST_NODES, false};
    return unroll_node(&unroller, function->body);
}

const Pass pass_unroll = {
    .name = "unroll",
    .summary = "write out each trip of an `unroll for`, and of a tiny loop",
    .run = run_unroll,
    .options = {[OPTION_AUTO] = {.name = "auto",
                                 .summary = "whether to unroll tiny loops unasked",
                                 .fallback = 1,
                                 .greatest = 1}},
};
