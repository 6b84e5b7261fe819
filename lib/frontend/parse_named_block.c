/* Reads a schedule block and the statements that only it may hold. None of their words is reserved:
 * each is known by what follows it. */
#include "frontend/parser.h"

#include "ir/block.h"

static const Syntax *parse_axis(Parser *parser)
{
    Syntax *axis = syntax_new(parser, SYNTAX_RANGE, parser_name(parser, "an axis"));
    parser_expect(parser, "=");
    syntax_add(parser, axis, parse_expression(parser));
    if (parser_accept(parser, "in")) {
        syntax_add(parser, axis, parse_expression(parser));
        parser_expect(parser, "..");
        syntax_add(parser, axis, parse_expression(parser));
    }
    return axis;
}

static const Syntax *parse_interval(Parser *parser)
{
    Syntax *interval = syntax_new(parser, SYNTAX_LIST, parser->token);
    syntax_add(parser, interval, parse_expression(parser));
    syntax_add(parser, interval, parser_accept(parser, "..") ? parse_expression(parser) : NULL);
    return interval;
}

static const Syntax *parse_region(Parser *parser)
{
    Syntax *region = syntax_new(parser, SYNTAX_NAME, parser_name(parser, "a buffer"));
    if (!parser_at(parser, "["))
        return region;
    region->kind = SYNTAX_ELEMENT;
    return parse_list(parser, region, "[", "]", parse_interval);
}

static const Syntax *parse_clause(Parser *parser, SyntaxKind kind, unsigned choice, ParseItem item)
{
    Syntax *clause = syntax_new(parser, kind, parser_take(parser));
    clause->choice = choice;
    parse_items(parser, clause, ";", item);
    parser_expect(parser, ";");
    return clause;
}

const Syntax *parse_named_block(Parser *parser)
{
    bool has_name_next = parser->next.kind == TOKEN_NAME;
    for (AxisKind kind = 0; kind < AXIS_KINDS; kind++)
        if (has_name_next && parser_at(parser, axis_word(kind)))
            return parse_clause(parser, SYNTAX_AXES, kind, parse_axis);
    for (RegionKind kind = 0; kind < REGION_KINDS; kind++)
        if (parser_at(parser, region_word(kind)) && (has_name_next || token_is(parser->next, ";")))
            return parse_clause(parser, SYNTAX_REGIONS, kind, parse_region);
    bool has_brace_next = token_is(parser->next, "{");
    Syntax *statement;
    if (has_brace_next && parser_at(parser, "init"))
        statement = syntax_new(parser, SYNTAX_INIT, parser_take(parser));
    else if ((has_name_next || has_brace_next) && parser_accept(parser, "block"))
        statement = syntax_new(parser, SYNTAX_NAMED, parser_name(parser, "the block's name"));
    else
        return NULL;
    syntax_add(parser, statement, parse_block(parser));
    return statement;
}
