/* Picks the handler, kernel or service for each bytecode that computes or accesses memory. */
#include "runtime/value.h"
#include "runtime/vm/translator.h"

#define TABLE_APPLY(op, K, value) [SCALAR_##op][KIND_##K] = DO_##op##_##K,
#define TABLE_CAST(to, from, value) [KIND_##to][KIND_##from] = DO_##to##_FROM_##from,
#define TABLE_LOAD(K, T) [KIND_##K] = DO_LOAD_##K,
#define TABLE_STORE(K, T) [KIND_##K] = DO_STORE_##K,

static const uint16_t apply_handlers[SCALAR_OP_COUNT][KIND_COUNT] = {
    FAST_APPLIES(TABLE_APPLY) FAST_DIVISIONS(TABLE_APPLY) FAST_COMPARISONS(TABLE_APPLY)};
static const uint16_t cast_handlers[KIND_COUNT][KIND_COUNT] = {FAST_CASTS(TABLE_CAST)};
static const uint16_t load_handlers[KIND_COUNT] = {FAST_LOADS(TABLE_LOAD)};
static const uint16_t store_handlers[KIND_COUNT] = {FAST_STORES(TABLE_STORE)};

/* With no kernel, this leaves the service to do the work. */
static Instruction kernel_or(Kernel kernel, Service service)
{
    return (Instruction){kernel ? DO_KERNEL : DO_SERVICE, .service = service, .kernel = kernel};
}

static Instruction apply_to_lanes(ScalarOp op, Kind kind, bool checks_overflow)
{
    Instruction instruction =
        kernel_or(checks_overflow ? NULL : kernel_for_apply(op, kind), lanes_apply);
    instruction.choice = op;
    instruction.checks_overflow = checks_overflow;
    return instruction;
}

static void translate_apply(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    ScalarOp op = code->immediates[0];
    Kind kind = code->type.kind;
    bool checks = code->opcode == BC_APPLY_CHECKED, swaps = op == SCALAR_GT || op == SCALAR_GE;
    if (swaps)
        op = op == SCALAR_GT ? SCALAR_LT : SCALAR_LE;

    Instruction instruction = apply_to_lanes(op, kind, checks);
    if (code->type.lanes == 1) {
        Handler handler = apply_handlers[op][kind];
        if (!handler && !kind_is(kind, CLASS_FLOAT))
            handler = apply_handlers[op][KIND_I64];
        instruction.handler = handler && !checks ? handler : DO_APPLY;
    }
    Instruction *added = translator_compute(translator, instruction);
    if (swaps) {
        added->a = translator->operands.items[1].at;
        added->b = translator->operands.items[0].at;
    }
}

/* Whether a cast leaves a register's bits as they are. */
static bool keeps_bits(VmType to, Kind from)
{
    if (to.kind == from || !kind_is(to.kind, CLASS_INTEGER) || !kind_is(from, CLASS_BITS))
        return to.kind == from;
    if (to.lanes > 1)
        return kind_bytes(to.kind) == kind_bytes(from);
    bool loses_sign = kind_is(from, CLASS_SIGNED) && kind_is(to.kind, CLASS_UNSIGNED);
    return kind_bytes(to.kind) == sizeof(Scalar) ||
           (kind_bytes(to.kind) > kind_bytes(from) && !loses_sign);
}

static Instruction cast(VmType to, Kind from)
{
    Instruction instruction = kernel_or(kernel_for_cast(to.kind, from), lanes_cast);
    instruction.kind = to.kind;
    instruction.lanes = to.lanes;
    instruction.choice = from;
    if (to.lanes == 1) {
        bool is_like_i64 =
            kind_is(from, CLASS_BITS) && (from != KIND_U64 || !kind_is(to.kind, CLASS_FLOAT));
        Handler handler = cast_handlers[to.kind == KIND_INDEX ? KIND_I64 : to.kind]
                                       [is_like_i64 ? KIND_I64 : from];
        instruction.handler = handler ? handler : DO_CAST;
    }
    return instruction;
}

static Kind as_bits(Kind kind)
{
    return kind_is(kind, CLASS_BITS) ? kind : kind_unsigned(kind);
}

static void translate_conversion(Translator *translator)
{
    VmType to = translator->bytecode->type;
    Kind from = translator->bytecode->immediates[0];
    if (translator->bytecode->opcode == BC_REINTERPRET) {
        to.kind = as_bits(to.kind);
        from = as_bits(from);
    }
    if (keeps_bits(to, from))
        translator_pass_on(translator);
    else
        translator_compute(translator, cast(to, from));
}

static void translate_check(Translator *translator)
{
    const Value *operands = translator->operands.items;
    Instruction instruction = kernel_or(kernel_for_check(), lanes_check);
    if (translator->bytecode->type.lanes == 1)
        instruction.handler = DO_CHECK;
    instruction.a = operands[0].at;
    instruction.b = operands[1].at;
    instruction.text = first_string(translator);
    translator_add(translator, instruction);
    translator_pass_on(translator);
}

/* Combines the upper half with the lower until one lane is left. Each step has a new register, so
 * a block that runs past the end of the step before it is still within the frame. */
static void translate_reduce(Translator *translator)
{
    VmType type = translator->bytecode->type;
    ScalarOp op = translator->bytecode->immediates[0];
    if (type.kind == KIND_BOOL && (op == SCALAR_BIT_OR || op == SCALAR_BIT_AND)) {
        translator_compute(translator, (Instruction){.service = lanes_any_or_all, .choice = op});
        return;
    }
    Value *vector = &translator->operands.items[0];
    if (vector->at & INDIRECT)
        translator_bring_home(translator, vector);
    uint32_t top = translator_operands_top(translator), halves = vector->at;
    for (unsigned lanes = type.lanes / 2; lanes > 0; lanes /= 2) {
        Instruction step = apply_to_lanes(op, type.kind, false);
        step.kind = type.kind;
        step.lanes = (uint16_t)lanes;
        step.a = halves;
        step.b = halves + lanes * kind_bytes(type.kind);
        VmType room = vm_type(type.kind, lanes < BLOCK_LANES ? BLOCK_LANES : lanes);
        step.d = halves = translator_place(translator, &top, room);
        translator_add(translator, step);
    }
    translator_add(
        translator,
        (Instruction){.service = lanes_extract, .kind = type.kind, .lanes = 1, .a = halves});
    translator_push_result(translator);
}

/* Runs one more instruction on the result. A loaded bool needs one, since any byte in memory but 0
 * is true, and a register holds only 0 and 1. */
static void refine_result(Translator *translator, Instruction instruction)
{
    translator->operands.items[0] = *translator->stack;
    translator->operands.count = 1;
    translator->stack = translator->stack->below;
    translator_compute(translator, instruction);
}

static Instruction access(Translator *translator, bool stores)
{
    const Bytecode *code = translator->bytecode;
    const OpenSlot *buffer = &translator->slots.items[code->immediates[0]];
    Value *operands = translator->operands.items;
    VmType type = code->type;
    Instruction instruction = {.service = stores ? lanes_store : lanes_load,
                               .is_strided = code->opcode == BC_LOAD_STRIDED ||
                                             code->opcode == BC_STORE_STRIDED,
                               .is_masked = code->immediates[1] != 0,
                               .number = (int32_t)(type.lanes * kind_bytes(type.kind)),
                               .text = buffer->name};
    bool is_contiguous = instruction.is_strided && operands[1].is_one && !instruction.is_masked;
    Kind unsigned_kind = kind_unsigned(type.kind);
    if (type.lanes == 1 && !instruction.is_masked) {
        instruction.handler = stores                     ? store_handlers[unsigned_kind]
                              : load_handlers[type.kind] ? load_handlers[type.kind]
                                                         : load_handlers[unsigned_kind];
    } else if (is_contiguous && (stores || type.lanes >= BLOCK_LANES)) {
        instruction.handler = stores ? DO_STORE_VECTOR : DO_BORROW;
    } else if (stores) {
        /* Lanes that are read in place may be among those that this overwrites. */
        VEC_EACH(operand, &translator->operands)
            if (operand->at & INDIRECT)
                translator_bring_home(translator, operand);
    }
    instruction.a = buffer->offset;
    instruction.b = operands[0].at;
    instruction.c = instruction.is_strided ? operands[1].at : 0;
    instruction.d = stores ? operands[1 + instruction.is_strided].at : 0;
    instruction.mask = operands[translator->operands.count - 1].at;
    return instruction;
}

static void translate_load(Translator *translator)
{
    Instruction load = access(translator, false);
    translator_add(translator, load);
    translator_push_result(translator);
    if (load.handler == DO_BORROW) {
        Value borrowed = *translator->stack;
        borrowed.at |= INDIRECT;
        borrowed.is_fixed = translator->slots.items[translator->bytecode->immediates[0]].is_fixed;
        translator->stack = borrowed.below;
        translator_push(translator, borrowed);
    }
    VmType type = translator->bytecode->type;
    if (load.is_masked && type.lanes == 1) /* the service wrote only the bytes of one lane */
        refine_result(translator, (Instruction){.service = lanes_extract});
    if (type.kind == KIND_BOOL)
        refine_result(translator, cast(type, KIND_U8));
}

static void translate_store(Translator *translator)
{
    Instruction store = access(translator, true);
    const Value *value = &translator->operands.items[translator->operands.count - 1];
    Instruction *maker = translator_maker_of(translator, value);
    if (store.handler == DO_STORE_VECTOR && value->type.lanes >= BLOCK_LANES && maker &&
        maker->handler == DO_KERNEL)
        maker->handler = DO_KERNEL_TO_BUFFER;
    translator_add(translator, store);
}

static void translate_raw_access(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    bool stores = translator->effects->result.kind == KIND_VOID, is_field = code->count > 0;
    Instruction *added =
        translator_compute(translator, (Instruction){.service = stores ? raw_store : raw_load});
    if (stores)
        added->d = added->c;
    added->c = is_field ? (uint32_t)field_offset(code->immediates[0]) : 0;
    added->number =
        (int32_t)(is_field ? field_stride(code->immediates[0]) : kind_bytes(code->type.kind));
}

/* What needs no more than its operands in a, b and c. */
static Instruction plain_instruction(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    Kind kind = code->type.kind;
    switch (code->opcode) {
    case BC_SELECT:
        return code->type.lanes == 1 ? (Instruction){.handler = DO_SELECT}
                                     : kernel_or(kernel_for_select(kind), NULL);
    case BC_IS_NULL:
        return (Instruction){.handler = DO_NOT_I64};
    case BC_ADDRESS_ADD:
        return (Instruction){.handler = DO_ADD_U64};
    case BC_RAMP:
        return kernel_or(kernel_for_ramp(kind), lanes_ramp);
    case BC_BROADCAST:
        return kernel_or(kernel_for_broadcast(kind), NULL);
    case BC_EXTRACT:
        return (Instruction){.service = lanes_extract};
    case BC_CONCAT:
        return (Instruction){.service = lanes_concat};
    case BC_SHUFFLE:
        return (Instruction){.service = lanes_shuffle,
                             .number = (int32_t)code->count,
                             .immediates = arena_copy(translator->loader->lasting, code->immediates,
                                                      code->count, sizeof(uint64_t))};
    case BC_DEVICE_ALLOC:
        translator_settle(translator);
        return (Instruction){.service = outside_device_alloc};
    case BC_DEVICE_FREE:
        return (Instruction){.service = outside_device_free};
    default:
        return (Instruction){.service = raw_call_packed, .text = first_string(translator)};
    }
}

void translate_operation(Translator *translator)
{
    const Bytecode *code = translator->bytecode;
    switch (code->opcode) {
    case BC_APPLY:
    case BC_APPLY_CHECKED:
        translate_apply(translator);
        break;
    case BC_CAST:
    case BC_REINTERPRET:
        translate_conversion(translator);
        break;
    case BC_CHECK:
        translate_check(translator);
        break;
    case BC_REDUCE:
        translate_reduce(translator);
        break;
    case BC_VECTOR: {
        uint32_t row = translator_line_up(translator) + FIRST_PARAMETER;
        translator_add(translator, (Instruction){.service = lanes_build, .a = row});
        translator_push_result(translator);
        break;
    }
    case BC_LOAD:
    case BC_LOAD_STRIDED:
        translate_load(translator);
        break;
    case BC_STORE:
    case BC_STORE_STRIDED:
        translate_store(translator);
        break;
    case BC_ADDRESS_OF:
        translator_add(translator,
                       (Instruction){.service = raw_address_of,
                                     .a = translator->slots.items[code->immediates[0]].offset,
                                     .b = translator->operands.items[0].at});
        translator_push_result(translator);
        break;
    case BC_RAW_LOAD:
    case BC_RAW_STORE:
    case BC_GET_FIELD:
    case BC_SET_FIELD:
        translate_raw_access(translator);
        break;
    default:
        translator_compute(translator, plain_instruction(translator));
    }
}
