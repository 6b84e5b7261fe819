#include "ir/typing.h"

#include "ir/builtin.h"
#include "ir/view.h"
#include "ir/walk.h"

#define NAME(type) (type_name(type).text)

typedef struct Checker {
    Arena *arena;
    const Node *node;
    const char *spelling;
    TypeError error;
} Checker;

/* Keeps the first complaint, and returns false. */
PRINTF_LIKE(3) static bool complain(Checker *checker, const Node *culprit, const char *format, ...)
{
    if (checker->error.message)
        return false;
    Text message = {.arena = checker->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    checker->error = (TypeError){text_string(&message), culprit};
    return false;
}

static bool outcome(bool holds)
{
    return holds;
}

/* Gives `holds`. The complaint's arguments are worked out only if it is needed. */
#define REQUIRE(holds, ...) outcome((holds) || complain(checker, __VA_ARGS__))

static bool is_value(Checker *checker, const Node *operand)
{
    return REQUIRE(operand->op != OP_BUFFER, operand, "the buffer '%s' needs subscripts here",
                   operand->var->name) &&
           REQUIRE(!op_is_view(operand->op), operand, "a view can only be passed to a function") &&
           REQUIRE(!type_is_void(operand->type), operand, "this gives no value");
}

static bool has_type(Checker *checker, const Node *operand, Type type, const char *role)
{
    return is_value(checker, operand) &&
           REQUIRE(type_equal(operand->type, type), operand, "%s must be %s, but is %s", role,
                   NAME(type), NAME(operand->type));
}

static bool has_kind(Checker *checker, const Node *operand, Kind kind, const char *role)
{
    return has_type(checker, operand, type_of(kind, operand->type.lanes), role);
}

static bool gives(Checker *checker, Type type)
{
    return REQUIRE(type_equal(checker->node->type, type), checker->node,
                   "'%s' gives %s here, not %s", checker->spelling, NAME(type),
                   NAME(checker->node->type));
}

static bool agree(Checker *checker, const Node *a, const Node *b)
{
    return is_value(checker, a) && is_value(checker, b) &&
           REQUIRE(type_equal(a->type, b->type), checker->node,
                   "the operands of '%s' have different types, %s and %s%s", checker->spelling,
                   NAME(a->type), NAME(b->type),
                   a->type.lanes == b->type.lanes ? "; cast one of them" : "");
}

static bool is_in_class(Checker *checker, const Node *operand, unsigned classes)
{
    const char *wanted = classes == CLASS_FLOAT     ? "floats"
                         : classes == CLASS_BOOL    ? "bools"
                         : classes == CLASS_INTEGER ? "integers"
                         : classes == CLASS_BITS    ? "integers or bools"
                                                    : "numbers";
    return is_value(checker, operand) &&
           REQUIRE(kind_is(operand->type.kind, classes), checker->node, "'%s' takes %s, not %s",
                   checker->spelling, wanted, NAME(operand->type));
}

static void check_operands_alike(Checker *checker, unsigned classes, bool gives_bool)
{
    const Node *node = checker->node;
    EACH_OPERAND(operand, node)
        if (is_in_class(checker, *operand, classes))
            agree(checker, node->args[0], *operand);
    Type type = node->args[0]->type;
    gives(checker, type_of(gives_bool ? KIND_BOOL : type.kind, type.lanes));
}

static unsigned combiner_classes(Op combiner)
{
    return combiner == OP_BIT_OR || combiner == OP_BIT_AND ? CLASS_BOOL : CLASS_NUMBER;
}

static void check_builtin_operand(Checker *checker, const Builtin *builtin, size_t position)
{
    const Node *node = checker->node;
    const Node *operand = node->args[position];
    char letter = builtin_letter(builtin, position);
    if (letter == 'b') {
        REQUIRE(operand->op == OP_BUFFER, operand, "'%s' takes a buffer here", checker->spelling);
        return;
    }
    if (letter == 'p') {
        if (operand->op != OP_BUFFER && operand->op != OP_VIEW && is_value(checker, operand))
            REQUIRE(!type_is_vector(operand->type), operand, "a vector cannot be packed");
        return;
    }
    Kind kind = builtin_operand_kind(builtin, node, position, node->args);
    unsigned lanes = builtin_letter_has_lanes(letter) ? operand->type.lanes : 1;
    has_type(checker, operand, type_of(kind ? kind : operand->type.kind, lanes), "this operand");
    REQUIRE(letter != 's' || operand->op == OP_STRING, operand, "this must be a string");
    REQUIRE(letter != 'k' || operand->op == OP_CONST, operand, "this must be a constant");
    for (size_t i = 0; i < position && i < sizeof builtin->letters; i++) {
        char other = builtin_letter(builtin, i);
        if (letter == 't' && other == 't')
            agree(checker, node->args[i], operand);
        else if (builtin_letter_has_lanes(letter) && builtin_letter_has_lanes(other))
            REQUIRE(node->args[i]->type.lanes == lanes, operand,
                    "this has %u lanes, but an earlier operand has %u", lanes,
                    node->args[i]->type.lanes);
    }
}

static bool is_writable(Checker *checker, const Node *buffer)
{
    return REQUIRE(var_is_writable(buffer->var), buffer,
                   "'%s' is read-only; declare it 'out' or 'inout' to write to it",
                   buffer->var->name);
}

static void check_vector_maker(Checker *checker)
{
    const Node *node = checker->node;
    if (node->op == OP_RAMP)
        is_in_class(checker, node->args[0], CLASS_NUMBER);
    bool takes_vectors = node->op == OP_SHUFFLE || node->op == OP_CONCAT;
    REQUIRE(type_is_vector(node->args[0]->type) == takes_vectors, node->args[0], "'%s' takes %s",
            checker->spelling, takes_vectors ? "a vector" : "scalars");
    REQUIRE(type_is_vector(node->type), node, "'%s' must give 2 or more lanes", checker->spelling);
    for (size_t i = 1; node->op == OP_SHUFFLE && i < node->count; i++)
        REQUIRE(node->args[i]->value < node->args[0]->type.lanes, node->args[i],
                "%s has no such lane", NAME(node->args[0]->type));
}

static void check_atomic(Checker *checker, size_t values)
{
    const Node *node = checker->node;
    Atomic atomic = node->choice;
    Kind kind = node->args[0]->type.kind;
    bool takes_floats = atomic <= ATOMIC_MAX || atomic == ATOMIC_EXCHANGE;
    REQUIRE(kind_bytes(kind) >= 4 && kind_is(kind, takes_floats ? CLASS_NUMBER : CLASS_INTEGER),
            node, "'atomic_%s' takes %s of 32 or 64 bits, not %s", atomic_name(atomic),
            takes_floats ? "numbers" : "integers", kind_name(kind));
    if (!is_writable(checker, node->args[0]) ||
        !REQUIRE(values == 1U + (atomic == ATOMIC_CAS), node,
                 "wrong number of values for 'atomic_%s'", atomic_name(atomic)))
        return;
    for (size_t i = node->count - values; i < node->count; i++)
        has_type(checker, node->args[i], type_scalar(kind), "this value");
    gives(checker, type_scalar(kind));
}

/* The rules that a signature cannot state. */
static void check_builtin_rules(Checker *checker)
{
    enum {
        MOST_RECORDS = 1024
    };
    const Node *node = checker->node;
    const Node *first = node->args[0];
    if (op_is_horizontal(node->op))
        is_in_class(checker, first, combiner_classes(op_combiner_of(node->op)));
    if (op_is_horizontal(node->op) || node->op == OP_EXTRACT)
        REQUIRE(type_is_vector(first->type), first, "'%s' takes a vector", checker->spelling);
    if (op_is_collective(node->op)) {
        REQUIRE(!type_is_vector(first->type) && first->type.kind != KIND_HANDLE, first,
                "'%s' takes a scalar", checker->spelling);
        if (node->op != OP_SUBGROUP_SHUFFLE)
            is_in_class(checker, first, combiner_classes(op_combiner_of(node->op)));
    }
    switch (node->op) {
    case OP_FLAT_ATOMIC:
        check_atomic(checker, node->count - 2);
        break;
    case OP_RAMP:
    case OP_BROADCAST:
    case OP_VECTOR:
    case OP_SHUFFLE:
    case OP_CONCAT:
        check_vector_maker(checker);
        break;
    case OP_REINTERPRET:
        REQUIRE(kind_bytes(node->type.kind) == kind_bytes(first->type.kind), node,
                "cannot reinterpret %s as %s, which has another size", NAME(first->type),
                NAME(node->type));
        REQUIRE(node->type.kind != KIND_BOOL && first->type.kind != KIND_BOOL, node,
                "a bool cannot be reinterpreted; cast it");
        break;
    case OP_FLAT_STORE:
        is_writable(checker, first);
        break;
    case OP_RAW_LOAD:
    case OP_RAW_STORE:
    case OP_CALL_PACKED:
        REQUIRE(!type_is_vector((node->op == OP_RAW_STORE ? node_last(node) : node)->type), node,
                "'%s' works on scalars", checker->spelling);
        REQUIRE(node->op != OP_RAW_LOAD || !type_is_void(node->type), node, "cannot load void");
        break;
    case OP_STACK_ALLOC:
        REQUIRE(first->value <= MOST_RECORDS, first, "the count must be from 0 to %d",
                MOST_RECORDS);
        break;
    case OP_VIEW:
        REQUIRE(node->count % 2 == 1 && node->count <= 2 * MAX_RANK + 1, node,
                "a view takes up to %d dimensions, and a stride for each", MAX_RANK);
        break;
    default:
        break;
    }
}

static void check_builtin(Checker *checker)
{
    const Node *node = checker->node;
    Builtin builtin = builtin_of(node->op);
    if (!REQUIRE(node->count >= builtin.least && node->count <= builtin.most, node,
                 "wrong number of operands for '%s'", checker->spelling))
        return;
    for (size_t i = 0; i < node->count && !checker->error.message; i++)
        check_builtin_operand(checker, &builtin, i);
    if (!checker->error.message &&
        gives(checker, builtin_result(&builtin, node, node->count, node->args)) && node->count > 0)
        check_builtin_rules(checker);
}

static void check_access(Checker *checker)
{
    const Node *node = checker->node;
    const Var *buffer = node->args[0]->var;
    if (!REQUIRE(node->args[0]->op == OP_BUFFER &&
                     (node->op == OP_ATOMIC
                          ? node->count > 1U + buffer->rank
                          : node->count == 1U + buffer->rank + (node->op == OP_STORE)),
                 node, "an access needs a buffer and a subscript for each dimension"))
        return;
    unsigned lanes = 1;
    for (size_t i = 1; i <= buffer->rank; i++) {
        const Node *subscript = node->args[i];
        has_kind(checker, subscript, KIND_INDEX, "a subscript");
        REQUIRE(lanes == 1 || subscript->type.lanes == 1 || subscript->type.lanes == lanes,
                subscript, "this has %u lanes, but an earlier subscript has %u",
                subscript->type.lanes, lanes);
        lanes = lanes > 1 ? lanes : subscript->type.lanes;
    }
    Type element = type_of(buffer->type.kind, lanes);
    if (node->op == OP_LOAD)
        gives(checker, element);
    else if (node->op != OP_STORE)
        REQUIRE(lanes == 1, node, "'%s' takes one element, not a vector", checker->spelling);
    else if (is_writable(checker, node->args[0]))
        has_type(checker, node_last(node), element, "the stored value");
    if (node->op == OP_ATOMIC)
        check_atomic(checker, node->count - 1 - buffer->rank);
}

static void check_buffer_argument(Checker *checker, size_t position)
{
    const Node *call = checker->node;
    const Node *argument = call->args[position];
    const Var *parameter = call->callee->params.items[position]->var;
    const Var *buffer = view_buffer(argument);
    REQUIRE(buffer, argument, "'%s' of @%s takes a buffer", parameter->name, call->callee->name);
    if (!buffer)
        return;
    bool is_view = op_is_view(argument->op);
    REQUIRE(!is_view || call->op != OP_INVOKE, argument, "invoke_simd cannot pass a view");
    REQUIRE(!is_view || call->callee->kind != FUNCTION_EXTERN, argument,
            "@%s is an extern, which cannot take a view", call->callee->name);
    REQUIRE(type_equal(argument->type, parameter->type) && view_rank(argument) == parameter->rank,
            argument, "'%s' of @%s is %s of rank %u, but %s'%s' is %s of rank %u", parameter->name,
            call->callee->name, NAME(parameter->type), parameter->rank,
            is_view ? "this view of " : "", buffer->name, NAME(argument->type),
            view_rank(argument));
    REQUIRE(!var_is_writable(parameter) || var_is_writable(buffer), argument,
            "@%s writes to '%s', but '%s' is read-only", call->callee->name, parameter->name,
            buffer->name);
}

/* An invoke_simd passes and gives one lane of each vector. */
static Type passed_as(const Node *call, Type type)
{
    return call->op == OP_INVOKE ? type_scalar(type.kind) : type;
}

static void check_call(Checker *checker)
{
    const Node *call = checker->node;
    const Function *callee = call->callee;
    size_t count = callee->params.count;
    bool launches = call->op == OP_LAUNCH;
    REQUIRE(call->op != OP_INVOKE || (callee->is_esimd && callee->kind == FUNCTION_HOST), call,
            "invoke_simd takes an 'esimd func', which @%s is not", callee->name);
    REQUIRE(launches == (callee->kind == FUNCTION_KERNEL), call,
            launches ? "@%s is not a kernel, so it cannot be launched"
                     : "@%s is a kernel; run it with 'launch'",
            callee->name);
    if (!launches && !REQUIRE(call->count == count || call->count == count + callee->sizes.count,
                              call, "@%s has %zu sizes, not %zu", callee->name, callee->sizes.count,
                              call->count - count))
        return;
    for (size_t i = 0; i < call->count - launches; i++) {
        const Var *parameter = i < count ? callee->params.items[i]->var : NULL;
        if (parameter && var_is_buffer(parameter))
            check_buffer_argument(checker, i);
        else
            has_type(checker, call->args[i],
                     parameter ? passed_as(call, parameter->type) : TYPE_INDEX, "this argument");
    }
    gives(checker, passed_as(call, callee->result));
}

static bool is_foreign_to_shapes(const void *context, const Node *node)
{
    (void)context;
    return type_is_vector(node->type) ||
           !(op_is_scalar(node->op) || node->op == OP_CONST || node->op == OP_VAR ||
             node->op == OP_CAST || node->op == OP_AND || node->op == OP_OR ||
             node->op == OP_CHOOSE);
}

static void check_shape(Checker *checker)
{
    const Node *node = checker->node;
    unsigned rank = node->var->rank;
    REQUIRE(node->count == rank || (node->op == OP_PARAM && node->count == 2 * rank), node,
            "'%s' has %u dimensions, and needs a stride for each", node->var->name, rank);
    EACH_OPERAND(dimension, node) {
        has_type(checker, *dimension, TYPE_INDEX, "a dimension");
        const Node *foreign =
            node->op == OP_PARAM ? node_find(*dimension, is_foreign_to_shapes, NULL) : NULL;
        REQUIRE(!foreign, foreign, "a parameter's shape may use only sizes and scalar parameters");
        REQUIRE(!node_has(*dimension, ~(unsigned)EFFECT_FAILS), *dimension,
                "this dimension could change");
    }
}

static void check_indices(Checker *checker, size_t first, const char *role)
{
    for (size_t i = first; i < checker->node->count; i++)
        has_type(checker, checker->node->args[i], TYPE_INDEX, role);
}

static void check_statement(Checker *checker)
{
    const Node *node = checker->node;
    switch (node->op) {
    case OP_ASSIGN:
        REQUIRE(node->var->role == ROLE_MUTABLE, node, "'%s' is not a var", node->var->name);
        /* fall through */
    case OP_LET:
        has_type(checker, node->args[0], node->var->type, "the value");
        break;
    case OP_IF:
        has_kind(checker, node->args[0], KIND_BOOL, "a condition");
        REQUIRE(
            !type_is_vector(node->args[0]->type) || !node_has(node, EFFECTS_JUMP), node,
            "'break', 'continue' and 'return' cannot leave an 'if' whose condition is a vector");
        break;
    case OP_PART:
        for (size_t i = 0; i < 2; i++)
            REQUIRE(node_is_pure(node->args[i]), node->args[i],
                    "a part's ranges may use only values that cannot change or fail");
        REQUIRE(!node_has(node, EFFECT_BREAKS), node, "'break' and 'continue' cannot leave a part");
        break;
    case OP_NAMED:
        REQUIRE(!node_has(node, EFFECTS_JUMP), node,
                "'break', 'continue' and 'return' cannot leave a block");
        break;
    case OP_AXIS:
        check_indices(checker, 0, "an axis or a bound");
        for (size_t i = 0; i < 2; i++)
            REQUIRE(!node_has(node->args[i], EFFECTS_VARY | EFFECTS_KEEP | EFFECT_NESTS),
                    node->args[i], "this bound of an axis could change; give it a 'let' first");
        break;
    case OP_REGION:
        check_indices(checker, 1, "a bound");
        REQUIRE(!node_has(node, EFFECTS_KEEP), node, "a region cannot have a call or an atomic");
        break;
    case OP_WHILE:
        has_type(checker, node->args[0], TYPE_BOOL, "this condition");
        break;
    case OP_ASSERT:
        has_type(checker, node->args[0], TYPE_BOOL, "this condition");
        check_indices(checker, 2, "a value in a message");
        break;
    case OP_EVALUATE:
        REQUIRE(node_calls(node->args[0]) || node->args[0]->op == OP_ATOMIC ||
                    node->args[0]->op == OP_PREFETCH ||
                    (op_info(node->args[0]->op).signature &&
                     (op_info(node->args[0]->op).effects & (EFFECTS_KEEP | EFFECT_FAILS))),
                node, "this does nothing, since its value is not used");
        break;
    case OP_BLOCK:
        EACH_OPERAND(statement, node)
            REQUIRE(op_is_statement((*statement)->op), *statement, "a block holds statements");
        break;
    default:
        break;
    }
}

static void check_structure(Checker *checker)
{
    const Node *node = checker->node;
    switch (node->op) {
    case OP_VAR:
        gives(checker, node->var->type);
        break;
    case OP_CAST:
        if (is_value(checker, node->args[0]))
            REQUIRE(node->type.kind != KIND_HANDLE && node->args[0]->type.kind != KIND_HANDLE &&
                        node->type.lanes == node->args[0]->type.lanes,
                    node, "cannot cast %s to %s", NAME(node->args[0]->type), NAME(node->type));
        break;
    case OP_AND:
    case OP_OR:
        check_operands_alike(checker, CLASS_BOOL, true);
        break;
    case OP_CHOOSE:
        has_type(checker, node->args[0],
                 type_of(KIND_BOOL, type_is_vector(node->args[0]->type) ? node->type.lanes : 1),
                 "a condition");
        if (agree(checker, node->args[1], node->args[2]))
            gives(checker, node->args[1]->type);
        break;
    case OP_LOAD:
    case OP_STORE:
    case OP_ADDRESS:
    case OP_ATOMIC:
        check_access(checker);
        break;
    case OP_CALL:
    case OP_INVOKE:
    case OP_LAUNCH:
        check_call(checker);
        break;
    case OP_REDUCE:
        checker->spelling = op_reducer_name(node->choice);
        if (is_in_class(checker, node_last(node), combiner_classes(node->choice)))
            gives(checker, node_last(node)->type);
        break;
    case OP_LET_IN:
        has_type(checker, node->args[0], node->var->type, "the value");
        has_type(checker, node->args[1], node->type, "the result");
        break;
    case OP_SLICE:
    case OP_RESHAPE:
        if (REQUIRE(view_buffer(node), node->args[0], "only a buffer has views"))
            check_indices(checker, 1, node->op == OP_SLICE ? "a bound" : "a dimension");
        REQUIRE(node->op == OP_SLICE || view_rank(node->args[0]) > 0, node,
                "what has rank 0 cannot be reshaped");
        break;
    case OP_GRID:
        check_indices(checker, 0, "a size or an offset");
        break;
    case OP_RANGE:
        check_indices(checker, 0, "a bound or a step");
        break;
    case OP_PARAM:
    case OP_ALLOC:
        check_shape(checker);
        break;
    default:
        check_statement(checker);
    }
}

TypeError typing_check(Arena *arena, const Node *node)
{
    OpInfo info = op_info(node->op);
    Checker *checker = &(Checker){.arena = arena, .node = node, .spelling = info.spelling};
    if (op_is_scalar(node->op)) {
        const ScalarOpInfo *scalar = scalar_op_info(node->op);
        check_operands_alike(checker, scalar->classes, scalar->gives_bool);
    } else if (info.signature) {
        check_builtin(checker);
    } else {
        check_structure(checker);
    }
    REQUIRE(lanes_are_valid(node->type.lanes), node,
            "the lanes must be a power of two up to %d, not %u", MAX_LANES, node->type.lanes);
    REQUIRE(node->type.kind != KIND_HANDLE || !type_is_vector(node->type), node,
            "there are no vectors of handles");
    return checker->error;
}
