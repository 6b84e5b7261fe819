#include "analysis/accumulation.h"

#include "analysis/prove.h"
#include "ir/print.h"

/* Each pair of accesses may take a proof. */
enum {
    MAX_PAIRS = 1 << 14
};

/* For any access. Subscripts with a call need not give one element twice. */
static const Node *find_running_element(Module *ir, const Node *store, Op *combiner)
{
    const Node *load = store->op == OP_STORE ? find_accumulating_load(ir, store, combiner) : NULL;
    return load && !node_has(load, EFFECTS_CALL) ? load : NULL;
}

static bool moves_with(const Node *value, const Path *path, const Var *var, Map *seen, Arena *arena)
{
    if (node_uses(value, var))
        return true;
    for (; path; path = path->outer) {
        const Node *let = path->node;
        if (path->is_condition || let->op != OP_LET || map_get(seen, let) ||
            !node_uses(value, let->var))
            continue;
        map_put(arena, seen, let, let);
        if (moves_with(let->args[0], path->outer, var, seen, arena))
            return true;
    }
    return false;
}

static const char *object_to_write(Module *ir, const Access *write, const Var *var)
{
    Op combiner;
    const char *element = describe_access(ir->arena, write->node, write->buffer);
    for (unsigned d = 0; write->subscripts && d < write->buffer->rank; d++)
        if (moves_with(write->subscripts[d], write->path, var, &(Map){0}, ir->arena))
            return arena_printf(ir->arena,
                                "%s is written here, and is another element for each '%s'", element,
                                var->name);
    if (!find_running_element(ir, write->node, &combiner))
        return arena_printf(ir->arena, "%s is written here, but not accumulated into", element);
    return NULL;
}

static bool are_apart(Facts *facts, const Access *a, const Access *b)
{
    FactsMark mark = facts_mark(facts);
    facts_follow(facts, a->path);
    facts_follow(facts, b->path);
    bool apart = false;
    for (unsigned d = 0; b->subscripts && d < a->buffer->rank && !apart; d++)
        apart = !node_has(a->subscripts[d], EFFECTS_VARY) &&
                !node_has(b->subscripts[d], EFFECTS_VARY) &&
                prove_comparison(facts, OP_NE, a->subscripts[d], b->subscripts[d]);
    facts_forget(facts, mark);
    return apart;
}

/* The accesses to the buffer, but for the load that each accumulation has. */
static AccessList collect_visible(Module *ir, const Node *loop, const Var *buffer)
{
    AccessList all = collect_accesses(ir->arena, loop);
    Map running = {0};
    Op combiner;
    VEC_EACH(access, &all) {
        const Node *load = find_running_element(ir, access->node, &combiner);
        if (load)
            ++*map_counter(ir->arena, &running, load);
    }
    AccessList visible = {0};
    VEC_EACH(access, &all) {
        if (map_count(&running, access->node) > 0)
            --*map_counter(ir->arena, &running, access->node);
        else if (access->buffer == buffer)
            VEC_PUSH(ir->arena, &visible, *access);
    }
    return visible;
}

static bool combine_alike(Module *ir, const Node *store, const Node *other)
{
    Op first;
    Op second;
    return find_running_element(ir, store, &first) && find_running_element(ir, other, &second) &&
           first == second;
}

Objection object_to_accumulation(Facts *facts, const Node *loop, const Var *buffer)
{
    Module *ir = facts->ir;
    AccessList accesses = collect_visible(ir, loop, buffer);
    VEC_EACH(write, &accesses) {
        const char *reason = write->writes ? object_to_write(ir, write, loop->args[0]->var) : NULL;
        if (reason)
            return (Objection){reason, write->node, NULL};
    }
    /* A copy has variables of its own, so it stands for any other iteration. */
    AccessList others = collect_visible(ir, ir_clone(ir, loop, &(Map){0}), buffer);
    size_t pairs = 0;
    VEC_EACH(write, &accesses) {
        VEC_EACH(other, &others) {
            if (!write->writes || combine_alike(ir, write->node, other->node) ||
                (++pairs <= MAX_PAIRS && are_apart(facts, write, other)))
                continue;
            const char *reason =
                arena_printf(ir->arena,
                             other->writes ? "%s is combined in another way here"
                                           : "%s is read here, and may be the running value",
                             describe_access(ir->arena, other->node, other->buffer));
            return (Objection){reason, other->node, write->node};
        }
    }
    return (Objection){0};
}

void explain_objection(Diagnostics *diagnostics, const Objection *objection)
{
    if (objection->store)
        diagnose(diagnostics, SEVERITY_NOTE, objection->store->span, "%s is accumulated here",
                 print_expression(diagnostics->arena, objection->store));
    diagnose(diagnostics, SEVERITY_NOTE, objection->culprit->span, "%s", objection->reason);
}
