/* Vector instructions that go lane by lane: the rare ones, and scattered accesses. */
#include "runtime/vm/machine.h"

#include <inttypes.h>
#include <string.h>

static Scalar read_lane(Kind kind, const char *lanes, size_t lane)
{
    return scalar_load(kind, lanes + lane * kind_bytes(kind));
}

static void write_lane(Kind kind, char *lanes, size_t lane, Scalar value)
{
    scalar_store(kind, lanes + lane * kind_bytes(kind), value);
}

SERVICE(lanes_apply)
{
    const ScalarOpInfo *info = scalar_op_info(instruction->choice);
    Kind kind = instruction->kind;
    const char *operands[] = {lanes_of(frame, instruction->a), lanes_of(frame, instruction->b),
                              lanes_of(frame, instruction->c)};
    for (size_t lane = 0; lane < instruction->lanes; lane++) {
        Scalar values[COUNT_OF(operands)] = {0}, result;
        for (size_t i = 0; i < info->operands && i < COUNT_OF(operands); i++)
            values[i] = read_lane(kind, operands[i], lane);
        ScalarStatus status = scalar_apply(instruction->choice, kind, values, &result);
        if (status == SCALAR_DIVIDED_BY_ZERO ||
            (status != SCALAR_OK && instruction->checks_overflow))
            return error_of_status(machine->error, status);
        write_lane(info->gives_bool ? KIND_BOOL : kind, frame + instruction->d, lane, result);
    }
    return 0;
}

SERVICE(lanes_cast)
{
    Kind to = instruction->kind, from = instruction->choice;
    const char *lanes = lanes_of(frame, instruction->a);
    for (size_t lane = 0; lane < instruction->lanes; lane++)
        write_lane(to, frame + instruction->d, lane,
                   scalar_cast(to, from, read_lane(from, lanes, lane)));
    return 0;
}

SERVICE(lanes_check)
{
    const int64_t *subscripts = (const int64_t *)lanes_of(frame, instruction->a);
    const int64_t *extents = (const int64_t *)lanes_of(frame, instruction->b);
    for (size_t i = 0; i < instruction->lanes; i++)
        if (subscripts[i] < 0 || subscripts[i] >= extents[i])
            return error_subscript(machine->error, instruction->text, subscripts[i], extents[i]);
    return 0;
}

/* Only floats come here. */
SERVICE(lanes_ramp)
{
    Kind kind = instruction->kind;
    for (size_t lane = 0; lane < instruction->lanes; lane++) {
        Scalar operands[] = {scalar_cast(kind, KIND_INDEX, lane), REGISTER(frame, instruction->b)};
        scalar_apply(SCALAR_MUL, kind, operands, &operands[1]);
        operands[0] = REGISTER(frame, instruction->a);
        scalar_apply(SCALAR_ADD, kind, operands, &operands[0]);
        write_lane(kind, frame + instruction->d, lane, operands[0]);
    }
    return 0;
}

SERVICE(lanes_build)
{
    const Scalar *values = &REGISTER(frame, instruction->a);
    for (size_t lane = 0; lane < instruction->lanes; lane++)
        write_lane(instruction->kind, frame + instruction->d, lane, values[lane]);
    return 0;
}

SERVICE(lanes_extract)
{
    Scalar lane = REGISTER(frame, instruction->b) & (instruction->lanes - 1U);
    REGISTER(frame, instruction->d) =
        read_lane(instruction->kind, lanes_of(frame, instruction->a), lane);
    return 0;
}

SERVICE(lanes_shuffle)
{
    const char *lanes = lanes_of(frame, instruction->a);
    for (int32_t lane = 0; lane < instruction->number; lane++)
        write_lane(instruction->kind, frame + instruction->d, (size_t)lane,
                   read_lane(instruction->kind, lanes, instruction->immediates[lane]));
    return 0;
}

SERVICE(lanes_concat)
{
    size_t bytes = (size_t)instruction->lanes * kind_bytes(instruction->kind);
    memcpy(frame + instruction->d, lanes_of(frame, instruction->a), bytes);
    memcpy(frame + instruction->d + bytes, lanes_of(frame, instruction->b), bytes);
    return 0;
}

SERVICE(lanes_any_or_all)
{
    bool any = instruction->choice == SCALAR_BIT_OR;
    bool found = memchr(lanes_of(frame, instruction->a), any, instruction->lanes) != NULL;
    REGISTER(frame, instruction->d) = found == any;
    return 0;
}

int error_outside_buffer(TircError *error, const char *name, const Buffer *buffer, Scalar offset)
{
    return error_printf(
        error, "offset %" PRId64 " is outside '%s', which reaches offsets %" PRId64 "..%" PRId64,
        (int64_t)offset, name, buffer->first, buffer->first + (int64_t)buffer->count);
}

/* Inlined for each size and direction, so that a lane is one move. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED void move_lane(char *element, char *lane, size_t bytes, bool stores)
{
    memcpy(stores ? element : lane, stores ? lane : element, bytes);
}

SPECIALIZED int move_lanes(Machine *machine, const Instruction *instruction, char *frame,
                           int64_t bytes, bool stores)
{
    const Buffer buffer = *BUFFER(frame, instruction->a);
    const char *mask = lanes_of(frame, instruction->mask);
    const Scalar *offsets = (const Scalar *)lanes_of(frame, instruction->b);
    char *value = (char *)lanes_of(frame, instruction->d);
    int64_t count = instruction->lanes, last;
    bool is_strided = instruction->is_strided, is_masked = instruction->is_masked;
    Scalar base = offsets[0];
    int64_t stride = is_strided ? (int64_t)REGISTER(frame, instruction->c) : 0;

    if (is_strided && !is_masked && !__builtin_mul_overflow(stride, count - 1, &last) &&
        !__builtin_add_overflow((int64_t)base, last, &last) && buffer_reaches(&buffer, base) &&
        buffer_reaches(&buffer, (Scalar)last)) {
        char *first = buffer.origin + (int64_t)base * bytes;
#pragma GCC unroll 4
        for (int64_t lane = 0; lane < count; lane++)
            move_lane(first + lane * stride * bytes, value + lane * bytes, (size_t)bytes, stores);
        return 0;
    }
    for (int64_t lane = 0; lane < count; lane++) {
        Scalar offset = is_strided ? base + (Scalar)lane * (Scalar)stride : offsets[lane];
        if (is_masked && !mask[lane]) {
            if (!stores)
                memset(value + lane * bytes, 0, (size_t)bytes);
        } else if (buffer_reaches(&buffer, offset)) {
            move_lane(buffer.origin + (int64_t)offset * bytes, value + lane * bytes, (size_t)bytes,
                      stores);
        } else {
            return error_outside_buffer(machine->error, instruction->text, &buffer, offset);
        }
    }
    return 0;
}

SPECIALIZED int move_vector(Machine *machine, const Instruction *instruction, char *frame,
                            bool stores)
{
    switch (kind_bytes(instruction->kind)) {
    case 1:
        return move_lanes(machine, instruction, frame, 1, stores);
    case 2:
        return move_lanes(machine, instruction, frame, 2, stores);
    case 4:
        return move_lanes(machine, instruction, frame, 4, stores);
    default:
        return move_lanes(machine, instruction, frame, 8, stores);
    }
}

SERVICE(lanes_load)
{
    return move_vector(machine, instruction, frame, false);
}

SERVICE(lanes_store)
{
    return move_vector(machine, instruction, frame, true);
}
