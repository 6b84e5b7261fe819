#include "frontend/include.h"

#include "frontend/frontend.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_FILES = 256,
    MAX_INCLUDED_BYTES = 4 * MAX_SOURCE_BYTES
};

typedef struct Includer {
    Arena *arena;
    Diagnostics *diagnostics;
    Source *first;
    WrittenScripts *scripts;
    Map known; /* by identity */
    Units units;
    size_t included_bytes;
} Includer;

/* The same for a file by any path. */
static const char *identity(Arena *arena, const struct stat *status)
{
    return arena_printf(arena, "%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

static const char *path_from(Arena *arena, const char *file, const char *path)
{
    const char *slash = path[0] == '/' ? NULL : strrchr(file, '/');
    return arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, path);
}

/* These two return NULL, or what is wrong. */
static const char *check_text(Arena *arena, const Source *source)
{
    if (source->length > MAX_SOURCE_BYTES)
        return arena_printf(arena, "the file is larger than %d MiB", MAX_SOURCE_BYTES >> 20);
    if (source->length > 0 && memchr(source->text, '\0', source->length < 8 ? source->length : 8))
        return "the file is binary or UTF-16; a .tir file is UTF-8 text";
    return NULL;
}

static const char *read_text(Arena *arena, const struct stat *status, Source *source)
{
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    size_t size = status->st_size > MAX_SOURCE_BYTES ? MAX_SOURCE_BYTES + 1 : status->st_size;
    char *bytes = ARENA_NEW(arena, char, size + 1);
    FILE *file = fopen(source->name, "rbe");
    if (!file)
        return strerror(errno);
    source->text = bytes;
    source->length = fread(bytes, 1, size, file);
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return problem ? problem : check_text(arena, source);
}

static Unit *parse_unit(Includer *includer, const Source *source, const char *key);

static const char *include_file(Includer *includer, const char *path, Unit **unit)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return strerror(errno);
    const char *key = identity(includer->arena, &status);
    *unit = map_get_name(&includer->known, key);
    if (*unit)
        return (*unit)->is_done ? NULL : "that makes a cycle, as it includes this file";
    if (includer->known.count >= MAX_FILES)
        return arena_printf(includer->arena, "a program has at most %d files", MAX_FILES);
    Source file = {.name = path};
    const char *problem = read_text(includer->arena, &status, &file);
    includer->included_bytes += file.length;
    if (!problem && includer->included_bytes > MAX_INCLUDED_BYTES)
        return arena_printf(includer->arena, "a program includes at most %d MiB",
                            MAX_INCLUDED_BYTES >> 20);
    if (!problem)
        *unit = parse_unit(includer, source_chain(includer->arena, includer->first, &file), key);
    return problem;
}

static Unit *parse_unit(Includer *includer, const Source *source, const char *key)
{
    Arena *arena = includer->arena;
    size_t errors = includer->diagnostics->errors;
    Unit *unit = ARENA_NEW(arena, Unit, 1);
    map_put_name(arena, &includer->known, key, unit);
    unit->items = syntax_parse(source, includer->scripts, includer->diagnostics);
    VEC_EACH(item, &unit->items->parts) {
        if ((*item)->kind != SYNTAX_INCLUDE || includer->diagnostics->errors > errors)
            continue;
        const char *path = path_from(arena, source->name, (*item)->text);
        Unit *inner = NULL;
        const char *problem = include_file(includer, path, &inner);
        if (problem)
            diagnose(includer->diagnostics, SEVERITY_ERROR, (*item)->span,
                     "cannot include '%s': %s", path, problem);
        VEC_PUSH(arena, &unit->includes, inner);
    }
    unit->is_done = true;
    VEC_PUSH(arena, &includer->units, unit);
    return unit;
}

Units parse_units(Source *source, WrittenScripts *scripts, Diagnostics *diagnostics)
{
    Arena *arena = diagnostics->arena;
    Includer includer = {arena, diagnostics, source, .scripts = scripts};
    const char *problem = check_text(arena, source);
    struct stat status;
    if (problem)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "%s", problem);
    else
        parse_unit(&includer, source, stat(source->name, &status) ? "" : identity(arena, &status));
    return includer.units;
}
