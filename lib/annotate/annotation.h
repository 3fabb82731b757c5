/* SPDX-License-Identifier: BSD-2-Clause */
/* One function's control flow, joined with its names and source, ready to be shown in any form. */
#pragma once

#include "lib/base/json.h"
#include "lib/code/source_files.h"
#include "lib/report/fields.h"

#define ANNOTATION_WANTS (HAS_BRANCHES | HAS_RANGES | HAS_MISPREDICTION_RATES | HAS_CYCLES)

struct annotated_instruction {
	char *text;                         /* printable; a target is given by name */
	const struct position_frame *frame; /* the instruction's innermost source line, or NULL */
	const struct source_file *file;     /* NULL only if `frame` is */
};

/* How many traces ended early at some code, by enum trace_end. */
struct stop_counts {
	uint64_t by_end[TRACE_END_COUNT];
};

/* A line's counts include those of what was inlined at it. */
struct annotated_line {
	struct annotated_line_key {
		uint32_t file; /* an index into the annotation's files */
		uint32_t number;
	} key;
	bool has_code; /* false for a line that is shown only as context */
	struct runs_tally runs;
	uint64_t samples;
	struct stop_counts stops;
	uint32_t *branches; /* indices of instructions */
	size_t branch_count;
	uint32_t last_counted; /* the index of the last instruction counted, plus one */
};

struct annotation {
	const struct code_index *code_index;
	const struct hot_function *function;
	struct flow flow;
	struct trip_counts *trip_counts; /* one for each of the flow's loops; NULL if unknown */
	struct annotated_instruction *instructions; /* one for each of the flow's */
	bool *folded;    /* by block: whether it is in a long stretch that never ran in a sample */
	bool has_ranges; /* if this function has none, its runs are unknown and not 0 */
	double total_weight;
	const struct source_file **files; /* the function's own file comes first */
	size_t file_count;
	struct dict lines; /* annotated_line rows, by file and number */
	json *notes;       /* sentences on what is missing, and why */
};

#define AUTO_ANNOTATION __attribute__((cleanup(annotation_clear)))

/* The function must have a symbol. With `all`, nothing is folded. */
struct annotation annotate(const struct code_index *code_index, struct source_cache *cache,
			   const struct hot_function *function, bool all);
void annotation_clear(struct annotation *annotation);

/* What a block's share is of: "cycles", "executed instructions" or "samples". */
const char *annotation_measure(const struct annotation *annotation);

/* Makes the cell for some code's runs. They are unknown, and not 0, if it has only samples. */
struct cell annotation_runs_cell(const struct annotation *annotation, struct runs_tally runs,
				 uint64_t samples);

/* Adds the traces that ended at an instruction. */
void annotation_add_stops(const struct annotation *annotation, size_t instruction,
			  struct stop_counts *into);

/* These fill a row with figures. A branch's row has figures only if the branch was seen. */
void annotation_block_row(const struct annotation *annotation, size_t block, struct row *row);
void annotation_branch_row(const struct annotation *annotation, size_t instruction,
			   struct row *row);
void annotation_loop_row(const struct annotation *annotation, size_t loop, struct row *row);

/* Fills a row for one target of an indirect branch. Gives false after the last target. */
bool annotation_target_row(const struct annotation *annotation, size_t instruction, size_t target,
			   struct row *row);

json *json_of_annotation(const struct annotation *annotation);
void print_annotation(const struct annotation *annotation, bool by_line, FILE *out);
