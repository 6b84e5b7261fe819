#include "analysis/collapsed.h"

#include "analysis/prove.h"
#include "ir/arith.h"

typedef struct Expansion {
    Module *ir;
    const Var *var;
    const Node *divisor, *quotient, *remainder;
    const Var *alias; /* a `let` of just the quotient, which may be divided in its turn */
} Expansion;

static bool is_division(const void *context, const Node *node)
{
    const Expansion *expansion = context;
    return (node->op == OP_DIV || node->op == OP_MOD) && node->args[0]->op == OP_VAR &&
           node->args[0]->var == expansion->var && node_equal(node->args[1], expansion->divisor);
}

static const Node *expand(void *context, const Node *node)
{
    Expansion *expansion = context;
    Module *ir = expansion->ir;
    if (is_division(expansion, node))
        return node->op == OP_DIV ? expansion->quotient : expansion->remainder;
    if (node->op == OP_VAR && node->var == expansion->alias)
        return expansion->quotient;
    if (node->op == OP_VAR && node->var == expansion->var)
        return index_add(ir, index_mul(ir, expansion->quotient, expansion->divisor),
                         expansion->remainder);
    node = rewrite_operands(ir, node, expand, context);
    if (node->op == OP_LET && node->var->role == ROLE_VALUE &&
        node->args[0] == expansion->quotient && !expansion->alias)
        expansion->alias = node->var;
    return node;
}

const Node *expand_collapsed(Facts *facts, const Node *loop)
{
    Module *ir = facts->ir;
    const Node *range = loop->args[0];
    const Node *end = range->args[1];
    if (!node_is(range->args[0], 0) || !node_is(range->args[2], 1) || end->op != OP_MUL ||
        !node_is_pure(end))
        return NULL;
    Expansion expansion = {ir, range->var, .divisor = end->args[1]};
    const Node *zero = ir_index(ir, 0);
    if (!node_find(loop->args[1], is_division, &expansion) ||
        !prove_comparison(facts, OP_GE, expansion.divisor, zero))
        return NULL;
    expansion.quotient = ir_ref(ir, ir_var_like(ir, range->var));
    expansion.remainder = ir_ref(ir, ir_var_like(ir, range->var));
    const Node *body = expand(&expansion, loop->args[1]);
    body = ir_for(ir, ir_range(ir, expansion.remainder->var, zero, expansion.divisor, NULL), body);
    return ir_for(ir, ir_range(ir, expansion.quotient->var, zero, end->args[0], NULL), body);
}

/* The subscript's one atom, if it is just that and has this operator. */
static const Node *lone_atom(const Poly *subscript, Op op)
{
    const Term *term = subscript->terms;
    bool is_lone = subscript->valid && subscript->count == 1 && subscript->constant == 0 &&
                   term->degree == 1 && term->factor == 1;
    return is_lone && term->atoms[0]->op == op && type_is_index(term->atoms[0]->type)
               ? term->atoms[0]
               : NULL;
}

static const Node *quotient_in(const PolyList *subscripts, size_t quotient, size_t remainder)
{
    const Node *division = lone_atom(&subscripts->items[quotient], OP_DIV);
    const Node *rest = lone_atom(&subscripts->items[remainder], OP_MOD);
    bool matches = division && rest && node_equal(division->args[0], rest->args[0]) &&
                   node_equal(division->args[1], rest->args[1]);
    return matches ? division : NULL;
}

void add_dividends(const Facts *facts, PolyList *first, PolyList *second)
{
    size_t given = first->count;
    for (size_t q = 0; q < first->count && first->count < 2 * given; q++) {
        for (size_t r = 0; r < given; r++) {
            const Node *one = quotient_in(first, q, r);
            const Node *other = one ? quotient_in(second, q, r) : NULL;
            if (!other || !node_equal(one->args[1], other->args[1]))
                continue;
            VEC_PUSH(facts->ir->arena, first, facts_poly(facts, one->args[0]));
            VEC_PUSH(facts->ir->arena, second, facts_poly(facts, other->args[0]));
        }
    }
}
