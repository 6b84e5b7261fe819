/* Prints a .svm file. It must be well formed, but need not pass the verifier. */
#include "backend/stackvm/stackvm.h"
#include "runtime/device/device.h"
#include "runtime/vm/format.h"
#include "scalar/field.h"
#include "scalar/literal.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct Listing {
    Loader loader;
    const void *bytes;
    size_t size;
    Text *out;
    VEC(const char *) slots; /* the names of those that are open */
} Listing;

/* A name from the file may hold anything, so one that is more than a word or a formula is quoted.
 */
static void print_name(Text *out, const char *prefix, const char *name)
{
    const char *rest = name;
    while (isprint((unsigned char)*rest) && *rest != '"')
        rest++;
    text_add(out, prefix);
    if (*rest)
        text_add_quoted(out, name);
    else
        text_add(out, name);
}

static void print_type(Text *out, const char *prefix, Kind kind, unsigned lanes)
{
    text_printf(out, "%s%s", prefix, type_name(type_of(kind, lanes)).text);
}

static void print_formulas(Text *out, const char *prefix, const Formula *formulas, unsigned count)
{
    text_add(out, prefix);
    for (unsigned i = 0; i < count; i++)
        print_name(out, i ? ", " : "", formulas[i].text);
    text_add(out, "]");
}

static void print_signature(Text *out, const char *prefix, const Signature *signature)
{
    static const char *const ways[] = {
        [PASS_VALUE] = ": ", [PASS_IN] = ": ", [PASS_OUT] = ": out ", [PASS_INOUT] = ": inout "};
    print_name(out, prefix, signature->name);
    text_add(out, "(");
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        print_name(out, i ? ", " : "", parameter->name);
        print_type(out, ways[parameter->passing], parameter->kind, parameter->lanes);
        if (parameter->passing != PASS_VALUE)
            print_formulas(out, "[", parameter->shape, parameter->rank);
        if (parameter->strides)
            print_formulas(out, " strides [", parameter->strides, parameter->rank);
    }
    for (uint32_t i = 0; i < signature->size_count; i++)
        print_name(out, i ? ", " : "; ", signature->sizes[i]);
    text_add(out, ")");
    if (signature->result_kind != KIND_VOID)
        print_type(out, " -> ", signature->result_kind, signature->result_lanes);
    text_add(out, "\n");
}

static void print_immediate(Listing *listing, const Bytecode *code, uint32_t at, char letter,
                            uint64_t value)
{
    const SvmImage *image = &listing->loader.image;
    Text *out = listing->out;
    Kind kind = code->type.kind;
    switch (letter) {
    case 'k':
        if (kind_is(kind, CLASS_NUMBER | CLASS_BOOL))
            text_printf(out, " %s", literal_format(kind, scalar_from_bits(kind, value)).text);
        else
            text_printf(out, " %" PRIu64, value);
        break;
    case 's':
        text_add(out, " ");
        text_add_quoted(out, image->strings[value]);
        break;
    case 'v':
        text_printf(out, " $%" PRIu64, value);
        if (value < listing->slots.count)
            print_name(out, ":", listing->slots.items[value]);
        break;
    case 'j':
        text_printf(out, " %+" PRId64 " (to %" PRIu64 ")", (int64_t)value - at, value);
        break;
    case 'm':
        text_add(out, value ? " masked" : "");
        break;
    case 'o':
        print_name(out, " ", value == SCALAR_NEG ? "neg" : scalar_op_info(value)->spelling);
        break;
    case 'K':
        print_name(out, " from ", kind_name(value));
        break;
    case 'f':
        print_name(out, " @", image->functions[value].signature.name);
        break;
    case 'e':
        print_name(out, " @", image->externs[value].name);
        break;
    case 'F':
        print_name(out, " ", field_name(value));
        break;
    case 'R':
        print_name(out, " ", record_name(value));
        break;
    default:
        text_printf(out, " %" PRIu64, value);
    }
}

static void print_packed_arguments(Listing *listing, const Bytecode *code)
{
    for (uint32_t i = 1; i + 1 < code->count; i += 2) {
        uint64_t form = code->immediates[i], detail = code->immediates[i + 1];
        if (form == PACKED_STRING && detail < listing->loader.image.string_count)
            print_immediate(listing, code, 0, 's', detail);
        else if (form == PACKED_VIEW)
            text_printf(listing->out, " view/%" PRIu64, detail);
        else
            text_add(listing->out, form == PACKED_VALUE ? " value" : " ?");
    }
}

static void print_instruction(Listing *listing, const Bytecode *code, uint32_t at)
{
    const OpcodeInfo *info = opcode_info(code->opcode);
    size_t fixed = strcspn(info->immediates, "*");
    text_printf(listing->out, "%6u  %s", at, info->spelling);
    if (code->type.kind != KIND_VOID)
        print_type(listing->out, ".", code->type.kind, code->type.lanes);
    for (size_t i = 0; i < (code->opcode == BC_CALL_PACKED ? fixed : code->count); i++)
        print_immediate(listing, code, at, info->immediates[i < fixed ? i : fixed],
                        code->immediates[i]);
    if (code->opcode == BC_CALL_PACKED)
        print_packed_arguments(listing, code);
    text_add(listing->out, "\n");
}

static void print_function(Listing *listing, const SvmFunction *function)
{
    const Signature *signature = &function->signature;
    Arena *arena = listing->loader.scratch;
    print_signature(listing->out, "\nfunc @", signature);
    listing->slots.count = 0;
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        VEC_PUSH(arena, &listing->slots, signature->parameters[i].name);
    for (uint32_t i = 0; i < signature->size_count; i++)
        VEC_PUSH(arena, &listing->slots, signature->sizes[i]);
    for (uint32_t at = 0; at < function->count; at++) {
        const Bytecode *code = &function->code[at];
        print_instruction(listing, code, at);
        if (code->opcode == BC_LET || code->opcode == BC_ALLOC)
            VEC_PUSH(arena, &listing->slots, listing->loader.image.strings[code->immediates[0]]);
        if (code->opcode == BC_END && code->immediates[0] <= listing->slots.count)
            listing->slots.count -= code->immediates[0];
    }
}

static void print_file(void *context)
{
    Listing *listing = context;
    const SvmImage *image = &listing->loader.image;
    svm_read(&listing->loader, listing->bytes, listing->size);
    text_add(listing->out, "source ");
    text_add_quoted(listing->out, image->source.name);
    print_name(listing->out, "\nentry @", image->functions[image->entry].signature.name);
    text_add(listing->out, "\n");
    if (image->device_code.kind != DEVICE_CPU)
        text_printf(listing->out, "device %s, %zu bytes\n",
                    device_driver(image->device_code.kind)->name, image->device_code.size);
    if (image->for_cpu_device)
        text_printf(listing->out, "for a CPU device, %zu bytes more\n", image->for_cpu_device_size);
    for (uint32_t i = 0; i < image->extern_count; i++)
        print_signature(listing->out, "extern func @", &image->externs[i]);
    for (uint32_t i = 0; i < image->function_count; i++)
        print_function(listing, &image->functions[i]);
}

bool stackvm_disassemble(const void *bytes, size_t size, Text *out, TircError *error)
{
    Listing listing = {{out->arena, out->arena, .error = error}, bytes, size, .out = out};
    return loader_run(&listing.loader, print_file, &listing);
}
