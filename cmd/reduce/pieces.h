/* A file as the reducer sees it: tokens and their brackets, or else lines. */
#ifndef TIRC_CMD_REDUCE_PIECES_H
#define TIRC_CMD_REDUCE_PIECES_H

#include "frontend/lexer.h"

typedef struct Piece {
    const char *text;
    size_t length;
    TokenKind kind; /* TOKEN_INVALID for a whole line */
    int opens;      /* 1 for an opening bracket, -1 for a closing one */
} Piece;

typedef VEC(Piece) Pieces;

/* Gives lines for TVMScript, and for text whose tokens or brackets are wrong. */
Pieces pieces_read(Arena *arena, const Source *file);

/* Lays them out as a file of that name. */
Source pieces_write(Arena *arena, const Pieces *pieces, const char *name);

bool piece_is(const Pieces *pieces, size_t at, const char *text);

/* Each of these gives the position after what starts at `at`, or `at` itself if the brackets around
 * it, or the file, end there. An atom is a token, or brackets with all that is in them. */
size_t end_of_atom(const Pieces *pieces, size_t at);
size_t end_of_statement(const Pieces *pieces, size_t at);

bool starts_statement(const Pieces *pieces, size_t at);

#endif
