/* Loops marked `threads`. The body moves to a function that runs a span of the iterations. What it
 * captures are its parameters, because only those can be `noalias`. A short loop calls it directly;
 * the runtime reaches it through a second function, which reads them from a record. */
#include "backend/llvm/emitter.h"
#include "ir/walk.h"

enum {
    HIDDEN_PARAMETERS = 3, /* the NativeCall, the first iteration's number, and one past the last */
    MOST_ARGUMENTS = 96    /* LLVM is slow on a long call, so the rest go in a box */
};

/* These come before the variables. */
enum {
    CAPTURE_DEPTH,
    CAPTURE_START,
    CAPTURE_STEP
};

typedef struct Capture {
    const Var *var;
    LLVMValueRef value;
    LLVMValueRef outside; /* what stands for the variable outside the loop */
} Capture;

typedef struct Outline {
    Emitter *emitter;
    const Node *loop;
    VEC(Capture) captures;
    VEC(LLVMValueRef) arguments; /* the hidden ones, then the captures that are not constants */
    LLVMTypeRef *types;          /* of the arguments */
    LLVMTypeRef record;
    VEC(LLVMValueRef) boxed; /* if there are any, their box is the last argument */
    LLVMTypeRef box;
    const struct PieceRecord *lender; /* if set, its address is the last capture */
} Outline;

static bool stays_on_caller(const void *calls, const Node *node)
{
    return node->op == OP_STACK_ALLOC || (contact_of(calls, node) & CONTACT_HOST);
}

static bool assigns_undeclared(const void *declared, const Node *node)
{
    return node->op == OP_ASSIGN && !map_get(declared, node->var);
}

bool runs_on_threads(Emitter *emitter, const Node *loop)
{
    const Node *body = loop->args[1];
    if (!loop_attribute(loop, "threads") || node_has(body, EFFECT_RETURNS) ||
        find_jump(body, OP_BREAK))
        return false;
    Map declared = {0};
    collect_declarations(emitter->arena, body, &declared);
    return !node_find(body, assigns_undeclared, &declared) &&
           !node_find(body, stays_on_caller, &emitter->calls);
}

static void capture(Outline *outline, const Var *var, LLVMValueRef value)
{
    Emitter *emitter = outline->emitter;
    VEC_PUSH(emitter->arena, &outline->captures,
             (Capture){var, value, var ? map_get(&emitter->values, var) : NULL});
    if (LLVMIsConstant(value))
        return;
    if (outline->arguments.count < MOST_ARGUMENTS)
        VEC_PUSH(emitter->arena, &outline->arguments, value);
    else
        VEC_PUSH(emitter->arena, &outline->boxed, value);
}

static LLVMTypeRef *types_of(const Emitter *emitter, size_t count, const LLVMValueRef *values)
{
    LLVMTypeRef *types = ARENA_NEW(emitter->arena, LLVMTypeRef, count);
    for (size_t i = 0; i < count; i++)
        types[i] = LLVMTypeOf(values[i]);
    return types;
}

static void fill_box(Outline *outline)
{
    Emitter *emitter = outline->emitter;
    size_t count = outline->boxed.count;
    outline->box = LLVMStructTypeInContext(
        emitter->context, types_of(emitter, count, outline->boxed.items), count, false);
    LLVMValueRef box = reserve_stack(emitter, outline->box, "box");
    for (size_t i = 0; i < count; i++)
        LLVMBuildStore(emitter->builder, outline->boxed.items[i],
                       LLVMBuildStructGEP2(emitter->builder, outline->box, box, i, ""));
    VEC_PUSH(emitter->arena, &outline->arguments, box);
}

static void capture_all(Outline *outline, LLVMValueRef start, LLVMValueRef count, LLVMValueRef step)
{
    Emitter *emitter = outline->emitter;
    VEC_PUSH(emitter->arena, &outline->arguments, emitter->frame.call);
    VEC_PUSH(emitter->arena, &outline->arguments, constant_i64(emitter, 0));
    VEC_PUSH(emitter->arena, &outline->arguments, count);
    capture(outline, NULL, emitter->frame.depth);
    capture(outline, NULL, start);
    capture(outline, NULL, step);
    NodeList used =
        collect_free_variables(&(Module){.arena = emitter->arena}, outline->loop->args[1]);
    /* A long body may use any number of values, so it reads them where they are. */
    outline->lender = will_be_cut(outline->loop->args[1]) ? emitter->frame.record : NULL;
    VEC_EACH(use, &used)
        if ((*use)->var != outline->loop->args[0]->var &&
            !(outline->lender && can_lend(emitter, (*use)->var)))
            capture(outline, (*use)->var, emit_expression(emitter, *use));
    if (outline->lender)
        capture(outline, NULL, emitter->frame.record_address);
    if (outline->boxed.count > 0)
        fill_box(outline);

    size_t total = outline->arguments.count;
    outline->types = types_of(emitter, total, outline->arguments.items);
    outline->record = LLVMStructTypeInContext(emitter->context, outline->types + HIDDEN_PARAMETERS,
                                              total - HIDDEN_PARAMETERS, false);
}

static LLVMValueRef begin_helper(Emitter *emitter, const char *suffix, size_t count,
                                 LLVMTypeRef *parameters)
{
    const FunctionFacts *facts = emitter->frame.facts;
    const char *name = arena_printf(
        emitter->arena, "%s.%s", LLVMGetValueName2(emitter->frame.function, &(size_t){0}), suffix);
    LLVMValueRef function =
        new_function(emitter, name, LLVMFunctionType(emitter->i32, parameters, count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    begin_function(emitter, function);
    emitter->frame.facts = facts;
    return function;
}

static LLVMValueRef counter_at(const Outline *outline, LLVMValueRef number)
{
    LLVMBuilderRef builder = outline->emitter->builder;
    const Capture *captures = outline->captures.items;
    LLVMValueRef travel = LLVMBuildMul(builder, number, captures[CAPTURE_STEP].value, "");
    return LLVMBuildAdd(builder, captures[CAPTURE_START].value, travel, "");
}

static LLVMValueRef receive(const Outline *outline, unsigned position, const Var *var)
{
    Emitter *emitter = outline->emitter;
    LLVMValueRef span = emitter->frame.function;
    if (position < MOST_ARGUMENTS)
        return var ? take_parameter(emitter, position, var, outline->loop->args[1])
                   : LLVMGetParam(span, position);
    unsigned field = position - MOST_ARGUMENTS;
    return LLVMBuildLoad2(
        emitter->builder, LLVMStructGetTypeAtIndex(outline->box, field),
        LLVMBuildStructGEP2(emitter->builder, outline->box, LLVMGetLastParam(span), field, ""), "");
}

static LLVMValueRef define_span(Outline *outline)
{
    Emitter *emitter = outline->emitter;
    const char *name = emitter->frame.name;
    LLVMValueRef span = begin_helper(emitter, "span", outline->arguments.count, outline->types);
    emitter->frame.name = arena_printf(emitter->arena, "%s.span", name);
    begin_lines(emitter, outline->loop->span);
    open_record(emitter, outline->loop->args[1]);
    unsigned position = HIDDEN_PARAMETERS;
    VEC_EACH(item, &outline->captures) {
        if (!LLVMIsConstant(item->value))
            item->value = receive(outline, position++, item->var);
        if (item->var)
            bind_variable(emitter, item->var, item->value);
    }
    if (outline->lender)
        borrow_record(emitter, outline->lender,
                      outline->captures.items[outline->captures.count - 1].value);
    emitter->frame.depth = outline->captures.items[CAPTURE_DEPTH].value;
    LLVMValueRef first = counter_at(outline, LLVMGetParam(span, 1));
    LLVMValueRef final = counter_at(outline, LLVMGetParam(span, 2));
    emit_iterations(emitter, outline->loop, first, final,
                    outline->captures.items[CAPTURE_STEP].value);
    close_record(emitter);
    emit_return(emitter, 0, NULL);
    VEC_EACH(item, &outline->captures)
        if (item->var)
            map_put(emitter->arena, &emitter->values, item->var, item->outside);
    return span;
}

static LLVMValueRef call_span(const Outline *outline, LLVMValueRef span, LLVMValueRef *arguments)
{
    return LLVMBuildCall2(outline->emitter->builder, LLVMGlobalGetValueType(span), span, arguments,
                          outline->arguments.count, "");
}

static LLVMValueRef field_of(const Outline *outline, LLVMValueRef record, size_t argument)
{
    return LLVMBuildStructGEP2(outline->emitter->builder, outline->record, record,
                               argument - HIDDEN_PARAMETERS, "");
}

/* The NativeSpan. */
static LLVMValueRef define_unpacker(const Outline *outline, LLVMValueRef span)
{
    Emitter *emitter = outline->emitter;
    LLVMTypeRef parameters[] = {emitter->pointer, emitter->i64, emitter->i64, emitter->pointer};
    LLVMValueRef unpacker = begin_helper(emitter, "unpack", COUNT_OF(parameters), parameters);
    LLVMValueRef record = LLVMGetParam(unpacker, HIDDEN_PARAMETERS);
    LLVMValueRef *arguments = ARENA_NEW(emitter->arena, LLVMValueRef, outline->arguments.count);
    for (size_t i = 0; i < outline->arguments.count; i++)
        arguments[i] = i < HIDDEN_PARAMETERS ? LLVMGetParam(unpacker, i)
                                             : LLVMBuildLoad2(emitter->builder, outline->types[i],
                                                              field_of(outline, record, i), "");
    LLVMBuildRet(emitter->builder, call_span(outline, span, arguments));
    return unpacker;
}

void emit_on_threads(Emitter *emitter, const Node *loop, LLVMValueRef start, LLVMValueRef count,
                     LLVMValueRef step)
{
    LLVMBuilderRef builder = emitter->builder;
    Outline outline = {.emitter = emitter, .loop = loop};
    capture_all(&outline, start, count, step);
    Frame frame = emitter->frame;
    Bookmark here = bookmark(emitter);
    LLVMValueRef span = define_span(&outline);
    LLVMValueRef unpacker = define_unpacker(&outline, span);
    emitter->frame = frame;
    go_back_to(emitter, here);

    LLVMValueRef least = constant_i64(emitter, (int64_t)loop_attribute(loop, "threads")->value);
    LLVMValueRef chunks = LLVMBuildUDiv(builder, count, least, "chunks");
    LLVMBasicBlockRef alone = new_block(emitter, "alone");
    LLVMBasicBlockRef spread = new_block(emitter, "spread");
    LLVMBasicBlockRef joined = new_block(emitter, "joined");
    LLVMBuildCondBr(builder,
                    LLVMBuildICmp(builder, LLVMIntUGT, chunks, constant_i64(emitter, 1), ""),
                    spread, alone);
    enter_block(emitter, alone);
    check_status(emitter, (Span){0}, call_span(&outline, span, outline.arguments.items));
    LLVMBuildBr(builder, joined);

    enter_block(emitter, spread);
    LLVMValueRef record = reserve_stack(emitter, outline.record, "captures");
    for (size_t i = HIDDEN_PARAMETERS; i < outline.arguments.count; i++)
        LLVMBuildStore(builder, outline.arguments.items[i], field_of(&outline, record, i));
    check_status(emitter, (Span){0},
                 call_by_name(emitter, RUNTIME_PREFIX "spread", emitter->i32,
                              VALUES(frame.call, count, chunks, unpacker, record)));
    LLVMBuildBr(builder, joined);
    enter_block(emitter, joined);
}
