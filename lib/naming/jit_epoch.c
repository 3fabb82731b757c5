/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/jit_epoch.h"

#define BLOCK_SIZE 64

/* These sizes include the overhead of the allocator and of the dict. */
#define SYMBOL_COST (2 * sizeof(struct symbol))
#define BLOCK_COST (2 * sizeof(struct block))

/* The waiting addresses among BLOCK_SIZE, and when any of them was sampled. */
struct block {
	uint64_t key; /* the first address, divided by the size */
	uint64_t bits;
	struct span seen;
};

/* Consecutive findings of one function, and the part of it that no other finding contradicts. */
struct run {
	const struct jit_finding *first, *end;
	struct symbol symbol;
	bool sure; /* of at least one of the findings */
};

struct jit_epoch jit_epoch_new(void)
{
	return (struct jit_epoch){ .named.fingerprint = 1 + draw_below(UINT64_MAX),
				   .waiting = DICT_OF(struct block) };
}

void jit_epoch_clear(struct jit_epoch *epoch)
{
	binary_clear(&epoch->named);
	binary_clear(&epoch->late);
	dict_clear(&epoch->waiting);
}

size_t jit_epoch_size(const struct jit_epoch *epoch)
{
	return sizeof(*epoch) + epoch->named.symbol_count * SYMBOL_COST + epoch->name_bytes +
	       epoch->waiting.count * BLOCK_COST;
}

void jit_epoch_wait_for(struct jit_epoch *epoch, uint64_t address, struct span seen)
{
	struct block *block = dict_put(&epoch->waiting, &(uint64_t){ address / BLOCK_SIZE });

	block->seen.first = block->bits ? min(block->seen.first, seen.first) : seen.first;
	block->seen.last = max(block->seen.last, seen.last);
	block->bits |= 1ULL << address % BLOCK_SIZE;
}

/* Returns whether the address was waiting. */
static bool stop_waiting(struct jit_epoch *epoch, uint64_t address)
{
	struct block *block = dict_get(&epoch->waiting, &(uint64_t){ address / BLOCK_SIZE });
	uint64_t bit = 1ULL << address % BLOCK_SIZE;

	if (!block || !(block->bits & bit))
		return false;
	block->bits &= ~bit;
	return true;
}

void jit_epoch_ask(const struct jit_epoch *epoch, uint32_t group, struct jit_search *search)
{
	FOR_EACH(const struct block, block, &epoch->waiting)
		for (uint64_t bits = block->bits; bits; bits &= bits - 1)
			*APPEND(search->queries, search->count) = (struct jit_query){
				.address = block->key * BLOCK_SIZE + __builtin_ctzll(bits),
				.first_time = block->seen.first,
				.last_time = block->seen.last,
				.group = group,
			};
}

size_t jit_epoch_count_waiting(const struct jit_epoch *epoch)
{
	size_t count = 0;

	FOR_EACH(const struct block, block, &epoch->waiting)
		count += __builtin_popcountll(block->bits);
	return count;
}

static uint64_t end_of(const struct symbol *symbol)
{
	return symbol->offset + symbol->size;
}

static void narrow(struct symbol *symbol, uint64_t start, uint64_t end)
{
	end = min(end, end_of(symbol));
	symbol->offset = max(symbol->offset, start);
	symbol->size = end - symbol->offset;
}

static bool same_function(const struct jit_finding *a, const struct jit_finding *b)
{
	return a->function.name && a->function.address == b->function.address &&
	       a->function.size == b->function.size && streq(a->function.name, b->function.name);
}

/* Moves a run, at first zeroed, to the next. Findings without a function get a symbol of one byte.
 */
static bool next_run(struct run *run, const struct jit_finding *findings, size_t count)
{
	const struct jit_finding *first = run->end ?: findings, *last = findings + count;
	uint64_t free_from = run->end ? end_of(&run->symbol) : 0;

	if (!count || first == last)
		return false;

	*run = (struct run){ first, first + 1, { first->address, 1, (char *)"" } };
	while (run->end < last && same_function(first, run->end))
		run->end++;
	for (const struct jit_finding *finding = first; finding < run->end; finding++)
		run->sure |= finding->verdict == JIT_SURE;
	if (first->function.name) {
		run->symbol = (struct symbol){ first->function.address, first->function.size,
					       first->function.name };
		narrow(&run->symbol, free_from, run->end < last ? run->end->address : UINT64_MAX);
	}
	return true;
}

/* Gives the part of a symbol around an address that the epoch has free; empty if that is taken. */
static struct symbol free_part(const struct jit_epoch *epoch, struct symbol symbol,
			       uint64_t address)
{
	const struct binary *named = &epoch->named;
	size_t next = FIRST_FROM(named->symbols, named->symbol_count, address);
	uint64_t start = next ? end_of(&named->symbols[next - 1]) : 0;
	uint64_t end = next < named->symbol_count ? named->symbols[next].offset : UINT64_MAX;

	if (start > address || end == address)
		return (struct symbol){ 0 };
	narrow(&symbol, start, end);
	return symbol;
}

static void add_symbol(struct jit_epoch *epoch, const struct symbol *symbol)
{
	binary_add_symbol(&epoch->named, symbol->offset, symbol->size, symbol->name);
	epoch->name_bytes += strlen(symbol->name);
}

static bool is_decided(const struct run *run)
{
	return run->sure || run->first->verdict == JIT_DISPUTED;
}

static bool has_bits(void *row, void *context)
{
	(void)context;
	return ((const struct block *)row)->bits;
}

void jit_epoch_learn_late(struct jit_epoch *epoch, const struct jit_finding *findings, size_t count)
{
	for (struct run run = { 0 }; next_run(&run, findings, count);) {
		for (const struct jit_finding *finding = run.first;
		     is_decided(&run) && finding < run.end; finding++) {
			struct symbol part = free_part(epoch, run.symbol, finding->address);

			if (!stop_waiting(epoch, finding->address) || !part.size)
				continue;
			add_symbol(epoch, &part);
			if (*part.name)
				binary_add_symbol(&epoch->late, part.offset, part.size, part.name);
		}
	}
	if (count)
		dict_filter(&epoch->waiting, has_bits, NULL);
}

/* Whether the epoch already gives all of the run's addresses its name, or keeps them nameless. */
static bool is_known(const struct jit_epoch *epoch, const struct run *run)
{
	const struct symbol *known = binary_symbol_at(&epoch->named, run->first->address);

	return known && run->end[-1].address < end_of(known) &&
	       streq(known->name, run->symbol.name);
}

bool jit_epoch_admits(const struct jit_epoch *epoch, const struct jit_finding *findings,
		      size_t count)
{
	for (struct run run = { 0 }; next_run(&run, findings, count);)
		if (!is_known(epoch, &run) &&
		    free_part(epoch, run.symbol, run.first->address).size != run.symbol.size)
			return false;
	return true;
}

void jit_epoch_learn(struct jit_epoch *epoch, const struct jit_finding *findings, size_t count)
{
	for (struct run run = { 0 }; next_run(&run, findings, count);)
		if (is_decided(&run) && !is_known(epoch, &run))
			add_symbol(epoch, &run.symbol);
}
