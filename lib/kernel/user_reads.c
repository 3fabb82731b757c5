/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Before Linux's commit d319f344561d, copy_from_user_nofault() could take a lock that the
 * interrupted code holds, and could read the wrong address space during a context switch. That
 * commit added a call of nmi_uaccess_okay(), by which a backport is recognized.
 */
#include "lib/kernel/user_reads.h"

#include <bpf/bpf.h>

#include "lib/base/files.h"
#include "lib/kernel/programs.h"
#include "lib/symbols/kallsyms.h"

/* A call on x86-64 is this byte, and the distance from the next instruction in four more. */
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
#define MAX_FUNCTION_SIZE 1024

struct functions {
	uint64_t copy_start, copy_end;
	uint64_t check;
};

/* Debian calls every 6.1 release 6.1.0, and gives the real number in the version's text. */
static bool version_has_fix(void)
{
	AUTO_FREE char *release = read_text("/proc/sys/kernel/osrelease");
	AUTO_FREE char *version = read_text("/proc/sys/kernel/version");
	const char *debian = version ? strstr(version, "Debian ") : NULL;
	const char *number = debian ? debian + strlen("Debian ") : release ?: "";

	return strverscmp(number, "6.3.10") >= 0 ||
	       (startswith(number, "6.1.") && strverscmp(number, "6.1.36") >= 0);
}

static bool note_function(const struct kallsyms_line *line, void *context)
{
	struct functions *found = context;

	if (streq(line->name, "nmi_uaccess_okay"))
		found->check = line->address;
	if (streq(line->name, "copy_from_user_nofault"))
		found->copy_start = line->address;
	else if (found->copy_start && !found->copy_end && line->address > found->copy_start)
		found->copy_end = line->address;
	return !found->check || !found->copy_end;
}

/* Loads a program that returns the byte at a kernel address, or 0 if there is none. */
static int load_byte_reader(void)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_3, BPF_REG_1 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = 1 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -1 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ BPF_LDX | BPF_MEM | BPF_B, BPF_REG_0, BPF_REG_10, .off = -1 },
		{ BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual BSD/GPL", code, LENGTH(code),
			     NULL);
}

static bool code_has_fix(void)
{
	AUTO_CLOSE int reader = load_byte_reader();
	struct functions found = { 0 };
	uint8_t code[MAX_FUNCTION_SIZE];
	size_t size;

	kallsyms_visit(KALLSYMS_PATH, note_function, &found);
	if (reader < 0 || !found.check || !found.copy_end)
		return false;

	size = min(found.copy_end - found.copy_start, sizeof(code));
	for (size_t i = 0; i < size; i++)
		code[i] = program_call(reader, &(uint64_t){ found.copy_start + i }, 1);

	for (size_t i = 0; i + CALL_SIZE <= size; i++) {
		int32_t distance = (int32_t)(found.check - (found.copy_start + i + CALL_SIZE));

		if (code[i] == CALL_OPCODE &&
		    memcmp(&code[i + 1], &distance, sizeof(distance)) == 0)
			return true;
	}
	return false;
}

bool kernel_has_safe_user_reads(void)
{
	return version_has_fix() || code_has_fix();
}
