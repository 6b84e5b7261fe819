/* A compiled test, in front of signature_bind, for the arguments that TVM-FFI usually brings. It
 * accepts only what that would, and binds the same slots. Anything else goes the long way, which
 * decides, and words the errors. */
#include "backend/llvm/emitter.h"
#include "runtime/value.h"

enum {
    MAX_SHORTCUT_PARAMETERS = 64, /* each pair of buffers takes a test */
    SAFE_BITS = 61                /* three such numbers add up without overflow */
};

typedef struct Buffer {
    const Node *param;
    LLVMValueRef tensor;
    LLVMValueRef extents[2 * MAX_RANK]; /* the dimensions, then the strides */
    LLVMValueRef first, end;            /* the addresses that it reaches */
} Buffer;

typedef struct Shortcut {
    Emitter *emitter;
    LLVMBasicBlockRef long_way;
    Map known; /* by Var: scalars as in their slots, and sizes */
    VEC(Buffer) buffers;
} Shortcut;

static void require(Shortcut *shortcut, LLVMValueRef holds)
{
    Emitter *emitter = shortcut->emitter;
    LLVMBasicBlockRef next = new_block(emitter, "usual");
    mark_unlikely(emitter,
                  LLVMBuildCondBr(emitter->builder, LLVMBuildNot(emitter->builder, holds, ""),
                                  shortcut->long_way, next));
    enter_block(emitter, next);
}

static LLVMValueRef compare(Emitter *emitter, LLVMValueRef value, LLVMIntPredicate how, int64_t to)
{
    return LLVMBuildICmp(emitter->builder, how, value, LLVMConstInt(LLVMTypeOf(value), to, false),
                         "");
}

static LLVMValueRef either(Emitter *emitter, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildOr(emitter->builder, a, b, "");
}

static LLVMValueRef equal(Emitter *emitter, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildICmp(emitter->builder, LLVMIntEQ, a, b, "");
}

static LLVMValueRef field(Emitter *emitter, Kind kind, LLVMValueRef record, size_t offset)
{
    return load_from(emitter, type_scalar(kind), byte_address(emitter, record, offset));
}

/* `op` is OP_ADD, OP_SUB or OP_MUL. */
static LLVMValueRef exactly(Shortcut *shortcut, Op op, LLVMValueRef a, LLVMValueRef b)
{
    Emitter *emitter = shortcut->emitter;
    const char *name = op == OP_ADD   ? "llvm.sadd.with.overflow"
                       : op == OP_SUB ? "llvm.ssub.with.overflow"
                                      : "llvm.smul.with.overflow";
    LLVMValueRef pair = call_intrinsic(emitter, name, VALUES(a, b));
    require(shortcut,
            compare(emitter, LLVMBuildExtractValue(emitter->builder, pair, 1, ""), LLVMIntEQ, 0));
    return LLVMBuildExtractValue(emitter->builder, pair, 0, "");
}

/* No pass lowers a parameter's shape, so it may have what emit_operation lacks, as `floordiv`. */
static bool is_plain_formula(const Node *node)
{
    int64_t divisor;
    if (node->type.kind != KIND_INDEX)
        return false;
    if (node->op == OP_DIV || node->op == OP_MOD)
        return node_is_int(node->args[1], &divisor) && divisor > 0 &&
               is_plain_formula(node->args[0]);
    if (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL || node->op == OP_MIN ||
        node->op == OP_MAX)
        return is_plain_formula(node->args[0]) && is_plain_formula(node->args[1]);
    return node->op == OP_CONST || node->op == OP_VAR;
}

static LLVMValueRef evaluate(Shortcut *shortcut, const Node *node)
{
    if (node->op == OP_CONST)
        return constant_i64(shortcut->emitter, (int64_t)node->value);
    if (node->op == OP_VAR)
        return map_get(&shortcut->known, node->var);
    LLVMValueRef operands[2];
    for (size_t i = 0; i < 2; i++)
        operands[i] = evaluate(shortcut, node->args[i]);
    if (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL)
        return exactly(shortcut, node->op, operands[0], operands[1]);
    return emit_operation(shortcut->emitter, node->op, node->type, operands);
}

static LLVMValueRef take_scalar(Shortcut *shortcut, Kind kind, LLVMValueRef tag, LLVMValueRef bits)
{
    Emitter *emitter = shortcut->emitter;
    if (kind_is(kind, CLASS_FLOAT)) {
        LLVMValueRef is_whole = compare(emitter, tag, LLVMIntEQ, TIRC_INT);
        require(shortcut, either(emitter, is_whole, compare(emitter, tag, LLVMIntEQ, TIRC_FLOAT)));
        LLVMValueRef real = from_scalar(emitter, KIND_F64, bits);
        if (kind != KIND_F64)
            real = emit_cast(emitter, kind, type_scalar(KIND_F64), real);
        LLVMValueRef whole = emit_cast(emitter, kind, type_scalar(KIND_I64), bits);
        return to_scalar(emitter, kind,
                         LLVMBuildSelect(emitter->builder, is_whole, whole, real, ""));
    }
    TircTag wanted = kind == KIND_BOOL ? TIRC_BOOL : kind == KIND_HANDLE ? TIRC_HANDLE : TIRC_INT;
    require(shortcut, compare(emitter, tag, LLVMIntEQ, wanted));
    require(shortcut,
            kind == KIND_U64
                ? compare(emitter, bits, LLVMIntSGE, 0)
                : equal(emitter, bits, to_scalar(emitter, kind, from_scalar(emitter, kind, bits))));
    return bits;
}

/* Loads the extents, and binds the sizes that first appear among them. */
static void take_buffer(Shortcut *shortcut, const Node *param, LLVMValueRef tag, LLVMValueRef bits)
{
    Emitter *emitter = shortcut->emitter;
    require(shortcut, compare(emitter, tag, LLVMIntEQ, FFI_TENSOR));
    Buffer buffer = {param, .tensor = byte_address(emitter, from_scalar(emitter, KIND_HANDLE, bits),
                                                   FFI_OBJECT_HEADER_BYTES)};
    DLDataType dtype = dtype_of_kind(param->var->type.kind);
    unsigned rank = param->var->rank;
    const struct {
        size_t offset;
        uint32_t value;
    } words[] = {{offsetof(DLTensor, device.device_type), kDLCPU},
                 {offsetof(DLTensor, ndim), rank},
                 {offsetof(DLTensor, dtype), dtype.code | dtype.bits << 8 | dtype.lanes << 16}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        require(shortcut, compare(emitter, field(emitter, KIND_U32, buffer.tensor, words[i].offset),
                                  LLVMIntEQ, words[i].value));

    const size_t lists[] = {offsetof(DLTensor, shape), offsetof(DLTensor, strides)};
    for (size_t i = 0; i < COUNT_OF(lists) && rank > 0; i++) {
        LLVMValueRef list = field(emitter, KIND_HANDLE, buffer.tensor, lists[i]);
        require(shortcut, LLVMBuildIsNotNull(emitter->builder, list, ""));
        for (unsigned d = 0; d < rank; d++)
            buffer.extents[i * rank + d] = field(emitter, KIND_I64, list, d * sizeof(int64_t));
    }
    for (uint32_t i = 0; i < param->count; i++)
        if (param->args[i]->op == OP_VAR && !map_get(&shortcut->known, param->args[i]->var))
            map_put(emitter->arena, &shortcut->known, param->args[i]->var, buffer.extents[i]);
    VEC_PUSH(emitter->arena, &shortcut->buffers, buffer);
}

/* The elements from the first to the last. Strides that are given must not be negative, and in a
 * writable buffer each must step over those after it. */
static LLVMValueRef measure(Shortcut *shortcut, const Buffer *buffer)
{
    Emitter *emitter = shortcut->emitter;
    const Var *var = buffer->param->var;
    bool is_strided = declaration_has_strides(buffer->param);
    LLVMValueRef one = constant_i64(emitter, 1);
    LLVMValueRef reach = one;
    for (unsigned d = var->rank; d-- > 0;) {
        LLVMValueRef extent = buffer->extents[d], stride = buffer->extents[var->rank + d];
        require(shortcut, compare(emitter, extent, LLVMIntSGE, is_strided));
        if (!is_strided) {
            require(shortcut, either(emitter, equal(emitter, stride, reach),
                                     compare(emitter, extent, LLVMIntSLE, 1)));
            reach = exactly(shortcut, OP_MUL, reach, extent);
            continue;
        }
        LLVMValueRef least = var->role == ROLE_IN ? constant_i64(emitter, 0) : reach;
        require(shortcut, LLVMBuildICmp(emitter->builder, LLVMIntSGE, stride, least, ""));
        LLVMValueRef steps = LLVMBuildSub(emitter->builder, extent, one, "");
        reach = exactly(shortcut, OP_ADD, reach, exactly(shortcut, OP_MUL, steps, stride));
    }
    return reach;
}

static void check_layout(Shortcut *shortcut, Buffer *buffer)
{
    Emitter *emitter = shortcut->emitter;
    LLVMBuilderRef builder = emitter->builder;
    const Node *param = buffer->param;
    for (uint32_t i = 0; i < param->count; i++)
        require(shortcut, equal(emitter, buffer->extents[i], evaluate(shortcut, param->args[i])));
    int64_t element = kind_bytes(param->var->type.kind);
    LLVMValueRef bytes =
        exactly(shortcut, OP_MUL, measure(shortcut, buffer), constant_i64(emitter, element));
    LLVMValueRef data = field(emitter, KIND_U64, buffer->tensor, offsetof(DLTensor, data));
    LLVMValueRef offset = field(emitter, KIND_U64, buffer->tensor, offsetof(DLTensor, byte_offset));
    require(shortcut, compare(emitter, either(emitter, either(emitter, data, offset), bytes),
                              LLVMIntULT, INT64_C(1) << SAFE_BITS));
    require(shortcut, either(emitter, compare(emitter, data, LLVMIntNE, 0),
                             compare(emitter, bytes, LLVMIntEQ, 0)));
    buffer->first = LLVMBuildAdd(builder, data, offset, "");
    buffer->end = LLVMBuildAdd(builder, buffer->first, bytes, "");
    LLVMValueRef low = LLVMBuildAnd(builder, buffer->first, constant_i64(emitter, element - 1), "");
    require(shortcut, compare(emitter, low, LLVMIntEQ, 0));
    map_put(emitter->arena, &shortcut->known, param->var, buffer->first);

    for (const Buffer *other = shortcut->buffers.items; other < buffer; other++) {
        if (param->var->role == ROLE_IN && other->param->var->role == ROLE_IN)
            continue;
        LLVMValueRef below = LLVMBuildICmp(builder, LLVMIntULE, buffer->end, other->first, "");
        LLVMValueRef above = LLVMBuildICmp(builder, LLVMIntULE, other->end, buffer->first, "");
        require(shortcut, either(emitter, below, above));
    }
}

bool has_shortcut(const Function *function)
{
    VEC_EACH(param, &function->params) {
        /* Only a pass can round to a half. */
        if (!var_is_buffer((*param)->var) && kind_is_half((*param)->var->type.kind))
            return false;
        EACH_OPERAND(formula, *param)
            if (!is_plain_formula(*formula))
                return false;
    }
    return function->params.count <= MAX_SHORTCUT_PARAMETERS;
}

LLVMValueRef emit_shortcut(Emitter *emitter, const Function *function, LLVMValueRef args,
                           LLVMValueRef count, LLVMBasicBlockRef long_way)
{
    Shortcut shortcut = {emitter, .long_way = long_way};
    require(&shortcut, compare(emitter, count, LLVMIntEQ, (int64_t)function->params.count));
    /* Scalars go first, or a buffer could take one that it names for a size. */
    for (int of_buffers = 0; of_buffers < 2; of_buffers++)
        for (size_t i = 0; i < function->params.count; i++) {
            const Node *param = function->params.items[i];
            if (var_is_buffer(param->var) != of_buffers)
                continue;
            LLVMValueRef arg = byte_address(emitter, args, i * sizeof(TircValue));
            LLVMValueRef tag = field(emitter, KIND_I32, arg, offsetof(TircValue, tag));
            LLVMValueRef bits = field(emitter, KIND_I64, arg, offsetof(TircValue, as));
            if (of_buffers)
                take_buffer(&shortcut, param, tag, bits);
            else
                map_put(emitter->arena, &shortcut.known, param->var,
                        take_scalar(&shortcut, param->var->type.kind, tag, bits));
        }
    VEC_EACH(buffer, &shortcut.buffers)
        check_layout(&shortcut, buffer);

    LLVMValueRef slots[MAX_PARAMETERS];
    for (size_t slot = 0; slot < slot_count(function); slot++)
        slots[slot] = map_get(&shortcut.known, slot_var(function, slot));
    return words_in_scratch(emitter, slot_count(function), slots);
}
