#include "runtime/npy.h"

#include "runtime/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2, /* after the version */
    DATA_ALIGNMENT = 64
};

/* What is left of the header, which is a Python dictionary. */
typedef struct Reader {
    const char *at, *end;
    TircError *error;
} Reader;

typedef struct Word {
    char text[24];
} Word;

Kind npy_stored_kind(Kind kind)
{
    return kind == KIND_INDEX                         ? KIND_I64
           : kind == KIND_BF16 || kind == KIND_HANDLE ? kind_unsigned(kind)
                                                      : kind;
}

/* Such as "f4". */
static Word type_code(Kind kind)
{
    const char *letter = kind == KIND_BOOL             ? "b"
                         : kind_is(kind, CLASS_FLOAT)  ? "f"
                         : kind_is(kind, CLASS_SIGNED) ? "i"
                                                       : "u";
    Word code;
    snprintf(code.text, sizeof code.text, "%s%u", letter, kind_bytes(kind));
    return code;
}

static bool take(Reader *reader, const char *token)
{
    while (reader->at < reader->end && isspace((unsigned char)*reader->at))
        reader->at++;
    size_t length = strlen(token);
    bool found = (size_t)(reader->end - reader->at) >= length && !memcmp(reader->at, token, length);
    reader->at += found ? length : 0;
    return found;
}

static bool take_string(Reader *reader, Word *word)
{
    if (!take(reader, "'") && !take(reader, "\""))
        return false;
    char quote = reader->at[-1];
    for (size_t i = 0; i < sizeof word->text && reader->at < reader->end; i++) {
        char next = *reader->at++;
        word->text[i] = (char)(next == quote ? '\0' : isprint((unsigned char)next) ? next : '?');
        if (next == quote)
            return true;
    }
    return false;
}

static bool take_dimension(Reader *reader, int64_t *dimension)
{
    take(reader, "");
    const char *start = reader->at;
    for (*dimension = 0; reader->at < reader->end && isdigit((unsigned char)*reader->at);)
        if (__builtin_mul_overflow(*dimension, 10, dimension) ||
            __builtin_add_overflow(*dimension, *reader->at++ - '0', dimension))
            return false;
    bool found = reader->at > start;
    take(reader, "L"); /* as Python 2 wrote it */
    return found;
}

static int malformed(const Reader *reader, const char *expected)
{
    return error_printf(reader->error, "its header is malformed: expected %s", expected);
}

static int read_shape(Reader *reader, NpyArray *array)
{
    if (!take(reader, "("))
        return malformed(reader, "a tuple for 'shape'");
    for (array->rank = 0; !take(reader, ")"); array->rank++) {
        if (array->rank == MAX_RANK)
            return error_printf(reader->error, "its rank is over the limit of %d", MAX_RANK);
        if (!take_dimension(reader, &array->shape[array->rank]))
            return malformed(reader, "a dimension from 0 to 2^63 - 1");
        take(reader, ",");
    }
    return 0;
}

static int read_type(Reader *reader, NpyArray *array, bool *big_endian)
{
    Word type;
    if (!take_string(reader, &type))
        return error_printf(reader->error, "its elements are not plain numbers");
    *big_endian = type.text[0] == '>';
    const char *code = type.text + strspn(type.text, "<>|=");
    for (Kind kind = KIND_BOOL; kind < KIND_COUNT; kind++) {
        array->kind = kind;
        if (npy_stored_kind(kind) == kind && strcmp(type_code(kind).text, code) == 0)
            return 0;
    }
    return error_printf(reader->error,
                        "its element type, '%s', is not a bool, an integer, or a "
                        "float of up to 64 bits",
                        type.text);
}

static int read_order(Reader *reader, NpyArray *array)
{
    array->fortran_order = take(reader, "True");
    return array->fortran_order || take(reader, "False") ? 0 : malformed(reader, "True or False");
}

static int read_header(Reader *reader, NpyArray *array, bool *big_endian)
{
    static const char *const keys[] = {"descr", "shape", "fortran_order"};
    if (!take(reader, "{"))
        return malformed(reader, "'{'");
    for (unsigned seen = 0; seen != 7;) {
        Word word;
        unsigned key = take_string(reader, &word) && take(reader, ":") ? 0 : 3;
        while (key < 3 && strcmp(word.text, keys[key]) != 0)
            key++;
        if (key == 3 || (seen & 1U << key))
            return malformed(reader, "'descr', 'fortran_order' and 'shape', once each");
        seen |= 1U << key;
        int status = key == 0   ? read_type(reader, array, big_endian)
                     : key == 1 ? read_shape(reader, array)
                                : read_order(reader, array);
        if (status != 0)
            return -1;
        take(reader, ",");
    }
    return take(reader, "}") ? 0 : malformed(reader, "'}'");
}

/* Saturates, so that a later 0 still gives 0. */
static uint64_t data_bytes(const NpyArray *array)
{
    uint64_t bytes = kind_bytes(array->kind);
    for (int32_t d = 0; d < array->rank; d++)
        if (__builtin_mul_overflow(bytes, array->shape[d], &bytes))
            bytes = UINT64_MAX;
    return bytes;
}

static void reverse_elements(char *data, size_t bytes, size_t element)
{
    for (char *at = data; at < data + bytes; at += element) {
        uint64_t bits = 0;
        memcpy(&bits, at, element);
        bits = __builtin_bswap64(bits) >> (64 - 8 * element);
        memcpy(at, &bits, element);
    }
}

bool npy_recognizes(const char *bytes, size_t size)
{
    return size >= LENGTH_OFFSET && memcmp(bytes, MAGIC, MAGIC_BYTES) == 0;
}

int npy_read(char *bytes, size_t size, NpyArray *array, TircError *error)
{
    if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
        return error_printf(error, "it is a .npz archive; write one array with numpy.save");
    if (!npy_recognizes(bytes, size))
        return error_printf(error, "it is not a .npy file");
    unsigned version = (unsigned char)bytes[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return error_printf(error, "expected .npy version 1, 2 or 3, got %u", version);
    size_t header_start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    uint32_t header_bytes = 0;
    if (size >= header_start)
        memcpy(&header_bytes, bytes + LENGTH_OFFSET, header_start - LENGTH_OFFSET);
    if (size < header_start + header_bytes)
        return error_printf(error, "it ends inside its header");

    char *data = bytes + header_start + header_bytes;
    Reader reader = {bytes + header_start, data, error};
    bool big_endian = false;
    if (read_header(&reader, array, &big_endian) != 0)
        return -1;
    size_t present = (size_t)(bytes + size - data);
    if (data_bytes(array) == UINT64_MAX)
        return error_printf(error, "the size of its shape overflows");
    if (data_bytes(array) > present)
        return error_printf(error, "its shape needs %" PRIu64 " bytes of data, but it has %zu",
                            data_bytes(array), present);
    if (big_endian)
        reverse_elements(data, data_bytes(array), kind_bytes(array->kind));
    array->data = data;
    return 0;
}

size_t npy_write_header(Kind kind, int32_t rank, const int64_t *shape, char header[NPY_HEADER_ROOM])
{
    size_t start = LENGTH_OFFSET + 2;
    char *at = header + start;
    at += sprintf(at, "{'descr': '%s%s', 'fortran_order': False, 'shape': (",
                  kind_bytes(kind) == 1 ? "|" : "<", type_code(npy_stored_kind(kind)).text);
    for (int32_t d = 0; d < rank; d++)
        at += sprintf(at, "%" PRId64 "%s", shape[d], d + 1 < rank ? ", " : rank == 1 ? "," : "");
    at += sprintf(at, "), }");
    while ((at - header + 1) % DATA_ALIGNMENT != 0)
        *at++ = ' ';
    *at++ = '\n';
    uint16_t length = (uint16_t)(at - header - (ptrdiff_t)start);
    memcpy(header, MAGIC "\1", LENGTH_OFFSET); /* with the string's NUL, version 1.0 */
    memcpy(header + LENGTH_OFFSET, &length, sizeof length);
    return start + length;
}
