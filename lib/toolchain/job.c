/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/toolchain.h"
#include "lib/toolchain/tools.h"

int job_export(const struct toolchain_job *job, const struct optimizer *optimizer, const char *name)
{
	AUTO_FREE char *path = workspace_path(job->workspace, name);
	AUTO_OUTPUT struct output output = { 0 };
	int r = output_open_in(&output, job->workspace->directory, path);

	if (r < 0)
		return r;
	return optimizer_write(optimizer, &job->request, &output);
}

int job_unstrip(const struct toolchain_job *job, const struct subject *subject, const char *name,
		char **path)
{
	AUTO_FREE char *debug = subject_debug_path(subject), *tool = NULL;
	AUTO_COMMAND struct command command = { 0 };
	int r;

	if (subject->files.code->has_symtab) {
		*path = xstrdup(subject->binary.path);
		return 0;
	}
	if (!debug)
		return fail(-ENODATA,
			    "%s is stripped; give the unstripped binary, or its debug file with "
			    "--symbols",
			    subject->path);
	if (subject->files.debug->has_code) {
		*path = TAKE(debug);
		return 0;
	}

	r = find_tool("eu-unstrip", "elfutils", &tool);
	if (r < 0)
		return r;
	command_add_all(&command,
			(const char *[]){ tool, subject->binary.path, debug, "-o", name, NULL });
	r = workspace_run(job->workspace, &command);
	if (r < 0)
		return r;
	*path = xstrdup(name);
	return 0;
}
