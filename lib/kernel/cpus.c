/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/cpus.h"

#include <ctype.h>
#include <unistd.h>

#include "lib/base/files.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"
#define KILOHERTZ 1000ULL
#define MEGAHERTZ 1000000ULL
#define USUAL_CLOCK (3000 * MEGAHERTZ)

/* The columns of a CPU's line in /proc/stat. The guests' times are also a part of the first two. */
enum {
	STAT_USER,
	STAT_NICE,
	STAT_SYSTEM,
	STAT_IDLE,
	STAT_IOWAIT,
	STAT_IRQ,
	STAT_SOFTIRQ,
	STAT_STEAL,
	STAT_GUEST,
	STAT_GUEST_NICE,
	STAT_COLUMNS,
};

static uint64_t read_of_cpu(size_t cpu, const char *file)
{
	AUTO_FREE char *text = read_text(CPU_DIRECTORY "/cpu%zu/%s", cpu, file);

	return text ? strtoull(text, NULL, 10) : 0;
}

/* Only the file's first lines are read, as the kernel is slow to describe many CPUs. */
static uint64_t clock_in_cpuinfo(void)
{
	AUTO_FCLOSE FILE *info = fopen("/proc/cpuinfo", "re");
	char line[256];

	while (info && fgets(line, sizeof(line), info)) {
		const char *value = startswith(line, "cpu MHz\t") ?: startswith(line, "clock\t");

		if (value)
			return strtoull(value + strspn(value, "\t: "), NULL, 10) * MEGAHERTZ;
	}
	return 0;
}

uint64_t cpu_rated_clock(int cpu)
{
	uint64_t clock = read_of_cpu(cpu, "cpufreq/cpuinfo_max_freq") * KILOHERTZ;

	if (!clock)
		clock = clock_in_cpuinfo();
	return clock ?: USUAL_CLOCK;
}

/* A kernel may lack the file, or write "(null)" in it. */
bool cpus_go_tickless(void)
{
	AUTO_FREE char *list = read_text(CPU_DIRECTORY "/nohz_full");

	return list && strpbrk(list, "0123456789");
}

static struct cpu_times parse_times(char *columns, uint64_t *idle)
{
	uint64_t time[STAT_COLUMNS], guest;

	for (size_t i = 0; i < STAT_COLUMNS; i++)
		time[i] = strtoull(columns, &columns, 10) * (SECOND / sysconf(_SC_CLK_TCK));
	guest = min(time[STAT_GUEST] + time[STAT_GUEST_NICE], time[STAT_USER] + time[STAT_NICE]);
	*idle = time[STAT_IDLE] + time[STAT_IOWAIT];
	return (struct cpu_times){
		.user = time[STAT_USER] + time[STAT_NICE] - guest,
		.kernel = time[STAT_SYSTEM] + time[STAT_IRQ] + time[STAT_SOFTIRQ],
		.guest = guest,
		.halted = time[STAT_STEAL] + *idle,
	};
}

/* An idle CPU that polls for work does not halt: to its counters, it is busy in the kernel. */
void cpu_times_read(struct cpu_times *times, size_t count)
{
	AUTO_FREE char *lightest_state = read_text(CPU_DIRECTORY "/cpu0/cpuidle/state0/name");
	AUTO_FREE char *arguments = read_text("/proc/cmdline");
	AUTO_FREE char *text = read_text("/proc/stat");

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && startswith(line, "cpu");) {
		char *number = line + strlen("cpu");
		size_t cpu = isdigit((unsigned char)*number) ? strtoul(number, &line, 10) : count;
		uint64_t idle, polling = 0;

		if (cpu >= count)
			continue;
		times[cpu] = parse_times(line, &idle);
		if (arguments && strstr(arguments, "idle=poll"))
			polling = idle;
		else if (streq(lightest_state, "POLL"))
			polling = min(read_of_cpu(cpu, "cpuidle/state0/time") * MICROSECOND, idle);
		times[cpu].kernel += polling;
		times[cpu].halted -= polling;
	}
}

uint64_t cpu_switches(void)
{
	AUTO_FREE char *text = read_text("/proc/stat");
	const char *line = text ? strstr(text, "\nctxt ") : NULL;

	return line ? strtoull(line + strlen("\nctxt "), NULL, 10) : 0;
}
