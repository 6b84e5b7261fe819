/* Proves that a whole work-group reaches each barrier together, and a whole sub-group each of its
 * operations, by finding how widely each value and each branch may differ. */
#include "ir/device.h"

#include "ir/walk.h"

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

typedef struct Tracker {
    Diagnostics *diagnostics;
    Map *results; /* of the calls already followed, by callee and arguments */
    const struct Tracker *caller;
    const Function *function;
    unsigned depth;
    Map vars;  /* an Agreement for each variable, and for what a buffer holds */
    Map loops; /* the Control that jumps give each loop's body */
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
    tracker->changed |= agreement > *known;
    *known = worse((Agreement)*known, agreement);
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

static bool refuse_recursion(const Tracker *tracker, const Node *call)
{
    const Tracker *active = tracker;
    while (active && active->function != call->callee)
        active = active->caller;
    if (tracker->reports && active)
        diagnose(tracker->diagnostics, SEVERITY_ERROR, call->span,
                 "@%s is recursive, so a kernel cannot call it", call->callee->name);
    else if (tracker->reports && tracker->depth == DEEPEST_CALL)
        diagnose(tracker->diagnostics, SEVERITY_ERROR, call->span,
                 "a kernel's calls nest at most %d deep", DEEPEST_CALL);
    return active || tracker->depth == DEEPEST_CALL;
}

static Agreement track_call(Tracker *tracker, const Node *call, Control control)
{
    Arena *arena = tracker->diagnostics->arena;
    const Function *callee = call->callee;
    Tracker inner = {tracker->diagnostics, tracker->results,           tracker, callee,
                     tracker->depth + 1,   .reports = tracker->reports};
    Text key = {.arena = arena};
    text_printf(&key, "%s %d %d ", callee->name, tracker->reports, control.agreement);
    Agreement arguments = SAME_IN_GROUP;
    Agreement buffers = SAME_IN_GROUP;
    for (size_t i = 0; i < call->count; i++) {
        Agreement argument = track(tracker, call->args[i], control);
        arguments = worse(arguments, argument);
        if (call->args[i]->op == OP_BUFFER)
            buffers = worse(buffers, argument);
        if (i < callee->params.count)
            raise_var(&inner, callee->params.items[i]->var, argument);
        text_printf(&key, "%d", argument);
    }
    if (!callee->body)
        return callee->is_pure ? arguments : DIFFERS;
    const Agreement *known = map_get_name(tracker->results, text_string(&key));
    if (known || refuse_recursion(tracker, call))
        return known ? *known : DIFFERS;
    VEC_EACH(size, &callee->sizes)
        raise_var(&inner, *size, buffers);
    Agreement result = track_function(&inner, control);
    map_put_name(arena, tracker->results, text_string(&key),
                 arena_copy(arena, &result, 1, sizeof result));
    return result;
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
        raise_var(tracker, node->var, operands);
        break;
    case OP_ASSIGN:
        raise_var(tracker, node->var, worse(operands, control.agreement));
        break;
    case OP_ALLOC:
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

static Agreement track(Tracker *tracker, const Node *node, Control control)
{
    control = under(control, tracker->returned);
    if (node->op == OP_CALL)
        return track_call(tracker, node, control);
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
        if ((op_is_conditional(node->op) && i == 0) || node->args[i]->op == OP_RANGE ||
            node->args[i]->op == OP_GRID)
            inner = under(inner, (Control){last, node->args[i]});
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
        .diagnostics = diagnostics, .results = &(Map){0}, .function = kernel, .reports = true};
    track_function(&tracker, (Control){SAME_IN_GROUP, kernel->body});
}
