#include "runtime/pool.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TASKS = 100,
    THREADS = 4
};

typedef struct Tally {
    int runs[TASKS]; /* not atomic: the pool must order them before its return */
    atomic_int away; /* tasks that did not run on the caller's thread */
    size_t stop;
    pthread_t caller;
} Tally;

static bool count_run(void *context, size_t number, bool on_caller)
{
    Tally *tally = context;
    tally->runs[number] += on_caller == !!pthread_equal(pthread_self(), tally->caller);
    tally->away += !on_caller;
    sched_yield();
    return number != tally->stop;
}

/* Gives how many tasks ran on workers, or -1 unless each ran once. */
static int run_all(size_t threads)
{
    Tally tally = {.stop = TASKS, .caller = pthread_self()};
    pool_run(threads, TASKS, count_run, &tally);
    for (size_t i = 0; i < TASKS; i++)
        if (tally.runs[i] != 1)
            return -1;
    return tally.away;
}

static bool meet(void *barrier, size_t number, bool on_caller)
{
    (void)number, (void)on_caller;
    pthread_barrier_wait(barrier);
    return true;
}

/* Returns only if THREADS tasks run at once. */
static void hold_meeting(PoolTask task)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    pool_run(THREADS, THREADS, task, &barrier);
    pthread_barrier_destroy(&barrier);
}

START_TEST(runs_each_task_once)
{
    hold_meeting(meet);
    ck_assert_int_eq(run_all(1), 0);
    for (size_t threads = 0; threads < 9; threads++)
        ck_assert_int_ge(run_all(threads), 0);
}
END_TEST

START_TEST(keeps_to_the_cpus_it_may_use)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(run_all(0), 0);
}
END_TEST

START_TEST(stops_but_finishes_the_lower_tasks)
{
    for (size_t threads = 1; threads <= THREADS; threads++) {
        Tally tally = {.stop = TASKS / 2, .caller = pthread_self()};
        pool_run(threads, TASKS, count_run, &tally);
        for (size_t i = 0; i <= tally.stop; i++)
            ck_assert_int_eq(tally.runs[i], 1);
        ck_assert(threads > 1 || tally.runs[tally.stop + 1] == 0);
    }
}
END_TEST

static bool meet_and_nest(void *barrier, size_t number, bool on_caller)
{
    if (run_all(THREADS) != 0)
        abort();
    return meet(barrier, number, on_caller);
}

START_TEST(runs_nested_calls_alone)
{
    hold_meeting(meet_and_nest);
}
END_TEST

static void *call_repeatedly(void *failures)
{
    for (int i = 0; i < 10; i++)
        *(atomic_int *)failures += run_all(THREADS) < 0;
    return NULL;
}

START_TEST(serves_several_callers)
{
    atomic_int failures = 0;
    pthread_t callers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, call_repeatedly, &failures), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(callers[i], NULL);
    ck_assert_int_eq(failures, 0);
}
END_TEST

static void expect_threads_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        hold_meeting(meet);
        _exit(run_all(THREADS) < 0);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static bool meet_twice(void *barrier, size_t number, bool on_caller)
{
    meet(barrier, number, on_caller);
    return meet(barrier, number, on_caller);
}

static void *occupy_pool(void *barrier)
{
    pool_run(THREADS, THREADS, meet_twice, barrier);
    return NULL;
}

START_TEST(survives_a_fork_during_a_call_and_after)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    pthread_t caller;
    ck_assert_int_eq(pthread_create(&caller, NULL, occupy_pool, &barrier), 0);
    pthread_barrier_wait(&barrier);
    expect_threads_in_child();
    pthread_barrier_wait(&barrier);
    pthread_join(caller, NULL);
    expect_threads_in_child();
    hold_meeting(meet);
}
END_TEST

UNIT_TESTS("pool", runs_each_task_once, keeps_to_the_cpus_it_may_use,
           stops_but_finishes_the_lower_tasks, runs_nested_calls_alone, serves_several_callers,
           survives_a_fork_during_a_call_and_after)
