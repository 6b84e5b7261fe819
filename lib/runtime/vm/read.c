/* Decodes a .svm file. Every count is held to the bytes that are left, so what a file can make
 * this allocate is in proportion to its size. */
#include "runtime/vm/format.h"
#include "runtime/vm/vm.h"
#include "scalar/field.h"
#include "support/map.h"

#include <inttypes.h>
#include <string.h>

enum {
    MIN_INSTRUCTION_BYTES = 4,
    MIN_SIGNATURE_BYTES = 7
};

typedef struct Reader {
    Loader *loader;
    const uint8_t *next, *end;
    Map names;
} Reader;

static uint64_t read_number(Reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        if (reader->next == reader->end)
            loader_refuse(reader->loader, "a section ends too early");
        uint8_t byte = *reader->next++;
        if (shift == 63 && byte > 1)
            loader_refuse(reader->loader, "a number has more than 64 bits");
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
}

static uint32_t read_below(Reader *reader, uint64_t limit, const char *what)
{
    uint64_t number = read_number(reader);
    if (number >= limit)
        loader_refuse(reader->loader, "%s %" PRIu64 " is out of range", what, number);
    return (uint32_t)number;
}

static uint32_t read_count(Reader *reader, size_t least_bytes_each)
{
    uint64_t count = read_number(reader);
    if (count > (size_t)(reader->end - reader->next) / least_bytes_each)
        loader_refuse(reader->loader, "a count of %" PRIu64 " runs past the end", count);
    return (uint32_t)count;
}

static const char *read_string(Reader *reader)
{
    const SvmImage *image = &reader->loader->image;
    return image->strings[read_below(reader, image->string_count, "string")];
}

static VmType read_type(Reader *reader)
{
    Kind kind = read_below(reader, KIND_COUNT, "kind");
    unsigned lanes = 1U << read_below(reader, __builtin_ctz(MAX_LANES) + 1, "logarithm of lanes");
    if (lanes > 1 && !kind_is(kind, CLASS_NUMBER | CLASS_BOOL))
        loader_refuse(reader->loader, "there are no vectors of %s", kind_name(kind));
    return vm_type(kind, lanes);
}

static const Formula *read_formulas(Reader *reader, unsigned count)
{
    Formula *formulas = ARENA_NEW(reader->loader->lasting, Formula, count);
    for (Formula *formula = formulas; formula < formulas + count; formula++) {
        formula->text = read_string(reader);
        formula->count = read_count(reader, 3);
        FormulaStep *steps = ARENA_NEW(reader->loader->lasting, FormulaStep, formula->count);
        for (FormulaStep *step = steps; step < steps + formula->count; step++) {
            step->step = read_below(reader, UINT8_MAX, "formula step");
            step->kind = read_below(reader, KIND_COUNT, "kind");
            step->value = read_number(reader);
        }
        formula->steps = steps;
    }
    return formulas;
}

static Parameter read_parameter(Reader *reader)
{
    Parameter parameter = {.name = read_string(reader)};
    VmType type = read_type(reader);
    parameter.kind = type.kind;
    parameter.lanes = type.lanes;
    parameter.passing = read_below(reader, PASS_INOUT + 1, "way of passing");
    if (parameter.passing == PASS_VALUE)
        return parameter;
    parameter.rank = read_below(reader, MAX_RANK + 1, "rank");
    parameter.shape = read_formulas(reader, parameter.rank);
    if (read_below(reader, 2, "flag"))
        parameter.strides = read_formulas(reader, parameter.rank);
    return parameter;
}

static Signature read_signature(Reader *reader)
{
    Loader *loader = reader->loader;
    Signature signature = {.name = read_string(reader)};
    signature.line = read_below(reader, UINT32_MAX, "line");
    signature.column = read_below(reader, UINT32_MAX, "column");
    VmType result = read_type(reader);
    signature.result_kind = result.kind;
    signature.result_lanes = result.lanes;

    signature.parameter_count = read_count(reader, 4);
    Parameter *parameters = ARENA_NEW(loader->lasting, Parameter, signature.parameter_count);
    for (uint32_t i = 0; i < signature.parameter_count; i++)
        parameters[i] = read_parameter(reader);
    signature.parameters = parameters;

    signature.size_count = read_count(reader, 1);
    const char **sizes = ARENA_NEW(loader->lasting, const char *, signature.size_count);
    for (uint32_t i = 0; i < signature.size_count; i++)
        sizes[i] = read_string(reader);
    signature.sizes = sizes;

    if (!signature_is_valid(&signature))
        loader_refuse(loader, "the signature of '@%s' is malformed", signature.name);
    if (map_get_name(&reader->names, signature.name))
        loader_refuse(loader, "two functions are named '@%s'", signature.name);
    map_put_name(loader->scratch, &reader->names, signature.name, signature.name);
    return signature;
}

static uint64_t read_immediate(Reader *reader, char letter, uint32_t position, uint32_t count)
{
    const SvmImage *image = &reader->loader->image;
    switch (letter) {
    case 'k':
        return read_number(reader);
    case 's':
        return read_below(reader, image->string_count, "string");
    case 'm':
        return read_below(reader, 2, "flag");
    case 'o':
        return read_below(reader, SCALAR_OP_COUNT, "operation");
    case 'K':
        return read_below(reader, KIND_COUNT, "kind");
    case 'f':
        return read_below(reader, image->function_count, "function");
    case 'e':
        return read_below(reader, image->extern_count, "extern");
    case 'F':
        return read_below(reader, FIELD_COUNT, "field");
    case 'R':
        return read_below(reader, RECORD_COUNT, "record");
    case 'j': {
        uint64_t zigzag = read_number(reader);
        uint64_t target = position + (zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
        if (target >= count)
            loader_refuse(reader->loader, "a jump leaves its function");
        return target;
    }
    default:
        return read_below(reader, UINT32_MAX, "immediate");
    }
}

static Bytecode read_instruction(Reader *reader, uint32_t position, uint32_t count)
{
    Bytecode code = {.opcode = read_below(reader, BC_COUNT, "opcode")};
    code.type = read_type(reader);
    code.count = read_count(reader, 1);
    const OpcodeInfo *info = opcode_info(code.opcode);
    size_t fixed = strcspn(info->immediates, "*");
    if (code.count < fixed || (code.count > fixed && info->immediates[fixed] != '*'))
        loader_refuse(reader->loader, "'%s' cannot have %u immediates", info->spelling, code.count);
    code.immediates = ARENA_NEW(reader->loader->scratch, uint64_t, code.count);
    for (size_t i = 0; i < code.count; i++)
        code.immediates[i] =
            read_immediate(reader, info->immediates[i < fixed ? i : fixed], position, count);
    return code;
}

static void read_strings(Reader *reader, SvmImage *image)
{
    image->string_count = read_count(reader, 1);
    image->strings = ARENA_NEW(reader->loader->lasting, const char *, image->string_count);
    for (uint32_t i = 0; i < image->string_count; i++) {
        uint32_t length = read_count(reader, 1);
        if (memchr(reader->next, 0, length))
            loader_refuse(reader->loader, "a string holds a NUL");
        image->strings[i] =
            arena_string(reader->loader->lasting, (const char *)reader->next, length);
        reader->next += length;
    }
}

static void read_externs(Reader *reader, SvmImage *image)
{
    image->extern_count = read_count(reader, MIN_SIGNATURE_BYTES);
    image->externs = ARENA_NEW(reader->loader->lasting, Signature, image->extern_count);
    for (uint32_t i = 0; i < image->extern_count; i++)
        image->externs[i] = read_signature(reader);
}

static void read_functions(Reader *reader, SvmImage *image)
{
    image->function_count = read_count(reader, MIN_SIGNATURE_BYTES);
    image->functions = ARENA_NEW(reader->loader->scratch, SvmFunction, image->function_count);
    for (uint32_t i = 0; i < image->function_count; i++) {
        SvmFunction *function = &image->functions[i];
        function->signature = read_signature(reader);
        function->count = read_count(reader, MIN_INSTRUCTION_BYTES);
        Bytecode *code = ARENA_NEW(reader->loader->scratch, Bytecode, function->count);
        for (uint32_t at = 0; at < function->count; at++)
            code[at] = read_instruction(reader, at, function->count);
        function->code = code;
    }
}

static void read_device_code(Reader *reader, DeviceCode *code)
{
    code->kind = read_below(reader, DEVICE_KIND_COUNT, "kind of device");
    code->size = read_count(reader, 1);
    code->bytes = arena_copy(reader->loader->lasting, reader->next, code->size, 1);
    reader->next += code->size;
}

static void read_files(Reader *reader, Source *last)
{
    for (uint32_t left = read_count(reader, 2); left > 0; left--) {
        last = last->next = ARENA_NEW(reader->loader->lasting, Source, 1);
        last->name = read_string(reader);
        last->line_base = read_below(reader, UINT32_MAX, "line");
    }
}

static void read_section(Reader *reader, uint64_t section)
{
    SvmImage *image = &reader->loader->image;
    if (section == SECTION_STRINGS) {
        read_strings(reader, image);
    } else if (section == SECTION_EXTERNS) {
        read_externs(reader, image);
    } else if (section == SECTION_FUNCTIONS) {
        read_functions(reader, image);
    } else if (section == SECTION_MODULE) {
        image->source.name = read_string(reader);
        image->entry = read_below(reader, image->function_count, "entry");
    } else if (section == SECTION_DEVICE) {
        read_device_code(reader, &image->device_code);
    } else if (section == SECTION_FOR_CPU_DEVICE && image->device_code.kind != DEVICE_CPU) {
        image->for_cpu_device = reader->next;
        image->for_cpu_device_size = (size_t)(reader->end - reader->next);
        reader->next = reader->end;
    } else if (section == SECTION_FILES) {
        read_files(reader, &image->source);
    } else if (section >= SECTION_FIRST_OPTIONAL) {
        reader->next = reader->end;
    } else {
        loader_refuse(reader->loader, "section %" PRIu64 " is unknown", section);
    }
    if (reader->next != reader->end)
        loader_refuse(reader->loader, "section %" PRIu64 " has bytes left over", section);
}

bool vm_recognizes(const void *bytes, size_t size)
{
    return size >= strlen(SVM_MAGIC) && memcmp(bytes, SVM_MAGIC, strlen(SVM_MAGIC)) == 0;
}

static void check_header(Loader *loader, const uint8_t *bytes, size_t size)
{
    SvmHeader header;
    if (!vm_recognizes(bytes, size))
        loader_refuse(loader, "it does not start with the magic number of a .svm file");
    if (size < sizeof header)
        loader_refuse(loader, "the file is truncated");
    if (size > SVM_MAX_FILE_BYTES)
        loader_refuse(loader, "the file is over the limit of %d MiB", SVM_MAX_FILE_BYTES >> 20);
    memcpy(&header, bytes, sizeof header);
    if (header.version < 1 || header.version > SVM_VERSION)
        loader_refuse(loader, "the file has version %u, and this release reads up to version %d",
                      header.version, SVM_VERSION);
    if (header.checksum != svm_checksum(bytes + sizeof header, size - sizeof header))
        loader_refuse(loader, "the checksum is wrong, so the file is damaged or truncated");
}

void svm_read(Loader *loader, const void *bytes, size_t size)
{
    check_header(loader, bytes, size);
    const uint8_t *end = (const uint8_t *)bytes + size;
    Reader reader = {loader, (const uint8_t *)bytes + sizeof(SvmHeader), end, {0}};
    for (uint64_t previous = 0; reader.next < end; reader.end = end) {
        uint64_t section = read_number(&reader);
        if (section <= previous)
            loader_refuse(loader, "section %" PRIu64 " is out of order", section);
        previous = section;
        uint32_t length = read_count(&reader, 1);
        reader.end = reader.next + length;
        read_section(&reader, section);
    }
    if (!loader->image.source.name)
        loader_refuse(loader, "the file names no entry");
}
