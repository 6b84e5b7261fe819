/* A launch as a call to the device. */
#include "ir/grid.h"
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
    VEC_PUSH(ir->arena, args, ir_index(ir, kernel->sees_groups));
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
