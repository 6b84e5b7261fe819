/* A launch as a call to the device. */
#include "ir/grid.h"
#include "ir/walk.h"
#include "scalar/device_calls.h"
#include "transform/device/host.h"
#include "transform/device/separate.h"

typedef struct Packer {
    Module *ir;
    const Map *temporaries;
    Text forms;
    NodeList args;
} Packer;

const Node *call_device(Module *ir, const char *name, size_t count, const Node *const *args)
{
    NodeList all = {0};
    VEC_PUSH(ir->arena, &all, ir_string(ir, name));
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(ir->arena, &all, args[i]);
    return ir_evaluate(ir, ir_make(ir, OP_CALL_PACKED, TYPE_VOID, all.count, all.items));
}

static void add(Packer *packer, int form, const Node *value)
{
    text_printf(&packer->forms, "%c", form);
    VEC_PUSH(packer->ir->arena, &packer->args, value);
}

/* Every scalar travels as its bits. */
static void add_argument(Packer *packer, const KernelArgument *argument, const Node *value)
{
    Module *ir = packer->ir;
    Kind kind = value->type.kind;
    if (argument->role == ARGUMENT_SHARED) {
        add(packer, FORM_SHARED, value);
    } else if (argument->role == ARGUMENT_BUFFER) {
        const Node *number = map_get(packer->temporaries, value->var);
        add(packer, var_is_writable(argument->var) ? FORM_WRITE : FORM_READ,
            number ? number : value);
    } else {
        add(packer, '0' + (int)kind_bytes(kind),
            kind == KIND_BOOL ? ir_cast(ir, KIND_U8, value)
                              : ir_reinterpret(ir, kind_unsigned(kind), value));
    }
}

typedef struct Crossing {
    Arena *arena;
    int64_t dimension; /* the fastest */
    Map followers;     /* the variables that depend on the id there */
    bool is_found;
} Crossing;

static bool follows(const void *context, const Node *node)
{
    const Crossing *crossing = context;
    return node->op == OP_GLOBAL_ID
               ? node_is(node->args[0], crossing->dimension)
               : node->op == OP_VAR && map_get(&crossing->followers, node->var);
}

/* Looks for an access in which neighbouring work-items take different rows. */
static bool find_crossing(void *context, const Node *node)
{
    Crossing *crossing = context;
    if (node->op == OP_LET && node_find(node, follows, crossing))
        map_put(crossing->arena, &crossing->followers, node->var, node);
    for (unsigned d = 1; node_is_access(node) && d < node->args[0]->var->rank; d++)
        crossing->is_found |= node_find(node->args[d], follows, crossing) != NULL;
    return !crossing->is_found;
}

/* Work-items with loops are taken to share what they read, as those of a matrix product do. */
static Grouping choose_grouping(Module *ir, const DeviceKernel *kernel)
{
    if (kernel->sees_groups)
        return GROUPING_EXACT;
    /* ESIMD code works out its ids from the local size, which a smaller last group would upset. */
    if (kernel->function->is_esimd)
        return GROUPING_EVEN;
    Crossing crossing = {ir->arena, .dimension = kernel->function->rank - 1};
    walk(kernel->source->body, find_crossing, &crossing);
    return crossing.is_found || node_has(kernel->source->body, EFFECT_LOOPS) ? GROUPING_TILES
                                                                             : GROUPING_ROWS;
}

bool launches_fit(const DeviceModule *device, Diagnostics *diagnostics)
{
    enum {
        BEFORE_GRID = 4 /* the name, the forms, the rank and the grouping */
    };
    size_t errors = diagnostics->errors;
    VEC_EACH(kernel, &device->kernels) {
        const Function *function = kernel->function;
        size_t room = MAX_PARAMETERS - BEFORE_GRID - 3 * (size_t)function->rank;
        if (kernel->arguments.count > room)
            diagnose(diagnostics, SEVERITY_ERROR, function->span,
                     "@%s takes %zu arguments, with its sizes and the origin of each buffer that "
                     "has strides, and a launch of rank %u on a device has room for %zu",
                     function->name, kernel->arguments.count, function->rank, room);
    }
    return diagnostics->errors == errors;
}

/* With no `local`, a kernel that can tell gets groups of 1, as on every other engine. */
void emit_device_launch(Module *ir, const DeviceModule *device, const Node *launch,
                        const Map *shapes, const Map *temporaries, NodeList *out)
{
    const DeviceKernel *kernel = device_kernel_of(device, launch);
    NodeList values = bind_device_launch(ir, kernel, launch, shapes, out);
    const Node *grid = values.items[kernel->arguments.count];
    Packer packer = {ir, temporaries, .forms = {.arena = ir->arena}};
    NodeList *args = &packer.args;
    VEC_PUSH(ir->arena, args, ir_string(ir, kernel->function->name));
    VEC_PUSH(ir->arena, args, NULL);
    VEC_PUSH(ir->arena, args, ir_index(ir, grid->choice));
    VEC_PUSH(ir->arena, args, ir_index(ir, choose_grouping(ir, kernel)));
    bool is_free = !grid_has_local(grid) && !kernel->sees_groups;
    for (size_t i = 0; i < grid->count; i++)
        VEC_PUSH(ir->arena, args,
                 is_free && i / grid->choice == 1 ? ir_index(ir, 0) : grid->args[i]);
    for (size_t i = 0; i < kernel->arguments.count; i++)
        add_argument(&packer, &kernel->arguments.items[i], values.items[i]);
    args->items[1] = ir_string(ir, text_string(&packer.forms));
    ir->span = launch->span;
    ir_emit(ir, out, call_device(ir, DEVICE_LAUNCH, args->count, args->items));
}
