# SPDX-License-Identifier: BSD-2-Clause
# The linters.

# The build's own objects may have been made with warnings, so lint-warnings builds again in a
# folder of its own. CI needs no second build, as it makes the first with WERROR.
LINTERS := lint-format lint-tidy lint-python lint-scripts lint-web lint-vm lint-layers \
	$(if $(WERROR),,lint-warnings)

# The full analysis of a function can take clang-tidy seconds, which CI has no time for.
TIDY_FLAGS := -fno-caret-diagnostics \
	$(if $(BRPROF_THOROUGH),,-Xclang -analyzer-config -Xclang max-nodes=15000)

.PHONY: lint lint-inputs $(LINTERS) lint-warnings compile-only

# With these made, lint and the tests can run at the same time.
lint-inputs: all $(TEST_SKELETONS)

lint: lint-inputs $(BENCH_OUT)/aggregate
	$(SIDE_BY_SIDE) $(LINTERS)

C_FILES    := $(shell find bpf cli daemon include lib tests $(wildcard uploader) -name '*.[ch]')
# The headers of the kernel and of LLVM are not there to lint against.
TIDY_FILES := $(filter-out tests/vm/% tests/bench/pgo/compile_bitcode.c,$(filter %.c,$(C_FILES)))
TIDY       := xargs -P $$(nproc) -I {} clang-tidy --quiet {} --

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(SKELETON) $(SONAMES) $(PPROF_CODE).h $(TEST_SKELETONS)
	printf '%s\n' $(filter %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BPF_FLAGS) $(TIDY_FLAGS)
	printf '%s\n' $(filter-out %.bpf.c,$(TIDY_FILES)) | $(TIDY) $(BASE_FLAGS) -w \
		$(addprefix -isystem ,$(dir $(TEST_SKELETONS))) $(TIDY_FLAGS)

# Everything but the tests themselves has types.
lint-python:
	flake8 tests
	cd tests && $(PYTHON) -m mypy --strict --cache-dir=$(abspath $(BUILD))/mypy \
		$$(find . -name '*.py' ! -name 'test_*')

lint-layers:
	$(PYTHON) -B tests/check_layers.py

lint-scripts:
	shellcheck bootstrap .ci/run demo/run.sh packaging/*.sh debian/postrm completion/brprof.bash web/bundle.sh \
		tests/vm/run tests/vm/boot/init
	zsh -n completion/brprof.zsh
	gawk --posix --lint=fatal -v version=0 -f man/fill.awk /dev/null
	promtool check config --lint-fatal config/prometheus.yml

# Only Debian's own node looks for Debian's modules by itself.
lint-web:
	NODE_PATH=/usr/share/nodejs eslint --format unix web
	tsc --project web

lint-warnings:
	$(MAKE) compile-only BUILD=$(BUILD)/warnings SANITIZE= WERROR=-Werror CFLAGS='$(CFLAGS) -g0'

COMPILED_TESTS := $(wildcard tests/unit/*.c tests/unit/properties/*.c) \
	$(addprefix tests/programs/,excess.c meddle.c pack_public.c simulate.c)
COMPILED_LOOKAHEAD := $(filter-out %.bpf.c,$(wildcard tests/*/lookahead/*.c))

compile-only: $(call objects,$(LIB_SOURCES) $(CLI_SOURCES) $(DAEMON_SOURCES) $(UPLOAD_SOURCES) \
	$(COMPILED_TESTS)) \
	$(call objects,$(wildcard uploader/*.c)) $(BENCH_OUT)/aggregate.o $(LOOKAHEAD_OUT)/probe.bpf.o \
	$(call LOOKAHEAD_OBJECTS,plain,$(COMPILED_LOOKAHEAD))

# The C that runs in guests needs flags of its own.
VM := tests/vm
VM_TIDY := clang-tidy --quiet

# Fetched only when lint-vm runs. The newer kernel compiles the most of the module.
VM_HEADERS = $(shell cd tests && $(PYTHON) -B -c 'from harness.guests import kernel; \
	print(kernel.fetch_kernel("6.12", kernel.X86_SERIES["6.12"]).headers)')

vm_include_paths = arch/x86/include arch/x86/include/uapi include include/uapi
vm_module_flags = -std=gnu11 -O2 -nostdinc -fshort-wchar -w -D__KERNEL__ -DMODULE \
	-DCC_USING_FENTRY -DKBUILD_MODNAME='"test_pmu"' \
	$(addprefix -isystem $(1:-amd64=-common)/,$(vm_include_paths)) \
	$(addprefix -isystem $(1)/,$(subst include,include/generated,$(vm_include_paths)) include) \
	-include linux/kconfig.h -include linux/compiler_types.h

lint-vm:
	$(VM_TIDY) $(filter-out %.bpf.c,$(wildcard $(VM)/boot/*.c $(VM)/programs/*.c)) \
		-- -std=gnu11 $(TIDY_FLAGS)
	$(VM_TIDY) $(wildcard $(VM)/programs/*.bpf.c) -- --target=bpf -D__x86_64__ \
		-I/usr/include/x86_64-linux-gnu $(TIDY_FLAGS)
	$(VM_TIDY) $(wildcard $(VM)/pmu/*.c) -- $(call vm_module_flags,$(VM_HEADERS)) $(TIDY_FLAGS)
