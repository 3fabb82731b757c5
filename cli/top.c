/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof top. Queries run in workers, so the keys are answered however long one takes. */
#include <poll.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/top/screen.h"
#include "lib/base/text.h"
#include "lib/report/empty.h"
#include "lib/worker/job.h"

#define TICK_MILLISECONDS 200
#define SLOW_QUERY (2 * SECOND)

struct settings {
	uint64_t interval;
	uint64_t span;
};

struct top {
	struct settings settings;
	struct input input;
	struct top_screen screen;

	struct job query;
	int error; /* the first query's error, which ends top */
	uint64_t asked_at;
	uint64_t due_at;
};

static const struct option_spec options[] = {
	{ "interval", "TIME", "how often the daemon is asked", OPTION_DURATION,
	  offsetof(struct settings, interval), "2s", 100 * MILLISECOND, HOUR, .letter = 'd' },
	{ "span", "TIME", "how far back to look, at least", OPTION_DURATION,
	  offsetof(struct settings, span), "10s", 100 * MILLISECOND, 365 * DAY },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof top",
	.synopsis = "[[-i] FILE | --socket PATH] [FILTER...]",
	.reads_files = true,
	.about = "Shows the daemon's processes as they run, then their functions, then the "
		 "branches\n"
		 "of one. It browses a profile file too. The keys are on the last line.",
	.examples = "  brprof top\n"
		    "  brprof top --unit postgresql --span 10m\n"
		    "  brprof top --lines profile.brprof\n",
};

static volatile sig_atomic_t stopped;

static void on_signal(int number)
{
	stopped = number;
}

/* Detaches a worker from the screen, and from the signal handlers that ncurses installed. */
static void leave_terminal(void)
{
	int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(nowhere, fd);
	signal(SIGTSTP, SIG_IGN);
	signal(SIGWINCH, SIG_IGN);
}

static int query(void *context, struct buffer *rows)
{
	struct top *top = context;
	struct filter *filter = &top->input.filter;
	AUTO_SELECTION struct selection selection = { 0 };
	int r;

	leave_terminal();
	filter->detail = (struct detail){ STACKS_FUNCTIONS, STEPS_FLAT, .without_threads = true,
					  .traces = true };
	if (top->screen.span)
		filter->since = wall_now() - top->screen.span;

	r = input_load(&top->input, &selection);
	if (r < 0)
		return r;
	top_rows_write(&selection, rows);
	return 0;
}

/* Only a failure of the first query ends top. Later, the daemon may just be restarting. */
static void finish_query(void *context, int r, struct buffer *rows)
{
	struct top *top = context;
	uint64_t now = monotonic_now(), took = now - top->asked_at;

	if (r < 0 && !top->screen.view.data.size) {
		top->error = r;
		return;
	}
	if (r >= 0)
		top_view_replace(&top->screen.view, rows);

	free(top->screen.error);
	top->screen.error = r < 0 ? text_printable(error_text(r)) : NULL;

	/* Pausing as long as the query took keeps top from using a whole CPU on a large machine. */
	top->due_at = max(top->asked_at + top->settings.interval, r < 0 ? now : now + took);
	if (top->screen.file)
		top->due_at = UINT64_MAX;
}

static void change_span(struct top *top)
{
	static const uint64_t spans[] = { 10 * SECOND, 5 * MINUTE, HOUR };
	size_t next = 0;

	while (next < LENGTH(spans) && spans[next] <= top->screen.span)
		next++;
	top->screen.span = spans[next % LENGTH(spans)];
	top->screen.paused = false;
	top->due_at = 0;
	job_cancel(&top->query);
}

static void tend_query(struct top *top)
{
	uint64_t now = monotonic_now();
	int r = 0;

	if (top->screen.paused) {
		job_cancel(&top->query);
		top->due_at = 0;
	} else if (!top->query.pid && now >= top->due_at) {
		top->asked_at = now;
		r = job_start_answer(&top->query, query, top);
	}
	top->screen.waiting = top->query.pid && now - top->asked_at > SLOW_QUERY;
	if (r < 0)
		finish_query(top, r, NULL);
}

static int run(struct top *top)
{
	int r = top_screen_open(&top->screen);

	if (r < 0)
		return r;
	while (!stopped && !top->error) {
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { -1, POLLIN, 0 } };
		enum top_action action;

		tend_query(top);
		if (job_is_running(&top->query))
			fds[1].fd = top->query.fd;
		top_screen_draw(&top->screen);
		poll(fds, LENGTH(fds), TICK_MILLISECONDS);
		if (fds[1].revents)
			job_read(&top->query);
		action = top_screen_take_keys(&top->screen);
		if (action == ACTION_QUIT || fds[0].revents & (POLLHUP | POLLERR))
			break;
		if (action == ACTION_NEXT_SPAN)
			change_span(top);
	}
	return top->error;
}

static char *describe_nothing(const struct filter *filter, bool has_span)
{
	AUTO_FREE char *given = filter_options_given(filter);

	return xasprintf("No samples%s%s%s.", given ? " match " : "", given ?: "",
			 has_span ? " in this span of time" : "");
}

int command_top(int argc, char **argv)
{
	struct top top = { .query = {
				   .what = "the query", .done = finish_query, .context = &top } };
	const struct filter *filter = &top.input.filter;
	const struct option_group groups[] = {
		{ .specs = options, .settings = &top.settings },
		LOCAL_INPUT_GROUPS(&top.input),
		{ 0 },
	};
	AUTO_FREE char *nothing = NULL;
	int r;

	input_parse(&usage, groups, &top.input, argc, argv, NULL);
	top.input.may_be_empty = top.input.repeats = true;
	top.screen.file = *top.input.file ? top.input.file : NULL;
	if (!top.screen.file && !filter->since && !filter->until && !filter->capture)
		top.screen.span = top.settings.span;
	nothing = describe_nothing(filter, top.screen.span);
	top.screen.nothing = nothing;
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);

	r = run(&top);
	top_screen_close(&top.screen);
	job_cancel(&top.query);
	top_view_clear(&top.screen.view);
	free(top.screen.error);
	return r;
}
