#include "transform/schedule/aim.h"

#include "transform/schedule/names.h"

/* False if the step names something outside the block that has been entered. */
static bool focus_on_words(Scheduler *scheduler, const Primitive *primitive, const Step *step)
{
    if (!scheduler->focus)
        return true;
    Stretch stretch = focus_leave(scheduler);
    for (size_t i = 0; i < step->operands.count; i++)
        widen_to_word(scheduler, signature_letter(primitive->signature, i),
                      &step->operands.items[i], &stretch);
    if (!stretch.is_outside)
        focus_on(scheduler, stretch);
    return !stretch.is_outside;
}

/* Of the first loop or `alloc` that the step names. */
static Site first_named_site(const Scheduler *scheduler, const Primitive *primitive,
                             const Step *step)
{
    Scheduler quiet = *scheduler;
    quiet.diagnostics = &(Diagnostics){.arena = scheduler->ir->arena};
    Site site = {0};
    for (size_t i = 0; i < step->operands.count && !site.node; i++) {
        char letter = signature_letter(primitive->signature, i);
        Operand operand;
        if (letter != 'r' && look_up_word(&quiet, letter, &step->operands.items[i], &operand) &&
            operand.var)
            site = site_of(scheduler, operand.var);
    }
    return site;
}

/* Enters the outermost long block around what the step names first, if there is one. */
static bool enter_long_block(Scheduler *scheduler, const Primitive *primitive, const Step *step)
{
    if (scheduler->body->size <= NODES_OF_FEW_NESTS)
        return false;
    Site site = first_named_site(scheduler, primitive, step);
    for (size_t depth = 1; depth < site.around.count; depth++) {
        const Node *outer = site.around.items[depth];
        /* A step may have to take back such a promise. */
        if (!can_enter(outer) || (outer->op == OP_FOR && promises_no_races(outer)))
            return false;
        if (outer->op == OP_BLOCK && is_worth_entering(outer, FEW_NESTS)) {
            Site block = site_around(scheduler, &site, depth);
            focus_enter(scheduler, &block, FEW_NESTS);
            return true;
        }
    }
    return false;
}

void aim_at_step(Scheduler *scheduler, const Primitive *primitive, const Step *step)
{
    /* Its partial results may last through loops that it does not name. */
    bool looks_outward = primitive == &primitive_rfactor;
    while ((looks_outward && focus_around(scheduler).count > 0) ||
           !focus_on_words(scheduler, primitive, step))
        focus_exit(scheduler);
    while (!looks_outward && enter_long_block(scheduler, primitive, step)) {
        if (!focus_on_words(scheduler, primitive, step)) {
            focus_exit(scheduler);
            return;
        }
    }
}
