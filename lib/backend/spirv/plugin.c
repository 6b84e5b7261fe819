/* Only this file may include libspirv.h, which defines a variable. */
#include "backend/spirv/plugin.h"

#include <spirv-tools/libspirv.h>
#include <spirv/unified1/spirv.h>
#include <stdio.h>
#include <string.h>

enum {
    LEAST_TEXT_WORD = 0x20202020
};

/* The rules follow the version in the module's own header, up to this one. */
static spv_context new_context(void)
{
    return spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
}

/* Frees the context and the diagnostic before the arena has a chance to unwind. */
static const char *finish(Arena *arena, spv_context context, spv_result_t result,
                          spv_diagnostic diagnostic)
{
    char message[1024];
    snprintf(message, sizeof message, "%s", diagnostic ? diagnostic->error : "no reason given");
    spvDiagnosticDestroy(diagnostic);
    spvContextDestroy(context);
    if (result == SPV_SUCCESS)
        return NULL;
    size_t length = strlen(message);
    while (length > 0 && strchr(" \n", message[length - 1]))
        length--;
    return arena_string(arena, message, length);
}

static spv_result_t mark_ids(void *context, const spv_parsed_instruction_t *instruction)
{
    uint8_t **roles = context;
    for (unsigned i = 0; i < instruction->num_operands; i++) {
        const spv_parsed_operand_t *operand = &instruction->operands[i];
        if (operand->type == SPV_OPERAND_TYPE_RESULT_ID)
            (*roles)[operand->offset] = WORD_RESULT;
        else if (operand->type == SPV_OPERAND_TYPE_ID ||
                 operand->type == SPV_OPERAND_TYPE_TYPE_ID ||
                 operand->type == SPV_OPERAND_TYPE_SCOPE_ID ||
                 operand->type == SPV_OPERAND_TYPE_MEMORY_SEMANTICS_ID)
            (*roles)[operand->offset] = WORD_USE;
    }
    /* SPIRV-Tools 2023.1 expects a result type here, which compilers do not write. What it then
     * takes for the result is the start of the target's name, and so is too large for an id. */
    if (instruction->opcode == SpvOpAsmTargetINTEL && instruction->result_id >= LEAST_TEXT_WORD) {
        (*roles)[1] = WORD_RESULT;
        (*roles)[2] = WORD_OTHER;
    }
    *roles += instruction->num_words;
    return SPV_SUCCESS;
}

static const char *parse(Arena *arena, const uint32_t *words, size_t count, uint8_t *roles)
{
    spv_context context = new_context();
    spv_diagnostic diagnostic = NULL;
    uint8_t *next = roles + HEADER_WORDS;
    spv_result_t result = spvBinaryParse(context, &next, words, count, NULL, mark_ids, &diagnostic);
    const char *problem = finish(arena, context, result, diagnostic);
    size_t at = (size_t)(next - roles);
    if (!problem || at >= count)
        return problem;
    return arena_printf(arena, "at word %zu: %s", at, problem);
}

static const char *validate(Arena *arena, const uint32_t *words, size_t count)
{
    spv_context context = new_context();
    spv_diagnostic diagnostic = NULL;
    spv_validator_options options = spvValidatorOptionsCreate();
    /* Telling apart the ids that share a name takes time in the square of their number. */
    spvValidatorOptionsSetFriendlyNames(options, false);
    spv_result_t result =
        spvValidateWithOptions(context, options, &(spv_const_binary_t){words, count}, &diagnostic);
    spvValidatorOptionsDestroy(options);
    return finish(arena, context, result, diagnostic);
}

typedef struct Listing {
    spv_text text;
    Text *out;
} Listing;

static void copy_listing(void *context)
{
    Listing *listing = context;
    text_append(listing->out, listing->text->str, listing->text->length);
}

static const char *disassemble(const uint32_t *words, size_t count, Text *out)
{
    spv_context context = new_context();
    spv_diagnostic diagnostic = NULL;
    Listing listing = {.out = out};
    uint32_t options = SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES;
    spv_result_t result =
        spvBinaryToText(context, words, count, options, &listing.text, &diagnostic);
    const char *problem = finish(out->arena, context, result, diagnostic);
    if (!problem && !arena_protect(out->arena, copy_listing, &listing))
        problem = out->arena->failure;
    spvTextDestroy(listing.text);
    return problem;
}

__attribute__((visibility("default")))
const SpirvPlugin tirc_spirv_plugin = {parse, validate, disassemble};
