# SPDX-License-Identifier: BSD-2-Clause
QUICK_TESTS += check-properties
FULL_TESTS  += test-faults check-properties
LINTERS     += lint-faults

SOAK_SECONDS ?= 1200
PROPERTIES   := $(patsubst %.c,$(OUT)/%,$(wildcard tests/faults/test_*.c))

.PHONY: check-properties test-faults soak lint-faults

$(PROPERTIES): %: %.o $(OUT)/tests/faults/made_up.o $(OUT)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBS) $(call libs,cmocka) -o $@

$(OUT)/tests/faults/test_limits: $(call objects,daemon/allowances.c daemon/unwritten.c)
$(OUT)/tests/faults/test_joining: $(call objects,daemon/unwritten.c)

check-properties: $(PROPERTIES)
	set -e; for test in $^; do $$test; done

# One test does nothing but wait for 30 seconds, so it runs beside the others.
test-faults: all
	export BRPROF_BUILD=$(abspath $(OUT)); $(PYTEST) tests/faults -k after_30_seconds & \
		$(PYTEST) tests/faults -k 'not after_30_seconds'; others=$$?; wait $$! && exit $$others

soak: all
	BRPROF_BUILD=$(abspath $(OUT)) SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s tests/faults/soak.py

lint-faults:
	flake8 tests/faults
	cd tests/faults && MYPYPATH=../system $(MYPY) rig.py soak.py conftest.py
