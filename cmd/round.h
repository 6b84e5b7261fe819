/* One round of `tirc check`: every case, on some engines, under one --fp mode. */
#ifndef TIRC_CMD_ROUND_H
#define TIRC_CMD_ROUND_H

#include "cases.h"
#include "compare.h"

typedef enum Verdict {
    VERDICT_RETURNED,
    VERDICT_FAILED, /* on every engine */
    VERDICT_SET_ASIDE,
    VERDICT_COUNT
} Verdict;

/* What is checked, which is the same in every round. */
typedef struct Subject {
    Source file;
    Engine *oracle;
    const Given *given;
    Recipes cases;
} Subject;

typedef struct Round {
    Arena *arena;
    const Options *options;
    const Given *given;
    Engine *oracle;
    VEC(Engine *) engines;
    const Engine *on_device; /* the only engine, if it has a device; else NULL */
    bool has_cpu_device;
    Trial expected, actual;
    Tolerance tolerance;
    uint64_t step_limit, steps;
    size_t verdicts[VERDICT_COUNT];
    Tally tally;
    TircError obstacle;        /* why the first case did not return */
    const char *first_failure; /* NULL, or of the first case that failed everywhere */
    bool met_doubt;            /* rounding decided something */
} Round;

/* Runs the engines that the options name. At a difference it reports that, and exits. */
Round round_run(const Options *options, const Subject *subject);
void round_print_summary(const Round *round);

/* Whether the round compared anything. */
bool round_has_evidence(const Round *round);

/* Exits with the reason why it did not. */
_Noreturn void round_refuse_vacuous(const Round *round);

#endif
