/* Changes the order of a nest's loops, by swapping neighbours. */
#include "transform/schedule/nest.h"

#include "analysis/trips.h"
#include "ir/arith.h"

static bool has_condition(const NodeList *steps)
{
    VEC_EACH(step, steps)
        if ((*step)->op != OP_LET)
            return true;
    return false;
}

/* The inner loop takes with it the `let`s that do not depend on the outer one. */
static bool swap_loops(Scheduler *scheduler, const Var *outer_var, const Var *inner_var)
{
    Module *ir = scheduler->ir;
    Nesting nesting;
    if (!isolate_pair(scheduler, outer_var, inner_var, &nesting) ||
        !require_order_kept(scheduler, &nesting.outer, (Reversal){.inner = inner_var}))
        return false;
    const Node *outer = nesting.outer.node;
    const Node *inner = nesting.inner;
    bool is_guarded = has_condition(&nesting.between);
    bool is_reached = !is_guarded && prove_runs(nesting.outer.facts, outer->args[0]);
    bool needs_test = !is_reached && node_has(inner->args[0], EFFECTS_GUARDED);
    if (needs_test && is_guarded)
        return refuse_step_for(scheduler, inner->args[0],
                               "the range of '%s' may be evaluated only under its condition",
                               inner_var->name);

    Changes changes = collect_changes(ir->arena, outer);
    map_put(ir->arena, &changes.declared, inner_var, NULL);
    EACH_OPERAND(let, nesting.before)
        map_put(ir->arena, &changes.declared, (*let)->var, NULL);
    NodeList moved = {0};
    NodeList rest = {0};
    bool leads = true;
    EACH_OPERAND(at, inner->args[1]) {
        leads &= is_repeatable_let(&changes, *at);
        bool moves = leads && is_invariant(&changes, (*at)->args[0]) &&
                     (is_reached || !node_has(*at, EFFECTS_GUARDED));
        VEC_PUSH(ir->arena, moves ? &moved : &rest, *at);
        if (moves)
            map_put(ir->arena, &changes.declared, (*at)->var, NULL);
    }
    const Node *body = wrap_in_steps(ir, &nesting.between, ir_block_of(ir, &rest));
    ir_emit(ir, &moved, ir_with_arg(ir, outer, 1, body));
    const Node *swapped = ir_with_arg(ir, inner, 1, ir_block_of(ir, &moved));
    if (needs_test)
        swapped = ir_if(ir, range_runs(ir, outer->args[0]), swapped, NULL);
    replace_site(scheduler, &nesting.outer, ir_block(ir, NODES(nesting.before, swapped)));
    return true;
}

static bool is_among(const Var *var, size_t count, const Var *const *vars)
{
    for (size_t i = 0; i < count; i++)
        if (vars[i] == var)
            return true;
    return false;
}

typedef VEC(const Var *) VarList;

/* All the loops from the outermost of these to the innermost. Empty after a refusal. */
static VarList find_chain(Scheduler *scheduler, size_t count, const Var *const *loops)
{
    VarList chain = {0};
    Site deepest = site_of(scheduler, loops[0]);
    for (size_t i = 1; i < count; i++) {
        Site site = site_of(scheduler, loops[i]);
        deepest = site.around.count > deepest.around.count ? site : deepest;
    }
    for (size_t i = 0; i < count; i++)
        if (loops[i] != loop_var(deepest.node) &&
            require_around(scheduler, &deepest, loops[i]) == SIZE_MAX)
            return chain;
    VEC_PUSH(scheduler->ir->arena, &deepest.around, deepest.node);
    VEC_EACH(node, &deepest.around)
        if ((*node)->op == OP_FOR && (chain.count > 0 || is_among(loop_var(*node), count, loops)))
            VEC_PUSH(scheduler->ir->arena, &chain, loop_var(*node));
    return chain;
}

/* The loop that is to be outermost goes up first. If the final order reverses no dependence, that
 * loop runs forward in each, so neither does any swap on the way. */
bool reorder_loops(Scheduler *scheduler, size_t count, const Var *const *order)
{
    VarList chain = find_chain(scheduler, count, order);
    const Var **wanted = ARENA_NEW(scheduler->ir->arena, const Var *, chain.count);
    for (size_t i = 0, next = 0; i < chain.count; i++)
        wanted[i] = is_among(chain.items[i], count, order) ? order[next++] : chain.items[i];
    for (size_t place = 0; place < chain.count; place++) {
        size_t at = place;
        while (chain.items[at] != wanted[place])
            at++;
        for (; at > place; at--) {
            if (!swap_loops(scheduler, chain.items[at - 1], chain.items[at]))
                return false;
            chain.items[at] = chain.items[at - 1];
            chain.items[at - 1] = wanted[place];
        }
    }
    return chain.count > 0;
}

static bool apply_reorder(Scheduler *scheduler, Request *request)
{
    const Var **order = ARENA_NEW(scheduler->ir->arena, const Var *, request->count);
    for (size_t i = 0; i < request->count; i++)
        order[i] = request->operands[i].var;
    return require_named_once(scheduler, request) &&
           reorder_loops(scheduler, request->count, order);
}

const Primitive primitive_reorder = {"reorder", "lll*", "reorder(outermost, ..., innermost)", 0,
                                     apply_reorder};
