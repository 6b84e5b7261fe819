#include "frontend/parser.h"

#include "support/suggest.h"

static const Syntax *parse_attribute(Parser *parser)
{
    Syntax *attribute = syntax_new(parser, SYNTAX_ATTRIBUTE, parser_name(parser, "an attribute"));
    parser_expect(parser, "=");
    syntax_add(parser, attribute, parse_expression(parser));
    return attribute;
}

static const Syntax *parse_for(Parser *parser)
{
    Syntax *loop = syntax_new(parser, SYNTAX_FOR, parser->token);
    loop->choice = parser_accept(parser, "parallel")    ? LOOP_PARALLEL
                   : parser_accept(parser, "vectorize") ? LOOP_VECTORIZE
                   : parser_accept(parser, "unroll")    ? LOOP_UNROLL
                                                        : LOOP_PLAIN;
    parser_expect(parser, "for");
    unsigned nesting = parser->nesting;
    syntax_add(parser, loop, parse_ranges(parser));
    syntax_add(parser, loop,
               parser_accept(parser, "with") ? parse_list(parser, NULL, "(", ")", parse_attribute)
                                             : NULL);
    syntax_add(parser, loop, parse_block(parser));
    parser->nesting = nesting;
    return loop;
}

static const Syntax *parse_conditional(Parser *parser, SyntaxKind kind)
{
    Syntax *statement = syntax_new(parser, kind, parser_take(parser));
    syntax_add(parser, statement, parse_expression(parser));
    if (parser_at(parser, "="))
        parser_error(parser, parser->token.span, "'=' assigns; compare with '=='");
    syntax_add(parser, statement, parse_block(parser));
    if (kind == SYNTAX_WHILE || !parser_accept(parser, "else")) {
        syntax_add(parser, statement, NULL);
    } else if (parser_at(parser, "if")) {
        Syntax *otherwise = syntax_new(parser, SYNTAX_LIST, parser->token);
        parser_descend(parser);
        syntax_add(parser, otherwise, parse_conditional(parser, SYNTAX_IF));
        parser->nesting--;
        syntax_add(parser, statement, otherwise);
    } else {
        syntax_add(parser, statement, parse_block(parser));
    }
    return statement;
}

static const Syntax *parse_alloc(Parser *parser)
{
    Syntax *alloc = syntax_new(parser, SYNTAX_ALLOC, parser_name(parser, "a name"));
    parser_expect(parser, ":");
    syntax_add(parser, alloc, parse_type(parser));
    syntax_add(parser, alloc, parse_list(parser, NULL, "[", "]", parse_expression));
    syntax_add(parser, alloc,
               parser_accept(parser, "in")
                   ? syntax_new(parser, SYNTAX_NAME, parser_name(parser, "a kind of memory"))
                   : NULL);
    return alloc;
}

static const Syntax *parse_assert(Parser *parser)
{
    Syntax *statement = syntax_new(parser, SYNTAX_ASSERT, parser_take(parser));
    syntax_add(parser, statement, parse_expression(parser));
    if (!parser_accept(parser, ",") || !parser_at_kind(parser, TOKEN_STRING))
        parser_expected(parser, "a comma and a message in quotes");
    do
        syntax_add(parser, statement, parse_expression(parser));
    while (parser_accept(parser, ",") && !parser_at(parser, ";"));
    return statement;
}

static const Syntax *parse_jump(Parser *parser, Op op)
{
    Syntax *jump = syntax_new(parser, SYNTAX_JUMP, parser_take(parser));
    jump->choice = op;
    if (op == OP_RETURN && !parser_at(parser, ";") && !parser_at(parser, "}"))
        syntax_add(parser, jump, parse_expression(parser));
    return jump;
}

/* Reports the current word if it is close to one of `words`. */
static void suggest_word(Parser *parser, const char *what, size_t count, const char *const *words)
{
    Suggestion suggestion = {.wrong = parser->token.text};
    for (size_t i = 0; i < count && parser_at_kind(parser, TOKEN_NAME); i++)
        suggestion_offer(&suggestion, words[i]);
    if (suggestion.best)
        parser_error(parser, parser->token.span, "expected %s, not '%s'%s", what,
                     parser->token.text,
                     suggestion_text(parser->lexer.diagnostics->arena, &suggestion));
    parser_expected(parser, what);
}

static const Syntax *parse_assignment_or_call(Parser *parser)
{
    static const char *const starts[] = {
        "let",       "var",     "alloc",  "free",    "for",      "while",  "if",     "parallel",
        "vectorize", "unroll",  "assert", "break",   "continue", "return", "launch", "barrier",
        "block",     "spatial", "reduce", "ordered", "reads",    "writes", "init"};
    bool has_symbol_next = parser->next.kind == TOKEN_SYMBOL && !token_is(parser->next, ";");
    if (!has_symbol_next ||
        !(parser_at_kind(parser, TOKEN_NAME) || parser_at_kind(parser, TOKEN_FUNCTION)))
        suggest_word(parser, "a statement", COUNT_OF(starts), starts);
    const Syntax *target = parse_expression(parser);
    if (target->kind == SYNTAX_CALL || target->kind == SYNTAX_APPLY)
        return target;
    Syntax *statement = syntax_new(parser, SYNTAX_ASSIGN, (Token){.span = target->span});
    statement->choice = parser_accept(parser, "+=")   ? OP_ADD
                        : parser_accept(parser, "-=") ? OP_SUB
                        : parser_accept(parser, "*=") ? OP_MUL
                                                      : OP_ASSIGN;
    if (target->kind == SYNTAX_SLICE)
        parser_error(parser, target->span,
                     "an element has one list of subscripts, as in 'A[i, j]'");
    else if (target->kind != SYNTAX_NAME && target->kind != SYNTAX_ELEMENT)
        parser_error(parser, target->span, "expected '=', '+=', '-=' or '*='");
    if (statement->choice == OP_ASSIGN && !parser_accept(parser, "="))
        parser_expected(parser, "'=', '+=', '-=' or '*='");
    syntax_add(parser, statement, target);
    syntax_add(parser, statement, parse_expression(parser));
    return statement;
}

static const Syntax *parse_grid(Parser *parser)
{
    static const char *const clauses[] = {"global", "local", "offset"};
    Syntax *grid = syntax_new(parser, SYNTAX_GRID, parser->token);
    if (!parser_at(parser, "global"))
        suggest_word(parser, "'global' and the launch's sizes", 1, clauses);
    for (size_t i = 0; i < COUNT_OF(clauses); i++)
        syntax_add(parser, grid,
                   parser_accept(parser, clauses[i])
                       ? parse_list(parser, NULL, "(", ")", parse_expression)
                       : NULL);
    return syntax_finish(parser, grid);
}

static const Syntax *parse_launch(Parser *parser)
{
    Syntax *launch = syntax_new(parser, SYNTAX_LAUNCH, parser_take(parser));
    if (!parser_at_kind(parser, TOKEN_FUNCTION))
        parser_expected(parser, "a kernel's name, which starts with '@'");
    Syntax *call =
        syntax_new(parser, SYNTAX_CALL, parser->lost ? parser->token : parser_take(parser));
    syntax_add(parser, call, parse_list(parser, NULL, "(", ")", parse_expression));
    syntax_add(parser, call, NULL);
    syntax_add(parser, launch, call);
    syntax_add(parser, launch, parse_grid(parser));
    return launch;
}

static const Syntax *parse_part(Parser *parser)
{
    Syntax *part = syntax_new(parser, SYNTAX_PART, parser_take(parser));
    syntax_add(parser, part, parse_grid(parser));
    parser_expect(parser, "in");
    part->choice = parser_accept(parser, "groups") ? MAPPING_GROUPS
                   : parser_accept(parser, "ids")  ? MAPPING_IDS
                                                   : MAPPING_ITEMS;
    if (part->choice == MAPPING_ITEMS && !parser_accept(parser, "items"))
        parser_expected(parser, "'items', 'ids' or 'groups'");
    parser_expect(parser, "of");
    syntax_add(parser, part, parse_grid(parser));
    syntax_add(parser, part, parse_block(parser));
    return part;
}

static const Syntax *parse_simple_statement(Parser *parser)
{
    if (parser_at(parser, "let") || parser_at(parser, "var")) {
        Syntax *let = parse_binding(parser);
        syntax_add(parser, let, NULL);
        return let;
    }
    if (parser_at(parser, "const") && parser->next.kind == TOKEN_NAME)
        parser_error(parser, parser->token.span, "a 'const' stands outside functions; use 'let'");
    if (parser_accept(parser, "alloc"))
        return parse_alloc(parser);
    if (parser->next.kind == TOKEN_NAME && parser_accept(parser, "free"))
        return syntax_new(parser, SYNTAX_FREE, parser_take(parser));
    if (parser_at(parser, "assert"))
        return parse_assert(parser);
    if (parser_at(parser, "launch"))
        return parse_launch(parser);
    for (Op op = OP_BARRIER; op <= OP_RETURN; op++)
        if (parser_at(parser, op_info(op).spelling))
            return parse_jump(parser, op);
    return parse_assignment_or_call(parser);
}

static const Syntax *parse_statement(Parser *parser)
{
    if (parser_at(parser, "for") || parser_at(parser, "parallel") ||
        parser_at(parser, "vectorize") || parser_at(parser, "unroll"))
        return parse_for(parser);
    if (parser_at(parser, "if") || parser_at(parser, "while"))
        return parse_conditional(parser, parser_at(parser, "if") ? SYNTAX_IF : SYNTAX_WHILE);
    if (parser_at(parser, "part") && token_is(parser->next, "global"))
        return parse_part(parser);
    const Syntax *statement = parse_named_block(parser);
    if (statement)
        return statement;
    statement = parse_simple_statement(parser);
    parser_expect(parser, ";");
    return statement;
}

static bool at_function(const Parser *parser)
{
    return ((token_is(parser->token, "func") || token_is(parser->token, "kernel")) &&
            parser->next.kind == TOKEN_FUNCTION) ||
           at_script(parser) ||
           (token_is(parser->token, "esimd") &&
            (token_is(parser->next, "func") || token_is(parser->next, "kernel"))) ||
           (token_is(parser->token, "extern") &&
            (token_is(parser->next, "func") || token_is(parser->next, "pure")));
}

static bool at_block_end(const Parser *parser)
{
    return parser->token.kind == TOKEN_END || token_is(parser->token, "}") || at_function(parser);
}

/* Skips what is left of a statement that had an error. */
static void recover_statement(Parser *parser)
{
    size_t open_braces = 0;
    while (parser->token.kind != TOKEN_END && !at_function(parser)) {
        if (open_braces == 0 && token_is(parser->token, "}")) {
            parser->lost = false;
            return;
        }
        Token token = parser_take(parser);
        open_braces += token_is(token, "{");
        open_braces -= token_is(token, "}");
        if (open_braces == 0 && (token_is(token, ";") || token_is(token, "}")) &&
            !token_is(parser->token, "else")) {
            parser->lost = false;
            return;
        }
    }
}

const Syntax *parse_block(Parser *parser)
{
    Token opening = parser->token;
    Syntax *block = syntax_new(parser, SYNTAX_LIST, opening);
    parser_expect(parser, "{");
    parser_descend(parser);
    while (!parser->lost && !at_block_end(parser)) {
        syntax_add(parser, block, parse_statement(parser));
        if (parser->lost)
            recover_statement(parser);
    }
    parser->nesting--;
    block->span = parser->token.span;
    parser_close(parser, opening, "}");
    return block;
}

static const Syntax *parse_param(Parser *parser)
{
    Syntax *param = syntax_new(parser, SYNTAX_PARAM, parser_name(parser, "a parameter"));
    parser_expect(parser, ":");
    Span direction = parser->token.span;
    param->choice = parser_accept(parser, "out")     ? ROLE_OUT
                    : parser_accept(parser, "inout") ? ROLE_INOUT
                                                     : ROLE_IN;
    syntax_add(parser, param, parse_type(parser));
    if (parser_at(parser, "[")) {
        syntax_add(parser, param, parse_list(parser, NULL, "[", "]", parse_expression));
        syntax_add(parser, param,
                   parser_accept(parser, "strides")
                       ? parse_list(parser, NULL, "[", "]", parse_expression)
                       : NULL);
        return param;
    }
    if (param->choice != ROLE_IN)
        parser_error(parser, direction, "only a buffer can be written; '[]' makes one of rank 0");
    param->choice = ROLE_VALUE;
    syntax_add(parser, param, NULL);
    syntax_add(parser, param, NULL);
    return param;
}

static const Syntax *parse_function(Parser *parser)
{
    static const char *const starts[] = {"func",     "kernel", "extern", "esimd",
                                         "schedule", "const",  "include"};
    const Syntax *esimd =
        parser_at(parser, "esimd") ? syntax_new(parser, SYNTAX_NAME, parser_take(parser)) : NULL;
    bool is_extern = !esimd && parser_accept(parser, "extern");
    const Syntax *quality = is_extern && parser_at(parser, "pure")
                                ? syntax_new(parser, SYNTAX_NAME, parser_take(parser))
                                : NULL;
    bool is_kernel = !is_extern && parser_accept(parser, "kernel");
    if (!is_kernel && !parser_accept(parser, "func"))
        suggest_word(parser,
                     is_extern ? "'func'"
                     : esimd   ? "'func' or 'kernel'"
                               : "'func', 'kernel' or 'extern'",
                     COUNT_OF(starts), starts);
    if (!parser_at_kind(parser, TOKEN_FUNCTION))
        parser_expected(parser, "a name that starts with '@'");
    Syntax *function = syntax_new(parser, SYNTAX_FUNCTION, parser_take(parser));
    function->choice = is_extern ? FUNCTION_EXTERN : is_kernel ? FUNCTION_KERNEL : FUNCTION_HOST;
    syntax_add(parser, function, parse_list(parser, NULL, "(", ")", parse_param));
    if (is_kernel && parser_at(parser, "->"))
        parser_error(parser, parser->token.span, "a kernel has no result; it writes to buffers");
    syntax_add(parser, function, parser_accept(parser, "->") ? parse_type(parser) : NULL);
    if (is_kernel && parser_accept(parser, "subgroup")) {
        parser_expect(parser, "(");
        quality = parse_expression(parser);
        parser_expect(parser, ")");
    }
    if (is_extern)
        parser_expect(parser, ";");
    syntax_add(parser, function, is_extern ? NULL : parse_block(parser));
    syntax_add(parser, function, quality);
    syntax_add(parser, function, esimd);
    return function;
}

static const Syntax *parse_constant(Parser *parser)
{
    Syntax *constant = parse_binding(parser);
    constant->kind = SYNTAX_CONSTANT;
    parser_expect(parser, ";");
    return constant;
}

static const Syntax *parse_include(Parser *parser)
{
    if (!parser_at_kind(parser, TOKEN_STRING))
        parser_expected(parser, "a file's name in quotes");
    const Syntax *include = syntax_new(parser, SYNTAX_INCLUDE, parser_take(parser));
    parser_expect(parser, ";");
    return include;
}

const Syntax *syntax_parse(const Source *source, WrittenScripts *scripts, Diagnostics *diagnostics)
{
    Parser started = parser_start(source, diagnostics);
    Parser *parser = &started;
    Syntax *items = syntax_new(parser, SYNTAX_LIST, parser->token);
    while (parser->token.kind != TOKEN_END) {
        if (at_script(parser))
            parse_script(parser, scripts);
        else if (parser_at(parser, "const"))
            syntax_add(parser, items, parse_constant(parser));
        else if (parser_accept(parser, "include"))
            syntax_add(parser, items, parse_include(parser));
        else
            syntax_add(parser, items, parse_function(parser));
        while (parser->lost && parser->token.kind != TOKEN_END && !at_function(parser))
            parser_take(parser);
        parser->lost = false;
    }
    return items;
}
