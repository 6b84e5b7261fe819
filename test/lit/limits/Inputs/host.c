/* Compiles standard input to bytecode through the C API, on a thread with a small stack, and calls
 * it with 5. Prints the result, or else the error with status 1. */
#include <pthread.h>
#include <stdio.h>
#include <tirc/compiler.h>

static char text[1 << 20];
static TircError error = {.message = "out of memory"};

static bool call(const void *bytes, size_t size)
{
    TircModule *module = tirc_module_load(bytes, size, &error);
    TircValue result, five = {TIRC_INT, .as.integer = 5};
    bool called = module && tirc_module_call(module, tirc_module_entry(module), NULL, &five, 1,
                                             &result, &error) == 0;
    if (called)
        printf("%d\n", (int)result.as.integer);
    tirc_module_free(module);
    return called;
}

static void *compile_and_call(void *succeeded)
{
    TircSource source = {"k.tir", text, fread(text, 1, sizeof text, stdin), 0};
    TircOptions *options = tirc_options_new();
    TircCompilation *compilation = options && tirc_options_add(options, "--emit=svm", &error) == 0
                                       ? tirc_compile(&source, options)
                                       : NULL;
    size_t size;
    const void *bytes = compilation ? tirc_compilation_artifact(compilation, &size) : NULL;
    if (compilation && !bytes)
        snprintf(error.message, sizeof error.message, "%s", tirc_compilation_report(compilation));
    *(bool *)succeeded = bytes && call(bytes, size);
    tirc_compilation_free(compilation);
    tirc_options_free(options);
    return NULL;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    bool succeeded = false;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)128 * 1024);
    if (pthread_create(&thread, &attributes, compile_and_call, &succeeded) == 0)
        pthread_join(thread, NULL);
    if (!succeeded)
        fprintf(stderr, "error: %s\n", error.message);
    return !succeeded;
}
