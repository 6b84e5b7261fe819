/* A buffer's copy on the device, and which of the two is up to date. All need the device entered.
 */
#ifndef TIRC_RUNTIME_DEVICE_MIRROR_H
#define TIRC_RUNTIME_DEVICE_MIRROR_H

#include "runtime/device/device.h"

/* Which sides hold the current elements. Both do while those are undefined. */
typedef enum Current {
    CURRENT_ON_HOST,
    CURRENT_ON_DEVICE,
    CURRENT_ON_BOTH
} Current;

/* A mirror spans all from the lowest element to the highest, and is known by that range. Only
 * read-only buffers can overlap, so two mirrors never disagree. */
typedef struct Mirror {
    struct Mirror *older;
    char *start; /* on the host */
    size_t bytes;
    int64_t number;     /* of a temporary, which has no `start`; else 0 */
    void *memory;       /* on the device; NULL until a kernel needs it */
    DeviceBlock *block; /* which holds that, unless it is resident */
    Current current;
    bool is_exposed;  /* its address has been given away */
    bool is_resident; /* the device's side is the caller's tensor, and the host's is a shadow */
    bool is_constant; /* resident and read-only: it is never sent back */

    /* Where the elements lie. Strides are in bytes, and never negative. */
    size_t element_bytes;
    bool has_gaps;
    int32_t rank;
    size_t shape[MAX_RANK], strides[MAX_RANK];
} Mirror;

/* A mirror of the view that is in no list yet. */
Mirror mirror_of_view(const DLTensor *view);

/* The link to the mirror that `like` describes, or the null one at the end of the list. */
Mirror **mirror_find(Mirror **list, const Mirror *like);
Mirror *mirror_add(Mirror **list, Mirror fresh, TircError *error);
void mirror_remove(TircDevice *device, Mirror **link);

/* These bring one side up to date, and outdate the other if `writes`. */
int mirror_to_device(TircDevice *device, Mirror *mirror, bool writes, TircError *error);
int mirror_to_host(TircDevice *device, Mirror *mirror, bool writes, TircError *error);

#endif
