/* Slices and reshapes, as a first element, a shape and strides in another buffer's memory. */
#include "ir/view.h"
#include "reference/machine.h"
#include "runtime/value.h"

#include <stdio.h>

typedef struct Viewer {
    Machine *machine;
    const Node *node;
    const Var *var;
    const Value *operands; /* in step with the node's, but for the first */
} Viewer;

PRINTF_LIKE(4)
static bool refuse(const Viewer *viewer, const int64_t *values, size_t count, const char *format,
                   ...)
{
    TircError *error = viewer->machine->error;
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return succeeds(viewer->machine, viewer->node, error_assertion(error, message, values, count));
}

static bool slice(const Viewer *viewer, Buffer *view)
{
    const char *name = viewer->var->name;
    for (unsigned d = 0, rank = 0; d < view_rank(viewer->node->args[0]); d++) {
        Cut cut = slice_cut(viewer->node, d);
        int64_t extent = view->shape[d];
        int64_t start = cut.start ? (int64_t)viewer->operands[cut.start].bits : 0;
        int64_t end = cut.end ? (int64_t)viewer->operands[cut.end].bits : extent;
        if (cut.is_point && (start < 0 || start >= extent))
            return refuse(viewer, (int64_t[]){start, extent}, 2, BAD_POINT, d, name);
        if (start < 0 || start > end || end > extent)
            return refuse(viewer, (int64_t[]){start, end, extent}, 3, BAD_INTERVAL, d, name);
        /* An empty buffer's strides can be anything. */
        view->base = (int64_t)((uint64_t)view->base + (uint64_t)start * (uint64_t)view->strides[d]);
        if (!cut.is_point) {
            view->shape[rank] = end - start;
            view->strides[rank++] = view->strides[d];
        }
    }
    return true;
}

/* -1 if there are too many. */
static int64_t count_elements(const DLTensor *tensor)
{
    int64_t count = !tensor_is_empty(tensor);
    for (int32_t d = 0; d < tensor->ndim; d++)
        if (__builtin_mul_overflow(count, tensor->shape[d], &count))
            return -1;
    return count;
}

static bool reshape(const Viewer *viewer, Buffer *view)
{
    const char *name = viewer->var->name;
    DLTensor tensor = {.ndim = (int32_t)view_rank(viewer->node->args[0]), .shape = view->shape};
    int64_t count = count_elements(&tensor);
    for (int32_t d = 0; d < tensor.ndim && count != 0; d++)
        if (view->shape[d] > 1 && view->strides[d] != tensor_compact_stride(&tensor, d))
            return refuse(viewer, NULL, 0, SCATTERED_RESHAPE, name);
    tensor.ndim = viewer->node->choice;
    for (int32_t d = 0; d < tensor.ndim; d++) {
        view->shape[d] = (int64_t)viewer->operands[1 + d].bits;
        if (view->shape[d] < 0)
            return refuse(viewer, &view->shape[d], 1, NEGATIVE_RESHAPE, name);
    }
    if (count_elements(&tensor) != count)
        return refuse(viewer, &count, 1, UNEQUAL_RESHAPE, name);
    for (int32_t d = 0; d < tensor.ndim; d++)
        view->strides[d] = tensor_compact_stride(&tensor, d);
    return true;
}

bool take_view(Machine *machine, const Node *argument, const Value *operands, Buffer *view)
{
    if (argument->op == OP_BUFFER) {
        *view = *buffer_of(machine, argument->var);
        return true;
    }
    Viewer viewer = {machine, argument, view_buffer(argument),
                     operands + width_of(argument->args[0]) - 1};
    if (!take_view(machine, argument->args[0], operands, view))
        return false;
    view->is_unsure |= any_is_unsure(viewer.operands + 1, argument->count - 1);
    return (argument->op == OP_SLICE ? slice : reshape)(&viewer, view);
}
