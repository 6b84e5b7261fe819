#include "ir/device_module.h"

const DeviceKernel *device_kernel_of(const DeviceModule *device, const Node *launch)
{
    VEC_EACH(kernel, &device->kernels)
        if (kernel->source == launch->callee && kernel->function->rank == node_last(launch)->choice)
            return kernel;
    return NULL;
}
