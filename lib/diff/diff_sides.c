/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/diff_sides.h"

#include "lib/symbols/functions.h"

/* How one side's binary relates to the other side's. */
struct pairing {
	struct digest family; /* the builds of one program or library share it */
	const struct binary *twin;
	bool is_paired;
	bool pooled; /* only one of the two builds has names */
};

struct name_owner {
	struct digest key;
	uint32_t binary;
};

bool diff_same_binary(const struct binary *a, const struct binary *b)
{
	if (!a || !b || streq(a->path, JIT_PATH))
		return false;
	if (a->fingerprint && b->fingerprint)
		return a->fingerprint == b->fingerprint && streq(a->build_id, b->build_id);
	if (*a->build_id && *b->build_id)
		return build_id_completes(a->build_id, b->build_id) ||
		       build_id_completes(b->build_id, a->build_id);
	return streq(a->path, b->path);
}

/* Digests a binary's name without its version: libz.so.1.2.13 and libz.so.1.3 are one family. */
static struct digest family_of(const struct binary *binary)
{
	const char *name =
		startswith(binary->path, BPF_PREFIX) ? BPF_PREFIX : base_name(binary->path);
	const char *version = strstr(name, ".so.");
	struct digest family = { 0 };

	digest_bytes(&family, name, version ? version - name + strlen(".so") : strlen(name));
	return family;
}

/* Digests a name without what changes between builds: Rust's hash, and the 3 in "parse.isra.3". */
static void digest_name(struct digest *digest, const char *linkage_name)
{
	AUTO_FREE char *name = demangle(linkage_name);
	size_t kept = 0;

	for (const char *next = name; *next; next++) {
		name[kept++] = *next;
		if (*next == '.')
			while (isdigit((unsigned char)next[1]))
				next++;
	}
	digest_bytes(digest, name, kept);
}

static size_t count_names(const struct binary *binary)
{
	size_t count = 0;

	for (size_t i = 0; i < binary->symbol_count; i++)
		count += *binary->symbols[i].name != '\0';
	return count;
}

static bool is_stripped(const struct binary *binary)
{
	return 2 * count_names(binary) <= binary->symbol_count;
}

static void copy_symbols(struct binary *into, const struct binary *binary)
{
	for (size_t i = 0; i < binary->symbol_count; i++)
		binary_add_symbol(into, binary->symbols[i].offset, binary->symbols[i].size,
				  binary->symbols[i].name);
}

static void relate(struct pairing *of_before, struct binary *before, struct pairing *of_after,
		   struct binary *after)
{
	of_after->family = of_before->family;
	of_before->is_paired = of_after->is_paired = true;
	if (!diff_same_binary(before, after)) {
		of_before->pooled |= is_stripped(before) != is_stripped(after);
		of_after->pooled |= is_stripped(before) != is_stripped(after);
		return;
	}

	of_before->twin = after;
	of_after->twin = before;
	if (*before->path == '/' && *after->path == '/') {
		copy_symbols(before, after);
		copy_symbols(after, before);
	}
}

/* Finds the binary that has most of this one's names, if the two have most names in common. */
static uint32_t find_by_symbols(const struct dict *owners, const struct dict *binaries,
				const struct binary *binary)
{
	AUTO_FREE size_t *votes = allocate(binaries->count, sizeof(*votes));
	uint32_t best = NO_ROW;

	for (size_t i = 0; i < binary->symbol_count; i++) {
		struct digest key = digest_of(binary->symbols[i].name);
		const struct name_owner *owner = dict_get(owners, &key);

		if (!owner || !*binary->symbols[i].name)
			continue;
		votes[owner->binary]++;
		if (best == NO_ROW || votes[owner->binary] > votes[best])
			best = owner->binary;
	}
	if (best == NO_ROW ||
	    4 * votes[best] <= count_names(binary) + count_names(dict_row(binaries, best)))
		return NO_ROW;
	return best;
}

/* Pairs binaries that were renamed, such as "app-old" and "app-new", by their symbols. */
static void relate_renamed(struct dict *before, struct dict *after,
			   struct pairing *const pairings[SIDE_COUNT])
{
	AUTO_DICT struct dict owners = DICT_OF(struct name_owner);

	for (uint32_t i = 0; i < before->count; i++) {
		const struct binary *binary = dict_row(before, i);

		for (size_t j = 0; j < binary->symbol_count && !pairings[BEFORE][i].is_paired;
		     j++) {
			struct digest key = digest_of(binary->symbols[j].name);

			((struct name_owner *)dict_put(&owners, &key))->binary = i;
		}
	}

	for (uint32_t i = 0; i < after->count; i++) {
		uint32_t found = pairings[AFTER][i].is_paired
					 ? NO_ROW
					 : find_by_symbols(&owners, before, dict_row(after, i));

		if (found != NO_ROW)
			relate(&pairings[BEFORE][found], dict_row(before, found),
			       &pairings[AFTER][i], dict_row(after, i));
	}
}

static void relate_binaries(struct dict *before, struct dict *after,
			    struct pairing *const pairings[SIDE_COUNT])
{
	for (uint32_t i = 0; i < before->count; i++)
		pairings[BEFORE][i].family = family_of(dict_row(before, i));

	for (uint32_t i = 0; i < after->count; i++) {
		struct digest family = pairings[AFTER][i].family = family_of(dict_row(after, i));

		for (uint32_t j = 0; j < before->count; j++)
			if (memcmp(&pairings[BEFORE][j].family, &family, sizeof(family)) == 0)
				relate(&pairings[BEFORE][j], dict_row(before, j),
				       &pairings[AFTER][i], dict_row(after, i));
		for (uint32_t j = 0; j < before->count && !pairings[AFTER][i].is_paired; j++)
			if (diff_same_binary(dict_row(before, j), dict_row(after, i)))
				relate(&pairings[BEFORE][j], dict_row(before, j),
				       &pairings[AFTER][i], dict_row(after, i));
	}
	relate_renamed(before, after, pairings);
}

static int compare_branches(const void *left, const void *right)
{
	const struct diff_branch *a = left, *b = right;

	return compare_sites(&a->key.function, &b->key.function)
		       ?: compare_numbers(a->key.offset, b->key.offset);
}

static struct dict branches_of(const struct coverage *coverage)
{
	const struct profile *profile = coverage->profile;
	AUTO_DICT struct dict edges = hot_branches(coverage, BY_COUNT, UINT64_MAX);
	struct dict branches = DICT_OF(struct diff_branch);

	FOR_EACH(const struct hot_branch, edge, &edges) {
		struct branch_ends ends = branch_locate(profile, edge);
		struct diff_branch first = {
			.key = { site_of_function(profile, &ends.from),
				 edge->key.from.offset -
					 (ends.from.symbol ? ends.from.symbol->offset : 0) },
			.site = edge->key.from,
			.from = ends.from,
			.to = ends.to,
			.type = edge->type,
			.outcomes = coverage_at(coverage, &edge->key.from),
		};
		struct diff_branch *branch = dict_put(&branches, &first.key);

		if (branch->counts.count)
			branch->many_targets = true;
		else
			*branch = first;
		edge_counts_add(&branch->counts, &edge->counts);
	}
	dict_sort(&branches, compare_branches);
	return branches;
}

/* Code without a name is known by its offset, which means nothing in another build. */
static struct diff_function *function_of(struct dict *functions, const struct hot_function *hot,
					 const struct pairing *pairings)
{
	const struct pairing *pairing = hot->location.binary ? &pairings[hot->key.binary] : NULL;
	const struct symbol *symbol = hot->location.symbol;
	struct digest key = pairing ? pairing->family : (struct digest){ hot->key.offset, 0 };
	struct diff_function *function;
	bool pooled = false;

	if (pairing && symbol && *symbol->name && (pairing->twin || !pairing->pooled))
		digest_name(&key, symbol->name);
	else if (pairing && (pairing->twin || !pairing->is_paired))
		digest_bytes(&key, &hot->key.offset, sizeof(hot->key.offset));
	else
		pooled = true;

	function = dict_put(functions, &key);
	function->pooled = pooled;
	return function;
}

static void add_side(struct diff_sides *sides, enum side which, const struct profile *profile,
		     const struct pairing *pairings)
{
	struct diff_side *side = &sides->sides[which];

	side->functions = hot_functions(profile);
	side->coverage = coverage_of(profile);
	side->branches = branches_of(&side->coverage);
	side->bodies = allocate(side->functions.count, sizeof(*side->bodies));

	for (uint32_t i = side->functions.count; i-- > 0;) {
		const struct hot_function *hot = dict_row(&side->functions, i);
		struct diff_function *function = function_of(&sides->functions, hot, pairings);
		uint32_t first = first_at_site(&side->branches, &hot->key), end = first;

		while (end < side->branches.count &&
		       compare_sites(dict_row(&side->branches, end), &hot->key) == 0)
			end++;
		side->bodies[i] = (struct diff_body){
			.hot = hot,
			.branches = end > first ? dict_row(&side->branches, first) : NULL,
			.count = end - first,
			.next = function->bodies[which],
		};
		function->bodies[which] = &side->bodies[i];
		function->location = hot->location;
		function->samples[which] += hot->self;
	}
}

struct diff_sides diff_sides_of(struct profile *const profiles[SIDE_COUNT])
{
	struct dict *before = &profiles[BEFORE]->binaries, *after = &profiles[AFTER]->binaries;
	AUTO_FREE struct pairing *of_before = allocate(before->count, sizeof(*of_before));
	AUTO_FREE struct pairing *of_after = allocate(after->count, sizeof(*of_after));
	struct diff_sides sides = { .functions = DICT_OF(struct diff_function) };

	relate_binaries(before, after, (struct pairing *[]){ of_before, of_after });
	add_side(&sides, BEFORE, profiles[BEFORE], of_before);
	add_side(&sides, AFTER, profiles[AFTER], of_after);
	return sides;
}

void diff_sides_clear(struct diff_sides *sides)
{
	for (struct diff_side *side = sides->sides; side < sides->sides + SIDE_COUNT; side++) {
		dict_clear(&side->functions);
		dict_clear(&side->branches);
		coverage_clear(&side->coverage);
		free(side->bodies);
	}
	dict_clear(&sides->functions);
}
