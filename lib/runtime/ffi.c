/* TVM-FFI's calling convention. Its values are TircValues with more tags. */
#include "runtime/export.h"
#include "runtime/host.h"
#include "runtime/pool.h"
#include "runtime/value.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Bytes {
    const void *data;
    size_t size;
} Bytes;

typedef struct TypeInfo {
    int32_t index, depth;
    Bytes key;
} TypeInfo;

/* TVM-FFI's functions are looked up when they are needed, so that a library loads without it, or
 * before it. Only some versions have those for big integers. */
typedef int TVMFFIErrorCreate(const Bytes *kind, const Bytes *message, const Bytes *traceback,
                              void **exception);
typedef void TVMFFIErrorSetRaised(void *exception);
typedef const TypeInfo *TVMFFIGetTypeInfo(int32_t index);
typedef int TVMFFIFunctionGetGlobal(const Bytes *name, void **function);
typedef int TVMFFIFunctionCall(void *function, const TircValue *args, int32_t count,
                               TircValue *result);
typedef int TVMFFITensorFromDLPack(DLManagedTensor *from, int32_t alignment, int32_t contiguous,
                                   void **tensor);
typedef int TVMFFIObjectDecRef(void *object);
typedef int TVMFFIStringFromByteArray(const Bytes *text, TircValue *string);
typedef int TVMFFIBigIntFromByteArray(const Bytes *words, TircValue *integer);
typedef void *TVMFFIEnvGetStream(int32_t device_type, int32_t device_id);
typedef Bytes TVMFFIBigIntGetContentByteArray(const TircValue *integer);

#define FIND(name) ((name *)dlsym(RTLD_DEFAULT, #name))

static Bytes bytes_of(const char *text)
{
    return (Bytes){text, strlen(text)};
}

static int throw_with(Fault fault, const char *message, const char *traceback)
{
    static const char *const kinds[] = {
        [FAULT_OTHER] = "RuntimeError",       [FAULT_TYPE] = "TypeError",
        [FAULT_VALUE] = "ValueError",         [FAULT_SUBSCRIPT] = "IndexError",
        [FAULT_ASSERTION] = "AssertionError", [FAULT_DIVISION] = "ZeroDivisionError",
        [FAULT_DEPTH] = "RecursionError",     [FAULT_MEMORY] = "MemoryError"};
    TVMFFIErrorCreate *create = FIND(TVMFFIErrorCreate);
    Bytes parts[] = {bytes_of(kinds[fault]), bytes_of(message), bytes_of(traceback)};
    void *exception;
    if (create && create(&parts[0], &parts[1], &parts[2], &exception) == 0) {
        FIND(TVMFFIErrorSetRaised)(exception);
        FIND(TVMFFIObjectDecRef)(exception);
    }
    return -1;
}

static int throw_as(Fault fault, const char *message)
{
    return throw_with(fault, message, "");
}

/* Python shows the line of source too, as the last frame of its traceback. */
static int throw_at(Fault fault, const TircError *error, const NativeExport *export)
{
    if (error->line == 0)
        return throw_as(fault, error->message);
    const NativeFile *file = module_file_at(export->module, error->line);
    uint32_t line = error->line - file->line_base;
    char message[PATH_MAX + sizeof *error], traceback[sizeof message];
    snprintf(message, sizeof message, "%s:%u:%u: %s", file->name, line, error->column,
             error->message);
    snprintf(traceback, sizeof traceback, "  File \"%s\", line %u, in %s\n", file->name, line,
             export->entries->signature->name);
    return throw_with(fault, message, traceback);
}

static void *object_body(const TircValue *value)
{
    return (char *)value->as.handle + FFI_OBJECT_HEADER_BYTES;
}

/* Beyond i64, a Python integer can still be a u64, or stand for a float. */
static Fault take_big_integer(const TircValue *given, Kind kind, TircValue *value, TircError *error)
{
    Bytes content = FIND(TVMFFIBigIntGetContentByteArray)(given);
    const uint64_t *words = content.data;
    size_t count = content.size / sizeof *words;
    if (kind_is(kind, CLASS_FLOAT)) {
        long double sum = (int64_t)words[count - 1];
        for (size_t i = count - 1; i-- > 0;)
            sum = sum * 0x1p64L + words[i];
        *value = (TircValue){TIRC_FLOAT, .as.real = (double)sum};
        return FAULT_NONE;
    }
    *value = (TircValue){TIRC_INT, .as.integer = (int64_t)words[0]};
    if (kind == KIND_U64 && count == 2 && words[1] == 0)
        return FAULT_NONE;
    error_printf(error, "expected %s, got an integer beyond its range", kind_name(kind));
    return FAULT_VALUE;
}

/* As in Python, a bool is a number, and 0 and 1 are bools. Other faults are signature_bind's. */
static Fault take(const TircValue *given, const Parameter *parameter, TircValue *value,
                  TircError *error)
{
    Kind kind = parameter->passing == PASS_VALUE ? parameter->kind : KIND_VOID;
    *value = *given;
    if (given->tag == FFI_TENSOR) {
        *value = (TircValue){TIRC_TENSOR, .as.tensor = object_body(given)};
    } else if (given->tag == FFI_STRING || given->tag == FFI_BYTES) {
        *value = (TircValue){TIRC_STRING, .as.string = ((Bytes *)object_body(given))->data};
    } else if (given->tag == FFI_SHORT_STRING || given->tag == FFI_SHORT_BYTES) {
        *value = (TircValue){TIRC_STRING, .as.string = (const char *)&given->as};
    } else if (given->tag == FFI_BYTES_POINTER) {
        *value = (TircValue){TIRC_STRING, .as.string = ((Bytes *)given->as.handle)->data};
    } else if (given->tag == TIRC_BOOL && kind_is(kind, CLASS_NUMBER)) {
        value->tag = TIRC_INT;
    } else if (given->tag == TIRC_INT && kind == KIND_BOOL && (uint64_t)given->as.integer <= 1) {
        value->tag = TIRC_BOOL;
    } else if (given->tag == FFI_BIG_INTEGER && kind_is(kind, CLASS_NUMBER)) {
        return take_big_integer(given, kind, value, error);
    } else if (given->tag == TIRC_INT && kind == KIND_U64 && given->as.integer < 0 &&
               FIND(TVMFFIBigIntFromByteArray)) {
        error_printf(error, "expected u64, got %" PRId64, given->as.integer);
        return FAULT_VALUE;
    } else if (given->tag > TIRC_HANDLE && given->tag != TIRC_TENSOR && given->tag != TIRC_STRING &&
               FIND(TVMFFIGetTypeInfo)) {
        Bytes key = FIND(TVMFFIGetTypeInfo)(given->tag)->key;
        error_printf(error, "expected %s%s, got %.*s", kind == KIND_VOID ? "a tensor of " : "",
                     kind_name(parameter->kind), (int)key.size, (const char *)key.data);
        return FAULT_TYPE;
    }
    return FAULT_NONE;
}

static void release(TircValue *value)
{
    if (value->tag < FFI_FIRST_OBJECT)
        return;
    FIND(TVMFFIObjectDecRef)(value->as.handle);
    value->as.handle = NULL;
}

static void free_managed(DLManagedTensor *managed)
{
    free(managed);
}

/* A bare DLTensor would crash a Python function that hands it to NumPy. */
static int box_tensor(const DLTensor *tensor, TircValue *boxed)
{
    size_t rank = (size_t)tensor->ndim;
    DLManagedTensor *managed = malloc(sizeof *managed + 2 * rank * sizeof(int64_t));
    if (!managed)
        return throw_as(FAULT_MEMORY, "out of memory");
    *managed = (DLManagedTensor){*tensor, NULL, free_managed};
    int64_t *extents = managed->dl_tensor.shape = (int64_t *)(managed + 1);
    managed->dl_tensor.strides = extents + rank;
    for (int32_t d = 0; d < tensor->ndim; d++) {
        extents[d] = tensor->shape[d];
        extents[rank + d] = tensor_stride(tensor, d);
    }
    int status = FIND(TVMFFITensorFromDLPack)(managed, 0, 0, &boxed->as.handle);
    if (status == 0)
        boxed->tag = FFI_TENSOR;
    else
        free(managed);
    return status;
}

static int call_boxed(void *function, const TircValue *args, int32_t count, TircValue *result)
{
    TircValue *boxed = calloc((size_t)count + 1, sizeof *boxed);
    if (!boxed)
        return throw_as(FAULT_MEMORY, "out of memory");
    int status = 0;
    for (int32_t i = 0; i < count && status == 0; i++)
        if (args[i].tag == TIRC_TENSOR && args[i].as.tensor)
            status = box_tensor(args[i].as.tensor, &boxed[i]);
        else
            boxed[i] = args[i];
    if (status == 0)
        status = FIND(TVMFFIFunctionCall)(function, boxed, count, result);
    for (int32_t i = 0; i < count; i++)
        if (args[i].tag == TIRC_TENSOR)
            release(&boxed[i]);
    free(boxed);
    return status;
}

/* call_packed reaches TVM-FFI's global functions. `raised` says that one left an exception. */
static int call_global(void *raised, const char *name, const TircValue *args, int32_t count,
                       TircValue *result, TircError *error)
{
    TVMFFIFunctionGetGlobal *get_global = FIND(TVMFFIFunctionGetGlobal);
    void *function = NULL;
    if (!get_global || get_global(&(Bytes){name, strlen(name)}, &function) != 0 || !function)
        return error_printf(error, "TVM-FFI has no global function '%s'", name);
    int status = call_boxed(function, args, count, result);
    FIND(TVMFFIObjectDecRef)(function);
    release(result);
    *(bool *)raised = status != 0;
    return status == 0 ? 0 : error_printf(error, "packed function '%s' failed", name);
}

/* TVM-FFI makes this the current stream of the framework whose tensors are passed. Every call asks,
 * and dlsym costs as much as a launch. */
static void *find_stream(int32_t device_type, int32_t device_id)
{
    static _Atomic(TVMFFIEnvGetStream *) get_stream;
    if (!get_stream)
        get_stream = FIND(TVMFFIEnvGetStream);
    return get_stream ? get_stream(device_type, device_id) : NULL;
}

static int give(Fault fault, const TircError *error, TircValue *result, const NativeExport *export)
{
    if (fault)
        return throw_at(fault, error, export);
    if (export->entries->signature->result_kind != KIND_U64 || result->as.integer >= 0)
        return 0;
    TVMFFIBigIntFromByteArray *make = FIND(TVMFFIBigIntFromByteArray);
    int64_t words[] = {result->as.integer, 0};
    return make ? make(&(Bytes){words, sizeof words}, result) : 0;
}

int tirc_native_ffi_bound(Scalar *slots, TircValue *result, const NativeExport *export)
{
    TircError error;
    const NativeVersion *version = module_choose(export->module, &error);
    if (!version)
        return throw_as(FAULT_OTHER, error.message);
    bool raised = false;
    TircHost host = {.any_packed = call_global, .any_context = &raised};
    const NativeEntry *entry = &export->entries[version - export->module->versions];
    Fault fault = native_enter(&host, slots, result, &error, entry);
    return raised ? -1 : give(fault, &error, result, export);
}

int tirc_native_ffi(void *self, const TircValue *args, int32_t count, TircValue *result,
                    const NativeExport *export)
{
    (void)self;
    const Signature *signature = export->entries->signature;
    TircValue values[MAX_PARAMETERS];
    TircError error;
    for (int32_t i = 0; i < count && (uint32_t)count == signature->parameter_count; i++) {
        Fault fault = take(&args[i], &signature->parameters[i], &values[i], &error);
        if (fault) {
            signature_blame(signature, (uint32_t)i, &error);
            return throw_at(fault, &error, export);
        }
    }
    bool raised = false;
    TircHost host = {.any_packed = call_global,
                     .any_context = &raised,
                     .opens_device = true,
                     .find_stream = find_stream};
    Fault fault = export_run(&host, values, count, result, &error, export);
    return raised ? -1 : give(fault, &error, result, export);
}

int tirc_native_ffi_set_threads(void *self, const TircValue *args, int32_t count, TircValue *result,
                                const NativeModule *module)
{
    (void)self, (void)result;
    if (count != 1 || args->tag != TIRC_INT)
        return throw_as(FAULT_TYPE, "tirc_set_threads takes one integer");
    if (args->as.integer < 0 || args->as.integer > UINT_MAX)
        return throw_as(FAULT_VALUE, "tirc_set_threads takes a count, or 0 for one on each CPU");
    module_choose(module, &(TircError){0}); /* or the first call would suggest its own count */
    pool_set_threads((unsigned)args->as.integer);
    return 0;
}

int tirc_native_ffi_cpu(void *self, const TircValue *args, int32_t count, TircValue *result,
                        const NativeModule *module)
{
    (void)self, (void)args;
    if (count != 0)
        return throw_as(FAULT_TYPE, "tirc_cpu takes no arguments");
    TircError error;
    const NativeVersion *version = module_choose(module, &error);
    if (!version)
        return throw_as(FAULT_OTHER, error.message);
    TVMFFIStringFromByteArray *make = FIND(TVMFFIStringFromByteArray);
    *result = (TircValue){TIRC_STRING, .as.string = version->cpu};
    return make ? make(&(Bytes){version->cpu, strlen(version->cpu)}, result) : 0;
}
