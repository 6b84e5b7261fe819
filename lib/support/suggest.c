#include "support/suggest.h"

#include "support/text.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_NAME = 48,
    CASE_COST = 1,
    EDIT_COST = 2
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t replacement_cost(char a, char b)
{
    if (a == b)
        return 0;
    return tolower((unsigned char)a) == tolower((unsigned char)b) ? CASE_COST : EDIT_COST;
}

/* Edit distance, where swapping two neighbours is one edit and changing case is half of one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (i + j) * EDIT_COST;
                continue;
            }
            cost[i][j] = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + EDIT_COST,
                                 cost[i - 1][j - 1] + replacement_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + EDIT_COST);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    size_t wrong_length = strlen(suggestion->wrong);
    size_t length = strlen(candidate);
    if (wrong_length > LONGEST_NAME || length > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->wrong, wrong_length, candidate, length);
    size_t allowed = wrong_length == 1 ? CASE_COST : (wrong_length + 2) / 3 * EDIT_COST;
    if (distance > 0 && distance <= allowed &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(Arena *arena, const Suggestion *suggestion)
{
    return suggestion->best ? arena_printf(arena, "; did you mean '%s'?", suggestion->best) : "";
}
