/* Prints IR as .tir text, which parses back to the same IR. */
#ifndef TIRC_IR_PRINT_H
#define TIRC_IR_PRINT_H

#include "ir/ir.h"

void print_module(const Module *module, Text *out);

void print_script(const char *function, const Script *script, Text *out);

/* An expression, or the element that a store writes, for a message. */
const char *print_expression(Arena *arena, const Node *expression);

const char *print_code(Arena *arena, const Node *statement);

#endif
