/* A function: its parameters, its sizes, and which of its buffers it writes. */
#include "frontend/tvmscript/importer.h"

bool tvm_is_declaration(const Importer *im, const Py *value)
{
    if (value->kind == PY_LIST)
        return value->parts.count > 0 && tvm_is_declaration(im, py_part(value, 0));
    const char *word = value->kind == PY_CALL ? tvm_word(im, value) : NULL;
    Type type;
    return py_among(word, "var Var SizeVar") ||
           (tvm_parse_dtype(word, &type) && !py_argument(value, 0, "expr"));
}

Kind tvm_declared_kind(Importer *im, const Py *call)
{
    Type type;
    if (tvm_parse_dtype(tvm_word(im, call), &type))
        return type.kind;
    for (size_t position = 0; position < 2; position++) {
        const Py *dtype = py_argument(call, position, "dtype");
        if (dtype && tvm_parse_dtype(dtype->text, &type))
            return type.kind;
    }
    return KIND_I32;
}

void tvm_declare_sizes(Importer *im, const Py *target, const Py *value)
{
    if (target->kind == PY_LIST && value->kind == PY_LIST &&
        target->parts.count == value->parts.count) {
        for (size_t i = 0; i < target->parts.count; i++)
            tvm_declare_sizes(im, py_part(target, i), py_part(value, i));
        return;
    }
    if (target->kind != PY_NAME || value->kind != PY_CALL || !tvm_is_declaration(im, value))
        TVM_FAIL(im, target->span, "expected a name for each variable that is declared");
    const TvmName *known = tvm_find(im, target->text);
    if (!known || known->is_outside || known->depth > 0 || known->value.kind != TVM_NODE)
        tvm_new_size(im, target->text, tvm_declared_kind(im, value));
}

static void declare_param(Importer *im, const Py *py)
{
    Module *ir = im->ir;
    const Py *annotation = py_part(py, 0);
    if (!annotation)
        TVM_FAIL(im, py->span, "the parameter '%s' needs a type", py->text);
    bool is_scalar = !py_among(tvm_word(im, annotation), "Buffer buffer Tensor handle Ptr");
    Type type = is_scalar ? tvm_dtype(im, tvm_evaluate(im, annotation)) : TYPE_HANDLE;
    ir->span = py->span;
    Node head = {.op = OP_PARAM, .type = TYPE_VOID};
    head.var = ir_var(ir, tvm_identifier(im, py->text), type, ROLE_VALUE);
    TvmValue value = {TVM_HANDLE, .integer = (int64_t)im->function->params.count};
    VEC_PUSH(ir->arena, &im->function->params, ir_node(ir, &head, 0, NULL));
    tvm_bind(im, py->text, is_scalar ? tvm_value(ir_ref(ir, head.var)) : value);
    map_put(ir->arena, &im->scalars, head.var, head.var);
}

/* The body may declare a size that the parameters above it already use. */
static void read_signature(Importer *im, const Py *def)
{
    const Py *params = py_part(def, 0);
    VEC_EACH(param, &params->parts)
        declare_param(im, *param);
    VEC_EACH(item, &py_part(def, 2)->parts) {
        const Py *py = *item;
        im->ir->span = py->span;
        if (py->kind == PY_ASSIGN && py_part(py, 2) && tvm_is_declaration(im, py_part(py, 2)))
            tvm_declare_sizes(im, py_part(py, 0), py_part(py, 2));
    }
    for (size_t i = 0; i < params->parts.count; i++) {
        const Py *param = py_part(params, i);
        const Py *annotation = py_part(param, 0);
        if (!py_among(tvm_word(im, annotation), "Buffer buffer Tensor"))
            continue;
        if (annotation->kind == PY_ATTRIBUTE)
            TVM_FAIL(im, annotation->span, "the buffer '%s' needs a shape", param->text);
        im->ir->span = param->span;
        tvm_bind(im, param->text, tvm_parameter_buffer(im, param->text, i, annotation, 0));
    }
    const Py *result = py_part(def, 1);
    if (result && !py_same(result->text, "None"))
        im->function->result = tvm_dtype(im, tvm_evaluate(im, result));
}

typedef struct Uses {
    Arena *arena;
    Map read_first, written;
} Uses;

/* In the order of evaluation. */
static void note_uses(Uses *uses, const Node *node)
{
    EACH_OPERAND(operand, node)
        note_uses(uses, *operand);
    for (size_t i = 0; i < node->count; i++) {
        if (node->args[i]->op != OP_BUFFER)
            continue;
        const Var *buffer = node->args[i]->var;
        VarRole role = node->op == OP_CALL ? node->callee->params.items[i]->var->role
                       : node->op == OP_STORE || node->op == OP_FLAT_STORE ? ROLE_OUT
                                                                           : ROLE_IN;
        if (role != ROLE_OUT && !map_get(&uses->written, buffer))
            map_put(uses->arena, &uses->read_first, buffer, buffer);
        if (role != ROLE_IN)
            map_put(uses->arena, &uses->written, buffer, buffer);
    }
}

static void find_roles(const Function *function, Arena *arena, VarRole *roles)
{
    Uses uses = {.arena = arena};
    note_uses(&uses, function->body);
    for (size_t i = 0; i < function->params.count; i++) {
        const Var *var = function->params.items[i]->var;
        roles[i] = !map_get(&uses.written, var)     ? ROLE_IN
                   : map_get(&uses.read_first, var) ? ROLE_INOUT
                                                    : ROLE_OUT;
    }
}

static void require_bound(Importer *im, const Node *code, const Map *bound)
{
    NodeList used = collect_free_variables(im->ir, code);
    VEC_EACH(use, &used)
        if (!map_get(bound, (*use)->var))
            TVM_FAIL(im, (*use)->var->span,
                     "'%s' has no value: it is no parameter, and no dimension or stride of one",
                     (*use)->var->name);
}

static void bind_sizes(Importer *im)
{
    Arena *arena = im->ir->arena;
    Function *function = im->function;
    Map bound = {0};
    VEC_EACH(param, &function->params) {
        map_put(arena, &bound, (*param)->var, *param);
        EACH_OPERAND(size, *param) {
            if (node_has(*size, ~(unsigned)EFFECT_FAILS))
                TVM_FAIL(im, (*size)->span, "a parameter's shape may use only sizes and scalars");
            if ((*size)->op != OP_VAR || !map_get(&im->sizes, (*size)->var) ||
                map_get(&bound, (*size)->var))
                continue;
            map_put(arena, &bound, (*size)->var, *size);
            VEC_PUSH(arena, &function->sizes, (*size)->var);
        }
    }
    VEC_EACH(param, &function->params)
        require_bound(im, *param, &bound);
    require_bound(im, function->body, &bound);
    if (function->params.count + function->sizes.count > MAX_PARAMETERS)
        TVM_FAIL(im, function->span, "a function has at most %d parameters and sizes",
                 MAX_PARAMETERS);
}

/* The host knows arguments by name. But Python may use a name twice, or have two that read the same
 * as identifiers. These variables are still the importer's own. */
static void name_arguments_apart(Importer *im)
{
    Map taken = {0};
    VEC_EACH(param, &im->function->params)
        ((Var *)(*param)->var)->name = tvm_unique(im, &taken, (*param)->var->name);
    VEC_EACH(size, &im->function->sizes)
        ((Var *)*size)->name = tvm_unique(im, &taken, (*size)->name);
}

static void read_function(Importer *im, const Py *def)
{
    Function *function = im->function;
    *function =
        (Function){tvm_identifier(im, def->text), FUNCTION_HOST, def->span, .result = TYPE_VOID};
    read_signature(im, def);
    im->ir->span = def->span;
    function->body = tvm_suite(im, py_part(def, 2), 0, NULL);
    if (!type_is_void(function->result) &&
        (im->returns_nothing || !statement_always_jumps(function->body)))
        TVM_FAIL(im, def->span, "'%s' can end without returning a value", def->text);
}

/* Only a first reading can tell which buffers are written, and which names are assigned again. */
const Function *tvm_function(const Importer *caller, TvmDef *def, Span use)
{
    Module *ir = caller->ir;
    if (def->function)
        return def->function;
    if (def->is_started)
        TVM_FAIL(caller, use, "a recursive call is not supported");
    def->is_started = true;
    Span span = ir->span;
    const Py *py = py_parse_def(def->at, caller->diagnostics);
    size_t count = py_part(py, 0)->parts.count;
    Importer second = {ir,           caller->diagnostics,
                       caller->file, ARENA_NEW(ir->arena, Function, 1),
                       def->names,   .roles = ARENA_NEW(ir->arena, VarRole, count)};
    for (size_t i = 0; i < count; i++)
        second.roles[i] = ROLE_INOUT;
    Importer first = second;
    read_function(&first, py);
    find_roles(first.function, ir->arena, second.roles);
    second.mutables = first.mutables;
    read_function(&second, py);
    bind_sizes(&second);
    name_arguments_apart(&second);
    second.function->name =
        tvm_unique(&second, &second.file->function_names, second.function->name);
    ir->span = span;
    return def->function = second.function;
}
