#include "ir/op.h"

OpInfo op_info(Op op)
{
#define SCALAR(name, spelling, operands, classes, gives_bool, precedence) \
    {spelling, NULL, EFFECT_NONE, LEVEL_LOW, precedence},
#define STRUCTURAL(name, spelling, level, effects) {spelling, NULL, effects, LEVEL_##level, 0},
#define BUILTIN(name, spelling, level, effects, signature) \
    {spelling, signature, effects, LEVEL_##level, 0},
    static const OpInfo table[] = {SCALAR_OPS(SCALAR) STRUCTURAL_OPS(STRUCTURAL)
                                       BUILTIN_OPS(BUILTIN)};
#undef SCALAR
#undef STRUCTURAL
#undef BUILTIN
    OpInfo info = table[op];
    if (op == OP_AND || op == OP_OR)
        info.precedence = op == OP_AND ? PRECEDENCE_AND : PRECEDENCE_OR;
    if (op == OP_FLOORDIV || op == OP_FLOORMOD)
        info.level = LEVEL_HIGH;
    return info;
}

bool op_is_lanewise(Op op)
{
    switch (op) {
    case OP_CAST:
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
    case OP_LOAD:
    case OP_STORE:
    case OP_SELECT:
    case OP_REINTERPRET:
    case OP_CHECKED:
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
        return true;
    default:
        return op_is_scalar(op);
    }
}

typedef struct Reducer {
    const char *name;
    Op combiner;
    Op horizontal;
} Reducer;

static const Reducer *find_reducer(Op op)
{
#define X(name, combiner, horizontal) {name, combiner, horizontal},
    static const Reducer reducers[] = {REDUCERS(X){NULL, OP_COUNT, OP_COUNT}};
#undef X
    const Reducer *reducer = reducers;
    while (reducer->name && reducer->combiner != op && reducer->horizontal != op)
        reducer++;
    return reducer;
}

Op op_combiner_of(Op reduction)
{
    if (op_is_collective(reduction))
        reduction = OP_REDUCE_SUM + (reduction - OP_SUBGROUP_SUM);
    return find_reducer(reduction)->combiner;
}

Op op_horizontal_of(Op combiner)
{
    return find_reducer(combiner)->horizontal;
}

const char *op_reducer_name(Op combiner)
{
    return find_reducer(combiner)->name;
}

const char *atomic_name(Atomic atomic)
{
#define X(name, spelling, combiner) spelling,
    static const char *const names[] = {ATOMICS(X)};
#undef X
    return names[atomic];
}

Op atomic_combiner(Atomic atomic)
{
#define X(name, spelling, combiner) combiner,
    static const Op combiners[] = {ATOMICS(X)};
#undef X
    return combiners[atomic];
}
