/* Runs a work-group whose members wait for each other, each as a coroutine. */
#include "reference/kernel.h"
#include "runtime/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    MOST_MEMBERS = 16384,    /* each takes two of the 65,530 mappings that Linux gives a process */
    GUARD_BYTES = 64 * 1024, /* a whole number of pages anywhere */
    SPARE_STACK_BYTES = 256 * 1024, /* for externs, and for checking a call's arguments */
    STACK_BYTES_PER_LEVEL = 4096    /* of a tree; enough for a build with sanitizers */
};

typedef struct Member {
    ucontext_t context;
    Item item;
    Call call;
    const Node *meeting;   /* where it waits; NULL before its start and after its end */
    const Value *operands; /* of a sub-group's operation */
    Value *result;
} Member;

struct Team {
    Machine *machine;
    Launch *launch;
    Member *members;
    char *stacks;
    size_t stack_bytes; /* of each, with the guard below it */
    ucontext_t scheduler;
    Buffer shared; /* from the last meeting, if that was a shared `alloc` */
    bool failed;   /* whoever still waits is resumed only to unwind */
};

static void switch_context(Machine *machine, ucontext_t *from, const ucontext_t *to)
{
    Machine before = *machine;
    swapcontext(from, to);
    return_to(machine, &before);
}

static void resume(Team *team, Member *member)
{
    switch_context(team->machine, &team->scheduler, &member->context);
}

/* makecontext passes only ints. */
static void run_member(unsigned high, unsigned low)
{
    Member *member = scalar_to_address((Scalar)high << 32 | low);
    Team *team = member->item.launch->team;
    team->machine->item = &member->item;
    team->machine->stack_floor = 0;
    bool returned = call_run(&member->call);
    team->failed |= !returned;
}

static void prepare(Team *team, int64_t position)
{
    Member *member = &team->members[position];
    member->item = item_at(team->launch, team->launch->group, position);
    member->context.uc_link = &team->scheduler;
    member->context.uc_stack =
        (stack_t){.ss_sp = team->stacks + (size_t)position * team->stack_bytes + GUARD_BYTES,
                  .ss_size = team->stack_bytes - GUARD_BYTES};
    Scalar address = (uintptr_t)member;
    makecontext(&member->context, (void (*)(void))run_member, 2, (unsigned)(address >> 32),
                (unsigned)address);
}

bool meet(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    Team *team = machine->item->launch->team;
    Member *member = &team->members[machine->item->member];
    member->meeting = node;
    member->operands = operands;
    member->result = result;
    switch_context(machine, &member->context, &team->scheduler);
    member->meeting = NULL;
    return !team->failed;
}

/* The first member to go on allocates. The team's own hold lasts until all have taken theirs. */
bool allocate_shared(Machine *machine, const Node *node, const Value *dimensions)
{
    if (!meet(machine, node, NULL, NULL))
        return false;
    Team *team = machine->item->launch->team;
    Buffer *buffer = buffer_of(machine, node->var);
    if (machine->item->member > 0) {
        *buffer = hold_buffer(&team->shared);
        return true;
    }
    bool going = allocate_buffer(machine, node, dimensions);
    release_buffer(&team->shared);
    team->shared = hold_buffer(buffer);
    return going;
}

/* The first member to go on makes the call, while the others still wait. */
bool invoke_function(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    if (!meet(machine, node, operands, result))
        return false;
    Launch *launch = machine->item->launch;
    size_t lanes = (size_t)launch->subgroup_size;
    if (machine->item->member % launch->subgroup_size != 0)
        return true;
    const Member *members = &launch->team->members[machine->item->member];
    const Function *callee = node->callee;
    Value *results = malloc((node->count + 1) * lanes * sizeof(Value));
    if (!results)
        return lacks_memory(machine, node);
    Value *next = results + lanes;
    for (size_t i = 0; i < node->count; i++) {
        size_t width = i < callee->params.count ? callee->params.items[i]->var->type.lanes : 1;
        for (size_t lane = 0; lane < width; lane++)
            *next++ = members[lane].operands[i];
    }
    launch->invocations++;
    bool going = call_function(machine, node, results + lanes, results);
    launch->invocations++;
    for (size_t lane = 0; going && !type_is_void(node->type) && lane < lanes; lane++)
        *members[lane].result = results[lane % callee->result.lanes];
    free(results);
    return going;
}

/* The compiler has proved this for any program that has no race and reads only what it wrote. */
static bool are_together(Team *team, const Member *members, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        if (members[i].meeting == members->meeting)
            continue;
        const Member *present = members->meeting ? members : &members[i];
        const Member *absent = members->meeting ? &members[i] : members;
        team->machine->evaluation->ending = ENDING_BROKE_PROMISE;
        return succeeds(team->machine, present->meeting,
                        error_printf(team->machine->error,
                                     "work-item (%s) waits here, but work-item (%s) does not come",
                                     item_name(&present->item).text,
                                     item_name(&absent->item).text));
    }
    return true;
}

static void shuffle(const Member *members, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const Value *lane = &members[i].operands[1];
        *members[i].result = members[((int64_t)lane->bits % count + count) % count].operands[0];
        if (slack_exists(lane->slack))
            members[i].result->slack = SLACK_UNKNOWN;
    }
}

static bool reduce(Machine *machine, const Member *members, int64_t count)
{
    const Node *node = members->meeting;
    Op combiner = op_combiner_of(node->op);
    Value total = {.bits = scalar_identity((ScalarOp)combiner, node->type.kind)};
    for (int64_t i = 0; i < count; i++)
        if (!combine_in_any_order(machine, node, combiner, total, members[i].operands[0], &total))
            return false;
    for (int64_t i = 0; i < count; i++)
        *members[i].result = total;
    return true;
}

/* Runs until its members end, or wait for the whole work-group. */
static bool run_subgroup(Team *team, Member *members, int64_t count)
{
    for (;;) {
        for (int64_t i = 0; i < count && !team->failed; i++)
            resume(team, &members[i]);
        if (team->failed || !are_together(team, members, count))
            return false;
        if (members->meeting && members->meeting->op == OP_INVOKE)
            continue;
        if (!members->meeting || !op_is_collective(members->meeting->op))
            return true;
        if (members->meeting->op == OP_SUBGROUP_SHUFFLE)
            shuffle(members, count);
        else if (!reduce(team->machine, members, count))
            return false;
    }
}

static bool run_group(Team *team)
{
    Launch *launch = team->launch;
    for (int64_t i = 0; i < launch->members; i++)
        prepare(team, i);
    for (;;) {
        for (int64_t first = 0; first < launch->members; first += launch->subgroup_size) {
            int64_t rest = launch->members - first;
            if (!run_subgroup(team, &team->members[first],
                              rest < launch->subgroup_size ? rest : launch->subgroup_size))
                return false;
        }
        if (!are_together(team, team->members, launch->members))
            return false;
        if (!team->members->meeting)
            return true;
        launch->barriers += team->members->meeting->op == OP_BARRIER;
    }
}

static bool member_begin(const Team *team, size_t position)
{
    Member *member = &team->members[position];
    return mprotect(team->stacks + position * team->stack_bytes, GUARD_BYTES, PROT_NONE) == 0 &&
           call_copy(&member->call, team->launch->call) == 0 && getcontext(&member->context) == 0;
}

static bool team_begin(Team *team)
{
    const Launch *launch = team->launch;
    size_t levels = launch->call->plan->depth * STACK_BYTES_PER_LEVEL;
    team->stack_bytes = (levels / GUARD_BYTES + 2) * GUARD_BYTES + SPARE_STACK_BYTES;
    team->members = calloc((size_t)launch->members, sizeof(Member));
    team->stacks = mmap(NULL, (size_t)launch->members * team->stack_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (!team->members || team->stacks == MAP_FAILED)
        return false;
    for (size_t i = 0; i < (size_t)launch->members; i++)
        if (!member_begin(team, i))
            return false;
    return true;
}

static void team_end(Team *team)
{
    team->failed = true;
    for (int64_t i = 0; team->members && i < team->launch->members; i++) {
        if (team->members[i].meeting)
            resume(team, &team->members[i]);
        call_end(&team->members[i].call);
    }
    release_buffer(&team->shared);
    free(team->members);
    if (team->stacks != MAP_FAILED)
        munmap(team->stacks, (size_t)team->launch->members * team->stack_bytes);
}

bool run_teams(Machine *machine, const Node *node, Launch *launch)
{
    if (launch->members > MOST_MEMBERS) {
        machine->evaluation->ending = ENDING_UNDEFINED;
        return succeeds(machine, node,
                        error_printf(machine->error,
                                     "the reference evaluator runs at most %d work-items that wait "
                                     "for each other, but this work-group has %" PRId64,
                                     MOST_MEMBERS, launch->members));
    }
    Team team = {.machine = machine, .launch = launch};
    launch->team = &team;
    bool going = team_begin(&team) || lacks_memory(machine, node);
    for (; going && launch->group < launch->group_count; launch->group++)
        going = run_group(&team);
    team_end(&team);
    launch->team = NULL;
    return going;
}
