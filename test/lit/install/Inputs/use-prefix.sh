#!/bin/sh
# Builds and runs the examples that are installed under PREFIX, in the empty folder WORK.
# Usage: use-prefix.sh PREFIX WORK
set -eux
prefix=$1
export PATH="$prefix/bin:/usr/bin:/bin" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
cp -r "$prefix/share/tirc/examples" "$2"
cd "$2/examples/c"

run_examples() {
    [ "$(./bytecode)" = '@saxpy(a: f32, X: f32[n], Y: inout f32[n]) -> void
12 24 36' ]
    [ "$(./native)" = '2 3 4 5' ]
    [ "$(./jit)" = 13 ]
}

make -s
run_examples

cc bytecode.c -Wl,-Bstatic $(pkg-config --static --cflags --libs tirc-runtime | sed s/-lm//) \
    -Wl,-Bdynamic -lm -o bytecode
run_examples

cmake -B build -DCMAKE_PREFIX_PATH="$prefix" > /dev/null
cmake --build build > /dev/null
(cd build && run_examples)

# Each of the files in lib/tirc.
tirc ../kernels/saxpy.tir -o saxpy.so
cc native.c ./saxpy.so -o native
run_examples
tirc check ../kernels/saxpy.tir n=100 | grep 'agrees on ref, vm, cpu'
tirc ../kernels/saxpy.tir --emit=spirv-asm | grep -c OpEntryPoint
[ "$(tirc --version)" = "tirc $(pkg-config --modversion tirc-compiler)" ]
