/* Cuts a band whose body has several nests into a launch for each, so that their loops join the
 * range. The band's iterations are independent, so all may do one nest before any does the next. */
#include "transform/offload/offload.h"

typedef struct Cutter {
    Offloader *offloader;
    const Band *band;
    Changes changes;
    Map local;       /* the variables that only one piece has */
    NodeList common; /* `let`s that each piece can repeat */
    NodeList allocs;
    NodeList open; /* the statements since the last nest */
    NodeList pieces;
    bool is_tangled;
} Cutter;

static const Node *with_common(const Cutter *cutter, const Node *code)
{
    Module *ir = cutter->offloader->ir;
    return ir_block(ir, NODES(ir_block_of(ir, &cutter->common), code));
}

static void add_piece(Cutter *cutter, const Node *code)
{
    Module *ir = cutter->offloader->ir;
    cutter->is_tangled |= node_uses_any(code, &cutter->local);
    collect_declarations(ir->arena, code, &cutter->local);
    VEC_PUSH(ir->arena, &cutter->pieces, with_common(cutter, code));
}

static void close_piece(Cutter *cutter)
{
    if (cutter->open.count > 0)
        add_piece(cutter, ir_block_of(cutter->offloader->ir, &cutter->open));
    cutter->open = (NodeList){0};
}

static bool is_repeatable(const Cutter *cutter, const Node *statement)
{
    Map open = {0};
    Module *ir = cutter->offloader->ir;
    collect_declarations(ir->arena, ir_block_of(ir, &cutter->open), &open);
    return statement->op == OP_LET && statement->var->role == ROLE_VALUE &&
           !node_has(statement, EFFECTS_CALL) &&
           !node_uses_any(statement, &cutter->changes.changed) &&
           !node_uses_any(statement, &cutter->local) && !node_uses_any(statement, &open);
}

static bool deepens_band(const Cutter *cutter, const Node *statement)
{
    Band deeper = *cutter->band;
    deeper.body = with_common(cutter, statement);
    grow_band(cutter->offloader, &deeper);
    return deeper.depth > cutter->band->depth;
}

static bool is_nest(const Offloader *offloader, const Node *statement)
{
    return offloader->is_bound ? has_range_binding(statement) : find_long_loop(statement) != NULL;
}

static void cut_body(Cutter *cutter)
{
    Module *ir = cutter->offloader->ir;
    EACH_OPERAND(at, cutter->band->body) {
        const Node *statement = *at;
        if (cutter->is_tangled)
            return;
        if (statement->op == OP_ALLOC) {
            ir_emit(ir, &cutter->allocs, statement);
        } else if (is_nest(cutter->offloader, statement)) {
            cutter->is_tangled = !deepens_band(cutter, statement);
            close_piece(cutter);
            add_piece(cutter, statement);
        } else if (statement->op != OP_FREE) {
            ir_emit(ir, is_repeatable(cutter, statement) ? &cutter->common : &cutter->open,
                    statement);
        }
    }
    close_piece(cutter);
}

const Node *distribute_band(Offloader *offloader, const Band *band)
{
    enum {
        MOST_STATEMENTS = 256
    };
    Module *ir = offloader->ir;
    if (band->needs_team || band->body->count < 2 || band->body->count > MOST_STATEMENTS ||
        !is_nest(offloader, band->body))
        return NULL;
    Cutter cutter = {offloader, band, .changes = collect_changes(ir->arena, band->body)};
    cut_body(&cutter);
    if (cutter.is_tangled)
        return NULL;
    if (cutter.allocs.count > 0) {
        bool is_large = find_large_allocs(ir, ir_block_of(ir, &cutter.allocs), SHARED_BYTES).count;
        return is_large ? offload_with_buffers(offloader, band, &cutter.allocs) : NULL;
    }
    NodeList out = {0};
    VEC_EACH(piece, &cutter.pieces) {
        Band part = *band;
        part.body = *piece;
        const Node *code = cutter.pieces.count > 1 ? offload_band(offloader, &part) : NULL;
        if (!code)
            return NULL;
        ir_emit(ir, &out, code);
    }
    return ir_block_of(ir, &out);
}
