// SPDX-License-Identifier: BSD-2-Clause
/*
 * observe OBJECT ATTRIBUTES RESULT
 *
 * Opens the group of perf_event_attr structures in the file ATTRIBUTES on each CPU, with
 * observe.bpf.c on its leader, and prints "ready". At SIGTERM it writes what that saw to RESULT.
 * If an event is refused, the exit status is the errno.
 */
#define _GNU_SOURCE
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_GROUP 8
#define STATUS_BROKEN 255

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
	stopping = signal;
}

static size_t read_group(const char *path, char group[MAX_GROUP][PERF_ATTR_SIZE_VER5])
{
	FILE *file = fopen(path, "re");
	size_t count;

	if (!file)
		err(STATUS_BROKEN, "%s", path);
	count = fread(group, sizeof(group[0]), MAX_GROUP, file);
	fclose(file);
	return count;
}

static int open_event(const void *attributes, int cpu, int leader)
{
	int fd = syscall(SYS_perf_event_open, attributes, -1, cpu, leader, 0);

	if (fd < 0)
		err(errno, "cannot open an event");
	return fd;
}

static void open_groups(const char *path, int *leaders, int cpus)
{
	char group[MAX_GROUP][PERF_ATTR_SIZE_VER5];
	size_t count = read_group(path, group);

	for (int cpu = 0; cpu < cpus; cpu++) {
		leaders[cpu] = open_event(group[0], cpu, -1);
		for (size_t i = 1; i < count; i++)
			open_event(group[i], cpu, leaders[cpu]);
	}
}

static struct bpf_object *load_and_attach(const char *path, const int *leaders, int cpus)
{
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program;

	if (!object || bpf_object__load(object) < 0)
		err(STATUS_BROKEN, "cannot load %s", path);
	program = bpf_object__find_program_by_name(object, "observe");
	for (int cpu = 0; cpu < cpus; cpu++)
		if (!bpf_program__attach_perf_event(program, leaders[cpu]))
			err(STATUS_BROKEN, "cannot attach to CPU %d", cpu);
	return object;
}

/* The caller frees it. */
static void *look_up(const struct bpf_map *map)
{
	void *value = malloc(bpf_map__value_size(map));
	__u32 key = 0;

	if (!value || bpf_map_lookup_elem(bpf_map__fd(map), &key, value) < 0)
		err(STATUS_BROKEN, "cannot read %s", bpf_map__name(map));
	return value;
}

static void write_result(const struct bpf_object *object, const char *path)
{
	const struct bpf_program *snapshot =
		bpf_object__find_program_by_name(object, "take_snapshot");
	const struct bpf_map *globals = bpf_object__find_map_by_name(object, ".bss");
	FILE *file = fopen(path, "we");
	void *seen;

	LIBBPF_OPTS(bpf_test_run_opts, options);
	if (bpf_prog_test_run_opts(bpf_program__fd(snapshot), &options) < 0)
		err(STATUS_BROKEN, "cannot take a snapshot");
	seen = look_up(globals);
	if (!file || fwrite(seen, bpf_map__value_size(globals), 1, file) != 1 || fclose(file) != 0)
		err(STATUS_BROKEN, "%s", path);
	free(seen);
}

int main(int argc, char **argv)
{
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct bpf_object *object;
	int leaders[cpus];

	if (argc != 4)
		errx(STATUS_BROKEN, "usage: observe OBJECT ATTRIBUTES RESULT");
	signal(SIGTERM, stop);
	open_groups(argv[2], leaders, cpus);
	object = load_and_attach(argv[1], leaders, cpus);
	puts("ready");
	fflush(stdout);

	while (!stopping) {
		if (getenv("HOLD_OFF_PROGRAMS"))
			free(look_up(bpf_object__find_map_by_name(object, "ballast")));
		else
			usleep(10000);
	}
	write_result(object, argv[3]);
	return 0;
}
