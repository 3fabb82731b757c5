# SPDX-License-Identifier: BSD-2-Clause
# The look-ahead interpreter's tests, with their own builds of it: for the host, and for BPF.

LOOKAHEAD_OUT  := $(BUILD)/lookahead
TEST_SKELETONS += $(LOOKAHEAD_OUT)/probe.skel.h

LOOKAHEAD_BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -I. -Iinclude \
	-idirafter /usr/include/x86_64-linux-gnu
LOOKAHEAD_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -Wshadow -I. -Iinclude \
	-isystem $(LOOKAHEAD_OUT)
LOOKAHEAD_SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

LOOKAHEAD_SOURCES := $(wildcard bpf/lookahead/*.bpf.c bpf/lookahead/x86/*.bpf.c) \
	bpf/common/user_memory.bpf.c bpf/common/vma.bpf.c
# A native build gets its mappings and its memory from host.c.
LOOKAHEAD_NATIVE  := $(filter-out bpf/common/%,$(LOOKAHEAD_SOURCES)) \
	$(addprefix tests/unit/lookahead/,assembler.c chance.c cpu.c host.c scene.c)

# $(call LOOKAHEAD_OBJECTS,BUILD KIND,SOURCES)
LOOKAHEAD_OBJECTS = $(patsubst %.c,$(LOOKAHEAD_OUT)/$(1)/%.o,$(2))

LOOKAHEAD_TESTS  := test_decoder test_float test_semantics test_strings test_trace test_weights
LOOKAHEAD_QUICK  := $(addprefix $(LOOKAHEAD_OUT)/,sampler subject \
	$(addprefix sanitized/,$(LOOKAHEAD_TESTS)))
LOOKAHEAD_PYTEST  = $(PYTEST) tests/unit/lookahead tests/system/lookahead

.PHONY: check-lookahead test-lookahead test-lookahead-guests

check-lookahead: $(LOOKAHEAD_QUICK)
	$(LOOKAHEAD_PYTEST) -k test_quick_

test-lookahead: $(LOOKAHEAD_QUICK) $(addprefix $(LOOKAHEAD_OUT)/plain/,test_decoder test_semantics)
	$(LOOKAHEAD_PYTEST) -rfEsP

# Older verifiers are stricter, and the walk of a process's mappings depends on the kernel.
$(GUEST_TESTS): $(LOOKAHEAD_OUT)/sampler $(LOOKAHEAD_OUT)/subject

# Only that part of the guest tests.
test-lookahead-guests: $(LOOKAHEAD_OUT)/sampler $(LOOKAHEAD_OUT)/subject
	$(PYTEST) -rfEsP tests/vm/test_lookahead.py

$(LOOKAHEAD_OUT)/target/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(LOOKAHEAD_BPF_FLAGS) -MMD -MP -c $< -o $@

$(LOOKAHEAD_OUT)/plain/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LOOKAHEAD_CFLAGS) -MMD -MP -c $< -o $@

$(LOOKAHEAD_OUT)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LOOKAHEAD_CFLAGS) $(LOOKAHEAD_SANITIZE) -MMD -MP -c $< -o $@

$(LOOKAHEAD_OUT)/probe.bpf.o: \
		$(call LOOKAHEAD_OBJECTS,target,tests/programs/lookahead/probe.bpf.c $(LOOKAHEAD_SOURCES))
	$(BPFTOOL) gen object $@ $^

$(LOOKAHEAD_OUT)/probe.skel.h: $(LOOKAHEAD_OUT)/probe.bpf.o
	$(BPFTOOL) gen skeleton $< name probe_bpf > $@.new && mv $@.new $@

$(LOOKAHEAD_OUT)/plain/tests/programs/lookahead/sampler.o: $(LOOKAHEAD_OUT)/probe.skel.h

$(LOOKAHEAD_OUT)/sampler: $(call LOOKAHEAD_OBJECTS,plain,$(addprefix tests/programs/lookahead/,\
		sampler.c stepper.c))
	$(CC) $^ -lbpf -lZydis -o $@

define LOOKAHEAD_NATIVE_TEST
$(addprefix $(LOOKAHEAD_OUT)/$(1)/,$(LOOKAHEAD_TESTS)): $(LOOKAHEAD_OUT)/$(1)/%: \
		$(LOOKAHEAD_OUT)/$(1)/tests/unit/lookahead/%.o \
		$(call LOOKAHEAD_OBJECTS,$(1),$(LOOKAHEAD_NATIVE))
	$(CC) $(2) $$^ -lcmocka -lZydis -lelf -lm -o $$@
endef
$(eval $(call LOOKAHEAD_NATIVE_TEST,plain,))
$(eval $(call LOOKAHEAD_NATIVE_TEST,sanitized,$(LOOKAHEAD_SANITIZE)))

$(LOOKAHEAD_OUT)/subject: $(LOOKAHEAD_OUT)/plain/tests/programs/lookahead/subject.o
	$(CC) $^ -o $@

-include $(shell find $(LOOKAHEAD_OUT) -name '*.d' 2>/dev/null)
