/* The constant records that describe a module to the runtime. Each follows its C declaration field
 * by field; every target lays those out alike. */
#include "runtime/export.h"
#include "backend/llvm/emitter.h"

#define FIELD(emitter, member) \
    LLVMConstInt(LLVMIntTypeInContext((emitter)->context, 8 * sizeof(member)), (member), false)

static LLVMValueRef record(Emitter *emitter, size_t count, LLVMValueRef *fields)
{
    return LLVMConstStructInContext(emitter->context, fields, count, false);
}

typedef LLVMValueRef (*Describe)(Emitter *emitter, const void *item);

/* The address of a constant copy of `items`, or null if there are none. */
static LLVMValueRef table(Emitter *emitter, const char *name, Describe describe, const void *items,
                          size_t count, size_t item_bytes)
{
    if (!items || count == 0)
        return LLVMConstNull(emitter->pointer);
    LLVMValueRef *rows = ARENA_NEW(emitter->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = describe(emitter, (const char *)items + i * item_bytes);
    return constant_address(emitter, name, LLVMConstArray2(LLVMTypeOf(rows[0]), rows, count));
}

#define TABLE(emitter, what, items, count) \
    table((emitter), #what, constant_##what, (items), (count), sizeof *(items))

static LLVMValueRef constant_name(Emitter *emitter, const void *item)
{
    return constant_string(emitter, *(const char *const *)item);
}

static LLVMValueRef constant_step(Emitter *emitter, const void *item)
{
    const FormulaStep *step = item;
    return record(emitter, VALUES(FIELD(emitter, step->step), FIELD(emitter, step->kind),
                                  FIELD(emitter, step->value)));
}

static LLVMValueRef constant_formula(Emitter *emitter, const void *item)
{
    const Formula *formula = item;
    LLVMValueRef text = constant_string(emitter, formula->text);
    LLVMValueRef steps = TABLE(emitter, step, formula->steps, formula->count);
    return record(emitter, VALUES(text, steps, FIELD(emitter, formula->count)));
}

static LLVMValueRef constant_parameter(Emitter *emitter, const void *item)
{
    const Parameter *parameter = item;
    LLVMValueRef name = constant_string(emitter, parameter->name);
    LLVMValueRef shape = TABLE(emitter, formula, parameter->shape, parameter->rank);
    LLVMValueRef strides = TABLE(emitter, formula, parameter->strides, parameter->rank);
    return record(emitter, VALUES(name, shape, strides, FIELD(emitter, parameter->passing),
                                  FIELD(emitter, parameter->kind), FIELD(emitter, parameter->rank),
                                  FIELD(emitter, parameter->lanes)));
}

static LLVMValueRef constant_signature(Emitter *emitter, const void *item)
{
    const Signature *signature = item;
    LLVMValueRef name = constant_string(emitter, signature->name);
    LLVMValueRef parameters =
        TABLE(emitter, parameter, signature->parameters, signature->parameter_count);
    LLVMValueRef sizes = TABLE(emitter, name, signature->sizes, signature->size_count);
    return record(emitter,
                  VALUES(name, parameters, sizes, FIELD(emitter, signature->parameter_count),
                         FIELD(emitter, signature->size_count), FIELD(emitter, signature->line),
                         FIELD(emitter, signature->column), FIELD(emitter, signature->result_kind),
                         FIELD(emitter, signature->result_lanes)));
}

/* NativeEntry.run: calls the function with the slots that the runtime bound. */
static LLVMValueRef emit_run(Emitter *emitter, const Function *function)
{
    LLVMTypeRef parameters[] = {emitter->pointer, emitter->pointer};
    LLVMValueRef run = new_function(
        emitter, arena_printf(emitter->arena, "tirc.%s%s.run", function->name, emitter->suffix),
        LLVMFunctionType(emitter->i32, parameters, COUNT_OF(parameters), false));
    LLVMSetLinkage(run, LLVMInternalLinkage);
    begin_function(emitter, run);
    emitter->frame.depth = constant_i64(emitter, 0);

    LLVMValueRef slots = LLVMGetParam(run, 1);
    LLVMValueRef operands[MAX_PARAMETERS];
    for (size_t slot = 0; slot < slot_count(function); slot++) {
        LLVMValueRef address = byte_address(emitter, slots, slot * sizeof(Scalar));
        operands[slot] = from_scalar(emitter, slot_type(function, slot).kind,
                                     load_from(emitter, TYPE_INDEX, address));
    }
    LLVMValueRef result = emit_call(emitter, function, function->span, operands);
    if (result)
        store_to(emitter, TYPE_INDEX, slots, to_scalar(emitter, function->result.kind, result));
    emit_return(emitter, 0, NULL);
    return run;
}

static LLVMValueRef emit_device_code(Emitter *emitter, const DeviceCode *code)
{
    if (code->kind == DEVICE_CPU)
        return LLVMConstNull(emitter->pointer);
    LLVMValueRef bytes = constant_address(
        emitter, "kernels",
        LLVMConstStringInContext2(emitter->context, code->bytes, code->size, true));
    return constant_address(
        emitter, "device_code",
        record(emitter, VALUES(FIELD(emitter, code->kind), bytes, FIELD(emitter, code->size))));
}

/* A function's signature, and its NativeEntry in each version so far. */
typedef struct Entries {
    LLVMValueRef signature;
    VEC(LLVMValueRef) list;
} Entries;

void emit_entry(Emitter *emitter, const Function *function)
{
    Entries *entries = map_get_name(&emitter->entries, function->name);
    if (!entries) {
        const Signature *described = describe_function(emitter->arena, function);
        entries = ARENA_NEW(emitter->arena, Entries, 1);
        entries->signature = TABLE(emitter, signature, described, 1);
        map_put_name(emitter->arena, &emitter->entries, function->name, entries);
    }
    LLVMValueRef run = emit_run(emitter, function);
    bool checks_stack = stack_to_check(map_get(&emitter->calls.facts, function)) > 0;
    VEC_PUSH(emitter->arena, &entries->list,
             record(emitter, VALUES(entries->signature, run, FIELD(emitter, checks_stack))));
}

static LLVMValueRef constant_entry(Emitter *emitter, const void *item)
{
    (void)emitter;
    return *(const LLVMValueRef *)item;
}

static LLVMValueRef constant_version(Emitter *emitter, const void *item)
{
    const NativeVersion *version = item;
    LLVMValueRef cpu = constant_string(emitter, version->cpu);
    return record(emitter, VALUES(cpu, constant_string(emitter, version->needs)));
}

static LLVMValueRef constant_file(Emitter *emitter, const void *item)
{
    const NativeFile *file = item;
    return record(emitter,
                  VALUES(constant_string(emitter, file->name), FIELD(emitter, file->line_base)));
}

static LLVMValueRef emit_module_record(Emitter *emitter, const NativeRequest *request,
                                       const NativeVersion *versions)
{
    LLVMValueRef null = LLVMConstNull(emitter->pointer);
    LLVMValueRef chosen = constant_address(emitter, "chosen", null);
    LLVMSetGlobalConstant(chosen, false);
    LLVMSetUnnamedAddress(chosen, LLVMNoUnnamedAddr);

    VEC(NativeFile) files = {0};
    for (const Source *file = request->source; file; file = file->next)
        VEC_PUSH(emitter->arena, &files, (NativeFile){file->name, file->line_base});
    files.count -= request->script_files;
    LLVMValueRef device_code = emit_device_code(emitter, &request->builds->module->device_code);
    LLVMValueRef run_on_device =
        device_code == null ? null
                            : LLVMAddFunction(emitter->module, RUNTIME_PREFIX "run_on_device",
                                              LLVMFunctionType(emitter->i32, NULL, 0, true));
    LLVMValueRef version_table = TABLE(emitter, version, versions, request->count);
    LLVMValueRef file_table = TABLE(emitter, file, files.items, files.count);
    return constant_address(
        emitter, "module",
        record(emitter, VALUES(chosen, version_table, file_table, device_code, run_on_device,
                               constant_i32(emitter, (int64_t)request->count),
                               constant_i32(emitter, (int64_t)files.count),
                               constant_i32(emitter, request->threads))));
}

void emit_exports(Emitter *emitter, const NativeRequest *request, const NativeVersion *versions)
{
    LLVMValueRef module = emit_module_record(emitter, request, versions);
    VEC_EACH(function, &request->builds->module->functions) {
        const Entries *entries = map_get_name(&emitter->entries, (*function)->name);
        if (!is_exported(*function) || entries->list.count != request->count)
            continue;
        LLVMValueRef list = TABLE(emitter, entry, entries->list.items, entries->list.count);
        LLVMValueRef export =
            constant_address(emitter, "export", record(emitter, VALUES(module, list)));
        emit_packed_door(emitter, *function, export);
        if (request->output != NATIVE_IN_MEMORY)
            emit_typed_door(emitter, *function, export);
        if (request->output == NATIVE_FOR_LIBRARY)
            emit_ffi_door(emitter, *function, export,
                          request->builds->module->device_code.kind != DEVICE_CPU);
    }
    if (request->output == NATIVE_FOR_LIBRARY)
        emit_ffi_extras(emitter, module);
}
