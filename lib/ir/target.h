/* What the passes and the back ends know of the machine and of the user's wishes. */
#ifndef TIRC_IR_TARGET_H
#define TIRC_IR_TARGET_H

#include "support/suggest.h"

typedef enum TargetKind {
    TARGET_CPU,
    TARGET_VM,
    TARGET_GPU
} TargetKind;

typedef enum FpMode {
    FP_CONTRACT,
    FP_STRICT,
    FP_FAST
} FpMode;

enum {
    LINE_BYTES = 64,     /* of a cache line */
    SHUFFLED_STRIDE = 4, /* up to which a back end loads whole vectors, and shuffles them */
    PIECE_BYTES = 16     /* of a row, that transpose-lanes moves at once */
};

typedef struct Chip Chip;

typedef struct Target {
    TargetKind kind;
    const char *triple;    /* NULL for the host */
    const char *cpu;       /* NULL for the host's, or for the triple's baseline */
    const Chip *chip;      /* of a GPU; NULL for any */
    unsigned vector_bits;  /* of one register */
    unsigned interleave;   /* registers that a main loop fills per value and step */
    unsigned masked_bytes; /* the smallest element with fast masked loads and stores; 0: none */
    unsigned vector_registers;
    unsigned l1_bytes, l2_bytes; /* of one core's data caches */
    bool has_fma;                /* whether `fma` costs no more than a multiply and an add */
    bool has_fast_gather;        /* whether a gather beats scalar loads */
    bool has_half_width_units;   /* whether it works on a register one half after the other */
    FpMode fp;
    bool order_wins; /* a loop's request that only FP_STRICT forbids is dropped, and is no error */
    unsigned optimization; /* 0 to 3 */
    bool unchecked;        /* leave subscripts unchecked; the VM ignores this */
} Target;

/* Both default to -O2 and --fp=contract. Neither needs LLVM. */
Target target_for_vm(void);
Target target_for_cpu(const char *triple, const char *cpu);

/* What a GPU can do. */
struct Chip {
    const char *name;
    bool has_f64;
    unsigned subgroup_sizes; /* their sum; each is a power of two */
    unsigned invoke_lanes;   /* the same, of those in which invoke_simd works */
    unsigned shared_bytes;   /* of a work-group, at most */
    unsigned group_items;    /* at most */
    bool is_cpu;             /* see target_is_cpu_device */
    /* The sub-group size that suits it best; 0 if the language's default does as well as any. */
    unsigned best_subgroup_size;
    unsigned sm; /* the NVIDIA architecture that its PTX is for, such as 80; 0 if it takes SPIR-V */
};

#define CHIP_ANY_CPU "opencl-cpu"
#define CHIP_USUAL_CUDA "sm_80"

/* NULL if no GPU has that name. */
const Chip *chip_named(const char *name);

/* For one chip, or with NULL for any device. */
Target target_for_gpu(const Chip *chip);

/* A CPU's OpenCL runtime gives neighbouring work-items the lanes of its own vectors. So it wants
 * them scalar, or else one for each row, with vectors as wide as SPIR-V has. */
static inline bool target_is_cpu_device(const Target *target)
{
    return target->chip && target->chip->is_cpu;
}

static inline bool target_is_cuda(const Target *target)
{
    return target->chip && target->chip->sm;
}

/* Whether a CPU target is x86-64. The only other that compiles is AArch64. */
bool target_is_x86(const Target *target);

/* Whether the target names no CPU, or one of its architecture. Offers those to `suggestion`. */
bool target_knows_cpu(const Target *target, Arena *arena, Suggestion *suggestion);

#endif
