/* Tells the device's runtime when the host needs a buffer, and when one's life ends. Only functions
 * that launch are marked, and on CUDA those that a host can call. Their marks cover the other
 * functions that they call, and a loop with no launch is marked once, as a whole. */
#include "transform/device/host.h"

#include "ir/arith.h"
#include "ir/device.h"
#include "scalar/device_calls.h"
#include "transform/inline.h"

typedef enum Use {
    USE_READ = 1 << 0,
    USE_WRITE = 1 << 1,
    USE_EXPOSE = 1 << 2,
    USES_ON_HOST = USE_READ | USE_WRITE | USE_EXPOSE,
    USE_LAUNCH = 1 << 3,
    USE_PASS = 1 << 4 /* to a function that launches, and has marks of its own */
} Use;

typedef struct Uses {
    Arena *arena;
    const Map *traits;
    Map of;           /* a counter of Use bits for each buffer */
    NodeList buffers; /* in order of first use */
    bool goes_outside;
} Uses;

static bool callee_has(const Map *traits, const Node *node, unsigned trait)
{
    return node->op == OP_CALL && (map_count(traits, node->callee) & trait);
}

static bool goes_outside(const Map *traits, const Node *node)
{
    return node_goes_outside(node) ||
           (callee_has(traits, node, TRAIT_OUTSIDE) && !callee_has(traits, node, TRAIT_LAUNCHES));
}

static unsigned use_by(const Map *traits, const Node *node, size_t position)
{
    if (node->op == OP_FREE)
        return 0;
    if (node->op == OP_LAUNCH)
        return USE_LAUNCH;
    if (callee_has(traits, node, TRAIT_LAUNCHES))
        return USE_PASS;
    if (node->op == OP_VIEW || goes_outside(traits, node))
        return USE_EXPOSE;
    bool writes = node->op == OP_CALL ? var_is_writable(node->callee->params.items[position]->var)
                                      : op_info(node->op).effects & EFFECT_STORES;
    return writes ? USE_WRITE : USE_READ;
}

static bool note_uses(void *context, const Node *node)
{
    Uses *uses = context;
    uses->goes_outside |= goes_outside(uses->traits, node);
    for (size_t i = 0; i < node->count; i++) {
        unsigned use = node->args[i]->op == OP_BUFFER ? use_by(uses->traits, node, i) : 0;
        if (!use)
            continue;
        size_t *known = map_counter(uses->arena, &uses->of, node->args[i]->var);
        if (!*known)
            VEC_PUSH(uses->arena, &uses->buffers, node->args[i]);
        *known |= use;
    }
    return true;
}

typedef struct Marker {
    Module *ir;
    const DeviceModule *device;
    const Map *traits;
    Map shapes;
    Uses whole;      /* of the function */
    Map temporaries; /* the number of each */
    NodeList open;   /* the allocs in scope that may be on the device; NULL once freed */
    size_t open_outside_loop;
    NodeList fetches; /* the read-only buffers that the host uses in this branch */
} Marker;

static Uses find_uses(const Marker *marker, const Node *code)
{
    Uses uses = {marker->ir->arena, .traits = marker->traits};
    walk(code, note_uses, &uses);
    return uses;
}

static bool may_be_on_device(const Marker *marker, const Var *buffer)
{
    return buffer->role != ROLE_LOCAL ||
           (map_count(&marker->whole.of, buffer) & (USE_LAUNCH | USE_PASS));
}

static void emit_mark(Marker *marker, const char *name, const Var *buffer, NodeList *out)
{
    Module *ir = marker->ir;
    const Node *number = map_get(&marker->temporaries, buffer);
    ir_emit(ir, out, call_device(ir, name, NODES(number ? number : ir_ref(ir, buffer))));
}

static void note_fetch(Marker *marker, const Node *buffer)
{
    VEC_EACH(known, &marker->fetches)
        if ((*known)->var == buffer->var)
            return;
    VEC_PUSH(marker->ir->arena, &marker->fetches, buffer);
}

static void mark_uses(Marker *marker, const Node *code, NodeList *out)
{
    Uses uses = find_uses(marker, code);
    VEC_EACH(buffer, &uses.buffers) {
        const Var *var = (*buffer)->var;
        size_t use = may_be_on_device(marker, var) ? map_count(&uses.of, var) : 0;
        if ((use & USES_ON_HOST) && !var_is_writable(var))
            note_fetch(marker, *buffer);
        if (use & USE_EXPOSE)
            emit_mark(marker, DEVICE_EXPOSE, var, out);
        else if (use & USE_WRITE)
            emit_mark(marker, DEVICE_WRITE, var, out);
        else if ((use & USE_READ) && var_is_writable(var))
            emit_mark(marker, DEVICE_READ, var, out);
    }
    if (uses.goes_outside)
        ir_emit(marker->ir, out, call_device(marker->ir, DEVICE_OUTSIDE, 0, NULL));
}

static void release_from(Marker *marker, size_t first, NodeList *out)
{
    for (size_t i = marker->open.count; i-- > first;)
        if (marker->open.items[i])
            emit_mark(marker, DEVICE_RELEASE, marker->open.items[i]->var, out);
}

static void emit_alloc(Marker *marker, const Node *alloc, NodeList *out)
{
    Module *ir = marker->ir;
    const Var *buffer = alloc->var;
    VEC_PUSH(ir->arena, &marker->open, alloc);
    if (map_count(&marker->whole.of, buffer) != USE_LAUNCH) {
        ir_emit(ir, out, alloc);
        emit_mark(marker, DEVICE_FRESH, buffer, out);
        return;
    }
    const Node *args[MAX_RANK + 3] = {ir_string(ir, DEVICE_TEMPORARY), ir_string(ir, buffer->name),
                                      ir_index(ir, kind_bytes(buffer->type.kind))};
    for (size_t d = 0; d < alloc->count; d++)
        args[3 + d] = alloc->args[d];
    const Node *call = ir_make(ir, OP_CALL_PACKED, TYPE_INDEX, 3 + alloc->count, args);
    map_put(ir->arena, &marker->temporaries, buffer, ir_bind(ir, out, buffer->name, call));
}

static void emit_free(Marker *marker, const Node *statement, NodeList *out)
{
    const Var *buffer = statement->args[0]->var;
    VEC_EACH(alloc, &marker->open) {
        if (*alloc && (*alloc)->var == buffer) {
            emit_mark(marker, DEVICE_RELEASE, buffer, out);
            *alloc = NULL;
        }
    }
    if (!map_get(&marker->temporaries, buffer))
        ir_emit(marker->ir, out, statement);
}

static const Node *mark_block(Marker *marker, const Node *block, bool is_covered);

/* The optimizer moves loads from a read-only buffer freely, but not out of a branch. So those are
 * fetched first of all there, and a branch that is not taken fetches nothing. */
static const Node *mark_branch(Marker *marker, const Node *block, bool is_covered)
{
    Module *ir = marker->ir;
    NodeList outer = marker->fetches, out = {0};
    Span span = ir->span;
    marker->fetches = (NodeList){0};
    block = mark_block(marker, block, is_covered);
    ir->span = span;
    VEC_EACH(buffer, &marker->fetches)
        emit_mark(marker, DEVICE_READ, (*buffer)->var, &out);
    marker->fetches = outer;
    ir_emit(ir, &out, block);
    return ir_block_of(ir, &out);
}

/* Its condition is read again after each launch, so it moves to where it can be marked. */
static const Node *test_inside(Module *ir, const Node *loop)
{
    const Node *leave = ir_if(ir, logic_not(ir, loop->args[0]), ir_break(ir), NULL);
    return ir_with_args(ir, loop,
                        NODES(ir_bool(ir, true), ir_block(ir, NODES(leave, loop->args[1]))));
}

static void emit_loop(Marker *marker, const Node *loop, bool is_covered, NodeList *out)
{
    Module *ir = marker->ir;
    bool launches = traits_of(marker->traits, loop) & TRAIT_LAUNCHES;
    if (launches && loop->op == OP_WHILE && node_has(loop->args[0], EFFECT_LOADS))
        loop = test_inside(ir, loop);
    if (!is_covered)
        mark_uses(marker, launches ? loop->args[0] : loop, out);
    size_t outer = marker->open_outside_loop;
    marker->open_outside_loop = marker->open.count;
    ir_emit(ir, out, ir_with_arg(ir, loop, 1, mark_block(marker, loop->args[1], !launches)));
    marker->open_outside_loop = outer;
}

static void emit_statement(Marker *marker, const Node *statement, bool is_covered, NodeList *out)
{
    Module *ir = marker->ir;
    Op op = statement->op;
    ir->span = statement->span;
    if (op == OP_FOR || op == OP_WHILE) {
        emit_loop(marker, statement, is_covered, out);
        return;
    }
    if (!is_covered)
        mark_uses(marker, op == OP_IF ? statement->args[0] : statement, out);
    if (op == OP_LAUNCH) {
        emit_device_launch(ir, marker->device, statement, &marker->shapes, &marker->temporaries,
                           out);
    } else if (op == OP_ALLOC && may_be_on_device(marker, statement->var)) {
        emit_alloc(marker, statement, out);
    } else if (op == OP_FREE) {
        emit_free(marker, statement, out);
    } else {
        for (size_t i = 1; op == OP_IF && i < statement->count; i++)
            statement =
                ir_with_arg(ir, statement, i, mark_branch(marker, statement->args[i], is_covered));
        if (op == OP_BREAK || op == OP_CONTINUE || op == OP_RETURN)
            release_from(marker, op == OP_RETURN ? 0 : marker->open_outside_loop, out);
        ir_emit(ir, out, statement);
    }
}

/* A covered block's uses were marked before a loop around it. */
static const Node *mark_block(Marker *marker, const Node *block, bool is_covered)
{
    NodeList out = {0};
    size_t open = marker->open.count;
    EACH_OPERAND(statement, block)
        emit_statement(marker, *statement, is_covered, &out);
    if (!statement_always_jumps(block))
        release_from(marker, open, &out);
    marker->open.count = open;
    return ir_block_of(marker->ir, &out);
}

/* A mark comes before a statement, so a call that launches needs a statement of its own. */
static void mark_function(Marker marker, const Target *target, Function *function)
{
    Module *ir = marker.ir;
    bool launches = map_count(marker.traits, function) & TRAIT_LAUNCHES;
    function->body =
        (launches ? expose_calls : pass_sequence.run)(&(PassRun){ir, .target = target}, function);
    marker.shapes = collect_shapes(ir->arena, function);
    marker.whole = find_uses(&marker, function->body);
    ir->span = function->span;
    function->body = mark_branch(&marker, function->body, false);
}

/* Whether a caller could give it tensors that are on the device, though it launches nothing. */
static bool needs_own_marks(const Map *traits, const Function *function)
{
    bool has_buffers = false;
    VEC_EACH(param, &function->params)
        has_buffers |= var_is_buffer((*param)->var);
    return has_buffers && function->kind == FUNCTION_HOST && !function->is_internal &&
           !(map_count(traits, function) & (TRAIT_LAUNCHES | TRAIT_ASKS));
}

typedef struct Copier {
    Module *ir;
    Map traits, copies;
    VEC(Function *) pending; /* whose calls are still to be redirected */
} Copier;

static const Node *call_copy(void *context, const Node *node)
{
    Copier *copier = context;
    Module *ir = copier->ir;
    if (node->op != OP_CALL || !needs_own_marks(&copier->traits, node->callee))
        return node;
    Function *copy = map_get(&copier->copies, node->callee);
    if (!copy) {
        copy = ir_clone_function(ir, node->callee, &(Map){0});
        copy->name = arena_printf(ir->arena, "%s_on_host", copy->name);
        copy->is_internal = true;
        module_insert(ir, copy, node->callee);
        map_put(ir->arena, &copier->copies, node->callee, copy);
        VEC_PUSH(ir->arena, &copier->pending, copy);
    }
    return ir_with_callee(ir, node, copy, node->count, node->args);
}

/* The module's own calls of such functions are covered already, and may be in threaded loops, so
 * they go to copies that get no marks. */
static void call_unmarked_copies(Module *ir)
{
    Copier copier = {ir, .traits = find_traits(ir)};
    VEC_EACH(function, &ir->functions)
        if ((*function)->kind == FUNCTION_HOST)
            VEC_PUSH(ir->arena, &copier.pending, *function);
    while (copier.pending.count > 0) {
        Function *function = copier.pending.items[--copier.pending.count];
        function->body = rewrite_upward(ir, function->body, call_copy, &copier);
    }
}

void lower_host_code(Module *host, const Target *target, const DeviceModule *device)
{
    bool takes_residents = host->device_code.kind == DEVICE_CUDA;
    if (takes_residents)
        call_unmarked_copies(host);
    Map traits = find_traits(host);
    VEC_EACH(function, &host->functions)
        if ((map_count(&traits, *function) & TRAIT_LAUNCHES) ||
            (takes_residents && needs_own_marks(&traits, *function)))
            mark_function((Marker){host, device, .traits = &traits}, target, *function);
}
