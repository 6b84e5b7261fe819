/* Loads, stores and atomics, with their checks. */
#include "machine.h"

#include <inttypes.h>
#include <string.h>

/* One thread's part in an access. */
typedef struct {
    unsigned lane, size;
    Space space;
    uint64_t address;
    uint8_t *bytes;
    History *history;
} Place;

static bool holds(Extent extent, const Place *place)
{
    return place->address - extent.address < extent.size &&
           place->address - extent.address + place->size <= extent.size;
}

static _Noreturn void refuse(const Step *step, const Place *place, Status status, const char *why)
{
    fault(step, place->lane, status, "the access of %u bytes at %#" PRIx64 " is %s", place->size,
          place->address, why);
}

static void resolve_space(const Step *step, Place *place)
{
    for (Space space = SHARED; place->space == GENERIC && space <= PARAMETER; space++)
        if (place->address - GENERIC_WINDOW(space) <= UINT32_MAX) {
            place->space = space;
            place->address -= GENERIC_WINDOW(space);
        }
    if (place->space >= SHARED)
        place->address = (uint32_t)place->address;
    /* The parameters of calls live in local memory. */
    if (step->in->space == PARAMETER && place->address < PARAMETER_BASE)
        place->space = LOCAL;
}

/* Sets the place's bytes, or says why it has none. */
static const char *locate(const Step *step, Place *place)
{
    Machine *m = step->machine;
    const Function *kernel = m->launch->kernel;
    bool writes = step->in->op != OP_LD;
    if (place->space == SHARED) {
        uint64_t slot = place->address >> SLOT_BITS;
        if (slot >= (uint64_t)m->module->slots.count || !holds(m->shared[slot].extent, place))
            return "outside every variable of the block's shared memory";
        uint64_t offset = place->address - m->shared[slot].extent.address;
        place->bytes = m->shared[slot].bytes + offset;
        place->history = m->shared[slot].history + offset;
    } else if (place->space == LOCAL) {
        uint64_t below = m->module->callee_bytes;
        if (!holds((Extent){LOCAL_BASE - below, below + kernel->local_bytes}, place))
            return "outside the thread's local memory";
        if (step->in->op == OP_ATOM)
            return "atomic, in local memory";
        place->bytes =
            step->warp->threads[place->lane].local + (int64_t)(place->address - LOCAL_BASE);
    } else if (place->space == PARAMETER) {
        if (writes || !holds((Extent){PARAMETER_BASE, kernel->parameter_bytes}, place))
            return "not a read of the kernel's parameters";
        place->bytes = m->launch->parameters + (place->address - PARAMETER_BASE);
    } else {
        const Allocation *a = allocation_holding(place->address, place->size);
        if (!a || a->awaited || a->device != m->module->device)
            return "outside every allocation of the device";
        if ((place->space != GENERIC && place->space != a->space) ||
            (writes && a->space == CONSTANT))
            return "in the wrong space";
        place->bytes = a->bytes + (place->address - a->address);
    }
    return NULL;
}

static bool unordered(const Step *step, const Access *earlier, const Access *now)
{
    if (earlier->clock < step->machine->synchronized || earlier->thread == now->thread ||
        (earlier->atomic && now->atomic) ||
        earlier->clock < step->warp->met[earlier->thread / WARP])
        return false;
    const Thread *threads = step->warp->threads;
    return earlier->thread / WARP != now->thread / WARP ||
           earlier->clock >= threads[earlier->thread % WARP].synchronized ||
           earlier->clock >= threads[now->thread % WARP].synchronized;
}

static void check_order(const Step *step, const Access *earlier, const Access *now, const char *was)
{
    if (unordered(step, earlier, now))
        fault(step, now->thread % WARP, CUDA_ERROR_LAUNCH_FAILED,
              "a race on shared memory that thread %u %s on line %d", earlier->thread, was,
              earlier->line);
}

/* Two readers are remembered: the latest, and another, of another warp if there is one. */
static void remember_read(const Step *step, History *history, const Access *now)
{
    Access *latest = &history->reads[0], *other = &history->reads[1];
    bool keep_other = other->thread / WARP != now->thread / WARP && unordered(step, other, now);
    if (latest->thread != now->thread && !keep_other)
        *other = *latest;
    *latest = *now;
}

/* Threads may write the same value to one place. written is NULL for a load. */
static void check_races(const Step *step, const Place *place, const uint8_t *written)
{
    Access now = {step->machine->clock, step->warp->first_thread + place->lane,
                  step->in->op == OP_ATOM, step->in->line};
    unsigned grain = step->machine->launch->kernel->shared_grain;
    for (unsigned i = 0; i < place->size; i += grain) {
        History *history = &place->history[i];
        if (!written || now.atomic || memcmp(written + i, place->bytes + i, grain) != 0)
            check_order(step, &history->write, &now, "wrote");
        if (written) {
            check_order(step, &history->reads[0], &now, "read");
            check_order(step, &history->reads[1], &now, "read");
            history->write = now;
        } else {
            remember_read(step, history, &now);
        }
    }
}

static uint64_t read_element(const uint8_t *bytes, Type type)
{
    if (type_bytes(type) == sizeof(uint32_t)) {
        uint32_t word; /* the commonest size, and far quicker as a constant */
        memcpy(&word, bytes, sizeof word);
        return extend(word, type);
    }
    uint64_t value = 0;
    memcpy(&value, bytes, type_bytes(type));
    return extend(value, type);
}

static void load(const Step *step, const Place *place)
{
    if (place->history)
        check_races(step, place, NULL);
    Type type = step->in->type;
    for (size_t i = 0; i < step->in->vector; i++)
        set_output(step, (int)i, place->lane,
                   read_element(place->bytes + i * type_bytes(type), type));
}

static uint64_t update_atomically(const Step *step, const Place *place)
{
    const Instruction *in = step->in;
    Instruction update = {.op = in->combine, .type = in->type, .source = in->type};
    if (in->type.kind == FLOAT && in->type.bits == 32 && place->space != SHARED)
        update.flags = FLUSH;
    uint64_t x[5] = {read_element(place->bytes, in->type), value_of(step, in->in[1], place->lane),
                     value_of(step, in->in[2], place->lane)};
    if (in->outputs)
        set_output(step, 0, place->lane, x[0]);
    return evaluate(&update, x);
}

static void store(const Step *step, const Place *place)
{
    const Instruction *in = step->in;
    uint8_t written[16 + sizeof(uint64_t)];
    for (size_t i = 0; i < in->vector; i++) {
        uint64_t value = in->op == OP_ATOM ? update_atomically(step, place)
                                           : value_of(step, in->in[1 + i], place->lane);
        memcpy(written + i * type_bytes(in->type), &value, sizeof value);
    }
    if (place->history)
        check_races(step, place, written);
    memcpy(place->bytes, written, place->size);
}

void access_memory(const Step *step)
{
    const Instruction *in = step->in;
    for (int i = 0; i < in->inputs; i++)
        require_defined(step, in->in[i], step->lanes);
    uint64_t addresses[WARP];
    Space space = in->space;
    EACH_LANE(lane, step->lanes) {
        Place place = {lane, access_bytes(in), in->space,
                       .address = value_of(step, in->in[0], lane)};
        resolve_space(step, &place);
        if (place.address & (place.size - 1))
            refuse(step, &place, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
        const char *problem = locate(step, &place);
        if (problem)
            refuse(step, &place, CUDA_ERROR_ILLEGAL_ADDRESS, problem);
        if (in->op == OP_LD)
            load(step, &place);
        else
            store(step, &place);
        addresses[lane] = place.address;
        space = place.space;
    }
    mark_outputs(step, 0);
    if (step->machine->launch->profiled)
        profile_access(step, space, addresses);
}
