#include "transform/schedule/focus.h"

#include <string.h>

typedef enum Side {
    SIDE_BEFORE,
    SIDE_AFTER
} Side;

typedef struct Tally {
    size_t counts[MENTION_COUNT][2];
    size_t *run;   /* the stem's run of taken names that this is in, or NULL */
    size_t number; /* in that run */
} Tally;

/* The way into an inner block, and what was set aside for it. */
typedef struct Entry {
    Site site;
    NodeList units[2];
    FactsMark mark;
    const struct Entry *outer;
    bool had_focus;
} Entry;

/* A unit is a block of a nest and what leads up to it. Units that have shared the focus stay one,
 * since a step may rely on what an earlier step has put beside its loops. */
typedef struct Focus {
    Module *ir;
    NodeList units[2];  /* for each side, a stack with the nearest on top */
    const Entry *entry; /* NULL if those are the function's own statements */
    NodeList around;
    VEC(FactsMark) marks; /* before each unit before */
    Facts *facts;         /* after those */
    Map shapes;           /* of the buffers that those declare */
    Map tallies;          /* by name */
    Map runs;             /* by stem: how many of its names, from the first, are known taken */
} Focus;

typedef struct Counter {
    Focus *focus;
    Side side;
    int change;
} Counter;

static void count_name(const Counter *counter, Mention mention, const char *name)
{
    Focus *focus = counter->focus;
    Tally *tally = map_get_name(&focus->tallies, name);
    if (!tally) {
        tally = ARENA_NEW(focus->ir->arena, Tally, 1);
        map_put_name(focus->ir->arena, &focus->tallies, name, tally);
    }
    tally->counts[mention][counter->side] += (size_t)counter->change;
    if (counter->change < 0 && tally->run && *tally->run >= tally->number)
        *tally->run = tally->number - 1;
}

static bool count_mentions(void *context, const Node *node)
{
    const Counter *counter = context;
    if (node->op == OP_FOR || node->op == OP_LOAD)
        count_name(counter, node->op == OP_FOR ? MENTION_LOOP : MENTION_LOAD,
                   node->args[0]->var->name);
    else if (node->op == OP_ALLOC || node->op == OP_BUFFER)
        count_name(counter, node->op == OP_ALLOC ? MENTION_ALLOC : MENTION_USE, node->var->name);
    const Node *blocks = node->op == OP_FOR ? loop_attribute(node, "block") : NULL;
    for (const char *at = blocks && blocks->op == OP_STRING ? blocks->text : ""; *at;
         at += strcspn(at, " "), at += *at == ' ')
        count_name(counter, MENTION_BLOCK,
                   arena_string(counter->focus->ir->arena, at, strcspn(at, " ")));
    return true;
}

static void learn_shapes(Focus *focus, const Node *block, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (block->args[i]->op == OP_ALLOC)
            map_put(focus->ir->arena, &focus->shapes, block->args[i]->var, block->args[i]);
}

static void push(Focus *focus, Side side, const Node *unit)
{
    Arena *arena = focus->ir->arena;
    walk(unit, count_mentions, &(Counter){focus, side, 1});
    VEC_PUSH(arena, &focus->units[side], unit);
    if (side == SIDE_AFTER)
        return;
    VEC_PUSH(arena, &focus->marks, facts_mark(focus->facts));
    facts_learn(focus->facts, unit);
    learn_shapes(focus, unit, unit->count);
}

static const Node *pop(Focus *focus, Side side)
{
    const Node *unit = focus->units[side].items[--focus->units[side].count];
    walk(unit, count_mentions, &(Counter){focus, side, -1});
    if (side == SIDE_BEFORE)
        facts_rewind(focus->facts, focus->marks.items[--focus->marks.count]);
    return unit;
}

/* Moves the gap between the sides by one unit. False if that side has none. */
static bool move_toward(Focus *focus, Side side)
{
    if (focus->units[side].count == 0)
        return false;
    push(focus, side == SIDE_BEFORE ? SIDE_AFTER : SIDE_BEFORE, pop(focus, side));
    return true;
}

static size_t weight_of(const Node *unit)
{
    return 1 + unit->size / NODES_A_NEST;
}

static NodeList cut_into_units(Module *ir, const Node *body)
{
    NodeList units = {0};
    size_t first = 0;
    size_t nodes = 0;
    bool is_full = false;
    for (size_t i = 0; i <= body->count; i++) {
        if (i == body->count || (is_full && body->args[i]->op != OP_FREE)) {
            VEC_PUSH(ir->arena, &units, ir_block(ir, i - first, body->args + first));
            first = i;
            nodes = 0;
            is_full = false;
        }
        if (i == body->count)
            break;
        nodes += body->args[i]->size;
        is_full |= node_has(body->args[i], EFFECT_LOOPS) || nodes > NODES_OF_FEW_NESTS;
    }
    return units;
}

size_t count_nests(const Node *block)
{
    size_t count = 0;
    EACH_OPERAND(statement, block)
        count += node_has(*statement, EFFECT_LOOPS);
    return count;
}

bool is_longer_than(const Node *body, size_t nests)
{
    return count_nests(body) > nests || (body->count > 1 && body->size > nests * NODES_A_NEST);
}

bool is_worth_entering(const Node *block, size_t nests)
{
    size_t largest = 0;
    EACH_OPERAND(statement, block)
        largest = (*statement)->size > largest ? (*statement)->size : largest;
    size_t count = count_nests(block);
    return count > nests || (count > 1 && block->size - largest > nests * NODES_A_NEST);
}

bool can_enter(const Node *node)
{
    return node->op == OP_BLOCK || node->op == OP_WHILE ||
           (node->op == OP_IF && !node_is_vector_if(node)) ||
           (node->op == OP_FOR && node->choice <= LOOP_PARALLEL && !loop_attribute(node, "bind"));
}

static Focus *new_focus(const Scheduler *scheduler)
{
    Module *ir = scheduler->ir;
    Focus focus = {ir, .facts = facts_new(ir, scheduler->function)};
    return arena_copy(ir->arena, &focus, 1, sizeof focus);
}

static void start_on(Scheduler *scheduler, const Node *block, size_t nests)
{
    NodeList units = cut_into_units(scheduler->ir, block);
    while (units.count > 0)
        push(scheduler->focus, SIDE_AFTER, units.items[--units.count]);
    scheduler->body = ir_nothing(scheduler->ir);
    if (!scheduler->script->is_given)
        focus_advance(scheduler, nests);
}

void focus_open(Scheduler *scheduler, size_t nests)
{
    if (!is_longer_than(scheduler->body, nests))
        return;
    scheduler->focus = new_focus(scheduler);
    start_on(scheduler, scheduler->body, nests);
}

/* Counts all of the body but the site's node. */
static void count_around(Focus *focus, const Site *site, int change)
{
    for (size_t depth = 0; depth < site->around.count; depth++) {
        const Node *outer = site->around.items[depth];
        size_t position = site->positions.items[depth];
        count_mentions(&(Counter){focus, SIDE_BEFORE, change}, outer);
        for (size_t i = 0; i < outer->count; i++)
            if (i != position)
                walk(outer->args[i], count_mentions,
                     &(Counter){focus, i < position ? SIDE_BEFORE : SIDE_AFTER, change});
    }
}

void focus_enter(Scheduler *scheduler, const Site *block, size_t nests)
{
    Arena *arena = scheduler->ir->arena;
    Focus *focus = scheduler->focus ? scheduler->focus : new_focus(scheduler);
    Entry entry = {*block,
                   {focus->units[SIDE_BEFORE], focus->units[SIDE_AFTER]},
                   facts_mark(focus->facts),
                   focus->entry,
                   scheduler->focus != NULL};
    scheduler->focus = focus;
    focus->entry = arena_copy(arena, &entry, 1, sizeof entry);
    focus->units[SIDE_BEFORE] = focus->units[SIDE_AFTER] = (NodeList){0};
    count_around(focus, block, 1);
    for (size_t depth = 0; depth < block->around.count; depth++) {
        const Node *outer = block->around.items[depth];
        facts_enter(focus->facts, outer, block->positions.items[depth]);
        learn_shapes(focus, outer, block->positions.items[depth]);
        VEC_PUSH(arena, &focus->around, outer);
    }
    start_on(scheduler, block->node, nests);
}

void focus_exit(Scheduler *scheduler)
{
    Focus *focus = scheduler->focus;
    const Entry *entry = focus->entry;
    focus_leave(scheduler);
    while (focus->units[SIDE_BEFORE].count > 0)
        move_toward(focus, SIDE_BEFORE);
    NodeList units = {0};
    while (focus->units[SIDE_AFTER].count > 0)
        VEC_PUSH(focus->ir->arena, &units, pop(focus, SIDE_AFTER));
    count_around(focus, &entry->site, -1);
    facts_rewind(focus->facts, entry->mark);
    memcpy(focus->units, entry->units, sizeof focus->units);
    focus->around.count -= entry->site.around.count;
    focus->entry = entry->outer;
    scheduler->focus = entry->had_focus ? focus : NULL;
    focus->ir->span = entry->site.node->span;
    replace_site(scheduler, &entry->site, ir_block_of(focus->ir, &units));
}

NodeList focus_around(const Scheduler *scheduler)
{
    return scheduler->focus ? scheduler->focus->around : (NodeList){0};
}

Stretch focus_leave(Scheduler *scheduler)
{
    if (scheduler->body->count > 0)
        push(scheduler->focus, SIDE_AFTER, scheduler->body);
    scheduler->body = ir_nothing(scheduler->ir);
    return (Stretch){.first = SIZE_MAX};
}

bool focus_advance(Scheduler *scheduler, size_t nests)
{
    Focus *focus = scheduler->focus;
    if (!focus || focus->units[SIDE_AFTER].count == 0)
        return false;
    push(focus, SIDE_BEFORE, scheduler->body);
    const NodeList *after = &focus->units[SIDE_AFTER];
    NodeList taken = {0};
    for (size_t weight = 0; after->count > 0;) {
        weight += weight_of(after->items[after->count - 1]);
        if (taken.count > 0 && weight > nests)
            break;
        VEC_PUSH(focus->ir->arena, &taken, pop(focus, SIDE_AFTER));
    }
    scheduler->body = ir_block_of(focus->ir, &taken);
    return true;
}

const Node *focus_close(Scheduler *scheduler)
{
    while (scheduler->focus && scheduler->focus->entry)
        focus_exit(scheduler);
    Focus *focus = scheduler->focus;
    if (!focus)
        return scheduler->body;
    scheduler->focus = NULL;
    NodeList *all = &focus->units[SIDE_BEFORE];
    VEC_PUSH(focus->ir->arena, all, scheduler->body);
    for (size_t i = focus->units[SIDE_AFTER].count; i-- > 0;)
        VEC_PUSH(focus->ir->arena, all, focus->units[SIDE_AFTER].items[i]);
    focus->ir->span = scheduler->function->span;
    return ir_block_of(focus->ir, all);
}

Mentions count_outside(const Scheduler *scheduler, Mention mention, const char *name)
{
    const Tally *tally = scheduler->focus ? map_get_name(&scheduler->focus->tallies, name) : NULL;
    return tally
               ? (Mentions){tally->counts[mention][SIDE_BEFORE], tally->counts[mention][SIDE_AFTER]}
               : (Mentions){0};
}

void widen_to(Scheduler *scheduler, Mention mention, const char *name, size_t number,
              Stretch *stretch)
{
    Focus *focus = scheduler->focus;
    Mentions outside = count_outside(scheduler, mention, name);
    size_t total = outside.before + outside.after;
    if (total == 0 || number > total)
        return;
    if (number == 0) {
        widen_to(scheduler, mention, name, 1, stretch);
        number = total;
    }
    while (count_outside(scheduler, mention, name).before >= number)
        if (!move_toward(focus, SIDE_BEFORE)) {
            stretch->is_outside = true;
            return;
        }
    while (count_outside(scheduler, mention, name).before < number)
        if (!move_toward(focus, SIDE_AFTER)) {
            stretch->is_outside = true;
            return;
        }
    size_t end = focus->units[SIDE_BEFORE].count;
    stretch->first = end - 1 < stretch->first ? end - 1 : stretch->first;
    stretch->end = end > stretch->end ? end : stretch->end;
}

void focus_on(Scheduler *scheduler, Stretch stretch)
{
    Focus *focus = scheduler->focus;
    if (stretch.end == 0)
        return;
    while (focus->units[SIDE_BEFORE].count != stretch.first)
        move_toward(focus,
                    focus->units[SIDE_BEFORE].count > stretch.first ? SIDE_BEFORE : SIDE_AFTER);
    NodeList taken = {0};
    while (taken.count < stretch.end - stretch.first)
        VEC_PUSH(focus->ir->arena, &taken, pop(focus, SIDE_AFTER));
    scheduler->body = ir_block_of(focus->ir, &taken);
}

bool is_used_outside(const Scheduler *scheduler, const Var *buffer)
{
    if (!scheduler->focus || buffer->role != ROLE_LOCAL)
        return false;
    return !site_of(scheduler, buffer).node ||
           count_outside(scheduler, MENTION_USE, buffer->name).after > 0;
}

bool is_taken_outside(const Scheduler *scheduler, const char *name)
{
    Mentions loops = count_outside(scheduler, MENTION_LOOP, name);
    Mentions buffers = count_outside(scheduler, MENTION_ALLOC, name);
    return loops.before + loops.after + buffers.before + buffers.after > 0;
}

const char *numbered_name(Arena *arena, const char *stem, size_t number)
{
    return number == 1 ? stem : arena_printf(arena, "%s%zu", stem, number);
}

size_t focus_first_free(const Scheduler *scheduler, const char *stem)
{
    Focus *focus = scheduler->focus;
    if (!focus)
        return 1;
    size_t *run = map_name_counter(focus->ir->arena, &focus->runs, stem);
    for (;; ++*run) {
        const char *name = numbered_name(focus->ir->arena, stem, *run + 1);
        Tally *tally = map_get_name(&focus->tallies, name);
        if (!is_taken_outside(scheduler, name) || (tally->run && tally->run != run))
            return *run + 1;
        tally->run = run;
        tally->number = *run + 1;
    }
}

Facts *focus_facts(const Scheduler *scheduler)
{
    return scheduler->focus ? facts_within(scheduler->focus->facts)
                            : facts_new(scheduler->ir, scheduler->function);
}

void focus_add_shapes(const Scheduler *scheduler, Map *shapes)
{
    if (!scheduler->focus)
        return;
    NodeList used = collect_free_variables(scheduler->ir, scheduler->body);
    VEC_EACH(use, &used)
        if (!map_get(shapes, (*use)->var))
            map_put(scheduler->ir->arena, shapes, (*use)->var,
                    map_get(&scheduler->focus->shapes, (*use)->var));
}
