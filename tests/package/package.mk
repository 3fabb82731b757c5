# SPDX-License-Identifier: BSD-2-Clause
FULL_TESTS += test-package
LINTERS    += lint-package

TEST_DEB := $(BUILD)/tests/package/brprof.deb

# It reuses the build's objects, unless the run is thorough. mawk is what a new Debian has.
$(TEST_DEB): $(BUILD)/brprof $(BUILD)/brprofd Makefile README.md \
		$(wildcard $(addsuffix /*,completion config debian docs man packaging systemd))
	AWK=mawk DEB_BUILD_OPTIONS=noautodbgsym DPKG_DEB_COMPRESSOR_LEVEL=1 \
		$(MAKE) deb BUILD=$(@D) DEB_OBJECTS=$(if $(BRPROF_THOROUGH),,$(BUILD))
	cp $(@D)/deb/brprof_*.deb $@

.PHONY: deb-for-tests test-package lint-package

# This suite and a guest test share the package, and may ask for it at the same time.
deb-for-tests:
	flock $(BUILD)/package.lock $(MAKE) $(TEST_DEB)

test-package: all
	BRPROF_BUILD=$(abspath $(BUILD)) $(PYTEST) tests/package

lint-package:
	cd tests/package && MYPYPATH=../system $(MYPY) conftest.py builds.py help_text.py shells.py
	shellcheck packaging/*.sh debian/postrm completion/brprof.bash
	zsh -n completion/brprof.zsh
	gawk --posix --lint=fatal -v version=0 -f man/fill.awk /dev/null

# The build's own objects may have been made with warnings, so this one has a folder of its own.
# CI needs no second build, as it makes the first with WERROR.
LINTERS += $(if $(WERROR),,lint-warnings)
COMPILED_TESTS := $(wildcard $(patsubst %,tests/%/*.c,unit faults fleet compare))

.PHONY: lint-warnings compile-only

lint-warnings:
	$(MAKE) compile-only BUILD=$(BUILD)/warnings SANITIZE= WERROR=-Werror CFLAGS='$(CFLAGS) -g0'

compile-only: $(call objects,$(LIB_SOURCES) $(CLI_SOURCES) $(DAEMON_SOURCES) $(COMPILED_TESTS)) \
	$(BUILD)/tests/bench/aggregate.o $(BUILD)/lookahead/probe.bpf.o \
	$(patsubst %.c,$(BUILD)/lookahead/plain/%.o,$(filter-out %.bpf.c,$(wildcard tests/lookahead/*.c)))
