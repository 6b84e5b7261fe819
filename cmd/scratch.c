#include "scratch.h"

#include "console.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];
static pid_t owner; /* a child that exits must leave the folder to its parent */

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void)
{
    if (getpid() == owner)
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(Arena *arena, const char *name)
{
    if (!owner) {
        const char *parent = getenv("TMPDIR");
        parent = parent && *parent ? parent : "/tmp";
        /* A linker would take a path that starts with - or @ for an option. */
        snprintf(folder, sizeof folder, "%s%s/tirc-XXXXXX", *parent == '/' ? "" : "./", parent);
        if (!mkdtemp(folder))
            fail("cannot make a folder in '%s': %s", parent, strerror(errno));
        owner = getpid();
        atexit(remove_folder);
    }
    return arena_printf(arena, "%s/%s", folder, name);
}
