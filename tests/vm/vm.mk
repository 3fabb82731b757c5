# SPDX-License-Identifier: BSD-2-Clause
# lint-vm covers what the common linters do not: the C here needs flags of its own.

VM := tests/vm
VM_TIDY := clang-tidy --quiet

# Fetched only when lint-vm runs. The newer kernel compiles the most of the module.
VM_HEADERS = $(shell cd $(VM) && /usr/bin/python3 -c 'from guests import kernel; \
	print(kernel.fetch_kernel("6.12", kernel.X86_SERIES["6.12"]).headers)')

vm_include_paths = arch/x86/include arch/x86/include/uapi include include/uapi
vm_module_flags = -std=gnu11 -O2 -nostdinc -fshort-wchar -w -D__KERNEL__ -DMODULE \
	-DCC_USING_FENTRY -DKBUILD_MODNAME='"test_pmu"' \
	$(addprefix -isystem $(1:-amd64=-common)/,$(vm_include_paths)) \
	$(addprefix -isystem $(1)/,$(subst include,include/generated,$(vm_include_paths)) include) \
	-include linux/kconfig.h -include linux/compiler_types.h

.PHONY: lint-vm
lint-vm:
	flake8 $(VM)/run
	cd $(VM) && $(MYPY) guests conftest.py scripted.py served.py run
	shellcheck $(VM)/boot/init
	$(VM_TIDY) $(filter-out %.bpf.c,$(wildcard $(VM)/boot/*.c $(VM)/programs/*.c $(VM)/subjects/*.c)) \
		-- -std=gnu11 $(TIDY_FLAGS)
	$(VM_TIDY) $(wildcard $(VM)/programs/*.bpf.c) -- --target=bpf -D__x86_64__ \
		-I/usr/include/x86_64-linux-gnu $(TIDY_FLAGS)
	$(VM_TIDY) $(wildcard $(VM)/pmu/*.c) -- $(call vm_module_flags,$(VM_HEADERS)) $(TIDY_FLAGS)
