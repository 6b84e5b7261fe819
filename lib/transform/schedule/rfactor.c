/* rfactor: gives each iteration of a reduction loop a partial result of its own. No iteration
 * moves; only what it accumulates into changes. */
#include "transform/schedule/nest.h"

#include "analysis/accumulation.h"
#include "analysis/trips.h"
#include "ir/arith.h"

/* A `var`, or what one store accumulates into. */
typedef struct Total {
    const Node *place; /* the read of it */
    const Node *store; /* NULL for a `var` */
    Op combiner;
    NodeList steps;    /* the ranges and `let`s that its subscripts need, outermost first */
    const Node *guard; /* holds just if the store runs; NULL if only a flag can tell */
    Workspace partial, flags;
} Total;

typedef VEC(Total) Totals;

typedef struct Factoring {
    Scheduler *scheduler;
    Site loop;
    Site scope; /* that loop, or the outermost one around it that is part of the same reductions */
    Totals totals;
} Factoring;

static bool refuse_objection(Scheduler *scheduler, const Node *loop, const Objection *objection)
{
    refuse_step(scheduler, "the loop over '%s' is not a reduction", loop_var(loop)->name);
    explain_objection(scheduler->diagnostics, objection);
    return false;
}

static bool find_variables(Factoring *factoring)
{
    Scheduler *scheduler = factoring->scheduler;
    Module *ir = scheduler->ir;
    const Node *loop = factoring->loop.node;
    Carried carried = find_carried(ir, loop, false);
    if (carried.conflict.earlier) {
        refuse_step(scheduler, "the loop over '%s' is not a reduction of '%s'",
                    loop_var(loop)->name, carried.conflict.var->name);
        explain_conflict(scheduler->diagnostics, &carried.conflict);
        return false;
    }
    VEC_EACH(reduction, &carried.reductions)
        VEC_PUSH(ir->arena, &factoring->totals,
                 (Total){ir_ref(ir, reduction->var), .combiner = reduction->combiner});
    return true;
}

/* A buffer that is no total may still be written, if the iterations keep apart. */
static bool find_elements(Factoring *factoring)
{
    Scheduler *scheduler = factoring->scheduler;
    Module *ir = scheduler->ir;
    const Site *site = &factoring->loop;
    AccessList accesses = collect_accesses(ir->arena, site->node);
    Map objections = {0};
    const Objection *first = NULL;
    VEC_EACH(access, &accesses) {
        Objection *objection = map_get(&objections, access->buffer);
        if (access->writes && !objection) {
            objection = ARENA_NEW(ir->arena, Objection, 1);
            *objection = object_to_accumulation(site->facts, site->node, access->buffer);
            map_put(ir->arena, &objections, access->buffer, objection);
            if (objection->reason &&
                find_race(site->facts, site->node, access->buffer, NULL).conflict.earlier)
                return refuse_objection(scheduler, site->node, objection);
            first = first || !objection->reason ? first : objection;
        }
        if (!access->writes || objection->reason)
            continue;
        Total total = {.store = access->node};
        total.place = find_accumulating_load(ir, access->node, &total.combiner);
        VEC_PUSH(ir->arena, &factoring->totals, total);
    }
    if (factoring->totals.count > 0)
        return true;
    return first ? refuse_objection(scheduler, site->node, first)
                 : refuse_step(scheduler, "the loop over '%s' accumulates nothing",
                               loop_var(site->node)->name);
}

static bool is_jump_or_while(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_WHILE || node->op == OP_BREAK || node->op == OP_CONTINUE;
}

static const Path *path_to(Arena *arena, const Node *scope, const Node *store)
{
    AccessList accesses = collect_accesses(arena, scope);
    VEC_EACH(access, &accesses)
        if (access->node == store)
            return access->path;
    return NULL;
}

/* Adds what it takes for the range to run to the guard, which may make that NULL. */
static void guard_range(Facts *facts, const Changes *changes, const Path *step, Total *total)
{
    Module *ir = facts->ir;
    const Node *runs = range_runs(ir, step->node);
    FactsMark mark = facts_mark(facts);
    facts_follow(facts, step->outer);
    if (!prove_runs(facts, step->node))
        total->guard = total->guard && is_invariant(changes, runs) && node_is_pure(runs)
                           ? logic_and(ir, runs, total->guard)
                           : NULL;
    facts_forget(facts, mark);
}

/* Works out how to reach the elements again after the scope. False if that cannot be done. */
static bool trace_element(const Factoring *factoring, const Site *scope, Total *total)
{
    Module *ir = factoring->scheduler->ir;
    Changes changes = collect_changes(ir->arena, scope->node);
    bool can_repeat = true;
    for (size_t i = 1; i < total->place->count; i++)
        can_repeat &= is_repeatable_value(&changes, total->place->args[i]);
    NodeList users = {0};
    ir_emit(ir, &users, total->place);
    total->guard = node_find(scope->node, is_jump_or_while, NULL) ? NULL : ir_bool(ir, true);
    for (const Path *step = path_to(ir->arena, scope->node, total->store); step;
         step = step->outer) {
        bool is_needed = false;
        VEC_EACH(user, &users)
            is_needed |= !step->is_condition && node_uses(*user, step->node->var);
        if (step->is_condition) {
            total->guard = NULL;
        } else if (is_needed) {
            can_repeat &= step->node->var != loop_var(factoring->loop.node) &&
                          step->node->var->role == ROLE_VALUE;
            EACH_OPERAND(operand, step->node)
                can_repeat &= is_repeatable_value(&changes, *operand) && node_is_pure(*operand);
            ir_emit(ir, &users, step->node);
        } else if (step->node->op == OP_RANGE) {
            guard_range(scope->facts, &changes, step, total);
        }
    }
    total->steps = (NodeList){0};
    for (size_t i = users.count; i-- > 1;)
        ir_emit(ir, &total->steps, users.items[i]);
    return can_repeat;
}

static bool is_sized_before(const Site *scope, const Node *range)
{
    Changes changes = collect_changes(scope->facts->ir->arena, scope->node);
    return most_trips(scope->facts, range) ||
           (is_invariant(&changes, bounded_count(scope->facts, range)) && node_is_pure(range));
}

/* Whether the partial results can be kept through all of this loop around the scope. */
static bool can_widen(const Factoring *factoring, const Site *outer)
{
    Module *ir = factoring->scheduler->ir;
    const Node *loop = outer->node;
    Carried carried = find_carried(ir, loop, false);
    if (loop->choice != LOOP_PLAIN || loop_attribute(loop, "bind") || promises_no_races(loop) ||
        node_has(loop, EFFECT_RETURNS | EFFECT_OPAQUE) || carried.conflict.earlier ||
        !is_sized_before(outer, factoring->loop.node->args[0]))
        return false;
    VEC_EACH(total, &factoring->totals) {
        bool goes_on = false;
        VEC_EACH(reduction, &carried.reductions)
            goes_on |= !total->store && reduction->var == total->place->var;
        Total traced = *total;
        if (total->store)
            goes_on =
                path_to(ir->arena, loop, total->store) &&
                !object_to_accumulation(outer->facts, loop, total->store->args[0]->var).reason &&
                trace_element(factoring, outer, &traced) &&
                traced.steps.count == total->steps.count;
        VEC_EACH(step, &traced.steps)
            goes_on &= (*step)->op != OP_RANGE || is_sized_before(outer, *step);
        if (!goes_on)
            return false;
    }
    return true;
}

static bool trace_elements(Factoring *factoring)
{
    VEC_EACH(total, &factoring->totals)
        if (total->store && !trace_element(factoring, &factoring->scope, total))
            return refuse_step_for(
                factoring->scheduler, total->store,
                "the elements that it accumulates into are not known in advance");
    return true;
}

static void widen_scope(Factoring *factoring)
{
    const Site *site = &factoring->loop;
    for (size_t depth = site->around.count; depth-- > 0;) {
        const Node *node = site->around.items[depth];
        if (node->op == OP_BLOCK || (node->op == OP_IF && !type_is_vector(node->args[0]->type)))
            continue;
        Site outer = site_around(factoring->scheduler, site, depth);
        if (node->op != OP_FOR || !can_widen(factoring, &outer))
            return;
        factoring->scope = outer;
    }
}

static const Var *total_var(const Total *total)
{
    return total->store ? total->store->args[0]->var : total->place->var;
}

/* These outlive a run of the loop, and all of them are combined, so none is spare for `pad`. */
static bool make_parts(const Factoring *factoring, const NodeList *ranges, const Var *like,
                       const char *name, Workspace *parts)
{
    Scheduler *scheduler = factoring->scheduler;
    const Site *scope = &factoring->scope;
    if (!make_workspace(scheduler, scope->facts, scope->node, ranges, like, name, NULL, parts))
        return false;
    map_put(scheduler->ir->arena, &scheduler->workspaces, parts->alloc->var, NULL);
    return true;
}

static bool make_room(Factoring *factoring, Total *total)
{
    Scheduler *scheduler = factoring->scheduler;
    Module *ir = scheduler->ir;
    const Var *like = total_var(total);
    if (scheduler->run->target->fp == FP_STRICT &&
        is_ordered_in_strict(total->combiner, like->type.kind))
        return refuse_step(scheduler, "--fp=strict keeps the order in which '%s' is accumulated",
                           like->name);
    if (type_is_vector(total->place->type))
        return refuse_step(scheduler, "'%s' is accumulated a vector at a time", like->name);
    NodeList ranges = {0};
    ir_emit(ir, &ranges, factoring->loop.node->args[0]);
    VEC_EACH(step, &total->steps)
        if ((*step)->op == OP_RANGE)
            ir_emit(ir, &ranges, *step);
    const char *name = result_name(scheduler, total == factoring->totals.items ? 0 : MAX_RESULTS,
                                   arena_printf(ir->arena, "%s_parts", like->name));
    if (!make_parts(factoring, &ranges, like, name, &total->partial))
        return false;
    if (!total->store || total->guard)
        return true;
    name = result_name(scheduler, MAX_RESULTS, arena_printf(ir->arena, "%s_used", name));
    return make_parts(factoring, &ranges, ir_var(ir, like->name, TYPE_BOOL, ROLE_VALUE), name,
                      &total->flags);
}

typedef struct Redirection {
    Module *ir;
    const Total *total;
} Redirection;

static const Node *use_partial(void *context, const Node *node)
{
    const Redirection *redirection = context;
    const Total *total = redirection->total;
    Module *ir = redirection->ir;
    if (node_equal(node, total->place))
        return ir_load(ir, total->partial.alloc->var, total->partial.subscripts);
    return rewrite_operands(ir, node, use_partial, context);
}

static const Node *redirect(void *context, const Node *node)
{
    Factoring *factoring = context;
    Module *ir = factoring->scheduler->ir;
    VEC_EACH(total, &factoring->totals) {
        if (total->store ? node != total->store
                         : node->op != OP_ASSIGN || node->var != total->place->var)
            continue;
        const Node *value = use_partial(&(Redirection){ir, total}, node_last(node));
        const Workspace *flags = &total->flags;
        ir->span = node->span;
        return ir_block(
            ir, NODES(ir_store(ir, total->partial.alloc->var, total->partial.subscripts, value),
                      flags->alloc
                          ? ir_store(ir, flags->alloc->var, flags->subscripts, ir_bool(ir, true))
                          : NULL));
    }
    return type_is_void(node->type) ? rewrite_operands(ir, node, redirect, context) : node;
}

/* Allocates the workspace, and fills it. */
static const Node *start_with(Scheduler *scheduler, const Workspace *workspace, const Node *value)
{
    Module *ir = scheduler->ir;
    const Node *alloc = workspace->alloc;
    const Node *subscripts[MAX_RANK];
    for (size_t d = 0; d < alloc->count; d++)
        subscripts[d] = ir_ref(ir, var_renamed(scheduler, workspace->ranges[d]->var, "init"));
    const Node *fill = ir_store(ir, alloc->var, subscripts, value);
    for (size_t d = alloc->count; d-- > 0;)
        fill = ir_for(ir, ir_range(ir, subscripts[d]->var, ir_index(ir, 0), alloc->args[d], NULL),
                      fill);
    return ir_block(ir, NODES(alloc, fill));
}

static const Node *combine(Scheduler *scheduler, const Total *total)
{
    Module *ir = scheduler->ir;
    Workspace at = total->partial;
    const Var *part = ir_var_like(ir, at.ranges[0]->var);
    at.subscripts[0] = ir_ref(ir, part);
    const Node *value =
        ir_binary(ir, total->combiner, total->place, ir_load(ir, at.alloc->var, at.subscripts));
    const Node *code = total->store ? ir_with_arg(ir, total->store, total->store->count - 1, value)
                                    : ir_assign(ir, total->place->var, value);
    if (total->flags.alloc)
        code = ir_if(ir, ir_load(ir, total->flags.alloc->var, at.subscripts), code, NULL);
    for (size_t i = total->steps.count; i-- > 0;) {
        const Node *step = total->steps.items[i];
        code = step->op == OP_LET ? ir_block(ir, NODES(step, code)) : ir_for(ir, step, code);
    }
    code = ir_for(ir, ir_range(ir, part, ir_index(ir, 0), at.alloc->args[0], NULL), code);
    if (total->guard && !node_is(total->guard, true))
        code = ir_if(ir, total->guard, code, NULL);
    return copy_renamed(scheduler, code, "combine", &(Map){0});
}

static bool apply_rfactor(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    Factoring factoring = {scheduler, .loop = site_of(scheduler, request->operands[0].var)};
    factoring.scope = factoring.loop;
    if (!require_movable(scheduler, factoring.loop.node) || !find_variables(&factoring) ||
        !find_elements(&factoring) || !trace_elements(&factoring))
        return false;
    if (range_check_step(ir, factoring.loop.node->args[0]))
        return refuse_step(scheduler, "the step of '%s' is not a constant",
                           request->operands[0].var->name);
    widen_scope(&factoring);
    trace_elements(&factoring);
    NodeList out = {0};
    ir->span = factoring.loop.node->span;
    VEC_EACH(total, &factoring.totals) {
        if (!make_room(&factoring, total))
            return false;
        if (!request->results[0])
            request->results[0] = total->partial.alloc->var;
        Type type = total->place->type;
        ir_emit(ir, &out,
                start_with(scheduler, &total->partial,
                           ir_const(ir, type, reduction_start(total->combiner, type.kind))));
        if (total->flags.alloc)
            ir_emit(ir, &out, start_with(scheduler, &total->flags, ir_bool(ir, false)));
    }
    replace_site(scheduler, &factoring.loop, redirect(&factoring, factoring.loop.node));
    Site scope = site_of(scheduler, loop_var(factoring.scope.node));
    ir_emit(ir, &out, scope.node);
    ir->span = factoring.loop.node->span;
    VEC_EACH(total, &factoring.totals)
        ir_emit(ir, &out, combine(scheduler, total));
    replace_site(scheduler, &scope, ir_block_of(ir, &out));
    return true;
}

const Primitive primitive_rfactor = {"rfactor", "l", "parts = rfactor(loop)", 1, apply_rfactor};
