/* SPDX-License-Identifier: BSD-2-Clause */
#include "stepper.h"

#include <Zydis/Zydis.h>
#include <err.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define BREAK_ADDRESS offsetof(struct user, u_debugreg[0])
#define BREAK_CONTROL offsetof(struct user, u_debugreg[7])

static struct user_regs_struct registers_of(pid_t pid)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) < 0)
		err(1, "cannot read the registers of process %d", pid);
	return registers;
}

bool stepper_is_at(pid_t pid, const struct lookahead_start *start)
{
	struct user_regs_struct now = registers_of(pid);
	const __u64 registers[LOOKAHEAD_REGISTERS] = {
		now.rax, now.rcx, now.rdx, now.rbx, now.rsp, now.rbp, now.rsi, now.rdi,
		now.r8,  now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15,
	};

	return now.rip == start->ip && memcmp(registers, start->registers, sizeof(registers)) == 0;
}

static ZydisDecodedInstruction instruction_at(pid_t pid, __u64 address)
{
	const long words[2] = { ptrace(PTRACE_PEEKTEXT, pid, address, NULL),
				ptrace(PTRACE_PEEKTEXT, pid, address + sizeof(long), NULL) };
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, words, sizeof(words),
						      &instruction)))
		errx(1, "Zydis cannot decode the instruction at %#llx", address);
	return instruction;
}

/* BRANCH_UNKNOWN if the instruction took no branch. */
static enum branch_type type_of(const ZydisDecodedInstruction *instruction, bool fell_through)
{
	bool is_direct = instruction->raw.imm[0].is_relative;

	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return fell_through ? BRANCH_UNKNOWN : BRANCH_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return is_direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
		return BRANCH_RETURN;
	default:
		return BRANCH_UNKNOWN;
	}
}

static bool resume(pid_t pid, enum __ptrace_request request, int *status)
{
	if (ptrace(request, pid, NULL, NULL) < 0 || waitpid(pid, status, 0) < 0)
		err(1, "cannot resume process %d", pid);
	return WIFSTOPPED(*status) && WSTOPSIG(*status) == SIGTRAP;
}

/* A repeated instruction traps after every element. A debug register lets it run to its end. */
static bool run_to(pid_t pid, __u64 address, int *status)
{
	bool arrived;

	if (ptrace(PTRACE_POKEUSER, pid, BREAK_ADDRESS, address) < 0 ||
	    ptrace(PTRACE_POKEUSER, pid, BREAK_CONTROL, 1L) < 0)
		err(1, "cannot set a breakpoint in process %d", pid);
	arrived = resume(pid, PTRACE_CONT, status);
	ptrace(PTRACE_POKEUSER, pid, BREAK_CONTROL, 0L);
	return arrived;
}

int stepper_follow(pid_t pid, struct entry *entries, int count, int limit, int *status)
{
	const ZyanU64 repeats =
		ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
	__u64 to = registers_of(pid).rip;
	int taken = 0;

	for (int steps = 0; steps < limit && taken < count; steps++) {
		ZydisDecodedInstruction instruction = instruction_at(pid, to);
		__u64 from = to, next = from + instruction.length;
		enum branch_type type;

		if (!(instruction.attributes & repeats ? run_to(pid, next, status)
						       : resume(pid, PTRACE_SINGLESTEP, status)))
			return -1;

		to = registers_of(pid).rip;
		type = type_of(&instruction, to == next);
		if (type == BRANCH_UNKNOWN)
			continue;
		entries[taken] = (struct entry){ .from = from, .to = to, .type = type };
		if (instruction.meta.category == ZYDIS_CATEGORY_CALL)
			entries[taken].length = instruction.length;
		taken++;
	}
	return taken;
}
