/* Gives each script to its function. */
#include "frontend/frontend.h"
#include "frontend/resolve.h"
#include "support/suggest.h"

static void refuse_unknown(const Module *module, const WrittenScript *written,
                           Diagnostics *diagnostics)
{
    Suggestion suggestion = {.wrong = written->function};
    if (may_suggest(diagnostics))
        VEC_EACH(function, &module->functions)
            suggestion_offer(&suggestion, (*function)->name);
    diagnose(diagnostics, SEVERITY_ERROR, written->span, "there is no function @%s to schedule%s",
             written->function, suggestion_text(module->arena, &suggestion));
}

void resolve_scripts(Module *module, const WrittenScripts *scripts, Diagnostics *diagnostics)
{
    Map seen = {0};
    VEC_EACH(written, scripts) {
        Function *function = module_find(module, written->function);
        const WrittenScript *twin = function ? map_get(&seen, function) : NULL;
        if (!function) {
            refuse_unknown(module, written, diagnostics);
        } else if (!function->body) {
            diagnose(diagnostics, SEVERITY_ERROR, written->span,
                     "@%s is an extern, which has no loops to schedule", function->name);
        } else if (twin) {
            diagnose(diagnostics, SEVERITY_ERROR, written->span, "@%s already has a schedule",
                     function->name);
            diagnose(diagnostics, SEVERITY_NOTE, twin->span, "it was given here");
        } else {
            map_put(module->arena, &seen, function, written);
            function->script = written->script;
        }
    }
}

bool frontend_read_scripts(Module *module, const Source *source, Diagnostics *diagnostics)
{
    size_t errors = diagnostics->errors;
    WrittenScripts scripts = syntax_parse_scripts(source, diagnostics);
    if (diagnostics->errors == errors)
        resolve_scripts(module, &scripts, diagnostics);
    return diagnostics->errors == errors;
}
