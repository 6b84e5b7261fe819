/* Removes values, variables and buffers that nothing reads, and code that nothing reaches. */
#include "transform/pass.h"

#include "ir/arith.h"

typedef struct Sweeper {
    Module *ir;
    Map reads;   /* how often each variable is read; being assigned or stored to does not count */
    bool missed; /* something became dead after its last assignment was passed */
} Sweeper;

static void count_reads(Sweeper *sweeper, const Node *node, size_t change)
{
    if (node->op == OP_VAR || node->op == OP_BUFFER) {
        size_t *count = map_counter(sweeper->ir->arena, &sweeper->reads, node->var);
        *count += change;
        sweeper->missed |= *count == 0 && node->var->role != ROLE_VALUE;
    }
    /* A store that must stay for what its operands do keeps its buffer. */
    bool only_writes =
        node->op == OP_FREE || (node->op == OP_STORE && !node_has(node, EFFECTS_CALL));
    for (size_t i = only_writes; i < node->count; i++)
        count_reads(sweeper, node->args[i], change);
    if (node->op == OP_ASSIGN && node_has(node, EFFECTS_CALL))
        *map_counter(sweeper->ir->arena, &sweeper->reads, node->var) += change;
}

typedef struct Sweep {
    Sweeper *sweeper;
    Map dead; /* the `var`s and buffers that had no reads when this sweep began */
} Sweep;

static bool is_unread(const Sweeper *sweeper, const Var *var)
{
    return map_count(&sweeper->reads, var) == 0;
}

static bool find_dead(void *context, const Node *node)
{
    Sweep *sweep = context;
    if ((node->op == OP_LET || node->op == OP_ALLOC) && is_unread(sweep->sweeper, node->var) &&
        !node_has(node, EFFECTS_CALL))
        map_put(sweep->sweeper->ir->arena, &sweep->dead, node->var, node);
    return type_is_void(node->type);
}

/* Any other `alloc` checks its dimensions, and later checks may have been proved by that. */
static bool has_valid_shape(const Node *alloc)
{
    int64_t extent;
    EACH_OPERAND(dimension, alloc)
        if (!node_is_int(*dimension, &extent) || extent < 0)
            return false;
    return true;
}

static bool is_dead(const Sweep *sweep, const Node *statement)
{
    Module *ir = sweep->sweeper->ir;
    switch (statement->op) {
    case OP_LET:
        if (statement->var->role == ROLE_VALUE)
            return is_unread(sweep->sweeper, statement->var) && !node_has(statement, EFFECTS_CALL);
        /* fall through */
    case OP_ASSIGN:
        return map_get(&sweep->dead, statement->var);
    case OP_ALLOC:
        return map_get(&sweep->dead, statement->var) && has_valid_shape(statement);
    case OP_STORE:
    case OP_FREE:
        return map_get(&sweep->dead, statement->args[0]->var);
    case OP_IF:
        return statement->args[1]->count + statement->args[2]->count == 0 &&
               !node_has(statement, EFFECTS_CALL);
    case OP_FOR:
        return statement->args[1]->count == 0 && !node_has(statement, EFFECTS_CALL) &&
               !range_check_step(ir, statement->args[0]);
    default:
        return false;
    }
}

/* Goes backward, so that a chain of unused values falls in one sweep. */
static const Node *sweep_node(Sweep *sweep, const Node *node)
{
    Module *ir = sweep->sweeper->ir;
    if (node->op != OP_BLOCK) {
        for (size_t i = node->count; i-- > 0;)
            if (node->args[i]->op == OP_BLOCK)
                node = ir_with_arg(ir, node, i, sweep_node(sweep, node->args[i]));
        return node;
    }
    size_t reached = 1;
    while (reached < node->count && !statement_always_jumps(node->args[reached - 1]))
        reached++;
    const Node **kept = ARENA_NEW(ir->arena, const Node *, node->count);
    bool changed = false;
    for (size_t i = node->count; i-- > 0;) {
        kept[i] = i < reached ? sweep_node(sweep, node->args[i]) : node->args[i];
        if (i >= reached || is_dead(sweep, kept[i])) {
            count_reads(sweep->sweeper, kept[i], (size_t)-1);
            kept[i] = NULL;
        }
        changed |= kept[i] != node->args[i];
    }
    return changed ? ir_block(ir, node->count, kept) : node;
}

static const Node *run_dce(const PassRun *run, const Function *function)
{
    enum {
        SWEEPS = 4
    };
    Sweeper sweeper = {.ir = run->ir};
    const Node *body = function->body;
    count_reads(&sweeper, body, 1);
    for (int i = 0; i < SWEEPS && (i == 0 || sweeper.missed); i++) {
        Sweep sweep = {.sweeper = &sweeper};
        sweeper.missed = false;
        walk(body, find_dead, &sweep);
        body = sweep_node(&sweep, body);
    }
    return body;
}

const Pass pass_dce = {
    .name = "dce",
    .summary = "remove what is never read or never reached",
    .run = run_dce,
};
