#include "runtime/device/plain_esimd.h"

#include "scalar/spirv_header.h"

#include <spirv/unified1/spirv.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static bool is_for_vector_back_end(const uint32_t *words, size_t length)
{
    uint32_t op = words[0] & SpvOpCodeMask;
    if (op == SpvOpCapability && length > 1)
        return words[1] == SpvCapabilityVectorComputeINTEL;
    if (op == SpvOpDecorate && length > 2)
        return words[2] == SpvDecorationVectorComputeFunctionINTEL;
    return op == SpvOpExecutionMode && length > 2 &&
           words[2] == SpvExecutionModeSharedLocalMemorySizeINTEL;
}

void *copy_with_plain_esimd(const void *module, size_t *size)
{
    size_t count = *size / sizeof(uint32_t);
    /* The module lies in the upper half, and no instruction doubles on its way down. */
    uint32_t *out = calloc(2 * count + 1, sizeof *out);
    if (!out)
        return NULL;
    const uint32_t *words = memcpy(out + count, module, count * sizeof *out);
    size_t used = 0;
    bool is_esimd = false;
    for (size_t at = 0, length; at < count; at += length) {
        length = at == 0 ? HEADER_WORDS : words[at] >> SpvWordCountShift;
        length = length == 0 || length > count - at ? count - at : length;
        if (at > 0 && is_for_vector_back_end(words + at, length)) {
            is_esimd = true;
            continue;
        }
        uint32_t *copy = memmove(out + used, words + at, length * sizeof *out);
        used += length;
        /* The only null that tirc writes is the start of an esimd kernel's shared memory. */
        if (is_esimd && length == 3 && (copy[0] & SpvOpCodeMask) == SpvOpConstantNull) {
            copy[0] = 4 << SpvWordCountShift | SpvOpVariable;
            out[used++] = SpvStorageClassWorkgroup;
        }
    }
    *size = used * sizeof *out;
    return out;
}
