#include "transform/schedule/nest.h"

#include "analysis/prove.h"
#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    SHORT_DIMENSION = 64,
    SHORT_ROW = 1 << 14
};

const Node *without_request(Module *ir, const Node *loop)
{
    if (loop->choice == LOOP_PARALLEL && loop_is_optional(loop))
        loop = ir_loop_with(ir, loop, "independent", NULL);
    return ir_loop_as(ir, ir_loop_with(ir, loop, "threads", NULL), LOOP_PLAIN);
}

const Node *loop_with_var(Module *ir, const Node *loop, const Var *var)
{
    const Node *range = loop->args[0];
    Map values = {0};
    map_put(ir->arena, &values, range->var, ir_ref(ir, var));
    ir->span = range->span;
    range = ir_range(ir, var, range->args[0], range->args[1], range->args[2]);
    return ir_with_arg(ir, ir_with_arg(ir, loop, 1, ir_replace(ir, loop->args[1], &values)), 0,
                       range);
}

const Node *bounded_count(Facts *facts, const Node *range)
{
    Module *ir = facts->ir;
    int64_t constant = constant_trips(facts, range);
    if (constant)
        return ir_index(ir, constant);
    bool is_ordered = prove_comparison(facts, OP_LE, range->args[0], range->args[1]);
    const Node *end =
        is_ordered ? range->args[1] : ir_binary(ir, OP_MAX, range->args[0], range->args[1]);
    Poly extent = poly_of(index_sub(ir, end, range->args[0]), NULL, NULL);
    const Node *length =
        extent.valid ? poly_build(ir, &extent) : index_sub(ir, end, range->args[0]);
    return index_divide_up(ir, length, range->args[2]);
}

const Node *range_position(Module *ir, const Node *range)
{
    return index_div(ir, index_sub(ir, ir_ref(ir, range->var), range->args[0]), range->args[2]);
}

bool is_repeatable_value(const Changes *changes, const Node *value)
{
    return is_invariant(&(Changes){changes->changed, {0}, changes->has_opaque}, value);
}

bool is_repeatable_let(const Changes *changes, const Node *statement)
{
    return statement->op == OP_LET && statement->var->role == ROLE_VALUE &&
           is_repeatable_value(changes, statement->args[0]);
}

static bool guards_what_follows(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ASSERT || node->op == OP_WHILE || node->op == OP_CALL ||
           (node->op == OP_EVALUATE && node->args[0]->op == OP_CHECKED) ||
           (node->op == OP_ALLOC && alloc_bytes(node) == UINT64_MAX);
}

const Node *find_guard(const Node *code)
{
    return node_find(code, guards_what_follows, NULL);
}

const Node *wrap_in_steps(Module *ir, const NodeList *steps, const Node *body)
{
    for (size_t i = steps->count; i-- > 0;) {
        const Node *step = steps->items[i];
        ir->span = step->span;
        body = step->op == OP_LET   ? ir_block(ir, NODES(step, body))
               : step->op == OP_FOR ? ir_with_arg(ir, step, 1, ir_block(ir, 1, &body))
                                    : ir_if(ir, step, body, NULL);
    }
    return ir_block(ir, 1, &body);
}

size_t require_around(Scheduler *scheduler, const Site *site, const Var *outer)
{
    for (size_t depth = 0; depth < site->around.count; depth++) {
        const Node *node = site->around.items[depth];
        if (node->op == OP_FOR && loop_var(node) == outer && site->positions.items[depth] == 1)
            return depth;
    }
    if (site->node->op == OP_FOR)
        refuse_step(scheduler, "the loop over '%s' is not inside the loop over '%s'",
                    loop_var(site->node)->name, outer->name);
    else
        refuse_step_for(scheduler, site->node, "the access is not inside the loop over '%s'",
                        outer->name);
    return SIZE_MAX;
}

bool require_named_once(Scheduler *scheduler, const Request *request)
{
    for (size_t i = 0; i < request->count; i++) {
        const Var *var = request->operands[i].var;
        for (size_t k = 0; var && k < i; k++)
            if (request->operands[k].var == var)
                return refuse_step(scheduler, "it names the loop over '%s' twice", var->name);
    }
    return true;
}

static bool refuse_between(Scheduler *scheduler, const Node *statement, const Nesting *nesting,
                           const Var *inner)
{
    return refuse_step_for(scheduler, statement,
                           "something stands between the loops over '%s' and '%s'",
                           loop_var(nesting->outer.node)->name, inner->name);
}

/* Sorts the `let`s of the block into the nesting, and goes on into its last statement. */
static bool follow_block(Scheduler *scheduler, const Node *block, const Var *inner,
                         Changes *changes, Nesting *nesting, NodeList *before)
{
    Module *ir = scheduler->ir;
    for (const Node *const *at = block->args; at + 1 < block->args + block->count; at++) {
        if (!is_repeatable_let(changes, *at))
            return block == nesting->outer.node->args[1]
                       ? refuse_between(scheduler, *at, nesting, inner)
                       : refuse_step_for(scheduler, *at,
                                         "under a condition, the loop over '%s' must stand alone",
                                         inner->name);
        bool moves_out = node_is_pure(*at) && is_invariant(changes, (*at)->args[0]);
        VEC_PUSH(ir->arena, moves_out ? before : &nesting->between, *at);
        if (moves_out)
            map_put(ir->arena, &changes->declared, (*at)->var, NULL);
    }
    const Node *last = node_last(block);
    nesting->inner = last;
    if (last->op == OP_FOR && loop_var(last) == inner)
        return true;
    if (last->op != OP_IF || last->args[2]->count > 0 || last->args[1]->count == 0 ||
        type_is_vector(last->args[0]->type) || !is_repeatable_value(changes, last->args[0]))
        return refuse_between(scheduler, last, nesting, inner);
    VEC_PUSH(ir->arena, &nesting->between, last->args[0]);
    return follow_block(scheduler, last->args[1], inner, changes, nesting, before);
}

bool isolate_pair(Scheduler *scheduler, const Var *outer, const Var *inner, Nesting *nesting)
{
    Module *ir = scheduler->ir;
    if (!isolate_statement(scheduler, outer, inner))
        return false;
    *nesting = (Nesting){.outer = site_of(scheduler, outer)};
    const Node *loop = nesting->outer.node;
    Changes changes = collect_changes(ir->arena, loop);
    NodeList before = {0};
    if (!require_movable(scheduler, loop) ||
        !follow_block(scheduler, loop->args[1], inner, &changes, nesting, &before) ||
        !require_movable(scheduler, nesting->inner))
        return false;
    nesting->before = ir_block_of(ir, &before);
    facts_learn(nesting->outer.facts, nesting->before);
    const Node *range = nesting->inner->args[0];
    EACH_OPERAND(bound, range)
        if (!is_invariant(&changes, *bound))
            return refuse_step_for(scheduler, *bound,
                                   "the range of '%s' depends on the loop over '%s'", inner->name,
                                   outer->name);
    if (range_check_step(ir, range) || range_check_step(ir, loop->args[0]))
        return refuse_step(scheduler, "the steps of '%s' and '%s' must be constants", outer->name,
                           inner->name);
    return true;
}

const Node *alloc_somewhere(Module *ir, const Var *buffer, const Node *const *dimensions)
{
    const Node *alloc = ir_alloc(ir, buffer, SPACE_STACK, dimensions);
    return alloc_bytes(alloc) <= STACK_WORKSPACE_BYTES
               ? alloc
               : ir_alloc(ir, buffer, SPACE_HEAP, dimensions);
}

const Node *unproved_alloc_checks(Facts *facts, const Node *alloc)
{
    Module *ir = facts->ir;
    ir->span = alloc->span;
    NodeList checks = {0};
    const Node *all = alloc_checks(ir, alloc);
    EACH_OPERAND(check, all)
        if (!node_is_pure((*check)->args[0]) || !prove_condition(facts, (*check)->args[0], true))
            ir_emit(ir, &checks, *check);
    return ir_block_of(ir, &checks);
}

static const Node *at_least_zero(Facts *facts, const Node *extent)
{
    const Node *zero = ir_index(facts->ir, 0);
    return prove_comparison(facts, OP_GE, extent, zero)
               ? extent
               : ir_binary(facts->ir, OP_MAX, extent, zero);
}

bool make_workspace(Scheduler *scheduler, Facts *facts, const Node *code, const NodeList *ranges,
                    const Var *like, const char *name, const Node *extra, Workspace *workspace)
{
    Module *ir = scheduler->ir;
    size_t rank = ranges->count + (extra ? extra->count : 0);
    if (rank > MAX_RANK || type_is_vector(like->type) || like->type.kind == KIND_HANDLE)
        return refuse_step(scheduler, "no buffer can hold '%s' for each iteration", like->name);
    Changes changes = collect_changes(ir->arena, code);
    const Workspace *inner = extra ? map_get(&scheduler->workspaces, extra->var) : NULL;
    const Node *bounds[MAX_RANK];
    const Node *exact[MAX_RANK];
    for (size_t d = 0; d < rank; d++) {
        const Node *range = NULL;
        const Node *count = NULL;
        if (extra && d >= ranges->count) {
            count = at_least_zero(facts, extra->args[d - ranges->count]);
        } else {
            range = ranges->items[d];
            count = bounded_count(facts, range);
        }
        int64_t most = range ? most_trips(facts, range) : 0;
        bool is_known = is_invariant(&changes, count) && node_is_pure(count);
        if (!most && !is_known)
            return refuse_step(scheduler, "a buffer for '%s' would have no known size", like->name);
        bounds[d] = most ? ir_index(ir, most) : count;
        /* Constant rows give constant strides, and short dimensions leave room for `pad`. */
        bool stays_constant = most && most <= (d + 1 == rank ? SHORT_ROW : SHORT_DIMENSION);
        exact[d] = is_known && !stays_constant ? count : bounds[d];
        workspace->ranges[d] = range || !inner ? range : inner->ranges[d - ranges->count];
        workspace->subscripts[d] =
            workspace->ranges[d] ? range_position(ir, workspace->ranges[d]) : NULL;
    }
    const Var *buffer = ir_buffer(ir, name, like->type.kind, ROLE_LOCAL, (unsigned)rank);
    workspace->alloc = alloc_somewhere(ir, buffer, bounds);
    if (workspace->alloc->choice == SPACE_HEAP)
        workspace->alloc = alloc_somewhere(ir, buffer, exact);
    map_put(ir->arena, &scheduler->workspaces, buffer,
            arena_copy(ir->arena, workspace, 1, sizeof *workspace));
    return true;
}
