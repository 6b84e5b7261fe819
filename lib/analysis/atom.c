#include "analysis/atom.h"

typedef struct Bounder {
    Facts *facts;
    SignTest is_nonnegative;
    void *context;
    Bounds *bounds;
    Poly self;
    Poly zero;
} Bounder;

/* Records a >= b + margin. */
static void at_least(Bounder *bounder, const Poly *a, const Poly *b, int64_t margin)
{
    Poly difference = poly_add(a, -1, b);
    difference = poly_offset(&difference, -margin);
    if (difference.valid)
        bounder->bounds->nonnegative[bounder->bounds->count++] = difference;
}

static bool find_positive_divisor(Bounder *bounder, const Node *atom)
{
    Poly divisor = facts_poly(bounder->facts, atom->args[1]);
    int64_t constant;
    bool is_constant = poly_is_constant(&divisor, &constant);
    if (atom->op == OP_SHR) {
        if (!is_constant || constant < 0 || constant >= (int64_t)kind_bits(atom->type.kind) - 1)
            return false;
        divisor = poly_constant((int64_t)1 << constant);
    } else if ((is_constant && constant == 0) ||
               !bounder->is_nonnegative(bounder->context, &divisor)) {
        return false;
    }
    /* Dividing by 0 is an error, so a divisor that is not negative is positive. */
    bounder->bounds->divisor = divisor;
    return true;
}

static void bound_division(Bounder *bounder, const Node *atom)
{
    bool has_divisor = find_positive_divisor(bounder, atom);
    if (!has_divisor && atom->op != OP_SHR)
        return;
    const Poly *divisor = &bounder->bounds->divisor;
    Poly dividend = facts_poly(bounder->facts, atom->args[0]);
    bool is_natural = bounder->is_nonnegative(bounder->context, &dividend);
    /* A shift by any count only brings it nearer to 0. */
    if (!has_divisor && is_natural) {
        at_least(bounder, &bounder->self, &bounder->zero, 0);
        at_least(bounder, &dividend, &bounder->self, 0);
    }
    if (!has_divisor)
        return;
    bool floors = is_natural || (atom->op != OP_DIV && atom->op != OP_MOD);
    bool is_remainder = atom->op == OP_MOD || atom->op == OP_FLOORMOD;
    Poly quotient = bounder->self;
    if (is_remainder)
        quotient = poly_atom(
            ir_apply(bounder->facts->ir, atom->op == OP_MOD ? OP_DIV : OP_FLOORDIV, 2, atom->args));
    Poly taken = poly_mul(&quotient, divisor);
    Poly left = poly_add(&dividend, -1, &taken);
    const Poly *remainder = is_remainder ? &bounder->self : &left;
    Poly lowest = poly_scale(divisor, floors ? 0 : -1);
    at_least(bounder, remainder, &lowest, !floors);
    at_least(bounder, divisor, remainder, 1);
    if (is_remainder) {
        at_least(bounder, remainder, &left, 0);
        at_least(bounder, &left, remainder, 0);
    } else if (is_natural) {
        at_least(bounder, &quotient, &bounder->zero, 0);
        at_least(bounder, &dividend, &quotient, 0);
    }
}

static void bound_by_operands(Bounder *bounder, const Node *atom)
{
    bool masks = false;
    EACH_OPERAND(operand, atom) {
        Poly value = facts_poly(bounder->facts, *operand);
        if (atom->op == OP_MAX) {
            at_least(bounder, &bounder->self, &value, 0);
        } else if (atom->op == OP_MIN || bounder->is_nonnegative(bounder->context, &value)) {
            at_least(bounder, &value, &bounder->self, 0);
            masks = atom->op == OP_BIT_AND;
        }
    }
    if (masks)
        at_least(bounder, &bounder->self, &bounder->zero, 0);
}

static void bound_by_type(Bounder *bounder, const Node *atom)
{
    bool is_bool = atom->op == OP_CAST && atom->args[0]->type.kind == KIND_BOOL;
    Kind kind = is_bool ? KIND_BOOL : atom->type.kind;
    if (kind_bytes(kind) == 8)
        return;
    Poly least = poly_constant((int64_t)scalar_least(kind));
    Poly greatest = poly_constant((int64_t)scalar_greatest(kind));
    at_least(bounder, &bounder->self, &least, 0);
    at_least(bounder, &greatest, &bounder->self, 0);
}

void atom_bounds(Facts *facts, const Node *atom, SignTest is_nonnegative, void *context,
                 Bounds *bounds)
{
    Bounder bounder = {facts, is_nonnegative, context, bounds, poly_atom(atom), poly_constant(0)};
    bounds->count = 0;
    bounds->divisor.valid = false;
    if (op_divides(atom->op) || atom->op == OP_SHR)
        bound_division(&bounder, atom);
    else if (atom->op == OP_MIN || atom->op == OP_MAX || atom->op == OP_BIT_AND)
        bound_by_operands(&bounder, atom);
    else if (atom->op == OP_ABS && atom->type.kind == KIND_INDEX)
        at_least(&bounder, &bounder.self, &bounder.zero, 0);
    bound_by_type(&bounder, atom);
}
