/* Recognizes a contraction by how its accesses move. */
#include "transform/optimize/contraction.h"

#include "analysis/reduction.h"
#include "analysis/trips.h"

enum {
    MAX_ACCUMULATORS = 3,
    LEAST_WORK = 2048, /* a nest that is known to do less, batches aside, is left alone */
    TINY_WORK = 1024,  /* that plain loops finish before a tile is set up */
    LEAST_DEPTH = 4,
    LEAST_COLUMNS = 4
};

typedef struct Finder {
    const Nest *nest;
    Contraction *found;
    NodeList loads;     /* of the operands */
    NodeList guards;    /* conditions that the updates are under */
    const Node *result; /* the store that the first update's value ends in */
} Finder;

static bool add_load(void *context, const Node *node)
{
    Finder *finder = context;
    Arena *arena = finder->nest->scheduler->ir->arena;
    if (node->op == OP_LOAD)
        VEC_PUSH(arena, &finder->loads, node);
    if (node->op != OP_CHOOSE)
        return true;
    size_t earlier = finder->loads.count;
    EACH_OPERAND(operand, node)
        walk(*operand, add_load, finder);
    /* A choice around one operand is packed with it. */
    if (finder->loads.count > earlier + 1)
        VEC_PUSH(arena, &finder->guards, node->args[0]);
    return false;
}

static bool add_update(Finder *finder, const Node *statement)
{
    Scheduler *scheduler = finder->nest->scheduler;
    Module *ir = scheduler->ir;
    Op combiner;
    const Node *value = node_last(statement);
    const Node *running = statement->op == OP_STORE
                              ? find_accumulating_load(ir, statement, &combiner)
                              : find_accumulation(value, ir_ref(ir, statement->var), &combiner);
    if (!running || type_is_vector(value->type))
        return false;
    size_t first = finder->loads.count;
    walk(value, add_load, finder);
    for (size_t i = first; i < finder->loads.count; i++)
        if (finder->loads.items[i] == running)
            finder->loads.items[i] = finder->loads.items[--finder->loads.count];
    Contraction *found = finder->found;
    VEC_PUSH(ir->arena, &found->updates, statement);
    unsigned bytes = kind_bytes(value->type.kind);
    found->bytes = bytes > found->bytes ? bytes : found->bytes;
    found->is_ordered |=
        scheduler->run->target->fp == FP_STRICT && is_ordered_in_strict(combiner, value->type.kind);
    return true;
}

static bool read_body(Finder *finder, const Node *block)
{
    EACH_OPERAND(at, block) {
        const Node *statement = *at;
        if (statement->op == OP_LET) {
            walk(statement, add_load, finder);
        } else if (statement->op == OP_IF && statement->args[2]->count == 0) {
            VEC_PUSH(finder->nest->scheduler->ir->arena, &finder->guards, statement->args[0]);
            walk(statement->args[0], add_load, finder);
            if (!read_body(finder, statement->args[1]))
                return false;
        } else if ((statement->op != OP_STORE && statement->op != OP_ASSIGN) ||
                   !add_update(finder, statement)) {
            return false;
        }
    }
    return true;
}

static bool declares(const void *var, const Node *node)
{
    return node_declares(node) && node->var == var;
}

/* Whether each iteration of the loop has a result of its own. */
static bool is_spatial(const Finder *finder, const Node *loop)
{
    const Node *update = finder->found->updates.items[0];
    return update->op == OP_STORE ? pace_of(finder->nest, update, loop_var(loop)) != PACE_STILL
                                  : node_find(loop->args[1], declares, update->var) != NULL;
}

static bool moves(const Finder *finder, const Node *load, const Node *loop)
{
    return pace_of(finder->nest, load, loop_var(loop)) != PACE_STILL;
}

/* Whether each loop has operands that the other leaves still, and no operand needs both. */
static bool share_loads(const Finder *finder, const Node *row, const Node *column)
{
    bool has[2] = {false, false};
    VEC_EACH(load, &finder->loads) {
        bool with_row = moves(finder, *load, row);
        bool with_column = moves(finder, *load, column);
        if (with_row && with_column)
            return false;
        has[0] |= with_row;
        has[1] |= with_column;
    }
    return has[0] && has[1];
}

static int64_t most_of(const Finder *finder, const Node *loop)
{
    int64_t most = most_trips(finder->nest->site.facts, loop->args[0]);
    return most && most < LEAST_WORK ? most : LEAST_WORK;
}

/* The columns become vector lanes, so they should be contiguous in the result. */
static bool choose_loops(const Finder *finder, size_t *row, size_t *column)
{
    const NodeList *loops = &finder->nest->loops;
    int best = 0;
    for (size_t c = 0; c < loops->count; c++) {
        const Node *loop = loops->items[c];
        if (!is_spatial(finder, loop) || most_of(finder, loop) < LEAST_COLUMNS)
            continue;
        int score = 1 + (finder->result &&
                         pace_of(finder->nest, finder->result, loop_var(loop)) == PACE_CONTIGUOUS);
        for (size_t r = 0; r < loops->count && score >= best; r++) {
            if (r != c && most_of(finder, loops->items[r]) > 1 &&
                is_spatial(finder, loops->items[r]) && share_loads(finder, loops->items[r], loop)) {
                best = score;
                *row = r;
                *column = c;
            }
        }
    }
    return best > 0;
}

/* The first store after the reduction, in the innermost spatial loop. */
static const Node *find_result(const Finder *finder)
{
    const Node *update = finder->found->updates.items[0];
    const NodeList *loops = &finder->nest->loops;
    for (size_t i = loops->count; update->op != OP_STORE && i-- > 0;)
        if (is_spatial(finder, loops->items[i]))
            return node_find_op(loops->items[i], OP_STORE);
    return update->op == OP_STORE ? update : NULL;
}

static bool is_tested(const Finder *finder, const Node *loop)
{
    VEC_EACH(guard, &finder->guards)
        if (nest_depends(finder->nest, *guard, loop_var(loop)))
            return true;
    return false;
}

/* The loops around the row loop join it if they move the same operands, which fills tiles better.
 * But then a condition on one of them would need a division in the innermost loop. */
static size_t first_row(const Finder *finder, size_t row, size_t column)
{
    const Node *const *loops = finder->nest->loops.items;
    while (row > 0 && row - 1 != column && !is_tested(finder, loops[row]) &&
           !is_tested(finder, loops[row - 1]) && !has_plan(loops[row - 1]) &&
           holds_only(loops[row - 1], loops[row]) && is_spatial(finder, loops[row - 1]) &&
           share_loads(finder, loops[row - 1], loops[column]))
        row--;
    return row;
}

static bool sort_loops(Finder *finder, size_t row, size_t column)
{
    const Scheduler *scheduler = finder->nest->scheduler;
    const NodeList *loops = &finder->nest->loops;
    Contraction *found = finder->found;
    size_t rows = first_row(finder, row, column);
    size_t root = rows < column ? rows : column;
    while (root > 0 && holds_only(loops->items[root - 1], loops->items[root]) &&
           !has_plan(loops->items[root - 1]))
        root--;
    int64_t work = 1;
    int64_t depth = 1;
    for (size_t i = root; i < loops->count; i++) {
        const Node *loop = loops->items[i];
        if (has_plan(loop))
            return false;
        bool is_row = i >= rows && i <= row;
        if (work < LEAST_WORK && (is_row || i == column || !is_spatial(finder, loop)))
            work *= most_of(finder, loop);
        if (!is_spatial(finder, loop)) {
            VEC_PUSH(scheduler->ir->arena, &found->reductions, loop);
            depth = depth < LEAST_WORK ? depth * most_of(finder, loop) : depth;
        } else if (i != column) {
            add_loop(scheduler, is_row ? &found->rows : &found->batch, loop_var(loop));
        }
    }
    found->root = loop_var(loops->items[root]);
    found->column = loop_var(loops->items[column]);
    return depth >= LEAST_DEPTH && work >= LEAST_WORK;
}

bool find_contraction(const Nest *nest, Contraction *contraction)
{
    *contraction = (Contraction){0};
    Finder finder = {nest, contraction, .loads = {0}};
    if (nest->loops.count < 3 || node_has(nest->site.node, EFFECTS_CALL | EFFECTS_JUMP) ||
        !read_body(&finder, nest->site.node->args[1]) || contraction->updates.count == 0 ||
        contraction->updates.count > MAX_ACCUMULATORS)
        return false;
    /* What is loaded or tested between the reduction's loops ends up in the innermost one. */
    bool is_inside = false;
    for (size_t i = 0; i < nest->site.around.count; i++) {
        const Node *node = nest->site.around.items[i];
        is_inside |= node->op == OP_FOR && !is_spatial(&finder, node);
        if (node->op == OP_IF && is_inside)
            VEC_PUSH(nest->scheduler->ir->arena, &finder.guards, node->args[0]);
    }
    VEC_EACH(loop, &nest->loops)
        EACH_OPERAND(statement, (*loop)->args[1])
            if (*loop != nest->site.node && (*statement)->op == OP_LET &&
                nest_depends(nest, nest->site.node, (*statement)->var) &&
                (*statement)->var->role == ROLE_VALUE)
                walk(*statement, add_load, &finder);
    contraction->is_guarded = finder.guards.count > 0;
    finder.result = find_result(&finder);
    size_t row = 0;
    size_t column = 0;
    return choose_loops(&finder, &row, &column) && sort_loops(&finder, row, column);
}

/* Up to how many iterations of a loop the nest is better as written: those that stream
 * through memory, as a matrix times a vector does. */
static int64_t thin_count(const Nest *nest, const Var *loop)
{
    const Var *innermost = loop_var(nest->site.node);
    if (loop == innermost)
        return 1;
    int64_t count = 2;
    VEC_EACH(access, &nest->accesses)
        if (count > 0 && pace_of(nest, *access, innermost) > PACE_CONTIGUOUS)
            count = pace_of(nest, *access, loop) == PACE_CONTIGUOUS;
    return count;
}

void exempt_small_sizes(const Nest *nest, const Contraction *contraction)
{
    if (contraction->reductions.count > 1)
        return;
    Arena *arena = nest->scheduler->ir->arena;
    VEC(Operand) operands = {0};
    VEC_PUSH(arena, &operands, (Operand){.var = contraction->root});
    const Var *others[] = {contraction->column, loop_var(contraction->reductions.items[0])};
    const LoopList sides[] = {contraction->rows, {others, 1, 1}, {others + 1, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        VEC_EACH(loop, &sides[i])
            VEC_PUSH(arena, &operands, (Operand){.var = *loop});
    VEC_PUSH(arena, &operands, (Operand){.number = TINY_WORK});
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        int64_t count = thin_count(nest, sides[i].items[sides[i].count - 1]);
        if (count == 0)
            continue;
        VEC_EACH(loop, &sides[i])
            VEC_PUSH(arena, &operands, (Operand){.var = *loop});
        VEC_PUSH(arena, &operands, (Operand){.number = count});
    }
    step_exempt(nest, &(Request){operands.count, operands.items, {0}});
}
