/* Calls the functions of threads.tir: on the pool, from several threads, and after a fork. */
#include "blocks.h"
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    COUNT = 10000
};

static TircHost *host;
static pthread_barrier_t barrier;
static pthread_t main_thread;
static int threads_left = 1000;

/* NOLINTBEGIN(bugprone-reserved-identifier): --wrap sets the names. */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool refused = threads_left-- <= 0;
    pthread_mutex_unlock(&lock);
    return refused ? EAGAIN : __real_pthread_create(thread, attributes, run, context);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Returns once THREADS threads are in it. Gives 1 on a worker. */
int32_t meet(int64_t iteration)
{
    (void)iteration;
    pthread_barrier_wait(&barrier);
    return !pthread_equal(pthread_self(), main_thread);
}

static int count_call(void *calls, const TircValue *args, int32_t count, TircValue *result,
                      TircError *error)
{
    (void)args, (void)count, (void)error;
    *result = (TircValue)INT(++*(int *)calls);
    return 0;
}

static void *add_up(void *wrong)
{
    TIRC_DECLARE(triangle);
    for (int64_t n = COUNT; n < COUNT + 20; n++) {
        TircValue result;
        TircError error;
        *(_Atomic int *)wrong += tirc_call_triangle(host, ARGS(INT(n)), &result, &error) != 0 ||
                                 result.as.integer != n * (n - 1) / 2;
    }
    return NULL;
}

static void call_from_several_threads(void)
{
    _Atomic int wrong = 0;
    pthread_t callers[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&callers[i], NULL, add_up, &wrong);
    for (int i = 0; i < THREADS; i++)
        pthread_join(callers[i], NULL);
    printf("wrong sums: %d\n", wrong);
}

static void call_in_child(int allowed_threads)
{
    fflush(stdout);
    pid_t child = fork();
    if (child != 0) {
        waitpid(child, NULL, 0);
        return;
    }
    threads_left = allowed_threads;
    SHOW(host, triangle, INT(COUNT));
    if (allowed_threads >= THREADS - 1)
        SHOW(host, workers, INT(THREADS));
    fflush(stdout);
    _exit(0);
}

int main(void)
{
    int calls = 0;
    main_thread = pthread_self();
    pthread_barrier_init(&barrier, NULL, THREADS);
    host = tirc_host_new();
    tirc_host_set_threads(host, THREADS);
    tirc_host_register(host, "count", count_call, &calls);
    int blocks = live_blocks;

    int before = threads_left;
    SHOW(host, triangle, INT(199));
    SHOW(host, ordered, INT(COUNT));
    printf("threads started: %d\n", before - threads_left);
    SHOW(host, workers, INT(THREADS));
    SHOW(host, parallel_workers, INT(THREADS));
    SHOW(host, lowest_error, INT(COUNT));
    SHOW(host, error_everywhere, INT(THREADS));
    SHOW(host, recurse_on_workers, INT(10));
    SHOW(host, recurse_on_workers, INT(9000));
    printf("blocks left: %d\n", live_blocks - blocks);
    call_from_several_threads();
    call_in_child(THREADS - 1);
    call_in_child(1);
    call_in_child(0);
    tirc_host_free(host);
}
