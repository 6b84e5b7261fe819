/* Turns schedule blocks into plain loops. `init` starts under the test that it is the first
 * iteration, and then moves out of each loop around it for as long as that means the same. */
#include "transform/blocks/blocks.h"

#include "analysis/prove.h"
#include "analysis/reduction.h"
#include "ir/arith.h"
#include "ir/device.h"

enum {
    LARGEST_SUBSTITUTE = 32, /* nodes; a larger axis gets a `let` */
    UNSTEADY = EFFECTS_VARY | EFFECTS_KEEP | EFFECT_NESTS
};

typedef struct Lowerer {
    const PassRun *run;
    Facts *facts;
    Map shapes;
    NodeList outer; /* the ranges, axes and `let`s in scope */
    Text names;     /* of the blocks that the current loop is the innermost around */
} Lowerer;

/* Loops and guards that hold nothing but one another and a block. */
typedef struct Nest {
    bool is_outermost;
    Map loops;       /* the variables of those that are around the current node */
    NodeList guards; /* to put around it all: without them the block never runs */
} Nest;

/* To be run as `if conditions { init } rest`. */
typedef struct Lowered {
    NodeList conditions;
    const Node *init; /* NULL once it is part of the rest */
    const Node *rest;
} Lowered;

NodeList init_conditions(Module *ir, const Node *block)
{
    NodeList conditions = {0};
    EACH_AXIS(axis, block)
    if ((*axis)->choice != AXIS_SPATIAL)
        ir_emit(ir, &conditions, ir_binary(ir, OP_EQ, ir_ref(ir, (*axis)->var), (*axis)->args[0]));
    return conditions;
}

const Node *under_conditions(Module *ir, const NodeList *conditions, const Node *code)
{
    if (conditions->count == 0 || code->count == 0)
        return ir_close_scope(ir, ir_block(ir, 1, &code));
    const Node *all = ir_bool(ir, true);
    VEC_EACH(condition, conditions)
        all = logic_and(ir, all, *condition);
    return ir_if(ir, all, code, NULL);
}

static const Node *settle(Module *ir, const Lowered *lowered)
{
    if (!lowered->init)
        return lowered->rest;
    return ir_block(
        ir, NODES(under_conditions(ir, &lowered->conditions, lowered->init), lowered->rest));
}

static const Node *lower(void *context, const Node *node);

/* Gives the axis its value, and emits the `let` and the check that it needs, if any. */
static void bind_axis(Lowerer *lowerer, const Node *axis, NodeList *preamble, Map *values)
{
    Module *ir = lowerer->run->ir;
    Facts *facts = lowerer->facts;
    ir->span = axis->span;
    const Node *value = ir_clone(ir, axis->args[2], values);
    const Node *start = axis->args[0];
    const Node *end = axis->args[1];
    const Node *var = ir_ref(ir, axis->var);
    if (!node_is_pure(value) || value->size > LARGEST_SUBSTITUTE)
        value = ir_bind(ir, preamble, axis->var->name, value);
    map_put(ir->arena, values, axis->var, value);
    facts_learn(facts, ir_let(ir, axis->var, axis->args[2]));
    VEC_PUSH(ir->arena, &lowerer->outer, axis);
    if (prove_gap(facts, start, var, 0) && prove_gap(facts, var, end, 1))
        return;
    const Node *inside =
        logic_and(ir, ir_binary(ir, OP_LE, start, var), ir_binary(ir, OP_LT, var, end));
    const char *message =
        arena_printf(ir->arena, "the axis '%s' is {}, outside its domain {}..{}", axis->var->name);
    ir_emit(ir, preamble,
            ir_clone(ir, ir_assert(ir, inside, message, NODES(var, start, end)), values));
    facts_assume(facts, inside, true);
}

static void add_name(Lowerer *lowerer, const char *name)
{
    text_printf(&lowerer->names, "%s%s", lowerer->names.length ? " " : "", name);
}

static Lowered lower_block(Lowerer *lowerer, const Node *block)
{
    Module *ir = lowerer->run->ir;
    Facts *facts = lowerer->facts;
    FactsMark mark = facts_mark(facts);
    size_t outer = lowerer->outer.count;
    NodeList preamble = {0};
    Map values = {0};
    add_name(lowerer, block->text);
    EACH_AXIS(axis, block)
    bind_axis(lowerer, *axis, &preamble, &values);
    for (size_t i = block->count - 2; i < block->count; i++)
        block = ir_with_arg(ir, block, i, ir_close_scope(ir, lower(lowerer, block->args[i])));
    lowerer->outer.count = outer;
    check_regions(lowerer->run, facts, &lowerer->shapes, block);
    facts_forget(facts, mark);
    show_regions(lowerer->run, facts, &lowerer->shapes, block);
    ir->span = block->span;
    check_axes(lowerer->run, facts, &lowerer->outer, block);

    ir->span = block->span;
    Lowered lowered = {init_conditions(ir, block), block_init(block), node_last(block)};
    if (preamble.count > 0 || lowered.init->count == 0) {
        ir_emit(ir, &preamble, ir_clone(ir, settle(ir, &lowered), &values));
        return (Lowered){.rest = ir_block_of(ir, &preamble)};
    }
    VEC_EACH(condition, &lowered.conditions)
        *condition = ir_clone(ir, *condition, &values);
    lowered.init = ir_clone(ir, lowered.init, &values);
    lowered.rest = ir_clone(ir, lowered.rest, &values);
    return lowered;
}

static NodeList prepend(Module *ir, const Node *first, const NodeList *others)
{
    NodeList all = {0};
    ir_emit(ir, &all, first);
    VEC_EACH(other, others)
        ir_emit(ir, &all, *other);
    return all;
}

/* `facts` holds inside the range. */
static bool is_only_in_first(Facts *facts, const Node *range, const NodeList *conditions)
{
    FactsMark mark = facts_mark(facts);
    VEC_EACH(condition, conditions)
        if (node_uses(*condition, range->var))
            facts_assume(facts, *condition, true);
    bool is_first = facts->conditions.count > mark.conditions &&
                    prove_gap(facts, ir_ref(facts->ir, range->var), range->args[0], 0);
    facts_forget(facts, mark);
    return is_first;
}

/* Runs `init` before the loop, if the loop has a first iteration. */
static void peel_init(Facts *facts, Nest *nest, const Node *range, Lowered *lowered)
{
    Module *ir = facts->ir;
    NodeList conditions = {0};
    const Node *runs = range_runs(ir, range);
    bool can_guard_all =
        nest->is_outermost && node_is_pure(runs) && !node_uses_any(runs, &nest->loops);
    if (!prove_gap(facts, range->args[0], range->args[1], 1))
        ir_emit(ir, can_guard_all ? &nest->guards : &conditions, runs);
    VEC_EACH(condition, &lowered->conditions) {
        const Node *first = ir_substitute(ir, *condition, range->var, range->args[0]);
        if (!prove_condition(facts, first, true))
            ir_emit(ir, &conditions, first);
    }
    lowered->conditions = conditions;
    lowered->init = ir_substitute(ir, lowered->init, range->var, range->args[0]);
}

static bool is_independent(Facts *facts, const Node *loop)
{
    Carried carried = find_carried(facts->ir, loop, false);
    if (carried.conflict.earlier || carried.reductions.count > 0 ||
        find_unknown_effect(facts->ir->arena, loop))
        return false;
    return is_ruled_out(find_dependence(facts, loop, 0, false));
}

/* Gives `init` its own copy of a loop, if it may then leave a reduction loop further out. */
static bool copy_loop_for_init(Facts *facts, const Nest *nest, const Node *whole, Lowered *lowered)
{
    Module *ir = facts->ir;
    const Node *range = whole->args[0];
    NodeList inside = {0};
    NodeList outside = {0};
    bool goes_on = false;
    VEC_EACH(condition, &lowered->conditions) {
        bool stays = !node_is_pure(*condition) || node_uses(*condition, range->var);
        ir_emit(ir, stays ? &inside : &outside, *condition);
        goes_on |= !stays && (*condition)->op == OP_EQ && node_uses_any(*condition, &nest->loops);
    }
    if (!goes_on || !is_independent(facts, whole))
        return false;
    const Var *var =
        ir_var(ir, arena_printf(ir->arena, "%s_init", range->var->name), TYPE_INDEX, ROLE_VALUE);
    const Node *body = ir_substitute(ir, under_conditions(ir, &inside, lowered->init), range->var,
                                     ir_ref(ir, var));
    lowered->conditions = outside;
    lowered->init =
        ir_for(ir, ir_range(ir, var, range->args[0], range->args[1], range->args[2]), body);
    return true;
}

/* The loop, with the names that were gathered inside it. `around` has those from before. */
static const Node *name_loop(Lowerer *lowerer, const Node *loop, Text around)
{
    Module *ir = lowerer->run->ir;
    const Node *written = loop_attribute(loop, "block");
    if (lowerer->names.length > 0 && written && written->op == OP_STRING)
        add_name(lowerer, written->text);
    if (lowerer->names.length > 0)
        loop = ir_loop_with(ir, loop, "block", ir_string(ir, lowerer->names.bytes));
    lowerer->names = around;
    return loop;
}

static Text enter_loop(Lowerer *lowerer)
{
    Text around = lowerer->names;
    lowerer->names = (Text){.arena = around.arena};
    return around;
}

static Lowered lower_nest(Lowerer *lowerer, Nest *nest, const Node *node);

static Lowered lower_nest_loop(Lowerer *lowerer, Nest *nest, const Node *loop)
{
    Module *ir = lowerer->run->ir;
    Facts *facts = lowerer->facts;
    const Node *range = loop->args[0];
    FactsMark mark = facts_mark(facts);
    facts_learn(facts, range);
    VEC_PUSH(ir->arena, &lowerer->outer, range);
    map_put(ir->arena, &nest->loops, range->var, range);
    Text around = enter_loop(lowerer);
    Lowered lowered = lower_nest(lowerer, nest, loop->args[1]->args[0]);
    loop = name_loop(lowerer, loop, around);
    map_put(ir->arena, &nest->loops, range->var, NULL);
    lowerer->outer.count--;
    bool peels = lowered.init && is_only_in_first(facts, range, &lowered.conditions);
    facts_forget(facts, mark);

    ir->span = loop->span;
    const Node *whole = ir_with_arg(ir, loop, 1, ir_block(ir, NODES(settle(ir, &lowered))));
    if (peels)
        peel_init(facts, nest, range, &lowered);
    else if (!lowered.init || !copy_loop_for_init(facts, nest, whole, &lowered))
        return (Lowered){.rest = whole};
    lowered.rest = ir_with_arg(ir, loop, 1, ir_block(ir, NODES(lowered.rest)));
    return lowered;
}

static Lowered lower_nest(Lowerer *lowerer, Nest *nest, const Node *node)
{
    if (node->op != OP_IF)
        return node->op == OP_FOR ? lower_nest_loop(lowerer, nest, node)
                                  : lower_block(lowerer, node);
    Module *ir = lowerer->run->ir;
    FactsMark mark = facts_mark(lowerer->facts);
    facts_assume(lowerer->facts, node->args[0], true);
    Lowered lowered = lower_nest(lowerer, nest, node->args[1]->args[0]);
    facts_forget(lowerer->facts, mark);
    lowered.conditions = prepend(ir, node->args[0], &lowered.conditions);
    lowered.rest = ir_with_arg(ir, node, 1, ir_block(ir, NODES(lowered.rest)));
    return lowered;
}

/* Whether it is a block, or loops and guards around one that can be evaluated again, or sooner. */
static bool is_nest(const Node *node)
{
    int64_t step;
    bool is_loop = node->op == OP_FOR && node_is_int(node->args[0]->args[2], &step) && step > 0;
    bool is_guard =
        node->op == OP_IF && node->args[2]->count == 0 && !type_is_vector(node->args[0]->type);
    if (!is_loop && !is_guard)
        return node->op == OP_NAMED;
    return !node_has(node->args[0], UNSTEADY) && node->args[1]->count == 1 &&
           is_nest(node->args[1]->args[0]);
}

static const Node *lower_inside(Lowerer *lowerer, const Node *node)
{
    size_t outer = lowerer->outer.count;
    node = rewrite_with_facts(lowerer->facts, node, lower, lowerer);
    lowerer->outer.count = outer;
    return node;
}

static const Node *lower(void *context, const Node *node)
{
    Lowerer *lowerer = context;
    Module *ir = lowerer->run->ir;
    if (node->op == OP_LET || node->op == OP_RANGE)
        VEC_PUSH(ir->arena, &lowerer->outer, node);
    if (!node_has(node, EFFECT_NAMED))
        return node;
    if (is_nest(node)) {
        Nest nest = {.is_outermost = true};
        VEC_EACH(outer, &lowerer->outer)
            nest.is_outermost &= (*outer)->op != OP_RANGE;
        Lowered lowered = lower_nest(lowerer, &nest, node);
        ir->span = node->span;
        return under_conditions(ir, &nest.guards, settle(ir, &lowered));
    }
    if (node->op != OP_FOR)
        return lower_inside(lowerer, node);
    Text around = enter_loop(lowerer);
    return name_loop(lowerer, lower_inside(lowerer, node), around);
}

static const Node *move_to_heap(void *ir, const Node *node)
{
    if (node->op == OP_ALLOC && node->choice > SPACE_STACK)
        return ir_alloc(ir, node->var, SPACE_HEAP, node->args);
    return type_is_void(node->type) ? rewrite_operands(ir, node, move_to_heap, ir) : node;
}

/* In a bound loop, a buffer's place says whether it is shared. Were the word kept, a pass that
 * removed the loop would leave the host with what only device code may have. */
static const Node *forget_spaces(Module *ir, const Function *function)
{
    const Node *plain =
        function->kind == FUNCTION_HOST ? move_to_heap(ir, function->body) : function->body;
    bool stays = plain == function->body || (traits_of(&(Map){0}, function->body) & TRAIT_ASKS);
    return stays ? function->body : plain;
}

static const Node *run_lower_blocks(const PassRun *run, const Function *function)
{
    const Node *body = forget_spaces(run->ir, function);
    if (!node_has(body, EFFECT_NAMED))
        return body;
    Lowerer lowerer = {.run = run,
                       .facts = facts_new(run->ir, function),
                       .shapes = collect_shapes(run->ir->arena, function),
                       .names.arena = run->ir->arena};
    return lower(&lowerer, body);
}

const Pass pass_lower_blocks = {
    .name = "lower-blocks",
    .summary = "prove what schedule blocks claim, and turn them into loops; always first",
    .run = run_lower_blocks,
};
