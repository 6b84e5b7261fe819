/* Checks each access of accesses.tir, with unmapped memory against its lowest or highest element.
 */
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

TIRC_DECLARE(access);

enum {
    LANES = 8,
    UNTOUCHED = 77
};

typedef enum Mode {
    LOAD,
    STORE,
    MASKED_LOAD,
    MASKED_STORE,
    MODE_COUNT
} Mode;

typedef struct Case {
    Mode mode;
    int64_t stride;
    int from, to; /* the active lanes, but for `hole` */
    int hole;
    bool at_end;
} Case;

static bool is_right(const Case *test, char *page, size_t page_bytes)
{
    int64_t length = llabs(test->stride) * (test->to - test->from - 1) + 1;
    int64_t first = -test->stride * (test->stride < 0 ? test->to - 1 : test->from);
    int32_t *memory = test->at_end ? (int32_t *)(page + page_bytes) - length : (int32_t *)page;
    int32_t lanes[LANES], expected_lanes[LANES], expected_memory[LANES * LANES];
    uint8_t mask[LANES];
    bool stores = test->mode == STORE || test->mode == MASKED_STORE;
    for (int i = 0; i < length; i++)
        memory[i] = expected_memory[i] = 100 + i;
    for (int lane = 0; lane < LANES; lane++) {
        mask[lane] = lane >= test->from && lane < test->to && lane != test->hole ? 2 : 0;
        lanes[lane] = expected_lanes[lane] = UNTOUCHED + lane;
        int64_t at = first + lane * test->stride;
        if (!stores)
            expected_lanes[lane] = mask[lane] ? memory[at] : 0;
        else if (mask[lane])
            expected_memory[at] = lanes[lane];
    }
    TircError error;
    return tirc_call_access(NULL,
                            ARGS(INT(test->mode), INT(first), INT(test->stride),
                                 ARRAY(kDLInt, 32, memory, length), ARRAY(kDLInt, 32, lanes, LANES),
                                 ARRAY(kDLUInt, 8, mask, LANES)),
                            NULL, &error) == 0 &&
           memcmp(lanes, expected_lanes, sizeof lanes) == 0 &&
           memcmp(memory, expected_memory, length * sizeof *memory) == 0;
}

int main(void)
{
    size_t bytes = sysconf(_SC_PAGESIZE);
    char *page =
        (char *)mmap(NULL, 3 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + bytes;
    mprotect(page, bytes, PROT_READ | PROT_WRITE);
    int wrong = 0;
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        for (int stride = -7; stride <= 7; stride++) {
            for (int variant = 0; variant < (mode < MASKED_LOAD ? 2 : 8); variant++) {
                Case test = {mode,
                             stride,
                             variant & 2 ? 3 : 0,
                             variant & 4 ? 6 : LANES,
                             mode < MASKED_LOAD ? -1 : 4,
                             variant & 1};
                if (is_right(&test, page, bytes))
                    continue;
                printf("wrong: mode %d, stride %d, variant %d\n", mode, stride, variant);
                wrong++;
            }
        }
    }
    return wrong != 0;
}
