/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/programs.h"

#include <bpf/bpf.h>
#include <brprof.skel.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/kernel/kernel_types.h"
#include "lib/kernel/privileges.h"
#include "unwind_table.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

/* The prefix of a BPF program's name says which runs need it. */
#define TREE_PREFIX "tree_"

struct programs {
	struct brprof_bpf *bpf;
	struct bpf_program *entry;
	bool replays;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && log_debugging() ? vfprintf(stderr, format, arguments) : 0;
}

static uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

static int set_constants(struct brprof_bpf__rodata *constants,
			 const struct program_settings *settings, const struct table_layout *layout)
{
	constants->layout = *layout;
	constants->kernel_start = settings->kernel_start;
	constants->caller_limit = settings->callers;
	constants->source = settings->source;
	constants->probe = settings->probe;
	constants->scope = settings->scope;
	constants->pid_namespace = own_pid_namespace();
	constants->kernel_frame_limit =
		read_integer("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	if (getrandom(&constants->hash_seed, sizeof(constants->hash_seed), GRND_INSECURE) < 0 ||
	    getrandom(constants->step_factors, sizeof(constants->step_factors), GRND_INSECURE) < 0)
		return fail_errno("cannot get random bytes");
	return 0;
}

static bool is_needed(const char *name, const struct program_settings *settings)
{
	if (startswith(name, TREE_PREFIX))
		return settings->scope == SCOPE_TREE;
	return streq(name, settings->program);
}

/* A map whose name begins with a source's is for that source's entry programs alone. */
static void omit_other_sources_maps(struct bpf_object *object, const char *entry)
{
	static const char *const sources[] = { "hardware", "lookahead", "replay", "snapshot",
					       "stacks" };
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		for (size_t i = 0; i < LENGTH(sources); i++)
			if (startswith(bpf_map__name(map), sources[i]) &&
			    !strstr(entry, sources[i]))
				bpf_map__set_autocreate(map, false);
}

/* Loads, and gives memory to, only what this run needs. */
static int choose_parts(struct programs *programs, const struct program_settings *settings,
			const struct btf *kernel)
{
	struct brprof_bpf *bpf = programs->bpf;
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, is_needed(bpf_program__name(program), settings));
	programs->entry = bpf_object__find_program_by_name(bpf->obj, settings->program);
	if (!programs->entry)
		return fail(-EOPNOTSUPP, "this build has no program %s", settings->program);

#if HAS_UNWINDER
	bpf_map__set_max_entries(bpf->maps.unwind_pages,
				 max(settings->unwind_memory / UNWIND_PAGE_COST, 1));
	bpf_program__set_autoload(bpf->progs.unwind_foresee, settings->unwind_memory > 0);
	bpf_program__set_autoload(bpf->progs.expect_code,
				  settings->unwinds && settings->scope != SCOPE_MACHINE && kernel &&
					  btf__find_by_name(kernel, "btf_trace_ma_write") > 0);
	bpf_map__set_autocreate(bpf->maps.probe_functions, settings->probe.rate > 0);
#else
	(void)kernel;
#endif
	bpf->rodata->may_read_user_memory = !settings->reads_can_deadlock;
	bpf->rodata->samples_block_interrupts = settings->in_interrupt;
	bpf_program__set_autoload(bpf->progs.symbol_at, true);
	bpf_program__set_autoload(bpf->progs.symbol_address, true);
	omit_other_sources_maps(bpf->obj, settings->program);
	if (settings->scope != SCOPE_TREE)
		bpf_map__set_max_entries(bpf->maps.tree, 1);
	return 0;
}

/* The kernel verifies an fentry or fexit program against its function, so this precedes loading. */
static int set_traced_function(struct bpf_program *program, const struct program_settings *settings)
{
	int r;

	bpf_program__set_autoattach(program, false);
	if (settings->probe.kind == PROBE_RETURN)
		bpf_program__set_expected_attach_type(program, BPF_TRACE_FEXIT);
	r = bpf_program__set_attach_target(program, 0, settings->traced_function);
	if (r < 0)
		return fail(r, "the kernel's BTF does not describe %s", settings->traced_function);
	return 0;
}

/* The programs say which types they need only once they are open, so `types` starts empty. */
static int open_programs(struct programs *programs, const struct btf *kernel, int types)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", types);
	struct bpf_object_open_opts options = { .sz = sizeof(options) };

	/* Without the kernel's types, libbpf is left to find that out and to say so. */
	if (types >= 0 && (kernel || programs->replays) && access(path, R_OK) == 0)
		options.btf_custom_path = path;

	programs->bpf = brprof_bpf__open_opts(&options);
	if (!programs->bpf)
		return fail_errno("cannot open the BPF programs");
	if (!options.btf_custom_path)
		return 0;
	return kernel_types_write(types, kernel, bpf_object__btf(programs->bpf->obj));
}

DEFINE_CLEANUP(struct programs *, programs_free);

int programs_load(const struct program_settings *settings, const struct table_layout *layout,
		  uint32_t shards, struct programs **result)
{
	CLEANUP(programs_free) struct programs *programs = NEW(struct programs);
	AUTO_CLOSE int types = memfd_create("kernel types", MFD_CLOEXEC);
	CLEANUP(btf__free) struct btf *kernel = NULL;
	int r;

	libbpf_set_print(print_libbpf);
	programs->replays = streq(settings->program, REPLAY_PROGRAM);
	if (!programs->replays)
		kernel = kernel_types_load();

	r = open_programs(programs, kernel, types);
	if (r < 0)
		return r;
	r = set_constants(programs->bpf->rodata, settings, layout);
	if (r < 0)
		return r;
	r = choose_parts(programs, settings, kernel);
	if (r < 0)
		return r;
	r = settings->traced_function ? set_traced_function(programs->entry, settings) : 0;
	if (r < 0)
		return r;

	bpf_map__set_value_size(programs->bpf->maps.tables, layout->size);
	bpf_map__set_max_entries(programs->bpf->maps.source_stats, shards);
	r = brprof_bpf__load(programs->bpf);
	if (r < 0)
		return explain_bpf_failure(r);

	r = brprof_bpf__attach(programs->bpf);
	if (r < 0)
		return fail(r, "cannot attach to the kernel's tracepoints: %s", strerror(-r));

	*result = TAKE(programs);
	return 0;
}

void programs_free(struct programs *programs)
{
	if (programs)
		brprof_bpf__destroy(programs->bpf);
	free(programs);
}

struct bpf_program *programs_entry(const struct programs *programs)
{
	return programs->entry;
}

int programs_program_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(programs->bpf->obj, name));
}

struct bpf_map *programs_map(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->bpf->obj, name);
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_map__fd(programs_map(programs, name));
}

struct program_variables programs_variables(const struct programs *programs)
{
	struct brprof_bpf__bss *bss = programs->bpf->bss;
	struct program_variables variables = {
		.symbol_query = &bss->symbol_query,
		.exclusions = &bss->exclusions,
		.burst_duty = &bss->burst_duty,
		.burst_ends_at = &bss->burst_ends_at,
		.probe_armed = &bss->probe_armed,
	};

#if HAS_UNWINDER
	variables.unwind_requests_full = &bss->unwind_requests_full;
#endif
	return variables;
}

int program_call(int fd, const uint64_t *arguments, size_t count)
{
	struct bpf_test_run_opts run = {
		.sz = sizeof(run),
		.ctx_in = arguments,
		.ctx_size_in = count * sizeof(*arguments),
	};
	int r = bpf_prog_test_run_opts(fd, &run);

	return r < 0 ? r : (int)run.retval;
}
