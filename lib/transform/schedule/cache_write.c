/* Makes a loop work on a copy of what it stores to, which is written back after it. */
#include "transform/schedule/route.h"

typedef struct Redirection {
    Module *ir;
    const Node *element; /* its load */
    const Workspace *workspace;
    size_t loads, stores;
} Redirection;

static const Node *redirect(void *context, const Node *node)
{
    Redirection *to = context;
    Module *ir = to->ir;
    if (node_equal(node, to->element)) {
        to->loads++;
        return ir_load(ir, to->workspace->alloc->var, to->workspace->subscripts);
    }
    if (node->op != OP_STORE || !node_equal(ir_element(ir, node), to->element))
        return node;
    to->stores++;
    return ir_store(ir, to->workspace->alloc->var, to->workspace->subscripts, node_last(node));
}

typedef struct Injection {
    Scheduler *scheduler;
    Facts *facts;
    bool holds;
} Injection;

/* Two iterations that copy back one element would each have had a copy of their own. */
static const Node *require_distinct(void *context, const Node *node)
{
    Injection *injection = context;
    if (!injection->holds || !node_has(node, EFFECT_LOOPS))
        return node;
    if (node->op == OP_FOR) {
        Dependence found = find_dependence(injection->facts, node, 0, false);
        if (!is_ruled_out(found))
            injection->holds = refuse_step_for(injection->scheduler, node_find_op(node, OP_STORE),
                                               "several iterations may store to one element");
    }
    return rewrite_with_facts(injection->facts, node, require_distinct, injection);
}

/* Elements that the loop skips are now stored too, which no promise around it has covered. */
static bool drop_promises(Scheduler *scheduler, const Site *site)
{
    VEC_EACH(outer, &site->around) {
        if ((*outer)->op == OP_FOR && (*outer)->choice != LOOP_PARALLEL &&
            loop_attribute(*outer, "threads"))
            return refuse_step_for(scheduler, *outer,
                                   "threads might race for the elements that are copied");
        if ((*outer)->op != OP_FOR || !loop_is_independent(*outer))
            continue;
        Site loop = site_of(scheduler, loop_var(*outer));
        replace_site(scheduler, &loop, ir_loop_with(scheduler->ir, loop.node, "independent", NULL));
    }
    return true;
}

static bool apply_cache_write(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *buffer = request->operands[0].var;
    Site store = find_access_in_loop(scheduler, OP_STORE, request);
    if (!store.node)
        return refuse_unused(scheduler, request, "write");
    Route route;
    if (!route_open(&route, scheduler, &store, request->operands[1].var) ||
        !route_follow(&route, &store, store.around.count))
        return false;
    const Node *const *subscripts = store.node->args + 1;
    ir->span = store.node->span;
    const Node *element = ir_load(ir, buffer, subscripts);
    if (type_is_vector(element->type) || route.changes.has_opaque ||
        map_get(&route.changes.declared, buffer))
        return refuse_step_for(scheduler, store.node,
                               "the store must be of scalars, to a buffer from outside a loop "
                               "without calls");
    route_cut(&route, element);
    NodeList evaluated = {0};
    for (unsigned d = 0; d < buffer->rank; d++)
        ir_emit(ir, &evaluated, ir_evaluate(ir, subscripts[d]));
    Workspace cache;
    if (!route_require_available(&route, ir_block_of(ir, &evaluated)) ||
        !route_workspace(&route, buffer, "cached", &cache))
        return false;

    Redirection all = {ir, element, &cache, 0, 0};
    Redirection own = all;
    const Node *loop = rewrite_upward(ir, route.top.node, redirect, &all);
    rewrite_upward(ir, store.node, redirect, &own);
    if (node_uses(loop, buffer) || (route.keeps_guards && all.loads + all.stores > own.loads + 1))
        return refuse_step_for(scheduler, store.node,
                               "the loop has other uses of '%s' than this one", buffer->name);
    const Var *copy = request->results[0] = cache.alloc->var;
    const Node *fill = all.loads > 0 || route.has_guards
                           ? route_copy(&route, ir_store(ir, copy, cache.subscripts, element), "in")
                           : NULL;
    const Node *drain = route_copy(
        &route, ir_store(ir, buffer, subscripts, ir_load(ir, copy, cache.subscripts)), "out");
    Injection injection = {scheduler, route.top.facts, true};
    require_distinct(&injection, drain);
    replace_site(scheduler, &route.top, ir_block(ir, NODES(cache.alloc, fill, loop, drain)));
    return injection.holds &&
           (route.keeps_guards || !route.has_guards || drop_promises(scheduler, &route.top));
}

const Primitive primitive_cache_write = {"cache_write", "bl", "Copy = cache_write(Buffer, loop)", 1,
                                         apply_cache_write};
