/* Picks the innermost loops of a kernel that get aligned vectors. Those that a work-group shares
 * along one row are taken together, so that each member has the same elements in all of them. */
#include "transform/vectorize/gpu.h"

/* Of a row that gets no vectors, for each member. */
enum {
    SCALAR_SHARE = 16
};

typedef struct Namer {
    Module *ir;
    Map ids;
    NodeList *lets;
} Namer;

static const Node *name_id(void *context, const Node *node)
{
    Namer *namer = context;
    Module *ir = namer->ir;
    if (!op_asks_dimension(node->op) || node->args[0]->op != OP_CONST)
        return node;
    if (!node_map_get(&namer->ids, node))
        node_map_put(ir->arena, &namer->ids, node, ir_bind(ir, namer->lets, "id", node));
    return node_map_get(&namer->ids, node);
}

const Node *name_ids(Module *ir, const Node *code, NodeList *lets)
{
    return rewrite_upward(ir, code, name_id, &(Namer){ir, .lets = lets});
}

void report_sweep(const Sweep *sweep, Span span, const char *what, const char *obstacle)
{
    const PassRun *run = sweep->run;
    if (run->remarks && obstacle)
        diagnose(run->diagnostics, SEVERITY_REMARK, span, "did not vectorize %s: %s", what,
                 obstacle);
    else if (run->remarks)
        diagnose(run->diagnostics, SEVERITY_REMARK, span, "vectorized %s: %u lanes%s", what,
                 sweep->lanes, sweep->id_count ? ", across the ends of its rows" : "");
}

typedef struct Stager {
    const PassRun *run;
    Staging *staging;
    Facts *facts;
    Map shapes;
    Map declared; /* in the kernel's body */
    NodeList prologue;
    unsigned depth; /* of blocks */
} Stager;

static bool is_member(const void *context, const Node *atom)
{
    const Stager *stager = context;
    VEC_EACH(let, &stager->prologue)
        if (atom->op == OP_VAR && (*let)->var == atom->var)
            return (*let)->args[0]->op == OP_LOCAL_ID;
    return false;
}

/* The loop as it was before it was dealt out among a work-group; NULL if that is hidden. */
static const Node *gather_dealt(const Stager *stager, const Node *loop, Share *share)
{
    Module *ir = stager->run->ir;
    const Node *range = loop->args[0];
    Poly start = facts_poly(stager->facts, range->args[0]);
    share->member = poly_find(&start, is_member, stager);
    share->members = range->args[2];
    if (!share->member)
        return NULL;
    Poly weight;
    Poly first;
    poly_split(&start, share->member, &weight, &first);
    if (!poly_is(&weight, 1) || poly_find(&first, is_member, stager))
        return NULL;
    range = ir_with_args(ir, range, NODES(poly_build(ir, &first), range->args[1], ir_index(ir, 1)));
    return ir_loop_with(ir, ir_with_arg(ir, loop, 0, range), "independent", ir_bool(ir, true));
}

/* Gives whether the host can count the range, and so give it members enough. */
static bool note_length(const Stager *stager, const Node *range, int64_t share)
{
    Module *ir = stager->run->ir;
    Staging *staging = stager->staging;
    const Node *count = range_safe_count(ir, range);
    Poly length = facts_poly(stager->facts, count);
    count = length.valid ? poly_build(ir, &length) : count;
    if (!node_is_pure(count) || node_uses_any(count, &stager->declared))
        return false;
    const Node *members = index_divide_up(ir, count, ir_index(ir, share));
    if (staging->members && !node_equal(members, staging->members))
        members = ir_binary(ir, OP_MAX, staging->members, members);
    staging->members = members;
    return true;
}

static bool is_candidate(const Node *node)
{
    return node->op == OP_FOR && node->choice != LOOP_VECTORIZE && !loop_attribute(node, "lanes") &&
           !node_has(node->args[1], EFFECT_LOOPS) && !loop_has_flag(node, "serial") &&
           !node_has(node->args[0], EFFECTS_VARY);
}

static bool is_dealt_alike(const Node *loop, const Node *other)
{
    if (!is_candidate(other) || !loop_has_flag(other, "dealt"))
        return false;
    for (size_t i = 0; i < 3; i++)
        if (!node_equal(loop->args[0]->args[i], other->args[0]->args[i]))
            return false;
    return true;
}

/* Adds the later loops of the row. Sets their positions in the block, and gives what is left. */
static Around gather_legs(Sweep *sweep, const NodeList *block, size_t *positions)
{
    Module *ir = sweep->run->ir;
    const Node *first = block->items[positions[0]];
    NodeList later = {0};
    bool may_join = loop_has_flag(first, "dealt");
    for (size_t i = positions[0] + 1; i < block->count; i++) {
        const Node *other = block->items[i];
        /* A store that was put off would be lost. */
        may_join &= !node_has(other, EFFECTS_JUMP) && sweep->count < MOST_LEGS;
        if (may_join && is_dealt_alike(first, other) &&
            !add_leg(sweep, ir_loop_with(ir, other, "independent", ir_bool(ir, true))))
            positions[sweep->count - 1] = i;
        else
            ir_emit(ir, &later, other);
    }
    return (Around){ir_block(ir, positions[0], block->items), ir_block_of(ir, &later)};
}

/* Replaces the loop at `position`, and those that go with it, by blocks. */
static void stage_loop(Stager *stager, NodeList *block, size_t position)
{
    Module *ir = stager->run->ir;
    const Node *node = block->items[position];
    bool is_dealt = loop_has_flag(node, "dealt");
    Share share = {ir_index(ir, 0), ir_index(ir, 1), .slots = 1};
    const Node *loop = is_dealt ? gather_dealt(stager, node, &share) : node;
    if (!loop || !node_is(loop->args[0]->args[2], 1))
        return;
    const Node *range = ir_clone(ir, loop->args[0], &(Map){0});
    /* Only then does the sweep see all else that the kernel does with a buffer. */
    bool is_outermost = is_dealt && stager->depth == 1;
    const Map *scratch = is_outermost ? stager->staging->scratch : NULL;
    Sweep sweep = {stager->run, stager->facts, &stager->shapes,
                   scratch,     range,         .is_plain = !is_dealt};
    size_t positions[MOST_LEGS] = {position};
    const char *obstacle = add_leg(&sweep, loop);
    Around alone = {ir_nothing(ir), ir_nothing(ir)};
    if (!obstacle)
        obstacle = plan_sweep(&sweep, is_dealt ? gather_legs(&sweep, block, positions) : alone);
    const char *name = arena_printf(ir->arena, "the loop over '%s'", range->var->name);
    for (size_t k = 0; k < (obstacle ? 1 : sweep.count); k++)
        report_sweep(&sweep, block->items[positions[k]]->span, name, obstacle);
    if (obstacle)
        return;
    if (is_dealt) {
        share.slots = count_slots(&sweep);
        bool is_counted = note_length(stager, range, (int64_t)share.slots * sweep.lanes);
        stager->staging->keeps_rows |= is_counted && keeps_cells(&sweep);
        share.fits = is_counted && keeps_cells(&sweep) && stager->staging->fits;
        /* The loops for the excess need registers too. They differ in how many vectors they take
         * at once, so with units an element would pass from one member to another. */
        if (keeps_cells(&sweep) && !share.fits)
            share.slots -= share.slots / 4;
        else
            share.unit = stager->staging->unit;
    }
    const Node *code[MOST_LEGS];
    split_aligned(&sweep, share, code);
    for (size_t k = 0; k < sweep.count; k++)
        block->items[positions[k]] = code[k];
    for (size_t i = 0; i < sweep.cells.count && is_outermost; i++)
        map_put(ir->arena, &stager->staging->private_rows,
                sweep.cells.items[i].element->args[0]->var, node);
}

static const Node *stage_node(void *context, const Node *node);

static const Node *stage_block(Stager *stager, const Node *node)
{
    Module *ir = stager->run->ir;
    NodeList block = {0};
    EACH_OPERAND(statement, node)
        VEC_PUSH(ir->arena, &block, *statement);
    FactsMark mark = facts_mark(stager->facts);
    stager->depth++;
    for (size_t i = 0; i < block.count; i++) {
        if (is_candidate(block.items[i]))
            stage_loop(stager, &block, i);
        if (block.items[i]->op != OP_BLOCK)
            block.items[i] = stage_node(stager, block.items[i]);
        facts_learn(stager->facts, node->args[i]);
    }
    stager->depth--;
    facts_forget(stager->facts, mark);
    ir->span = node->span;
    return ir_block_of(ir, &block);
}

static const Node *stage_node(void *context, const Node *node)
{
    Stager *stager = context;
    if (!node_has(node, EFFECT_LOOPS) || node_is_vector_if(node) ||
        (node->op == OP_FOR && (node->choice == LOOP_VECTORIZE || loop_attribute(node, "lanes"))))
        return node;
    if (node->op == OP_BLOCK)
        return stage_block(stager, node);
    bool is_dealt = node->op == OP_FOR && loop_has_flag(node, "dealt");
    const Node *whole = is_dealt ? gather_dealt(stager, node, &(Share){0}) : NULL;
    if (whole)
        note_length(stager, whole->args[0], SCALAR_SHARE);
    return rewrite_with_facts(stager->facts, node, stage_node, stager);
}

const Node *stage_kernel_loops(const PassRun *run, const Function *kernel, Staging *staging)
{
    Module *ir = run->ir;
    if (kernel->is_esimd || !node_has(kernel->body, EFFECT_LOOPS) ||
        node_find_op(kernel->body, OP_PART))
        return kernel->body;
    Stager stager = {run, staging, facts_new(ir, kernel),
                     .shapes = collect_shapes(ir->arena, kernel)};
    const Node *named = name_ids(ir, kernel->body, &stager.prologue);
    const Node *body = ir_block(ir, NODES(ir_block_of(ir, &stager.prologue), named));
    collect_declarations(ir->arena, body, &stager.declared);
    const Node *staged = stage_node(&stager, body);
    return node_equal(staged, body) ? kernel->body : staged;
}
