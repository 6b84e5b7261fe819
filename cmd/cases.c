#include "cases.h"

enum {
    WIDE = 331,         /* two steps of a 128-lane loop, and a ragged rest */
    MOST_WORK = 150000, /* guessed as the product of a case's sizes and the function's nodes */
    MOST_DRAWN_WORK = 60000,
    MOST_SINGLED_OUT = 8, /* sizes that get an empty case and a wide one of their own */
    MOST_ELEMENTS = 1 << 22,
    ROUNDS_WITHOUT_SIZES = 9,
    NONE = -1
};

/* Sizes take a row's values in turn. An index that is no size may be negative. */
typedef struct Row {
    int64_t values[4];
    Style style;
} Row;

static const Row rows[] = {
    {{7, 5, 9, 3}, STYLE_SMALL},       {{1, 1, 1, 1}, STYLE_WIDE},
    {{0, 0, 0, 0}, STYLE_WIDE},        {{2, 2, 2, 2}, STYLE_SMALL},
    {{-3, -4, -2, -5}, STYLE_WIDE},    {{16, 16, 16, 16}, STYLE_WIDE},
    {{19, 33, 11, 5}, STYLE_SPECIAL},  {{8, 24, 16, 8}, STYLE_SMALL},
    {{37, 13, 21, 6}, STYLE_POSITIVE}, {{64, 64, 64, 64}, STYLE_SUBSCRIPTS},
    {{131, 67, 4, 3}, STYLE_WIDE},     {{512, 8, 8, 8}, STYLE_SPECIAL},
};

typedef struct Chooser {
    const Options *options;
    const Given *given;
    double nodes;
    VEC(uint32_t) open; /* the slots to choose */
    Recipes cases;
} Chooser;

static bool is_open(const Given *given, uint32_t at)
{
    const GivenSlot *slot = &given->slots[at];
    bool is_plain_index = at < given->signature->parameter_count && slot->kind == KIND_INDEX &&
                          given->signature->parameters[at].passing == PASS_VALUE && !slot->uses;
    return !slot->is_known && (slot_decides_shape(slot) || is_plain_index);
}

bool has_random_inputs(const Given *given)
{
    for (uint32_t i = 0; i < given->signature->parameter_count; i++)
        if (!given->slots[i].is_known && given->signature->parameters[i].passing != PASS_OUT)
            return true;
    return false;
}

/* Halves the largest sizes but the kept one, down to 2, until the work looks bounded. */
static void shrink(int64_t *values, size_t count, int kept, double nodes, double most_work)
{
    for (;;) {
        double work = nodes;
        int64_t *largest = NULL;
        for (size_t i = 0; i < count; i++) {
            work *= values[i] > 1 ? (double)values[i] : 1;
            if ((int)i != kept && values[i] > (largest ? *largest : 2))
                largest = &values[i];
        }
        if (work <= most_work || !largest)
            return;
        *largest = (*largest + 1) / 2;
    }
}

/* `values` are those of the open slots, and `turn` decides how the arrays lie. */
static void add_recipe(Chooser *chooser, const int64_t *values, Style style, uint64_t turn)
{
    static const int spacings[] = {1, 2, -1};
    Arena *arena = chooser->options->arena;
    Given *given = arena_copy(arena, chooser->given, 1, sizeof(Given));
    for (size_t i = 0; i < chooser->open.count; i++) {
        GivenSlot *slot = &given->slots[chooser->open.items[i]];
        slot->value = scalar_from_double(slot->kind, (double)values[i]);
        slot->is_known = true;
    }
    Recipe recipe = {given,
                     chooser->options->seed * 1000 + chooser->cases.count,
                     style,
                     spacings[turn % COUNT_OF(spacings)],
                     turn % 4 == 3 ? PLACE_AT_START : PLACE_AT_END,
                     chooser->open.count > 0 ? MOST_ELEMENTS : 0};
    VEC_PUSH(arena, &chooser->cases, recipe);
}

static bool may_be_negative(const Chooser *chooser, size_t open)
{
    return !chooser->given->slots[chooser->open.items[open]].uses;
}

/* `single` is the position of a size that takes `single_value` instead of the row's, or NONE. */
static void add_case(Chooser *chooser, const Row *row, int single, int64_t single_value)
{
    int64_t values[MAX_PARAMETERS];
    for (size_t i = 0; i < chooser->open.count; i++) {
        values[i] = (int)i == single ? single_value : row->values[i % COUNT_OF(row->values)];
        if (values[i] < 0 && !may_be_negative(chooser, i))
            values[i] = -values[i];
    }
    shrink(values, chooser->open.count, single, chooser->nodes, MOST_WORK);
    add_recipe(chooser, values, row->style, chooser->cases.count);
}

/* One size may be wide, and a size may equal the one before, as tests at run time often ask. */
static void draw_case(Chooser *chooser, Random *random)
{
    static const int64_t sizes[] = {0, 1, 1, 2,  2,  3,  3,  4,  4,  5,  6,  7,  8,
                                    8, 9, 9, 11, 12, 13, 15, 16, 17, 24, 31, 32, 33};
    static const Style styles[] = {STYLE_WIDE,  STYLE_WIDE,    STYLE_SPECIAL,    STYLE_SMALL,
                                   STYLE_SMALL, STYLE_EXTREME, STYLE_SUBSCRIPTS, STYLE_POSITIVE};
    size_t count = chooser->open.count;
    int64_t values[MAX_PARAMETERS] = {0};
    int wide = (int)random_below(random, 2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        if (may_be_negative(chooser, i))
            continue;
        values[i] = (int)i == wide ? 32 + (int64_t)random_below(random, 128)
                    : i > 0 && random_below(random, 8) == 0
                        ? values[i - 1]
                        : sizes[random_below(random, COUNT_OF(sizes))];
    }
    shrink(values, count, wide, chooser->nodes, MOST_DRAWN_WORK);
    for (size_t i = 0; i < count; i++)
        if (may_be_negative(chooser, i))
            values[i] = random_below(random, 2) ? sizes[random_below(random, COUNT_OF(sizes))]
                                                : (int64_t)random_below(random, 9) - 4;
    Style style = styles[random_below(random, COUNT_OF(styles))];
    add_recipe(chooser, values, style, random_below(random, 12));
}

Recipes choose_cases(const Options *options, const Given *given, const Function *function)
{
    /* However large the function, a lone size may be wide. */
    Chooser chooser = {options, given,
                       .nodes = function->body->size < 250 ? function->body->size : 250};
    for (uint32_t i = 0; i < given->count; i++)
        if (is_open(given, i))
            VEC_PUSH(options->arena, &chooser.open, i);
    Random random = {.state = options->seed};
    for (size_t i = 0; i < options->cases; i++)
        draw_case(&chooser, &random);
    if (options->cases > 0)
        return chooser.cases;
    bool wants_one_case = options->arguments.count > 0 || !has_random_inputs(given);
    size_t row_count = chooser.open.count > 0 ? COUNT_OF(rows)
                       : wants_one_case       ? 1
                                              : ROUNDS_WITHOUT_SIZES;
    for (size_t i = 0; i < row_count; i++)
        add_case(&chooser, &rows[i], NONE, 0);
    for (int i = 0; i < (int)chooser.open.count && i < MOST_SINGLED_OUT; i++) {
        add_case(&chooser, &(Row){{3, 4, 3, 5}, STYLE_WIDE}, i, WIDE);
        if (chooser.open.count > 1)
            add_case(&chooser, &(Row){{4, 3, 5, 4}, STYLE_SMALL}, i, 0);
    }
    return chooser.cases;
}

/* Adds `gap` to the open slot `single`, or to all of them, and rounds it up. */
static Recipe raised(Arena *arena, const Given *given, Recipe recipe, int single, int64_t gap,
                     int64_t multiple)
{
    Given *chosen = arena_copy(arena, recipe.given, 1, sizeof(Given));
    for (uint32_t i = 0; i < given->count; i++) {
        GivenSlot *slot = &chosen->slots[i];
        if (!is_open(given, i) || (single != NONE && single != (int)i))
            continue;
        int64_t value = (int64_t)slot->value + gap + multiple - 1;
        slot->value = scalar_from_double(slot->kind, (double)(value - value % multiple));
    }
    recipe.given = chosen;
    return recipe;
}

/* A global size may be `n * m`, `n - 1` or `n / 4`. Every other case raises all sizes first, for a
 * kernel whose own loops go by whole tiles too. */
Recipes raise_sizes(Arena *arena, const Given *given, const Recipe *recipe, Fit fit,
                    int64_t multiple)
{
    Recipes cases = {0};
    for (int i = recipe->seed % 2 ? NONE : 0; i < (int)given->count; i++) {
        if (i != NONE && !is_open(given, (uint32_t)i))
            continue;
        int64_t gap = fit.local - fit.global % fit.local;
        VEC_PUSH(arena, &cases, raised(arena, given, *recipe, i, 0, multiple));
        VEC_PUSH(arena, &cases, raised(arena, given, *recipe, i, gap, 1));
        VEC_PUSH(arena, &cases, raised(arena, given, *recipe, i, 0, 8 * multiple));
    }
    return cases;
}
