# SPDX-License-Identifier: BSD-2-Clause
# The unwinder's tests and benchmark. docs/stacks.md says what each one shows.

ifeq ($(BPF_ARCH),x86)
QUICK_TESTS += check-unwind
FULL_TESTS  += test-unwind
BENCHMARKS  += bench-unwind
LINTERS     += lint-unwind
endif

UNWIND_PATH   := PYTHONPATH=tests/system:tests/lookahead
UNWIND_PYTHON := BRPROF_BUILD=$(abspath $(OUT)) $(UNWIND_PATH) $(PYTHON) -B
UNWIND_PYTEST := $(UNWIND_PYTHON) -m pytest -q -rfEs -p no:cacheprovider

.PHONY: check-unwind test-unwind bench-unwind lint-unwind

check-unwind: all
	$(UNWIND_PYTEST) tests/unwind/test_frames.py

test-unwind: all
	$(UNWIND_PYTEST) tests/unwind

bench-unwind: all
	$(UNWIND_PYTHON) tests/unwind/bench.py

lint-unwind:
	MYPYPATH=tests/system:tests/lookahead $(MYPY) \
		$(addprefix tests/unwind/,bench.py conftest.py gdb_stops.py subjects.py)
