#include "commands.h"
#include "compiler/api.h"
#include "console.h"
#include "devices.h"
#include "internal_error.h"
#include "support/stack.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char help[] =
    "usage: tirc [FILE] [-o OUT] [options]           compile; no FILE, or -, is standard input\n"
    "       tirc run   FILE [NAME=VALUE...]          run a function of a .tir or .svm file\n"
    "       tirc bench FILE [NAME=VALUE...]          time it\n"
    "       tirc check FILE [NAME=VALUE...]          compare each back end with the reference\n"
    "       tirc reduce FILE [NAME=VALUE...]         shrink a file that fails that check\n"
    "       tirc tune  FILE [NAME=VALUE...]          search for a faster schedule, and write it\n"
    "       tirc fmt   [FILE...]                     lay out source files, in place\n"
    "\n"
    "examples:\n"
    "  tirc saxpy.tir -o saxpy.svm                   compile to bytecode\n"
    "  tirc saxpy.tir -o saxpy.so                    compile for Python or C\n"
    "  tirc saxpy.tir -o saxpy.ptx                   compile for an NVIDIA GPU; .spv for Intel's\n"
    "  tirc saxpy.py -o saxpy.tir                    import TVMScript\n"
    "  tirc saxpy.tir --emit=asm --mcpu=skylake      show native code\n"
    "  tirc saxpy.tir --remarks                      show the optimized program, and why\n"
    "  tirc run saxpy.tir a=2 X=x.npy Y=y.npy --save=out\n"
    "  tirc bench saxpy.svm n=1000000 --json         sizes let inputs be random\n"
    "  tirc check saxpy.tir -O3\n"
    "  tirc reduce wrong.tir -O3 -o small.tir        or with --emit=KIND, if compiling fails\n"
    "  tirc tune matmul.tir m=512 n=512 p=512 -o matmul.schedule\n"
    "  tirc fmt --check *.tir\n"
    "\n"
    "compiling:\n"
    "  -o, --output=OUT       where to write; - is standard output\n"
    "  --emit=KIND            tir, svm, svm-asm, llvm, asm, obj, so, header, spirv, spirv-asm,\n"
    "                         ptx or manifest; else from OUT's extension\n"
    "  --split-esimd          write OUT's SPMD and ESIMD halves and a manifest;\n"
    "                         FILE may be a .spv\n"
    "  --entry=NAME           the function to run (default: the last)\n"
    "  --fp=MODE              strict, contract (default) or fast\n"
    "  --unchecked            leave subscripts unchecked in native code\n"
    "  --target=TRIPLE        the machine for native code (default: this one)\n"
    "  --mcpu=NAME            its processor; or a device: tgllp, dg2, pvc, opencl-gpu,\n"
    "                         opencl-cpu, sm_75, sm_80, sm_86, sm_89, sm_90 or a later one\n"
    "  --mcpu=a,b,c           a version for each processor; the best that can run is used\n"
    "  -g                     add source lines to native code, for gdb and perf\n"
    "  --vector-bits=N        vectorize for this width, not the target's\n"
    "  --device=DEVICE        where launches run: cpu (default), opencl or cuda\n"
    "\n"
    "passes:\n"
    "  -O0 -O1 -O2 -O3        how much to optimize (default: -O2)\n"
    "  --passes=a,b{key=1}    run just these\n"
    "  --disable-pass=a,b     leave these out\n"
    "  --list-passes          show each pass, its options, and each level's list\n"
    "  --print-after=a,b      print the program after these, or --print-after-all\n"
    "  --time-passes          show how long each took\n"
    "  --remarks              say what was done to each loop, or why not\n"
    "  --schedule=FILE        take schedule scripts from there, not from the source\n"
    "  --print-schedule       print the given or chosen scripts, to edit and give back\n"
    "\n"
    "running:\n"
    "  NAME=VALUE             a literal for a scalar or a size, a .npy file for a buffer\n"
    "  --on=ENGINE            ref, vm, cpu, opencl or cuda (default: cpu; vm for a .svm file)\n"
    "  --list-devices         show the OpenCL and CUDA devices\n"
    "  --use-device=WHICH     take the one with this number, or with this in its name\n"
    "  --save=DIR             write each writable buffer to DIR/NAME.npy\n"
    "  --seed=N               choose other random inputs\n"
    "  --threads=N            use at most this many threads\n"
    "  --link=LIB.so          look for externs there, before libm and libc; or link a .so with it\n"
    "  --allow-raw            trust a .svm file with raw addresses and any extern\n"
    "  --runs=N, --json       bench: how many calls to time; print a JSON object\n"
    "  --budget=SECONDS       tune: how long to search (default: 60)\n"
    "  --trials=N             tune: try at most this many other scripts\n"
    "  --cases=N              check: try N small cases, drawn by --seed, not the usual ones\n"
    "  --source=FILE.tir      check: the program that a .svm file must agree with\n"
    "  --test=PROGRAM         reduce: keep each file for which this gives status 0\n"
    "\n"
    "testing and others:\n"
    "  --verify-diagnostics   match diagnostics with comments like // expected-error {{text}}\n"
    "  --split-input-file     compile each piece between // ----- lines alone\n"
    "  --check                fmt: change nothing; list the files that would change, and fail\n"
    "  --color[=WHEN]         always, never or auto (default)\n"
    "  -h, --help, --version\n"
    "\n"
    "The exit status is 0, 1 for an error in the input or at run time, or 2 for wrong usage.\n";

typedef struct Invocation {
    Arena arena;
    int count;
    char **words;
    int status;
} Invocation;

static int dispatch(const Options *options)
{
    Text text = {.arena = options->arena};
    switch (options->command) {
    case COMMAND_COMPILE:
        return command_compile(options);
    case COMMAND_RUN:
        return command_run(options);
    case COMMAND_BENCH:
        return command_bench(options);
    case COMMAND_CHECK:
        return command_check(options);
    case COMMAND_LIST_DEVICES:
        return command_list_devices(options);
    case COMMAND_REDUCE:
        return command_reduce(options);
    case COMMAND_TUNE:
        return command_tune(options);
    case COMMAND_FORMAT:
        return command_format(options);
    case COMMAND_HELP:
        text_add(&text, help);
        break;
    case COMMAND_VERSION:
        text_add(&text, "tirc " TIRC_VERSION "\n");
        break;
    case COMMAND_LIST_PASSES:
        pipeline_list_passes(&text);
        break;
    }
    output_bytes(text.bytes, text.length);
    return EXIT_SUCCESS;
}

static void invoke(void *context)
{
    Invocation *invocation = context;
    remember_command(&invocation->arena, invocation->count, invocation->words);
    catch_crashes();
    Options options = options_parse(&invocation->arena, invocation->count, invocation->words);
    options.compiler.pipeline.observer = watch_passes();
    invocation->status = dispatch(&options);
}

static void *run_to_the_end(void *context)
{
    Invocation *invocation = context;
    if (!arena_protect(&invocation->arena, invoke, invocation))
        fail("%s", invocation->arena.failure);
    arena_release(&invocation->arena);
    return NULL;
}

int main(int count, char **words)
{
    /* A closed pipe and a file-size limit then fail the write, like a full disk. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    Invocation invocation = {.count = count, .words = words};
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur >= USUAL_STACK_BYTES)
        run_to_the_end(&invocation);
    else if (!stack_run(OWN_STACK_BYTES, run_to_the_end, &invocation))
        fail("out of memory");
    return invocation.status;
}
