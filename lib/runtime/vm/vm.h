/* Loads, verifies and runs StackVM modules. docs/bytecode.md describes the format. */
#ifndef TIRC_RUNTIME_VM_VM_H
#define TIRC_RUNTIME_VM_VM_H

#include "runtime/signature.h"
#include "scalar/device_calls.h"
#include "support/diagnostics.h"

/* Never changes once loaded, so threads may share it. */
typedef struct VmModule VmModule;

/* Whether the bytes start with the format's magic number. */
bool vm_recognizes(const void *bytes, size_t size);

/* Keeps no pointer to `bytes`. Gives NULL after an error. */
VmModule *vm_load(const void *bytes, size_t size, TircError *error);
void vm_unload(VmModule *module);

const Source *vm_source(const VmModule *module);
uint32_t vm_function_count(const VmModule *module);
uint32_t vm_entry(const VmModule *module);
const Signature *vm_signature(const VmModule *module, uint32_t function);

/* The kind of device that its host must have, or DEVICE_CPU. */
DeviceKind vm_device_kind(const VmModule *module);

int vm_call(const VmModule *module, uint32_t function, const TircHost *host, const TircValue *args,
            int32_t count, TircValue *result, TircError *error);

#endif
