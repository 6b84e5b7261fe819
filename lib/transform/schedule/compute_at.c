/* compute_at(Buffer, loop): each iteration computes the part of a temporary that it reads. */
#include "transform/schedule/temporary.h"

#include "analysis/prove.h"
#include "transform/schedule/layout.h"
#include "transform/schedule/nest.h"
#include "transform/schedule/obstacle.h"
#include "transform/simplify.h"

typedef struct Move {
    Scheduler *scheduler;
    Temporary temporary;
    NodeList writers; /* the statements that move */
    NodeList others;  /* those among and after them that stay, the reader last */
} Move;

static bool require_only_writes(Move *move, const Node *writer)
{
    Module *ir = move->scheduler->ir;
    const Var *buffer = move->temporary.buffer;
    if (writer->op != OP_FOR && writer->op != OP_STORE)
        return refuse_step_for(move->scheduler, writer, "'%s' is used outside a `for`",
                               buffer->name);
    Changes changes = collect_changes(ir->arena, writer);
    if (!map_get(&changes.changed, buffer))
        return refuse_step_for(move->scheduler, writer, "'%s' is also read outside the loop",
                               buffer->name);
    if (node_has(writer, EFFECTS_CALL | EFFECTS_JUMP))
        return refuse_step_for(move->scheduler, writer,
                               "what writes '%s' has effects that must happen just once",
                               buffer->name);
    const Var *other = other_result(ir, writer, buffer);
    return !other ||
           refuse_step_for(move->scheduler, map_get(&changes.changed, other),
                           "what writes '%s' also writes '%s'", buffer->name, other->name);
}

/* The writers will run again and again, until the reader ends, so their inputs must last. */
static bool sort_statements(Move *move)
{
    Scheduler *scheduler = move->scheduler;
    Module *ir = scheduler->ir;
    const Temporary *temporary = &move->temporary;
    const Node *uses = keep_checks(scheduler, temporary, home_uses(temporary));
    for (size_t i = 0; i < uses->count; i++) {
        bool moves = i + 1 < uses->count && node_uses(uses->args[i], temporary->buffer);
        if (moves && !require_only_writes(move, uses->args[i]))
            return false;
        ir_emit(ir, moves ? &move->writers : &move->others, uses->args[i]);
        if (moves)
            continue;
        const Node *inputs = without_buffer(ir, ir_block_of(ir, &move->writers), temporary->buffer);
        Obstacle obstacle = find_obstacle(temporary->home.facts, inputs, uses->args[i]);
        if (obstacle.earlier)
            return refuse_obstacle(scheduler, &obstacle);
    }
    const Node *store = node_find(node_last(uses), stores_to, temporary->buffer);
    return !store || refuse_step_for(scheduler, store, "the loop that reads '%s' also writes it",
                                     temporary->buffer->name);
}

/* Whether an iteration of the loop keeps to the slice `var + offset` of a dimension, with all
 * that it changes. Then any of them can be left out. */
static bool find_slice(Facts *facts, const Node *loop, const Var *buffer, unsigned dimension,
                       Poly *offset)
{
    Module *ir = facts->ir;
    const Interval *slice = find_iteration(facts, loop, buffer) + dimension;
    Poly slope = interval_slope(ir, slice, loop_var(loop));
    Poly width = interval_width(slice);
    *offset = poly_substitute(&slice->first, ir_ref(ir, loop_var(loop)), poly_constant(0));
    return poly_is(&slope, 1) && poly_is(&width, 1) && node_is(loop->args[0]->args[2], 1) &&
           !node_uses(loop->args[0], buffer);
}

typedef struct Trim {
    Facts *facts;
    const Var *buffer;
    unsigned dimension;
    const Interval *needed;
    bool has_failed;
} Trim;

static const Node *trim_range(const Trim *trim, const Node *loop, const Poly *offset)
{
    Facts *facts = trim->facts;
    Module *ir = facts->ir;
    const Node *range = loop->args[0];
    ir->span = range->span;
    Poly first = poly_add(&trim->needed->first, -1, offset);
    Poly end = poly_add(&trim->needed->last, -1, offset);
    end = poly_offset(&end, 1);
    if (!first.valid || !end.valid)
        return NULL;
    const Node *start = ir_binary(ir, OP_MAX, range->args[0], poly_build(ir, &first));
    const Node *stop = ir_binary(ir, OP_MIN, range->args[1], poly_build(ir, &end));
    const Node *trimmed = ir_with_args(
        ir, range, NODES(simplify(facts, start), simplify(facts, stop), range->args[2]));
    bool keeps_request = loop->choice == LOOP_VECTORIZE ||
                         (loop->choice == LOOP_UNROLL && node_equal(trimmed, range));
    return ir_with_arg(ir, keeps_request ? loop : without_request(ir, loop), 0, trimmed);
}

/* Fails if it comes to an access that is in no loop over slices. */
static const Node *trim_node(void *context, const Node *node)
{
    Trim *trim = context;
    if (!node_uses(node, trim->buffer))
        return node;
    Poly offset;
    if (node->op == OP_FOR && !other_result(trim->facts->ir, node, trim->buffer) &&
        find_slice(trim->facts, node, trim->buffer, trim->dimension, &offset)) {
        const Node *trimmed = trim_range(trim, node, &offset);
        trim->has_failed |= !trimmed;
        return trimmed ? trimmed : node;
    }
    if (node->op == OP_BLOCK || node->op == OP_FOR || node->op == OP_IF)
        return rewrite_with_facts(trim->facts, node, trim_node, trim);
    trim->has_failed = true;
    return node;
}

/* `site` is of the loop. Gives its new body. */
static const Node *compute_within(const Move *move, const Site *site)
{
    Facts *facts = site->facts;
    Module *ir = facts->ir;
    const Var *buffer = move->temporary.buffer;
    facts_learn(facts, site->node->args[0]);
    const Interval *needed = find_region(facts, site->node->args[1], buffer);
    const Node *writers = ir_block_of(ir, &move->writers);
    Layout layout = whole_layout(&move->temporary);
    for (unsigned d = 0; d < buffer->rank; d++) {
        Trim trim = {facts, buffer, d, &needed[d], !needed[d].first.valid};
        const Node *trimmed = trim.has_failed ? writers : trim_node(&trim, writers);
        if (trim.has_failed)
            continue;
        writers = trimmed;
        Poly width = interval_width(&needed[d]);
        Poly excess = facts_poly(facts, layout.extents[d]);
        excess = poly_add(&width, -1, &excess);
        if (!prove_nonnegative(facts, &excess))
            narrow_layout(facts, &layout, d, &needed[d], false);
    }
    return apply_layout(&move->temporary, &layout,
                        ir_block(ir, NODES(writers, site->node->args[1])));
}

typedef struct Outside {
    const Var *buffer;
    const Node *body;
    const Node *found;
} Outside;

static bool find_outside(void *context, const Node *node)
{
    Outside *outside = context;
    if (accesses(node, outside->buffer))
        outside->found = node;
    return node != outside->body;
}

static bool apply_compute_at(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *buffer = request->operands[0].var;
    const Var *var = request->operands[1].var;
    Move move = {.scheduler = scheduler};
    Temporary *temporary = &move.temporary;
    if (!open_temporary(scheduler, buffer, temporary))
        return false;
    narrow_home(temporary, has_own_elements);
    Site site = site_of(scheduler, var);
    Outside outside = {buffer, site.node->args[1], NULL};
    walk(temporary->home.node->args[temporary->last], find_outside, &outside);
    if (map_get(&temporary->entered, var) || !node_uses(outside.body, buffer) ||
        temporary->first == temporary->last)
        return refuse_step(scheduler, "the loop over '%s' must read '%s', after others write it",
                           var->name, buffer->name);
    if (outside.found)
        return refuse_step_for(scheduler, outside.found,
                               "'%s' is also used outside the loop over '%s'", buffer->name,
                               var->name);
    size_t depth = temporary->home.around.count;
    if (site.around.count <= depth || site.around.items[depth] != temporary->home.node)
        return refuse_step(scheduler, "'%s' is already computed within the loop over '%s'",
                           buffer->name, var->name);
    if (!sort_statements(&move))
        return false;
    replace_uses(scheduler, temporary, ir_block_of(ir, &move.others));
    site = site_of(scheduler, var);
    replace_site(scheduler, &site, ir_with_arg(ir, site.node, 1, compute_within(&move, &site)));
    return true;
}

const Primitive primitive_compute_at = {"compute_at", "bl", "compute_at(Buffer, loop)", 0,
                                        apply_compute_at};
