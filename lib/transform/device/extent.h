/* How large a value of a kernel can be, in terms that its host knows before the launch. */
#ifndef TIRC_TRANSFORM_DEVICE_EXTENT_H
#define TIRC_TRANSFORM_DEVICE_EXTENT_H

#include "ir/walk.h"

/* An upper bound of `value`, an index, made of the kernel's scalar parameters and sizes and the
 * builtins that give its range; or NULL. `declarations` is from collect_declarations. */
const Node *greatest_in_launch(Module *ir, const Map *declarations, const Node *value);

#endif
