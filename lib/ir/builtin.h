/* Reads the signatures of BUILTIN_OPS, whose letters op.h explains. */
#ifndef TIRC_IR_BUILTIN_H
#define TIRC_IR_BUILTIN_H

#include "ir/ir.h"

typedef struct Builtin {
    char head; /* 'T', 'F', 'R', 'A', or 0 */
    char letters[8];
    char result;
    bool takes_lanes;
    size_t least, most; /* operands, without the head and the lanes */
} Builtin;

Builtin builtin_of(Op op);

/* The word for a choice of the head 'F', 'R' or 'A'; NULL past the last. */
const char *builtin_word(char head, unsigned choice);

char builtin_letter(const Builtin *builtin, size_t position);

/* The kind that an operand must have, or KIND_VOID if that depends on no earlier operand. */
Kind builtin_operand_kind(const Builtin *builtin, const Node *head, size_t position,
                          const Node *const *args);

/* Whether the operand has the lanes that the builtin's other such operands have. */
bool builtin_letter_has_lanes(char letter);

/* `head` has the type that was written, with the lanes that were written, and the choice. */
Type builtin_result(const Builtin *builtin, const Node *head, size_t count,
                    const Node *const *args);

#endif
