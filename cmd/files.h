/* Reads and writes whole files. Each function exits with a message if it cannot. */
#ifndef TIRC_CMD_FILES_H
#define TIRC_CMD_FILES_H

#include "support/diagnostics.h"

/* "-" is standard input. A NUL follows the bytes. */
Source read_file(Arena *arena, const char *path, size_t most_bytes);

/* "-" is standard output. A regular file is replaced whole, or left as it was. */
void write_file(Arena *arena, const char *path, const void *bytes, size_t length);

/* Makes any missing parents too. */
void make_folder(Arena *arena, const char *path);

bool is_same_regular_file(const char *path, const char *other);

#endif
