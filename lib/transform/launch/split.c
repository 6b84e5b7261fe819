/* Cuts a work-item's code into regions at its barriers. Uniform values and the uniform loops and
 * branches around a barrier stay outside the regions, and run once for the group. Where the way to
 * a barrier may differ, the group takes every way, and masks keep each work-item to its own. */
#include "transform/launch/launch.h"

#include "analysis/access.h"
#include "transform/jumps.h"
#include "transform/overflow.h"

/* A `var` of each work-item. It is declared under the outer mask, so it starts false for those
 * that are not there: see spill.c. */
typedef struct Mask {
    const Var *active;
    const Var *going; /* if `active` is for one turn of a loop, who takes part in the next */
    const struct Mask *outer;
} Mask;

/* One block, on its way. */
typedef struct Splitter {
    Launch *launch;
    Module *ir;
    const Mask *mask; /* NULL if the whole group is here */
    NodeList out;
    NodeList region; /* not yet in `out` */
} Splitter;

static const Node *split_block(Launch *launch, const Mask *mask, const Node *block);

/* A work-item leaves a loop by clearing its masks and returning from the region. */
static const Node *clear_masks(void *context, const Node *node)
{
    const Splitter *splitter = context;
    Module *ir = splitter->ir;
    if (node->op != OP_BREAK && node->op != OP_CONTINUE)
        return node_has(node, EFFECT_BREAKS) ? rewrite_operands(ir, node, clear_masks, context)
                                             : node;
    NodeList out = {0};
    const Var *going = NULL;
    for (const Mask *mask = splitter->mask; mask && !going; mask = mask->outer) {
        ir_emit(ir, &out, ir_assign(ir, mask->active, ir_bool(ir, false)));
        going = mask->going;
    }
    if (node->op == OP_BREAK)
        ir_emit(ir, &out, ir_assign(ir, going, ir_bool(ir, false)));
    ir_emit(ir, &out, ir_make(ir, OP_RETURN, TYPE_VOID, 0, NULL));
    return ir_block_of(ir, &out);
}

static void end_region(Splitter *splitter)
{
    Module *ir = splitter->ir;
    if (splitter->region.count == 0)
        return;
    ir->span = splitter->region.items[0]->span;
    const Node *body = ir_block_of(ir, &splitter->region);
    if (splitter->mask) {
        body = remove_jumps(ir, clear_masks(splitter, body), OP_RETURN, NULL);
        body = ir_if(ir, ir_ref(ir, splitter->mask->active), body, NULL);
    }
    const Node *range =
        ir_range(ir, splitter->launch->marker, ir_index(ir, 0), splitter->launch->items, NULL);
    ir_emit(ir, &splitter->out, ir_for(ir, range, body));
    splitter->region = (NodeList){0};
}

/* Gives `combiner` over the work-items' values, or with OP_COUNT any one of them. */
static const Node *gather(Splitter *splitter, Op combiner, const Node *value)
{
    Module *ir = splitter->ir;
    if (node_is_pure(value) && !may_differ(splitter->launch, value) &&
        (!splitter->mask || value->count == 0))
        return value;
    const Var *all = ir_mutable(ir, &splitter->out, "gathered", ir_const(ir, value->type, 0));
    if (combiner != OP_COUNT)
        value = ir_binary(ir, combiner, ir_ref(ir, all), value);
    ir_emit(ir, &splitter->region, ir_assign(ir, all, value));
    end_region(splitter);
    return ir_bind(ir, &splitter->out, "gathered", ir_ref(ir, all));
}

static const Var *new_flag(Splitter *splitter, const char *name, const Node *value)
{
    const Var *flag = ir_mutable(splitter->ir, &splitter->region, name, value);
    map_put(splitter->ir->arena, &splitter->launch->varying, flag, flag);
    return flag;
}

static void split_masked_if(Splitter *splitter, const Node *branch)
{
    Module *ir = splitter->ir;
    const Var *taken[2] = {new_flag(splitter, "taken", branch->args[0]), NULL};
    if (branch->args[2]->count > 0)
        taken[1] = new_flag(splitter, "other", logic_not(ir, ir_ref(ir, taken[0])));
    end_region(splitter);
    for (size_t arm = 0; arm < 2 && taken[arm]; arm++) {
        Mask mask = {taken[arm], NULL, splitter->mask};
        ir_emit(ir, &splitter->out, split_block(splitter->launch, &mask, branch->args[1 + arm]));
    }
}

/* The group repeats the body for as long as any work-item does. */
static void split_masked_loop(Splitter *splitter, const Node *loop)
{
    Module *ir = splitter->ir;
    loop = loop->op == OP_FOR ? count_with_while(ir, loop, &splitter->region) : loop;
    const Var *going = new_flag(splitter, "going", ir_bool(ir, true));
    end_region(splitter);
    Splitter turn = {splitter->launch, ir, .mask = &(Mask){.active = going}};
    const Var *active = new_flag(&turn, "active", loop->args[0]);
    ir_emit(ir, &turn.region, ir_assign(ir, going, ir_ref(ir, active)));
    const Node *any = gather(&turn, OP_BIT_OR, ir_ref(ir, active));
    ir_emit(ir, &turn.out, ir_if(ir, logic_not(ir, any), ir_break(ir), NULL));
    ir_emit(ir, &turn.out, split_block(turn.launch, &(Mask){active, going, NULL}, loop->args[1]));
    ir_emit(ir, &splitter->out, ir_while(ir, ir_bool(ir, true), ir_block_of(ir, &turn.out)));
}

typedef struct Assignments {
    const Launch *launch;
    Map declared;
} Assignments;

static bool assigns_for_group(const void *context, const Node *node)
{
    const Assignments *assignments = context;
    return node->op == OP_ASSIGN && !map_get(&assignments->launch->varying, node->var) &&
           !map_get(&assignments->declared, node->var);
}

/* Whether the statement, or something in it, is done by the group as one. */
static bool is_for_group(const Splitter *splitter, const Node *statement)
{
    const Launch *launch = splitter->launch;
    if (find_meeting(statement))
        return true;
    if (splitter->mask)
        return false;
    if (statement->op == OP_LET)
        return !map_get(&launch->varying, statement->var);
    if (statement->op == OP_ASSERT)
        return !may_differ(launch, statement);
    Assignments assignments = {.launch = launch};
    collect_declarations(splitter->ir->arena, statement, &assignments.declared);
    return node_has(statement, EFFECT_BREAKS) ||
           node_find(statement, assigns_for_group, &assignments);
}

/* Whether it neither sees what the open region does, nor relies on its checks. */
static bool can_go_first(const Node *statement)
{
    if (statement->op == OP_ALLOC)
        return statement->size == 1 + statement->count;
    return statement->op == OP_LET && !node_has(statement, ~(unsigned)EFFECT_READS_VAR);
}

static void emit_for_group(Splitter *splitter, const Node *statement)
{
    if (!can_go_first(statement))
        end_region(splitter);
    ir_emit(splitter->ir, &splitter->out, statement->op == OP_BARRIER ? NULL : statement);
}

static void split_statement(Splitter *splitter, const Node *statement)
{
    Module *ir = splitter->ir;
    Op op = statement->op;
    bool is_control = op == OP_IF || op == OP_FOR || op == OP_WHILE;
    if (is_control && (splitter->mask || diverges(splitter->launch, statement))) {
        (op == OP_IF ? split_masked_if : split_masked_loop)(splitter, statement);
        return;
    }
    for (size_t i = 0; i < statement->count; i++) {
        const Node *operand = statement->args[i];
        if (operand->op == OP_BLOCK)
            operand = split_block(splitter->launch, NULL, operand);
        else if (op == OP_ALLOC)
            operand = gather(splitter, OP_COUNT, operand);
        statement = ir_with_arg(ir, statement, i, operand);
    }
    emit_for_group(splitter, statement);
}

static bool outlives_region(const Splitter *splitter, const Var *buffer, const Node *rest)
{
    bool has_ended = false;
    EACH_OPERAND(statement, rest) {
        has_ended = has_ended || is_for_group(splitter, *statement);
        if (has_ended && (*statement)->op != OP_FREE && node_uses(*statement, buffer))
            return true;
    }
    return false;
}

/* The pool has only the product of the dimensions. */
static void check_private_shape(Splitter *splitter, const Node *alloc)
{
    Module *ir = splitter->ir;
    ir_emit(ir, &splitter->region, alloc_checks(ir, alloc));
    if (alloc->count < 2)
        return;
    const Node *is_empty = logic_not(ir, index_all_positive(ir, alloc->count, alloc->args));
    const char *message = arena_printf(ir->arena, "the size of '%s' overflows", alloc->var->name);
    ir_emit(ir, &splitter->region,
            ir_assert(ir, logic_or(ir, product_fits(ir, alloc->count, alloc->args), is_empty),
                      message, 0, NULL));
}

/* Gives the rest of the block, which now uses the pool. */
static const Node *split_private(Splitter *splitter, const Node *alloc, const Node *rest)
{
    Module *ir = splitter->ir;
    Launch *launch = splitter->launch;
    const Node *room = NULL;
    if (splitter->mask || may_differ(launch, alloc) || alloc->count == MAX_RANK ||
        !uses_only_elements(rest, alloc->var)) {
        check_private_shape(splitter, alloc);
        room = gather(splitter, OP_MAX, index_product(ir, alloc->count, alloc->args));
        end_region(splitter);
    }
    Pooled pooled = pool_private(launch, alloc, rest, room);
    emit_for_group(splitter, pooled.alloc);
    return pooled.code;
}

/* Each `free` goes, since its buffer's region may have ended. */
static const Node *split_block(Launch *launch, const Mask *mask, const Node *block)
{
    Module *ir = launch->ir;
    Splitter splitter = {launch, ir, .mask = mask};
    for (size_t i = 0; i < block->count;) {
        const Node *statement = block->args[i++];
        ir->span = statement->span;
        bool is_private = statement->op == OP_ALLOC && statement->choice != SPACE_SHARED;
        const Node *rest = is_private ? ir_block(ir, block->count - i, block->args + i) : NULL;
        if (rest && outlives_region(&splitter, statement->var, rest)) {
            block = split_private(&splitter, statement, rest);
            i = 0;
        } else if (is_for_group(&splitter, statement)) {
            split_statement(&splitter, statement);
        } else if (statement->op != OP_FREE) {
            ir_emit(ir, &splitter.region, statement);
        }
    }
    end_region(&splitter);
    return ir_block_of(ir, &splitter.out);
}

const Node *split_at_barriers(Launch *launch, const Node *body)
{
    return split_block(launch, NULL, body);
}
