#include "runtime/signature.h"

#include "runtime/error.h"
#include "runtime/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* How firmly an argument fixes a size. The first of the firmest wins. */
typedef enum Evidence {
    EVIDENCE_NONE,
    EVIDENCE_IDLE_STRIDE,
    EVIDENCE_STRIDE,
    EVIDENCE_DIMENSION
} Evidence;

typedef struct Binding {
    const Signature *signature;
    const TircValue *args;
    Scalar *slots;
    TircError *error;
    Fault fault;
    uint8_t evidence[MAX_PARAMETERS]; /* for each size's slot */
    uint8_t witness[MAX_PARAMETERS];  /* the parameter that gave it */
    uintptr_t first_byte[MAX_PARAMETERS], end_byte[MAX_PARAMETERS];
} Binding;

int signature_blame(const Signature *signature, uint32_t at, TircError *error)
{
    error->line = signature->line;
    error->column = signature->column;
    return error_printf(error, "argument '%s' of @%s: %s", signature->parameters[at].name,
                        signature->name, error->message);
}

PRINTF_LIKE(3) static int refuse(const Binding *binding, uint32_t at, const char *format, ...)
{
    char reason[sizeof binding->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_printf(binding->error, "%s", reason);
    return signature_blame(binding->signature, at, binding->error);
}

/* Marks a refusal as one of a type. */
static int mistyped(Binding *binding, int status)
{
    binding->fault = FAULT_TYPE;
    return status;
}

static int bind_scalar(Binding *binding, uint32_t at)
{
    const Parameter *parameter = &binding->signature->parameters[at];
    const TircValue *value = &binding->args[at];
    const char *type = kind_name(parameter->kind);
    if (parameter->lanes > 1)
        return refuse(binding, at, "a host cannot pass a vector (%sx%u)", type, parameter->lanes);
    if (value_to_scalar(value, parameter->kind, &binding->slots[at]))
        return 0;
    if (value->tag == TIRC_INT)
        return refuse(binding, at, "expected %s, got %" PRId64, type, value->as.integer);
    return mistyped(binding,
                    refuse(binding, at, "expected %s, got %s", type, value_describe(value)));
}

static int check_element_type(const Binding *binding, uint32_t at, DLDataType dtype)
{
    Kind wanted = binding->signature->parameters[at].kind;
    if (dtype_is(dtype, wanted))
        return 0;
    if (kind_of_dtype(dtype) != KIND_VOID)
        return refuse(binding, at, "expected elements of %s, got %s", kind_name(wanted),
                      kind_name(kind_of_dtype(dtype)));
    return refuse(binding, at, "expected elements of %s, got type code %u (%u bits, %u lanes)",
                  kind_name(wanted), dtype.code, dtype.bits, dtype.lanes);
}

static bool is_in_reach_of_cpu(DLDeviceType memory)
{
    return memory == kDLCPU || memory == kDLCUDAHost || memory == kDLROCMHost ||
           memory == kDLCUDAManaged;
}

static void offer_size(Binding *binding, uint32_t at, const Formula *formula, int64_t value,
                       Evidence evidence)
{
    int slot = formula_size_slot(formula, binding->signature);
    if (slot < 0 || binding->evidence[slot] >= evidence)
        return;
    binding->slots[slot] = (Scalar)value;
    binding->evidence[slot] = evidence;
    binding->witness[slot] = (uint8_t)at;
}

/* Checks all that does not depend on other arguments, and binds sizes. */
static int bind_buffer(Binding *binding, uint32_t at)
{
    const Parameter *parameter = &binding->signature->parameters[at];
    const TircValue *value = &binding->args[at];
    if (value->tag != TIRC_TENSOR || !value->as.tensor)
        return mistyped(binding,
                        refuse(binding, at, "expected a tensor of %s, got %s",
                               kind_name(parameter->kind),
                               value->tag == TIRC_TENSOR ? "a null one" : value_describe(value)));
    const DLTensor *tensor = value->as.tensor;
    if (check_element_type(binding, at, tensor->dtype) != 0)
        return mistyped(binding, -1);
    if (!is_in_reach_of_cpu(tensor->device.device_type))
        return refuse(binding, at, "expected memory on the CPU, got device type %d%s",
                      (int)tensor->device.device_type,
                      tensor->device.device_type == kDLCUDA
                          ? "; for CUDA's tensors, compile with --device=cuda"
                          : "");
    if (tensor->ndim != parameter->rank)
        return refuse(binding, at, "expected rank %u, got rank %d", parameter->rank, tensor->ndim);
    if (tensor->ndim > 0 && !tensor->shape)
        return refuse(binding, at, "expected a shape, got a null pointer");

    binding->slots[at] = tensor_origin(tensor);
    for (int32_t d = 0; d < tensor->ndim; d++) {
        if (tensor->shape[d] < 0)
            return refuse(binding, at, "dimension %d is negative: %" PRId64, d, tensor->shape[d]);
        offer_size(binding, at, &parameter->shape[d], tensor->shape[d], EVIDENCE_DIMENSION);
    }
    for (int32_t d = 0; parameter->strides && d < tensor->ndim; d++) {
        bool is_idle = tensor->shape[d] == 1 || tensor_is_empty(tensor);
        offer_size(binding, at, &parameter->strides[d], tensor_stride(tensor, d),
                   is_idle ? EVIDENCE_IDLE_STRIDE : EVIDENCE_STRIDE);
    }
    return 0;
}

/* `what` is "dimension" or "stride". */
static int check_formula(const Binding *binding, uint32_t at, const char *what, int32_t d,
                         const Formula *formula, int64_t actual)
{
    int slot = formula_size_slot(formula, binding->signature);
    int64_t wanted = slot >= 0 ? (int64_t)binding->slots[slot] : 0;
    if (slot < 0 && formula_evaluate(formula, binding->slots, &wanted, binding->error) != 0)
        return refuse(binding, at, "%s %d, %s: %s", what, d, formula->text,
                      binding->error->message);
    if (wanted == actual)
        return 0;
    if (slot >= 0)
        return refuse(binding, at,
                      "expected %s %d to be %s = %" PRId64 " (from '%s'), got %" PRId64, what, d,
                      formula->text, wanted,
                      binding->signature->parameters[binding->witness[slot]].name, actual);
    if (formula->count == 1 && formula->steps[0].step == STEP_CONST)
        return refuse(binding, at, "expected %s %d to be %" PRId64 ", got %" PRId64, what, d,
                      wanted, actual);
    return refuse(binding, at, "expected %s %d to be %s = %" PRId64 ", got %" PRId64, what, d,
                  formula->text, wanted, actual);
}

static int check_stride(const Binding *binding, uint32_t at, const DLTensor *tensor, int32_t d)
{
    const Formula *strides = binding->signature->parameters[at].strides;
    if (strides)
        return check_formula(binding, at, "stride", d, &strides[d], tensor_stride(tensor, d));
    if (!tensor->strides || tensor->strides[d] == tensor_compact_stride(tensor, d))
        return 0;
    return refuse(binding, at, "expected stride %d to be %" PRId64 " (row-major), got %" PRId64, d,
                  tensor_compact_stride(tensor, d), tensor->strides[d]);
}

/* Finds the offsets and the bytes that a buffer reaches, unless they overflow. It is not empty. */
static bool measure(Binding *binding, uint32_t at, const DLTensor *tensor, Reach *reach)
{
    *reach = (Reach){0, 1};
    for (int32_t d = 0; d < tensor->ndim; d++) {
        int64_t span;
        if (__builtin_mul_overflow(tensor->shape[d] - 1, tensor_stride(tensor, d), &span))
            return false;
        int64_t *side = span < 0 ? &reach->first : &reach->end;
        if (__builtin_add_overflow(*side, span, side))
            return false;
    }
    int64_t element = kind_bytes(binding->signature->parameters[at].kind);
    int64_t before, after, whole;
    Scalar origin;
    return !__builtin_mul_overflow(reach->first, element, &before) &&
           !__builtin_mul_overflow(reach->end, element, &after) &&
           !__builtin_sub_overflow(after, before, &whole) &&
           !__builtin_add_overflow((uintptr_t)tensor->data, tensor->byte_offset, &origin) &&
           !__builtin_add_overflow(origin, before, &binding->first_byte[at]) &&
           !__builtin_add_overflow(origin, after, &binding->end_byte[at]);
}

static uint64_t stride_length(const DLTensor *tensor, int32_t d)
{
    int64_t stride = tensor_stride(tensor, d);
    return stride < 0 ? 0 - (uint64_t)stride : (uint64_t)stride;
}

/* Each stride must step over all that the strides no longer than it can reach. That refuses a few
 * interleaved layouts too, whose exact test is a knapsack problem. */
static int check_self_overlap(const Binding *binding, uint32_t at, const DLTensor *tensor)
{
    for (int32_t d = 0; d < tensor->ndim; d++) {
        uint64_t inner = 0;
        for (int32_t other = 0; other < tensor->ndim; other++)
            if (other != d && stride_length(tensor, other) <= stride_length(tensor, d))
                inner += stride_length(tensor, other) * (uint64_t)(tensor->shape[other] - 1);
        if (tensor->shape[d] > 1 && stride_length(tensor, d) <= inner)
            return refuse(binding, at,
                          "a writable buffer may not overlap itself: expected stride %d to step "
                          "over %" PRIu64 " elements, got %" PRId64,
                          d, inner + 1, tensor_stride(tensor, d));
    }
    return 0;
}

static int check_layout(Binding *binding, uint32_t at, Reach *reach)
{
    const Parameter *parameter = &binding->signature->parameters[at];
    const DLTensor *tensor = binding->args[at].as.tensor;
    for (int32_t d = 0; d < tensor->ndim; d++)
        if (check_formula(binding, at, "dimension", d, &parameter->shape[d], tensor->shape[d]) != 0)
            return -1;
    if (tensor_is_empty(tensor))
        return 0;
    for (int32_t d = 0; d < tensor->ndim; d++)
        if (tensor->shape[d] > 1 && check_stride(binding, at, tensor, d) != 0)
            return -1;
    if (!tensor->data)
        return refuse(binding, at, "expected data, got a null pointer");
    if ((tensor_origin(tensor) & (kind_bytes(parameter->kind) - 1)) != 0)
        return refuse(binding, at, "expected data aligned to %u bytes, got address %#" PRIx64,
                      kind_bytes(parameter->kind), tensor_origin(tensor));
    if (!measure(binding, at, tensor, reach))
        return refuse(binding, at, "its shape and strides overflow the address space");
    bool may_overlap = parameter->strides && parameter->passing != PASS_IN;
    return may_overlap ? check_self_overlap(binding, at, tensor) : 0;
}

static int check_overlap_with_earlier(const Binding *binding, uint32_t at)
{
    const Parameter *parameters = binding->signature->parameters;
    for (uint32_t other = 0; other < at; other++)
        if (binding->first_byte[at] < binding->end_byte[other] &&
            binding->first_byte[other] < binding->end_byte[at] &&
            (parameters[at].passing != PASS_IN || parameters[other].passing != PASS_IN))
            return refuse(binding, at, "it overlaps '%s', and one of them is writable",
                          parameters[other].name);
    return 0;
}

static int bind_all(Binding *binding, int32_t count, Reach *reaches)
{
    const Signature *signature = binding->signature;
    if (count < 0 || (uint32_t)count != signature->parameter_count)
        return mistyped(binding, error_printf(binding->error, "@%s: expected %u argument%s, got %d",
                                              signature->name, signature->parameter_count,
                                              signature->parameter_count == 1 ? "" : "s", count));
    if (signature->result_lanes > 1)
        return error_printf(binding->error, "@%s: a host cannot take a vector result (%sx%u)",
                            signature->name, kind_name(signature->result_kind),
                            signature->result_lanes);
    for (uint32_t at = 0; at < signature->parameter_count; at++) {
        bool is_scalar = signature->parameters[at].passing == PASS_VALUE;
        if ((is_scalar ? bind_scalar(binding, at) : bind_buffer(binding, at)) != 0)
            return -1;
    }
    for (uint32_t at = 0; at < signature->parameter_count; at++) {
        Reach reach = {0, 0};
        binding->first_byte[at] = binding->end_byte[at] = 0;
        if (signature->parameters[at].passing != PASS_VALUE &&
            (check_layout(binding, at, &reach) != 0 ||
             check_overlap_with_earlier(binding, at) != 0))
            return -1;
        if (reaches)
            reaches[at] = reach;
    }
    return 0;
}

Fault signature_bind(const Signature *signature, const TircValue *args, int32_t count,
                     Scalar *slots, Reach *reaches, TircError *error)
{
    /* Not zeroed whole: that would cost more than the checks of a small call do. */
    Binding binding;
    binding.signature = signature;
    binding.args = args;
    binding.slots = slots;
    binding.error = error;
    binding.fault = FAULT_VALUE;
    memset(binding.evidence + signature->parameter_count, EVIDENCE_NONE, signature->size_count);
    if (bind_all(&binding, count, reaches) == 0)
        return FAULT_NONE;
    error->line = signature->line;
    error->column = signature->column;
    return binding.fault;
}
