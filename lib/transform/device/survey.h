/* Works out what each kernel of a lowered device module needs. */
#ifndef TIRC_TRANSFORM_DEVICE_SURVEY_H
#define TIRC_TRANSFORM_DEVICE_SURVEY_H

#include "ir/device_module.h"
#include "ir/target.h"

/* Fills in each DeviceKernel. Returns false after an error for what `chip`, unless it is NULL,
 * lacks. */
bool survey_kernels(DeviceModule *device, const Chip *chip, Diagnostics *diagnostics);

#endif
