#include "link.h"

#include "backend/describe.h"
#include "compiler/installed.h"
#include "console.h"
#include "files.h"
#include "scratch.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUNTIME_FILE "libtirc-runtime.a"
#define OBJECT_FILE "code.o"
#define EXPORTS_FILE "exports"
#define LIBRARY_FILE "code.so"

static const char exports[] =
    "{ global: " EXPORT_PREFIX "*; " TYPED_PREFIX "*; " FFI_PREFIX "*; local: *; };\n";

/* NULL if this machine's own compiler and runtime serve. */
static const char *foreign_triple(const char *triple)
{
    if (triple && !strstr(triple, "-linux"))
        fail("a shared library needs Linux, which '%s' is not; write an object file", triple);
    bool is_native =
        !triple || (target_is_x86(&(Target){.triple = triple}) == target_is_x86(&(Target){0}) &&
                    !strstr(triple, "musl") && !strstr(triple, "android"));
    return is_native ? NULL : triple;
}

static const char *find_runtime(Arena *arena, const char *foreign)
{
    const char *file = foreign ? arena_printf(arena, "%s/" RUNTIME_FILE, foreign) : RUNTIME_FILE;
    const char *path = installed_path(arena, file);
    if (access(path, R_OK) != 0)
        fail("cannot read the runtime '%s': %s", path, strerror(errno));
    return path;
}

static void add_words(Arena *arena, Words *command, const char *text)
{
    for (text += strspn(text, " \t"); *text; text += strspn(text, " \t")) {
        size_t length = strcspn(text, " \t");
        VEC_PUSH(arena, command, arena_string(arena, text, length));
        text += length;
    }
}

/* As under `tirc run`, a name that is no file is sought among the system's libraries. */
static void add_library(Arena *arena, Words *command, const char *name)
{
    char path[PATH_MAX];
    if (!realpath(name, path)) {
        if (strchr(name, '/'))
            fail("cannot read '%s': %s", name, strerror(errno));
        VEC_PUSH(arena, command, arena_printf(arena, "-l:%s", name));
        return;
    }
    VEC_PUSH(arena, command, arena_printf(arena, "%s", path));
    const char *folder = arena_printf(arena, "%s", dirname(path));
    if (strchr(folder, ':'))
        return; /* the loader would search two other folders */
    add_words(arena, command, "-Xlinker -rpath -Xlinker");
    VEC_PUSH(arena, command, folder);
}

/* With `-z now`, a missing extern fails the load instead of ending the process at its call. */
static Words link_command(const Options *options)
{
    Arena *arena = options->arena;
    const char *foreign = foreign_triple(options->compiler.triple);
    Words command = {0};
    const char *compiler = getenv("CC");
    add_words(arena, &command, compiler ? compiler : "");
    if (command.count == 0)
        VEC_PUSH(arena, &command, foreign ? arena_printf(arena, "%s-gcc", foreign) : "cc");
    add_words(arena, &command, "-shared -Wl,-z,now,--gc-sections,-Bsymbolic,--exclude-libs,ALL");
    add_words(arena, &command, options->compiler.debug_lines ? "" : "-Wl,--strip-debug");
    const char *words[] = {"-Xlinker",
                           "--version-script",
                           "-Xlinker",
                           scratch_path(arena, EXPORTS_FILE),
                           "-o",
                           scratch_path(arena, LIBRARY_FILE),
                           scratch_path(arena, OBJECT_FILE)};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        VEC_PUSH(arena, &command, words[i]);
    VEC_EACH(name, &options->libraries)
        add_library(arena, &command, *name);
    VEC_PUSH(arena, &command, find_runtime(arena, foreign));
    add_words(arena, &command, "-pthread -Wl,--as-needed -lm -ldl");
    VEC_PUSH(arena, &command, NULL);
    return command;
}

static void run_linker(const Words *command)
{
    const char *program = command->items[0];
    pid_t child;
    int status = posix_spawnp(&child, program, NULL, NULL, (char **)command->items, environ);
    if (status != 0)
        fail("cannot run '%s' to link the library: %s; install a C compiler, or name one in CC",
             program, strerror(status));
    if (waitpid(child, &status, 0) == child && status != 0)
        fail("'%s' could not link the library", program);
}

Source link_library(const Options *options, const Text *object)
{
    Arena *arena = options->arena;
    Words command = link_command(options);
    write_file(arena, scratch_path(arena, OBJECT_FILE), object->bytes, object->length);
    write_file(arena, scratch_path(arena, EXPORTS_FILE), exports, strlen(exports));
    run_linker(&command);
    return read_file(arena, scratch_path(arena, LIBRARY_FILE), SSIZE_MAX);
}
