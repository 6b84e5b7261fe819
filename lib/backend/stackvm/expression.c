/* Expressions, each of which leaves its value on the stack. */
#include "backend/stackvm/emitter.h"

void svm_emit_branch(Emitter *emitter, const Node *condition, bool when, Jumps *jumps)
{
    if (condition->op == OP_NOT) {
        svm_emit_branch(emitter, condition->args[0], !when, jumps);
    } else if (condition->op == OP_AND || condition->op == OP_OR) {
        bool decisive = condition->op == OP_OR;
        Jumps past = {0};
        svm_emit_branch(emitter, condition->args[0], decisive, decisive == when ? jumps : &past);
        svm_emit_branch(emitter, condition->args[1], when, jumps);
        land(emitter, &past);
    } else {
        svm_emit_value(emitter, condition);
        add_jump(emitter, when ? BC_JUMP_IF : BC_JUMP_UNLESS, jumps);
    }
}

static void emit_choice(Emitter *emitter, const Node *node)
{
    Jumps otherwise = {0}, done = {0};
    svm_emit_branch(emitter, node->args[0], node->op == OP_OR, &otherwise);
    svm_emit_value(emitter, node->args[1]);
    add_jump(emitter, BC_JUMP, &done);
    land(emitter, &otherwise);
    if (node->op == OP_CHOOSE)
        svm_emit_value(emitter, node->args[2]);
    else
        add(emitter, BC_CONST, TYPE_BOOL, WITH(node->op == OP_OR));
    land(emitter, &done);
}

void svm_emit_operands(Emitter *emitter, const Node *node, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        svm_emit_value(emitter, node->args[i]);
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
    svm_emit_operands(emitter, node, 0, node->count);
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
        svm_emit_operands(emitter, offset, 0, offset->count);
    svm_emit_operands(emitter, node, is_strided ? 2 : 1, node->count);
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
            svm_emit_operands(emitter, argument, 0, argument->count);
        } else {
            svm_emit_value(emitter, argument);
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
    svm_emit_value(emitter, node->args[0]);
    add(emitter, BC_SHUFFLE, node->args[0]->type, node->count - 1, lanes);
}

/* Emits all the operands, and an instruction that cannot fail and has no immediates. */
static void emit_plain(Emitter *emitter, const Node *node, Opcode opcode, Type type)
{
    svm_emit_operands(emitter, node, 0, node->count);
    add_plain(emitter, opcode, type);
}

void svm_emit_placed(Emitter *emitter, const Node *node, size_t first, size_t end, Opcode opcode,
                     Type type, size_t count, const uint64_t *immediates)
{
    svm_emit_operands(emitter, node, first, end);
    mark(emitter, node);
    add(emitter, opcode, type, count, immediates);
}

static void emit_raw(Emitter *emitter, const Node *node)
{
    const Node *const *args = node->args;
    switch (node->op) {
    case OP_FLAT_ADDRESS:
        svm_emit_placed(emitter, node, 1, 2, BC_ADDRESS_OF, args[0]->var->type,
                        WITH(number_of(emitter, args[0]->var)));
        break;
    case OP_ADDRESS_ADD:
        svm_emit_placed(emitter, node, 0, 2, BC_ADDRESS_ADD, TYPE_VOID, 0, NULL);
        break;
    case OP_RAW_LOAD:
        svm_emit_placed(emitter, node, 0, 2, BC_RAW_LOAD, node->type, 0, NULL);
        break;
    case OP_RAW_STORE:
        svm_emit_placed(emitter, node, 0, 3, BC_RAW_STORE, args[2]->type, 0, NULL);
        break;
    case OP_GET_FIELD:
        svm_emit_placed(emitter, node, 0, 2, BC_GET_FIELD, node->type, WITH(node->choice));
        break;
    case OP_SET_FIELD:
        svm_emit_placed(emitter, node, 0, 3, BC_SET_FIELD, args[2]->type, WITH(node->choice));
        break;
    case OP_STACK_ALLOC:
        svm_emit_placed(emitter, node, 0, 0, BC_STACK_ALLOC, TYPE_VOID,
                        WITH(node->choice, args[0]->value));
        break;
    default:
        svm_emit_placed(emitter, node, 1, 4, BC_CALL_PACKED_RAW, TYPE_VOID,
                        WITH(intern(emitter, args[0]->text)));
    }
}

void svm_emit_value(Emitter *emitter, const Node *node)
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
        svm_emit_value(emitter, args[0]);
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
        svm_emit_placed(emitter, node, 0, node->count,
                        node->callee->kind == FUNCTION_EXTERN ? BC_CALL_EXTERN : BC_CALL,
                        node->type, WITH(number_of(emitter, node->callee)));
        break;
    case OP_CHECKED:
        svm_emit_placed(emitter, node, 0, 2, BC_CHECK, node->type,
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
        svm_emit_placed(emitter, node, 0, 3,
                        node->op == OP_DEVICE_ALLOC ? BC_DEVICE_ALLOC : BC_DEVICE_FREE, TYPE_VOID,
                        0, NULL);
        break;
    case OP_CALL_PACKED:
        emit_packed_call(emitter, node);
        break;
    default:
        if (op_is_scalar(node->op))
            emit_apply(emitter, node);
        else if (op_is_horizontal(node->op))
            svm_emit_placed(emitter, node, 0, 1, BC_REDUCE, args[0]->type,
                            WITH(op_combiner_of(node->op)));
        else
            emit_raw(emitter, node);
    }
}
