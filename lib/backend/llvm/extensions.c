/* Which extensions a CPU has. LLVM-C cannot say, but its inliner knows: it inlines a function only
 * into one whose CPU has all that the function asks for. */
#include "backend/llvm/emitter.h"
#include "runtime/cpu.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

#define X(name, ...) name,
static const char *const x86_names[] = {X86_EXTENSIONS(X) NULL};
static const char *const aarch64_names[] = {AARCH64_EXTENSIONS(X) NULL};
#undef X

static LLVMValueRef begin_probe(Emitter *emitter, const char *name, const char *features)
{
    LLVMValueRef function =
        new_function(emitter, name, LLVMFunctionType(emitter->nothing, NULL, 0, false));
    add_text_attribute(emitter, function, "target-features", features);
    LLVMPositionBuilderAtEnd(emitter->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, function, ""));
    return function;
}

/* Leaves a call to the function of each name that the CPU lacks. */
static void probe(Emitter *emitter, const char *const *names)
{
    for (const char *const *name = names; *name; name++) {
        begin_probe(emitter, *name, arena_printf(emitter->arena, "+%s", *name));
        LLVMBuildRetVoid(emitter->builder);
    }
    begin_probe(emitter, "", "");
    for (const char *const *name = names; *name; name++)
        call_by_name(emitter, *name, emitter->nothing, 0, NULL);
    LLVMBuildRetVoid(emitter->builder);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMConsumeError(LLVMRunPasses(emitter->module, "inline", emitter->machine->llvm, options));
    LLVMDisposePassBuilderOptions(options);
}

const char *extensions_needed(const Emitter *emitter)
{
    const Machine *machine = emitter->machine;
    const char *const *names = machine->is_x86 ? x86_names : aarch64_names;
    Text needs = {.arena = emitter->arena};
    /* x86's list of the host's features is complete, and quicker to read. */
    if (machine->is_x86 && strchr(machine->features, '+')) {
        const char *listed = arena_printf(emitter->arena, "%s,", machine->features);
        for (const char *const *name = names; *name; name++)
            if (strstr(listed, arena_printf(emitter->arena, "+%s,", *name)))
                text_printf(&needs, "%s ", *name);
        return text_string(&needs);
    }
    Emitter aside = *emitter;
    aside.module = LLVMModuleCreateWithNameInContext("probe", emitter->context);
    LLVMSetTarget(aside.module, machine->triple);
    probe(&aside, names);
    for (const char *const *name = names; *name; name++)
        if (!LLVMGetFirstUse(LLVMGetNamedFunction(aside.module, *name)))
            text_printf(&needs, "%s ", *name);
    LLVMDisposeModule(aside.module);
    return text_string(&needs);
}
