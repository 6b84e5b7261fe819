#include "runtime/export.h"

#include "runtime/cpu.h"
#include "runtime/host.h"
#include "runtime/pool.h"
#include "runtime/value.h"

#include <string.h>

static void explain_refusal(const NativeModule *module, TircError *error)
{
    error_printf(error, "this CPU cannot run the code, so compile it with another --mcpu");
    for (uint32_t i = 0; i < module->version_count; i++) {
        const NativeVersion *version = &module->versions[i];
        error_printf(error, "%s; the version for %s needs %s", error->message, version->cpu,
                     cpu_lacks(version->needs));
    }
    error->line = error->column = 0;
}

/* Threads that race here all come to the same choice. */
const NativeVersion *module_choose(const NativeModule *module, TircError *error)
{
    const NativeVersion *chosen = *module->chosen;
    for (uint32_t i = 0; !chosen && i < module->version_count; i++)
        if (!cpu_lacks(module->versions[i].needs)) {
            pool_suggest_threads(module->threads);
            *module->chosen = chosen = &module->versions[i];
        }
    if (!chosen)
        explain_refusal(module, error);
    return chosen;
}

const NativeFile *module_file_at(const NativeModule *module, uint32_t line)
{
    const NativeFile *file = module->files;
    while (file + 1 < module->files + module->file_count && line > file[1].line_base)
        file++;
    return file;
}

Fault export_run(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error, const NativeExport *export)
{
    const NativeModule *module = export->module;
    const NativeVersion *version = module_choose(module, error);
    if (!version)
        return FAULT_OTHER;
    const NativeEntry *entry = &export->entries[version - module->versions];
    if (module->device_code)
        return module->run_on_device(host, args, count, result, error, entry, module->device_code);
    return native_run(host, args, count, result, error, entry);
}

int tirc_native_export(const TircHost *host, const TircValue *args, int32_t count,
                       TircValue *result, TircError *error, const NativeExport *export)
{
    if (!export_run(host, args, count, result, error, export))
        return 0;
    const NativeModule *module = export->module;
    const NativeFile *file = module->file_count > 1 ? module_file_at(module, error->line) : NULL;
    if (file && file != module->files)
        error_name_file(error, file->name, file->line_base);
    return -1;
}

typedef struct View {
    DLTensor tensor;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
} View;

/* A formula that fails here fails again in signature_bind, which words the error. */
static DLTensor *view_of(const Parameter *parameter, Scalar data, const Scalar *slots, View *view)
{
    *view = (View){.tensor = {scalar_to_address(data),
                              {kDLCPU, 0},
                              parameter->rank,
                              dtype_of_kind(parameter->kind),
                              view->shape,
                              parameter->strides ? view->strides : NULL,
                              0}};
    TircError ignored;
    for (unsigned d = 0; d < parameter->rank; d++) {
        formula_evaluate(&parameter->shape[d], slots, &view->shape[d], &ignored);
        if (parameter->strides)
            formula_evaluate(&parameter->strides[d], slots, &view->strides[d], &ignored);
    }
    return &view->tensor;
}

int tirc_native_typed(Scalar *slots, void *result, TircError *error, const NativeExport *export)
{
    const Signature *signature = export->entries->signature;
    const Parameter *parameters = signature->parameters;
    uint32_t count = signature->parameter_count;
    TircValue args[count + 1];
    View views[count + 1];
    for (uint32_t i = 0; i < count; i++)
        if (parameters[i].passing == PASS_VALUE) {
            args[i] = value_from_scalar(kind_in_c(parameters[i].kind), slots[i]);
            value_to_scalar(&args[i], parameters[i].kind, &slots[i]);
        }
    for (uint32_t i = 0; i < count; i++)
        if (parameters[i].passing != PASS_VALUE)
            args[i] = (TircValue){TIRC_TENSOR,
                                  .as.tensor = view_of(&parameters[i], slots[i], slots, &views[i])};

    static const TircHost host = {.opens_device = true};
    TircValue value;
    TircError ignored;
    if (tirc_native_export(&host, args, (int32_t)count, &value, error ? error : &ignored, export) !=
        0)
        return -1;
    Kind kind = kind_in_c(signature->result_kind);
    Scalar bits;
    if (result && value_to_scalar(&value, kind, &bits))
        memcpy(result, &bits, kind_bytes(kind)); /* every target is little-endian */
    return 0;
}
