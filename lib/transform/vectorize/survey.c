/* Finds which values differ between lanes, what cannot be widened, and what widening would gain. */
#include "transform/vectorize/vectorize.h"

/* Rough costs, in instructions a lane. */
enum {
    COST_LONG_OPERATION = 12,
    COST_CHAINED_ADD = 4, /* a scalar float sum waits for the addition before */
    COST_SHUFFLED = 1,
    COST_FAST_GATHER = 2,
    COST_STRIDED = 4,
    COST_GATHER = 12,
    LIVE_IN_FORMULA = 3
};

typedef struct Surveyor {
    Facts *facts;
    const Target *target;
    const Node *loop;
    Survey survey;
    bool diverges;          /* the current place may be reached by only some lanes */
    const Node *inner_loop; /* the innermost one around the current place, or NULL */
} Surveyor;

static void refuse(Surveyor *surveyor, const Node *place, const char *reason)
{
    if (!surveyor->survey.refusal.reason)
        surveyor->survey.refusal = (Refusal){.reason = reason, .place = place};
}

static void set_varying(Surveyor *surveyor, const Var *var)
{
    map_put(surveyor->facts->ir->arena, &surveyor->survey.varying, var, var);
}

static bool varies(const Surveyor *surveyor, const Node *node)
{
    return node_uses_any(node, &surveyor->survey.varying) || node->op == OP_CALL;
}

/* How far apart in its dimension neighbouring lanes are: a constant, or unknown, or irregular. */
static unsigned scatter_cost(Surveyor *surveyor, const Node *access)
{
    const Var *buffer = access->args[0]->var;
    const Node *range = surveyor->loop->args[0];
    bool gathers_fast = surveyor->target->has_fast_gather && access->op == OP_LOAD;
    unsigned cost = 0;
    for (unsigned d = 0; d < buffer->rank; d++) {
        if (!varies(surveyor, access->args[d + 1]))
            continue;
        Poly subscript = facts_poly(surveyor->facts, access->args[d + 1]);
        Poly slope;
        Poly rest;
        poly_split(&subscript, ir_ref(surveyor->facts->ir, range->var), &slope, &rest);
        Poly step = facts_poly(surveyor->facts, range->args[2]);
        slope = poly_mul(&slope, &step);
        if (!rest.valid || poly_uses_any(&rest, &surveyor->survey.varying) ||
            poly_uses_any(&slope, &surveyor->survey.varying))
            return gathers_fast ? COST_FAST_GATHER : COST_GATHER;
        int64_t stride;
        if (d + 1 < buffer->rank || !poly_is_constant(&slope, &stride) ||
            stride > SHUFFLED_STRIDE || stride < -1)
            cost = gathers_fast ? COST_FAST_GATHER : COST_STRIDED;
        else if (cost == 0 && stride != 1)
            cost = access->op == OP_LOAD || stride == -1 ? COST_SHUFFLED : COST_STRIDED;
    }
    return cost;
}

/* Whether the inner loop takes the access from one element to the next. */
static bool walks_row(const Surveyor *surveyor, const Node *access)
{
    const Node *loop = surveyor->inner_loop;
    unsigned rank = access->args[0]->var->rank;
    if (!loop || loop->op != OP_FOR || !node_is(loop->args[0]->args[2], 1))
        return false;
    Poly subscript = facts_poly(surveyor->facts, access->args[rank]);
    Poly slope = poly_coefficient(&subscript, ir_ref(surveyor->facts->ir, loop->args[0]->var));
    return poly_is(&slope, 1);
}

static void survey_access(Surveyor *surveyor, const Node *access)
{
    Survey *survey = &surveyor->survey;
    const Var *buffer = access->args[0]->var;
    unsigned bytes = kind_bytes(buffer->type.kind);
    if (bytes < survey->narrowest_bytes)
        survey->narrowest_bytes = bytes;
    if (bytes > survey->widest_bytes)
        survey->widest_bytes = bytes;
    unsigned cost = scatter_cost(surveyor, access);
    if (cost > COST_SHUFFLED && walks_row(surveyor, access))
        survey->row = access;
    /* Beside a loop, what is done just once hardly counts. */
    if (surveyor->inner_loop || !node_has(surveyor->loop->args[1], EFFECT_LOOPS))
        survey->scattered += cost;
    survey->work += cost == 0;
    if (buffer->rank == 0 && !map_get(&survey->varying, buffer))
        refuse(surveyor, access, "every lane would store to this one element");
}

static void survey_call(Surveyor *surveyor, const Node *call)
{
    Arena *arena = surveyor->facts->ir->arena;
    const Node *earlier = surveyor->survey.call;
    bool is_unknown = find_unknown_effect(arena, call);
    EACH_OPERAND(argument, call) {
        bool is_buffer = (*argument)->op == OP_BUFFER;
        if ((is_buffer && var_is_writable((*argument)->var)) ||
            (*argument)->type.kind == KIND_HANDLE)
            refuse(surveyor, call, "this call may reach memory that the loop uses");
    }
    if (is_unknown && (surveyor->inner_loop || (earlier && find_unknown_effect(arena, earlier))))
        refuse(surveyor, call, "this call may have effects, and would be made in another order");
    if (!earlier || is_unknown)
        surveyor->survey.call = call;
}

static void survey_value(Surveyor *surveyor, const Node *node)
{
    Survey *survey = &surveyor->survey;
    if (node->type.kind == KIND_HANDLE)
        refuse(surveyor, node, "there are no vectors of handles");
    if (node->type.kind != KIND_INDEX && kind_bytes(node->type.kind) > survey->widest_bytes)
        survey->widest_bytes = kind_bytes(node->type.kind);
    bool is_expanded = op_is_transcendental(node->op) && surveyor->target->fp != FP_STRICT;
    survey->chained +=
        is_expanded && node->op != OP_POW ? COST_LONG_OPERATION - LIVE_IN_FORMULA : 0;
    if (op_is_transcendental(node->op))
        survey->work += is_expanded ? COST_LONG_OPERATION : 0;
    else if (node->op == OP_SQRT || (node->op == OP_DIV && kind_is(node->type.kind, CLASS_FLOAT)))
        survey->work += COST_CHAINED_ADD;
    else if (op_is_scalar(node->op) && node->type.kind != KIND_INDEX)
        survey->work++;
}

static void survey_statement(Surveyor *surveyor, const Node *node)
{
    switch (node->op) {
    case OP_LET:
        if (node->var->role == ROLE_MUTABLE || varies(surveyor, node->args[0])) {
            set_varying(surveyor, node->var);
            survey_value(surveyor, ir_ref(surveyor->facts->ir, node->var));
        }
        break;
    case OP_ALLOC:
        if (varies(surveyor, node) || node->var->rank == MAX_RANK)
            refuse(surveyor, node, "this buffer cannot have one shape for all lanes");
        set_varying(surveyor, node->var);
        break;
    case OP_FOR:
        if (varies(surveyor, node->args[0]))
            set_varying(surveyor, node->args[0]->var);
        break;
    case OP_IF:
        /* Most likely one lane alone runs the loop. */
        if (node->args[0]->op == OP_EQ && node_has(node->args[1], EFFECT_LOOPS) &&
            varies(surveyor, node->args[0]))
            surveyor->survey.row = node;
        break;
    case OP_ASSERT:
        for (size_t i = 2; i < node->count; i++)
            if (varies(surveyor, node->args[i]))
                refuse(surveyor, node, "this message differs between lanes");
        break;
    case OP_BREAK:
    case OP_CONTINUE:
        if (surveyor->diverges)
            refuse(surveyor, node, "only some lanes may take this jump");
        break;
    default:
        break;
    }
}

static const Node *survey_node(void *context, const Node *node)
{
    Surveyor *surveyor = context;
    unsigned own_effects = op_info(node->op).effects;
    if (type_is_vector(node->type))
        refuse(surveyor, node, "this is a vector already");
    else if (node->op == OP_CALL)
        survey_call(surveyor, node);
    else if ((own_effects & EFFECT_OPAQUE) || node->op == OP_FLAT_LOAD ||
             node->op == OP_FLAT_STORE || (node->op == OP_IS_ALIGNED && varies(surveyor, node)) ||
             (op_asks_dimension(node->op) && node->args[0]->op != OP_CONST))
        refuse(surveyor, node, "there is no vector form of this");
    if (surveyor->survey.refusal.reason)
        return node;

    survey_statement(surveyor, node);
    bool diverged = surveyor->diverges;
    bool repeats = node_is_loop(node);
    if (repeats || node->op == OP_IF)
        surveyor->diverges = (diverged && !repeats) || varies(surveyor, node->args[0]);
    const Node *outer = surveyor->inner_loop;
    surveyor->inner_loop = repeats ? node : outer;
    rewrite_with_facts(surveyor->facts, node, survey_node, surveyor);
    surveyor->inner_loop = outer;
    surveyor->diverges = diverged;

    if (node_is_access(node) && varies(surveyor, node))
        survey_access(surveyor, node);
    else if (!type_is_void(node->type) && node->op != OP_BUFFER && varies(surveyor, node))
        survey_value(surveyor, node);
    return node;
}

Survey survey_loop(Facts *facts, const Target *target, const Node *loop, const Carried *carried)
{
    Surveyor surveyor = {.facts = facts, .target = target, .loop = loop};
    surveyor.survey.narrowest_bytes = 8;
    set_varying(&surveyor, loop->args[0]->var);
    VEC_EACH(reduction, &carried->reductions) {
        set_varying(&surveyor, reduction->var);
        if (kind_is(reduction->var->type.kind, CLASS_FLOAT))
            surveyor.survey.work += COST_CHAINED_ADD;
    }
    FactsMark mark = facts_mark(facts);
    facts_learn(facts, loop->args[0]);
    survey_node(&surveyor, loop->args[1]);
    facts_forget(facts, mark);
    if (surveyor.survey.widest_bytes == 0)
        surveyor.survey.widest_bytes = 8;
    surveyor.survey.folding = find_folding(facts->ir->arena, target, loop, carried);
    return surveyor.survey;
}
