/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes a process's blob of counts. Its lists are sorted, so references have to be renumbered. */
#include <zstd.h>

#include "lib/base/sort.h"
#include "lib/codec/blob.h"
#include "lib/codec/codec.h"

#define COMPRESSION_LEVEL 3

/* Each zstd block has its own entropy tables, which pay off from about this many bytes. */
#define SMALLEST_BLOCK 256

struct encoder {
	const struct process *process;
	uint32_t *places; /* for each place and chain of the process, its reference in the blob */
	uint32_t *chains;
	struct grid_output out;
};

static uint64_t reference(const uint32_t *references, uint32_t row)
{
	return row == NO_ROW ? 0 : references[row];
}

static uint64_t place_cell(const struct process *process, uint32_t row, size_t column)
{
	const struct place_key *place = process_place(process, row);

	if (column == 0)
		return (uint32_t)(place->mapping + 1);
	if (column == 1)
		return place->address - place_base(process, place->mapping);
	return place->flags << CONTEXT_BITS | place->context;
}

/* A sort keeps the order of equal keys, so sorting from the last column to the first orders all. */
static void encode_places(struct encoder *encoder)
{
	const struct process *process = encoder->process;
	AUTO_FREE struct sort_item *order = allocate(process->places.count, sizeof(*order));
	AUTO_GRID struct grid grid = grid_new(place_layout, process->places.count);

	for (uint32_t row = 0; row < grid.rows; row++)
		order[row].row = row;
	for (size_t column = grid.width; column-- > 0;) {
		for (uint32_t i = 0; i < grid.rows; i++)
			order[i].key = place_cell(process, order[i].row, column);
		sort_items(order, grid.rows);
	}
	for (uint32_t i = 0; i < grid.rows; i++) {
		for (size_t column = 0; column < grid.width; column++)
			grid_row(&grid, i)[column] = place_cell(process, order[i].row, column);
		encoder->places[order[i].row] = i + 1;
	}
	grid_write(&grid, &encoder->out);
}

/* Sorts the chains of one depth. Their outer chains must already have their references. */
static void encode_level(struct encoder *encoder, struct sort_item *order, uint32_t first,
			 uint32_t end, struct grid *grid)
{
	for (uint32_t i = first; i < end; i++) {
		const struct chain_key *link = process_chain(encoder->process, order[i].row);

		order[i].key = reference(encoder->chains, link->outer) << 32 |
			       reference(encoder->places, link->place);
	}
	sort_items(order + first, end - first);
	for (uint32_t i = first; i < end; i++) {
		grid_row(grid, i)[0] = order[i].key >> 32;
		grid_row(grid, i)[1] = (uint32_t)order[i].key;
		encoder->chains[order[i].row] = i + 1;
	}
}

/* Chains are sorted by depth first. An outer chain has a lower row, so its depth is known. */
static void encode_chains(struct encoder *encoder)
{
	const struct process *process = encoder->process;
	AUTO_FREE struct sort_item *order = allocate(process->chains.count, sizeof(*order));
	AUTO_GRID struct grid grid = grid_new(chain_layout, process->chains.count);

	for (uint32_t row = 0; row < grid.rows; row++) {
		uint32_t outer = process_chain(process, row)->outer;

		order[row] = (struct sort_item){ outer == NO_ROW ? 0 : order[outer].key + 1, row };
	}
	sort_items(order, grid.rows);
	for (uint32_t first = 0, end; first < grid.rows; first = end) {
		end = sort_run_end(order, first, grid.rows);
		encode_level(encoder, order, first, end, &grid);
	}
	grid_write(&grid, &encoder->out);
}

/*
 * A record begins with a reference, so a counting sort by that one leaves only short runs to be
 * sorted by comparing.
 */
static void encode_records(struct encoder *encoder, enum profile_records kind)
{
	const struct process *process = encoder->process;
	const struct record_layout *layout = &record_layouts[kind];
	const struct dict *records = &process->records[kind];
	const uint32_t *lists[TARGET_COUNT] = {
		[TARGET_PLACE] = encoder->places, [TARGET_CHAIN] = encoder->chains
	};
	const uint32_t *firsts = lists[layout->key[0].target];
	size_t run_count = max(process->places.count, process->chains.count) + 1;
	AUTO_FREE uint32_t *ends = allocate(run_count + 1, sizeof(*ends));
	enum grid_base columns[GRID_MAX_COLUMNS + 1];
	AUTO_GRID struct grid grid = { 0 };

	for (uint32_t row = 0; row < records->count; row++)
		ends[reference(firsts, *(const uint32_t *)dict_row(records, row)) + 1]++;
	for (size_t run = 1; run < run_count; run++)
		ends[run] += ends[run - 1];

	record_columns(layout, columns);
	grid = grid_new(columns, records->count);
	for (uint32_t row = 0; row < records->count; row++) {
		const uint32_t *record = dict_row(records, row);
		uint64_t *cells = grid_row(&grid, ends[reference(firsts, record[0])]++);

		for (size_t i = 0; i < layout->key_count; i++) {
			const uint32_t *references = lists[layout->key[i].target];

			cells[i] = references ? reference(references, record[i]) : record[i];
		}
		memcpy(cells + layout->key_count, record_values(records, record),
		       layout->value_count * sizeof(*cells));
	}
	for (size_t run = 0; run < run_count; run++)
		grid_sort(&grid, run ? ends[run - 1] : 0, ends[run]);
	grid_write(&grid, &encoder->out);
}

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx);

static void pack_block(ZSTD_CCtx *packer, ZSTD_inBuffer in, ZSTD_EndDirective ending,
		       struct buffer *out)
{
	size_t room = ZSTD_compressBound(in.size), unwritten;

	do {
		ZSTD_outBuffer packed = { buffer_reserve(out, room), room, 0 };

		/* Compression can fail only for lack of memory. */
		unwritten = ZSTD_compressStream2(packer, &packed, &in, ending);
		must(ZSTD_isError(unwritten) ? NULL : out);
		buffer_commit(out, packed.pos);
	} while (unwritten);
}

/* Compresses the blob and adds a checksum, since SQLite does not notice damage within a blob. */
static void pack(const struct grid_output *plain, struct buffer *out)
{
	CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *packer = must(ZSTD_createCCtx());
	const uint8_t *bytes = plain->bytes.data;
	size_t done = 0;

	ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, true);
	ZSTD_CCtx_setPledgedSrcSize(packer, plain->bytes.size);
	for (size_t i = 0; i < plain->end_count; i++) {
		if (plain->ends[i] - done < SMALLEST_BLOCK)
			continue;
		pack_block(packer, (ZSTD_inBuffer){ bytes + done, plain->ends[i] - done },
			   ZSTD_e_flush, out);
		done = plain->ends[i];
	}
	pack_block(packer, (ZSTD_inBuffer){ bytes + done, plain->bytes.size - done }, ZSTD_e_end,
		   out);
}

void counts_encode(const struct process *process, const uint64_t *mapping_ids, struct buffer *out)
{
	AUTO_FREE uint32_t *places = allocate(process->places.count, sizeof(*places));
	AUTO_FREE uint32_t *chains = allocate(process->chains.count, sizeof(*chains));
	struct encoder encoder = { .process = process, .places = places, .chains = chains };
	struct buffer *plain = &encoder.out.bytes;

	put_number(plain, COUNTER_COUNT);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		put_number(plain, process->counters.count[i]);
	put_number(plain, process->mappings.count);
	for (size_t i = 0; i < process->mappings.count; i++)
		put_number(plain, mapping_ids[i]);

	encode_places(&encoder);
	encode_chains(&encoder);
	for (enum profile_records kind = 0; kind < PROFILE_RECORD_KINDS; kind++)
		encode_records(&encoder, kind);
	traces_encode(process, places, &encoder.out);
	pack(&encoder.out, out);
	buffer_clear(plain);
	free(encoder.out.ends);
}
