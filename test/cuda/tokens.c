/* PTX's words: names, numbers, types and symbols. */
#include "parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void reject(Parser *p, const char *format, ...)
{
    int used = snprintf(p->error, sizeof p->error, "line %d: ", p->line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->error + used, sizeof p->error - used, format, arguments);
    va_end(arguments);
    longjmp(p->failed, 1);
}

void *own(Module *module, size_t size)
{
    module->owned = realloc(module->owned, (module->owned_count + 1) * sizeof(void *)); // NOLINT
    return module->owned[module->owned_count++] = calloc(1, size);
}

void *grow(Module *module, void *items, int count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *larger = own(module, (count ? 2 * count : 1) * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

static void skip_blanks(Parser *p)
{
    for (;;) {
        const char *end = p->rest;
        if (isspace((unsigned char)*end))
            end++;
        else if (!strncmp(end, "//", 2))
            end = strchrnul(end, '\n');
        else if (!strncmp(end, "/*", 2) && strstr(end + 2, "*/"))
            end = strstr(end + 2, "*/") + 2;
        else
            return;
        while (p->rest < end)
            p->line += *p->rest++ == '\n';
    }
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_$%.", c));
}

void advance(Parser *p)
{
    skip_blanks(p);
    const char *end = p->rest;
    if (*end == '"' && strchr(end + 1, '"'))
        end = strchr(end + 1, '"') + 1;
    else if (in_word(*end))
        while (in_word(*end) || !strncmp(end, "::", 2))
            end += *end == ':' ? 2 : 1;
    else if (*end)
        end++;
    size_t length = end - p->rest;
    if (length >= sizeof p->token)
        reject(p, "a name is too long");
    memcpy(p->token, p->rest, length);
    p->token[length] = 0;
    p->rest = end;
}

bool at(const Parser *p, const char *token)
{
    return !strcmp(p->token, token);
}

bool accept(Parser *p, const char *token)
{
    bool found = at(p, token);
    if (found)
        advance(p);
    return found;
}

void expect(Parser *p, const char *token)
{
    if (!accept(p, token))
        reject(p, "expected '%s', found '%s'", token, p->token);
}

const char *take_name(Parser *p)
{
    if (!in_word(*p->token) || *p->token == '.' || at_number(p))
        reject(p, "expected a name, found '%s'", p->token);
    size_t size = strlen(p->token) + 1;
    const char *name = memcpy(own(p->module, size), p->token, size);
    advance(p);
    return name;
}

bool at_number(const Parser *p)
{
    return isdigit((unsigned char)*p->token) || at(p, "-");
}

static uint64_t float_literal(Parser *p, Type type, char **end)
{
    Type written = {FLOAT, tolower(p->token[1]) == 'f' ? 32 : 64, false};
    uint64_t bits = strchr(p->token, '.') ? float_encode(strtod(p->token, end), written, NEAREST)
                                          : strtoull(p->token + 2, end, 16);
    if (!is_float(type) || type.bits == written.bits)
        return bits;
    return convert(&(Instruction){.type = type, .source = written}, bits);
}

uint64_t take_number(Parser *p, Type type)
{
    bool negative = accept(p, "-");
    bool floating =
        strchr(p->token, '.') || (p->token[0] == '0' && p->token[1] && strchr("fFdD", p->token[1]));
    char *end;
    uint64_t value = floating ? float_literal(p, type, &end) : strtoull(p->token, &end, 0);
    if (end == p->token || (*end && strcmp(end, "U") != 0))
        reject(p, "expected a number, found '%s'", p->token);
    advance(p);
    if (!negative)
        return value;
    return floating ? value ^ UINT64_C(1) << (type.bits - 1) : -value;
}

uint64_t take_integer(Parser *p)
{
    return take_number(p, (Type){SIGNED, 64, false});
}

bool type_named(const char *name, Type *type)
{
    if (!strcmp(name, "pred")) {
        *type = (Type){PREDICATE, 1, false};
        return true;
    }
    bool brain = !strncmp(name, "bf16", 4);
    if (!*name || !strchr("busf", *name))
        return false;
    char *end;
    long bits = strtol(name + 1 + brain, &end, 10);
    *type = (Type){brain ? BRAIN_FLOAT : *name, bits, bits == 16 && !strcmp(end, "x2")};
    return (!*end || type->pair) &&
           (bits == 16 || bits == 32 || bits == 64 || (bits == 8 && *name != 'f'));
}

static int special_register(const char *name)
{
    static const char *const names[R_FIRST_DECLARED] = {
        [R_SINK] = "_",      [R_TID] = "%tid.x", "%tid.y",       "%tid.z",       "%ntid.x",
        "%ntid.y",           "%ntid.z",          "%ctaid.x",     "%ctaid.y",     "%ctaid.z",
        "%nctaid.x",         "%nctaid.y",        "%nctaid.z",    "%laneid",      "%warpid",
        "%lanemask_eq",      "%lanemask_lt",     "%lanemask_le", "%lanemask_gt", "%lanemask_ge",
        "%dynamic_smem_size"};
    for (int i = 0; i < R_FIRST_DECLARED; i++)
        if (names[i] && !strcmp(names[i], name))
            return i;
    return 0;
}

static Symbol lookup(Parser *p)
{
    for (int i = p->symbol_count; i--;) {
        Symbol symbol = p->symbols[i];
        size_t length = strlen(symbol.name);
        if (strncmp(symbol.name, p->token, length) != 0)
            continue;
        char *end = p->token + length;
        if (symbol.space == REGISTER && symbol.extent.size) {
            uint64_t number = isdigit((unsigned char)*end) ? strtoull(end, &end, 10) : UINT64_MAX;
            if (number >= symbol.extent.size)
                continue;
            symbol.extent.address += number;
        }
        if (!*end)
            return symbol;
    }
    int special = special_register(p->token);
    if (!special)
        reject(p, "unknown symbol '%s'", p->token);
    return (Symbol){.space = REGISTER, .extent.address = special};
}

Symbol take_symbol(Parser *p)
{
    Symbol symbol = lookup(p);
    advance(p);
    return symbol;
}
