# SPDX-License-Identifier: BSD-2-Clause
# ./bootstrap TARGET installs what a target needs, and then runs it.

RELEASE := 0.1.0
VERSION := $(RELEASE)$(shell sh packaging/revision.sh)

BUILD      ?= build
PREFIX     ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX:/=))/etc

CLANG      ?= clang
PROTOC_C   ?= protoc-c
PKG_CONFIG ?= pkg-config
READELF    ?= readelf
PYTHON     ?= /usr/bin/python3

# Where Ubuntu has the first of these, the second is a script that runs only on the matching kernel.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

# CI and `make lint` set this to -Werror. A newer compiler's warnings must not stop a user's build.
WERROR ?=

TRIPLET  := $(shell $(CC) -dumpmachine)
MACHINE  := $(firstword $(subst -, ,$(TRIPLET)))
BPF_ARCH := $(patsubst x86_64,x86,$(patsubst aarch64,arm64,$(MACHINE:powerpc64le=powerpc)))

LIBRARIES := libbpf libsystemd json-c libelf libdw liblzma sqlite3 \
	libzstd libxxhash libcap libseccomp libprotobuf-c zlib
CLI_LIBRARIES := ncursesw
DAEMON_LIBRARIES := inih
# These are not linked, but opened when they are needed: see lib/base/lazy_library.h.
LAZY_LIBRARIES := capstone libcurl libdebuginfod libmicrohttpd

WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wno-missing-field-initializers
CFLAGS   ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS  ?= -Wl,-z,relro,-z,now
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DSYSCONFDIR='"$(SYSCONFDIR)"' \
	-I. -Iinclude -isystem $(BUILD) $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -I. -Iinclude \
	-idirafter $(SYSROOT)/usr/include/$(subst -unknown,,$(subst -pc-,-,$(TRIPLET))) \
	-fdebug-compilation-dir=. -Wall -Wextra $(WERROR)

# The unwinder and the interpreter are built only for an architecture that has a folder in them.
BPF_UNPORTED   := $(foreach part,bpf/unwind bpf/lookahead,\
	$(if $(wildcard $(part)/$(BPF_ARCH)),,$(part)/%))
BPF_SOURCES    := $(filter-out $(BPF_UNPORTED),$(wildcard bpf/*/*.bpf.c bpf/*/$(BPF_ARCH)/*.bpf.c))
# Look-ahead's decoder also runs natively, to make unwind tables.
LIB_SOURCES    := $(wildcard lib/*/*.c lib/*/*/*.c) bpf/lookahead/x86/decode.bpf.c \
	bpf/lookahead/x86/prefixes.bpf.c
LIB_ASSEMBLY   := $(wildcard lib/*/$(BPF_ARCH)/*.S)
CLI_SOURCES    := $(wildcard cli/*.c cli/*/*.c)
DAEMON_SOURCES := $(wildcard daemon/*.c daemon/*/*.c)
UPLOAD_SOURCES := $(wildcard uploader/*.c)
SKELETON       := $(BUILD)/brprof.skel.h
SONAMES        := $(BUILD)/lazy_libraries.h
PPROF_CODE     := $(BUILD)/lib/export/pprof.pb-c

# The sanitizer build shares the BPF objects and has its own of everything else.
OUT     := $(BUILD)$(if $(SANITIZE),/sanitize)
objects  = $(patsubst %.c,$(OUT)/%.o,$(1:.bpf.c=.native.c))
libs     = $(shell $(PKG_CONFIG) --libs $(1))
LIBS     = $(call libs,$(LIBRARIES)) -liberty -lm
ifdef SANITIZE
override CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
endif

.PHONY: all demo clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(OUT)/brprof $(OUT)/brprofd $(OUT)/brprofd-upload

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/brprof.bpf.o: $(patsubst %.c,$(BUILD)/%.o,$(BPF_SOURCES))
	$(BPFTOOL) gen object $@ $^

$(SKELETON): $(BUILD)/brprof.bpf.o
	$(BPFTOOL) gen skeleton $< name brprof_bpf > $@

# This empty library needs the lazy ones. It tells their names, to the code and to dpkg-shlibdeps.
$(BUILD)/lazy_libraries.so:
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -nostdlib -Wl,--no-as-needed $(call libs,$(LAZY_LIBRARIES)) -lpfm -o $@

$(SONAMES): $(BUILD)/lazy_libraries.so
	$(READELF) --dynamic $< > $@.list
	sed -nE 's/.*NEEDED.*\[((lib[a-z0-9]+).*)\]/#define SONAME_\2 "\1"/p' $@.list > $@

$(OUT)/%.o: %.c | $(SKELETON) $(SONAMES)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/%.native.o: %.bpf.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -Wno-missing-prototypes -MD -MP -c $< -o $@

$(OUT)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) -I. $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/daemon/varlink/methods.o: $(wildcard daemon/varlink/*.varlink)

# Files that hold these variables' values, and are written only when those change.
value_files = $(foreach name,$(1),$(BUILD)/$(name).value$(eval $(BUILD)/$(name).value: \
	$(if $(filter $($(name)),$(file <$(BUILD)/$(name).value)),,FORCE)))
$(BUILD)/%.value:
	@mkdir -p $(@D)
	$(RM) $@ && echo '$($*)' > $@

$(OUT)/lib/base/version.o: $(call value_files,VERSION)
$(OUT)/lib/base/version.o lint-tidy: private BASE_FLAGS += -DVERSION='"$(VERSION)"'
$(OUT)/daemon/config/config.o: $(call value_files,SYSCONFDIR)

$(PPROF_CODE).c $(PPROF_CODE).h &: lib/export/pprof.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --c_out=$(BUILD) $<

$(OUT)/lib/export/pprof_message.o: $(PPROF_CODE).h
$(OUT)/lib/export/pprof.pb-c.o: $(PPROF_CODE).c
	@mkdir -p $(@D)
	$(CC) -I$(BUILD) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(OUT)/libbrprof.a: $(call objects,$(LIB_SOURCES)) $(LIB_ASSEMBLY:%.S=$(OUT)/%.o) \
		$(OUT)/lib/export/pprof.pb-c.o
	$(RM) $@ && $(AR) qcs $@ $^

# `doctor --verify` puts a uprobe on the exported symbol, which must outlast stripping.
$(OUT)/brprof: $(call objects,$(CLI_SOURCES)) $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(call libs,$(CLI_LIBRARIES)) \
		-Wl,--export-dynamic-symbol=known_program_leaf -o $@

$(OUT)/brprofd: $(call objects,$(DAEMON_SOURCES)) $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(call libs,$(DAEMON_LIBRARIES)) -o $@

$(OUT)/brprofd-upload: $(call objects,$(UPLOAD_SOURCES)) $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

demo: all
	CC='$(CC)' sh demo/run.sh $(abspath $(OUT)) $(BUILD)/demo

clean:
	$(RM) -r $(BUILD)

include web/web.mk packaging/install.mk packaging/deb.mk tests/tests.mk
-include $(shell find $(BUILD)/bpf $(addprefix $(OUT)/,lib cli daemon uploader tests) -name '*.d' \
	2>/dev/null)
