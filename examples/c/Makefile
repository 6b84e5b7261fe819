# Needs tirc on the PATH, and its lib/pkgconfig where pkg-config looks.
CFLAGS += $(shell pkg-config --cflags tirc-runtime)
LDLIBS = $(shell pkg-config --libs tirc-runtime)

all: bytecode saxpy.svm native jit

native: saxpy.o | saxpy.h
jit: LDLIBS = $(shell pkg-config --libs tirc-compiler)

saxpy.svm saxpy.o saxpy.h: ../kernels/saxpy.tir
	tirc $< -o $@

clean:
	rm -f bytecode native jit saxpy.svm saxpy.o saxpy.h

.PHONY: all clean
