/* Copies what a loop reads or writes to a buffer of its own, which has an element for each
 * iteration of the loops that the access depends on. So the copy is in the order of its use. */
#include "transform/schedule/nest.h"

#include "analysis/safety.h"
#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    MAX_SLICED_LOOPS = 64
};

typedef uint64_t LoopSet;

/* The way from a loop to an access inside it. */
typedef struct Slice {
    Scheduler *scheduler;
    Module *ir;
    Site top;
    Changes changes;
    NodeList steps;  /* for wrap_in_steps. A loop that may not run comes after its test. */
    Map loops_of;    /* the counters are LoopSets: what each variable of the way depends on */
    NodeList kept;   /* the steps that the copy needs */
    NodeList ranges; /* of its loops */
    bool has_guards; /* the way has conditions */
    bool keeps_guards;
} Slice;

static LoopSet loops_in(const Slice *slice, const Node *node)
{
    LoopSet loops = node->op == OP_VAR ? map_count(&slice->loops_of, node->var) : 0;
    EACH_OPERAND(operand, node)
        loops |= loops_in(slice, *operand);
    return loops;
}

/* Later checks may have been dropped on the strength of these. */
static bool guards_what_follows(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ASSERT || node->op == OP_WHILE || node->op == OP_CALL ||
           (node->op == OP_EVALUATE && node->args[0]->op == OP_CHECKED) ||
           (node->op == OP_ALLOC && alloc_bytes(node) == UINT64_MAX);
}

static void add_step(Slice *slice, const Node *step)
{
    VEC_PUSH(slice->ir->arena, &slice->steps, step);
    slice->has_guards |= step->op != OP_FOR && step->op != OP_LET;
}

static bool follow_way(Slice *slice, const Site *site, size_t end)
{
    Module *ir = slice->ir;
    for (size_t depth = slice->top.around.count; depth < end; depth++) {
        const Node *node = site->around.items[depth];
        size_t position = site->positions.items[depth];
        for (size_t i = 0; node->op == OP_BLOCK && i < position; i++) {
            const Node *guard = node_find(node->args[i], guards_what_follows, NULL);
            if (guard || node_has(node->args[i], EFFECTS_JUMP))
                return refuse_step_for(slice->scheduler, guard ? guard : node->args[i],
                                       "something that may stop the loop comes before the access");
            if (node->args[i]->op == OP_LET)
                add_step(slice, node->args[i]);
        }
        if (node->op == OP_WHILE || node->op == OP_ASSERT ||
            (position > 0 && op_is_conditional(node->op) && type_is_vector(node->args[0]->type)))
            return refuse_step_for(
                slice->scheduler, node,
                "the access is in a `while` or an `assert`, or under a vector condition");
        if (node->op == OP_FOR && position == 1) {
            if (!require_foreseeable(slice->scheduler, node))
                return false;
            add_step(slice, node);
        } else if (op_is_conditional(node->op) && position > 0) {
            bool holds = position == 1 && node->op != OP_OR;
            add_step(slice, holds ? node->args[0] : logic_not(ir, node->args[0]));
        }
    }
    return true;
}

static bool number_loops(Slice *slice, const Site *site)
{
    unsigned count = 0;
    for (size_t depth = slice->top.around.count; depth < site->around.count; depth++) {
        const Node *node = site->around.items[depth];
        size_t position = site->positions.items[depth];
        for (size_t i = 0; i < position && (node->op == OP_BLOCK || node->op == OP_FOR); i++) {
            const Node *declaration = node->args[i];
            if (declaration->op != OP_LET && declaration->op != OP_RANGE)
                continue;
            LoopSet loops = loops_in(slice, declaration);
            if (declaration->op == OP_RANGE && count == MAX_SLICED_LOOPS)
                return refuse_step(slice->scheduler, "the access is in too many loops");
            loops |= declaration->op == OP_RANGE ? (LoopSet)1 << count++ : 0;
            *map_counter(slice->ir->arena, &slice->loops_of, declaration->var) = loops;
        }
    }
    return true;
}

static bool open_slice(Slice *slice, Scheduler *scheduler, const Site *access, const Var *loop)
{
    size_t depth = require_around(scheduler, access, loop);
    if (depth == SIZE_MAX)
        return false;
    *slice = (Slice){scheduler, scheduler->ir, site_around(scheduler, access, depth), .steps = {0}};
    slice->changes = collect_changes(slice->ir->arena, slice->top.node);
    return number_loops(slice, access);
}

/* Whether the value can be computed in all iterations of the kept loops, with no other test. */
static bool needs_no_guards(const Slice *slice, const Node *value)
{
    Module *ir = slice->ir;
    Function function = *slice->scheduler->function;
    function.body = slice->scheduler->body;
    Map shapes = collect_shapes(ir->arena, &function);
    return prove_safe(slice->top.facts, &shapes,
                      wrap_in_steps(ir, &slice->kept, ir_evaluate(ir, value)));
}

static bool mark_needed(void *context, const Node *node)
{
    Slice *slice = context;
    if (node_refers(node))
        map_put(slice->ir->arena, &slice->changes.declared, node->var, NULL);
    return true;
}

/* Keeps the steps that the value needs, and if asked the tests that lead to it. */
static void keep_steps(Slice *slice, const Node *value, const bool *runs)
{
    Module *ir = slice->ir;
    Map declared = {0};
    collect_declarations(ir->arena, slice->top.node, &declared);
    slice->changes.declared = declared;
    walk(value, mark_needed, slice);
    const Node **kept = ARENA_NEW(ir->arena, const Node *, slice->steps.count);
    for (size_t i = slice->steps.count; i-- > 0;) {
        const Node *step = slice->steps.items[i];
        const Node *head = step->op == OP_FOR ? step->args[0] : step;
        if (node_declares(head) && !map_get(&slice->changes.declared, head->var))
            kept[i] = step->op == OP_FOR ? ir_for(ir, head, ir_nothing(ir)) : step;
        else if (slice->keeps_guards && step->op != OP_LET && !runs[i])
            kept[i] =
                step->op == OP_FOR ? ir_binary(ir, OP_LT, head->args[0], head->args[1]) : step;
        if (kept[i])
            walk(kept[i], mark_needed, slice);
    }
    slice->kept = slice->ranges = (NodeList){0};
    for (size_t i = 0; i < slice->steps.count; i++) {
        if (kept[i])
            VEC_PUSH(ir->arena, &slice->kept, kept[i]);
        if (kept[i] && kept[i]->op == OP_FOR)
            VEC_PUSH(ir->arena, &slice->ranges, kept[i]->args[0]);
    }
}

/* For each step, whether it is a loop that is sure to run. */
static const bool *find_running(Slice *slice)
{
    Facts *facts = slice->top.facts;
    FactsMark mark = facts_mark(facts);
    bool *runs = ARENA_NEW(slice->ir->arena, bool, slice->steps.count);
    for (size_t i = 0; i < slice->steps.count; i++) {
        const Node *step = slice->steps.items[i];
        runs[i] = step->op == OP_FOR && prove_runs(facts, step->args[0]);
        slice->has_guards |= step->op == OP_FOR && !runs[i];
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

/* `code` is what the copy evaluates, besides the steps. */
static bool require_available(Slice *slice, const Node *code)
{
    Module *ir = slice->ir;
    Unavailable unavailable = {&slice->changes, {0}};
    collect_declarations(ir->arena, slice->top.node, &unavailable.inner);
    VEC_EACH(step, &slice->kept)
        if ((*step)->op == OP_FOR || (*step)->op == OP_LET)
            map_put(ir->arena, &unavailable.inner,
                    (*step)->op == OP_FOR ? loop_var(*step) : (*step)->var, NULL);
    const Node *copy = wrap_in_steps(ir, &slice->kept, code);
    const Node *use = node_find(copy, is_unavailable, &unavailable);
    if (!use && slice->changes.has_opaque && node_has(copy, EFFECT_READS_MEMORY))
        return refuse_step(slice->scheduler, "a call in the loop may change what the copy reads");
    if (!use)
        return true;
    const Node *change = node_refers(use) ? map_get(&slice->changes.changed, use->var) : NULL;
    if (!change)
        return refuse_step_for(slice->scheduler, use, "the copy needs what only the loop has");
    return refuse_conflict(slice->scheduler, slice->top.node,
                           &(Conflict){change, use, true, false, .var = use->var});
}

static void cut_slice(Slice *slice, const Node *value)
{
    const bool *runs = find_running(slice);
    keep_steps(slice, value, runs);
    slice->keeps_guards = slice->has_guards && !needs_no_guards(slice, value);
    if (slice->keeps_guards)
        keep_steps(slice, value, runs);
}

static bool open_workspace(Slice *slice, const Var *like, const char *suffix, Workspace *workspace)
{
    const char *stem = arena_printf(slice->ir->arena, "%s_%s", like->name, suffix);
    return make_workspace(slice->scheduler, slice->top.facts, slice->top.node, &slice->ranges, like,
                          result_name(slice->scheduler, 0, stem), NULL, workspace);
}

static const Node *copy_nest(Slice *slice, const Node *store, const char *suffix)
{
    return copy_renamed(slice->scheduler, wrap_in_steps(slice->ir, &slice->kept, store), suffix,
                        &(Map){0});
}

/* The depth of the largest expression around the load that depends on no more loops. */
static size_t find_operand(const Slice *slice, const Site *load)
{
    LoopSet loops = loops_in(slice, load->node);
    size_t depth = load->around.count;
    for (;; depth--) {
        const Node *parent = load->around.items[depth - 1];
        bool is_value = op_is_scalar(parent->op) || parent->op == OP_CAST ||
                        parent->op == OP_SELECT ||
                        (op_is_conditional(parent->op) && parent->op != OP_IF);
        if (!is_value || type_is_vector(parent->type) || (loops_in(slice, parent) & ~loops) ||
            !is_repeatable_value(&slice->changes, parent))
            return depth;
    }
}

/* The loops that the step lists after its first two operands become the last dimensions. */
static bool arrange_ranges(Slice *slice, const Request *request)
{
    NodeList *ranges = &slice->ranges;
    for (size_t i = 2; i < request->count; i++) {
        size_t at = 0;
        while (at < ranges->count && ranges->items[at]->var != request->operands[i].var)
            at++;
        if (at == ranges->count)
            return refuse_step(slice->scheduler, "the copy has no dimension for '%s'",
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
    Slice slice;
    if (!open_slice(&slice, scheduler, load, request->operands[1].var))
        return false;
    size_t depth = find_operand(&slice, load);
    Site operand = depth < load->around.count ? site_around(scheduler, load, depth) : *load;
    const Node *value = operand.node;
    if (!follow_way(&slice, load, depth))
        return false;
    cut_slice(&slice, value);
    Var like = {.name = request->operands[0].var->name, .type = value->type};
    Workspace packed;
    if (!require_available(&slice, ir_evaluate(ir, value)) || !arrange_ranges(&slice, request) ||
        !open_workspace(&slice, &like, "packed", &packed))
        return false;
    const Var *buffer = request->results[0] = packed.alloc->var;
    ir->span = value->span;
    const Node *stand_in = ir_load(ir, buffer, packed.subscripts);
    const Node *copy =
        copy_nest(&slice, ir_store(ir, buffer, packed.subscripts, value), buffer->name);
    replace_site(scheduler, &operand, stand_in);
    Site top = site_of(scheduler, request->operands[1].var);
    replace_site(scheduler, &top, ir_block(ir, NODES(packed.alloc, copy, top.node)));
    return true;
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

static Site find_access(Scheduler *scheduler, Op op, const Request *request)
{
    const Operand *operands = request->operands;
    return site_where(scheduler, is_access_in_loop,
                      &(Search){op, operands[0].var, operands[1].var, 0});
}

static bool refuse_unused(Scheduler *scheduler, const Request *request, const char *verb)
{
    return refuse_step(scheduler, "the loop over '%s' does not %s '%s'",
                       request->operands[1].var->name, verb, request->operands[0].var->name);
}

static bool apply_cache_read(Scheduler *scheduler, Request *request)
{
    bool takes_one = request->operands[0].number > 0;
    Site load = takes_one ? site_of_load(scheduler, request->operands[0])
                          : find_access(scheduler, OP_LOAD, request);
    if (!load.node)
        return refuse_unused(scheduler, request, "read");
    for (; load.node; load = takes_one ? (Site){0} : find_access(scheduler, OP_LOAD, request))
        if (!cache_load(scheduler, &load, request))
            return false;
    return true;
}

const Primitive primitive_cache_read = {"cache_read", "rll*",
                                        "Copy = cache_read(Buffer, loop, last dimensions...)", 1,
                                        apply_cache_read};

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
    if (node->op != OP_STORE ||
        !node_equal(ir_load(ir, node->args[0]->var, node->args + 1), to->element))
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
        if (found.conflict.earlier || found.guard)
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
    Site store = find_access(scheduler, OP_STORE, request);
    if (!store.node)
        return refuse_unused(scheduler, request, "write");
    Slice slice;
    if (!open_slice(&slice, scheduler, &store, request->operands[1].var) ||
        !follow_way(&slice, &store, store.around.count))
        return false;
    const Node *const *subscripts = store.node->args + 1;
    ir->span = store.node->span;
    const Node *element = ir_load(ir, buffer, subscripts);
    if (type_is_vector(element->type) || slice.changes.has_opaque ||
        map_get(&slice.changes.declared, buffer))
        return refuse_step_for(scheduler, store.node,
                               "the store must be of scalars, to a buffer from outside a loop "
                               "without calls");
    cut_slice(&slice, element);
    NodeList evaluated = {0};
    for (unsigned d = 0; d < buffer->rank; d++)
        ir_emit(ir, &evaluated, ir_evaluate(ir, subscripts[d]));
    Workspace cache;
    if (!require_available(&slice, ir_block_of(ir, &evaluated)) ||
        !open_workspace(&slice, buffer, "cached", &cache))
        return false;

    Redirection all = {ir, element, &cache, 0, 0};
    Redirection own = all;
    const Node *loop = rewrite_upward(ir, slice.top.node, redirect, &all);
    rewrite_upward(ir, store.node, redirect, &own);
    if (node_uses(loop, buffer) || (slice.keeps_guards && all.loads + all.stores > own.loads + 1))
        return refuse_step_for(scheduler, store.node,
                               "the loop has other uses of '%s' than this one", buffer->name);
    const Var *copy = request->results[0] = cache.alloc->var;
    const Node *fill = all.loads > 0 || slice.has_guards
                           ? copy_nest(&slice, ir_store(ir, copy, cache.subscripts, element), "in")
                           : NULL;
    const Node *drain = copy_nest(
        &slice, ir_store(ir, buffer, subscripts, ir_load(ir, copy, cache.subscripts)), "out");
    Injection injection = {scheduler, slice.top.facts, true};
    require_distinct(&injection, drain);
    replace_site(scheduler, &slice.top, ir_block(ir, NODES(cache.alloc, fill, loop, drain)));
    return injection.holds &&
           (slice.keeps_guards || !slice.has_guards || drop_promises(scheduler, &slice.top));
}

const Primitive primitive_cache_write = {"cache_write", "bl", "Copy = cache_write(Buffer, loop)", 1,
                                         apply_cache_write};
