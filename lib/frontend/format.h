/* Lays out source text. It knows tokens and brackets, and no grammar. */
#ifndef TIRC_FRONTEND_FORMAT_H
#define TIRC_FRONTEND_FORMAT_H

#include "support/diagnostics.h"

/* Adds the same tokens and comments to `out`, which is empty, with other blanks between them.
 * Returns false after an error in the diagnostics. */
bool format_source(const Source *source, Text *out, Diagnostics *diagnostics);

#endif
