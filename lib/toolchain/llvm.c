/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs llvm-profgen, which turns counts by address into the counts by line that LLVM reads. */
#include "lib/toolchain/toolchain.h"
#include "lib/toolchain/tools.h"

#define RAW "profile.raw"
#define FINISHED "profile.prof"

/* "SPROF42" and the number of the extensible binary form, as a LEB128 number. */
#define PROFILE_MAGIC 0x5350524f46343204

bool is_llvm_profile(int fd)
{
	uint8_t start[16] = { 0 };
	struct cursor cursor = cursor_over(start, sizeof(start));

	return pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       take_number(&cursor) == PROFILE_MAGIC;
}

int llvm_make_profile(const struct toolchain_job *job, struct compiler compiler)
{
	const struct subject *subject = job->request.subject;
	AUTO_FREE char *tool = NULL, *binary = NULL, *debug = subject_debug_path(subject);
	AUTO_COMMAND struct command command = { 0 };
	int r;

	/* The tool of clang's own version encodes probes and discriminators as clang does. */
	r = find_llvm_tool("llvm-profgen", compiler.kind == COMPILER_CLANG ? compiler.version : 0,
			   "llvm-19", &tool);
	if (r < 0)
		return r;
	r = job_export(job, &llvm_optimizer, RAW);
	if (r < 0)
		return r;
	r = job_unstrip(job, subject, "unstripped", &binary);
	if (r < 0)
		return r;

	command_add(&command, "%s", tool);
	command_add(&command, "--binary=%s", binary);
	if (debug && subject->files.code->has_symtab)
		command_add(&command, "--debug-binary=%s", debug);
	command_add_all(&command, (const char *[]){ "--unsymbolized-profile=" RAW, "--use-offset=0",
						    "--output=" FINISHED, NULL });
	r = workspace_run(job->workspace, &command);
	if (r < 0)
		return r;
	return workspace_deliver(job->workspace, FINISHED, job->output);
}
