#include "transform/pass_list.h"

#include "support/suggest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define X(name) &pass_##name,
static const Pass *const all_passes[] = {PASSES(X)};
#undef X

/* Takes the text up to any of `stops`, without the blanks around it. */
static const char *take_word(Arena *arena, const char **at, const char *stops)
{
    *at += strspn(*at, " ");
    const char *start = *at;
    size_t length = strcspn(start, stops);
    *at += length;
    *at += strspn(*at, " ");
    return arena_string(arena, start, length);
}

static const char *take_pass(Arena *arena, const char **at, const Pass **pass)
{
    Suggestion suggestion = {.wrong = take_word(arena, at, ",{ ")};
    for (size_t i = 0; i < COUNT_OF(all_passes); i++) {
        *pass = all_passes[i];
        if (strcmp(all_passes[i]->name, suggestion.wrong) == 0)
            return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(all_passes); i++)
        suggestion_offer(&suggestion, all_passes[i]->name);
    return arena_printf(arena, "unknown pass '%s'%s", suggestion.wrong,
                        suggestion.best ? suggestion_text(arena, &suggestion)
                                        : "; --list-passes lists them");
}

static const char *describe_values(Arena *arena, const PassOption *option)
{
    if (option->words)
        return option->words;
    return arena_printf(arena, "a %s from %lld to %lld",
                        option->power_of_two ? "power of two" : "number", (long long)option->least,
                        (long long)option->greatest);
}

static bool read_value(Arena *arena, const PassOption *option, const char *text, int64_t *value)
{
    if (option->words) {
        *value = 0;
        for (const char *at = option->words; *at; at += *at == '|', ++*value)
            if (strcmp(take_word(arena, &at, "|"), text) == 0)
                return true;
        return false;
    }
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return *text && !*end && !errno && *value >= option->least && *value <= option->greatest &&
           (!option->power_of_two || (*value & (*value - 1)) == 0);
}

static const char *take_option(Arena *arena, const char **at, PipelineStep *step)
{
    const Pass *pass = step->pass;
    Suggestion suggestion = {.wrong = take_word(arena, at, "=,;} ")};
    *at += **at == '=';
    const char *value = take_word(arena, at, ",;} ");
    for (size_t i = 0; i < MAX_PASS_OPTIONS && pass->options[i].name; i++) {
        const PassOption *option = &pass->options[i];
        suggestion_offer(&suggestion, option->name);
        if (strcmp(option->name, suggestion.wrong) != 0)
            continue;
        if (read_value(arena, option, value, &step->options[i]))
            return NULL;
        return arena_printf(arena, "option '%s' of pass '%s' takes %s, not '%s'", option->name,
                            pass->name, describe_values(arena, option), value);
    }
    return arena_printf(arena, "pass '%s' has no option '%s'%s", pass->name, suggestion.wrong,
                        suggestion_text(arena, &suggestion));
}

static const char *read_step(Arena *arena, const char **at, PipelineStep *step)
{
    const char *error = take_pass(arena, at, &step->pass);
    for (size_t i = 0; i < MAX_PASS_OPTIONS; i++)
        step->options[i] = step->pass->options[i].fallback;
    if (!error && **at == '{') {
        for (++*at; !error && **at && **at != '}'; *at += strspn(*at, ",; "))
            error = take_option(arena, at, step);
        if (!error && **at != '}')
            return arena_printf(arena, "the options of pass '%s' lack their '}'", step->pass->name);
        *at += **at == '}';
    }
    if (!error && **at && **at != ',')
        return arena_printf(arena, "expected ',' after pass '%s'", step->pass->name);
    *at += **at == ',';
    return error;
}

const char *read_steps(Arena *arena, const char *list, PipelineSteps *steps)
{
    for (const char *at = list ? list : ""; *at;) {
        PipelineStep step = {0};
        const char *error = read_step(arena, &at, &step);
        if (error)
            return error;
        VEC_PUSH(arena, steps, step);
    }
    return NULL;
}

void describe_passes(Text *out)
{
    for (size_t i = 0; i < COUNT_OF(all_passes); i++) {
        const Pass *pass = all_passes[i];
        text_printf(out, "%-18s%s\n", pass->name, pass->summary);
        for (size_t k = 0; k < MAX_PASS_OPTIONS && pass->options[k].name; k++)
            text_printf(out, "  %-16s%s (%s)\n", pass->options[k].name, pass->options[k].summary,
                        describe_values(out->arena, &pass->options[k]));
    }
}
