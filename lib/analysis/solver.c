#include "analysis/solver.h"

#include "analysis/atom.h"
#include "analysis/prove.h"

#include <errno.h>
#include <isl/aff.h>
#include <isl/constraint.h>
#include <isl/ctx.h>
#include <isl/ilp.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/point.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

/* Leaving a constraint out only makes the answer vaguer. */
enum {
    MAX_UNKNOWNS = 40,
    MAX_ROWS = 160,
    FACTS_READ = 96,
    MOST_PAIRS = 4, /* of bounds, which are then no more rows than the bounds were */
    OPERATIONS = 200000
};

typedef struct Row {
    int64_t factors[MAX_UNKNOWNS];
    int64_t constant;
    bool is_equality;
} Row;

typedef struct System {
    Facts *facts;
    Term unknowns[MAX_UNKNOWNS]; /* whatever their factors; one with no atom is a helper */
    unsigned unknown_count;
    Row rows[MAX_ROWS];
    unsigned row_count;
} System;

static int find_unknown(System *system, const Term *term)
{
    for (unsigned i = 0; i < system->unknown_count; i++)
        if (have_same_atoms(&system->unknowns[i], term))
            return (int)i;
    if (system->unknown_count == MAX_UNKNOWNS)
        return -1;
    system->unknowns[system->unknown_count] = *term;
    return (int)system->unknown_count++;
}

static bool fill_row(System *system, const Poly *poly, Row *row)
{
    *row = (Row){.constant = poly->constant};
    for (unsigned i = 0; i < poly->count && poly->valid; i++) {
        int unknown = find_unknown(system, &poly->terms[i]);
        if (unknown < 0)
            return false;
        row->factors[unknown] = poly->terms[i].factor;
    }
    return poly->valid;
}

/* Gives NULL if the row does not fit. */
static Row *add_row(System *system, const Poly *poly, bool is_equality)
{
    Row *row = &system->rows[system->row_count];
    if (system->row_count == MAX_ROWS || !fill_row(system, poly, row))
        return NULL;
    row->is_equality = is_equality;
    system->row_count++;
    return row;
}

static void add_fact(System *system, const Fact *fact)
{
    Row *row = add_row(system, &fact->poly, fact->modulus > 0);
    if (!row || fact->modulus == 0)
        return;
    if (system->unknown_count == MAX_UNKNOWNS) {
        system->row_count--;
        return;
    }
    row->factors[system->unknown_count] = -fact->modulus;
    system->unknowns[system->unknown_count++] = (Term){0};
}

static bool is_nonnegative(void *facts, const Poly *poly)
{
    return prove_nonnegative(facts, poly);
}

static void add_atom_bounds(System *system, const Node *atom, const PolyList *zeros)
{
    Bounds bounds;
    atom_bounds(system->facts, atom, is_nonnegative, system->facts, &bounds);
    for (unsigned i = 0; i < bounds.count; i++)
        add_row(system, &bounds.nonnegative[i], false);
    /* Equal quotients by n give equal products with n, which isl could not know. */
    if (!bounds.divisor.valid || bounds.divisor.count == 0)
        return;
    VEC_EACH(zero, zeros) {
        Poly product = poly_mul(zero, &bounds.divisor);
        if (poly_coefficient(zero, atom).constant != 0)
            add_row(system, &product, true);
    }
}

static void gather(System *system, const PolyList *zeros)
{
    VEC_EACH(zero, zeros)
        add_row(system, zero, true);
    size_t read = 0;
    for (const Facts *facts = system->facts; facts; facts = facts->outer)
        for (size_t i = facts->known.count; i-- > 0 && read++ < FACTS_READ;)
            add_fact(system, facts->known.items[i]);
    for (unsigned i = 0; i < system->unknown_count; i++)
        if (system->unknowns[i].degree == 1)
            add_atom_bounds(system, system->unknowns[i].atoms[0], zeros);
}

static bool add_rows(const System *system, const Row *a, const Row *b, Row *sum)
{
    *sum = (Row){0};
    bool overflows = __builtin_add_overflow(a->constant, b->constant, &sum->constant);
    for (unsigned i = 0; i < system->unknown_count; i++)
        overflows |= __builtin_add_overflow(a->factors[i], b->factors[i], &sum->factors[i]);
    return !overflows;
}

/* Takes an unknown out by ordering each of its lower bounds below each upper one. That keeps the
 * solutions for the others if it is bounded on one side only, or all its factors are 1. */
static bool eliminate(System *system, unsigned unknown)
{
    const Row *bounds[2][MAX_ROWS];
    unsigned counts[2] = {0, 0};
    bool are_units = true;
    for (const Row *row = system->rows; row < system->rows + system->row_count; row++) {
        int64_t factor = row->factors[unknown];
        if (factor == 0)
            continue;
        if (row->is_equality)
            return false;
        are_units &= factor == 1 || factor == -1;
        bounds[factor < 0][counts[factor < 0]++] = row;
    }
    Row ordered[MOST_PAIRS];
    unsigned pairs = counts[0] * counts[1];
    if (pairs > 0 && (!are_units || pairs > MOST_PAIRS))
        return false;
    for (unsigned i = 0; i < pairs; i++)
        if (!add_rows(system, bounds[0][i / counts[1]], bounds[1][i % counts[1]], &ordered[i]))
            return false;
    unsigned kept = 0;
    for (unsigned r = 0; r < system->row_count; r++)
        if (system->rows[r].factors[unknown] == 0)
            system->rows[kept++] = system->rows[r];
    for (unsigned i = 0; i < pairs; i++)
        system->rows[kept++] = ordered[i];
    system->row_count = kept;
    return true;
}

/* Most facts have no bearing on a question, and isl's time grows with the square of the unknowns.
 * The first `kept` of those stay as they are. */
static void prune(System *system, unsigned kept)
{
    for (unsigned unknown = system->unknown_count; unknown-- > kept;) {
        if (!eliminate(system, unknown))
            continue;
        unsigned last = --system->unknown_count;
        for (Row *row = system->rows; row < system->rows + system->row_count; row++)
            row->factors[unknown] = row->factors[last];
    }
}

static isl_aff *make_aff(isl_ctx *isl, const System *system, const Row *row)
{
    isl_aff *aff = isl_aff_zero_on_domain_space(isl_space_set_alloc(isl, 0, system->unknown_count));
    for (unsigned i = 0; i < system->unknown_count; i++)
        if (row->factors[i] != 0)
            aff = isl_aff_set_coefficient_val(aff, isl_dim_in, (int)i,
                                              isl_val_int_from_si(isl, row->factors[i]));
    return isl_aff_set_constant_val(aff, isl_val_int_from_si(isl, row->constant));
}

/* The equalities or the inequalities, with their constants last. */
static isl_mat *make_matrix(isl_ctx *isl, const System *system, bool is_equality)
{
    unsigned count = 0;
    for (unsigned r = 0; r < system->row_count; r++)
        count += system->rows[r].is_equality == is_equality;
    isl_mat *matrix = isl_mat_alloc(isl, count, system->unknown_count + 1);
    int at = 0;
    for (const Row *row = system->rows; row < system->rows + system->row_count; row++) {
        if (row->is_equality != is_equality)
            continue;
        for (int i = 0; i <= (int)system->unknown_count; i++) {
            int64_t value = i < (int)system->unknown_count ? row->factors[i] : row->constant;
            matrix = value == (int)value
                         ? isl_mat_set_element_si(matrix, at, i, (int)value)
                         : isl_mat_set_element_val(matrix, at, i, isl_val_int_from_si(isl, value));
        }
        at++;
    }
    return matrix;
}

/* Pins each shown value in turn: to its least, or if it has none to whatever a solution has. */
static bool find_witness(isl_ctx *isl, isl_basic_set **set, const System *system, const Row *shown,
                         size_t count, int64_t *values)
{
    for (size_t i = 0; i < count; i++) {
        isl_aff *aff = make_aff(isl, system, &shown[i]);
        isl_aff *negated = isl_aff_neg(isl_aff_copy(aff));
        isl_val *value = isl_val_neg(isl_basic_set_max_val(*set, negated));
        isl_aff_free(negated);
        if (isl_val_is_int(value) != isl_bool_true) {
            isl_val_free(value);
            value = isl_aff_eval(isl_aff_copy(aff),
                                 isl_basic_set_sample_point(isl_basic_set_copy(*set)));
        }
        bool found = isl_val_is_int(value) == isl_bool_true;
        values[i] = found ? isl_val_get_num_si(value) : 0;
        aff = isl_aff_add_constant_val(aff, isl_val_neg(value));
        *set = isl_basic_set_add_constraint(*set, isl_equality_from_aff(aff));
        if (!found)
            return false;
    }
    return true;
}

Answer solve(Facts *facts, const PolyList *zeros, const PolyList *shown, int64_t *values)
{
    System system;
    system.facts = facts;
    system.unknown_count = system.row_count = 0;
    Row *shown_rows = ARENA_NEW(facts->ir->arena, Row, shown->count);
    bool showable = true;
    for (size_t i = 0; i < shown->count; i++)
        showable &= fill_row(&system, &shown->items[i], &shown_rows[i]);
    unsigned shown_unknowns = system.unknown_count;
    gather(&system, zeros);
    prune(&system, shown_unknowns);

    /* From here on nothing may unwind, or isl's memory would leak. */
    errno = 0;
    isl_ctx *isl = isl_ctx_alloc();
    if (!isl)
        arena_fail(facts->ir->arena, "out of memory");
    isl_options_set_on_error(isl, ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(isl, OPERATIONS);
    /* All at once, since isl simplifies the whole set after each addition. */
    isl_basic_set *set = isl_basic_set_from_constraint_matrices(
        isl_space_set_alloc(isl, 0, system.unknown_count), make_matrix(isl, &system, true),
        make_matrix(isl, &system, false), isl_dim_set, isl_dim_cst, isl_dim_param, isl_dim_div);
    isl_bool is_empty = isl_basic_set_is_empty(set);
    Answer answer = is_empty == isl_bool_true ? ANSWER_NO : ANSWER_UNKNOWN;
    if (is_empty == isl_bool_false && showable &&
        find_witness(isl, &set, &system, shown_rows, shown->count, values))
        answer = ANSWER_YES;
    isl_basic_set_free(set);
    /* An unknown answer would then make the output depend on the memory at hand. */
    bool is_starved = answer == ANSWER_UNKNOWN && errno == ENOMEM;
    isl_ctx_free(isl);
    if (is_starved)
        arena_fail(facts->ir->arena, "out of memory");
    return answer;
}

bool prove_nonnegative_exactly(Facts *facts, const Poly *poly)
{
    if (prove_nonnegative(facts, poly))
        return true;
    Poly negative = poly_scale(poly, -1);
    negative = poly_offset(&negative, -1);
    FactsMark mark = facts_mark(facts);
    facts_assume_nonnegative(facts, &negative);
    bool assumed = facts->known.count > mark.known;
    bool proved = assumed && solve(facts, &(PolyList){0}, &(PolyList){0}, NULL) == ANSWER_NO;
    facts_forget(facts, mark);
    return proved;
}

bool prove_gap(Facts *facts, const Node *low, const Node *high, int64_t gap)
{
    Poly room = facts_difference(facts, high, low);
    room = poly_offset(&room, -gap);
    return prove_nonnegative_exactly(facts, &room);
}
