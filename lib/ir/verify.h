/* Checks that IR is well formed. A failure is the compiler's fault, not the user's. */
#ifndef TIRC_IR_VERIFY_H
#define TIRC_IR_VERIFY_H

#include "ir/ir.h"

/* Checks types, scopes and jumps. At LEVEL_LOW it also checks what back ends rely on:
 *  - no high operator, no floordiv or floormod, and every call passes its sizes;
 *  - conditions of `if`, `?:`, `&&` and `||` are scalars;
 *  - f16 and bf16 values are only moved, selected and reinterpreted, and f16 cast to and from f32;
 *  - every loop is plain. (Lowering has also asserted that its step is positive.)
 * LEVEL_DEVICE also allows ids, barriers, sub-groups, and shared and private memory.
 * `after` names what made the IR, for the diagnostic. */
bool verify_module(const Module *module, Level level, const char *after, Diagnostics *diagnostics);

#endif
