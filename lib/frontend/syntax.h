/* The syntax tree: a program as written, before names and types mean anything. */
#ifndef TIRC_FRONTEND_SYNTAX_H
#define TIRC_FRONTEND_SYNTAX_H

#include "ir/ir.h"

enum {
    MAX_NESTING = 500
};

/* Each with its text, then its parts. A part in brackets is NULL when it is left out. */
typedef enum SyntaxKind {
    SYNTAX_LIST,     /* items... */
    SYNTAX_NUMBER,   /* the digits, with any minus */
    SYNTAX_BOOL,     /* "true" or "false" */
    SYNTAX_STRING,   /* the bytes */
    SYNTAX_NAME,     /* the name; types are names too */
    SYNTAX_OPERATOR, /* ->choice is the Op; operands... */
    SYNTAX_ELEMENT,  /* the buffer; subscripts... */
    SYNTAX_INTERVAL, /* a subscript of a slice; [start], [end] */
    SYNTAX_SLICE,    /* of what is no name; a list of subscripts, the view */
    SYNTAX_APPLY,    /* a builtin or a type; arguments... */
    SYNTAX_CALL,     /* the function, ->choice its Op; a list of arguments, [a list of sizes] */
    SYNTAX_REDUCER,  /* its name; a list of ranges, the value */
    SYNTAX_RANGE,    /* the variable; start, end, [step] */
    SYNTAX_LET,    /* the variable, ->choice its VarRole; [type], value, [an expression's result] */
    SYNTAX_ALLOC,  /* the buffer; type, a list of dimensions, [space] */
    SYNTAX_FREE,   /* the buffer */
    SYNTAX_ASSIGN, /* ->choice is the Op of `+=` and the like, else OP_ASSIGN; target, value */
    SYNTAX_FOR,    /* ->choice is the LoopKind; a list of ranges, [a list of attributes], body */
    SYNTAX_ATTRIBUTE, /* the key; the value */
    SYNTAX_WHILE,     /* condition, body */
    SYNTAX_IF,        /* condition, body, [body] */
    SYNTAX_ASSERT,    /* condition, message, values... */
    SYNTAX_GRID,      /* lists of: global sizes, [local sizes], [offsets] */
    SYNTAX_LAUNCH,    /* a call, a grid */
    SYNTAX_PART,      /* ->choice is the Mapping; its grid, the launch's, body */
    SYNTAX_NAMED,     /* a schedule block's name; body, which starts with the next three */
    SYNTAX_AXES,      /* ->choice is the AxisKind; for each, a range of its value, [start, end] */
    SYNTAX_REGIONS,   /* ->choice is the RegionKind; names, or elements of lists of start, [end] */
    SYNTAX_INIT,      /* body */
    SYNTAX_JUMP,      /* or a barrier; ->choice is the Op; the result, if there is one */
    SYNTAX_PARAM,     /* its name, ->choice its VarRole; type, [dimensions], [strides] */
    SYNTAX_CONSTANT,  /* its name; [type], value */
    SYNTAX_INCLUDE,   /* the path */
    SYNTAX_FUNCTION   /* its name, ->choice its FunctionKind; parameters, [result], [body], [the
                         sub-group size, or the word `pure`], [the word `esimd`] */
} SyntaxKind;

typedef struct Syntax Syntax;

struct Syntax {
    uint8_t kind;
    uint8_t choice;
    uint16_t depth;
    Span span;
    const char *text;
    VEC(const Syntax *) parts;
};

typedef struct WrittenScript {
    const char *function;
    Span span;
    Script *script;
} WrittenScript;

typedef VEC(WrittenScript) WrittenScripts;

/* A list of functions, constants and includes, which is whole only if no error was reported. */
const Syntax *syntax_parse(const Source *source, WrittenScripts *scripts, Diagnostics *diagnostics);

/* For a file that holds only scripts. */
WrittenScripts syntax_parse_scripts(const Source *source, Diagnostics *diagnostics);

#endif
