/* SPIR-V: the splitter and its manifest. */
#include "harness.h"

static void split(Arena *arena, Source source)
{
    Compilation job = {source, .emit = EMIT_MANIFEST,
                       .splits = !harness_picks(source.text, source.length, 4)};
    if (!harness_compile(arena, &job) || !job.splits)
        return;
    SpirvWords words = {0};
    for (Half half = HALF_SPMD; half <= HALF_ESIMD; half++)
        if (split_has(job.split, half))
            split_write(job.split, half, &words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_with_source("input.spv", data, size, split);
    return 0;
}
