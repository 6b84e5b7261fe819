/* Assignments, conditions, and the calls that stand alone. */
#include "frontend/tvmscript/importer.h"

#include "frontend/syntax.h"

/* These tell TVM's passes something, and change no result. */
static const char hints[] = "func_attr func_name reads writes block_attr sblock_attr attr realize "
                            "assume hint preflattened_buffer prefetch device_entry";

void tvm_emit(Importer *im, const Node *statement)
{
    ir_emit(im->ir, im->out, tvm_checked(im, statement));
}

TvmValue tvm_settle(Importer *im, const char *name, TvmValue value)
{
    if (value.kind > TVM_NODE)
        return value;
    Module *ir = im->ir;
    const Node *node = tvm_node(im, value);
    if (node->op == OP_CONST)
        return tvm_value(node);
    const Node *held = tvm_is_position(im, node) ? tvm_index(im, value) : node;
    const Node *named = ir_bind(ir, im->out, tvm_identifier(im, name), held);
    if (named != held && held != node && node_is_pure(held))
        map_put(ir->arena, &im->positions, named->var, held);
    return tvm_value(ir_cast(ir, node->type.kind, named));
}

static const char *target_name(Importer *im, const Py *target)
{
    if (target->kind != PY_NAME)
        TVM_FAIL(im, target->span, "expected a name");
    return target->text;
}

/* A name is a `var` if the first reading saw an inner suite assign to it. */
static void declare(Importer *im, const Py *target, TvmValue value)
{
    const char *name = target_name(im, target);
    if (map_get(&im->mutables, target))
        value = tvm_value(ir_ref(
            im->ir, ir_mutable(im->ir, im->out, tvm_identifier(im, name), tvm_node(im, value))));
    else
        value = tvm_settle(im, name, value);
    tvm_bind(im, name, value)->target = value.kind == TVM_NODE ? target : NULL;
}

static TvmValue as_type(Importer *im, TvmValue value, Type type)
{
    return tvm_value(ir_broadcast(im->ir, tvm_convert(im, value, type.kind), type.lanes));
}

static void assign_name(Importer *im, const Py *target, TvmValue value)
{
    const TvmName *old = tvm_find(im, target_name(im, target));
    if (!old || !old->target || value.kind > TVM_NODE) {
        declare(im, target, value);
    } else if (old->value.node->op == OP_VAR && old->value.node->var->role == ROLE_MUTABLE &&
               map_get(&im->mutables, old->target)) {
        const Var *var = old->value.node->var;
        tvm_emit(im, ir_assign(im->ir, var, as_type(im, value, var->type).node));
    } else {
        if (old->depth < im->depth)
            map_put(im->ir->arena, &im->mutables, old->target, old->target);
        declare(im, target, as_type(im, value, old->value.node->type));
    }
}

static TvmValues unpack(Importer *im, const Py *targets, TvmValue value)
{
    TvmValues items = tvm_items(im, value);
    if (items.count != targets->parts.count)
        TVM_FAIL(im, targets->span, "there are %zu names for %zu values", targets->parts.count,
                 items.count);
    return items;
}

static void assign(Importer *im, const Py *target, TvmValue value)
{
    if (target->kind == PY_INDEX) {
        tvm_emit(im, tvm_store(im, target, value));
    } else if (target->kind == PY_LIST) {
        TvmValues items = unpack(im, target, value);
        TvmValue *held = ARENA_NEW(im->ir->arena, TvmValue, items.count);
        for (size_t i = 0; i < items.count; i++)
            held[i] = tvm_settle(im, "item", items.items[i]);
        for (size_t i = 0; i < items.count; i++)
            assign(im, py_part(target, i), held[i]);
    } else {
        assign_name(im, target, value);
    }
}

void tvm_bind_all(Importer *im, const Py *target, TvmValue value)
{
    if (target->kind != PY_LIST) {
        tvm_bind(im, target_name(im, target), value);
        return;
    }
    TvmValues items = unpack(im, target, value);
    for (size_t i = 0; i < items.count; i++)
        tvm_bind_all(im, py_part(target, i), items.items[i]);
}

/* `x: T.int32`, with or without a value, or `x: T.let[T.int32] = value` */
static void declare_typed(Importer *im, const Py *target, const Py *annotation, const Py *written)
{
    bool is_let = py_same(tvm_word(im, annotation), "let");
    annotation = is_let && annotation->parts.count == 2 ? py_part(annotation, 1) : annotation;
    TvmValue value = written ? tvm_evaluate(im, written) : (TvmValue){.kind = TVM_INT};
    if (value.kind <= TVM_NODE && !py_among(annotation->text, "let int float"))
        value = as_type(im, value, tvm_dtype(im, tvm_evaluate(im, annotation)));
    if (!written)
        map_put(im->ir->arena, &im->mutables, target, target);
    declare(im, target, value);
}

/* `target = written`, and `with written as target`. */
static void define(Importer *im, const Py *target, const Py *written)
{
    const char *word = written->kind == PY_CALL ? tvm_word(im, written) : NULL;
    TvmValue made;
    if (tvm_is_declaration(im, written))
        tvm_declare_sizes(im, target, written);
    else if (target->kind == PY_NAME && tvm_make_buffer(im, written, target->text, &made))
        tvm_bind(im, target->text, made);
    else if (py_among(word, "meta_var env_thread"))
        tvm_bind_all(im, target,
                     tvm_evaluate(im, tvm_required(im, written, 0, "value thread_tag")));
    else if (py_among(word, "LetStmt Bind bind"))
        declare(im, target, tvm_evaluate(im, tvm_required(im, written, 0, "value")));
    else
        assign(im, target, tvm_evaluate(im, written));
}

static TvmValue assigned_value(Importer *im, const Py *py)
{
    if (py_same(py->text, "="))
        return tvm_evaluate(im, py_part(py, 2));
    const char *spelling = arena_string(im->ir->arena, py->text, strlen(py->text) - 1);
    TvmValue old = tvm_evaluate(im, py_part(py, 0));
    return tvm_operate(im, spelling, old, tvm_evaluate(im, py_part(py, 2)));
}

static void emit_for_lanes(Importer *im, const TvmOddLanes *odd, const Node *body)
{
    Module *ir = im->ir;
    const Node *range = ir_range(ir, odd->lane, ir_index(ir, 0), ir_index(ir, odd->count), NULL);
    tvm_emit(im, ir_clone(ir, ir_for(ir, range, body), &(Map){0}));
}

static void import_store(Importer *im, const Py *py)
{
    Module *ir = im->ir;
    TvmOddLanes odd = {ir_var(ir, "lane", TYPE_INDEX, ROLE_VALUE), 0};
    im->odd = &odd;
    TvmValue value = assigned_value(im, py);
    const Node *store = tvm_store(im, py_part(py, 0), value);
    if (odd.count == 0) {
        tvm_emit(im, store);
    } else { /* all the lanes are computed before any is stored */
        const Node *lane = ir_ref(ir, odd.lane);
        const Node *computed = tvm_node(im, value);
        const Node *target = tvm_node(im, tvm_evaluate(im, py_part(py, 0)));
        if (type_is_vector(computed->type) || type_is_vector(target->type))
            TVM_FAIL(im, py->span, "vectors of %d lanes are mixed with others", (int)odd.count);
        const Var *held = ir_buffer(ir, "lanes", computed->type.kind, ROLE_LOCAL, 1);
        tvm_emit(im, ir_alloc(ir, held, SPACE_STACK, (const Node *[]){ir_index(ir, odd.count)}));
        emit_for_lanes(im, &odd, ir_store(ir, held, &lane, computed));
        emit_for_lanes(im, &odd,
                       tvm_store(im, py_part(py, 0), tvm_value(ir_load(ir, held, &lane))));
    }
    im->odd = NULL;
}

static void import_assignment(Importer *im, const Py *py)
{
    const Py *target = py_part(py, 0);
    const Py *written = py_part(py, 2);
    if (py_part(py, 1))
        declare_typed(im, target, py_part(py, 1), written);
    else if (target->kind == PY_INDEX)
        import_store(im, py);
    else if (py_same(py->text, "="))
        define(im, target, written);
    else
        assign(im, target, assigned_value(im, py));
}

static const Node *read_condition(Importer *im, const Py *py)
{
    return tvm_convert(im, tvm_evaluate(im, py), KIND_BOOL);
}

static void import_assert(Importer *im, const Py *condition, const Py *message)
{
    while (message && message->kind == PY_LIST && message->parts.count > 0)
        message = py_part(message, message->parts.count - 1);
    const char *text =
        message && message->kind == PY_STRING ? message->text : "an assertion failed";
    char *plain = arena_string(im->ir->arena, text, strlen(text));
    for (char *at = plain; (at = strstr(at, "{}"));) /* which would ask for a value */
        at[0] = '(', at[1] = ')';
    tvm_emit(im, ir_assert(im->ir, read_condition(im, condition), plain, 0, NULL));
}

static void import_jump(Importer *im, const char *word, const Py *written)
{
    Module *ir = im->ir;
    Op op = py_among(word, "return ret")         ? OP_RETURN
            : py_among(word, "break break_loop") ? OP_BREAK
                                                 : OP_CONTINUE;
    if (op != OP_RETURN && im->loops == 0)
        TVM_FAIL(im, ir->span, "'%s' is outside any loop", word);
    Type *result = &im->function->result;
    TvmValue value = written ? tvm_evaluate(im, written) : (TvmValue){TVM_NONE, .span = ir->span};
    if (op == OP_RETURN && type_is_void(*result) && value.kind != TVM_NONE)
        *result = tvm_node(im, value)->type;
    const Node *node =
        op == OP_RETURN && !type_is_void(*result) ? as_type(im, value, *result).node : NULL;
    im->returns_nothing |= op == OP_RETURN && !node;
    tvm_emit(im, ir_make(ir, op, TYPE_VOID, node != NULL, &node));
}

/* An expression for its effect, which may also head a `with`. */
static void import_effect(Importer *im, const Py *py)
{
    const char *word = py->kind == PY_CALL ? tvm_word(im, py) : NULL;
    if (py_among(word, hints) || py->kind == PY_STRING) {
        const Py *key = py_same(word, "attr") ? py_argument(py, 1, "attr_key") : NULL;
        if (key && py_among(key->text, "thread_extent virtual_thread"))
            TVM_FAIL(im, key->span, "the attribute '%s' is not supported", key->text);
    } else if (py_same(word, "evaluate")) {
        import_effect(im, tvm_required(im, py, 0, "value"));
    } else if (py_same(word, "Assert")) {
        import_assert(im, tvm_required(im, py, 0, "condition"), py_argument(py, 1, "message"));
    } else if (py_among(word, "ret break_loop continue_loop")) {
        import_jump(im, word, py_argument(py, 0, "val"));
    } else if (py_same(word, "LetStmt") && py_argument(py, SIZE_MAX, "var")) {
        define(im, py_argument(py, SIZE_MAX, "var"), py);
    } else if (py_same(word, "tvm_storage_sync")) {
        if (im->threads > 0)
            TVM_FAIL(im, py->span, "T.%s inside a loop over threads is not supported", word);
    } else {
        TvmValue value = tvm_evaluate(im, py);
        if (value.kind == TVM_NODE && node_has(value.node, EFFECTS_KEEP))
            tvm_emit(im, ir_evaluate(im->ir, value.node));
    }
}

static void import_with(Importer *im, const Py *py)
{
    const Py *target = py_part(py, 0);
    const Py *context = py_part(py, 1);
    const char *word = tvm_word(im, context);
    if (context->kind != PY_CALL)
        TVM_FAIL(im, context->span, "expected a call");
    const TvmName *outer = im->names;
    if (py_among(word, "block sblock")) {
        tvm_block(im, py);
    } else if (py_same(word, "launch_thread")) {
        tvm_launch_thread(im, target, context, py_part(py, 2), 0);
    } else {
        if (target)
            define(im, target, context);
        else
            import_effect(im, context);
        tvm_emit(im, tvm_suite(im, py_part(py, 2), 0, NULL));
    }
    im->names = outer;
}

static void import_if(Importer *im, const Py *py)
{
    TvmValue condition = tvm_evaluate(im, py_part(py, 0));
    if (condition.kind <= TVM_INT) {
        const Py *taken = py_part(py, condition.integer ? 1 : 2);
        if (taken)
            tvm_emit(im, tvm_suite(im, taken, 0, NULL));
        return;
    }
    const Node *test = tvm_convert(im, condition, KIND_BOOL);
    if (type_is_vector(test->type))
        TVM_FAIL(im, condition.span, "the condition of an 'if' cannot be a vector");
    const Node *then = tvm_suite(im, py_part(py, 1), 0, NULL);
    const Node *otherwise = py_part(py, 2) ? tvm_suite(im, py_part(py, 2), 0, NULL) : NULL;
    tvm_emit(im, ir_if(im->ir, test, then, otherwise));
}

static void import_while(Importer *im, const Py *py)
{
    const Node *condition = read_condition(im, py_part(py, 0));
    im->loops++;
    const Node *body = tvm_suite(im, py_part(py, 1), 0, NULL);
    im->loops--;
    tvm_emit(im, ir_make(im->ir, OP_WHILE, TYPE_VOID, NODES(condition, body)));
}

static void import_statement(Importer *im, const Py *py)
{
    switch (py->kind) {
    case PY_ASSIGN:
        import_assignment(im, py);
        break;
    case PY_FOR:
        tvm_for(im, py);
        break;
    case PY_WHILE:
        import_while(im, py);
        break;
    case PY_IF:
        import_if(im, py);
        break;
    case PY_WITH:
        import_with(im, py);
        break;
    case PY_ASSERT:
        import_assert(im, py_part(py, 0), py_part(py, 1));
        break;
    case PY_JUMP:
        import_jump(im, py->text, py_part(py, 0));
        break;
    default:
        import_effect(im, py);
    }
}

const Node *tvm_suite(Importer *im, const Py *suite, size_t first, TvmBlock *block)
{
    Module *ir = im->ir;
    Span span = ir->span;
    const TvmName *names = im->names;
    NodeList *outer = im->out;
    NodeList statements = {0};
    im->out = &statements;
    im->depth++;
    if (++im->file->nesting > MAX_NESTING)
        TVM_FAIL(im, span, "this nests too deeply");
    for (size_t i = first; i < suite->parts.count; i++) {
        const Py *py = py_part(suite, i);
        const Py *target = py->kind == PY_ASSIGN ? py_part(py, 0) : NULL;
        const Py *call = target ? py_part(py, 2) : py->kind == PY_WITH ? py_part(py, 1) : py;
        const char *word = call && call->kind == PY_CALL ? tvm_word(im, call) : NULL;
        ir->span = py->span;
        if (py->kind != PY_WITH && py_same(word, "launch_thread")) {
            tvm_launch_thread(im, target, call, suite, i + 1);
            break;
        }
        if (!word || !tvm_block_clause(im, block, py, call))
            import_statement(im, py);
    }
    im->file->nesting--;
    im->depth--;
    im->out = outer;
    im->names = names;
    ir->span = span;
    return ir_block_of(ir, &statements);
}
