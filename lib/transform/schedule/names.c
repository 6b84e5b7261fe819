#include "transform/schedule/names.h"

#include "support/suggest.h"

#include <string.h>

enum {
    GREATEST_NUMBER = 1 << 30
};

char signature_letter(const char *signature, size_t position)
{
    for (; *signature; signature += 1 + (signature[1] == '?'))
        if (position-- == 0 || signature[1] == '*')
            return *signature;
    return 0;
}

static Mention mention_by(char letter)
{
    return letter == 'r' ? MENTION_LOAD : letter == 'b' ? MENTION_ALLOC : MENTION_LOOP;
}

/* The nodes that a name may stand for, in the order of the text. */
typedef struct Candidates {
    Arena *arena;
    Op op;         /* OP_FOR, OP_ALLOC or OP_LOAD */
    bool suggests; /* which is slow, so only once there is known to be none */
    Suggestion suggestion;
    VEC(const Var *) vars; /* those of the parameters, and then those in the focus */
    size_t params;
    Mentions outside;
} Candidates;

/* The number after the # for one of `vars`. */
static int64_t number_of(const Candidates *candidates, size_t position)
{
    return (int64_t)(position + 1 +
                     (position < candidates->params ? 0 : candidates->outside.before));
}

static void consider(Candidates *candidates, const Var *var)
{
    if (strcmp(var->name, candidates->suggestion.wrong) == 0)
        VEC_PUSH(candidates->arena, &candidates->vars, var);
    else if (candidates->suggests)
        suggestion_offer(&candidates->suggestion, var->name);
}

static bool add_candidate(void *context, const Node *node)
{
    Candidates *candidates = context;
    if (node->op == candidates->op)
        consider(candidates, node->op == OP_ALLOC ? node->var : node->args[0]->var);
    if (candidates->op == OP_ALLOC)
        return type_is_void(node->type);
    return node_has(node, candidates->op == OP_LOAD ? EFFECT_LOADS : EFFECT_LOOPS);
}

static void gather(const Scheduler *scheduler, Candidates *candidates, const Node *code)
{
    VEC_EACH(param, &scheduler->function->params)
        if (candidates->op == OP_ALLOC && var_is_buffer((*param)->var))
            consider(candidates, (*param)->var);
    candidates->params = candidates->vars.count;
    walk(code, add_candidate, candidates);
}

static Candidates find_candidates(const Scheduler *scheduler, char letter, const char *name,
                                  const Node *code)
{
    Op op = letter == 'r' ? OP_LOAD : letter == 'b' ? OP_ALLOC : OP_FOR;
    Candidates candidates = {scheduler->ir->arena, op, .suggestion.wrong = name};
    candidates.outside = count_outside(scheduler, mention_by(letter), name);
    gather(scheduler, &candidates, code);
    return candidates;
}

static bool holds_block(const void *name, const Node *node)
{
    const Node *names = node->op == OP_FOR ? loop_attribute(node, "block") : NULL;
    if (!names || names->op != OP_STRING)
        return false;
    size_t length = strlen(name);
    for (const char *at = names->text; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, name, length) == 0)
            return true;
    return false;
}

PRINTF_LIKE(3) static bool reject(Scheduler *scheduler, const Word *word, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(scheduler->diagnostics, SEVERITY_ERROR, word->span, format, arguments);
    va_end(arguments);
    return false;
}

/* Steps may have moved other loops of the block inside the one that bears its name. */
static bool look_up_in_block(Scheduler *scheduler, const Word *word, Operand *operand)
{
    Site site = site_where(scheduler, holds_block, word->block);
    if (!site.node)
        return reject(scheduler, word, "@%s has no block '%s' in a loop", scheduler->function->name,
                      word->block);
    Candidates inside = find_candidates(scheduler, 'l', word->text, site.node);
    operand->var = inside.vars.count ? inside.vars.items[0] : NULL;
    for (size_t i = site.around.count; i-- > 0 && !operand->var;) {
        const Node *outer = site.around.items[i];
        if (outer->op == OP_FOR && strcmp(loop_var(outer)->name, word->text) == 0)
            operand->var = loop_var(outer);
    }
    return operand->var ||
           reject(scheduler, word, "block '%s' is in no loop '%s'", word->block, word->text);
}

static bool look_up_name(Scheduler *scheduler, char letter, const Word *word, Operand *operand)
{
    const char *what = letter == 'r' ? "load from" : letter == 'b' ? "buffer" : "loop";
    const char *function = scheduler->function->name;
    Candidates found = find_candidates(scheduler, letter, word->text, scheduler->body);
    size_t count = found.vars.count;
    size_t number = (size_t)word->number;
    number -= number > found.params ? found.outside.before : 0;
    if (count == 0) {
        found.suggests = true;
        gather(scheduler, &found, scheduler->body);
        return reject(scheduler, word, "@%s has no %s '%s'%s", function, what, word->text,
                      suggestion_text(found.arena, &found.suggestion));
    }
    if (number > count)
        return reject(scheduler, word, "@%s has no %s '%s#%lld': the last is '%s#%zu'", function,
                      what, word->text, (long long)word->number, word->text, count);
    operand->var = found.vars.items[number ? number - 1 : 0];
    for (size_t i = 0; i < count; i++) {
        bool is_same = found.vars.items[i] == operand->var;
        if (!is_same && !word->number)
            return reject(scheduler, word,
                          "@%s has more than one %s '%s': choose from '%s#1' to '%s#%zu'", function,
                          what, word->text, word->text, word->text, count);
        operand->number += letter == 'r' && is_same && i < number;
    }
    return true;
}

bool look_up_word(Scheduler *scheduler, char letter, const Word *word, Operand *operand)
{
    *operand = (Operand){0};
    if (letter == 's') {
        operand->text = word->text;
        return word->kind == WORD_STRING || reject(scheduler, word, "expected a string");
    }
    if (letter == 'n' || (letter == 'x' && word->kind == WORD_NUMBER)) {
        operand->number = word->number;
        return (word->kind == WORD_NUMBER && word->number >= 1 &&
                word->number <= GREATEST_NUMBER) ||
               reject(scheduler, word, "expected a number from 1 to %d", GREATEST_NUMBER);
    }
    bool is_loop = letter == 'l' || letter == 'x';
    if (word->kind != WORD_NAME || (word->block && !is_loop))
        return reject(scheduler, word, "expected the name of a %s", is_loop ? "loop" : "buffer");
    return word->block ? look_up_in_block(scheduler, word, operand)
                       : look_up_name(scheduler, letter, word, operand);
}

void widen_to_word(Scheduler *scheduler, char letter, const Word *word, Stretch *stretch)
{
    if (word->kind != WORD_NAME)
        return;
    if (word->block) {
        widen_to(scheduler, MENTION_BLOCK, word->block, 1, stretch);
        return;
    }
    Candidates buffers = find_candidates(scheduler, 'b', word->text, scheduler->body);
    size_t params = letter == 'b' ? buffers.params : 0;
    size_t number = params ? 0 : (size_t)word->number;
    /* The loads of a buffer, all together, are looked for only in the step's loop. */
    if (letter == 'r' && !number &&
        buffers.params + buffers.outside.before + buffers.outside.after == 1)
        return;
    widen_to(scheduler, mention_by(letter), word->text, number, stretch);
    if (letter == 'b' && !params)
        widen_to(scheduler, MENTION_USE, word->text, 0, stretch);
}

Word word_for(const Scheduler *scheduler, char letter, Operand operand)
{
    if (!operand.var)
        return (Word){operand.text ? WORD_STRING : WORD_NUMBER, operand.text,
                      .number = operand.number};
    Word word = {WORD_NAME, .text = operand.var->name};
    Candidates found = find_candidates(scheduler, letter, word.text, scheduler->body);
    int64_t skipped = operand.number ? operand.number - 1 : 0;
    bool names_all = letter == 'r' && !operand.number;
    bool is_shared = found.vars.count + found.outside.before + found.outside.after > 1;
    for (size_t i = 0; i < found.vars.count && is_shared && !names_all; i++)
        if (found.vars.items[i] == operand.var && skipped-- == 0)
            word.number = number_of(&found, i);
    return word;
}
