/* A host that has no libm of its own, and keeps the compiler's symbols local. */
// RUN: rm -rf %t.lib && mkdir %t.lib && cp %build/public/*.so.0 %t.lib
// RUN: ln -s %build/libtirc-llvm.so %t.lib
// RUN: %cc -I%root/include %s -o %t && env LD_LIBRARY_PATH=%t.lib %t
#include <assert.h>
#include <dlfcn.h>
#include <tirc/compiler.h>

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

int main(void)
{
    static const char text[] = "func @rest(x: f64) -> f64 { return x % 2 + sin(x - 5.5); }";
    void *library = dlopen("libtirc-compiler.so.0", RTLD_NOW | RTLD_LOCAL);
    assert(library);
    TircOptions *options = FIND(tirc_options_new)();
    TircSource source = {"k.tir", text, sizeof text - 1, 0};
    TircCompilation *compilation = FIND(tirc_jit)(&source, options, NULL, NULL);
    TircFunction rest = FIND(tirc_compilation_function)(compilation, "rest");
    TircValue x = {TIRC_FLOAT, .as.real = 5.5}, result;
    TircError error;
    assert(rest && rest(NULL, &x, 1, &result, &error) == 0 && result.as.real == 1.5);
    FIND(tirc_compilation_free)(compilation);
    FIND(tirc_options_free)(options);
}
