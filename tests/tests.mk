# SPDX-License-Identifier: BSD-2-Clause
# Tests, benchmarks and linters. A folder with rules of its own adds its targets to these lists.

QUICK_TESTS := check-unit check-system
FULL_TESTS  := check-unit check-system test-sanitized
BENCHMARKS  :=
LINTERS     := lint-format lint-tidy lint-scripts

include $(wildcard tests/*/*.mk)

QUICK_TESTS += check-lookahead
FULL_TESTS  += test-lookahead test-lookahead-guests test-vm
BENCHMARKS  += bench-lookahead
LINTERS     += lint-vm
TEST_SKELETONS += $(LOOKAHEAD_OUT)/probe.skel.h

UNIT_TESTS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
PYTEST     := $(PYTHON) -B -m pytest -q -rfEs -p no:cacheprovider

.PHONY: check check-all bench lint unit-tests check-unit check-system test-sanitized test-vm \
	lint-format lint-tidy lint-scripts

# One after another, whatever -j says: tests that sample need the CPUs to themselves.
check: all
	set -e; for target in $(QUICK_TESTS); do $(MAKE) $$target; done

check-all: all
	set -e; for target in $(FULL_TESTS); do $(MAKE) $$target; done

bench: all
	set -e; for target in $(BENCHMARKS); do $(MAKE) $$target; done

lint: $(LINTERS)

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(call libs,cmocka) -o $@

check-unit: $(UNIT_TESTS)
	set -e; for test in $^; do $$test; done

check-system: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/system

test-sanitized: $(SKELETON)
	$(MAKE) -j$$(nproc) SANITIZE=1 all unit-tests
	$(MAKE) SANITIZE=1 check-unit check-system

test-vm: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/vm

C_FILES    := $(shell find bpf cli daemon include lib tests -name '*.[ch]')
TIDY_FILES := $(filter-out tests/vm/%,$(filter %.c,$(C_FILES)))
TIDY       := xargs -P $$(nproc) -I {} clang-tidy --quiet {} --

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(SKELETON) $(TEST_SKELETONS)
	printf '%s\n' $(filter %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BPF_FLAGS) -fno-caret-diagnostics
	printf '%s\n' $(filter-out %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BASE_FLAGS) -w \
		$(addprefix -isystem ,$(dir $(TEST_SKELETONS))) -fno-caret-diagnostics

lint-scripts:
	flake8 tests
	shellcheck bootstrap .ci/run
