#include "ir/view.h"

_Static_assert(sizeof(Scalar) * 8 / CUT_BITS >= MAX_RANK, "a slice has bits for each dimension");

Cut slice_cut(const Node *slice, unsigned dimension)
{
    Cut cut = {0};
    for (unsigned d = 0, last = 0; d <= dimension; d++) {
        Scalar bits = slice->value >> (CUT_BITS * d);
        cut.start = bits & CUT_HAS_START ? ++last : 0;
        cut.end = bits & CUT_HAS_END ? ++last : 0;
        cut.is_point = bits & CUT_IS_POINT;
    }
    return cut;
}

const Var *view_buffer(const Node *view)
{
    while (op_is_view(view->op))
        view = view->args[0];
    return view->op == OP_BUFFER ? view->var : NULL;
}

unsigned view_rank(const Node *view)
{
    return view->op == OP_BUFFER ? view->var->rank : view->choice;
}
