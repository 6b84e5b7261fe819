/* Emits low IR as stack bytecode. */
#include "backend/describe.h"
#include "backend/stackvm/stackvm.h"
#include "backend/stackvm/writer.h"
#include "runtime/vm/vm.h"

/* The jumps that wait for their target. */
typedef VEC(size_t) Jumps;

typedef struct Loop {
    Jumps breaks, continues;
    size_t open_slots;
} Loop;

typedef struct Emitter {
    SvmWriter writer;
    Arena *arena;
    bool debugs;
    Map numbers; /* of each function or extern, and of each variable's slot */
    VEC(Bytecode) code;
    VEC(const Var *) slots;     /* those that are open; NULL for one of the emitter's own */
    VEC(const Var *) allocated; /* the open buffers; NULL once freed */
    Loop loop;                  /* the innermost */
    Span position;
} Emitter;

/* Expands to the count and the array of an instruction's immediates. */
#define WITH(...)                                                      \
    sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), (uint64_t[]) \
    {                                                                  \
        __VA_ARGS__                                                    \
    }

static void emit_value(Emitter *emitter, const Node *node);
static void emit_block(Emitter *emitter, const Node *block);

static void add(Emitter *emitter, Opcode opcode, Type type, size_t count,
                const uint64_t *immediates)
{
    VEC_PUSH(emitter->arena, &emitter->code,
             (Bytecode){opcode, vm_type(type.kind, type.lanes), (uint32_t)count,
                        arena_copy(emitter->arena, immediates, count, sizeof(uint64_t))});
}

static void add_plain(Emitter *emitter, Opcode opcode, Type type)
{
    add(emitter, opcode, type, 0, NULL);
}

static void mark(Emitter *emitter, const Node *node)
{
    Span span = node->span;
    if (span.line == 0 ||
        (span.line == emitter->position.line && span.column == emitter->position.column))
        return;
    emitter->position = span;
    add(emitter, BC_AT, TYPE_VOID, WITH(span.line, span.column));
}

static uint64_t intern(Emitter *emitter, const char *string)
{
    return svm_intern(&emitter->writer, string);
}

static uint64_t number_of(const Emitter *emitter, const void *variable_or_function)
{
    return map_count(&emitter->numbers, variable_or_function);
}

static void add_jump(Emitter *emitter, Opcode opcode, Jumps *jumps)
{
    VEC_PUSH(emitter->arena, jumps, emitter->code.count);
    add(emitter, opcode, TYPE_VOID, WITH(0));
}

static void aim(Emitter *emitter, const Jumps *jumps, size_t target)
{
    VEC_EACH(jump, jumps)
        emitter->code.items[*jump].immediates[0] = target;
}

static void land(Emitter *emitter, const Jumps *jumps)
{
    aim(emitter, jumps, emitter->code.count);
}

static size_t open_slot(Emitter *emitter, const Var *var)
{
    if (var)
        *map_counter(emitter->arena, &emitter->numbers, var) = emitter->slots.count;
    VEC_PUSH(emitter->arena, &emitter->slots, var);
    return emitter->slots.count - 1;
}

static void free_from(Emitter *emitter, size_t first_slot)
{
    for (size_t i = emitter->allocated.count; i-- > 0;) {
        const Var *buffer = emitter->allocated.items[i];
        if (buffer && number_of(emitter, buffer) < first_slot)
            break;
        if (buffer)
            add(emitter, BC_FREE, buffer->type, WITH(number_of(emitter, buffer)));
    }
}

static void close_from(Emitter *emitter, size_t first_slot)
{
    if (emitter->slots.count > first_slot)
        add(emitter, BC_END, TYPE_VOID, WITH(emitter->slots.count - first_slot));
    emitter->slots.count = first_slot;
}

/* Jumps if the condition is `when`, and goes on if not. */
static void emit_branch(Emitter *emitter, const Node *condition, bool when, Jumps *jumps)
{
    if (condition->op == OP_NOT) {
        emit_branch(emitter, condition->args[0], !when, jumps);
    } else if (condition->op == OP_AND || condition->op == OP_OR) {
        bool decisive = condition->op == OP_OR;
        Jumps past = {0};
        emit_branch(emitter, condition->args[0], decisive, decisive == when ? jumps : &past);
        emit_branch(emitter, condition->args[1], when, jumps);
        land(emitter, &past);
    } else {
        emit_value(emitter, condition);
        add_jump(emitter, when ? BC_JUMP_IF : BC_JUMP_UNLESS, jumps);
    }
}

static void emit_choice(Emitter *emitter, const Node *node)
{
    Jumps otherwise = {0}, done = {0};
    emit_branch(emitter, node->args[0], node->op == OP_OR, &otherwise);
    emit_value(emitter, node->args[1]);
    add_jump(emitter, BC_JUMP, &done);
    land(emitter, &otherwise);
    if (node->op == OP_CHOOSE)
        emit_value(emitter, node->args[2]);
    else
        add(emitter, BC_CONST, TYPE_BOOL, WITH(node->op == OP_OR));
    land(emitter, &done);
}

static void emit_operands(Emitter *emitter, const Node *node, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        emit_value(emitter, node->args[i]);
}

static void emit_constant(Emitter *emitter, Type type, Scalar value)
{
    add(emitter, BC_CONST, type, WITH(scalar_from_bits(kind_unsigned(type.kind), value)));
}

static void emit_apply(Emitter *emitter, const Node *node)
{
    Op op = node->op;
    Type type = node->args[0]->type;
    bool may_overflow = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV ||
                        op == OP_NEG || op == OP_ABS;
    bool checks = emitter->debugs && type.kind == KIND_INDEX && may_overflow;
    emit_operands(emitter, node, 0, node->count);
    if (checks || (op_divides(op) && kind_is(type.kind, CLASS_INTEGER)))
        mark(emitter, node);
    add(emitter, checks ? BC_APPLY_CHECKED : BC_APPLY, type, WITH(op));
}

static void emit_access(Emitter *emitter, const Node *node)
{
    const Var *buffer = node->args[0]->var;
    const Node *offset = node->args[1];
    bool stores = node->op == OP_FLAT_STORE, is_masked = node->count > (stores ? 3U : 2U);
    bool is_strided = offset->op == OP_RAMP;
    if (is_strided)
        emit_operands(emitter, offset, 0, offset->count);
    emit_operands(emitter, node, is_strided ? 2 : 1, node->count);
    mark(emitter, node);
    Opcode strided = stores ? BC_STORE_STRIDED : BC_LOAD_STRIDED;
    Opcode scattered = stores ? BC_STORE : BC_LOAD;
    add(emitter, is_strided ? strided : scattered, type_of(buffer->type.kind, offset->type.lanes),
        WITH(number_of(emitter, buffer), is_masked));
}

static void emit_packed_call(Emitter *emitter, const Node *node)
{
    uint64_t *immediates = ARENA_NEW(emitter->arena, uint64_t, 2 * (size_t)node->count);
    immediates[0] = intern(emitter, node->args[0]->text);
    for (size_t i = 1; i < node->count; i++) {
        const Node *argument = node->args[i];
        uint64_t *form = &immediates[2 * i - 1], *detail = form + 1;
        if (argument->op == OP_STRING) {
            *form = PACKED_STRING;
            *detail = intern(emitter, argument->text);
        } else if (argument->op == OP_VIEW) {
            *form = PACKED_VIEW;
            *detail = argument->count / 2;
            emit_operands(emitter, argument, 0, argument->count);
        } else {
            emit_value(emitter, argument);
        }
    }
    mark(emitter, node);
    add(emitter, BC_CALL_PACKED, node->type, 2 * (size_t)node->count - 1, immediates);
}

static void emit_shuffle(Emitter *emitter, const Node *node)
{
    uint64_t lanes[MAX_LANES] = {0};
    for (size_t i = 1; i < node->count; i++)
        lanes[i - 1] = node->args[i]->value;
    emit_value(emitter, node->args[0]);
    add(emitter, BC_SHUFFLE, node->args[0]->type, node->count - 1, lanes);
}

/* Emits all the operands, and an instruction that cannot fail and has no immediates. */
static void emit_plain(Emitter *emitter, const Node *node, Opcode opcode, Type type)
{
    emit_operands(emitter, node, 0, node->count);
    add_plain(emitter, opcode, type);
}

/* Emits the operands from `first` to `end`, and an instruction that carries the node's position. */
static void emit_placed(Emitter *emitter, const Node *node, size_t first, size_t end, Opcode opcode,
                        Type type, size_t count, const uint64_t *immediates)
{
    emit_operands(emitter, node, first, end);
    mark(emitter, node);
    add(emitter, opcode, type, count, immediates);
}

static void emit_raw(Emitter *emitter, const Node *node)
{
    const Node *const *args = node->args;
    switch (node->op) {
    case OP_FLAT_ADDRESS:
        emit_placed(emitter, node, 1, 2, BC_ADDRESS_OF, args[0]->var->type,
                    WITH(number_of(emitter, args[0]->var)));
        break;
    case OP_ADDRESS_ADD:
        emit_placed(emitter, node, 0, 2, BC_ADDRESS_ADD, TYPE_VOID, 0, NULL);
        break;
    case OP_RAW_LOAD:
        emit_placed(emitter, node, 0, 2, BC_RAW_LOAD, node->type, 0, NULL);
        break;
    case OP_RAW_STORE:
        emit_placed(emitter, node, 0, 3, BC_RAW_STORE, args[2]->type, 0, NULL);
        break;
    case OP_GET_FIELD:
        emit_placed(emitter, node, 0, 2, BC_GET_FIELD, node->type, WITH(node->choice));
        break;
    case OP_SET_FIELD:
        emit_placed(emitter, node, 0, 3, BC_SET_FIELD, args[2]->type, WITH(node->choice));
        break;
    case OP_STACK_ALLOC:
        emit_placed(emitter, node, 0, 0, BC_STACK_ALLOC, TYPE_VOID,
                    WITH(node->choice, args[0]->value));
        break;
    default:
        emit_placed(emitter, node, 1, 4, BC_CALL_PACKED_RAW, TYPE_VOID,
                    WITH(intern(emitter, args[0]->text)));
    }
}

static void emit_value(Emitter *emitter, const Node *node)
{
    const Node *const *args = node->args;
    switch (node->op) {
    case OP_CONST:
        emit_constant(emitter, node->type, node->value);
        break;
    case OP_STRING:
        add(emitter, BC_STRING, TYPE_VOID, WITH(intern(emitter, node->text)));
        break;
    case OP_VAR:
    case OP_BUFFER:
        add(emitter, BC_GET, node->var->type, WITH(number_of(emitter, node->var)));
        break;
    case OP_CAST:
    case OP_REINTERPRET:
        emit_value(emitter, args[0]);
        if (node->type.kind == KIND_HANDLE || args[0]->type.kind == KIND_HANDLE)
            mark(emitter, node);
        if (!type_equal(node->type, args[0]->type))
            add(emitter, node->op == OP_CAST ? BC_CAST : BC_REINTERPRET, node->type,
                WITH(args[0]->type.kind));
        break;
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        emit_choice(emitter, node);
        break;
    case OP_CALL:
        emit_placed(emitter, node, 0, node->count,
                    node->callee->kind == FUNCTION_EXTERN ? BC_CALL_EXTERN : BC_CALL, node->type,
                    WITH(number_of(emitter, node->callee)));
        break;
    case OP_CHECKED:
        emit_placed(emitter, node, 0, 2, BC_CHECK, node->type,
                    WITH(intern(emitter, args[2]->text)));
        break;
    case OP_SELECT:
        emit_plain(emitter, node, BC_SELECT, node->type);
        break;
    case OP_IS_NULL:
        emit_plain(emitter, node, BC_IS_NULL, TYPE_VOID);
        break;
    case OP_BROADCAST:
        if (args[0]->op == OP_CONST)
            emit_constant(emitter, node->type, args[0]->value);
        else
            emit_plain(emitter, node, BC_BROADCAST, node->type);
        break;
    case OP_RAMP:
    case OP_VECTOR:
        emit_plain(emitter, node, node->op == OP_RAMP ? BC_RAMP : BC_VECTOR, node->type);
        break;
    case OP_EXTRACT:
    case OP_CONCAT:
        emit_plain(emitter, node, node->op == OP_EXTRACT ? BC_EXTRACT : BC_CONCAT, args[0]->type);
        break;
    case OP_SHUFFLE:
        emit_shuffle(emitter, node);
        break;
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
        emit_access(emitter, node);
        break;
    case OP_DEVICE_ALLOC:
    case OP_DEVICE_FREE:
        emit_placed(emitter, node, 0, 3,
                    node->op == OP_DEVICE_ALLOC ? BC_DEVICE_ALLOC : BC_DEVICE_FREE, TYPE_VOID, 0,
                    NULL);
        break;
    case OP_CALL_PACKED:
        emit_packed_call(emitter, node);
        break;
    default:
        if (op_is_scalar(node->op))
            emit_apply(emitter, node);
        else if (op_is_horizontal(node->op))
            emit_placed(emitter, node, 0, 1, BC_REDUCE, args[0]->type,
                        WITH(op_combiner_of(node->op)));
        else
            emit_raw(emitter, node);
    }
}

static size_t emit_let(Emitter *emitter, const Var *var, const char *name, const Node *value)
{
    emit_value(emitter, value);
    add(emitter, BC_LET, value->type, WITH(intern(emitter, name)));
    return open_slot(emitter, var);
}

/* A range's end or step, which is evaluated once: either a node that stays the same, or a slot. */
typedef struct Bound {
    const Node *stable;
    size_t slot;
} Bound;

static Bound emit_bound(Emitter *emitter, const char *name, const Node *value)
{
    if (value->count == 0 && node_is_pure(value))
        return (Bound){value, 0};
    return (Bound){NULL, emit_let(emitter, NULL, name, value)};
}

static void push_bound(Emitter *emitter, Bound bound)
{
    if (bound.stable)
        emit_value(emitter, bound.stable);
    else
        add(emitter, BC_GET, TYPE_INDEX, WITH(bound.slot));
}

/* Gives where the body starts. Its `continue`s land after it, and its `break`s join the loop's. */
static size_t emit_loop_body(Emitter *emitter, Loop *loop, const Node *body)
{
    size_t start = emitter->code.count;
    Loop outer = emitter->loop;
    emitter->loop = (Loop){loop->breaks, loop->continues, emitter->slots.count};
    emit_block(emitter, body);
    *loop = emitter->loop;
    emitter->loop = outer;
    land(emitter, &loop->continues);
    return start;
}

static void emit_for(Emitter *emitter, const Node *node)
{
    const Node *range = node->args[0];
    size_t counter = emit_let(emitter, range->var, range->var->name, range->args[0]);
    Bound end = emit_bound(emitter, "end", range->args[1]);
    Bound step = emit_bound(emitter, "step", range->args[2]);
    Loop loop = {0};
    add(emitter, BC_GET, TYPE_INDEX, WITH(counter));
    push_bound(emitter, end);
    add(emitter, BC_APPLY, TYPE_INDEX, WITH(SCALAR_LT));
    add_jump(emitter, BC_JUMP_UNLESS, &loop.breaks);
    size_t start = emit_loop_body(emitter, &loop, node->args[1]);
    push_bound(emitter, end);
    push_bound(emitter, step);
    add(emitter, BC_LOOP, TYPE_VOID, WITH(start, counter));
    land(emitter, &loop.breaks);
    close_from(emitter, counter);
}

/* The test comes last, so that a round takes one jump. */
static void emit_while(Emitter *emitter, const Node *node)
{
    Loop loop = {0};
    Jumps again = {0};
    add_jump(emitter, BC_JUMP, &loop.continues);
    size_t start = emit_loop_body(emitter, &loop, node->args[1]);
    emit_branch(emitter, node->args[0], true, &again);
    aim(emitter, &again, start);
    land(emitter, &loop.breaks);
}

static void emit_if(Emitter *emitter, const Node *node)
{
    Jumps otherwise = {0}, done = {0};
    emit_branch(emitter, node->args[0], false, &otherwise);
    emit_block(emitter, node->args[1]);
    if (node->args[2]->count > 0 && !statement_always_jumps(node->args[1]))
        add_jump(emitter, BC_JUMP, &done);
    land(emitter, &otherwise);
    emit_block(emitter, node->args[2]);
    land(emitter, &done);
}

static void emit_assert(Emitter *emitter, const Node *node)
{
    Jumps holds = {0};
    emit_branch(emitter, node->args[0], true, &holds);
    emit_placed(emitter, node, 2, node->count, BC_FAIL, TYPE_VOID,
                WITH(intern(emitter, node->args[1]->text), node->count - 2));
    land(emitter, &holds);
}

static void emit_free(Emitter *emitter, const Var *buffer)
{
    add(emitter, BC_FREE, buffer->type, WITH(number_of(emitter, buffer)));
    size_t i = emitter->allocated.count - 1;
    while (emitter->allocated.items[i] != buffer)
        i--;
    emitter->allocated.items[i] = NULL;
}

static void emit_statement(Emitter *emitter, const Node *node)
{
    const Node *const *args = node->args;
    mark(emitter, node);
    switch (node->op) {
    case OP_LET:
        emit_let(emitter, node->var, node->var->name, args[0]);
        break;
    case OP_ASSIGN:
        emit_value(emitter, args[0]);
        add(emitter, BC_SET, node->var->type, WITH(number_of(emitter, node->var)));
        break;
    case OP_ALLOC:
        emit_placed(emitter, node, 0, node->count, BC_ALLOC, node->var->type,
                    WITH(intern(emitter, node->var->name), node->count));
        open_slot(emitter, node->var);
        VEC_PUSH(emitter->arena, &emitter->allocated, node->var);
        break;
    case OP_FREE:
        emit_free(emitter, args[0]->var);
        break;
    case OP_FOR:
        emit_for(emitter, node);
        break;
    case OP_WHILE:
        emit_while(emitter, node);
        break;
    case OP_IF:
        emit_if(emitter, node);
        break;
    case OP_ASSERT:
        emit_assert(emitter, node);
        break;
    case OP_BREAK:
    case OP_CONTINUE:
        free_from(emitter, emitter->loop.open_slots);
        add_jump(emitter, BC_JUMP,
                 node->op == OP_BREAK ? &emitter->loop.breaks : &emitter->loop.continues);
        break;
    case OP_RETURN:
        emit_operands(emitter, node, 0, node->count);
        add_plain(emitter, BC_RETURN, node->count ? args[0]->type : TYPE_VOID);
        break;
    default:
        emit_value(emitter, args[0]);
        if (!type_is_void(args[0]->type))
            add_plain(emitter, BC_DROP, args[0]->type);
    }
    if (emitter->debugs)
        add(emitter, BC_CHECK_DEPTH, TYPE_VOID, WITH(0));
}

static void emit_block(Emitter *emitter, const Node *block)
{
    size_t open_slots = emitter->slots.count, allocated = emitter->allocated.count;
    EACH_OPERAND(statement, block)
        emit_statement(emitter, *statement);
    free_from(emitter, open_slots);
    emitter->allocated.count = allocated;
    close_from(emitter, open_slots);
}

static SvmFunction emit_function(Emitter *emitter, const Function *function)
{
    emitter->code.count = emitter->slots.count = 0;
    emitter->position = function->span;
    for (size_t slot = 0; slot < slot_count(function); slot++)
        open_slot(emitter, slot_var(function, slot));
    emit_block(emitter, function->body);
    if (type_is_void(function->result))
        add_plain(emitter, BC_RETURN, TYPE_VOID);
    else /* the verifier cannot tell that every path has returned */
        add(emitter, BC_FAIL, TYPE_VOID, WITH(intern(emitter, "unreachable"), 0));
    return (SvmFunction){
        *describe_function(emitter->arena, function),
        arena_copy(emitter->arena, emitter->code.items, emitter->code.count, sizeof(Bytecode)),
        (uint32_t)emitter->code.count};
}

bool stackvm_emit(const Module *module, const Function *entry, const Target *target, Text *out,
                  Diagnostics *diagnostics)
{
    Arena *arena = module->arena;
    Emitter emitter = {{.arena = arena}, arena, .debugs = target->optimization == 0};
    emitter.writer.device_code = module->device_code;
    size_t functions = 0, externs = 0;
    VEC_EACH(function, &module->functions)
        *map_counter(arena, &emitter.numbers, *function) =
            (*function)->kind == FUNCTION_EXTERN ? externs++ : functions++;
    VEC_EACH(function, &module->functions) {
        if ((*function)->kind == FUNCTION_EXTERN)
            VEC_PUSH(arena, &emitter.writer.externs, *describe_function(arena, *function));
        else
            VEC_PUSH(arena, &emitter.writer.functions, emit_function(&emitter, *function));
    }
    size_t start = out->length;
    emitter.writer.included = module->included;
    svm_write(&emitter.writer, module->source_name, (uint32_t)number_of(&emitter, entry), out);

    /* The loader knows the VM's limits, and a file that it would refuse is of no use. */
    TircError error;
    VmModule *loaded = vm_load(out->bytes + start, out->length - start, &error);
    if (!loaded)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "the VM cannot run this program: %s",
                 error.message);
    bool is_loadable = loaded != NULL;
    vm_unload(loaded);
    return is_loadable;
}
