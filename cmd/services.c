#include "services.h"

#include "array.h"
#include "console.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/value.h"
#include "scalar/literal.h"

#include <dlfcn.h>
#include <ffi.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An extern, ready to call. */
typedef struct Foreign {
    struct Foreign *older;
    const Signature *signature;
    void *address;
    ffi_cif call;
    ffi_type *types[];
} Foreign;

struct Services {
    TircHost *host;
    VEC(void *) libraries;
    Foreign *foreigns;
    bool trusted;
    bool prints;
};

typedef struct Printing {
    Arena arena;
    const TircValue *args;
    int32_t count;
} Printing;

void *services_find(void *context, const char *name)
{
    Services *services = context;
    VEC_EACH(library, &services->libraries) {
        void *address = dlsym(*library, name);
        if (address)
            return address;
    }
    return NULL;
}

/* These take no pointer, so even a false declaration of one can reach no memory. */
static bool is_scalar_math(const Signature *signature)
{
    static const char names[] =
        " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 "
        "exp2"
        " expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb j0 j1 jn ldexp lgamma llrint llround"
        " log log10 log1p log2 logb lrint lround nearbyint nextafter pow remainder rint round"
        " roundeven scalbn sin sinh sqrt tan tanh tgamma trunc y0 y1 yn ";
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].passing != PASS_VALUE)
            return false;
    for (const char *name = names + 1; *name; name = strchr(name, ' ') + 1) {
        size_t length = strcspn(name, " ");
        if (strncmp(signature->name, name, length) == 0 &&
            (!signature->name[length] || strcmp(signature->name + length, "f") == 0))
            return true;
    }
    return false;
}

/* NULL for a type that libffi cannot pass. */
static ffi_type *foreign_type(Kind kind, unsigned lanes)
{
    static ffi_type *const types[KIND_COUNT] = {
        [KIND_VOID] = &ffi_type_void,    [KIND_BOOL] = &ffi_type_uint8,
        [KIND_I8] = &ffi_type_sint8,     [KIND_I16] = &ffi_type_sint16,
        [KIND_I32] = &ffi_type_sint32,   [KIND_I64] = &ffi_type_sint64,
        [KIND_U8] = &ffi_type_uint8,     [KIND_U16] = &ffi_type_uint16,
        [KIND_U32] = &ffi_type_uint32,   [KIND_U64] = &ffi_type_uint64,
        [KIND_F32] = &ffi_type_float,    [KIND_F64] = &ffi_type_double,
        [KIND_INDEX] = &ffi_type_sint64, [KIND_HANDLE] = &ffi_type_pointer};
    return lanes == 1 ? types[kind] : NULL;
}

static int prepare(Services *services, Foreign *foreign, TircError *error)
{
    const Signature *signature = foreign->signature;
    if (!services->trusted && !is_scalar_math(signature))
        return error_printf(error,
                            "extern '%s' is not one of libm's scalar functions; pass "
                            "--allow-raw if you trust this file",
                            signature->name);
    foreign->address = services_find(services, signature->name);
    if (!foreign->address)
        return error_printf(error, "cannot find extern '%s'; name its library with --link",
                            signature->name);
    ffi_type *result = foreign_type(signature->result_kind, signature->result_lanes);
    bool passable = result != NULL;
    uint32_t count = signature->parameter_count + signature->size_count;
    for (uint32_t i = 0; i < count; i++) {
        const Parameter *parameter =
            i < signature->parameter_count ? &signature->parameters[i] : NULL;
        foreign->types[i] = !parameter ? &ffi_type_sint64
                            : parameter->passing != PASS_VALUE
                                ? &ffi_type_pointer
                                : foreign_type(parameter->kind, parameter->lanes);
        passable &= foreign->types[i] != NULL;
    }
    if (passable &&
        ffi_prep_cif(&foreign->call, FFI_DEFAULT_ABI, count, result, foreign->types) == FFI_OK)
        return 0;
    return error_printf(error, "extern '%s' takes or gives a type that C does not have",
                        signature->name);
}

static Foreign *find_foreign(Services *services, const Signature *signature, TircError *error)
{
    for (Foreign *foreign = services->foreigns; foreign; foreign = foreign->older)
        if (foreign->signature == signature)
            return foreign;
    Foreign *foreign = malloc(sizeof(Foreign) + MAX_PARAMETERS * sizeof(ffi_type *));
    if (!foreign) {
        error_printf(error, "out of memory");
        return NULL;
    }
    *foreign = (Foreign){.older = services->foreigns, .signature = signature};
    if (prepare(services, foreign, error) == 0)
        return services->foreigns = foreign;
    free(foreign);
    return NULL;
}

/* A slot holds its value in its low bytes, which come first. */
static int call_extern(void *context, const Signature *signature, const Scalar *slots,
                       Scalar *result, TircError *error)
{
    Foreign *foreign = find_foreign(context, signature, error);
    if (!foreign)
        return -1;
    void *values[MAX_PARAMETERS];
    for (unsigned i = 0; i < foreign->call.nargs; i++)
        values[i] = (void *)&slots[i];
    uint64_t bits = 0;
    ffi_call(&foreign->call, FFI_FN(foreign->address), &bits, values);
    *result = scalar_from_bits(signature->result_kind, bits);
    return 0;
}

static void print_tensor(const DLTensor *tensor, Text *out)
{
    bool is_shown = tensor && tensor->device.device_type == kDLCPU && tensor->ndim >= 0 &&
                    tensor->ndim <= MAX_RANK && kind_of_dtype(tensor->dtype) != KIND_VOID;
    Array array = {0};
    if (is_shown) {
        array = (Array){kind_of_dtype(tensor->dtype), tensor->ndim,
                        .origin = scalar_to_address(tensor_origin(tensor))};
        for (int32_t d = 0; d < tensor->ndim; d++) {
            array.shape[d] = tensor->shape[d];
            array.strides[d] = tensor_stride(tensor, d);
            is_shown &= tensor->shape[d] >= 0;
        }
    }
    if (is_shown && array_measure(&array))
        array_print(&array, out);
    else
        text_add(out, "<tensor>");
}

static void print_value(const TircValue *value, Text *out)
{
    Scalar bits = (Scalar)value->as.integer;
    if (value->tag == TIRC_INT || value->tag == TIRC_BOOL) {
        text_add(out, literal_format(value->tag == TIRC_INT ? KIND_I64 : KIND_BOOL, bits).text);
    } else if (value->tag == TIRC_FLOAT) {
        /* It came as a double, but an f32's 0.1 should not read 0.10000000149011612. */
        Scalar narrow = scalar_cast(KIND_F32, KIND_F64, bits);
        bool is_f32 = scalar_cast(KIND_F64, KIND_F32, narrow) == bits;
        text_add(out, literal_format(is_f32 ? KIND_F32 : KIND_F64, is_f32 ? narrow : bits).text);
    } else if (value->tag == TIRC_STRING && value->as.string) {
        text_add(out, value->as.string);
    } else if (value->tag == TIRC_TENSOR) {
        print_tensor(value->as.tensor, out);
    } else {
        text_add(out, value->tag == TIRC_NONE ? "none" : bits ? "<handle>" : "null");
    }
}

static void print_line(void *context)
{
    Printing *printing = context;
    Text line = {.arena = &printing->arena};
    for (int32_t i = 0; i < printing->count; i++) {
        text_add(&line, i > 0 ? " " : "");
        print_value(&printing->args[i], &line);
    }
    output_printf("%s\n", text_string(&line));
}

static int print(void *context, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error)
{
    const Services *services = context;
    Printing printing = {.args = args, .count = count};
    bool printed = !services->prints || arena_protect(&printing.arena, print_line, &printing);
    arena_release(&printing.arena);
    result->tag = TIRC_NONE;
    return printed ? 0 : error_printf(error, "out of memory");
}

static void open_library(Arena *arena, Services *services, const char *name)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail("cannot open a library: %s", dlerror());
    VEC_PUSH(arena, &services->libraries, library);
}

Services *services_open(const Options *options, bool trusted)
{
    Arena *arena = options->arena;
    Services *services = ARENA_NEW(arena, Services, 1);
    *services =
        (Services){tirc_host_new(), .trusted = trusted, .prints = options->command == COMMAND_RUN};
    if (!services->host || tirc_host_register(services->host, "print", print, services) != 0)
        fail("out of memory");
    tirc_host_allow_raw(services->host, trusted);
    tirc_host_set_threads(services->host, options->compiler.threads);
    host_set_extern_caller(services->host, call_extern, services);
    VEC_EACH(name, &options->libraries) {
        /* dlopen does not look for a bare name in the current folder. */
        bool is_here = !strchr(*name, '/') && access(*name, F_OK) == 0;
        open_library(arena, services, is_here ? arena_printf(arena, "./%s", *name) : *name);
    }
    open_library(arena, services, LIBM_SO); /* a search of it goes on into libc */
    return services;
}

void services_close(Services *services)
{
    while (services->foreigns) {
        Foreign *older = services->foreigns->older;
        free(services->foreigns);
        services->foreigns = older;
    }
    tirc_host_free(services->host);
}

TircHost *services_host(const Services *services)
{
    return services->host;
}
