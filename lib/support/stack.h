/* The room on a thread's stack, and a way to get more. */
#ifndef TIRC_SUPPORT_STACK_H
#define TIRC_SUPPORT_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The lowest address of the caller's stack. It is 0 on one that is not the thread's own, such as a
 * coroutine's. */
uintptr_t stack_bottom(void);

/* Runs `work` on a new thread with that much stack, and waits. False if there was no memory. */
bool stack_run(size_t bytes, void *(*work)(void *context), void *context);

#endif
