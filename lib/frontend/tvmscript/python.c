/* Parses Python's expressions and statements. */
#include "frontend/tvmscript/python.h"

#include "frontend/syntax.h"

typedef struct PyParser {
    Diagnostics *diagnostics;
    const PyToken *at;
    unsigned nesting;
} PyParser;

/* The binary operators, from the loosest. */
static const char *const levels[] = {"or",    "and", "< > <= >= == !=", "|", "^", "&",
                                     "<< >>", "+ -", "* / // %",        "**"};

enum {
    LEVEL_COMPARE = 2,
    LEVEL_POWER = 9
};

static const char other_statements[] =
    "class def del except finally from global import nonlocal raise try yield async @";
static const char keywords[] = "and as assert break continue elif else for if in is or pass return "
                               "while with class def del import from";

const Py *py_argument(const Py *call, size_t position, const char *names)
{
    for (size_t i = 1; i < call->parts.count; i++) {
        const Py *argument = py_part(call, i);
        if (argument->kind == PY_KEYWORD ? py_among(argument->text, names) : i - 1 == position)
            return argument->kind == PY_KEYWORD ? py_part(argument, 0) : argument;
    }
    return NULL;
}

static bool accept(PyParser *p, const char *words)
{
    bool found = py_token_in(p->at, words);
    p->at += found;
    return found;
}

static _Noreturn void expected(const PyParser *p, const char *what)
{
    static const char *const names[] = {"the end of the file", "the end of the line",
                                        "an indented line", "the end of the block"};
    if (p->at->kind < PY_TOKEN_NAME)
        py_fail(p->diagnostics, p->at->span, "expected %s, not %s", what, names[p->at->kind]);
    py_fail(p->diagnostics, p->at->span, "expected %s, not '%s'", what, p->at->text);
}

static void expect(PyParser *p, const char *word)
{
    if (!accept(p, word))
        expected(p, arena_printf(p->diagnostics->arena, "'%s'", word));
}

static const PyToken *expect_kind(PyParser *p, PyTokenKind kind, const char *what)
{
    if (p->at->kind != kind)
        expected(p, what);
    return p->at++;
}

static void limit_nesting(const PyParser *p, unsigned depth)
{
    if (depth > MAX_NESTING)
        py_fail(p->diagnostics, p->at->span, "this nests more than %d deep", MAX_NESTING);
}

static Py *start(const PyParser *p, PyKind kind, const PyToken *token)
{
    Py *py = ARENA_NEW(p->diagnostics->arena, Py, 1);
    *py = (Py){.kind = kind, .span = token->span, .text = token->text};
    return py;
}

static Py *add(const PyParser *p, Py *py, const Py *part)
{
    VEC_PUSH(p->diagnostics->arena, &py->parts, part);
    if (part && part->depth >= py->depth)
        py->depth = part->depth + 1;
    limit_nesting(p, py->depth);
    return py;
}

/* Stretches the span from `first` over the tokens read since, if they are on its line. */
static Py *stretch(const PyParser *p, Py *py, Span first)
{
    Span last = p->at[-1].span;
    py->span = first;
    if (last.line == first.line)
        py->span.length = last.column + last.length - first.column;
    return py;
}

static const Py *expression(PyParser *p);

static Py *items(PyParser *p, Py *list, const char *closing, const Py *(*item)(PyParser *))
{
    while (!py_token_in(p->at, closing)) {
        add(p, list, item(p));
        if (py_token_in(p->at, "for"))
            py_fail(p->diagnostics, p->at->span, "a comprehension is not supported");
        if (!accept(p, list->kind == PY_DICT ? ", :" : ","))
            break;
    }
    expect(p, closing);
    return list;
}

static const Py *argument(PyParser *p)
{
    if (p->at->kind != PY_TOKEN_NAME || !py_token_in(p->at + 1, "="))
        return expression(p);
    Py *keyword = start(p, PY_KEYWORD, p->at);
    p->at += 2;
    return add(p, keyword, expression(p));
}

static const Py *subscript(PyParser *p)
{
    const PyToken *token = p->at;
    const Py *first = py_token_in(p->at, ":") ? NULL : expression(p);
    if (!py_token_in(p->at, ":"))
        return first;
    Py *slice = add(p, start(p, PY_SLICE, token), first);
    while (slice->parts.count < 3)
        add(p, slice, accept(p, ":") && !py_token_in(p->at, ": , ]") ? expression(p) : NULL);
    return stretch(p, slice, token->span);
}

static const Py *atom(PyParser *p)
{
    const PyToken *token = p->at;
    if (accept(p, "(")) {
        const Py *list =
            stretch(p, items(p, start(p, PY_LIST, token), ")", expression), token->span);
        return list->parts.count == 1 && !py_token_in(p->at - 2, ",") ? py_part(list, 0) : list;
    }
    if (accept(p, "["))
        return stretch(p, items(p, start(p, PY_LIST, token), "]", expression), token->span);
    if (accept(p, "{"))
        return items(p, start(p, PY_DICT, token), "}", expression);
    if (token->kind == PY_TOKEN_STRING) {
        Text text = {.arena = p->diagnostics->arena};
        while (p->at->kind == PY_TOKEN_STRING)
            text_add(&text, p->at++->text);
        return start(p, PY_STRING, &(PyToken){.span = token->span, .text = text_string(&text)});
    }
    if (token->kind != PY_TOKEN_NUMBER &&
        (token->kind != PY_TOKEN_NAME || py_token_in(token, keywords)))
        expected(p, "an expression");
    return start(p, token->kind == PY_TOKEN_NAME ? PY_NAME : PY_NUMBER, p->at++);
}

static const Py *postfix(PyParser *p)
{
    const PyToken *first = p->at;
    const Py *py = atom(p);
    for (Py *next;; py = stretch(p, next, first->span)) {
        if (accept(p, "."))
            next = add(p, start(p, PY_ATTRIBUTE, expect_kind(p, PY_TOKEN_NAME, "a name")), py);
        else if (accept(p, "("))
            next = items(p, add(p, start(p, PY_CALL, first), py), ")", argument);
        else if (accept(p, "["))
            next = items(p, add(p, start(p, PY_INDEX, first), py), "]", subscript);
        else
            return py;
    }
}

static const Py *operation(PyParser *p, size_t loosest);

static const Py *unary(PyParser *p)
{
    const PyToken *token = p->at;
    if (!accept(p, "not - + ~ *"))
        return postfix(p);
    return add(p, start(p, PY_UNARY, token),
               operation(p, py_token_in(token, "not") ? LEVEL_COMPARE : LEVEL_POWER));
}

static const Py *binary(const PyParser *p, const PyToken *token, const Py *left, const Py *right)
{
    return add(p, add(p, start(p, PY_BINARY, token), left), right);
}

static const Py *operation(PyParser *p, size_t loosest)
{
    limit_nesting(p, ++p->nesting);
    const Py *left = unary(p);
    const Py *compared = NULL; /* a < b < c is a < b and b < c */
    for (size_t level = loosest; level < COUNT_OF(levels);) {
        const PyToken *token = p->at;
        if (!accept(p, levels[level])) {
            level++;
            continue;
        }
        const Py *right = operation(p, level == LEVEL_POWER ? level : level + 1);
        if (level == LEVEL_COMPARE && compared)
            left = binary(p, &(PyToken){.span = token->span, .text = "and"}, left,
                          binary(p, token, compared, right));
        else
            left = binary(p, token, left, right);
        compared = level == LEVEL_COMPARE ? right : NULL;
        level = loosest;
    }
    p->nesting--;
    return left;
}

static const Py *expression(PyParser *p)
{
    limit_nesting(p, ++p->nesting);
    const Py *py = NULL;
    if (accept(p, "lambda")) {
        py = start(p, PY_LAMBDA, p->at - 1);
        while (p->at->kind == PY_TOKEN_NAME || py_token_in(p->at, ", *"))
            p->at++;
        expect(p, ":");
        expression(p);
    } else {
        py = operation(p, 0);
    }
    if (accept(p, "if")) {
        Py *choice = start(p, PY_CONDITIONAL, p->at - 1);
        add(p, add(p, choice, operation(p, 0)), py);
        expect(p, "else");
        py = add(p, choice, expression(p));
    }
    p->nesting--;
    return py;
}

static bool at_statement_end(const PyParser *p)
{
    return p->at->kind == PY_TOKEN_NEWLINE || py_token_in(p->at, ";");
}

/* One expression, or a tuple with no brackets. */
static const Py *expressions(PyParser *p)
{
    const PyToken *token = p->at;
    const Py *first = expression(p);
    if (!py_token_in(p->at, ","))
        return first;
    Py *list = add(p, start(p, PY_LIST, token), first);
    while (accept(p, ",") && !at_statement_end(p) && !py_token_in(p->at, "= in"))
        add(p, list, expression(p));
    return stretch(p, list, token->span);
}

static const Py *simple_statement(PyParser *p)
{
    const PyToken *token = p->at;
    if (py_token_in(token, other_statements))
        py_fail(p->diagnostics, token->span, "'%s' is not supported inside a function",
                token->text);
    if (accept(p, "pass"))
        return start(p, PY_LIST, token);
    if (accept(p, "return break continue"))
        return add(p, start(p, PY_JUMP, token),
                   py_token_in(token, "return") && !at_statement_end(p) ? expressions(p) : NULL);
    if (accept(p, "assert")) {
        Py *assertion = add(p, start(p, PY_ASSERT, token), expression(p));
        return add(p, assertion, accept(p, ",") ? expression(p) : NULL);
    }
    const Py *target = expressions(p);
    const Py *annotation = accept(p, ":") ? expression(p) : NULL;
    bool has_value = accept(p, "= += -= *= /= //= %= &= |= ^= <<= >>= **=");
    if (!has_value && !annotation)
        return target;
    PyToken head = {.span = target->span, .text = has_value ? p->at[-1].text : "="};
    Py *assignment = add(p, add(p, start(p, PY_ASSIGN, &head), target), annotation);
    return add(p, assignment, has_value ? expressions(p) : NULL);
}

static void simple_line(PyParser *p, Py *list)
{
    do
        add(p, list, simple_statement(p));
    while (accept(p, ";") && p->at->kind != PY_TOKEN_NEWLINE);
    expect_kind(p, PY_TOKEN_NEWLINE, "the end of the line");
}

static const Py *compound_statement(PyParser *p);

static const Py *suite(PyParser *p)
{
    Py *list = start(p, PY_LIST, p->at);
    expect(p, ":");
    if (p->at->kind != PY_TOKEN_NEWLINE) {
        simple_line(p, list);
        return list;
    }
    p->at++;
    expect_kind(p, PY_TOKEN_INDENT, "an indented block");
    while (p->at->kind != PY_TOKEN_DEDENT) {
        if (accept(p, "for while if with"))
            add(p, list, compound_statement(p));
        else
            simple_line(p, list);
    }
    p->at++;
    return list;
}

/* Its keyword has been read. An `elif`, and a comma in a `with`, start one inside the other. */
static const Py *compound_statement(PyParser *p)
{
    limit_nesting(p, ++p->nesting);
    const PyToken *token = p->at - 1;
    Py *py = start(p, PY_WHILE, token);
    if (py_token_in(token, "for")) {
        py->kind = PY_FOR;
        add(p, py, expressions(p));
        expect(p, "in");
    }
    const Py *head = expression(p);
    if (py_token_in(token, "with ,")) {
        py->kind = PY_WITH;
        add(p, py, accept(p, "as") ? postfix(p) : NULL);
    }
    add(p, py, head);
    bool goes_on = py->kind == PY_WITH && accept(p, ",");
    add(p, py, goes_on ? add(p, start(p, PY_LIST, token), compound_statement(p)) : suite(p));
    if (py_token_in(token, "if elif")) {
        py->kind = PY_IF;
        add(p, py,
            accept(p, "elif")   ? add(p, start(p, PY_LIST, token), compound_statement(p))
            : accept(p, "else") ? suite(p)
                                : NULL);
    }
    p->nesting--;
    return py;
}

static const Py *parameter(PyParser *p)
{
    Py *py = start(p, PY_PARAM, expect_kind(p, PY_TOKEN_NAME, "a parameter's name"));
    add(p, py, accept(p, ":") ? expression(p) : NULL);
    return add(p, py, accept(p, "=") ? expression(p) : NULL);
}

const Py *py_parse_def(const PyToken *at, Diagnostics *diagnostics)
{
    PyParser p = {.diagnostics = diagnostics, .at = at};
    expect(&p, "def");
    Py *def = start(&p, PY_DEF, expect_kind(&p, PY_TOKEN_NAME, "the function's name"));
    if (accept(&p, "[")) /* the sizes, which a shape would declare anyway */
        items(&p, start(&p, PY_LIST, at), "]", parameter);
    expect(&p, "(");
    add(&p, def, items(&p, start(&p, PY_LIST, at), ")", parameter));
    add(&p, def, accept(&p, "->") ? expression(&p) : NULL);
    return add(&p, def, suite(&p));
}

const Py *py_parse_value(const PyToken *at, Diagnostics *diagnostics)
{
    PyParser p = {.diagnostics = diagnostics, .at = at};
    const Py *value = expressions(&p);
    if (!at_statement_end(&p))
        expected(&p, "the end of the expression");
    return value;
}
