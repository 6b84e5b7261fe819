/* Packs what a loop reads into a buffer of its own. */
#include "transform/schedule/route.h"

/* The depth of the largest expression around the load that depends on no more loops. */
static size_t find_operand(const Route *route, const Site *load)
{
    LoopSet loops = route_loops_in(route, load->node);
    size_t depth = load->around.count;
    for (;; depth--) {
        const Node *parent = load->around.items[depth - 1];
        bool is_value = op_is_scalar(parent->op) || parent->op == OP_CAST ||
                        parent->op == OP_SELECT ||
                        (op_is_conditional(parent->op) && parent->op != OP_IF);
        if (!is_value || type_is_vector(parent->type) || (route_loops_in(route, parent) & ~loops) ||
            !is_repeatable_value(&route->changes, parent))
            return depth;
    }
}

/* The loops that the step lists after its first two operands become the last dimensions. */
static bool arrange_ranges(Route *route, const Request *request)
{
    NodeList *ranges = &route->ranges;
    for (size_t i = 2; i < request->count; i++) {
        size_t at = 0;
        while (at < ranges->count && ranges->items[at]->var != request->operands[i].var)
            at++;
        if (at == ranges->count)
            return refuse_step(route->scheduler, "the copy has no dimension for '%s'",
                               request->operands[i].var->name);
        const Node *range = ranges->items[at];
        for (; at + 1 < ranges->count; at++)
            ranges->items[at] = ranges->items[at + 1];
        ranges->items[at] = range;
    }
    return true;
}

static bool cache_load(Scheduler *scheduler, const Site *load, Request *request)
{
    Module *ir = scheduler->ir;
    Route route;
    if (!route_open(&route, scheduler, load, request->operands[1].var))
        return false;
    size_t depth = find_operand(&route, load);
    Site operand = depth < load->around.count ? site_around(scheduler, load, depth) : *load;
    const Node *value = operand.node;
    if (!route_follow(&route, load, depth))
        return false;
    route_cut(&route, value);
    Var like = {.name = request->operands[0].var->name, .type = value->type};
    Workspace packed;
    if (!route_require_available(&route, ir_evaluate(ir, value)) ||
        !arrange_ranges(&route, request) || !route_workspace(&route, &like, "packed", &packed))
        return false;
    const Var *buffer = request->results[0] = packed.alloc->var;
    ir->span = value->span;
    const Node *stand_in = ir_load(ir, buffer, packed.subscripts);
    const Node *copy =
        route_copy(&route, ir_store(ir, buffer, packed.subscripts, value), buffer->name);
    replace_site(scheduler, &operand, stand_in);
    Site top = site_of(scheduler, request->operands[1].var);
    replace_site(scheduler, &top, ir_block(ir, NODES(packed.alloc, copy, top.node)));
    return true;
}

static bool apply_cache_read(Scheduler *scheduler, Request *request)
{
    bool takes_one = request->operands[0].number > 0;
    Site load = takes_one ? site_of_load(scheduler, request->operands[0])
                          : find_access_in_loop(scheduler, OP_LOAD, request);
    if (!load.node)
        return refuse_unused(scheduler, request, "read");
    for (; load.node;
         load = takes_one ? (Site){0} : find_access_in_loop(scheduler, OP_LOAD, request))
        if (!cache_load(scheduler, &load, request))
            return false;
    return true;
}

const Primitive primitive_cache_read = {"cache_read", "rll*",
                                        "Copy = cache_read(Buffer, loop, last dimensions...)", 1,
                                        apply_cache_read};
