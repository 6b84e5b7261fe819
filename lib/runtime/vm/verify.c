/* One pass in the order of the code finds the stack and the open slots before each instruction.
 * A slot gets its value as it opens, and no jump enters its scope, so none is ever read unset. */
#include "runtime/vm/verify.h"

#include "scalar/field.h"
#include "support/map.h"

#include <string.h>

/* Jumps can bring one deep stack to many instructions. Holding the pops per instruction to this
 * average keeps the time and memory of loading in proportion to the file. */
enum {
    MAX_POPS_EACH = 2
};

/* The types on the stack. Equal stacks are the same object, and the empty one is NULL. */
typedef struct Stack {
    const struct Stack *below;
    VmType type;
    uint32_t depth;
} Stack;

typedef struct Slot {
    VmType type;
    bool is_allocated;
    uint32_t first, last; /* the instructions that are in its scope */
} Slot;

typedef struct State {
    const Stack *stack;
    const Slot *innermost;
    bool is_known;
} State;

typedef struct Verifier {
    Loader *loader;
    const SvmFunction *function;
    uint32_t at;
    uint64_t pops;
    const Stack *stack;
    VEC(Slot *) slots;
    Map stacks;
    State *states;
    Effects *effects;
} Verifier;

static const Bytecode *current(const Verifier *verifier)
{
    return &verifier->function->code[verifier->at];
}

PRINTF_LIKE(3) static void require(Verifier *verifier, bool holds, const char *format, ...)
{
    if (holds)
        return;
    Text reason = {.arena = verifier->loader->scratch};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&reason, format, arguments);
    va_end(arguments);
    loader_refuse(verifier->loader, "'%s' at instruction %u of '@%s' %s",
                  opcode_info(current(verifier)->opcode)->spelling, verifier->at,
                  verifier->function->signature.name, text_string(&reason));
}

static void require_that(Verifier *verifier, bool holds, const char *otherwise)
{
    require(verifier, holds, "%s", otherwise);
}

static bool same_type(VmType a, VmType b)
{
    return a.kind == b.kind && a.passing == b.passing && a.lanes == b.lanes;
}

static const char *describe(Verifier *verifier, VmType type)
{
    const char *name = kind_name(type.kind);
    if (type.passing != PASS_VALUE)
        return arena_printf(verifier->loader->scratch, "a %s buffer of %s",
                            type.passing == PASS_IN ? "read-only" : "writable", name);
    return type.lanes > 1 ? arena_printf(verifier->loader->scratch, "%sx%u", name, type.lanes)
                          : name;
}

/* A writable buffer serves as a read-only one. */
static void expect(Verifier *verifier, VmType found, VmType wanted)
{
    VmType served = found;
    if (found.passing == PASS_INOUT && wanted.passing == PASS_IN)
        served.passing = PASS_IN;
    if (!same_type(served, wanted))
        require(verifier, false, "needs %s, but finds %s", describe(verifier, wanted),
                describe(verifier, found));
}

static bool same_stack(const void *left, const void *right)
{
    const Stack *a = left, *b = right;
    return a->below == b->below && same_type(a->type, b->type);
}

static uint32_t depth_of(const Stack *stack)
{
    return stack ? stack->depth : 0;
}

static void push(Verifier *verifier, VmType type)
{
    Arena *arena = verifier->loader->scratch;
    Stack top = {verifier->stack, type, depth_of(verifier->stack) + 1};
    uint32_t hash = hash_mix(type.kind | type.lanes << 8, (uintptr_t)top.below);
    verifier->stack = map_get_hashed(&verifier->stacks, &top, hash, same_stack);
    if (verifier->stack)
        return;
    verifier->stack = arena_copy(arena, &top, 1, sizeof top);
    map_put_hashed(arena, &verifier->stacks, verifier->stack, hash, same_stack, verifier->stack);
}

static VmType pop_any(Verifier *verifier)
{
    const Stack *top = verifier->stack;
    if (!top) {
        require_that(verifier, false, "pops an empty stack");
        return vm_type(KIND_VOID, 1);
    }
    if (++verifier->pops > (uint64_t)MAX_POPS_EACH * verifier->function->count)
        require_that(verifier, false, "pops too many values for the size of its function");
    verifier->stack = top->below;
    verifier->effects[verifier->at].pops++;
    return top->type;
}

static void pop(Verifier *verifier, VmType type, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        expect(verifier, pop_any(verifier), type);
}

static VmType letter_type(char letter, VmType type)
{
    static const uint8_t kinds[] = {
        ['x'] = KIND_INDEX, ['X'] = KIND_INDEX,  ['B'] = KIND_BOOL, ['M'] = KIND_BOOL,
        ['?'] = KIND_BOOL,  ['h'] = KIND_HANDLE, ['i'] = KIND_I32};
    if (letter == 't' || letter == '1' || letter == '2')
        return vm_type(type.kind, letter == '1' ? 1 : letter == '2' ? 2 * type.lanes : type.lanes);
    return vm_type(kinds[(int)letter], letter && strchr("XM?", letter) ? type.lanes : 1);
}

static void open_slot(Verifier *verifier, VmType type, uint32_t first, bool is_allocated)
{
    Slot slot = {type, is_allocated, first, UINT32_MAX};
    Arena *arena = verifier->loader->scratch;
    VEC_PUSH(arena, &verifier->slots, arena_copy(arena, &slot, 1, sizeof slot));
}

static const Slot *find_slot(Verifier *verifier, uint64_t number)
{
    require(verifier, number < verifier->slots.count, "names slot %u, which is not open",
            (unsigned)number);
    return verifier->slots.items[number];
}

static void check_assignment(Verifier *verifier, uint64_t number, VmType type)
{
    const Slot *slot = find_slot(verifier, number);
    expect(verifier, slot->type, type);
    if (slot->first > 0)
        verifier->effects[slot->first - 1].opens_fixed_slot = false;
}

/* Memory must not carry handles in or out, where they could be forged or outlive their memory. */
static void touch_memory(Verifier *verifier, Kind kind)
{
    verifier->effects[verifier->at].is_raw |= kind == KIND_HANDLE;
}

static void check_access(Verifier *verifier, const Bytecode *code, Passing passing)
{
    expect(verifier, find_slot(verifier, code->immediates[0])->type,
           (VmType){code->type.kind, passing, 1});
    touch_memory(verifier, code->type.kind);
}

static VmType check_apply(Verifier *verifier, const Bytecode *code)
{
    const ScalarOpInfo *info = scalar_op_info(code->immediates[0]);
    require(verifier, kind_is(code->type.kind, info->classes), "cannot apply '%s' to %s",
            info->spelling, kind_name(code->type.kind));
    if (code->opcode == BC_REDUCE)
        require(verifier, info->operands == 2 && !info->gives_bool, "cannot combine lanes by '%s'",
                info->spelling);
    else
        pop(verifier, code->type, info->operands);
    return vm_type(info->gives_bool ? KIND_BOOL : code->type.kind, code->type.lanes);
}

static void check_conversion(Verifier *verifier, const Bytecode *code)
{
    Kind to = code->type.kind, from = code->immediates[0];
    pop(verifier, vm_type(from, code->type.lanes), 1);
    bool with_handle = to == KIND_HANDLE || from == KIND_HANDLE;
    require(verifier, code->opcode == BC_CAST ? !with_handle : kind_bytes(to) == kind_bytes(from),
            "cannot make %s from %s", kind_name(to), kind_name(from));
    verifier->effects[verifier->at].is_raw |= with_handle && to != from;
}

static void check_call(Verifier *verifier, const Bytecode *code, const Signature *callee)
{
    expect(verifier, code->type, vm_type(callee->result_kind, callee->result_lanes));
    for (uint32_t slot = signature_slot_count(callee); slot-- > 0;) {
        VmType type = signature_slot_type(callee, slot);
        pop(verifier, type, 1);
        if (code->opcode == BC_CALL)
            continue;
        require_that(verifier, type.lanes == 1, "cannot pass a vector to an extern");
        if (type.passing != PASS_VALUE)
            touch_memory(verifier, type.kind);
    }
}

static void check_packed_call(Verifier *verifier, const Bytecode *code)
{
    require(verifier, code->count % 2 == 1 && code->count / 2 <= MAX_PARAMETERS,
            "needs two immediates for each of at most %d arguments", MAX_PARAMETERS);
    for (uint32_t i = code->count - 1; i > 0; i -= 2) {
        uint64_t form = code->immediates[i - 1], detail = code->immediates[i];
        uint64_t limits[] = {[PACKED_VALUE] = 1,
                             [PACKED_STRING] = verifier->loader->image.string_count,
                             [PACKED_VIEW] = MAX_RANK + 1};
        require_that(verifier, form < COUNT_OF(limits) && detail < limits[form],
                     "has a malformed argument");
        if (form == PACKED_STRING)
            continue;
        pop(verifier, vm_type(KIND_INDEX, 1), 2 * detail);
        VmType type = pop_any(verifier);
        expect(verifier, type, (VmType){type.kind, form == PACKED_VIEW ? PASS_IN : PASS_VALUE, 1});
        if (form == PACKED_VIEW)
            touch_memory(verifier, type.kind);
    }
}

/* Checks what the table of opcodes cannot say, and corrects the result where the table has `*`. */
static void check_particulars(Verifier *verifier, const Bytecode *code, Effects *effects)
{
    const SvmImage *image = &verifier->loader->image;
    const Signature *signature = &verifier->function->signature;
    const uint64_t *immediates = code->immediates;
    VmType type = code->type, index = vm_type(KIND_INDEX, 1);
    switch (code->opcode) {
    case BC_CHECK_DEPTH:
        require(verifier, immediates[0] == depth_of(verifier->stack),
                "expects a stack depth of %u, but it is %u", (unsigned)immediates[0],
                depth_of(verifier->stack));
        break;
    case BC_CONST:
        effects->is_raw = type.kind == KIND_HANDLE && immediates[0] != 0;
        break;
    case BC_LET:
        open_slot(verifier, type, verifier->at + 1, false);
        effects->opens_fixed_slot = true;
        break;
    case BC_GET:
        effects->result = find_slot(verifier, immediates[0])->type;
        expect(verifier, vm_type(effects->result.kind, effects->result.lanes), type);
        break;
    case BC_SET:
        check_assignment(verifier, immediates[0], type);
        break;
    case BC_END:
        require_that(verifier,
                     immediates[0] <= verifier->slots.count - signature_slot_count(signature),
                     "closes more slots than were opened");
        for (uint64_t i = 0; i < immediates[0]; i++)
            verifier->slots.items[--verifier->slots.count]->last = verifier->at;
        break;
    case BC_LOOP:
        check_assignment(verifier, immediates[1], index);
        break;
    case BC_RETURN:
        expect(verifier, type, vm_type(signature->result_kind, signature->result_lanes));
        pop(verifier, type, type.kind != KIND_VOID);
        break;
    case BC_FAIL:
        pop(verifier, index, immediates[1]);
        break;
    case BC_APPLY:
    case BC_APPLY_CHECKED:
        effects->result = check_apply(verifier, code);
        break;
    case BC_REDUCE:
        check_apply(verifier, code);
        break;
    case BC_CAST:
    case BC_REINTERPRET:
        check_conversion(verifier, code);
        break;
    case BC_CHECK:
        expect(verifier, type, effects->result);
        break;
    case BC_RAMP:
        require_that(verifier, kind_is(type.kind, CLASS_NUMBER), "needs numbers");
        break;
    case BC_VECTOR:
        pop(verifier, vm_type(type.kind, 1), type.lanes);
        break;
    case BC_SHUFFLE:
        for (uint32_t i = 0; i < code->count; i++)
            require_that(verifier, immediates[i] < type.lanes, "picks a lane that is not there");
        effects->result = vm_type(type.kind, code->count > MAX_LANES ? 0 : code->count);
        /* fall through */
    case BC_CONCAT:
        require_that(verifier,
                     __builtin_popcount(effects->result.lanes) == 1 && effects->result.lanes > 1 &&
                         effects->result.lanes <= MAX_LANES,
                     "does not give a valid vector");
        break;
    case BC_ALLOC:
        require_that(verifier, immediates[1] <= MAX_RANK, "has too many dimensions");
        pop(verifier, index, immediates[1]);
        open_slot(verifier, (VmType){type.kind, PASS_INOUT, 1}, verifier->at + 1, true);
        break;
    case BC_FREE:
        require_that(verifier, find_slot(verifier, immediates[0])->is_allocated,
                     "names a slot that 'alloc' did not open");
        break;
    case BC_LOAD:
    case BC_LOAD_STRIDED:
    case BC_ADDRESS_OF:
        check_access(verifier, code, PASS_IN);
        break;
    case BC_STORE:
    case BC_STORE_STRIDED:
        check_access(verifier, code, PASS_INOUT);
        break;
    case BC_CALL:
        check_call(verifier, code, &image->functions[immediates[0]].signature);
        break;
    case BC_CALL_EXTERN:
        check_call(verifier, code, &image->externs[immediates[0]]);
        break;
    case BC_CALL_PACKED:
        check_packed_call(verifier, code);
        break;
    case BC_GET_FIELD:
    case BC_SET_FIELD:
        expect(verifier, type, vm_type(field_kind(immediates[0]), 1));
        break;
    default:
        break;
    }
}

/* Every way into an instruction must bring the same stack. */
static void flow_to(Verifier *verifier, uint32_t target)
{
    State *state = &verifier->states[target];
    require(verifier, !state->is_known || state->stack == verifier->stack,
            "reaches instruction %u with a different stack than another path does", target);
    state->stack = verifier->stack;
    state->is_known = true;
}

static void check_instruction(Verifier *verifier)
{
    const Bytecode *code = current(verifier);
    const OpcodeInfo *info = opcode_info(code->opcode);
    Effects *effects = &verifier->effects[verifier->at];
    VmType type = code->type;
    unsigned form = type.kind == KIND_VOID ? ON_VOID : type.lanes == 1 ? ON_SCALAR : ON_VECTOR;
    if (!(info->flags & form))
        require(verifier, false, "cannot have the type %s", describe(verifier, type));

    for (size_t i = strcspn(info->operands, "*"); i-- > 0;)
        pop(verifier, letter_type(info->operands[i], type),
            info->operands[i] == '?' ? code->immediates[1] : 1);
    effects->result = letter_type(info->result[0], type);
    effects->is_raw = (info->flags & IS_RAW) != 0;
    check_particulars(verifier, code, effects);
    require_that(verifier, !(info->flags & IS_STATEMENT) || !verifier->stack,
                 "leaves values on the stack");
    if (effects->result.kind != KIND_VOID)
        push(verifier, effects->result);

    if (bytecode_jumps(code)) {
        flow_to(verifier, code->immediates[0]);
        verifier->effects[code->immediates[0]].is_target = true;
    }
    if (!(info->flags & IS_FINAL)) {
        require_that(verifier, verifier->at + 1 < verifier->function->count,
                     "runs off the end of the function");
        flow_to(verifier, verifier->at + 1);
    }
}

static void check_scope_of_jump(Verifier *verifier)
{
    const State *from = &verifier->states[verifier->at];
    const State *to = &verifier->states[current(verifier)->immediates[0]];
    const Slot *slot = to->innermost;
    require_that(verifier, !slot || (slot->first <= verifier->at && verifier->at <= slot->last),
                 "jumps into the scope of a slot");
    require_that(verifier, !to->stack || slot == from->innermost,
                 "leaves the scope of a slot with values on the stack");
}

const Effects *svm_verify(Loader *loader, const SvmFunction *function)
{
    if (function->count == 0)
        loader_refuse(loader, "'@%s' has no code", function->signature.name);
    Verifier verifier = {.loader = loader, .function = function};
    verifier.states = ARENA_NEW(loader->scratch, State, function->count);
    verifier.effects = ARENA_NEW(loader->scratch, Effects, function->count);
    for (uint32_t slot = 0; slot < signature_slot_count(&function->signature); slot++)
        open_slot(&verifier, signature_slot_type(&function->signature, slot), 0, false);

    for (; verifier.at < function->count; verifier.at++) {
        State *state = &verifier.states[verifier.at];
        size_t open = verifier.slots.count;
        state->innermost = open ? verifier.slots.items[open - 1] : NULL;
        state->is_known = true; /* code that nothing has reached yet starts with an empty stack */
        verifier.stack = state->stack;
        check_instruction(&verifier);
    }
    for (verifier.at = 0; verifier.at < function->count; verifier.at++)
        if (bytecode_jumps(current(&verifier)))
            check_scope_of_jump(&verifier);
    return verifier.effects;
}
