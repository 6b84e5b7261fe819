/* The simulated devices: their limits, their memory, and running a kernel. */
#pragma once

#include "ptx.h"

typedef enum {
#define STATUS(name, code, text) name = (code),
#include "statuses.h"
#undef STATUS
} Status;

enum {
    MOST_THREADS = 1024,
    MOST_THREADS_IN_Z = 64,
    MOST_SHARED = 48 << 10, /* unless a function's attribute asks for more */
    MOST_LOCAL = 512 << 10,
    MOST_PARAMETER_BYTES = 4096,
    DEEPEST_CALL = 8,
    JUNK = 0xff /* a NaN of every type */
};

static inline int device_chip(int device)
{
    return device ? 80 : 90;
}

typedef struct Allocation {
    struct Allocation *next;
    uint64_t address, size;
    int device;
    Space space;
    const Module *module; /* if it is a variable */
    bool stream_ordered;
    bool awaited;  /* its stream has not yet come to allocating it */
    bool released; /* the host has asked to free it */
    uint8_t *bytes;
} Allocation;

Allocation *allocation_new(uint64_t size, uint64_t alignment, int device);
Allocation *allocation_holding(uint64_t address, uint64_t size);
void allocation_free(Allocation *allocation);
void allocations_free_of_module(const Module *module);
void allocations_free_of_device(int device);
uint64_t allocated_bytes(int device);

typedef struct {
    const Function *kernel;
    unsigned grid[3], block[3], dynamic_shared;
    int stream;
    bool profiled;
    uint64_t instructions; /* run by warps so far */
    uint8_t parameters[MOST_PARAMETER_BYTES];
} Launch;

Status launch_run(Launch *launch);

/* Prints a line on standard error, and returns the status. */
Status report(Status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
