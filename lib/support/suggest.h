/* Finds the known name that a misspelt one most likely meant. */
#ifndef TIRC_SUPPORT_SUGGEST_H
#define TIRC_SUPPORT_SUGGEST_H

#include "support/arena.h"

/* Start one as `Suggestion suggestion = {.wrong = name}`, then offer it each known name. */
typedef struct Suggestion {
    const char *wrong;
    const char *best; /* NULL while nothing is close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);

/* Returns "; did you mean 'NAME'?", or "" when nothing was close. */
const char *suggestion_text(Arena *arena, const Suggestion *suggestion);

#endif
