# SPDX-License-Identifier: BSD-2-Clause
"""The device guard needs no hook, and reads nothing on a kernel where a read can deadlock.

tests/vm/test_guard.py has the tests with a device.
"""

import re
from pathlib import Path

import pytest

from harness.unwind import CUT, SCENES, lost, paths_to

DEBIAN = "#1 SMP PREEMPT_DYNAMIC Debian {}-1 (2023-05-08)"
WARNING = "this kernel can deadlock"


def test_the_daemon_hooks_no_system_call(daemon, tools, cgroup):
    """The one tracepoint is for unwind tables, and is reached only as mappings change."""
    daemon.start("--cgroup", cgroup.path, "--source", "lookahead")
    descriptors = tools.run("grep", "-rhs", "", f"/proc/{daemon.process.pid}/fdinfo").stdout

    assert set(re.findall(r"link_type:\t(\w+)", descriptors)) <= {"raw_tracepoint", "perf"}
    assert re.findall(r"tp_name:\t(\w+)", descriptors) == ["ma_write"]


def record_as_if_on(tools, subject, source, release, version="#1 SMP", backported=False):
    """This kernel has the fix. To hide it, the function that the fix calls is put elsewhere."""
    symbols = Path("/proc/kallsyms").read_text()
    if not backported:
        symbols = re.sub(r"^\w+(?= . nmi_uaccess_okay$)", symbols.split()[0][:-1] + "1", symbols,
                         flags=re.MULTILINE)
    fakes = {"/proc/sys/kernel/osrelease": release + "\n",
             "/proc/sys/kernel/version": version + "\n", "/proc/kallsyms": symbols}
    mounts = "".join(f"mount --bind {tools.write(Path(path).name, text)} {path} && "
                     for path, text in fakes.items())
    return tools.run("unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh",
                     tools.brprof_path, "record", "-o", tools.profile_path, "--source", source,
                     "--", subject, "twenty", 100)


@pytest.mark.parametrize("release, version", [
    ("6.1.35", "#1 SMP"),
    ("6.1.0-9-amd64", DEBIAN.format("6.1.27")),
    ("6.2.0-39-generic", "#40-Ubuntu SMP"),
    ("6.3.9", "#1 SMP"),
])
def test_no_stack_is_read_on_a_kernel_that_can_deadlock(tools, subject, release, version):
    result = record_as_if_on(tools, subject, "stacks", release, version)
    assert result.status == 0 and WARNING in result.stderr

    document = tools.export().json
    found = paths_to(document, subject)
    assert set(found) == {f"spin {CUT}"}
    assert lost(document, "stacks_cut_unreadable") >= found.total()


def test_look_ahead_is_refused_on_a_kernel_that_can_deadlock(tools, subject):
    result = record_as_if_on(tools, subject, "lookahead", "6.1.35")
    assert result.status == 1 and WARNING in result.stderr


@pytest.mark.parametrize("release, version, backported", [
    ("6.1.36", "#1 SMP", False),
    ("6.1.0-10-amd64", DEBIAN.format("6.1.38"), False),
    ("6.10.0", "#1 SMP", False),
    ("5.14.0-503.el9.x86_64", "#1 SMP", True),
])
def test_the_fix_is_known_by_the_version_or_by_the_code(tools, subject, release, version,
                                                        backported):
    result = record_as_if_on(tools, subject, "lookahead", release, version, backported)
    assert result.status == 0 and WARNING not in result.stderr
    assert set(paths_to(tools.export().json, subject)) == {SCENES["twenty"]}
