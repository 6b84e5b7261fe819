/* What tirc can be asked to do. Each returns the exit status. */
#ifndef TIRC_CMD_COMMANDS_H
#define TIRC_CMD_COMMANDS_H

#include "options.h"

int command_compile(const Options *options);
int command_run(const Options *options);
int command_bench(const Options *options);
int command_check(const Options *options);
int command_reduce(const Options *options);
int command_tune(const Options *options);
int command_format(const Options *options);

/* What `check` does once it has read its file. It exits at a difference. */
void check_file(const Options *options, const Source *file);

#endif
