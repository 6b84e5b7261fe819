/* The machine that LLVM compiles for. */
#ifndef TIRC_BACKEND_LLVM_MACHINE_H
#define TIRC_BACKEND_LLVM_MACHINE_H

#include "ir/target.h"
#include "scalar/kind.h"
#include "support/diagnostics.h"

#include <llvm-c/TargetMachine.h>

typedef struct Machine {
    const char *triple;
    const char *cpu;
    const char *features;
    bool is_x86;
    unsigned sm;       /* of an NVIDIA GPU, as in its Chip; else 0 */
    bool converts_f16; /* to and from f32, with an instruction */
    LLVMTargetMachineRef llvm;
} Machine;

/* Returns false after a diagnostic. Code that `runs_here` uses no instruction that this CPU lacks,
 * whichever one the target names. The caller disposes of machine->llvm. */
bool machine_open(Machine *machine, const Target *target, bool runs_here, Diagnostics *diagnostics);

/* The same system, with the CPU that every other extends. */
Machine machine_baseline(const Machine *machine);

/* Whether it has a min and a max of those floats that keep a NaN. */
bool machine_has_extremes(const Machine *machine, Kind kind);

/* Moves a string that LLVM returned into the arena. */
const char *take_message(Arena *arena, char *message);

#endif
