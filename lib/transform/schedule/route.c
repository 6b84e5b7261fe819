#include "transform/schedule/route.h"

#include "analysis/safety.h"
#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    MAX_ROUTE_LOOPS = 63 /* the last bit of a LoopSet stands for what no loop foretells */
};

LoopSet route_loops_in(const Route *route, const Node *node)
{
    LoopSet loops = node->op == OP_VAR ? map_count(&route->loops_of, node->var) : 0;
    EACH_OPERAND(operand, node)
        loops |= route_loops_in(route, *operand);
    return loops;
}

static void add_step(Route *route, const Node *step)
{
    VEC_PUSH(route->ir->arena, &route->steps, step);
    route->has_guards |= step->op != OP_FOR && step->op != OP_LET;
}

bool route_follow(Route *route, const Site *site, size_t end)
{
    Module *ir = route->ir;
    for (size_t depth = route->top.around.count; depth < end; depth++) {
        const Node *node = site->around.items[depth];
        size_t position = site->positions.items[depth];
        for (size_t i = 0; node->op == OP_BLOCK && i < position; i++) {
            const Node *guard = find_guard(node->args[i]);
            if (guard || node_has(node->args[i], EFFECTS_JUMP))
                return refuse_step_for(route->scheduler, guard ? guard : node->args[i],
                                       "something that may stop the loop comes before the access");
            if (node->args[i]->op == OP_LET)
                add_step(route, node->args[i]);
        }
        if (node->op == OP_WHILE || node->op == OP_ASSERT ||
            (position > 0 && op_is_conditional(node->op) && type_is_vector(node->args[0]->type)))
            return refuse_step_for(
                route->scheduler, node,
                "the access is in a `while` or an `assert`, or under a vector condition");
        if (node->op == OP_FOR && position == 1) {
            if (!require_foreseeable(route->scheduler, node))
                return false;
            add_step(route, node);
        } else if (op_is_conditional(node->op) && position > 0) {
            bool holds = position == 1 && node->op != OP_OR;
            add_step(route, holds ? node->args[0] : logic_not(ir, node->args[0]));
        }
    }
    return true;
}

static bool number_loops(Route *route, const Site *site)
{
    unsigned count = 0;
    for (size_t depth = route->top.around.count; depth < site->around.count; depth++) {
        const Node *node = site->around.items[depth];
        size_t position = site->positions.items[depth];
        for (size_t i = 0; i < position && (node->op == OP_BLOCK || node->op == OP_FOR); i++) {
            const Node *declaration = node->args[i];
            if (declaration->op != OP_LET && declaration->op != OP_RANGE)
                continue;
            LoopSet loops = route_loops_in(route, declaration);
            if (declaration->op == OP_RANGE && count == MAX_ROUTE_LOOPS)
                return refuse_step(route->scheduler, "the access is in too many loops");
            if (declaration->op == OP_RANGE)
                loops |= (LoopSet)1 << count++;
            else if (!is_repeatable_let(&route->changes, declaration))
                loops |= (LoopSet)1 << MAX_ROUTE_LOOPS;
            *map_counter(route->ir->arena, &route->loops_of, declaration->var) = loops;
        }
    }
    return true;
}

bool route_open(Route *route, Scheduler *scheduler, const Site *access, const Var *loop)
{
    size_t depth = require_around(scheduler, access, loop);
    if (depth == SIZE_MAX)
        return false;
    *route = (Route){scheduler, scheduler->ir, site_around(scheduler, access, depth), .steps = {0}};
    route->changes = collect_changes(route->ir->arena, route->top.node);
    return number_loops(route, access);
}

/* Whether the value can be computed in all iterations of the kept loops, with no other test. */
static bool needs_no_guards(const Route *route, const Node *value)
{
    Module *ir = route->ir;
    Map shapes = scheduler_shapes(route->scheduler);
    return prove_safe(route->top.facts, &shapes,
                      wrap_in_steps(ir, &route->kept, ir_evaluate(ir, value)));
}

static bool mark_needed(void *context, const Node *node)
{
    Route *route = context;
    if (node_refers(node))
        map_put(route->ir->arena, &route->changes.declared, node->var, NULL);
    return true;
}

/* Keeps the steps that the value needs, and if asked the tests that lead to it. */
static void keep_steps(Route *route, const Node *value, const bool *runs)
{
    Module *ir = route->ir;
    Map declared = {0};
    collect_declarations(ir->arena, route->top.node, &declared);
    route->changes.declared = declared;
    walk(value, mark_needed, route);
    const Node **kept = ARENA_NEW(ir->arena, const Node *, route->steps.count);
    for (size_t i = route->steps.count; i-- > 0;) {
        const Node *step = route->steps.items[i];
        const Node *head = step->op == OP_FOR ? step->args[0] : step;
        if (node_declares(head) && !map_get(&route->changes.declared, head->var))
            kept[i] = step->op == OP_FOR ? ir_for(ir, head, ir_nothing(ir)) : step;
        else if (route->keeps_guards && step->op != OP_LET && !runs[i])
            kept[i] = step->op == OP_FOR ? range_runs(ir, head) : step;
        if (kept[i])
            walk(kept[i], mark_needed, route);
    }
    route->kept = route->ranges = (NodeList){0};
    for (size_t i = 0; i < route->steps.count; i++) {
        if (kept[i])
            VEC_PUSH(ir->arena, &route->kept, kept[i]);
        if (kept[i] && kept[i]->op == OP_FOR)
            VEC_PUSH(ir->arena, &route->ranges, kept[i]->args[0]);
    }
}

/* For each step, whether it is a loop that is sure to run. */
static const bool *find_running(Route *route)
{
    Facts *facts = route->top.facts;
    FactsMark mark = facts_mark(facts);
    bool *runs = ARENA_NEW(route->ir->arena, bool, route->steps.count);
    for (size_t i = 0; i < route->steps.count; i++) {
        const Node *step = route->steps.items[i];
        runs[i] = step->op == OP_FOR && prove_runs(facts, step->args[0]);
        route->has_guards |= step->op == OP_FOR && !runs[i];
        facts_learn(facts, step->op == OP_FOR ? step->args[0] : step);
    }
    facts_forget(facts, mark);
    return runs;
}

typedef struct Unavailable {
    const Changes *changes;
    Map inner; /* what the loop declares, other than on the way */
} Unavailable;

static bool is_unavailable(const void *context, const Node *node)
{
    const Unavailable *unavailable = context;
    return (op_info(node->op).effects & EFFECTS_CALL) ||
           (node_refers(node) && (map_get(&unavailable->changes->changed, node->var) ||
                                  map_get(&unavailable->inner, node->var)));
}

bool route_require_available(Route *route, const Node *code)
{
    Module *ir = route->ir;
    Unavailable unavailable = {&route->changes, {0}};
    collect_declarations(ir->arena, route->top.node, &unavailable.inner);
    VEC_EACH(step, &route->kept)
        if ((*step)->op == OP_FOR || (*step)->op == OP_LET)
            map_put(ir->arena, &unavailable.inner,
                    (*step)->op == OP_FOR ? loop_var(*step) : (*step)->var, NULL);
    const Node *copy = wrap_in_steps(ir, &route->kept, code);
    const Node *use = node_find(copy, is_unavailable, &unavailable);
    if (!use && route->changes.has_opaque && node_has(copy, EFFECT_READS_MEMORY))
        return refuse_step(route->scheduler, "a call in the loop may change what the copy reads");
    if (!use)
        return true;
    const Node *change = node_refers(use) ? map_get(&route->changes.changed, use->var) : NULL;
    if (!change)
        return refuse_step_for(route->scheduler, use, "the copy needs what only the loop has");
    return refuse_conflict(route->scheduler, route->top.node,
                           &(Conflict){change, use, true, false, .var = use->var});
}

void route_cut(Route *route, const Node *value)
{
    const bool *runs = find_running(route);
    keep_steps(route, value, runs);
    /* What one work-item skips, another may be writing. */
    const Scheduler *scheduler = route->scheduler;
    bool may_race =
        node_has(value, EFFECT_READS_MEMORY) && is_device_code(scheduler->run, scheduler->function);
    route->keeps_guards = route->has_guards && (may_race || !needs_no_guards(route, value));
    if (route->keeps_guards)
        keep_steps(route, value, runs);
}

bool route_workspace(Route *route, const Var *like, const char *suffix, Workspace *workspace)
{
    const char *stem = arena_printf(route->ir->arena, "%s_%s", like->name, suffix);
    return make_workspace(route->scheduler, route->top.facts, route->top.node, &route->ranges, like,
                          result_name(route->scheduler, 0, stem), NULL, workspace);
}

const Node *route_copy(Route *route, const Node *store, const char *suffix)
{
    return copy_renamed(route->scheduler, wrap_in_steps(route->ir, &route->kept, store), suffix,
                        &(Map){0});
}

/* Looks for loads or stores of a buffer inside one loop's body. */
typedef struct Search {
    Op op;
    const Var *buffer;
    const Var *loop;
    size_t left; /* the nodes of that loop that are still to come */
} Search;

static bool is_access_in_loop(const void *context, const Node *node)
{
    Search *search = (Search *)context;
    if (node->op == OP_FOR && loop_var(node) == search->loop)
        search->left = node->size;
    if (search->left == 0)
        return false;
    search->left--;
    return node->op == search->op && node->args[0]->var == search->buffer;
}

Site find_access_in_loop(Scheduler *scheduler, Op op, const Request *request)
{
    const Operand *operands = request->operands;
    return site_where(scheduler, is_access_in_loop,
                      &(Search){op, operands[0].var, operands[1].var, 0});
}

bool refuse_unused(Scheduler *scheduler, const Request *request, const char *verb)
{
    return refuse_step(scheduler, "the loop over '%s' does not %s '%s'",
                       request->operands[1].var->name, verb, request->operands[0].var->name);
}
