/* Buffers: parameters, temporaries, and the views that share their memory. */
#include "frontend/tvmscript/importer.h"

#include "ir/arith.h"

/* A shape's item may be quoted, when it names a size that is declared later. */
static TvmValue unquote(Importer *im, TvmValue value)
{
    if (value.kind != TVM_STRING)
        return value;
    Source source = {.text = value.text, .length = strlen(value.text)};
    const PyToken *tokens = py_tokenize(&source, value.span, im->diagnostics);
    return tvm_evaluate(im, py_parse_value(tokens, im->diagnostics));
}

/* Gives the items as TVM types them, and puts them in `indices` too. */
static TvmValue read_shape(Importer *im, TvmValue given, NodeList *indices)
{
    TvmValues items = given.kind == TVM_NONE ? (TvmValues){0} : tvm_items(im, given);
    TvmValue shape = {TVM_LIST, given.span, .items = {0}};
    if (items.count >= MAX_RANK)
        TVM_FAIL(im, given.span, "a buffer has at most %d dimensions", MAX_RANK - 1);
    VEC_EACH(item, &items) {
        TvmValue value = unquote(im, *item);
        const Node *index = tvm_index(im, value);
        if (type_is_vector(index->type))
            TVM_FAIL(im, value.span, "expected a scalar");
        if (!node_is_pure(index) && !im->declares_sizes)
            index = ir_bind(im->ir, im->out, "extent", index);
        VEC_PUSH(im->ir->arena, &shape.items, value);
        ir_emit(im->ir, indices, index);
    }
    return shape;
}

static TvmValue optional(Importer *im, const Py *call, size_t position, const char *keywords)
{
    const Py *argument = py_argument(call, position, keywords);
    return argument ? tvm_evaluate(im, argument) : (TvmValue){.kind = TVM_NONE};
}

/* From the arguments shape, dtype, data and strides, which start at `first`. */
static TvmBuffer *describe(Importer *im, const Py *call, size_t first, const char *name, Type type)
{
    TvmBuffer *buffer = ARENA_NEW(im->ir->arena, TvmBuffer, 1);
    buffer->name = name;
    buffer->shape = read_shape(im, tvm_evaluate(im, tvm_required(im, call, first, "shape extents")),
                               &buffer->dimensions);
    TvmValue dtype = optional(im, call, first + 1, "dtype");
    buffer->type = dtype.kind == TVM_NONE ? type : tvm_element_dtype(im, dtype);
    int64_t constant;
    VEC_EACH(dimension, &buffer->dimensions)
        if (node_is_int(*dimension, &constant) && constant < 0)
            TVM_FAIL(im, buffer->shape.span, "a dimension cannot be negative");
    const Py *layout = py_argument(call, SIZE_MAX, "layout");
    if (layout && !py_among(layout->text, "None default"))
        TVM_FAIL(im, layout->span, "a buffer's layout is not supported");
    return buffer;
}

static void read_strides(Importer *im, const Py *call, size_t first, TvmBuffer *buffer)
{
    TvmValue strides = read_shape(im, optional(im, call, first + 3, "strides"), &buffer->strides);
    if (buffer->strides.count > 0 && buffer->strides.count != buffer->dimensions.count)
        TVM_FAIL(im, strides.span, "'%s' needs a stride for each dimension", buffer->name);
}

/* A buffer of vectors gets a last dimension for their lanes. */
static void declare(Importer *im, TvmBuffer *buffer, VarRole role, Space space)
{
    Module *ir = im->ir;
    Node head = {
        .op = role == ROLE_LOCAL ? OP_ALLOC : OP_PARAM, .choice = space, .type = TYPE_VOID};
    NodeList shape = {0};
    VEC_EACH(dimension, &buffer->dimensions)
        ir_emit(ir, &shape, *dimension);
    bool has_lanes = type_is_vector(buffer->type);
    if (has_lanes)
        ir_emit(ir, &shape, ir_index(ir, buffer->type.lanes));
    head.var = ir_buffer(ir, tvm_identifier(im, buffer->name), buffer->type.kind, role,
                         (unsigned)shape.count);
    VEC_EACH(stride, &buffer->strides)
        ir_emit(ir, &shape, index_scale(ir, *stride, buffer->type.lanes));
    if (has_lanes && buffer->strides.count > 0)
        ir_emit(ir, &shape, ir_index(ir, 1));

    buffer->declaration = tvm_checked(im, ir_node(ir, &head, shape.count, shape.items));
}

TvmValue tvm_parameter_buffer(Importer *im, const char *name, size_t position, const Py *call,
                              size_t first)
{
    const Node **param = &im->function->params.items[position];
    if (var_is_buffer((*param)->var))
        TVM_FAIL(im, call->span, "this handle already has a buffer");
    im->declares_sizes = true;
    TvmBuffer *buffer = describe(im, call, first, name, type_scalar(KIND_F32));
    read_strides(im, call, first, buffer);
    const Py *offset = py_argument(call, first + 4, "elem_offset");
    if (offset && offset->kind != PY_NAME && !py_same(offset->text, "0"))
        TVM_FAIL(im, offset->span, "a parameter's elem_offset is not supported");
    im->declares_sizes = false;
    declare(im, buffer, im->roles[position], SPACE_HEAP);
    *param = buffer->declaration;
    return (TvmValue){TVM_BUFFER, .buffer = buffer};
}

static const TvmBuffer *allocate(Importer *im, TvmBuffer *buffer, const char *scope)
{
    /* Strides only pad a temporary, and none but its views could tell. */
    buffer->strides.count = 0;
    buffer->sharers = strncmp(scope, "shared", strlen("shared")) == 0 ? im->threads : 0;
    Space space = py_same(scope, "local") ? SPACE_STACK : SPACE_HEAP;
    declare(im, buffer, ROLE_LOCAL, space);
    tvm_emit(im, buffer->declaration);
    return buffer;
}

static bool has_layout_of(const TvmBuffer *view, const TvmBuffer *whole)
{
    bool is_same = type_equal(view->type, whole->type) && !whole->offset && !whole->whole &&
                   view->dimensions.count == whole->dimensions.count &&
                   view->strides.count == whole->strides.count;
    for (size_t i = 0; is_same && i < view->dimensions.count; i++)
        is_same = node_equal(view->dimensions.items[i], whole->dimensions.items[i]) &&
                  (view->strides.count == 0 ||
                   node_equal(view->strides.items[i], whole->strides.items[i]));
    return is_same;
}

static const TvmBuffer *reshape(Importer *im, TvmBuffer *view, const TvmBuffer *whole,
                                const Node *offset)
{
    if (kind_bytes(view->type.kind) != kind_bytes(whole->type.kind) ||
        (view->type.kind == KIND_BOOL && whole->type.kind != KIND_BOOL))
        TVM_FAIL(im, im->ir->span, "a view of %s elements as %s is not supported",
                 kind_name(whole->type.kind), kind_name(view->type.kind));
    if (node_is(offset, 0) && has_layout_of(view, whole))
        return whole;
    view->declaration = whole->declaration;
    view->sharers = whole->sharers;
    view->offset = offset;
    return view;
}

/* Each dimension of the region is a point or a slice. */
static const TvmBuffer *match_region(Importer *im, TvmBuffer *view, const Py *region)
{
    bool has_bounds = region->kind == PY_INDEX;
    const TvmBuffer *whole =
        tvm_expect(im, tvm_evaluate(im, has_bounds ? py_part(region, 0) : region), TVM_BUFFER)
            .buffer;
    size_t rank = whole->dimensions.count;
    if ((has_bounds && region->parts.count - 1 != rank) || view->dimensions.count > rank)
        TVM_FAIL(im, region->span, "'%s' has %zu dimensions", whole->name, rank);
    for (size_t i = 0; i < rank; i++) {
        const Py *start = has_bounds ? py_part(region, i + 1) : NULL;
        start = start && start->kind == PY_SLICE ? py_part(start, 0) : start;
        const Node *index = start ? tvm_index(im, tvm_evaluate(im, start)) : ir_index(im->ir, 0);
        ir_emit(im->ir, &view->corner,
                node_is_pure(index) ? index : ir_bind(im->ir, im->out, "corner", index));
    }
    view->type = whole->type;
    view->whole = whole;
    view->declaration = whole->declaration;
    view->sharers = whole->sharers;
    return view;
}

/* A.view(4, 8), A.view((4, 8)) or A.view("uint32") */
static const TvmBuffer *view_method(Importer *im, const Py *call, const char *name)
{
    const TvmBuffer *whole =
        tvm_expect(im, tvm_evaluate(im, py_part(py_part(call, 0), 0)), TVM_BUFFER).buffer;
    TvmValues args = tvm_positionals(im, call);
    if (whole->whole || py_part(call, call->parts.count - 1)->kind == PY_KEYWORD)
        TVM_FAIL(im, call->span, "this form of 'view' is not supported");
    TvmBuffer *view = arena_copy(im->ir->arena, whole, 1, sizeof *whole);
    view->name = name;
    if (args.count == 1 && args.items->kind == TVM_STRING) {
        view->type = tvm_element_dtype(im, *args.items);
        if (view->type.lanes != whole->type.lanes)
            TVM_FAIL(im, call->span, "a view with another element size is not supported");
    } else {
        view->dimensions = view->strides = (NodeList){0};
        TvmValue shape =
            args.count == 1 ? *args.items : (TvmValue){TVM_LIST, call->span, .items = args};
        view->shape = read_shape(im, shape, &view->dimensions);
    }
    return reshape(im, view, whole, whole->offset ? whole->offset : ir_index(im->ir, 0));
}

/* T.decl_buffer and its kin, which allocate unless they are given `data`. */
static TvmValue declare_over(Importer *im, const Py *call, const char *word, const char *name)
{
    bool is_allocate = py_same(word, "allocate");
    TvmValue data = is_allocate ? (TvmValue){.kind = TVM_NONE} : optional(im, call, 2, "data");
    if (data.kind == TVM_HANDLE)
        return tvm_parameter_buffer(im, name, (size_t)data.integer, call, 0);
    TvmBuffer *buffer = describe(im, call, 0, name, type_scalar(KIND_F32));
    if (data.kind == TVM_NONE) {
        TvmValue scope = optional(im, call, is_allocate ? 2 : SIZE_MAX, "scope");
        const char *space = scope.kind == TVM_STRING ? scope.text : word + strcspn(word, "_");
        if (!is_allocate)
            read_strides(im, call, 0, buffer);
        return (TvmValue){is_allocate ? TVM_POINTER : TVM_BUFFER,
                          .buffer = allocate(im, buffer, space + (*space == '_'))};
    }
    read_strides(im, call, 0, buffer);
    TvmValue given = optional(im, call, 4, "elem_offset");
    const Node *offset = given.kind == TVM_NONE ? ir_index(im->ir, 0) : tvm_index(im, given);
    if (optional(im, call, 5, "byte_offset").kind <= TVM_NODE)
        TVM_FAIL(im, call->span, "a buffer's byte_offset is not supported");
    offset = index_scale(im->ir, offset, buffer->type.lanes);
    offset = node_is_pure(offset) ? offset : ir_bind(im->ir, im->out, "offset", offset);
    return (TvmValue){TVM_BUFFER,
                      .buffer =
                          reshape(im, buffer, tvm_expect(im, data, TVM_POINTER).buffer, offset)};
}

bool tvm_make_buffer(Importer *im, const Py *call, const char *name, TvmValue *made)
{
    const char *word = tvm_word(im, call);
    if (call->kind != PY_CALL)
        return false;
    if (py_among(word, "alloc_buffer sblock_alloc_buffer alloc_local alloc_shared allocate "
                       "decl_buffer buffer_decl Buffer")) {
        *made = declare_over(im, call, word, name);
    } else if (py_same(word, "match_buffer")) {
        const Py *source = tvm_required(im, call, 0, "param");
        TvmValue handle = source->kind == PY_NAME ? tvm_evaluate(im, source) : (TvmValue){0};
        *made =
            handle.kind == TVM_HANDLE
                ? tvm_parameter_buffer(im, name, (size_t)handle.integer, call, 1)
                : (TvmValue){TVM_BUFFER, .buffer = match_region(
                                             im, describe(im, call, 1, name, TYPE_VOID), source)};
    } else if (!word && py_part(call, 0)->kind == PY_ATTRIBUTE &&
               py_same(py_part(call, 0)->text, "view")) {
        *made = (TvmValue){TVM_BUFFER, .buffer = view_method(im, call, name)};
    } else {
        return false;
    }
    return true;
}
