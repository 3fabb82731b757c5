# SPDX-License-Identifier: BSD-2-Clause

FULL_TESTS += test-accuracy
BENCHMARKS += bench-accuracy
LINTERS    += lint-accuracy

ACCURACY_SETTINGS := BRPROF_BUILD=$(abspath $(OUT)) PYTHONPATH=tests/lookahead

.PHONY: test-accuracy bench-accuracy lint-accuracy

test-accuracy: all
	$(ACCURACY_SETTINGS) $(PYTEST) tests/accuracy

bench-accuracy: all
	$(ACCURACY_SETTINGS) $(PYTHON) -B tests/accuracy/measure.py

lint-accuracy:
	MYPYPATH=tests/lookahead $(MYPY) \
		tests/accuracy/measure.py tests/lookahead/bench.py tests/lookahead/conftest.py
