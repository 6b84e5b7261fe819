#include "runtime/cpu.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct Extension {
    const char *name;
    uint8_t word, bit, registers;
} Extension;

#define X(...) {__VA_ARGS__},

#ifdef __x86_64__
#include <cpuid.h>

/* __builtin_cpu_supports would do, but GCC 12's denies everything on a CPU of a third maker. */
enum {
    EAX,
    EBX,
    ECX,
    EDX,
    LEAF1_ECX = ECX,
    LEAF7_EBX = 4 + EBX,
    LEAF7_ECX,
    LEAF7_EDX,
    LEAF7_1_EAX,
    EXTENDED_ECX = 12 + ECX
};

/* Bits of XCR0. */
enum {
    XMM = 0,
    YMM = 0x06,
    ZMM = 0xe6
};

static const Extension extensions[] = {X86_EXTENSIONS(X){0}};

static unsigned cpuid_word(unsigned word)
{
    static const unsigned leaves[][2] = {{1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}};
    const unsigned *leaf = leaves[word / 4];
    unsigned words[4] = {0};
    __get_cpuid_count(leaf[0], leaf[1], &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
    return words[word % 4];
}

static bool is_present(const Extension *extension)
{
    unsigned saved = 0;
    if (extension->registers && (cpuid_word(LEAF1_ECX) & bit_OSXSAVE))
        __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return (saved & extension->registers) == extension->registers &&
           (cpuid_word(extension->word) >> extension->bit & 1);
}
#else
#include <sys/auxv.h>

static const Extension extensions[] = {AARCH64_EXTENSIONS(X){0}};

static bool is_present(const Extension *extension)
{
    return getauxval(extension->word) >> extension->bit & 1;
}
#endif

const char *cpu_lacks(const char *needs)
{
    for (const char *name = needs; *name; name = strchr(name, ' ') + 1) {
        size_t length = strcspn(name, " ");
        for (const Extension *known = extensions; known->name; known++)
            if (strlen(known->name) == length && memcmp(known->name, name, length) == 0 &&
                !is_present(known))
                return known->name;
    }
    return NULL;
}
