/* The LLVM back end. It is a library of its own, opened only when needed, that exports this table.
 */
#ifndef TIRC_BACKEND_LLVM_PLUGIN_H
#define TIRC_BACKEND_LLVM_PLUGIN_H

#include "ir/device_module.h"
#include "ir/target.h"
#include "tirc/runtime.h"

#define LLVM_PLUGIN_FILE "libtirc-llvm.so"
#define LLVM_PLUGIN_SYMBOL "tirc_llvm_plugin"

typedef enum NativeOutput {
    NATIVE_LLVM,
    NATIVE_ASSEMBLY,
    NATIVE_OBJECT,
    NATIVE_FOR_LIBRARY, /* an object that also has TVM-FFI's symbols */
    NATIVE_IN_MEMORY    /* an object for the JIT: see machine_open */
} NativeOutput;

/* A module in low IR, and the CPU that its passes saw. */
typedef struct NativeBuild {
    const Module *module;
    const Target *target;
} NativeBuild;

typedef struct NativeRequest {
    const NativeBuild *builds; /* of one program, for one system */
    size_t count;
    NativeOutput output;
    const Source *source; /* the chain of files that positions lie in; NULL for the JIT */
    size_t script_files;  /* how many at its end are schedules, which the code does not name */
    bool debug_lines;
    unsigned threads;           /* what a call uses unless it is told otherwise; 0 for all CPUs */
    const DeviceModule *device; /* if the one build is its kernels, whose assembly is PTX */
} NativeRequest;

/* Each function NAME of a module is exported as `tirc_call_NAME`, which checks its arguments. */
typedef int (*NativeFunction)(const TircHost *host, const TircValue *args, int32_t count,
                              TircValue *result, TircError *error);

/* Gives the address of an `extern func`, or NULL. */
typedef void *(*SymbolFinder)(void *context, const char *name);

typedef struct Jit Jit;

/* Modules are in low IR. Call `emit` and `jit_new` under arena_protect. */
typedef struct LlvmPlugin {
    bool (*emit)(const NativeRequest *request, Text *out, Diagnostics *diagnostics);
    Jit *(*jit_new)(const Module *module, const Target *target, SymbolFinder find, void *context,
                    Diagnostics *diagnostics);
    NativeFunction (*jit_function)(Jit *jit, const char *name);
    void (*jit_free)(Jit *jit);
} LlvmPlugin;

#endif
