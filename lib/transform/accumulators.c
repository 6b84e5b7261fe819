#include "transform/accumulators.h"

#include "analysis/prove.h"
#include "analysis/reduction.h"
#include "ir/arith.h"

typedef struct Promotion {
    Module *ir;
    const Node *element; /* its load */
    Op combiner;
    const Var *partial;
    const Var *touched; /* NULL if every iteration accumulates */
} Promotion;

static bool is_apart(Facts *facts, const Access *access, const Node *element)
{
    FactsMark mark = facts_mark(facts);
    facts_follow(facts, access->path);
    bool apart = false;
    for (unsigned d = 0; access->subscripts && d < access->buffer->rank && !apart; d++)
        apart = prove_comparison(facts, OP_NE, access->subscripts[d], element->args[d + 1]);
    facts_forget(facts, mark);
    return apart;
}

/* Whether the element is read just once for each store to it, by that store's accumulation. */
static bool is_only_accumulated(Facts *facts, const AccessList *accesses,
                                const Promotion *promotion)
{
    const Node *element = promotion->element;
    ptrdiff_t unmatched_reads = 0;
    VEC_EACH(access, accesses) {
        const Node *node = access->node;
        Op combiner;
        if (access->buffer != element->args[0]->var)
            continue;
        if (node_equal(node, element))
            unmatched_reads++;
        else if (node->op == OP_STORE && node_equal(ir_element(facts->ir, node), element) &&
                 find_accumulation(node_last(node), element, &combiner) &&
                 combiner == promotion->combiner)
            unmatched_reads--;
        else if (!is_apart(facts, access, element))
            return false;
    }
    return unmatched_reads == 0;
}

static const Node *redirect(void *context, const Node *node)
{
    const Promotion *promotion = context;
    Module *ir = promotion->ir;
    if (node_equal(node, promotion->element))
        return ir_ref(ir, promotion->partial);
    if (node->op != OP_STORE || !node_equal(ir_element(ir, node), promotion->element))
        return node;
    const Node *update = ir_assign(ir, promotion->partial, node_last(node));
    if (!promotion->touched)
        return update;
    const Node *now = ir_binary(ir, OP_BIT_OR, ir_ref(ir, promotion->touched), ir_bool(ir, true));
    return ir_block(ir, NODES(update, ir_assign(ir, promotion->touched, now)));
}

static bool is_certain(const Node *body, const Node *store)
{
    EACH_OPERAND(statement, body)
        if (*statement == store)
            return !node_has(body, EFFECTS_JUMP);
    return false;
}

/* The element is touched after the loop only if the loop would have touched it. */
static void promote(Promotion *promotion, const Node *store, Promoted *promoted)
{
    Module *ir = promotion->ir;
    const Node *element = promotion->element;
    const Node *range = promoted->loop->args[0];
    ir->span = store->span;
    const Node *start =
        ir_const(ir, element->type, reduction_start(promotion->combiner, element->type.kind));
    promotion->partial = ir_mutable(ir, &promoted->before, store->args[0]->var->name, start);
    if (!is_certain(promoted->loop->args[1], store))
        promotion->touched = ir_mutable(ir, &promoted->before, "touched", ir_bool(ir, false));
    const Node *touched =
        promotion->touched ? ir_ref(ir, promotion->touched) : range_runs(ir, range);
    const Node *total = ir_binary(ir, promotion->combiner, element, ir_ref(ir, promotion->partial));
    ir_emit(ir, &promoted->after,
            ir_if(ir, touched, ir_with_arg(ir, store, store->count - 1, total), NULL));
    promoted->loop = ir_with_arg(ir, promoted->loop, 1,
                                 rewrite_upward(ir, promoted->loop->args[1], redirect, promotion));
}

static bool has_fixed_place(const Changes *changes, const Node *store)
{
    for (size_t i = 1; i + 1 < store->count; i++)
        if (!is_invariant(changes, store->args[i]) || type_is_vector(store->args[i]->type))
            return false;
    return true;
}

/* Returns whether it found one. */
static bool promote_one(Facts *facts, Promoted *promoted)
{
    Module *ir = facts->ir;
    Changes changes = collect_changes(ir->arena, promoted->loop);
    AccessList accesses = collect_accesses(ir->arena, promoted->loop->args[1]);
    VEC_EACH(access, &accesses) {
        const Node *store = access->node;
        if (store->op != OP_STORE || !has_fixed_place(&changes, store))
            continue;
        ir->span = store->span;
        Promotion promotion = {.ir = ir, .element = ir_element(ir, store)};
        if (find_accumulation(node_last(store), promotion.element, &promotion.combiner) &&
            is_only_accumulated(facts, &accesses, &promotion)) {
            promote(&promotion, store, promoted);
            return true;
        }
    }
    return false;
}

Promoted promote_accumulators(Facts *facts, const Node *loop)
{
    enum {
        MOST_ELEMENTS = 32
    };
    Promoted promoted = {.loop = loop};
    /* A loop that assigned an outer `var` would lose its threads. */
    if (!node_has(loop, EFFECT_STORES) || node_has(loop, EFFECT_RETURNS) ||
        loop_attribute(loop, "threads") || find_unknown_effect(facts->ir->arena, loop))
        return promoted;
    FactsMark mark = facts_mark(facts);
    facts_learn(facts, loop->args[0]);
    for (int i = 0; i < MOST_ELEMENTS && promote_one(facts, &promoted); i++)
        continue;
    facts_forget(facts, mark);
    return promoted;
}
