/* The type rules, once, for the front end's errors and for the verifier. */
#ifndef TIRC_IR_TYPING_H
#define TIRC_IR_TYPING_H

#include "ir/ir.h"

typedef struct TypeError {
    const char *message; /* NULL if the node is well typed */
    const Node *culprit; /* the node, or one of its operands */
} TypeError;

/* Checks one node against its operands, which are taken to be right in themselves. */
TypeError typing_check(Arena *arena, const Node *node);

#endif
