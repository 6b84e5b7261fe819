/* The dispatch loop. Calls take frames on the machine's own stack, and never recurse in C. */
#include "runtime/host.h"
#include "runtime/vm/machine.h"
#include "scalar/typed.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_STACK_BYTES = 1 << 30
};

int machine_reserve(Machine *machine, size_t bytes, const char *what)
{
    if (bytes <= machine->memory_left) {
        machine->memory_left -= bytes;
        return 0;
    }
    if (!machine->host || !machine->host->memory_limit)
        return error_printf(machine->error, "out of memory: '%s' needs %zu bytes", what, bytes);
    return error_printf(machine->error,
                        "over the memory limit of %zu bytes: %zu more are needed for '%s'",
                        machine->host->memory_limit, bytes, what);
}

/* Gives the frame's new address, or NULL. */
static char *grow_stack(Machine *machine, const char *frame, size_t frame_bytes)
{
    size_t offset = (size_t)(frame - machine->stack);
    size_t bytes = FRAME_ALIGNMENT;
    while (bytes < offset + frame_bytes)
        bytes *= 2;
    size_t held = machine->grown_stack ? (size_t)(machine->stack_end - machine->stack) : 0;
    if (machine_reserve(machine, bytes - held, "the stack of calls") != 0)
        return NULL;
    char *stack = bytes <= MAX_STACK_BYTES ? aligned_alloc(FRAME_ALIGNMENT, bytes) : NULL;
    if (!stack) {
        error_printf(machine->error, "out of memory for the stack of calls");
        return NULL;
    }
    memcpy(stack, machine->stack, (size_t)(machine->stack_end - machine->stack));
    free(machine->grown_stack);
    machine->grown_stack = machine->stack = stack;
    machine->stack_end = stack + bytes;
    return stack + offset;
}

static inline bool find_lanes(const Instruction *access, const char *frame, char **lanes)
{
    const Buffer *buffer = BUFFER(frame, access->a);
    Scalar first = REGISTER(frame, access->b);
    if (!buffer_reaches(buffer, first) || !buffer_reaches(buffer, first + access->lanes - 1))
        return false;
    *lanes = buffer->origin + (int64_t)first * kind_bytes(access->kind);
    return true;
}

/* Whether two runs of that many bytes overlap without being the same. */
static inline bool straddles(const char *a, const char *b, size_t bytes)
{
    return (uintptr_t)a - (uintptr_t)b + bytes - 1 < 2 * bytes - 1 && a != b;
}

// clang-format off
#define A REGISTER(frame, ip->a)
#define B REGISTER(frame, ip->b)
#define C REGISTER(frame, ip->c)
#define D REGISTER(frame, ip->d)
#define RETURN_ADDRESS (*(const Instruction **)frame)
#define ELEMENT(T) ((T *)BUFFER(frame, ip->a)->origin)[(int64_t)B]

#define DISPATCH do { goto *handlers[ip->handler]; } while (0)
#define NEXT do { ip++; DISPATCH; } while (0)
/* A call has run as many instructions as it is far into its function, less what its jumps skipped
 * and plus what they repeated. So only jumps and returns need to count. A call spends its own
 * position until it returns, or deep recursion would run on credit. */
#define SPEND(count) do { steps -= (count); if (__builtin_expect(steps < 0, 0)) goto out_of_steps; } while (0)
#define JUMP_IF(condition) \
    do { if (condition) { SPEND(1 - (int64_t)ip->number); ip += ip->number; DISPATCH; } NEXT; } while (0)
#define LEAVE_CALL do { ip = RETURN_ADDRESS; frame -= ip->a; steps += ip->position; depth--; } while (0)
#define FAIL(report) do { (void)(report); goto failed; } while (0)
#define REACH(offset) if (__builtin_expect(!buffer_reaches(BUFFER(frame, ip->a), offset), 0))

#define RUN_APPLY(op, K, value) do_##op##_##K: D = (Scalar)(value); NEXT;
#define RUN_DIVISION(op, K, value) \
    do_##op##_##K: if (B == 0) goto divided_by_zero; D = (Scalar)(value); NEXT;
#define RUN_COMPARISON(op, K, holds) \
    RUN_APPLY(op, K, holds) do_IF_##op##_##K: JUMP_IF(holds); do_UNLESS_##op##_##K: JUMP_IF(!(holds));
#define RUN_CAST(to, from, value) do_##to##_FROM_##from: D = (Scalar)(value); NEXT;
#define RUN_LOAD(K, T) do_LOAD_##K: REACH(B) goto outside_buffer; D = (Scalar)ELEMENT(T); NEXT;
#define RUN_STORE(K, T) do_STORE_##K: REACH(B) goto outside_buffer; ELEMENT(T) = (T)D; NEXT;

int machine_run(Machine *machine, const Instruction *start)
{
#define HANDLER(name) &&do_##name,
    static const void *const handlers[] = {ALL_HANDLERS};
#undef HANDLER
    TircError *error = machine->error;
    const Instruction *ip = start;
    char *frame = machine->stack;
    unsigned depth = 0;
    int64_t steps = machine->steps_left;
    DISPATCH;

    // NOLINTBEGIN(bugprone-signed-char-misuse)
    FAST_APPLIES(RUN_APPLY)
    FAST_DIVISIONS(RUN_DIVISION)
    FAST_COMPARISONS(RUN_COMPARISON)
    FAST_CASTS(RUN_CAST)
    FAST_LOADS(RUN_LOAD)
    FAST_STORES(RUN_STORE)
    // NOLINTEND(bugprone-signed-char-misuse)

do_MOVE:        D = A; NEXT;
do_SELECT:      D = A ? B : C; NEXT;
do_CAST:        D = scalar_cast(ip->kind, ip->choice, A); NEXT;
do_COPY:        memmove(frame + ip->d, lanes_of(frame, ip->a), (size_t)ip->number); NEXT;
do_JUMP:        JUMP_IF(true);
do_JUMP_IF:     JUMP_IF(A != 0);
do_JUMP_UNLESS: JUMP_IF(A == 0);
    // clang-format on

do_CHECK:
    if (((int64_t)A < 0) | ((int64_t)A >= (int64_t)B))
        FAIL(error_subscript(error, ip->text, (int64_t)A, (int64_t)B));
    NEXT;

do_APPLY: {
    ScalarStatus status = scalar_apply(ip->choice, ip->kind, (Scalar[]){A, B, C}, &D);
    if (status == SCALAR_DIVIDED_BY_ZERO || (status != SCALAR_OK && ip->checks_overflow))
        FAIL(error_of_status(error, status));
    NEXT;
}

do_LOOP: {
    int64_t next, end = (int64_t)A;
    if (__builtin_add_overflow((int64_t)D, (int64_t)B, &next))
        NEXT;
    D = (Scalar)next;
    JUMP_IF(next < end);
}

do_CALL: {
    const Routine *callee = ip->callee;
    SPEND(ip->position);
    if (++depth > MAX_CALL_DEPTH)
        FAIL(error_call_depth(error));
    frame += ip->a;
    if (__builtin_expect(machine->stack_end - frame < callee->frame_bytes, 0)) {
        frame = grow_stack(machine, frame, callee->frame_bytes);
        if (!frame)
            goto failed;
    }
    RETURN_ADDRESS = ip;
    /* Volatile, or this becomes a call of memcpy, which costs more than most functions' few do. */
    volatile Scalar *constants = &REGISTER(frame, callee->first_constant);
    for (size_t i = 0, count = callee->constant_count; i < count; i++)
        constants[i] = callee->constants[i];
    ip = callee->code;
    DISPATCH;
}

do_RETURN: {
    SPEND(ip->position);
    Scalar result = A;
    LEAVE_CALL;
    D = result;
    NEXT;
}

do_RETURN_VECTOR: {
    SPEND(ip->position);
    const char *result = lanes_of(frame, ip->a);
    size_t bytes = (size_t)ip->number;
    LEAVE_CALL;
    memmove(frame + ip->d, result, bytes);
    NEXT;
}

/* Contiguous lanes are read where they lie, by the instruction that needs them. If they are not all
 * within the buffer, the service finds the one to report. */
do_BORROW: {
    char *lanes;
    if (!find_lanes(ip, frame, &lanes))
        goto do_SERVICE;
    *(char **)(frame + ip->d) = lanes;
    NEXT;
}

do_STORE_VECTOR: {
    char *lanes;
    if (!find_lanes(ip, frame, &lanes))
        goto do_SERVICE;
    memmove(lanes, lanes_of(frame, ip->d), (size_t)ip->number);
    NEXT;
}

/* The next instruction stores the result. It is skipped if the kernel can write there itself. */
do_KERNEL_TO_BUFFER: {
    const char *a = lanes_of(frame, ip->a), *b = lanes_of(frame, ip->b),
               *c = lanes_of(frame, ip->c);
    size_t bytes = (size_t)ip[1].number;
    char *out;
    if (find_lanes(ip + 1, frame, &out) && !straddles(a, out, bytes) && !straddles(b, out, bytes) &&
        !straddles(c, out, bytes) && ip->kernel(out, a, b, c, ip->lanes)) {
        ip++;
        NEXT;
    }
}
do_KERNEL:
    if (ip->kernel(frame + ip->d, lanes_of(frame, ip->a), lanes_of(frame, ip->b),
                   lanes_of(frame, ip->c), ip->lanes))
        NEXT;
do_SERVICE:
    error->line = 0;
    machine->steps_left = steps;
    if (ip->service(machine, ip, frame) == 0) {
        steps = machine->steps_left;
        SPEND(0);
        NEXT;
    }
    if (error->line == 0)
        goto failed;
    return -1; /* an error from code that the host ran keeps its own position */

do_HALT:
    return 0;

out_of_steps:
    FAIL(error_printf(error, "over the limit of %" PRIu64 " steps", machine->host->step_limit));
divided_by_zero:
    FAIL(error_division_by_zero(error));
outside_buffer:
    error_outside_buffer(error, ip->text, BUFFER(frame, ip->a), B);
failed:
    error->line = ip->line;
    error->column = ip->column;
    return -1;
}
