/* What an assignment does: it stores, changes a variable, or binds a name. */
#include "frontend/tvmscript/importer.h"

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

/* A name is a `var` if the first reading saw it assigned in an inner suite, or after an alias
 * read it. */
static void declare(Importer *im, const Py *target, TvmValue value)
{
    const char *name = target_name(im, target);
    if (value.kind <= TVM_NODE && map_get(&im->mutables, target))
        value = tvm_value(ir_ref(
            im->ir, ir_mutable(im->ir, im->out, tvm_identifier(im, name), tvm_node(im, value))));
    else
        value = tvm_settle(im, name, value);
    tvm_bind(im, name, value)->target = value.kind == TVM_NODE ? target : NULL;
}

/* No assignment changes it: one to its name makes a new variable. */
static void declare_let(Importer *im, const Py *target, TvmValue value)
{
    const char *name = target_name(im, target);
    tvm_bind(im, name, tvm_settle(im, name, value));
}

static const TvmBuffer *as_cell(TvmValue value)
{
    const NodeList *shape = value.kind == TVM_BUFFER ? &value.buffer->dimensions : NULL;
    return shape && shape->count == 1 && node_is(shape->items[0], 1) ? value.buffer : NULL;
}

/* A value that follows the variables in it, should they change. */
static TvmValue evaluate_lazily(Importer *im, const Py *written)
{
    bool outer = im->makes_alias;
    im->makes_alias = true;
    TvmValue value = tvm_evaluate(im, written);
    im->makes_alias = outer;
    return value;
}

const TvmName *tvm_alias(Importer *im, const TvmName *scope, const char *text, const Py *written)
{
    TvmValue value = evaluate_lazily(im, written);
    const Py *base = written->kind == PY_INDEX ? py_part(written, 0) : written;
    const TvmName *source = base->kind == PY_NAME ? tvm_find(im, base->text) : NULL;
    const TvmName *own = im->names;
    im->names = scope;
    TvmName *name = tvm_bind(im, text, value);
    im->names = own;
    if (source) {
        name->target = source->target;
        name->cell = source->cell ? source->cell : as_cell(source->value);
    }
    return name;
}

TvmValue tvm_as_type(Importer *im, TvmValue value, Type type)
{
    return tvm_value(ir_broadcast(im->ir, tvm_convert(im, value, type.kind), type.lanes));
}

static void assign_name(Importer *im, const Py *target, TvmValue value)
{
    const TvmName *old = tvm_find(im, target_name(im, target));
    const TvmBuffer *cell = !old ? NULL : old->cell ? old->cell : as_cell(old->value);
    if (cell && value.kind <= TVM_NODE) {
        Py zero = {.kind = PY_NUMBER, .span = target->span, .text = "0"};
        Py element = {
            .kind = PY_INDEX, .span = target->span, .parts = {(const Py *[]){target, &zero}, 2, 2}};
        tvm_emit(im, tvm_store(im, cell, &element, value));
    } else if (!old || !old->target || value.kind > TVM_NODE) {
        declare(im, target, value);
    } else if (old->value.node->op == OP_VAR && old->value.node->var->role == ROLE_MUTABLE &&
               map_get(&im->mutables, old->target)) {
        const Var *var = old->value.node->var;
        tvm_emit(im, ir_assign(im->ir, var, tvm_as_type(im, value, var->type).node));
    } else {
        if (old->depth < im->depth || map_get(&im->watched, old->target))
            map_put(im->ir->arena, &im->mutables, old->target, old->target);
        declare(im, target, tvm_as_type(im, value, old->value.node->type));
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

static const Node *store_to(Importer *im, const Py *element, TvmValue value)
{
    TvmValue base = tvm_expect(im, tvm_evaluate(im, py_part(element, 0)), TVM_BUFFER);
    return tvm_store(im, base.buffer, element, value);
}

static void assign(Importer *im, const Py *target, TvmValue value)
{
    if (target->kind == PY_INDEX) {
        tvm_emit(im, store_to(im, target, value));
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
        value = tvm_as_type(im, value, tvm_dtype(im, tvm_evaluate(im, annotation)));
    if (!written)
        map_put(im->ir->arena, &im->mutables, target, target);
    (is_let && written ? declare_let : declare)(im, target, value);
}

void tvm_define(Importer *im, const Py *target, const Py *written)
{
    const char *word = written->kind == PY_CALL ? tvm_word(im, written) : NULL;
    TvmValue made;
    if (tvm_is_declaration(im, written))
        tvm_declare_sizes(im, target, written);
    else if (target->kind == PY_NAME && tvm_make_buffer(im, written, target->text, &made))
        tvm_bind(im, target->text, made);
    else if (target->kind == PY_NAME && py_same(word, "meta_var"))
        im->names = tvm_alias(im, im->names, target->text, tvm_required(im, written, 0, "value"));
    else if (py_among(word, "meta_var env_thread"))
        tvm_bind_all(im, target,
                     evaluate_lazily(im, tvm_required(im, written, 0, "value thread_tag")));
    else if (py_among(word, "LetStmt Bind bind"))
        declare_let(im, target, tvm_evaluate(im, tvm_required(im, written, 0, "value")));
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
    const Node *store = store_to(im, py_part(py, 0), value);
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
        emit_for_lanes(im, &odd, store_to(im, py_part(py, 0), tvm_value(ir_load(ir, held, &lane))));
    }
    im->odd = NULL;
}

void tvm_assignment(Importer *im, const Py *py)
{
    const Py *target = py_part(py, 0);
    const Py *written = py_part(py, 2);
    if (py_part(py, 1))
        declare_typed(im, target, py_part(py, 1), written);
    else if (target->kind == PY_INDEX)
        import_store(im, py);
    else if (py_same(py->text, "="))
        tvm_define(im, target, written);
    else
        assign(im, target, assigned_value(im, py));
}
