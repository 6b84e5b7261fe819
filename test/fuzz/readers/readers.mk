# `make fuzz-readers READERS='svm npy' SECONDS=60` runs libFuzzer on each, from where it left off.
READERS ?= tir tvmscript svm npy spv
SECONDS ?= 600
FUZZ_CC ?= $(LLVM_BIN)/clang
FUZZ_BUILD = $(BUILD)/fuzz
FUZZ_CFLAGS = -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=undefined
CORPORA = $(FUZZ_BUILD)/corpora

.PHONY: reader-fuzzers fuzz-readers

HARNESS = $(BUILD)/test/fuzz/readers
.PRECIOUS: $(BUILD)/%.o
$(BUILD)/fuzz-%: $(HARNESS)/%.o $(HARNESS)/harness.o $(LIBRARIES)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

# Clang leaves a library's sanitizers to the program that opens it.
reader-fuzzers: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' NO_UNDEFINED= \
	    $(READERS:%=$(FUZZ_BUILD)/fuzz-%) $(FUZZ_BUILD)/libtirc-spirv.so

fuzz-readers: all reader-fuzzers
	for reader in $(READERS); do \
	    $(PYTHON) test/fuzz/readers/seeds.py $(BUILD)/tirc $(CORPORA) $$reader && \
	    $(FUZZ_BUILD)/fuzz-$$reader $(CORPORA)/$$reader -dict=$(CORPORA)/$$reader.dict \
	        -max_total_time=$(SECONDS) -max_len=8192 -timeout=60 -print_final_stats=1 \
	        -artifact_prefix=$(FUZZ_BUILD)/$$reader- || exit; \
	done

-include $(wildcard $(HARNESS)/*.d)
