/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One signal handler rewrites its frame, so that returning from it loads the wanted registers and
 * the trap flag. The trap after the instruction brings the results to another handler, which
 * returns to where the first was called.
 */
#include "cpu.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define EFLAGS_TRAP 0x100

/* The parts of an XSAVE area, by their bit in its header. */
enum component {
	COMPONENT_SSE = 1,
	COMPONENT_AVX = 2,
	COMPONENT_MASKS = 5,
	COMPONENT_ZMM_UPPER = 6,
	COMPONENT_ZMM_EXTRA = 7,
	COMPONENT_COUNT,
};

#define XSAVE_XMM_OFFSET 160
#define XSAVE_HEADER_OFFSET 512
#define CPUID_XSAVE 0xd

/* Where a component's pieces lie in struct cpu. */
static const struct layout {
	size_t count;
	size_t size;
	size_t offset;
	size_t stride;
} layouts[COMPONENT_COUNT] = {
	[COMPONENT_SSE] = { 16, 16, offsetof(struct cpu, vectors[0][0]), VECTOR_SIZE },
	[COMPONENT_AVX] = { 16, 16, offsetof(struct cpu, vectors[0][2]), VECTOR_SIZE },
	[COMPONENT_MASKS] = { 8, 8, offsetof(struct cpu, masks), 8 },
	[COMPONENT_ZMM_UPPER] = { 16, 32, offsetof(struct cpu, vectors[0][4]), VECTOR_SIZE },
	[COMPONENT_ZMM_EXTRA] = { 16, 64, offsetof(struct cpu, vectors[16][0]), VECTOR_SIZE },
};

static const int general_registers[LOOKAHEAD_REGISTERS] = {
	REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
	REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

/* 0 for a component that this CPU lacks. */
static unsigned int xsave_offsets[COMPONENT_COUNT] = { [COMPONENT_SSE] = XSAVE_XMM_OFFSET };

static struct cpu *subject;
static bool subject_repeats;
static volatile sig_atomic_t ending;

/* What the test itself must get back. A call may change the vector registers anyway. */
static gregset_t saved_registers;
static __u8 saved_x87[XSAVE_XMM_OFFSET];

size_t cpu_vector_size(__u32 number)
{
	if (cpu_mask_size())
		return VECTOR_SIZE;
	if (number >= 16)
		return 0;
	return __builtin_cpu_supports("avx") ? 32 : 16;
}

size_t cpu_mask_size(void)
{
	return __builtin_cpu_supports("avx512bw") ? sizeof(__u64) : 0;
}

__u64 cpu_fs_base(void)
{
	static __u64 base;

	if (!base)
		syscall(SYS_arch_prctl, ARCH_GET_FS, &base);
	return base;
}

static void exchange_vectors(const ucontext_t *context, bool into_frame)
{
	__u8 *area = (__u8 *)context->uc_mcontext.fpregs;
	__u64 *in_use = (__u64 *)(area + XSAVE_HEADER_OFFSET);

	for (int component = 0; component < COMPONENT_COUNT; component++) {
		const struct layout *layout = &layouts[component];

		for (size_t i = 0; xsave_offsets[component] && i < layout->count; i++) {
			__u8 *ours = (__u8 *)subject + layout->offset + i * layout->stride;
			__u8 *theirs = area + xsave_offsets[component] + i * layout->size;

			if (into_frame) {
				memcpy(theirs, ours, layout->size);
				*in_use |= 1ULL << component;
			} else if (*in_use >> component & 1) {
				memcpy(ours, theirs, layout->size);
			} else {
				memset(ours, 0, layout->size);
			}
		}
	}
}

static void enter(int number, siginfo_t *information, void *frame)
{
	greg_t *registers = ((ucontext_t *)frame)->uc_mcontext.gregs;

	(void)number, (void)information;
	memcpy(saved_registers, registers, sizeof(saved_registers));
	memcpy(saved_x87, ((ucontext_t *)frame)->uc_mcontext.fpregs, sizeof(saved_x87));

	for (int i = 0; i < LOOKAHEAD_REGISTERS; i++)
		registers[general_registers[i]] = subject->general.registers[i];
	registers[REG_RIP] = subject->general.ip;
	registers[REG_EFL] = subject->general.flags | EFLAGS_TRAP;
	((ucontext_t *)frame)->uc_mcontext.fpregs->mxcsr = subject->general.mxcsr;
	exchange_vectors(frame, true);
}

static void leave(int number, siginfo_t *information, void *frame)
{
	greg_t *registers = ((ucontext_t *)frame)->uc_mcontext.gregs;

	(void)information;
	if (number == SIGTRAP && subject_repeats &&
	    (__u64)registers[REG_RIP] == subject->general.ip)
		return;

	for (int i = 0; i < LOOKAHEAD_REGISTERS; i++)
		subject->general.registers[i] = registers[general_registers[i]];
	subject->general.ip = registers[REG_RIP];
	subject->general.flags = registers[REG_EFL];
	subject->general.mxcsr = ((ucontext_t *)frame)->uc_mcontext.fpregs->mxcsr;
	exchange_vectors(frame, false);

	memcpy(registers, saved_registers, sizeof(saved_registers));
	memcpy(((ucontext_t *)frame)->uc_mcontext.fpregs, saved_x87, sizeof(saved_x87));
	ending = number;
}

static void find_components(void)
{
	unsigned int size, unused;

	for (int component = COMPONENT_AVX; component < COMPONENT_COUNT; component++) {
		bool present =
			component == COMPONENT_AVX ? cpu_vector_size(0) > 16 : cpu_mask_size();

		if (present && layouts[component].count)
			__cpuid_count(CPUID_XSAVE, component, size, xsave_offsets[component],
				      unused, unused);
	}
}

/* The handlers need a stack of their own, since rsp is an operand like any other. */
static void install_handlers(void)
{
	static const int endings[] = { SIGTRAP, SIGILL, SIGSEGV, SIGBUS, SIGFPE };
	static __u8 stack[1 << 17];
	struct sigaction action = { .sa_sigaction = enter, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	action.sa_sigaction = leave;
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		sigaction(endings[i], &action, NULL);
}

int cpu_step(struct cpu *cpu, bool repeats)
{
	if (!subject) {
		find_components();
		install_handlers();
	}
	subject = cpu;
	subject_repeats = repeats;

	raise(SIGUSR1);
	return ending == SIGTRAP ? 0 : ending;
}
