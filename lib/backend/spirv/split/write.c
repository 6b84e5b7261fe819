/* Writes a half: what it keeps, in the input's order, but with declarations before definitions. */
#include "backend/spirv/split/module.h"

#include <spirv/unified1/OpenCLDebugInfo100.h>
#include <string.h>

typedef struct Writer {
    const Split *split;
    Half half;
    SpirvWords *out;
    uint32_t next_id;
    uint32_t line;         /* the OpLine that holds at this point of the input, or 0 */
    uint32_t written_line; /* and at the end of the output */
    bool kept_previous;
} Writer;

static uint32_t *extend(Writer *writer, size_t count)
{
    RESERVE(writer->split->arena, writer->out, writer->out->count + count);
    writer->out->count += count;
    return writer->out->items + writer->out->count - count;
}

static uint32_t *copy_words(Writer *writer, uint32_t start, uint32_t end)
{
    return memcpy(extend(writer, end - start), writer->split->words + start,
                  (end - start) * sizeof(uint32_t));
}

static uint32_t *copy(Writer *writer, uint32_t at)
{
    return copy_words(writer, at, after(writer->split, at));
}

static uint32_t *add(Writer *writer, SpvOp op, size_t count)
{
    uint32_t *words = memset(extend(writer, count), 0, count * sizeof *words);
    words[0] = (uint32_t)count << SpvWordCountShift | op;
    return words;
}

/* Sets the length of the instruction at `start` of the output to all that has been written. */
static void close_instruction(Writer *writer, size_t start)
{
    uint32_t *first = &writer->out->items[start];
    *first = (uint32_t)(writer->out->count - start) << SpvWordCountShift | (*first & SpvOpCodeMask);
}

static bool is_kept(const Writer *writer, uint32_t id)
{
    return writer->split->ids[id].kept & writer->half;
}

static void write_line(Writer *writer)
{
    if (writer->line != writer->written_line && writer->line)
        copy(writer, writer->line);
    else if (writer->line != writer->written_line)
        add(writer, SpvOpNoLine, 1);
    writer->written_line = writer->line;
}

static void write_linkage(Writer *writer, uint32_t id)
{
    Symbol symbol;
    if (!symbol_in_half(writer->split, id, writer->half, &symbol))
        return;
    size_t count = 5 + strlen(symbol.name) / sizeof(uint32_t);
    uint32_t *words = add(writer, SpvOpDecorate, count);
    words[1] = id;
    words[2] = SpvDecorationLinkageAttributes;
    memcpy(&words[3], symbol.name, strlen(symbol.name));
    words[count - 1] = symbol.linkage;
}

static void write_new_decorations(Writer *writer, const SpirvWords *ids)
{
    const Split *split = writer->split;
    VEC_EACH(id, ids) {
        /* It is new, or came through a group, whose members may now differ. */
        if (!has_trait(split, *id, TRAIT_OWN_LINKAGE))
            write_linkage(writer, *id);
        /* Intel's compiler would take a helper without this for SPMD code, and split it off. */
        if (writer->half == HALF_ESIMD && is_kept(writer, *id) &&
            !has_trait(split, *id, TRAIT_ESIMD) && op_of(split, *id) == SpvOpFunction) {
            uint32_t *words = add(writer, SpvOpDecorate, 3);
            words[1] = *id;
            words[2] = SpvDecorationVectorComputeFunctionINTEL;
        }
    }
}

/* Copies an instruction that ends in a list of ids, each with `stride` words, less those that the
 * half lacks. Returns whether any are left. */
static bool copy_kept_list(Writer *writer, uint32_t at, uint32_t list, uint32_t stride)
{
    const Split *split = writer->split;
    size_t start = writer->out->count;
    copy_words(writer, at, list);
    for (uint32_t word = list; word + stride <= after(split, at); word += stride)
        if (is_kept(writer, split->words[word]))
            copy_words(writer, word, word + stride);
    close_instruction(writer, start);
    return writer->out->count - start > list - at;
}

static bool keeps_annotation(const Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    EACH_USE(word, split, at, 1)
        if (!is_kept(writer, split->words[word]))
            return false;
    uint32_t target = split->words[at + 1];
    switch (op_at(split, at)) {
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        return !is_foreign(split, target, writer->half) &&
               (!has_trait(split, target, TRAIT_ENTRY) ||
                half_of_entry(split, target) == writer->half);
    case SpvOpDecorate:
        /* These would send the SPMD half to the ESIMD compiler. */
        return writer->half == HALF_ESIMD || !is_vector_compute_decoration(split->words[at + 2]);
    default:
        return true;
    }
}

static void write_annotation(Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    SpvOp op = op_at(split, at);
    uint32_t target = split->words[at + 1];
    size_t start = writer->out->count;
    if (op == SpvOpGroupDecorate || op == SpvOpGroupMemberDecorate) {
        if (!copy_kept_list(writer, at, at + 2, op == SpvOpGroupDecorate ? 1 : 2) ||
            !is_kept(writer, target))
            writer->out->count = start;
    } else if (is_linkage(split, at)) {
        if (split->symbols.items[split->ids[target].symbol].name == string_at(split, at + 3) &&
            has_trait(split, target, TRAIT_OWN_LINKAGE))
            write_linkage(writer, target);
    } else if (keeps_annotation(writer, at)) {
        copy(writer, at);
    }
}

static void write_entry_point(Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    uint32_t interface = at + 4 + (uint32_t)(strlen(string_at(split, at + 3)) / sizeof(uint32_t));
    if (half_of_entry(split, split->words[at + 2]) == writer->half)
        copy_kept_list(writer, at, interface, 1);
}

static bool describes_what_is_missing(const Writer *writer, uint32_t at, uint32_t word)
{
    return is_description(writer->split, at, word) &&
           !is_describable(writer->split, writer->split->words[word], writer->half);
}

/* A function that was inlined here and defined in the other half still has a scope here. Its
 * debug information then says DebugInfoNone where it named the definition. */
static void write_extended(Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    uint32_t none = 0;
    EACH_USE(word, split, at, EXTENDED_OPERANDS)
        if (!none && describes_what_is_missing(writer, at, word)) {
            uint32_t *words = add(writer, SpvOpExtInst, EXTENDED_OPERANDS);
            words[1] = split->words[at + 1];
            words[2] = none = writer->next_id++;
            words[EXTENDED_SET] = split->words[at + EXTENDED_SET];
            words[EXTENDED_NUMBER] = OpenCLDebugInfo100DebugInfoNone;
        }
    uint32_t *words = copy(writer, at);
    EACH_USE(word, split, at, EXTENDED_OPERANDS)
        if (describes_what_is_missing(writer, at, word))
            words[word - at] = none;
}

static void write_definition(Writer *writer, uint32_t at, uint32_t id)
{
    write_line(writer);
    if (op_at(writer->split, at) == SpvOpExtInst) {
        write_extended(writer, at);
    } else if (is_foreign(writer->split, id, writer->half)) { /* a variable: no initializer */
        size_t start = writer->out->count;
        copy_words(writer, at, at + 4);
        close_instruction(writer, start);
    } else {
        copy(writer, at);
    }
}

static void write_global(Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    SpvOp op = op_at(split, at);
    uint32_t id = result_at(split, at);
    if (id) {
        writer->kept_previous = is_kept(writer, id);
        if (writer->kept_previous)
            write_definition(writer, at, id);
    } else if (op == SpvOpEntryPoint) {
        write_entry_point(writer, at);
    } else if (is_annotation(split, at)) {
        write_annotation(writer, at);
    } else if (op != SpvOpLine && op != SpvOpNoLine &&
               (writer->kept_previous || !is_continuation(op))) {
        copy(writer, at);
    }
}

static void write_function(Writer *writer, uint32_t start, uint32_t end)
{
    const Split *split = writer->split;
    uint32_t id = result_at(split, start);
    write_line(writer);
    if (is_foreign(split, id, writer->half)) {
        EACH_INSTRUCTION(at, split, start)
            if (at == start || op_at(split, at) == SpvOpFunctionParameter)
                copy(writer, at);
        add(writer, SpvOpFunctionEnd, 1);
        return;
    }
    copy_words(writer, start, end);
    if (has_trait(split, id, TRAIT_BODY))
        writer->written_line = 0; /* a line ends with its block */
}

typedef enum Section {
    SECTION_GLOBALS,
    SECTION_DECLARATIONS,
    SECTION_DEFINITIONS /* and the non-semantic instructions among them */
} Section;

static Section section_of(const Writer *writer, uint32_t at)
{
    const Split *split = writer->split;
    if (op_at(split, at) == SpvOpFunction) {
        uint32_t id = result_at(split, at);
        return has_trait(split, id, TRAIT_BODY) && !is_foreign(split, id, writer->half)
                   ? SECTION_DEFINITIONS
                   : SECTION_DECLARATIONS;
    }
    return op_at(split, at) == SpvOpExtInst && at > split->ids[split->functions.items[0]].at
               ? SECTION_DEFINITIONS
               : SECTION_GLOBALS;
}

static void write_section(Writer *writer, Section section)
{
    const Split *split = writer->split;
    writer->line = 0;
    for (size_t i = split->preamble; i < split->items.count; i++) {
        uint32_t at = split->items.items[i];
        if (section_of(writer, at) == section) {
            if (op_at(split, at) != SpvOpFunction)
                write_global(writer, at);
            else if (is_kept(writer, result_at(split, at)))
                write_function(writer, at, end_of_item(split, i));
        }
        writer->line = line_after(split, at, writer->line);
    }
}

void split_write(const Split *split, Half half, SpirvWords *out)
{
    Writer writer = {split, half, out, .next_id = split->id_count};
    out->count = 0;
    RESERVE(split->arena, out, (size_t)split->count + split->count / 4);
    copy_words(&writer, 0, HEADER_WORDS);
    add(&writer, SpvOpCapability, 2)[1] = SpvCapabilityLinkage; /* trimmed if it is not needed */
    for (size_t i = 0; i < split->preamble; i++)
        write_global(&writer, split->items.items[i]);
    write_new_decorations(&writer, &split->functions);
    write_new_decorations(&writer, &split->variables);
    for (Section section = SECTION_GLOBALS; section <= SECTION_DEFINITIONS; section++)
        write_section(&writer, section);
    out->items[BOUND_WORD] = writer.next_id;
    trim_capabilities(out);
}
