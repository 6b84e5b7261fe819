/* What is particular to PTX. The CPU's emitter does the rest, and asks here first.
 *
 * Every address is a generic pointer until LLVM infers its space. Unlike on a CPU, nothing is
 * checked, and an `alloc` is not cleared. scalar/cuda_launch.h says what an entry takes. */
#ifndef TIRC_BACKEND_LLVM_PTX_PTX_H
#define TIRC_BACKEND_LLVM_PTX_PTX_H

#include "backend/llvm/emitter.h"
#include "ir/device_module.h"

/* An entry's name has no `$` but at its end. */
#define OWN_PREFIX "tirc$"

enum {
    WARP_SIZE = 32,
    WIDEST_ACCESS = 16 /* bytes, to which every `alloc` is aligned too */
};

/* The kernel being emitted. */
typedef struct Gpu {
    Diagnostics *diagnostics;
    const DeviceKernel *kernel; /* NULL in a function that kernels call */
    unsigned most_items;        /* in its work-groups */
    LLVMValueRef range;         /* the address of its CudaRange */
    LLVMValueRef mailboxes;     /* see subgroup.c; made on demand */
    Map allocs;                 /* the OP_ALLOC of a buffer, or the OP_PARAM of a shared argument */
    bool is_aligned;            /* inside a loop that promises so */
} Gpu;

/* kernels.c */
void ptx_emit_module(Emitter *emitter, const DeviceModule *device, Diagnostics *diagnostics);
LLVMValueRef ptx_call(Emitter *emitter, const Node *call);
LLVMValueRef ptx_to_passed(Emitter *emitter, Type type, LLVMValueRef value);

/* nodes.c. Each returns false for a node that a CPU takes in the same way. */
bool ptx_expression(Emitter *emitter, const Node *node, LLVMValueRef *value);
bool ptx_statement(Emitter *emitter, const Node *node);

/* place.c. The last two give an i32: the row-major place in the work-group, and its size. */
LLVMValueRef ptx_ask(Emitter *emitter, Op builtin, unsigned dimension);
void ptx_leave_if_past_range(Emitter *emitter);
LLVMValueRef ptx_item(Emitter *emitter);
LLVMValueRef ptx_items(Emitter *emitter);

/* subgroup.c */
LLVMValueRef ptx_subgroup_id(Emitter *emitter, Op builtin);
LLVMValueRef ptx_collective(Emitter *emitter, const Node *node);
unsigned ptx_most_items(const Emitter *emitter, const Function *kernel);

/* memory.c */
LLVMValueRef ptx_shared_bytes(Emitter *emitter, const char *name, uint64_t bytes);
LLVMValueRef ptx_dynamic_shared(Emitter *emitter, LLVMValueRef offset);
void ptx_alloc(Emitter *emitter, const Node *alloc);
LLVMValueRef ptx_is_aligned(Emitter *emitter, const Node *node);
LLVMValueRef ptx_access(Emitter *emitter, const Node *node);
LLVMValueRef ptx_atomic(Emitter *emitter, const Node *node);

/* hoist.c: the last step of optimizing. */
void ptx_hoist_loads(Emitter *emitter);

/* library.c: `%` of floats, and the sin and cos that expand-math leaves. */
LLVMValueRef ptx_call_library(Emitter *emitter, const Node *node);
void ptx_link_library(Emitter *emitter);

#endif
