# SPDX-License-Identifier: BSD-2-Clause
# Tests, benchmarks and linters. A folder with rules of its own adds its targets to these lists.

QUICK_TESTS := check-unit check-system
GUEST_TESTS := test-vm-6.12 test-vm-6.1 test-vm-others
FULL_TESTS  := $(GUEST_TESTS) test-sanitized test-threads check-unit \
	$(if $(BRPROF_THOROUGH),check-system)
BENCHMARKS  :=
LINTERS     := lint-format lint-tidy lint-scripts

# The full analysis of a function can take clang-tidy seconds, which CI has no time for.
TIDY_FLAGS := -fno-caret-diagnostics \
	$(if $(BRPROF_THOROUGH),,-Xclang -analyzer-config -Xclang max-nodes=15000)

# One cache spares each folder the reading of the standard library's types, so they take turns.
MYPY = flock $(abspath $(BUILD))/mypy.lock $(PYTHON) -m mypy --strict \
	--cache-dir=$(abspath $(BUILD))/mypy

include $(wildcard tests/*/*.mk)

QUICK_TESTS += check-lookahead
FULL_TESTS  += test-lookahead
BENCHMARKS  += bench-lookahead
LINTERS     += lint-vm
TEST_SKELETONS += $(LOOKAHEAD_OUT)/probe.skel.h

UNIT_TESTS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
PYTEST     := $(PYTHON) -B -m pytest -q -rfEs -p no:cacheprovider

# These start first, longest first, so that no core is idle while the last suite ends.
LONGEST_TESTS := test-sanitized test-vm-6.12 test-vm-6.1 test-vm-others test-faults test-names
ORDERED_TESTS  = $(LONGEST_TESTS) $(filter-out $(LONGEST_TESTS),$(FULL_TESTS))

.PHONY: check check-all thorough bench lint lint-inputs unit-tests check-unit check-system \
	test-sanitized test-threads test-vm $(GUEST_TESTS) lint-format lint-tidy lint-scripts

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

bench: all
	set -e; for target in $(BENCHMARKS); do $(MAKE) $$target; done

# With these made, lint and the tests can run at the same time.
lint-inputs: all $(TEST_SKELETONS)

lint: lint-inputs
	$(SIDE_BY_SIDE) $(LINTERS)

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(call libs,cmocka) -o $@

check-unit: $(UNIT_TESTS)
	set -e; for test in $^; do $$test; done

check-system: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/system

test-sanitized: $(SKELETON) $(PPROF_CODE).h
	$(MAKE) SANITIZE=1 check-unit check-system

# The tests in which the daemon's threads work: scans, and the loads of reloads and captures.
# - gcc's ThreadSanitizer fails to start where the kernel spreads mappings widely, hence setarch.
# - It takes a finished thread of the daemon for a leak of each forked worker.
THREADS_OUT    := $(BUILD)/threads
THREADS_PYTEST  = BRPROF_BUILD=$(abspath $(THREADS_OUT)) TSAN_OPTIONS=report_thread_leaks=0 \
	setarch --addr-no-randomize $(PYTEST)

test-threads: $(SKELETON) $(PPROF_CODE).h
	$(MAKE) SANITIZE= OUT=$(THREADS_OUT) CFLAGS='-O1 -g -fsanitize=thread' all
	$(THREADS_PYTEST) $(patsubst %,tests/system/test_%.py,threads configuration captures) \
		-k 'test_threads or reload or (test_captures and not who_may)'
	$(THREADS_PYTEST) tests/faults -k 'slow_reload or still_loading or reload_excludes'

test-vm: all
	$(SIDE_BY_SIDE) $(GUEST_TESTS)

test-vm-6.12:   SELECTION = 6.12
test-vm-6.1:    SELECTION = 6.1 and not 6.12
test-vm-others: SELECTION = not 6.1
$(GUEST_TESTS): all
	BRPROF_BUILD=$(abspath $(OUT)) LOOKAHEAD_OUT=$(abspath $(LOOKAHEAD_OUT)) \
		$(PYTEST) tests/vm -k '$(SELECTION)'

C_FILES    := $(shell find bpf cli daemon include lib tests -name '*.[ch]')
TIDY_FILES := $(filter-out tests/vm/%,$(filter %.c,$(C_FILES)))
TIDY       := xargs -P $$(nproc) -I {} clang-tidy --quiet {} --

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(SKELETON) $(PPROF_CODE).h $(TEST_SKELETONS)
	printf '%s\n' $(filter %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BPF_FLAGS) $(TIDY_FLAGS)
	printf '%s\n' $(filter-out %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BASE_FLAGS) -w \
		$(addprefix -isystem ,$(dir $(TEST_SKELETONS))) $(TIDY_FLAGS)

lint-scripts:
	flake8 tests
	shellcheck bootstrap .ci/run
