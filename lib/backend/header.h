/* The C header that declares an object file's typed functions. */
#ifndef TIRC_BACKEND_HEADER_H
#define TIRC_BACKEND_HEADER_H

#include "ir/ir.h"

void print_header(const Module *module, Text *out);

#endif
