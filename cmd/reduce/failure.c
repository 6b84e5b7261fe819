#include "failure.h"

#include "../child.h"
#include "../commands.h"
#include "../console.h"
#include "../files.h"
#include "../scratch.h"
#include "frontend/tvmscript/tvmscript.h"
#include "support/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_OUTPUT_BYTES = 1 << 16
};

typedef struct Attempt {
    const Options *options;
    const Source *file;
    const char *copy; /* the path that the --test program gets */
    int output;
    double deadline;
} Attempt;

static void compile_only(const Options *options, const Source *file)
{
    Pipeline pipeline;
    require_usage(options_pipeline_to_emit(&options->compiler, &pipeline));
    Compilation job = {*file,
                       options->compiler.schedules,
                       &pipeline,
                       .entry = options->compiler.entry,
                       .emit = options->compiler.emit,
                       .options = &options->compiler};
    if (compile(options->arena, &job))
        return;
    show_diagnostics(&job.diagnostics, &job.source);
    exit(EXIT_FAILURE);
}

static void attempt_file(void *context, void *result)
{
    const Attempt *attempt = context;
    Options options = *attempt->options;
    (void)result;
    dup2(attempt->output, STDOUT_FILENO);
    dup2(attempt->output, STDERR_FILENO);
    console_use_colour(false);
    options_quieten(&options);
    options.command = COMMAND_CHECK;
    if (options.test) {
        execlp(options.test, options.test, attempt->copy, NULL);
        fail_usage("cannot run '%s': %s", options.test, strerror(errno));
    } else if (options.compiler.emit != EMIT_NOTHING) {
        compile_only(&options, attempt->file);
    } else {
        check_file(&options, attempt->file);
    }
}

static bool has_time(void *context)
{
    const Attempt *attempt = context;
    return interruptions() == 0 && seconds_now() < attempt->deadline;
}

/* The message of a line such as "k.tir:3:1: error: ..." or "tirc: note: ...", or NULL. Excerpts of
 * the source start with a blank. */
static const char *find_message(const char *line)
{
    const char *error = strstr(line, ": error: "), *remark = strstr(line, ": note: ");
    const char *mark = !error || (remark && remark < error) ? remark : error;
    return mark && *line != ' ' ? strchr(mark + 1, ':') + 2 : NULL;
}

/* Sizes, values and details follow a colon, a semicolon or the options, or are numbers. */
static void add_gist(Text *kind, const char *message)
{
    for (const char *at = message; *at && !strchr(":;", *at) && strncmp(at, " with --", 8) != 0;
         at++)
        if (!isdigit((unsigned char)*at) && *at != '-')
            text_append(kind, at, 1);
    text_add(kind, "\n");
}

/* The first message about the file, and all of tirc's own. */
static const char *kind_of_output(Arena *arena, const char *output)
{
    Text kind = {.arena = arena};
    char *rest = arena_string(arena, output, strlen(output));
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *message = find_message(line);
        if (message && (kind.length == 0 || strncmp(line, "tirc: ", 6) == 0))
            add_gist(&kind, message);
    }
    return text_string(&kind);
}

Failure try_file(Arena *arena, const Options *options, const Source *file, double patience)
{
    double start = seconds_now();
    Attempt attempt = {options, file, NULL, memfd_create("output", MFD_CLOEXEC), start + patience};
    if (attempt.output < 0)
        fail("cannot keep a process's output: %s", strerror(errno));
    if (options->test) {
        attempt.copy = scratch_path(arena, tvmscript_recognizes(file) ? "case.py" : "case.tir");
        write_file(arena, attempt.copy, file->text, file->length);
    }
    Failure failure = {0};
    child_run(&(Child){attempt_file, has_time, &attempt, .status = &failure.status});
    failure.seconds = seconds_now() - start;
    char *output = arena_alloc(arena, MOST_OUTPUT_BYTES + 1, 1);
    failure.output = pread(attempt.output, output, MOST_OUTPUT_BYTES, 0) > 0 ? output : "";
    close(attempt.output);
    if (has_time(&attempt) && (failure.status == 0) == (options->test != NULL))
        failure.kind = options->test ? "" : kind_of_output(arena, failure.output);
    return failure;
}
