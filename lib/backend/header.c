#include "backend/header.h"

#include "backend/describe.h"
#include "runtime/export.h"

/* The guard lets it meet <tirc/runtime.h>, and other headers like itself. */
static const char opening[] =
    "// Written by tirc. Each function checks its arguments and returns 0, or else -1 after it\n"
    "// fills `error`. Both `result` and `error` may be NULL.\n"
    "#include <stdbool.h>\n"
    "#include <stdint.h>\n"
    "\n"
    "#ifndef TIRC_ERROR_DEFINED\n"
    "#define TIRC_ERROR_DEFINED\n"
    "typedef struct TircError {\n"
    "    uint32_t line; // in the source; 0 when the error has no place there\n"
    "    uint32_t column;\n"
    "    char message[504];\n"
    "} TircError;\n"
    "#endif\n"
    "\n"
    "#ifdef __cplusplus\n"
    "extern \"C\" {\n"
    "#endif\n";

static const char closing[] = "\n#ifdef __cplusplus\n}\n#endif\n";

_Static_assert(sizeof((TircError){0}.message) == 504, "the header repeats TircError");

/* Halves in memory are their bits. */
static const char *c_type(Arena *arena, Kind kind)
{
    if (kind == KIND_F32 || kind == KIND_F64)
        return kind == KIND_F32 ? "float" : "double";
    if (kind == KIND_BOOL || kind == KIND_HANDLE)
        return kind == KIND_BOOL ? "bool" : "void *";
    return arena_printf(arena, "%sint%u_t", kind_is(kind, CLASS_SIGNED) ? "" : "u",
                        kind_bits(kind));
}

static const char *pointer_to(Arena *arena, Kind kind, bool is_const)
{
    if (kind == KIND_HANDLE)
        return is_const ? "void *const *" : "void **";
    return arena_printf(arena, "%s%s *", is_const ? "const " : "", c_type(arena, kind));
}

/* A name goes in a comment, where it can be no keyword or macro of the program that includes it. */
static void begin_parameter(Text *out, const char *type, const char *name)
{
    text_printf(out, "    %-18s// %s", arena_printf(out->arena, "%s,", type), name);
}

static void print_formulas(Text *out, const char *before, const Formula *formulas, unsigned count)
{
    text_printf(out, "%s[", before);
    for (unsigned i = 0; i < count; i++)
        text_printf(out, "%s%s", i > 0 ? ", " : "", formulas[i].text);
    text_add(out, "]");
}

static void print_parameter(Text *out, const Parameter *parameter)
{
    static const char *const passings[] = {"", "", "out ", "inout "};
    bool is_buffer = parameter->passing != PASS_VALUE;
    begin_parameter(out,
                    is_buffer
                        ? pointer_to(out->arena, parameter->kind, parameter->passing == PASS_IN)
                        : c_type(out->arena, kind_in_c(parameter->kind)),
                    parameter->name);
    text_printf(out, ": %s%s", passings[parameter->passing], kind_name(parameter->kind));
    if (is_buffer)
        print_formulas(out, "", parameter->shape, parameter->rank);
    if (parameter->strides)
        print_formulas(out, " strides", parameter->strides, parameter->rank);
    text_add(out, "\n");
}

static void print_prototype(Text *out, const Signature *signature)
{
    Arena *arena = out->arena;
    text_printf(out, "\nint " TYPED_PREFIX "%s(\n", signature->name);
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        print_parameter(out, &signature->parameters[i]);
    for (uint32_t i = 0; i < signature->size_count; i++)
        begin_parameter(out, "int64_t", arena_printf(arena, "%s\n", signature->sizes[i]));
    if (signature->result_kind != KIND_VOID)
        begin_parameter(out, pointer_to(arena, kind_in_c(signature->result_kind), false),
                        "result\n");
    text_add(out, "    TircError *);     // error\n");
}

void print_header(const Module *module, Text *out)
{
    text_add(out, opening);
    VEC_EACH(function, &module->functions)
        if (is_exported(*function))
            print_prototype(out, describe_function(out->arena, *function));
    text_add(out, closing);
}
