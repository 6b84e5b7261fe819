/* Reads `schedule @name { ... }`. */
#include "frontend/parser.h"

#include "scalar/literal.h"

bool at_script(const Parser *parser)
{
    return token_is(parser->token, "schedule") && parser->next.kind == TOKEN_FUNCTION;
}

static Span span_since(const Parser *parser, Span start)
{
    return syntax_finish(parser, &(Syntax){.span = start})->span;
}

/* `parallel`, `vectorize` and `unroll` are primitives too. */
static const char *parse_any_name(Parser *parser, const char *what)
{
    return parser_at_kind(parser, TOKEN_RESERVED) ? parser_take(parser).text
                                                  : parser_name(parser, what).text;
}

static int64_t parse_integer(Parser *parser, const char *what)
{
    Scalar value = 0;
    if (parser_at_kind(parser, TOKEN_NUMBER) &&
        literal_parse(KIND_I64, parser->token.text, &value) == LITERAL_OK)
        parser_take(parser);
    else
        parser_expected(parser, what);
    return (int64_t)value;
}

static Word parse_word(Parser *parser)
{
    Word word = {.kind = WORD_NAME, .text = parser->token.text, .span = parser->token.span};
    if (parser_at_kind(parser, TOKEN_STRING)) {
        word.kind = WORD_STRING;
        parser_take(parser);
    } else if (parser_at_kind(parser, TOKEN_NUMBER)) {
        word.kind = WORD_NUMBER;
        word.number = parse_integer(parser, "a whole number");
    } else {
        parse_any_name(parser, "a loop, a buffer, a positive number or a string");
        if (parser_accept(parser, ".")) {
            word.block = word.text;
            word.text = parse_any_name(parser, "a loop");
        }
        bool is_counted = parser_accept(parser, "#");
        word.number = is_counted ? parse_integer(parser, "a count") : 0;
        if (is_counted && word.number < 1)
            parser_error(parser, parser->previous.span, "loops of one name count from 1");
    }
    word.span = span_since(parser, word.span);
    return word;
}

static Step parse_step(Parser *parser)
{
    Arena *arena = parser->lexer.diagnostics->arena;
    /* `try` is not reserved, and may name a result. */
    bool is_tried = token_is(parser->token, "try") &&
                    (parser->next.kind == TOKEN_NAME || parser->next.kind == TOKEN_RESERVED);
    if (is_tried)
        parser_take(parser);
    Step step = {.span = parser->token.span, .is_tried = is_tried};
    if (token_is(parser->next, ",") || token_is(parser->next, "=")) {
        do {
            Token name = parser_name(parser, "a name for a result");
            VEC_PUSH(arena, &step.results,
                     (Word){.kind = WORD_NAME, .text = name.text, .span = name.span});
        } while (parser_accept(parser, ","));
        parser_expect(parser, "=");
    }
    step.primitive = parse_any_name(parser, "a step, such as 'split(i, 8);'");
    Token opening = parser->token;
    parser_expect(parser, "(");
    while (!parser->lost && !parser_at(parser, ")")) {
        VEC_PUSH(arena, &step.operands, parse_word(parser));
        if (!parser_accept(parser, ","))
            break;
    }
    parser_close(parser, opening, ")");
    step.span = span_since(parser, step.span);
    parser_expect(parser, ";");
    return step;
}

void parse_script(Parser *parser, WrittenScripts *scripts)
{
    Arena *arena = parser->lexer.diagnostics->arena;
    Script *script = ARENA_NEW(arena, Script, 1);
    script->is_given = true;
    parser->lexer.in_script = true;
    parser_take(parser);
    Token name = parser_take(parser);
    Token opening = parser->token;
    parser_expect(parser, "{");
    while (!parser->lost && !parser_at(parser, "}") && parser->token.kind != TOKEN_END)
        VEC_PUSH(arena, &script->steps, parse_step(parser));
    parser_close(parser, opening, "}");
    VEC_PUSH(arena, scripts, (WrittenScript){name.text, name.span, script});
    while (parser->lost && parser->token.kind != TOKEN_END && !token_is(parser_take(parser), "}"))
        continue;
    parser->lexer.in_script = false;
}

WrittenScripts syntax_parse_scripts(const Source *source, Diagnostics *diagnostics)
{
    Parser parser = parser_start(source, diagnostics);
    WrittenScripts scripts = {0};
    while (!parser.lost && parser.token.kind != TOKEN_END) {
        if (at_script(&parser))
            parse_script(&parser, &scripts);
        else
            parser_expected(&parser, "'schedule' and a name that starts with '@'");
    }
    return scripts;
}
