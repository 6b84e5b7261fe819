/* Counts what a launch would cost a GPU. */
#include "machine.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SECTOR = 32,
    BANKS = 32,
    BANK_BYTES = 4
};

static Class class_of(const Instruction *in)
{
    Op op = in->op;
    if (op > OP_BARRIER)
        return CLASS_CONTROL;
    if (op >= OP_WARP_BARRIER || op == OP_FENCE)
        return CLASS_BARRIER;
    if (op >= OP_SHFL || op == OP_ACTIVEMASK)
        return CLASS_WARP;
    if (op == OP_MOV || op == OP_CVTA)
        return CLASS_MOVE;
    if (op == OP_CVT)
        return CLASS_CONVERT;
    if ((op >= OP_SQRT && op <= OP_TANH) || op == OP_DIV || op == OP_REM)
        return CLASS_SPECIAL;
    return is_float(in->source) ? CLASS_FLOAT : CLASS_INTEGER;
}

void profile_instruction(Profile *profile, const Instruction *in)
{
    if (!accesses_memory(in))
        profile->instructions[class_of(in)]++;
}

/* How many aligned units the lanes touch. If banks is given, it counts those of each bank. */
static unsigned count_units(const uint64_t addresses[WARP], Lanes lanes, unsigned unit,
                            unsigned banks[BANKS])
{
    uint64_t seen[WARP], greatest = 0;
    unsigned count = 0;
    EACH_LANE(lane, lanes) {
        uint64_t number = addresses[lane] >> __builtin_ctz(unit);
        unsigned i = number > greatest ? 0 : count;
        while (i && seen[i - 1] != number)
            i--;
        if (i)
            continue;
        greatest = number > greatest ? number : greatest;
        seen[count++] = number;
        if (banks)
            banks[number % BANKS]++;
    }
    return count;
}

/* Wide accesses are served half or a quarter of a warp at a time. */
static unsigned count_conflicts(const uint64_t addresses[WARP], Lanes lanes, unsigned size)
{
    unsigned together = size <= BANK_BYTES ? WARP : BANKS * BANK_BYTES / size, conflicts = 0;
    for (unsigned first = 0; first < WARP; first += together) {
        unsigned banks[BANKS] = {0}, turns = 1;
        count_units(addresses, lanes & low_bits(UINT32_MAX, together) << first, BANK_BYTES, banks);
        for (int bank = 0; bank < BANKS; bank++)
            turns = banks[bank] > turns ? banks[bank] : turns;
        conflicts += turns - 1;
    }
    return conflicts;
}

void profile_access(const Step *step, Space space, const uint64_t addresses[WARP])
{
    const Instruction *in = step->in;
    Profile *profile = &step->machine->profile;
    Class class = in->space == PARAMETER || space == CONSTANT ? CLASS_MOVE
                  : space == SHARED                           ? CLASS_SHARED
                  : space == LOCAL                            ? CLASS_LOCAL
                                                              : CLASS_GLOBAL;
    profile->instructions[in->op == OP_ATOM ? CLASS_ATOMIC : class]++;
    if (!step->lanes || (class != CLASS_GLOBAL && class != CLASS_SHARED))
        return;
    Traffic *traffic = &profile->traffic[class == CLASS_SHARED][in->op != OP_LD];
    uint64_t size = access_bytes(in);
    traffic->requests++;
    traffic->bytes_by_width[__builtin_ctz(size)] += size * __builtin_popcount(step->lanes);
    if (class == CLASS_SHARED) {
        traffic->bank_conflicts += count_conflicts(addresses, step->lanes, size);
    } else {
        traffic->sectors += count_units(addresses, step->lanes, SECTOR, NULL);
        traffic->bytes_used += size * count_units(addresses, step->lanes, size, NULL);
    }
}

static void print_traffic(const Traffic *t, bool shared, bool writes)
{
    fprintf(stderr, "  %s %s: requests=%" PRIu64, shared ? "shared" : "global",
            writes ? "stores" : "loads", t->requests);
    if (shared)
        fprintf(stderr, " bank_conflicts=%" PRIu64, t->bank_conflicts);
    else
        fprintf(stderr, " sectors=%" PRIu64 " bytes_used=%" PRIu64 " coalescing=%" PRIu64 "%%",
                t->sectors, t->bytes_used, 100 * t->bytes_used / (t->sectors * SECTOR));
    for (size_t i = 0; i < COUNT(t->bytes_by_width); i++)
        if (t->bytes_by_width[i])
            fprintf(stderr, " bytes_in_b%d=%" PRIu64, 8 << i, t->bytes_by_width[i]);
    fputc('\n', stderr);
}

void profile_print(const Profile *profile, const Launch *launch)
{
    static const char *const names[CLASS_COUNT] = {"integer", "float",  "special", "convert",
                                                   "move",    "global", "shared",  "local",
                                                   "atomic",  "warp",   "barrier", "control"};
    const unsigned *grid = launch->grid, *block = launch->block;
    fprintf(stderr, "launch %s: grid=%u,%u,%u block=%u,%u,%u shared_bytes=%" PRIu64 " stream=%d\n",
            launch->kernel->name, grid[0], grid[1], grid[2], block[0], block[1], block[2],
            launch->kernel->shared_bytes + launch->dynamic_shared, launch->stream);
    fprintf(stderr, "  instructions: total=%" PRIu64, launch->instructions);
    for (int i = 0; i < CLASS_COUNT; i++)
        fprintf(stderr, " %s=%" PRIu64, names[i], profile->instructions[i]);
    fputc('\n', stderr);
    for (int shared = 0; shared < 2; shared++)
        for (int writes = 0; writes < 2; writes++)
            if (profile->traffic[shared][writes].requests)
                print_traffic(&profile->traffic[shared][writes], shared, writes);
}
