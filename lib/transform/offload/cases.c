/* The host works out a launch's range, a product's steps and a device buffer's shape, whatever
 * conditions stand around the loops and the `alloc`s that they come from. One of those may be all
 * that keeps a size from being huge, as in `if w <= n { for j in 0..w`, so it must be tested first.
 */
#include "transform/offload/offload.h"

#include "analysis/prove.h"

typedef struct Search {
    const Offloader *offloader;
    Map declared;
    const Node *test;
    Map scalars; /* that the test is about */
} Search;

static bool is_decided(Facts *facts, const Node *test)
{
    return prove_condition(facts, test, true) || prove_condition(facts, test, false);
}

/* A test that passes whenever a range runs, such as `w > 0`, sets it no limit. */
static bool is_limited(const void *context, const Node *node)
{
    const Search *search = context;
    if ((node->op != OP_RANGE && node->op != OP_ALLOC) || !node_uses_any(node, &search->scalars))
        return false;
    Facts *facts = search->offloader->facts;
    FactsMark mark = facts_mark(facts);
    if (node->op == OP_RANGE)
        facts_assume(facts, range_runs(facts->ir, node), true);
    bool is_free = is_decided(facts, search->test);
    facts_forget(facts, mark);
    return !is_free;
}

/* A buffer's own size needs no limit. */
static Map scalars_in(const Offloader *offloader, const Node *test)
{
    Module *ir = offloader->ir;
    Map scalars = {0};
    NodeList used = collect_free_variables(ir, test);
    VEC_EACH(name, &used) {
        bool is_size = false;
        VEC_EACH(size, &offloader->host->sizes)
            is_size |= *size == (*name)->var;
        if (!is_size)
            map_put(ir->arena, &scalars, (*name)->var, *name);
    }
    return scalars;
}

/* The condition, or a part of it, that the host can tell and that limits a size in `guarded`. */
static const Node *find_in_condition(Search *search, const Node *condition, const Node *guarded)
{
    if (node_is_pure(condition) && !node_uses_any(condition, &search->declared)) {
        search->test = condition;
        search->scalars = scalars_in(search->offloader, condition);
        return node_find(guarded, is_limited, search) ? condition : NULL;
    }
    if (condition->op != OP_AND && condition->op != OP_OR)
        return NULL;
    const Node *found = find_in_condition(search, condition->args[0], guarded);
    return found ? found : find_in_condition(search, condition->args[1], guarded);
}

static const Node *find_in_statements(Search *search, const Node *code)
{
    const Node *found = NULL;
    for (size_t i = 0; i < code->count && !found; i++) {
        const Node *part = code->args[i];
        if (part->op == OP_IF && !node_is_vector_if(part))
            found = find_in_condition(search, part->args[0],
                                      node_has(part, EFFECTS_JUMP) ? code : part);
        if (!found && type_is_void(part->type))
            found = find_in_statements(search, part);
    }
    return found;
}

const Node *find_size_test(const Offloader *offloader, const Node *loop)
{
    Search search = {.offloader = offloader};
    collect_declarations(offloader->ir->arena, loop, &search.declared);
    return find_in_statements(&search, loop);
}
