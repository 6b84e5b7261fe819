#include "transform/device/separate.h"

#include "ir/arith.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "transform/bind_call.h"

#include <string.h>

typedef struct Launches {
    Arena *arena;
    Map of; /* for each kernel that has any, a NodeList for each rank from 0 */
} Launches;

static bool note_launch(void *context, const Node *node)
{
    Launches *launches = context;
    if (node->op == OP_LAUNCH) {
        NodeList *lists = map_get(&launches->of, node->callee);
        if (!lists)
            lists = ARENA_NEW(launches->arena, NodeList, MAX_GRID_RANK + 1);
        map_put(launches->arena, &launches->of, node->callee, lists);
        VEC_PUSH(launches->arena, &lists[node_last(node)->choice], node);
    }
    return node_has(node, EFFECT_OPAQUE);
}

static Map find_launches(const Module *module)
{
    Launches launches = {.arena = module->arena};
    VEC_EACH(function, &module->functions)
        if ((*function)->body)
            walk((*function)->body, note_launch, &launches);
    return launches.of;
}

static bool cross_off_callee(void *context, const Node *node)
{
    Launches *unused = context;
    if (node_calls(node))
        *map_counter(unused->arena, &unused->of, node->callee) = 0;
    return node_has(node, EFFECT_OPAQUE);
}

typedef struct Asked {
    Arena *arena;
    Map seen; /* callees */
    size_t rank;
} Asked;

/* Finds the least rank that has every dimension that the code asks about. */
static bool note_dimension(void *context, const Node *node)
{
    Asked *asked = context;
    if (op_asks_dimension(node->op)) {
        Scalar last = node->args[0]->op == OP_CONST ? node->args[0]->value : MAX_GRID_RANK - 1;
        asked->rank = last < MAX_GRID_RANK && last >= asked->rank ? last + 1 : asked->rank;
    }
    if (node->op == OP_CALL && node->callee->body &&
        ++*map_counter(asked->arena, &asked->seen, node->callee) == 1)
        walk(node->callee->body, note_dimension, asked);
    return true;
}

Map find_unlaunched_kernels(const Module *module)
{
    Map traits = find_traits(module);
    Launches unused = {.arena = module->arena};
    VEC_EACH(each, &module->functions) {
        const Function *function = *each;
        bool is_invocable = function->is_esimd && !(map_count(&traits, function) & TRAIT_PLACED);
        if (function->kind != FUNCTION_KERNEL && !is_invocable)
            continue;
        Asked asked = {.arena = module->arena, .rank = 1};
        walk(function->body, note_dimension, &asked);
        *map_counter(module->arena, &unused.of, function) = asked.rank;
    }
    VEC_EACH(function, &module->functions)
        if ((*function)->body)
            walk((*function)->body, cross_off_callee, &unused);
    return unused.of;
}

void export_unused_kernels(Module *module)
{
    Map unlaunched = find_unlaunched_kernels(module);
    VEC_EACH(function, &module->functions)
        (*function)->exported_rank = (unsigned)map_count(&unlaunched, *function);
}

/* A function is copied for each way in which it is reached, since each is compiled differently. */
typedef enum Side {
    SIDE_SPMD,
    SIDE_ESIMD,
    SIDE_INVOKED,
    SIDE_COUNT
} Side;

typedef struct Separator {
    Module *host;
    DeviceModule *device;
    Map copies[SIDE_COUNT]; /* of the callees */
    bool in_esimd;          /* of the function being copied */
    Map names;              /* of the entry points */
} Separator;

static Function *copy_function(Separator *separator, const Function *function);

static const Node *call_copy(void *context, const Node *node)
{
    Separator *separator = context;
    Module *ir = separator->device->ir;
    if (!node_calls(node))
        return node;
    Side side = node->op == OP_INVOKE ? SIDE_INVOKED : separator->in_esimd ? SIDE_ESIMD : SIDE_SPMD;
    Function *copy = map_get(&separator->copies[side], node->callee);
    if (!copy) {
        copy = copy_function(separator, node->callee);
        copy->is_invoked = side == SIDE_INVOKED;
        map_put(ir->arena, &separator->copies[side], node->callee, copy);
    }
    return ir_with_callee(ir, node, copy, node->count, node->args);
}

static Function *copy_function(Separator *separator, const Function *function)
{
    Module *ir = separator->device->ir;
    Function *copy = function->body ? ir_clone_function(ir, function, &(Map){0})
                                    : arena_copy(ir->arena, function, 1, sizeof *function);
    bool from_esimd = separator->in_esimd;
    separator->in_esimd = copy->is_esimd = function->is_esimd || from_esimd;
    if (copy->body)
        copy->body = rewrite_upward(ir, copy->body, call_copy, separator);
    separator->in_esimd = from_esimd;
    VEC_PUSH(ir->arena, &ir->functions, copy);
    return copy;
}

static void list_arguments(Module *host, DeviceKernel *kernel)
{
    const Function *source = kernel->source;
    for (size_t i = 0; i < source->params.count; i++) {
        const Node *param = source->params.items[i];
        const Var *var = kernel->function->params.items[i]->var;
        VEC_PUSH(host->arena, &kernel->arguments,
                 var_is_buffer(var)
                     ? (KernelArgument){ARGUMENT_BUFFER, var, param}
                     : (KernelArgument){ARGUMENT_VALUE, var, ir_ref(host, param->var)});
        if (declaration_has_strides(param))
            VEC_PUSH(host->arena, &kernel->arguments,
                     (KernelArgument){ARGUMENT_ORIGIN, var, param});
    }
    for (size_t i = 0; i < source->sizes.count; i++)
        VEC_PUSH(host->arena, &kernel->arguments,
                 (KernelArgument){ARGUMENT_VALUE, kernel->function->sizes.items[i],
                                  ir_ref(host, source->sizes.items[i])});
}

/* place-buffers has put these first, each after the `let` of its length. */
static void take_shared_as_arguments(Separator *separator, DeviceKernel *kernel)
{
    Module *ir = separator->device->ir;
    Function *function = kernel->function;
    const Node *body = function->body;
    Map renamed = {0};
    for (size_t i = 1; i < body->count && body->args[i]->op == OP_ALLOC &&
                       alloc_bytes(body->args[i]) == UINT64_MAX;
         i += 2) {
        const Node *alloc = body->args[i];
        Kind kind = alloc->var->type.kind;
        Node head = {
            .op = OP_PARAM, .type = TYPE_VOID, .span = alloc->span, .choice = SPACE_SHARED};
        head.var = ir_buffer(ir, alloc->var->name, kind, ROLE_INOUT, 1);
        map_put(ir->arena, &renamed, alloc->var, ir_ref(ir, head.var));
        const Node *length = body->args[i - 1]->args[0];
        VEC_PUSH(ir->arena, &function->params, ir_with_args(ir, &head, 1, &length));
        length = kernel->source->body->args[i - 1]->args[0];
        VEC_PUSH(ir->arena, &kernel->arguments,
                 (KernelArgument){ARGUMENT_SHARED, head.var,
                                  index_scale(separator->host, length, kind_bytes(kind))});
    }
    size_t skipped = 2 * renamed.count;
    if (skipped > 0)
        function->body =
            ir_clone(ir, ir_block(ir, body->count - skipped, body->args + skipped), &renamed);
}

static void fix_local_size(DeviceKernel *kernel)
{
    enum {
        LARGEST = 1 << 16
    };
    unsigned sizes[MAX_GRID_RANK] = {0};
    VEC_EACH(launch, &kernel->launches) {
        const Node *grid = node_last(*launch);
        for (unsigned d = 0; d < grid->choice; d++) {
            int64_t size;
            if (!grid_has_local(grid) || !node_is_int(grid_local(grid, d), &size) || size < 1 ||
                size > LARGEST || (sizes[d] && sizes[d] != size))
                return;
            sizes[d] = (unsigned)size;
        }
    }
    memcpy(kernel->function->local_size, sizes, sizeof sizes);
}

/* A kernel keeps the name that it was written with, unless another entry point has taken it. */
static const char *choose_name(Separator *separator, const Function *source, unsigned rank)
{
    Module *host = separator->host;
    const char *name = source->written_as ? source->written_as->name : source->name;
    if (map_get_name(&separator->names, name))
        name = source->name;
    for (bool is_new = false;
         map_get_name(&separator->names, name) || (is_new && module_find(host, name));
         is_new = true)
        name = arena_printf(host->arena, "%s_%ud", name, rank);
    map_put_name(host->arena, &separator->names, name, name);
    return name;
}

static void add_kernel(Separator *separator, const Function *source, unsigned rank,
                       NodeList launches)
{
    Module *host = separator->host;
    unsigned traits = traits_of(&(Map){0}, source->body);
    DeviceKernel kernel = {.source = source,
                           .function = copy_function(separator, source),
                           .launches = launches,
                           .subgroup_size = (traits & TRAIT_SUBGROUPS) || source->subgroup_size
                                                ? device_subgroup_size(source)
                                                : 0,
                           .sees_groups = traits & TRAIT_SEES_GROUPS};
    kernel.function->rank = rank;
    kernel.function->name = choose_name(separator, source, rank);
    list_arguments(host, &kernel);
    take_shared_as_arguments(separator, &kernel);
    if (kernel.sees_groups)
        fix_local_size(&kernel);
    VEC_PUSH(host->arena, &separator->device->kernels, kernel);
}

DeviceModule *separate_device_code(Module *host)
{
    Separator separator = {.host = host, .device = ARENA_NEW(host->arena, DeviceModule, 1)};
    Module *ir = separator.device->ir = ARENA_NEW(host->arena, Module, 1);
    *ir = (Module){host->arena, host->source_name, .var_count = host->var_count};
    Map launches = find_launches(host);
    VEC_EACH(function, &host->functions) {
        const NodeList *lists = map_get(&launches, *function);
        if ((*function)->kind == FUNCTION_HOST && (*function)->exported_rank)
            copy_function(&separator, *function)->is_invoked = true;
        else if (!lists && (*function)->exported_rank)
            add_kernel(&separator, *function, (*function)->exported_rank, (NodeList){0});
        for (unsigned rank = 1; lists && rank <= MAX_GRID_RANK; rank++)
            if (lists[rank].count > 0)
                add_kernel(&separator, *function, rank, lists[rank]);
    }
    return separator.device;
}

/* Of tirc's names, ptxas refuses these, and keeps those that begin with two underscores. */
void name_entries_for_ptx(DeviceModule *device)
{
    static const char *const reserved[] = {"_", "A7", "WARP_SZ", "function_name", "inlined_at"};
    VEC_EACH(kernel, &device->kernels) {
        const char *name = kernel->function->name;
        bool is_reserved = strncmp(name, "__", 2) == 0;
        for (size_t i = 0; i < COUNT_OF(reserved); i++)
            is_reserved |= strcmp(name, reserved[i]) == 0;
        if (is_reserved)
            kernel->function->name = arena_printf(device->ir->arena, "%s$", name);
    }
}

DeviceModule device_kernels_of_kind(const DeviceModule *device, bool is_esimd)
{
    Arena *arena = device->ir->arena;
    DeviceModule part = {.ir = ARENA_NEW(arena, Module, 1)};
    *part.ir = (Module){arena, device->ir->source_name, .var_count = device->ir->var_count};
    VEC_EACH(function, &device->ir->functions)
        if (!is_esimd || !(*function)->is_invoked)
            VEC_PUSH(arena, &part.ir->functions, *function);
    VEC_EACH(kernel, &device->kernels)
        if (kernel->function->is_esimd == is_esimd)
            VEC_PUSH(arena, &part.kernels, *kernel);
    return part;
}

NodeList bind_device_launch(Module *ir, const DeviceKernel *kernel, const Node *launch,
                            const Map *shapes, NodeList *out)
{
    Map values = {0};
    bind_call(ir, shapes, launch_as_call(ir, launch), out, &values);
    const Node *grid = grid_bind(ir, node_last(launch), out);
    ir->span = launch->span;
    Place place = place_in(ir, grid);
    NodeList args = {0};
    VEC_EACH(argument, &kernel->arguments) {
        const Node *value =
            argument->role == ARGUMENT_SHARED
                ? place_answer_all(ir, &place, ir_clone(ir, argument->source, &values))
                : map_get(&values, argument->source->var);
        if (argument->role == ARGUMENT_ORIGIN)
            value = index_sub(ir, ir_index(ir, 0),
                              shape_offsets(ir, map_get(shapes, value->var)).first);
        VEC_PUSH(ir->arena, &args, value);
    }
    VEC_PUSH(ir->arena, &args, grid);
    return args;
}
