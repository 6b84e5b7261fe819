/* What is known at a point of a function: the ranges, definitions, guards and asserts around it.
 * Facts are only about what cannot change, so no store or assignment ever ends one. */
#ifndef TIRC_ANALYSIS_FACTS_H
#define TIRC_ANALYSIS_FACTS_H

#include "analysis/poly.h"
#include "ir/walk.h"

typedef struct Fact Fact;

/* With no modulus the polynomial is 0 or more; else it is a multiple of the modulus. */
struct Fact {
    Poly poly;
    int64_t modulus;
    const Node *lead;       /* its newest atom, which the fact is filed under */
    const Fact *older;      /* about the same atom */
    const Fact *congruence; /* the newest of this and those that has a modulus */
    size_t age;             /* of `lead` */
    size_t serial;          /* never used again */
};

typedef struct Equation {
    const Node *atom;
    Poly value;
} Equation;

typedef struct Facts {
    Module *ir;
    const struct Facts *outer;    /* NULL, or more that hold: see facts_within */
    Map bindings;                 /* of variables */
    const struct Binding *newest; /* the top of those, as a stack */
    Map by_lead;
    Map truths;          /* conditions known to hold or not to */
    VEC(Fact *) known;   /* a stack; entries past `count` are kept for reuse */
    size_t allocated;    /* entries of `known` that have memory */
    NodeList conditions; /* the keys of `truths`, as a stack */
    VEC(Equation) equations;
    size_t declared;
    size_t serials;
    Map verdicts;  /* the prover's */
    bool is_hasty; /* it gives up early: most questions are mere tries */
} Facts;

typedef struct FactsMark {
    size_t known, conditions, equations, declared;
} FactsMark;

/* What holds on entry to the function. */
Facts *facts_new(Module *ir, const Function *function);

/* Goes on from `outer` without copying it. That must have no equations and no outer facts of its
 * own, and must not change while these are in use. */
Facts *facts_within(const Facts *outer);

FactsMark facts_mark(const Facts *facts);

/* Keeps the definitions of `let`s, so that a pass can still ask about the code that it has left. */
void facts_forget(Facts *facts, FactsMark mark);

/* Forgets those too, for when that code may be changed while the facts are still in use. */
void facts_rewind(Facts *facts, FactsMark mark);

void facts_assume(Facts *facts, const Node *condition, bool holds);
void facts_assume_nonnegative(Facts *facts, const Poly *poly);

/* Takes `zero` to be 0. If that can be solved for an atom, facts_poly replaces the atom from now
 * on, which also works inside products, where bounds do not. */
void facts_equate(Facts *facts, const Poly *zero);

/* Learns what holds after a statement, or inside a range. */
void facts_learn(Facts *facts, const Node *node);

/* Learns what holds at one operand of a node, and not before the node. */
void facts_enter(Facts *facts, const Node *parent, size_t position);

/* Like rewrite_operands, but while each operand is rewritten `facts` has what holds there. */
const Node *rewrite_with_facts(Facts *facts, const Node *node, Rewrite rewrite, void *context);

/* The node's polynomial, with the definitions of `let`s expanded. */
Poly facts_poly(const Facts *facts, const Node *node);
Poly facts_difference(const Facts *facts, const Node *a, const Node *b);

/* The newest atom of a polynomial that has one: the one whose bounds may mention the others. */
const Node *facts_lead(const Facts *facts, const Poly *poly);
/* A number that changes whenever a fact that could bear on the atom comes or goes. */
size_t facts_version(const Facts *facts, const Node *atom);

const Fact *facts_about(const Facts *facts, const Node *atom);

/* The unchanging value of a `let`, or NULL. */
const Node *facts_definition(const Facts *facts, const Var *var);

/* Whether the very same condition is known to be `holds`. */
bool facts_recall(const Facts *facts, const Node *condition, bool holds);

#endif
