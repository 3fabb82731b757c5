# SPDX-License-Identifier: BSD-2-Clause
FULL_TESTS += test-views
BENCHMARKS += bench-views
LINTERS    += lint-views lint-web

.PHONY: test-views bench-views lint-views lint-web
test-views: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/views

bench-views: all
	PYTHONPATH=tests/system $(PYTHON) -B tests/views/bench.py $(OUT)

lint-views:
	flake8 tests/views
	cd tests/views && MYPYPATH=../system $(MYPY) \
		$(filter-out test_%,$(notdir $(wildcard tests/views/*.py)))

# Only Debian's own node looks for Debian's modules by itself.
lint-web:
	NODE_PATH=/usr/share/nodejs eslint --format unix web
	tsc --project web
	shellcheck web/bundle.sh
