/* The extensions whose instructions LLVM may select for tirc's code, under LLVM's names. Others,
 * which a hypervisor may well hide, are never asked for. */
#ifndef TIRC_RUNTIME_CPU_H
#define TIRC_RUNTIME_CPU_H

/* X(name, the word of CPUID, its bit, the registers that the system must save) */
// clang-format off
#define X86_EXTENSIONS(X)                                                                         \
    X("avx512f", LEAF7_EBX, 16, ZMM) X("avx2", LEAF7_EBX, 5, YMM) X("avx", LEAF1_ECX, 28, YMM)    \
    X("sse4.2", LEAF1_ECX, 20, XMM) X("sse4.1", LEAF1_ECX, 19, XMM) X("ssse3", LEAF1_ECX, 9, XMM) \
    X("sse3", LEAF1_ECX, 0, XMM) X("fma", LEAF1_ECX, 12, YMM) X("movbe", LEAF1_ECX, 22, XMM)      \
    X("popcnt", LEAF1_ECX, 23, XMM) X("f16c", LEAF1_ECX, 29, YMM) X("bmi", LEAF7_EBX, 3, XMM)     \
    X("bmi2", LEAF7_EBX, 8, XMM) X("avx512dq", LEAF7_EBX, 17, ZMM)                                \
    X("avx512ifma", LEAF7_EBX, 21, ZMM) X("avx512cd", LEAF7_EBX, 28, ZMM)                         \
    X("avx512bw", LEAF7_EBX, 30, ZMM) X("avx512vl", LEAF7_EBX, 31, ZMM)                           \
    X("avx512vbmi", LEAF7_ECX, 1, ZMM) X("avx512vbmi2", LEAF7_ECX, 6, ZMM)                        \
    X("gfni", LEAF7_ECX, 8, XMM) X("avx512vnni", LEAF7_ECX, 11, ZMM)                              \
    X("avx512bitalg", LEAF7_ECX, 12, ZMM) X("avx512vpopcntdq", LEAF7_ECX, 14, ZMM)                \
    X("avx512fp16", LEAF7_EDX, 23, ZMM) X("avxvnni", LEAF7_1_EAX, 4, YMM)                         \
    X("avx512bf16", LEAF7_1_EAX, 5, ZMM) X("avxifma", LEAF7_1_EAX, 23, YMM)                       \
    X("lzcnt", EXTENDED_ECX, 5, XMM)                                                               \
    X("xop", EXTENDED_ECX, 11, YMM) X("fma4", EXTENDED_ECX, 16, YMM) X("tbm", EXTENDED_ECX, 21, XMM)

/* X(name, the word of Linux's auxiliary vector, its bit, unused) */
#define AARCH64_EXTENSIONS(X)                                                                    \
    X("sve", AT_HWCAP, 22, 0) X("sve2", AT_HWCAP2, 1, 0) X("lse", AT_HWCAP, 8, 0)                \
    X("fullfp16", AT_HWCAP, 10, 0) X("rdm", AT_HWCAP, 12, 0) X("complxnum", AT_HWCAP, 14, 0)     \
    X("rcpc", AT_HWCAP, 15, 0) X("sha3", AT_HWCAP, 17, 0) X("dotprod", AT_HWCAP, 20, 0)          \
    X("fp16fml", AT_HWCAP, 23, 0) X("rcpc-immo", AT_HWCAP, 26, 0) X("fptoint", AT_HWCAP2, 8, 0)  \
    X("i8mm", AT_HWCAP2, 13, 0) X("bf16", AT_HWCAP2, 14, 0) X("cssc", AT_HWCAP2, 34, 0)          \
    X("mops", AT_HWCAP2, 43, 0)
// clang-format on

/* The first of `needs`, each followed by a space, that this CPU lacks; NULL if it has them all. */
const char *cpu_lacks(const char *needs);

#endif
