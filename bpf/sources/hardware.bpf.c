/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The hardware and call-stack sources: the branch record that the PMU took with the sample, and
 * what else it offers. It runs in an NMI.
 */
#include <linux/perf_event.h>

#include "bpf/common/vma.h"
#include "bpf/sources/capture.h"

_Static_assert(sizeof(struct entry) == sizeof(struct perf_branch_entry), "filled in place");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct perf_sample_data {
	__u64 *br_stack_cntr;
};

/* The kernel's struct behind the context of a perf event's program. */
struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
};

#pragma clang attribute pop

PER_CPU(hardware_scratch, struct scratch);

struct counter_words {
	struct sample *sample;
	const __u64 *words;
};

static long take_counter_word(__u32 index, void *context)
{
	struct counter_words *counters = context;
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), counters->words + index);
	BOUNDED(counters->sample->entries, index).counters = word;
	return LOOP_NEXT;
}

/* Copies the branch counters, which bpf_read_branch_records() omits. Only entries have them. */
INLINE void take_counters(struct bpf_perf_event_data *context, struct sample *sample)
{
	struct bpf_perf_event_data_kern *kernel = (void *)context;
	struct counter_words counters = { .sample = sample };

	if (!sample->entry_count || !bpf_core_field_exists(kernel->data->br_stack_cntr))
		return;

	counters.words = BPF_CORE_READ(kernel, data, br_stack_cntr);
	if (!counters.words)
		return;
	bpf_loop(sample->entry_count, take_counter_word, &counters, 0);
	sample->flags |= SAMPLE_COUNTERS;
}

/*
 * An exec does not clear the LBR's call stack, so the calls that led to it stay beneath those of
 * the new program. They are told by addresses that are no longer mapped. The driver of the older
 * LBR drops them itself, as it cannot decode them, but that of the architectural LBR decodes
 * nothing.
 */
static long drop_call_before_exec(__u32 turn, void *context)
{
	struct sample *sample = *(struct sample **)context;

	(void)turn;
	if (vma_find(BOUNDED(sample->entries, sample->entry_count - 1).from))
		return LOOP_STOP;
	sample->entry_count--;
	return LOOP_NEXT;
}

/* POWER's interrupt handler keeps SIER and MMCRA in slots that a PMU interrupt does not use. */
INLINE void take_registers(struct bpf_perf_event_data *context, struct sample *sample)
{
#if defined(__TARGET_ARCH_powerpc)
	sample->registers[REGISTER_SIER] = *(const volatile __u64 *)&context->regs.dar;
	sample->registers[REGISTER_MMCRA] = *(const volatile __u64 *)&context->regs.dsisr;
	sample->register_mask = REGISTERS_IN_BPF;
#else
	(void)context, (void)sample;
#endif
}

SEC("perf_event")
int sample_hardware(struct bpf_perf_event_data *context)
{
	struct scratch *scratch = capture(context, &hardware_scratch);
	struct sample *sample;
	long size;

	if (!scratch)
		return 0;

	sample = &scratch->sample;
	size = bpf_read_branch_records(context, sample->entries,
				       source.depth * sizeof(struct entry), 0);
	if (size > 0)
		sample->entry_count = size / sizeof(struct entry);
	sample->repeated_entries = 0;
	if (!source.user_only)
		sample_drop_repeated_record(sample, source.flags);
	if (source.counters)
		take_counters(context, sample);
	take_registers(context, sample);

	if (source.flags & SAMPLE_CALL_STACK) {
		bpf_loop(sample->entry_count, drop_call_before_exec, &sample, 0);

		/* A call stack that fills the hardware's record may have lost its outer calls. */
		sample->flags &= ~SAMPLE_STACK_CUT;
		sample->flags |= sample->entry_count >= source.depth ? SAMPLE_STACK_CUT : 0;
	}

	submit(scratch);
	return source.ring_registers;
}
