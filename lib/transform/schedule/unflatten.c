/* unflatten(loop): a loop that takes its variable apart, as f / n and f % n, becomes two. */
#include "transform/schedule/scheduler.h"

#include "analysis/prove.h"
#include "ir/arith.h"

typedef struct Flat {
    Facts *facts;
    const Var *var;
    Poly length;
    const Node *row, *column;
} Flat;

static bool divides_var(const Node *node, const Var *var)
{
    return op_divides(node->op) && node->args[0]->op == OP_VAR && node->args[0]->var == var;
}

static bool is_remainder(const Node *node)
{
    return node->op == OP_MOD || node->op == OP_FLOORMOD;
}

typedef struct Shortest {
    const Var *var;
    const Node *length;
} Shortest;

static bool find_shortest(void *context, const Node *node)
{
    Shortest *shortest = context;
    if (!is_remainder(node) || !divides_var(node, shortest->var))
        return true;
    const Node *length = node->args[1];
    const Node *known = shortest->length;
    bool are_constant = known && known->op == OP_CONST && length->op == OP_CONST;
    if (!known || (are_constant ? length->value < known->value : length->size < known->size))
        shortest->length = length;
    return true;
}

const Node *find_row_length(Module *ir, const Node *loop)
{
    Shortest shortest = {loop_var(loop), NULL};
    walk(loop->args[1], find_shortest, &shortest);
    if (!shortest.length || !node_is_pure(shortest.length))
        return NULL;
    Changes changes = collect_changes(ir->arena, loop);
    return is_invariant(&changes, shortest.length) ? shortest.length : NULL;
}

/* Dividing by some whole rows leaves the column out of the quotient, and in the remainder. */
static const Node *take_apart(void *context, const Node *node)
{
    const Flat *flat = context;
    Module *ir = flat->facts->ir;
    const Node *row = flat->row;
    if (divides_var(node, flat->var) && node_is_pure(node->args[1])) {
        Poly divisor = facts_poly(flat->facts, node->args[1]);
        Poly rows;
        Poly rest;
        if (!poly_divide(&divisor, &flat->length, &rows, &rest) || !poly_is(&rest, 0) ||
            !prove_nonnegative(flat->facts, &rows))
            return rewrite_operands(ir, node, take_apart, context);
        if (!is_remainder(node))
            return index_div(ir, row, poly_build(ir, &rows));
        row = index_mod(ir, row, poly_build(ir, &rows));
    } else if (node->op != OP_VAR || node->var != flat->var) {
        return rewrite_operands(ir, node, take_apart, context);
    }
    return index_add(ir, index_mul(ir, row, poly_build(ir, &flat->length)), flat->column);
}

static bool apply_unflatten(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *var = request->operands[0].var;
    Site site = site_of(scheduler, var);
    const Node *loop = site.node;
    const Node *range = loop->args[0];
    const Node *length = find_row_length(ir, loop);
    if (!length)
        return refuse_step(scheduler, "the loop takes no remainder of '%s' by one value",
                           var->name);
    if (loop->choice != LOOP_PLAIN || loop->count > 2 || find_jump(loop->args[1], OP_BREAK))
        return refuse_step(scheduler, "the loop over '%s' has a request or a `break`", var->name);
    Flat flat = {site.facts, var, .length = facts_poly(site.facts, length)};
    Poly count = facts_poly(site.facts, range->args[1]);
    Poly rows;
    Poly rest;
    if (!node_is_pure(range) || !node_is(range->args[0], 0) || !node_is(range->args[2], 1) ||
        !poly_divide(&count, &flat.length, &rows, &rest) || !poly_is(&rest, 0) ||
        poly_has(&count, ~0U) || !prove_nonnegative(site.facts, &flat.length))
        return refuse_step(scheduler, "the range of '%s' is not whole rows from 0", var->name);
    const char *const stems[] = {"row", "column"};
    const Node *ends[] = {poly_build(ir, &rows), length};
    const Node *ranges[2];
    ir->span = loop->span;
    for (size_t i = 0; i < 2; i++) {
        const char *name =
            result_name(scheduler, i, arena_printf(ir->arena, "%s_%s", var->name, stems[i]));
        request->results[i] = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
        ranges[i] = ir_range(ir, request->results[i], ir_index(ir, 0), ends[i], NULL);
    }
    flat.row = ir_ref(ir, request->results[0]);
    flat.column = ir_ref(ir, request->results[1]);
    const Node *body = take_apart(&flat, loop->args[1]);
    replace_site(scheduler, &site, ir_for(ir, ranges[0], ir_for(ir, ranges[1], body)));
    return true;
}

const Primitive primitive_unflatten = {"unflatten", "l", "rows, columns = unflatten(loop)", 2,
                                       apply_unflatten};
