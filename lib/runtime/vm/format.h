/* The .svm file format, and a module as it is read from one. docs/bytecode.md is its manual.
 * Stored modules hold the positions in every list here: only append. */
#ifndef TIRC_RUNTIME_VM_FORMAT_H
#define TIRC_RUNTIME_VM_FORMAT_H

#include "runtime/error.h"
#include "runtime/signature.h"
#include "scalar/device_calls.h"
#include "support/diagnostics.h"
#include "support/vec.h"

#define SVM_MAGIC "\x89SVM\r\n\x1a\n"

enum {
    SVM_VERSION = 1,
    SVM_MAX_FILE_BYTES = 16 << 20
};

typedef struct SvmHeader {
    char magic[sizeof SVM_MAGIC - 1];
    uint32_t version;
    uint32_t checksum; /* the CRC-32 of all that follows */
} SvmHeader;

typedef enum Section {
    SECTION_STRINGS = 1,
    SECTION_EXTERNS,
    SECTION_FUNCTIONS,
    SECTION_MODULE,
    SECTION_DEVICE,
    SECTION_FILES,
    SECTION_FIRST_OPTIONAL = 64, /* a reader skips those from here on that it does not know */
    SECTION_FOR_CPU_DEVICE = SECTION_FIRST_OPTIONAL
} Section;

/* How call_packed passes an argument. The immediate after each gives 0, a string, or a rank. */
typedef enum PackedForm {
    PACKED_VALUE,
    PACKED_STRING,
    PACKED_VIEW
} PackedForm;

typedef enum OpcodeFlag {
    ON_VOID = 1 << 0, /* the types that an instruction may have */
    ON_SCALAR = 1 << 1,
    ON_VECTOR = 1 << 2,
    ON_VALUE = ON_SCALAR | ON_VECTOR,
    IS_STATEMENT = 1 << 3, /* nothing may lie under its operands */
    IS_FINAL = 1 << 4,     /* control never goes on to the next instruction */
    IS_RAW = 1 << 5
} OpcodeFlag;

/* X(name, spelling, immediates, operands, result, flags)
 *
 * Immediates: n number   k constant's bits   s string   v slot   j jump   m whether it is masked
 *             o ScalarOp   K kind   f function   e extern   F field   R record   * more numbers
 * Operands and results: t the instruction's type   1 one lane of it   2 twice its lanes
 *             x index   X index lanes   B bool   M bool lanes   ? M, if masked   h handle   i i32
 *             * what the immediates say */
#define OPCODES(X)                                                                 \
    X(AT, "at", "nn", "", "", ON_VOID)                                             \
    X(CHECK_DEPTH, "check_depth", "n", "", "", ON_VOID)                            \
    X(CONST, "const", "k", "", "t", ON_VALUE)                                      \
    X(STRING, "string", "s", "", "h", ON_VOID)                                     \
    X(DROP, "drop", "", "t", "", ON_VALUE)                                         \
    X(LET, "let", "s", "t", "", ON_VALUE | IS_STATEMENT)                           \
    X(GET, "get", "v", "", "*", ON_VALUE)                                          \
    X(SET, "set", "v", "t", "", ON_VALUE | IS_STATEMENT)                           \
    X(END, "end", "n", "", "", ON_VOID | IS_STATEMENT)                             \
    X(JUMP, "jump", "j", "", "", ON_VOID | IS_FINAL)                               \
    X(JUMP_IF, "jump_if", "j", "B", "", ON_VOID)                                   \
    X(JUMP_UNLESS, "jump_unless", "j", "B", "", ON_VOID)                           \
    X(LOOP, "loop", "jv", "xx", "", ON_VOID | IS_STATEMENT)                        \
    X(RETURN, "return", "", "*", "", ON_VOID | ON_VALUE | IS_STATEMENT | IS_FINAL) \
    X(FAIL, "fail", "sn", "*", "", ON_VOID | IS_STATEMENT | IS_FINAL)              \
    X(APPLY, "apply", "o", "*", "*", ON_VALUE)                                     \
    X(APPLY_CHECKED, "apply_checked", "o", "*", "*", ON_VALUE)                     \
    X(CAST, "cast", "K", "*", "t", ON_VALUE)                                       \
    X(REINTERPRET, "reinterpret", "K", "*", "t", ON_VALUE)                         \
    X(SELECT, "select", "", "Mtt", "t", ON_VALUE)                                  \
    X(CHECK, "check", "s", "XX", "X", ON_VALUE)                                    \
    X(IS_NULL, "is_null", "", "h", "B", ON_VOID)                                   \
    X(RAMP, "ramp", "", "11", "t", ON_VECTOR)                                      \
    X(BROADCAST, "broadcast", "", "1", "t", ON_VECTOR)                             \
    X(VECTOR, "vector", "", "*", "t", ON_VECTOR)                                   \
    X(EXTRACT, "extract", "", "tx", "1", ON_VECTOR)                                \
    X(SHUFFLE, "shuffle", "*", "t", "*", ON_VECTOR)                                \
    X(CONCAT, "concat", "", "tt", "2", ON_VECTOR)                                  \
    X(REDUCE, "reduce", "o", "t", "1", ON_VECTOR)                                  \
    X(ALLOC, "alloc", "sn", "*", "", ON_SCALAR | IS_STATEMENT)                     \
    X(FREE, "free", "v", "", "", ON_SCALAR | IS_STATEMENT)                         \
    X(LOAD, "load", "vm", "X?", "t", ON_VALUE)                                     \
    X(STORE, "store", "vm", "Xt?", "", ON_VALUE | IS_STATEMENT)                    \
    X(LOAD_STRIDED, "load_strided", "vm", "xx?", "t", ON_VECTOR)                   \
    X(STORE_STRIDED, "store_strided", "vm", "xxt?", "", ON_VECTOR | IS_STATEMENT)  \
    X(CALL, "call", "f", "*", "t", ON_VOID | ON_VALUE)                             \
    X(CALL_EXTERN, "call_extern", "e", "*", "t", ON_VOID | ON_SCALAR)              \
    X(CALL_PACKED, "call_packed", "s*", "*", "t", ON_VOID | ON_SCALAR)             \
    X(DEVICE_ALLOC, "device_alloc", "", "iix", "h", ON_VOID)                       \
    X(DEVICE_FREE, "device_free", "", "iih", "", ON_VOID | IS_STATEMENT)           \
    X(ADDRESS_OF, "address_of", "v", "x", "h", ON_SCALAR | IS_RAW)                 \
    X(ADDRESS_ADD, "address_add", "", "hx", "h", ON_VOID | IS_RAW)                 \
    X(RAW_LOAD, "raw_load", "", "hx", "t", ON_SCALAR | IS_RAW)                     \
    X(RAW_STORE, "raw_store", "", "hxt", "", ON_SCALAR | IS_STATEMENT | IS_RAW)    \
    X(GET_FIELD, "get_field", "F", "hx", "t", ON_SCALAR | IS_RAW)                  \
    X(SET_FIELD, "set_field", "F", "hxt", "", ON_SCALAR | IS_STATEMENT | IS_RAW)   \
    X(STACK_ALLOC, "stack_alloc", "Rn", "", "h", ON_VOID | IS_RAW)                 \
    X(CALL_PACKED_RAW, "call_packed_raw", "s", "hxh", "", ON_VOID | IS_STATEMENT | IS_RAW)

typedef enum Opcode {
#define X(name, ...) BC_##name,
    OPCODES(X)
#undef X
    BC_COUNT
} Opcode;

typedef struct OpcodeInfo {
    const char *spelling, *immediates, *operands, *result;
    unsigned flags;
} OpcodeInfo;

const OpcodeInfo *opcode_info(Opcode opcode);

typedef struct VmType {
    uint8_t kind;
    uint8_t passing; /* PASS_VALUE; or, for a buffer of `kind`, PASS_IN or PASS_INOUT */
    uint16_t lanes;
} VmType;

static inline VmType vm_type(Kind kind, unsigned lanes)
{
    return (VmType){(uint8_t)kind, PASS_VALUE, (uint16_t)lanes};
}

/* The type of one of a function's first slots: its parameters, then its sizes. */
VmType signature_slot_type(const Signature *signature, uint32_t slot);

static inline uint32_t signature_slot_count(const Signature *signature)
{
    return signature->parameter_count + signature->size_count;
}

/* Its immediates are in range, but for slots. A jump's is the number of its target. */
typedef struct Bytecode {
    Opcode opcode;
    VmType type;
    uint32_t count;
    uint64_t *immediates;
} Bytecode;

static inline bool bytecode_jumps(const Bytecode *code)
{
    return opcode_info(code->opcode)->immediates[0] == 'j';
}

typedef struct SvmFunction {
    Signature signature;
    const Bytecode *code;
    uint32_t count;
} SvmFunction;

typedef struct SvmImage {
    const char **strings;
    Signature *externs;
    SvmFunction *functions;
    uint32_t string_count, extern_count, function_count;
    uint32_t entry;
    Source source; /* the names of its files, with no text */
    DeviceCode device_code;
    const uint8_t *for_cpu_device; /* a whole file within the one that was read, or NULL */
    size_t for_cpu_device_size;
} SvmImage;

/* Work with one of these runs under arena_protect of both arenas, which may be the same. */
typedef struct Loader {
    Arena *lasting; /* for what a loaded module keeps: strings, signatures and translated code */
    Arena *scratch;
    TircError *error;
    SvmImage image;
} Loader;

/* Runs `work` so, and returns false after filling the loader's error. */
bool loader_run(Loader *loader, void (*work)(void *context), void *context);
PRINTF_LIKE(2) _Noreturn void loader_refuse(Loader *loader, const char *format, ...);

uint32_t svm_checksum(const void *bytes, size_t size);

/* Fills the loader's image. */
void svm_read(Loader *loader, const void *bytes, size_t size);

#endif
