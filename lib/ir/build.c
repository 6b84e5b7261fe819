#include "ir/build.h"

static unsigned own_effects(const Node *node)
{
    unsigned effects = op_info(node->op).effects;
    int64_t divisor;
    if (node->op == OP_VAR && node->var->role == ROLE_MUTABLE)
        effects |= EFFECT_READS_VAR;
    if ((effects & EFFECT_LOADS) && var_is_writable(node->args[0]->var))
        effects |= EFFECT_READS_MEMORY;
    if (op_divides(node->op) && kind_is(node->type.kind, CLASS_INTEGER) &&
        !(node_is_int(node->args[1], &divisor) && divisor != 0))
        effects |= EFFECT_FAILS;
    return effects;
}

/* Addresses stay out of hashes, so that an order by hash is the same in every run. */
static uint64_t payload_hash(const Node *node)
{
    if (op_has_text(node->op))
        return hash_string(node->text);
    if (node_calls(node))
        return hash_string(node->callee->name);
    if (node_refers(node) || node_declares(node))
        return node->var->id;
    return node->value;
}

static const Node *node_at(Module *ir, Span span, const Node *head, size_t count,
                           const Node *const *args)
{
    Node *node = arena_alloc(ir->arena, 1, sizeof(Node) + count * sizeof(Node *));
    node->op = head->op;
    node->choice = head->choice;
    node->type = head->type;
    node->value = head->value;
    node->span = span;
    node->count = (uint32_t)count;
    node->hash = hash_mix(node->op | node->type.kind << 8 | (uint32_t)node->type.lanes << 16,
                          payload_hash(node) + node->choice);
    uint64_t size = 1;
    for (size_t i = 0; i < count; i++) {
        node->args[i] = args[i];
        node->effects |= args[i]->effects;
        node->hash = hash_mix(node->hash, args[i]->hash);
        size += args[i]->op == OP_ATTRIBUTE ? 0 : args[i]->size;
        if (args[i]->depth > node->depth)
            node->depth = args[i]->depth;
    }
    if (++node->depth > MAX_NODE_DEPTH)
        arena_fail(ir->arena, "the program nests too deeply");
    node->size = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size;
    node->effects |= own_effects(node);
    if (node_is_loop(node))
        node->effects &= ~EFFECT_BREAKS;
    if (node->op == OP_PART)
        node->effects &= ~EFFECT_RETURNS;
    return node;
}

const Node *ir_node(Module *ir, const Node *head, size_t count, const Node *const *args)
{
    return node_at(ir, ir->span, head, count, args);
}

const Node *ir_make(Module *ir, Op op, Type type, size_t count, const Node *const *args)
{
    return ir_node(ir, &(Node){.op = op, .type = type}, count, args);
}

const Node *ir_with_args(Module *ir, const Node *node, size_t count, const Node *const *args)
{
    return node_at(ir, node->span, node, count, args);
}

const Node *ir_with_arg(Module *ir, const Node *node, size_t position, const Node *arg)
{
    if (node->args[position] == arg)
        return node;
    const Node **args = arena_copy(ir->arena, node->args, node->count, sizeof(Node *));
    args[position] = arg;
    return ir_with_args(ir, node, node->count, args);
}

const Node *ir_with_callee(Module *ir, const Node *call, const Function *callee, size_t count,
                           const Node *const *args)
{
    Node head = *call;
    head.callee = callee;
    return ir_with_args(ir, &head, count, args);
}

const Node *ir_const(Module *ir, Type type, Scalar value)
{
    Node head = {.op = OP_CONST, .type = type_scalar(type.kind), .value = value};
    return ir_broadcast(ir, ir_node(ir, &head, 0, NULL), type.lanes);
}

const Node *ir_int(Module *ir, Type type, int64_t value)
{
    return ir_const(ir, type, scalar_cast(type.kind, KIND_I64, (Scalar)value));
}

const Node *ir_real(Module *ir, Type type, double value)
{
    return ir_const(ir, type, scalar_from_double(type.kind, value));
}

const Node *ir_index(Module *ir, int64_t value)
{
    return ir_const(ir, TYPE_INDEX, (Scalar)value);
}

const Node *ir_bool(Module *ir, bool value)
{
    return ir_const(ir, TYPE_BOOL, value);
}

const Node *ir_string(Module *ir, const char *text)
{
    return ir_node(ir, &(Node){.op = OP_STRING, .type = TYPE_HANDLE, .text = text}, 0, NULL);
}

static const Var *new_var(Module *ir, Var var)
{
    var.id = ++ir->var_count;
    Var *made = arena_copy(ir->arena, &var, 1, sizeof var);
    made->origin = var.origin ? var.origin : made;
    return made;
}

const Var *ir_var(Module *ir, const char *name, Type type, VarRole role)
{
    return new_var(ir, (Var){.name = name, .type = type, .role = role, .span = ir->span});
}

const Var *ir_buffer(Module *ir, const char *name, Kind element, VarRole role, unsigned rank)
{
    return new_var(ir, (Var){name, type_scalar(element), role, (uint8_t)rank, .span = ir->span});
}

const Var *ir_var_like(Module *ir, const Var *var)
{
    return new_var(ir, *var);
}

const Node *ir_ref(Module *ir, const Var *var)
{
    Node head = {.op = var_is_buffer(var) ? OP_BUFFER : OP_VAR, .type = var->type, .var = var};
    return ir_node(ir, &head, 0, NULL);
}

static unsigned most_lanes(size_t count, const Node *const *nodes)
{
    unsigned lanes = 1;
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type.lanes > lanes)
            lanes = nodes[i]->type.lanes;
    return lanes;
}

const Node *ir_apply(Module *ir, Op op, size_t count, const Node *const *args)
{
    unsigned lanes = most_lanes(count, args);
    const Node *operands[3] = {0};
    for (size_t i = 0; i < count; i++)
        operands[i] = op == OP_CHOOSE && i == 0 ? args[i] : ir_broadcast(ir, args[i], lanes);
    bool gives_bool = op_is_scalar(op) && scalar_op_info((ScalarOp)op)->gives_bool;
    Kind kind = gives_bool ? KIND_BOOL : args[count - 1]->type.kind;
    return ir_make(ir, op, type_of(kind, lanes), count, operands);
}

const Node *ir_unary(Module *ir, Op op, const Node *a)
{
    return ir_apply(ir, op, NODES(a));
}

const Node *ir_binary(Module *ir, Op op, const Node *a, const Node *b)
{
    return ir_apply(ir, op, NODES(a, b));
}

const Node *ir_ternary(Module *ir, Op op, const Node *a, const Node *b, const Node *c)
{
    return ir_apply(ir, op, NODES(a, b, c));
}

static const Node *convert(Module *ir, Op op, Kind kind, const Node *value)
{
    if (value->type.kind == kind)
        return value;
    return ir_make(ir, op, type_of(kind, value->type.lanes), NODES(value));
}

const Node *ir_cast(Module *ir, Kind kind, const Node *value)
{
    return convert(ir, OP_CAST, kind, value);
}

const Node *ir_reinterpret(Module *ir, Kind kind, const Node *value)
{
    return convert(ir, OP_REINTERPRET, kind, value);
}

const Node *ir_broadcast(Module *ir, const Node *value, unsigned lanes)
{
    if (lanes == 1 || type_is_vector(value->type))
        return value;
    return ir_make(ir, OP_BROADCAST, type_of(value->type.kind, lanes), NODES(value));
}

const Node *ir_ramp(Module *ir, const Node *base, const Node *stride, unsigned lanes)
{
    if (lanes == 1)
        return base;
    return ir_make(ir, OP_RAMP, type_of(base->type.kind, lanes), NODES(base, stride));
}

const Node *ir_horizontal(Module *ir, Op op, const Node *vector)
{
    if (!type_is_vector(vector->type))
        return vector;
    return ir_make(ir, op, type_scalar(vector->type.kind), NODES(vector));
}

const Node *ir_extract(Module *ir, const Node *vector, const Node *lane)
{
    if (!type_is_vector(vector->type))
        return vector;
    return ir_make(ir, OP_EXTRACT, type_scalar(vector->type.kind), NODES(vector, lane));
}

const Node *ir_slice(Module *ir, const Node *vector, unsigned first, unsigned lanes)
{
    if (lanes == vector->type.lanes)
        return vector;
    if (lanes == 1)
        return ir_extract(ir, vector, ir_index(ir, first));
    const Node **args = ARENA_NEW(ir->arena, const Node *, lanes + 1);
    args[0] = vector;
    for (unsigned lane = 0; lane < lanes; lane++)
        args[lane + 1] = ir_index(ir, first + lane);
    return ir_make(ir, OP_SHUFFLE, type_of(vector->type.kind, lanes), lanes + 1, args);
}

static const Node *make_access(Module *ir, const Var *buffer, const Node *const *subscripts,
                               const Node *value)
{
    const Node *args[MAX_RANK + 2] = {ir_ref(ir, buffer)};
    size_t count = 1;
    for (size_t i = 0; i < buffer->rank; i++)
        args[count++] = subscripts[i];
    unsigned lanes = most_lanes(count, args);
    if (!value)
        return ir_make(ir, OP_LOAD, type_of(buffer->type.kind, lanes), count, args);
    args[count++] = ir_broadcast(ir, value, lanes);
    return ir_make(ir, OP_STORE, TYPE_VOID, count, args);
}

const Node *ir_load(Module *ir, const Var *buffer, const Node *const *subscripts)
{
    return make_access(ir, buffer, subscripts, NULL);
}

const Node *ir_store(Module *ir, const Var *buffer, const Node *const *subscripts,
                     const Node *value)
{
    return make_access(ir, buffer, subscripts, value);
}

const Node *ir_element(Module *ir, const Node *access)
{
    return ir_load(ir, access->args[0]->var, access->args + 1);
}

const Node *ir_flat_load(Module *ir, const Node *buffer, const Node *offset)
{
    return ir_make(ir, OP_FLAT_LOAD, type_of(buffer->type.kind, offset->type.lanes),
                   NODES(buffer, offset));
}

const Node *ir_flat_store(Module *ir, const Node *buffer, const Node *offset, const Node *value)
{
    return ir_evaluate(ir, ir_make(ir, OP_FLAT_STORE, TYPE_VOID, NODES(buffer, offset, value)));
}

const Node *ir_stride(Module *ir, const Node *declaration, unsigned dimension)
{
    unsigned rank = declaration->var->rank;
    if (declaration_has_strides(declaration))
        return declaration->args[rank + dimension];
    if (dimension + 1 == rank)
        return ir_index(ir, 1);
    const Node *stride = declaration->args[dimension + 1];
    for (unsigned inner = dimension + 2; inner < rank; inner++)
        stride = ir_binary(ir, OP_MUL, stride, declaration->args[inner]);
    return stride;
}
