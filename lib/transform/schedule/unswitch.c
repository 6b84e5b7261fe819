/* Gives a loop a version with no guards, for when a test before it shows that they all hold. */
#include "transform/schedule/scheduler.h"

#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    LARGEST_TEST = 2000 /* nodes */
};

typedef struct Unswitcher {
    Module *ir;
    const Facts *facts;
    Changes changes;
    Map values;      /* of the pure `let`s so far, in terms of no others */
    NodeList ranges; /* of the inner loops around the current place */
    const Node *test;
} Unswitcher;

static const Node *expand_lets(const Unswitcher *unswitcher, const Node *value)
{
    if (!node_is_pure(value) || value->size > LARGEST_TEST)
        return NULL;
    value = ir_replace(unswitcher->ir, value, &unswitcher->values);
    return value->size <= LARGEST_TEST ? value : NULL;
}

/* The condition for every iteration of the inner loops, as it can be tested before them; or
 * NULL. */
static const Node *in_all_iterations(const Unswitcher *unswitcher, const Node *condition)
{
    Module *ir = unswitcher->ir;
    condition = expand_lets(unswitcher, condition);
    for (size_t i = unswitcher->ranges.count; condition && i-- > 0;) {
        const Node *range = unswitcher->ranges.items[i];
        if (!node_uses(condition, range->var))
            continue;
        int64_t trips = constant_trips(unswitcher->facts, range);
        if (!trips || trips > LARGEST_TEST / condition->size || !node_is_pure(range))
            return NULL;
        const Node *all = ir_bool(ir, true);
        for (int64_t trip = 0; trip < trips; trip++) {
            const Node *at = index_add(ir, range->args[0], index_scale(ir, range->args[2], trip));
            all = logic_and(ir, all, ir_substitute(ir, condition, range->var, at));
        }
        condition = all;
    }
    return condition && is_invariant(&unswitcher->changes, condition) ? condition : NULL;
}

static const Node *drop_guards(void *context, const Node *node)
{
    Unswitcher *unswitcher = context;
    Module *ir = unswitcher->ir;
    bool is_guard =
        (node->op == OP_IF || node->op == OP_CHOOSE) && !type_is_vector(node->args[0]->type);
    const Node *test = is_guard ? in_all_iterations(unswitcher, node->args[0]) : NULL;
    if (test && unswitcher->test->size + test->size <= LARGEST_TEST) {
        unswitcher->test = logic_and(ir, unswitcher->test, test);
        const Node *taken = drop_guards(unswitcher, node->args[1]);
        return node->op == OP_IF ? ir_close_scope(ir, taken) : taken;
    }
    if (node->op == OP_LET && node->var->role == ROLE_VALUE)
        map_put(ir->arena, &unswitcher->values, node->var, expand_lets(unswitcher, node->args[0]));
    if (node->op == OP_FOR)
        VEC_PUSH(ir->arena, &unswitcher->ranges, node->args[0]);
    const Node *result = rewrite_operands(ir, node, drop_guards, unswitcher);
    unswitcher->ranges.count -= node->op == OP_FOR;
    return result;
}

static bool apply_unswitch(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    Site site = site_of(scheduler, request->operands[0].var);
    const Node *loop = site.node;
    Unswitcher unswitcher = {ir, site.facts, collect_changes(ir->arena, loop),
                             .test = ir_bool(ir, true)};
    const Node *body = drop_guards(&unswitcher, loop->args[1]);
    if (body == loop->args[1])
        return refuse_step(scheduler, "no condition in the loop over '%s' can be tested before it",
                           loop_var(loop)->name);
    const Node *guarded = copy_renamed(scheduler, loop, "edge", &(Map){0});
    replace_site(scheduler, &site,
                 ir_if(ir, unswitcher.test, ir_with_arg(ir, loop, 1, body), guarded));
    return true;
}

const Primitive primitive_unswitch = {"unswitch", "l", "unswitch(loop)", 0, apply_unswitch};
