/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/kernel_features.h"

#include <bpf/btf.h>
#include <sys/utsname.h>

DEFINE_CLEANUP(struct btf *, btf__free);

void kernel_visit_functions(function_visitor *visit, void *context)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		const char *type = strtok_r(rest, " \t\n", &rest);
		const char *name = strtok_r(NULL, " \t\n", &rest);

		if (name && strchr("tTwW", *type))
			visit(address, name, context);
	}
}

static void strike_if_found(uint64_t address, const char *name, void *context)
{
	const char **missing = context;

	(void)address;
	if (same_text(name, *missing))
		*missing = NULL;
}

bool kernel_has_function(const char *name)
{
	kernel_visit_functions(strike_if_found, &name);
	return !name;
}

/* The function that came with it may have been inlined, so the version counts too. */
bool kernel_keeps_call_stacks(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return strverscmp(system.release, "6.15") >= 0 ||
	       kernel_has_function("attach_global_ctx_data");
}

struct result_type kernel_result_type(const char *function)
{
	CLEANUP(btf__free) struct btf *btf = btf__load_vmlinux_btf();
	int id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;
	const struct btf_type *type;

	if (id < 0)
		return (struct result_type){ sizeof(long), true };

	type = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
	id = btf__resolve_type(btf, type->type);
	if (id < 0)
		return (struct result_type){ 0, false };

	type = btf__type_by_id(btf, id);
	if (btf_is_int(type))
		return (struct result_type){ type->size, btf_int_encoding(type) & BTF_INT_SIGNED };
	return (struct result_type){ btf_is_enum(type) ? type->size : sizeof(long), true };
}
