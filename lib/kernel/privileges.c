/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/privileges.h"

#include <sys/capability.h>
#include <unistd.h>

#include "lib/base/files.h"

/* Only Debian's and Ubuntu's kernels know this level of kernel.perf_event_paranoid. */
#define PARANOID_ADMIN_ONLY 3

bool has_capability(int capability)
{
	cap_t own = must(cap_get_proc());
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(own, capability, CAP_EFFECTIVE, &value);
	cap_free(own);
	return value == CAP_SET;
}

int check_bpf_privileges(void)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return fail(-EPERM, "no permission to load BPF programs, which needs CAP_BPF and "
			    "CAP_PERFMON; run as root, with sudo");
}

int check_perf_privileges(void)
{
	long paranoid = read_integer(PARANOID_PATH, 0);

	if (paranoid < PARANOID_ADMIN_ONLY || has_capability(CAP_SYS_ADMIN))
		return 0;
	return fail(-EACCES,
		    "cannot open a perf event: kernel.perf_event_paranoid is %ld, which needs "
		    "CAP_SYS_ADMIN; set it to 2",
		    paranoid);
}

int explain_bpf_failure(int error)
{
	AUTO_FREE char *lockdown = read_text("/sys/kernel/security/lockdown");
	int r = check_bpf_privileges();

	if (r < 0)
		return r;
	if (lockdown && strstr(lockdown, "[confidentiality]"))
		return fail(error,
			    "the kernel is locked down for confidentiality, which keeps BPF from "
			    "reading its memory; boot with lockdown=integrity");
	if (error == -EPERM)
		return fail(error, "the kernel refuses BPF to this process; in a container or user "
				   "namespace, run it on the host or privileged");
	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return fail(error,
			    "cannot load the BPF programs: %s is missing; use a kernel built "
			    "with CONFIG_DEBUG_INFO_BTF",
			    KERNEL_BTF_PATH);
	return fail(error,
		    "cannot load the BPF programs: %s; they need Linux 6.1 or later, and "
		    "BRPROF_DEBUG=1 shows the kernel's reason",
		    strerror(-error));
}

int explain_perf_failure(int error, const char *event)
{
	bool refused = error == -EACCES || error == -EPERM;
	int r = refused ? check_perf_privileges() : 0;

	if (r < 0)
		return r;
	if (refused)
		return fail(error,
			    "no permission to open the perf event %s, which needs "
			    "CAP_PERFMON; run as root, with sudo",
			    event);
	return fail(error, "cannot open the perf event %s: %s", event, strerror(-error));
}
