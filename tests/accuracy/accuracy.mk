# SPDX-License-Identifier: BSD-2-Clause

FULL_TESTS += test-accuracy
LINTERS    += lint-accuracy

.PHONY: test-accuracy lint-accuracy

test-accuracy: all
	BRPROF_BUILD=$(abspath $(OUT)) PYTHONPATH=tests/lookahead $(PYTEST) -rP tests/accuracy

lint-accuracy:
	$(PYTHON) -m mypy --strict tests/accuracy/callgrind.py
