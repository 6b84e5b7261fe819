/* The plugin's table, and the JIT: ORC links the same object that --emit=obj would write. */
#include "backend/llvm/compile.h"
#include "backend/llvm/emitter.h"
#include "runtime/export.h"

#include <gnu/lib-names.h>
#include <llvm-c/LLJIT.h>
#include <stdio.h>
#include <stdlib.h>

/* A Jit is ORC's own object. */
static LLVMOrcLLJITRef orc_of(Jit *jit)
{
    return (LLVMOrcLLJITRef)jit;
}

typedef struct Symbol {
    const char *name;
    uintptr_t address;
} Symbol;

typedef struct Linking {
    const Module *module;
    Diagnostics *diagnostics;
    VEC(Symbol) symbols;
    Text object;
    LLVMOrcLLJITRef orc;
    bool linked;
} Linking;

/* An extern that nothing calls need not exist. */
static bool find_symbols(Linking *linking, SymbolFinder find, void *context)
{
    Arena *arena = linking->module->arena;
    CallGraph graph = {0};
    call_graph_build(linking->module, &graph);
    bool found_all = true;
    VEC_EACH(item, &linking->module->functions) {
        const Function *function = *item;
        const FunctionFacts *facts = map_get(&graph.facts, function);
        if (function->kind != FUNCTION_EXTERN || facts->callers.count == 0)
            continue;
        void *address = find ? find(context, function->name) : NULL;
        VEC_PUSH(arena, &linking->symbols, (Symbol){function->name, (uintptr_t)address});
        if (!address)
            diagnose(linking->diagnostics, SEVERITY_ERROR, function->span,
                     "cannot find the extern function '%s'", function->name);
        found_all &= address != NULL;
    }
#define X(name)                        \
    VEC_PUSH(arena, &linking->symbols, \
             (Symbol){RUNTIME_PREFIX #name, (uintptr_t)tirc_native_##name});
    NATIVE_FUNCTIONS(X)
#undef X
    return found_all;
}

static LLVMErrorRef define_symbols(Linking *linking)
{
    size_t count = linking->symbols.count;
    LLVMOrcCSymbolMapPair *pairs = ARENA_NEW(linking->module->arena, LLVMOrcCSymbolMapPair, count);
    for (size_t i = 0; i < count; i++) {
        const Symbol *symbol = &linking->symbols.items[i];
        pairs[i].Name = LLVMOrcLLJITMangleAndIntern(linking->orc, symbol->name);
        pairs[i].Sym.Address = symbol->address;
        pairs[i].Sym.Flags.GenericFlags = LLVMJITSymbolGenericFlagsCallable;
    }
    LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(pairs, count);
    LLVMErrorRef error = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(linking->orc), unit);
    if (error)
        LLVMOrcDisposeMaterializationUnit(unit);
    return error;
}

/* ORC looks only among the process's global symbols, which lack libm's if the host has opened tirc
 * with RTLD_LOCAL. */
static LLVMErrorRef offer_libm(const Linking *linking)
{
    LLVMOrcDefinitionGeneratorRef generator;
    LLVMErrorRef error = LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
        &generator, LIBM_SO, LLVMOrcLLJITGetGlobalPrefix(linking->orc), NULL, NULL);
    if (!error)
        LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(linking->orc), generator);
    return error;
}

static LLVMErrorRef add_object(Linking *linking)
{
    LLVMMemoryBufferRef object = LLVMCreateMemoryBufferWithMemoryRangeCopy(
        linking->object.bytes, linking->object.length, "tirc");
    return LLVMOrcLLJITAddObjectFile(linking->orc, LLVMOrcLLJITGetMainJITDylib(linking->orc),
                                     object);
}

/* Without this, ORC prints. `context` is a place for the first error, or NULL. */
static void keep_cause(void *context, LLVMErrorRef error)
{
    LLVMErrorRef *cause = context;
    if (cause && !*cause)
        *cause = error;
    else
        LLVMConsumeError(error);
}

/* ORC links at the first lookup. Doing that now makes any failure a diagnostic. */
static LLVMErrorRef resolve(Linking *linking, const Function *exported)
{
    const char *name = arena_printf(linking->module->arena, EXPORT_PREFIX "%s", exported->name);
    LLVMOrcExecutionSessionRef session = LLVMOrcLLJITGetExecutionSession(linking->orc);
    LLVMOrcExecutorAddress address;
    LLVMErrorRef cause = NULL;
    LLVMOrcExecutionSessionSetErrorReporter(session, keep_cause, &cause);
    keep_cause(&cause, LLVMOrcLLJITLookup(linking->orc, &address, name));
    LLVMOrcExecutionSessionSetErrorReporter(session, keep_cause, NULL);
    return cause;
}

static void link_object(void *context)
{
    Linking *linking = context;
    LLVMErrorRef error = LLVMOrcCreateLLJIT(&linking->orc, NULL);
    if (!error)
        error = define_symbols(linking);
    if (!error)
        error = offer_libm(linking);
    if (!error)
        error = add_object(linking);
    VEC_EACH(function, &linking->module->functions)
        if (!error && is_exported(*function))
            error = resolve(linking, *function);
    linking->linked = llvm_succeeded(error, linking->diagnostics);
}

static void jit_free(Jit *jit)
{
    if (jit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(orc_of(jit)));
}

static Jit *jit_new(const Module *module, const Target *target, SymbolFinder find, void *context,
                    Diagnostics *diagnostics)
{
    Linking linking = {module, diagnostics, .object = {.arena = module->arena}};
    NativeRequest request = {&(NativeBuild){module, target}, 1, .output = NATIVE_IN_MEMORY};
    if (!find_symbols(&linking, find, context) ||
        !compile_native(&request, &linking.object, diagnostics))
        return NULL;
    bool finished = arena_protect(module->arena, link_object, &linking);
    if (linking.linked)
        return (Jit *)linking.orc;
    jit_free((Jit *)linking.orc);
    if (!finished)
        arena_fail(module->arena, module->arena->failure);
    return NULL;
}

static NativeFunction jit_function(Jit *jit, const char *name)
{
    char *symbol;
    if (asprintf(&symbol, EXPORT_PREFIX "%s", name) < 0)
        return NULL;
    LLVMOrcExecutorAddress address;
    LLVMConsumeError(LLVMOrcLLJITLookup(orc_of(jit), &address, symbol));
    free(symbol);
    return (NativeFunction)address; /* NOLINT(performance-no-int-to-ptr): 0 if it was not found */
}

__attribute__((visibility("default")))
const LlvmPlugin tirc_llvm_plugin = {compile_native, jit_new, jit_function, jit_free};
