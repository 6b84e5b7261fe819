/* The compiler's C interface: text and options in; diagnostics, and an artifact or callable
 * functions, out. Nothing here prints or exits, and any number of threads may compile at once. */
#ifndef TIRC_COMPILER_H
#define TIRC_COMPILER_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* No function keeps a pointer into one. */
typedef struct TircSource {
    const char *name; /* the path that messages show; NULL for "<source>" */
    const char *text; /* it need not end in a NUL */
    size_t length;
    uint32_t lines_before; /* when the text is a later part of that file */
} TircSource;

/* Once set up, threads may share it. Wherever options are asked for, NULL stands for none. */
typedef struct TircOptions TircOptions;

/* Gives NULL if memory ran out. */
TircOptions *tirc_options_new(void);
void tirc_options_free(TircOptions *options);

/* Takes one option as the command line spells it: "-O3", "--emit=obj", "--fp=strict". */
int tirc_options_add(TircOptions *options, const char *option, TircError *error);

/* What --schedule does with a file of this text. */
int tirc_options_add_schedule(TircOptions *options, const TircSource *scripts, TircError *error);

/* All that it gives out lasts until it is freed. It never changes, so threads may share it. */
typedef struct TircCompilation TircCompilation;

/* Makes the artifact that --emit names, or else .tir text. Gives NULL only if memory ran out. */
TircCompilation *tirc_compile(const TircSource *source, const TircOptions *options);

/* Gives the address of an `extern func`, or NULL. */
typedef void *(*TircExternFinder)(void *context, const char *name);

/* Likewise, but makes native code in memory, whatever --emit says. With no `find`, externs come
 * from libm and libc. */
TircCompilation *tirc_jit(const TircSource *source, const TircOptions *options,
                          TircExternFinder find, void *context);

void tirc_compilation_free(TircCompilation *compilation);

bool tirc_compilation_succeeded(const TircCompilation *compilation);

typedef enum TircSeverity {
    TIRC_SEVERITY_ERROR,
    TIRC_SEVERITY_WARNING,
    TIRC_SEVERITY_REMARK,
    TIRC_SEVERITY_NOTE /* it belongs to the one before */
} TircSeverity;

typedef struct TircDiagnostic {
    TircSeverity severity;
    const char *file;
    uint32_t line;           /* from 1; 0 if it has no place */
    uint32_t column, length; /* in bytes */
    const char *message;
} TircDiagnostic;

/* They are numbered from 0. Gives NULL past the last. */
const TircDiagnostic *tirc_compilation_diagnostic(const TircCompilation *compilation,
                                                  size_t number);

/* What the command would print to standard error: any log, then the diagnostics with their lines.
 */
const char *tirc_compilation_report(const TircCompilation *compilation);

/* The bytes, with a NUL after them; NULL if it failed or came from tirc_jit. `size` may be NULL. */
const void *tirc_compilation_artifact(const TircCompilation *compilation, size_t *size);

/* Called like the tirc_call_NAME of an object file. */
typedef int (*TircFunction)(const TircHost *host, const TircValue *args, int32_t count,
                            TircValue *result, TircError *error);

/* Gives NULL unless tirc_jit made a function of that name, which is without the @. */
TircFunction tirc_compilation_function(const TircCompilation *compilation, const char *name);

#ifdef __cplusplus
}
#endif

#endif
