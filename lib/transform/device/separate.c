#include "transform/device/separate.h"

#include "ir/walk.h"

typedef struct Ranks {
    Arena *arena;
    Map of; /* for each kernel, a counter with a bit for each rank at which it is launched */
} Ranks;

static bool note_launch(void *context, const Node *node)
{
    Ranks *ranks = context;
    if (node->op == OP_LAUNCH)
        *map_counter(ranks->arena, &ranks->of, node->callee) |= 1U << node_last(node)->choice;
    return node_has(node, EFFECT_OPAQUE);
}

static Map find_ranks(const Module *module)
{
    Ranks ranks = {.arena = module->arena};
    VEC_EACH(function, &module->functions)
        if ((*function)->body)
            walk((*function)->body, note_launch, &ranks);
    return ranks.of;
}

Map find_unlaunched_kernels(const Module *module)
{
    Map ranks = find_ranks(module);
    Map unlaunched = {0};
    VEC_EACH(function, &module->functions)
        if ((*function)->kind == FUNCTION_KERNEL && !map_count(&ranks, *function))
            map_put(module->arena, &unlaunched, *function, *function);
    return unlaunched;
}

/* The least rank that has every dimension that the code asks about. */
static unsigned rank_asked(Arena *arena, Map *seen, const Node *code)
{
    unsigned rank = 1;
    int64_t dimension;
    if (op_asks_dimension(code->op) && !node_is_int(code->args[0], &dimension))
        return MAX_GRID_RANK;
    if (op_asks_dimension(code->op) && dimension >= 0 && dimension < MAX_GRID_RANK)
        return (unsigned)dimension + 1;
    if (code->op == OP_CALL && code->callee->body && !map_get(seen, code->callee)) {
        map_put(arena, seen, code->callee, code);
        rank = rank_asked(arena, seen, code->callee->body);
    }
    EACH_OPERAND(operand, code) {
        unsigned inner = rank_asked(arena, seen, *operand);
        rank = inner > rank ? inner : rank;
    }
    return rank;
}

typedef struct Separator {
    Module *host;
    DeviceModule *device;
    Map copies; /* of the callees */
} Separator;

static Function *copy_function(Separator *separator, const Function *function);

static const Node *call_copy(void *context, const Node *node)
{
    Separator *separator = context;
    Module *ir = separator->device->ir;
    if (node->op != OP_CALL)
        return node;
    Function *copy = map_get(&separator->copies, node->callee);
    if (!copy) {
        copy = copy_function(separator, node->callee);
        map_put(ir->arena, &separator->copies, node->callee, copy);
    }
    Node head = *node;
    head.callee = copy;
    return ir_with_args(ir, &head, node->count, node->args);
}

static Function *copy_function(Separator *separator, const Function *function)
{
    Module *ir = separator->device->ir;
    Function *copy = function->body ? ir_clone_function(ir, function, &(Map){0})
                                    : arena_copy(ir->arena, function, 1, sizeof *function);
    if (copy->body)
        copy->body = rewrite_upward(ir, copy->body, call_copy, separator);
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

static void add_kernel(Separator *separator, const Function *source, unsigned rank, bool is_first)
{
    Module *host = separator->host;
    DeviceKernel kernel = {.source = source, .function = copy_function(separator, source)};
    kernel.function->rank = rank;
    if (!is_first) {
        const char *name = source->name;
        do
            name = arena_printf(host->arena, "%s_%ud", name, rank);
        while (module_find(host, name) || module_find(separator->device->ir, name));
        kernel.function->name = name;
    }
    list_arguments(host, &kernel);
    VEC_PUSH(host->arena, &separator->device->kernels, kernel);
}

DeviceModule *separate_device_code(Module *host, const Map *unlaunched)
{
    Separator separator = {host, ARENA_NEW(host->arena, DeviceModule, 1), {0}};
    Module *ir = separator.device->ir = ARENA_NEW(host->arena, Module, 1);
    *ir = (Module){host->arena, host->source_name, .var_count = host->var_count};
    Map launched = find_ranks(host);
    VEC_EACH(function, &host->functions) {
        size_t ranks = map_count(&launched, *function);
        if (!ranks && map_get(unlaunched, *function))
            ranks = 1U << rank_asked(host->arena, &(Map){0}, (*function)->body);
        for (unsigned rank = 1; rank <= MAX_GRID_RANK; rank++)
            if (ranks >> rank & 1)
                add_kernel(&separator, *function, rank, ranks % (1U << rank) == 0);
    }
    return separator.device;
}
