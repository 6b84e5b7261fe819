/* Finds the rows and the columns of a product, and the values that each can share. */
#include "transform/offload/product.h"

#include "analysis/safety.h"

typedef struct Census {
    const Band *band;
    uint64_t moved[MAX_BAND]; /* by each loop: a bit for each load of the updates */
    unsigned loads;
} Census;

static bool count_load(void *context, const Node *node)
{
    Census *census = context;
    if (node->op != OP_LOAD)
        return true;
    for (size_t level = 0; level < census->band->depth; level++)
        if (node_uses(node, band_range(census->band, level)->var))
            census->moved[level] |= (uint64_t)1 << census->loads % 64;
    census->loads++;
    return false;
}

static bool are_apart(const Census *census, size_t a, size_t b)
{
    return census->moved[a] && census->moved[b] && !(census->moved[a] & census->moved[b]);
}

/* Neighbouring members have neighbouring columns, so those should walk along the result. */
static bool sort_loops(const Offloader *offloader, const Band *band, Product *product)
{
    Census census = {.band = band};
    for (size_t i = 0; i < product->total_count; i++)
        walk(product->totals[i].update, count_load, &census);
    size_t column = MAX_BAND;
    Gait best = GAIT_STILL;
    for (size_t level = 0; level < band->depth; level++) {
        Gait gait = closest_gait(offloader, product->epilogue, OP_STORE, band_range(band, level));
        for (size_t row = 0; row < band->depth; row++) {
            if (are_apart(&census, row, level) && gait >= best) {
                best = gait;
                column = level;
            }
        }
    }
    if (column == MAX_BAND)
        return false;
    for (size_t level = 0; level < band->depth; level++) {
        Axis *axis = census.moved[level] == census.moved[column] ? &product->sides[COLUMNS]
                     : are_apart(&census, level, column)         ? &product->sides[ROWS]
                                                                 : &product->batch;
        if (level != column)
            axis_add(offloader, axis, band_range(band, level));
    }
    axis_add(offloader, &product->sides[COLUMNS], band_range(band, column));
    return true;
}

typedef struct Splitter {
    const Offloader *offloader;
    Product *product;
    Map totals;
    Changes changes;
    bool has_failed;
} Splitter;

static bool suits_side(const Splitter *splitter, const Node *node, unsigned side)
{
    return !node_uses_any(node, &splitter->totals) &&
           !node_uses_any(node, &splitter->product->sides[1 - side].vars);
}

/* The conditions among the guard's that one side can tell by itself. */
static const Node *own_guard(const Splitter *splitter, const Node *guard, unsigned side)
{
    Module *ir = splitter->offloader->ir;
    if (suits_side(splitter, guard, side))
        return guard;
    return guard->op == OP_AND ? logic_and(ir, own_guard(splitter, guard->args[0], side),
                                           own_guard(splitter, guard->args[1], side))
                               : ir_bool(ir, true);
}

/* The value, made safe to evaluate for every row or column and step; NULL if it cannot be. */
static const Node *make_eager(const Splitter *splitter, const Node *value, const Node *guard,
                              unsigned side)
{
    const Offloader *offloader = splitter->offloader;
    if (!node_has(value, EFFECTS_GUARDED))
        return value;
    value = guard_value(offloader->ir, own_guard(splitter, guard, side), value);
    bool is_safe = suits_side(splitter, guard, side) ||
                   (!node_uses_any(value, &splitter->changes.changed) &&
                    prove_safe(offloader->facts, &offloader->shapes, value));
    return is_safe ? value : NULL;
}

static const Node *name_factor(Splitter *splitter, const Node *value, unsigned side)
{
    Module *ir = splitter->offloader->ir;
    Product *product = splitter->product;
    for (size_t i = 0; i < product->factor_count; i++)
        if (node_equal(product->factors[i].value, value))
            return ir_ref(ir, product->factors[i].name);
    if (product->factor_count == MAX_FACTORS)
        return NULL;
    const Var *name = ir_var(ir, side == ROWS ? "row" : "column", value->type, ROLE_VALUE);
    product->factors[product->factor_count++] = (Factor){name, value, side};
    return ir_ref(ir, name);
}

/* Each factor is as large as it can be, so a prologue runs once for the whole tile. */
static const Node *split(void *context, const Node *node, const Node *guard)
{
    Splitter *splitter = context;
    bool suits[] = {suits_side(splitter, node, ROWS), suits_side(splitter, node, COLUMNS)};
    if (suits[ROWS] && suits[COLUMNS] && !node_has(node, EFFECTS_GUARDED) &&
        !node_uses_any(node, &splitter->product->steps.vars))
        return node;
    if (suits[ROWS] || suits[COLUMNS]) {
        unsigned side = suits[ROWS] ? ROWS : COLUMNS;
        const Node *value = make_eager(splitter, node, guard, side);
        const Node *name = value ? name_factor(splitter, value, side) : NULL;
        splitter->has_failed |= !name;
        return name ? name : node;
    }
    splitter->has_failed |= node->op == OP_LOAD || node->op == OP_CHECKED;
    return rewrite_guarded(splitter->offloader->ir, node, guard, split, splitter);
}

bool find_factors(const Offloader *offloader, const Band *band, Product *product)
{
    Module *ir = offloader->ir;
    if (!sort_loops(offloader, band, product))
        return false;
    Splitter splitter = {offloader, product, .changes = collect_changes(ir->arena, band->body)};
    for (size_t i = 0; i < product->total_count; i++)
        map_put(ir->arena, &splitter.totals, product->totals[i].name, product);
    FactsMark mark = enter_band(offloader, band);
    for (size_t level = 0; level < product->steps.depth; level++)
        facts_learn(offloader->facts, product->steps.ranges[level]);
    for (size_t i = 0; i < product->total_count; i++)
        product->totals[i].update = split(&splitter, product->totals[i].update, ir_bool(ir, true));
    facts_forget(offloader->facts, mark);
    return !splitter.has_failed;
}
