#include "halves.h"

#include "console.h"
#include "files.h"

#include <string.h>

static const char *beside_output(const Options *options, const char *ending)
{
    const char *dot = strrchr(options->output, '.');
    size_t stem =
        dot && strcmp(dot, ".spv") == 0 ? (size_t)(dot - options->output) : strlen(options->output);
    return arena_printf(options->arena, "%.*s.%s", (int)stem, options->output, ending);
}

static const char *path_of_half(const Options *options, Half half)
{
    return beside_output(options, arena_printf(options->arena, "%s.spv", half_name(half)));
}

void check_names_of_halves(const Options *options)
{
    if (!*basename(options->output))
        fail_usage("the output '%s' needs a file's name, for the halves to be named after",
                   options->output);
    const char *paths[] = {path_of_half(options, HALF_SPMD), path_of_half(options, HALF_ESIMD),
                           beside_output(options, "json")};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        options_refuse_overwriting(options, paths[i]);
}

void write_halves(const Options *options, const Compilation *job)
{
    Batch batch = {.arena = options->arena};
    SpirvWords words = {0};
    for (Half half = HALF_SPMD; half <= HALF_ESIMD; half++) {
        if (!split_has(job->split, half)) {
            batch_remove(&batch, path_of_half(options, half));
            continue;
        }
        split_write(job->split, half, &words);
        batch_write(&batch, path_of_half(options, half), words.items,
                    words.count * sizeof *words.items);
    }
    batch_write(&batch, beside_output(options, "json"), job->artifact.bytes, job->artifact.length);
    batch_commit(&batch);
}
