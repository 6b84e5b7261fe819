/* The words that start a SPIR-V module, which its writers and the runtime both read. */
#ifndef TIRC_SCALAR_SPIRV_HEADER_H
#define TIRC_SCALAR_SPIRV_HEADER_H

enum {
    HEADER_WORDS = 5,
    MINOR_VERSION_BYTE = 5,
    BOUND_WORD = 3 /* every id is below it */
};

#endif
