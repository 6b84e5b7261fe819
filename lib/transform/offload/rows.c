/* Gives each iteration of the band a work-group, whose members share the loops along its rows. A
 * reduction goes through each member, then each sub-group, then shared memory. */
#include "transform/offload/team.h"

#include "transform/team_size.h"

enum {
    USUAL_GROUP = 256,
    SHARE = 32 /* of a row, for each member, until the group is that large */
};

typedef struct Rows {
    Team team; /* first, so that `share` can find the rest */
    const Node *lane;
    const Node *size;
    int64_t subgroup_size;
    Map names;      /* that the host does not have */
    bool is_eager;  /* shares the outermost loop that it can, however its accesses lie */
    bool is_nested; /* a result may decide who reaches a barrier, so all must be seen to agree */
    NodeList slots; /* the reductions' shared buffers */
    const Node *longest; /* of the shared loops that the host can count */
} Rows;

static const Node *across_subgroup(const Rows *rows, Op combiner, const Node *value, NodeList *out)
{
    Module *ir = rows->team.offloader->ir;
    bool is_bitwise = combiner == OP_BIT_AND || combiner == OP_BIT_OR || combiner == OP_BIT_XOR;
    if (!is_bitwise || (value->type.kind == KIND_BOOL && combiner != OP_BIT_XOR)) {
        Op reducer = OP_SUBGROUP_SUM + (op_horizontal_of(combiner) - OP_REDUCE_SUM);
        return ir_bind(ir, out, "partial", ir_make(ir, reducer, value->type, NODES(value)));
    }
    for (int64_t distance = rows->subgroup_size / 2; distance > 0; distance /= 2) {
        const Node *other = ir_binary(ir, OP_BIT_XOR, ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID),
                                      ir_index(ir, distance));
        other = ir_make(ir, OP_SUBGROUP_SHUFFLE, value->type, NODES(value, other));
        other = ir_bind(ir, out, "other", other);
        /* The kernel may yet get smaller sub-groups. */
        const Node *is_member =
            ir_binary(ir, OP_GT, ir_ask_subgroup(ir, OP_SUBGROUP_SIZE), ir_index(ir, distance));
        value = ir_bind(
            ir, out, "partial",
            ir_ternary(ir, OP_SELECT, is_member, ir_binary(ir, combiner, value, other), value));
    }
    return value;
}

/* Each sub-group reduces the slots as it did its members' results. */
static const Node *fold_by_subgroups(const Rows *rows, const Reduction *reduction, const Var *slots,
                                     int64_t most)
{
    Module *ir = rows->team.offloader->ir;
    const Node *count = ir_ask_subgroup(ir, OP_NUM_SUBGROUPS);
    const Node *running = ir_ref(ir, reduction->var);
    NodeList out = {0};
    const Node *partial = start_partial(ir, reduction, "partial", &out);
    for (int64_t first = 0; first < most; first += rows->subgroup_size) {
        const Node *slot = index_offset(ir, ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID), first);
        const Node *more = ir_binary(ir, reduction->combiner, partial, ir_load(ir, slots, &slot));
        ir_emit(
            ir, &out,
            ir_if(ir, ir_binary(ir, OP_LT, slot, count), ir_assign(ir, partial->var, more), NULL));
    }
    partial = across_subgroup(rows, reduction->combiner, partial, &out);
    ir_emit(ir, &out,
            ir_assign(ir, reduction->var, ir_binary(ir, reduction->combiner, running, partial)));
    const Node *only = ir_load(ir, slots, &(const Node *){ir_index(ir, 0)});
    return ir_if(ir, ir_binary(ir, OP_GT, count, ir_index(ir, 1)), ir_block_of(ir, &out),
                 ir_assign(ir, reduction->var, ir_binary(ir, reduction->combiner, running, only)));
}

/* Emits each sub-group's store of its result, and gives the code that folds them all in. */
static const Node *exchange(Rows *rows, const Reduction *reduction, const Node *partial,
                            NodeList *out)
{
    Module *ir = rows->team.offloader->ir;
    const Var *slots = ir_buffer(ir, "Partials", partial->type.kind, ROLE_LOCAL, 1);
    const Node *most =
        ir_index(ir, largest_team(rows->team.offloader->run->target) / rows->subgroup_size);
    ir_emit(ir, &rows->slots, ir_alloc(ir, slots, SPACE_SHARED, &most));
    partial = across_subgroup(rows, reduction->combiner, partial, out);
    const Node *leads =
        ir_binary(ir, OP_EQ, ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID), ir_index(ir, 0));
    ir_emit(
        ir, out,
        ir_if(ir, leads,
              ir_store(ir, slots, &(const Node *){ir_ask_subgroup(ir, OP_SUBGROUP_ID)}, partial),
              NULL));
    if (!rows->is_nested)
        return fold_by_subgroups(rows, reduction, slots, (int64_t)most->value);
    const Var *slot = ir_var(ir, "slot", TYPE_INDEX, ROLE_VALUE);
    const Node *total = ir_binary(ir, reduction->combiner, ir_ref(ir, reduction->var),
                                  ir_load(ir, slots, &(const Node *){ir_ref(ir, slot)}));
    return ir_for(ir,
                  ir_range(ir, slot, ir_index(ir, 0), ir_ask_subgroup(ir, OP_NUM_SUBGROUPS), NULL),
                  ir_assign(ir, reduction->var, total));
}

static void add_reducing(Rows *rows, Stretch *stretch, const Node *nest, const Freedom *freedom)
{
    Module *ir = rows->team.offloader->ir;
    NodeList code = {0};
    Map partials = {0};
    VEC_EACH(reduction, &freedom->carried.reductions)
        map_put(ir->arena, &partials, reduction->var,
                start_partial(ir, reduction, "partial", &code));
    ir_emit(ir, &code, ir_clone(ir, nest, &partials));
    team_add(&rows->team, stretch, ir_block_of(ir, &code), freedom->promoted.loop);
    if (freedom->carried.reductions.count == 0)
        return;
    ir->span = nest->span;
    /* A slow member may still be reading the last iteration's results. */
    if (rows->team.repeats)
        team_barrier(&rows->team, stretch);
    NodeList folds = {0};
    VEC_EACH(reduction, &freedom->carried.reductions)
        ir_emit(ir, &folds,
                exchange(rows, reduction, map_get(&partials, reduction->var), &stretch->out));
    team_barrier(&rows->team, stretch);
    ir_emit(ir, &stretch->out, ir_block_of(ir, &folds));
}

static void note_length(Rows *rows, const Node *range)
{
    Module *ir = rows->team.offloader->ir;
    const Node *count = range_safe_count(ir, range);
    if (!node_is_pure(count) || node_uses_any(count, &rows->names) ||
        (rows->longest && node_equal(count, rows->longest)))
        return;
    rows->longest = rows->longest ? ir_binary(ir, OP_MAX, rows->longest, count) : count;
}

static const Node *deal_out(Rows *rows, const Node *loop)
{
    Module *ir = rows->team.offloader->ir;
    note_length(rows, loop->args[0]);
    loop = with_headroom(rows->team.offloader, loop);
    const Node *range = loop->args[0];
    const Node *step = range->args[2];
    ir->span = range->span;
    range = ir_with_args(
        ir, range,
        NODES(range_at(ir, range, rows->lane), range->args[1], index_mul(ir, rows->size, step)));
    loop = ir_loop_as(ir, ir_with_arg(ir, loop, 0, range), LOOP_PLAIN);
    return node_is(step, 1) ? ir_loop_with(ir, loop, "dealt", ir_bool(ir, true)) : loop;
}

/* The nest with one of its loops dealt out, or NULL. The outermost has independent iterations, so
 * with all of them so, the members need not meet within the nest. */
static const Node *deal_nest(Rows *rows, const Node *loop)
{
    const Offloader *offloader = rows->team.offloader;
    Module *ir = offloader->ir;
    const Node *body = loop->args[1];
    if (rows->is_eager || !prefers_inner_loop(offloader, &(Band){{loop}, 1, body, false}))
        return deal_out(rows, loop);
    const Node *inner = sole_statement(body);
    if (!inner || inner->op != OP_FOR || range_check_step(ir, inner->args[0]))
        return NULL;
    const Node *lets = ir_block(ir, body->count - 1, body->args);
    if (node_has(lets, EFFECT_READS_MEMORY) || node_has(inner->args[0], EFFECTS_VARY))
        return NULL;
    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, loop->args[0]);
    facts_learn(offloader->facts, lets);
    Freedom freedom = examine_loop(offloader, inner, true, &rows->names);
    bool is_free = !freedom.obstacle && !freedom.guard && freedom.promoted.after.count == 0;
    inner = is_free ? deal_nest(rows, freedom.promoted.loop) : NULL;
    facts_forget(offloader->facts, mark);
    return inner ? ir_with_arg(ir, loop, 1, ir_block(ir, NODES(lets, inner))) : NULL;
}

static bool share_row(Team *team, Stretch *stretch, const Node *loop)
{
    Rows *rows = (Rows *)team;
    Module *ir = team->offloader->ir;
    if (loop->choice == LOOP_UNROLL || !is_long_range(loop->args[0]))
        return false;
    NodeList settled = {0};
    ir->span = loop->span;
    loop = ir_with_arg(ir, loop, 0, range_settle(ir, &settled, loop->args[0]));
    collect_declarations(ir->arena, ir_block_of(ir, &settled), &rows->names);
    Freedom freedom = examine_loop(team->offloader, loop, true, &rows->names);
    const Node *nest =
        freedom.obstacle || freedom.guard ? NULL : deal_nest(rows, freedom.promoted.loop);
    if (!nest)
        return false;
    team->shared_loops++;
    team_block(team, stretch, ir_block_of(ir, &settled));
    team_block(team, stretch, ir_block_of(ir, &freedom.promoted.before));
    add_reducing(rows, stretch, nest, &freedom);
    team_block(team, stretch, ir_block_of(ir, &freedom.promoted.after));
    return true;
}

/* Whole sub-groups; just one if the rows' lengths are not known before the launch. */
static const Node *group_size(Module *ir, const Rows *rows, const Band *band)
{
    if (band->needs_team)
        return ir_index(ir, USUAL_GROUP);
    const Node *wanted = ir_index(ir, 1);
    if (rows->longest) {
        const Node *full = index_div(ir, rows->longest, ir_index(ir, SHARE * rows->subgroup_size));
        wanted = ir_binary(ir, OP_MIN, ir_binary(ir, OP_MAX, full, wanted),
                           ir_index(ir, USUAL_GROUP / rows->subgroup_size));
    }
    return index_scale(ir, wanted, rows->subgroup_size);
}

static bool needs_agreement(const void *statement, const Node *node)
{
    return node != statement && (node->op == OP_BARRIER || node->op == OP_ALLOC);
}

/* Whether the code has a barrier or a buffer in a branch or in a loop. */
static bool is_nested(const NodeList *code)
{
    VEC_EACH(statement, code)
        if (node_find(*statement, needs_agreement, *statement))
            return true;
    return false;
}

static Stretch write_rows(Rows *rows, const Band *band)
{
    Stretch stretch = {0};
    FactsMark mark = enter_band(rows->team.offloader, band);
    team_block(&rows->team, &stretch, band->body);
    facts_forget(rows->team.offloader->facts, mark);
    return stretch;
}

static bool try_rows(Offloader *offloader, const Band *band, bool is_eager, Kernel *kernel)
{
    Module *ir = offloader->ir;
    ir->span = band->loops[0]->span;
    const Var *lane = ir_var(ir, "lane", TYPE_INDEX, ROLE_VALUE);
    const Var *size = ir_var(ir, "members", TYPE_INDEX, ROLE_VALUE);
    const Chip *chip = offloader->run->target->chip;
    unsigned best = chip ? chip->best_subgroup_size : 0;
    Rows rows = {.team = {offloader, .share = share_row},
                 .lane = ir_ref(ir, lane),
                 .size = ir_ref(ir, size),
                 .subgroup_size = best ? best : DEFAULT_SUBGROUP_SIZE,
                 .names = band_names(ir, band),
                 .is_eager = is_eager};
    rows.team.members[0] = ir_range(ir, lane, ir_index(ir, 0), rows.size, NULL);
    Rows fresh = rows;
    Stretch stretch = write_rows(&rows, band);
    if (rows.slots.count > 0 && is_nested(&stretch.out)) {
        rows = fresh;
        rows.names = band_names(ir, band);
        rows.is_nested = true;
        stretch = write_rows(&rows, band);
    }
    if (rows.team.shared_loops == 0 || rows.team.obstacle || rows.team.serial)
        return false;

    ir->span = band->loops[0]->span;
    const Node *members = ir_bind(ir, &kernel->setup, "members", group_size(ir, &rows, band));
    const Node *global[MAX_GRID_RANK];
    const Node *offsets[MAX_GRID_RANK];
    unsigned last = place_band(offloader, band, OP_GROUP_ID, kernel, global, offsets) - 1;
    const Node *one = ir_index(ir, 1);
    const Node *local[MAX_GRID_RANK] = {one, one, one};
    local[last] = members;
    global[last] = index_mul(ir, global[last], members);
    kernel->grid = ir_grid(ir, last + 1, global, local, NULL);
    ir_emit(ir, &kernel->body, ir_let(ir, lane, ir_ask(ir, OP_LOCAL_ID, last)));
    ir_emit(ir, &kernel->body, ir_let(ir, size, ir_ask(ir, OP_LOCAL_SIZE, last)));
    ir_emit(ir, &kernel->body, ir_block_of(ir, &rows.slots));
    ir_emit(ir, &kernel->body, ir_block_of(ir, &stretch.out));
    kernel->subgroup_size = best;
    kernel->has_whole_subgroups = true;
    kernel->is_elastic = !band->needs_team;
    kernel->summary = rows.slots.count ? "a work-group for each iteration, which reduces together"
                                       : "a work-group for each iteration";
    return true;
}

bool wants_team(const Offloader *offloader, const Band *band)
{
    return !target_is_cpu_device(offloader->run->target) &&
           (band->needs_team || prefers_inner_loop(offloader, band));
}

bool map_rows(Offloader *offloader, const Band *band, Kernel *kernel)
{
    if (!wants_team(offloader, band))
        return false;
    return try_rows(offloader, band, false, kernel) || try_rows(offloader, band, true, kernel);
}
