/* A launch as a call to the device. */
#include "ir/arith.h"
#include "ir/grid.h"
#include "scalar/device_calls.h"
#include "transform/bind_call.h"
#include "transform/device/host.h"

typedef struct Packer {
    Module *ir;
    const Map *shapes, *temporaries;
    Map values; /* of the kernel's parameters and sizes */
    Place place;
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
static void add_value(Packer *packer, const Node *value)
{
    Module *ir = packer->ir;
    Type type = value->type;
    for (unsigned i = 0; i < type.lanes; i++) {
        const Node *lane = type_is_vector(type) ? ir_extract(ir, value, ir_index(ir, i)) : value;
        add(packer, i == 0 ? '0' + (int)kind_bytes(type.kind) : FORM_LANE,
            type.kind == KIND_BOOL ? ir_cast(ir, KIND_U8, lane)
                                   : ir_reinterpret(ir, kind_unsigned(type.kind), lane));
    }
}

static void add_argument(Packer *packer, const KernelArgument *argument)
{
    Module *ir = packer->ir;
    const Node *source = argument->source;
    if (argument->role == ARGUMENT_SHARED) {
        const Node *bytes = ir_clone(ir, source, &packer->values);
        add(packer, FORM_SHARED, place_answer_all(ir, &packer->place, bytes));
        return;
    }
    const Node *value = map_get(&packer->values, source->var);
    if (argument->role == ARGUMENT_VALUE) {
        add_value(packer, value);
    } else if (argument->role == ARGUMENT_ORIGIN) {
        Offsets offsets = shape_offsets(ir, map_get(packer->shapes, value->var));
        add_value(packer, index_sub(ir, ir_index(ir, 0), offsets.first));
    } else {
        const Node *number = map_get(packer->temporaries, value->var);
        add(packer, var_is_writable(source->var) ? FORM_WRITE : FORM_READ, number ? number : value);
    }
}

/* With no `local`, a kernel that can tell gets groups of 1, as on every other engine. */
void emit_device_launch(Module *ir, const DeviceModule *device, const Node *launch,
                        const Map *shapes, const Map *temporaries, NodeList *out)
{
    const DeviceKernel *kernel = device_kernel_of(device, launch);
    Packer packer = {ir, shapes, temporaries, .forms = {.arena = ir->arena}};
    bind_call(ir, shapes, launch_as_call(ir, launch), out, &packer.values);
    const Node *grid = grid_bind(ir, node_last(launch), out);
    ir->span = launch->span;
    packer.place = place_in(ir, grid);

    NodeList *args = &packer.args;
    VEC_PUSH(ir->arena, args, ir_string(ir, kernel->function->name));
    VEC_PUSH(ir->arena, args, NULL);
    VEC_PUSH(ir->arena, args, ir_index(ir, grid->choice));
    VEC_PUSH(ir->arena, args, ir_index(ir, kernel->sees_groups));
    bool is_free = !grid_has_local(grid) && !kernel->sees_groups;
    for (size_t i = 0; i < grid->count; i++)
        VEC_PUSH(ir->arena, args,
                 is_free && i / grid->choice == 1 ? ir_index(ir, 0) : grid->args[i]);
    VEC_EACH(argument, &kernel->arguments)
        add_argument(&packer, argument);
    args->items[1] = ir_string(ir, text_string(&packer.forms));
    ir->span = launch->span;
    ir_emit(ir, out, call_device(ir, DEVICE_LAUNCH, args->count, args->items));
}
