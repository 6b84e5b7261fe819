/* Bytecode and native code run their kernels through the runtime library alone, once the host has
 * given them a device. Threads share that device, and write interleaved columns of one array. */
// RUN: tirc %S/Inputs/bump.tir --device=opencl -o %t.o
// RUN: tirc %S/Inputs/bump.tir --device=opencl -o %t.svm
// RUN: %cc -I%root/include -I%root/lib %s %t.o %build/libtirc-runtime.a -lz -lm -o %t
// RUN: %opencl %t %t.svm
#include "runtime/device/device.h"
#include "runtime/vm/vm.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum {
    ROWS = 1000,
    CALLS = 50
};

TIRC_DECLARE(bump);

static int32_t table[ROWS][2];
static TircHost *host;
static VmModule *module;

/* Column 0 goes through native code, and column 1 through bytecode. */
static int bump(int column, int by, TircError *error)
{
    int64_t shape = ROWS, stride = 2;
    DLTensor tensor = {&table[0][column], {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &shape, &stride, 0};
    TircValue args[] = {{TIRC_INT, .as.integer = by}, {TIRC_TENSOR, .as.tensor = &tensor}};
    return column == 0 ? tirc_call_bump(host, args, 2, NULL, error)
                       : vm_call(module, vm_entry(module), host, args, 2, NULL, error);
}

static void *bump_often(void *column)
{
    TircError error;
    for (int i = 0; i < CALLS; i++)
        assert(bump(column != NULL, column ? 2 : 1, &error) == 0);
    return NULL;
}

int main(int count, char **words)
{
    static char bytes[1 << 16];
    TircError error;
    FILE *file = fopen(words[count - 1], "rb");
    assert(file);
    module = vm_load(bytes, fread(bytes, 1, sizeof bytes, file), &error);
    fclose(file);
    host = tirc_host_new();
    for (int column = 0; column < 2; column++)
        assert(bump(column, 1, &error) != 0 && strstr(error.message, "tirc_host_set_device"));

    assert(!tirc_device_open("abacus", NULL, &error) && strstr(error.message, "abacus"));
    TircDevice *device = tirc_device_open("opencl", NULL, &error);
    assert(device);
    tirc_host_set_device(host, device);
    for (int column = 0; column < 2; column++)
        assert(bump(column, 0, &error) != 0 && error.line == 9 && device->used_bytes == 0);

    pthread_t other;
    pthread_create(&other, NULL, bump_often, table);
    bump_often(NULL);
    pthread_join(other, NULL);
    for (int i = 0; i < ROWS; i++)
        assert(table[i][0] == CALLS && table[i][1] == 2 * CALLS);
    /* Two calls hold two buffers each, and the smaller may reuse a block made for the larger. */
    assert(device->used_bytes == 0 && device->most_used_bytes <= 4 * sizeof table);

    vm_unload(module);
    tirc_host_free(host);
    tirc_device_close(device);
    return 0;
}
