/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/threads.h"

#include "lib/profile/views.h"

#include "lib/profile/transfer.h"

/* A thread name's part of a row's label_set, from which it can be taken out again. */
static uint64_t label_set_of(const char *thread)
{
	return thread ? digest_of(thread).low : 0;
}

struct process process_with_thread(const struct process *process, const char *thread)
{
	struct process other = { .key = process->key,
				 .owner = process->owner,
				 .uid = process->uid };

	memcpy(other.labels, process->labels, sizeof(other.labels));
	other.labels[LABEL_THREAD] = (char *)thread;
	other.key.label_set ^= label_set_of(process->labels[LABEL_THREAD]) ^ label_set_of(thread);
	return other;
}

bool thread_is_named(const struct process *process)
{
	return process->labels[LABEL_THREAD] &&
	       !streq(process->labels[LABEL_THREAD], process->labels[LABEL_COMM]);
}

bool has_named_threads(const struct profile *profile)
{
	FOR_EACH(const struct process, process, &profile->processes)
		if (thread_is_named(process))
			return true;
	return false;
}

void thread_name_to_pool(char *name)
{
	char *end = name;

	for (const char *next = name; *next; next++) {
		if (*next != THREAD_WILDCARD && (*next < '0' || *next > '9'))
			*end++ = *next;
		else if (end == name || end[-1] != THREAD_WILDCARD)
			*end++ = THREAD_WILDCARD;
	}
	*end = '\0';
}

/* Matches text to a pattern. fnmatch will not do: brackets and backslashes are plain in a name. */
static bool fits(const char *text, const char *pattern)
{
	const char *after_wildcard = NULL, *retry = NULL;

	while (*text) {
		if (*pattern == THREAD_WILDCARD) {
			after_wildcard = ++pattern;
			retry = text;
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (after_wildcard) {
			pattern = after_wildcard;
			text = ++retry;
		} else {
			return false;
		}
	}
	while (*pattern == THREAD_WILDCARD)
		pattern++;
	return !*pattern;
}

bool thread_matches(const char *thread, const char *wanted)
{
	if (strchr(wanted, THREAD_WILDCARD))
		return fits(thread, wanted);
	return strncmp(thread, wanted, COMM_SIZE - 1) == 0;
}

/* Whether two names with wildcards agree as far as both have plain text, from either end. */
static bool may_overlap(const char *one, const char *other)
{
	const char *one_end = strrchr(one, THREAD_WILDCARD) + 1;
	const char *other_end = strrchr(other, THREAD_WILDCARD) + 1;
	size_t head = min(strcspn(one, OTHER_THREADS), strcspn(other, OTHER_THREADS));
	size_t tail = min(strlen(one_end), strlen(other_end));

	return strncmp(one, other, head) == 0 &&
	       streq(one_end + strlen(one_end) - tail, other_end + strlen(other_end) - tail);
}

bool thread_may_hide(const char *thread, const char *wanted)
{
	char kept[COMM_SIZE];

	if (!thread)
		return true;
	if (thread_matches(thread, wanted) || !strchr(thread, THREAD_WILDCARD))
		return false;
	if (strchr(wanted, THREAD_WILDCARD))
		return may_overlap(thread, wanted);

	fill_text(kept, sizeof(kept), wanted);
	return fits(kept, thread);
}

static int sample_order(const struct counters *a, const struct counters *b)
{
	return compare_numbers(b->count[COUNT_SAMPLES], a->count[COUNT_SAMPLES]);
}

static int row_order(const void *left, const void *right)
{
	const struct process *a = *(const struct process *const *)left;
	const struct process *b = *(const struct process *const *)right;

	return sample_order(&a->counters, &b->counters) ?: (a > b) - (a < b);
}

static int listed_order(const void *left, const void *right)
{
	const struct listed_process *a = left, *b = right;

	return sample_order(&a->counters, &b->counters) ?: row_order(a->threads, b->threads);
}

struct dict list_processes(const struct profile *profile)
{
	struct dict all = DICT_OF(struct listed_process);

	FOR_EACH(const struct process, process, &profile->processes) {
		struct process_id id = process_with_thread(process, NULL).key;
		struct listed_process *listed = dict_put(&all, &id);

		counters_add(&listed->counters, &process->counters);
		*APPEND(listed->threads, listed->thread_count) = process;
	}
	FOR_EACH(struct listed_process, listed, &all)
		sort_array(listed->threads, listed->thread_count, sizeof(const struct process *),
			   row_order);
	dict_sort(&all, listed_order);
	return all;
}

void listed_processes_clear(struct dict *listed)
{
	FOR_EACH(struct listed_process, process, listed)
		free(process->threads);
	dict_clear(listed);
}

const struct process *join_threads(const struct profile *profile,
				   const struct listed_process *listed, struct detail detail,
				   struct process *scratch)
{
	struct transfer transfer = { .from = profile, .detail = detail, .weight = 1 };

	if (listed->thread_count == 1)
		return listed->threads[0];

	scratch->key = listed->key;
	scratch->whole_hash = listed->threads[0]->whole_hash;
	for (size_t i = 0; i < listed->thread_count; i++)
		transfer_counts(&transfer, scratch, listed->threads[i]);
	return scratch;
}

static int thread_order(const void *left, const void *right)
{
	const struct thread_total *a = left, *b = right;

	return sample_order(&a->counters, &b->counters) ?: compare_numbers(a->key.low, b->key.low);
}

struct dict thread_totals(const struct profile *profile)
{
	struct dict totals = DICT_OF(struct thread_total);

	FOR_EACH(const struct process, process, &profile->processes) {
		struct digest key = digest_of(process->labels[LABEL_COMM]);
		struct thread_total *total;

		if (!process->counters.count[COUNT_SAMPLES])
			continue;
		digest_text(&key, process->labels[LABEL_THREAD]);
		total = dict_put(&totals, &key);
		total->process = process;
		counters_add(&total->counters, &process->counters);
		if (profile->weight_unit)
			total->branch_weight += process_weight(process, profile->weight_unit);
	}
	dict_sort(&totals, thread_order);
	return totals;
}
