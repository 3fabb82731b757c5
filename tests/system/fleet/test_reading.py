# SPDX-License-Identifier: BSD-2-Clause
"""What is read from a fleet is what `brprof merge` makes of the same histories."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from harness.fleet.rig import sums, without_addresses
from harness.paths import PROGRAMS
from harness.planted import build_planted
from harness.recording import PID, Context, Entry, Event, Filter, Recording, Type, running_app
from harness.waiting import wait_for
from harness.workloads import build_id, compile_c

LIBRARY = 0x7f0000000000
LIBRARY_ID = "ab" * 20
HOSTILE = (b"a'; DROP--\\", b"\"`{x}%s\n\t\xff", b"') OR ('1'='1")


def web(host, times, base):
    """The same two programs, of which `app` has its library at `base`."""
    recording = running_app()
    recording.host = host
    recording.map(base, 0x200000000, "/nowhere/libbig.so", build_id=LIBRARY_ID)
    far = base + 0x100000000
    recording.sample([Entry(far + 8, 0x2008, Type.RETURN, predicted=True, cycles=700),
                      Entry(0x2004, far - 8, Type.CALL, mispredicted=True, cycles=3)],
                     [Context.USER, 0x2010, 0x3000, base + 0x40], times=times)
    recording.exec("other", PID + 1)
    recording.sample([Entry(0x5010, 0x5000)], pid=PID + 1, times=10 * times)
    recording.lose(times)
    return recording


def edit(path, statement):
    with closing(sqlite3.connect(path)) as profile, profile:
        profile.execute(statement)


def record(tools, name, *arguments):
    """With branches, which a program that is sampled only in the kernel would lack."""
    wait_for(lambda: tools.record("--source=lookahead", *arguments).totals["branches"], "branches")
    return tools.profile_path.rename(tools.directory / name)


@pytest.fixture(scope="module")
def webs(module_fleet):
    module_fleet.upload(web(b"web1", 1, LIBRARY), "--labels", "env=prod,region=eu")
    module_fleet.upload(web(b"web2", 2, LIBRARY + 0x7000), "--labels", "env=prod,region=us")
    module_fleet.upload(web(b"web3", 4, LIBRARY - 0x9000), "--labels", "env=test")
    module_fleet.merge()
    return module_fleet


def test_processes_of_one_program_are_one_sum_with_every_count(webs):
    fleet, merged = webs.export(), webs.tools.export()
    assert sums(fleet) == sums(merged)
    assert fleet.totals == merged.totals and fleet.totals["lost"] == {"recorder_lost": 7}
    assert len(merged.processes) == 6
    assert [(process["comm"], process["totals"]["samples"], "pid" in process)
            for process in fleet.processes] == [("other", 70, False), ("app", 7, False)]


def test_process_that_renames_itself_is_a_program_under_each_name(fleet):
    recording = running_app()
    recording.sample([Entry(0x2010, 0x2000)], times=3)
    recording.rename("worker")
    recording.sample([Entry(0x2010, 0x2000)], times=2)
    fleet.upload(recording)
    assert [(process["comm"], process["totals"]["branches"])
            for process in fleet.export().processes] == [("app", 3), ("worker", 2)]
    assert fleet.export("--comm", "app", "--pid", PID).totals["samples"] == 3


@pytest.mark.parametrize("options, samples", [
    ("--host web2", 22), ("--host web1,web3", 55), ("--host web1 --host web2", 33),
    ("--label env=prod", 33), ("--label env=prod --label region=us", 22), ("--comm app", 7),
    (f"--pid {PID + 1} --host web3", 40), ("--exe app", 7), ("--exe /nowhere/app", 7),
    ("--build-id ABAB", 7), ("--since 1h --mode history", 77), ("--host web", 0), ("--exe pp", 0),
    ("--until 1h", 0), ("--build-id cd", 0), ("--mode callstack", 0), ("--capture 1", 0),
    ("--unit app", 0), ("--container a", 0),
])
def test_filter(webs, options, samples):
    profile = webs.export(*options.split())
    assert profile.totals["samples"] == samples
    assert (options.split()[0] in profile.log) == (samples == 0)


@pytest.mark.parametrize("command, words", [
    ("report --verbose", b"summed over the machines\nPrograms  2"), ("report", b"(all machines)"),
    ("report --verbose --comm none", b"Programs  0"),
    ("export -f html", b'"of_fleet":true'), ("export -f folded", b"app;[libbig.so];[app];[app] 7"),
    ("export -f html", b"libbig.so"), ("export -f pprof", b"/nowhere/libbig.so"),
])
def test_output_names_programs_and_no_pid(webs, command, words):
    output = webs.tools.brprof(*command.split(), "--fleet", webs.url).output
    output = gzip.decompress(output) if "pprof" in command else output
    assert words in output and b"2147483648" not in output


def test_diff_compares_a_canary_with_its_baseline(webs):
    found = json.loads(webs.tools.brprof(
        "diff", "--json", "--fleet", webs.url, "--comm", "other", "--host", "web1,web2",
        "--before", "label=env=prod", "--after", "host=web3").stdout)
    assert [found[side]["totals"]["samples"] for side in ("before", "after")] == [30, 40]


def test_place_in_a_file_without_program_headers_has_no_address(webs):
    places = [edge[end] for edge in webs.export().all("edges") for end in ("from", "to")]
    assert {(place.get("file"), "address" in place) for place in places} == {
        ("/nowhere/app", False), ("/nowhere/libbig.so", False), (None, True)}


def test_list_ranks_binaries_and_counts_their_hosts(webs):
    listed = json.loads(webs.tools.brprof("fleet", "list", "--json", webs.url).stdout)["binaries"]
    assert listed == [
        {"file": "/nowhere/app", "samples": 7, "branches": 7, "hosts": 3},
        {"file": "/nowhere/libbig.so", "build_id": LIBRARY_ID, "samples": 0, "branches": 7,
         "hosts": 3}]
    table = webs.tools.brprof("fleet", "list", "--fleet", webs.url, "-n", 1, "--host", "web2")
    assert table.stdout.splitlines()[1:] == [f"{2:15}  {2:17}  {1:6}  {'-':16}  /nowhere/app"]


def test_real_recordings_come_back_whole(fleet, tools, recordings):
    for name in "skl-lbr32-kernel-user", "power10-bhrb-regs", "simpleperf-lbr32-attr136":
        fleet.upload(recordings / f"{name}.data")
    fleet.merge()
    from_fleet, merged = fleet.export(), tools.export()
    assert sums(from_fleet) == sums(merged) and from_fleet.totals == merged.totals

    def registers(profile):
        return sorted(json.dumps(without_addresses(item))
                      for process in profile.processes for item in process.get("registers", ()))

    assert registers(from_fleet) == registers(merged) != []


def test_hostile_names_stay_data(fleet, tools):
    recording = Recording()
    recording.host = HOSTILE[0]
    for pid, name in enumerate(HOSTILE, PID):
        recording.exec(name, pid)
        recording.map(0x1000, 0x1000, b"/nowhere/" + name, pid=pid)
        recording.sample([Entry(0x1010, 0x1000)], pid=pid, times=pid - PID + 1)
    fleet.upload(recording, "--labels", b"note=" + HOSTILE[2])
    fleet.merge()
    assert sums(fleet.export()) == sums(tools.export())

    proxy = fleet.proxy()
    fleet.url = fleet.url_at(proxy.url)
    for times, name in enumerate(HOSTILE, 1):
        assert fleet.export("--comm", name, "--exe", name, "--host", HOSTILE[0],
                            "--label", b"note=" + HOSTILE[2]).totals["samples"] == times
    assert fleet.export("--unit", HOSTILE[2], "--container", HOSTILE[0]).totals["samples"] == 0
    assert not any(word in request.statement for request in proxy.requests
                   for word in ("DROP", "'1'", "{x}"))
    assert "\\x0a\\x09\\xff" in tools.brprof("fleet", "list", fleet.url).stdout


def test_units_and_containers_match_as_in_a_file(fleet, tools):
    tools.replay(web(b"web1", 1, LIBRARY))
    edit(tools.profile_path, "UPDATE processes SET unit = comm || '.service', container = pid")
    fleet.simulate(tools.profile_path)
    for options, samples in [("--unit app", 1), ("--unit other.service", 10), ("--unit ap", 0),
                             (f"--container {PID // 10}", 11), (f"--container {PID + 1}", 10)]:
        assert fleet.export(*options.split()).totals["samples"] == samples, options


def test_call_stacks_are_never_added_to_branch_history(fleet):
    stacks = running_app(Event(filter=Filter.USER | Filter.CALL_STACK))
    stacks.sample([Entry(0x1010, 0x1000)], times=5)
    fleet.upload(stacks)
    fleet.upload(web(b"web1", 1, LIBRARY))
    profile = fleet.export()
    assert (profile.totals["samples"], profile.json["samples_of_other_modes"]) == (11, 5)
    assert fleet.export("--mode", "callstack").totals["samples"] == 5


def test_slowed_windows_are_scaled_and_two_times_can_be_compared(fleet, tools):
    tools.replay(web(b"web1", 10, LIBRARY))
    fleet.simulate("--start", "3h", tools.profile_path)
    fleet.simulate("--start", "1h", "--slowdown", 4, tools.profile_path)
    profile = fleet.export()
    assert (profile.totals["samples"], profile.json["scaled"]) == (110 * 5, True)
    assert [window["totals"]["samples"] for window in profile.json["windows"]] == [110, 110]
    listed = json.loads(tools.brprof("fleet", "list", "--json", fleet.url).stdout)["binaries"]
    assert listed[0]["samples"] == 10 * 5

    diff = tools.brprof("diff", "--fleet", fleet.url, "--before", "4h..2h", "--after", "2h..",
                        "--json")
    assert json.loads(diff.stdout)["changes"] == []


def test_optimizers_and_annotate_get_what_the_merged_files_give(fleet, tools, spin):
    """Another layout has the same build id, the depths differ, and each row is there twice."""
    twin = compile_c(PROGRAMS / "spin.c", tools.directory / "twin", "-O1",
                     f"-Wl,--build-id=0x{build_id(spin)}")
    files = [record(tools, f"{program.name}{depth}", "--depth", depth, "--", program, "main=50")
             for program, depth in ((spin, 16), (spin, 64), (twin, 64))]
    fleet.ask("SYSTEM STOP MERGES steps")
    for _ in range(2):
        fleet.simulate("--machines", 3, "--start", "2026-01-31", *files)
    tools.brprof("merge", "-o", tools.profile_path, *files)

    def both(*command):
        return [tools.brprof(*command, *source).output
                for source in (("--fleet", fleet.url), ("-i", tools.profile_path))]

    for binary, kind in (spin, "bolt"), (twin, "bolt"), (spin, "llvm"):
        from_fleet, merged = both("export", "-f", kind, "--binary", binary)
        assert from_fleet == merged != b"", kind
    tools.brprof("optimize", spin, "--fleet", fleet.url, "-o", "from-fleet")
    tools.brprof("optimize", spin, "-i", tools.profile_path, "-o", "merged")
    tools.check("cmp", "from-fleet", "merged")
    from_fleet, merged = both("export", "-f", "folded")
    assert sorted(from_fleet.splitlines()) == sorted(merged.splitlines())
    assert b"in_main;repeat;count " in from_fleet
    assert "sink += i" in tools.brprof("annotate", "count", "--fleet", fleet.url,
                                       "--comm", "spin").stdout

    stranger = compile_c(PROGRAMS / "spin.c", tools.directory / "spin", "-Os")
    assert "differs from what ran" in tools.try_brprof(
        "export", "-f", "bolt", "--binary", stranger, "--fleet", fleet.url).complaint()


def test_processes_whose_periods_the_kernel_chose_keep_their_weights(fleet, tools, spin):
    files = [record(tools, f"{rate}", "-F", rate, "--", spin, "main=50") for rate in (999, 3999)]
    for path in files:
        edit(path, "UPDATE windows SET event = 'cycles', frequency = 49")
    tools.brprof("merge", "-o", tools.profile_path, *files)
    fleet.simulate("--machines", 2, "--start", "3h", *files)
    fleet.simulate("--machines", 66, "--start", "1h", *files)

    def bolt(*source):
        result = tools.brprof("export", "-f", "bolt", "--binary", spin, *source)
        assert "weighed by their rates" in result.stderr
        return {tuple(line.split()[:3]): int(line.split()[3])
                for line in result.stdout.splitlines()}

    merged = bolt("-i", tools.profile_path)
    assert bolt("--fleet", fleet.url, "--until", "2h") == merged
    assert bolt("--fleet", fleet.url, "--since", "2h") == pytest.approx(
        {key: 33 * count for key, count in merged.items()}, abs=33)


def test_a_fleet_gets_the_advice_that_its_machine_would(fleet, tools):
    planted = build_planted(tools.directory)
    path = record(tools, "live", "-F", 3999, "--", planted, "branch=150", "branch_twin=150")
    fleet.simulate("--machines", 1, path)  # copies of a trace would predict each other

    from_fleet, from_file = (
        [each for each in json.loads(tools.brprof("advise", "--json", *source).stdout)["findings"]
         if each["kind"] != "layout"] for source in (("--fleet", fleet.url), (path,)))
    assert [each["function"] for each in from_fleet] == ["branch"]
    assert from_fleet[0]["cost"] == pytest.approx(from_file[0]["cost"], rel=0.25)


def test_weights_stops_and_whole_traces_come_back(fleet, tools):
    """gzip's traces are whole, and those of a shell's loop end at its system calls."""
    script = 'gzip -c "$0" >/dev/null; for i in $(seq 20000); do echo; done >/dev/null'
    path = record(tools, "live", "--trace-every", 1, "--", "sh", "-c", script, tools.brprof_path)
    fleet.simulate(path)
    path.rename(tools.profile_path)
    from_fleet, from_file = fleet.export(), tools.export()
    assert all(edge["weight"] for edge in from_fleet.all("edges"))
    assert sums(from_fleet) == sums(from_file)
    assert int(fleet.ask("SELECT sum(trace_count) FROM processes WHERE comm = 'gzip'")) == 64
    assert int(fleet.ask("SELECT sum(arraySum(stop_counts)) FROM processes")) > 0
