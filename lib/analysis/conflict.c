#include "analysis/conflict.h"

#include "analysis/access.h"
#include "support/text.h"

static void explain_side(Diagnostics *diagnostics, const Conflict *conflict, bool is_later)
{
    const Node *node = is_later ? conflict->later : conflict->earlier;
    bool writes = is_later ? conflict->later_writes : conflict->earlier_writes;
    if (!conflict->has_example) {
        diagnose(diagnostics, SEVERITY_NOTE, node->span, "%s iteration may %s %s here",
                 is_later ? "a later" : "one", writes ? "write" : "read",
                 describe_access(diagnostics->arena, node, conflict->var));
        return;
    }
    Text element = {.arena = diagnostics->arena};
    for (unsigned d = 0; d < conflict->var->rank; d++)
        text_printf(&element, "%s%lld", d ? ", " : "", (long long)conflict->element[d]);
    diagnose(diagnostics, SEVERITY_NOTE, node->span, "iteration %lld %s %s[%s] here",
             (long long)conflict->iterations[is_later], writes ? "writes" : "reads",
             conflict->var->name, text_string(&element));
}

void explain_conflict(Diagnostics *diagnostics, const Conflict *conflict)
{
    explain_side(diagnostics, conflict, false);
    explain_side(diagnostics, conflict, true);
}
