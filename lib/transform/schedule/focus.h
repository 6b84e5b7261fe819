/* Each step walks the scheduler's body. In a long function that is only a few nests, the focus, so
 * a step costs no more than in a short one. This keeps the other statements, what they establish,
 * and how often each name stands in them. With no focus, nothing is outside. */
#ifndef TIRC_TRANSFORM_SCHEDULE_FOCUS_H
#define TIRC_TRANSFORM_SCHEDULE_FOCUS_H

#include "transform/schedule/scheduler.h"

enum {
    NODES_A_NEST = 400, /* larger nests, and other code, count as several */
    NODES_OF_FEW_NESTS = FEW_NESTS * NODES_A_NEST
};

/* The statements that have loops. */
size_t count_nests(const Node *block);

/* Whether the body has more nests, or as much code as more would have. */
bool is_longer_than(const Node *body, size_t nests);

/* The same for an inner block, whose largest statement would be no smaller in a piece. */
bool is_worth_entering(const Node *block, size_t nests);

/* Whether the code inside runs as it is written, so that steps need not see what is around it. */
bool can_enter(const Node *node);

/* Narrows the body to its first `nests` nests, if it has more. */
void focus_open(Scheduler *scheduler, size_t nests);

/* The same for a block inside the body, which takes the place of the function until focus_exit has
 * put it back. `block` has the way to it. */
void focus_enter(Scheduler *scheduler, const Site *block, size_t nests);
void focus_exit(Scheduler *scheduler);

/* What stands around the blocks that have been entered, from the outside in. */
NodeList focus_around(const Scheduler *scheduler);

/* Moves on to the next so many. False at the end. */
bool focus_advance(Scheduler *scheduler, size_t nests);

/* Ends any focus, and gives the whole body. */
const Node *focus_close(Scheduler *scheduler);

typedef enum Mention {
    MENTION_LOOP,
    MENTION_ALLOC,
    MENTION_LOAD,
    MENTION_USE, /* of a buffer, in any way */
    MENTION_BLOCK,
    MENTION_COUNT
} Mention;

/* Consecutive nests, by their positions. */
typedef struct Stretch {
    size_t first, end;
    bool is_outside; /* some of them are not in the block that has been entered */
} Stretch;

/* For a given script: empties the body, and gives an empty stretch. That is widened to the nest
 * with one mention of a name, counted from 1, or with 0 to all of them, and becomes the body. */
Stretch focus_leave(Scheduler *scheduler);
void widen_to(Scheduler *scheduler, Mention mention, const char *name, size_t number,
              Stretch *stretch);
void focus_on(Scheduler *scheduler, Stretch stretch);

typedef struct Mentions {
    size_t before, after;
} Mentions;

Mentions count_outside(const Scheduler *scheduler, Mention mention, const char *name);

/* Whether a buffer that no loop or branch of the body declares is from `alloc`, and lives on. */
bool is_used_outside(const Scheduler *scheduler, const Var *buffer);

/* Whether a loop or a buffer outside has the name. */
bool is_taken_outside(const Scheduler *scheduler, const char *name);

/* `stem` for 1, and then `stem2` and so on. */
const char *numbered_name(Arena *arena, const char *stem, size_t number);

/* A number below which each of those names is taken outside. */
size_t focus_first_free(const Scheduler *scheduler, const char *stem);

/* New facts, which hold at the start of the body. */
Facts *focus_facts(const Scheduler *scheduler);

/* Adds the buffers that the body uses and that are declared before it. */
void focus_add_shapes(const Scheduler *scheduler, Map *shapes);

#endif
