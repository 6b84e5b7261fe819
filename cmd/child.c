#include "child.h"

#include "console.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 100
};

static volatile sig_atomic_t interruption_count;

static void note_interruption(int number)
{
    (void)number;
    interruption_count++;
}

void count_interruptions(void)
{
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
}

int interruptions(void)
{
    return interruption_count;
}

static _Noreturn void be_child(const Child *child, int answer)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nowhere = child->is_mute ? open("/dev/null", O_WRONLY) : -1;
    if (nowhere >= 0)
        dup2(nowhere, STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    child->work(child->context, child->result);
    bool is_sent =
        write(answer, child->result, child->result_bytes) == (ssize_t)child->result_bytes;
    _exit(is_sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool child_run(const Child *child)
{
    int ends[2];
    pid_t process = pipe(ends) == 0 ? fork() : -1;
    if (process < 0)
        fail("cannot start a process: %s", strerror(errno));
    if (process == 0)
        be_child(child, ends[1]);
    close(ends[1]);
    struct pollfd answer = {.fd = ends[0], .events = POLLIN};
    bool is_over = false;
    while (!is_over && child->keeps_waiting(child->context))
        is_over = poll(&answer, 1, POLL_MILLISECONDS) > 0;
    bool has_answered = is_over && read(ends[0], child->result, child->result_bytes) ==
                                       (ssize_t)child->result_bytes;
    kill(process, SIGKILL);
    waitpid(process, child->status, 0);
    close(ends[0]);
    return has_answered;
}
