# SPDX-License-Identifier: BSD-2-Clause
# docs/fleet.md describes the benchmark. FLEET passes it options, as in FLEET='--machines 50'.

# Debian has ClickHouse for few architectures, and the tests profile with look-ahead.
ifeq ($(BPF_ARCH),x86)
FULL_TESTS += test-fleet
BENCHMARKS += bench-fleet
endif
LINTERS += lint-fleet

SIMULATE := $(OUT)/tests/fleet/simulate

$(SIMULATE): %: %.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

.PHONY: test-fleet bench-fleet lint-fleet

test-fleet: all $(SIMULATE)
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/fleet

bench-fleet: all $(SIMULATE)
	PYTHONPATH=tests/system:tests/lookahead \
		$(PYTHON) -B tests/fleet/bench.py $(OUT) $(FLEET)

lint-fleet:
	cd tests/fleet && MYPYPATH=../system:../lookahead $(MYPY) \
		$(filter-out test_%,$(notdir $(wildcard tests/fleet/*.py)))
