/* What the readers of declarations and of instructions share. */
#pragma once

#include "ptx.h"

#include <setjmp.h>

typedef struct {
    const char *name;
    Space space;
    Extent extent; /* for registers, the first one and the N of name<N> */
} Symbol;

typedef struct {
    const char *name;
    int target;
} Label;

typedef struct {
    const char *rest;
    char token[512];
    int line;
    Module *module;
    Function *function;
    Symbol *symbols; /* those in scope, innermost last */
    Label *labels;
    int symbol_count, label_count;
    char error[1024];
    jmp_buf failed;
} Parser;

_Noreturn void reject(Parser *p, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed memory that lasts as long as the module. */
void *own(Module *module, size_t size);
void *grow(Module *module, void *items, int count, size_t size);
#define APPEND(module, items, count, item) \
    ((items) = grow(module, items, count, sizeof *(items)), (items)[(count)++] = (item))

void advance(Parser *p);
bool at(const Parser *p, const char *token);
bool accept(Parser *p, const char *token);
void expect(Parser *p, const char *token);
const char *take_name(Parser *p);
bool at_number(const Parser *p);
uint64_t take_number(Parser *p, Type type);
uint64_t take_integer(Parser *p);
bool type_named(const char *name, Type *type);
Symbol take_symbol(Parser *p);

void parse_instruction(Parser *p, Instruction *in);
void link_module(Parser *p);
