/* Turns syntax into IR, by giving names their meaning and literals their types. Anything that had
 * an error resolves to NULL, which then causes no further errors. */
#ifndef TIRC_FRONTEND_RESOLVE_H
#define TIRC_FRONTEND_RESOLVE_H

#include "frontend/syntax.h"
#include "ir/build.h"

#define MISPLACED_VIEW "a view can only be passed to a buffer parameter of a func or a kernel"

typedef struct Symbol Symbol;

struct Symbol {
    const char *name;
    const Var *var; /* NULL if its declaration had an error */
    Span span;
    Span freed;         /* line 0 until `free` */
    unsigned row_lanes; /* for a buffer of vectors, their lanes; else 1 */
    unsigned scope;
    Symbol *shadowed;
};

/* A `const` has one of `number` and `value`, or after an error neither. */
typedef struct Constant {
    const char *name;
    Span span;
    const char *number; /* a literal, which gets its type where it is used */
    const Node *value;
} Constant;

typedef struct Resolver {
    Module *ir;
    Diagnostics *diagnostics;
    Map functions;        /* by name */
    Map broken;           /* the functions whose signature had an error */
    Map symbols;          /* by name */
    const Map *constants; /* by name: those that the file at hand can see */
    Map flexibilities;
    Map ranges; /* the range or the axis that declares each variable which has one */
    VEC(Symbol *) visible;
    unsigned scope;
    const Function *function;
    unsigned loops;
} Resolver;

static inline const Syntax *part(const Syntax *syntax, size_t position)
{
    return syntax->parts.items[position];
}

/* Looking for a likely name costs a pass over all names, so a flood of errors gets none. */
static inline bool may_suggest(const Diagnostics *diagnostics)
{
    return diagnostics->errors < 100;
}

PRINTF_LIKE(3) const Node *resolver_error(Resolver *resolver, Span span, const char *format, ...);

void note_declaration(Resolver *resolver, Span span, const char *name);

/* Gives the node, or NULL after reporting what is wrong with its types. */
const Node *resolver_check(Resolver *resolver, const Node *node);

void scope_enter(Resolver *resolver);
void scope_leave(Resolver *resolver);
void scope_add(Resolver *resolver, Symbol *symbol);
Symbol *scope_declare(Resolver *resolver, const Syntax *name, const Var *var);

/* NULL for a name that is unknown, freed, or was badly declared. */
Symbol *scope_find(Resolver *resolver, const Syntax *name);

bool resolve_type(Resolver *resolver, const Syntax *name, Type *type);

/* A literal that nothing else gives a type gets `hint`, unless that is KIND_VOID. */
const Node *resolve_expression(Resolver *resolver, const Syntax *syntax, Kind hint);
const Node *resolve_as(Resolver *resolver, const Syntax *syntax, Type type);

/* As resolve_expression, but it may also be a whole buffer, or give no value. */
const Node *resolve_argument(Resolver *resolver, const Syntax *syntax, Kind hint);

/* Any integer, as an index. `role` names it in an error. */
const Node *resolve_index(Resolver *resolver, const Syntax *syntax, const char *role);

/* Resolves operands that must have one kind, which any of them can give to the others. */
bool resolve_peers(Resolver *resolver, size_t count, const Syntax *const *peers, Kind hint,
                   const Node **nodes);

/* For an Op that ir_apply makes. */
const Node *resolve_operation(Resolver *resolver, const Syntax *syntax, Op op, Kind hint);

/* The kind that the literals in an expression would get; KIND_VOID if it decides that itself. */
Kind literal_kind(Resolver *resolver, const Syntax *syntax, Kind hint);
const Node *resolve_number(Resolver *resolver, const Syntax *syntax, Kind kind);

/* A cast or a builtin. */
const Node *resolve_apply(Resolver *resolver, const Syntax *syntax, Kind hint);

/* The first argument of a builtin that takes an element, as a load of it. */
const Node *resolve_element_argument(Resolver *resolver, const Syntax *syntax);

/* The Op that is written as a call with this name, or OP_COUNT. */
Op find_builtin(const char *name);

/* These two also declare the variable; a range does so in a new scope, which the caller leaves. */
const Node *resolve_range(Resolver *resolver, const Syntax *syntax);
const Node *resolve_binding(Resolver *resolver, const Syntax *syntax);

/* Declares the buffer that an `alloc` or a parameter names. A vector type adds a dimension. */
Symbol *declare_buffer(Resolver *resolver, const Syntax *syntax, VarRole role);

/* Adds each dimension or stride in `list` to `shape`. */
bool resolve_shape(Resolver *resolver, const Syntax *list, NodeList *shape);

/* A call's arguments, in `args`. Gives the callee, or NULL. */
const Function *resolve_arguments(Resolver *resolver, const Syntax *syntax, NodeList *args);

/* resolve_constant.c */
const Constant *define_constant(Resolver *resolver, const Syntax *syntax);

/* The constant that a name means here, or NULL. */
const Constant *find_constant(const Resolver *resolver, const char *name);

/* For the name of a constant that has no type, its number; else `syntax` itself. */
const Syntax *spell_out(const Resolver *resolver, const Syntax *syntax);
/* The same, but a minus before the name joins the number if that then fits `kind`. */
const Syntax *spell_out_signed(const Resolver *resolver, const Syntax *syntax, Kind kind);

/* resolve_view.c. The argument of a buffer parameter. */
const Node *resolve_view(Resolver *resolver, const Syntax *syntax);

/* resolve_kernel.c */
const Node *resolve_launch(Resolver *resolver, const Syntax *syntax);
const Node *resolve_part(Resolver *resolver, const Syntax *syntax);
const Node *resolve_atomic(Resolver *resolver, const Syntax *syntax, Atomic atomic);
unsigned resolve_subgroup_size(Resolver *resolver, const Syntax *syntax);

/* whole_subgroups.c. Gives each launch of a kernel that has an invoke_simd a local size, and a
 * check that no sub-group lacks a lane. */
void require_whole_subgroups(Resolver *resolver);

/* resolve_named_block.c. For a part of a schedule block's header that stands elsewhere, it gives
 * the error. */
const Node *resolve_named_block(Resolver *resolver, const Syntax *syntax);

const Node *resolve_block(Resolver *resolver, const Syntax *block);

void resolve_scripts(Module *module, const WrittenScripts *scripts, Diagnostics *diagnostics);

#endif
