/* Finds races. For each element and each way to touch it, two touches stand for all that there
 * were: if any earlier one is unordered with the work-item that runs, one of the two is. */
#include "reference/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum Way {
    WAY_WRITE,
    WAY_READ,
    WAY_ATOMIC,
    WAY_COUNT
} Way;

typedef struct Touch {
    const Node *node;       /* NULL if there was none */
    int64_t item;           /* counted through the launch, a work-group at a time */
    uint64_t barriers : 56; /* passed before it */
    uint64_t atomics : 8;   /* a bit for each Atomic that the element has had */
    uint64_t invocations;
} Touch;

_Static_assert(ATOMIC_COUNT <= 8, "each atomic has a bit in a Touch");

struct History {
    Reach reach;
    Touch *touches[WAY_COUNT][2]; /* each made when it is first needed */
};

History *history_new(Reach reach)
{
    History *history = calloc(1, sizeof(History));
    if (history)
        history->reach = reach;
    return history;
}

void history_free(History *history)
{
    for (unsigned way = 0; history && way < WAY_COUNT; way++) {
        free(history->touches[way][0]);
        free(history->touches[way][1]);
    }
    free(history);
}

static Way way_of(const Node *node)
{
    return is_atomic(node) ? WAY_ATOMIC : is_store(node) ? WAY_WRITE : WAY_READ;
}

static bool is_from_earlier_group(const Launch *launch, const Touch *touch)
{
    return touch->item < launch->group * launch->members;
}

/* Of two touches in one work-group: whether a barrier lies between, or an invoke_simd of both. */
static bool are_ordered(const Launch *launch, const Touch *earlier, const Touch *now)
{
    return earlier->barriers != now->barriers ||
           (earlier->invocations != now->invocations &&
            earlier->item / launch->subgroup_size == now->item / launch->subgroup_size);
}

static const Touch *find_unordered(const Launch *launch, Touch *const *rows, int64_t element,
                                   const Touch *now)
{
    for (unsigned i = 0; i < 2 && rows[i]; i++) {
        const Touch *touch = &rows[i][element];
        if (touch->node && touch->item != now->item &&
            (is_from_earlier_group(launch, touch) || !are_ordered(launch, touch, now)))
            return touch;
    }
    return NULL;
}

static void name_element(const Node *node, const Access *access, char *name, size_t room)
{
    if (op_info(node->op).level == LEVEL_LOW) {
        snprintf(name, room, "element %" PRId64 " of %.40s", access->offset, access->var->name);
        return;
    }
    size_t used = (size_t)snprintf(name, room, "%.40s[", access->var->name);
    for (unsigned d = 0; d < access->var->rank; d++)
        used += (size_t)snprintf(name + used, room - used, "%s%" PRId64, d ? ", " : "",
                                 access->subscripts[d]);
    snprintf(name + used, room - used, "]");
}

static bool report_race(Machine *machine, const Access *access, const Touch *earlier,
                        const Touch *now)
{
    static const char *const verbs[] = {"writes", "reads", "atomically updates"};
    const Source *included = machine->reference->included;
    Launch *launch = machine->item->launch;
    Item first = item_at(launch, earlier->item / launch->members, earlier->item % launch->members);
    Item second = item_at(launch, launch->group, machine->item->member);
    char element[64 + MAX_RANK * sizeof ", 9223372036854775807"];
    name_element(now->node, access, element, sizeof element);
    machine->evaluation->ending = ENDING_BROKE_PROMISE;
    return succeeds(
        machine, now->node,
        error_printf(machine->error,
                     "data race on %s: work-item (%s) %s it at line %u, column %u, and "
                     "work-item (%s) %s it at line %u, column %u",
                     element, item_name(&first).text, verbs[way_of(earlier->node)],
                     source_line(included, earlier->node->span.line), earlier->node->span.column,
                     item_name(&second).text, verbs[way_of(now->node)],
                     source_line(included, now->node->span.line), now->node->span.column));
}

static Touch *touch_at(const History *history, Touch **row, int64_t element)
{
    if (!*row)
        *row = calloc((size_t)(history->reach.end - history->reach.first), sizeof(Touch));
    return *row ? &(*row)[element] : NULL;
}

/* An earlier work-group's touch is unordered with all that is to come, so it stays. Otherwise the
 * two are by different work-items, since the last barrier that any touch followed. */
static bool remember(const Launch *launch, const History *history, Touch **rows, int64_t element,
                     Touch *now)
{
    Touch *place = touch_at(history, &rows[0], element);
    if (!place)
        return false;
    place->atomics |= now->atomics;
    now->atomics = place->atomics;
    if (place->node && is_from_earlier_group(launch, place))
        return true;
    if (place->node && !are_ordered(launch, place, now) && place->item != now->item)
        place = touch_at(history, &rows[1], element);
    if (place)
        *place = *now;
    return place != NULL;
}

bool record_access(Machine *machine, const Node *node, const Access *access, Contention *contention)
{
    const Launch *launch = machine->item->launch;
    History *history = access->buffer->history;
    int64_t element = access->offset - history->reach.first;
    Way way = way_of(node);
    Touch now = {node, launch->group * launch->members + machine->item->member, launch->barriers,
                 way == WAY_ATOMIC ? 1U << node->choice : 0, launch->invocations};
    bool has_company = false;
    for (Way other = 0; other < WAY_COUNT; other++) {
        const Touch *earlier = find_unordered(launch, history->touches[other], element, &now);
        if (earlier && (other != way || way == WAY_WRITE))
            return report_race(machine, access, earlier, &now);
        has_company |= earlier != NULL;
    }
    if (!remember(launch, history, history->touches[way], element, &now))
        return lacks_memory(machine, node);
    if (has_company && way == WAY_ATOMIC)
        *contention = now.atomics == 1U << node->choice ? CONTENTION_ALIKE : CONTENTION_MIXED;
    return true;
}
