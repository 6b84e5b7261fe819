#include "backend/stackvm/writer.h"

#include "backend/stackvm/stackvm.h"

#include <string.h>

uint64_t svm_intern(SvmWriter *writer, const char *string)
{
    const size_t *number = map_get_name(&writer->string_numbers, string);
    if (!number) {
        number = arena_copy(writer->arena, &writer->strings.count, 1, sizeof *number);
        map_put_name(writer->arena, &writer->string_numbers, string, number);
        VEC_PUSH(writer->arena, &writer->strings, string);
    }
    return *number;
}

static void put(Text *out, uint64_t number)
{
    uint8_t bytes[10];
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (uint8_t)(number | 0x80);
    bytes[length++] = (uint8_t)number;
    text_append(out, bytes, length);
}

static void put_bytes(Text *out, const char *bytes, size_t length)
{
    put(out, length);
    text_append(out, bytes, length);
}

static void put_type(Text *out, Kind kind, unsigned lanes)
{
    put(out, kind);
    put(out, (uint64_t)__builtin_ctz(lanes));
}

static void put_formulas(SvmWriter *writer, Text *out, const Formula *formulas, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        put(out, svm_intern(writer, formulas[i].text));
        put(out, formulas[i].count);
        for (uint32_t at = 0; at < formulas[i].count; at++) {
            put(out, formulas[i].steps[at].step);
            put(out, formulas[i].steps[at].kind);
            put(out, formulas[i].steps[at].value);
        }
    }
}

static void put_parameter(SvmWriter *writer, Text *out, const Parameter *parameter)
{
    put(out, svm_intern(writer, parameter->name));
    put_type(out, parameter->kind, parameter->lanes);
    put(out, parameter->passing);
    if (parameter->passing == PASS_VALUE)
        return;
    put(out, parameter->rank);
    put_formulas(writer, out, parameter->shape, parameter->rank);
    put(out, parameter->strides != NULL);
    if (parameter->strides)
        put_formulas(writer, out, parameter->strides, parameter->rank);
}

static void put_signature(SvmWriter *writer, Text *out, const Signature *signature)
{
    put(out, svm_intern(writer, signature->name));
    put(out, signature->line);
    put(out, signature->column);
    put_type(out, signature->result_kind, signature->result_lanes);
    put(out, signature->parameter_count);
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        put_parameter(writer, out, &signature->parameters[i]);
    put(out, signature->size_count);
    for (uint32_t i = 0; i < signature->size_count; i++)
        put(out, svm_intern(writer, signature->sizes[i]));
}

static void put_code(Text *out, const SvmFunction *function)
{
    put(out, function->count);
    for (uint32_t at = 0; at < function->count; at++) {
        const Bytecode *code = &function->code[at];
        put(out, code->opcode);
        put_type(out, code->type.kind, code->type.lanes);
        put(out, code->count);
        for (uint32_t i = 0; i < code->count; i++) {
            uint64_t immediate = code->immediates[i];
            if (i == 0 && bytecode_jumps(code))
                immediate = immediate >= at ? 2 * (immediate - at) : 2 * (at - immediate) - 1;
            put(out, immediate);
        }
    }
}

static Text list_included(SvmWriter *writer)
{
    Text list = {.arena = writer->arena};
    size_t count = 0;
    for (const Source *file = writer->included; file; file = file->next)
        count++;
    put(&list, count);
    for (const Source *file = writer->included; file; file = file->next) {
        put(&list, svm_intern(writer, file->name));
        put(&list, file->line_base);
    }
    return list;
}

void svm_write(SvmWriter *writer, const char *source_name, uint32_t entry, Text *out)
{
    Text sections[SECTION_DEVICE + 1];
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i] = (Text){.arena = writer->arena};

    put(&sections[SECTION_EXTERNS], writer->externs.count);
    VEC_EACH(signature, &writer->externs)
        put_signature(writer, &sections[SECTION_EXTERNS], signature);
    put(&sections[SECTION_FUNCTIONS], writer->functions.count);
    VEC_EACH(function, &writer->functions) {
        put_signature(writer, &sections[SECTION_FUNCTIONS], &function->signature);
        put_code(&sections[SECTION_FUNCTIONS], function);
    }
    put(&sections[SECTION_MODULE], svm_intern(writer, source_name));
    put(&sections[SECTION_MODULE], entry);
    const DeviceCode *code = &writer->device_code;
    put(&sections[SECTION_DEVICE], code->kind);
    put_bytes(&sections[SECTION_DEVICE], code->bytes, code->size);
    Text included = list_included(writer);
    put(&sections[SECTION_STRINGS], writer->strings.count);
    VEC_EACH(string, &writer->strings)
        put_bytes(&sections[SECTION_STRINGS], *string, strlen(*string));

    Text body = {.arena = writer->arena};
    size_t last = code->kind == DEVICE_CPU ? SECTION_MODULE : SECTION_DEVICE;
    for (size_t section = SECTION_STRINGS; section <= last; section++) {
        put(&body, section);
        put_bytes(&body, sections[section].bytes, sections[section].length);
    }
    if (writer->included) {
        put(&body, SECTION_FILES);
        put_bytes(&body, included.bytes, included.length);
    }
    SvmHeader header = {SVM_MAGIC, SVM_VERSION, svm_checksum(body.bytes, body.length)};
    text_append(out, &header, sizeof header);
    text_append(out, body.bytes, body.length);
}

void stackvm_add_for_cpu_device(Text *file, const Text *twin)
{
    if (text_equal(file, twin) ||
        file->length + twin->length >= SVM_MAX_FILE_BYTES - sizeof(SvmHeader))
        return;
    put(file, SECTION_FOR_CPU_DEVICE);
    put_bytes(file, twin->bytes, twin->length);
    uint32_t checksum =
        svm_checksum(file->bytes + sizeof(SvmHeader), file->length - sizeof(SvmHeader));
    memcpy(file->bytes + offsetof(SvmHeader, checksum), &checksum, sizeof checksum);
}
