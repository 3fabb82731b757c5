/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/thread_names.h"

#include "lib/base/dict.h"
#include "sample.h"

struct thread_event {
	uint64_t time;
	uint64_t order; /* of arrival, among those of one time */
	uint32_t thread;
	uint32_t creator;
	bool is_fork;
	char name[COMM_SIZE]; /* the thread's name from then on; empty if unknown */
};

struct latest {
	uint32_t key; /* the thread's id */
	const struct thread_event *event;
};

void thread_names_add(struct thread_names *names, const struct perf_event_header *header,
		      struct cursor body, uint64_t time)
{
	struct thread_event event = { time, names->count };

	if (header->type == PERF_RECORD_COMM) {
		take_u32(&body);
		event.thread = take_u32(&body);
		fill_text(event.name, sizeof(event.name), take_text(&body));
	} else if (header->type == PERF_RECORD_FORK) {
		/* perf makes up a fork for each thread that was already running. */
		if (!time || (header->misc & PERF_RECORD_MISC_FORK_EXEC))
			return;
		take_u64(&body);
		event.thread = take_u32(&body);
		event.creator = take_u32(&body);
		event.is_fork = true;
	} else {
		return;
	}
	if (!body.overrun)
		*APPEND(names->events, names->count) = event;
}

static int time_order(const void *left, const void *right)
{
	const struct thread_event *a = left, *b = right;

	return compare_numbers(a->time, b->time) ?: compare_numbers(a->order, b->order);
}

static int thread_order(const void *left, const void *right)
{
	const struct thread_event *a = left, *b = right;

	return compare_numbers(a->thread, b->thread) ?: time_order(a, b);
}

void thread_names_settle(struct thread_names *names)
{
	AUTO_DICT struct dict threads = DICT_OF(struct latest);

	sort_array(names->events, names->count, sizeof(*names->events), time_order);
	for (size_t i = 0; i < names->count; i++) {
		struct thread_event *event = &names->events[i];
		const struct latest *creator =
			event->is_fork ? dict_get(&threads, &event->creator) : NULL;

		if (creator)
			memcpy(event->name, creator->event->name, sizeof(event->name));
		((struct latest *)dict_put(&threads, &event->thread))->event = event;
	}
	sort_array(names->events, names->count, sizeof(*names->events), thread_order);
}

const char *thread_names_find(const struct thread_names *names, uint32_t thread, uint64_t time)
{
	struct thread_event wanted = { time, UINT64_MAX, thread };
	size_t at = lower_bound(names->events, names->count, sizeof(wanted), &wanted, thread_order);

	/* The clocks of different CPUs may put a sample just before its thread's fork. */
	if (at && names->events[at - 1].thread == thread)
		at--;
	else if (at == names->count || names->events[at].thread != thread ||
		 !names->events[at].is_fork)
		return NULL;
	return *names->events[at].name ? names->events[at].name : NULL;
}

void thread_names_clear(struct thread_names *names)
{
	free_pointer(&names->events);
	names->count = 0;
}
