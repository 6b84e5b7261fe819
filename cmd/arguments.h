/* Makes the arguments of one call: what was given, and random data for the rest. */
#ifndef TIRC_CMD_ARGUMENTS_H
#define TIRC_CMD_ARGUMENTS_H

#include "array.h"
#include "given.h"
#include "random.h"

typedef enum Placing {
    PLACE_STAGGERED, /* so that the arrays do not compete for the same cache sets */
    PLACE_AT_START,  /* against a guard page */
    PLACE_AT_END
} Placing;

/* The same recipe makes the same arguments. */
typedef struct Recipe {
    const Given *given; /* with every slot known that decides a shape */
    uint64_t seed;
    Style style;
    int spacing; /* what a free stride is, in units of the least that it could be */
    Placing placing;
    int64_t most_elements; /* in one array; 0 for no limit */
} Recipe;

typedef struct Argument {
    Array array;
    DLTensor tensor;
    int64_t layout[2 * MAX_RANK]; /* the tensor's own, since a program can write to it */
} Argument;

/* Start one with arguments_new. It can be made and released any number of times. */
typedef struct Arguments {
    const Signature *signature;
    Scalar slots[MAX_PARAMETERS];
    TircValue *values;
    Argument *items;
} Arguments;

Arguments *arguments_new(Arena *arena, const Signature *signature);
int arguments_make(Arguments *arguments, const Recipe *recipe, TircError *error);
void arguments_require(Arguments *arguments, const Recipe *recipe); /* the same, or it exits */
void arguments_release(Arguments *arguments);

/* The array at that position if the program may write it, or else NULL. */
const Array *arguments_output(const Arguments *arguments, uint32_t at);

#endif
