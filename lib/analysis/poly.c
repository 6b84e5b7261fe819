#include "analysis/poly.h"

#include "ir/arith.h"
#include "ir/walk.h"

#include <string.h>

Poly poly_constant(int64_t value)
{
    Poly poly;
    poly.valid = true;
    poly.count = 0;
    poly.constant = value;
    return poly;
}

static Poly invalid(void)
{
    Poly poly = poly_constant(0);
    poly.valid = false;
    return poly;
}

Poly poly_atom(const Node *atom)
{
    Poly poly = poly_constant(0);
    poly.terms[poly.count++] = (Term){1, 1, {atom}};
    return poly;
}

/* Takes `atom` out of the term once, if it is there. */
static bool remove_atom(Term *term, const Node *atom)
{
    for (unsigned i = 0; i < term->degree; i++) {
        if (node_equal(term->atoms[i], atom)) {
            term->degree--;
            memmove(&term->atoms[i], &term->atoms[i + 1], (term->degree - i) * sizeof(Node *));
            return true;
        }
    }
    return false;
}

static bool remove_atoms(Term *term, const Term *divisor)
{
    for (unsigned i = 0; i < divisor->degree; i++)
        if (!remove_atom(term, divisor->atoms[i]))
            return false;
    return true;
}

bool have_same_atoms(const Term *a, const Term *b)
{
    if (a->degree != b->degree)
        return false;
    if (a->degree == 1)
        return node_equal(a->atoms[0], b->atoms[0]);
    Term rest = *a;
    return remove_atoms(&rest, b);
}

/* INT64_MIN is kept out, so that anything can be negated. */
static void accumulate(Poly *poly, int64_t *sum, int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product) || __builtin_add_overflow(*sum, product, sum) ||
        *sum == INT64_MIN)
        poly->valid = false;
}

static void add_term(Poly *poly, const Term *term, int64_t factor)
{
    if (term->degree == 0 || factor == 0) {
        accumulate(poly, &poly->constant, term->factor, factor);
        return;
    }
    unsigned at = 0;
    while (at < poly->count && !have_same_atoms(&poly->terms[at], term))
        at++;
    if (at == MAX_TERMS) {
        poly->valid = false;
        return;
    }
    if (at == poly->count) {
        poly->terms[poly->count++] = *term;
        poly->terms[at].factor = 0;
    }
    accumulate(poly, &poly->terms[at].factor, term->factor, factor);
    if (poly->terms[at].factor == 0) {
        poly->count--;
        memmove(&poly->terms[at], &poly->terms[at + 1], (poly->count - at) * sizeof(Term));
    }
}

static void add_poly(Poly *sum, const Poly *poly, int64_t factor)
{
    sum->valid &= poly->valid;
    accumulate(sum, &sum->constant, poly->constant, factor);
    for (unsigned i = 0; i < poly->count && sum->valid; i++)
        add_term(sum, &poly->terms[i], factor);
}

Poly poly_add(const Poly *a, int64_t factor, const Poly *b)
{
    Poly sum = *a;
    add_poly(&sum, b, factor);
    return sum;
}

Poly poly_offset(const Poly *a, int64_t by)
{
    Poly sum = *a;
    accumulate(&sum, &sum.constant, by, 1);
    return sum;
}

Poly poly_scale(const Poly *a, int64_t by)
{
    Poly zero = poly_constant(0);
    return poly_add(&zero, by, a);
}

Poly poly_mul(const Poly *a, const Poly *b)
{
    Poly product = poly_scale(a, b->constant);
    product.valid &= b->valid;
    for (const Term *right = b->terms; right < b->terms + b->count && product.valid; right++) {
        add_term(&product, right, a->constant);
        for (unsigned i = 0; i < a->count && product.valid; i++) {
            Term term = a->terms[i];
            if (term.degree + right->degree > MAX_DEGREE)
                return invalid();
            for (unsigned k = 0; k < right->degree; k++)
                term.atoms[term.degree++] = right->atoms[k];
            add_term(&product, &term, right->factor);
        }
    }
    return product;
}

bool poly_holds_type(Type type)
{
    return !type_is_vector(type) && kind_is(type.kind, CLASS_INTEGER) && type.kind != KIND_U64;
}

static bool keeps_value(Type to, Type from)
{
    return poly_holds_type(from) &&
           (int64_t)scalar_least(to.kind) <= (int64_t)scalar_least(from.kind) &&
           scalar_greatest(to.kind) >= scalar_greatest(from.kind);
}

typedef struct Reader {
    Definitions definitions;
    const void *context;
} Reader;

static void add_node(Poly *sum, const Node *node, int64_t factor, const Reader *reader);

static void add_product(Poly *sum, const Node *node, int64_t factor, const Reader *reader)
{
    int64_t scaled;
    for (size_t i = 0; i < 2; i++) {
        if (node->args[i]->op == OP_CONST &&
            !__builtin_mul_overflow(factor, (int64_t)node->args[i]->value, &scaled) &&
            scaled != INT64_MIN) {
            add_node(sum, node->args[1 - i], scaled, reader);
            return;
        }
    }
    Poly left = poly_of(node->args[0], reader->definitions, reader->context);
    Poly right = poly_of(node->args[1], reader->definitions, reader->context);
    Poly product = poly_mul(&left, &right);
    if (product.valid)
        add_poly(sum, &product, factor);
    else
        add_term(sum, &(Term){1, 1, {node}}, factor);
}

/* Sums are made in place, since a Poly is slow to copy. */
static void add_node(Poly *sum, const Node *node, int64_t factor, const Reader *reader)
{
    const Poly *defined = node->op == OP_VAR && reader->definitions
                              ? reader->definitions(reader->context, node->var)
                              : NULL;
    /* Sized integers wrap, so only an index follows the rules of arithmetic. */
    Op op = node->type.kind == KIND_INDEX ? node->op : OP_COUNT;
    if (defined) {
        add_poly(sum, defined, factor);
    } else if (node->op == OP_CONST) {
        accumulate(sum, &sum->constant, (int64_t)node->value, factor);
    } else if ((node->op == OP_CAST && keeps_value(node->type, node->args[0]->type)) ||
               (node->op == OP_CHECKED && reader->definitions)) {
        add_node(sum, node->args[0], factor, reader);
    } else if (op == OP_ADD || op == OP_SUB || op == OP_NEG) {
        if (op != OP_NEG)
            add_node(sum, node->args[0], factor, reader);
        add_node(sum, node_last(node), op == OP_ADD ? factor : -factor, reader);
    } else if (op == OP_MUL) {
        add_product(sum, node, factor, reader);
    } else {
        add_term(sum, &(Term){1, 1, {node}}, factor);
    }
}

Poly poly_of(const Node *node, Definitions definitions, const void *context)
{
    enum {
        LARGEST_TREE = 256
    };
    Poly sum;
    sum.valid = poly_holds_type(node->type) && !node_has(node, EFFECTS_CALL | EFFECT_NESTS) &&
                node->size <= LARGEST_TREE;
    sum.count = 0;
    sum.constant = 0;
    if (!sum.valid)
        return sum;
    add_node(&sum, node, 1, &(Reader){definitions, context});
    return sum.valid || node->op == OP_CONST ? sum : poly_atom(node);
}

Poly poly_substitute(const Poly *poly, const Node *atom, Poly value)
{
    Poly coefficient;
    Poly rest;
    poly_split(poly, atom, &coefficient, &rest);
    coefficient = poly_mul(&coefficient, &value);
    return poly_add(&rest, 1, &coefficient);
}

static bool is_quotient_of(const void *context, const Node *atom)
{
    const Node *remainder = context;
    return atom->op == (remainder->op == OP_MOD ? OP_DIV : OP_FLOORDIV) &&
           node_equal(atom->args[0], remainder->args[0]) &&
           node_equal(atom->args[1], remainder->args[1]);
}

static bool join_division(Poly *poly, Definitions definitions, const void *context)
{
    for (const Term *term = poly->terms; poly->valid && term < poly->terms + poly->count; term++) {
        for (unsigned k = 0; k < term->degree; k++) {
            const Node *remainder = term->atoms[k];
            bool is_remainder = remainder->op == OP_MOD || remainder->op == OP_FLOORMOD;
            const Node *quotient = is_remainder && remainder->type.kind == KIND_INDEX
                                       ? poly_find(poly, is_quotient_of, remainder)
                                       : NULL;
            if (!quotient)
                continue;
            Poly dividend = poly_of(remainder->args[0], definitions, context);
            Poly divisor = poly_of(remainder->args[1], definitions, context);
            Poly taken = poly_atom(quotient);
            taken = poly_mul(&taken, &divisor);
            Poly joined = poly_substitute(poly, remainder, poly_add(&dividend, -1, &taken));
            if (joined.valid && !poly_find(&joined, is_quotient_of, remainder)) {
                *poly = joined;
                return true;
            }
        }
    }
    return false;
}

void poly_join_divisions(Poly *poly, Definitions definitions, const void *context)
{
    while (join_division(poly, definitions, context))
        continue;
}

bool poly_is_constant(const Poly *poly, int64_t *value)
{
    *value = poly->constant;
    return poly->valid && poly->count == 0;
}

bool poly_is(const Poly *poly, int64_t value)
{
    return poly->valid && poly->count == 0 && poly->constant == value;
}

bool poly_divide(const Poly *poly, const Poly *divisor, Poly *quotient, Poly *rest)
{
    if (!poly->valid || !divisor->valid || divisor->count + (divisor->constant != 0) != 1)
        return false;
    Term by = divisor->count ? divisor->terms[0] : (Term){.factor = divisor->constant};
    *quotient = poly_constant(0);
    *rest = poly_constant(0);
    for (unsigned i = 0; i <= poly->count; i++) {
        Term whole = i < poly->count ? poly->terms[i] : (Term){.factor = poly->constant};
        Term part = whole;
        part.factor /= by.factor;
        if (whole.factor % by.factor == 0 && remove_atoms(&part, &by))
            add_term(quotient, &part, 1);
        else
            add_term(rest, &whole, 1);
    }
    return true;
}

void poly_split(const Poly *poly, const Node *atom, Poly *coefficient, Poly *rest)
{
    Poly divisor = poly_atom(atom);
    if (!poly_divide(poly, &divisor, coefficient, rest))
        *coefficient = *rest = invalid();
}

Poly poly_coefficient(const Poly *poly, const Node *atom)
{
    Poly coefficient;
    Poly rest;
    poly_split(poly, atom, &coefficient, &rest);
    return coefficient;
}

const Node *poly_find(const Poly *poly, bool (*matches)(const void *context, const Node *atom),
                      const void *context)
{
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++)
        for (unsigned k = 0; k < term->degree; k++)
            if (matches(context, term->atoms[k]))
                return term->atoms[k];
    return NULL;
}

static bool atom_has(const void *effects, const Node *atom)
{
    return node_has(atom, *(const unsigned *)effects);
}

bool poly_has(const Poly *poly, unsigned effects)
{
    return poly_find(poly, atom_has, &effects) != NULL;
}

static bool atom_uses_any(const void *vars, const Node *atom)
{
    return node_uses_any(atom, vars);
}

bool poly_uses_any(const Poly *poly, const Map *vars)
{
    return poly_find(poly, atom_uses_any, vars) != NULL;
}

static const Node *build_term(Module *ir, const Term *term, int64_t factor)
{
    const Node *product = ir_index(ir, factor);
    for (unsigned k = 0; k < term->degree; k++)
        product = index_mul(ir, product, ir_cast(ir, KIND_INDEX, term->atoms[k]));
    return product;
}

const Node *poly_build(Module *ir, const Poly *poly)
{
    const Node *sum = ir_index(ir, 0);
    int64_t constant = poly->constant;
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++)
        if (term->factor > 0)
            sum = index_add(ir, sum, build_term(ir, term, term->factor));
    if (node_is(sum, 0)) {
        sum = ir_index(ir, constant);
        constant = 0;
    }
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++)
        if (term->factor < 0)
            sum = index_sub(ir, sum, build_term(ir, term, -term->factor));
    return index_offset(ir, sum, constant);
}
