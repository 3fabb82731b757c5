/* SPDX-License-Identifier: BSD-2-Clause */
/* A JIT compiler's map or dump, from the file's bytes to the names of late and of new samples. */
#include "lib/naming/jit_epoch.h"
#include "tests/fuzz/fuzz.h"

static const uint64_t addresses[] = { 0, 0x10, 0x11, 0x1000, 0x1008, 0x1010, 0x2000, UINT64_MAX };

static void require_disjoint(const struct binary *binary)
{
	for (size_t i = 0; i < binary->symbol_count; i++) {
		const struct symbol *symbol = &binary->symbols[i];

		require(symbol->size &&
			(!i || symbol[-1].size <= symbol->offset - symbol[-1].offset));
	}
}

static void learn(const struct jit_answer *answer)
{
	struct jit_epoch late = jit_epoch_new(), fresh = jit_epoch_new();

	for (size_t i = 0; i < LENGTH(addresses); i++)
		jit_epoch_wait_for(&late, addresses[i], (struct span){ 100, 200 });
	jit_epoch_learn_late(&late, answer->findings, answer->count);
	jit_epoch_learn(&fresh, answer->findings, answer->count);
	require_disjoint(&late.named);
	require_disjoint(&fresh.named);
	jit_epoch_clear(&late);
	jit_epoch_clear(&fresh);
}

static void ask(const uint8_t *data, size_t size, bool is_dump)
{
	struct jit_question question = { .is_dump = is_dump, .search.settled = size / 2 };
	AUTO_BUFFER struct buffer asked = { 0 }, answered = { 0 };
	struct jit_answer answer;
	struct cursor report;

	for (size_t i = 0; i < LENGTH(addresses); i++)
		*APPEND(question.search.queries, question.search.count) =
			(struct jit_query){ addresses[i], 100, 200 };
	put_jit_question(&asked, &question);
	jit_search_clear(&question.search);

	jit_question_answer(cursor_over(asked.data, asked.size),
			    open(as_file(data, size), O_RDONLY), &answered);
	report = cursor_over(answered.data, answered.size);
	require(take_jit_answer(&report, LENGTH(addresses), &answer));
	require(answer.count == LENGTH(addresses) && answer.settled <= size);
	learn(&answer);
	free(answer.findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor forged = cursor_over(data, size);
	struct jit_answer answer;

	ask(data, size, false);
	ask(data, size, true);

	/* The daemon does not trust the worker's answer either. */
	if (take_jit_answer(&forged, LENGTH(addresses), &answer)) {
		if (answer.count &&
		    answer.findings[0].group == answer.findings[answer.count - 1].group)
			learn(&answer);
		free(answer.findings);
	}
	return 0;
}
