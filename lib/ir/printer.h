/* What the printers of expressions and of statements share. */
#ifndef TIRC_IR_PRINTER_H
#define TIRC_IR_PRINTER_H

#include "ir/print.h"

typedef struct Printer {
    Text *out;
    Map names;    /* of each variable, as printed */
    Map taken;    /* the names in scope */
    Map suffixes; /* the last suffix that each name was given */
    VEC(const char *) scope;
    int indent;
} Printer;

/* How much a literal may leave to its context. */
typedef enum Context {
    CONTEXT_DEFAULT, /* a bare literal would be an index or an f32 */
    CONTEXT_TYPED,   /* it would get its own type */
    CONTEXT_OTHER    /* it would get another type */
} Context;

static inline void put(Printer *printer, const char *string)
{
    text_add(printer->out, string);
}

static inline void put_var(Printer *printer, const Var *var)
{
    const char *name = map_get(&printer->names, var);
    put(printer, name ? name : var->name);
}

/* Gives the name that the variable is printed with, until the scope shrinks back to `count`. */
const char *printer_declare(Printer *printer, const Var *var);
void printer_leave_scope(Printer *printer, size_t count);

/* In parentheses if it binds less tightly than `precedence`. */
void print_operand(Printer *printer, const Node *node, int precedence, Context context);

void print_list(Printer *printer, const Node *node, size_t first, size_t end, Context context);
void print_element(Printer *printer, const Node *access);
void print_range(Printer *printer, const Node *range);
void print_call(Printer *printer, const Node *call);
void print_region(Printer *printer, const Node *region);

#endif
