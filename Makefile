# `make` builds build/tirc. README.md describes the other targets.
BUILD ?= build
LLVM_CONFIG ?= llvm-config-19
PYTHON ?= .venv/bin/python
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)
MAKEFLAGS += -j$(JOBS) --no-print-directory

# tirc's own arithmetic must round as written, whatever CFLAGS says.
LANGUAGE = -std=c11 -D_GNU_SOURCE -Ilib -Iinclude
ALL_CFLAGS = $(LANGUAGE) -Wall -Wextra -fPIC -fno-semantic-interposition $(CFLAGS) \
             -ffp-contract=off -fno-math-errno
LLVM_INCLUDES = -isystem $(shell $(LLVM_CONFIG) --includedir)
LLVM_BIN = $(shell $(LLVM_CONFIG) --bindir)

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

RUNTIME_SOURCES := $(call sources,lib/support lib/scalar lib/runtime)
LLVM_SOURCES := $(call sources,lib/backend/llvm)
SPIRV_TOOLS_SOURCES := lib/backend/spirv/plugin.c
COMPILER_SOURCES := $(filter-out $(RUNTIME_SOURCES) $(LLVM_SOURCES) $(SPIRV_TOOLS_SOURCES), \
                                 $(call sources,lib))
DRIVER_SOURCES := $(call sources,cmd)
UNIT_SOURCES := $(call sources,test/unit)
SIMULATOR_SOURCES := $(call sources,test/cuda)
LIBRARIES = $(BUILD)/libtirc-compiler.a $(BUILD)/libtirc-runtime.a
LDLIBS = -lisl -lffi -lz -lm
NO_UNDEFINED = -Wl,-z,defs

.PHONY: all setup demo test unit-test lit-test cuda-simulator fuzz coverage bench lint format clean

all: $(BUILD)/tirc $(BUILD)/libtirc-llvm.so $(BUILD)/libtirc-spirv.so $(BUILD)/libtirc-runtime.a
all: $(BUILD)/opencl-vendors

setup:
	tools/setup.sh

# In `make setup test`, nothing may start before the tools are there.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

$(BUILD)/%.o: %.c Makefile | $(AFTER_SETUP)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(FILE_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/backend/llvm/%.o: FILE_CFLAGS = $(LLVM_INCLUDES) -fvisibility=hidden
$(call objects,$(SPIRV_TOOLS_SOURCES)): FILE_CFLAGS = -fvisibility=hidden
$(BUILD)/lib/runtime/vm/kernels.o: FILE_CFLAGS = -ftree-vectorize -ffp-contract=fast \
                                                 -fno-trapping-math -fno-asynchronous-unwind-tables

$(BUILD)/libtirc-runtime.a: $(call objects,$(RUNTIME_SOURCES))
$(BUILD)/libtirc-compiler.a: $(call objects,$(COMPILER_SOURCES))
$(LIBRARIES):
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tirc: $(call objects,$(DRIVER_SOURCES)) $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--export-dynamic-symbol=_ZSt15get_new_handlerv $^ $(LDLIBS) -o $@

# Opened at run time, because loading libLLVM takes longer than compiling to bytecode does.
$(BUILD)/libtirc-llvm.so: $(call objects,$(LLVM_SOURCES)) $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL,-z,defs $^ \
	    $(shell $(LLVM_CONFIG) --ldflags --libs) -lm -o $@

# Likewise, because SPIRV-Tools needs libstdc++.
$(BUILD)/libtirc-spirv.so: $(call objects,$(SPIRV_TOOLS_SOURCES)) $(BUILD)/libtirc-runtime.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL $(NO_UNDEFINED) $^ \
	    -lSPIRV-Tools -lstdc++ -lm -o $@

# The OpenCL runtimes that tirc offers to the loader: the system's, and the one from `make setup`.
SYSTEM_ICDS = /etc/OpenCL/vendors/*.icd
OWN_RUNTIME = .venv/lib/libintelocl.so
$(BUILD)/opencl-vendors: $(wildcard /etc/OpenCL/vendors $(SYSTEM_ICDS) $(OWN_RUNTIME)) $(AFTER_SETUP)
	@rm -rf $@ && mkdir -p $@
	@for icd in $(SYSTEM_ICDS); do [ ! -f $$icd ] || cp $$icd $@; done
	@if [ -f $(OWN_RUNTIME) ]; then realpath $(OWN_RUNTIME) > $@/tirc.icd; else rm -r $@; fi

$(BUILD)/unit-tests: $(call objects,$(UNIT_SOURCES)) $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) $$(pkg-config --libs check) -o $@

# A CUDA driver for tests that interprets PTX. Like the real one, it stays loaded.
cuda-simulator: $(BUILD)/cuda-simulator/libcuda.so.1
$(BUILD)/test/cuda/%.o: FILE_CFLAGS = -O2 -fvisibility=hidden
$(BUILD)/cuda-simulator/libcuda.so.1: $(call objects,$(SIMULATOR_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete $^ -lm -o $@

# tirc's commands, one after another in one process.
$(BUILD)/fuzz-worker: $(call objects,test/fuzz/worker.c $(filter-out cmd/main.c,$(DRIVER_SOURCES))) \
                      $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# `make fuzz COUNT=100000 SEED=5000000` draws so many programs, from that seed on.
COUNT ?= 20000
SEED ?= 0
fuzz: all cuda-simulator $(BUILD)/fuzz-worker
	$(PYTHON) test/fuzz/fuzz.py $(BUILD) --count=$(COUNT) --seed=$(SEED) --jobs=$(JOBS)

test: unit-test lit-test

unit-test: $(BUILD)/unit-tests
	$(BUILD)/unit-tests

# `make lit-test LIT=test/lit/frontend` runs some of them.
LIT ?= test/lit
lit-test: all cuda-simulator $(BUILD)/fuzz-worker
	$(PYTHON) $$($(LLVM_CONFIG) --prefix)/build/utils/lit/lit.py -sv --no-progress-bar $(LIT) \
	    -Dbuild=$(abspath $(BUILD)) -Dllvm_bin=$(LLVM_BIN) -Dcc='$(CC) $(CFLAGS) $(LDFLAGS)'

# Runs the tests on a build that counts, and fails if they reach under 90% of the lines of lib.
coverage: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(BUILD)-coverage CFLAGS='-O1 --coverage' test
	$(PYTHON) -m gcovr $(BUILD)-coverage/lib --filter=lib/ --fail-under-line=90 \
	    --gcov-ignore-parse-errors=all

demo: all
	$(PYTHON) examples/demo.py $(BUILD)

PEERS = $(BUILD)/peers
$(PEERS)/requirements.txt: bench/requirements.txt | $(AFTER_SETUP)
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	cp $< $@

# `make bench ROWS='native/softmax|compile'` runs some of them.
bench: all $(PEERS)/requirements.txt
	$(PEERS)/bin/python bench/run.py $(BUILD) '$(ROWS)'

# The folder also runs on a machine that has a GPU and no tirc: see docs/cuda.md.
.PHONY: gpu-bench gpu-bench-folder
gpu-bench-folder: all
	python3 bench/gpu_prepare.py $(BUILD) $(BUILD)/gpu-bench

GPU_PYTHON ?= python3
gpu-bench: gpu-bench-folder
	$(GPU_PYTHON) $(BUILD)/gpu-bench/gpu.py

C_FILES = $(shell find lib cmd include test bench examples -name '*.[ch]')

lint: | $(AFTER_SETUP)
	$(LLVM_BIN)/clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | \
	    xargs -P$(JOBS) -I{} $(LLVM_BIN)/clang-tidy --quiet {} -- $(LANGUAGE) $(LLVM_INCLUDES)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) tools/check_layers.py

format:
	$(LLVM_BIN)/clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format .

clean:
	rm -rf $(BUILD)

include packaging/install.mk
include test/fuzz/readers/readers.mk

-include $(patsubst %.c,$(BUILD)/%.d,$(call sources,lib cmd test/cuda test/fuzz test/unit))
