# The public libraries, `make install`, `make uninstall` and `make deb`.
PREFIX ?= /usr/local
OBJCOPY ?= objcopy
VERSION = $(shell sed -n 's/.*define TIRC_VERSION "\(.*\)"/\1/p' include/tirc/runtime.h)

.PHONY: libraries install uninstall deb

# These export only what starts with tirc_, unlike the archives that tirc itself is linked from.
PUBLIC = $(BUILD)/public
SHARED_LIBRARIES = libtirc-runtime.so.0 libtirc-compiler.so.0
libraries: $(addprefix $(PUBLIC)/,$(SHARED_LIBRARIES) libtirc-runtime.a)
all: libraries

LINK_SHARED = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,--gc-sections \
              -Wl,--as-needed,--version-script,packaging/exports.map -o $@

$(PUBLIC)/libtirc-runtime.so.0: $(call objects,$(RUNTIME_SOURCES)) packaging/exports.map
	@mkdir -p $(@D)
	$(LINK_SHARED) $(filter %.o,$^) -lz -lm

$(PUBLIC)/libtirc-compiler.so.0: $(BUILD)/lib/compiler/api.o $(LIBRARIES) packaging/exports.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL $< $(LIBRARIES) $(LDLIBS)

$(PUBLIC)/libtirc-runtime.a: $(call objects,$(RUNTIME_SOURCES))
	@mkdir -p $(@D) && rm -f $@
	$(CC) -r -nostdlib -Wl,--unique=.text $^ -o $(@D)/tirc-runtime.o
	$(OBJCOPY) --wildcard --keep-global-symbol='tirc_*' $(@D)/tirc-runtime.o
	$(AR) rcs $@ $(@D)/tirc-runtime.o

$(PUBLIC)/tirc.1: $(BUILD)/tirc packaging/manual.awk packaging/tirc.1.in
	@mkdir -p $(@D)
	$< --help > $@.help
	awk -v version=$(VERSION) -f packaging/manual.awk $@.help packaging/tirc.1.in > $@.new
	@mv $@.new $@
all: $(PUBLIC)/tirc.1

DEST = $(DESTDIR)$(PREFIX)
PRIVATE_FILES = $(addprefix $(BUILD)/,libtirc-llvm.so libtirc-spirv.so libtirc-runtime.a)
INSTALL_DATA = install -D -m 644
PACKAGES = tirc-runtime tirc-compiler
EXAMPLES = $(wildcard examples/*/*.tir examples/*/*.py examples/c/*.c) \
           examples/c/Makefile examples/c/CMakeLists.txt

# Programs are told where the libraries are, unless the loader looks there anyway.
RPATH = $(if $(filter /usr,$(PREFIX)),,-Wl$(COMMA)-rpath$(COMMA)$${libdir})
COMMA = ,

install: $(BUILD)/tirc $(PRIVATE_FILES) libraries $(PUBLIC)/tirc.1
	install -D $(BUILD)/tirc -t "$(DEST)/bin"
	$(INSTALL_DATA) $(PRIVATE_FILES) -t "$(DEST)/lib/tirc"
	$(INSTALL_DATA) $(addprefix $(PUBLIC)/,$(SHARED_LIBRARIES) libtirc-runtime.a) -t "$(DEST)/lib"
	for name in $(PACKAGES); do \
	    ln -sf lib$$name.so.0 "$(DEST)/lib/lib$$name.so" && \
	    sed 's/@VERSION@/$(VERSION)/; s/@RPATH@/$(RPATH)/' packaging/$$name.pc.in | \
	        $(INSTALL_DATA) /dev/stdin "$(DEST)/lib/pkgconfig/$$name.pc" || exit; \
	done
	$(INSTALL_DATA) include/tirc/*.h -t "$(DEST)/include/tirc"
	$(INSTALL_DATA) $(PUBLIC)/tirc.1 -t "$(DEST)/share/man/man1"
	$(INSTALL_DATA) packaging/completion.bash "$(DEST)/share/bash-completion/completions/tirc"
	$(INSTALL_DATA) packaging/editor/* -t "$(DEST)/share/tirc/editor"
	$(INSTALL_DATA) docs/*.md -t "$(DEST)/share/doc/tirc"
	for file in $(EXAMPLES); do $(INSTALL_DATA) $$file "$(DEST)/share/tirc/$$file" || exit; done

uninstall:
	rm -f $(foreach file,bin/tirc lib/libtirc-runtime.a share/man/man1/tirc.1 \
	    share/bash-completion/completions/tirc $(SHARED_LIBRARIES:%=lib/%) \
	    $(PACKAGES:%=lib/lib%.so) $(PACKAGES:%=lib/pkgconfig/%.pc),"$(DEST)/$(file)")
	rm -rf $(foreach folder,lib include share share/doc,"$(DEST)/$(folder)/tirc")

deb: $(BUILD)/tirc $(PRIVATE_FILES) libraries $(PUBLIC)/tirc.1
	rm -rf $(BUILD)/deb
	MAKEFLAGS= $(MAKE) -s install BUILD=$(BUILD) DESTDIR="$(abspath $(BUILD))/deb/debian/tirc" PREFIX=/usr
	packaging/make-deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

# One of the examples includes a header that tirc writes.
$(PUBLIC)/saxpy.h: examples/kernels/saxpy.tir $(BUILD)/tirc
	@mkdir -p $(@D)
	$(BUILD)/tirc $< -o $@
lint: $(PUBLIC)/saxpy.h
lint: private LANGUAGE += -isystem $(PUBLIC)
