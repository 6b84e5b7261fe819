/* TVMScript: the importer, and the passes on what it makes. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_with_source("input.py", data, size, harness_program);
    return 0;
}
