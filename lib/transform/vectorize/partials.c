/* Reductions with fewer partial results than the loop has lanes. That frees registers in a heavy
 * body, and lets one instruction multiply two pairs of narrow integers and add the products. */
#include "transform/vectorize/vectorize.h"

static bool fits_i16(const Node *factor)
{
    Kind kind = factor->op == OP_CAST ? factor->args[0]->type.kind : KIND_VOID;
    return kind == KIND_I8 || kind == KIND_U8 || kind == KIND_I16;
}

static bool is_byte(const Node *factor)
{
    return fits_i16(factor) && factor->args[0]->type.kind != KIND_I16;
}

/* As `x`, or as `x - zero_point` on bytes. */
static bool is_narrow(const Node *factor)
{
    if (factor->op != OP_ADD && factor->op != OP_SUB)
        return fits_i16(factor);
    int64_t constant;
    EACH_OPERAND(term, factor)
        if (node_is_int(*term, &constant) ? constant < -UINT8_MAX || constant > UINT8_MAX
                                          : !is_byte(*term))
            return false;
    return true;
}

/* AArch64 has a better instruction for 16 bits, which LLVM finds by itself. */
static bool is_paired(const Target *target, const Node *update)
{
    const Node *product = update->args[1];
    bool (*suits)(const Node *) = target_is_x86(target) ? is_narrow : is_byte;
    return update->op == OP_ADD && update->type.kind == KIND_I32 && product->op == OP_MUL &&
           suits(product->args[0]) && suits(product->args[1]);
}

/* The value of `running = running op term`, if the assignment is just that; else NULL. */
static const Node *plain_update(const Node *statement, const Reduction *reduction)
{
    const Node *update = statement->args[0];
    return update->op == reduction->combiner && update->args[0]->op == OP_VAR &&
                   update->args[0]->var == reduction->var
               ? update
               : NULL;
}

Folding find_folding(Arena *arena, const Target *target, const Node *loop, const Carried *carried)
{
    if (target->kind != TARGET_CPU || carried->reductions.count == 0)
        return FOLD_NONE;
    Folding folding = FOLD_HALVES;
    Map reductions = {0};
    VEC_EACH(reduction, &carried->reductions)
        map_put(arena, &reductions, reduction->var, reduction);
    EACH_OPERAND(statement, loop->args[1]) {
        if (!node_uses_any(*statement, &reductions))
            continue;
        const Reduction *reduction =
            (*statement)->op == OP_ASSIGN ? map_get(&reductions, (*statement)->var) : NULL;
        const Node *update = reduction ? plain_update(*statement, reduction) : NULL;
        if (!update)
            return FOLD_NONE;
        folding = is_paired(target, update) ? FOLD_PAIRS : folding;
    }
    return folding;
}

/* AArch64 multiplies bytes into 16 bits, and then adds those in pairs. */
static const Node *in_16_bits(Module *ir, const Node *product)
{
    const Node *a = product->args[0]->args[0];
    const Node *b = product->args[1]->args[0];
    Kind kind = a->type.kind == KIND_U8 && b->type.kind == KIND_U8 ? KIND_U16 : KIND_I16;
    return ir_cast(ir, KIND_I32, ir_binary(ir, OP_MUL, ir_cast(ir, kind, a), ir_cast(ir, kind, b)));
}

static const Node *every_other(Module *ir, const Node *vector, unsigned first)
{
    unsigned lanes = vector->type.lanes / 2;
    const Node *args[MAX_LANES] = {vector};
    for (unsigned lane = 0; lane < lanes; lane++)
        args[lane + 1] = ir_index(ir, 2 * lane + first);
    return ir_make(ir, OP_SHUFFLE, type_of(vector->type.kind, lanes), lanes + 1, args);
}

void widen_folded(Widener *widener, const Node *assign, const Node *partial, NodeList *out)
{
    Module *ir = widener->ir;
    const Node *update = assign->args[0];
    const Node *term = update->args[1];
    bool in_pairs = is_paired(widener->target, update);
    term = widen_value(widener,
                       in_pairs && !target_is_x86(widener->target) ? in_16_bits(ir, term) : term);
    term = ir_bind(ir, out, "terms", ir_broadcast(ir, term, widener->lanes));
    if (in_pairs)
        term = ir_binary(ir, OP_ADD, every_other(ir, term, 0), every_other(ir, term, 1));
    term = ir_fold_halves(ir, out, update->op, term, partial->type.lanes);
    ir_emit(ir, out, ir_assign(ir, partial->var, ir_binary(ir, update->op, partial, term)));
}
