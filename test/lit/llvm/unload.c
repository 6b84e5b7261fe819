// Closing a library that holds the runtime ends its workers.
//
// RUN: echo 'extern func @meet(); func @f() { for i in 0..3 with(threads = 1) { @meet(); } }' \
// RUN:   | tirc -o %t.o
// RUN: %cc -shared %t.o %build/libtirc-runtime.a -lm -o %t.so
// RUN: %cc -I%root/include %s -rdynamic -o %t && %t %t.so | FileCheck %s
// CHECK: 0 ended, then 2
// CHECK-NEXT: 2 ended, then 4
#include "Inputs/harness.h"

#include <dlfcn.h>
#include <pthread.h>

static pthread_barrier_t barrier;
static pthread_key_t key;
static _Atomic int ended;

static void count_end(void *unused)
{
    (void)unused;
    ended++;
}

void meet(void)
{
    pthread_setspecific(key, &key);
    pthread_barrier_wait(&barrier);
}

int main(int count, char **words)
{
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_key_create(&key, count_end);
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(words[count - 1], RTLD_NOW);
        TircHost *host = ((TircHost * (*)(void)) dlsym(library, "tirc_host_new"))();
        ((void (*)(TircHost *, unsigned))dlsym(library, "tirc_host_set_threads"))(host, 3);
        TircError error;
        if (((Exported)dlsym(library, "tirc_call_f"))(host, NULL, 0, NULL, &error) != 0)
            return 1;
        ((void (*)(TircHost *))dlsym(library, "tirc_host_free"))(host);
        printf("%d ended, ", ended);
        dlclose(library);
        printf("then %d\n", ended);
    }
}
