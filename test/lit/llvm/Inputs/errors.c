/* Calls the functions of errors.tir, and counts the blocks that they leave allocated. */
#include "blocks.h"
#include "harness.h"

#include <pthread.h>

static int report_live(void *context, const TircValue *args, int32_t count, TircValue *result,
                       TircError *error)
{
    (void)context, (void)args, (void)count, (void)error;
    *result = (TircValue)INT(live_blocks);
    return 0;
}

static void *recurse_on_small_stack(void *unused)
{
    SHOW(NULL, hungry, INT(3));
    SHOW(NULL, hungry, INT(9000));
    return unused;
}

int main(void)
{
    int32_t table[] = {5, 6, 7, 8};
    int32_t places[] = {3, 0, -1, 9};
    SHOW(NULL, lookup, ARRAY(kDLInt, 32, table, 4), INT(3));
    SHOW(NULL, lookup, ARRAY(kDLInt, 32, table, 4), INT(4));
    SHOW(NULL, lookup, ARRAY(kDLFloat, 32, table, 4), INT(0));
    SHOW(NULL, gather, ARRAY(kDLInt, 32, table, 4), ARRAY(kDLInt, 32, places, 4));
    SHOW(NULL, divide, ARRAY(kDLInt, 32, table, 4));
    SHOW(NULL, divide, ARRAY(kDLInt, 32, places, 4));
    SHOW(NULL, insist, INT(-3));
    SHOW(NULL, count_steps, INT(INT64_MAX - 10), INT(INT64_MAX), INT(4));
    SHOW(NULL, count_steps, INT(INT64_MIN), INT(INT64_MAX), INT(INT64_MAX));
    SHOW(NULL, count_steps, INT(5), INT(5), INT(2));

    TircHost *host = tirc_host_new();
    tirc_host_register(host, "live", report_live, NULL);
    live_blocks = 0;
    for (int way = 0; way < 7; way++) {
        SHOW(host, leave, INT(way), INT(way == 6 ? -1 : 10));
        printf("left %d\n", live_blocks);
    }
    tirc_host_free(host);

    SHOW(NULL, even, INT(9000));
    SHOW(NULL, even, INT(20000));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 * 1024);
    pthread_t thread;
    pthread_create(&thread, &attributes, recurse_on_small_stack, NULL);
    return pthread_join(thread, NULL);
}
