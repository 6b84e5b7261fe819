/* The state of a running block. */
#pragma once

#include "device.h"

#include <setjmp.h>

typedef uint32_t Lanes;

#define EACH_LANE(lane, lanes) \
    for (Lanes rest = (lanes), lane; rest && ((lane) = __builtin_ctz(rest), 1); rest &= rest - 1)

typedef struct {
    uint64_t lanes[WARP];
    Lanes undefined; /* where it stems from a shuffle of an inactive lane */
} Register;

typedef struct {
    int pc, depth, calls[DEEPEST_CALL];
    uint64_t synchronized; /* the clock at its last barrier within the warp */
    uint8_t *local;        /* the byte at LOCAL_BASE */
} Thread;

typedef struct {
    Register *registers;
    Thread threads[WARP];
    unsigned first_thread;
    Lanes alive, at_barrier, awaiting_lanes;
    uint64_t met[WARP]; /* for each warp, the clock at their last barrier with a count */
} Warp;

typedef struct {
    uint64_t clock;
    uint16_t thread;
    bool atomic;
    int line;
} Access;

/* What has happened to the grain of shared memory that starts at a byte. */
typedef struct {
    Access write, reads[2];
} History;

typedef struct {
    Extent extent;
    uint8_t *bytes;
    History *history;
} SharedVariable;

/* clang-format off */
typedef enum {
    CLASS_INTEGER, CLASS_FLOAT, CLASS_SPECIAL, CLASS_CONVERT, CLASS_MOVE, CLASS_GLOBAL,
    CLASS_SHARED, CLASS_LOCAL, CLASS_ATOMIC, CLASS_WARP, CLASS_BARRIER, CLASS_CONTROL, CLASS_COUNT
} Class;
/* clang-format on */

typedef struct {
    uint64_t requests, bytes_by_width[5];
    uint64_t sectors, bytes_used, bank_conflicts;
} Traffic;

typedef struct {
    uint64_t instructions[CLASS_COUNT];
    Traffic traffic[2][2]; /* by whether it is shared, and whether it is a write */
} Profile;

typedef struct {
    Launch *launch;
    const Module *module;
    unsigned block[3], warp_count;
    Warp *warps;
    SharedVariable *shared; /* by slot */
    uint64_t clock;         /* counts barriers of either kind */
    uint64_t synchronized;  /* the clock at the last barrier of the block */
    Profile profile;
    Status status;
    jmp_buf faulted;
} Machine;

/* One instruction, as some lanes of a warp run it. */
typedef struct {
    Machine *machine;
    Warp *warp;
    const Instruction *in;
    Lanes lanes;
} Step;

_Noreturn void fault(const Step *step, unsigned lane, Status status, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void require_defined(const Step *step, Operand operand, Lanes lanes);

void run_block(Machine *machine);
void access_memory(const Step *step);
/* Returns the lanes that are done. The others must wait for more of their mask. */
Lanes run_collective(const Step *step);

void profile_instruction(Profile *profile, const Instruction *in);
void profile_access(const Step *step, Space space, const uint64_t addresses[WARP]);
void profile_print(const Profile *profile, const Launch *launch);

static inline uint64_t value_of(const Step *step, Operand operand, unsigned lane)
{
    return step->warp->registers[operand.reg].lanes[lane] + operand.constant;
}

static inline Lanes undefined_in(const Step *step, int input)
{
    return step->warp->registers[step->in->in[input].reg].undefined;
}

static inline void set_output(const Step *step, int output, unsigned lane, uint64_t value)
{
    step->warp->registers[step->in->out[output]].lanes[lane] = value;
}

static inline void mark_outputs(const Step *step, Lanes undefined)
{
    for (int i = 0; i < step->in->outputs; i++) {
        Register *r = &step->warp->registers[step->in->out[i]];
        r->undefined = (r->undefined & ~step->lanes) | (undefined & step->lanes);
    }
}
