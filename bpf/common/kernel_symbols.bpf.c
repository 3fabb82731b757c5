/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks up the kernel's symbols for user space, which calls these programs from one thread. */
#include "bpf/common/kernel.h"
#include "symbol_query.h"

struct symbol_query symbol_query = {};

TABLE char symbol_format[] = "%pS";

/* Writes "NAME+OFFSET/SIZE [MODULE]" for the address, or only a number if it has no symbol. */
SEC("syscall")
int symbol_at(void *context)
{
	__u64 address = symbol_query.address;

	(void)context;
	return bpf_snprintf(symbol_query.text, sizeof(symbol_query.text), symbol_format, &address,
			    sizeof(address));
}

/* The kernel refuses this to those from whom /proc/kallsyms hides addresses. */
SEC("syscall")
int symbol_address(void *context)
{
	(void)context;
	return bpf_kallsyms_lookup_name(symbol_query.text, sizeof(symbol_query.text), 0,
					&symbol_query.address);
}
