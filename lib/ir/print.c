/* Prints statements, functions and modules. */
#include "ir/printer.h"

#include "ir/block.h"
#include "ir/grid.h"

static bool reads_target(const Node *statement, const Node *read)
{
    if (statement->op == OP_ASSIGN)
        return read->op == OP_VAR && read->var == statement->var;
    if (read->op != OP_LOAD || read->count + 1 != statement->count ||
        node_has(read, EFFECTS_CALL | EFFECT_NESTS))
        return false;
    for (size_t i = 0; i < read->count; i++)
        if (!node_equal(read->args[i], statement->args[i]))
            return false;
    return true;
}

static void print_assignment(Printer *printer, const Node *statement)
{
    const Node *value = node_last(statement);
    if (statement->op == OP_ASSIGN)
        put_var(printer, statement->var);
    else
        print_element(printer, statement);
    bool updates = (value->op == OP_ADD || value->op == OP_SUB || value->op == OP_MUL) &&
                   reads_target(statement, value->args[0]);
    text_printf(printer->out, " %s= ", updates ? op_info(value->op).spelling : "");
    value = updates ? value->args[1] : value;
    print_operand(printer, value->op == OP_BROADCAST ? value->args[0] : value, 0, CONTEXT_TYPED);
}

static void print_shape(Printer *printer, const Node *declaration)
{
    const Var *var = declaration->var;
    put(printer, type_name(var->type).text);
    if (!var_is_buffer(var))
        return;
    put(printer, "[");
    print_list(printer, declaration, 0, var->rank, CONTEXT_TYPED);
    if (declaration_has_strides(declaration)) {
        put(printer, "] strides [");
        print_list(printer, declaration, var->rank, declaration->count, CONTEXT_TYPED);
    }
    put(printer, "]");
}

static void print_statement(Printer *printer, const Node *node);

static void print_clauses(Printer *printer, const Node *block);

/* It may be a schedule block. */
static void print_block(Printer *printer, const Node *block)
{
    size_t scope = printer->scope.count;
    put(printer, " {\n");
    printer->indent += 2;
    if (block->op == OP_NAMED) {
        print_clauses(printer, block);
        block = node_last(block);
    }
    EACH_OPERAND(statement, block) {
        text_printf(printer->out, "%*s", printer->indent, "");
        print_statement(printer, *statement);
        put(printer, "\n");
    }
    printer->indent -= 2;
    text_printf(printer->out, "%*s}", printer->indent, "");
    printer_leave_scope(printer, scope);
}

static void print_clauses(Printer *printer, const Node *block)
{
    EACH_AXIS(axis, block)
    {
        text_printf(printer->out, "%*s%s %s", printer->indent, "", axis_word((*axis)->choice),
                    printer_declare(printer, (*axis)->var));
        for (size_t i = 0; i < 3; i++) {
            put(printer, i == 0 ? " = " : i == 1 ? " in " : "..");
            print_operand(printer, (*axis)->args[(i + 2) % 3], PRECEDENCE_OR, CONTEXT_TYPED);
        }
        put(printer, ";\n");
    }
    for (RegionKind kind = 0; kind < REGION_KINDS; kind++) {
        if (!block_states(block, kind))
            continue;
        text_printf(printer->out, "%*s%s", printer->indent, "", region_word(kind));
        const char *gap = " ";
        EACH_OPERAND(region, block) {
            if ((*region)->op == OP_REGION && (*region)->choice == kind) {
                put(printer, gap);
                print_region(printer, *region);
                gap = ", ";
            }
        }
        put(printer, ";\n");
    }
    if (block_init(block)->count > 0) {
        text_printf(printer->out, "%*sinit", printer->indent, "");
        print_block(printer, block_init(block));
        put(printer, "\n");
    }
}

static void print_loop(Printer *printer, const Node *loop)
{
    static const char *const kinds[] = {"", "parallel ", "vectorize ", "unroll "};
    size_t scope = printer->scope.count;
    text_printf(printer->out, "%sfor ", kinds[loop->choice]);
    print_range(printer, loop->args[0]);
    for (size_t i = 2; i < loop->count; i++) {
        text_printf(printer->out, "%s%s = ", i == 2 ? " with(" : ", ", loop->args[i]->text);
        print_operand(printer, loop->args[i]->args[0], 0, CONTEXT_DEFAULT);
    }
    put(printer, loop->count > 2 ? ")" : "");
    print_block(printer, loop->args[1]);
    printer_leave_scope(printer, scope);
}

static void print_conditional(Printer *printer, const Node *node)
{
    text_printf(printer->out, "%s ", op_info(node->op).spelling);
    print_operand(printer, node->args[0], 0, CONTEXT_DEFAULT);
    print_block(printer, node->args[1]);
    if (node->op == OP_WHILE || node->args[2]->count == 0)
        return;
    const Node *otherwise = node->args[2];
    if (otherwise->count == 1 && otherwise->args[0]->op == OP_IF) {
        put(printer, " else ");
        print_conditional(printer, otherwise->args[0]);
    } else {
        put(printer, " else");
        print_block(printer, otherwise);
    }
}

static void print_grid(Printer *printer, const Node *grid)
{
    static const char *const clauses[] = {"global", "local", "offset"};
    size_t rank = grid->choice;
    bool shown[] = {true, grid_has_local(grid), false};
    for (unsigned d = 0; d < rank; d++)
        shown[2] |= !node_is(grid_offset(grid, d), 0);
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        if (!shown[i])
            continue;
        text_printf(printer->out, " %s(", clauses[i]);
        print_list(printer, grid, i * rank, (i + 1) * rank, CONTEXT_TYPED);
        put(printer, ")");
    }
}

static void print_statement(Printer *printer, const Node *node)
{
    switch (node->op) {
    case OP_FOR:
        print_loop(printer, node);
        return;
    case OP_IF:
    case OP_WHILE:
        print_conditional(printer, node);
        return;
    case OP_NAMED:
        text_printf(printer->out, "block %s", node->text);
        print_block(printer, node);
        return;
    case OP_PART:
        put(printer, "part");
        print_grid(printer, node->args[0]);
        put(printer, node->choice == MAPPING_GROUPS ? " in groups of"
                     : node->choice == MAPPING_IDS  ? " in ids of"
                                                    : " in items of");
        print_grid(printer, node->args[1]);
        print_block(printer, node->args[2]);
        return;
    case OP_LAUNCH:
        put(printer, "launch ");
        print_call(printer, node);
        print_grid(printer, node_last(node));
        break;
    case OP_LET:
        text_printf(printer->out, "%s %s = ", node->var->role == ROLE_MUTABLE ? "var" : "let",
                    printer_declare(printer, node->var));
        print_operand(printer, node->args[0], 0, CONTEXT_DEFAULT);
        break;
    case OP_ASSIGN:
    case OP_STORE:
        print_assignment(printer, node);
        break;
    case OP_ALLOC:
        text_printf(printer->out, "alloc %s: ", printer_declare(printer, node->var));
        print_shape(printer, node);
        if (node->choice != SPACE_HEAP)
            text_printf(printer->out, " in %s", space_name(node->choice));
        break;
    case OP_EVALUATE:
        print_operand(printer, node->args[0], 0, CONTEXT_DEFAULT);
        break;
    default:
        text_printf(printer->out, "%s%s", op_info(node->op).spelling, node->count ? " " : "");
        print_list(printer, node, 0, node->count, CONTEXT_TYPED);
    }
    put(printer, ";");
}

static void print_function(const Function *function, Text *out)
{
    Printer *printer = &(Printer){.out = out};
    VEC_EACH(param, &function->params)
        printer_declare(printer, (*param)->var);
    VEC_EACH(size, &function->sizes)
        printer_declare(printer, *size);
    static const char *const kinds[] = {"func", "extern func", "kernel"};
    put(printer, function->is_esimd ? "esimd " : "");
    text_printf(out, "%s @%s(", function->is_pure ? "extern pure func" : kinds[function->kind],
                function->name);
    VEC_EACH(param, &function->params) {
        const Var *var = (*param)->var;
        put(printer, param > function->params.items ? ", " : "");
        put_var(printer, var);
        put(printer, var->role == ROLE_OUT     ? ": out "
                     : var->role == ROLE_INOUT ? ": inout "
                                               : ": ");
        print_shape(printer, *param);
    }
    put(printer, ")");
    if (!type_is_void(function->result))
        text_printf(out, " -> %s", type_name(function->result).text);
    if (function->subgroup_size)
        text_printf(out, " subgroup(%u)", function->subgroup_size);
    if (function->body)
        print_block(printer, function->body);
    put(printer, function->body ? "\n" : ";\n");
}

void print_module(const Module *module, Text *out)
{
    VEC_EACH(function, &module->functions) {
        text_add(out, function > module->functions.items ? "\n" : "");
        print_function(*function, out);
        const Script *script = (*function)->script;
        if (script && script->is_given && !script->is_started) {
            text_add(out, "\n");
            print_script((*function)->name, script, out);
        }
    }
}

const char *print_code(Arena *arena, const Node *statement)
{
    Text text = {.arena = arena};
    print_statement(&(Printer){.out = &text}, statement);
    return text_string(&text);
}
