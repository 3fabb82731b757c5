/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/unnamed.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/code/binary_files.h"
#include "lib/report/summary.h"
#include "lib/symbols/jit_runtimes.h"

#define SHARE_TO_MENTION 0.05
#define MOST_MENTIONED 3

/* This server passes a request on to those of the large distributions. */
#define PUBLIC_DEBUGINFOD "https://debuginfod.elfutils.org"

enum unnamed_kind {
	UNNAMED_FILE,
	UNNAMED_GENERATED,
	UNNAMED_KERNEL,
	UNNAMED_HIDDEN,
};

struct unnamed {
	struct unnamed_key {
		uint32_t kind;
		uint32_t number; /* a row of the profile's binaries, or of jit_runtimes */
	} key;
	uint64_t samples;
};

/* Whether the path's last part is this name, with or without a version after a dot. */
static bool is_called(const char *path, const char *name)
{
	const char *rest = name ? startswith(base_name(path), name) : NULL;

	return rest && (!*rest || *rest == '.');
}

static bool has_run(const struct profile *profile, const struct process *process, const char *name)
{
	FOR_EACH(const struct mapping_key, mapping, &process->mappings) {
		const struct binary *binary =
			mapping->binary == NO_ROW ? NULL
						  : dict_row(&profile->binaries, mapping->binary);

		if (binary && is_called(binary->path, name))
			return true;
	}
	return is_called(process->labels[LABEL_EXE] ?: "", name);
}

/* The row that ends the list stands for any other runtime. */
static uint32_t runtime_of(const struct profile *profile, const struct process *process)
{
	uint32_t number = 0;

	for (; jit_runtimes[number].name; number++)
		for (size_t i = 0; i < LENGTH(jit_runtimes[number].files); i++)
			if (has_run(profile, process, jit_runtimes[number].files[i]))
				return number;
	return number;
}

/* Gives false if the location has a name, or if nothing that the user can do would give it one. */
static bool find_cause(const struct profile *profile, const struct location *location,
		       uint32_t runtime, struct unnamed_key *key)
{
	const struct binary *binary = location->binary;

	if (location->symbol && *location->symbol->name)
		return false;

	if (location->place->flags & PLACE_HIDDEN)
		*key = (struct unnamed_key){ UNNAMED_HIDDEN };
	else if (binary ? streq(binary->path, JIT_PATH) : location->place->mapping != NO_ROW)
		*key = (struct unnamed_key){ UNNAMED_GENERATED, runtime };
	else if (binary && streq(binary->path, KERNEL_PATH))
		*key = (struct unnamed_key){ UNNAMED_KERNEL };
	else if (binary && *binary->path == '/' && location->place->context == CONTEXT_USER)
		*key = (struct unnamed_key){ UNNAMED_FILE,
					     dict_number(&profile->binaries, binary) };
	else
		return false;
	return true;
}

static uint64_t samples_of(const void *row)
{
	return ((const struct unnamed *)row)->samples;
}

static struct dict find_unnamed(const struct profile *profile)
{
	struct dict found = DICT_OF(struct unnamed);

	FOR_EACH(const struct process, process, &profile->processes) {
		uint32_t runtime = runtime_of(profile, process);
		struct location location = { 0 };

		FOR_EACH(const struct stack, stack, &process->stacks) {
			const struct chain_key *leaf = process_chain(process, stack->key.frames);
			struct unnamed_key key;

			if (!leaf)
				continue;
			profile_relocate(profile, process, leaf->place, &location);
			if (find_cause(profile, &location, runtime, &key))
				((struct unnamed *)dict_put(&found, &key))->samples +=
					stack->samples;
		}
	}
	dict_rank(&found, samples_of);
	return found;
}

/* Since /lib and /bin became links into /usr, a package may list its file under either name. */
static const char *without_usr(const char *path)
{
	return startswith(path, "/usr") ?: path;
}

static bool is_system_file(const char *path)
{
	path = without_usr(path);
	return startswith(path, "/lib") || startswith(path, "/bin/") || startswith(path, "/sbin/");
}

/* The Debian package that has this path here, to free; or NULL. */
static char *package_of(const char *path)
{
	AUTO_FREE char *merged = xasprintf("/usr%s", without_usr(path));
	char *arguments[] = { (char *)"/usr/bin/dpkg-query", (char *)"--search", merged,
			      (char *)without_usr(path), NULL };
	AUTO_FCLOSE FILE *answer = tmpfile();
	posix_spawn_file_actions_t actions;
	char package[128];
	pid_t child;
	int r;

	if (!answer)
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(answer), STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	r = posix_spawn(&child, arguments[0], &actions, NULL, arguments, (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	if (r != 0 || waitpid(child, NULL, 0) < 0 || fseek(answer, 0, SEEK_SET) < 0)
		return NULL;

	/* The line of a diversion begins with a word that no colon follows. */
	if (fscanf(answer, "%127[-+.a-z0-9]", package) != 1 || fgetc(answer) != ':')
		return NULL;
	return xstrdup(package);
}

static char *remedy_for_file(const struct binary *binary)
{
	AUTO_FREE char *package = NULL, *install = NULL;

	if (!is_system_file(binary->path))
		return xstrdup("Give --symbols DIR, where DIR has the unstripped file or its debug "
			       "file; or record a build that is not stripped.");

	package = package_of(binary->path);
	install = package ? xasprintf("Install the debug package of %s (usually %s-dbgsym)",
				      package, package)
			  : xstrdup("Install its debug package (-dbgsym or -debuginfo)");
	if (!*binary->build_id || finder_has_servers())
		return xasprintf("%s and add --lines.", install);
	return xasprintf("%s and add --lines, or set DEBUGINFOD_URLS=" PUBLIC_DEBUGINFOD, install);
}

static char *remedy_for_runtime(const struct jit_runtime *runtime)
{
	if (!runtime->name)
		return xstrdup("Have it write /tmp/perf-PID.map or a jitdump file, as it would for "
			       "perf. brprof record --jit sets that up for the common runtimes.");
	if (runtime->program)
		return xasprintf("Use brprof record --jit -- COMMAND, or start %s with %s",
				 runtime->program, runtime->value);
	return xasprintf("Use brprof record --jit -- COMMAND, or start it with %s=%s",
			 runtime->variable, runtime->value);
}

static void describe(json *object, const struct profile *profile, struct unnamed_key key)
{
	const struct binary *binary;
	char *problem, *remedy;

	switch (key.kind) {
	case UNNAMED_FILE:
		binary = dict_row(&profile->binaries, key.number);
		json_set_text(object, "file", binary->path);
		problem = xasprintf("functions of %s that have no name", base_name(binary->path));
		remedy = remedy_for_file(binary);
		break;
	case UNNAMED_GENERATED:
		problem = xasprintf("code that %s generated",
				    jit_runtimes[key.number].name ?: "a JIT compiler");
		remedy = remedy_for_runtime(&jit_runtimes[key.number]);
		break;
	case UNNAMED_KERNEL:
		problem = xstrdup("a kernel whose symbols could not be read");
		remedy = xstrdup("Record or import on that kernel, as root, with "
				 "kernel.kptr_restrict below 2.");
		break;
	default:
		problem = xstrdup("the kernel, whose functions the daemon hides from you");
		remedy = xstrdup("Ask it as root.");
	}
	json_set(object, "problem", json_take_text(problem));
	json_set(object, "remedy", json_take_text(remedy));
}

json *json_of_unnamed(const struct profile *profile)
{
	AUTO_DICT struct dict found = find_unnamed(profile);
	double total = (double)max(profile_totals(profile).count[COUNT_SAMPLES], 1);
	json *list = json_new_list();

	for (uint32_t i = 0; i < min(found.count, MOST_MENTIONED); i++) {
		const struct unnamed *unnamed = dict_row(&found, i);
		double share = (double)unnamed->samples / total;
		json *object;

		if (share < SHARE_TO_MENTION)
			break;
		object = json_append(list, json_new());
		json_set_real(object, "share", share);
		describe(object, profile, unnamed->key);
	}
	return list;
}

void print_unnamed(FILE *out, json *list)
{
	for (size_t i = 0; i < json_object_array_length(list); i++) {
		json *object = json_object_array_get_idx(list, i);

		fputs(i ? "" : "\n", out);
		print_field(out, i ? "" : "No names", "%.0f%% of the samples are in %s.",
			    100 * json_object_get_double(json_get(object, "share")),
			    json_get_text(object, "problem"));
		print_field(out, "", "%s", json_get_text(object, "remedy"));
	}
}
