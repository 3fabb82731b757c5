/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/user_stacks.h"

#include <stdatomic.h>
#include <sys/utsname.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/unwind/stack_copy.h"
#include "lib/unwind/table_maker.h"
#include "lib/unwind/unwind_rows.h"
#include "lib/worker/job.h"

#define TABLE_TIME MINUTE
#define TABLES_LIMIT GIB

/* Some stacks are always too deep, so there is a warning only for this share of all. */
#define NOTABLE_SHARE 0.05

#define UNWINDING_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct table {
	struct digest key;   /* a digest of what identifies the file */
	struct buffer bytes; /* empty if it could not be made */
};

struct user_stacks {
	const struct perf_file *file;
	bool is_supported;

	pthread_mutex_t lock; /* for the tables and the failures */
	struct dict tables;
	size_t tables_size;
	size_t failures;
	char *first_failure;

	atomic_uint_fast64_t all, too_deep, without_table;
};

struct table_job {
	struct binary binary;
	uint64_t recorded_at;
	struct buffer *table;
	int result;
};

/* One stack's search for rules. Neighbouring frames mostly lie in one file. */
struct search {
	struct user_stacks *stacks;
	const struct process_image *image;
	uint64_t time;
	const struct mapped_file *file;
	struct cursor table;
};

static bool copies_stacks(const struct recorded_event *event)
{
	return (event->attributes.sample_type & UNWINDING_FIELDS) == UNWINDING_FIELDS;
}

struct user_stacks *user_stacks_new(const struct perf_file *file)
{
	const char *architecture = file->recording.architecture;
	struct user_stacks *stacks;
	struct utsname own;
	bool needed = false;

	for (size_t i = 0; i < file->recording.event_count; i++)
		needed |= copies_stacks(&file->recording.events[i]);
	if (!needed)
		return NULL;

	stacks = NEW(struct user_stacks);
	stacks->file = file;
	stacks->tables = DICT_OF(struct table);
	pthread_mutex_init(&stacks->lock, NULL);

	/* A perf that was killed has not named its architecture. */
	uname(&own);
	stacks->is_supported =
		streq(*architecture ? architecture : own.machine, stack_copy_architecture);
	return stacks;
}

void user_stacks_free(struct user_stacks *stacks)
{
	if (!stacks)
		return;

	FOR_EACH(struct table, table, &stacks->tables)
		buffer_clear(&table->bytes);
	dict_clear(&stacks->tables);
	pthread_mutex_destroy(&stacks->lock);
	free(stacks->first_failure);
	free(stacks);
}

static int make_in_worker(void *context, struct buffer *table)
{
	const struct table_job *job = context;
	int fd = locate_binary(&job->binary, job->recorded_at);

	if (fd < 0)
		return fail(-ENOENT, "it is not on this machine, or has changed");
	return table_make(&job->binary, job->recorded_at, fd, table);
}

static void on_made(void *context, int result, struct buffer *output)
{
	struct table_job *job = context;

	job->result = result;
	if (result >= 0)
		put_bytes(job->table, output->data, output->size);
}

static int make_table(const struct user_stacks *stacks, const struct region *region,
		      struct buffer *table)
{
	struct table_job job = {
		.binary = { .path = region->file->path,
			    .origin = region_origin(region, (struct mapping_process){ 0 }) },
		.recorded_at = stacks->file->written_at,
		.table = table,
	};
	struct job worker = {
		.what = "the maker of its unwind table",
		.timeout = TABLE_TIME,
		.context = &job,
		.done = on_made,
	};
	int r;

	if (stacks->tables_size > TABLES_LIMIT)
		return fail(-ENOSPC, "the unwind tables of other files already take 1 GiB");

	memcpy(job.binary.build_id, region->file->build_id, sizeof(job.binary.build_id));
	r = job_start_answer(&worker, make_in_worker, &job);
	if (r < 0)
		return r;
	while (job_wait(&worker, UINT64_MAX))
		continue;
	return job.result;
}

static void add_table(struct user_stacks *stacks, const struct region *region, struct table *table)
{
	int r = make_table(stacks, region, &table->bytes);

	stacks->tables_size += table->bytes.size;
	if (r < 0 && !stacks->failures++) {
		AUTO_FREE char *path = text_printable(region->file->path);

		stacks->first_failure = xasprintf("%s: %s", path, error_text(r));
	}
}

/* A file's table is made when a stack first reaches it. Its bytes then stay where they are. */
static struct cursor table_of(struct user_stacks *stacks, const struct region *region)
{
	const struct mapped_file *file = region->file;
	struct digest key = digest_of(file->path);
	struct table *table;
	struct cursor bytes;

	digest_text(&key, file->build_id);
	digest_bytes(&key, (uint64_t[]){ file->device, file->inode }, 2 * sizeof(uint64_t));

	pthread_mutex_lock(&stacks->lock);
	table = dict_get(&stacks->tables, &key);
	if (!table) {
		table = dict_put(&stacks->tables, &key);
		add_table(stacks, region, table);
	}
	bytes = cursor_over(table->bytes.data, table->bytes.size);
	pthread_mutex_unlock(&stacks->lock);
	return bytes;
}

static enum code_state find_rule(uint64_t address, struct unwind_rule *rule, void *context)
{
	struct search *search = context;
	const struct region *region = process_image_region(
		search->image, address, (struct span){ search->time, search->time });

	if (!region)
		return CODE_NOT_MAPPED;
	if (!region->file) {
		*rule = (struct unwind_rule){ .kind = UNWIND_UNDESCRIBED };
		return CODE_HAS_RULE;
	}

	if (region->file != search->file)
		search->table = table_of(search->stacks, region);
	search->file = region->file;
	if (!search->table.left)
		return CODE_LACKS_TABLE;
	*rule = unwind_packed_rule(search->table, address - region->start + region->offset);
	return CODE_HAS_RULE;
}

/* Returns false for a thread that has no user space, or whose record is malformed. */
static bool take_copy(struct cursor rest, uint64_t register_mask, struct stack_copy *copy)
{
	uint64_t abi = take_u64(&rest);

	copy->is_64_bit = abi == PERF_SAMPLE_REGS_ABI_64;
	copy->register_mask = register_mask;
	copy->registers =
		take_cursor(&rest, __builtin_popcountll(register_mask) * sizeof(uint64_t));
	copy->stack = take_cursor(&rest, take_u64(&rest));

	/* The room for the stack is followed by how much of it was filled. */
	if (copy->stack.left)
		copy->stack.left = min(copy->stack.left, take_u64(&rest));
	return abi != PERF_SAMPLE_REGS_ABI_NONE && !rest.overrun;
}

void user_stacks_unwind(struct user_stacks *stacks, const struct process_image *image,
			struct cursor rest, struct sample *sample)
{
	const struct recorded_event *event = &stacks->file->recording.events[sample->process.event];
	size_t inner = sample->depth[CONTEXT_HYPERVISOR] + sample->depth[CONTEXT_KERNEL];
	struct search search = { stacks, image, sample->time };
	struct unwound unwound = { .reason = COUNT_CUT_UNSUPPORTED };
	struct stack_copy copy;

	/* An event may copy stacks and have the kernel follow frame pointers too. */
	if (!copies_stacks(event) || sample->depth[CONTEXT_USER] > 1 ||
	    (sample->flags & SAMPLE_GUEST) ||
	    sample->depth[CONTEXT_GUEST] + sample->depth[CONTEXT_GUEST_KERNEL] +
		    sample->depth[CONTEXT_GUEST_USER] ||
	    !take_copy(rest, event->attributes.sample_regs_user, &copy))
		return;

	if (stacks->is_supported)
		unwound = stack_copy_unwind(&copy, find_rule, &search, sample->frames + inner,
					    SAMPLE_MAX_FRAMES - inner);
	if (unwound.count)
		sample->depth[CONTEXT_USER] = unwound.count;

	stacks->all++;
	if (unwound.is_whole)
		return;
	sample->flags |= SAMPLE_STACK_CUT;
	sample->cut_reason = unwound.reason;
	stacks->too_deep += unwound.reason == COUNT_CUT_UNREADABLE;
	stacks->without_table += unwound.reason == COUNT_CUT_NO_TABLE;
}

void user_stacks_warn(const struct user_stacks *stacks, const char *name)
{
	if (!stacks || !stacks->all)
		return;

	if (!stacks->is_supported)
		log_warning(
			"%s has copies of user stacks, which are unwound only for %s; for callers, "
			"record with --call-graph fp",
			name, stack_copy_architecture);
	if (stacks->failures)
		log_warning(
			"%.0f%% of the stacks in %s are cut, as %zu of its files cannot be read, "
			"such as %s",
			100.0 * (double)stacks->without_table / (double)stacks->all, name,
			stacks->failures, stacks->first_failure);
	if ((double)stacks->too_deep >= NOTABLE_SHARE * (double)stacks->all)
		log_warning("%.0f%% of the stacks in %s are cut, as they reach beyond what perf "
			    "copied; "
			    "it copies the most with --call-graph dwarf,65528",
			    100.0 * (double)stacks->too_deep / (double)stacks->all, name);
}
