/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/drain.h"

#include "lib/base/limit.h"
#include "lib/process/labels.h"
#include "lib/profile/threads.h"
#include "lib/profile/whole_traces.h"

#define MAX_KERNEL_RANGE (32 * KIB)

/* The profile and process that get the counts under one process record. */
struct destination {
	uint32_t key; /* the process record's offset */
	uint32_t process;
	struct profile *profile;
	int32_t pid;
	uint32_t uid, gid;
	uint64_t first_time;
	const struct process_image *image;
};

/* The number that a region has among a process's mappings. */
struct known_region {
	struct region_key {
		const struct region *region;
		uint64_t destination;
	} key;
	uint32_t mapping;
};

/* Steps of one process that wait to be added together. Their keys index `places`. */
struct step_batch {
	struct step items[DICT_BATCH / 3]; /* each has up to three places */
	struct place_key places[DICT_BATCH];
	uint32_t count, place_count;
};

/* The number that a step's edge has among those of its process's whole traces. */
struct traced_step {
	uint32_t key; /* the step record's offset */
	uint32_t edge;
};

struct drain {
	const struct quiet_table *table;
	const struct drain_target *target;
	struct dict cgroups;
	struct dict destinations;
	struct dict regions;
	struct dict traced_steps;
	struct known_region *last_region; /* a cache that saves most searches of `regions` */
	struct step_batch steps;
	struct destination of_ring; /* where the latest sample from a ring went */

	/* These describe the record that is being read. */
	const struct destination *destination;
	struct process *process;
	struct span span;
	uint32_t flags;
};

static const void *record_at(const struct drain *drain, uint32_t offset)
{
	return drain->table->base + offset;
}

static void read_cgroup(struct drain *drain, const struct cgroup_record *record)
{
	struct sampled_cgroup *cgroup = dict_put(&drain->cgroups, &record->id);

	cgroup->record = record;
}

static void read_process(struct drain *drain, const struct process_record *record)
{
	const struct drain_target *target = drain->target;
	struct profile *profile = target->profiles[record->key.event % target->profile_count];
	AUTO_FREE char *cgroup =
		cgroups_path(target->cgroups, &drain->cgroups, record->key.cgroup_id);
	struct process_image *image = labels_find_process_image(target->tracker, record);
	struct process *process =
		labels_put_process(profile, record, image, cgroup, target->pool_names);
	uint32_t offset = (const uint8_t *)record - drain->table->base;
	struct destination *destination = dict_put(&drain->destinations, &offset);

	destination->profile = profile;
	destination->process = dict_number(&profile->processes, process);
	destination->pid = process->key.pid;
	destination->uid = process->uid = record->key.uid;
	destination->gid = record->key.gid;
	destination->first_time = record->first_time;
	destination->image = image;

	owner_merge(&process->owner,
		    (struct owner){ record->key.owner_uid, record->key.owner_gid });
	counters_add(&process->counters, &record->counters);
}

static uint32_t add_binary(const struct drain *drain, const struct region *region)
{
	const struct destination *user = drain->destination;
	struct dict *binaries = &user->profile->binaries;
	struct mapped_file *file = region->file ?: region->original;
	struct mapping_process mapper = {
		.pid = user->pid,
		.parent = user->image ? user->image->parent : 0,
		.uid = user->uid,
		.gid = user->gid,
	};
	struct binary identity = { .path = file->path, .origin = region_origin(region, mapper) };
	struct binary *binary;

	memcpy(identity.build_id, file->build_id, sizeof(identity.build_id));
	binary = dict_row(binaries, binaries_add(binaries, &identity));
	if (region->certain < binary->origin.earliest.since)
		binary->origin.earliest = identity.origin.earliest;
	if (region->certain >= binary->origin.latest.since)
		binary->origin.latest = identity.origin.latest;
	return dict_number(binaries, binary);
}

static uint32_t add_mapping(struct drain *drain, const struct region *region)
{
	struct region_key key = { region, drain->destination->key };
	struct mapping_key mapping = { region->start, region->end, 0, NO_ROW };
	struct known_region *known = drain->last_region;

	if (!known || known->key.region != region || known->key.destination != key.destination)
		known = drain->last_region = dict_get(&drain->regions, &key);
	if (known)
		return known->mapping;

	if (region->file || region->original) {
		mapping.offset = region->offset;
		mapping.binary = add_binary(drain, region);
	}
	known = dict_put(&drain->regions, &key);
	return known->mapping = dict_add(&drain->process->mappings, &mapping);
}

static enum context context_of(const struct drain *drain, uint64_t address)
{
	bool kernel = address >= drain->target->kernel_start;

	if (drain->flags & SAMPLE_GUEST)
		return kernel ? CONTEXT_GUEST_KERNEL : CONTEXT_GUEST_USER;
	return kernel ? CONTEXT_KERNEL : CONTEXT_USER;
}

/*
 * If all samples of a record had the same mappings, either end of its span tells what they were.
 * Otherwise the address must have kept its mapping throughout.
 */
static const struct region *user_region_of(const struct drain *drain, uint64_t address)
{
	const struct process_image *image = drain->destination->image;
	const struct span span = drain->span;
	const struct region *first, *last;

	if (!(drain->flags & SAMPLE_SAME_MAPPINGS))
		return process_image_region(image, address, span);

	last = process_image_region(image, address, (struct span){ span.last, span.last });
	if (last && last->certain <= span.first)
		return last;

	first = process_image_region(image, address, (struct span){ span.first, span.first });
	return first && last && !regions_agree(first, last) ? NULL : last ?: first;
}

static const struct region *region_of(const struct drain *drain, uint64_t address,
				      enum context context)
{
	if (context == CONTEXT_USER)
		return user_region_of(drain, address);
	if (context == CONTEXT_KERNEL)
		return space_find(drain->target->tracker->kernel, address, drain->span);
	return NULL;
}

static bool is_jit_dump(const struct region *region)
{
	const char *pid = region->file ? startswith(base_name(region->file->path), "jit-") : NULL;

	return pid && streq(pid + strspn(pid, "0123456789"), ".dump");
}

static struct jit_dump *find_jit_dump(const struct destination *user)
{
	struct jit_dump *dump = dict_get(&user->profile->jit_dumps, &user->pid);
	const struct space *space = user->image->space;

	if (dump)
		return dump;

	dump = dict_put(&user->profile->jit_dumps, &user->pid);
	dump->times = DICT_OF(struct sampled_time);
	for (size_t i = space_count(space); i-- > 0 && !dump->path;) {
		if (!is_jit_dump(&space->regions[i]))
			continue;
		dump->path = xstrdup(space->regions[i].file->path);
		dump->origin = region_origin(&space->regions[i],
					     (struct mapping_process){ .pid = user->pid });
	}
	return dump;
}

/* A JIT compiler's dump says when each function was made, which settles addresses that it reused.
 */
static void note_time(const struct drain *drain, uint64_t address)
{
	struct jit_dump *dump = find_jit_dump(drain->destination);
	struct sampled_time *time = dump->path ? dict_put(&dump->times, &address) : NULL;

	if (!time)
		return;
	time->first = time->last ? min(time->first, drain->span.first) : drain->span.first;
	time->last = max(time->last, drain->span.last);
}

static struct place_key place_in(struct drain *drain, const struct region *region, uint64_t address,
				 enum context context, uint16_t flags)
{
	if (region && !region->file && context == CONTEXT_USER)
		note_time(drain, address - (flags & PLACE_RETURN ? 1 : 0));
	return (struct place_key){ address, region ? add_mapping(drain, region) : NO_ROW, context,
				   flags };
}

static uint32_t add_place(struct drain *drain, uint64_t address, enum context context,
			  uint16_t flags)
{
	uint64_t named_at = address - (flags & PLACE_RETURN ? 1 : 0);
	struct place_key place =
		place_in(drain, region_of(drain, named_at, context), address, context, flags);

	return dict_add(&drain->process->places, &place);
}

static uint32_t batch_place(struct drain *drain, const struct region *region, uint64_t address,
			    enum context context)
{
	drain->steps.places[drain->steps.place_count] =
		place_in(drain, region, address, context, 0);
	return drain->steps.place_count++;
}

static void add_steps(struct drain *drain)
{
	struct step_batch *batch = &drain->steps;
	uint32_t places[DICT_BATCH];

	if (!batch->count)
		return;

	dict_add_batch(&drain->process->places, batch->places, sizeof(*batch->places),
		       batch->place_count, places);
	for (struct step *step = batch->items; step < batch->items + batch->count; step++) {
		step->key.from = places[step->key.from];
		step->key.to = places[step->key.to];
		if (step->key.next_from != NO_ROW)
			step->key.next_from = places[step->key.next_from];
	}
	process_add_records(drain->process, PROFILE_STEPS, batch->items, batch->count, 1);
	batch->count = batch->place_count = 0;
}

/* Call-stack mode gives user frames as the call instructions themselves. */
static uint32_t add_caller(struct drain *drain, uint64_t address, enum context context,
			   uint32_t outer)
{
	bool call_site = (drain->flags & SAMPLE_CALL_STACK) && context == CONTEXT_USER;
	uint32_t place = add_place(drain, address, context, call_site ? 0 : PLACE_RETURN);

	return dict_add(&drain->process->chains, &(struct chain_key){ place, outer });
}

static uint32_t add_callers(struct drain *drain, uint32_t offset)
{
	const struct callers_record *record = record_at(drain, offset);
	size_t count = offset ? (record->record.size - sizeof(*record)) / sizeof(__u64) : 0;
	uint32_t chain = NO_ROW;

	while (count-- > 0)
		chain = add_caller(drain, record->frames[count],
				   context_of(drain, record->frames[count]), chain);
	return chain;
}

static void read_stack(struct drain *drain, const struct record *header)
{
	const struct stack_record *record = (const void *)header;
	size_t frame = (record->record.size - sizeof(*record)) / sizeof(__u64);
	struct stack stack = {
		.key = { NO_ROW, drain->flags & SAMPLE_STACK_CUT ? STACK_CUT : 0 },
		.samples = record->samples,
		.branches = record->branches,
		.mispredicted = record->mispredicted,
		.predicted = record->predicted,
		.cost = record->cost,
	};
	uint32_t *chain = &stack.key.frames;

	if (drain->flags & SAMPLE_LOOKAHEAD)
		stack.key.flags |= STACK_WEIGHED;
	drain->span = record->seen;
	for (int context = CONTEXT_COUNT - 1; context >= 0; context--) {
		struct chain_key leaf;

		if (!record->depth[context])
			continue;
		for (size_t i = 1; i < record->depth[context]; i++)
			*chain = add_caller(drain, record->frames[--frame], context, *chain);

		leaf.place = add_place(drain, record->frames[--frame], context, 0);
		leaf.outer = *chain;
		*chain = dict_add(&drain->process->chains, &leaf);
	}
	process_add_stack(drain->process, &stack);
}

/*
 * To give entries their types, the kernel decodes them, and drops an interrupt of kernel code as no
 * branch. That leaves a range from the interrupted code to the handler, which is far longer than
 * any straight code in the kernel.
 */
static bool spans_interrupt(const struct step_record *record, enum context context)
{
	return context == CONTEXT_KERNEL && record->next_from - record->to > MAX_KERNEL_RANGE;
}

/* Entries that the hardware or the kernel left out leave no mark, so a range must make sense. */
static void add_range(struct drain *drain, const struct step_record *record,
		      const struct region *start, struct step *step)
{
	enum context context = context_of(drain, record->next_from);
	const struct region *end = region_of(drain, record->next_from, context);

	if (record->to > record->next_from || spans_interrupt(record, context) || !start || !end ||
	    (start != end && !(start->file && regions_agree(start, end)))) {
		drain->process->counters.count[COUNT_RANGES_REJECTED] += record->count;
		step->key.traits &= ~TRAITS_OF_RANGE;
		return;
	}

	drain->process->counters.count[COUNT_RANGES] += record->count;
	step->key.next_from = batch_place(drain, end, record->next_from, context);
	step->key.range_callers = record->range_callers == record->callers
					  ? step->key.callers
					  : add_callers(drain, record->range_callers);
	step->range_cycles = record->range_cycles;
}

static void read_step(struct drain *drain, const struct record *header)
{
	const struct step_record *record = (const void *)header;
	enum context context = context_of(drain, record->to),
		     source = context_of(drain, record->from);
	const struct region *target;
	struct step step = {
		.key = { .next_from = NO_ROW, .range_callers = NO_ROW, .traits = record->traits },
		.count = record->count,
		.cost = record->cost,
	};

	drain->span = record->seen;
	target = region_of(drain, record->to, context);
	step.key.from =
		batch_place(drain, region_of(drain, record->from, source), record->from, source);
	step.key.to = batch_place(drain, target, record->to, context);
	step.key.callers = add_callers(drain, record->callers);
	if (record->next_from)
		add_range(drain, record, target, &step);
	drain->steps.items[drain->steps.count++] = step;
	if (drain->steps.count == LENGTH(drain->steps.items))
		add_steps(drain);
}

static void add_register(struct drain *drain, uint64_t address, uint32_t number,
			 struct register_summary summary)
{
	uint32_t place = add_place(drain, address, context_of(drain, address), 0);

	process_add_register(drain->process,
			     &(struct register_values){ { place, number }, summary });
}

static void read_register(struct drain *drain, const struct record *header)
{
	const struct register_record *record = (const void *)header;

	drain->span = record->seen;
	add_register(drain, record->address, record->number, record->summary);
}

/* The range before a stop must make sense, like any other. Otherwise only its end is known. */
static void read_stop(struct drain *drain, const struct record *header)
{
	const struct stop_record *record = (const void *)header;
	struct trace_stop stop = { .key = { .end = record->end, .at_once = record->at_once },
				   .count = record->count,
				   .weight = record->weight };
	bool is_range;

	drain->span = record->seen;
	is_range = record->start <= record->at &&
		   user_region_of(drain, record->start) == user_region_of(drain, record->at);
	stop.key.start = add_place(drain, is_range ? record->start : record->at, CONTEXT_USER, 0);
	stop.key.at = add_place(drain, record->at, CONTEXT_USER, 0);
	process_add_records(drain->process, PROFILE_TRACE_STOPS, &stop, 1, 1);
}

static uint32_t add_trace_edge(struct drain *drain, const struct step_record *step)
{
	struct trace_edge_key edge = { .type = step->traits & TRAIT_TYPE_MASK };

	drain->span = step->seen;
	edge.from = add_place(drain, step->from, CONTEXT_USER, 0);
	edge.to = add_place(drain, step->to, CONTEXT_USER, 0);
	return dict_add(&drain->process->trace_edges, &edge);
}

static void read_trace(struct drain *drain, const struct record *header)
{
	const struct trace_record *record = (const void *)header;
	struct whole_trace *trace = dict_append(&drain->process->traces);

	trace->weight = record->weight;
	trace->length = record->length;
	for (size_t i = 0; i < trace->length; i++) {
		uint32_t known = drain->traced_steps.count;
		struct traced_step *step = dict_put(&drain->traced_steps, &record->steps[i]);

		if (drain->traced_steps.count > known)
			step->edge = add_trace_edge(drain, record_at(drain, step->key));
		trace->edges[trace->length - 1 - i] = step->edge;
	}
}

/* Each kind of record that holds counts has a row here. */
static void (*const count_readers[])(struct drain *drain, const struct record *header) = {
	[RECORD_STACK] = read_stack, [RECORD_STEP] = read_step,   [RECORD_REGISTER] = read_register,
	[RECORD_STOP] = read_stop,   [RECORD_TRACE] = read_trace,
};

static void turn_to(struct drain *drain, const struct destination *destination)
{
	add_steps(drain);
	drain->destination = destination;
	drain->process = dict_row(&destination->profile->processes, destination->process);
}

static void read_counts(struct drain *drain, const struct record *record)
{
	if (record->kind >= LENGTH(count_readers) || !count_readers[record->kind])
		return;

	if (!drain->destination || drain->destination->key != record->process)
		turn_to(drain, must(dict_get(&drain->destinations, &record->process)));
	drain->flags = record->flags;
	count_readers[record->kind](drain, record);
}

/*
 * A process may have records under several labels. Returns the last that began before the sample.
 */
static const struct destination *destination_of(const struct drain *drain,
						const struct ring_sample *sample)
{
	const struct destination *found = NULL;

	FOR_EACH(const struct destination, destination, &drain->destinations) {
		const struct process_image *image = destination->image;

		if (destination->pid != sample->pid ||
		    (image && (sample->time < image->since ||
			       (image->ended && sample->time > image->ended))))
			continue;
		if (!found || (destination->first_time <= sample->time &&
			       (destination->first_time > found->first_time ||
				found->first_time > sample->time)))
			found = destination;
	}
	return found;
}

static const struct process *row_of(const struct destination *destination)
{
	return dict_row(&destination->profile->processes, destination->process);
}

/* A ring's sample names no thread, so its thread is unknown if the process had several. */
static void doubt_thread(const struct drain *drain, struct destination *destination)
{
	struct process whole = process_with_thread(row_of(destination), NULL), *row;
	bool in_doubt = false;

	FOR_EACH(const struct destination, other, &drain->destinations)
		in_doubt |= other->pid == destination->pid && other->image == destination->image &&
			    thread_is_named(row_of(other));
	if (!in_doubt)
		return;

	row = processes_put(&destination->profile->processes, &whole.key);
	process_describe(row, &whole);
	destination->process = dict_number(&destination->profile->processes, row);
	destination->key++; /* keeps it apart: no record has an odd offset */
}

/* Returns false if the table has no sample of that process. */
static bool read_ring_sample(struct drain *drain, const struct ring_sample *sample)
{
	const struct destination *found = destination_of(drain, sample);

	if (!found)
		return false;

	drain->of_ring = *found;
	doubt_thread(drain, &drain->of_ring);
	turn_to(drain, &drain->of_ring);
	drain->flags = 0;
	drain->span = (struct span){ sample->time, sample->time };
	for (uint32_t number = 0; number < REGISTER_COUNT; number++)
		if (sample->mask >> number & 1)
			add_register(drain, sample->address, number,
				     register_summary_of(sample->registers[number]));
	return true;
}

/* A sample that came after the swap may have its process in the next table. */
static void read_ring_samples(struct drain *drain, struct ring_batch *batch)
{
	size_t kept = 0;

	for (size_t i = 0; i < batch->sample_count; i++) {
		struct ring_sample sample = batch->samples[i];

		if (read_ring_sample(drain, &sample))
			continue;
		batch->losses[LOSS_RING_REGISTERS] += sample.waited;
		batch->samples[kept] = sample;
		batch->samples[kept].waited = true;
		kept += !sample.waited;
	}
	batch->sample_count = kept;
}

/* Returns the next record, or NULL. A failed append leaves a gap, which reads as the end. */
static const struct record *next_record(const struct drain *drain, uint32_t *offset)
{
	const struct record *record = record_at(drain, *offset);

	if (*offset + sizeof(*record) > drain->table->records_end || record->kind == RECORD_NONE)
		return NULL;
	*offset += record->size;
	return record;
}

static void read_processes(struct drain *drain)
{
	AUTO_FREE const struct process_record **records = NULL;
	const struct record *record;
	size_t count = 0;

	for (uint32_t offset = drain->table->records_at; (record = next_record(drain, &offset));)
		if (record->kind == RECORD_CGROUP)
			read_cgroup(drain, (const void *)record);
		else if (record->kind == RECORD_PROCESS)
			*APPEND(records, count) = (const void *)record;

	for (size_t i = 0; i < count; i++)
		if (!records[i]->key.in_exec)
			read_process(drain, records[i]);
	for (size_t i = 0; i < count; i++)
		if (records[i]->key.in_exec)
			read_process(drain, records[i]);
}

static void count_limits(const struct quiet_table *table)
{
	const struct table_head *head = (const void *)table->base;

	if (table->records_at + head->used > table->records_end)
		limit_reached(LIMIT_TABLES);
	if (head->over_share)
		limit_reached(LIMIT_PROCESS_SHARE);
}

void drain_table(const struct quiet_table *table, const struct drain_target *target)
{
	struct drain drain = {
		.table = table,
		.target = target,
		.cgroups = DICT_OF(struct sampled_cgroup),
		.destinations = DICT_OF(struct destination),
		.regions = DICT_OF(struct known_region),
		.traced_steps = DICT_OF(struct traced_step),
	};
	const struct record *record;

	/* Read processes first: a lookup can change the tracker, and adding one moves the rest. */
	read_processes(&drain);

	for (uint32_t offset = table->records_at; (record = next_record(&drain, &offset));)
		read_counts(&drain, record);
	add_steps(&drain);
	if (target->batch)
		read_ring_samples(&drain, target->batch);

	counters_add(&target->profiles[0]->window.unattributed, table->unattributed);
	count_limits(table);
	dict_clear(&drain.cgroups);
	dict_clear(&drain.destinations);
	dict_clear(&drain.regions);
	dict_clear(&drain.traced_steps);
}
