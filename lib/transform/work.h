/* Estimates, at run time, how much some code will do, which decides whether threads pay. */
#ifndef TIRC_TRANSFORM_WORK_H
#define TIRC_TRANSFORM_WORK_H

#include "ir/walk.h"

enum {
    CHUNK_WORK = 1 << 20 /* in nodes evaluated: the least that is worth waking a thread for */
};

/* From 1 to CHUNK_WORK. It may be evaluated after `out`, wherever the keys of `unknown` and what
 * the code declares are the only variables of the code that are missing. `first`, unless NULL, is a
 * range whose first iteration the code is in. A loop whose count is not known runs `guess` times,
 * and a call is long. */
const Node *estimate_work(Module *ir, const Map *unknown, const Node *first, const Node *code,
                          int64_t guess, NodeList *out);

#endif
