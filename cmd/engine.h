/* One function of a file, ready to call on the oracle, the VM, the CPU or a device. */
#ifndef TIRC_CMD_ENGINE_H
#define TIRC_CMD_ENGINE_H

#include "reference/reference.h"
#include "runtime/vm/vm.h"
#include "services.h"

typedef struct Engine {
    EngineKind kind;
    Source source; /* for messages; a .svm file's has no text */
    const Signature *signature;
    Services *services;
    const Pipeline *pipeline; /* NULL for a .svm file */

    const Reference *reference;
    const Function *function;
    Evaluation evaluation;

    VmModule *bytecode;
    uint32_t position;

    const LlvmPlugin *plugin;
    Jit *jit;
    NativeFunction native;

    TircDevice *device;
    bool checks_kernels; /* no subscript, divisor or assert is left unchecked on the device */
} Engine;

typedef struct Outcome {
    bool failed;
    TircError error;
    Scalar result;
} Outcome;

/* What engine_open would compile. */
Compilation engine_job(const Options *options, const Source *file, EngineKind kind, bool optimize);

/* Compiles or loads the file, or exits. ENGINE_REF alone can leave a module unoptimized. */
Engine *engine_open(const Options *options, const Source *file, EngineKind kind, bool optimize);
void engine_close(Engine *engine);

/* The evaluator, on what some passes made of the engine's program. It is not to be closed. */
Engine engine_evaluating(const Engine *engine, const Module *module);

/* Should the program crash, tirc says so, followed by `circumstances`, and exits. */
void engine_call(Engine *engine, const TircValue *args, const char *circumstances,
                 Outcome *outcome);

void engine_show_error(Arena *arena, const Engine *engine, Severity severity,
                       const TircError *error);

#endif
