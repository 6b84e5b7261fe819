#include "transform/offload/team.h"

#include "transform/jumps.h"

void team_barrier(const Team *team, Stretch *stretch)
{
    Module *ir = team->offloader->ir;
    ir_emit(ir, &stretch->out, ir_barrier(ir));
    stretch->pending = (NodeList){0};
}

/* The dependence query does not compare two accesses of one part. */
static const Node *as_part(Module *ir, const Node *code)
{
    return ir_make(ir, OP_PART, TYPE_VOID, NODES(ir_clone(ir, code, &(Map){0})));
}

/* Whether one member in `earlier` and another in `later` may touch an element, with a write. */
static bool may_race(const Team *team, const Node *earlier, const Node *later)
{
    Module *ir = team->offloader->ir;
    if (!node_has(earlier, EFFECT_STORES) && !node_has(later, EFFECT_STORES))
        return false;
    const Node *pair = ir_block(ir, NODES(as_part(ir, earlier), as_part(ir, later)));
    for (size_t apart = 0; apart < MAX_GRID_RANK; apart++) {
        if (!team->members[apart])
            continue;
        const Node *nest = pair;
        for (size_t d = 0; d < MAX_GRID_RANK; d++)
            if (d != apart && team->members[d])
                nest = ir_for(ir, team->members[d], nest);
        Dependence found =
            find_race(team->offloader->facts, ir_for(ir, team->members[apart], nest), NULL, NULL);
        if (!is_ruled_out(found))
            return true;
    }
    return false;
}

void team_add(Team *team, Stretch *stretch, const Node *code, const Node *model)
{
    Module *ir = team->offloader->ir;
    ir->span = code->span;
    bool touches_memory = node_has(model, EFFECT_READS_MEMORY | EFFECT_STORES);
    if (touches_memory && stretch->pending.count > 0 &&
        may_race(team, ir_block_of(ir, &stretch->pending), model))
        team_barrier(team, stretch);
    if (touches_memory || (stretch->pending.count > 0 && node_has(model, EFFECT_ASSIGNS)))
        ir_emit(ir, &stretch->pending, model);
    ir_emit(ir, &stretch->out, code);
}

/* The loads of a `let`, or those that decide a branch or a loop. */
static const Node *header_of(Module *ir, const Node *statement)
{
    const Node *head = statement->args[0];
    return ir_evaluate(ir, head->op == OP_RANGE ? ir_bundle(ir, head->count, head->args) : head);
}

static const Node *enter_arm(Team *team, const Node *statement, size_t arm)
{
    Module *ir = team->offloader->ir;
    Facts *facts = team->offloader->facts;
    FactsMark mark = facts_mark(facts);
    if (statement->op == OP_FOR)
        facts_learn(facts, statement->args[0]);
    else
        facts_assume(facts, statement->args[0], arm == 1);
    Stretch inner = {0};
    if (node_has(statement->args[0], EFFECT_READS_MEMORY))
        ir_emit(ir, &inner.pending, header_of(ir, statement));
    team_block(team, &inner, statement->args[arm]);
    facts_forget(facts, mark);
    return ir_with_arg(ir, statement, arm, ir_block_of(ir, &inner.out));
}

/* A branch or a loop that all members take together, with its statements written for the team. */
static const Node *take_together(Team *team, const Node *statement)
{
    if (statement->op == OP_IF)
        return enter_arm(team, enter_arm(team, statement, 1), 2);
    bool repeated = team->repeats;
    team->repeats = true;
    statement = enter_arm(team, statement, 1);
    team->repeats = repeated;
    return statement;
}

static bool is_shared_alloc(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_ALLOC && node->choice == SPACE_SHARED;
}

/* Keeps each iteration from the one before it. A `continue` would skip a barrier at the end. */
static const Node *separate_iterations(Team *team, const Node *loop, const Node *model)
{
    Module *ir = team->offloader->ir;
    /* On a device, each iteration's shared buffer is the same memory. */
    if (!node_find(loop, is_shared_alloc, NULL) && !may_race(team, model, model))
        return loop;
    const Node *barrier = ir_barrier(ir);
    bool tests_memory = loop->op == OP_WHILE && node_has(loop->args[0], EFFECT_READS_MEMORY);
    if (tests_memory && find_jump(loop->args[1], OP_CONTINUE))
        team->obstacle = loop;
    return ir_with_arg(ir, loop, 1,
                       ir_block(ir, NODES(barrier, loop->args[1], tests_memory ? barrier : NULL)));
}

static bool assigns_outward(Module *ir, const Node *statement)
{
    Changes changes = collect_changes(ir->arena, statement);
    NodeList outer = collect_free_variables(ir, statement);
    VEC_EACH(name, &outer)
        if ((*name)->op == OP_VAR && map_get(&changes.changed, (*name)->var))
            return true;
    return false;
}

const Node *for_first_member(const Team *team, const Node *statement)
{
    Module *ir = team->offloader->ir;
    ir->span = statement->span;
    const Node *is_first = ir_bool(ir, true);
    for (size_t d = 0; d < MAX_GRID_RANK; d++)
        if (team->members[d])
            is_first =
                logic_and(ir, is_first,
                          ir_binary(ir, OP_EQ, ir_ref(ir, team->members[d]->var), ir_index(ir, 0)));
    return node_is(is_first, true) ? statement : ir_if(ir, is_first, statement, NULL);
}

/* What the members do not share. False if it is for neither all nor one of them. */
static bool add_whole(Team *team, Stretch *stretch, const Node *statement)
{
    Module *ir = team->offloader->ir;
    if (node_has(statement, EFFECT_STORES)) {
        if (statement->op == OP_LET || node_has(statement, EFFECTS_JUMP) ||
            assigns_outward(ir, statement))
            return false;
        statement = for_first_member(team, statement);
    }
    team_add(team, stretch, statement,
             statement->op == OP_LET ? header_of(ir, statement) : statement);
    team->serial = team->serial ? team->serial : find_long_loop(statement);
    return true;
}

static void add_compound(Team *team, Stretch *stretch, const Node *statement)
{
    Team before = *team;
    const Node *together = take_together(team, statement);
    if (team->shared_loops == before.shared_loops) {
        if (add_whole(&before, stretch, statement)) {
            *team = before;
            return;
        }
        team->serial = team->serial ? team->serial : find_long_loop(statement);
    }
    /* Unless it is bound, a shared loop may give any iteration to any member. */
    const Node *model = team->offloader->is_bound ? together : statement;
    team_add(team, stretch,
             statement->op == OP_IF ? together : separate_iterations(team, together, model), model);
}

static void team_statement(Team *team, Stretch *stretch, const Node *statement)
{
    Module *ir = team->offloader->ir;
    if (statement->op == OP_FREE ||
        (statement->op == OP_FOR && team->share(team, stretch, statement)))
        return;
    bool is_compound =
        node_is_loop(statement) || (statement->op == OP_IF && !node_is_vector_if(statement));
    if (statement->op == OP_ALLOC && !team->is_divided)
        ir_emit(ir, &stretch->out, alloc_in(ir, statement, SPACE_SHARED));
    else if (is_compound)
        add_compound(team, stretch, statement);
    else if (statement->op == OP_ALLOC || !add_whole(team, stretch, statement))
        team->obstacle = statement;
    if (!is_compound)
        facts_learn(team->offloader->facts, statement);
}

void team_block(Team *team, Stretch *stretch, const Node *block)
{
    EACH_OPERAND(statement, block)
        team_statement(team, stretch, *statement);
}
