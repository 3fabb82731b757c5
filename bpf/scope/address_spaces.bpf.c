/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides whether a sample may read its process's memory. */
#include "bpf/scope/address_spaces.h"

/* After this many nanoseconds without a verdict, user space is asked again. */
#define VETTING_RETRY 2000000000ULL

/* No verdict from before this time holds. User space moves the time on if a hook missed a call. */
__u64 guard_valid_from = 0;

/* How often guard_spaces and guard_notices were found full. */
__u64 guard_spaces_full = 0;
__u64 guard_notices_full = 0;

GLOBAL int guard_state(void)
{
	__u64 space = own_space(), now;
	struct guard_entry *entry = bpf_map_lookup_elem(&guard_spaces, &space);

	if (!entry && space) {
		bpf_map_update_elem(&guard_spaces, &space, &(struct guard_entry){}, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(&guard_spaces, &space);
		if (!entry)
			__sync_fetch_and_add(&guard_spaces_full, 1);
	}
	if (!entry)
		return GUARD_UNVETTED;

	if (entry->state == GUARD_DEVICE) {
		announce(space, entry);
		return GUARD_DEVICE;
	}
	if (entry->since < guard_valid_from)
		change_state(entry, GUARD_CLEAN, GUARD_UNVETTED);
	else if (entry->state == GUARD_APPROVED && entry->pid == current_pid())
		change_state(entry, GUARD_APPROVED, GUARD_CLEAN);
	if (entry->state == GUARD_CLEAN)
		return GUARD_CLEAN;

	now = bpf_ktime_get_ns();
	if (entry->since < guard_valid_from || now - entry->since > VETTING_RETRY) {
		change_state(entry, GUARD_APPROVED, GUARD_UNVETTED);
		entry->pid = current_pid();
		entry->since = now;
		if (!notify(space, entry, entry->pid))
			entry->since = 0;
	}
	return GUARD_UNVETTED;
}
