#include "runtime/vm/vm.h"

#include "runtime/device/device.h"
#include "runtime/device/session.h"
#include "runtime/host.h"
#include "runtime/value.h"
#include "runtime/vm/machine.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Most calls need no more, and it holds the longest list of buffers. */
    FIRST_STACK_BYTES = 16 * 1024
};
_Static_assert(FRAME_ALIGNMENT + FIRST_PARAMETER + MAX_PARAMETERS * sizeof(Buffer) <=
                   FIRST_STACK_BYTES,
               "arguments are written before the stack can grow");

typedef struct Loading {
    Loader loader;
    VmModule *module;
    const void *bytes;
    size_t size;
} Loading;

static void load(void *context)
{
    Loading *loading = context;
    VmModule *module = loading->module;
    const SvmImage *image = &loading->loader.image;
    svm_read(&loading->loader, loading->bytes, loading->size);
    module->source = image->source;
    module->strings = image->strings;
    module->entry = image->entry;
    module->device_code = image->device_code;
    module->routine_count = image->function_count;
    module->routines = ARENA_NEW(&module->arena, Routine, image->function_count);
    for (uint32_t function = 0; function < image->function_count; function++)
        translate_function(&loading->loader, module, function);
}

static VmModule *load_file(const void *bytes, size_t size, bool is_inner, TircError *error)
{
    VmModule *module = calloc(1, sizeof *module);
    if (!module) {
        *error = (TircError){.message = "out of memory"};
        return NULL;
    }
    Arena scratch = {0};
    Loading loading = {{&module->arena, &scratch, .error = error}, module, bytes, size};
    bool loaded = loader_run(&loading.loader, load, &loading);
    arena_release(&scratch);
    const SvmImage *image = &loading.loader.image;
    if (loaded && image->for_cpu_device && !is_inner) {
        module->for_cpu_device =
            load_file(image->for_cpu_device, image->for_cpu_device_size, true, error);
        loaded = module->for_cpu_device != NULL;
    }
    if (loaded)
        return module;
    vm_unload(module);
    return NULL;
}

VmModule *vm_load(const void *bytes, size_t size, TircError *error)
{
    return load_file(bytes, size, false, error);
}

void vm_unload(VmModule *module)
{
    if (!module)
        return;
    vm_unload(module->for_cpu_device);
    arena_release(&module->arena);
    free(module);
}

const Source *vm_source(const VmModule *module)
{
    return &module->source;
}

uint32_t vm_function_count(const VmModule *module)
{
    return module->routine_count;
}

uint32_t vm_entry(const VmModule *module)
{
    return module->entry;
}

const Signature *vm_signature(const VmModule *module, uint32_t function)
{
    return &module->routines[function].signature;
}

DeviceKind vm_device_kind(const VmModule *module)
{
    return module->device_code.kind;
}

static void write_arguments(const Signature *signature, const Scalar *slots, const Reach *reaches,
                            char *frame)
{
    uint32_t top = FIRST_PARAMETER;
    for (uint32_t i = 0; i < signature_slot_count(signature); i++) {
        VmType type = signature_slot_type(signature, i);
        uint32_t offset = place_register(&top, type);
        if (type.passing == PASS_VALUE)
            REGISTER(frame, offset) = slots[i];
        else
            *BUFFER(frame, offset) = (Buffer){scalar_to_address(slots[i]), reaches[i].first,
                                              (uint64_t)(reaches[i].end - reaches[i].first)};
    }
}

static int refuse_raw(const VmModule *module, TircError *error)
{
    error->line = module->raw_line;
    error->column = module->raw_column;
    return error_printf(error, "'%s' works on raw addresses here, which the host does not allow",
                        module->raw_instruction);
}

typedef struct Entering {
    Machine *machine;
    const Routine *routine;
} Entering;

static Fault enter(void *context, const TircHost *host, Scalar *slots, const Reach *reaches)
{
    const Entering *entering = context;
    Machine *machine = entering->machine;
    const Signature *signature = &entering->routine->signature;
    write_arguments(signature, slots, reaches, machine->stack + FRAME_ALIGNMENT);
    const Instruction start[] = {{DO_CALL, .d = 0, .a = FRAME_ALIGNMENT,
                                  .callee = entering->routine, .line = signature->line,
                                  .column = signature->column},
                                 {.handler = DO_HALT}};
    const TircHost *outer = machine->host;
    machine->host = host;
    int status = machine_run(machine, start);
    machine->host = outer;
    return status == 0 ? FAULT_NONE : FAULT_OTHER;
}

static Fault bind_and_enter(Entering entering, const TircValue *args, int32_t count)
{
    const Machine *machine = entering.machine;
    const Signature *signature = &entering.routine->signature;
    const DeviceCode *code = &machine->module->device_code;
    if (code->kind != DEVICE_CPU)
        return session_run(machine->host, code, &(Invocation){signature, args, count}, enter,
                           &entering, machine->error);
    Scalar slots[MAX_PARAMETERS];
    Reach reaches[MAX_PARAMETERS];
    Fault fault = signature_bind(signature, args, count, slots, reaches, machine->error);
    return fault ? fault : enter(&entering, machine->host, slots, reaches);
}

static void set_limits(Machine *machine)
{
    const uint64_t endless = INT64_MAX / 2; /* a forward jump gives steps back */
    size_t bytes = machine->host ? machine->host->memory_limit : 0;
    uint64_t steps = machine->host ? machine->host->step_limit : 0;
    machine->memory_left = bytes ? bytes : SIZE_MAX;
    machine->steps_left = (int64_t)(steps && steps < endless ? steps : endless);
}

/* Turns to the function's twin for a CPU device, if the host has one and the file has that. */
static const VmModule *suit_device(const VmModule *module, const TircHost *host, uint32_t *function)
{
    const VmModule *twin = module->for_cpu_device;
    if (!twin || !host || !host->device || host->device->info.is_gpu)
        return module;
    for (uint32_t i = 0; i < twin->routine_count; i++) {
        if (strcmp(vm_signature(twin, i)->name, vm_signature(module, *function)->name) == 0) {
            *function = i;
            return twin;
        }
    }
    return module;
}

int vm_call(const VmModule *module, uint32_t function, const TircHost *host, const TircValue *args,
            int32_t count, TircValue *result, TircError *error)
{
    error->line = error->column = 0;
    if (function >= module->routine_count)
        return error_printf(error, "the module has no function number %d", (int32_t)function);
    module = suit_device(module, host, &function);
    if (module->raw_instruction && !host_allows_raw(host))
        return refuse_raw(module, error);

    const Routine *routine = &module->routines[function];
    const Signature *signature = &routine->signature;
    _Alignas(FRAME_ALIGNMENT) char stack[FIRST_STACK_BYTES];
    Machine machine = {module, host, error, stack, .stack_end = stack + sizeof stack};
    set_limits(&machine);
    int status = bind_and_enter((Entering){&machine, routine}, args, count) ? -1 : 0;
    if (status == 0 &&
        outside_check_live(&machine, signature->result_kind, REGISTER(machine.stack, 0)) != 0) {
        error->line = signature->line;
        error->column = signature->column;
        status = -1;
    }
    if (status == 0 && result) {
        outside_hand_over(&machine, signature->result_kind, REGISTER(machine.stack, 0));
        *result = value_from_scalar(signature->result_kind, REGISTER(machine.stack, 0));
    }
    heap_release_all(&machine);
    outside_finish(&machine);
    free(machine.grown_stack);
    return status;
}
