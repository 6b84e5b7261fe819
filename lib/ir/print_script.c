#include "ir/print.h"

#include <inttypes.h>

static void print_words(const WordList *words, Text *out)
{
    VEC_EACH(word, words) {
        text_add(out, word > words->items ? ", " : "");
        if (word->kind == WORD_STRING) {
            text_add_quoted(out, word->text);
        } else if (word->kind == WORD_NUMBER) {
            text_printf(out, "%" PRId64, word->number);
        } else {
            if (word->block)
                text_printf(out, "%s.", word->block);
            text_add(out, word->text);
            if (word->number)
                text_printf(out, "#%" PRId64, word->number);
        }
    }
}

void print_script(const char *function, const Script *script, Text *out)
{
    text_printf(out, "schedule @%s {\n", function);
    VEC_EACH(step, &script->steps) {
        text_add(out, step->is_tried ? "  try " : "  ");
        print_words(&step->results, out);
        text_printf(out, "%s%s(", step->results.count ? " = " : "", step->primitive);
        print_words(&step->operands, out);
        text_add(out, ");\n");
    }
    text_add(out, "}\n");
}
