/* inline(Buffer): the formula for a temporary's elements takes the place of its loads. */
#include "transform/schedule/temporary.h"

#include "ir/arith.h"
#include "transform/schedule/obstacle.h"
#include "transform/simplify.h"

enum {
    DEEPEST_IN_PLACE = 24, /* a deeper formula gets a name, so that chains stay shallow */
    SMALL_SUBSCRIPT = 7    /* nodes */
};

typedef struct Inliner {
    Scheduler *scheduler;
    Temporary temporary;
    const Node *store;   /* any of them: all have the same subscripts */
    const Node *formula; /* in terms of the ranges' variables */
    NodeList ranges;
    const Node *range_of[MAX_RANK]; /* the one that runs along each dimension, or NULL */
    Poly offsets[MAX_RANK];         /* the subscript less that variable, or plus it if it falls */
    bool falls[MAX_RANK];
    size_t loads;
    NodeList *before; /* takes what goes before the statement; NULL where evaluation is lazy */
    NodeList named;   /* the loads whose values have names that are in scope */
    Map names;
    bool has_failed;
} Inliner;

static bool has_same_element(const Node *store, const Node *other)
{
    for (size_t i = 0; i + 1 < store->count; i++)
        if (!node_equal(store->args[i], other->args[i]))
            return false;
    return true;
}

/* The value that the statement stores, or NULL if it is more than loops, `let`s and choices. */
static const Node *read_formula(Inliner *inliner, const Node *statement, bool is_chosen)
{
    Module *ir = inliner->scheduler->ir;
    if (statement->op == OP_STORE) {
        bool fits = accesses(statement, inliner->temporary.buffer) &&
                    (!inliner->store || has_same_element(statement, inliner->store));
        inliner->store = statement;
        return fits ? node_last(statement) : NULL;
    }
    if (statement->op == OP_FOR && !is_chosen && node_is(statement->args[0]->args[2], 1)) {
        VEC_PUSH(ir->arena, &inliner->ranges, statement->args[0]);
        return read_formula(inliner, statement->args[1], false);
    }
    if (statement->op == OP_IF && !type_is_vector(statement->args[0]->type)) {
        const Node *then = read_formula(inliner, statement->args[1], true);
        const Node *otherwise = read_formula(inliner, statement->args[2], true);
        return then && otherwise ? ir_ternary(ir, OP_CHOOSE, statement->args[0], then, otherwise)
                                 : NULL;
    }
    if (statement->op != OP_BLOCK || statement->count == 0)
        return NULL;
    NodeList lets = {0};
    for (const Node *const *at = statement->args; at + 1 < statement->args + statement->count;
         at++) {
        if ((*at)->op != OP_LET || (*at)->var->role != ROLE_VALUE)
            return NULL;
        facts_learn(inliner->temporary.home.facts, *at);
        ir_emit(ir, &lets, *at);
    }
    const Node *value = read_formula(inliner, node_last(statement), is_chosen);
    return value ? ir_after_lets(ir, &lets, value) : NULL;
}

/* Gives each loop a dimension of its own, so that an element says which iteration wrote it. */
static bool match_dimensions(Inliner *inliner, const Node *writer)
{
    Facts *facts = inliner->temporary.home.facts;
    Map inner = {0};
    collect_declarations(facts->ir->arena, writer, &inner);
    Map matched = {0};
    size_t count = 0;
    for (unsigned d = 0; d < inliner->temporary.buffer->rank; d++) {
        Poly *offset = &inliner->offsets[d];
        *offset = facts_poly(facts, inliner->store->args[d + 1]);
        VEC_EACH(range, &inliner->ranges) {
            Poly slope;
            Poly rest;
            poly_split(offset, ir_ref(facts->ir, (*range)->var), &slope, &rest);
            if (!slope.valid || slope.count || (slope.constant != 1 && slope.constant != -1) ||
                inliner->range_of[d] || map_get(&matched, *range))
                continue;
            map_put(facts->ir->arena, &matched, *range, *range);
            count++;
            inliner->range_of[d] = *range;
            inliner->falls[d] = slope.constant < 0;
            *offset = rest;
        }
        if (!offset->valid || poly_uses_any(offset, &inner) || poly_has(offset, ~0U))
            return false;
    }
    VEC_EACH(range, &inliner->ranges)
        if (node_has(*range, EFFECTS_VARY))
            return false;
    return count == inliner->ranges.count;
}

static const Node *iteration_of(const Inliner *inliner, const Node *load, unsigned dimension)
{
    Module *ir = inliner->scheduler->ir;
    const Node *offset = poly_build(ir, &inliner->offsets[dimension]);
    const Node *subscript = load->args[dimension + 1];
    return inliner->falls[dimension] ? index_sub(ir, offset, subscript)
                                     : index_sub(ir, subscript, offset);
}

/* The formula's own loads are safe only for the elements that it was used for. */
static bool is_written(const Inliner *inliner, const Node *load)
{
    Facts *facts = inliner->temporary.home.facts;
    Module *ir = facts->ir;
    const Node *alloc = inliner->temporary.alloc;
    Map values = {0};
    for (unsigned d = 0; d < alloc->count; d++)
        if (inliner->range_of[d])
            map_put(ir->arena, &values, inliner->range_of[d]->var, iteration_of(inliner, load, d));
    for (unsigned d = 0; d < alloc->count; d++) {
        const Node *range = inliner->range_of[d];
        const Node *start = range ? ir_replace(ir, range->args[0], &values) : ir_index(ir, 0);
        const Node *end = range ? ir_replace(ir, range->args[1], &values) : ir_index(ir, 1);
        if (!lies_between(facts, iteration_of(inliner, load, d), start, end) ||
            !lies_between(facts, load->args[d + 1], ir_index(ir, 0), alloc->args[d]))
            return false;
    }
    return true;
}

static const Node *formula_for(const Inliner *inliner, const Node *load)
{
    Facts *facts = inliner->temporary.home.facts;
    Module *ir = facts->ir;
    NodeList lets = {0};
    Map values = {0};
    for (unsigned d = 0; d < load->args[0]->var->rank; d++) {
        const Node *range = inliner->range_of[d];
        if (!range)
            continue;
        const Node *value = simplify(facts, iteration_of(inliner, load, d));
        if (value->size > SMALL_SUBSCRIPT || !node_is_pure(value) || op_divides(value->op))
            value = ir_bind(ir, &lets, range->var->name, value);
        map_put(ir->arena, &values, range->var, value);
    }
    return ir_after_lets(ir, &lets, ir_clone(ir, inliner->formula, &values));
}

static const Node *replace_load(Inliner *inliner, const Node *load)
{
    Module *ir = inliner->scheduler->ir;
    const Var *buffer = inliner->temporary.buffer;
    const Node *value = node_map_get(&inliner->names, load);
    if (value || inliner->has_failed)
        return value ? value : load;
    if (!is_written(inliner, load)) {
        inliner->has_failed = true;
        refuse_step_for(inliner->scheduler, load,
                        "a load may be of an element of '%s' that is not written", buffer->name);
        return load;
    }
    value = formula_for(inliner, load);
    if (!inliner->before || inliner->loads == 1 || value->op == OP_LOAD)
        return value;
    value = ir_bind(ir, inliner->before, buffer->name, value);
    if (!any_subscript_has(load, EFFECTS_VARY)) {
        node_map_put(ir->arena, &inliner->names, load, value);
        VEC_PUSH(ir->arena, &inliner->named, load);
    }
    return value;
}

static const Node *replace_loads(void *context, const Node *node)
{
    Inliner *inliner = context;
    Module *ir = inliner->scheduler->ir;
    if (!node_has(node, EFFECT_READS_MEMORY))
        return node;
    NodeList before = {0};
    NodeList *outer = inliner->before;
    size_t named = inliner->named.count;
    bool is_simple = (node->op == OP_LET || node->op == OP_ASSIGN || node->op == OP_STORE) &&
                     !node_has(node, EFFECT_OPAQUE | EFFECT_NESTS);
    if (is_simple || type_is_void(node->type) || op_is_conditional(node->op))
        inliner->before = is_simple ? &before : NULL;
    node = rewrite_with_facts(inliner->temporary.home.facts, node, replace_loads, inliner);
    inliner->before = outer;
    while (node->op == OP_BLOCK && inliner->named.count > named)
        node_map_put(ir->arena, &inliner->names, inliner->named.items[--inliner->named.count],
                     NULL);
    if (accesses(node, inliner->temporary.buffer))
        return replace_load(inliner, node);
    return before.count ? ir_block(ir, NODES(ir_block_of(ir, &before), node)) : node;
}

static bool count_load(void *context, const Node *node)
{
    Inliner *inliner = context;
    /* A deep statement counts for more, and so its load gets a name. */
    bool is_deep = node->depth > DEEPEST_IN_PLACE && !type_is_void(node->type);
    inliner->loads += accesses(node, inliner->temporary.buffer) ||
                      (is_deep && node_uses(node, inliner->temporary.buffer));
    return node_has(node, EFFECT_READS_MEMORY);
}

static bool is_not_writer(const Temporary *temporary, const Node *loop)
{
    return node_find(loop, loads_from, temporary->buffer);
}

static bool apply_inline(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *buffer = request->operands[0].var;
    Inliner *inliner = ARENA_NEW(ir->arena, Inliner, 1);
    inliner->scheduler = scheduler;
    Temporary *temporary = &inliner->temporary;
    if (!open_temporary(scheduler, buffer, temporary))
        return false;
    narrow_home(temporary, is_not_writer);
    const Node *writer = temporary->home.node->args[temporary->first];
    const Node *readers = home_statements(temporary, temporary->first + 1, temporary->last + 1);
    const Node *rewrite = node_find(readers, stores_to, buffer);
    if (rewrite)
        return refuse_step_for(scheduler, rewrite, "'%s' is written again", buffer->name);
    if (!node_has(writer, EFFECTS_CALL | EFFECT_ASKS) && !node_find(writer, loads_from, buffer))
        inliner->formula = read_formula(inliner, writer, false);
    if (!inliner->formula || !match_dimensions(inliner, writer))
        return refuse_step_for(scheduler, writer,
                               "no single formula gives each element of '%s' from its subscripts",
                               buffer->name);
    if (node_has(writer, EFFECT_LOADS | EFFECTS_VARY)) {
        Obstacle obstacle =
            find_obstacle(temporary->home.facts, without_buffer(ir, writer, buffer), readers);
        if (obstacle.earlier)
            return refuse_obstacle(scheduler, &obstacle);
    }
    walk(readers, count_load, inliner);
    Function rewritten = {.body = replace_loads(inliner, readers)};
    if (inliner->has_failed)
        return false;
    replace_uses(scheduler, temporary, pass_sequence.run(scheduler->run, &rewritten));
    return true;
}

const Primitive primitive_inline = {"inline", "b", "inline(Buffer)", 0, apply_inline};
