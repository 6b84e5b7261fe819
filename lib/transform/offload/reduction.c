/* Reads an iteration as totals, each with a formula for its start and one for a step. */
#include "transform/offload/product.h"

#include "analysis/safety.h"

enum {
    LARGEST_FORMULA = 400 /* nodes */
};

/* How many of the block's statements it takes to include all that have loops. */
static size_t count_to_last_loop(const Node *block)
{
    size_t count = block->count;
    while (count > 0 && !node_has(block->args[count - 1], EFFECT_LOOPS))
        count--;
    return count;
}

/* Whether every iteration can run the code, unnoticed. */
static bool is_harmless(const Offloader *offloader, const Band *band, const Node *code)
{
    Arena *arena = offloader->ir->arena;
    Changes outer = collect_changes(arena, band->body);
    NodeList used = collect_free_variables(offloader->ir, code);
    VEC_EACH(name, &used)
        if (map_get(&outer.changed, (*name)->var))
            return false;
    FactsMark mark = enter_band(offloader, band);
    bool is_safe = prove_safe(offloader->facts, &offloader->shapes, code);
    facts_forget(offloader->facts, mark);
    return is_safe;
}

/* A tile is computed whole. So a sum that only some iterations want, as under a causal mask, moves
 * ahead of its condition. */
static const Node *lift_loops(const Offloader *offloader, const Band *band)
{
    Module *ir = offloader->ir;
    NodeList out = {0};
    EACH_OPERAND(at, band->body) {
        const Node *statement = *at;
        for (size_t arm = 1; statement->op == OP_IF && arm <= 2; arm++) {
            const Node *block = statement->args[arm];
            size_t count = count_to_last_loop(block);
            const Node *lifted = ir_block(ir, count, block->args);
            if (count == 0 || !is_harmless(offloader, band, lifted))
                continue;
            ir_emit(ir, &out, lifted);
            statement = ir_with_arg(ir, statement, arm,
                                    ir_block(ir, block->count - count, block->args + count));
        }
        ir_emit(ir, &out, statement);
    }
    return ir_block_of(ir, &out);
}

typedef struct Holder {
    Module *ir;
    const Node *element; /* its load */
    const Var *var;
} Holder;

static const Node *hold_access(void *context, const Node *node)
{
    const Holder *holder = context;
    Module *ir = holder->ir;
    if (node->op == OP_STORE && node_equal(ir_element(ir, node), holder->element))
        return ir_assign(ir, holder->var, node_last(node));
    return node_equal(node, holder->element) ? ir_ref(ir, holder->var) : node;
}

/* Whether the block stores to the buffer, given that each of its loops runs. */
static bool surely_stores(const Node *block, const Var *buffer)
{
    EACH_OPERAND(at, block)
        if ((*at)->op == OP_FOR ? surely_stores((*at)->args[1], buffer)
                                : (*at)->op == OP_STORE && (*at)->args[0]->var == buffer)
            return true;
    return false;
}

static bool begins_by_storing(const Node *body, const Var *buffer)
{
    EACH_OPERAND(at, body)
        if (node_uses(*at, buffer))
            return (*at)->op == OP_STORE && !node_uses(node_last(*at), buffer);
    return false;
}

/* The body with the store's element in a `var`; NULL unless it is all that it has of the buffer. */
static const Node *hold_element(Module *ir, const Node *body, const Node *store)
{
    const Var *buffer = store->args[0]->var;
    Changes changes = collect_changes(ir->arena, body);
    for (unsigned d = 1; d <= buffer->rank; d++)
        if (!is_invariant(&changes, store->args[d]))
            return NULL;
    ir->span = store->span;
    NodeList out = {0};
    Holder holder = {.ir = ir, .element = ir_element(ir, store)};
    holder.var = ir_mutable(ir, &out, "held",
                            begins_by_storing(body, buffer) ? ir_const(ir, buffer->type, 0)
                                                            : holder.element);
    const Node *held = rewrite_upward(ir, body, hold_access, &holder);
    if (node_uses(held, buffer) || !surely_stores(body, buffer))
        return NULL;
    ir_emit(ir, &out, held);
    ir_emit(ir, &out, ir_with_arg(ir, store, store->count - 1, ir_ref(ir, holder.var)));
    return ir_block_of(ir, &out);
}

static bool is_storing_loop(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && node_has(node, EFFECT_STORES);
}

static const Node *hold_elements(Module *ir, const Node *body)
{
    for (size_t count = 0; body && count <= MAX_TOTALS; count++) {
        const Node *loop = node_find(body, is_storing_loop, NULL);
        if (!loop)
            return body;
        body = hold_element(ir, body, node_find_op(loop, OP_STORE));
    }
    return NULL;
}

/* Runs the code on formulas, in place of values. */
typedef struct Reader {
    const Offloader *offloader;
    Product *product;
    Map formulas;  /* of the variables */
    Map unknown;   /* the band's variables, and the names of totals: no range may use them */
    Map totals;    /* their names */
    size_t levels; /* of the current nest, so far */
    bool has_nest;
} Reader;

static const Node *formula_of(Reader *reader, const Node *value)
{
    return ir_clone(reader->offloader->ir, value, &reader->formulas);
}

static bool read_definition(Reader *reader, const Node *statement, const Node *guard)
{
    Module *ir = reader->offloader->ir;
    const Node *formula = formula_of(reader, statement->args[0]);
    if (statement->op == OP_ASSIGN && !node_is(guard, true))
        formula =
            ir_ternary(ir, OP_CHOOSE, guard, formula, map_get(&reader->formulas, statement->var));
    map_put(ir->arena, &reader->formulas, statement->var, formula);
    return formula->size <= LARGEST_FORMULA;
}

/* Nests side by side must have the same ranges, and then run as one. */
static bool read_range(Reader *reader, const Node *range)
{
    Module *ir = reader->offloader->ir;
    Axis *steps = &reader->product->steps;
    for (size_t i = 0; i < range->count; i++)
        range = ir_with_arg(ir, range, i, formula_of(reader, range->args[i]));
    if (!node_is_pure(range) || node_uses_any(range, &reader->unknown) ||
        node_uses_any(range, &steps->vars) || range_check_step(ir, range) ||
        reader->levels == (reader->has_nest ? steps->depth : MAX_BAND))
        return false;
    if (!reader->has_nest)
        axis_add(reader->offloader, steps, range);
    const Node *known = steps->ranges[reader->levels++];
    map_put(ir->arena, &reader->formulas, range->var, ir_ref(ir, known->var));
    return node_equal(known, ir_with_args(ir, known, range->count, range->args));
}

static bool read_statement(Reader *reader, const Node *statement, const Node *guard);

/* Only `let`s may stand around an inner loop, and they must not see the running values. */
static bool read_block(Reader *reader, const Node *block, const Node *guard)
{
    bool has_loop = node_has(block, EFFECT_LOOPS);
    EACH_OPERAND(at, block) {
        const Node *statement = *at;
        bool is_around = has_loop && at != &block->args[block->count - 1];
        if ((is_around && (statement->op != OP_LET || statement->var->role != ROLE_VALUE)) ||
            !read_statement(reader, statement, guard) ||
            (is_around &&
             node_uses_any(map_get(&reader->formulas, statement->var), &reader->totals)))
            return false;
    }
    return true;
}

static bool read_statement(Reader *reader, const Node *statement, const Node *guard)
{
    Module *ir = reader->offloader->ir;
    if (statement->op == OP_LET || statement->op == OP_ASSIGN)
        return read_definition(reader, statement, guard);
    if (statement->op == OP_FOR)
        return read_range(reader, statement->args[0]) &&
               read_block(reader, statement->args[1], guard);
    if (statement->op != OP_IF)
        return false;
    const Node *condition = formula_of(reader, statement->args[0]);
    if (node_has(statement, EFFECT_LOOPS) &&
        (statement->args[2]->count > 0 || node_uses_any(condition, &reader->totals)))
        return false;
    return read_block(reader, statement->args[1], logic_and(ir, guard, condition)) &&
           read_block(reader, statement->args[2], logic_and(ir, guard, logic_not(ir, condition)));
}

/* Each `var` that the nest changes becomes a total, and in the epilogue is given its result. */
static bool read_nest(Reader *reader, const Node *nest, NodeList *epilogue)
{
    Module *ir = reader->offloader->ir;
    Product *product = reader->product;
    Changes changes = collect_changes(ir->arena, nest);
    NodeList used = collect_free_variables(ir, nest);
    Map earlier = {0};
    size_t first = product->total_count;
    for (size_t i = 0; i < first; i++)
        map_put(ir->arena, &earlier, product->totals[i].name, nest);
    const Var *vars[MAX_TOTALS] = {0};
    VEC_EACH(name, &used) {
        const Var *var = (*name)->var;
        if (!map_get(&changes.changed, var))
            continue;
        if (product->total_count == MAX_TOTALS)
            return false;
        vars[product->total_count] = var;
        Total *total = &product->totals[product->total_count++];
        total->name = ir_var(ir, var->name, var->type, ROLE_VALUE);
        total->start = map_get(&reader->formulas, var);
        map_put(ir->arena, &reader->formulas, var, ir_ref(ir, total->name));
        map_put(ir->arena, &reader->totals, total->name, var);
        map_put(ir->arena, &reader->unknown, total->name, var);
    }
    reader->levels = 0;
    if (!read_statement(reader, nest, ir_bool(ir, true)) || reader->levels != product->steps.depth)
        return false;
    reader->has_nest = true;
    for (size_t i = first; i < product->total_count; i++) {
        Total *total = &product->totals[i];
        total->update = map_get(&reader->formulas, vars[i]);
        if (node_uses_any(total->start, &earlier) || node_uses_any(total->update, &earlier))
            return false;
        map_put(ir->arena, &reader->formulas, vars[i], ir_ref(ir, total->name));
        ir_emit(ir, epilogue, ir_assign(ir, vars[i], ir_ref(ir, total->name)));
    }
    return true;
}

/* Nothing is stored before the last nest ends, so the epilogue can repeat what came before. */
bool read_reduction(const Offloader *offloader, const Band *band, Product *product)
{
    Module *ir = offloader->ir;
    const Node *body = hold_elements(ir, lift_loops(offloader, band));
    if (!body)
        return false;
    Reader reader = {.offloader = offloader, .product = product};
    for (size_t level = 0; level < band->depth; level++)
        collect_declarations(ir->arena, band_range(band, level), &reader.unknown);
    size_t end = count_to_last_loop(body);
    NodeList epilogue = {0};
    for (size_t i = 0; i < body->count; i++) {
        const Node *statement = body->args[i];
        if (node_has(statement, EFFECT_LOOPS)) {
            if (!read_nest(&reader, statement, &epilogue))
                return false;
            continue;
        }
        if (i < end && !read_statement(&reader, statement, ir_bool(ir, true)))
            return false;
        ir_emit(ir, &epilogue, statement);
    }
    product->epilogue = ir_block_of(ir, &epilogue);
    return product->total_count > 0 && node_has(product->epilogue, EFFECT_STORES);
}
