/* A `var` or an `alloc` that is declared outside a loop, as C programmers do, ties its iterations
 * together. If nothing reads it before filling it afresh, each filling gets one of its own. */
#include "transform/offload/offload.h"

typedef struct Scratch {
    Module *ir;
    const Node *declaration;
    const Node *store; /* the one that fills a buffer, while its nest is examined */
    bool is_in_loop, has_moved, is_needed;
} Scratch;

static size_t first_use(const Node *block, const Var *var)
{
    size_t first = 0;
    while (first < block->count && !node_uses(block->args[first], var))
        first++;
    return first;
}

static bool strays(const void *context, const Node *node)
{
    const Node *store = ((const Scratch *)context)->store;
    bool is_alike = node_is_access(node);
    for (unsigned d = 0; is_alike && d <= store->args[0]->var->rank; d++)
        is_alike = node_equal(node->args[d], store->args[d]);
    EACH_OPERAND(operand, node)
        if (!is_alike && node_equal(*operand, store->args[0]))
            return true;
    return false;
}

/* Whether a store, in the loops that `ranges` has for their variables, reaches every element. */
static bool covers(const Node *alloc, const Node *store, Map *ranges, Arena *arena)
{
    for (unsigned d = 0; d < alloc->var->rank; d++) {
        const Node *subscript = store->args[d + 1];
        const Node *range = subscript->op == OP_VAR ? map_get(ranges, subscript->var) : NULL;
        if (!range || !node_is(range->args[0], 0) || !node_is(range->args[2], 1) ||
            !node_equal(range->args[1], alloc->args[d]))
            return false;
        map_put(arena, ranges, subscript->var, NULL);
    }
    return true;
}

/* Whether the statement writes all of it, and reads only what it has written. */
static bool fills(Scratch *scratch, const Node *statement)
{
    const Var *var = scratch->declaration->var;
    if (!var_is_buffer(var))
        return statement->op == OP_ASSIGN && statement->var == var &&
               !node_uses(statement->args[0], var);
    Map ranges = {0};
    const Node *store = statement;
    unsigned depth = 0;
    for (; store->op == OP_FOR && !node_uses(store->args[0], var); depth++) {
        map_put(scratch->ir->arena, &ranges, store->args[0]->var, store->args[0]);
        store = store->args[1]->args[first_use(store->args[1], var)];
    }
    scratch->store = store;
    return store->op == OP_STORE && store->args[0]->var == var && depth == var->rank &&
           !node_uses(node_last(store), var) && !node_find_op(statement, OP_BREAK) &&
           !node_find_op(statement, OP_CONTINUE) &&
           covers(scratch->declaration, store, &ranges, scratch->ir->arena) &&
           !node_find(statement, strays, scratch);
}

/* The block, with a declaration before the statement that fills. */
static const Node *declare_at(const Scratch *scratch, const Node *block, size_t position)
{
    Module *ir = scratch->ir;
    const Node *declaration = scratch->declaration;
    const Node *filler = block->args[position];
    bool is_var = declaration->op == OP_LET;
    ir->span = filler->span;
    const Node *own = is_var ? ir_let(ir, declaration->var, filler->args[0]) : declaration;
    size_t rest = position + is_var;
    own = ir_block(ir, NODES(own, ir_block(ir, block->count - rest, block->args + rest)));
    return ir_block(ir, NODES(ir_block(ir, position, block->args), ir_clone(ir, own, &(Map){0})));
}

static const Node *localize(void *context, const Node *node)
{
    Scratch *scratch = context;
    const Var *var = scratch->declaration->var;
    if (scratch->is_needed || !node_uses(node, var))
        return node;
    if (node->op == OP_BLOCK && scratch->is_in_loop &&
        fills(scratch, node->args[first_use(node, var)])) {
        scratch->has_moved = true;
        return declare_at(scratch, node, first_use(node, var));
    }
    if (node->op == OP_FREE)
        return ir_nothing(scratch->ir);
    /* Under a vector condition, an assignment leaves some lanes as they were. */
    bool is_branch = node->op == OP_IF && !node_is_vector_if(node);
    scratch->is_needed = node->op != OP_BLOCK && !is_branch && !node_is_loop(node);
    bool was_in_loop = scratch->is_in_loop;
    scratch->is_in_loop |= node_is_loop(node);
    node = rewrite_operands(scratch->ir, node, localize, scratch);
    scratch->is_in_loop = was_in_loop;
    return node;
}

static bool may_move(const Node *statement)
{
    if (statement->op == OP_LET)
        return statement->var->role == ROLE_MUTABLE && !node_has(statement->args[0], EFFECTS_KEEP);
    if (statement->op != OP_ALLOC || statement->choice == SPACE_SHARED)
        return false;
    EACH_OPERAND(dimension, statement)
        if (!node_is_pure(*dimension))
            return false;
    return true;
}

typedef VEC(size_t) Positions;

/* A block whose statements are being replaced. */
typedef struct Draft {
    Module *ir;
    const Node **statements;
    Map users;       /* for each variable that may move, the Positions of those that use it */
    size_t position; /* of the one being surveyed */
    size_t known;    /* from here on, none has an unknown effect */
} Draft;

static bool note_user(void *context, const Node *node)
{
    Draft *draft = context;
    Positions *users = node_refers(node) ? map_get(&draft->users, node->var) : NULL;
    if (users && (users->count == 0 || users->items[users->count - 1] != draft->position))
        VEC_PUSH(draft->ir->arena, users, draft->position);
    return true;
}

static void move_declaration(Draft *draft, size_t position)
{
    Module *ir = draft->ir;
    const Node *declaration = draft->statements[position];
    bool is_alloc = declaration->op == OP_ALLOC;
    /* An address that was given away could outlive its iteration. */
    if (is_alloc && position + 1 < draft->known)
        return;
    const Positions *users = map_get(&draft->users, declaration->var);
    Scratch scratch = {ir, .declaration = declaration};
    NodeList changed = {0};
    VEC_EACH(user, users)
        VEC_PUSH(ir->arena, &changed,
                 draft->statements[*user] ? localize(&scratch, draft->statements[*user]) : NULL);
    if (scratch.is_needed || !scratch.has_moved)
        return;
    for (size_t i = 0; i < changed.count; i++)
        draft->statements[users->items[i]] = changed.items[i];
    ir->span = declaration->span;
    draft->statements[position] = is_alloc ? alloc_checks(ir, declaration) : NULL;
}

static const Node *localize_in_block(void *context, const Node *block)
{
    Module *ir = context;
    if (block->op != OP_BLOCK || !node_has(block, EFFECT_LOOPS))
        return block;
    Draft draft = {ir,
                   .statements = arena_copy(ir->arena, block->args, block->count, sizeof(Node *))};
    for (; draft.position < block->count; draft.position++) {
        const Node *statement = block->args[draft.position];
        if (draft.users.count > 0) {
            walk(statement, note_user, &draft);
            if (find_unknown_effect(ir->arena, statement))
                draft.known = draft.position + 1;
        }
        if (may_move(statement))
            map_put(ir->arena, &draft.users, statement->var, ARENA_NEW(ir->arena, Positions, 1));
    }
    for (size_t i = block->count; i-- > 0;)
        if (may_move(block->args[i]))
            move_declaration(&draft, i);
    ir->span = block->span;
    return draft.users.count > 0 ? ir_block(ir, block->count, draft.statements) : block;
}

const Node *localize_scratch(Module *ir, const Node *body)
{
    return rewrite_upward(ir, body, localize_in_block, ir);
}
