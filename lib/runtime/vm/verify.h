/* Proves a function's bytecode safe to translate: its types, its stack, its slots and its jumps. */
#ifndef TIRC_RUNTIME_VM_VERIFY_H
#define TIRC_RUNTIME_VM_VERIFY_H

#include "runtime/vm/format.h"

/* What the verifier found out about one instruction. */
typedef struct Effects {
    uint32_t pops;
    VmType result; /* void if it pushes nothing */
    bool is_target;
    bool opens_fixed_slot; /* it is a `let` whose slot nothing assigns */
    bool is_raw;           /* it could make a handle, or reach memory through one */
} Effects;

/* Gives one for each instruction, or refuses the file. */
const Effects *svm_verify(Loader *loader, const SvmFunction *function);

#endif
