/* What tirc can be asked to do. Each returns the exit status. */
#ifndef TIRC_CMD_COMMANDS_H
#define TIRC_CMD_COMMANDS_H

#include "options.h"

int command_compile(const Options *options);
int command_run(const Options *options);
int command_bench(const Options *options);
int command_check(const Options *options);

#endif
