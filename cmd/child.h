/* Runs work in a process of its own, which can be stopped whenever it takes too long, and whose
 * failure or memory costs tirc nothing. */
#ifndef TIRC_CMD_CHILD_H
#define TIRC_CMD_CHILD_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Child {
    void (*work)(void *context, void *result);
    bool (*keeps_waiting)(void *context); /* asked ten times a second */
    void *context;
    void *result; /* comes back from the child */
    size_t result_bytes;
    bool is_mute;
    int *status; /* NULL, or where to put what `wait` gives */
} Child;

/* Returns whether the work came to its end. All that it prints goes to standard error. */
bool child_run(const Child *child);

/* From now on Ctrl-C and SIGTERM only raise the count that interruptions() gives. */
void count_interruptions(void);
int interruptions(void);

#endif
