/* Translates a verified function to register form: its frame, slots, jumps and calls. */
#include "runtime/value.h"
#include "runtime/vm/translator.h"
#include "support/map.h"

enum {
    MAX_VECTOR_CONSTANT_BYTES = 32 << 20,
    MAX_RECORD_BYTES = 1 << 30
};

typedef struct Constant {
    Scalar bits;
    uint32_t lane_bytes, lanes; /* both 0 for a scalar */
    uint32_t offset;
} Constant;

/* What is known of the place before a bytecode. */
typedef struct Label {
    size_t instruction;
    const Value *stack;
    uint32_t operand; /* a constant's register, or where a stack_alloc's records start */
} Label;

typedef struct Walk {
    Translator translator;
    const SvmFunction *function;
    const Effects *effects;
    Label *labels;
    VEC(size_t) jumps; /* instructions whose `number` is still a bytecode's */
    VEC(Scalar) constants;
    Map known_constants;
    uint32_t records; /* the register of the buffer that holds all of stack_alloc's */
    bool allocates;
} Walk;

static bool same_constant(const void *left, const void *right)
{
    const Constant *a = left, *b = right;
    return a->bits == b->bits && a->lane_bytes == b->lane_bytes && a->lanes == b->lanes;
}

static Scalar splat(Translator *translator, VmType type, Scalar bits)
{
    size_t bytes = register_bytes(type) + FRAME_ALIGNMENT;
    translator->module->vector_constant_bytes += bytes;
    if (translator->module->vector_constant_bytes > MAX_VECTOR_CONSTANT_BYTES)
        loader_refuse(translator->loader, "vector constants take more than %d MiB",
                      MAX_VECTOR_CONSTANT_BYTES >> 20);
    char *lanes = arena_alloc(translator->loader->lasting, bytes, 1);
    lanes += -(uintptr_t)lanes % FRAME_ALIGNMENT;
    kernel_for_broadcast(type.kind)(lanes, &bits, NULL, NULL, type.lanes);
    return (uintptr_t)lanes;
}

/* A vector stays in the module, and only its address goes into each frame. */
static uint32_t add_constant(Walk *walk, VmType type, Scalar bits)
{
    Translator *translator = &walk->translator;
    Arena *scratch = translator->loader->scratch;
    bool is_vector = type.lanes > 1;
    Constant key = {bits, is_vector ? kind_bytes(type.kind) : 0, is_vector ? type.lanes : 0, 0};
    uint32_t hash = hash_mix(key.lanes + key.lane_bytes, bits);
    const Constant *known = map_get_hashed(&walk->known_constants, &key, hash, same_constant);
    if (known)
        return known->offset;
    key.offset = translator_place(translator, &translator->first_slot, vm_type(KIND_U64, 1)) |
                 (is_vector ? INDIRECT : 0);
    VEC_PUSH(scratch, &walk->constants, is_vector ? splat(translator, type, bits) : bits);
    known = arena_copy(scratch, &key, 1, sizeof key);
    map_put_hashed(scratch, &walk->known_constants, known, hash, same_constant, known);
    return key.offset;
}

static uint64_t bytes_of_records(const Bytecode *stack_alloc)
{
    return record_bytes(stack_alloc->immediates[0]) * stack_alloc->immediates[1];
}

static void add_records(Walk *walk, uint64_t bytes)
{
    Translator *translator = &walk->translator;
    if (bytes > MAX_RECORD_BYTES)
        loader_refuse(translator->loader, "a function's records take more than %d MiB",
                      MAX_RECORD_BYTES >> 20);
    uint32_t size = add_constant(walk, vm_type(KIND_INDEX, 1), bytes);
    walk->records =
        translator_place(translator, &translator->first_slot, (VmType){KIND_U8, PASS_INOUT, 1});
    translator_add(translator, (Instruction){.service = heap_alloc,
                                             .kind = KIND_U8,
                                             .lanes = 1,
                                             .d = walk->records,
                                             .a = size,
                                             .number = 1,
                                             .text = "stack_alloc"});
}

static void lay_out_frame(Walk *walk, Routine *routine)
{
    Translator *translator = &walk->translator;
    const Signature *signature = &routine->signature;
    translator->first_slot = translator->frame_end = FIRST_PARAMETER;
    for (uint32_t i = 0; i < signature_slot_count(signature); i++) {
        VmType type = signature_slot_type(signature, i);
        OpenSlot slot = {i < signature->parameter_count ? signature->parameters[i].name : "",
                         translator_place(translator, &translator->first_slot, type),
                         .is_fixed = type.passing == PASS_IN};
        VEC_PUSH(translator->loader->scratch, &translator->slots, slot);
    }
    routine->first_constant = translator->first_slot;

    uint64_t record_total = 0;
    bool has_records = false;
    for (uint32_t at = 0; at < walk->function->count; at++) {
        const Bytecode *code = &walk->function->code[at];
        uint32_t *operand = &walk->labels[at].operand;
        if (code->opcode == BC_CONST) {
            *operand = add_constant(walk, code->type,
                                    scalar_from_bits(code->type.kind, code->immediates[0]));
        } else if (code->opcode == BC_STRING) {
            const char *string = translator->loader->image.strings[code->immediates[0]];
            *operand = add_constant(walk, code->type, (uintptr_t)string);
        } else if (code->opcode == BC_STACK_ALLOC) {
            *operand = (uint32_t)record_total;
            record_total += bytes_of_records(code);
            has_records = true;
        }
        walk->allocates |= code->opcode == BC_ALLOC || has_records;
    }
    if (has_records)
        add_records(walk, record_total);
}

static void translate_let(Translator *translator)
{
    Value *value = &translator->operands.items[0];
    bool is_fixed = translator->effects->opens_fixed_slot;
    if (!is_fixed || !value->is_fixed)
        translator_bring_home(translator, value);
    OpenSlot slot = {first_string(translator), value->at, translator_operands_top(translator),
                     is_fixed};
    VEC_PUSH(translator->loader->scratch, &translator->slots, slot);
}

static void translate_alloc(Translator *translator)
{
    VmType type = {translator->bytecode->type.kind, PASS_INOUT, 1};
    uint32_t dimensions = translator_line_up(translator) + FIRST_PARAMETER;
    OpenSlot slot = {first_string(translator), .end = translator_stack_top(translator)};
    slot.offset = translator_place(translator, &slot.end, type);
    VEC_PUSH(translator->loader->scratch, &translator->slots, slot);
    translator_add(translator, (Instruction){.service = heap_alloc,
                                             .d = slot.offset,
                                             .a = dimensions,
                                             .text = slot.name,
                                             .number = (int32_t)translator->operands.count});
}

/* A comparison that only decides a jump becomes that jump. */
static Instruction conditional_jump(Translator *translator)
{
    bool on_true = translator->bytecode->opcode == BC_JUMP_IF;
    const Value *condition = &translator->operands.items[0];
    const Instruction *maker = translator_maker_of(translator, condition);
    if (!maker || maker->handler < DO_FIRST_COMPARISON)
        return (Instruction){on_true ? DO_JUMP_IF : DO_JUMP_UNLESS, .a = condition->at};
    translator->code.count--;
    return (Instruction){maker->handler + (on_true ? 1 : 2), .a = maker->a, .b = maker->b};
}

static void add_jump(Walk *walk, Instruction jump)
{
    Translator *translator = &walk->translator;
    translator_settle(translator);
    jump.number = (int32_t)translator->bytecode->immediates[0];
    walk->labels[jump.number].stack = translator->stack;
    VEC_PUSH(translator->loader->scratch, &walk->jumps, translator->code.count);
    translator_add(translator, jump);
}

static void translate_return(Walk *walk)
{
    Translator *translator = &walk->translator;
    VmType type = translator->bytecode->type;
    if (walk->allocates) {
        if (type.lanes > 1) /* its lanes may be read in place from a buffer that this frees */
            translator_bring_home(translator, &translator->operands.items[0]);
        translator_add(translator, (Instruction){.service = heap_release});
    }
    translator_compute(translator,
                       (Instruction){type.lanes > 1 ? DO_RETURN_VECTOR : DO_RETURN,
                                     .number = (int32_t)(type.lanes * kind_bytes(type.kind))});
}

/* Adds to each argument's form the kind of its value or buffer. */
static const uint64_t *describe_packed_arguments(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    uint64_t *arguments = arena_copy(translator->loader->lasting, code->immediates + 1,
                                     code->count - 1, sizeof(uint64_t));
    const Value *operand = translator->operands.items;
    for (uint64_t *form = arguments; form < arguments + code->count - 1; form += 2) {
        if (*form == PACKED_STRING)
            continue;
        *form |= (uint64_t)operand->type.kind << 8;
        operand += 1 + 2 * form[1];
    }
    return arguments;
}

static void translate_call(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    const SvmImage *image = &translator->loader->image;
    uint32_t frame = translator_line_up(translator);
    Instruction call = {.a = frame + FIRST_PARAMETER};
    if (code->opcode == BC_CALL) {
        call = (Instruction){DO_CALL, .a = frame,
                             .callee = &translator->module->routines[code->immediates[0]]};
    } else if (code->opcode == BC_CALL_EXTERN) {
        call.service = outside_call_extern;
        call.signature = &image->externs[code->immediates[0]];
    } else {
        call.service = outside_call_packed;
        call.text = first_string(translator);
        call.number = (int32_t)(code->count / 2);
        call.immediates = describe_packed_arguments(translator);
    }
    translator_settle(translator); /* the callee may change lanes that are read in place */
    translator_add(translator, call);
    translator_push_result(translator);
}

static void translate_bytecode(Walk *walk, const Label *label)
{
    Translator *translator = &walk->translator;
    const Bytecode *code = translator->bytecode;
    const uint64_t *immediates = code->immediates;
    const OpenSlot *slots = translator->slots.items;
    Value *operands = translator->operands.items;
    VmType result = translator->effects->result;
    switch (code->opcode) {
    case BC_AT:
        translator->line = (uint32_t)immediates[0];
        translator->column = (uint32_t)immediates[1];
        break;
    case BC_CHECK_DEPTH:
    case BC_DROP:
        break;
    case BC_CONST:
    case BC_STRING:
        translator_push(translator, (Value){.type = result,
                                            .at = label->operand,
                                            .is_fixed = true,
                                            .is_one = immediates[0] == 1});
        break;
    case BC_LET:
        translate_let(translator);
        break;
    case BC_GET:
        translator_push(translator, (Value){.type = result,
                                            .at = slots[immediates[0]].offset,
                                            .is_fixed = slots[immediates[0]].is_fixed});
        break;
    case BC_SET:
        translator_move(translator, &operands[0], slots[immediates[0]].offset);
        break;
    case BC_END:
        translator->slots.count -= immediates[0];
        break;
    case BC_JUMP:
        add_jump(walk, (Instruction){.handler = DO_JUMP});
        break;
    case BC_JUMP_IF:
    case BC_JUMP_UNLESS:
        add_jump(walk, conditional_jump(translator));
        break;
    case BC_LOOP:
        add_jump(walk, (Instruction){DO_LOOP, .d = slots[immediates[1]].offset, .a = operands[0].at,
                                     .b = operands[1].at});
        break;
    case BC_RETURN:
        translate_return(walk);
        break;
    case BC_FAIL: {
        uint32_t values = translator_line_up(translator) + FIRST_PARAMETER;
        translator_add(translator, (Instruction){.service = outside_fail,
                                                 .a = values,
                                                 .number = (int32_t)immediates[1],
                                                 .text = first_string(translator)});
        break;
    }
    case BC_ALLOC:
        translate_alloc(translator);
        break;
    case BC_FREE:
        translator_add(translator,
                       (Instruction){.service = heap_free, .a = slots[immediates[0]].offset});
        break;
    case BC_STACK_ALLOC:
        translator_add(translator, (Instruction){.service = raw_stack_alloc,
                                                 .a = walk->records,
                                                 .c = label->operand,
                                                 .number = (int32_t)bytes_of_records(code)});
        translator_push_result(translator);
        break;
    case BC_CALL:
    case BC_CALL_EXTERN:
    case BC_CALL_PACKED:
        translate_call(translator);
        break;
    default:
        translate_operation(translator);
    }
}

static void pop_operands(Translator *translator)
{
    size_t count = translator->effects->pops;
    translator->operands.items =
        vec_reserve(translator->loader->scratch, translator->operands.items,
                    &translator->operands.capacity, count + 1, sizeof(Value));
    translator->operands.count = count;
    for (; count-- > 0; translator->stack = translator->stack->below)
        translator->operands.items[count] = *translator->stack;
}

static void translate_code(Walk *walk)
{
    Translator *translator = &walk->translator;
    struct VmModule *module = translator->module;
    bool falls_through = true;
    for (uint32_t at = 0; at < walk->function->count; at++) {
        Label *label = &walk->labels[at];
        translator->bytecode = &walk->function->code[at];
        translator->effects = &walk->effects[at];
        if (!falls_through)
            translator->stack = label->stack;
        else if (translator->effects->is_target)
            translator_settle(translator);
        label->instruction = translator->code.count;

        const OpcodeInfo *info = opcode_info(translator->bytecode->opcode);
        if (translator->effects->is_raw && !module->raw_instruction) {
            module->raw_instruction = info->spelling;
            module->raw_line = translator->line;
            module->raw_column = translator->column;
        }
        pop_operands(translator);
        translate_bytecode(walk, label);
        falls_through = !(info->flags & IS_FINAL);
    }
    VEC_EACH(jump, &walk->jumps) {
        int32_t *distance = &translator->code.items[*jump].number;
        *distance = (int32_t)walk->labels[*distance].instruction - (int32_t)*jump;
    }
    VEC_EACH(instruction, &translator->code)
        if (instruction->handler == DO_CALL || instruction->handler == DO_RETURN ||
            instruction->handler == DO_RETURN_VECTOR)
            instruction->position = (uint32_t)(instruction - translator->code.items) + 1;
}

void translate_function(Loader *loader, struct VmModule *module, uint32_t function)
{
    Routine *routine = &module->routines[function];
    Walk walk = {.translator = {.loader = loader, .module = module},
                 .function = &loader->image.functions[function]};
    Translator *translator = &walk.translator;
    routine->signature = walk.function->signature;
    translator->line = routine->signature.line;
    translator->column = routine->signature.column;
    walk.effects = svm_verify(loader, walk.function);
    walk.labels = ARENA_NEW(loader->scratch, Label, walk.function->count);
    lay_out_frame(&walk, routine);
    translate_code(&walk);

    routine->frame_bytes = align_frame(translator->frame_end);
    routine->code = arena_copy(loader->lasting, translator->code.items, translator->code.count,
                               sizeof(Instruction));
    routine->constant_count = (uint32_t)walk.constants.count;
    routine->constants =
        arena_copy(loader->lasting, walk.constants.items, walk.constants.count, sizeof(Scalar));
}
