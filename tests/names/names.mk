# SPDX-License-Identifier: BSD-2-Clause
FULL_TESTS += test-names
BENCHMARKS += bench-names
LINTERS    += lint-names

.PHONY: test-names bench-names lint-names
test-names: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/names

bench-names: all
	PYTHONPATH=tests/system $(PYTHON) -B tests/names/bench.py $(OUT)

lint-names:
	cd tests/names && MYPYPATH=../system $(MYPY) subjects.py bench.py conftest.py
