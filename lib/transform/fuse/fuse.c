/* Joins consecutive launches into one, for as long as that is safe. */
#include "transform/fuse/fuse.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/bind_call.h"
#include "transform/device/separate.h"
#include "transform/inline.h"
#include "transform/jumps.h"
#include "transform/remap.h"

enum {
    OPTION_DIVIDE
};

typedef struct Fuser {
    const PassRun *run;
    const Function *host;
    Facts *facts;
    Map shapes;
    Map uses; /* how many launches or other operations use each buffer */
} Fuser;

/* Launches that have joined so far, with the statements between them. */
typedef struct Chain {
    Fusion fusion;
    NodeList before; /* what stood between them, and their arguments and checks */
    NodeList after;  /* the `free`s between them */
    size_t end;      /* the position after the last of them */
} Chain;

/* Whether a statement between two launches means the same before them, or for a `free` after. */
static bool can_step_over(const Node *statement)
{
    bool is_simple = statement->op == OP_ALLOC || statement->op == OP_FREE ||
                     statement->op == OP_LET || statement->op == OP_ASSERT;
    return is_simple && !node_has(statement, EFFECT_READS_MEMORY | EFFECT_OPAQUE);
}

/* Keeps the checks that are not already known to pass. */
static void add_setup(Fuser *fuser, NodeList *out, const NodeList *setup)
{
    VEC_EACH(statement, setup) {
        if ((*statement)->op != OP_ASSERT ||
            !prove_condition(fuser->facts, (*statement)->args[0], true))
            ir_emit(fuser->run->ir, out, *statement);
        facts_learn(fuser->facts, *statement);
    }
}

/* A device links its own library, so even a name from libm says nothing about the builtins. */
static bool calls_undeclared_extern(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_CALL && !node->callee->is_pure;
}

static Obstacle make_piece(Fuser *fuser, const Node *launch, Piece *piece, NodeList *before)
{
    Module *ir = fuser->run->ir;
    const Node *body = remap_kernel(fuser->run, launch->callee);
    const Node *inlined = inline_all(fuser->run, launch->callee, body);
    if (!inlined)
        return (Obstacle){.reason = "it is too large to follow"};
    const Node *unknown = node_find(inlined, calls_undeclared_extern, NULL);
    unknown = unknown ? unknown : find_unknown_effect(ir->arena, inlined);
    if (unknown && unknown->op == OP_CALL)
        return (Obstacle){
            .place = unknown,
            .reason = arena_printf(
                ir->arena,
                "the extern @%s may use the index builtins or memory, as it is not declared 'pure'",
                unknown->callee->name)};
    if (unknown)
        return (Obstacle){.place = unknown, .reason = "the effects of this are unknown"};

    NodeList setup = {0};
    Map values = {0};
    bind_call(ir, &fuser->shapes, launch_as_call(ir, launch), &setup, &values);
    /* A range that is spelt out says more than names for it would. */
    const Node *grid = node_last(launch);
    for (size_t i = 0; i < grid->count; i++)
        if (!node_is_pure(grid->args[i]))
            grid = ir_with_arg(ir, grid, i, ir_bind(ir, &setup, "extent", grid->args[i]));
    grid_check(ir, grid, &setup);
    add_setup(fuser, before, &setup);
    *piece = (Piece){launch, grid, ir_clone(ir, body, &values),
                     ir_clone(ir, remove_jumps(ir, inlined, OP_RETURN, NULL), &values),
                     (unsigned)map_count(module_traits(fuser->run), launch->callee)};
    return (Obstacle){0};
}

static bool promises_alignment(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && loop_has_flag(node, "aligned");
}

/* Before the vectorizer has run, only the kernels that `offload` has tiled make that promise. */
static bool is_tiled(const Function *kernel)
{
    return kernel->is_outlined && node_find(kernel->body, promises_alignment, NULL);
}

static Obstacle try_to_join(Fuser *fuser, Chain *chain, const Node *launch)
{
    Fusion *fusion = &chain->fusion;
    if (is_tiled(launch->callee))
        return (Obstacle){.reason =
                              "a tiled kernel needs its shared memory and registers to itself"};
    if (fusion->count == MAX_PIECES)
        return (Obstacle){.reason = "the fused kernel has as many parts as it may"};
    if (fusion->count > 0 && node_has(launch, EFFECT_READS_MEMORY))
        return (Obstacle){.reason = "its arguments read memory that an earlier launch may write"};
    if (fusion->count > 0 && launch->callee->is_esimd != fusion->pieces[0].launch->callee->is_esimd)
        return (Obstacle){.reason = "only one of them is esimd"};
    Piece *piece = &fusion->pieces[fusion->count++];
    Obstacle obstacle = make_piece(fuser, launch, piece, &chain->before);
    for (const Piece *other = fusion->pieces; other < piece && !obstacle.reason; other++)
        if ((other->traits & piece->traits & TRAIT_SUBGROUPS) &&
            kernel_subgroup_size(other->launch->callee) != kernel_subgroup_size(launch->callee))
            obstacle.reason = "their sub-groups differ in size";
    if (obstacle.reason || fusion->count == 1)
        return obstacle;
    FactsMark mark = facts_mark(fuser->facts);
    obstacle = plan_fusion(fusion);
    facts_forget(fuser->facts, mark);
    return obstacle;
}

static void report_obstacle(const PassRun *run, const Node *earlier, const Node *later,
                            const Obstacle *obstacle)
{
    if (!run->remarks)
        return;
    diagnose(run->diagnostics, SEVERITY_REMARK, later->span, "did not fuse @%s with @%s: %s",
             later->callee->name, earlier->callee->name, obstacle->reason);
    if (obstacle->place)
        diagnose(run->diagnostics, SEVERITY_NOTE, obstacle->place->span, "it is here");
    const Conflict *conflict = &obstacle->conflict;
    for (int i = 0; i < 2 && conflict->earlier; i++)
        diagnose(run->diagnostics, SEVERITY_NOTE, (i ? conflict->later : conflict->earlier)->span,
                 "%s may %s %s element of '%s' here", i ? "another" : "one work-item",
                 (i ? conflict->later_writes : conflict->earlier_writes) ? "write" : "read",
                 i ? "that" : "an", conflict->var->name);
}

static size_t next_launch(const Node *block, size_t at)
{
    while (at < block->count && can_step_over(block->args[at]))
        at++;
    return at < block->count && block->args[at]->op == OP_LAUNCH ? at : 0;
}

/* The longest chain from the launch at `first`. What its statements establish stays in the
 * facts. */
static Chain grow_chain(Fuser *fuser, const Node *block, size_t first)
{
    Module *ir = fuser->run->ir;
    Chain chain = {
        .fusion = {.facts = fuser->facts, .may_divide = fuser->run->options[OPTION_DIVIDE]},
        .end = first};
    for (size_t at = first;;) {
        Chain longer = chain;
        FactsMark mark = facts_mark(fuser->facts);
        for (; longer.end < at; longer.end++) {
            const Node *statement = block->args[longer.end];
            ir_emit(ir, statement->op == OP_FREE ? &longer.after : &longer.before, statement);
            facts_learn(fuser->facts, statement);
        }
        Obstacle obstacle = try_to_join(fuser, &longer, block->args[longer.end++]);
        size_t next = next_launch(block, at + 1);
        if (obstacle.reason) {
            report_obstacle(fuser->run, block->args[first], block->args[at > first ? at : next],
                            &obstacle);
            facts_forget(fuser->facts, mark);
            return chain;
        }
        chain = longer;
        at = next;
        if (!next)
            return chain;
    }
}

static bool is_temporary(const Fuser *fuser, const Fusion *fusion, const Var *buffer)
{
    size_t uses = 0;
    for (size_t i = 0; i < fusion->count; i++)
        EACH_OPERAND(argument, fusion->pieces[i].launch)
            uses += (*argument)->op == OP_BUFFER && (*argument)->var == buffer;
    return uses > 0 && uses == map_count(&fuser->uses, buffer);
}

/* What was done to the temporaries of one chain. */
typedef struct Moves {
    NodeList prologue;
    NodeList allocs; /* which the fused launch does without */
    VEC(const char *) places;
} Moves;

static void move_temporaries(Fuser *fuser, Fusion *fusion, const Nest *nest,
                             const NodeList *statements, Moves *moves)
{
    Module *ir = fuser->run->ir;
    VEC_EACH(statement, statements) {
        bool is_candidate =
            (*statement)->op == OP_ALLOC && is_temporary(fuser, fusion, (*statement)->var);
        const char *place =
            is_candidate ? internalize(fusion, nest, *statement, &moves->prologue) : NULL;
        if (place) {
            ir_emit(ir, &moves->allocs, *statement);
            VEC_PUSH(ir->arena, &moves->places, place);
        }
    }
}

static void report_fusion(const PassRun *run, const Fusion *fusion, const Node *fused,
                          const Moves *moves)
{
    Text names = {.arena = run->ir->arena};
    size_t barriers = 0;
    for (size_t i = 0; i < fusion->count; i++) {
        text_printf(&names, "%s@%s", i ? ", " : "", fusion->pieces[i].launch->callee->name);
        barriers += fusion->barrier_before[i];
    }
    diagnose(run->diagnostics, SEVERITY_REMARK, fused->span, "fused %s into @%s%s%s",
             text_string(&names), fused->callee->name,
             barriers == 0   ? ""
             : barriers == 1 ? ", with a barrier"
                             : ", with barriers",
             node_is(fusion->test, true) ? "" : ", behind a test at run time");
    for (size_t i = 0; i < moves->allocs.count; i++)
        diagnose(run->diagnostics, SEVERITY_REMARK, moves->allocs.items[i]->span,
                 "moved '%s' to %s", moves->allocs.items[i]->var->name, moves->places.items[i]);
}

/* Those of a block's `allocs` whose buffers the launches take, oldest first. */
static NodeList allocs_taken(Arena *arena, const Fusion *fusion, const Map *allocs)
{
    NodeList taken = {0};
    Map seen = {0};
    for (size_t i = 0; i < fusion->count; i++) {
        EACH_OPERAND(argument, fusion->pieces[i].launch) {
            const Node *alloc =
                (*argument)->op == OP_BUFFER ? map_get(allocs, (*argument)->var) : NULL;
            if (!alloc || ++*map_counter(arena, &seen, alloc) > 1)
                continue;
            size_t at = taken.count;
            VEC_PUSH(arena, &taken, alloc);
            for (; at > 0 && taken.items[at - 1]->var->id > alloc->var->id; at--)
                taken.items[at] = taken.items[at - 1];
            taken.items[at] = alloc;
        }
    }
    return taken;
}

/* The statement that stands for the chain's launches, or NULL. Records the buffers that it
 * drops. */
static const Node *fuse_chain(Fuser *fuser, Chain *chain, const Map *allocs, Map *dropped)
{
    Module *ir = fuser->run->ir;
    Fusion *fusion = &chain->fusion;
    FactsMark mark = facts_mark(fuser->facts);
    plan_fusion(fusion);
    Nest nest = nest_of(fusion);
    Moves moves = {0};
    NodeList earlier = allocs_taken(ir->arena, fusion, allocs);
    move_temporaries(fuser, fusion, &nest, &earlier, &moves);
    move_temporaries(fuser, fusion, &nest, &chain->before, &moves);
    facts_forget(fuser->facts, mark);
    const Node *fused = emit_fused(fusion, &moves.prologue, fuser->host, &fuser->shapes);
    if (!fused)
        return NULL;
    if (fuser->run->remarks)
        report_fusion(fuser->run, fusion, fused, &moves);
    VEC_EACH(alloc, &moves.allocs)
        map_put(ir->arena, dropped, (*alloc)->var, *alloc);
    fused = ir_block(ir, NODES(ir_block_of(ir, &fusion->extents), fused));
    if (node_is(fusion->test, true))
        return fused;
    for (size_t i = 0; i < fusion->count; i++)
        ir_emit(ir, &moves.allocs, fusion->pieces[i].launch);
    return ir_if(ir, fusion->test, fused, ir_block_of(ir, &moves.allocs));
}

/* A dropped `alloc` leaves only its check. */
static const Node *drop_allocs(Fuser *fuser, const NodeList *statements, const Map *dropped)
{
    Module *ir = fuser->run->ir;
    NodeList out = {0};
    FactsMark mark = facts_mark(fuser->facts);
    VEC_EACH(at, statements) {
        const Node *statement = *at;
        if (statement->op == OP_FREE && map_get(dropped, statement->args[0]->var))
            continue;
        if (statement->op != OP_ALLOC || !map_get(dropped, statement->var)) {
            ir_emit(ir, &out, statement);
            facts_learn(fuser->facts, statement);
            continue;
        }
        NodeList checks = {0};
        ir->span = statement->span;
        ir_emit(ir, &checks, alloc_checks(ir, statement));
        add_setup(fuser, &out, &checks);
    }
    facts_forget(fuser->facts, mark);
    return ir_block_of(ir, &out);
}

static const Node *visit(void *context, const Node *node);

static const Node *fuse_block(Fuser *fuser, const Node *block)
{
    Module *ir = fuser->run->ir;
    NodeList out = {0};
    Map dropped = {0};
    FactsMark outside = facts_mark(fuser->facts);
    Map allocs = {0};
    for (size_t at = 0, listed = 0; at < block->count;) {
        for (; listed < out.count; listed++)
            if (out.items[listed]->op == OP_ALLOC)
                map_put(ir->arena, &allocs, out.items[listed]->var, out.items[listed]);
        FactsMark mark = facts_mark(fuser->facts);
        bool starts_chain = block->args[at]->op == OP_LAUNCH && next_launch(block, at + 1);
        Chain chain = starts_chain ? grow_chain(fuser, block, at) : (Chain){0};
        const Node *fused =
            chain.fusion.count > 1 ? fuse_chain(fuser, &chain, &allocs, &dropped) : NULL;
        if (fused) {
            ir_emit(ir, &out,
                    ir_block(ir, NODES(ir_block_of(ir, &chain.before), fused,
                                       ir_block_of(ir, &chain.after))));
            at = chain.end;
            continue;
        }
        facts_forget(fuser->facts, mark);
        ir_emit(ir, &out, visit(fuser, block->args[at]));
        facts_learn(fuser->facts, block->args[at++]);
    }
    facts_forget(fuser->facts, outside);
    return drop_allocs(fuser, &out, &dropped);
}

static const Node *visit(void *context, const Node *node)
{
    Fuser *fuser = context;
    if (!node_has(node, EFFECT_OPAQUE) || !type_is_void(node->type))
        return node;
    return node->op == OP_BLOCK ? fuse_block(fuser, node)
                                : rewrite_with_facts(fuser->facts, node, visit, fuser);
}

static const Node *run_fuse(const PassRun *run, const Function *function)
{
    if (!node_find_op(function->body, OP_LAUNCH))
        return function->body;
    Module *ir = run->ir;
    Fuser fuser = {
        run, function, facts_new(ir, function), collect_shapes(ir->arena, function), {0}};
    const Node *body = pass_sequence.run(run, function);
    fuser.uses = count_buffer_uses(ir->arena, body);
    return visit(&fuser, body);
}

/* A kernel that the user wrote stays, launched or not. */
static void drop_unused_kernels(const PassRun *run)
{
    Module *ir = run->ir;
    bool has_outlined = false;
    VEC_EACH(function, &ir->functions)
        has_outlined |= (*function)->is_outlined;
    Map unlaunched = has_outlined ? find_unlaunched_kernels(ir) : (Map){0};
    size_t kept = 0;
    VEC_EACH(function, &ir->functions)
        if (!(*function)->is_outlined || !map_count(&unlaunched, *function))
            ir->functions.items[kept++] = *function;
    ir->functions.count = kept;
}

const Pass pass_fuse = {
    .name = "fuse",
    .summary = "join consecutive launches into one",
    .run = run_fuse,
    .finish = drop_unused_kernels,
    .options = {{"divide", "whether a part may need divisions to find its ids; default yes", 1,
                 "no|yes", 0, 0, false}},
};
