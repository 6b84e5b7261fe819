/* `tirc FILE`: compiles a file and writes the result. */
#include "annotations.h"
#include "backend/stackvm/stackvm.h"
#include "commands.h"
#include "compiler/api.h"
#include "console.h"
#include "files.h"
#include "frontend/frontend.h"
#include "halves.h"
#include "link.h"
#include "runtime/vm/vm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void disassemble(const Options *options, const Source *file)
{
    options_refuse_schedules(options, file);
    if (options->compiler.emit != EMIT_SVM_ASM)
        fail("'%s' is compiled bytecode: run it, or show it with --emit=svm-asm", file->name);
    Text text = {.arena = options->arena};
    TircError error = {0};
    if (!stackvm_disassemble(file->text, file->length, &text, &error))
        fail("%s: %s", file->name, error.message);
    write_file(options->arena, options->output, text.bytes, text.length);
}

/* Returns whether the piece passes, which it can do with errors if they were expected. */
static bool report(const Options *options, const Compilation *job)
{
    show_log(job);
    Diagnostics shown = options->verify_diagnostics
                            ? verify_diagnostics(&job->source, &job->diagnostics)
                            : job->diagnostics;
    show_diagnostics(&shown, &job->source);
    return shown.errors == 0;
}

/* They keep out of the way of other output. */
static void show_schedules(const Options *options, const Text *scripts)
{
    if (options->output && strcmp(options->output, "-") == 0)
        fputs(text_string(scripts), stderr);
    else
        output_bytes(scripts->bytes, scripts->length);
}

static void write_output(const Options *options, const Text *output)
{
    Source file = options->compiler.emit == EMIT_SO
                      ? link_library(options, output)
                      : (Source){.text = output->bytes, .length = output->length};
    write_file(options->arena, options->output, file.text, file.length);
}

int command_compile(const Options *options)
{
    Arena *arena = options->arena;
    TircOptions wishes = options->compiler;
    Pipeline pipeline;
    require_usage(options_pipeline_to_emit(&wishes, &pipeline));
    wishes.lent_pipeline = &pipeline;
    if (options->compiler.splits)
        check_names_of_halves(options);
    else if (options->output)
        options_refuse_overwriting(options, options->output);
    Source file =
        read_file(arena, options->input,
                  emit_is_for_device(options->compiler.emit) ? MAX_SPIRV_BYTES : MAX_SOURCE_BYTES);
    if (vm_recognizes(file.text, file.length)) {
        disassemble(options, &file);
        return EXIT_SUCCESS;
    }

    Sources pieces = options->split_input ? split_source(arena, &file) : (Sources){&file, 1, 1};
    Text output = {.arena = arena};
    Text scripts = {.arena = arena};
    bool passed = true;
    bool compiled_any = false;
    VEC_EACH(piece, &pieces) {
        TircCompilation *compilation = tirc_compile(
            &(TircSource){piece->name, piece->text, piece->length, piece->lines_before}, &wishes);
        if (!compilation)
            fail("out of memory");
        const Compilation *job = &compilation->job;
        if (tirc_compilation_succeeded(compilation)) {
            text_add(&output, compiled_any ? "// -----\n" : "");
            text_append(&output, job->artifact.bytes, job->artifact.length);
            if (options->print_schedule)
                print_schedules(job, &scripts);
            compiled_any = true;
        }
        passed &= report(options, job);
        if (passed && job->splits && job->split)
            write_halves(options, job);
        tirc_compilation_free(compilation);
    }
    if (passed && options->print_schedule)
        show_schedules(options, &scripts);
    if (passed && compiled_any && options->output && !options->compiler.splits)
        write_output(options, &output);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
