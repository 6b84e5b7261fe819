/* The three ways into an object file's functions, and the records that the file holds for them. */
#ifndef TIRC_RUNTIME_EXPORT_H
#define TIRC_RUNTIME_EXPORT_H

#include "runtime/native.h"

#include <stdatomic.h>

/* All of a module's code, compiled for one CPU. */
typedef struct NativeVersion {
    const char *cpu;
    const char *needs; /* names from runtime/cpu.h, each followed by a space */
} NativeVersion;

typedef struct NativeFile {
    const char *name;
    uint32_t line_base; /* what positions add to the numbers of its lines */
} NativeFile;

/* What tirc_native_run_on_device is. Only a module that names it links the drivers. */
typedef Fault (*NativeDeviceRun)(const TircHost *host, const TircValue *args, int32_t count,
                                 TircValue *result, TircError *error, const NativeEntry *entry,
                                 const DeviceCode *code);

typedef struct NativeModule {
    _Atomic(const NativeVersion *) *chosen; /* NULL until the first call */
    const NativeVersion *versions;          /* the best comes first */
    const NativeFile *files;
    const DeviceCode *device_code; /* these two are NULL if it has no device */
    NativeDeviceRun run_on_device;
    uint32_t version_count, file_count;
    uint32_t threads; /* from --threads, or 0 */
} NativeModule;

typedef struct NativeExport {
    const NativeModule *module;
    const NativeEntry *entries; /* one for each version */
} NativeExport;

/* The first version that this CPU can run, or NULL after an error. */
const NativeVersion *module_choose(const NativeModule *module, TircError *error);

/* The file that a position's line is in. The module must have some. */
const NativeFile *module_file_at(const NativeModule *module, uint32_t line);

Fault export_run(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error, const NativeExport *export);

/* The body of each tirc_call_NAME. */
int tirc_native_export(const TircHost *host, const TircValue *args, int32_t count,
                       TircValue *result, TircError *error, const NativeExport *export);

/* C has no halves, so tir_NAME takes and gives those scalars as floats. */
static inline Kind kind_in_c(Kind kind)
{
    return kind == KIND_F16 || kind == KIND_BF16 ? KIND_F32 : kind;
}

/* The body of each tir_NAME. `slots` holds its parameters and sizes, each of its kind_in_c. */
int tirc_native_typed(Scalar *slots, void *result, TircError *error, const NativeExport *export);

/* The body of each __tvm_ffi_NAME. */
int tirc_native_ffi(void *self, const TircValue *args, int32_t count, TircValue *result,
                    const NativeExport *export);

/* It calls this instead when its own quick test has filled the slots. */
int tirc_native_ffi_bound(Scalar *slots, TircValue *result, const NativeExport *export);

/* Those of the two functions that every library adds for TVM-FFI. */
int tirc_native_ffi_set_threads(void *self, const TircValue *args, int32_t count, TircValue *result,
                                const NativeModule *module);
int tirc_native_ffi_cpu(void *self, const TircValue *args, int32_t count, TircValue *result,
                        const NativeModule *module);

#endif
