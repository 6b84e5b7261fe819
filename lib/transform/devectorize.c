/* Makes vector code serial. A vector variable becomes a stack buffer, and a statement on vectors a
 * loop over the lanes. Only what a function takes, passes and returns stays a vector.
 *
 * Lowering an expression emits whatever must run first, and gives a scalar expression. For a
 * vector that is its lane number `Serializer.lane`, and it only reads. */
#include "transform/pass.h"

typedef struct Mask {
    const Var *active; /* a buffer of bool */
    unsigned lanes;
    const struct Mask *outer;
} Mask;

typedef struct Serializer {
    Module *ir;
    const Var *lane; /* each loop puts its own variable in this one's place */
    Map buffers;     /* for each vector variable, the buffer that holds it */
    const Mask *mask;
    NodeList *out;
} Serializer;

static const Node *lower_expression(Serializer *self, const Node *node);
static void lower_statement(Serializer *self, const Node *node);

static void emit(Serializer *self, const Node *statement)
{
    ir_emit(self->ir, self->out, statement);
}

static const Node *as_serial(Module *ir, const Node *loop)
{
    return ir_loop_serial(ir, ir_loop_as(ir, loop, LOOP_PLAIN));
}

static const Node *this_lane(const Serializer *self)
{
    return ir_ref(self->ir, self->lane);
}

static const Node *lane_plus(const Serializer *self, unsigned offset)
{
    return ir_binary(self->ir, OP_ADD, this_lane(self), ir_index(self->ir, offset));
}

static const Node *load(const Serializer *self, const Var *buffer, const Node *lane)
{
    return ir_load(self->ir, buffer, &lane);
}

static const Node *store(const Serializer *self, const Var *buffer, const Node *lane,
                         const Node *value)
{
    return ir_store(self->ir, buffer, &lane, value);
}

/* Whether this lane is active, or NULL if no condition has that many lanes. */
static const Node *lane_is_active(const Serializer *self, unsigned lanes)
{
    for (const Mask *mask = self->mask; mask; mask = mask->outer)
        if (mask->lanes == lanes)
            return load(self, mask->active, this_lane(self));
    return NULL;
}

static void emit_loop(Serializer *self, unsigned lanes, const Node *body)
{
    Module *ir = self->ir;
    const Var *lane = ir_var_like(ir, self->lane);
    const Node *range = ir_range(ir, lane, ir_index(ir, 0), ir_index(ir, lanes), NULL);
    body = ir_substitute(ir, body, self->lane, ir_ref(ir, lane));
    emit(self, as_serial(ir, ir_for(ir, range, body)));
}

static const Var *new_buffer(Serializer *self, const char *name, Type type)
{
    const Var *buffer = ir_buffer(self->ir, name, type.kind, ROLE_LOCAL, 1);
    const Node *lanes = ir_index(self->ir, type.lanes);
    emit(self, ir_alloc(self->ir, buffer, SPACE_STACK, &lanes));
    return buffer;
}

/* Evaluates a vector into a new buffer. Inactive lanes get 0. */
static const Var *spill(Serializer *self, const char *name, const Node *vector)
{
    Module *ir = self->ir;
    const Node *value = lower_expression(self, vector);
    const Node *active = lane_is_active(self, vector->type.lanes);
    if (active)
        value = ir_ternary(ir, OP_CHOOSE, active, value, ir_const(ir, value->type, 0));
    const Var *buffer = new_buffer(self, name, vector->type);
    emit_loop(self, vector->type.lanes, store(self, buffer, this_lane(self), value));
    return buffer;
}

/* Evaluates the expression now, so that nothing later can change its value. */
static const Node *pin(Serializer *self, const Node *node)
{
    if (type_is_vector(node->type))
        return load(self, spill(self, "lanes", node), this_lane(self));
    const Node *value = lower_expression(self, node);
    return type_is_void(value->type) ? value : ir_bind(self->ir, self->out, "value", value);
}

/* The node for one of its `lanes`. An operand is evaluated beforehand if it is the same for all
 * lanes, if another has effects, or if it reads the buffer that the node writes. */
static const Node *lower_lanewise(Serializer *self, const Node *node, unsigned lanes)
{
    bool ordered = false;
    EACH_OPERAND(operand, node)
        ordered |= node_has(*operand, EFFECTS_KEEP);
    bool stores = lanes > 1 && (node->op == OP_STORE || node->op == OP_FLAT_STORE);
    const Node **operands = ARENA_NEW(self->ir->arena, const Node *, node->count);
    for (size_t i = 0; i < node->count; i++) {
        const Node *operand = node->args[i];
        bool early = ordered || operand->type.lanes < lanes || node->op == OP_ALLOC ||
                     (stores && node_uses(operand, node->args[0]->var));
        operands[i] = early ? pin(self, operand) : lower_expression(self, operand);
    }
    Node head = *node;
    head.type.lanes = 1;
    self->ir->span = node->span;
    return ir_node(self->ir, &head, node->count, operands);
}

/* `?:`, `&&` and `||` become an `if` that assigns a variable. */
static const Node *lower_lazy(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    const Var *result = ir_var(ir, "chosen", node->type, ROLE_MUTABLE);
    const Node *second = ir_assign(ir, result, node->args[1]);
    const Node *otherwise = node->op == OP_CHOOSE ? ir_assign(ir, result, node->args[2]) : NULL;
    const Node *condition = node->op == OP_OR ? ir_unary(ir, OP_NOT, node->args[0]) : node->args[0];
    lower_statement(self, ir_let(ir, result, ir_const(ir, node->type, node->op == OP_OR)));
    lower_statement(self, ir_if(ir, condition, second, otherwise));
    return lower_expression(self, ir_ref(ir, result));
}

static const Node *lower_reducer(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    const Var *total = ir_var(ir, "total", node->type, ROLE_MUTABLE);
    const Node *nest =
        ir_assign(ir, total, ir_binary(ir, node->choice, ir_ref(ir, total), node_last(node)));
    for (size_t i = node->count - 1; i-- > 0;)
        nest = ir_for(ir, node->args[i], nest);
    Scalar identity = scalar_identity(node->choice, node->type.kind);
    lower_statement(self, ir_let(ir, total, ir_const(ir, node->type, identity)));
    lower_statement(self, nest);
    return lower_expression(self, ir_ref(ir, total));
}

static const Node *lower_ramp(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    const Node *base = pin(self, node->args[0]);
    const Node *stride = pin(self, node->args[1]);
    const Node *distance = ir_cast(ir, node->type.kind, this_lane(self));
    if (!node_is(stride, 1))
        distance = ir_binary(ir, OP_MUL, distance, stride);
    return ir_binary(ir, OP_ADD, base, distance);
}

static const Node *lower_horizontal(Serializer *self, const Node *node)
{
    const Var *buffer = spill(self, "partial", node->args[0]);
    for (unsigned half = node->args[0]->type.lanes / 2; half > 0; half /= 2) {
        const Node *both =
            ir_binary(self->ir, op_combiner_of(node->op), load(self, buffer, this_lane(self)),
                      load(self, buffer, lane_plus(self, half)));
        emit_loop(self, half, store(self, buffer, this_lane(self), both));
    }
    return load(self, buffer, ir_index(self->ir, 0));
}

static const Node *lower_extract(Serializer *self, const Node *node)
{
    const Var *buffer = spill(self, "lanes", node->args[0]);
    const Node *last = ir_index(self->ir, node->args[0]->type.lanes - 1);
    return load(self, buffer, ir_binary(self->ir, OP_BIT_AND, pin(self, node->args[1]), last));
}

/* vector, shuffle and concat. */
static const Node *lower_assembly(Serializer *self, const Node *node)
{
    const Var *source = node->op == OP_SHUFFLE ? spill(self, "lanes", node->args[0]) : NULL;
    const Var *buffer = new_buffer(self, "assembled", node->type);
    unsigned filled = 0;
    for (size_t i = source != NULL; i < node->count; i++) {
        const Node *part = node->args[i];
        const Node *value = source ? load(self, source, part) : lower_expression(self, part);
        if (type_is_vector(part->type))
            emit_loop(self, part->type.lanes, store(self, buffer, lane_plus(self, filled), value));
        else
            emit(self, store(self, buffer, ir_index(self->ir, filled), value));
        filled += part->type.lanes;
    }
    return load(self, buffer, type_is_vector(node->type) ? this_lane(self) : ir_index(self->ir, 0));
}

/* For a call, a launch or a return, whose vectors stay. */
static const Node *pack_operand(void *context, const Node *node)
{
    Serializer *self = context;
    Module *ir = self->ir;
    if (!type_is_vector(node->type))
        return pin(self, node);
    const Var *buffer = spill(self, "lanes", node);
    return load(self, buffer, ir_ramp(ir, ir_index(ir, 0), ir_index(ir, 1), node->type.lanes));
}

static const Node *lower_call(Serializer *self, const Node *node)
{
    const Node *call = rewrite_operands(self->ir, node, pack_operand, self);
    if (!type_is_vector(node->type))
        return call;
    return lower_expression(self, ir_bind(self->ir, self->out, "result", call));
}

/* What evaluates its operands whole, whichever lanes are active. */
static const Node *lower_whole(Serializer *self, const Node *node,
                               const Node *(*lower)(Serializer *self, const Node *node))
{
    const Mask *mask = self->mask;
    self->mask = NULL;
    node = lower(self, node);
    self->mask = mask;
    return node;
}

static const Node *lower_broadcast(Serializer *self, const Node *node)
{
    return pin(self, node->args[0]);
}

static const Node *lower_variable(Serializer *self, const Node *node)
{
    const Var *buffer = map_get(&self->buffers, node->var);
    /* Parameters and the results of calls stay vectors. */
    return buffer ? load(self, buffer, this_lane(self))
                  : ir_extract(self->ir, node, this_lane(self));
}

static const Node *lower_expression(Serializer *self, const Node *node)
{
    if (!node_has_vectors(node))
        return node;
    self->ir->span = node->span;
    switch (node->op) {
    case OP_VAR:
        return lower_variable(self, node);
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        return lower_lazy(self, node);
    case OP_REDUCE:
        return lower_reducer(self, node);
    case OP_LET_IN:
        lower_statement(self, ir_let(self->ir, node->var, node->args[0]));
        return lower_expression(self, node->args[1]);
    case OP_BROADCAST:
        return lower_whole(self, node, lower_broadcast);
    case OP_RAMP:
        return lower_whole(self, node, lower_ramp);
    case OP_EXTRACT:
        return lower_whole(self, node, lower_extract);
    case OP_VECTOR:
    case OP_SHUFFLE:
    case OP_CONCAT:
        return lower_whole(self, node, lower_assembly);
    case OP_CALL:
    case OP_INVOKE:
        return lower_whole(self, node, lower_call);
    default:
        return op_is_horizontal(node->op) ? lower_whole(self, node, lower_horizontal)
                                          : lower_lanewise(self, node, node->type.lanes);
    }
}

static const Node *lower_block(Serializer *self, const Node *block)
{
    NodeList *out = self->out;
    NodeList statements = {0};
    self->out = &statements;
    EACH_OPERAND(statement, block)
        lower_statement(self, *statement);
    self->out = out;
    return ir_block_of(self->ir, &statements);
}

/* Runs the block for the lanes that are set in `active`, if there are any. */
static void lower_masked(Serializer *self, const Var *active, unsigned lanes, const Node *block)
{
    Module *ir = self->ir;
    const Var *any = ir_mutable(ir, self->out, "any", ir_bool(ir, false));
    const Node *more =
        ir_binary(ir, OP_BIT_OR, ir_ref(ir, any), load(self, active, this_lane(self)));
    emit_loop(self, lanes, ir_assign(ir, any, more));
    Mask mask = {active, lanes, self->mask};
    self->mask = &mask;
    block = lower_block(self, block);
    self->mask = mask.outer;
    emit(self, ir_if(ir, ir_ref(ir, any), block, NULL));
}

static void lower_if(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    Type type = node->args[0]->type;
    if (!type_is_vector(type)) {
        const Node *condition = lower_expression(self, node->args[0]);
        const Node *then = lower_block(self, node->args[1]);
        emit(self, ir_if(ir, condition, then, lower_block(self, node->args[2])));
        return;
    }
    const Var *condition = ir_var(ir, "active", type, ROLE_VALUE);
    lower_statement(self, ir_let(ir, condition, node->args[0]));
    lower_masked(self, map_get(&self->buffers, condition), type.lanes, node->args[1]);
    if (node->args[2]->count > 0) {
        const Var *others = spill(self, "active", ir_unary(ir, OP_NOT, ir_ref(ir, condition)));
        lower_masked(self, others, type.lanes, node->args[2]);
    }
}

/* A condition that needs statements moves into the body. */
static void lower_while(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    const Node *condition = node->args[0];
    const Node *body = node->args[1];
    if (node_has_vectors(condition)) {
        const Node *leave = ir_break(ir);
        body = ir_block(ir, NODES(ir_if(ir, ir_unary(ir, OP_NOT, condition), leave, NULL), body));
        condition = ir_bool(ir, true);
    }
    emit(self, ir_with_args(ir, node, NODES(condition, lower_block(self, body))));
}

/* The values in the message are evaluated only if the condition fails. */
static void lower_assert(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    const Node *failure = ir_with_arg(ir, node, 0, ir_bool(ir, false));
    lower_if(self, ir_if(ir, ir_unary(ir, OP_NOT, node->args[0]), failure, NULL));
}

static void lower_for(Serializer *self, const Node *node)
{
    const Node *range = lower_whole(self, node->args[0], lower_expression);
    const Node *body = lower_block(self, node->args[1]);
    emit(self, ir_with_arg(self->ir, ir_with_arg(self->ir, node, 0, range), 1, body));
}

/* A store, an assignment, or a statement that only holds scalar expressions. */
static void lower_simple(Serializer *self, const Node *node)
{
    unsigned lanes = 1;
    EACH_OPERAND(operand, node)
        lanes = (*operand)->type.lanes > lanes ? (*operand)->type.lanes : lanes;
    if (lanes == 1) {
        emit(self, lower_lanewise(self, node, 1));
        return;
    }
    const Node *one = node->op == OP_ASSIGN
                          ? store(self, map_get(&self->buffers, node->var), this_lane(self),
                                  lower_expression(self, node->args[0]))
                          : lower_lanewise(self, node, lanes);
    if (node->op == OP_FLAT_STORE)
        one = ir_evaluate(self->ir, one);
    const Node *active = lane_is_active(self, lanes);
    emit_loop(self, lanes, active ? ir_if(self->ir, active, one, NULL) : one);
}

static void lower_statement(Serializer *self, const Node *node)
{
    Module *ir = self->ir;
    ir->span = node->span;
    if (!node_has_vectors(node))
        emit(self, node);
    else if (node->op == OP_IF)
        lower_if(self, node);
    else if (node->op == OP_WHILE)
        lower_while(self, node);
    else if (node->op == OP_ASSERT && !node_is(node->args[0], false))
        lower_assert(self, node);
    else if (node->op == OP_FOR)
        lower_for(self, node);
    else if (node->op == OP_PART)
        emit(self, ir_with_arg(ir, node, 2, lower_block(self, node->args[2])));
    else if (node->op == OP_RETURN || node->op == OP_LAUNCH)
        emit(self, lower_whole(self, node, lower_call));
    else if (node->op == OP_LET && type_is_vector(node->var->type))
        map_put(ir->arena, &self->buffers, node->var, spill(self, node->var->name, node->args[0]));
    else if (node->op == OP_EVALUATE && type_is_vector(node->args[0]->type))
        spill(self, "unused", node->args[0]);
    else if (node->op == OP_EVALUATE && node->args[0]->op == OP_FLAT_STORE &&
             type_is_vector(node->args[0]->args[1]->type))
        lower_simple(self, node->args[0]);
    else if (node->op == OP_EVALUATE)
        emit(self, ir_with_arg(ir, node, 0, lower_expression(self, node->args[0])));
    else
        lower_simple(self, node);
}

static const Node *withdraw_request(void *context, const Node *node)
{
    return node->op == OP_FOR && node->choice == LOOP_VECTORIZE ? as_serial(context, node) : node;
}

static const Node *devectorize(const PassRun *run, const Function *function)
{
    Module *ir = run->ir;
    const Node *body = rewrite_upward(ir, function->body, withdraw_request, ir);
    Serializer self = {.ir = ir, .lane = ir_var(ir, "lane", TYPE_INDEX, ROLE_VALUE)};
    return lower_block(&self, body);
}

const Pass pass_devectorize = {
    .name = "devectorize",
    .summary = "make vector loops and vector code serial",
    .run = devectorize,
};
