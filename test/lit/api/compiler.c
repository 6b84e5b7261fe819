/* The compiler library, through its public header alone. */
// RUN: rm -rf %t.lib && mkdir %t.lib && cp %build/public/*.so.0 %t.lib
// RUN: ln -s %build/libtirc-llvm.so %t.lib
// RUN: %cc -I%root/include %s %t.lib/*.so.0 -Wl,-rpath,%t.lib -lm -o %t
// RUN: cd %t.lib && printf "\nconst N = oops;" > part.tir && %t
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tirc/compiler.h>

static const char squares[] = "func @squares(n: index) -> index {\n"
                              "  var total = 0;\n"
                              "  for i in 0..n { total += i * i; }\n"
                              "  return total;\n"
                              "}\n";

static TircSource source_of(const char *name, const char *text)
{
    return (TircSource){name, text, strlen(text), 0};
}

/* The compilation outlives its options. */
static TircCompilation *compile(const char *text, const char *option, const char *script)
{
    TircOptions *options = tirc_options_new();
    TircSource source = source_of("k.tir", text), scripts = source_of("k.schedule", script);
    TircError error;
    assert(tirc_options_add(options, option, &error) == 0);
    assert(tirc_options_add_schedule(options, &scripts, &error) == 0);
    TircCompilation *compilation = tirc_compile(&source, options);
    tirc_options_free(options);
    return compilation;
}

static void refuse_options(void)
{
    static const char *const cases[][2] = {{"-O4", "-O takes"},
                                           {"--fp=loose", "contract, strict or fast"},
                                           {"--emit=", "needs a value"},
                                           {"--json", "not an option"},
                                           {"", "not an option"}};
    TircOptions *options = tirc_options_new();
    TircError error;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert(tirc_options_add(options, cases[i][0], &error) &&
               strstr(error.message, cases[i][1]));
    tirc_options_free(options);

    TircCompilation *compilation = compile(squares, "--passes=absent", "");
    assert(!tirc_compilation_succeeded(compilation));
    assert(strstr(tirc_compilation_report(compilation), "'absent'"));
    tirc_compilation_free(compilation);
}

static void place_diagnostics(void)
{
    TircSource source = source_of("big.c", "func @f() -> i32 {\r\n  return oops;\r\n}");
    source.lines_before = 40;
    TircCompilation *compilation = tirc_compile(&source, NULL);
    const TircDiagnostic *first = tirc_compilation_diagnostic(compilation, 0);
    assert(first->severity == TIRC_SEVERITY_ERROR && strstr(first->message, "oops"));
    assert(first->line == 42 && first->column == 10 && first->length == 4);
    assert(!tirc_compilation_diagnostic(compilation, 1));
    assert(strstr(tirc_compilation_report(compilation), "big.c:42:10: error"));
    assert(!tirc_compilation_artifact(compilation, NULL));
    tirc_compilation_free(compilation);

    compilation = compile("include \"part.tir\";", "-O2", "");
    first = tirc_compilation_diagnostic(compilation, 0);
    assert(strstr(first->file, "part.tir") && first->line == 2 && first->column == 11);
    tirc_compilation_free(compilation);

    compilation = compile(squares, "-O2", "\nschedule @absent {}");
    first = tirc_compilation_diagnostic(compilation, 0);
    assert(strcmp(first->file, "k.schedule") == 0 && first->line == 2);
    tirc_compilation_free(compilation);
}

static void make_artifacts(void)
{
    size_t size;
    TircCompilation *compilation = compile(squares, "--emit=svm", "");
    const void *bytes = tirc_compilation_artifact(compilation, &size);
    TircError error;
    TircModule *module = tirc_module_load(bytes, size, &error);
    assert(module && !tirc_compilation_function(compilation, "squares"));
    tirc_compilation_free(compilation);
    TircValue n = {TIRC_INT, .as.integer = 10}, result;
    assert(tirc_module_call(module, 0, NULL, &n, 1, &result, &error) == 0);
    assert(result.as.integer == 285);
    tirc_module_free(module);

    compilation = compile(squares, "--emit=obj", "");
    assert(memcmp(tirc_compilation_artifact(compilation, NULL), "\177ELF", 4) == 0);
    tirc_compilation_free(compilation);

    compilation = compile(squares, "--remarks", "");
    assert(strstr(tirc_compilation_artifact(compilation, NULL), "func @squares"));
    assert(tirc_compilation_diagnostic(compilation, 0)->severity == TIRC_SEVERITY_REMARK);
    tirc_compilation_free(compilation);
}

static void ignore_rounding_mode(void)
{
    static const char text[] = "func @f() -> f32 { return f32(0.7) / 3; }";
    TircCompilation *usual = compile(text, "-O2", "");
    fesetround(FE_UPWARD);
    TircCompilation *upward = compile(text, "-O2", "");
    assert(fegetround() == FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert(
        !strcmp(tirc_compilation_artifact(usual, NULL), tirc_compilation_artifact(upward, NULL)));
    tirc_compilation_free(usual);
    tirc_compilation_free(upward);
}

static int64_t triple(int64_t x)
{
    return 3 * x;
}

static void *find_triple(void *context, const char *name)
{
    return strcmp(name, context) == 0 ? (void *)triple : NULL;
}

static int64_t jit_and_call(const char *callee, TircExternFinder find, int64_t x)
{
    char text[200];
    snprintf(text, sizeof text,
             "extern func @%s(x: i64) -> i64; func @f(x: i64) -> i64 { return @%s(x) + 1; }",
             callee, callee);
    TircSource source = source_of(NULL, text);
    TircCompilation *compilation = tirc_jit(&source, NULL, find, "triple");
    TircFunction f = tirc_compilation_function(compilation, "f");
    assert(tirc_compilation_succeeded(compilation) == (f != NULL));
    assert(!tirc_compilation_function(compilation, "g"));
    TircValue argument = {TIRC_INT, .as.integer = x}, result = {0};
    assert(!f || f(NULL, &argument, 1, &result, &(TircError){0}) == 0);
    tirc_compilation_free(compilation);
    return result.as.integer;
}

static void *use_everything(void *unused)
{
    make_artifacts();
    assert(jit_and_call("labs", NULL, -7) == 8);
    assert(jit_and_call("triple", find_triple, 5) == 16);
    assert(jit_and_call("triple", NULL, 5) == 0);
    return unused;
}

int main(void)
{
    refuse_options();
    place_diagnostics();
    ignore_rounding_mode();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert(pthread_create(&threads[i], NULL, use_everything, NULL) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
