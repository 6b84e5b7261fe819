/* From the words of a script to the loops and buffers that they name, and back. */
#ifndef TIRC_TRANSFORM_SCHEDULE_NAMES_H
#define TIRC_TRANSFORM_SCHEDULE_NAMES_H

#include "transform/schedule/focus.h"

/* The letter for an operand of a signature, or 0 if it takes no more. */
char signature_letter(const char *signature, size_t position);

/* Gives false after an error. */
bool look_up_word(Scheduler *scheduler, char letter, const Word *word, Operand *operand);

Word word_for(const Scheduler *scheduler, char letter, Operand operand);

/* Takes in the statements that look_up_word, and then the step, will need. */
void widen_to_word(Scheduler *scheduler, char letter, const Word *word, Stretch *stretch);

#endif
