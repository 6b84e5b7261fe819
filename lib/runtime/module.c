/* The public face of the VM. */
#include "runtime/error.h"
#include "runtime/value.h"
#include "runtime/vm/format.h"
#include "runtime/vm/vm.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct TircModule {
    VmModule *bytecode;
    Arena arena;
    TircSignature *signatures;
};

static TircType public_type(Kind kind, uint16_t lanes)
{
    TircType type = {kind_name(kind), dtype_of_kind(kind)};
    type.dtype.lanes = lanes;
    return type;
}

static const char *const *formula_texts(Arena *arena, const Formula *formulas, unsigned count)
{
    if (!formulas)
        return NULL;
    const char **texts = ARENA_NEW(arena, const char *, count);
    for (unsigned i = 0; i < count; i++)
        texts[i] = formulas[i].text;
    return texts;
}

static TircSignature public_signature(Arena *arena, const Signature *signature)
{
    static const TircPassing passings[] = {[PASS_VALUE] = TIRC_BY_VALUE,
                                           [PASS_IN] = TIRC_IN,
                                           [PASS_OUT] = TIRC_OUT,
                                           [PASS_INOUT] = TIRC_INOUT};
    TircParameter *parameters = ARENA_NEW(arena, TircParameter, signature->parameter_count);
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        parameters[i] = (TircParameter){parameter->name,
                                        public_type(parameter->kind, parameter->lanes),
                                        passings[parameter->passing],
                                        parameter->rank,
                                        formula_texts(arena, parameter->shape, parameter->rank),
                                        formula_texts(arena, parameter->strides, parameter->rank)};
    }
    return (TircSignature){signature->name, parameters, (int32_t)signature->parameter_count,
                           public_type(signature->result_kind, signature->result_lanes)};
}

static void describe_functions(void *context)
{
    TircModule *module = context;
    uint32_t count = vm_function_count(module->bytecode);
    module->signatures = ARENA_NEW(&module->arena, TircSignature, count);
    for (uint32_t i = 0; i < count; i++)
        module->signatures[i] = public_signature(&module->arena, vm_signature(module->bytecode, i));
}

TircModule *tirc_module_load(const void *bytes, size_t size, TircError *error)
{
    TircModule *module = calloc(1, sizeof *module);
    if (module)
        module->bytecode = vm_load(bytes, size, error);
    if (module && module->bytecode && arena_protect(&module->arena, describe_functions, module))
        return module;
    if (!module || module->bytecode)
        *error = (TircError){.message = "out of memory"};
    tirc_module_free(module);
    return NULL;
}

/* It may be a pipe, so its size is known only at its end. Leaves errno set if it gives NULL. */
static char *read_all(FILE *file, size_t *size)
{
    char *bytes = NULL;
    for (size_t room = BUFSIZ; !feof(file) && *size <= SVM_MAX_FILE_BYTES; room *= 2) {
        char *larger = realloc(bytes, room);
        if (larger) {
            bytes = larger;
            *size += fread(bytes + *size, 1, room - *size, file);
        }
        if (!larger || ferror(file)) {
            free(bytes);
            return NULL;
        }
    }
    return bytes;
}

TircModule *tirc_module_load_file(const char *path, TircError *error)
{
    FILE *file = fopen(path, "rbe");
    size_t size = 0;
    char *bytes = file ? read_all(file, &size) : NULL;
    TircModule *module = bytes ? tirc_module_load(bytes, size, error) : NULL;
    if (!bytes) {
        error->line = error->column = 0;
        error_printf(error, "cannot read '%s': %s", path, strerror(errno));
    }
    if (file)
        fclose(file);
    free(bytes);
    return module;
}

void tirc_module_free(TircModule *module)
{
    if (module) {
        vm_unload(module->bytecode);
        arena_release(&module->arena);
    }
    free(module);
}

const char *tirc_module_source_name(const TircModule *module)
{
    return vm_source(module->bytecode)->name;
}

int32_t tirc_module_count(const TircModule *module)
{
    return (int32_t)vm_function_count(module->bytecode);
}

int32_t tirc_module_entry(const TircModule *module)
{
    return (int32_t)vm_entry(module->bytecode);
}

int32_t tirc_module_find(const TircModule *module, const char *name)
{
    for (int32_t i = 0; i < tirc_module_count(module); i++)
        if (strcmp(module->signatures[i].name, name) == 0)
            return i;
    return -1;
}

const TircSignature *tirc_module_signature(const TircModule *module, int32_t function)
{
    bool exists = function >= 0 && function < tirc_module_count(module);
    return exists ? &module->signatures[function] : NULL;
}

int tirc_module_call(const TircModule *module, int32_t function, const TircHost *host,
                     const TircValue *args, int32_t count, TircValue *result, TircError *error)
{
    int status = vm_call(module->bytecode, (uint32_t)function, host, args, count, result, error);
    if (status == 0)
        return 0;
    const Source *first = vm_source(module->bytecode), *file = source_at(first, error->line);
    if (file != first)
        error_name_file(error, file->name, file->line_base);
    return status;
}
