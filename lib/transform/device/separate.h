/* Copies a module's kernels, and what they call, to a module of their own. */
#ifndef TIRC_TRANSFORM_DEVICE_SEPARATE_H
#define TIRC_TRANSFORM_DEVICE_SEPARATE_H

#include "ir/device_module.h"

/* The kernels that nothing launches, and the esimd funcs that another module could invoke and that
 * nothing here uses. The map's counters are the ranks that they ask for. */
Map find_unlaunched_kernels(const Module *module);

/* Gives each of those its exported_rank. */
void export_unused_kernels(Module *module);

/* Makes a kernel for each rank at which one is launched, and one for each that is exported.
 * `host` stays as it is. */
DeviceModule *separate_device_code(Module *host);

/* Adds a `$` to the name of each entry point that PTX does not allow. */
void name_entries_for_ptx(DeviceModule *device);

/* The part that has only the esimd kernels, or only the others. */
DeviceModule device_kernels_of_kind(const DeviceModule *device, bool is_esimd);

/* Emits the checks of a launch, and gives a value for each of its kernel's arguments, and last its
 * grid. `shapes` is from collect_shapes, for the host. */
NodeList bind_device_launch(Module *ir, const DeviceKernel *kernel, const Node *launch,
                            const Map *shapes, NodeList *out);

#endif
