/* DWARF's table of source lines, for -g. Without it there is no builder, and nothing is done. */
#include "backend/llvm/emitter.h"

#include <limits.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>
#include <unistd.h>

enum {
    DWARF_VERSION = 4 /* the newest that every perf and Valgrind reads */
};

static LLVMMetadataRef describe_file(const Emitter *emitter, const Source *file)
{
    return LLVMDIBuilderCreateFile(emitter->lines, file->name, strlen(file->name), emitter->folder,
                                   strlen(emitter->folder));
}

static void add_flag(Emitter *emitter, const char *name, unsigned value)
{
    LLVMAddModuleFlag(emitter->module, LLVMModuleFlagBehaviorWarning, name, strlen(name),
                      LLVMValueAsMetadata(constant_i32(emitter, value)));
}

void open_lines(Emitter *emitter, const Source *source, bool is_optimized)
{
    static const char producer[] = "tirc";
    char folder[PATH_MAX];
    emitter->folder = arena_printf(emitter->arena, "%s", getcwd(folder, PATH_MAX) ? folder : ".");
    emitter->source = source;
    emitter->lines = LLVMCreateDIBuilder(emitter->module);
    add_flag(emitter, "Debug Info Version", LLVMDebugMetadataVersion());
    add_flag(emitter, "Dwarf Version", DWARF_VERSION);
    LLVMDIBuilderCreateCompileUnit(emitter->lines, LLVMDWARFSourceLanguageC,
                                   describe_file(emitter, source), producer, sizeof producer - 1,
                                   is_optimized, "", 0, 0, "", 0, LLVMDWARFEmissionFull, 0, false,
                                   false, "", 0, "", 0);
}

void close_lines(Emitter *emitter)
{
    if (emitter->lines)
        LLVMDIBuilderFinalize(emitter->lines);
}

void begin_lines(Emitter *emitter, Span span)
{
    if (!emitter->lines)
        return;
    Frame *frame = &emitter->frame;
    frame->file = source_at(emitter->source, span.line);
    LLVMMetadataRef file = describe_file(emitter, frame->file);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(emitter->lines, file, NULL, 0, LLVMDIFlagZero);
    unsigned line = span.line - frame->file->line_base;
    frame->scope =
        LLVMDIBuilderCreateFunction(emitter->lines, file, frame->name, strlen(frame->name), "", 0,
                                    file, line, type, true, true, line, LLVMDIFlagZero, false);
    LLVMSetSubprogram(frame->function, frame->scope);
    LLVMSetCurrentDebugLocation2(
        emitter->builder,
        LLVMDIBuilderCreateDebugLocation(emitter->context, line, 0, frame->scope, NULL));
}

LLVMMetadataRef move_to_line(Emitter *emitter, Span span)
{
    const Frame *frame = &emitter->frame;
    LLVMMetadataRef before = LLVMGetCurrentDebugLocation2(emitter->builder);
    if (!frame->scope || span.line == 0)
        return before;
    /* Inlining brings in code from other files. */
    const Source *file = source_at(emitter->source, span.line);
    LLVMMetadataRef scope =
        file == frame->file ? frame->scope
                            : LLVMDIBuilderCreateLexicalBlockFile(emitter->lines, frame->scope,
                                                                  describe_file(emitter, file), 0);
    LLVMSetCurrentDebugLocation2(emitter->builder,
                                 LLVMDIBuilderCreateDebugLocation(emitter->context,
                                                                  span.line - file->line_base,
                                                                  span.column, scope, NULL));
    return before;
}
