/* Finds how the accesses of some loops lie in memory, and gives a `var` to each element that an
 * iteration has to itself. Such a cell can be loaded early, kept between loops, and stored once. */
#include "transform/vectorize/gpu.h"

#include "analysis/safety.h"

enum {
    ACCESS_BYTES = 16,
    MOST_TOUCHES = 96,
    LARGEST_FORMULA = 80
};

typedef struct Touch {
    const Node *access;
    const Node *base; /* NULL unless it is contiguous */
    const Node *element;
    size_t leg;
    bool moves;      /* with the counter */
    bool is_certain; /* every iteration makes it, and it cannot fail */
} Touch;

typedef struct Scan {
    Sweep *sweep;
    Changes changes;
    Map moving; /* the counter or the ids, and the `let`s that follow them */
    Poly position;
    size_t leg;
    bool is_certain;
    VEC(Touch) touches;
    Map cells; /* the `var` for each element, as it is written */
} Scan;

static const Var *buffer_of(const Touch *touch)
{
    return touch->access->args[0]->var;
}

static bool differs(const void *context, const Node *atom)
{
    const Scan *scan = context;
    return !node_is_pure(atom) || !is_invariant(&scan->changes, atom) ||
           node_uses_any(atom, &scan->moving);
}

static bool is_unnamed(const void *context, const Node *atom)
{
    const Scan *scan = context;
    return !node_is_pure(atom) || !is_invariant(&scan->changes, atom);
}

/* A `let` that may fail, as a division may, keeps its name. */
static const Poly *define_safely(const void *context, const Var *var)
{
    const Facts *facts = context;
    Poly value = facts_poly(facts, ir_ref(facts->ir, var));
    return value.valid && !poly_has(&value, EFFECT_FAILS)
               ? arena_copy(facts->ir->arena, &value, 1, sizeof value)
               : NULL;
}

/* Sets the base and the element, if the access follows the counter from element to element. */
static void locate(const Scan *scan, Touch *touch)
{
    const Sweep *sweep = scan->sweep;
    Module *ir = sweep->run->ir;
    const Node *shape = map_get(sweep->shapes, buffer_of(touch));
    const Node *subscripts[MAX_RANK];
    Poly base = poly_scale(&scan->position, -1);
    for (unsigned d = 0; d < shape->var->rank; d++) {
        const Node *written = touch->access->args[d + 1];
        Poly subscript = poly_of(written, define_safely, sweep->facts);
        bool must_stay = sweep->id_count == 0 && d + 1 < shape->var->rank;
        if (!subscript.valid || poly_find(&subscript, must_stay ? differs : is_unnamed, scan))
            return;
        subscripts[d] = poly_build(ir, &subscript);
        /* An offset does not show a subscript that leaves its dimension. */
        touch->is_certain &=
            node_is_pure(written) &&
            (sweep->id_count == 0 || d == 0 || prove_inside(sweep->facts, written, shape->args[d]));
        Poly stride = facts_poly(sweep->facts, ir_stride(ir, shape, d));
        /* A vector's subscripts rise, where a stride of -1 would need them to fall. */
        if (sweep->id_count == 0 && !must_stay && !node_is(ir_stride(ir, shape, d), 1))
            return;
        subscript = poly_mul(&subscript, &stride);
        base = poly_add(&base, 1, &subscript);
    }
    if (!base.valid || poly_find(&base, differs, scan))
        return;
    touch->base = poly_build(ir, &base);
    touch->element = ir_load(ir, shape->var, subscripts);
}

static void scan_node(Scan *scan, const Node *node)
{
    Module *ir = scan->sweep->run->ir;
    bool was_certain = scan->is_certain;
    FactsMark mark = facts_mark(scan->sweep->facts);
    for (size_t i = 0; i < node->count; i++) {
        scan->is_certain = was_certain && (i == 0 || !op_is_conditional(node->op));
        scan_node(scan, node->args[i]);
        if (node->args[i]->op == OP_LET)
            facts_learn(scan->sweep->facts, node->args[i]);
    }
    facts_forget(scan->sweep->facts, mark);
    scan->is_certain = was_certain;
    if (node->op == OP_LET &&
        (node->var->role == ROLE_MUTABLE || node_uses_any(node->args[0], &scan->moving)))
        map_put(ir->arena, &scan->moving, node->var, node);
    if (node_is_access(node)) {
        Touch touch = {node, .leg = scan->leg, .is_certain = was_certain,
                       .moves = node_uses_any(ir_element(ir, node), &scan->moving)};
        locate(scan, &touch);
        VEC_PUSH(ir->arena, &scan->touches, touch);
    }
}

static bool is_global(const Sweep *sweep, const Touch *touch)
{
    return ((const Node *)map_get(sweep->shapes, buffer_of(touch)))->op == OP_PARAM;
}

static bool are_apart_by(const Sweep *sweep, const Node *a, const Node *b, int64_t *gap)
{
    Poly difference = facts_difference(sweep->facts, a, b);
    return poly_is_constant(&difference, gap);
}

static bool is_in_step(const Sweep *sweep, const Touch *touch)
{
    int64_t gap;
    return touch->base && is_global(sweep, touch) &&
           are_apart_by(sweep, touch->base, sweep->base, &gap) && gap % sweep->lanes == 0;
}

/* Vectors suit what changes from row to row rather than what all rows share, and then stores. */
static void choose_leader(Scan *scan)
{
    Sweep *sweep = scan->sweep;
    unsigned best = 0;
    unsigned widest = 1;
    VEC_EACH(touch, &scan->touches) {
        if (!touch->base || !is_global(sweep, touch))
            continue;
        unsigned bytes = kind_bytes(buffer_of(touch)->type.kind);
        unsigned claim = 1U + 2 * (touch->base->op != OP_CONST) + (touch->access->op == OP_STORE);
        widest = bytes > widest ? bytes : widest;
        sweep->base = claim > best ? touch->base : sweep->base;
        best = claim > best ? claim : best;
    }
    sweep->lanes = ACCESS_BYTES / widest;
}

static void find_crowded(Scan *scan)
{
    Sweep *sweep = scan->sweep;
    VEC_EACH(touch, &scan->touches) {
        for (const Touch *other = scan->touches.items; other < touch && touch->base; other++) {
            int64_t gap;
            if (other->base && buffer_of(other) == buffer_of(touch) &&
                are_apart_by(sweep, touch->base, other->base, &gap) && gap % sweep->lanes != 0)
                map_put(sweep->run->ir->arena, &sweep->crowded, buffer_of(touch), touch->access);
        }
    }
}

/* A lane of a vector that goes by element is further from its neighbours than a scalar would be. */
static const char *find_loss(const Scan *scan)
{
    const Sweep *sweep = scan->sweep;
    size_t wide = 0;
    size_t narrow = 0;
    VEC_EACH(touch, &scan->touches) {
        bool is_wide = is_in_step(sweep, touch) || (touch->base && is_global(sweep, touch) &&
                                                    !map_get(&sweep->crowded, buffer_of(touch)));
        bool scatters = touch->access->op == OP_STORE && !touch->base && is_global(sweep, touch);
        if (touch->moves && !is_wide && (sweep->is_plain || scatters))
            return "not all of its accesses are contiguous";
        wide += is_wide;
        narrow += touch->moves && !is_wide;
    }
    return narrow > 2 * wide ? "too few of its accesses can be aligned at once" : NULL;
}

static bool is_same_element(const Sweep *sweep, const Touch *a, const Touch *b)
{
    return buffer_of(a) == buffer_of(b) && b->base && node_equal(a->element, b->element) &&
           (b->is_certain || sweep->id_count == 0);
}

/* Whether nothing could tell that the element is in a `var` from its first touch to its last. */
static bool is_own(const Scan *scan, const Touch *first, const Around *around)
{
    const Var *buffer = buffer_of(first);
    if (!var_is_writable(buffer))
        return true;
    bool may_write = false;
    bool writes = false;
    VEC_EACH(touch, &scan->touches) {
        if (buffer_of(touch) != buffer)
            continue;
        if (touch < first || !is_same_element(scan->sweep, first, touch) ||
            any_subscript_has(touch->access, ~0U))
            return false;
        may_write |= touch->access->op == OP_STORE;
        writes |= touch->access->op == OP_STORE && touch->is_certain;
    }
    return may_write == writes && !node_uses(around->earlier, buffer) &&
           !node_uses(around->later, buffer);
}

static void add_cell(Scan *scan, const Touch *first, const Node *earlier)
{
    Sweep *sweep = scan->sweep;
    Module *ir = sweep->run->ir;
    const Var *buffer = buffer_of(first);
    Cell cell = {first->element,
                 first->base,
                 ir_var(ir, buffer->name, buffer->type, ROLE_MUTABLE),
                 is_in_step(sweep, first),
                 sweep->scratch && map_get(sweep->scratch, buffer),
                 .first = first->leg,
                 .unstored = MOST_LEGS};
    EACH_OPERAND(statement, earlier)
        cell.is_scratch |= (*statement)->op == OP_ALLOC && (*statement)->var == buffer;
    /* An earlier leg may load it under a condition. */
    VEC_EACH(touch, &scan->touches) {
        if (!is_same_element(sweep, first, touch))
            continue;
        node_map_put(ir->arena, &scan->cells, ir_element(ir, touch->access), cell.value);
        cell.first = touch->leg < cell.first ? touch->leg : cell.first;
        cell.last = touch->leg;
    }
    VEC_PUSH(ir->arena, &sweep->cells, cell);
}

static const Node *use_cells(void *context, const Node *node)
{
    const Scan *scan = context;
    Module *ir = scan->sweep->run->ir;
    const Var *value =
        node_is_access(node) ? node_map_get(&scan->cells, ir_element(ir, node)) : NULL;
    if (!value)
        return node;
    return node->op == OP_LOAD ? ir_ref(ir, value) : ir_assign(ir, value, node_last(node));
}

/* What all rows share stays in the caches, and is not worth registers. */
static void find_cells(Scan *scan, const Around *around)
{
    Sweep *sweep = scan->sweep;
    Module *ir = sweep->run->ir;
    VEC_EACH(touch, &scan->touches) {
        if (!touch->base || !touch->is_certain ||
            node_map_get(&scan->cells, ir_element(ir, touch->access)))
            continue;
        bool is_worthy = is_in_step(sweep, touch) || touch->base->op != OP_CONST ||
                         var_is_writable(buffer_of(touch));
        if (is_worthy && (sweep->id_count == 0 || is_in_step(sweep, touch)) &&
            is_own(scan, touch, around))
            add_cell(scan, touch, around->earlier);
    }
    for (Leg *leg = sweep->legs; leg < sweep->legs + sweep->count; leg++)
        leg->body = leg->passing = rewrite_upward(ir, leg->body, use_cells, scan);
}

static bool assigns(const void *var, const Node *node)
{
    return node->op == OP_ASSIGN && node->var == var;
}

bool cell_is_written(const Cell *cell, const Node *body)
{
    return node_find(body, assigns, cell->value) != NULL;
}

bool cell_is_needed(const Cell *cell, const Node *body)
{
    EACH_OPERAND(statement, body)
        if (node_uses(*statement, cell->value))
            return !assigns(cell->value, *statement) ||
                   node_uses((*statement)->args[0], cell->value);
    return false;
}

static bool may_change(const void *context, const Node *node)
{
    const Sweep *sweep = context;
    if (node->op != OP_VAR || node->var->role != ROLE_MUTABLE)
        return node->op == OP_LOAD && var_is_writable(node->args[0]->var);
    VEC_EACH(cell, &sweep->cells)
        if (cell->value == node->var)
            return var_is_writable(cell->element->args[0]->var);
    return true;
}

/* The one value that the body gives the cell, if it would be the same in a later leg; else NULL. */
static const Node *formula_of(const Sweep *sweep, const Cell *cell, const Node *body)
{
    Module *ir = sweep->run->ir;
    Map lets = {0};
    const Node *formula = NULL;
    EACH_OPERAND(statement, body) {
        bool is_let = (*statement)->op == OP_LET && (*statement)->var->role == ROLE_VALUE;
        if (!is_let && !cell_is_written(cell, *statement))
            continue;
        if (!is_let && (formula || (*statement)->op != OP_ASSIGN))
            return NULL;
        const Node *value = ir_clone(ir, (*statement)->args[0], &lets);
        if (value->size > LARGEST_FORMULA)
            return NULL;
        if (is_let)
            map_put(ir->arena, &lets, (*statement)->var, value);
        else
            formula = value;
    }
    return formula && !node_find(formula, may_change, sweep) ? formula : NULL;
}

/* Working a value out again costs less than a store and a load that may miss the caches. */
static void spare_store(Sweep *sweep, Cell *cell)
{
    Module *ir = sweep->run->ir;
    size_t next = cell->first + 1;
    while (next <= cell->last && !cell_is_written(cell, sweep->legs[next].body))
        next++;
    const Node *formula = formula_of(sweep, cell, sweep->legs[cell->first].body);
    if (!formula || (next > cell->last && !cell->is_scratch))
        return;
    cell->unstored = cell->first;
    for (size_t k = cell->first + 1; k <= next && k <= cell->last; k++) {
        Leg *leg = &sweep->legs[k];
        if (cell_is_needed(cell, leg->body))
            leg->passing = ir_block(ir, NODES(ir_assign(ir, cell->value, formula), leg->passing));
    }
}

/* The ids and the cells differ between lanes, as the partial results do. */
static Survey survey_leg(const Sweep *sweep, const Leg *leg)
{
    Module *ir = sweep->run->ir;
    Carried outer = {0};
    VEC_EACH(reduction, &leg->carried.reductions)
        VEC_PUSH(ir->arena, &outer.reductions, *reduction);
    for (unsigned d = 0; d < sweep->id_count; d++)
        VEC_PUSH(ir->arena, &outer.reductions, (Reduction){sweep->ids[d], OP_COUNT});
    VEC_EACH(cell, &sweep->cells)
        VEC_PUSH(ir->arena, &outer.reductions, (Reduction){cell->value, OP_COUNT});
    return survey_loop(sweep->facts, sweep->run->target, ir_for(ir, sweep->range, leg->body),
                       &outer);
}

const char *add_leg(Sweep *sweep, const Node *loop)
{
    const PassRun *run = sweep->run;
    Module *ir = run->ir;
    if (node_has(loop->args[1], EFFECT_LOOPS | EFFECT_OPAQUE | EFFECTS_JUMP))
        return "it has a loop, a jump, a call or an atomic";
    if (node_find_op(loop->args[1], OP_ALLOC))
        return "each iteration has a buffer of its own";
    Leg leg = {loop, .carried = find_carried(ir, loop, run->target->fp == FP_STRICT)};
    if (leg.carried.conflict.earlier)
        return "a variable carries a value to the next iteration";
    leg.body = ir_substitute(ir, loop->args[1], loop->args[0]->var, ir_ref(ir, sweep->range->var));
    leg.survey = survey_leg(sweep, &leg);
    if (leg.survey.refusal.reason)
        return leg.survey.refusal.reason;
    Dependence dependence =
        loop_is_independent(loop) ? (Dependence){0} : find_dependence(sweep->facts, loop, 0, false);
    if (!is_ruled_out(dependence))
        return "one iteration may depend on another";
    sweep->legs[sweep->count++] = leg;
    return NULL;
}

static void scan_legs(Scan *scan, const Around *around)
{
    Sweep *sweep = scan->sweep;
    Module *ir = sweep->run->ir;
    const Node *ids[MAX_GRID_RANK] = {ir_ref(ir, sweep->range->var)};
    map_put(ir->arena, &scan->moving, sweep->range->var, sweep);
    for (unsigned d = 0; d < sweep->id_count; d++) {
        map_put(ir->arena, &scan->moving, sweep->ids[d], sweep);
        ids[d] = ir_ref(ir, sweep->ids[d]);
    }
    size_t rank = sweep->id_count ? sweep->id_count : 1;
    scan->position = facts_poly(sweep->facts, index_linearize(ir, rank, ids, sweep->extents));
    NodeList later = {0};
    ir_emit(ir, &later, around->later);
    for (size_t k = 0; k < sweep->count; k++)
        ir_emit(ir, &later, sweep->legs[k].body);
    scan->changes = collect_changes(ir->arena, ir_block_of(ir, &later));
    for (; scan->leg < sweep->count; scan->leg++) {
        const Node *body = sweep->legs[scan->leg].body;
        scan->is_certain = !node_find_op(body, OP_CHECKED) && !node_has(body, EFFECT_STOPS);
        scan_node(scan, body);
    }
}

const char *plan_sweep(Sweep *sweep, Around around)
{
    Scan scan = {.sweep = sweep};
    scan_legs(&scan, &around);
    choose_leader(&scan);
    if (!sweep->base || scan.touches.count > MOST_TOUCHES)
        return "it does not stream through a few buffers";
    find_crowded(&scan);
    const char *loss = find_loss(&scan);
    if (loss)
        return loss;
    find_cells(&scan, &around);
    VEC_EACH(cell, &sweep->cells)
        if (cell->first < cell->last)
            spare_store(sweep, cell);
    for (Leg *leg = sweep->legs; leg < sweep->legs + sweep->count; leg++)
        leg->survey = survey_leg(sweep, leg);
    return NULL;
}
