/* Writes the fused kernel. Its parameters are the host's variables that the pieces use, so an
 * argument that several launches share is passed once, and a constant not at all. */
#include "transform/fuse/fuse.h"

#include "transform/outline.h"

static const Node *join_pieces(const Fusion *fusion, const NodeList *prologue)
{
    Module *ir = fusion->facts->ir;
    NodeList body = {0};
    ir_emit(ir, &body, ir_block_of(ir, prologue));
    for (size_t i = 0; i < fusion->count; i++) {
        ir->span = fusion->pieces[i].launch->span;
        if (fusion->barrier_before[i])
            ir_emit(ir, &body, ir_barrier(ir));
        ir_emit(ir, &body, piece_as_part(fusion, i, fusion->pieces[i].body));
    }
    return ir_block_of(ir, &body);
}

static unsigned common_subgroup_size(const Fusion *fusion)
{
    unsigned size = 0;
    for (const Piece *piece = fusion->pieces; piece < fusion->pieces + fusion->count; piece++) {
        if (piece->traits & TRAIT_SUBGROUPS)
            return piece->launch->callee->subgroup_size;
        size = size ? size : piece->launch->callee->subgroup_size;
    }
    return size;
}

const Node *emit_fused(const Fusion *fusion, const NodeList *prologue, const Function *host,
                       const Map *shapes)
{
    Module *ir = fusion->facts->ir;
    const Node *first = fusion->pieces[0].launch;
    Function draft = {.name = arena_printf(ir->arena, "fused_%s", first->callee->name),
                      .span = first->span,
                      .subgroup_size = common_subgroup_size(fusion),
                      .is_esimd = first->callee->is_esimd,
                      .body = join_pieces(fusion, prologue)};
    /* A device's launch needs the rest, for its range and for what the vectorizer adds. */
    return outline_kernel(ir, draft, fusion->grid, host, shapes, MAX_PARAMETERS - 16);
}
