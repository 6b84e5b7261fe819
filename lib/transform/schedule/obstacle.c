#include "transform/schedule/obstacle.h"

static bool frees_one_of(const void *code, const Node *node)
{
    return node->op == OP_FREE && node_uses(code, node->args[0]->var);
}

static const Node *find_unordered(Arena *arena, const Node *code)
{
    if (node_has(code, EFFECTS_JUMP))
        return code;
    const Node *unknown = find_unknown_effect(arena, code);
    return unknown || !node_has(code, EFFECT_OPAQUE) ? unknown : node_find_op(code, OP_BARRIER);
}

/* To swap two statements is to cut a loop that runs them twice. */
static Conflict find_overlap(Facts *facts, const Node *first, const Node *second)
{
    Module *ir = facts->ir;
    const Var *turn = ir_var(ir, "turn", TYPE_INDEX, ROLE_VALUE);
    const Node *twice = ir_for(ir, ir_range(ir, turn, ir_index(ir, 0), ir_index(ir, 2), NULL),
                               ir_block(ir, NODES(first, second)));
    Reversal cut = {.cut = first->op == OP_BLOCK ? first->count : 1, .is_strict = true};
    return find_reversal(facts, twice, cut, false);
}

Obstacle find_obstacle(Facts *facts, const Node *first, const Node *second)
{
    Arena *arena = facts->ir->arena;
    const Node *unordered[] = {find_unordered(arena, first), find_unordered(arena, second)};
    if (unordered[0] || unordered[1])
        return (Obstacle){unordered[0] ? unordered[0] : first, unordered[1] ? unordered[1] : second,
                          NULL};
    Changes before = collect_changes(arena, first);
    const Node *use = node_find_use(second, &before.declared);
    if (use)
        return (Obstacle){map_get(&before.declared, use->var), use, use->var};
    const Node *freed = node_find(second, frees_one_of, first);
    if (freed)
        return (Obstacle){first, freed, freed->args[0]->var};
    Changes after = collect_changes(arena, second);
    if (!before.has_opaque && !after.has_opaque && !node_uses_any(second, &before.changed) &&
        !node_uses_any(first, &after.changed))
        return (Obstacle){0};
    Conflict conflict = find_overlap(facts, first, second);
    return (Obstacle){conflict.later, conflict.earlier, conflict.var};
}

static const char *describe_use(const Node *node)
{
    switch (node->op) {
    case OP_STORE:
    case OP_ASSIGN:
        return "written";
    case OP_LOAD:
    case OP_VAR:
        return "read";
    case OP_FREE:
        return "freed";
    default:
        return node_declares(node) ? "declared" : "used";
    }
}

bool refuse_obstacle(Scheduler *scheduler, const Obstacle *obstacle)
{
    Diagnostics *diagnostics = scheduler->diagnostics;
    if (!obstacle->var) {
        refuse_step(scheduler, "no code can move past a jump, or past effects that are unknown");
        diagnose(diagnostics, SEVERITY_NOTE, obstacle->earlier->span, "this must come first");
        diagnose(diagnostics, SEVERITY_NOTE, obstacle->later->span, "and then this");
        return false;
    }
    const char *name = obstacle->var->name;
    refuse_step(scheduler, "it would change the order of two uses of '%s'", name);
    diagnose(diagnostics, SEVERITY_NOTE, obstacle->earlier->span, "'%s' is %s here", name,
             describe_use(obstacle->earlier));
    diagnose(diagnostics, SEVERITY_NOTE, obstacle->later->span, "and then %s here",
             describe_use(obstacle->later));
    return false;
}
