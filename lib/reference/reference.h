/* The oracle: evaluates high or low IR by walking it, and shares no lowering with a back end. */
#ifndef TIRC_REFERENCE_REFERENCE_H
#define TIRC_REFERENCE_REFERENCE_H

#include "ir/ir.h"
#include "reference/slack.h"
#include "runtime/signature.h"

typedef struct Reference Reference;

/* `signatures` describes each function of the module, in order. Call it under arena_protect. */
const Reference *reference_new(Arena *arena, const Module *module,
                               const Signature *const *signatures);

/* The slack of each element that a buffer reaches, from its lowest address up. */
typedef struct Shadow {
    Slack *elements;
    Slack uniform;  /* of each, if there are no `elements`; the oracle needs those */
    bool spoiled;   /* any element could be anything */
    bool is_shared; /* its address has left the oracle */
} Shadow;

/* Asks how far a lawful back end's results may lie from the oracle's. */
typedef struct Tolerance {
    FpMode fp;
    unsigned leeway; /* Leeway bits */
    Shadow *shadows; /* for each parameter; a writable one's elements start zeroed */
    Slack result;
    bool may_fail_otherwise; /* rounding may decide whether the call fails */
} Tolerance;

typedef enum Ending {
    ENDING_RETURNED,
    ENDING_FAILED,
    ENDING_UNDEFINED,     /* an index overflowed, or calls went too deep: back ends may differ */
    ENDING_BROKE_PROMISE, /* a race, say: the program's error, which no back end looks for */
    ENDING_OUT_OF_STEPS
} Ending;

/* How the local sizes of launches suited their global ones. */
typedef struct Fit {
    uint64_t divided;      /* how many did */
    int64_t local, global; /* the one that did not; else zeros */
} Fit;

/* One call's settings, where zeros mean the language's own rules, and how it went. */
typedef struct Evaluation {
    const TircHost *host;
    uint64_t step_limit;
    bool wraps_index; /* for optimized IR, which may compute an index that it never uses */
    int forgiveness;  /* unless 0, a failed check that the optimizer may drop gives this number */
    Tolerance *tolerance;

    uint64_t steps; /* about as many as the nodes evaluated */
    Ending ending;
    Fit fit;
} Evaluation;

int reference_call(const Reference *reference, const Function *function, Evaluation *evaluation,
                   const TircValue *args, int32_t count, TircValue *result, TircError *error);

#endif
