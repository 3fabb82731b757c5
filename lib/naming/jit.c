/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/jit.h"

#include "lib/base/limit.h"
#include "lib/locate/locate.h"
#include "lib/naming/jit_epoch.h"
#include "lib/process/procfs.h"

#define MAP_LIMIT (256 * MIB)
#define DUMP_LIMIT (1 * GIB) /* most of a dump is code, which is skipped */
#define MEMORY_LIMIT (16 * MIB)

/* Earlier epochs are kept only while they have addresses that wait. */
#define MAX_EPOCHS 8

/* Samples wait this long for a dump's writer to empty its buffer. */
#define BUFFER_PATIENCE MINUTE

/* A process is forgotten after this long without a sample, unless code of it still waits. */
#define IDLE_TIME HOUR
#define ENDED_IDLE_TIME MINUTE

/* Each epoch's waiting addresses are the group of its index, and new samples are this one. */
#define NEW_SAMPLES MAX_EPOCHS

struct jit_process {
	struct digest key; /* the key of its binary, as it was attached */
	struct origin origin;
	struct binary dump;       /* has no path if the process has mapped none */
	struct jit_epoch *epochs; /* the last is the current one */
	size_t epoch_count;
	uint64_t stamp; /* that of the file in which the waiting addresses were not found, or 0 */
	uint64_t settled;
	uint64_t sampled_at;
	uint64_t ended_at; /* when it was found to have ended, or 0 */
	bool final;
};

struct jit {
	struct dict processes;
};

struct jit *jit_new(void)
{
	struct jit *jit = NEW(struct jit);

	jit->processes = DICT_OF(struct jit_process);
	return jit;
}

static void forget(struct jit_process *process)
{
	for (size_t i = 0; i < process->epoch_count; i++)
		jit_epoch_clear(&process->epochs[i]);
	free(process->epochs);
	binary_clear(&process->dump);
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;

	FOR_EACH(struct jit_process, process, &jit->processes)
		forget(process);
	dict_clear(&jit->processes);
	free(jit);
}

static uint32_t add_binary(struct profile *profile, const struct origin *origin)
{
	return binaries_add(&profile->binaries,
			    &(struct binary){ .path = (char *)JIT_PATH, .origin = *origin });
}

/* Generated code has no inode, so the identity of its process stands in for one. */
static uint32_t add_sampled(struct jit *jit, struct profile *profile, const struct process *sampled)
{
	const struct process_id *id = &sampled->key;
	const struct jit_dump *dump = dict_get(&profile->jit_dumps, &id->pid);
	struct mapping_process mapper = {
		.pid = id->pid, .since = monotonic_now(), .uid = sampled->uid, .gid = OWNER_NONE
	};
	struct origin origin = { .device = id->exec_id,
				 .inode = id->pid,
				 .generation = id->start_time,
				 .earliest = mapper,
				 .latest = mapper };
	uint32_t number = add_binary(profile, &origin);
	const struct binary *binary = dict_row(&profile->binaries, number);
	struct jit_process *process = dict_put(&jit->processes, &binary->key);

	process->origin = origin;
	process->sampled_at = mapper.since;
	if (dump && dump->path) {
		replace_text(&process->dump.path, dump->path);
		process->dump.origin = dump->origin;
	}
	return number;
}

static void attach(struct jit *jit, struct profile *profile, struct process *process)
{
	uint32_t binary = NO_ROW;

	FOR_EACH(const struct place, place, &process->places) {
		struct mapping_key *mapping;

		if (place->key.context != CONTEXT_USER || place->key.mapping == NO_ROW)
			continue;
		mapping = dict_row(&process->mappings, place->key.mapping);
		if (mapping->binary != NO_ROW)
			continue;
		if (binary == NO_ROW)
			binary = add_sampled(jit, profile, process);
		mapping->binary = binary;
		mapping->offset = mapping->start;
	}
	if (binary != NO_ROW)
		dict_reindex(&process->mappings);
}

static bool is_waiting(const struct jit_process *process)
{
	for (size_t i = 0; i < process->epoch_count; i++)
		if (process->epochs[i].waiting.count)
			return true;
	return false;
}

void jit_attach(struct jit *jit, struct profile *profile, enum jit_scope scope)
{
	FOR_EACH(struct process, process, &profile->processes)
		attach(jit, profile, process);

	FOR_EACH(struct jit_process, process, &jit->processes) {
		const struct origin *origin = &process->origin;
		bool has_ended;

		if (process->ended_at)
			continue;
		has_ended = procfs_has_ended((int32_t)origin->latest.pid, origin->generation);
		process->ended_at = has_ended ? monotonic_now() : 0;
		process->final = has_ended || scope == JIT_FINAL;

		/* At the end, a profile that is still being named may yet leave code waiting. */
		if (process->final || (scope == JIT_WAITING && is_waiting(process)))
			add_binary(profile, origin);
	}
}

static struct jit_process *process_of(const struct jit_binary *sampled)
{
	return dict_get(&sampled->jit->processes, &sampled->binary->key);
}

/* The drain notes the times of each address only for a process that writes a dump. */
static struct span time_of(const struct jit_binary *sampled, uint64_t address)
{
	const struct window *window = &sampled->profile->window;
	int32_t pid = (int32_t)sampled->binary->origin.latest.pid;
	const struct jit_dump *dump = dict_get(&sampled->profile->jit_dumps, &pid);
	const struct sampled_time *time = dump ? dict_get(&dump->times, &address) : NULL;

	if (time)
		return (struct span){ time->first, time->last };
	return (struct span){ window->monotonic_start,
			      window->monotonic_start + (window->end - window->start) };
}

static int open_file(const struct jit_process *process, struct jit_question *question)
{
	AUTO_CLOSE int fd =
		process->dump.path ? locate_jit_dump(&process->origin, &process->dump) : -1;
	struct stat status;

	question->is_dump = fd >= 0;
	if (fd < 0)
		fd = locate_jit_map(&process->origin);
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (uint64_t)status.st_size > (question->is_dump ? DUMP_LIMIT : MAP_LIMIT))
		return -1;

	question->stamp = nanoseconds_of(status.st_ctim) + status.st_size;
	question->search.settled =
		process->settled <= (uint64_t)status.st_size ? process->settled : 0;
	return take_fd(&fd);
}

int jit_open(const struct jit_binary *sampled, struct buffer *bytes)
{
	const struct jit_process *process = process_of(sampled);
	struct jit_question question = { 0 };
	struct jit_search *search = &question.search;
	AUTO_CLOSE int fd = process ? open_file(process, &question) : -1;
	uint64_t now = monotonic_now();

	if (fd < 0)
		return -1;

	question.believe_before = process->final ? UINT64_MAX : now - min(now, BUFFER_PATIENCE);
	for (size_t i = 0; i < process->epoch_count && question.stamp != process->stamp; i++)
		jit_epoch_ask(&process->epochs[i], i, search);
	for (size_t i = 0; i < sampled->addresses->count; i++) {
		uint64_t address = sampled->addresses->items[i];
		struct span seen = time_of(sampled, address);

		*APPEND(search->queries, search->count) =
			(struct jit_query){ address, seen.first, seen.last, NEW_SAMPLES };
	}
	if (!search->count)
		return -1;

	put_jit_question(bytes, &question);
	jit_search_clear(search);
	return take_fd(&fd);
}

static void drop_epoch(struct jit_process *process, size_t index)
{
	struct jit_epoch *epoch = &process->epochs[index];

	jit_epoch_clear(epoch);
	memmove(epoch, epoch + 1, (--process->epoch_count - index) * sizeof(*epoch));
}

static struct jit_epoch *epoch_for(struct jit_process *process, const struct jit_finding *findings,
				   size_t count)
{
	if (!process->epoch_count ||
	    !jit_epoch_admits(&process->epochs[process->epoch_count - 1], findings, count))
		*APPEND(process->epochs, process->epoch_count) = jit_epoch_new();
	return &process->epochs[process->epoch_count - 1];
}

static void name_new_samples(const struct jit_binary *sampled, struct jit_process *process,
			     const struct jit_finding *findings, size_t count)
{
	struct jit_epoch *epoch = epoch_for(process, findings, count);

	jit_epoch_learn(epoch, findings, count);
	sampled->binary->fingerprint = epoch->named.fingerprint;
	for (size_t i = 0; i < sampled->addresses->count; i++) {
		uint64_t address = sampled->addresses->items[i];
		const struct symbol *symbol = binary_symbol_at(&epoch->named, address);

		if (!symbol)
			jit_epoch_wait_for(epoch, address, time_of(sampled, address));
		else if (*symbol->name)
			binary_add_symbol(sampled->binary, symbol->offset, symbol->size,
					  symbol->name);
	}
}

static size_t count_queries(const struct jit_binary *sampled, const struct jit_process *process)
{
	size_t count = sampled->addresses->count;

	for (size_t i = 0; i < process->epoch_count; i++)
		count += jit_epoch_count_waiting(&process->epochs[i]);
	return count;
}

bool jit_learn(const struct jit_binary *sampled, struct cursor *report)
{
	struct jit_process *process = process_of(sampled);
	AUTO_FREE struct jit_finding *findings = NULL;
	struct jit_answer answer;
	size_t end = 0;

	if (!process || !take_jit_answer(report, count_queries(sampled, process), &answer))
		return false;

	findings = answer.findings;
	process->settled = answer.settled;
	process->stamp = answer.stamp;
	for (size_t i = 0; i < answer.count; i++)
		if (findings[i].verdict == JIT_UNSURE)
			process->stamp = 0;

	for (size_t group = 0; group < process->epoch_count; group++) {
		size_t first = end;

		while (end < answer.count && findings[end].group == group)
			end++;
		jit_epoch_learn_late(&process->epochs[group], findings + first, end - first);
	}
	if (end < answer.count && findings[end].group != findings[answer.count - 1].group)
		return false;
	name_new_samples(sampled, process, findings + end, answer.count - end);
	return true;
}

void jit_do_without(const struct jit_binary *sampled)
{
	struct jit_process *process = process_of(sampled);
	size_t count = sampled->addresses->count;
	AUTO_FREE struct jit_finding *findings = allocate(count, sizeof(*findings));

	if (!process || !count)
		return;

	for (size_t i = 0; i < count; i++)
		findings[i].address = sampled->addresses->items[i];
	process->stamp = 0;
	name_new_samples(sampled, process, findings, count);
}

static void pass_on_late_names(struct jit_epoch *epoch, struct profile *profile)
{
	struct binary identity = { .path = (char *)JIT_PATH,
				   .fingerprint = epoch->named.fingerprint };
	struct binary *binary;

	if (!epoch->late.symbol_count)
		return;

	binary = dict_row(&profile->binaries, binaries_add(&profile->binaries, &identity));
	binary->late = true;
	binary_copy_symbols(binary, &epoch->late, NULL);
	binary_clear(&epoch->late);
}

static void drop_old_epochs(struct jit_process *process)
{
	for (size_t i = process->epoch_count - !!process->epoch_count; i-- > 0;)
		if (!process->epochs[i].waiting.count)
			drop_epoch(process, i);
	while (process->epoch_count > MAX_EPOCHS)
		drop_epoch(process, 0);
}

static size_t size_of(const struct jit_process *process)
{
	size_t size = 2 * sizeof(*process);

	for (size_t i = 0; i < process->epoch_count; i++)
		size += jit_epoch_size(&process->epochs[i]);
	return size;
}

static int size_order(const void *left, const void *right)
{
	return compare_numbers(size_of(left), size_of(right));
}

static bool is_needed(const struct jit_process *process)
{
	uint64_t now = monotonic_now();

	if (process->ended_at)
		return now - max(process->sampled_at, process->ended_at) < ENDED_IDLE_TIME;
	return now - process->sampled_at < IDLE_TIME || is_waiting(process);
}

static bool stays(void *row, void *context)
{
	struct jit_process *process = row;
	size_t *room = context, size = size_of(process);
	bool needed = is_needed(process);

	limit_reached_times(LIMIT_JIT_NAMES, needed && size > *room);
	if (!needed || size > *room) {
		forget(process);
		return false;
	}
	*room -= size;
	return true;
}

/* The largest processes go first, so that one cannot cost the others their names. */
void jit_finish(struct jit *jit, struct profile *profile)
{
	size_t room = MEMORY_LIMIT;

	if (!jit->processes.count)
		return;

	FOR_EACH(struct jit_process, process, &jit->processes) {
		for (size_t i = 0; i < process->epoch_count; i++)
			pass_on_late_names(&process->epochs[i], profile);
		drop_old_epochs(process);
	}
	dict_sort(&jit->processes, size_order);
	dict_filter(&jit->processes, stays, &room);
}
