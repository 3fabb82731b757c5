/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/jit_question.h"

void put_jit_question(struct buffer *into, const struct jit_question *question)
{
	const struct jit_search *search = &question->search;

	put_number(into, question->is_dump);
	put_number(into, question->stamp);
	put_number(into, question->believe_before);
	put_number(into, search->settled);
	for (const struct jit_query *query = search->queries;
	     query < search->queries + search->count; query++) {
		put_number(into, query->address);
		put_number(into, query->first_time);
		put_number(into, query->last_time);
		put_number(into, query->group);
	}
}

static void take_question(struct cursor *bytes, struct jit_question *question)
{
	struct jit_search *search = &question->search;

	question->is_dump = take_number(bytes);
	question->stamp = take_number(bytes);
	question->believe_before = take_number(bytes);
	search->settled = take_number(bytes);
	search->complete_until = UINT64_MAX;
	while (bytes->left) {
		struct jit_query *query = APPEND(search->queries, search->count);

		query->address = take_number(bytes);
		query->first_time = take_number(bytes);
		query->last_time = take_number(bytes);
		query->group = take_number(bytes);
	}
}

static int group_order(const void *left, const void *right)
{
	const struct jit_query *a = left, *b = right;

	return compare_numbers(a->group, b->group) ?: compare_numbers(a->address, b->address);
}

static enum jit_verdict verdict_of(const struct jit_question *question,
				   const struct jit_query *query)
{
	if (query->disputed)
		return JIT_DISPUTED;
	if (!query->function.name || query->address == UINT64_MAX)
		return JIT_UNLISTED;
	if (query->last_time > question->search.complete_until &&
	    query->first_time >= question->believe_before)
		return JIT_UNSURE;
	return JIT_SURE;
}

/* A name that is the same as the one before it is left empty. */
static void put_answer(struct buffer *answer, const struct jit_question *question)
{
	const struct jit_search *search = &question->search;
	const char *last_name = NULL;

	put_number(answer, question->stamp);
	put_number(answer, search->settled);
	put_number(answer, search->count);
	for (const struct jit_query *query = search->queries;
	     query < search->queries + search->count; query++) {
		enum jit_verdict verdict = verdict_of(question, query);

		put_number(answer, query->address);
		put_number(answer, query->group);
		put_number(answer, verdict);
		if (verdict < JIT_UNSURE)
			continue;
		put_number(answer, query->address - query->function.address);
		put_number(answer, query->function.size);
		put_text(answer,
			 streq(query->function.name, last_name) ? "" : query->function.name);
		last_name = query->function.name;
	}
}

void jit_question_answer(struct cursor bytes, int fd, struct buffer *answer)
{
	AUTO_FCLOSE FILE *file = must(fdopen(fd, "r"));
	struct jit_question question = { 0 };
	struct jit_search *search = &question.search;

	take_question(&bytes, &question);
	sort_array(search->queries, search->count, sizeof(*search->queries), address_order);
	if (question.is_dump)
		jit_dump_search(file, search);
	else
		jit_map_search(file, search);
	sort_array(search->queries, search->count, sizeof(*search->queries), group_order);
	put_answer(answer, &question);
	jit_search_clear(search);
}

static bool take_finding(struct cursor *report, const char **last_name, struct jit_finding *finding)
{
	struct function *function = &finding->function;
	uint64_t within, verdict;
	const char *name;

	finding->address = take_number(report);
	finding->group = take_number(report);
	finding->verdict = verdict = take_number(report);
	if (verdict < JIT_UNSURE)
		return true;

	within = take_number(report);
	function->address = finding->address - within;
	function->size = take_number(report);
	name = take_text(report);
	if (*name)
		*last_name = name;
	function->name = (char *)*last_name;
	return verdict <= JIT_SURE && function->name && strlen(name) <= JIT_MAX_NAME_LENGTH &&
	       within <= finding->address && within < function->size &&
	       function->size <= UINT64_MAX - function->address;
}

static bool follows(const struct jit_finding *finding, const struct jit_finding *before)
{
	return finding->group != before->group ? finding->group > before->group
					       : finding->address > before->address;
}

bool take_jit_answer(struct cursor *report, size_t most_findings, struct jit_answer *answer)
{
	AUTO_FREE struct jit_finding *findings = NULL;
	const char *last_name = NULL;

	answer->stamp = take_number(report);
	answer->settled = take_number(report);
	answer->count = take_number(report);
	if (answer->count > most_findings)
		return false;

	findings = allocate(answer->count, sizeof(*findings));
	for (size_t i = 0; i < answer->count; i++)
		if (!take_finding(report, &last_name, &findings[i]) || report->overrun ||
		    (i && !follows(&findings[i], &findings[i - 1])))
			return false;
	answer->findings = TAKE(findings);
	return true;
}
