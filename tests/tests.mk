# SPDX-License-Identifier: BSD-2-Clause
# The test suites. README.md in this folder describes them.

# Folders of tests/system. The core ones run together, and under the sanitizers; each of the others
# has a target test-FOLDER. Debian has ClickHouse for few architectures, and the rest of
# X86_FEATURES is about x86-64 code.
CORE_FOLDERS := $(addprefix tests/system/,commands daemon importing profiles record)
X86_FEATURES := advise fleet optimize runtimes unwind
FEATURES     := accuracy diff faults monitoring names pprof terminal views $(X86_FEATURES)
UNAVAILABLE  := $(if $(filter x86,$(BPF_ARCH)),,$(X86_FEATURES:%=test-%) check-unwind)

QUICK_TESTS := $(filter-out $(UNAVAILABLE),check-quick-system check-verifier check-lookahead \
	check-unwind check-properties check-unit)
GUEST_TESTS := test-vm-6.12 test-vm-6.1 test-vm-others
FULL_TESTS  := $(GUEST_TESTS) test-sanitized test-threads check-unit \
	$(if $(BRPROF_THOROUGH),check-system) $(filter-out $(UNAVAILABLE),$(FEATURES:%=test-%)) \
	check-properties test-fuzz test-package test-lookahead

# These start first, longest first, so that no core is idle while the last suite ends.
LONGEST_TESTS := test-sanitized test-vm-6.12 test-vm-6.1 test-vm-others test-faults test-names
ORDERED_TESTS  = $(LONGEST_TESTS) $(filter-out $(LONGEST_TESTS),$(FULL_TESTS))

# $(call pytest,DIRECTORY) tests the programs that were built into DIRECTORY.
test_environment = env BRPROF_BUILD=$(abspath $(1)) LOOKAHEAD_OUT=$(abspath $(LOOKAHEAD_OUT))
pytest = $(call test_environment,$(1)) $(PYTHON) -B -m pytest -q -rfEs -p no:cacheprovider
PYTEST = $(call pytest,$(OUT))

UNIT_TESTS  := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
PROPERTIES  := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/properties/test_*.c))
SIMULATE    := $(OUT)/tests/programs/simulate
PACK_PUBLIC := $(OUT)/tests/programs/pack_public
TEST_DEB    := $(BUILD)/tests/package/brprof.deb

SOAK_SECONDS ?= 1200

include tests/unit/lookahead/lookahead.mk tests/fuzz/fuzz.mk tests/bench/bench.mk tests/lint.mk

.PHONY: check check-all thorough unit-tests check-system test-vm soak deb-for-tests \
	$(QUICK_TESTS) $(FULL_TESTS)

# One suite for each CPU: a guest runs on one thread, and drowns in its own timer with much less.
SIDE_BY_SIDE = $(MAKE) -j$$(nproc) --keep-going --output-sync=target

check: all
	$(SIDE_BY_SIDE) $(QUICK_TESTS)

# make would put off a suite that has something to build, until it has started all the others.
check-all: all $(LOOKAHEAD_OUT)/sampler $(LOOKAHEAD_OUT)/subject
	$(SIDE_BY_SIDE) $(ORDERED_TESTS)

# More cases, every guest test on both kernels, the system tests without sanitizers too, and no
# bound on the analyzer.
thorough:
	BRPROF_THOROUGH=1 $(MAKE) lint
	BRPROF_THOROUGH=1 $(MAKE) check-all

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS) $(PROPERTIES): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBS) $(call libs,cmocka) -o $@

$(PROPERTIES): $(OUT)/tests/unit/properties/made_up.o
$(OUT)/tests/unit/properties/test_budget: $(call objects,daemon/sampling/budget.c)
$(OUT)/tests/unit/properties/test_limits: $(call objects,daemon/history/unwritten.c)
$(OUT)/tests/unit/properties/test_joining: $(call objects,daemon/history/unwritten.c)

$(SIMULATE) $(PACK_PUBLIC): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

check-unit: $(UNIT_TESTS)
check-properties: $(PROPERTIES)
check-unit check-properties:
	set -e; for test in $^; do $$test; done

check-system: all
	$(PYTEST) $(CORE_FOLDERS)

check-quick-system: all
	$(PYTEST) $(CORE_FOLDERS) -m 'not slow'

check-verifier: all
	$(PYTEST) tests/vm/test_verifier.py

check-unwind: all
	$(PYTEST) tests/system/unwind/test_frames.py

$(FEATURES:%=test-%): test-%: all
	$(PYTEST) tests/system/$*

test-fleet: $(SIMULATE)
test-pprof: $(PACK_PUBLIC)

soak: all
	SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s tests/system/faults/soak.py

test-sanitized: $(SKELETON) $(SONAMES) $(PPROF_CODE).h
	$(MAKE) SANITIZE=1 check-unit check-system

# The tests in which the daemon's threads work: scans, and the loads of reloads and captures.
# - gcc's ThreadSanitizer fails to start where the kernel spreads mappings widely, hence setarch.
# - It takes a finished thread of the daemon for a leak of each forked worker.
THREADS_OUT    := $(BUILD)/threads
THREADS_PYTEST  = TSAN_OPTIONS=report_thread_leaks=0 \
	setarch --addr-no-randomize $(call pytest,$(THREADS_OUT))

test-threads: $(SKELETON) $(SONAMES) $(PPROF_CODE).h
	$(MAKE) SANITIZE= OUT=$(THREADS_OUT) CFLAGS='-O1 -g -fsanitize=thread' all
	$(THREADS_PYTEST) $(patsubst %,tests/system/daemon/test_%.py,threads configuration captures) \
		-k 'test_threads or reload or (test_captures and not who_may)'
	$(THREADS_PYTEST) tests/system/faults -k 'slow_reload or still_loading or reload_excludes'

test-vm: all
	$(SIDE_BY_SIDE) $(GUEST_TESTS)

test-vm-6.12:   SELECTION = 6.12
test-vm-6.1:    SELECTION = 6.1 and not 6.12
test-vm-others: SELECTION = not 6.1
$(GUEST_TESTS): all
	$(PYTEST) tests/vm -k '$(SELECTION)'

# It reuses the build's objects, unless the run is thorough. mawk is what a new Debian has.
$(TEST_DEB): $(BUILD)/brprof $(BUILD)/brprofd $(BUILD)/brprofd-upload Makefile $(wildcard *.md) \
		$(wildcard $(addsuffix /*,completion config debian docs man packaging systemd))
	AWK=mawk DEB_BUILD_OPTIONS=noautodbgsym DPKG_DEB_COMPRESSOR_LEVEL=1 \
		$(MAKE) deb BUILD=$(@D) DEB_OBJECTS=$(if $(BRPROF_THOROUGH),,$(BUILD))
	cp $(@D)/deb/brprof_*.deb $@

# This suite and a guest test share the package, and may ask for it at the same time.
deb-for-tests:
	flock $(BUILD)/package.lock $(MAKE) $(TEST_DEB)

test-package: all
	$(call pytest,$(BUILD)) tests/package
