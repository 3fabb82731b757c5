/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/kernel_features.h"

#include <sys/utsname.h>

#include "lib/kernel/kernel_types.h"
#include "lib/symbols/kallsyms.h"

static bool strike_if_found(const struct kallsyms_line *line, void *context)
{
	const char **missing = context;

	if (kallsyms_is_code(line) && streq(line->name, *missing))
		*missing = NULL;
	return *missing;
}

bool kernel_has_function(const char *name)
{
	kallsyms_visit(KALLSYMS_PATH, strike_if_found, &name);
	return !name;
}

/* Checks the version too, since the function that came with this feature may have been inlined. */
bool kernel_keeps_call_stacks(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return strverscmp(system.release, "6.15") >= 0 ||
	       kernel_has_function("attach_global_ctx_data");
}

struct result_type kernel_result_type(const char *function)
{
	CLEANUP(btf__free) struct btf *btf = kernel_types_load();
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
