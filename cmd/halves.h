/* The files of --split-esimd. Both functions exit with a message if they must. */
#ifndef TIRC_CMD_HALVES_H
#define TIRC_CMD_HALVES_H

#include "options.h"

void check_names_of_halves(const Options *options);

/* Writes each half that exists and the manifest, or nothing. Removes an older file of the other. */
void write_halves(const Options *options, const Compilation *job);

#endif
