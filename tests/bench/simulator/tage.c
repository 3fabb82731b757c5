/* SPDX-License-Identifier: BSD-2-Clause */
#include "tests/bench/simulator/tage.h"

#include <stddef.h>

#define TABLES 10
#define ROW_BITS 11
#define BASE_BITS 14
#define TAG_BITS 12
#define PATH_SIZE 256

#define MAX_CONFIDENCE 3
#define MAX_USEFUL 3
#define MAX_DOUBT 8
#define AGING_FAILURES 1024

#define MULTIPLIER 0xd1342543de82ef95ULL

/* How many taken branches each table's history has. */
static const unsigned int lengths[TABLES] = { 1, 2, 3, 6, 11, 20, 35, 62, 108, 192 };

/* An outcome with a confidence. For a direction, the two are the usual three-bit counter. */
struct entry {
	uint64_t outcome;
	uint16_t tag;
	uint8_t confidence;
	uint8_t useful;
};

struct tage {
	struct entry base[1 << BASE_BITS];
	struct entry tables[TABLES][1 << ROW_BITS];
	int doubt; /* above 0, an entry without confidence does worse than the next shorter one */
	int failures; /* allocations that found no room, less those that did */
};

static struct tage directions, targets;

static struct {
	uint64_t branches[PATH_SIZE];
	size_t count;
	uint64_t hashes[TABLES]; /* of the last `lengths` branches, as polynomials */
	uint64_t powers[TABLES]; /* the factor that the oldest branch has when it leaves a hash */
} path;

static uint64_t scramble(uint64_t value)
{
	value *= MULTIPLIER;
	return (value ^ value >> 32) * MULTIPLIER;
}

static void find_powers(void)
{
	for (size_t table = 0; table < TABLES; table++) {
		path.powers[table] = 1;
		for (size_t i = 0; i < lengths[table]; i++)
			path.powers[table] *= MULTIPLIER;
	}
}

void tage_add_to_path(uint64_t branch, uint64_t target)
{
	uint64_t newest = scramble(branch ^ target << 24);

	if (!path.count)
		find_powers();
	for (size_t table = 0; table < TABLES; table++) {
		uint64_t oldest = path.branches[(path.count - lengths[table]) % PATH_SIZE];

		path.hashes[table] =
			path.hashes[table] * MULTIPLIER + newest - oldest * path.powers[table];
	}
	path.branches[path.count++ % PATH_SIZE] = newest;
}

/* Where a branch lies in each table, under the present path. */
struct lookup {
	struct entry *entries[TABLES];
	uint16_t tags[TABLES];
	struct entry *provider;  /* the match with the longest history, or the base's entry */
	struct entry *alternate; /* the next match; NULL if the base provides */
	size_t longer;           /* the first table after the provider's */
};

static void look_up(struct tage *tage, uint64_t branch, struct lookup *lookup)
{
	uint64_t own = scramble(branch);

	lookup->provider = &tage->base[own >> (64 - BASE_BITS)];
	lookup->alternate = NULL;
	lookup->longer = 0;
	for (size_t table = 0; table < TABLES; table++) {
		uint64_t hash = (own ^ path.hashes[table]) * MULTIPLIER;

		lookup->entries[table] = &tage->tables[table][hash >> (64 - ROW_BITS)];
		lookup->tags[table] = 1 + (hash >> 32) % (1 << TAG_BITS);
		if (lookup->entries[table]->tag != lookup->tags[table])
			continue;
		lookup->alternate = lookup->provider;
		lookup->provider = lookup->entries[table];
		lookup->longer = table + 1;
	}
}

static void train(struct entry *entry, uint64_t outcome)
{
	if (entry->outcome == outcome)
		entry->confidence += entry->confidence < MAX_CONFIDENCE;
	else if (entry->confidence)
		entry->confidence--;
	else
		entry->outcome = outcome;
}

static void age(struct tage *tage)
{
	for (size_t table = 0; table < TABLES; table++)
		for (size_t row = 0; row < 1 << ROW_BITS; row++)
			tage->tables[table][row].useful /= 2;
	tage->failures = 0;
}

/* Takes one entry with a longer history. Skipping a table now and then breaks up contention. */
static void take_entry(struct tage *tage, const struct lookup *lookup, uint64_t outcome)
{
	size_t table = lookup->longer;

	table += table + 1 < TABLES && scramble(path.count) >> 62 == 0;
	for (; table < TABLES; table++) {
		if (!lookup->entries[table]->useful) {
			*lookup->entries[table] =
				(struct entry){ outcome, lookup->tags[table], 0, 0 };
			tage->failures -= tage->failures > 0;
			return;
		}
		tage->failures++;
	}
	if (tage->failures >= AGING_FAILURES)
		age(tage);
}

static void compare_with_alternate(struct tage *tage, const struct lookup *lookup, uint64_t outcome)
{
	struct entry *provider = lookup->provider;
	bool is_right = provider->outcome == outcome;

	if (is_right == (lookup->alternate->outcome == outcome))
		return;
	if (is_right) {
		provider->useful += provider->useful < MAX_USEFUL;
		tage->doubt -= !provider->confidence && tage->doubt > -MAX_DOUBT;
	} else {
		provider->useful -= provider->useful > 0;
		tage->doubt += !provider->confidence && tage->doubt < MAX_DOUBT;
	}
}

static bool misses(struct tage *tage, uint64_t branch, uint64_t outcome)
{
	struct lookup lookup;
	bool is_weak, missed;

	look_up(tage, branch, &lookup);
	is_weak = lookup.alternate && !lookup.provider->confidence;
	missed = (is_weak && tage->doubt > 0 ? lookup.alternate : lookup.provider)->outcome !=
		 outcome;

	if (missed && lookup.provider->outcome != outcome)
		take_entry(tage, &lookup, outcome);
	if (lookup.alternate)
		compare_with_alternate(tage, &lookup, outcome);
	if (is_weak)
		train(lookup.alternate, outcome);
	train(lookup.provider, outcome);
	return missed;
}

bool tage_misses_direction(uint64_t branch, bool taken)
{
	return misses(&directions, branch, taken);
}

bool tage_misses_target(uint64_t branch, uint64_t target)
{
	return misses(&targets, branch, target);
}
