/* The caller posts an invitation for each helper that it wants, and starts on the tasks itself.
 * When none is left, it takes back the unanswered invitations, so it never waits for a wake-up. */
#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    MAX_WORKERS = 1023,
    WORKER_STACK_BYTES = 8 * 1024 * 1024,
    WORKER_HEAP_BYTES = 64 * 1024 * 1024, /* of addresses, which glibc sets aside for a thread */
    TRIES_BEFORE_SLEEP = 20000            /* about as long as sleeping and waking take */
};

typedef struct Job {
    PoolTask task;
    void *context;
    size_t count;
    atomic_size_t next;
} Job;

/* Whoever sets `taken` may write the rest. */
static struct {
    atomic_uint threads; /* anyone may write this */
    atomic_bool taken;
    sem_t invitations, farewells;
    Job *job; /* NULL tells the workers to end */
    size_t started;
    pthread_t workers[MAX_WORKERS];
} pool;

static void await(sem_t *semaphore)
{
    for (int i = 0; i < TRIES_BEFORE_SLEEP; i++)
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) != 0)
        continue;
}

static void run_tasks(Job *job, bool on_caller)
{
    for (size_t number; (number = job->next++) < job->count;)
        if (!job->task(job->context, number, on_caller))
            job->next = job->count;
}

static void *serve(void *unused)
{
    for (await(&pool.invitations); pool.job; await(&pool.invitations)) {
        run_tasks(pool.job, false);
        sem_post(&pool.farewells);
    }
    return unused;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Under a cap on the address space, workers leave three quarters of it to the program. */
static size_t affordable_workers(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return space.rlim_cur / 4 / (WORKER_STACK_BYTES + WORKER_HEAP_BYTES);
}

/* Workers take none of the host's signals, but for the faults that they cause themselves. */
static void start_workers(size_t wanted)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    while (pool.started < wanted &&
           pthread_create(&pool.workers[pool.started], &attributes, serve, NULL) == 0)
        pool.started++;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static size_t usable_cpus(void)
{
    cpu_set_t sets[8]; /* the most that Linux can have */
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}

static size_t invite(size_t helpers, Job *job)
{
    pool.job = job;
    helpers = least(helpers, pool.started);
    for (size_t i = 0; i < helpers; i++)
        sem_post(&pool.invitations);
    return helpers;
}

/* Reading first keeps nested loops from fighting over the cache line. */
static bool take_pool(void)
{
    return !pool.taken && !atomic_exchange(&pool.taken, true);
}

void pool_run(size_t threads, size_t count, PoolTask task, void *context)
{
    Job job = {task, context, count, 0};
    if (threads == 1 || count < 2 || !take_pool()) {
        run_tasks(&job, true);
        return;
    }
    size_t helpers = least(least(threads ? threads : usable_cpus(), count) - 1, MAX_WORKERS);
    if (pool.started < helpers)
        start_workers(least(helpers, affordable_workers()));
    helpers = invite(helpers, &job);
    run_tasks(&job, true);
    while (helpers > 0 && sem_trywait(&pool.invitations) == 0)
        helpers--;
    for (; helpers > 0; helpers--)
        await(&pool.farewells);
    pool.job = NULL;
    pool.taken = false;
}

unsigned pool_threads(void)
{
    return pool.threads;
}

void pool_set_threads(unsigned threads)
{
    pool.threads = threads;
}

void pool_suggest_threads(unsigned threads)
{
    atomic_compare_exchange_strong(&pool.threads, &(unsigned){0}, threads);
}

/* The child of a fork has neither the workers nor the thread that may have been using them. */
static void reset_pool(void)
{
    sem_init(&pool.invitations, 0, 0);
    sem_init(&pool.farewells, 0, 0);
    pool.started = 0;
    pool.taken = false;
}

/* The priority puts this before any constructor of the host's that calls compiled code. */
__attribute__((constructor(101))) static void open_pool(void)
{
    const char *wish = getenv("TIRC_NUM_THREADS");
    long threads = wish ? strtol(wish, NULL, 10) : 0;
    pool.threads = threads > 0 ? least(threads, MAX_WORKERS + 1) : 0;
    reset_pool();
    pool.taken = pthread_atfork(NULL, NULL, reset_pool) != 0;
}

/* Workers must end before dlclose unmaps their code. Only at exit can the pool still be in use. */
__attribute__((destructor)) static void close_pool(void)
{
    if (!take_pool())
        return;
    for (size_t left = invite(pool.started, NULL); left > 0; left--)
        pthread_join(pool.workers[left - 1], NULL);
}
