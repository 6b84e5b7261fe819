#include "support/stack.h"

#include <pthread.h>

uintptr_t stack_bottom(void)
{
    /* Kept, because for the main thread glibc parses /proc/self/maps. */
    static _Thread_local void *lowest;
    static _Thread_local size_t bytes;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &bytes);
        pthread_attr_destroy(&attributes);
    }
    bool on_it = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest < bytes;
    return on_it ? (uintptr_t)lowest : 0;
}

bool stack_run(size_t bytes, void *(*work)(void *context), void *context)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    bool started = pthread_create(&thread, &attributes, work, context) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_join(thread, NULL);
    return started;
}
