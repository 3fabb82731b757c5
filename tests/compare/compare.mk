# SPDX-License-Identifier: BSD-2-Clause
FULL_TESTS += test-compare
BENCHMARKS += bench-diff
LINTERS    += lint-compare

PACK_PUBLIC := $(OUT)/tests/compare/pack_public

$(PACK_PUBLIC): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

.PHONY: test-compare bench-diff lint-compare
test-compare: all $(PACK_PUBLIC)
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/compare

bench-diff: all
	PYTHONPATH=tests/system:tests/lookahead $(PYTHON) -B tests/compare/bench.py $(OUT)

lint-compare:
	cd tests/compare && MYPYPATH=../system:../lookahead $(MYPY) \
		bench.py conftest.py go_pprof.py terminals.py
