/* What can be known of functions only once the whole module has been read. */
#include "device.h"
#include "parser.h"

#include <limits.h>

/* Of two parts of a warp the one further from the return runs first. Whatever lies on all paths
 * from a branch is nearer than what comes before it, so the parts meet there again. */
static void measure_distances(Instruction *code, const Function *f)
{
    for (int i = f->first; i < f->end; i++)
        code[i].distance = INT_MAX - 1;
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = f->end - 1; i >= f->first; i--) {
            Instruction *in = &code[i];
            bool leaves = in->op > OP_BARRIER && in->op != OP_CALL;
            int next = leaves && !in->guard.reg ? INT_MAX - 1 : code[i + 1].distance;
            if (in->op == OP_RET || in->op == OP_EXIT)
                next = 0;
            if (in->op == OP_BRA && code[in->target].distance < next)
                next = code[in->target].distance;
            if (next + 1 < in->distance) {
                in->distance = next + 1;
                changed = true;
            }
        }
    }
}

static bool same_sizes(Extents a, Extents b)
{
    for (int i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i].size != b.items[i].size)
            return false;
    return a.count == b.count;
}

static void link_function(Parser *p, Function *kernel, const Function *f, int depth)
{
    Module *m = p->module;
    if (depth > DEEPEST_CALL)
        reject(p, "'%s' recurses or is called too deeply for the simulator", f->name);
    if (!f->end)
        reject(p, "unresolved extern function '%s'", f->name);
    for (Instruction *in = m->code + f->first; in < m->code + f->end; in++) {
        p->line = in->line;
        if (in->label)
            reject(p, "unknown label '%s'", in->label);
        if (in->op == OP_BRA)
            m->code[in->target].joins = true;
        if (!kernel->uses_slot[in->shared_slot])
            kernel->shared_bytes += m->slots.items[in->shared_slot].size;
        kernel->uses_slot[in->shared_slot] = true;
        if (accesses_memory(in) && (in->space == SHARED || in->space == GENERIC) &&
            access_bytes(in) < kernel->shared_grain)
            kernel->shared_grain = access_bytes(in);
        if (in->op != OP_CALL)
            continue;
        link_function(p, kernel, in->callee, depth + 1);
        if (!same_sizes(in->arguments, in->callee->parameters) ||
            !same_sizes(in->results, in->callee->results))
            reject(p, "the call does not match the parameters of '%s'", in->callee->name);
    }
    measure_distances(m->code, f);
}

static void check_limit(Parser *p, const Function *f, const char *what, uint64_t size, int most)
{
    if (size > (uint64_t)most)
        reject(p, "'%s' uses too much %s: %zu bytes, of %d", f->name, what, size, most);
}

void link_module(Parser *p)
{
    for (Function *f = p->module->functions; f; f = f->next) {
        if (!f->is_kernel)
            continue;
        f->uses_slot = own(p->module, p->module->slots.count);
        f->shared_grain = UINT_MAX;
        link_function(p, f, f, 0);
        p->line = p->module->code[f->first].line;
        check_limit(p, f, "shared memory", f->shared_bytes, MOST_SHARED);
        check_limit(p, f, "parameter space", f->parameter_bytes, MOST_PARAMETER_BYTES);
        check_limit(p, f, "local memory", f->local_bytes, MOST_LOCAL);
        f->most_dynamic_shared = MOST_SHARED - (int)f->shared_bytes;
    }
}
