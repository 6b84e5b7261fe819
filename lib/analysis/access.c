#include "analysis/access.h"

#include "ir/print.h"

#include <string.h>

typedef struct Collector {
    Arena *arena;
    AccessList accesses;
    Map private;
    const Node *loop;
    const Node *part;
} Collector;

static const Path *extend(Collector *collector, Path step)
{
    return arena_copy(collector->arena, &step, 1, sizeof step);
}

static void record(Collector *collector, const Node *node, size_t position, const Path *path)
{
    const Var *buffer = node->args[position]->var;
    if (!var_is_writable(buffer) || node->op == OP_PREFETCH || map_get(&collector->private, buffer))
        return;

    bool writes = node_calls(node) ? var_is_writable(node->callee->params.items[position]->var)
                                   : node->op != OP_LOAD && node->op != OP_FLAT_LOAD;
    VEC_PUSH(collector->arena, &collector->accesses,
             (Access){node, buffer, node_is_element(node) ? node->args + 1 : NULL, writes,
                      collector->loop, collector->part, path});
}

static void collect(Collector *collector, const Node *node, const Path *path)
{
    if (node->op == OP_ALLOC)
        map_put(collector->arena, &collector->private, node->var, node);
    if (!node_has(node, EFFECT_READS_MEMORY | EFFECT_STORES | EFFECT_OPAQUE))
        return;
    const Node *outer_loop = collector->loop;
    if (!outer_loop && (node_is_loop(node) || node->op == OP_REDUCE))
        collector->loop = node;
    const Node *outer_part = collector->part;
    if (node->op == OP_PART)
        collector->part = node;
    const Path *inner = path;
    for (size_t i = 0; i < node->count; i++) {
        const Node *operand = node->args[i];
        if (op_is_conditional(node->op) && i > 0)
            inner =
                extend(collector, (Path){node->args[0], true, i == 1 && node->op != OP_OR, path});
        collect(collector, operand, inner);
        if (operand->op == OP_RANGE || operand->op == OP_LET)
            inner = extend(collector, (Path){operand, false, false, inner});
    }
    for (size_t i = 0; i < node->count; i++)
        if (node->args[i]->op == OP_BUFFER)
            record(collector, node, i, path);
    collector->loop = outer_loop;
    collector->part = outer_part;
}

AccessList collect_accesses(Arena *arena, const Node *code)
{
    Collector collector = {.arena = arena};
    collect(&collector, code, NULL);
    return collector.accesses;
}

void facts_follow(Facts *facts, const Path *path)
{
    /* Only so many steps are followed, since a block may hold any number of `let`s. */
    enum {
        STEPS = 128
    };
    const Path *steps[STEPS];
    size_t count = 0;
    for (; path && count < STEPS; path = path->outer)
        steps[count++] = path;
    while (count-- > 0) {
        if (steps[count]->is_condition)
            facts_assume(facts, steps[count]->node, steps[count]->holds);
        else
            facts_learn(facts, steps[count]->node);
    }
}

typedef struct EffectSearch {
    Arena *arena;
    Map seen;
    VEC(const Function *) pending;
    bool found;
} EffectSearch;

/* C reserves these names, with or without an `f`, for functions that touch nothing but errno. */
static bool is_standard_math(const Function *callee)
{
    static const char *const names[] = {
        "acos",      "acosh",    "asin",      "asinh", "atan",  "atan2", "atanh", "cbrt",
        "ceil",      "copysign", "cos",       "cosh",  "erf",   "erfc",  "exp",   "exp2",
        "expm1",     "fabs",     "fdim",      "floor", "fma",   "fmax",  "fmin",  "fmod",
        "hypot",     "ldexp",    "log",       "log10", "log1p", "log2",  "logb",  "nearbyint",
        "nextafter", "pow",      "remainder", "rint",  "round", "sin",   "sinh",  "sqrt",
        "tan",       "tanh",     "tgamma",    "trunc"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (strncmp(callee->name, names[i], length) == 0 &&
            (!callee->name[length] || strcmp(callee->name + length, "f") == 0))
            return true;
    }
    return false;
}

static bool has_known_effect(const Node *node)
{
    return node->op == OP_ATOMIC || node->op == OP_FLAT_ATOMIC || node->op == OP_BARRIER ||
           node->op == OP_PART || op_is_collective(node->op) ||
           (node->op == OP_CALL && (node->callee->is_pure || is_standard_math(node->callee)));
}

static bool search_effects(void *context, const Node *node)
{
    EffectSearch *search = context;
    if (node_calls(node) && node->callee->body) {
        if (!map_get(&search->seen, node->callee))
            VEC_PUSH(search->arena, &search->pending, node->callee);
        map_put(search->arena, &search->seen, node->callee, node);
    } else if ((op_info(node->op).effects & EFFECT_OPAQUE) && !has_known_effect(node)) {
        search->found = true;
    }
    return !search->found && node_has(node, EFFECT_OPAQUE);
}

static bool has_unknown_effect(const void *context, const Node *node)
{
    EffectSearch *search = (EffectSearch *)context;
    search_effects(search, node);
    while (!search->found && search->pending.count > 0)
        walk(search->pending.items[--search->pending.count]->body, search_effects, search);
    return search->found;
}

const Node *find_unknown_effect(Arena *arena, const Node *code)
{
    if (!node_has(code, EFFECT_OPAQUE))
        return NULL;
    return node_find(code, has_unknown_effect, &(EffectSearch){.arena = arena});
}

static void add_changes(Arena *arena, const Node *node, Changes *changes)
{
    if (node_declares(node))
        map_put(arena, &changes->declared, node->var, node);
    if (node->op == OP_ASSIGN)
        map_put(arena, &changes->changed, node->var, node);
    if (op_info(node->op).effects & EFFECT_STORES)
        map_put(arena, &changes->changed, node->args[0]->var, node);
    EACH_OPERAND(operand, node)
        add_changes(arena, *operand, changes);
}

Changes collect_changes(Arena *arena, const Node *code)
{
    Changes changes = {.has_opaque = node_has(code, EFFECT_OPAQUE)};
    add_changes(arena, code, &changes);
    return changes;
}

static bool varies(const void *context, const Node *node)
{
    const Changes *changes = context;
    return node_refers(node) &&
           (map_get(&changes->declared, node->var) || map_get(&changes->changed, node->var));
}

bool is_invariant(const Changes *changes, const Node *expression)
{
    return !node_has(expression, EFFECTS_CALL | EFFECT_NESTS | EFFECT_ASKS) &&
           !(changes->has_opaque && node_has(expression, EFFECT_READS_MEMORY)) &&
           !node_find(expression, varies, changes);
}

bool any_subscript_has(const Node *access, unsigned effects)
{
    for (unsigned d = 0; d < access->args[0]->var->rank; d++)
        if (node_has(access->args[d + 1], effects))
            return true;
    return false;
}

bool is_carried(const Changes *changes, const Node *node)
{
    return (node->op == OP_VAR || node->op == OP_ASSIGN) && map_get(&changes->changed, node->var) &&
           !map_get(&changes->declared, node->var);
}

const char *describe_access(Arena *arena, const Node *node, const Var *var)
{
    return node_is_access(node) ? print_expression(arena, node)
                                : arena_printf(arena, "'%s'", var->name);
}

static void add_uses(Arena *arena, const Node *node, Map *uses)
{
    if (node->op == OP_BUFFER)
        ++*map_counter(arena, uses, node->var);
    if (node->op != OP_FREE)
        EACH_OPERAND(operand, node)
            add_uses(arena, *operand, uses);
}

Map count_buffer_uses(Arena *arena, const Node *code)
{
    Map uses = {0};
    add_uses(arena, code, &uses);
    return uses;
}

static bool is_meeting(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_BARRIER || (node->op == OP_ALLOC && node->choice == SPACE_SHARED);
}

const Node *find_meeting(const Node *code)
{
    return node_find(code, is_meeting, NULL);
}
