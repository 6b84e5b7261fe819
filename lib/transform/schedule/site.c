/* Finds places in the body that is being scheduled, and replaces what stands there. */
#include "transform/schedule/focus.h"

typedef bool (*Matches)(const void *context, const Node *node);

static bool declares(const void *var, const Node *node)
{
    return node->op == OP_FOR ? loop_var(node) == var : node->op == OP_ALLOC && node->var == var;
}

static bool may_declare(const Var *var, const Node *node)
{
    return var_is_buffer(var) ? type_is_void(node->type) : node_has(node, EFFECT_LOOPS);
}

/* The way is written down on the return, so a search that fails costs only the walk. */
static bool descend(Arena *arena, Site *site, const Node *node, size_t depth, Matches matches,
                    const void *context)
{
    if (matches(context, node)) {
        site->node = node;
        for (; depth > 0; depth--) {
            VEC_PUSH(arena, &site->around, NULL);
            VEC_PUSH(arena, &site->positions, 0);
        }
        return true;
    }
    for (size_t i = 0; i < node->count; i++) {
        bool is_hopeless = matches == declares && !may_declare(context, node->args[i]);
        if (!is_hopeless && descend(arena, site, node->args[i], depth + 1, matches, context)) {
            site->around.items[depth] = node;
            site->positions.items[depth] = i;
            return true;
        }
    }
    return false;
}

static void learn_the_way(const Scheduler *scheduler, Site *site)
{
    site->facts = focus_facts(scheduler);
    for (size_t i = 0; i < site->around.count; i++)
        facts_enter(site->facts, site->around.items[i], site->positions.items[i]);
}

Site site_where(const Scheduler *scheduler, Matches matches, const void *context)
{
    Site site = {0};
    if (descend(scheduler->ir->arena, &site, scheduler->body, 0, matches, context))
        learn_the_way(scheduler, &site);
    return site;
}

Site site_of(const Scheduler *scheduler, const Var *var)
{
    return site_where(scheduler, declares, var);
}

static bool is_wanted_load(const void *context, const Node *node)
{
    Operand *load = (Operand *)context;
    return node->op == OP_LOAD && node->args[0]->var == load->var && --load->number <= 0;
}

Site site_of_load(const Scheduler *scheduler, Operand load)
{
    return site_where(scheduler, is_wanted_load, &load);
}

Site site_around(const Scheduler *scheduler, const Site *site, size_t depth)
{
    Site outer = *site;
    outer.node = site->around.items[depth];
    outer.around.count = outer.positions.count = depth;
    learn_the_way(scheduler, &outer);
    return outer;
}

void replace_site(Scheduler *scheduler, const Site *site, const Node *replacement)
{
    Module *ir = scheduler->ir;
    for (size_t i = site->around.count; i-- > 0;) {
        const Node *parent = site->around.items[i];
        size_t position = site->positions.items[i];
        if (parent->op != OP_BLOCK) {
            replacement = ir_with_arg(ir, parent, position, replacement);
            continue;
        }
        const Node **statements =
            arena_copy(ir->arena, parent->args, parent->count, sizeof(Node *));
        statements[position] = replacement;
        replacement = ir_block(ir, parent->count, statements);
    }
    scheduler->body = replacement;
}
