#include "internal_error.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A signal's handler reads these, and may call nothing that allocates. */
static const char *volatile stage = "before the first pass", *volatile pass_name;
static const char *volatile running_engine, *volatile running_circumstances;
static const char *advice = "";
static bool aborts; /* for a core file, and so that no test takes a crash for an expected error */

static void add_shell_word(Text *text, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,/:@";
    bool is_plain = *word && !word[strspn(word, plain)];
    text_add(text, is_plain ? " " : " '");
    for (; *word; word++)
        text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(text, is_plain ? "" : "'");
}

void remember_command(Arena *arena, int count, char *const *words)
{
    Text text = {.arena = arena};
    text_add(&text, "tirc: note: this is a fault in tirc; `tirc reduce` can shrink the file for a "
                    "report. To reproduce it:\n ");
    for (int i = 0; i < count; i++)
        add_shell_word(&text, words[i]);
    text_add(&text, "\n");
    advice = text.bytes;
    const char *wish = getenv("TIRC_ABORT");
    aborts = wish && *wish;
}

static void say(const char *const *parts)
{
    while (*parts && write(STDERR_FILENO, *parts, strlen(*parts)) >= 0)
        parts++;
}

/* Stands in for std::get_new_handler, which C++ asks when `new` fails in LLVM or SPIRV-Tools. */
_Noreturn void end_for_want_of_memory(void) __asm__("_ZSt15get_new_handlerv");

void end_for_want_of_memory(void)
{
    say((const char *[]){"tirc: error: out of memory\n", NULL});
    _exit(EXIT_FAILURE);
}

static void report_crash(int number)
{
    /* When malloc fails, LLVM and isl's GMP abort. */
    if (number == SIGABRT && errno == ENOMEM && !running_engine)
        end_for_want_of_memory();
    const char *signal_name = sigdescr_np(number);
    if (running_engine)
        say((const char *[]){"tirc: error: the program crashed on ", running_engine,
                             running_circumstances, ": ", signal_name, "\n", NULL});
    else
        say((const char *[]){"tirc: error: internal error ", stage, pass_name ? pass_name : "",
                             ": ", signal_name, "\n", advice, NULL});
    if (aborts && (!running_engine || number == SIGABRT))
        raise(number);
    else
        _exit(EXIT_FAILURE);
}

void catch_crashes(void)
{
    static char spare_stack[64 * 1024];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

static void enter_pass(void *context, const Pass *pass)
{
    (void)context;
    stage = "in the pass ";
    pass_name = pass->name;
}

static void leave_pass(void *context, const Pass *pass, const Module *module, bool changed)
{
    (void)context, (void)pass, (void)module, (void)changed;
    stage = "in what follows the pass ";
}

PassObserver watch_passes(void)
{
    return (PassObserver){enter_pass, leave_pass, NULL};
}

void blame_crashes_on_program(const char *engine, const char *circumstances)
{
    running_circumstances = circumstances;
    running_engine = engine;
}

void explain_internal_errors(const Diagnostics *diagnostics)
{
    static const char prefix[] = "internal error";
    VEC_EACH(diagnostic, &diagnostics->list) {
        if (strncmp(diagnostic->message, prefix, strlen(prefix)) != 0)
            continue;
        say((const char *[]){advice, NULL});
        if (aborts) {
            signal(SIGABRT, SIG_DFL);
            abort();
        }
        return;
    }
}
