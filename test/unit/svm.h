/* Makes .svm files for the VM's tests, from hand-made bytecode or from source text. */
#ifndef TIRC_TEST_UNIT_SVM_H
#define TIRC_TEST_UNIT_SVM_H

#include "runtime/vm/format.h"
#include "runtime/vm/vm.h"
#include "unit.h"

/* An instruction of any kind and lanes, of a scalar kind, and of no type. */
#define TYPED(opcode, kind, lanes, ...)                           \
    {opcode,                                                      \
     {kind, PASS_VALUE, lanes},                                   \
     sizeof((uint64_t[]){0, __VA_ARGS__}) / sizeof(uint64_t) - 1, \
     (uint64_t[]){0, __VA_ARGS__} + 1}
#define OF(opcode, kind, ...) TYPED(BC_##opcode, KIND_##kind, 1, __VA_ARGS__)
#define DO(opcode, ...) TYPED(BC_##opcode, KIND_VOID, 1, __VA_ARGS__)

/* Expands to an array of instructions and their count. */
#define CODE(...) (Bytecode[]){__VA_ARGS__}, sizeof((Bytecode[]){__VA_ARGS__}) / sizeof(Bytecode)

/* A file's bytes, which the caller frees. */
typedef struct SvmFile {
    uint8_t *bytes;
    size_t size;
} SvmFile;

/* The last function is the entry. String 0 is "s". */
SvmFile svm_from_functions(const SvmFunction *functions, size_t count);
SvmFile svm_from_source(const char *source);
void svm_repair_checksum(SvmFile file);

/* Frees the file. Fails the test if it does not load. */
VmModule *svm_must_load(SvmFile file);

/* A compact tensor of rank 1, which keeps `length`. */
DLTensor svm_tensor(Kind kind, void *data, int64_t *length);

uint64_t svm_random(uint64_t *state);

#define ASSERT_CONTAINS(text, part) \
    ck_assert_msg(strstr(text, part), "expected \"%s\" in \"%s\"", part, text)

#endif
