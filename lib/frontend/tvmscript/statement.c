/* Suites, conditions, and the calls that stand alone. */
#include "frontend/tvmscript/importer.h"

#include "frontend/syntax.h"

/* These tell TVM's passes something, and change no result. */
static const char hints[] = "func_attr func_name reads writes block_attr sblock_attr attr realize "
                            "assume hint preflattened_buffer prefetch device_entry";

void tvm_emit(Importer *im, const Node *statement)
{
    ir_emit(im->ir, im->out, tvm_checked(im, statement));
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
        op == OP_RETURN && !type_is_void(*result) ? tvm_as_type(im, value, *result).node : NULL;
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
    } else if (py_among(word, "LetStmt Bind bind") && py_argument(py, SIZE_MAX, "var")) {
        tvm_define(im, py_argument(py, SIZE_MAX, "var"), py);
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
            tvm_define(im, target, context);
        else
            import_effect(im, context);
        tvm_emit(im, tvm_suite(im, py_part(py, 2), 0, NULL));
    }
    im->names = outer;
}

static void import_statements(Importer *im, const Py *suite, size_t first, TvmBlock *block);

/* A branch that Python itself takes has no scope of its own. */
static void import_if(Importer *im, const Py *py, TvmBlock *block)
{
    TvmValue condition = tvm_evaluate(im, py_part(py, 0));
    if (condition.kind <= TVM_INT) {
        const Py *taken = py_part(py, condition.integer ? 1 : 2);
        if (taken)
            import_statements(im, taken, 0, block);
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

static void import_statement(Importer *im, const Py *py, TvmBlock *block)
{
    switch (py->kind) {
    case PY_ASSIGN:
        tvm_assignment(im, py);
        break;
    case PY_FOR:
        tvm_for(im, py);
        break;
    case PY_WHILE:
        import_while(im, py);
        break;
    case PY_IF:
        import_if(im, py, block);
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

static void import_statements(Importer *im, const Py *suite, size_t first, TvmBlock *block)
{
    if (++im->file->nesting > MAX_NESTING)
        TVM_FAIL(im, im->ir->span, "this nests too deeply");
    for (size_t i = first; i < suite->parts.count; i++) {
        const Py *py = py_part(suite, i);
        const Py *target = py->kind == PY_ASSIGN ? py_part(py, 0) : NULL;
        const Py *call = target ? py_part(py, 2) : py->kind == PY_WITH ? py_part(py, 1) : py;
        const char *word = call && call->kind == PY_CALL ? tvm_word(im, call) : NULL;
        im->ir->span = py->span;
        if (py->kind != PY_WITH && py_same(word, "launch_thread")) {
            tvm_launch_thread(im, target, call, suite, i + 1);
            break;
        }
        if (!word || !tvm_block_clause(im, block, py, call))
            import_statement(im, py, block);
    }
    im->file->nesting--;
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
    import_statements(im, suite, first, block);
    im->depth--;
    im->out = outer;
    im->names = names;
    ir->span = span;
    return ir_block_of(ir, &statements);
}
