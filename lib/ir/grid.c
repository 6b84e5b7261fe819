#include "ir/grid.h"

#include "ir/arith.h"
#include "ir/walk.h"

const Node *ir_grid(Module *ir, unsigned rank, const Node *const *global, const Node *const *local,
                    const Node *const *offset)
{
    const Node *args[3 * MAX_GRID_RANK];
    for (unsigned d = 0; d < rank; d++) {
        args[d] = global[d];
        args[rank + d] = local ? local[d] : ir_index(ir, 1);
        args[2 * rank + d] = offset ? offset[d] : ir_index(ir, 0);
    }
    Node head = {.op = OP_GRID, .choice = (uint8_t)rank, .type = TYPE_VOID, .value = local != NULL};
    return ir_node(ir, &head, 3 * (size_t)rank, args);
}

const Node *grid_groups(Module *ir, const Node *grid, unsigned dimension)
{
    return index_div(ir, grid_global(grid, dimension), grid_local(grid, dimension));
}

Place place_in(Module *ir, const Node *grid)
{
    Place place = {.rank = grid->choice};
    for (unsigned d = 0; d < place.rank; d++) {
        place_row(&place, OP_GLOBAL_SIZE)[d] = grid_global(grid, d);
        place_row(&place, OP_LOCAL_SIZE)[d] = grid_local(grid, d);
        place_row(&place, OP_GLOBAL_OFFSET)[d] = grid_offset(grid, d);
        place_row(&place, OP_NUM_GROUPS)[d] = grid_groups(ir, grid, d);
    }
    return place;
}

Place place_as_asked(Module *ir, unsigned rank)
{
    Place place = {.rank = rank};
    for (Op builtin = OP_GLOBAL_ID; builtin <= OP_NUM_GROUPS; builtin++)
        for (unsigned d = 0; d < rank; d++)
            place_row(&place, builtin)[d] = ir_ask(ir, builtin, d);
    return place;
}

const Node *place_answer(Module *ir, const Place *place, const Node *builtin)
{
    Op op = builtin->op;
    const Node *const *row = place->answers[op - OP_GLOBAL_ID];
    const Node *answer =
        ir_index(ir, op == OP_GLOBAL_SIZE || op == OP_LOCAL_SIZE || op == OP_NUM_GROUPS);
    int64_t constant;
    if (node_is_int(builtin->args[0], &constant))
        return constant >= 0 && constant < place->rank ? row[constant] : answer;
    NodeList lets = {0};
    const Node *dimension = ir_bind(ir, &lets, "dimension", builtin->args[0]);
    for (unsigned d = place->rank; d-- > 0;)
        answer = ir_ternary(ir, OP_CHOOSE, ir_binary(ir, OP_EQ, dimension, ir_index(ir, d)), row[d],
                            answer);
    return ir_after_lets(ir, &lets, answer);
}

typedef struct Answerer {
    Module *ir;
    const Place *place;
} Answerer;

static const Node *answer_node(void *context, const Node *node)
{
    const Answerer *answerer = context;
    return op_asks_dimension(node->op) ? place_answer(answerer->ir, answerer->place, node) : node;
}

const Node *place_answer_all(Module *ir, const Place *place, const Node *code)
{
    return rewrite_upward(ir, code, answer_node, &(Answerer){ir, place});
}

const Node *launch_as_call(Module *ir, const Node *launch)
{
    Node head = {.op = OP_CALL, .type = TYPE_VOID, .callee = launch->callee, .span = launch->span};
    return ir_with_args(ir, &head, launch->count - 1, launch->args);
}

void grid_check(Module *ir, const Node *grid, NodeList *out)
{
    ir->span = grid->span;
    const Node *zero = ir_index(ir, 0);
    for (unsigned d = 0; d < grid->choice; d++) {
        const Node *global = grid_global(grid, d);
        const Node *local = grid_local(grid, d);
        ir_emit(ir, out,
                ir_assert(ir, ir_binary(ir, OP_GE, global, zero),
                          "a global size cannot be negative, but is {}", NODES(global)));
        if (!grid_has_local(grid))
            continue;
        ir_emit(ir, out,
                ir_assert(ir, ir_binary(ir, OP_GT, local, zero),
                          "a local size must be 1 or more, but is {}", NODES(local)));
        const Node *divides = ir_binary(ir, OP_EQ, ir_binary(ir, OP_MOD, global, local), zero);
        ir_emit(ir, out,
                ir_assert(ir, divides, "the local size {} does not divide the global size {}",
                          NODES(local, global)));
    }
}

const Node *grid_bind(Module *ir, const Node *grid, NodeList *out)
{
    static const char *const names[] = {"global", "local", "offset"};
    for (size_t i = 0; i < grid->count; i++)
        grid = ir_with_arg(ir, grid, i, ir_bind(ir, out, names[i / grid->choice], grid->args[i]));
    grid_check(ir, grid, out);
    return grid;
}

const Node *ir_ask(Module *ir, Op builtin, unsigned dimension)
{
    return ir_make(ir, builtin, TYPE_INDEX, NODES(ir_index(ir, dimension)));
}

const Node *ir_ask_subgroup(Module *ir, Op builtin)
{
    return ir_make(ir, builtin, TYPE_INDEX, 0, NULL);
}
