/* Integer polynomials over atoms: the expressions that index arithmetic cannot see into. Products
 * are kept because dynamic shapes make them, as in i * n + j. */
#ifndef TIRC_ANALYSIS_POLY_H
#define TIRC_ANALYSIS_POLY_H

#include "ir/build.h"

enum {
    MAX_TERMS = 12,
    MAX_DEGREE = 4
};

/* An atom is a scalar of any integer type but u64, and stands for its value. */
typedef struct Term {
    int64_t factor; /* never 0 */
    unsigned degree;
    const Node *atoms[MAX_DEGREE];
} Term;

bool have_same_atoms(const Term *a, const Term *b);

/* Whatever would pass these limits or overflow is not `valid`, nor is anything made from it. */
typedef struct Poly {
    bool valid;
    unsigned count;
    int64_t constant;
    Term terms[MAX_TERMS];
} Poly;

/* Gives the polynomial that a variable stands for, or NULL. */
typedef const Poly *(*Definitions)(const void *context, const Var *var);

/* Whether values of the type can be atoms. */
bool poly_holds_type(Type type);

/* With definitions, variables are expanded and checks are seen through. */
Poly poly_of(const Node *node, Definitions definitions, const void *context);

Poly poly_constant(int64_t value);
Poly poly_atom(const Node *atom);

/* a + factor * b */
Poly poly_add(const Poly *a, int64_t factor, const Poly *b);
Poly poly_offset(const Poly *a, int64_t by);
Poly poly_scale(const Poly *a, int64_t by);
Poly poly_mul(const Poly *a, const Poly *b);

Poly poly_substitute(const Poly *poly, const Node *atom, Poly value);

/* Rewrites each a / n * n + a % n as a. */
void poly_join_divisions(Poly *poly, Definitions definitions, const void *context);

bool poly_is_constant(const Poly *poly, int64_t *value);
bool poly_is(const Poly *poly, int64_t value);

/* Writes poly as coefficient * atom + rest, where `rest` is free of the atom. */
void poly_split(const Poly *poly, const Node *atom, Poly *coefficient, Poly *rest);
Poly poly_coefficient(const Poly *poly, const Node *atom);

/* Writes poly as quotient * divisor + rest, where `rest` has the terms that the divisor, a single
 * term or a constant, does not divide. Returns false for any other divisor. */
bool poly_divide(const Poly *poly, const Poly *divisor, Poly *quotient, Poly *rest);

/* The first atom that `matches`, or NULL. */
const Node *poly_find(const Poly *poly, bool (*matches)(const void *context, const Node *atom),
                      const void *context);
bool poly_has(const Poly *poly, unsigned effects);
bool poly_uses_any(const Poly *poly, const Map *vars);

/* An index expression for a valid polynomial. */
const Node *poly_build(Module *ir, const Poly *poly);

#endif
