/* Runs a block: each warp in turn, up to the next barrier. Every thread has a program counter of
 * its own, and those of a warp that are at one instruction run it together. */
#include "machine.h"

#include <string.h>

void require_defined(const Step *step, Operand operand, Lanes lanes)
{
    EACH_LANE(lane, lanes & step->warp->registers[operand.reg].undefined)
        fault(step, lane, CUDA_ERROR_LAUNCH_FAILED,
              "uses a value that a shuffle read from an inactive lane");
}

static Lanes lanes_where(const Step *step, Operand predicate)
{
    if (!predicate.reg)
        return predicate.constant & 1 ? step->lanes : 0;
    Lanes lanes = 0;
    for (unsigned lane = 0; lane < WARP; lane++)
        lanes |= (value_of(step, predicate, lane) & 1) << lane;
    return lanes & step->lanes;
}

/* An undefined value does no harm where it is selected away. */
static Lanes undefined_result(const Step *step)
{
    const Instruction *in = step->in;
    Lanes any = 0;
    for (int i = 0; i < in->inputs; i++)
        any |= undefined_in(step, i);
    if (any && in->op == OP_SELP) {
        Lanes first = lanes_where(step, in->in[2]);
        return undefined_in(step, 2) | (undefined_in(step, 0) & first) |
               (undefined_in(step, 1) & ~first);
    }
    if (any && in->type.kind == PREDICATE && (in->op == OP_AND || in->op == OP_OR))
        for (int i = 0; i < 2; i++) {
            Lanes set = lanes_where(step, in->in[i]);
            any &= undefined_in(step, i) | (in->op == OP_AND ? set : ~set);
        }
    return any;
}

static uint64_t add_with_carry(const Step *step, unsigned lane, const uint64_t x[5])
{
    const Instruction *in = step->in;
    uint64_t *carry = &step->warp->registers[R_CARRY].lanes[lane];
    unsigned __int128 a = low_bits(x[0], in->type.bits), b = low_bits(x[1], in->type.bits);
    b += in->op >= OP_ADDC ? *carry & 1 : 0;
    a = in->op == OP_ADD || in->op == OP_ADDC ? a + b : a - b;
    if (in->flags & CARRY)
        *carry = a >> in->type.bits & 1;
    return a;
}

static void compute(const Step *step)
{
    const Instruction *in = step->in;
    mark_outputs(step, undefined_result(step));
    bool carries = in->flags & CARRY || in->op == OP_ADDC || in->op == OP_SUBC;
    /* Several outputs are the parts of one result. */
    int part = in->op == OP_SETP ? 1 : in->type.bits / in->outputs;
    uint64_t x[5] = {0};
    EACH_LANE(lane, step->lanes) {
        for (int i = 0; i < in->inputs; i++)
            x[i] = value_of(step, in->in[i], lane);
        uint64_t result = carries                   ? add_with_carry(step, lane, x)
                          : in->op == OP_ACTIVEMASK ? step->lanes
                                                    : evaluate(in, x);
        for (int i = 0; i < in->outputs; i++)
            set_output(step, i, lane, result >> i * part);
    }
}

static void copy_parameters(const Thread *thread, Extents to, Extents from)
{
    for (int i = 0; i < to.count; i++)
        memcpy(thread->local + (int64_t)(to.items[i].address - LOCAL_BASE),
               thread->local + (int64_t)(from.items[i].address - LOCAL_BASE), to.items[i].size);
}

static void transfer_control(const Step *step, unsigned lane)
{
    const Instruction *in = step->in;
    Warp *warp = step->warp;
    Thread *thread = &warp->threads[lane];
    if (in->op == OP_BRA) {
        thread->pc = in->target;
    } else if (in->op == OP_BARRIER) {
        warp->at_barrier |= 1u << lane;
    } else if (in->op == OP_CALL) {
        copy_parameters(thread, in->callee->parameters, in->arguments);
        thread->calls[thread->depth++] = thread->pc;
        thread->pc = in->callee->first;
    } else if (in->op == OP_RET && thread->depth) {
        thread->pc = thread->calls[--thread->depth];
        const Instruction *call = &step->machine->module->code[thread->pc - 1];
        copy_parameters(thread, call->results, call->callee->results);
    } else if (in->op == OP_TRAP) {
        fault(step, lane, CUDA_ERROR_LAUNCH_FAILED, "trapped");
    } else {
        warp->alive &= ~(1u << lane);
        warp->awaiting_lanes = 0; /* they may have waited for this one */
    }
}

static void move_lanes(Warp *warp, Lanes lanes, int pc)
{
    EACH_LANE(lane, lanes)
        warp->threads[lane].pc = pc;
}

static void meet_in_warp(Step *step, int pc)
{
    Warp *warp = step->warp;
    EACH_LANE(lane, warp->awaiting_lanes)
        if (warp->threads[lane].pc == pc)
            step->lanes |= 1u << lane;
    Lanes done = run_collective(step);
    move_lanes(warp, step->lanes, pc);
    move_lanes(warp, done, pc + 1);
    warp->awaiting_lanes = (warp->awaiting_lanes | step->lanes) & ~done;
}

/* Runs lanes from pc to where they may part, or meet others. */
static void run_straight(Machine *m, Warp *warp, Lanes lanes, int pc)
{
    for (;; pc++) {
        const Instruction *in = &m->module->code[pc];
        Step step = {m, warp, in, lanes};
        require_defined(&step, in->guard, lanes);
        step.lanes = lanes_where(&step, in->guard);
        m->launch->instructions++;
        if (m->launch->profiled)
            profile_instruction(&m->profile, in);
        if (accesses_memory(in))
            access_memory(&step);
        else if (in->op < OP_FENCE)
            compute(&step);
        if (in->op < OP_SHFL && !in[1].joins)
            continue;
        move_lanes(warp, lanes, pc + 1);
        if (in->op >= OP_BARRIER)
            EACH_LANE(lane, step.lanes)
                transfer_control(&step, lane);
        else if (in->op >= OP_SHFL)
            meet_in_warp(&step, pc);
        return;
    }
}

static void run_warp(Machine *m, Warp *warp)
{
    const Instruction *code = m->module->code;
    for (Lanes ready; (ready = warp->alive & ~warp->at_barrier & ~warp->awaiting_lanes);) {
        const Thread *leader = &warp->threads[__builtin_ctz(ready)];
        Lanes together = 0;
        EACH_LANE(lane, ready) {
            const Thread *t = &warp->threads[lane];
            if (t->depth != leader->depth ? t->depth > leader->depth
                                          : code[t->pc].distance > code[leader->pc].distance) {
                leader = t;
                together = 0;
            }
            together |= (Lanes)(t->pc == leader->pc) << lane;
        }
        run_straight(m, warp, together, leader->pc);
    }
}

/* An operand of the barrier with a count at which all of the warp waits; else -1. */
static int64_t counted_operand(Machine *m, Warp *warp, int operand)
{
    if (!warp->alive || warp->at_barrier != warp->alive)
        return -1;
    unsigned lane = (unsigned)__builtin_ctz(warp->alive);
    Step step = {m, warp, &m->module->code[warp->threads[lane].pc - 1], 0};
    return step.in->inputs == 2 ? (int64_t)(uint32_t)value_of(&step, step.in->in[operand], lane)
                                : -1;
}

/* Returns whether one such barrier had just its count of threads, in whole warps. */
static bool pass_counted_barrier(Machine *m)
{
    for (unsigned i = 0; i < m->warp_count; i++) {
        int64_t number = counted_operand(m, &m->warps[i], 0);
        Lanes waiting = 0;
        for (unsigned k = 0; number >= 0 && number < BARRIERS && k < m->warp_count; k++)
            waiting |= (Lanes)(counted_operand(m, &m->warps[k], 0) == number) << k;
        if ((int64_t)__builtin_popcount(waiting) * WARP != counted_operand(m, &m->warps[i], 1))
            continue;
        m->clock++;
        EACH_LANE(one, waiting) {
            m->warps[one].at_barrier = 0;
            EACH_LANE(other, waiting)
                m->warps[one].met[other] = m->clock;
        }
        return true;
    }
    return false;
}

/* Threads that have exited count as having arrived. Returns whether any thread is left. */
static bool pass_barrier(Machine *m)
{
    const Instruction *first = NULL;
    uint32_t first_number = 0;
    for (Warp *warp = m->warps; warp < m->warps + m->warp_count; warp++) {
        EACH_LANE(lane, warp->awaiting_lanes)
            fault(&(Step){m, warp, &m->module->code[warp->threads[lane].pc], 0}, lane,
                  CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: a lane of the mask never comes here");
        EACH_LANE(lane, warp->at_barrier) {
            Step step = {m, warp, &m->module->code[warp->threads[lane].pc - 1], 0};
            uint32_t number = value_of(&step, step.in->in[0], lane);
            if (!first) {
                first = step.in;
                first_number = number;
            }
            if (number != first_number || step.in->inputs == 2 ||
                (step.in != first && (step.in->flags | first->flags) & ALIGNED))
                fault(&step, lane, CUDA_ERROR_LAUNCH_TIMEOUT,
                      "deadlock: other threads wait at the barrier on line %d", first->line);
        }
        warp->at_barrier = 0;
    }
    m->synchronized = ++m->clock;
    return first;
}

void run_block(Machine *m)
{
    do {
        for (unsigned i = 0; i < m->warp_count; i++)
            run_warp(m, &m->warps[i]);
    } while (pass_counted_barrier(m) || pass_barrier(m));
}
