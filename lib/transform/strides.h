/* What the passes must agree on about vectors whose lanes are some elements apart in memory. */
#ifndef TIRC_TRANSFORM_STRIDES_H
#define TIRC_TRANSFORM_STRIDES_H

enum {
    SHUFFLED_STRIDE = 4, /* up to which a back end loads whole vectors, and shuffles them */
    PIECE_BYTES = 16     /* of a row, that transpose-lanes moves at once */
};

#endif
