/* The oracle's state, shared by its files. */
#ifndef TIRC_REFERENCE_MACHINE_H
#define TIRC_REFERENCE_MACHINE_H

#include "reference/reference.h"
#include "runtime/error.h"
#include "runtime/value.h"

/* What a call of one function needs. */
typedef struct Plan {
    const Signature *signature;
    size_t variables, scratch; /* in Values */
    size_t buffers;

    /* Of device code, with all that it calls. */
    size_t depth; /* of its trees, one on top of the other */
    bool waits;   /* for other work-items */
} Plan;

struct Reference {
    Map plans; /* by function */
    const Source *included;
    uint32_t *places; /* by variable id: where in its frame it lies */
};

typedef struct Allocation Allocation;
typedef struct History History;
typedef struct Item Item;

typedef struct Buffer {
    char *origin;
    int64_t base; /* of a view: its first element's offset. All but its shape is its buffer's. */
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    Reach reach;
    Shadow *shadow;         /* NULL unless it is writable and a tolerance is wanted */
    History *history;       /* NULL unless work-items could race on it */
    Allocation *allocation; /* NULL unless it is from `alloc` */
    bool is_unsure;         /* rounding may have decided its shape, or where a view lies */
} Buffer;

/* One lane of a load, a store, an atomic or an address. */
typedef struct Access {
    const Var *var;
    Buffer *buffer;
    int64_t *subscripts; /* of an access that is not flat */
    int64_t offset;
    bool is_unsure; /* rounding may have decided the place */
} Access;

typedef struct Records Records;

typedef struct Frame {
    Value *variables;
    Buffer *buffers;
    Records *records; /* from stack_alloc */
    Value *result;
} Frame;

typedef struct Machine {
    const Reference *reference;
    Evaluation *evaluation;
    Tolerance *tolerance;
    TircError *error;
    Frame *frame;
    const Item *item; /* NULL on the host */
    unsigned depth;
    uintptr_t stack_floor; /* a call that starts below this needs a new stack */

    bool wavered;       /* in this statement, rounding may have decided what runs */
    bool has_rounded;   /* some value has had slack */
    bool shares_memory; /* memory was reached in a way that shadows cannot follow */
} Machine;

/* A vector condition around the code that runs, which takes the lanes where it is `wanted`. */
typedef struct Mask {
    const struct Mask *outer;
    const Value *condition;
    unsigned lanes;
    bool wanted;
} Mask;

typedef enum Flow {
    FLOW_NEXT,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_RETURN,
    FLOW_FAILED
} Flow;

typedef struct Call {
    Machine *machine;
    const Function *function;
    const Plan *plan;
    Frame frame;
    Flow flow;
} Call;

typedef struct Range {
    int64_t next, end, step;
    Value *variable;
    bool is_unsure; /* rounding may have decided its bounds */
} Range;

/* Whether that lane of an operation with `lanes` lanes acts. */
static inline bool is_active(const Mask *mask, unsigned lanes, unsigned lane)
{
    for (; mask; mask = mask->outer)
        if (mask->lanes == lanes && (mask->condition[lane].bits != 0) != mask->wanted)
            return false;
    return true;
}

/* How many Values a node leaves. A view or a grid leaves its operands. */
static inline unsigned width_of(const Node *node)
{
    if (op_is_view(node->op))
        return width_of(node->args[0]) + node->count - 1;
    return node->op == OP_VIEW || node->op == OP_GRID ? node->count : node->type.lanes;
}

static inline bool is_store(const Node *node)
{
    return node->op == OP_STORE || node->op == OP_FLAT_STORE;
}

static inline bool is_atomic(const Node *node)
{
    return node->op == OP_ATOMIC || node->op == OP_FLAT_ATOMIC;
}

/* `to` may lie below `from` and overlap it. */
static inline void copy_lanes(Value *to, const Value *from, unsigned lanes)
{
    for (unsigned lane = 0; lane < lanes; lane++)
        to[lane] = from[lane];
}

static inline Value *variable_of(const Machine *machine, const Var *var)
{
    return &machine->frame->variables[machine->reference->places[var->id]];
}

static inline Buffer *buffer_of(const Machine *machine, const Var *var)
{
    return &machine->frame->buffers[machine->reference->places[var->id]];
}

static inline void *first_element(const Buffer *buffer, const Var *var)
{
    return scalar_to_address((uintptr_t)buffer->origin +
                             (uint64_t)buffer->base * kind_bytes(var->type.kind));
}

static inline Buffer *call_buffer(const Call *call, const Var *var)
{
    return &call->frame.buffers[call->machine->reference->places[var->id]];
}

static inline bool any_is_unsure(const Value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slack_exists(values[i].slack))
            return true;
    return false;
}

/* For values that decide what runs. */
static inline void waver_if_unsure(Machine *machine, const Value *values, size_t count)
{
    machine->wavered |= any_is_unsure(values, count);
}

/* Puts the machine back where it was, before a call or another work-item ran. */
static inline void return_to(Machine *machine, const Machine *before)
{
    machine->frame = before->frame;
    machine->item = before->item;
    machine->depth = before->depth;
    machine->stack_floor = before->stack_floor;
    machine->wavered = before->wavered;
}

/* Gives a run-time function's error the node's position. Returns whether there was none. */
static inline bool succeeds(Machine *machine, const Node *node, int status)
{
    if (status != 0) {
        machine->error->line = node->span.line;
        machine->error->column = node->span.column;
    }
    return status == 0;
}

static inline bool lacks_memory(Machine *machine, const Node *node)
{
    return succeeds(machine, node, error_printf(machine->error, "out of memory"));
}

/* Functions that return bool give false after an error. Those that take `out` or `scratch` may use
 * all that lies above it; `operands` are the lanes of each operand, end to end. */

/* expression.c */
bool evaluate(Machine *machine, const Node *node, const Mask *mask, Value *out);
bool evaluate_operands(Machine *machine, const Node *node, const Mask *mask, Value *out);
bool evaluate_and_drop(Machine *machine, const Node *node, const Mask *mask, Value *scratch);
bool combine(Machine *machine, const Node *node, Op op, Value a, Value b, Value *result);
bool combine_in_any_order(Machine *machine, const Node *node, Op op, Value a, Value b,
                          Value *result);
bool any_lane_active(const Mask *mask);
bool spend_steps(Machine *machine, uint64_t steps);
bool forgive(Machine *machine, Kind kind, Value *result);

/* statement.c */
Flow execute(Machine *machine, const Node *statement, const Mask *mask, Value *scratch);
bool range_begin(Machine *machine, const Node *node, Value *scratch, Range *range);
bool range_next(Range *range);

/* buffer.c */
bool access_buffer(Machine *machine, const Node *node, const Mask *mask, const Value *operands,
                   Value *result);
bool check_subscripts(Machine *machine, const Node *node, const Mask *mask, const Value *operands,
                      Value *result);
bool allocate_buffer(Machine *machine, const Node *node, const Value *dimensions);
Buffer hold_buffer(const Buffer *buffer); /* a copy, which must be released too */
void release_buffer(Buffer *buffer);
void share_buffer(Machine *machine, const Var *var);
DLTensor tensor_of_buffer(Buffer *buffer, const Var *var);

/* view.c. What an argument, a buffer or a view, passes. */
bool take_view(Machine *machine, const Node *argument, const Value *operands, Buffer *view);

/* call.c */
bool call_function(Machine *machine, const Node *node, const Value *operands, Value *result);
int call_copy(Call *copy, const Call *call);
bool call_run(Call *call);
void call_end(Call *call);

/* launch.c */
bool launch_kernel(Call *call, const Node *node, const Value *range);

/* grid.c */
Value answer_builtin(const Item *item, Op builtin, const Value *operands);
bool execute_part(Machine *machine, const Node *part, Value *scratch);

/* team.c. `meet` waits at a barrier or an operation of a sub-group. */
bool meet(Machine *machine, const Node *node, const Value *operands, Value *result);
bool invoke_function(Machine *machine, const Node *node, const Value *operands, Value *result);
bool allocate_shared(Machine *machine, const Node *node, const Value *dimensions);

/* outside.c */
bool reach_outside(Machine *machine, const Node *node, const Value *operands, Value *result);
Slack slack_of_foreign_call(Machine *machine, const Node *node, const Value *operands);
void release_records(Frame *frame);

#endif
