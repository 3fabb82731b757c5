/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts findings into sentences, which the terminal, JSON and the HTML page all show. */
#include "lib/advise/finders.h"
#include "lib/analysis/names.h"
#include "lib/base/text.h"

/* A branch that goes one way this often has a usual way, and its surprises are the other. */
#define BIASED_RATE 0.8

/* Mispredictions that are too scattered for findings are mentioned if they add up to this. */
#define NOTABLE_COST 0.05

const char *percent_text(double fraction, char buffer[PERCENT_SIZE])
{
	double percent = 100 * fraction;

	snprintf(buffer, PERCENT_SIZE, "%.*f%%",
		 percent >= 9.95 || percent <= 0 || percent == 1 ? 0 : 1 + (percent < 0.095),
		 percent);
	return buffer;
}

static void say(char **text, char *sentence)
{
	text_extend(text, " ", sentence);
}

static char *name_callee(const struct advice *advice, const struct hot_branch *entry)
{
	struct location to = branch_locate(advice->code_index->profile, entry).to;

	return brief_function(&to);
}

char *name_source(const struct location *location)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *line = name_line(position ? position->frames : NULL);
	AUTO_FREE char *function = brief_function(location), *inlined = NULL;

	if (!position || !*line)
		return brief_address(location);
	if (position->count == 1)
		return xasprintf("%s (%s)", function, line);
	inlined = name_line(&position->frames[position->count - 1]);
	return xasprintf("%s (%s, inlined at %s)", function, line, inlined);
}

static void say_rate(struct finding *finding)
{
	const char *rate = PERCENT(finding->misprediction_rate);

	if (finding->rate_is_estimated)
		say(&finding->evidence,
		    xasprintf("An estimated %s of its runs are mispredicted.", rate));
	else
		say(&finding->evidence,
		    xasprintf("Hardware measured %s of its %sruns as mispredicted.", rate,
			      finding->rate_is_of_taken ? "taken " : ""));
}

static void describe_branch(const struct advice *advice, struct finding *finding)
{
	double taken = finding->taken_rate;

	(void)advice;
	if (taken > 0)
		say(&finding->evidence, xasprintf("It is taken %s of the time.", PERCENT(taken)));
	say_rate(finding);

	if (finding->sides_are_short)
		say(&finding->advice,
		    xstrdup("Compute both ways, which are short, and select one with a mask or a "
			    "conditional move."));
	else if (taken >= BIASED_RATE || (taken > 0 && taken <= 1 - BIASED_RATE))
		say(&finding->advice,
		    xstrdup("Collect the rare cases without a branch and handle them in a pass of "
			    "their own, or make them rarer."));
	else
		say(&finding->advice,
		    xstrdup("Replace the branch by arithmetic or a table, merge it with the tests "
			    "around it, or order the data so that like cases come together."));
}

static void describe_target(const struct advice *advice, struct finding *finding)
{
	bool calls = branch_enters_function(advice->code_index, finding->branch);
	AUTO_FREE char *usual = calls ? name_callee(advice, finding->branch) : NULL;

	say(&finding->evidence,
	    xasprintf("It %s %zu targets, of which %s has %s.", calls ? "calls" : "jumps to",
		      finding->targets, usual ?: "the most frequent",
		      PERCENT(finding->target_share)));
	say_rate(finding);
	say(&finding->advice,
	    xstrdup(calls ? "Group the items by type, so that calls of one target come together. "
			    "If "
			    "the targets differ only in constants, keep those as data."
			  : "Group the items by case, or replace simple cases by a table of "
			    "values. "
			    "In an interpreter, fuse frequent pairs of operations."));
}

static void describe_loop(const struct advice *advice, struct finding *finding)
{
	(void)advice;
	say(&finding->evidence,
	    xasprintf("The loop makes %.1f trips on average, and this is its exit.",
		      finding->trips));
	say_rate(finding);
	say(&finding->advice,
	    xstrdup("Make the trips vary less: handle several items at once, as a word or a "
		    "vector, "
		    "or group the inputs by length. If the loop searches, make its first try "
		    "succeed more often."));
}

static void say_size(struct finding *finding, const char *callee)
{
	if (finding->callee_bytes > 0)
		say(&finding->evidence, xasprintf("A call runs only about %.0f bytes of %s.",
						  finding->callee_bytes, callee));
}

static bool leaves_binary(const struct finding *finding)
{
	return !sites_share_space(&finding->branch->key.from, &finding->entry->key.to);
}

static void describe_single_target(const struct advice *advice, struct finding *finding)
{
	AUTO_FREE char *callee = name_callee(advice, finding->entry);
	const char *inlined = finding->callee_bytes > 0 ? ", so that it can be inlined" : "";

	say(&finding->evidence,
	    xasprintf("%s of its calls go to %s.", PERCENT(finding->target_share), callee));
	say_size(finding, "it");
	if (leaves_binary(finding))
		say(&finding->advice,
		    xasprintf(
			    "%s is in another binary. Link that statically and call it directly%s.",
			    callee, inlined));
	else
		say(&finding->advice,
		    xasprintf(
			    "Call %s directly%s: make the type final or the callback a template's "
			    "argument, or test for this target first, as a compiler does if it has "
			    "the profile.",
			    callee, inlined));
}

static void describe_small_callee(const struct advice *advice, struct finding *finding)
{
	AUTO_FREE char *callee = name_callee(advice, finding->entry);

	say_size(finding, callee);
	say(&finding->advice,
	    xasprintf("Let the compiler inline %s: define it in a header, build with -flto, or "
		      "remove what forbids inlining.",
		      callee));
}

static void describe_plt_call(const struct advice *advice, struct finding *finding)
{
	struct location to = branch_locate(advice->code_index->profile, finding->entry).to;
	AUTO_FREE char *callee = name_callee(advice, finding->entry);
	AUTO_FREE char *stub = name_callee(advice, finding->branch);
	AUTO_FREE char *library = name_binary(&to);

	say(&finding->evidence, xasprintf("Each call goes through %s to %s in %s.", stub, callee,
					  leaves_binary(finding) ? library : "the same binary"));
	say_size(finding, "it");
	if (!leaves_binary(finding))
		say(&finding->advice,
		    xstrdup("Let the binary call its own function directly: build "
			    "with -fno-semantic-interposition, or hide the symbol."));
	else if (finding->callee_bytes > 0)
		say(&finding->advice,
		    xasprintf("Let the compiler inline %s: define it in a header, "
			      "or link statically with -flto.",
			      callee));
	else
		say(&finding->advice,
		    xstrdup("Build with -fno-plt, or link the library statically. "
			    "Or call it less often, with more work each time."));
}

static void describe_layout(const struct advice *advice, struct finding *finding)
{
	const struct layout *layout = finding->layout;
	struct location at = branch_locate(advice->code_index->profile, finding->branch).from;
	AUTO_FREE char *function = brief_function(&at), *binary = name_binary(&at);

	say(&finding->evidence,
	    xasprintf("In a better order, %s of its taken branches would fall through.",
		      PERCENT(layout->taken_saved)));
	if (at.symbol && *at.symbol->name)
		say(&finding->evidence, xasprintf("%s would gain most.", function));

	/* Code that fits on one page may still lie across the end of one. */
	if (layout->hot_pages > layout->packed_pages + 1)
		say(&finding->evidence,
		    xasprintf("Its hot code lies on %s pages, and would fit on %s.",
			      GROUPED(layout->hot_pages), GROUPED(layout->packed_pages)));

	say(&finding->advice, xasprintf("Run 'brprof optimize' on %s.", binary));
	if (layout->examined)
		say(&finding->advice,
		    xasprintf("%s%s.", layout->optimizable ? "" : "But ",
			      layout->obstacle ?: "It is built as BOLT needs it"));
}

static void (*const describers[FINDING_KIND_COUNT])(const struct advice *, struct finding *) = {
	[FINDING_UNPREDICTABLE_BRANCH] = describe_branch,
	[FINDING_UNPREDICTABLE_TARGET] = describe_target,
	[FINDING_SHORT_LOOP] = describe_loop,
	[FINDING_SINGLE_TARGET] = describe_single_target,
	[FINDING_SMALL_CALLEE] = describe_small_callee,
	[FINDING_PLT_CALL] = describe_plt_call,
	[FINDING_LAYOUT] = describe_layout,
};

void describe_finding(const struct advice *advice, struct finding *finding)
{
	describers[finding->kind](advice, finding);
	if (finding->instructions > 1)
		say(&finding->evidence,
		    xasprintf("The cost is of %zu such %s, and the figures are of the costliest.",
			      finding->instructions, finding->entry ? "calls" : "branches"));
	if (finding->caller)
		replace_text(
			&finding->advice,
			"Make the arguments of this call vary less, as by a fixed size, or group "
			"the calls by their arguments.");
}

char *finding_heading(const struct advice *advice, const struct finding *finding)
{
	struct location at = advice_locate(advice, finding->branch).from;
	const char *title = finding_kinds[finding->kind].meaning;
	AUTO_FREE char *place = NULL, *callee = NULL;

	if (finding->layout) {
		place = name_binary(&at);
		return xasprintf("%s of %s", title, place);
	}
	if (!finding->caller) {
		place = name_source(&at);
		return xasprintf("%s in %s", title, place);
	}
	callee = brief_function(&at);
	at = advice_locate(advice, finding->caller).from;
	place = name_source(&at);
	return xasprintf("%s in %s, called from %s", title, callee, place);
}

char *advice_verdict(const struct advice *advice)
{
	uint64_t samples = advice->code_index->samples_taken;
	uint32_t count = advice->findings.count + advice->more;

	if (!advice->conclusive)
		return xasprintf("No advice from these %s samples.", GROUPED(samples));
	if (!count)
		return xasprintf("Nothing worth changing%s: in %s samples, no finding costs %s of "
				 "the CPU time.",
				 json_object_array_length(advice->notes) ? " in what could be seen"
									 : "",
				 GROUPED(samples), PERCENT(advice->min_cost));
	return xasprintf(
		"%u finding%s in %s samples, with the estimated share of CPU time at stake.", count,
		count == 1 ? "" : "s", GROUPED(samples));
}

char *advice_remainder(const struct advice *advice)
{
	double unlisted = advice->misprediction_cost;
	char *text = NULL;

	FOR_EACH(const struct finding, finding, &advice->findings)
		unlisted -= finding->misprediction_rate > 0 ? finding->cost : 0;
	if (advice->more)
		say(&text, xasprintf("'brprof advise --limit' shows %u more.", advice->more));
	if (unlisted >= NOTABLE_COST)
		say(&text,
		    xasprintf("Branches that are not listed lose about %s of the CPU time to "
			      "mispredictions.",
			      PERCENT(unlisted)));
	return text;
}
