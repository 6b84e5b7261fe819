/* What the libFuzzer harnesses share. Each of the other files here feeds one reader. */
#ifndef TIRC_TEST_FUZZ_READERS_HARNESS_H
#define TIRC_TEST_FUZZ_READERS_HARNESS_H

#include "compiler/compile.h"

/* Gives -1 for an input that is not to join the corpus. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(*-identifier-naming)

/* Stops the run, so that libFuzzer keeps the input. */
_Noreturn void harness_fail(const char *what, const char *detail);

/* A writable copy with no slack after it, to free. */
char *harness_copy(const uint8_t *data, size_t size);

/* Whether the input is among the one in `count` that get the slower treatment. */
bool harness_picks(const char *bytes, size_t size, unsigned count);

/* Compiles a job that has its source and `emit`, and renders its diagnostics. An internal error
 * stops the run. */
bool harness_compile(Arena *arena, Compilation *job);

/* Reads a program, and takes a share of those that it accepts on through the passes. */
void harness_program(Arena *arena, Source source);

/* Calls `work` with an arena and a copy of the input under that name. */
void harness_with_source(const char *name, const uint8_t *data, size_t size,
                         void (*work)(Arena *arena, Source source));

#endif
