/* What an atomic stores, and how much of that depends on the order of the work-items. */
#include "reference/kernel.h"

static Value replace(Atomic atomic, Value old, const Value *operands)
{
    if (atomic == ATOMIC_EXCHANGE)
        return operands[0];
    Value value = old.bits == operands[0].bits ? operands[1] : old;
    if (slack_exists(old.slack) || slack_exists(operands[0].slack))
        value.slack = SLACK_UNKNOWN;
    return value;
}

bool update_atomically(Machine *machine, const Node *node, Contention contention, Value old,
                       const Value *operands, Value *updated)
{
    Op combiner = atomic_combiner(node->choice);
    bool commutes = true;
    if (combiner == OP_COUNT) {
        *updated = replace(node->choice, old, operands);
        commutes = node->choice == ATOMIC_EXCHANGE && updated->bits == old.bits &&
                   !slack_exists(old.slack);
    } else if (!(machine->item ? combine_in_any_order : combine)(machine, node, combiner, old,
                                                                 operands[0], updated)) {
        return false;
    }
    if (machine->tolerance &&
        (contention == CONTENTION_MIXED || (contention == CONTENTION_ALIKE && !commutes)))
        updated->slack = SLACK_UNKNOWN;
    return true;
}
