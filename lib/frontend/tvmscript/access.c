/* Loads and stores, through any view down to the memory behind it. */
#include "frontend/tvmscript/importer.h"

#include "ir/arith.h"

typedef struct Term {
    const Node *node; /* NULL for the constant */
    uint64_t times;
} Term;

typedef VEC(Term) Terms;

static void add_terms(Arena *arena, Terms *terms, const Node *node, uint64_t times)
{

    if (node->op == OP_ADD || node->op == OP_SUB) {
        add_terms(arena, terms, node->args[0], times);
        add_terms(arena, terms, node->args[1], node->op == OP_ADD ? times : -times);
        return;
    }
    for (size_t i = 0; i < 2 && node->op == OP_MUL; i++)
        if (node->args[i]->op == OP_CONST) {
            add_terms(arena, terms, node->args[1 - i], times * node->args[i]->value);
            return;
        }
    Term term = node->op == OP_CONST ? (Term){NULL, times * node->value} : (Term){node, times};
    VEC_EACH(known, terms)
        if (known->node && term.node ? node_equal(known->node, node) : known->node == term.node) {
            known->times += term.times;
            return;
        }
    VEC_PUSH(arena, terms, term);
}

const Node *tvm_ramp(Importer *im, const Node *base, const Node *stride, int64_t lanes)
{
    Module *ir = im->ir;
    if (tvm_goes_by_lane(im, lanes)) {
        const Node *lane = ir_cast(ir, base->type.kind, ir_ref(ir, im->odd->lane));
        return tvm_checked(im, ir_binary(ir, OP_ADD, base, ir_binary(ir, OP_MUL, lane, stride)));
    }
    return lanes == 1 ? base
                      : tvm_checked(im, ir_ramp(ir, base, stride, tvm_lanes(im, lanes, ir->span)));
}

static const Node *slice_part(Importer *im, const Py *slice, size_t position, const Node *otherwise)
{
    const Py *part = py_part(slice, position);
    return part ? tvm_index(im, tvm_evaluate(im, part)) : otherwise;
}

/* A slice in a load or a store is a vector. */
static const Node *slice_as_ramp(Importer *im, const Py *slice, const Node *dimension)
{
    Module *ir = im->ir;
    const Node *start = slice_part(im, slice, 0, ir_index(ir, 0));
    Terms length = {0};
    const Node *difference = ir_binary(ir, OP_SUB, slice_part(im, slice, 1, dimension), start);
    add_terms(ir->arena, &length, ir_index(ir, 0), 1);
    add_terms(ir->arena, &length, ir_replace(ir, difference, &im->positions), 1);
    const Node *step = slice_part(im, slice, 2, ir_index(ir, 1));
    int64_t by = 0;
    bool is_constant = node_is_int(step, &by) && by != 0;
    VEC_EACH(term, &length)
        is_constant &= !term->node || term->times == 0;
    if (!is_constant)
        TVM_FAIL(im, slice->span, "a slice needs a constant length and step");
    uint64_t distance = by > 0 ? length.items->times : -length.items->times;
    uint64_t stride = by > 0 ? (uint64_t)by : -(uint64_t)by;
    int64_t lanes = (int64_t)distance > 0 ? (int64_t)((distance - 1) / stride + 1) : 0;
    return tvm_ramp(im, start, step, lanes);
}

static NodeList read_subscripts(Importer *im, const TvmBuffer *buffer, const Py *element)
{
    NodeList subscripts = {0};
    size_t rank = buffer->dimensions.count;
    for (size_t i = 1; i < element->parts.count; i++) {
        const Py *part = py_part(element, i);
        if (part->kind == PY_SLICE) {
            size_t at = subscripts.count;
            ir_emit(im->ir, &subscripts,
                    slice_as_ramp(im, part,
                                  at < rank ? buffer->dimensions.items[at] : ir_index(im->ir, 1)));
            continue;
        }
        TvmValues items = tvm_items(im, tvm_evaluate(im, part));
        VEC_EACH(item, &items)
            ir_emit(im->ir, &subscripts, tvm_index(im, *item));
    }
    if (subscripts.count != rank)
        TVM_FAIL(im, element->span, "'%s' has %zu dimension%s, not %zu", buffer->name, rank,
                 rank == 1 ? "" : "s", subscripts.count);
    return subscripts;
}

/* A ramp stays one, since that is how a contiguous access is known. */
static const Node *add_scaled(Importer *im, const Node *sum, const Node *index, const Node *by)
{
    Module *ir = im->ir;
    if (!type_is_vector(sum->type) && index->op == OP_RAMP)
        return ir_ramp(ir, add_scaled(im, sum, index->args[0], by),
                       index_mul(ir, index->args[1], by), index->type.lanes);
    if (!type_is_vector(sum->type) && !type_is_vector(index->type))
        return index_add(ir, sum, index_mul(ir, index, by));
    return tvm_checked(im, ir_binary(ir, OP_ADD, sum, ir_binary(ir, OP_MUL, index, by)));
}

/* An element of the memory: by its subscripts, or by its distance from the first. */
typedef struct Place {
    bool is_flat;
    NodeList args; /* the buffer, and then those */
} Place;

static const Node *distance_in(Importer *im, const TvmBuffer *view, const NodeList *subscripts)
{
    Module *ir = im->ir;
    const Node *sum = view->offset;
    for (size_t i = 0; i < subscripts->count; i++) {
        const Node *stride =
            view->strides.count > 0
                ? view->strides.items[i]
                : index_product(ir, subscripts->count - i - 1, view->dimensions.items + i + 1);
        sum = add_scaled(im, sum, subscripts->items[i], index_scale(ir, stride, view->type.lanes));
    }
    return sum;
}

static Place locate(Importer *im, const TvmBuffer *buffer, const Py *element)
{
    Module *ir = im->ir;
    NodeList subscripts = read_subscripts(im, buffer, element);
    for (; buffer->whole; buffer = buffer->whole) {
        NodeList outer = {0};
        size_t dropped = buffer->corner.count - subscripts.count;
        for (size_t i = 0; i < buffer->corner.count; i++)
            ir_emit(ir, &outer,
                    i < dropped ? buffer->corner.items[i]
                                : add_scaled(im, buffer->corner.items[i],
                                             subscripts.items[i - dropped], ir_index(ir, 1)));
        subscripts = outer;
    }
    const Node *memory = buffer->declaration;
    Place place = {.is_flat = buffer->offset &&
                              (memory->var->rank != 1 || declaration_has_strides(memory))};
    ir_emit(ir, &place.args, ir_ref(ir, memory->var));
    unsigned lanes = buffer->type.lanes;
    VEC_EACH(subscript, &subscripts) {
        if (lanes > 1 && type_is_vector((*subscript)->type))
            TVM_FAIL(im, element->span, "a vector of a buffer's vectors is not supported");
        if (!buffer->offset)
            ir_emit(ir, &place.args, *subscript);
    }
    const Node *last = buffer->offset ? distance_in(im, buffer, &subscripts) : ir_index(ir, 0);
    if (place.is_flat && lanes == 1 && !type_is_vector(last->type) && memory->var->rank > 0 &&
        !declaration_has_strides(memory) && node_is_pure(last)) {
        /* The optimizer works on subscripts, and recovers them from these divisions. */
        const Node *ids[MAX_RANK];
        index_delinearize(ir, memory->var->rank, last, memory->args, ids);
        for (size_t i = 0; i < memory->var->rank; i++)
            ir_emit(ir, &place.args, ids[i]);
        place.is_flat = false;
    } else if (lanes > 1 || buffer->offset)
        ir_emit(ir, &place.args, tvm_ramp(im, last, ir_index(ir, 1), lanes));
    return place;
}

static const Node *load_from(Importer *im, const Place *place)
{
    const Var *memory = place->args.items[0]->var;
    if (!place->is_flat)
        return tvm_checked(im, ir_load(im->ir, memory, place->args.items + 1));
    Type type = type_of(memory->type.kind, place->args.items[1]->type.lanes);
    return ir_make(im->ir, OP_FLAT_LOAD, type, place->args.count, place->args.items);
}

/* TVM keeps a bool in a byte, and lowers its buffers to int8. */
static const Node *same_bits(Module *ir, Kind kind, const Node *value)
{
    bool has_bool = kind == KIND_BOOL || value->type.kind == KIND_BOOL;
    return has_bool ? ir_cast(ir, kind, value) : ir_reinterpret(ir, kind, value);
}

const Node *tvm_load(Importer *im, const TvmBuffer *buffer, const Py *element)
{
    Place place = locate(im, buffer, element);
    return same_bits(im->ir, buffer->type.kind, load_from(im, &place));
}

const Node *tvm_store(Importer *im, const TvmBuffer *buffer, const Py *element, TvmValue value)
{
    Module *ir = im->ir;
    if (buffer->sharers > 0 && buffer->sharers == im->threads)
        TVM_FAIL(im, element->span,
                 "shared memory that is allocated inside its threads' loop is not supported");
    Place place = locate(im, buffer, element);
    Type type = load_from(im, &place)->type;
    const Node *stored = same_bits(ir, type.kind, tvm_convert(im, value, buffer->type.kind));
    ir_emit(ir, &place.args, ir_broadcast(ir, stored, type.lanes));
    const Node *const *args = place.args.items;
    if (place.is_flat)
        return ir_evaluate(ir, tvm_checked(im, ir_make(ir, OP_FLAT_STORE, TYPE_VOID, 3, args)));
    return ir_store(ir, args[0]->var, args + 1, args[place.args.count - 1]);
}
