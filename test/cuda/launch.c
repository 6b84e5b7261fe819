/* Sets up each block of a launch in turn. */
#include "machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fault(const Step *step, unsigned lane, Status status, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    Machine *m = step->machine;
    m->status = report(status, "%s, line %d, '%s', block (%u, %u, %u), thread %u: %s",
                       m->launch->kernel->name, step->in->line, step->in->name, m->block[0],
                       m->block[1], m->block[2], step->warp->first_thread + lane, cause);
    longjmp(m->faulted, 1);
}

static void start_thread(const Machine *m, Warp *warp, unsigned lane)
{
    const Launch *launch = m->launch;
    Register *r = warp->registers;
    unsigned position = warp->first_thread + lane;
    for (int i = 0; i < 3; position /= launch->block[i++]) {
        r[R_TID + i].lanes[lane] = position % launch->block[i];
        r[R_NTID + i].lanes[lane] = launch->block[i];
        r[R_CTAID + i].lanes[lane] = m->block[i];
        r[R_NCTAID + i].lanes[lane] = launch->grid[i];
    }
    Lanes self = 1u << lane, lower = self - 1;
    uint64_t rest[] = {lane,         warp->first_thread / WARP, self,   lower,
                       lower | self, ~(lower | self),           ~lower, launch->dynamic_shared};
    for (size_t i = 0; i < COUNT(rest); i++)
        r[R_LANEID + i].lanes[lane] = rest[i];
    r[R_ZERO].lanes[lane] = 0;
    Thread *thread = &warp->threads[lane];
    thread->pc = launch->kernel->first;
    thread->depth = 0;
    memset(thread->local - m->module->callee_bytes, JUNK,
           m->module->callee_bytes + launch->kernel->local_bytes);
    warp->alive |= self;
}

static unsigned thread_count(const Launch *launch)
{
    return launch->block[0] * launch->block[1] * launch->block[2];
}

/* The last block runs first, since nothing promises the order that a loop would have. */
static void run_grid(Machine *m)
{
    if (setjmp(m->faulted))
        return;
    const unsigned *grid = m->launch->grid;
    for (uint64_t number = (uint64_t)grid[0] * grid[1] * grid[2]; number--;) {
        m->block[0] = number % grid[0];
        m->block[1] = number / grid[0] % grid[1];
        m->block[2] = number / grid[0] / grid[1];
        for (unsigned i = 0; i < thread_count(m->launch); i++)
            start_thread(m, &m->warps[i / WARP], i % WARP);
        for (int slot = 0; slot < m->module->slots.count; slot++)
            if (m->shared[slot].bytes)
                memset(m->shared[slot].bytes, JUNK, m->shared[slot].extent.size);
        m->synchronized = ++m->clock;
        run_block(m);
    }
}

static SharedVariable *allocate_shared(const Launch *launch)
{
    const Extents *slots = &launch->kernel->module->slots;
    SharedVariable *shared = calloc(slots->count, sizeof *shared);
    for (int slot = DYNAMIC_SLOT; slot < slots->count; slot++) {
        uint64_t size = slot == DYNAMIC_SLOT ? launch->dynamic_shared : slots->items[slot].size;
        if (size && launch->kernel->uses_slot[slot])
            shared[slot] = (SharedVariable){
                {slots->items[slot].address, size}, malloc(size), calloc(size, sizeof(History))};
    }
    return shared;
}

Status launch_run(Launch *launch)
{
    const Module *module = launch->kernel->module;
    Machine m = {launch, module, .warp_count = (thread_count(launch) + WARP - 1) / WARP};
    size_t warp_registers = module->callee_registers + launch->kernel->registers;
    size_t frame = module->callee_bytes + launch->kernel->local_bytes;
    Register *registers = malloc(m.warp_count * warp_registers * sizeof *registers);
    uint8_t *local = malloc(frame * m.warp_count * WARP + 1);
    for (size_t i = 0; i < m.warp_count * warp_registers; i++) {
        memset(registers[i].lanes, JUNK, sizeof registers[i].lanes);
        registers[i].undefined = 0;
    }
    m.shared = allocate_shared(launch);
    m.warps = calloc(m.warp_count, sizeof *m.warps);
    for (unsigned i = 0; i < m.warp_count; i++) {
        Warp *warp = &m.warps[i];
        warp->first_thread = i * WARP;
        warp->registers = registers + i * warp_registers + module->callee_registers;
        for (unsigned lane = 0; lane < WARP; lane++)
            warp->threads[lane].local = local + (i * WARP + lane) * frame + module->callee_bytes;
    }
    run_grid(&m);
    if (launch->profiled)
        profile_print(&m.profile, launch);
    for (int slot = 0; slot < module->slots.count; slot++) {
        free(m.shared[slot].bytes);
        free(m.shared[slot].history);
    }
    free(m.shared);
    free(m.warps);
    free(local);
    free(registers);
    return m.status;
}
