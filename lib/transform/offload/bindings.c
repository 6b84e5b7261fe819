/* Maps loops to the ids that their `bind` attributes name. The band has those that make the range;
 * loops in its body may be bound to local ids. */
#include "transform/offload/team.h"

#include "analysis/prove.h"

#include <string.h>

static bool is_bound(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && loop_attribute(node, "bind");
}

const Node *find_binding(const Node *code)
{
    if (!node_has(code, EFFECT_LOOPS))
        return NULL;
    if (is_bound(NULL, code))
        return code;
    EACH_OPERAND(operand, code) {
        const Node *found = find_binding(*operand);
        if (found)
            return found;
    }
    return NULL;
}

typedef struct Binding {
    Op builtin; /* OP_COUNT if the attribute names none */
    unsigned dimension;
    const char *text;
} Binding;

static Binding binding_of(Arena *arena, const Node *loop)
{
    static const Op builtins[] = {OP_GLOBAL_ID, OP_GROUP_ID, OP_LOCAL_ID};
    const Node *value = loop_attribute(loop, "bind");
    for (size_t i = 0; i < COUNT_OF(builtins) && value->op == OP_STRING; i++)
        for (unsigned d = 0; d < MAX_GRID_RANK; d++)
            if (!strcmp(value->text,
                        arena_printf(arena, "%s(%u)", op_info(builtins[i]).spelling, d)))
                return (Binding){builtins[i], d, value->text};
    return (Binding){.builtin = OP_COUNT};
}

static bool makes_range(const void *context, const Node *node)
{
    const Node *value = is_bound(context, node) ? loop_attribute(node, "bind") : NULL;
    return value && (value->op != OP_STRING || strncmp(value->text, "local", strlen("local")) != 0);
}

bool has_range_binding(const Node *code)
{
    return node_find(code, makes_range, NULL) != NULL;
}

/* What the loops ask of one dimension; NULL where none does. */
typedef struct Extents {
    const Node *groups, *members, *items;
} Extents;

typedef struct Binder {
    Team team; /* first, so that `share` can find the rest */
    Map names;
    Extents axes[MAX_GRID_RANK];
    unsigned rank;
    bool failed;
} Binder;

static void refuse(Binder *binder, const Node *loop, const char *reason)
{
    if (!binder->failed)
        diagnose(binder->team.offloader->run->diagnostics, SEVERITY_ERROR, loop->span,
                 "cannot bind the loop over '%s': %s", loop->args[0]->var->name, reason);
    binder->failed = true;
}

/* The loop's count in the host's terms, or NULL. */
static const Node *count_on_host(const Binder *binder, const Node *range)
{
    const Offloader *offloader = binder->team.offloader;
    if (node_is_pure(range) && !node_uses_any(range, &binder->names))
        return trip_count(offloader, range);
    Poly extent = facts_difference(offloader->facts, range->args[1], range->args[0]);
    if (!extent.valid || poly_has(&extent, ~0U) || poly_uses_any(&extent, &binder->names) ||
        range_check_step(offloader->ir, range))
        return NULL;
    Module *ir = offloader->ir;
    return trip_count(
        offloader,
        ir_with_args(ir, range, NODES(ir_index(ir, 0), poly_build(ir, &extent), range->args[2])));
}

/* The band did not take the loop in. */
static void refuse_range(Binder *binder, const Node *loop)
{
    if (binder->failed)
        return;
    Freedom freedom = examine_loop(binder->team.offloader, loop, false, NULL);
    refuse(binder, loop,
           freedom.obstacle ? freedom.obstacle : "it cannot be moved outside the code around it");
    explain_obstacle(binder->team.offloader->run->diagnostics, &freedom);
}

/* Makes the launch large enough for the loop. */
static void claim(Binder *binder, const Node *loop, bool is_in_band)
{
    Module *ir = binder->team.offloader->ir;
    Binding binding = binding_of(ir->arena, loop);
    const Node *count = count_on_host(binder, loop->args[0]);
    Extents *axis = &binder->axes[binding.dimension];
    const Node **extent = binding.builtin == OP_GLOBAL_ID  ? &axis->items
                          : binding.builtin == OP_GROUP_ID ? &axis->groups
                                                           : &axis->members;
    if (binding.builtin == OP_COUNT)
        refuse(binder, loop,
               "'bind' takes \"global_id(d)\", \"group_id(d)\" or \"local_id(d)\", with d from 0 "
               "to 2");
    else if (!count)
        refuse(binder, loop, "its count is not known before the launch");
    else if (!is_in_band && binding.builtin != OP_LOCAL_ID)
        refuse_range(binder, loop);
    else if (is_in_band && *extent)
        refuse(binder, loop,
               arena_printf(ir->arena, "a loop around it is bound to %s", binding.text));
    if (binder->failed)
        return;
    if (!*extent || prove_comparison(binder->team.offloader->facts, OP_GE, count, *extent))
        *extent = count;
    else if (!prove_comparison(binder->team.offloader->facts, OP_LE, count, *extent))
        *extent = ir_binary(ir, OP_MAX, *extent, count);
    if (axis->items && (axis->groups || axis->members))
        refuse(binder, loop, "a dimension has either a global id, or a group id and a local id");
    binder->rank = binding.dimension < binder->rank ? binder->rank : binding.dimension + 1;
}

static bool claim_inner(void *context, const Node *node)
{
    Binder *binder = context;
    if (node->op == OP_LET)
        facts_learn(binder->team.offloader->facts, node);
    if (is_bound(NULL, node))
        claim(binder, node, false);
    return type_is_void(node->type);
}

static bool share_bound(Team *team, Stretch *stretch, const Node *loop)
{
    Binder *binder = (Binder *)team;
    const Offloader *offloader = team->offloader;
    Module *ir = offloader->ir;
    if (!is_bound(NULL, loop) || binder->failed)
        return false;
    Binding binding = binding_of(ir->arena, loop);
    const Node *members = team->members[binding.dimension];
    Freedom freedom = examine_loop(offloader, loop, false, NULL);
    if (!members || freedom.obstacle || freedom.guard) {
        refuse(binder, loop,
               !members ? arena_printf(ir->arena, "a loop around it is bound to %s", binding.text)
               : freedom.guard ? "whether its iterations are independent is known only at run time"
                               : freedom.obstacle);
        explain_obstacle(offloader->run->diagnostics, &freedom);
        return false;
    }
    const Node *range = loop->args[0];
    const Node *count = count_on_host(binder, range);
    const Node *id = ir_ref(ir, members->var);
    Stretch inner = {0};
    ir->span = range->span;
    ir_emit(ir, &stretch->out, range_check_step(ir, range));
    ir->span = loop->span;
    ir_emit(ir, &inner.out, let_at(ir, range, id));
    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, range);
    bool was_divided = team->is_divided;
    team->is_divided = true;
    team->members[binding.dimension] = NULL;
    const Node *body = freedom.promoted.loop->args[1];
    if (find_binding(body))
        team_block(team, &inner, body);
    else
        ir_emit(ir, &inner.out, for_first_member(team, body));
    team->is_divided = was_divided;
    team->members[binding.dimension] = members;
    facts_forget(offloader->facts, mark);

    ir->span = loop->span;
    const Node *code = ir_block_of(ir, &inner.out);
    if (!node_equal(count, binder->axes[binding.dimension].members) || count->op != OP_CONST) {
        if (node_find_op(code, OP_BARRIER))
            refuse(
                binder, loop,
                "it holds a barrier, so its count must be a constant, and the largest for its id");
        code = ir_if(ir, ir_binary(ir, OP_LT, id, count), code, NULL);
    }
    team->shared_loops++;
    team_add(team, stretch, code, code);
    return true;
}

static const Node *make_grid(Binder *binder, Kernel *kernel)
{
    Module *ir = binder->team.offloader->ir;
    const Node *one = ir_index(ir, 1);
    const Node *global[MAX_GRID_RANK];
    const Node *local[MAX_GRID_RANK];
    bool has_groups = false;
    for (unsigned d = 0; d < binder->rank; d++) {
        const Extents *axis = &binder->axes[d];
        has_groups |= axis->groups || axis->members;
        local[d] = !axis->members ? one
                   : prove_comparison(binder->team.offloader->facts, OP_GE, axis->members, one)
                       ? axis->members
                       : ir_binary(ir, OP_MAX, axis->members, one);
        global[d] =
            axis->items ? axis->items : index_mul(ir, axis->groups ? axis->groups : one, local[d]);
        if (!axis->members)
            continue;
        const Var *member = ir_var(ir, "member", TYPE_INDEX, ROLE_VALUE);
        ir_emit(ir, &kernel->body, ir_let(ir, member, ir_ask(ir, OP_LOCAL_ID, d)));
        binder->team.members[d] = ir_range(ir, member, ir_index(ir, 0), local[d], NULL);
        map_put(ir->arena, &binder->names, member, member);
    }
    return ir_grid(ir, binder->rank, global, has_groups ? local : NULL, NULL);
}

bool map_bindings(Offloader *offloader, const Band *band, Kernel *kernel)
{
    Module *ir = offloader->ir;
    Binder binder = {.team = {offloader, .share = share_bound}, .names = band_names(ir, band)};
    for (size_t level = 0; level < band->depth; level++)
        claim(&binder, band->loops[level], true);
    walk(band->body, claim_inner, &binder);
    if (binder.failed)
        return false;
    kernel->grid = make_grid(&binder, kernel);

    /* A loop of the band that has a local id goes back inside those that make the range. */
    const Node *body = band->body;
    for (size_t level = band->depth; level-- > 0;) {
        Binding binding = binding_of(ir->arena, band->loops[level]);
        const Node *id = ir_ask(ir, binding.builtin, binding.dimension);
        if (binding.builtin == OP_LOCAL_ID)
            body = ir_block(ir, NODES(ir_with_arg(ir, band->loops[level], 1, body)));
        else
            ir_emit(ir, &kernel->body, let_at(ir, band_range(band, level), id));
    }
    Stretch stretch = {0};
    FactsMark mark = enter_band(offloader, band);
    if (find_binding(body))
        team_block(&binder.team, &stretch, body);
    else
        ir_emit(ir, &stretch.out, body);
    facts_forget(offloader->facts, mark);
    if (binder.team.obstacle && !binder.failed)
        diagnose(
            offloader->run->diagnostics, SEVERITY_ERROR, binder.team.obstacle->span,
            "this stands between bound loops, and can be done neither by one work-item nor by all");
    ir_emit(ir, &kernel->body, ir_block_of(ir, &stretch.out));
    kernel->summary = "as bound";
    return !binder.failed && !binder.team.obstacle;
}
