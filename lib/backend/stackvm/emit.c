/* Statements, functions and the module. */
#include "backend/describe.h"
#include "backend/stackvm/emitter.h"
#include "backend/stackvm/stackvm.h"
#include "runtime/vm/vm.h"

static void emit_block(Emitter *emitter, const Node *block);

static size_t open_slot(Emitter *emitter, const Var *var)
{
    if (var)
        *map_counter(emitter->arena, &emitter->numbers, var) = emitter->slots.count;
    VEC_PUSH(emitter->arena, &emitter->slots, var);
    return emitter->slots.count - 1;
}

static void free_from(Emitter *emitter, size_t first_slot)
{
    for (size_t i = emitter->allocated.count; i-- > 0;) {
        const Var *buffer = emitter->allocated.items[i];
        if (buffer && number_of(emitter, buffer) < first_slot)
            break;
        if (buffer)
            add(emitter, BC_FREE, buffer->type, WITH(number_of(emitter, buffer)));
    }
}

static void close_from(Emitter *emitter, size_t first_slot)
{
    if (emitter->slots.count > first_slot)
        add(emitter, BC_END, TYPE_VOID, WITH(emitter->slots.count - first_slot));
    emitter->slots.count = first_slot;
}

static size_t emit_let(Emitter *emitter, const Var *var, const char *name, const Node *value)
{
    svm_emit_value(emitter, value);
    add(emitter, BC_LET, value->type, WITH(intern(emitter, name)));
    return open_slot(emitter, var);
}

/* A range's end or step, which is evaluated once: either a node that stays the same, or a slot. */
typedef struct Bound {
    const Node *stable;
    size_t slot;
} Bound;

static Bound emit_bound(Emitter *emitter, const char *name, const Node *value)
{
    if (value->count == 0 && node_is_pure(value))
        return (Bound){value, 0};
    return (Bound){NULL, emit_let(emitter, NULL, name, value)};
}

static void push_bound(Emitter *emitter, Bound bound)
{
    if (bound.stable)
        svm_emit_value(emitter, bound.stable);
    else
        add(emitter, BC_GET, TYPE_INDEX, WITH(bound.slot));
}

/* Gives where the body starts. Its `continue`s land after it, and its `break`s join the loop's. */
static size_t emit_loop_body(Emitter *emitter, Loop *loop, const Node *body)
{
    size_t start = emitter->code.count;
    Loop outer = emitter->loop;
    emitter->loop = (Loop){loop->breaks, loop->continues, emitter->slots.count};
    emit_block(emitter, body);
    *loop = emitter->loop;
    emitter->loop = outer;
    land(emitter, &loop->continues);
    return start;
}

static void emit_for(Emitter *emitter, const Node *node)
{
    const Node *range = node->args[0];
    size_t counter = emit_let(emitter, range->var, range->var->name, range->args[0]);
    Bound end = emit_bound(emitter, "end", range->args[1]);
    Bound step = emit_bound(emitter, "step", range->args[2]);
    Loop loop = {0};
    add(emitter, BC_GET, TYPE_INDEX, WITH(counter));
    push_bound(emitter, end);
    add(emitter, BC_APPLY, TYPE_INDEX, WITH(SCALAR_LT));
    add_jump(emitter, BC_JUMP_UNLESS, &loop.breaks);
    size_t start = emit_loop_body(emitter, &loop, node->args[1]);
    push_bound(emitter, end);
    push_bound(emitter, step);
    add(emitter, BC_LOOP, TYPE_VOID, WITH(start, counter));
    land(emitter, &loop.breaks);
    close_from(emitter, counter);
}

/* The test comes last, so that a round takes one jump. */
static void emit_while(Emitter *emitter, const Node *node)
{
    Loop loop = {0};
    Jumps again = {0};
    add_jump(emitter, BC_JUMP, &loop.continues);
    size_t start = emit_loop_body(emitter, &loop, node->args[1]);
    svm_emit_branch(emitter, node->args[0], true, &again);
    aim(emitter, &again, start);
    land(emitter, &loop.breaks);
}

static void emit_if(Emitter *emitter, const Node *node)
{
    Jumps otherwise = {0}, done = {0};
    svm_emit_branch(emitter, node->args[0], false, &otherwise);
    emit_block(emitter, node->args[1]);
    if (node->args[2]->count > 0 && !statement_always_jumps(node->args[1]))
        add_jump(emitter, BC_JUMP, &done);
    land(emitter, &otherwise);
    emit_block(emitter, node->args[2]);
    land(emitter, &done);
}

static void emit_assert(Emitter *emitter, const Node *node)
{
    Jumps holds = {0};
    svm_emit_branch(emitter, node->args[0], true, &holds);
    svm_emit_placed(emitter, node, 2, node->count, BC_FAIL, TYPE_VOID,
                    WITH(intern(emitter, node->args[1]->text), node->count - 2));
    land(emitter, &holds);
}

static void emit_free(Emitter *emitter, const Var *buffer)
{
    add(emitter, BC_FREE, buffer->type, WITH(number_of(emitter, buffer)));
    size_t i = emitter->allocated.count - 1;
    while (emitter->allocated.items[i] != buffer)
        i--;
    emitter->allocated.items[i] = NULL;
}

static void emit_statement(Emitter *emitter, const Node *node)
{
    const Node *const *args = node->args;
    mark(emitter, node);
    switch (node->op) {
    case OP_LET:
        emit_let(emitter, node->var, node->var->name, args[0]);
        break;
    case OP_ASSIGN:
        svm_emit_value(emitter, args[0]);
        add(emitter, BC_SET, node->var->type, WITH(number_of(emitter, node->var)));
        break;
    case OP_ALLOC:
        svm_emit_placed(emitter, node, 0, node->count, BC_ALLOC, node->var->type,
                        WITH(intern(emitter, node->var->name), node->count));
        open_slot(emitter, node->var);
        VEC_PUSH(emitter->arena, &emitter->allocated, node->var);
        break;
    case OP_FREE:
        emit_free(emitter, args[0]->var);
        break;
    case OP_FOR:
        emit_for(emitter, node);
        break;
    case OP_WHILE:
        emit_while(emitter, node);
        break;
    case OP_IF:
        emit_if(emitter, node);
        break;
    case OP_ASSERT:
        emit_assert(emitter, node);
        break;
    case OP_BREAK:
    case OP_CONTINUE:
        free_from(emitter, emitter->loop.open_slots);
        add_jump(emitter, BC_JUMP,
                 node->op == OP_BREAK ? &emitter->loop.breaks : &emitter->loop.continues);
        break;
    case OP_RETURN:
        svm_emit_operands(emitter, node, 0, node->count);
        add_plain(emitter, BC_RETURN, node->count ? args[0]->type : TYPE_VOID);
        break;
    default:
        svm_emit_value(emitter, args[0]);
        if (!type_is_void(args[0]->type))
            add_plain(emitter, BC_DROP, args[0]->type);
    }
    if (emitter->debugs)
        add(emitter, BC_CHECK_DEPTH, TYPE_VOID, WITH(0));
}

static void emit_block(Emitter *emitter, const Node *block)
{
    size_t open_slots = emitter->slots.count, allocated = emitter->allocated.count;
    EACH_OPERAND(statement, block)
        emit_statement(emitter, *statement);
    free_from(emitter, open_slots);
    emitter->allocated.count = allocated;
    close_from(emitter, open_slots);
}

static SvmFunction emit_function(Emitter *emitter, const Function *function)
{
    emitter->code.count = emitter->slots.count = 0;
    emitter->position = function->span;
    for (size_t slot = 0; slot < slot_count(function); slot++)
        open_slot(emitter, slot_var(function, slot));
    emit_block(emitter, function->body);
    if (type_is_void(function->result))
        add_plain(emitter, BC_RETURN, TYPE_VOID);
    else /* the verifier cannot tell that every path has returned */
        add(emitter, BC_FAIL, TYPE_VOID, WITH(intern(emitter, "unreachable"), 0));
    return (SvmFunction){
        *describe_function(emitter->arena, function),
        arena_copy(emitter->arena, emitter->code.items, emitter->code.count, sizeof(Bytecode)),
        (uint32_t)emitter->code.count};
}

bool stackvm_emit(const Module *module, const Function *entry, const Target *target, Text *out,
                  Diagnostics *diagnostics)
{
    Arena *arena = module->arena;
    Emitter emitter = {{.arena = arena}, arena, .debugs = target->optimization == 0};
    emitter.writer.device_code = module->device_code;
    size_t functions = 0, externs = 0;
    VEC_EACH(function, &module->functions)
        *map_counter(arena, &emitter.numbers, *function) =
            (*function)->kind == FUNCTION_EXTERN ? externs++ : functions++;
    VEC_EACH(function, &module->functions) {
        if ((*function)->kind == FUNCTION_EXTERN)
            VEC_PUSH(arena, &emitter.writer.externs, *describe_function(arena, *function));
        else
            VEC_PUSH(arena, &emitter.writer.functions, emit_function(&emitter, *function));
    }
    size_t start = out->length;
    emitter.writer.included = module->included;
    svm_write(&emitter.writer, module->source_name, (uint32_t)number_of(&emitter, entry), out);

    /* The loader knows the VM's limits, and a file that it would refuse is of no use. */
    TircError error;
    VmModule *loaded = vm_load(out->bytes + start, out->length - start, &error);
    if (!loaded)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "the VM cannot run this program: %s",
                 error.message);
    bool is_loadable = loaded != NULL;
    vm_unload(loaded);
    return is_loadable;
}
