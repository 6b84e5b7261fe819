#include "transform/host_checks/hazards.h"

#include "analysis/prove.h"
#include "analysis/solver.h"
#include "analysis/witness.h"
#include "ir/arith.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "transform/simplify.h"

enum {
    LARGEST_VALUE = 300, /* nodes, with every `let` written out */
    LONGEST_PATH = 40
};

typedef struct Inspector {
    Module *ir;
    Facts *facts;
    Map inner;          /* the work-item's variables */
    Map values;         /* what each `let` stands for */
    Map lanes;          /* the range of a variable for each number of lanes */
    const Var *unknown; /* stands for what only the work-item can know */
    NodeList path;
    HazardList hazards;
} Inspector;

static const Node *unknown_value(const Inspector *inspector, Type type)
{
    return ir_cast(inspector->ir, type.kind, ir_ref(inspector->ir, inspector->unknown));
}

/* All vectors of one width speak of the same lane. */
static const Node *lane_of(Inspector *inspector, unsigned lanes)
{
    Module *ir = inspector->ir;
    const Node *count = ir_index(ir, lanes);
    const Node *range = node_map_get(&inspector->lanes, count);
    if (!range) {
        range =
            ir_range(ir, ir_var(ir, "lane", TYPE_INDEX, ROLE_VALUE), ir_index(ir, 0), count, NULL);
        node_map_put(ir->arena, &inspector->lanes, count, range);
        map_put(ir->arena, &inspector->values, range->var, ir_ref(ir, range->var));
    }
    return ir_ref(ir, range->var);
}

/* One lane of the value, in terms of the host's variables and of the path's. */
static const Node *spell_out(Inspector *inspector, const Node *node)
{
    Module *ir = inspector->ir;
    if (node->op == OP_CONST || node->op == OP_STRING)
        return node;
    if (node->op == OP_CHECKED || node->op == OP_BROADCAST)
        return spell_out(inspector, node->args[0]);
    const Node *value = node->op == OP_VAR ? map_get(&inspector->values, node->var) : NULL;
    if (value)
        return value;
    if (node->op == OP_VAR && !map_get(&inspector->inner, node->var) && !type_is_vector(node->type))
        return node;
    bool is_plain = op_is_scalar(node->op) || op_is_conditional(node->op) || node->op == OP_CAST ||
                    node->op == OP_SELECT || (node->op == OP_RAMP && node->type.kind == KIND_INDEX);
    if (!is_plain)
        return unknown_value(inspector, node->type);
    const Node *args[3] = {0};
    for (size_t i = 0; i < node->count; i++)
        args[i] = spell_out(inspector, node->args[i]);
    value =
        node->op == OP_RAMP
            ? index_add(ir, args[0], index_mul(ir, lane_of(inspector, node->type.lanes), args[1]))
            : ir_make(ir, node->op, type_scalar(node->type.kind), node->count, args);
    return value->size > LARGEST_VALUE ? unknown_value(inspector, node->type) : value;
}

static const Node *spell_operand(void *inspector, const Node *node)
{
    return spell_out(inspector, node);
}

/* The path, after the ranges of the lanes that it or the code speaks of. */
static NodeList path_to(Inspector *inspector, const Node *code)
{
    Module *ir = inspector->ir;
    NodeList path = {0};
    const Node *steps = ir_bundle(ir, inspector->path.count, inspector->path.items);
    for (unsigned lanes = 2; lanes <= MAX_LANES; lanes *= 2) {
        const Node *range = node_map_get(&inspector->lanes, ir_index(ir, lanes));
        if (range && (node_uses(code, range->var) || node_uses(steps, range->var)))
            VEC_PUSH(ir->arena, &path, range);
    }
    VEC_EACH(step, &inspector->path)
        VEC_PUSH(ir->arena, &path, *step);
    return path;
}

static bool is_proved(Inspector *inspector, const Node *condition)
{
    Facts *facts = inspector->facts;
    if (condition->op == OP_AND)
        return is_proved(inspector, condition->args[0]) && is_proved(inspector, condition->args[1]);
    if (prove_condition(facts, condition, true))
        return true;
    bool is_order = condition->op == OP_GE || condition->op == OP_GT;
    return is_order && type_is_index(condition->args[0]->type) &&
           prove_gap(facts, condition->args[1], condition->args[0], condition->op == OP_GT);
}

/* `action` is the error where `holds` does not. What follows may count on it, tested or not. */
static void require(Inspector *inspector, const Node *holds, const Node *action,
                    const char *warning)
{
    Module *ir = inspector->ir;
    const Node *spelt = spell_out(inspector, holds);
    NodeList path = path_to(inspector, spelt);
    FactsMark mark = facts_mark(inspector->facts);
    for (size_t i = 0; i + inspector->path.count < path.count; i++)
        facts_learn(inspector->facts, path.items[i]);
    bool is_safe = is_proved(inspector, type_is_vector(holds->type) ? spelt : holds);
    facts_forget(inspector->facts, mark);
    if (is_safe)
        return;
    facts_assume(inspector->facts, holds, true);
    VEC_PUSH(ir->arena, &path, logic_not(ir, spelt));
    bool is_known = path.count <= LONGEST_PATH && !node_uses(action, inspector->unknown);
    VEC_EACH(step, &path)
        is_known &= !node_uses(*step, inspector->unknown);
    VEC_PUSH(ir->arena, &inspector->hazards, (Hazard){path, action, warning, is_known});
}

static void require_statement(Inspector *inspector, const Node *assertion, const char *warning)
{
    Module *ir = inspector->ir;
    const Node *failure = ir_with_arg(ir, assertion, 0, ir_bool(ir, false));
    require(inspector, assertion->args[0], rewrite_operands(ir, failure, spell_operand, inspector),
            warning);
}

static void inspect_subscript(Inspector *inspector, const Node *check)
{
    Module *ir = inspector->ir;
    const Node *subscript = check->args[0];
    const Node *extent = check->args[1];
    const Node *inside = ir_binary(ir, OP_AND, ir_binary(ir, OP_GE, subscript, ir_index(ir, 0)),
                                   ir_binary(ir, OP_GT, extent, subscript));
    const Node *first = spell_out(inspector, subscript);
    const Node *failure = ir_make(ir, OP_CHECKED, TYPE_INDEX,
                                  NODES(first, spell_out(inspector, extent), check->args[2]));
    require(inspector, inside, ir_evaluate(ir, failure),
            arena_printf(ir->arena, "the subscript for %s is not checked on a device",
                         check->args[2]->text));
}

static void inspect_operation(Inspector *inspector, const Node *node)
{
    Module *ir = inspector->ir;
    ir->span = node->span;
    if (node->op == OP_CHECKED) {
        inspect_subscript(inspector, node);
    } else if (op_divides(node->op) && !kind_is(node->type.kind, CLASS_FLOAT)) {
        const Node *nonzero = ir_binary(ir, OP_NE, node->args[1], ir_int(ir, node->type, 0));
        int64_t constant;
        if (!node_is_int(node->args[1], &constant) || constant == 0)
            require_statement(inspector, ir_assert(ir, nonzero, "division by zero", 0, NULL),
                              "this divisor is not checked on a device");
    } else if (node->op == OP_RANGE && range_check_step(ir, node)) {
        require_statement(inspector, range_check_step(ir, node),
                          "this step is not checked on a device");
    } else if (node->op == OP_ALLOC) {
        const Node *checks = alloc_checks(ir, node);
        EACH_OPERAND(check, checks)
            require_statement(inspector, *check, "this shape is not checked on a device");
    } else if (node->op == OP_LET || node->op == OP_LET_IN) {
        if (node->var->role == ROLE_VALUE)
            map_put(ir->arena, &inspector->values, node->var, spell_out(inspector, node->args[0]));
    }
}

static void inspect(Inspector *inspector, const Node *node);

static void take_step(Inspector *inspector, const Node *condition, bool holds)
{
    Module *ir = inspector->ir;
    const Node *spelt = spell_out(inspector, condition);
    facts_assume(inspector->facts, type_is_vector(condition->type) ? spelt : condition, holds);
    VEC_PUSH(ir->arena, &inspector->path, holds ? spelt : logic_not(ir, spelt));
}

static void take_unknown_step(Inspector *inspector)
{
    VEC_PUSH(inspector->ir->arena, &inspector->path, unknown_value(inspector, TYPE_BOOL));
}

static void take_range(Inspector *inspector, const Node *range)
{
    Module *ir = inspector->ir;
    facts_learn(inspector->facts, range);
    VEC_PUSH(ir->arena, &inspector->path, rewrite_operands(ir, range, spell_operand, inspector));
    map_put(ir->arena, &inspector->values, range->var, ir_ref(ir, range->var));
}

/* Narrows the path to the work-items that get past a statement with a jump. */
static void pass_jump(Inspector *inspector, const Node *statement)
{
    for (size_t arm = 1; statement->op == OP_IF && arm <= 2; arm++) {
        if (statement_always_jumps(statement->args[arm]) &&
            !node_has(statement->args[3 - arm], EFFECTS_JUMP)) {
            take_step(inspector, statement->args[0], arm == 2);
            return;
        }
    }
    take_unknown_step(inspector);
}

static void inspect_block(Inspector *inspector, const Node *block)
{
    EACH_OPERAND(statement, block) {
        inspect(inspector, *statement);
        facts_learn(inspector->facts, *statement);
        if (node_has(*statement, EFFECTS_JUMP))
            pass_jump(inspector, *statement);
    }
}

/* An operand that is evaluated only sometimes, or many times. */
static void inspect_inner(Inspector *inspector, const Node *node, size_t position)
{
    const Node *inner = node->args[position];
    FactsMark mark = facts_mark(inspector->facts);
    size_t length = inspector->path.count;
    if (node->op == OP_FOR)
        take_range(inspector, node->args[0]);
    else
        take_step(inspector, node->args[0], position == 1 && node->op != OP_OR);
    bool may_end_early = find_jump(inner, OP_BREAK) || node_has(inner, EFFECT_RETURNS);
    if (node->op == OP_FOR && may_end_early)
        take_unknown_step(inspector);
    inspect(inspector, inner);
    inspector->path.count = length;
    facts_forget(inspector->facts, mark);
}

static void inspect(Inspector *inspector, const Node *node)
{
    if (node->op == OP_BLOCK) {
        inspect_block(inspector, node);
    } else if (op_is_conditional(node->op) || node_is_loop(node)) {
        inspect(inspector, node->args[0]);
        for (size_t i = 1; i < node->count && node->args[i]->op != OP_ATTRIBUTE; i++)
            inspect_inner(inspector, node, i);
    } else if (node->op == OP_ASSERT) {
        inspect(inspector, node->args[0]);
        require_statement(inspector, node, "this assert is skipped on a device");
    } else {
        size_t length = inspector->path.count;
        if (node->op == OP_REDUCE)
            take_unknown_step(inspector);
        EACH_OPERAND(operand, node)
            inspect(inspector, *operand);
        inspector->path.count = length;
        inspect_operation(inspector, node);
    }
}

static const Node *add_id(Inspector *inspector, const char *name, const Node *count)
{
    Module *ir = inspector->ir;
    const Var *id = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
    take_range(inspector, ir_range(ir, id, ir_index(ir, 0), count, NULL));
    return ir_ref(ir, id);
}

/* The ids become variables of the path. Only the device knows a local size that it picks. */
static Place take_grid(Inspector *inspector, const Node *grid, bool sees_groups)
{
    Module *ir = inspector->ir;
    Place place = place_in(ir, grid);
    for (unsigned d = 0; d < place.rank; d++) {
        const Node *size = grid_local(grid, d);
        const Node *distance;
        if (sees_groups && grid_has_local(grid)) {
            const Node *groups = simplify(inspector->facts, grid_groups(ir, grid, d));
            const Node *group = place_row(&place, OP_GROUP_ID)[d] =
                add_id(inspector, "group", groups);
            const Node *member =
                node_is(size, 1) ? ir_index(ir, 0) : add_id(inspector, "member", size);
            place_row(&place, OP_LOCAL_ID)[d] = member;
            distance = index_add(ir, index_mul(ir, group, size), member);
        } else {
            distance = add_id(inspector, "item", grid_global(grid, d));
            for (Op builtin = OP_LOCAL_ID; builtin <= OP_NUM_GROUPS; builtin++)
                place_row(&place, builtin)[d] = ir_ask(ir, builtin, d);
        }
        place_row(&place, OP_GLOBAL_ID)[d] = index_add(ir, grid_offset(grid, d), distance);
    }
    return place;
}

typedef struct Subgroups {
    Module *ir;
    Place *place;
    const Node *size;
} Subgroups;

static const Node *answer_subgroups(void *context, const Node *node)
{
    const Subgroups *subgroups = context;
    Module *ir = subgroups->ir;
    if (node->op < OP_SUBGROUP_SIZE || node->op > OP_NUM_SUBGROUPS)
        return node;
    unsigned rank = subgroups->place->rank;
    const Node *const *sizes = place_row(subgroups->place, OP_LOCAL_SIZE);
    const Node *member = index_linearize(ir, rank, place_row(subgroups->place, OP_LOCAL_ID), sizes);
    if (node->op == OP_NUM_SUBGROUPS)
        member =
            index_offset(ir, index_add(ir, index_product(ir, rank, sizes), subgroups->size), -1);
    return node->op == OP_SUBGROUP_SIZE       ? subgroups->size
           : node->op == OP_SUBGROUP_LOCAL_ID ? index_mod(ir, member, subgroups->size)
                                              : index_div(ir, member, subgroups->size);
}

HazardList find_hazards(Facts *facts, const Function *kernel, const Node *body, const Node *grid)
{
    Module *ir = facts->ir;
    Inspector inspector = {ir, facts, .unknown = ir_var(ir, "unknown", TYPE_INDEX, ROLE_MUTABLE)};
    FactsMark mark = facts_mark(facts);
    if (grid) {
        Place place = take_grid(&inspector, grid, traits_of(&(Map){0}, body) & TRAIT_SEES_GROUPS);
        Subgroups subgroups = {ir, &place, ir_index(ir, kernel_subgroup_size(kernel))};
        body = rewrite_upward(ir, place_answer_all(ir, &place, body), answer_subgroups, &subgroups);
    }
    body = simplify(facts, body);
    collect_declarations(ir->arena, body, &inspector.inner);
    inspect(&inspector, body);
    facts_forget(facts, mark);
    return inspector.hazards;
}

const Node *test_hazard(Facts *facts, const Hazard *hazard)
{
    facts->ir->span = hazard->action->span;
    return hazard->is_known ? at_first_point(facts, &hazard->path, hazard->action) : NULL;
}
