/* Proves that a whole work-group reaches each barrier together, and a whole sub-group each of its
 * operations, by finding how widely each value and each branch may differ. */
#include "ir/device.h"
#include "ir/view.h"

#include "ir/block.h"

enum {
    DEEPEST_CALL = 32
};

typedef enum Agreement {
    SAME_IN_GROUP,
    SAME_IN_SUBGROUP,
    DIFFERS
} Agreement;

/* With the condition or the jump that is to blame. */
typedef struct Control {
    Agreement agreement;
    const Node *cause;
} Control;

/* What following a call found. */
typedef struct Summary {
    Agreement result;
    unsigned nesting; /* of calls, with this one */
} Summary;

typedef struct Tracker {
    Diagnostics *diagnostics;
    Map *summaries; /* of the calls already followed, by callee and arguments */
    const struct Tracker *caller;
    const Function *function;
    unsigned depth;   /* of the calls that led here */
    unsigned nesting; /* of the calls from here */
    Map vars;         /* an Agreement for each variable, and for what a buffer holds */
    Map shapes;       /* an Agreement for each buffer's dimensions */
    Map loops;        /* the Control that jumps give each loop's body */
    Control returned;
    Agreement result;
    const Node *loop;
    bool changed;
    bool reports;
} Tracker;

static Agreement worse(Agreement a, Agreement b)
{
    return a > b ? a : b;
}

static Control under(Control outer, Control inner)
{
    return inner.agreement > outer.agreement ? inner : outer;
}

static void raise_var(Tracker *tracker, const Var *var, Agreement agreement)
{
    size_t *known = map_counter(tracker->diagnostics->arena, &tracker->vars, var);
    if (agreement > *known) {
        tracker->changed = true;
        *known = agreement;
    }
}

static Control *loop_control(Tracker *tracker, const Node *loop)
{
    if (!map_get(&tracker->loops, loop))
        map_put(tracker->diagnostics->arena, &tracker->loops, loop,
                ARENA_NEW(tracker->diagnostics->arena, Control, 1));
    return map_get(&tracker->loops, loop);
}

static void raise_control(Tracker *tracker, Control *known, Control control)
{
    tracker->changed |= control.agreement > known->agreement;
    *known = under(*known, control);
}

static void require(const Tracker *tracker, const Node *node, Control control, Agreement allowed)
{
    if (!tracker->reports || control.agreement <= allowed)
        return;
    const char *team = allowed == SAME_IN_GROUP ? "work-group" : "sub-group";
    diagnose(tracker->diagnostics, SEVERITY_ERROR, node->span,
             "the whole %s must reach this '%s' together", team, op_info(node->op).spelling);
    diagnose(tracker->diagnostics, SEVERITY_NOTE, control.cause->span,
             "this may differ within the %s", team);
}

static Agreement track(Tracker *tracker, const Node *node, Control control);

static Agreement track_function(Tracker *tracker, Control control)
{
    bool reports = tracker->reports;
    tracker->reports = false;
    do {
        tracker->changed = false;
        tracker->returned = control;
        track(tracker, tracker->function->body, control);
    } while (tracker->changed);
    tracker->reports = reports;
    tracker->returned = control;
    if (reports)
        track(tracker, tracker->function->body, control);
    return tracker->result;
}

static bool refuse_call(const Tracker *tracker, const Node *call, unsigned nesting)
{
    const Tracker *active = tracker;
    while (active && active->function != call->callee)
        active = active->caller;
    bool is_too_deep = tracker->depth + nesting > DEEPEST_CALL;
    if (tracker->reports && active)
        diagnose(tracker->diagnostics, SEVERITY_ERROR, call->span,
                 "@%s is recursive, so a kernel cannot call it", call->callee->name);
    else if (tracker->reports && is_too_deep)
        diagnose(tracker->diagnostics, SEVERITY_ERROR, call->span,
                 "a kernel's calls nest at most %d deep", DEEPEST_CALL);
    return active || is_too_deep;
}

static void check_lanes(const Tracker *tracker, const Node *invoke, Type type, const char *what)
{
    const Tracker *root = tracker;
    while (root->caller)
        root = root->caller;
    unsigned members = kernel_subgroup_size(root->function);
    if (!type_is_vector(type) || type.lanes == members)
        return;
    diagnose(tracker->diagnostics, SEVERITY_ERROR, invoke->span,
             "%s of @%s has %u lanes, but the sub-group size is %u", what, invoke->callee->name,
             type.lanes, members);
    diagnose(tracker->diagnostics, SEVERITY_NOTE, root->function->span,
             "that is the size in @%s; 'subgroup(N)' sets it", root->function->name);
}

static void check_invoke_argument(const Tracker *tracker, const Node *invoke, size_t position,
                                  Agreement agreement)
{
    const Function *callee = invoke->callee;
    size_t count = callee->params.count;
    const Var *var = position < count ? callee->params.items[position]->var
                                      : callee->sizes.items[position - count];
    const char *name = arena_printf(tracker->diagnostics->arena, "'%s'", var->name);
    check_lanes(tracker, invoke, var->type, name);
    if (agreement == DIFFERS && !type_is_vector(var->type))
        diagnose(tracker->diagnostics, SEVERITY_ERROR, invoke->args[position]->span,
                 "%s of @%s is not a vector, so it takes one %s for the whole sub-group, but this "
                 "may differ within it",
                 name, callee->name, var_is_buffer(var) ? "buffer" : "value");
}

/* Gives the callee's parameters their agreements, adds those to `key`, and returns the worst. */
static Agreement pass_arguments(Tracker *tracker, const Node *call, Control control, Tracker *inner,
                                Text *key)
{
    const Function *callee = call->callee;
    Agreement arguments = SAME_IN_GROUP;
    Agreement shapes = SAME_IN_GROUP;
    for (size_t i = 0; i < call->count; i++) {
        const Node *node = call->args[i];
        Agreement argument = track(tracker, node, control);
        if (call->op == OP_INVOKE && tracker->reports)
            check_invoke_argument(tracker, call, i, argument);
        Agreement shape = SAME_IN_GROUP;
        if (i < callee->params.count)
            raise_var(inner, callee->params.items[i]->var, argument);
        else
            shape = argument;
        if (view_buffer(node)) {
            shape = op_is_view(node->op) ? argument : SAME_IN_GROUP;
            shape = worse(shape, (Agreement)map_count(&tracker->shapes, view_buffer(node)));
            *map_counter(key->arena, &inner->shapes, callee->params.items[i]->var) = shape;
        }
        arguments = worse(arguments, argument);
        shapes = worse(shapes, shape);
        text_printf(key, "%d%d", argument, shape);
    }
    VEC_EACH(size, &callee->sizes)
        raise_var(inner, *size, shapes);
    return arguments;
}

/* Not inlined: its Tracker would be on the stack at each level of each caller's tree. */
__attribute__((noinline)) static Agreement track_call(Tracker *tracker, const Node *call,
                                                      Control control)
{
    Arena *arena = tracker->diagnostics->arena;
    const Function *callee = call->callee;
    Tracker inner = {tracker->diagnostics, tracker->summaries,         tracker, callee,
                     tracker->depth + 1,   .reports = tracker->reports};
    Text key = {.arena = arena};
    text_printf(&key, "%s %d %d ", callee->name, tracker->reports, control.agreement);
    Agreement arguments = pass_arguments(tracker, call, control, &inner, &key);
    if (!callee->body)
        return callee->is_pure ? arguments : DIFFERS;
    Summary *summary = map_get_name(tracker->summaries, text_string(&key));
    if (refuse_call(tracker, call, summary ? summary->nesting : 1))
        return DIFFERS;
    if (!summary) {
        summary = ARENA_NEW(arena, Summary, 1);
        summary->result = track_function(&inner, control);
        summary->nesting = inner.nesting + 1;
        map_put_name(arena, tracker->summaries, text_string(&key), summary);
    }
    tracker->nesting = summary->nesting > tracker->nesting ? summary->nesting : tracker->nesting;
    return summary->result;
}

static Agreement track_invoke(Tracker *tracker, const Node *invoke, Control control)
{
    require(tracker, invoke, control, SAME_IN_SUBGROUP);
    track_call(tracker, invoke, control);
    if (tracker->reports)
        check_lanes(tracker, invoke, invoke->callee->result, "the result");
    return type_is_vector(invoke->callee->result) ? DIFFERS : SAME_IN_SUBGROUP;
}

static void track_loop(Tracker *tracker, const Node *loop, Control control)
{
    Control *inside = loop_control(tracker, loop);
    if (loop->op == OP_WHILE)
        control = under(control, *inside);
    raise_control(tracker, inside,
                  (Control){track(tracker, loop->args[0], control), loop->args[0]});
    const Node *outer = tracker->loop;
    tracker->loop = loop;
    track(tracker, loop->args[1], under(control, *inside));
    tracker->loop = outer;
    /* Whoever returned in one iteration is missing from the next. */
    if (node_has(loop, EFFECT_RETURNS))
        raise_control(tracker, inside, tracker->returned);
}

static Agreement own_agreement(const Tracker *tracker, const Node *node)
{
    if (node->op == OP_VAR || node->op == OP_BUFFER)
        return (Agreement)map_count(&tracker->vars, node->var);
    if (node->op == OP_SUBGROUP_ID)
        return SAME_IN_SUBGROUP;
    bool differs = node->op == OP_GLOBAL_ID || node->op == OP_LOCAL_ID ||
                   node->op == OP_SUBGROUP_LOCAL_ID || (op_info(node->op).effects & EFFECT_OPAQUE);
    return differs ? DIFFERS : SAME_IN_GROUP;
}

/* `operands` is the worst of the node's operands. */
static void track_effect(Tracker *tracker, const Node *node, Agreement operands, Control control)
{
    switch (node->op) {
    case OP_LET:
    case OP_RANGE:
    case OP_AXIS:
        raise_var(tracker, node->var, operands);
        break;
    case OP_ASSIGN:
        raise_var(tracker, node->var, worse(operands, control.agreement));
        break;
    case OP_ALLOC:
        *map_counter(tracker->diagnostics->arena, &tracker->shapes, node->var) = operands;
        if (node->choice == SPACE_SHARED)
            require(tracker, node, under(control, (Control){operands, node}), SAME_IN_GROUP);
        else
            raise_var(tracker, node->var, DIFFERS);
        break;
    case OP_BARRIER:
        require(tracker, node, control, SAME_IN_GROUP);
        break;
    case OP_BREAK:
    case OP_CONTINUE:
        raise_control(tracker, loop_control(tracker, tracker->loop), control);
        break;
    case OP_RETURN:
        tracker->returned = under(tracker->returned, control);
        tracker->result = worse(tracker->result, worse(operands, control.agreement));
        break;
    default:
        break;
    }
}

static bool decides_what_follows(const Node *node, size_t operand)
{
    return (operand == 0 && (op_is_conditional(node->op) || node->op == OP_ASSERT)) ||
           (node->args[operand]->op == OP_AXIS && block_init(node)->count > 0) ||
           node->args[operand]->op == OP_RANGE || node->args[operand]->op == OP_GRID;
}

static Agreement track(Tracker *tracker, const Node *node, Control control)
{
    control = under(control, tracker->returned);
    if (node->op == OP_CALL)
        return track_call(tracker, node, control);
    if (node->op == OP_INVOKE)
        return track_invoke(tracker, node, control);
    if (node->op == OP_FOR || node->op == OP_WHILE) {
        track_loop(tracker, node, control);
        return SAME_IN_GROUP;
    }
    Control returned = tracker->returned;
    Control inner = control;
    Agreement operands = SAME_IN_GROUP;
    Agreement last = SAME_IN_GROUP;
    for (size_t i = 0; i < node->count; i++) {
        last = track(tracker, node->args[i], inner);
        operands = worse(operands, last);
        if (decides_what_follows(node, i))
            inner = under(inner, (Control){last, node->args[i]});
        /* Some of a work-group may have no place in the part. */
        if (node->op == OP_PART && node->choice != MAPPING_GROUPS)
            inner = under(inner, (Control){DIFFERS, node});
        if (node->op == OP_LET_IN && i == 0)
            raise_var(tracker, node->var, last);
    }
    if (node->op == OP_PART)
        tracker->returned = returned;
    track_effect(tracker, node, operands, control);
    if (!op_is_collective(node->op))
        return worse(operands, own_agreement(tracker, node));
    require(tracker, node, control, SAME_IN_SUBGROUP);
    return worse(SAME_IN_SUBGROUP, node->op == OP_SUBGROUP_SHUFFLE ? last : SAME_IN_GROUP);
}

void check_convergence(const Function *kernel, Diagnostics *diagnostics)
{
    Tracker tracker = {
        .diagnostics = diagnostics, .summaries = &(Map){0}, .function = kernel, .reports = true};
    track_function(&tracker, (Control){SAME_IN_GROUP, kernel->body});
}
