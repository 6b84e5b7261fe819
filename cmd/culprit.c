#include "culprit.h"

#include "console.h"

typedef struct Search {
    const Engine *engine;
    FindDifference *find;
    void *context;
    unsigned passes;
    const Pass *last;
    const char *difference; /* after that pass; NULL while there is none */
} Search;

static void evaluate_after(void *context, const Pass *pass, const Module *module, bool changed)
{
    Search *search = context;
    if (search->difference)
        return;
    search->passes++;
    search->last = pass;
    if (!changed)
        return;
    Engine evaluator = engine_evaluating(search->engine, module);
    search->difference = search->find(search->context, &evaluator);
}

void name_culprit(const Options *options, const Engine *engine, FindDifference *find, void *context)
{
    if (!engine->pipeline)
        return;
    /* Once a device's kernels are taken from their host, neither half is a whole program. */
    const Pipeline *whole = engine->pipeline->whole;
    Pipeline pipeline = whole ? *whole : *engine->pipeline;
    Search search = {engine, find, context, .last = NULL};
    pipeline.options.observer = (PassObserver){NULL, evaluate_after, &search};
    compile(options->arena, &(Compilation){engine->source, options->compiler.schedules, &pipeline,
                                           .emit = EMIT_NOTHING});
    if (search.difference)
        note("the first pass that changes the result is %s: it is number %u, and after it %s",
             search.last->name, search.passes, search.difference);
    else if (whole)
        note("no pass on the whole module changes the result, so the fault lies in the device, or "
             "in the last steps to its code or its host's");
    else
        note("no pass changes the result, so the fault lies in the back end for %s",
             engine_name(engine->kind));
}
