#include "analysis/reduction.h"

static Op combiner_of(const Node *node)
{
    switch (node->op) {
    case OP_SUB:
        return OP_ADD;
    case OP_AND:
        return OP_BIT_AND;
    case OP_OR:
        return OP_BIT_OR;
    case OP_ADD:
    case OP_MUL:
    case OP_MIN:
    case OP_MAX:
    case OP_BIT_AND:
    case OP_BIT_OR:
    case OP_BIT_XOR:
        return node->op;
    default:
        return OP_COUNT;
    }
}

static const Node *find_on_spine(const Node *value, const Node *running, Op combiner)
{
    if (node_equal(value, running))
        return value;
    if (combiner_of(value) != combiner)
        return NULL;
    const Node *found = find_on_spine(value->args[0], running, combiner);
    /* In `found || X[i] > 0`, the running value decides whether X is read. */
    if (found && op_is_conditional(value->op) && node_has(value->args[1], EFFECTS_GUARDED))
        return NULL;
    return found || value->op == OP_SUB ? found : find_on_spine(value->args[1], running, combiner);
}

const Node *find_accumulation(const Node *value, const Node *running, Op *combiner)
{
    *combiner = combiner_of(value);
    return *combiner == OP_COUNT ? NULL : find_on_spine(value, running, *combiner);
}

const Node *find_accumulating_load(Module *ir, const Node *store, Op *combiner)
{
    return find_accumulation(node_last(store), ir_element(ir, store), combiner);
}

typedef struct Finder {
    Module *ir;
    Changes changes;
    Carried carried;
    Map positions; /* of each variable in carried.reductions, from 1 */
    bool strict;
} Finder;

static void set_conflict(Finder *finder, const Var *var, const Node *later)
{
    if (!finder->carried.conflict.earlier)
        finder->carried.conflict = (Conflict){.earlier = map_get(&finder->changes.changed, var),
                                              .later = later,
                                              .earlier_writes = true,
                                              .later_writes = later->op == OP_ASSIGN,
                                              .var = var};
}

/* Any read of a carried value is a conflict, but for one of `allowed`. */
static void find_reads(Finder *finder, const Node *node, const Var **allowed)
{
    if (is_carried(&finder->changes, node) && node->var != *allowed)
        set_conflict(finder, node->var, node);
    else if (is_carried(&finder->changes, node))
        *allowed = NULL;
    if (node_has(node, EFFECT_READS_VAR))
        EACH_OPERAND(operand, node)
            find_reads(finder, *operand, allowed);
}

static void add_assignment(Finder *finder, const Node *assignment)
{
    const Var *var = assignment->var;
    Op combiner;
    const Node *read = find_accumulation(assignment->args[0], ir_ref(finder->ir, var), &combiner);
    const Var *allowed = read ? var : NULL;
    find_reads(finder, assignment->args[0], &allowed);
    size_t *position = map_counter(finder->ir->arena, &finder->positions, var);
    if (!read ||
        (*position && finder->carried.reductions.items[*position - 1].combiner != combiner)) {
        set_conflict(finder, var, assignment);
    } else if (finder->strict && is_ordered_in_strict(combiner, var->type.kind)) {
        finder->carried.is_ordered |= !finder->carried.conflict.earlier;
        set_conflict(finder, var, read);
    } else if (!*position) {
        VEC_PUSH(finder->ir->arena, &finder->carried.reductions, (Reduction){var, combiner});
        *position = finder->carried.reductions.count;
    }
}

static bool visit(void *context, const Node *node)
{
    Finder *finder = context;
    if (!is_carried(&finder->changes, node))
        return node_has(node, EFFECT_READS_VAR | EFFECT_ASSIGNS);
    if (node->op == OP_ASSIGN)
        add_assignment(finder, node);
    else
        set_conflict(finder, node->var, node);
    return false;
}

Carried find_carried(Module *ir, const Node *loop, bool strict)
{
    Finder finder = {.ir = ir, .changes = collect_changes(ir->arena, loop), .strict = strict};
    walk(loop->args[1], visit, &finder);
    return finder.carried;
}

Scalar reduction_start(Op combiner, Kind kind)
{
    return combiner == OP_ADD ? scalar_from_double(kind, -0.0)
                              : scalar_identity((ScalarOp)combiner, kind);
}
