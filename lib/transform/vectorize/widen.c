/* Rewrites a loop's body to do several iterations at once. Branches become vector conditions,
 * which `predicate` later turns into masks. */
#include "transform/vectorize/vectorize.h"

#include "ir/arith.h"
#include "transform/fold.h"
#include "transform/overflow.h"

static bool is_vector(const Node *node)
{
    return type_is_vector(node->type);
}

static Type wide_type(const Widener *widener, Type type)
{
    return type_of(type.kind, widener->lanes);
}

static const Node *lane_numbers(const Widener *widener)
{
    Module *ir = widener->ir;
    return ir_ramp(ir, ir_index(ir, 0), ir_index(ir, 1), widener->lanes);
}

static const Var *redeclare(Widener *widener, const Var *var, Type type, VarRole role)
{
    const Var *renamed = ir_var(widener->ir, var->name, type, role);
    map_put(widener->ir->arena, &widener->values, var, ir_ref(widener->ir, renamed));
    return renamed;
}

/* With no lane idle, a ramp is inside if both its ends are, and stays a ramp. A long stride could
 * wrap back inside at the last lane. */
static const Node *check_ends(Widener *widener, const Node *check, const Node *ramp,
                              const Node *extent)
{
    Module *ir = widener->ir;
    const Node *span = index_scale(ir, ramp->args[1], widener->lanes - 1);
    const Node *first = ir_with_args(ir, check, NODES(ramp->args[0], extent, check->args[2]));
    const Node *last =
        ir_with_args(ir, check, NODES(index_add(ir, first, span), extent, check->args[2]));
    return ir_ramp(ir, index_sub(ir, last, span), ramp->args[1], widener->lanes);
}

static const Node *widen_access(Widener *widener, const Node *access)
{
    Module *ir = widener->ir;
    const Var *buffer = widen_value(widener, access->args[0])->var;
    const Node *subscripts[MAX_RANK];
    unsigned rank = access->args[0]->var->rank;
    bool has_vector = buffer->rank > rank;
    for (unsigned d = 0; d < rank; d++) {
        subscripts[d] = widen_value(widener, access->args[d + 1]);
        has_vector |= is_vector(subscripts[d]);
    }
    if (buffer->rank > rank)
        subscripts[rank] = lane_numbers(widener);
    const Node *value = access->op == OP_STORE ? widen_value(widener, node_last(access)) : NULL;
    ir->span = access->span;
    if (!value)
        return ir_load(ir, buffer, subscripts);
    /* All lanes store to one place, in order, so the last active one wins, as in the loop. */
    if (is_vector(value) && !has_vector && rank > 0)
        subscripts[rank - 1] = ir_broadcast(ir, subscripts[rank - 1], widener->lanes);
    return ir_store(ir, buffer, subscripts, value);
}

static const Node *widen_operand(void *widener, const Node *node)
{
    return node->op == OP_BLOCK ? widen_block(widener, node) : widen_value(widener, node);
}

/* Widens `node` for just the lanes where `condition` is `holds`. */
static const Node *widen_under(Widener *widener, const Node *condition, bool holds,
                               const Node *node)
{
    Module *ir = widener->ir;
    const Node *outer = widener->mask;
    if (is_vector(condition)) {
        condition = holds ? condition : ir_unary(ir, OP_NOT, condition);
        widener->mask = outer ? ir_binary(ir, OP_BIT_AND, outer, condition) : condition;
    }
    node = widen_operand(widener, node);
    widener->mask = outer;
    return node;
}

/* The test for running one arm in all lanes, or NULL if a second copy of it is not worth having. */
static const Node *unguarded_test(const Widener *widener, const Node *condition, bool holds,
                                  const Node *arm)
{
    /* Each copy holds copies of its own guards, so a long chain of them would grow as its
     * square. */
    enum {
        DEEPEST_COPY = 4
    };
    if (widener->mask || !is_vector(condition) || widener->copies == DEEPEST_COPY ||
        !node_has(arm, EFFECT_LOADS | EFFECT_STORES | EFFECT_LOOPS))
        return NULL;
    const Node *test = all_lanes_are(widener, condition, holds);
    return node_is(test, false) ? NULL : test;
}

static const Node *widen_unguarded(Widener *widener, const Node *arm)
{
    widener->copies++;
    arm = widen_operand(widener, arm);
    widener->copies--;
    return arm;
}

static const Node *widen_choice(Widener *widener, const Node *node)
{
    Module *ir = widener->ir;
    const Node *condition = widen_value(widener, node->args[0]);
    const Node *arms[2] = {0};
    for (size_t i = 1; i < node->count; i++)
        arms[i - 1] = widen_under(widener, condition, i == 1 && node->op != OP_OR, node->args[i]);
    ir->span = node->span;
    if (node->op != OP_CHOOSE)
        return ir_binary(ir, node->op, condition, arms[0]);
    const Node *result = ir_ternary(ir, OP_CHOOSE, condition, arms[0], arms[1]);
    for (size_t i = 2; i > 0; i--) {
        const Node *test = unguarded_test(widener, condition, i == 1, node->args[i]);
        if (test)
            result =
                ir_ternary(ir, OP_CHOOSE, test, widen_unguarded(widener, node->args[i]), result);
    }
    return result;
}

/* The VM at -O0 would report an overflow of `index` in an idle lane, so there it is an i64. */
static const Node *spare_idle_lanes(const Widener *widener, const Node *node)
{
    Module *ir = widener->ir;
    if (!widener->mask || widener->target->kind != TARGET_VM || widener->target->optimization > 0 ||
        node->type.kind != KIND_INDEX || !op_is_scalar(node->op))
        return node;
    const Node *args[3];
    for (size_t i = 0; i < node->count; i++)
        args[i] = ir_cast(ir, KIND_I64, node->args[i]);
    return ir_cast(ir, KIND_INDEX, ir_apply(ir, node->op, node->count, args));
}

const Node *widen_value(Widener *widener, const Node *node)
{
    Module *ir = widener->ir;
    if (node->count == 0) {
        const Node *value = node_refers(node) ? map_get(&widener->values, node->var) : NULL;
        return value ? value : node;
    }
    if (node->op == OP_LOAD)
        return widen_access(widener, node);
    if (op_is_conditional(node->op))
        return widen_choice(widener, node);
    const Node *args[3];
    bool has_vector = false;
    for (size_t i = 0; i < node->count; i++) {
        args[i] = widen_value(widener, node->args[i]);
        has_vector |= is_vector(args[i]);
    }
    ir->span = node->span;
    if (!has_vector)
        return ir_with_args(ir, node, node->count, args);
    if (node->op == OP_CHECKED && node->count == 3 && args[0]->op == OP_RAMP &&
        is_short_stride(args[0]->args[1]) && !is_vector(args[1]) && !widener->mask)
        return check_ends(widener, node, args[0], args[1]);
    for (size_t i = 0; i < node->count; i++)
        args[i] = args[i]->op == OP_STRING ? args[i] : ir_broadcast(ir, args[i], widener->lanes);
    node = ir_make(ir, node->op, wide_type(widener, node->type), node->count, args);
    return spare_idle_lanes(widener, fold(ir, node));
}

/* Makes the call once for each active lane, in order, and gives the results as a vector. */
static const Node *call_each_lane(Widener *widener, const Node *call, NodeList *out)
{
    Module *ir = widener->ir;
    const Var *lane = ir_var(ir, "lane", TYPE_INDEX, ROLE_VALUE);
    const Node *at = ir_ref(ir, lane);
    for (size_t i = 0; i < call->count; i++) {
        const Node *argument = ir_bind(ir, out, "argument", widen_value(widener, call->args[i]));
        call = ir_with_arg(ir, call, i, ir_extract(ir, argument, at));
    }
    ir->span = call->span;
    const Node *lanes = ir_index(ir, widener->lanes);
    NodeList each = {0};
    const Var *results = NULL;
    if (type_is_void(call->type)) {
        ir_emit(ir, &each, ir_evaluate(ir, call));
    } else {
        results = ir_buffer(ir, "results", call->type.kind, ROLE_LOCAL, 1);
        ir_emit(ir, out, ir_alloc(ir, results, SPACE_STACK, &lanes));
        const Node *result = ir_bind(ir, &each, "result", call);
        ir_emit(ir, &each, ir_store(ir, results, &at, result));
    }
    const Node *body = ir_block_of(ir, &each);
    if (widener->mask)
        body = ir_if(ir, ir_extract(ir, widener->mask, at), body, NULL);
    const Node *loop = ir_for(ir, ir_range(ir, lane, ir_index(ir, 0), lanes, NULL), body);
    ir_emit(ir, out, ir_loop_serial(ir, loop));
    return results ? ir_load(ir, results, &(const Node *){lane_numbers(widener)}) : NULL;
}

static void widen_let(Widener *widener, const Node *let, NodeList *out)
{
    Module *ir = widener->ir;
    const Var *var = let->var;
    const Node *value = let->args[0]->op == OP_CALL ? call_each_lane(widener, let->args[0], out)
                                                    : widen_value(widener, let->args[0]);
    ir->span = let->span;
    if (var->role == ROLE_VALUE && value->op == OP_RAMP) {
        const Node *base = ir_bind(ir, out, var->name, value->args[0]);
        const Node *stride = ir_bind(ir, out, "stride", value->args[1]);
        map_put(ir->arena, &widener->values, var, ir_ramp(ir, base, stride, widener->lanes));
        return;
    }
    Type type = var->role == ROLE_MUTABLE ? wide_type(widener, var->type) : value->type;
    const Var *wide = redeclare(widener, var, type, var->role);
    ir_emit(ir, out, ir_let(ir, wide, value));
    if (var->role == ROLE_VALUE && type.kind == KIND_BOOL && is_vector(value))
        name_condition(widener, wide, value);
}

static void widen_if(Widener *widener, const Node *branch, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *condition = widen_value(widener, branch->args[0]);
    NodeList masked = {0};
    const Node *taken = is_vector(condition) ? ir_bind(ir, &masked, "taken", condition) : condition;
    const Node *then = widen_under(widener, taken, true, branch->args[1]);
    const Node *otherwise = widen_under(widener, taken, false, branch->args[2]);
    ir->span = branch->span;
    ir_emit(ir, &masked, ir_if(ir, taken, then, otherwise));
    const Node *result = ir_block_of(ir, &masked);
    for (size_t arm = 2; arm > 0; arm--) {
        /* Where no lane takes an `if`, its masked copy is skipped too. */
        const Node *test = unguarded_test(widener, condition, arm == 1, branch);
        if (test)
            result = ir_if(ir, test, widen_unguarded(widener, branch->args[arm]), result);
    }
    ir_emit(ir, out, result);
}

const Node *break_unless_any(const Widener *widener, const Node *active)
{
    Module *ir = widener->ir;
    /* Idle lanes of an outer mask may hold anything. */
    const Node *any = widener->mask ? ir_binary(ir, OP_BIT_AND, widener->mask, active) : active;
    return ir_if(ir, ir_unary(ir, OP_NOT, ir_horizontal(ir, OP_REDUCE_ANY, any)), ir_break(ir),
                 NULL);
}

/* Repeats `body`, then `advance`, for the lanes that `condition` has not yet stopped. */
static void repeat_while_any(Widener *widener, const Node *condition, const Node *body,
                             const Node *advance, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *none = ir_const(ir, wide_type(widener, TYPE_BOOL), false);
    const Var *going =
        ir_mutable(ir, out, "going", widener->mask ? widener->mask : ir_unary(ir, OP_NOT, none));
    const Node *was_going = ir_ref(ir, going);
    NodeList repeated = {0};
    ir_emit(ir, &repeated,
            ir_assign(ir, going,
                      ir_binary(ir, OP_AND, was_going,
                                widen_under(widener, was_going, true, condition))));
    const Node *active = ir_bind(ir, &repeated, "active", was_going);
    ir_emit(ir, &repeated, break_unless_any(widener, active));
    ir_emit(ir, &repeated,
            ir_if(ir, active,
                  ir_block(ir, NODES(widen_under(widener, active, true, body), advance)), NULL));
    ir_emit(ir, out, ir_while(ir, ir_bool(ir, true), ir_block_of(ir, &repeated)));
}

static void widen_for(Widener *widener, const Node *loop, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *range = loop->args[0];
    const Node *bounds[3];
    for (size_t i = 0; i < 3; i++)
        bounds[i] = widen_value(widener, range->args[i]);
    if (!map_get(widener->varying, range->var)) {
        const Var *var = redeclare(widener, range->var, TYPE_INDEX, ROLE_VALUE);
        ir->span = range->span;
        loop = ir_with_arg(ir, loop, 0, ir_range(ir, var, bounds[0], bounds[1], bounds[2]));
        ir_emit(ir, out, ir_with_arg(ir, loop, 1, widen_block(widener, loop->args[1])));
        return;
    }
    ir->span = loop->span;
    const Var *counter =
        redeclare(widener, range->var, wide_type(widener, TYPE_INDEX), ROLE_MUTABLE);
    ir_emit(ir, out, ir_let(ir, counter, bounds[0]));
    const Var *end = ir_var(ir, "end", TYPE_INDEX, ROLE_VALUE);
    map_put(ir->arena, &widener->values, end, ir_bind(ir, out, "end", bounds[1]));
    const Node *step = ir_bind(ir, out, "step", bounds[2]);
    const Node *stalls = ir_binary(ir, OP_LT, step, ir_index(ir, 1));
    if (range_check_step(ir, range))
        ir_emit(ir, out,
                ir_if(ir, stalls,
                      ir_assert(ir, ir_bool(ir, false), "a loop's step must be 1 or more", 0, NULL),
                      NULL));
    repeat_while_any(widener, ir_binary(ir, OP_LT, ir_ref(ir, range->var), ir_ref(ir, end)),
                     loop->args[1],
                     ir_assign(ir, counter, next_counter(ir, ir_ref(ir, counter), step)), out);
}

/* Each lane gets its own copy, along a new last dimension. */
static const Node *widen_alloc(Widener *widener, const Node *alloc)
{
    Module *ir = widener->ir;
    const Node *dimensions[MAX_RANK];
    for (size_t d = 0; d < alloc->count; d++)
        dimensions[d] = widen_value(widener, alloc->args[d]);
    dimensions[alloc->count] = ir_index(ir, widener->lanes);
    const Var *buffer =
        ir_buffer(ir, alloc->var->name, alloc->var->type.kind, ROLE_LOCAL, alloc->count + 1);
    map_put(ir->arena, &widener->values, alloc->var, ir_ref(ir, buffer));
    return ir_alloc(ir, buffer, alloc->choice, dimensions);
}

static const Node *widen_assert(Widener *widener, const Node *statement)
{
    Module *ir = widener->ir;
    statement = rewrite_operands(ir, statement, widen_operand, widener);
    if (!is_vector(statement->args[0]))
        return statement;
    return ir_if(ir, ir_unary(ir, OP_NOT, statement->args[0]),
                 ir_with_arg(ir, statement, 0, ir_bool(ir, false)), NULL);
}

/* A ramp's check is two, one inside the other. Each gets a statement, or proving the outer one
 * would take the inner one with it. */
static void widen_check(Widener *widener, const Node *check, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *wide = widen_value(widener, check);
    const Node *outer = node_find_op(wide, OP_CHECKED);
    if (wide->op == OP_RAMP)
        ir_emit(ir, out, ir_evaluate(ir, node_find_op(outer->args[0], OP_CHECKED)));
    ir_emit(ir, out, ir_evaluate(ir, outer));
}

/* Once for the vector, or for each cache line of a contiguous one. */
static void widen_prefetch(Widener *widener, const Node *prefetch, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *buffer = widen_value(widener, prefetch->args[0]);
    const Node *offsets = widen_value(widener, prefetch->args[1]);
    bool is_contiguous = offsets->op == OP_RAMP && node_is(offsets->args[1], 1);
    unsigned step = is_contiguous ? LINE_BYTES / kind_bytes(buffer->type.kind) : widener->lanes;
    for (unsigned lane = 0; lane < widener->lanes; lane += step) {
        const Node *offset = node_is_pure(offsets) ? affine_lane(ir, offsets, lane) : NULL;
        /* A `let` keeps any loads under the mask. */
        if (!offset)
            offset = ir_extract(ir, ir_bind(ir, out, "offsets", offsets), ir_index(ir, lane));
        ir_emit(ir, out, ir_prefetch(ir, buffer->var, offset));
    }
}

static void widen_statement(Widener *widener, const Node *block, size_t position, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *statement = block->args[position];
    ir->span = statement->span;
    const Node *first = statement->count ? statement->args[0] : statement;
    if (statement->op == OP_LET) {
        widen_let(widener, statement, out);
    } else if (statement->op == OP_IF) {
        widen_if(widener, statement, out);
    } else if (statement->op == OP_FOR) {
        widen_for(widener, statement, out);
    } else if (statement->op == OP_WHILE && node_uses_any(first, widener->varying)) {
        if (can_coast(statement))
            widen_coasting(widener, block, position, out);
        else
            repeat_while_any(widener, first, statement->args[1], NULL, out);
    } else if (statement->op == OP_EVALUATE && first->op == OP_CALL) {
        call_each_lane(widener, first, out);
    } else if (node_prefetches(statement)) {
        widen_prefetch(widener, first, out);
    } else if (statement->op == OP_EVALUATE) {
        widen_check(widener, first, out);
    } else if (statement->op == OP_ASSIGN) {
        const Node *target = map_get(&widener->values, statement->var);
        if (target->type.lanes < widener->lanes)
            widen_folded(widener, statement, target, out);
        else
            ir_emit(ir, out, ir_assign(ir, target->var, widen_value(widener, first)));
    } else {
        ir_emit(ir, out,
                statement->op == OP_STORE   ? widen_access(widener, statement)
                : statement->op == OP_ALLOC ? widen_alloc(widener, statement)
                : statement->op == OP_ASSERT
                    ? widen_assert(widener, statement)
                    : rewrite_operands(ir, statement, widen_operand, widener));
    }
}

const Node *widen_block(Widener *widener, const Node *block)
{
    NodeList out = {0};
    for (size_t position = 0; position < block->count; position++)
        widen_statement(widener, block, position, &out);
    return ir_block_of(widener->ir, &out);
}
