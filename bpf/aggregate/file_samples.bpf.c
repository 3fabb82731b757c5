/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * By the next drain a file may be deleted, or its container gone. So the first sample in a file
 * wakes user space, which reads the file's names at once. Later samples only note their time, which
 * proves that the file was still unchanged then.
 *
 * The same pass hashes the mappings that the sample's addresses lie in. The hash is a part of each
 * record's key, so libraries that take turns at one address are counted apart.
 */
#include "bpf/aggregate/file_samples.h"
#include "bpf/aggregate/records.h"
#include "bpf/common/inode.h"
#include "bpf/common/vma.h"
#include "file_sample.h"

/* A sample seldom has addresses in more mappings, so each is looked up once. */
#define RECENT_MAPPINGS 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct path___files {
	void *mnt;
	void *dentry;
};

struct file___files {
	struct path___files f_path;
	struct inode___contents *f_inode;
};

struct vm_area_struct___files {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file___files *vm_file;
};

#pragma clang attribute pop

/* The time of each file's last sample. Only user space adds and removes entries. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SAMPLED_FILES);
	__type(key, struct sampled_file);
	__type(value, __u64);
} sampled_files SEC(".maps");

/* Reports of new files. If the ring is full, the file's next sample or the drain catches up. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 32768);
} file_samples SEC(".maps");

/* The mappings that a sample's addresses were last found in, newest first. */
struct recent_mappings {
	__u64 start[RECENT_MAPPINGS];
	__u64 size[RECENT_MAPPINGS];
	__u64 hash;    /* a sum of the hashes of all mappings so far, in any order */
	__u64 unknown; /* an address was found in no mapping */
};

struct file_pass {
	struct sample *sample;
	struct recent_mappings recent;
};

/* Notes the time of a sample in a known file, or reports a new one. Returns a hash of the file. */
INLINE __u64 note_file(const struct sample *sample, const struct file___files *file, __u64 address)
{
	struct file_sample found = {
		.file.mount = (__u64)BPF_CORE_READ(file, f_path.mnt),
		.file.dentry = (__u64)BPF_CORE_READ(file, f_path.dentry),
		.file.cgroup_id = bpf_get_current_cgroup_id(),
		.address = address,
		.time = sample->time,
		.pid = sample->process.pid,
		.uid = sample->process.uid,
		.gid = sample->process.gid,
	};
	const struct unwind_file *contents = &found.file.contents;
	__u64 *sampled_at, hash;

	identify_contents(BPF_CORE_READ(file, f_inode), &found.file.contents);
	sampled_at = bpf_map_lookup_elem(&sampled_files, &found.file);
	if (sampled_at)
		*sampled_at = sample->time;
	else
		bpf_ringbuf_output(&file_samples, &found, sizeof(found), 0);

	/* Hash the time too, since a new file can get the inode of a deleted one. */
	hash = hash_add(hash_add(hash_seed, contents->device), contents->inode);
	return hash_add(hash, contents->changed_seconds << 32 ^ contents->changed_nanoseconds);
}

GLOBAL int files_note_mapping(struct sample *sample, struct recent_mappings *recent, __u64 address)
{
	const struct vm_area_struct___files *area = (void *)vma_find(address);
	const struct file___files *file;
	__u64 hash;

	if (!sample || !recent)
		return 0;
	if (!area) {
		recent->unknown = true;
		return 0;
	}

#pragma unroll
	for (int i = RECENT_MAPPINGS - 1; i > 0; i--) {
		recent->start[i] = recent->start[i - 1];
		recent->size[i] = recent->size[i - 1];
	}
	recent->start[0] = BPF_CORE_READ(area, vm_start);
	recent->size[0] = BPF_CORE_READ(area, vm_end) - recent->start[0];

	file = BPF_CORE_READ(area, vm_file);
	if (!file || !(BPF_CORE_READ(area, vm_flags) & VM_EXEC))
		return 0;

	hash = hash_add(note_file(sample, file, address), BPF_CORE_READ(area, vm_pgoff));
	recent->hash += hash_add(hash_add(hash, recent->start[0]), recent->size[0]);
	return 0;
}

INLINE void note_address(struct file_pass *pass, __u64 address)
{
	if (!address || address >= kernel_start)
		return;
#pragma unroll
	for (int i = 0; i < RECENT_MAPPINGS; i++)
		if (address - pass->recent.start[i] < pass->recent.size[i])
			return;
	files_note_mapping(pass->sample, &pass->recent, address);
}

static long note_frame(__u32 index, struct file_pass *pass)
{
	note_address(pass, BOUNDED(pass->sample->frames, index));
	return LOOP_NEXT;
}

static long note_entry(__u32 index, struct file_pass *pass)
{
	const struct entry *entry = &BOUNDED(pass->sample->entries, index);

	note_address(pass, entry->from);
	note_address(pass, entry->to);
	return LOOP_NEXT;
}

GLOBAL int files_note_sample(struct sample *sample)
{
	struct file_pass pass = { .sample = sample };

	if (!sample)
		return 0;

	/* A process outside the profiler's pid namespace has no pid, and cannot be reached. */
	sample->mappings = 0;
	if (!sample->process.pid || (sample->flags & SAMPLE_GUEST))
		return 0;

	bpf_loop(sample->depth[CONTEXT_KERNEL] + sample->depth[CONTEXT_USER], note_frame, &pass, 0);
	bpf_loop(sample->entry_count, note_entry, &pass, 0);

	/* The lowest bit keeps records with SAMPLE_SAME_MAPPINGS apart from those without. */
	sample->mappings = pass.recent.hash << 1 | !pass.recent.unknown;
	if (!pass.recent.unknown)
		sample->flags |= SAMPLE_SAME_MAPPINGS;
	return 0;
}
