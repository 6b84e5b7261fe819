#include "backend/llvm/compile.h"

#include "backend/llvm/emitter.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

/* tirc has inlined, vectorized and unrolled already, and said so in its remarks, so LLVM only
 * tidies up: no vectorizer, no inliner, and no unrolling but that of short loops of constant
 * length. */
#define PASSES_AT_O0 "function(sroa,simplifycfg),globaldce"
#define LINEAR_PASSES "function(sroa,early-cse,simplifycfg),deadargelim,globaldce,constmerge"
#define COMBINE "instcombine<no-verify-fixpoint>"
#define COSTLY_PASSES                                                            \
    "function(" COMBINE                                                          \
    ",simplifycfg,loop-mssa(loop-rotate,licm,simple-loop-unswitch),simplifycfg," \
    "loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound>,"            \
    "sroa,gvn,correlated-propagation,dse,adce," COMBINE ",loop-mssa(licm),simplifycfg)"

enum {
    MAX_COSTLY_BLOCKS =
        4000 /* instcombine and gvn take time in the square of a function's checks */
};

typedef struct Compilation {
    const Module *module;
    NativeOutput output;
    Text *out;
    Diagnostics *diagnostics;
    Emitter emitter;
    LLVMMemoryBufferRef code;
    char *text;
    char *complaint; /* the first that LLVM made; no arena may fail under its frames */
} Compilation;

static void report(Diagnostics *diagnostics, const char *message)
{
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "LLVM failed: %s", message);
}

bool llvm_succeeded(LLVMErrorRef error, Diagnostics *diagnostics)
{
    if (!error)
        return true;
    char *message = LLVMGetErrorMessage(error);
    report(diagnostics, message);
    LLVMDisposeErrorMessage(message);
    return false;
}

/* Without this, LLVM prints, and exits after an error. */
static void keep_complaint(LLVMDiagnosticInfoRef info, void *context)
{
    Compilation *compilation = context;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !compilation->complaint)
        compilation->complaint = LLVMGetDiagInfoDescription(info);
}

static void translate(Compilation *compilation)
{
    Emitter *emitter = &compilation->emitter;
    const char *source = compilation->module->source_name;
    LLVMSetSourceFileName(emitter->module, source, strlen(source));
    LLVMSetTarget(emitter->module, emitter->machine->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(emitter->machine->llvm);
    LLVMSetModuleDataLayout(emitter->module, layout);
    LLVMDisposeTargetData(layout);

    emitter->i32 = LLVMInt32TypeInContext(emitter->context);
    emitter->i64 = LLVMInt64TypeInContext(emitter->context);
    emitter->pointer = LLVMPointerTypeInContext(emitter->context, 0);
    emitter->nothing = LLVMVoidTypeInContext(emitter->context);
    call_graph_build(compilation->module, &emitter->calls);
    emit_module(emitter, compilation->module);
}

static bool verify(Compilation *compilation)
{
    char *message = NULL;
    bool broken = LLVMVerifyModule(compilation->emitter.module, LLVMReturnStatusAction, &message);
    const char *reason = take_message(compilation->emitter.arena, message);
    if (broken)
        report(compilation->diagnostics, reason);
    return !broken;
}

static bool run_passes(Compilation *compilation, const char *passes)
{
    const Emitter *emitter = &compilation->emitter;
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(emitter->module, passes, emitter->machine->llvm, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(error, compilation->diagnostics);
}

static bool optimize(Compilation *compilation)
{
    Emitter *emitter = &compilation->emitter;
    if (emitter->target->optimization == 0)
        return run_passes(compilation, PASSES_AT_O0);
    if (!run_passes(compilation, LINEAR_PASSES))
        return false;

    /* Huge functions sit out the costly passes, but not the code generator's own. */
    LLVMAttributeRef skip = attribute(emitter, "optnone", 0);
    LLVMValueRef first = LLVMGetFirstFunction(emitter->module);
    for (LLVMValueRef function = first; function; function = LLVMGetNextFunction(function))
        if (LLVMCountBasicBlocks(function) > MAX_COSTLY_BLOCKS)
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, skip);
    bool succeeded = run_passes(compilation, COSTLY_PASSES);
    for (LLVMValueRef function = first; function; function = LLVMGetNextFunction(function))
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       LLVMGetEnumAttributeKind(skip));
    return succeeded;
}

static void write_output(Compilation *compilation)
{
    const Emitter *emitter = &compilation->emitter;
    if (compilation->output == NATIVE_LLVM) {
        compilation->text = LLVMPrintModuleToString(emitter->module);
        text_add(compilation->out, compilation->text);
        return;
    }
    LLVMCodeGenFileType type =
        compilation->output == NATIVE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    if (!LLVMTargetMachineEmitToMemoryBuffer(emitter->machine->llvm, emitter->module, type,
                                             &compilation->complaint, &compilation->code))
        text_append(compilation->out, LLVMGetBufferStart(compilation->code),
                    LLVMGetBufferSize(compilation->code));
}

static void run(void *context)
{
    Compilation *compilation = context;
    translate(compilation);
    if (verify(compilation) && optimize(compilation))
        write_output(compilation);
    if (compilation->complaint)
        report(compilation->diagnostics, compilation->complaint);
}

bool compile_native(const Module *module, const Target *target, NativeOutput output, bool runs_here,
                    Text *out, Diagnostics *diagnostics)
{
    Machine machine;
    if (!machine_open(&machine, target, runs_here, diagnostics))
        return false;
    size_t errors = diagnostics->errors;
    LLVMContextRef context = LLVMContextCreate();
    Compilation compilation = {
        module, output, out, diagnostics,
        .emitter = {module->arena, target, &machine, .context = context,
                    .module = LLVMModuleCreateWithNameInContext("tirc", context),
                    .builder = LLVMCreateBuilderInContext(context)}};
    LLVMContextSetDiagnosticHandler(context, keep_complaint, &compilation);
    LLVMContextSetDiscardValueNames(context, output != NATIVE_LLVM);

    /* LLVM's objects are freed before a failure of the arena unwinds any further. */
    bool finished = arena_protect(module->arena, run, &compilation);
    LLVMDisposeMessage(compilation.complaint);
    LLVMDisposeMessage(compilation.text);
    LLVMDisposeMemoryBuffer(compilation.code);
    LLVMDisposeBuilder(compilation.emitter.builder);
    LLVMDisposeModule(compilation.emitter.module);
    LLVMContextDispose(context);
    LLVMDisposeTargetMachine(machine.llvm);
    if (!finished)
        arena_fail(module->arena, module->arena->failure);
    return diagnostics->errors == errors;
}
