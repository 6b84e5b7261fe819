/* Inlining for the passes that must see all that a kernel does. */
#ifndef TIRC_TRANSFORM_INLINE_H
#define TIRC_TRANSFORM_INLINE_H

#include "transform/pass.h"

enum {
    MAX_INLINED_SIZE = 250000 /* nodes */
};

/* The function's body, sequenced, and with no call, launch or barrier under a vector condition. */
const Node *expose_calls(const PassRun *run, const Function *function);

/* `body`, sequenced, with every call to a `func` inlined, however deep and however large. It is
 * device code, so it does not recurse, and it stands in the scope of `function`'s parameters. Gives
 * NULL, after an error, if that takes more than MAX_INLINED_SIZE. */
const Node *inline_all(const PassRun *run, const Function *function, const Node *body);

/* The same for a function's own body, but for the calls that `keeps` wants to stay. */
typedef bool (*KeepsCall)(void *context, const Function *callee);
const Node *inline_unless(const PassRun *run, const Function *function, KeepsCall keeps,
                          void *context);

/* Whether the code, with the functions that it calls, is small and touches no buffer. */
bool is_formula(const Node *code);

/* The function's body, with the calls to formulas inlined. */
const Node *inline_formulas(const PassRun *run, const Function *function);

#endif
