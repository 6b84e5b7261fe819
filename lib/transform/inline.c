/* Replaces calls with their callees' bodies. Callees are done first, so a body that still calls a
 * `func` is recursive or too large, and stays a call itself. */
#include "transform/inline.h"

#include "transform/bind_call.h"
#include "transform/jumps.h"

enum {
    OPTION_LIMIT
};

enum {
    REQUESTED_LIMIT = 4000, /* in a loop with a request, which needs to see what its calls do */
    LARGEST_FORMULA = 400,
    GROWTH = 20 /* the caller may grow by this many times its size, or by the above */
};

typedef struct Inliner {
    const PassRun *run;
    Map shapes;
    int64_t room;
    unsigned requests;
    unsigned depth;
} Inliner;

static bool calls_func(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_CALL && node->callee->body;
}

static const char *find_obstacle(const Inliner *inliner, const Node *body)
{
    int64_t limit = inliner->requests ? REQUESTED_LIMIT : inliner->run->options[OPTION_LIMIT];
    if (body->size > limit || body->size > inliner->room ||
        inliner->depth + body->depth > MAX_NODE_DEPTH / 2)
        return "it is too large";
    if (node_find(body, calls_func, NULL))
        return "it is recursive, or calls a function that was not inlined";
    /* Its records would outlive it, and be shared by all its calls. */
    if (node_find_op(body, OP_STACK_ALLOC))
        return "it uses stack_alloc";
    return NULL;
}

/* The callee's body, ending in whatever gives `statement` its result. */
static const Node *expand_body(Module *ir, const Node *statement, const Node *body)
{
    const Node *last = body->count ? node_last(body) : body;
    const Node *start = ir_block(ir, body->count - (body->count > 0), body->args);
    Type type = statement->args[0]->type;
    const Var *target =
        statement->op == OP_LET ? statement->var : ir_var(ir, "unused", type, ROLE_VALUE);
    if (last->op == OP_RETURN && last->count && !node_has(start, EFFECT_RETURNS))
        return ir_block(ir, NODES(start, ir_let(ir, target, last->args[0])));
    if (type_is_void(type))
        return remove_jumps(ir, body, OP_RETURN, NULL);
    NodeList out = {0};
    const Var *result = ir_mutable(ir, &out, "result", ir_const(ir, type, 0));
    ir_emit(ir, &out, remove_jumps(ir, body, OP_RETURN, result));
    ir_emit(ir, &out, ir_let(ir, target, ir_ref(ir, result)));
    return ir_block_of(ir, &out);
}

static const Node *expand_call(Module *ir, const Map *shapes, const Node *statement,
                               const Node *body)
{
    NodeList out = {0};
    Map values = {0};
    bind_call(ir, shapes, statement->args[0], &out, &values);
    ir_emit(ir, &out, ir_close_scope(ir, expand_body(ir, statement, ir_clone(ir, body, &values))));
    return ir_block_of(ir, &out);
}

static const Node *inline_call(Inliner *inliner, const Node *statement, const Node *call)
{
    const Function *callee = call->callee;
    const char *obstacle = find_obstacle(inliner, callee->body);
    if (inliner->run->remarks && obstacle)
        diagnose(inliner->run->diagnostics, SEVERITY_REMARK, call->span, "did not inline @%s: %s",
                 callee->name, obstacle);
    if (obstacle)
        return statement;
    inliner->room -= callee->body->size;
    return expand_call(inliner->run->ir, &inliner->shapes, statement, callee->body);
}

static const Node *inline_node(void *context, const Node *node)
{
    Inliner *inliner = context;
    const Node *call = statement_call(node);
    if (call && call->callee->body)
        return inline_call(inliner, node, call);
    /* Under a vector condition, the callee's own vectors would come under the mask. */
    if (!node_has(node, EFFECT_OPAQUE) || !type_is_void(node->type) || node_is_vector_if(node))
        return node;
    bool requests = node->op == OP_FOR && node->choice != LOOP_PLAIN;
    inliner->requests += requests;
    inliner->depth++;
    node = rewrite_operands(inliner->run->ir, node, inline_node, inliner);
    inliner->depth--;
    inliner->requests -= requests;
    return node;
}

static const Node *run_inline(const PassRun *run, const Function *function)
{
    if (!node_find(function->body, calls_func, NULL))
        return function->body;
    const Node *body = pass_sequence.run(run, function);
    Inliner inliner = {.run = run, .shapes = collect_shapes(run->ir->arena, function)};
    inliner.room = (int64_t)GROWTH * body->size + REQUESTED_LIMIT;
    return inline_node(&inliner, body);
}

typedef struct Expander {
    const PassRun *run;
    Map bodies; /* of the callees that are done */
    const Map *shapes;
    int64_t room;
    KeepsCall keeps; /* may be NULL */
    void *context;
} Expander;

/* A call, a barrier, an `alloc` or the like that a vector condition guards. */
static bool is_masked_call(const void *context, const Node *node)
{
    (void)context;
    return op_is_conditional(node->op) && type_is_vector(node->args[0]->type) &&
           (node_has(node, EFFECT_OPAQUE) || node_find_op(node, OP_ALLOC));
}

const Node *expose_calls(const PassRun *run, const Function *function)
{
    Function exposed = *function;
    exposed.body = pass_sequence.run(run, function);
    if (!node_find(exposed.body, is_masked_call, NULL))
        return exposed.body;
    const Pass *const unmask[] = {&pass_check_subscripts, &pass_predicate, &pass_sequence};
    for (size_t i = 0; i < COUNT_OF(unmask); i++)
        exposed.body = unmask[i]->run(run, &exposed);
    return exposed.body;
}

static bool has_storage(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_BUFFER || node->op == OP_ALLOC || node->op == OP_STACK_ALLOC;
}

/* The nodes of the code and of the formulas that it calls are taken from `room`. */
static bool fits_as_formula(const Node *code, int *room)
{
    if (--*room < 0 || has_storage(NULL, code) || code->op == OP_LAUNCH ||
        (calls_func(NULL, code) && !fits_as_formula(code->callee->body, room)))
        return false;
    EACH_OPERAND(operand, code)
        if (!fits_as_formula(*operand, room))
            return false;
    return true;
}

bool is_formula(const Node *code)
{
    return fits_as_formula(code, &(int){LARGEST_FORMULA});
}

static const Node *expand_function(Expander *expander, Function function);

static const Node *expand_statement(void *context, const Node *statement)
{
    Expander *expander = context;
    Module *ir = expander->run->ir;
    const Node *call = statement_call(statement);
    if (!call || !call->callee->body || expander->room < 0 ||
        (expander->keeps && expander->keeps(expander->context, call->callee)))
        return statement;
    const Node *body = map_get(&expander->bodies, call->callee);
    if (!body)
        body = expand_function(expander, *call->callee);
    map_put(ir->arena, &expander->bodies, call->callee, body);
    expander->room -= body->size;
    return expander->room < 0 ? statement : expand_call(ir, expander->shapes, statement, body);
}

static const Node *expand_function(Expander *expander, Function function)
{
    const PassRun *run = expander->run;
    function.body = expose_calls(run, &function);
    const Map *outer = expander->shapes;
    Map shapes = collect_shapes(run->ir->arena, &function);
    expander->shapes = &shapes;
    const Node *body = rewrite_upward(run->ir, function.body, expand_statement, expander);
    expander->shapes = outer;
    return body;
}

const Node *inline_unless(const PassRun *run, const Function *function, KeepsCall keeps,
                          void *context)
{
    Expander expander = {.run = run, .room = MAX_INLINED_SIZE, .keeps = keeps, .context = context};
    const Node *body = expand_function(&expander, *function);
    if (expander.room >= 0)
        return body;
    diagnose(run->diagnostics, SEVERITY_ERROR, function->span,
             "@%s is too large: inlining its calls takes more than %d nodes", function->name,
             MAX_INLINED_SIZE);
    return NULL;
}

const Node *inline_all(const PassRun *run, const Function *function, const Node *body)
{
    Function whole = *function;
    whole.body = body;
    return inline_unless(run, &whole, NULL, NULL);
}

static bool is_no_formula(void *context, const Function *callee)
{
    (void)context;
    return callee->is_esimd || !is_formula(callee->body);
}

const Node *inline_formulas(const PassRun *run, const Function *function)
{
    if (!node_find(function->body, calls_func, NULL) ||
        node_find(function->body, is_masked_call, NULL))
        return function->body;
    Expander expander = {.run = run, .room = MAX_INLINED_SIZE, .keeps = is_no_formula};
    return expand_function(&expander, *function);
}

const Pass pass_inline = {
    .name = "inline",
    .summary = "replace calls with their callees' bodies",
    .run = run_inline,
    .options = {{"limit", "the largest body, in nodes; default 400", 400, NULL, 0, 1000000, false}},
};
