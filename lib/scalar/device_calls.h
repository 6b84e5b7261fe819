/* How a host module reaches its device: packed calls, which bytecode and native code can both make.
 * Stored modules hold these names and numbers. */
#ifndef TIRC_SCALAR_DEVICE_CALLS_H
#define TIRC_SCALAR_DEVICE_CALLS_H

#include <stddef.h>
#include <stdint.h>

typedef enum DeviceKind {
    DEVICE_CPU,
    DEVICE_OPENCL,
    DEVICE_CUDA,
    DEVICE_KIND_COUNT
} DeviceKind;

/* All the kernels of a module, in the form that the device loads. For OpenCL that is a SPIR-V
 * module, or two end to end if there are both SPMD and ESIMD kernels. For CUDA it is PTX: see
 * cuda_launch.h and fingerprint.h. */
typedef struct DeviceCode {
    uint32_t kind;
    const void *bytes;
    size_t size;
} DeviceCode;

/* Where a call takes a buffer, that is a view of the host's, or the number of a temporary. */

/* (name, element bytes, dimensions...) gives the number of a temporary, which only kernels see. */
#define DEVICE_TEMPORARY "tirc.temporary"
/* (view) The host has just allocated it, so it holds nothing worth copying. */
#define DEVICE_FRESH "tirc.fresh"
/* (buffer) Its life ends. */
#define DEVICE_RELEASE "tirc.release"
/* (view) The host is about to read it; to read or write it; to give away its address. */
#define DEVICE_READ "tirc.read"
#define DEVICE_WRITE "tirc.write"
#define DEVICE_EXPOSE "tirc.expose"
/* () The host is about to run code that may use any address that was given away. */
#define DEVICE_OUTSIDE "tirc.outside"
/* (kernel's name, forms, rank, a Grouping, global sizes..., local sizes or zeros..., offsets..., a
 * value for each of the forms...) */
#define DEVICE_LAUNCH "tirc.launch"

/* Unless they are exact, the local sizes are a hint, and the device may shape the groups itself. */
typedef enum Grouping {
    GROUPING_ROWS,
    GROUPING_EXACT,
    GROUPING_TILES, /* neighbours in the slower dimensions share cache lines too */
    GROUPING_EVEN   /* the local sizes must divide the range */
} Grouping;

/* A form is one of these letters, or for an integer the digit of how many low bytes to pass. */
enum {
    FORM_READ = 'r',
    FORM_WRITE = 'w',
    FORM_SHARED = 's' /* bytes of memory for each work-group */
};

#endif
