/* What the command line says about a function's arguments. */
#ifndef TIRC_CMD_GIVEN_H
#define TIRC_CMD_GIVEN_H

#include "options.h"
#include "runtime/npy.h"
#include "runtime/signature.h"

/* Where a function's parameters use a slot. */
typedef enum SlotUse {
    USE_IN_DIMENSION = 1 << 0,
    USE_IN_STRIDE = 1 << 1, /* as a part of one */
    USE_AS_STRIDE = 1 << 2
} SlotUse;

typedef struct GivenSlot {
    const char *name;
    const char *text; /* as typed, or NULL */
    const char *why;  /* for a message: what fixed its value */
    const NpyArray *file;
    Scalar value;
    Kind kind;
    uint8_t uses;
    bool is_known;
} GivenSlot;

typedef struct Given {
    const Signature *signature;
    uint32_t count;
    GivenSlot slots[MAX_PARAMETERS];
} Given;

/* Reads each NAME=VALUE and its file, and infers sizes from the files. Exits on an error. */
Given *given_read(const Options *options, const Signature *signature);

/* The slot that the formula is, casts aside, or -1. */
int formula_slot(const Formula *formula);

/* Whether the slot must be known before the missing buffers can be made. */
bool slot_decides_shape(const GivenSlot *slot);

/* Exits with a message that names what is missing and cannot be random. */
void given_require(Arena *arena, const Given *given, bool sizes_too);

#endif
