/* Cuts a loop in two. What the first part declares and the second uses is computed again, or gets
 * an element for each iteration. */
#include "transform/schedule/nest.h"

typedef struct Fission {
    Scheduler *scheduler;
    Module *ir;
    Site site;
    NodeList allocs;
    Map workspaces; /* of the `var`s and buffers that become one */
    Map used;       /* by the second part */
    NodeList first;
    NodeList again; /* the `let`s that start the second part */
} Fission;

static const Workspace *add_workspace(Fission *fission, const Node *declaration)
{
    Scheduler *scheduler = fission->scheduler;
    const Node *loop = fission->site.node;
    const Var *var = declaration->var;
    bool is_buffer = declaration->op == OP_ALLOC;
    const char *name = is_buffer ? var->name : var_renamed(scheduler, var, "tile")->name;
    Workspace *workspace = ARENA_NEW(fission->ir->arena, Workspace, 1);
    fission->ir->span = declaration->span;
    if (!make_workspace(scheduler, fission->site.facts, loop,
                        &(NodeList){(const Node **)loop->args, 1, 1}, var, name,
                        is_buffer ? declaration : NULL, workspace))
        return NULL;
    ir_emit(fission->ir, &fission->allocs, workspace->alloc);
    return workspace;
}

static const Node *use_workspaces(void *context, const Node *node)
{
    Fission *fission = context;
    Module *ir = fission->ir;
    bool is_access = node_is_access(node) || node->op == OP_FREE;
    bool is_scalar = node->op == OP_VAR || node->op == OP_ASSIGN || node->op == OP_LET;
    const Var *var = is_access                           ? node->args[0]->var
                     : is_scalar || node->op == OP_ALLOC ? node->var
                                                         : NULL;
    const Workspace *workspace = var ? map_get(&fission->workspaces, var) : NULL;
    if (!workspace)
        return node;
    if (node->op == OP_ALLOC || node->op == OP_FREE)
        return node->op == OP_FREE ? ir_nothing(ir)
                                   : unproved_alloc_checks(fission->site.facts, node);
    const Node *subscripts[MAX_RANK] = {workspace->subscripts[0]};
    for (unsigned d = 0; d < var->rank; d++)
        subscripts[1 + d] = node->args[1 + d];
    return type_is_void(node->type)
               ? ir_store(ir, workspace->alloc->var, subscripts, node_last(node))
               : ir_load(ir, workspace->alloc->var, subscripts);
}

/* A use of the whole buffer, or one that a subscript more would not carry over to. */
static bool uses_whole(const void *buffer, const Node *node)
{
    return node_takes(node, buffer) && !node_is_access(node) && node->op != OP_FREE;
}

/* Arranges for the second part to have what the statement declares. */
static bool carry_over(Fission *fission, const Node *statement, const Changes *changes)
{
    Module *ir = fission->ir;
    const Var *var = statement->var;
    if (is_repeatable_let(changes, statement)) {
        ir_emit(ir, &fission->again, statement);
        return true;
    }
    const Node *whole = node_find(fission->site.node, uses_whole, var);
    if (whole || (statement->op == OP_ALLOC && statement->choice == SPACE_SHARED))
        return refuse_step_for(
            fission->scheduler, whole ? whole : statement,
            "'%s' is used as a whole, so it cannot get a part for each iteration", var->name);
    const Workspace *workspace = add_workspace(fission, statement);
    if (!workspace)
        return false;
    if (var->role != ROLE_VALUE) {
        map_put(ir->arena, &fission->workspaces, var, workspace);
        return true;
    }
    const Var *buffer = workspace->alloc->var;
    ir_emit(ir, &fission->first, ir_store(ir, buffer, workspace->subscripts, ir_ref(ir, var)));
    ir_emit(ir, &fission->again, ir_let(ir, var, ir_load(ir, buffer, workspace->subscripts)));
    return true;
}

static bool mark_used(void *context, const Node *node)
{
    Fission *fission = context;
    if (node_refers(node))
        map_put(fission->ir->arena, &fission->used, node->var, node);
    return true;
}

/* The lets are declared in the first part too, so here they need variables of their own. */
static const Node *second_part(Fission *fission, const Node *rest)
{
    Module *ir = fission->ir;
    NodeList body = {0};
    Map values = {0};
    VEC_EACH(let, &fission->again)
        ir_emit(ir, &body, ir_clone(ir, *let, &values));
    ir_emit(ir, &body, ir_replace(ir, rest, &values));
    return ir_block_of(ir, &body);
}

static const Node *renamed_part(Fission *fission, const Node *loop, const char *suffix)
{
    const Var *var = var_renamed(fission->scheduler, loop_var(loop), suffix);
    return ir_loop_with(fission->ir, loop_with_var(fission->ir, loop, var), "block", NULL);
}

static bool cut_loop(Scheduler *scheduler, const Var *var, size_t cut, bool keeps_first)
{
    Module *ir = scheduler->ir;
    Fission fission = {scheduler, ir, site_of(scheduler, var), .allocs = {0}};
    const Node *loop = fission.site.node;
    const Node *body = loop->args[1];
    if (!require_movable(scheduler, loop) ||
        !require_order_kept(scheduler, &fission.site, (Reversal){.cut = cut}))
        return false;
    const Node *rest = ir_block(ir, body->count - cut, body->args + cut);
    Changes changes = collect_changes(ir->arena, loop);
    walk(rest, mark_used, &fission);
    for (size_t i = cut; i-- > 0;)
        if (is_repeatable_let(&changes, body->args[i]) &&
            map_get(&fission.used, body->args[i]->var))
            walk(body->args[i], mark_used, &fission);
    for (size_t i = 0; i < cut; i++) {
        const Node *statement = body->args[i];
        ir_emit(ir, &fission.first, statement);
        if (node_declares(statement) && map_get(&fission.used, statement->var) &&
            !carry_over(&fission, statement, &changes))
            return false;
    }
    const Node *parts[] = {ir_block_of(ir, &fission.first), second_part(&fission, rest)};
    scheduler->has_parted_guards |= find_guard(parts[0]) != NULL;
    for (size_t i = 0; i < 2; i++)
        parts[i] = ir_with_arg(ir, loop, 1, rewrite_upward(ir, parts[i], use_workspaces, &fission));
    parts[keeps_first] =
        renamed_part(&fission, parts[keeps_first], keeps_first ? "after" : "before");
    replace_site(scheduler, &fission.site,
                 ir_block(ir, NODES(ir_block_of(ir, &fission.allocs), parts[0], parts[1])));
    return true;
}

bool isolate_statement(Scheduler *scheduler, const Var *outer, const Var *inner)
{
    Site site = site_of(scheduler, inner);
    size_t depth = require_around(scheduler, &site, outer);
    if (depth == SIZE_MAX)
        return false;
    const Node *body = site.around.items[depth + 1];
    size_t position = site.positions.items[depth + 1];
    Changes changes = collect_changes(scheduler->ir->arena, site.around.items[depth]);
    size_t lets = 0;
    while (lets < position && is_repeatable_let(&changes, body->args[lets]))
        lets++;
    if (lets < position) {
        if (!cut_loop(scheduler, outer, position, false))
            return false;
        /* That leaves `let`s in front, which a further cut would only make again. */
        site = site_of(scheduler, inner);
        depth = require_around(scheduler, &site, outer);
        body = site.around.items[depth + 1];
        position = site.positions.items[depth + 1];
    }
    return position + 1 == body->count || cut_loop(scheduler, outer, position + 1, true);
}

static bool apply_fission(Scheduler *scheduler, Request *request)
{
    const Var *var = request->operands[0].var;
    const Operand *where = &request->operands[1];
    if (!where->var) {
        size_t count = site_of(scheduler, var).node->args[1]->count;
        if ((size_t)where->number >= count)
            return refuse_step(scheduler, "the body of the loop over '%s' has only %zu statement%s",
                               var->name, count, count == 1 ? "" : "s");
        return cut_loop(scheduler, var, (size_t)where->number, true);
    }
    Site site = site_of(scheduler, where->var);
    size_t depth = require_around(scheduler, &site, var);
    for (size_t i = site.around.count; depth != SIZE_MAX && i-- > depth;)
        if (site.around.items[i]->op == OP_FOR &&
            !isolate_statement(scheduler, loop_var(site.around.items[i]), where->var))
            return false;
    return depth != SIZE_MAX;
}

const Primitive primitive_fission = {"fission", "lx", "fission(loop, inner loop or statements)", 0,
                                     apply_fission};
