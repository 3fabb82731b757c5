/* SPDX-License-Identifier: BSD-2-Clause */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"
#include "tests/unit/unit.h"

/* This is more than a pipe holds, and more than one read takes. */
#define LARGE_SIZE MIB

struct outcome {
	bool done;
	int result;
	char error[64];
	size_t size;
	uint32_t sum;
	unsigned int timeouts;
};

static void on_done(void *context, int result, struct buffer *output)
{
	struct outcome *outcome = context;

	assert_false(outcome->done);
	outcome->done = true;
	outcome->result = result;
	outcome->size = output->size;
	fill_text(outcome->error, sizeof(outcome->error), result < 0 ? error_text(result) : "");
}

static struct job job_for(struct outcome *outcome)
{
	return (struct job){ .what = "the test", .context = outcome, .done = on_done };
}

static void wait_until_done(struct job *job)
{
	while (job_wait(job, UINT64_MAX))
		continue;
}

static int answer_at_length(void *argument, struct buffer *answer)
{
	(void)argument;
	memset(buffer_reserve(answer, LARGE_SIZE), 'x', LARGE_SIZE);
	buffer_commit(answer, LARGE_SIZE);
	return 0;
}

static int refuse(void *argument, struct buffer *answer)
{
	(void)argument, (void)answer;
	set_error(-ENOENT, "no such thing");
	return -ENOENT;
}

static int die(void *argument, struct buffer *answer)
{
	(void)argument, (void)answer;
	return raise(SIGKILL);
}

static struct outcome outcome_of(int (*work)(void *argument, struct buffer *answer))
{
	struct outcome outcome = { 0 };
	struct job job = job_for(&outcome);

	assert_int_equal(job_start_answer(&job, work, NULL), 0);
	wait_until_done(&job);
	assert_true(outcome.done);
	return outcome;
}

static void answer_is_whole_or_an_error(void **state)
{
	struct outcome whole = outcome_of(answer_at_length), refused = outcome_of(refuse);

	(void)state;
	assert_int_equal(whole.result, 0);
	assert_int_equal(whole.size, LARGE_SIZE);
	assert_int_equal(refused.result, -ENOENT);
	assert_string_equal(refused.error, "no such thing");
	assert_int_equal(outcome_of(die).result, -EIO);
}

static int send_two_numbers_and_a_half(void *argument)
{
	const uint32_t numbers[] = { 3, 4, 5 };

	(void)argument;
	return write_all(WORKER_FD, numbers, sizeof(numbers) - sizeof(*numbers) / 2);
}

static int add_numbers(void *context, struct cursor *unread)
{
	struct outcome *outcome = context;

	for (uint32_t number; take_message(unread, &number, sizeof(number));)
		outcome->sum += number;
	return 0;
}

static void stream_that_breaks_off_gives_its_whole_messages_and_an_error(void **state)
{
	CLEANUP(sd_event_unref) sd_event *loop = NULL;
	struct outcome outcome = { 0 };
	struct job job = job_for(&outcome);

	(void)state;
	assert_int_equal(loop_new(&loop), 0);
	job.loop = loop;
	job.receive = add_numbers;
	assert_int_equal(job_start(&job, send_two_numbers_and_a_half, NULL), 0);
	assert_int_equal(loop_run_until(loop, &outcome.done), 0);
	assert_int_equal(outcome.sum, 3 + 4);
	assert_int_equal(outcome.result, -EPIPE);
	assert_string_equal(outcome.error, "the test died");
}

static int hang(void *argument)
{
	(void)argument;
	return pause();
}

static bool is_third_timeout(void *context)
{
	struct outcome *outcome = context;

	return ++outcome->timeouts == 3;
}

static void worker_is_killed_once_it_counts_as_stalled(void **state)
{
	struct outcome outcome = { 0 };
	struct job job = job_for(&outcome);
	pid_t pid;

	(void)state;
	job.timeout = MILLISECOND;
	job.is_stalled = is_third_timeout;
	assert_int_equal(job_start(&job, hang, NULL), 0);
	pid = job.pid;
	wait_until_done(&job);
	assert_int_equal(outcome.timeouts, 3);
	assert_int_equal(outcome.result, -ETIMEDOUT);

	/* This waits for the worker's end, unless it has been reaped already. */
	waitid(P_PID, pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	cpu_time_with_workers();
	assert_int_equal(kill(pid, 0), -1);
}

static int exit_with_seven(void *argument)
{
	(void)argument;
	_exit(7);
}

static void exit_status_arrives_though_sigchld_was_ignored(void **state)
{
	struct outcome outcome = { 0 };
	struct job job = job_for(&outcome);

	(void)state;
	signal(SIGCHLD, SIG_IGN);
	assert_int_equal(job_start_on(&job, STDERR_FILENO, exit_with_seven, NULL), 0);
	wait_until_done(&job);
	assert_true(WIFEXITED(job.status));
	assert_int_equal(WEXITSTATUS(job.status), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answer_is_whole_or_an_error),
		cmocka_unit_test(stream_that_breaks_off_gives_its_whole_messages_and_an_error),
		cmocka_unit_test(worker_is_killed_once_it_counts_as_stalled),
		cmocka_unit_test(exit_status_arrives_though_sigchld_was_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
