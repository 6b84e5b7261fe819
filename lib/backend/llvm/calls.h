/* What must be known of every function before any is emitted: its callees and its stack. */
#ifndef TIRC_BACKEND_LLVM_CALLS_H
#define TIRC_BACKEND_LLVM_CALLS_H

#include "ir/ir.h"

/* What code does, itself or through calls, besides plain accesses to its buffers. */
typedef enum Contact {
    CONTACT_OUTSIDE = 1 << 0, /* may touch memory other than through a buffer's name */
    CONTACT_HOST = 1 << 1,    /* may call a packed function */
    CONTACT_ATOMICS = 1 << 2
} Contact;

typedef struct FunctionFacts {
    VEC(struct FunctionFacts *) callers; /* once for each call */
    size_t unsettled_calls;              /* stays above 0 if it can lead to recursion */
    uint64_t frame_bytes;                /* a generous estimate */
    uint64_t callee_bytes;               /* the most that calls without a check add to that */
    unsigned contact;
} FunctionFacts;

typedef struct CallGraph {
    Map facts;         /* by Function */
    Map stack_buffers; /* the Vars of the allocs that go on the stack */
} CallGraph;

void call_graph_build(const Module *module, CallGraph *graph);

/* The Contact of the node itself, without its operands. */
unsigned contact_of(const CallGraph *graph, const Node *node);

/* Whether, while `code` of that function runs, the buffer changes only through its own address. */
bool is_unaliased(const CallGraph *graph, const FunctionFacts *function, const Node *code,
                  const Var *buffer);

/* The size of a `stack_alloc`, or of an `alloc` that goes on the stack. */
uint64_t stack_bytes_of(const Node *node);

/* The stack that a call must first make sure of, or 0 if it needs no check. */
uint64_t stack_to_check(const FunctionFacts *callee);

#endif
