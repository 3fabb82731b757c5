# SPDX-License-Identifier: BSD-2-Clause
# docs/optimizing.md describes the benchmark. PGO names a part of it, as in PGO='lua bolt'.

ifeq ($(BPF_ARCH),x86)
FULL_TESTS += test-optimize
endif
LINTERS += lint-optimize

.PHONY: test-optimize bench-pgo lint-optimize

test-optimize: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/optimize

bench-pgo: all
	PYTHONPATH=tests/vm BRPROF_VM_CACHE=$(BUILD)/pgo \
		$(PYTHON) -B tests/optimize/pgo/bench.py $(OUT)/brprof $(PGO)

lint-optimize:
	cd tests/optimize && MYPYPATH=../system:../vm:pgo $(MYPY) \
		conftest.py builds.py consumers.py pgo/*.py
