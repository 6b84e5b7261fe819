/* Gives the values on the operand stack their registers, and moves them when it must. */
#include "runtime/vm/translator.h"

Instruction *translator_add(Translator *translator, Instruction instruction)
{
    if (instruction.lanes == 0) {
        instruction.kind = translator->bytecode->type.kind;
        instruction.lanes = translator->bytecode->type.lanes;
    }
    instruction.line = translator->line;
    instruction.column = translator->column;
    VEC_PUSH(translator->loader->scratch, &translator->code, instruction);
    return &translator->code.items[translator->code.count - 1];
}

Instruction *translator_compute(Translator *translator, Instruction instruction)
{
    uint32_t *registers[] = {&instruction.a, &instruction.b, &instruction.c};
    for (size_t i = 0; i < translator->operands.count && i < COUNT_OF(registers); i++)
        *registers[i] = translator->operands.items[i].at;
    Instruction *added = translator_add(translator, instruction);
    if (translator->effects->result.kind != KIND_VOID)
        translator_push_result(translator);
    return added;
}

uint32_t translator_place(Translator *translator, uint32_t *top, VmType type)
{
    uint32_t offset = place_register(top, type);
    if (*top > MAX_FRAME_BYTES)
        loader_refuse(translator->loader, "a function needs more than %d MiB of registers",
                      MAX_FRAME_BYTES >> 20);
    if (*top > translator->frame_end)
        translator->frame_end = *top;
    return offset;
}

static uint32_t home_end(const Value *value)
{
    return value->home + register_bytes(value->type);
}

uint32_t translator_stack_top(const Translator *translator)
{
    if (translator->stack)
        return home_end(translator->stack);
    size_t open = translator->slots.count;
    uint32_t end = open ? translator->slots.items[open - 1].end : 0;
    return end > translator->first_slot ? end : translator->first_slot;
}

uint32_t translator_operands_top(const Translator *translator)
{
    size_t count = translator->operands.count;
    return count ? home_end(&translator->operands.items[count - 1])
                 : translator_stack_top(translator);
}

void translator_push(Translator *translator, Value value)
{
    value.below = translator->stack;
    if (value.home == 0) {
        uint32_t top = translator_stack_top(translator);
        value.home = translator_place(translator, &top, value.type);
    }
    translator->stack = arena_copy(translator->loader->scratch, &value, 1, sizeof value);
}

void translator_push_result(Translator *translator)
{
    VmType type = translator->effects->result;
    uint32_t top = translator_stack_top(translator);
    uint32_t home = translator_place(translator, &top, type);
    bool overlaps = false;
    VEC_EACH(operand, &translator->operands)
        overlaps |= (operand->at & ~INDIRECT) == operand->home && operand->home < top;
    if (overlaps && type.lanes > 1) {
        top = translator_operands_top(translator);
        home = translator_place(translator, &top, type);
    }
    translator->code.items[translator->code.count - 1].d = home;
    if (type.kind != KIND_VOID)
        translator_push(
            translator,
            (Value){.type = type, .home = home, .at = home, .maker = translator->code.count});
}

void translator_pass_on(Translator *translator)
{
    const Value *value = &translator->operands.items[0];
    translator_push(translator, (Value){.type = translator->effects->result,
                                        .home = value->home,
                                        .at = value->at,
                                        .maker = value->maker,
                                        .is_fixed = value->is_fixed});
}

Instruction *translator_maker_of(Translator *translator, const Value *value)
{
    bool is_last = value->maker != 0 && value->maker == translator->code.count;
    return is_last ? &translator->code.items[value->maker - 1] : NULL;
}

static void copy(Translator *translator, const Value *value, uint32_t target)
{
    VmType type = value->type;
    uint32_t bytes = type.lanes > 1 ? type.lanes * kind_bytes(type.kind) : register_bytes(type);
    bool is_scalar = type.lanes == 1 && type.passing == PASS_VALUE;
    if (value->at != target)
        translator_add(translator, (Instruction){is_scalar ? DO_MOVE : DO_COPY, .d = target,
                                                 .a = value->at, .number = (int32_t)bytes});
}

/* A vector's target is a slot, so a kernel's operand is all of it or none. */
void translator_move(Translator *translator, const Value *value, uint32_t target)
{
    Instruction *maker = translator_maker_of(translator, value);
    if (maker && (value->type.lanes == 1 || maker->handler == DO_KERNEL))
        maker->d = target;
    else
        copy(translator, value, target);
}

void translator_bring_home(Translator *translator, Value *value)
{
    copy(translator, value, value->home);
    value->at = value->home;
}

/* Going upward, each value moves down or stays, so none overwrites the next. */
void translator_settle(Translator *translator)
{
    translator->unsettled.count = 0;
    for (; translator->stack && !translator->stack->is_settled;
         translator->stack = translator->stack->below)
        VEC_PUSH(translator->loader->scratch, &translator->unsettled, *translator->stack);
    for (size_t i = translator->unsettled.count; i-- > 0;) {
        const Value *value = &translator->unsettled.items[i];
        uint32_t top = translator_stack_top(translator);
        uint32_t home = translator_place(translator, &top, value->type);
        copy(translator, value, home);
        translator_push(translator,
                        (Value){.type = value->type, .home = home, .at = home, .is_settled = true});
    }
}

uint32_t translator_line_up(Translator *translator)
{
    uint32_t frame = align_frame(translator_operands_top(translator));
    uint32_t top = frame, last = 0;
    translator_place(translator, &top, vm_type(KIND_HANDLE, 1)); /* for the return address */
    uint32_t next = top;
    VEC_EACH(operand, &translator->operands)
        last = translator_place(translator, &top, operand->type);
    /* A last scalar goes first, while the instruction that made it can still write it in place. A
     * vector may not: the row can lie across the lanes that its kernel reads. */
    size_t count = translator->operands.count;
    if (count > 0 && translator->operands.items[count - 1].type.lanes == 1)
        translator_move(translator, &translator->operands.items[--count], last);
    for (size_t i = 0; i < count; i++) {
        const Value *operand = &translator->operands.items[i];
        copy(translator, operand, place_register(&next, operand->type));
    }
    return frame;
}
