/* A band in which each iteration folds values over the same reduction loops, and each value stays
 * the same along either the rows or the columns of the results. */
#ifndef TIRC_TRANSFORM_OFFLOAD_PRODUCT_H
#define TIRC_TRANSFORM_OFFLOAD_PRODUCT_H

#include "transform/offload/tiles.h"

enum {
    ROWS,
    COLUMNS
};

enum {
    MAX_FACTORS = 6,
    MAX_TOTALS = 3
};

/* What a row, or a column, needs at each step of the reduction. */
typedef struct Factor {
    const Var *name; /* in the updates */
    const Node *value;
    unsigned side;
} Factor;

typedef struct Total {
    const Var *name; /* of its running value in the updates, and of its last in the epilogue */
    const Node *start;
    const Node *update; /* lanewise, and with no load */
} Total;

typedef struct Product {
    Axis batch;
    Axis sides[2];
    Axis steps;
    Factor factors[MAX_FACTORS];
    size_t factor_count;
    Total totals[MAX_TOTALS];
    size_t total_count;
    const Node *epilogue; /* the iteration, without its reduction loops */
} Product;

/* reduction.c: finds the steps, the totals and the epilogue. The updates still have loads. */
bool read_reduction(const Offloader *offloader, const Band *band, Product *product);

/* factors.c: sorts the band's loops, and takes the factors out of the updates. */
bool find_factors(const Offloader *offloader, const Band *band, Product *product);

enum {
    SIDE_MEMBERS = 16, /* along each side of a tile */
    SMALL_SHARE = 4,   /* rows, and columns, of a member */
    LARGE_SHARE = 8,
    SHORT_SLAB = 8, /* steps; that many neighbours fill a sector of memory */
    MAX_RUNS = LARGE_SHARE / 2
};

/* The kernel that product.c is writing. */
typedef struct Tiler {
    const Offloader *offloader;
    Module *ir;
    const Product *product;
    int64_t share, size, slab;
    int64_t lanes; /* a member's rows, and its columns, come in runs of so many */
    int64_t runs;
    TilePlace place;
    const Node *seats[2]; /* a member's first row and column in the tile */
    const Var *slabs[MAX_FACTORS];
    const Var *totals[MAX_TOTALS][LARGE_SHARE][MAX_RUNS];
    NodeList *out;
} Tiler;

/* slabs.c */

/* Takes the totals from their starts to their results. */
void emit_reduction(const Tiler *tiler);

/* Where in the tile a run of a member's rows, or of its columns, begins. */
const Node *seat_of_run(const Tiler *tiler, unsigned side, const Node *run);

#endif
