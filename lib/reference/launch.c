/* Runs a kernel once for each point of a range. */
#include "reference/kernel.h"

/* Work-items that never wait run one after the other, in one frame. */
static bool run_alone(Machine *machine, Launch *launch)
{
    bool going = true;
    for (; going && launch->group < launch->group_count; launch->group++) {
        for (int64_t member = 0; going && member < launch->members; member++) {
            Item item = item_at(launch, launch->group, member);
            machine->item = &item;
            going = call_run(launch->call);
            machine->item = NULL;
        }
    }
    return going;
}

/* A writable argument overlaps no other, so only these can have a race, each within itself. */
static bool watch_arguments(const Call *call, bool starts)
{
    bool going = true;
    VEC_EACH(param, &call->function->params) {
        if (!var_is_writable((*param)->var))
            continue;
        Buffer *buffer = call_buffer(call, (*param)->var);
        history_free(buffer->history);
        buffer->history = starts ? history_new(buffer->reach) : NULL;
        going &= buffer->history != NULL;
    }
    return going;
}

bool launch_kernel(Call *call, const Node *node, const Value *range)
{
    Machine *machine = call->machine;
    Launch launch = {call, .group_count = 1, .members = 1,
                     .subgroup_size = kernel_subgroup_size(call->function)};
    if (!grid_read(machine, node_last(node), range, &launch.grid))
        return false;
    for (unsigned d = 0; d < MAX_GRID_RANK; d++)
        if (launch.grid.global[d] == 0)
            return true;
    for (unsigned d = 0; d < MAX_GRID_RANK; d++) {
        launch.group_count *= launch.grid.groups[d];
        launch.members *= launch.grid.local[d];
    }
    bool going = !watch_arguments(call, true) ? lacks_memory(machine, node)
                 : call->plan->waits          ? run_teams(machine, node, &launch)
                                              : run_alone(machine, &launch);
    watch_arguments(call, false);
    return going;
}
