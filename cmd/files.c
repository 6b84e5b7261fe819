#include "files.h"

#include "backend/spirv/split.h"
#include "console.h"
#include "frontend/frontend.h"
#include "runtime/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAST_READ = 4096
};

/* Only these may be longer than source text, so any other endless stream stops early. */
static bool may_be_bulky(const char *start, size_t length)
{
    return npy_recognizes(start, length) || spirv_recognizes(start, length);
}

Source read_file(Arena *arena, const char *path, size_t most_bytes)
{
    bool is_stdin = strcmp(path, "-") == 0;
    Source source = {.name = is_stdin ? "<stdin>" : path};
    int file = is_stdin ? STDIN_FILENO : open(path, O_RDONLY);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        fail("cannot read '%s': %s", source.name, strerror(errno));

    char *bytes = NULL;
    size_t capacity = 0;
    size_t expected = (size_t)status.st_size;
    ssize_t count;
    do {
        if (source.length > MAX_SOURCE_BYTES && !S_ISREG(status.st_mode) &&
            !may_be_bulky(bytes, source.length))
            most_bytes = MAX_SOURCE_BYTES;
        if (expected > most_bytes)
            fail("'%s' is too large: the limit is %zu MiB", source.name, most_bytes >> 20);
        bytes = vec_reserve(arena, bytes, &capacity, expected + LEAST_READ, 1);
        count = read(file, bytes + source.length, capacity - source.length - 1);
        if (count < 0)
            fail("cannot read '%s': %s", source.name, strerror(errno));
        source.length += (size_t)count;
        expected = source.length;
    } while (count > 0);
    if (!is_stdin)
        close(file);
    source.text = bytes;
    return source;
}

Source read_source(Arena *arena, const char *path)
{
    return read_file(arena, path, MAX_SOURCE_BYTES);
}

static bool write_and_close(int file, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t count = write(file, bytes, length);
        if (count < 0)
            return false;
        bytes += count;
        length -= (size_t)count;
    }
    return close(file) == 0;
}

/* Static, so that its temporaries go however tirc exits. */
static Batch unfinished;

static void remove_temporaries(void)
{
    VEC_EACH(change, &unfinished.changes)
        if (change->temporary)
            unlink(change->temporary);
}

static _Noreturn void fail_to_write(const char *path)
{
    fail("cannot write '%s': %s", path, strerror(errno));
}

static bool write_temporary(Batch *batch, const char *path, mode_t mode, const void *bytes,
                            size_t length)
{
    Arena *arena = batch->arena;
    Text temporary = {.arena = arena};
    text_printf(&temporary, "%s/.tirc-XXXXXX", dirname(arena_string(arena, path, strlen(path))));
    VEC_PUSH(arena, &batch->changes,
             (FileChange){arena_string(arena, path, strlen(path)), temporary.bytes});
    if (!unfinished.arena && atexit(remove_temporaries) != 0)
        return false;
    unfinished = *batch;
    int file = mkstemp(temporary.bytes);
    return file >= 0 && fchmod(file, mode) == 0 && write_and_close(file, bytes, length);
}

static bool write_path(Batch *batch, const char *path, const void *bytes, size_t length)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return errno != ENAMETOOLONG && write_temporary(batch, path, 0666 & ~mask, bytes, length);
    }
    if (!S_ISREG(status.st_mode)) {
        int file = open(path, O_WRONLY);
        return file >= 0 && write_and_close(file, bytes, length);
    }
    char target[PATH_MAX];
    return realpath(path, target) &&
           write_temporary(batch, target, status.st_mode & 0777, bytes, length);
}

void batch_write(Batch *batch, const char *path, const void *bytes, size_t length)
{
    if (strcmp(path, "-") == 0 || is_same_regular_file(path, "/dev/stdout"))
        output_bytes(bytes, length);
    else if (!write_path(batch, path, bytes, length))
        fail_to_write(path);
}

void require_writable(Arena *arena, const char *path)
{
    struct stat status;
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_special && S_ISDIR(status.st_mode))
        fail("cannot write '%s': %s", path, strerror(EISDIR));
    const char *folder = dirname(arena_string(arena, path, strlen(path)));
    if (strcmp(path, "-") != 0 && access(is_special ? path : folder, W_OK) != 0)
        fail_to_write(path);
}

void batch_remove(Batch *batch, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        VEC_PUSH(batch->arena, &batch->changes, (FileChange){path, NULL});
}

void batch_commit(const Batch *batch)
{
    VEC_EACH(change, &batch->changes)
        if ((change->temporary ? rename(change->temporary, change->path) : unlink(change->path)) !=
            0)
            fail_to_write(change->path);
    unfinished.changes.count = 0;
}

void write_file(Arena *arena, const char *path, const void *bytes, size_t length)
{
    Batch batch = {.arena = arena};
    batch_write(&batch, path, bytes, length);
    batch_commit(&batch);
}

void make_folder(Arena *arena, const char *path)
{
    for (size_t end = 1; end <= strlen(path); end++)
        if ((path[end] == '/' || !path[end]) && mkdir(arena_string(arena, path, end), 0777) != 0 &&
            errno != EEXIST)
            fail("cannot make the folder '%s': %s", path, strerror(errno));
}

bool is_same_regular_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
