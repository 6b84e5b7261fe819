/* Proves what a block's axes claim, on the loop nest that runs over their domains. */
#include "transform/blocks/blocks.h"

#include "analysis/accumulation.h"

typedef struct Claims {
    const PassRun *run;
    Facts *facts;
    const Node *block;
    Map aliases;   /* from each outer variable that an axis equals, to that axis */
    NodeList lets; /* the outer ones that depend on those */
} Claims;

static const char *const claim_words[] = {"spatial", "a reduction"};

static bool refuse(const Claims *claims, const Node *axis, const char *why)
{
    diagnose(claims->run->diagnostics, SEVERITY_ERROR, axis->span,
             "the axis '%s' of block '%s' is not proved to be %s: %s", axis->var->name,
             claims->block->text, claim_words[axis->choice], why);
    return false;
}

static bool is_one_of(const void *vars, const Node *node)
{
    return node->op == OP_VAR && map_get(vars, node->var);
}

static void add_variables(Module *ir, const Node *value, const Node *axis, Map *bound)
{
    NodeList used = collect_free_variables(ir, value);
    VEC_EACH(use, &used)
        map_put(ir->arena, bound, (*use)->var, axis);
}

/* Maps the variables that decide the value of an axis with a claim to that axis. */
static Map find_bound(Claims *claims, const NodeList *outer)
{
    Module *ir = claims->run->ir;
    Map bound = {0};
    Map equal = {0};
    EACH_AXIS(axis, claims->block)
    {
        const Node *value = (*axis)->args[2];
        if ((*axis)->choice != AXIS_ORDERED)
            add_variables(ir, value, *axis, &bound);
        if (value->op == OP_VAR && !node_has(value, EFFECTS_VARY))
            map_put(ir->arena, &equal, value->var, ir_ref(ir, (*axis)->var));
    }
    for (size_t i = outer->count; i-- > 0;) {
        const Node *node = outer->items[i];
        if (node->op == OP_LET && map_get(&bound, node->var))
            add_variables(ir, node->args[0], map_get(&bound, node->var), &bound);
        if (map_get(&equal, node->var))
            map_put(ir->arena, &claims->aliases, node->var, map_get(&equal, node->var));
    }
    return bound;
}

/* A claim is about the axes, so the block may see the loops behind them only through them. */
static bool restate_outer_variables(Claims *claims, const NodeList *outer, const Node *code)
{
    Module *ir = claims->run->ir;
    Map bound = find_bound(claims, outer);
    Map hidden = {0};
    Map moving = {0};
    VEC_EACH(item, outer) {
        const Node *node = *item;
        const Node *use = node->op == OP_LET ? node_find(node, is_one_of, &hidden) : NULL;
        if (map_get(&claims->aliases, node->var)) {
            map_put(ir->arena, &moving, node->var, node);
        } else if (node->op != OP_LET || use) {
            map_put(ir->arena, &hidden, node->var,
                    use ? map_get(&hidden, use->var) : map_get(&bound, node->var));
        } else if (node->var->role == ROLE_VALUE && node_uses_any(node, &moving) &&
                   !node_has(node, EFFECTS_VARY | EFFECTS_KEEP)) {
            map_put(ir->arena, &moving, node->var, node);
            VEC_PUSH(ir->arena, &claims->lets, node);
        }
    }
    const Node *use = node_find(code, is_one_of, &hidden);
    if (!use)
        return true;
    refuse(claims, map_get(&hidden, use->var), "the block goes around it");
    diagnose(claims->run->diagnostics, SEVERITY_NOTE, use->span,
             "'%s' changes with that axis; give it an axis of its own", use->var->name);
    return false;
}

/* Spatial axes go outside the others. */
static NodeList order_axes(Arena *arena, const Node *block)
{
    NodeList axes = {0};
    for (AxisKind kind = AXIS_SPATIAL; kind < AXIS_KINDS; kind++)
        EACH_AXIS(axis, block)
    if ((*axis)->choice == kind)
        VEC_PUSH(arena, &axes, *axis);
    return axes;
}

static const Node *nest_over(Claims *claims, const NodeList *axes, const Node *code)
{
    Module *ir = claims->run->ir;
    code = ir_block(ir, NODES(ir_block_of(ir, &claims->lets), code));
    for (size_t i = axes->count; i-- > 0;) {
        const Node *axis = axes->items[i];
        code = ir_for(ir, ir_range(ir, axis->var, axis->args[0], axis->args[1], NULL), code);
    }
    return code;
}

static const Node *replace_alias(void *context, const Node *node)
{
    Claims *claims = context;
    const Node *axis = node->op == OP_VAR ? map_get(&claims->aliases, node->var) : NULL;
    return axis ? ir_ref(claims->run->ir, axis->var) : node;
}

static bool refuse_dependence(const Claims *claims, const Node *axis, const Conflict *conflict)
{
    refuse(claims, axis, "its iterations depend on one another");
    explain_conflict(claims->run->diagnostics, conflict);
    return false;
}

static bool check_spatial(const Claims *claims, const Node *axis, const Node *loop)
{
    Module *ir = claims->run->ir;
    Carried carried = find_carried(ir, loop, false);
    if (carried.reductions.count > 0)
        return refuse(claims, axis,
                      arena_printf(ir->arena, "each iteration accumulates into '%s'",
                                   carried.reductions.items->var->name));
    if (carried.conflict.earlier)
        return refuse_dependence(claims, axis, &carried.conflict);
    /* A claim has no run-time guard, so nothing that one could test is known. */
    Map unknown = {0};
    add_variables(ir, loop, axis, &unknown);
    Dependence dependence = find_race(claims->facts, loop, NULL, &unknown);
    if (dependence.conflict.earlier) {
        Conflict example = find_dependence(claims->facts, loop, 0, true).conflict;
        return refuse_dependence(claims, axis, example.earlier ? &example : &dependence.conflict);
    }
    return !dependence.guard ||
           refuse(claims, axis, "whether its iterations are independent is known only at run time");
}

static bool check_reduction(const Claims *claims, const Node *axis, const Node *loop)
{
    Module *ir = claims->run->ir;
    Carried carried = find_carried(ir, loop, false);
    if (carried.conflict.earlier)
        return refuse_dependence(claims, axis, &carried.conflict);
    AccessList accesses = collect_accesses(ir->arena, loop);
    Map seen = {0};
    VEC_EACH(access, &accesses) {
        if (!access->writes || map_get(&seen, access->buffer))
            continue;
        map_put(ir->arena, &seen, access->buffer, access);
        Objection objection = object_to_accumulation(claims->facts, loop, access->buffer);
        if (objection.reason) {
            refuse(claims, axis, "the block does more than accumulate over it");
            explain_objection(claims->run->diagnostics, &objection);
            return false;
        }
    }
    return true;
}

/* Tests each axis of one kind, with the axes before it fixed and those after it free. */
static bool check_kind(Claims *claims, const NodeList *axes, AxisKind kind, const Node *code)
{
    Module *ir = claims->run->ir;
    const Node *loop = rewrite_upward(ir, nest_over(claims, axes, code), replace_alias, claims);
    loop = ir_clone(ir, loop, &(Map){0});
    FactsMark mark = facts_mark(claims->facts);
    bool holds = true;
    for (size_t i = 0; i < axes->count && holds; i++) {
        const Node *axis = axes->items[i];
        loop = i > 0 ? loop->args[1]->args[0] : loop;
        if (axis->choice == kind)
            holds = (kind == AXIS_SPATIAL ? check_spatial : check_reduction)(claims, axis, loop);
        facts_learn(claims->facts, loop->args[0]);
    }
    facts_forget(claims->facts, mark);
    return holds;
}

void check_axes(const PassRun *run, Facts *facts, const NodeList *outer, const Node *block)
{
    Module *ir = run->ir;
    NodeList axes = order_axes(ir->arena, block);
    if (axes.count == 0 || axes.items[0]->choice == AXIS_ORDERED)
        return;
    Claims claims = {.run = run, .facts = facts, .block = block};
    NodeList first = init_conditions(ir, block);
    const Node *body = node_last(block);
    const Node *whole = ir_block(ir, NODES(under_conditions(ir, &first, block_init(block)), body));
    const Node *unknown = find_unknown_effect(ir->arena, whole);
    if (unknown) {
        refuse(&claims, axes.items[0], "the block has effects that tirc cannot follow");
        diagnose(run->diagnostics, SEVERITY_NOTE, unknown->span, "this may touch any memory");
    } else if (restate_outer_variables(&claims, outer, whole) &&
               check_kind(&claims, &axes, AXIS_SPATIAL, whole)) {
        check_kind(&claims, &axes, AXIS_REDUCE, body);
    }
}
