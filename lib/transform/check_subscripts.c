/* Makes every subscript's check explicit, so that later passes can prove it away or move it, and
 * so that it survives flattening. */
#include "transform/check_subscripts.h"

#include "ir/arith.h"
#include "transform/pass.h"

typedef struct Checker {
    Module *ir;
    Map shapes;
} Checker;

static const Node *checked(Module *ir, const Node *subscript, const Node *extent, const char *what)
{
    extent = ir_broadcast(ir, extent, subscript->type.lanes);
    if (subscript->op == OP_CHECKED && node_equal(subscript->args[1], extent))
        return subscript;
    return ir_make(ir, OP_CHECKED, subscript->type, NODES(subscript, extent, ir_string(ir, what)));
}

const Node *check_subscript(Module *ir, const Node *shape, const Node *access, unsigned dimension)
{
    const char *what = arena_printf(ir->arena, "dimension %u of '%s'", dimension, shape->var->name);
    return ir_with_arg(ir, access, dimension + 1,
                       checked(ir, access->args[dimension + 1], shape->args[dimension], what));
}

static const Node *check_element(Checker *checker, const Node *access)
{
    const Node *shape = map_get(&checker->shapes, access->args[0]->var);
    for (unsigned d = 0; d < shape->var->rank; d++)
        access = check_subscript(checker->ir, shape, access, d);
    return access;
}

static const Node *check_offset(Checker *checker, const Node *buffer, const Node *offset)
{
    Module *ir = checker->ir;
    Offsets offsets = shape_offsets(ir, map_get(&checker->shapes, buffer->var));
    const char *what = arena_printf(ir->arena, "the memory of '%s'", buffer->var->name);
    return index_add(ir, checked(ir, index_sub(ir, offset, offsets.first), offsets.count, what),
                     offsets.first);
}

/* The offset is checked only where the mask is true, so the operands go into `lets` first. */
static const Node *check_flat(Checker *checker, const Node *access, NodeList *lets)
{
    Module *ir = checker->ir;
    if (access->count < (access->op == OP_FLAT_STORE ? 4 : 3))
        return ir_with_arg(ir, access, 1, check_offset(checker, access->args[0], access->args[1]));
    for (size_t i = 1; i < access->count; i++)
        access = ir_with_arg(ir, access, i, ir_bind(ir, lets, "operand", access->args[i]));
    const Node *offset = check_offset(checker, access->args[0], access->args[1]);
    return ir_with_arg(ir, access, 1,
                       ir_ternary(ir, OP_CHOOSE, node_last(access), offset, ir_index(ir, 0)));
}

static const Node *check_node(void *context, const Node *node)
{
    Checker *checker = context;
    Module *ir = checker->ir;
    NodeList lets = {0};
    if (node_is_element(node) || node->op == OP_ADDRESS)
        return check_element(checker, node);
    if (node->op == OP_FLAT_ATOMIC)
        return ir_with_arg(ir, node, 1, check_offset(checker, node->args[0], node->args[1]));
    if (node->op == OP_FLAT_LOAD || node->op == OP_FLAT_ADDRESS)
        return ir_after_lets(ir, &lets, check_flat(checker, node, &lets));
    if (node->op == OP_EVALUATE && node->args[0]->op == OP_FLAT_STORE) {
        ir_emit(ir, &lets, ir_with_arg(ir, node, 0, check_flat(checker, node->args[0], &lets)));
        return ir_block_of(ir, &lets);
    }
    return node;
}

static const Node *run_check_subscripts(const PassRun *run, const Function *function)
{
    if (!needs_checks(run->target))
        return function->body;
    Checker checker = {run->ir, collect_shapes(run->ir->arena, function)};
    return rewrite_upward(run->ir, function->body, check_node, &checker);
}

const Pass pass_check_subscripts = {
    .name = "check-subscripts",
    .summary = "give every subscript an explicit check",
    .run = run_check_subscripts,
};
