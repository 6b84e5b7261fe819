/* Cuts each loop of a sweep in up to three: the vectors whose cells stay in registers from loop to
 * loop, any further vectors, and the ends of the row, one element at a time. A test at run time
 * gives the last part everything if the buffers are not aligned alike. */
#include "transform/vectorize/gpu.h"

enum {
    MOST_SLOTS = 8,
    REGISTER_BYTES = 4,
    /* A work-item's room for cells, which leaves a GPU with all of its threads or half of them. */
    CUDA_KEPT_BYTES = 128,
    KEPT_BYTES = 64
};

typedef struct Splitter {
    const Sweep *sweep;
    Module *ir;
    Share share;
    const Node *count, *head, *whole; /* iterations: all, before the vectors, and in them */
    const Node *first, *rest;         /* where the vectors start and end */
    const Node *stride;               /* between those that a member takes at once */
    const Var **kept[MOST_SLOTS];     /* NULL, or a `var` for each cell that several legs touch */
} Splitter;

bool keeps_cells(const Sweep *sweep)
{
    VEC_EACH(cell, &sweep->cells)
        if (cell->first < cell->last)
            return true;
    return false;
}

unsigned count_slots(const Sweep *sweep)
{
    unsigned most = 1;
    for (size_t k = 0; k < sweep->count; k++) {
        unsigned before = 0;
        unsigned after = 0;
        VEC_EACH(cell, &sweep->cells) {
            /* A lane that has been worked on takes a whole register. */
            unsigned bytes = kind_bytes(cell->value->type.kind);
            bytes = (cell->first < cell->last && bytes < REGISTER_BYTES ? REGISTER_BYTES : bytes) *
                    sweep->lanes;
            bool is_held = cell->first < k || cell_is_needed(cell, sweep->legs[k].body);
            before += cell->first <= k && k <= cell->last && is_held ? bytes : 0;
            after += cell->first <= k && k < cell->last ? bytes : 0;
        }
        most = before > most ? before : most;
        most = after > most ? after : most;
    }
    unsigned slots = (target_is_cuda(sweep->run->target) ? CUDA_KEPT_BYTES : KEPT_BYTES) / most;
    return slots < 1 ? 1 : slots > MOST_SLOTS ? MOST_SLOTS : slots;
}

static const Node *both(Module *ir, const Node *a, const Node *b)
{
    return node_is(a, true) ? b : ir_binary(ir, OP_BIT_AND, a, b);
}

static const Node *test_vectors(const Splitter *splitter, const Node *first)
{
    Module *ir = splitter->ir;
    const Sweep *sweep = splitter->sweep;
    const Node *test = ir_bool(ir, true);
    VEC_EACH(cell, &sweep->cells)
        if (cell->is_in_step)
            test = both(ir, test,
                        ir_make(ir, OP_IS_ALIGNED, TYPE_BOOL,
                                NODES(cell->element->args[0], index_add(ir, cell->base, first),
                                      ir_index(ir, sweep->lanes))));
    /* Lanes count their ids in 32 bits. */
    for (unsigned d = 1; d < sweep->id_count; d++)
        test = both(ir, test, ir_binary(ir, OP_LE, sweep->extents[d], ir_index(ir, INT32_MAX)));
    /* A short row takes fewer steps with no vectors than with vectors and ends. */
    const Node *members = splitter->share.members;
    if (!splitter->share.fits && !keeps_cells(sweep) && !node_is(members, 1))
        test = both(ir, test, ir_binary(ir, OP_GT, splitter->count, index_scale(ir, members, 2)));
    return test;
}

/* The head is what a buffer needs that starts aligned, as nearly all do. */
static void measure(Splitter *splitter, NodeList *out)
{
    Module *ir = splitter->ir;
    const Sweep *sweep = splitter->sweep;
    const Node *start = sweep->range->args[0];
    const Node *zero = ir_index(ir, 0);
    int64_t lanes = sweep->lanes;
    splitter->count = ir_bind(ir, out, "count", range_safe_count(ir, sweep->range));
    const Node *ahead = index_sub(ir, zero, index_add(ir, sweep->base, start));
    splitter->head =
        ahead->op == OP_CONST
            ? ir_index(ir, (int64_t)ahead->value & (lanes - 1))
            : ir_bind(ir, out, "head", ir_binary(ir, OP_BIT_AND, ahead, ir_index(ir, lanes - 1)));
    const Node *first = splitter->first = index_add(ir, start, splitter->head);
    /* An empty range's count may be the least index. */
    const Node *room =
        index_sub(ir, ir_binary(ir, OP_MAX, splitter->count, splitter->head), splitter->head);
    splitter->whole =
        ir_bind(ir, out, "whole",
                ir_ternary(ir, OP_SELECT, test_vectors(splitter, first),
                           ir_binary(ir, OP_BIT_AND, room, ir_index(ir, -lanes)), zero));
    splitter->rest = ir_bind(ir, out, "rest", index_add(ir, first, splitter->whole));
    const Share *share = &splitter->share;
    splitter->stride =
        index_scale(ir, share->unit ? ir_index(ir, share->unit) : share->members, lanes);
}

/* Each unit of members takes a stretch of its own, so that their vectors' distances are constants,
 * which need no registers. */
static const Node *first_of(const Splitter *splitter, unsigned count)
{
    Module *ir = splitter->ir;
    const Share *share = &splitter->share;
    const Node *vector = share->member;
    if (share->unit && count > 1) {
        const Node *earlier =
            ir_binary(ir, OP_BIT_AND, vector, ir_index(ir, -(int64_t)share->unit));
        vector = index_add(ir, vector, index_scale(ir, earlier, count - 1));
    }
    return index_add(ir, splitter->first, index_scale(ir, vector, splitter->sweep->lanes));
}

static const Var *declare_cell(const Splitter *splitter, const Cell *cell, unsigned lanes,
                               NodeList *out)
{
    Module *ir = splitter->ir;
    Type type = type_of(cell->value->type.kind, lanes);
    return ir_mutable(ir, out, cell->value->name, ir_const(ir, type, 0));
}

static bool is_written_after(const Sweep *sweep, const Cell *cell, size_t leg)
{
    while (++leg <= cell->last)
        if (cell_is_written(cell, sweep->legs[leg].body))
            return true;
    return false;
}

/* One vector, or one element, of a leg. */
typedef struct Turn {
    NodeList declarations, loads, work;
} Turn;

/* `kept` is NULL if the cells go through memory between legs. */
static Turn take_turn(const Splitter *splitter, size_t k, const Node *first, unsigned lanes,
                      const Var *const *kept)
{
    Module *ir = splitter->ir;
    const Sweep *sweep = splitter->sweep;
    const Leg *leg = &sweep->legs[k];
    const Node *body = kept ? leg->body : leg->passing;
    const Var **values = ARENA_NEW(ir->arena, const Var *, sweep->cells.count);
    Turn turn = {0};
    NodeList stores = {0};
    for (size_t i = 0; i < sweep->cells.count; i++) {
        const Cell *cell = &sweep->cells.items[i];
        if (!node_uses(body, cell->value))
            continue;
        values[i] =
            kept && kept[i] ? kept[i] : declare_cell(splitter, cell, lanes, &turn.declarations);
        if (cell_is_needed(cell, body) && (!kept || cell->first == k))
            ir_emit(ir, &turn.loads,
                    ir_assign(ir, values[i], load_cell(sweep, cell, first, lanes)));
        bool is_read = kept ? !cell->is_scratch && !is_written_after(sweep, cell, k)
                            : cell->unstored != k && (!cell->is_scratch || k < cell->last);
        if (is_read && cell_is_written(cell, leg->body))
            ir_emit(ir, &stores, store_cell(sweep, cell, first, ir_ref(ir, values[i])));
    }
    ir_emit(ir, &turn.work, run_leg(sweep, leg, body, first, lanes, values));
    ir_emit(ir, &turn.work, ir_block_of(ir, &stores));
    return turn;
}

/* A member's vectors from `first` on: all their loads, so that those overlap, then their work. */
static const Node *take_vectors(const Splitter *splitter, size_t k, const Node *first,
                                unsigned count, bool is_kept, const Node *meanwhile)
{
    Module *ir = splitter->ir;
    NodeList loads = {0};
    NodeList work = {0};
    /* A GPU compares 32 bits in half the time. */
    const Node *far = ir_index(ir, INT32_MAX);
    const Node *room = ir_binary(ir, OP_MIN, index_sub(ir, splitter->rest, first), far);
    room = count > 1 ? ir_bind(ir, &loads, "room", ir_cast(ir, KIND_I32, room)) : NULL;
    for (unsigned slot = 0; slot < count; slot++) {
        const Node *distance = index_scale(ir, splitter->stride, slot);
        const Node *inside = room ? ir_binary(ir, OP_LT, ir_cast(ir, KIND_I32, distance), room)
                                  : ir_binary(ir, OP_LT, first, splitter->rest);
        Turn turn = take_turn(splitter, k, index_add(ir, first, distance), splitter->sweep->lanes,
                              is_kept ? splitter->kept[slot] : NULL);
        ir_emit(ir, &loads, ir_block_of(ir, &turn.declarations));
        const Node *fetch = ir_block_of(ir, &turn.loads);
        if (count > 1 && fetch->count > 0)
            ir_emit(ir, &loads, ir_if(ir, inside, fetch, NULL));
        const Node *all =
            ir_block(ir, NODES(count > 1 ? NULL : fetch, ir_block_of(ir, &turn.work)));
        ir_emit(ir, &work, ir_if(ir, inside, all, NULL));
    }
    return ir_block(ir, NODES(ir_block_of(ir, &loads), meanwhile, ir_block_of(ir, &work)));
}

static const Node *aligned_loop(Module *ir, const Node *range, const Node *body)
{
    return ir_loop_with(ir, ir_for(ir, range, body), "aligned", ir_bool(ir, true));
}

/* The accesses use the loop's variable, so that none is hoisted out of the promise. */
static const Node *take_first_vectors(const Splitter *splitter, size_t k, const Node *meanwhile)
{
    Module *ir = splitter->ir;
    const Var *once = ir_var(ir, "once", TYPE_INDEX, ROLE_VALUE);
    NodeList out = {0};
    const Node *first =
        ir_bind(ir, &out, "first",
                index_add(ir, first_of(splitter, splitter->share.slots), ir_ref(ir, once)));
    ir_emit(ir, &out, take_vectors(splitter, k, first, splitter->share.slots, true, meanwhile));
    return aligned_loop(ir, ir_range(ir, once, ir_index(ir, 0), ir_index(ir, 1), NULL),
                        ir_block_of(ir, &out));
}

/* Fewer at once where the kept cells are live, or where many lanes fill the registers. */
static const Node *take_further_vectors(const Splitter *splitter, size_t k, unsigned taken)
{
    Module *ir = splitter->ir;
    bool is_tight = taken && k > 0 && k + 1 < splitter->sweep->count;
    unsigned count = splitter->sweep->lanes > 8 ? 1 : (splitter->share.slots + 1) / 2;
    count = is_tight ? (count + 1) / 2 : count;
    const Var *first = ir_var(ir, "first", TYPE_INDEX, ROLE_VALUE);
    const Node *each = index_scale(ir, splitter->share.members, splitter->sweep->lanes);
    const Node *start = index_add(ir, first_of(splitter, count), index_scale(ir, each, taken));
    return aligned_loop(ir,
                        ir_range(ir, first, start, splitter->rest, index_scale(ir, each, count)),
                        take_vectors(splitter, k, ir_ref(ir, first), count, false, NULL));
}

static const Node *take_ends(const Splitter *splitter, size_t k)
{
    Module *ir = splitter->ir;
    const Node *range = splitter->sweep->range;
    const Node *end = ir_ref(ir, ir_var(ir, "end", TYPE_INDEX, ROLE_VALUE));
    const Node *skipped = node_is(splitter->head, 0)
                              ? splitter->whole
                              : ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_LT, end, splitter->head),
                                           ir_index(ir, 0), splitter->whole);
    NodeList out = {0};
    const Node *counter = ir_bind(ir, &out, range->var->name,
                                  index_add(ir, range->args[0], index_add(ir, end, skipped)));
    Turn turn = take_turn(splitter, k, counter, 1, NULL);
    const Node *body =
        ir_block(ir, NODES(ir_block_of(ir, &out), ir_block_of(ir, &turn.declarations),
                           ir_block_of(ir, &turn.loads), ir_block_of(ir, &turn.work)));
    range = ir_range(ir, end->var, splitter->share.member,
                     index_sub(ir, splitter->count, splitter->whole), splitter->share.members);
    return ir_loop_serial(ir, ir_for(ir, range, body));
}

void split_aligned(const Sweep *sweep, Share share, const Node **code)
{
    Module *ir = sweep->run->ir;
    Splitter splitter = {sweep, ir, .share = share};
    NodeList out = {0};
    ir->span = sweep->legs[0].loop->span;
    measure(&splitter, &out);
    unsigned taken = share.fits || keeps_cells(sweep) ? share.slots : 0;
    for (unsigned slot = 0; slot < taken; slot++) {
        splitter.kept[slot] = ARENA_NEW(ir->arena, const Var *, sweep->cells.count + 1);
        for (size_t i = 0; i < sweep->cells.count; i++)
            if (sweep->cells.items[i].first < sweep->cells.items[i].last)
                splitter.kept[slot][i] =
                    declare_cell(&splitter, &sweep->cells.items[i], sweep->lanes, &out);
    }
    for (size_t k = 0; k < sweep->count; k++, out = (NodeList){0}) {
        ir->span = sweep->legs[k].loop->span;
        const Node *further = share.fits ? NULL : take_further_vectors(&splitter, k, taken);
        const Node *ends = take_ends(&splitter, k);
        /* The ends wait for memory while the vectors do. */
        bool overlaps = taken > 1 && k == 0;
        const Node *first = taken ? take_first_vectors(&splitter, k, overlaps ? ends : NULL) : NULL;
        ir_emit(
            ir, &out,
            ir_block(ir, NODES(k ? first : further, k ? further : first, overlaps ? NULL : ends)));
        code[k] = ir_block_of(ir, &out);
    }
}
