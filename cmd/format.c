/* `tirc fmt`: lays out each file in place. */
#include "frontend/format.h"

#include "commands.h"
#include "console.h"
#include "files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool format_file(const Options *options, const char *path)
{
    Arena *arena = options->arena;
    Source file = read_source(arena, path);
    Diagnostics diagnostics = {.arena = arena};
    Text text = {.arena = arena};
    if (!format_source(&file, &text, &diagnostics)) {
        show_diagnostics(&diagnostics, &file);
        return false;
    }
    bool changes =
        text.length != file.length || memcmp(text_string(&text), file.text, file.length) != 0;
    if (options->only_checks) {
        if (changes)
            output_printf("%s\n", file.name);
        return !changes;
    }
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        output_bytes(text_string(&text), text.length);
    else if (changes)
        write_file(arena, path, text_string(&text), text.length);
    return true;
}

int command_format(const Options *options)
{
    bool passed = options->arguments.count > 0 || format_file(options, "-");
    VEC_EACH(path, &options->arguments)
        passed &= format_file(options, *path);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
