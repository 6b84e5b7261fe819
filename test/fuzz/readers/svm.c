/* Bytecode with its checksum put right: loaded, listed, and run on small buffers. The host allows
 * no raw address, and has no extern and no device. */
#include "backend/stackvm/stackvm.h"
#include "harness.h"
#include "runtime/host.h"
#include "runtime/value.h"
#include "runtime/vm/format.h"
#include "runtime/vm/vm.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_EXTENT = 64,
    MAX_ELEMENTS = 4096,
    MAX_CALLS = 4
};

typedef struct Argument {
    DLTensor tensor;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    char *block;
} Argument;

/* Every packed function reads the far corners of its tensors, as a host's may. */
static int read_corners(void *context, const char *name, const TircValue *args, int32_t count,
                        TircValue *result, TircError *error)
{
    (void)context, (void)name, (void)error;
    *result = (TircValue){.tag = TIRC_INT};
    for (const TircValue *arg = args; arg < args + count; arg++) {
        if (arg->tag != TIRC_TENSOR || tensor_is_empty(arg->as.tensor))
            continue;
        const DLTensor *tensor = arg->as.tensor;
        const volatile char *corners[2] = {tensor->data, tensor->data};
        for (int32_t d = 0; d < tensor->ndim; d++) {
            int64_t span = (tensor->shape[d] - 1) * tensor_stride(tensor, d);
            corners[span > 0] += span * (tensor->dtype.bits / 8);
        }
        result->as.integer = *corners[0] & *corners[1] & 1;
    }
    return 0;
}

static bool evaluate_all(const Formula *formulas, unsigned count, const Scalar *slots,
                         int64_t *values)
{
    for (unsigned d = 0; d < count; d++)
        if (formula_evaluate(&formulas[d], slots, &values[d], &(TircError){0}) != 0 ||
            values[d] < -MAX_EXTENT || values[d] > MAX_EXTENT)
            return false;
    return true;
}

/* Each buffer is a block of its own, of just its size, for the sanitizer to guard. */
static bool make_buffer(const Parameter *parameter, const Scalar *slots, Argument *argument)
{
    DLTensor *tensor = &argument->tensor;
    *tensor = (DLTensor){.device = {kDLCPU, 0},
                         .ndim = parameter->rank,
                         .dtype = dtype_of_kind(parameter->kind),
                         .shape = argument->shape,
                         .strides = parameter->strides ? argument->strides : NULL};
    if (!evaluate_all(parameter->shape, parameter->rank, slots, argument->shape) ||
        (parameter->strides &&
         !evaluate_all(parameter->strides, parameter->rank, slots, argument->strides)))
        return false;
    int64_t before = 0, elements = !tensor_is_empty(tensor);
    for (int32_t d = tensor->ndim - 1; d >= 0 && elements > 0; d--) {
        int64_t span = (tensor->shape[d] - 1) * tensor_stride(tensor, d);
        before -= span < 0 ? span : 0;
        elements += llabs(span);
        if (elements > MAX_ELEMENTS)
            return false;
    }
    unsigned bytes = kind_bytes(parameter->kind);
    if (elements == 0)
        return true;
    tensor->data = argument->block = calloc((size_t)elements, bytes);
    tensor->byte_offset = (uint64_t)before * bytes;
    for (int64_t i = 0; i < elements; i++)
        argument->block[i * bytes] = (char)(i % 3);
    return true;
}

/* Every size and scalar is `number`. */
static void call(const VmModule *module, uint32_t function, Scalar number)
{
    const Signature *signature = vm_signature(module, function);
    uint32_t count = signature->parameter_count;
    Scalar slots[MAX_PARAMETERS];
    TircValue args[MAX_PARAMETERS];
    for (uint32_t i = 0; i < signature_slot_count(signature); i++) {
        Kind kind = signature_slot_type(signature, i).kind;
        slots[i] = kind == KIND_HANDLE ? 0 : scalar_cast(kind, KIND_INDEX, number);
        args[i] = value_from_scalar(kind, slots[i]);
    }
    Argument *buffers = calloc(count + 1, sizeof *buffers);
    bool is_ready = true;
    for (uint32_t i = 0; i < count && is_ready; i++) {
        if (signature->parameters[i].passing == PASS_VALUE)
            continue;
        is_ready = make_buffer(&signature->parameters[i], slots, &buffers[i]);
        args[i] = (TircValue){TIRC_TENSOR, .as.tensor = &buffers[i].tensor};
    }
    TircHost host = {.memory_limit = 1 << 20, .step_limit = 5000, .any_packed = read_corners};
    if (is_ready)
        vm_call(module, function, &host, args, (int32_t)count, NULL, &(TircError){0});
    for (uint32_t i = 0; i < count; i++)
        free(buffers[i].block);
    free(buffers);
}

static void load_and_run(Arena *arena, Source file)
{
    char *bytes = (char *)file.text; /* the harness's own copy */
    uint32_t checksum = svm_checksum(bytes + sizeof(SvmHeader), file.length - sizeof(SvmHeader));
    memcpy(bytes + offsetof(SvmHeader, checksum), &checksum, sizeof checksum);
    TircError error;
    VmModule *module = vm_load(bytes, file.length, &error);
    if (module || harness_picks(bytes, file.length, 4))
        stackvm_disassemble(bytes, file.length, &(Text){.arena = arena}, &error);
    for (uint32_t i = 0; module && i < vm_function_count(module) && i < MAX_CALLS; i++)
        call(module, vm_function_count(module) - 1 - i, (Scalar[]){0, 1, 5, 17}[checksum >> 30]);
    vm_unload(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(SvmHeader))
        return -1;
    harness_with_source("input.svm", data, size, load_and_run);
    return 0;
}
