/* What the files of `lower-views` share. */
#ifndef TIRC_TRANSFORM_VIEWS_VIEWS_H
#define TIRC_TRANSFORM_VIEWS_VIEWS_H

#include "transform/pass.h"

/* A part of an array: where it starts in each of the array's dimensions, and which of them it
 * keeps. */
typedef struct Box {
    unsigned rank;
    const Node *whole[MAX_RANK]; /* the array's dimensions */
    const Node *start[MAX_RANK];
    bool is_point[MAX_RANK];
} Box;

/* Where a view lies in a buffer. Any chain of slices and reshapes comes to this one form, so a
 * function that passes views to itself needs only a few copies. */
typedef struct Window {
    const Node *buffer; /* its OP_PARAM or OP_ALLOC */
    Box box;
    /* If so, the box's elements from `offset` on are an array, of which the view is `inner`. */
    bool is_reshaped;
    const Node *extents[MAX_RANK]; /* of the dimensions that `box` keeps */
    const Node *offset;
    Box inner;
} Window;

/* window.c. A `shape` is the declaration that has the view's own dimensions. */
Window window_of(Module *ir, const Node *buffer);
void window_slice(Module *ir, Window *window, const Node *slice);
void window_reshape(Module *ir, Window *window, const Node *shape, const Node *reshape);
unsigned box_kept(const Box *box);

/* The buffer's subscripts for the view's. */
void window_locate(Module *ir, const Window *window, const Node *const *subscripts,
                   const Node **located);

/* That the view lies within the buffer. */
const Node *window_fits(Module *ir, const Window *window, const Node *shape);

/* A function whose calls are to be lowered: one as it was written, or a copy that takes views. */
typedef struct Scope {
    Function *function;
    const Function *source;
    const struct Scope *caller; /* which first needed this copy */
    Map shapes;                 /* of each buffer, and of each parameter that became a view */
    Map windows;                /* of those parameters */
} Scope;

typedef struct Lowerer {
    const PassRun *run;
    Map bodies; /* by function, as they were before this pass */
    Map copies; /* by a description of what they take */
    VEC(Scope *) scopes;
    const Scope *scope;
} Lowerer;

/* arguments.c. Emits the checks of a call's arguments. Maps the callee's parameters and sizes, in
 * `values`, to what stands for them, and gives a window for each argument that is a buffer. */
const Window *bind_views(Module *ir, const Scope *scope, const Node *call, NodeList *out,
                         Map *values);

/* copies.c. The same call, of a copy of the callee that takes whole buffers; NULL after an
 * error. */
const Node *call_copy_for(Lowerer *lowerer, const Node *call, const Window *windows,
                          const Map *values);

static inline bool is_view_in(const Scope *scope, const Node *argument)
{
    return op_is_view(argument->op) ||
           (argument->op == OP_BUFFER && map_get(&scope->windows, argument->var));
}

#endif
