/* Time for measuring, from no fixed start. */
#ifndef TIRC_SUPPORT_CLOCK_H
#define TIRC_SUPPORT_CLOCK_H

#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
