#include "backend/spirv/writer.h"

#include <string.h>

enum {
    USUAL_MINOR_VERSION = 2, /* OpenCL 2.2's, which has all that most kernels need */
    LONGEST_INSTRUCTION = 0xFFFF,
    LONGEST_NAME = 255
};

static void append(Text *text, Operands operands)
{
    if (operands.count > 0)
        text_append(text, operands.words, operands.count * sizeof(uint32_t));
}

Operands spv_join(SpirvWriter *writer, Operands first, Operands second)
{
    uint32_t *words = ARENA_NEW(writer->arena, uint32_t, first.count + second.count);
    for (size_t i = 0; i < first.count + second.count; i++)
        words[i] = i < first.count ? first.words[i] : second.words[i - first.count];
    return (Operands){first.count + second.count, words};
}

Operands spv_with_text(SpirvWriter *writer, Operands before, const char *text)
{
    size_t count = strlen(text) / sizeof(uint32_t) + 1;
    uint32_t *words = ARENA_NEW(writer->arena, uint32_t, count);
    memcpy(words, text, strlen(text) + 1);
    return spv_join(writer, before, (Operands){count, words});
}

void spv_put(SpirvWriter *writer, Part part, SpvOp op, Operands operands)
{
    if (operands.count >= LONGEST_INSTRUCTION)
        arena_fail(writer->arena, "a name is too long for SPIR-V");
    writer->parts[part].arena = writer->arena;
    append(&writer->parts[part],
           OPERANDS((uint32_t)(operands.count + 1) << SpvWordCountShift | op));
    append(&writer->parts[part], operands);
}

Id spv_define(SpirvWriter *writer, Part part, SpvOp op, Id type, Operands operands)
{
    Id id = spv_new_id(writer);
    spv_put(writer, part, op, spv_join(writer, type ? OPERANDS(type, id) : OPERANDS(id), operands));
    return id;
}

/* A key is its length and then its words. */
static bool same_key(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return a[0] == b[0] && memcmp(a + 1, b + 1, a[0] * sizeof *a) == 0;
}

/* What is kept for the instruction, which is 0 the first time. */
static Id *recall(SpirvWriter *writer, SpvOp op, Id type, Operands operands)
{
    Operands key = spv_join(writer, OPERANDS((uint32_t)operands.count + 2, op, type), operands);
    uint32_t hash = 0;
    for (size_t i = 0; i < key.count; i++)
        hash = hash_mix(hash, key.words[i]);
    Id *kept = map_get_hashed(&writer->known, key.words, hash, same_key);
    if (!kept) {
        kept = ARENA_NEW(writer->arena, Id, 1);
        map_put_hashed(writer->arena, &writer->known, key.words, hash, same_key, kept);
    }
    return kept;
}

Id spv_unique(SpirvWriter *writer, Part part, SpvOp op, Id type, Operands operands)
{
    Id *id = recall(writer, op, type, operands);
    if (!*id)
        *id = spv_define(writer, part, op, type, operands);
    return *id;
}

static void put_once(SpirvWriter *writer, Part part, SpvOp op, Operands operands)
{
    if ((*recall(writer, op, 0, operands))++ == 0)
        spv_put(writer, part, op, operands);
}

void spv_need(SpirvWriter *writer, SpvCapability capability)
{
    put_once(writer, PART_CAPABILITIES, SpvOpCapability, OPERANDS(capability));
}

void spv_need_extension(SpirvWriter *writer, const char *name)
{
    put_once(writer, PART_EXTENSIONS, SpvOpExtension, spv_with_text(writer, NO_OPERANDS, name));
}

void spv_name(SpirvWriter *writer, Id id, const char *name)
{
    if (strlen(name) <= LONGEST_NAME)
        spv_put(writer, PART_NAMES, SpvOpName, spv_with_text(writer, OPERANDS(id), name));
}

void spv_decorate(SpirvWriter *writer, Operands operands)
{
    put_once(writer, PART_DECORATIONS, SpvOpDecorate, operands);
}

void spv_end_function(SpirvWriter *writer)
{
    spv_put(writer, PART_BODY, SpvOpFunctionEnd, NO_OPERANDS);
    Text *body = &writer->parts[PART_BODY];
    text_append(&writer->parts[PART_FUNCTIONS], body->bytes, body->length);
    body->length = 0;
}

void spv_finish(SpirvWriter *writer, Text *out)
{
    unsigned minor = writer->minor_version ? writer->minor_version : USUAL_MINOR_VERSION;
    append(out, OPERANDS(SpvMagicNumber, 1 << 16 | minor << 8, 0, writer->last_id + 1, 0));
    for (Part part = 0; part < PART_BODY; part++)
        text_append(out, text_string(&writer->parts[part]), writer->parts[part].length);
}
