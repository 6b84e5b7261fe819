/* What the parts of the translator share. The operand stack exists only while translating: each
 * value on it names the register where it already is, so `get` and `const` cost nothing. */
#ifndef TIRC_RUNTIME_VM_TRANSLATOR_H
#define TIRC_RUNTIME_VM_TRANSLATOR_H

#include "runtime/vm/machine.h"
#include "runtime/vm/verify.h"

typedef struct Value {
    const struct Value *below;
    VmType type;
    uint32_t home;   /* the register that is set aside for it; these rise along the stack */
    uint32_t at;     /* its home, a slot or a constant, any of which may be INDIRECT */
    size_t maker;    /* 1 + the instruction that wrote it at home, or 0 */
    bool is_settled; /* it and all below are packed at home, as at every jump and target */
    bool is_fixed;   /* what is `at` will not change, so a slot can name it and copy nothing */
    bool is_one;
} Value;

typedef struct OpenSlot {
    const char *name;
    uint32_t offset, end;
    bool is_fixed; /* for a buffer: it is read-only */
} OpenSlot;

typedef struct Translator {
    Loader *loader;
    struct VmModule *module;
    VEC(Instruction) code;
    VEC(OpenSlot) slots;
    VEC(Value) unsettled;
    const Value *stack;
    uint32_t first_slot; /* the end of the frame's fixed part */
    uint32_t frame_end;
    uint32_t line, column;

    /* The bytecode at hand, and its operands, which are already off the stack. */
    const Bytecode *bytecode;
    const Effects *effects;
    VEC(Value) operands;
} Translator;

/* The string that the first immediate of the bytecode at hand names. */
static inline const char *first_string(const Translator *translator)
{
    return translator->loader->image.strings[translator->bytecode->immediates[0]];
}

/* Appends an instruction with the bytecode's type and position. It moves at the next one. */
Instruction *translator_add(Translator *translator, Instruction instruction);

/* Adds one that reads the operands, as a, b and c, and pushes its result if it has one. */
Instruction *translator_compute(Translator *translator, Instruction instruction);

uint32_t translator_place(Translator *translator, uint32_t *top, VmType type);

/* The end of the registers in use, with the operands or without them. */
uint32_t translator_stack_top(const Translator *translator);
uint32_t translator_operands_top(const Translator *translator);

void translator_push(Translator *translator, Value value);

/* Pushes the result of the last instruction, and sets its `d` apart from any vector's operands. */
void translator_push_result(Translator *translator);

/* Pushes the first operand as the result. */
void translator_pass_on(Translator *translator);

/* The last instruction, if it made the value; else NULL. */
Instruction *translator_maker_of(Translator *translator, const Value *value);

void translator_move(Translator *translator, const Value *value, uint32_t target);
void translator_bring_home(Translator *translator, Value *value);
void translator_settle(Translator *translator);

/* Moves the operands into a row, as parameters lie in a new frame, and gives that frame. */
uint32_t translator_line_up(Translator *translator);

/* Translates the bytecode at hand, if it only computes or accesses memory. */
void translate_operation(Translator *translator);

#endif
