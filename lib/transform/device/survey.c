#include "transform/device/survey.h"

#include "ir/grid.h"
#include "ir/walk.h"
#include "scalar/cuda_launch.h"

#include <inttypes.h>

typedef struct Surveyor {
    Arena *arena;
    DeviceKernel *kernel;
    unsigned alignment; /* of each shared buffer */
    Map seen;           /* callees */
    Span first_f64, last_shared;
} Surveyor;

static void survey_function(Surveyor *surveyor, const Function *function);

static void note_kind(Surveyor *surveyor, Kind kind, Span span)
{
    DeviceKernel *kernel = surveyor->kernel;
    if (kind == KIND_F64 && !(kernel->features & 1U << FEATURE_F64))
        surveyor->first_f64 = span;
    kernel->features |= (kind == KIND_F64) << FEATURE_F64 | (kind == KIND_F16) << FEATURE_F16;
}

static bool survey_node(void *context, const Node *node)
{
    Surveyor *surveyor = context;
    DeviceKernel *kernel = surveyor->kernel;
    note_kind(surveyor, node_declares(node) ? node->var->type.kind : node->type.kind, node->span);
    if (node->op == OP_FLAT_ATOMIC && kind_bits(node->type.kind) == 64)
        kernel->features |= 1U << FEATURE_ATOMICS_64;
    if (node->op == OP_ALLOC && node->choice == SPACE_SHARED) {
        surveyor->last_shared = node->span;
        uint64_t *bytes = &kernel->shared_bytes;
        if (__builtin_add_overflow(*bytes, -*bytes % surveyor->alignment, bytes) ||
            __builtin_add_overflow(*bytes, alloc_bytes(node), bytes))
            *bytes = UINT64_MAX;
    }
    if (node_calls(node) && node->callee->body && !map_get(&surveyor->seen, node->callee)) {
        map_put(surveyor->arena, &surveyor->seen, node->callee, node);
        survey_function(surveyor, node->callee);
    }
    return node->op != OP_ASSERT;
}

static void survey_function(Surveyor *surveyor, const Function *function)
{
    VEC_EACH(param, &function->params)
        note_kind(surveyor, (*param)->var->type.kind, (*param)->var->span);
    walk(function->body, survey_node, surveyor);
}

static const char *list_sizes(Arena *arena, unsigned sizes)
{
    Text text = {.arena = arena};
    for (unsigned rest = sizes; rest; rest &= rest - 1)
        text_printf(&text, "%s%u",
                    rest == sizes       ? ""
                    : rest & (rest - 1) ? ", "
                                        : " and ",
                    rest & -rest);
    return text_string(&text);
}

static void refuse_what_is_lacking(const Surveyor *surveyor, const Chip *chip,
                                   Diagnostics *diagnostics)
{
    const DeviceKernel *kernel = surveyor->kernel;
    const Function *function = kernel->function;
    if (!chip->has_f64 && kernel->features & 1U << FEATURE_F64)
        diagnose(diagnostics, SEVERITY_ERROR, surveyor->first_f64,
                 "%s has no f64; use f32, or --mcpu=pvc", chip->name);
    if (kernel->subgroup_size & ~chip->subgroup_sizes)
        diagnose(diagnostics, SEVERITY_ERROR, function->span,
                 "%s has no sub-group size %u, only %s", chip->name, kernel->subgroup_size,
                 list_sizes(surveyor->arena, chip->subgroup_sizes));
    if (kernel->shared_bytes > chip->shared_bytes)
        diagnose(diagnostics, SEVERITY_ERROR, surveyor->last_shared,
                 "@%s needs %" PRIu64 " bytes of shared memory, and %s has %u", function->name,
                 kernel->shared_bytes, chip->name, chip->shared_bytes);
    VEC_EACH(launch, &kernel->launches) {
        const Node *grid = node_last(*launch);
        double items = 1;
        int64_t size;
        for (unsigned d = 0; d < grid->choice; d++)
            items *= node_is_int(grid_local(grid, d), &size) ? (double)size : 1;
        if (kernel->sees_groups && items > chip->group_items)
            diagnose(diagnostics, SEVERITY_ERROR, (*launch)->span,
                     "a work-group has at most %u work-items on %s, not %.0f", chip->group_items,
                     chip->name, items);
    }
}

static void note_lone_items(const DeviceKernel *kernel, Diagnostics *diagnostics)
{
    VEC_EACH(launch, &kernel->launches)
        if (kernel->sees_groups && !grid_has_local(node_last(*launch)))
            diagnose(diagnostics, SEVERITY_NOTE, (*launch)->span,
                     "@%s can tell its work-groups, so with no 'local' each has one work-item, "
                     "which leaves most of a device idle",
                     kernel->function->name);
}

bool survey_kernels(DeviceModule *device, const Chip *chip, Diagnostics *diagnostics)
{
    size_t errors = diagnostics->errors;
    VEC_EACH(kernel, &device->kernels) {
        Surveyor surveyor = {device->ir->arena, kernel,
                             .alignment = chip && chip->sm ? CUDA_SHARED_ALIGNMENT : 1};
        survey_function(&surveyor, kernel->function);
        note_lone_items(kernel, diagnostics);
        if (chip)
            refuse_what_is_lacking(&surveyor, chip, diagnostics);
    }
    return diagnostics->errors == errors;
}
