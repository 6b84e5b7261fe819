/* Makes a shared library of an object file and the runtime, by running the C compiler. */
#ifndef TIRC_CMD_LINK_H
#define TIRC_CMD_LINK_H

#include "options.h"

/* Gives the library's bytes, or exits with a message. */
Source link_library(const Options *options, const Text *object);

#endif
