#include "transform/schedule/temporary.h"

#include "analysis/prove.h"
#include "transform/check_subscripts.h"
#include "transform/schedule/focus.h"
#include "transform/schedule/nest.h"

#include <string.h>

static bool is_used_whole(const void *buffer, const Node *node)
{
    bool has_vector = false;
    EACH_OPERAND(operand, node)
        has_vector |= type_is_vector((*operand)->type);
    return node_takes(node, buffer) && node->op != OP_FREE &&
           (has_vector || !accesses(node, buffer));
}

/* Looks from statement `start` on. Gives whether there are any. */
static bool find_uses(Temporary *temporary, size_t start)
{
    const Node *block = temporary->home.node;
    bool is_used = false;
    for (size_t i = start; i < block->count; i++) {
        if (block->args[i]->op == OP_FREE || !node_uses(block->args[i], temporary->buffer))
            continue;
        temporary->first = is_used ? temporary->first : i;
        temporary->last = i;
        is_used = true;
    }
    for (size_t i = start; is_used && i < temporary->first; i++)
        facts_learn(temporary->home.facts, block->args[i]);
    return is_used;
}

/* In bound loops, it is so outside the local ones. */
static bool is_shared(const Site *alloc)
{
    bool in_group = false;
    VEC_EACH(outer, &alloc->around) {
        const Node *id = (*outer)->op == OP_FOR ? loop_attribute(*outer, "bind") : NULL;
        if (id && id->op == OP_STRING)
            in_group = strstr(id->text, "group_id") != NULL;
    }
    return in_group || alloc->node->choice == SPACE_SHARED;
}

bool open_temporary(Scheduler *scheduler, const Var *buffer, Temporary *temporary)
{
    Site site = site_of(scheduler, buffer);
    *temporary = (Temporary){buffer, site.node, .home = site};
    if (site.around.count <= 1 && is_used_outside(scheduler, buffer))
        return refuse_step(scheduler, "'%s' is also used in nests that are far away", buffer->name);
    if (!site.node)
        return refuse_step(scheduler, "'%s' is a parameter, and not from `alloc`", buffer->name);
    if (is_shared(&site))
        return refuse_step(scheduler, "'%s' is shared by a work-group", buffer->name);
    Site *home = &temporary->home;
    home->node = home->around.items[--home->around.count];
    if (!find_uses(temporary, home->positions.items[--home->positions.count]))
        return refuse_step(scheduler, "nothing uses '%s'", buffer->name);
    const Node *whole = node_find(home_uses(temporary), is_used_whole, buffer);
    return !whole || refuse_step_for(scheduler, whole, "'%s' is not used one element at a time",
                                     buffer->name);
}

/* The one operand of a `for` or an `if` that uses the buffer; 0 if that is not a block. */
static size_t only_block_using(const Node *statement, const Var *buffer)
{
    if (statement->op != OP_FOR && statement->op != OP_IF)
        return 0;
    size_t found = 0;
    size_t count = 0;
    for (size_t i = 0; i < statement->count; i++) {
        bool uses = node_uses(statement->args[i], buffer);
        found = uses ? i : found;
        count += uses;
    }
    bool is_masked = type_is_vector(statement->args[0]->type);
    return count == 1 && !is_masked ? found : 0;
}

void narrow_home(Temporary *temporary, bool (*may_enter)(const Temporary *, const Node *loop))
{
    Site *home = &temporary->home;
    Arena *arena = home->facts->ir->arena;
    while (temporary->first == temporary->last) {
        const Node *statement = home->node->args[temporary->first];
        size_t position = only_block_using(statement, temporary->buffer);
        if (position == 0)
            return;
        FactsMark mark = facts_mark(home->facts);
        facts_enter(home->facts, statement, position);
        if (statement->op == OP_FOR && !may_enter(temporary, statement)) {
            facts_forget(home->facts, mark);
            return;
        }
        if (statement->op == OP_FOR)
            map_put(arena, &temporary->entered, loop_var(statement), statement);
        VEC_PUSH(arena, &home->around, home->node);
        VEC_PUSH(arena, &home->positions, temporary->first);
        VEC_PUSH(arena, &home->around, statement);
        VEC_PUSH(arena, &home->positions, position);
        home->node = statement->args[position];
        find_uses(temporary, 0);
    }
}

static bool steps_past_its_region(const Temporary *temporary, const Node *loop)
{
    Facts *facts = temporary->home.facts;
    const Node *step = loop->args[0]->args[2];
    const Interval *region = find_region(facts, loop->args[1], temporary->buffer);
    for (unsigned d = 0; d < temporary->buffer->rank && step->op == OP_CONST; d++) {
        Poly slope = interval_slope(facts->ir, &region[d], loop_var(loop));
        Poly width = interval_width(&region[d]);
        int64_t pace = prove_nonnegative(facts, &slope) ? 1 : -1;
        Poly advance = poly_scale(&slope, (int64_t)step->value);
        advance = poly_scale(&advance, pace);
        Poly gap = poly_add(&advance, -1, &width);
        if (prove_nonnegative(facts, &gap))
            return true;
    }
    return false;
}

/* Regions look through the guards in a strip, so there the dependence query has the last word. */
bool has_own_elements(const Temporary *temporary, const Node *loop)
{
    Facts *facts = temporary->home.facts;
    if (steps_past_its_region(temporary, loop))
        return true;
    if (node_is(loop->args[0]->args[2], 1))
        return false;
    return is_ruled_out(find_race(facts, loop, temporary->buffer, NULL));
}

const Node *home_statements(const Temporary *temporary, size_t first, size_t end)
{
    return ir_block(temporary->home.facts->ir, end - first, temporary->home.node->args + first);
}

const Node *home_uses(const Temporary *temporary)
{
    return home_statements(temporary, temporary->first, temporary->last + 1);
}

void replace_uses(Scheduler *scheduler, const Temporary *temporary, const Node *uses)
{
    Module *ir = scheduler->ir;
    const Site *home = &temporary->home;
    replace_site(
        scheduler, home,
        ir_block(ir, NODES(home_statements(temporary, 0, temporary->first), uses,
                           home_statements(temporary, temporary->last + 1, home->node->count))));
    Site old = site_of(scheduler, temporary->buffer);
    size_t position = old.positions.items[--old.positions.count];
    const Node *block = old.around.items[--old.around.count];
    const Node **kept = arena_copy(ir->arena, block->args, block->count, sizeof(Node *));
    kept[position] = unproved_alloc_checks(old.facts, old.node);
    for (size_t i = position + 1; i < block->count; i++)
        if (kept[i]->op == OP_FREE && kept[i]->args[0]->var == temporary->buffer)
            kept[i] = NULL;
    replace_site(scheduler, &old, ir_block(ir, block->count, kept));
}

bool loads_from(const void *buffer, const Node *node)
{
    return node->op == OP_LOAD && accesses(node, buffer);
}

bool stores_to(const void *buffer, const Node *node)
{
    return node->op == OP_STORE && accesses(node, buffer);
}

const Var *other_result(Module *ir, const Node *code, const Var *known)
{
    Changes changes = collect_changes(ir->arena, code);
    NodeList used = collect_free_variables(ir, code);
    VEC_EACH(use, &used)
        if ((*use)->var != known && map_get(&changes.changed, (*use)->var))
            return (*use)->var;
    return NULL;
}

const Node *without_buffer(Module *ir, const Node *code, const Var *buffer)
{
    Map values = {0};
    map_put(ir->arena, &values, buffer, ir_ref(ir, ir_var_like(ir, buffer)));
    return ir_replace(ir, code, &values);
}

bool lies_between(Facts *facts, const Node *subscript, const Node *first, const Node *end)
{
    return prove_gap(facts, subscript, end, 1) && prove_gap(facts, first, subscript, 0);
}

static const Node *check_unproved(void *context, const Node *node)
{
    const Temporary *temporary = context;
    Facts *facts = temporary->home.facts;
    Module *ir = facts->ir;
    if (!node_has(node, EFFECT_LOADS | EFFECT_STORES))
        return node;
    node = rewrite_with_facts(facts, node, check_unproved, context);
    for (unsigned d = 0; accesses(node, temporary->buffer) && d < temporary->buffer->rank; d++)
        if (!lies_between(facts, node->args[d + 1], ir_index(ir, 0), temporary->alloc->args[d]))
            node = check_subscript(ir, temporary->alloc, node, d);
    return node;
}

const Node *keep_checks(Scheduler *scheduler, const Temporary *temporary, const Node *code)
{
    return needs_checks(scheduler->run->target) ? check_unproved((void *)temporary, code) : code;
}
