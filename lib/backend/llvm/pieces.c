/* LLVM takes time in the square of a function's length, so a long block is cut into pieces, each a
 * function of its own. What must outlive a piece, or reach into one, is in a record on the stack of
 * the function that they were cut from. A piece's status says how it ended. */
#include "backend/llvm/emitter.h"

#include "ir/walk.h"

#include <llvm-c/Target.h>

enum {
    /* A block is long past any of these. No kernel that the optimizer writes comes near them. */
    MOST_STATEMENTS = 400,
    MOST_NESTS = 40,
    MOST_VARIABLES = 128, /* that it assigns: far more than there are registers */
    MOST_NODES = 30000,   /* besides its largest statement */
    PIECE_NODES = 1000,
    PIECE_STATEMENTS = 64, /* most touch the record, and LLVM orders each pair of accesses */
    FEW_VARIABLES = 16,
    PIECE_LOOPS = 32, /* a deep nest is cut at each multiple */
    PIECE_DEPTH = 128 /* a chain of `else if`, two levels an arm, is cut at each multiple */
};

enum {
    HIDDEN_PARAMETERS = 3 /* the NativeCall, the depth of calls and the record; then buffers */
};

static const Op jumps[] = {OP_RETURN, OP_BREAK, OP_CONTINUE}; /* their statuses, from 1 */

typedef struct Slot {
    LLVMTypeRef type; /* NULL until the variable is bound */
    uint64_t offset;
    LLVMValueRef constant; /* or the value itself, which any function can use */
} Slot;

typedef struct PieceRecord {
    Map slots;   /* of the variables that are used outside the piece that declares them */
    Map lasting; /* the buffers that a long block itself allocates */
    Slot result;
    const struct PieceRecord *lender; /* in a loop on threads: the record around it, or NULL */
    Slot lender_address;
    uint64_t bytes;
    unsigned alignment;
    size_t pieces;
} PieceRecord;

static const Node *deepest_operand(const Node *node)
{
    const Node *deepest = node->args[0];
    EACH_OPERAND(operand, node)
        deepest = (*operand)->depth > deepest->depth ? *operand : deepest;
    return deepest;
}

static bool starts_deep_nest(const Node *block)
{
    if (block->depth < 2 * PIECE_LOOPS || !node_is_loop(deepest_operand(block)))
        return false;
    size_t loops = 0;
    for (const Node *node = block; node_has(node, EFFECT_LOOPS); node = deepest_operand(node))
        loops += node_is_loop(node);
    return loops % PIECE_LOOPS == 0;
}

/* No more than there are: one counts if it is older or younger than all before it. */
static size_t count_assigned(const Node *block)
{
    size_t count = 0;
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    EACH_OPERAND(statement, block) {
        if ((*statement)->op != OP_ASSIGN)
            continue;
        uint32_t id = (*statement)->var->id;
        count += id < least || id > most;
        least = id < least ? id : least;
        most = id > most ? id : most;
    }
    return count;
}

static bool is_long(const void *context, const Node *block)
{
    (void)context;
    if (block->op != OP_BLOCK)
        return false;
    if (starts_deep_nest(block))
        return true;
    if (block->size <= PIECE_NODES)
        return false;
    if (node_last(block)->op == OP_IF && block->depth >= PIECE_DEPTH &&
        block->depth % PIECE_DEPTH < 2)
        return true;
    size_t nests = 0;
    size_t largest = 0;
    EACH_OPERAND(statement, block) {
        nests += node_has(*statement, EFFECT_LOOPS);
        largest = (*statement)->size > largest ? (*statement)->size : largest;
    }
    return block->count > MOST_STATEMENTS || nests > MOST_NESTS ||
           count_assigned(block) > MOST_VARIABLES ||
           block->size - largest > MOST_NODES + block->count;
}

static size_t end_of_piece(const Node *block, size_t at)
{
    size_t end = at + PIECE_STATEMENTS < block->count ? at + PIECE_STATEMENTS : block->count;
    for (size_t nodes = 0; at < end && nodes < PIECE_NODES; at++)
        nodes += block->args[at]->size;
    return at;
}

typedef struct Planner {
    Emitter *emitter;
    PieceRecord *record;
    Map homes; /* the number of the piece that declares each variable */
    size_t count;
} Planner;

static void give_slot(Planner *planner, const Var *var)
{
    Arena *arena = planner->emitter->arena;
    if (!map_get(&planner->record->slots, var))
        map_put(arena, &planner->record->slots, var, ARENA_NEW(arena, Slot, 1));
}

/* The body of a loop on threads becomes a function with a record of its own. */
static void plan(Planner *planner, const Node *node, size_t piece, bool may_cut)
{
    Arena *arena = planner->emitter->arena;
    if (node_declares(node))
        *map_counter(arena, &planner->homes, node->var) = piece;
    if (node_refers(node) && map_count(&planner->homes, node->var) != piece)
        give_slot(planner, node->var);
    may_cut = may_cut && !(node->op == OP_FOR && runs_on_threads(planner->emitter, node));
    bool is_cut = may_cut && is_long(NULL, node);
    for (size_t i = 0, end = 0; i < node->count; i++) {
        const Node *operand = node->args[i];
        if (is_cut && i == end) {
            end = end_of_piece(node, i);
            piece = ++planner->count;
        }
        if (is_cut && operand->op == OP_ALLOC)
            map_put(arena, &planner->record->lasting, operand->var, operand);
        plan(planner, operand, piece, may_cut);
    }
}

bool will_be_cut(const Node *code)
{
    return (code->size > PIECE_NODES || code->depth >= 2 * PIECE_LOOPS) &&
           node_find(code, is_long, NULL);
}

void open_record(Emitter *emitter, const Node *code)
{
    if (!will_be_cut(code))
        return;
    Frame *frame = &emitter->frame;
    frame->record = ARENA_NEW(emitter->arena, PieceRecord, 1);
    frame->record->alignment = sizeof(void *);
    frame->record_address =
        reserve_stack(emitter, LLVMInt8TypeInContext(emitter->context), "record");
    plan(&(Planner){emitter, .record = frame->record}, code, 0, true);
}

void close_record(Emitter *emitter)
{
    const Frame *frame = &emitter->frame;
    if (!frame->record)
        return;
    LLVMSetOperand(frame->record_address, 0,
                   constant_i64(emitter, (int64_t)frame->record->bytes + 1));
    LLVMSetAlignment(frame->record_address, frame->record->alignment);
    clear_on_entry(emitter, frame->record_address, frame->record->bytes, frame->record->alignment);
}

static uint64_t take_bytes(PieceRecord *record, uint64_t bytes, unsigned alignment)
{
    uint64_t offset = (record->bytes + alignment - 1) / alignment * alignment;
    record->bytes = offset + bytes;
    record->alignment = alignment > record->alignment ? alignment : record->alignment;
    return offset;
}

LLVMValueRef record_at(Emitter *emitter, uint64_t offset)
{
    return byte_address(emitter, emitter->frame.record_address, offset);
}

LLVMValueRef reserve_in_record(Emitter *emitter, uint64_t bytes, unsigned alignment)
{
    return record_at(emitter, take_bytes(emitter->frame.record, bytes, alignment));
}

bool outlives_piece(const Emitter *emitter, const Var *buffer)
{
    return emitter->frame.record && map_get(&emitter->frame.record->lasting, buffer);
}

static void place_slot(Emitter *emitter, Slot *slot, LLVMTypeRef type)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(emitter->module);
    if (!slot->type)
        *slot = (Slot){type,
                       take_bytes(emitter->frame.record, LLVMABISizeOfType(layout, type),
                                  LLVMABIAlignmentOfType(layout, type)),
                       NULL};
}

static Slot *slot_of(const Emitter *emitter, const Var *var)
{
    return emitter->frame.record ? map_get(&emitter->frame.record->slots, var) : NULL;
}

static LLVMValueRef load_slot(Emitter *emitter, const Slot *slot)
{
    return LLVMBuildLoad2(emitter->builder, slot->type, record_at(emitter, slot->offset), "");
}

static void store_slot(Emitter *emitter, Slot *slot, LLVMValueRef value)
{
    place_slot(emitter, slot, LLVMTypeOf(value));
    LLVMBuildStore(emitter->builder, value, record_at(emitter, slot->offset));
}

bool bind_in_record(Emitter *emitter, const Var *var, LLVMValueRef value)
{
    Slot *slot = slot_of(emitter, var);
    if (!slot)
        return false;
    if (var->role == ROLE_VALUE && LLVMIsConstant(value))
        slot->constant = value;
    else
        store_slot(emitter, slot, value);
    if (var->role != ROLE_MUTABLE)
        map_put(emitter->arena, &emitter->frame.at_hand, var, value);
    return true;
}

static const Slot *lent_slot(const PieceRecord *record, const Var *var)
{
    const Slot *slot = record && !var_is_buffer(var) ? map_get(&record->slots, var) : NULL;
    return slot && slot->type && var->role == ROLE_VALUE ? slot : NULL;
}

bool can_lend(const Emitter *emitter, const Var *var)
{
    return lent_slot(emitter->frame.record, var) != NULL;
}

void borrow_record(Emitter *emitter, const PieceRecord *lender, LLVMValueRef address)
{
    emitter->frame.record->lender = lender;
    store_slot(emitter, &emitter->frame.record->lender_address, address);
}

LLVMValueRef value_of(Emitter *emitter, const Var *var)
{
    const PieceRecord *record = emitter->frame.record;
    const Slot *slot = record ? lent_slot(record->lender, var) : NULL;
    if (slot) {
        LLVMValueRef lender = load_slot(emitter, &record->lender_address);
        return LLVMBuildLoad2(emitter->builder, slot->type,
                              byte_address(emitter, lender, slot->offset), "");
    }
    slot = slot_of(emitter, var);
    if (!slot)
        return map_get(&emitter->values, var);
    LLVMValueRef value = slot->constant ? slot->constant : map_get(&emitter->frame.at_hand, var);
    if (value)
        return value;
    return var->role == ROLE_MUTABLE ? record_at(emitter, slot->offset) : load_slot(emitter, slot);
}

void forget_buffer(Emitter *emitter, const Var *buffer)
{
    store_slot(emitter, slot_of(emitter, buffer), LLVMConstNull(emitter->pointer));
}

void leave_piece(Emitter *emitter, Op jump, LLVMValueRef result)
{
    if (result)
        store_slot(emitter, &emitter->frame.record->result, result);
    for (size_t i = 0; i < COUNT_OF(jumps); i++)
        if (jumps[i] == jump)
            emit_return(emitter, (int)i + 1, NULL);
}

/* The heap buffers that the block allocates get adjacent slots, which are null unless live. */
static void list_allocations(Emitter *emitter, const Node *block)
{
    PieceRecord *record = emitter->frame.record;
    Allocation table = {.older = emitter->frame.live};
    table.offset = take_bytes(record, 0, sizeof(void *));
    EACH_OPERAND(statement, block) {
        if ((*statement)->op != OP_ALLOC ||
            map_get(&emitter->calls.stack_buffers, (*statement)->var))
            continue;
        Slot *slot = ARENA_NEW(emitter->arena, Slot, 1);
        place_slot(emitter, slot, emitter->pointer);
        map_put(emitter->arena, &record->slots, (*statement)->var, slot);
        table.count++;
    }
    if (table.count > 0)
        emitter->frame.live = arena_copy(emitter->arena, &table, 1, sizeof table);
}

/* A piece with one way out works on copies of the outer `var`s, if it uses few. LLVM keeps those in
 * registers, and need not compare their every load and store. */
static NodeList copy_variables(Emitter *emitter, const Node *piece, const NodeList *used)
{
    NodeList copied = {0};
    VEC_EACH(use, used)
        if ((*use)->var->role == ROLE_MUTABLE)
            VEC_PUSH(emitter->arena, &copied, *use);
    if (copied.count > FEW_VARIABLES || node_has(piece, EFFECTS_JUMP) || will_be_cut(piece))
        return (NodeList){0};
    VEC_EACH(use, &copied) {
        const Slot *slot = slot_of(emitter, (*use)->var);
        LLVMValueRef copy = reserve_stack(emitter, slot->type, (*use)->var->name);
        LLVMBuildStore(emitter->builder, load_slot(emitter, slot), copy);
        map_put(emitter->arena, &emitter->frame.at_hand, (*use)->var, copy);
    }
    return copied;
}

static void write_back(Emitter *emitter, const NodeList *copied)
{
    VEC_EACH(use, copied) {
        Slot *slot = slot_of(emitter, (*use)->var);
        LLVMValueRef copy = value_of(emitter, (*use)->var);
        store_slot(emitter, slot, LLVMBuildLoad2(emitter->builder, slot->type, copy, ""));
    }
}

/* Buffers are parameters, because only those can be `noalias`. */
static void define_piece(Emitter *emitter, LLVMValueRef function, const Node *piece,
                         const NodeList *used, const NodeList *buffers)
{
    Frame outer = emitter->frame;
    Bookmark here = bookmark(emitter);
    begin_function(emitter, function);
    Frame *frame = &emitter->frame;
    frame->name = outer.name;
    frame->facts = outer.facts;
    frame->streams = outer.streams;
    frame->record = outer.record;
    frame->depth = LLVMGetParam(function, 1);
    frame->record_address = LLVMGetParam(function, 2);
    frame->is_piece = true;
    if (!(frame->facts->contact & CONTACT_OUTSIDE))
        LLVMAddAttributeAtIndex(function, HIDDEN_PARAMETERS, attribute(emitter, "noalias", 0));
    begin_lines(emitter, piece->span);
    for (unsigned i = 0; i < buffers->count; i++) {
        const Var *buffer = buffers->items[i]->var;
        map_put(emitter->arena, &frame->at_hand, buffer,
                take_parameter(emitter, HIDDEN_PARAMETERS + i, buffer, piece));
    }
    NodeList copied = copy_variables(emitter, piece, used);
    EACH_OPERAND(statement, piece)
        emit_statement(emitter, *statement);
    write_back(emitter, &copied);
    emit_return(emitter, 0, NULL);
    emitter->frame = outer;
    go_back_to(emitter, here);
}

static LLVMValueRef call_piece(Emitter *emitter, const Node *piece)
{
    Arena *arena = emitter->arena;
    const Frame *frame = &emitter->frame;
    NodeList used = collect_free_variables(&(Module){.arena = arena}, piece);
    NodeList buffers = {0};
    VEC_EACH(use, &used)
        if (var_is_buffer((*use)->var) && buffers.count < MAX_PARAMETERS)
            VEC_PUSH(arena, &buffers, *use);
    unsigned count = HIDDEN_PARAMETERS + buffers.count;
    LLVMValueRef args[HIDDEN_PARAMETERS + MAX_PARAMETERS] = {frame->call, frame->depth,
                                                             frame->record_address};
    LLVMTypeRef types[HIDDEN_PARAMETERS + MAX_PARAMETERS];
    for (unsigned i = 0; i < count; i++) {
        if (i >= HIDDEN_PARAMETERS)
            args[i] = value_of(emitter, buffers.items[i - HIDDEN_PARAMETERS]->var);
        types[i] = LLVMTypeOf(args[i]);
    }
    const char *name =
        arena_printf(arena, "%s.piece%zu", LLVMGetValueName2(frame->function, &(size_t){0}),
                     ++frame->record->pieces);
    LLVMTypeRef type = LLVMFunctionType(emitter->i32, types, count, false);
    LLVMValueRef function = new_function(emitter, name, type);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    define_piece(emitter, function, piece, &used, &buffers);
    return LLVMBuildCall2(emitter->builder, type, function, args, count, "");
}

/* Where the pieces of a block go on after each kind of jump, or NULL if none makes it. */
static void take_jumps(Emitter *emitter, LLVMBasicBlockRef *landings)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(emitter->builder);
    const Slot *result = &emitter->frame.record->result;
    for (size_t i = 0; i < COUNT_OF(jumps); i++) {
        if (!landings[i])
            continue;
        LLVMPositionBuilderAtEnd(emitter->builder, landings[i]);
        bool has_result = jumps[i] == OP_RETURN && result->type;
        jump_out(emitter, jumps[i], has_result ? load_slot(emitter, result) : NULL);
    }
    LLVMPositionBuilderAtEnd(emitter->builder, here);
}

bool emit_in_pieces(Emitter *emitter, const Node *block)
{
    if (!emitter->frame.record || !is_long(NULL, block))
        return false;
    list_allocations(emitter, block);
    LLVMBasicBlockRef landings[COUNT_OF(jumps)] = {0};
    for (size_t first = 0, end; first < block->count; first = end) {
        end = end_of_piece(block, first);
        Module ir = {.arena = emitter->arena, .span = block->args[first]->span};
        const Node *piece = ir_block(&ir, end - first, block->args + first);
        LLVMValueRef status = call_piece(emitter, piece);
        LLVMBasicBlockRef failed = unwind_block(emitter);
        LLVMBasicBlockRef next = new_block(emitter, "passed");
        LLVMValueRef choice = LLVMBuildSwitch(emitter->builder, status, failed, 1);
        LLVMAddCase(choice, constant_i32(emitter, 0), next);
        for (size_t i = 0; i < COUNT_OF(jumps); i++) {
            if (!find_jump(piece, jumps[i]))
                continue;
            landings[i] = landings[i] ? landings[i] : new_block(emitter, "jumped");
            LLVMAddCase(choice, constant_i32(emitter, (int64_t)i + 1), landings[i]);
        }
        enter_block(emitter, next);
    }
    take_jumps(emitter, landings);
    return true;
}
