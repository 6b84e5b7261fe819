/* Reads and writes whole files. Each function exits with a message if it cannot. */
#ifndef TIRC_CMD_FILES_H
#define TIRC_CMD_FILES_H

#include "support/diagnostics.h"

/* "-" is standard input. A NUL follows the bytes. */
Source read_file(Arena *arena, const char *path, size_t most_bytes);

/* The same, with the limit of a program or a script. */
Source read_source(Arena *arena, const char *path);

/* "-" is standard output. A regular file is replaced whole, or left as it was. */
void write_file(Arena *arena, const char *path, const void *bytes, size_t length);

/* Fails now, before some long work, if write_file would be refused. */
void require_writable(Arena *arena, const char *path);

typedef struct FileChange {
    const char *path;
    const char *temporary; /* what replaces it; NULL to remove it */
} FileChange;

/* Files that belong together. No regular file changes until all of them have been written. */
typedef struct Batch {
    Arena *arena;
    VEC(FileChange) changes;
} Batch;

void batch_write(Batch *batch, const char *path, const void *bytes, size_t length);
void batch_remove(Batch *batch, const char *path);
void batch_commit(const Batch *batch);

/* Makes any missing parents too. */
void make_folder(Arena *arena, const char *path);

bool is_same_regular_file(const char *path, const char *other);

#endif
