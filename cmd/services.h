/* The driver as a host: externs from shared libraries, and the packed function "print". */
#ifndef TIRC_CMD_SERVICES_H
#define TIRC_CMD_SERVICES_H

#include "options.h"

typedef struct Services Services;

/* A program that is not trusted gets no raw addresses, and no extern but libm's scalar functions.
 * Exits if a library cannot be opened. */
Services *services_open(const Options *options, bool trusted);
void services_close(Services *services);

TircHost *services_host(const Services *services);

/* A SymbolFinder, whose context is the Services. */
void *services_find(void *context, const char *name);

#endif
