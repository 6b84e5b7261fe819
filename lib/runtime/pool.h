/* The one thread pool. Any thread may use it at any time, and so may the child of a fork. */
#ifndef TIRC_RUNTIME_POOL_H
#define TIRC_RUNTIME_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* Returns false to keep any more tasks from starting. */
typedef bool (*PoolTask)(void *context, size_t number, bool on_caller);

/* Hands out the tasks from 0 to `count` in order, and returns when all that it handed out have
 * ended. It uses up to `threads` threads, counting the caller's; 0 stands for one for each CPU that
 * the caller may use. While the pool is serving another call, the caller works alone. */
void pool_run(size_t threads, size_t count, PoolTask task, void *context);

/* The threads for a call whose host asks for no number: the last that was set, else
 * TIRC_NUM_THREADS as it was at load, else the first that was suggested, else 0. */
unsigned pool_threads(void);
void pool_set_threads(unsigned threads);
void pool_suggest_threads(unsigned threads);

#endif
