/* Schedule scripts, as they are written: docs/schedules.md. Names mean nothing until a step runs.
 */
#ifndef TIRC_IR_SCRIPT_H
#define TIRC_IR_SCRIPT_H

#include "support/diagnostics.h"

typedef enum WordKind {
    WORD_NAME, /* `j`, `j#2` or `update.j` */
    WORD_NUMBER,
    WORD_STRING
} WordKind;

typedef struct Word {
    WordKind kind;
    const char *text;
    const char *block; /* before the point; else NULL */
    int64_t number;    /* for a name, what follows the #; else 0 */
    Span span;
} Word;

typedef VEC(Word) WordList;

/* results = primitive(operands); */
typedef struct Step {
    const char *primitive;
    WordList operands;
    WordList results;
    Span span;
    bool is_tried; /* with `try`: where it cannot be taken, it is left out */
} Step;

typedef struct Script {
    VEC(Step) steps;
    bool is_given;   /* by the user; else it is what the optimizer has done */
    bool is_started; /* the function's body is past the form that its first step names */
} Script;

#endif
