/* Parses a file and all that it includes. */
#ifndef TIRC_FRONTEND_INCLUDE_H
#define TIRC_FRONTEND_INCLUDE_H

#include "frontend/syntax.h"

typedef struct Unit Unit;
typedef VEC(Unit *) Units;

/* One file. */
struct Unit {
    const Syntax *items;
    Units includes;
    bool is_done;  /* all that it includes has been read */
    Map constants; /* by name; the resolver fills these two */
    VEC(const char *) constant_names;
};

/* Each file once, after those that it includes. They are whole only if no error was reported. */
Units parse_units(Source *source, WrittenScripts *scripts, Diagnostics *diagnostics);

#endif
