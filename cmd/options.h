/* The command line. docs/command-line.md describes it. */
#ifndef TIRC_CMD_OPTIONS_H
#define TIRC_CMD_OPTIONS_H

#include "compiler/options.h"

typedef enum Command {
    COMMAND_COMPILE,
    COMMAND_RUN,
    COMMAND_BENCH,
    COMMAND_CHECK,
    COMMAND_REDUCE,
    COMMAND_TUNE,
    COMMAND_FORMAT,
    COMMAND_HELP,
    COMMAND_VERSION,
    COMMAND_LIST_DEVICES,
    COMMAND_LIST_PASSES
} Command;

typedef enum EngineKind {
    ENGINE_DEFAULT,
    ENGINE_REF,
    ENGINE_VM,
    ENGINE_CPU,
    ENGINE_OPENCL, /* with the VM as its host; from here on they follow DeviceKind */
    ENGINE_CUDA,
    ENGINE_COUNT
} EngineKind;

static inline EngineKind engine_for_device(DeviceKind device)
{
    return (EngineKind)(ENGINE_CPU + (unsigned)device);
}

static inline DeviceKind device_of_engine(EngineKind engine)
{
    return engine > ENGINE_CPU ? (DeviceKind)(engine - ENGINE_CPU) : DEVICE_CPU;
}

typedef VEC(const char *) Words;

typedef struct Options {
    Arena *arena;
    Command command;
    const char *input;  /* "-" for standard input */
    const char *output; /* NULL if not given, as are the other strings */
    TircOptions compiler;
    bool verify_diagnostics, split_input;
    bool hides_warnings;
    bool print_schedule;

    EngineKind engine;
    const char *device_choice;
    Words arguments; /* each NAME=VALUE; for fmt, each file */
    Words libraries;
    const char *save;
    const char *source; /* what a .svm file is checked against */
    const char *test;   /* the program that tells reduce whether a file still fails */
    uint64_t seed;
    size_t cases;  /* for check to draw; 0 for its usual ones */
    size_t runs;   /* 0 lets bench choose */
    double budget; /* tune's, in seconds */
    size_t trials; /* the most scripts that tune tries; 0 for no limit */
    bool json, allow_raw, only_checks;
} Options;

/* These exit with a message on wrong usage. `kind` is the host's. */
Options options_parse(Arena *arena, int count, char **words);
const Pipeline *options_pipeline(const Options *options, TargetKind kind, bool lower);

/* Exits with the problem as wrong usage, unless it is NULL. */
void require_usage(const char *problem);

/* Exits if an option about schedules was given for this file of bytecode. */
void options_refuse_schedules(const Options *options, const Source *bytecode);

/* Exits if that output would replace the input. */
void options_refuse_overwriting(const Options *options, const char *output);

/* Sends launches to the engine's device, if it has one. */
void options_use_device_of(Options *options, EngineKind engine);

/* For comparing bits: --fp=strict, under which a request that would reorder floats is dropped. */
void options_make_strict(Options *options);

/* For compiling a file again: leaves out the warnings, remarks and logs. */
void options_quieten(Options *options);

const char *engine_name(EngineKind kind);

#endif
