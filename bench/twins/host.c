/* Times a C twin the way `tirc bench` times a kernel. harness.py describes the arguments. */
#include "runtime/memory.h"
#include "twin.h"

#include <dlfcn.h>
#include <err.h>
#include <ffi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PAGE = 4096,
    STAGGER_BYTES = 5 * 64,
    FIRST_ARGUMENT = 5,
    MOST_ARGUMENTS = 32
};

typedef struct Argument {
    union {
        float real;
        int64_t integer; /* the low bytes serve for a narrower one */
        void *memory;
    };
    void *buffer; /* the host's side of `memory` */
    size_t bytes;
} Argument;

void *scratch_allocate(int64_t bytes)
{
    int64_t count;
    TircError error;
    void *memory = buffer_allocate("scratch", 1, &bytes, 1, &count, &error);
    if (!memory)
        errx(1, "%s", error.message);
    return memory;
}

void scratch_release(void *memory)
{
    buffer_release(memory);
}

/* As cmd/arguments.c does: at an offset that depends on the position, and in huge pages. */
static void *place_buffer(size_t bytes, int position)
{
    size_t skipped = position * STAGGER_BYTES % PAGE;
    size_t usable = (skipped + bytes + PAGE - 1) / PAGE * PAGE;
    char *mapping =
        mmap(NULL, usable + 2 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + PAGE, usable, PROT_READ | PROT_WRITE) != 0)
        err(1, "cannot map a buffer");
    madvise(mapping + PAGE, usable, MADV_HUGEPAGE);
    return mapping + PAGE + skipped;
}

static ffi_type *read_argument(const char *word, int position, Argument *argument)
{
    char *rest;
    if (word[0] == 'f' && !strchr(word + 3, ':')) {
        argument->real = strtof(word + 3, NULL);
        return &ffi_type_float;
    }
    argument->integer = strtoll(word + 3, &rest, 10);
    if (*rest != ':')
        return word[1] == '4' ? &ffi_type_sint32 : &ffi_type_sint64;
    argument->bytes = argument->integer * (word[1] - '0');
    argument->buffer = place_buffer(argument->bytes, position);
    FILE *file = fopen(rest + 1, "rb");
    if (!file || fread(argument->buffer, 1, argument->bytes, file) != argument->bytes)
        errx(1, "cannot read %s", rest + 1);
    fclose(file);
    argument->memory = twin_memory(argument->buffer, argument->bytes);
    return &ffi_type_pointer;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char **words)
{
    if (count <= FIRST_ARGUMENT || count > FIRST_ARGUMENT + MOST_ARGUMENTS)
        errx(2, "expected KERNEL RUNS out|inout RESULT_FILE ARGUMENT...");
    Argument arguments[MOST_ARGUMENTS] = {0};
    ffi_type *types[MOST_ARGUMENTS];
    void *values[MOST_ARGUMENTS];
    const Argument *result = NULL;
    for (int i = 0; i < count - FIRST_ARGUMENT; i++) {
        types[i] = read_argument(words[FIRST_ARGUMENT + i], i, &arguments[i]);
        values[i] = &arguments[i];
        result = types[i] == &ffi_type_pointer ? &arguments[i] : result;
    }
    ffi_cif call;
    void *kernel = dlsym(RTLD_DEFAULT, words[1]);
    if (!kernel || !result ||
        ffi_prep_cif(&call, FFI_DEFAULT_ABI, count - FIRST_ARGUMENT, &ffi_type_void, types))
        errx(1, "cannot call %s", words[1]);

    void *initial = memcpy(scratch_allocate((int64_t)result->bytes), result->buffer, result->bytes);
    double least = __DBL_MAX__;
    for (long runs_left = strtol(words[2], NULL, 10); runs_left >= 0; runs_left--) {
        if (strcmp(words[3], "inout") == 0)
            twin_send(result->memory, memcpy(result->buffer, initial, result->bytes),
                      result->bytes);
        double start = now();
        ffi_call(&call, FFI_FN(kernel), NULL, values);
        least = fmin(least, now() - start);
    }
    twin_fetch(result->memory, result->buffer, result->bytes);
    FILE *file = fopen(words[4], "wb");
    if (!file || fwrite(result->buffer, 1, result->bytes, file) != result->bytes || fclose(file))
        err(1, "%s", words[4]);
    printf("%.9f\n", least);
    return 0;
}
