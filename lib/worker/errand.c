/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/errand.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/worker/worker.h"

#define READ_SIZE (64 * KIB)

struct order {
	errand_work *work;
	void *context;
};

/* It comes first, so that a worker that died halfway is told from one that finished. */
struct header {
	uint64_t size;
	int64_t error; /* if negative, the bytes are its text */
};

static int run_errand(void *context)
{
	const struct order *order = context;
	AUTO_BUFFER struct buffer result = { 0 };
	struct header header = { .error = order->work(order->context, &result) };

	if (header.error < 0) {
		buffer_clear(&result);
		put_text(&result, error_text((int)header.error));
	}
	header.size = result.size;
	return write_all(WORKER_FD, &header, sizeof(header))
		       ?: write_all(WORKER_FD, result.data, result.size);
}

int errand_start(struct errand *errand, errand_work *work, void *context)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno("cannot make a pipe");
	reader = ends[0];
	writer = ends[1];

	pid = worker_start(writer, run_errand, &(struct order){ work, context });
	if (pid < 0)
		return pid;
	*errand = (struct errand){ pid, take_fd(&reader) };
	return 0;
}

int errand_read(struct errand *errand)
{
	struct buffer *result = &errand->result;
	ssize_t size = read(errand->fd, buffer_reserve(result, READ_SIZE), READ_SIZE);
	struct header header = { 0 };

	buffer_commit(result, size > 0 ? size : 0);
	if (size > 0 || (size < 0 && errno == EINTR))
		return 0;

	memcpy(&header, result->data, min(result->size, sizeof(header)));
	if (result->size != sizeof(header) + header.size)
		return fail(-EIO, "a worker ended without an answer, perhaps for lack of memory");
	buffer_consume(result, sizeof(header));
	return header.error < 0 ? fail((int)header.error, "%s", (char *)result->data) : 1;
}

void errand_clear(struct errand *errand)
{
	if (errand->pid) {
		worker_abandon(errand->pid);
		close(errand->fd);
	}
	buffer_clear(&errand->result);
	errand->pid = 0;
}
