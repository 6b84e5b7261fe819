/* Finds the checks of device code that are not proved to pass, each with the way to it. */
#ifndef TIRC_TRANSFORM_HOST_CHECKS_HAZARDS_H
#define TIRC_TRANSFORM_HOST_CHECKS_HAZARDS_H

#include "analysis/facts.h"

/* A way for a work-item to fail. */
typedef struct Hazard {
    NodeList path;      /* ranges and conditions, the last of which is the failure's */
    const Node *action; /* the statement that reports it */
    const char *warning;
    bool is_known; /* all of it is in terms of the host's variables and the path's */
} Hazard;

typedef VEC(Hazard) HazardList;

/* `body` is the kernel's in its host's terms, with no part and no call. With no launch, `grid` is
 * NULL. */
HazardList find_hazards(Facts *facts, const Function *kernel, const Node *body, const Node *grid);

/* The host's test for it, or NULL if there can be none. */
const Node *test_hazard(Facts *facts, const Hazard *hazard);

#endif
