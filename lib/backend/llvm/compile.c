#include "backend/llvm/compile.h"

#include "backend/llvm/ptx/ptx.h"
#include "runtime/export.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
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
/* A GPU's work-item is scalar code, whose calls, loops and arrays LLVM does take apart. Its usual
 * list would split a vector load, and merge the pieces with another branch's unaligned ones. */
#define GPU_PASSES                                                                                \
    "function(nvvm-intr-range),cgscc(inline),globaldce,"                                          \
    "function(sroa,early-cse<memssa>,correlated-propagation,simplifycfg," COMBINE ",reassociate," \
    "loop-mssa(loop-rotate,licm,simple-loop-unswitch),simplifycfg," COMBINE ","                   \
    "loop(indvars,loop-deletion,loop-unroll-full),sroa,infer-address-spaces,gvn,sccp,"            \
    "bdce," COMBINE ","                                                                           \
    "jump-threading,correlated-propagation,adce,dse,loop-mssa(licm),simplifycfg,loop-unroll<O3>," \
    "sroa,early-cse,infer-alignment," COMBINE ",loop-mssa(licm),div-rem-pairs,simplifycfg)"

enum {
    MAX_COSTLY_BLOCKS =
        4000 /* instcombine and gvn take time in the square of a function's checks */
};

typedef struct Version {
    const NativeBuild *build;
    Machine machine;
    const char *needs;
} Version;

typedef struct Compilation {
    const NativeRequest *request;
    Version *versions;
    Machine baseline;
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

static void enter_version(Emitter *emitter, const Version *version)
{
    emitter->target = version->build->target;
    emitter->machine = &version->machine;
}

static ptrdiff_t count_needs(const Version *version)
{
    ptrdiff_t count = 0;
    for (const char *next = version->needs; *next; next++)
        count += *next == ' ';
    return count;
}

/* Wider vectors come first, then more extensions, then what was named first. */
static int compare_versions(const void *left, const void *right)
{
    const Version *a = left, *b = right;
    ptrdiff_t order = (ptrdiff_t)b->build->target->vector_bits - a->build->target->vector_bits;
    order = order ? order : count_needs(b) - count_needs(a);
    return (int)(order ? order : a->build - b->build);
}

static void emit_versions(Compilation *compilation)
{
    Emitter *emitter = &compilation->emitter;
    const NativeRequest *request = compilation->request;
    Version *versions = compilation->versions;
    for (size_t i = 0; i < request->count; i++) {
        enter_version(emitter, &versions[i]);
        versions[i].needs = request->output == NATIVE_IN_MEMORY ? "" : extensions_needed(emitter);
    }
    qsort(versions, request->count, sizeof *versions, compare_versions);

    NativeVersion *described = ARENA_NEW(emitter->arena, NativeVersion, request->count);
    for (size_t i = 0; i < request->count; i++) {
        described[i] = (NativeVersion){versions[i].machine.cpu, versions[i].needs};
        enter_version(emitter, &versions[i]);
        emitter->suffix =
            request->count > 1 ? arena_printf(emitter->arena, ".%s", described[i].cpu) : "";
        emit_module(emitter, versions[i].build->module);
    }
    emitter->machine =
        request->output == NATIVE_IN_MEMORY ? emitter->machine : &compilation->baseline;
    emit_exports(emitter, request, described);
}

static void translate(Compilation *compilation)
{
    Emitter *emitter = &compilation->emitter;
    const char *source = compilation->request->builds->module->source_name;
    LLVMSetSourceFileName(emitter->module, source, strlen(source));
    LLVMSetTarget(emitter->module, emitter->machine->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(emitter->machine->llvm);
    LLVMSetModuleDataLayout(emitter->module, layout);
    LLVMDisposeTargetData(layout);

    emitter->i32 = LLVMInt32TypeInContext(emitter->context);
    emitter->i64 = LLVMInt64TypeInContext(emitter->context);
    emitter->pointer = LLVMPointerTypeInContext(emitter->context, 0);
    emitter->nothing = LLVMVoidTypeInContext(emitter->context);
    const NativeRequest *request = compilation->request;
    if (request->debug_lines)
        open_lines(emitter, request->source, request->builds->target->optimization > 0);
    if (request->device) {
        enter_version(emitter, compilation->versions);
        ptx_emit_module(emitter, request->device, compilation->diagnostics);
    } else {
        emit_versions(compilation);
    }
    close_lines(emitter);
}

static bool verify(Compilation *compilation)
{
    char *message = NULL;
    bool broken = LLVMVerifyModule(compilation->emitter.module, LLVMReturnStatusAction, &message);
    const char *reason = take_message(compilation->emitter.arena, message);
    if (broken)
        diagnose(compilation->diagnostics, SEVERITY_ERROR, (Span){0},
                 "internal error: invalid LLVM IR: %s", reason);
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
    if (emitter->gpu && !run_passes(compilation, "function(sroa,scalarizer)"))
        return false;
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
    bool succeeded = run_passes(compilation, emitter->gpu ? GPU_PASSES : COSTLY_PASSES);
    first = LLVMGetFirstFunction(emitter->module);
    for (LLVMValueRef function = first; function; function = LLVMGetNextFunction(function))
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       LLVMGetEnumAttributeKind(skip));
    if (emitter->gpu)
        ptx_hoist_loads(emitter);
    return succeeded;
}

static void write_output(Compilation *compilation)
{
    Emitter *emitter = &compilation->emitter;
    if (compilation->request->output == NATIVE_LLVM) {
        compilation->text = LLVMPrintModuleToString(emitter->module);
        text_add(compilation->out, compilation->text);
        return;
    }
    if (!emitter->gpu)
        cut_long_blocks(emitter);
    LLVMCodeGenFileType type =
        compilation->request->output == NATIVE_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile;
    if (!LLVMTargetMachineEmitToMemoryBuffer(emitter->machine->llvm, emitter->module, type,
                                             &compilation->complaint, &compilation->code))
        text_append(compilation->out, LLVMGetBufferStart(compilation->code),
                    LLVMGetBufferSize(compilation->code));
}

static bool open_machines(Compilation *compilation)
{
    const NativeRequest *request = compilation->request;
    for (size_t i = 0; i < request->count; i++) {
        Version *version = &compilation->versions[i];
        version->build = &request->builds[i];
        if (!machine_open(&version->machine, version->build->target,
                          request->output == NATIVE_IN_MEMORY, compilation->diagnostics))
            return false;
    }
    compilation->baseline = machine_baseline(&compilation->versions->machine);
    compilation->emitter.machine = &compilation->baseline;
    return true;
}

static void run(void *context)
{
    Compilation *compilation = context;
    if (!open_machines(compilation))
        return;
    size_t errors = compilation->diagnostics->errors;
    translate(compilation);
    if (compilation->diagnostics->errors == errors && verify(compilation) && optimize(compilation))
        write_output(compilation);
    if (compilation->complaint)
        report(compilation->diagnostics, compilation->complaint);
}

bool compile_native(const NativeRequest *request, Text *out, Diagnostics *diagnostics)
{
    Arena *arena = request->builds->module->arena;
    Version *versions = ARENA_NEW(arena, Version, request->count);
    size_t errors = diagnostics->errors;
    LLVMContextRef context = LLVMContextCreate();
    Compilation compilation = {
        request, versions, .out = out, .diagnostics = diagnostics,
        .emitter = {arena, .context = context,
                    .module = LLVMModuleCreateWithNameInContext("tirc", context),
                    .builder = LLVMCreateBuilderInContext(context)}};
    LLVMContextSetDiagnosticHandler(context, keep_complaint, &compilation);
    LLVMContextSetDiscardValueNames(context, request->output != NATIVE_LLVM);

    /* LLVM's objects are freed before a failure of the arena unwinds any further. */
    bool finished = arena_protect(arena, run, &compilation);
    LLVMDisposeMessage(compilation.complaint);
    LLVMDisposeMessage(compilation.text);
    LLVMDisposeMemoryBuffer(compilation.code);
    LLVMDisposeDIBuilder(compilation.emitter.lines);
    LLVMDisposeBuilder(compilation.emitter.builder);
    LLVMDisposeModule(compilation.emitter.module);
    LLVMContextDispose(context);
    for (size_t i = 0; i < request->count; i++)
        LLVMDisposeTargetMachine(versions[i].machine.llvm);
    if (!finished)
        arena_fail(arena, arena->failure);
    return diagnostics->errors == errors;
}
