/* The instructions that the lanes of a mask run as one: shuffles, votes, reductions, barriers. */
#include "machine.h"

/* The lane that a shuffle reads, or -1 if that lies outside the reader's segment. */
static int shuffle_source(const Step *step, int lane)
{
    int b = (int)(value_of(step, step->in->in[1], lane) % WARP);
    int c = (int)(value_of(step, step->in->in[2], lane) & 0x1f1f), segment = c >> 8;
    int bound = (lane & segment) | (c % WARP & ~segment);
    if (step->in->variant == UP)
        return lane - b >= bound ? lane - b : -1;
    int source = step->in->variant == DOWN        ? lane + b
                 : step->in->variant == BUTTERFLY ? lane ^ b
                                                  : (lane & segment) | (b & ~segment);
    return source <= bound ? source : -1;
}

static void shuffle(const Step *step)
{
    const Instruction *in = step->in;
    Register before = step->warp->registers[in->in[0].reg];
    Lanes undefined = undefined_in(step, 1) | undefined_in(step, 2);
    EACH_LANE(lane, step->lanes) {
        int found = shuffle_source(step, (int)lane), source = found < 0 ? (int)lane : found;
        undefined |= ((before.undefined | ~step->lanes) >> source & 1) << lane;
        set_output(step, 0, lane, before.lanes[source] + in->in[0].constant);
        if (in->outputs > 1)
            set_output(step, 1, lane, found >= 0);
    }
    mark_outputs(step, undefined);
    if (in->outputs > 1)
        step->warp->registers[in->out[1]].undefined &= ~step->lanes;
}

static uint64_t vote(const Step *step)
{
    Lanes ayes = 0;
    EACH_LANE(lane, step->lanes)
        ayes |= (value_of(step, step->in->in[0], lane) & 1) << lane;
    bool all = ayes == step->lanes;
    int variant = step->in->variant;
    return variant == BALLOT ? ayes : variant == ALL ? all : variant == ANY ? !!ayes : all || !ayes;
}

static uint64_t reduce(const Step *step)
{
    Instruction combine = {
        .op = step->in->combine, .type = step->in->type, .source = step->in->type};
    uint64_t total = value_of(step, step->in->in[0], __builtin_ctz(step->lanes));
    EACH_LANE(lane, step->lanes & (step->lanes - 1))
        total = evaluate(&combine, (uint64_t[5]){total, value_of(step, step->in->in[0], lane)});
    return total;
}

static void run_together(const Step *step)
{
    if (step->in->op == OP_SHFL) {
        shuffle(step);
    } else if (step->in->op == OP_WARP_BARRIER) {
        step->machine->clock++;
        EACH_LANE(lane, step->lanes)
            step->warp->threads[lane].synchronized = step->machine->clock;
    } else {
        uint64_t result = step->in->op == OP_VOTE ? vote(step) : reduce(step);
        mark_outputs(step, undefined_in(step, 0) & step->lanes ? step->lanes : 0);
        EACH_LANE(lane, step->lanes)
            set_output(step, 0, lane, result);
    }
}

Lanes run_collective(const Step *step)
{
    Operand mask_operand = step->in->in[step->in->inputs - 1];
    require_defined(step, mask_operand, step->lanes);
    Lanes done = 0;
    for (Lanes left = step->lanes; left;) {
        unsigned first = __builtin_ctz(left);
        Lanes mask = value_of(step, mask_operand, first);
        if (!(mask >> first & 1))
            fault(step, first, CUDA_ERROR_ILLEGAL_INSTRUCTION, "is not in its mask %#x", mask);
        EACH_LANE(lane, mask & step->lanes)
            if ((Lanes)value_of(step, mask_operand, lane) != mask)
                fault(step, first, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                      "its mask %#x is not that of lane %u", mask, lane);
        Step members = {step->machine, step->warp, step->in, mask & step->warp->alive};
        if (!(members.lanes & ~step->lanes)) {
            run_together(&members);
            done |= members.lanes;
        }
        left &= ~mask;
    }
    return done;
}
