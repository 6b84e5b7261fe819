/* Serves the fuzzer: runs tirc's commands one after another, without the cost of starting it.
 *
 * A request is a line of words, with tabs between them. The answer is what the command prints, a
 * line "changed: PASS" for each pass that changed the program, and a NUL, the status and a newline.
 * A command that exits, crashes or hangs ends the worker, and its caller starts another.
 *
 * Besides compiling, `run` and `check`, there are these requests:
 *   operators FILE    how often the file has each operator
 *   passes            the name of each pass
 *   steps             the name and the signature of each schedule step */
#include "../../cmd/commands.h"
#include "../../cmd/console.h"
#include "../../cmd/files.h"
#include "frontend/frontend.h"
#include "transform/schedule/scheduler.h"

#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* The first limit holds however busy the machine is. The second ends a deadlock. */
enum {
    MOST_CPU_SECONDS = 120,
    MOST_SECONDS = 1200
};

typedef struct Job {
    Arena arena;
    char *line;
    uint64_t fingerprint; /* of the module that the last pass left */
    int status;
} Job;

/* A variable counts as the one that it is a copy of, so that copying alone changes nothing. */
static bool add_to_fingerprint(void *context, const Node *node)
{
    uint64_t *fingerprint = context;
    uint64_t payload = node_declares(node) || node_refers(node) ? node->var->origin->id
                       : node->op == OP_CONST                   ? node->value
                                                                : 0;
    uint64_t parts[] = {node->op, node->choice, node->count, node->type.kind, payload};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *fingerprint = (*fingerprint ^ parts[i]) * 0x100000001B3;
    return true;
}

/* A pass may rebuild a tree as it was. Each pipeline starts with lower-blocks, which does not. */
static void note_change(void *context, const Pass *pass, const Module *module, bool has_new_trees)
{
    Job *job = context;
    bool is_first = pass == &pass_lower_blocks;
    if (!has_new_trees && !is_first)
        return;
    uint64_t fingerprint = 0;
    VEC_EACH(function, &module->functions)
        if ((*function)->body)
            walk((*function)->body, add_to_fingerprint, &fingerprint);
    if (is_first ? has_new_trees : fingerprint != job->fingerprint)
        printf("changed: %s\n", pass->name);
    job->fingerprint = fingerprint;
}

typedef struct Census {
    size_t operators[OP_COUNT], atomics[ATOMIC_COUNT];
} Census;

static bool count_operator(void *context, const Node *node)
{
    Census *census = context;
    census->operators[node->op]++;
    if (node->op == OP_ATOMIC)
        census->atomics[node->choice]++;
    if (node->op == OP_FOR)
        census->operators[OP_ATTRIBUTE] += node->count > 2;
    return true;
}

static int list_operators(Arena *arena, const char *path)
{
#define X(name, ...) #name,
    static const char *const names[] = {SCALAR_OPS(X) STRUCTURAL_OPS(X) BUILTIN_OPS(X)};
#undef X
    Source file = read_source(arena, path);
    Diagnostics diagnostics = {.arena = arena};
    const Module *module = frontend_read(arena, &file, &diagnostics);
    if (!module) {
        show_diagnostics(&diagnostics, &file);
        return EXIT_FAILURE;
    }
    Census census = {0};
    VEC_EACH(function, &module->functions) {
        VEC_EACH(parameter, &(*function)->params)
            walk(*parameter, count_operator, &census);
        if ((*function)->body)
            walk((*function)->body, count_operator, &census);
    }
    for (Op op = 0; op < OP_COUNT; op++)
        printf("%s %zu\n", names[op], census.operators[op]);
    for (Atomic atomic = 0; atomic < ATOMIC_COUNT; atomic++)
        printf("atomic_%s %zu\n", atomic_name(atomic), census.atomics[atomic]);
    return EXIT_SUCCESS;
}

static int list_passes(void)
{
#define X(pass) puts(pass_##pass.name);
    PASSES(X)
#undef X
    return EXIT_SUCCESS;
}

static int list_steps(void)
{
#define X(step) printf("%s %s\n", primitive_##step.name, primitive_##step.signature);
    PRIMITIVES(X)
#undef X
    return EXIT_SUCCESS;
}

static int run_command(Job *job, int count, char **words)
{
    optind = 0;
    Options options = options_parse(&job->arena, count, words);
    options.compiler.pipeline.observer = (PassObserver){.after = note_change, .context = job};
    return options.command == COMMAND_CHECK ? command_check(&options)
           : options.command == COMMAND_RUN ? command_run(&options)
                                            : command_compile(&options);
}

static void serve(void *context)
{
    Job *job = context;
    VEC(char *) words = {0};
    VEC_PUSH(&job->arena, &words, "tirc");
    for (char *rest = job->line, *word; (word = strsep(&rest, "\t\n")) && *word;)
        VEC_PUSH(&job->arena, &words, word);
    const char *first = words.count > 1 ? words.items[1] : "";
    if (strcmp(first, "operators") == 0 && words.count == 3)
        job->status = list_operators(&job->arena, words.items[2]);
    else if (strcmp(first, "passes") == 0)
        job->status = list_passes();
    else if (strcmp(first, "steps") == 0)
        job->status = list_steps();
    else
        job->status = run_command(job, (int)words.count, words.items);
}

static void limit_time(int cpu_seconds, unsigned seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = cpu_seconds}, NULL);
    alarm(seconds);
}

int main(void)
{
    mallopt(M_TRIM_THRESHOLD, 1 << 28); /* or each request faults its pages in again */
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        Job job = {.line = line};
        limit_time(MOST_CPU_SECONDS, MOST_SECONDS);
        if (!arena_protect(&job.arena, serve, &job))
            fail("%s", job.arena.failure);
        limit_time(0, 0);
        arena_release(&job.arena);
        output_printf("%c%d\n", '\0', job.status);
    }
    free(line);
    return EXIT_SUCCESS;
}
