# SPDX-License-Identifier: BSD-2-Clause
"""The pprof format, as Go's own pprof reads it."""

import gzip
import random
import re
import signal

import pytest

from harness.paths import BUILD, PROGRAMS
from harness.patterns import Patterns
from harness.recording import KERNEL, PID, Context, Entry, Event, Recording, running_app
from harness.workloads import build_id, compile_c
from .go_pprof import Pprof, run_pprof

MAX_SAMPLES, MAX_SIZE = 16000, 2000000


def exported(tools, *options):
    tools.brprof("export", "-f", "pprof", "-i", tools.profile_path, "-o", "out.pb.gz", *options)
    return Pprof(tools, "out.pb.gz")


def as_served(tools):
    packed = tools.check(BUILD / "tests/programs/pack_public", tools.profile_path).output
    return Pprof(tools, tools.write("served.pb.gz", packed)), len(gzip.decompress(packed))


def test_each_stack_has_its_counts(tools):
    recording = running_app(Event("instructions", period=1000))
    recording.map(0x200000, 0x1000, "/nowhere/libone.so", build_id="ab" * 20)
    entries = [Entry(0x1010, 0x1000, mispredicted=True, cycles=7),
               Entry(0x1010, 0x1000, predicted=True, cycles=2)]
    recording.sample(entries, [Context.USER, 0x200010, 0x1234], times=3)
    recording.sample(chain=[Context.USER, 0x1100], times=2)
    tools.replay(recording)

    pprof = exported(tools)
    assert [sample.values for sample in pprof.samples] == [
        {"samples": 3, "events": 3000, "branches": 6, "mispredictions": 3, "cycles": 27},
        {"samples": 2, "events": 2000, "branches": 0, "mispredictions": 0, "cycles": 0}]
    assert pprof.stacks() == {("[libone.so]", "[app]"): 3, ("[app]",): 2}
    assert [pprof.locations[id].address for id in pprof.samples[0].locations] == [0x200010, 0x1233]
    assert pprof.samples[0].labels == {"comm": "app", "thread": "app", "pid": str(PID)}
    assert f"0x200000/0x201000/0x0 /nowhere/libone.so {'ab' * 20}" in pprof.mappings


def test_same_stack_in_two_threads_is_two_samples(tools):
    recording = running_app()
    recording.start_thread(PID + 1, "io")
    recording.sample(times=3)
    recording.sample(times=2, thread=PID + 1)
    tools.replay(recording)
    for pprof in exported(tools), as_served(tools)[0]:
        assert [(sample.labels["comm"], sample.labels["thread"], sample.values["samples"])
                for sample in pprof.samples] == [("app", "app", 3), ("app", "io", 2)]


def test_sample_has_the_name_that_its_process_had_then(tools):
    recording = running_app()
    recording.sample(times=3)
    recording.rename("worker")
    recording.sample(times=2)
    tools.replay(recording)
    for pprof in exported(tools), as_served(tools)[0]:
        assert {sample.labels["comm"]: sample.values["samples"] for sample in pprof.samples} == {
            "app": 3, "worker": 2}


@pytest.mark.parametrize("name", ["skl-lbr32-kernel-user", "snb-lbr16-callchain-3.4",
                                  "zen4-lbrv2-spec", "nobr-callchain-syswide"])
def test_totals_are_those_of_a_real_recording(tools, recordings, name):
    totals = tools.replay(recordings / f"{name}.data").totals
    for pprof in exported(tools), as_served(tools)[0]:
        for measure, total in (("samples", "samples"), ("branches", "branches"),
                               ("mispredictions", "mispredicted"), ("cycles", "cycles")):
            if f"{measure}/count" in pprof.types:
                assert pprof.total(measure) == totals[total]
            else:
                assert not totals.get(total)


def test_a_live_profile_has_time_lines_and_inlined_functions(tools):
    source = PROGRAMS / "choose.c"
    program = compile_c(source, tools.directory / "choose", "-O2")
    totals = tools.record("--source", "lookahead", "--", program, 50, 300).totals

    pprof = exported(tools, "--lines")
    assert pprof.types[:3] == ["samples/count", "cpu/nanoseconds", "branches/count"]
    assert set(pprof.types[3:]) <= {"estimated_mispredictions/count"}
    assert pprof.total("cpu") == pytest.approx(totals["samples"] * 1e9 / 999, rel=0.15)
    assert ["draw", "decide"] in [place.functions for place in pprof.locations.values()]
    assert any(line.startswith(f"{source}:") for place in pprof.locations.values()
               for line in place.lines)

    top = run_pprof(tools, "-top", "-sample_index=samples", "out.pb.gz")
    assert f"Total samples = {totals['samples']} " in top
    assert f"File: choose\nBuild ID: {build_id(program)}" in top
    assert "worked out from the code" in top


def test_lost_stacks_stay_in_the_total(tools, spin):
    recorder = tools.start(tools.brprof_path, "record", "--source", "stacks", "--memory", "1M",
                           "-F", 4999, "-o", tools.profile_path, "--", spin, "wait", "wander=600",
                           "wait")
    recorder.wait_for_output("waiting")
    recorder.signal(signal.SIGSTOP)
    recorder.tell()
    recorder.wait_for_output("waiting", 2)
    recorder.signal(signal.SIGCONT)
    assert recorder.wait(b"\n").status == 0

    totals, pprof = tools.export().totals, exported(tools)
    assert pprof.samples_in("[lost]") == totals["lost"]["stacks_lost"]
    assert pprof.total("samples") == totals["samples"]


def test_hostile_names_stay_valid_text(tools):
    recording = Recording()
    recording.exec(b"\x1b[2J\xff\n")
    recording.map(0x1000, 0x1000, b"/nowhere/\x1b]0;\xc3\x07")
    recording.sample()
    tools.replay(recording)
    for pprof in exported(tools), as_served(tools)[0]:
        assert pprof.samples[0].labels["comm"] == r"\x1b[2J\xff\x0a"
        assert "\x1b" not in pprof.text


def test_an_empty_profile_is_read(tools):
    tools.replay(running_app())
    assert exported(tools).samples == []


def test_a_served_profile_has_no_address_pid_or_directory(tools):
    recording = running_app()
    recording.map(KERNEL, 0x100000, "[kernel.kallsyms]_text", pid=-1)
    recording.map(0x7f1234560000, 0x1000, "/nowhere/code-0x7f1234560000-7f1234561000")
    recording.sample(chain=[Context.KERNEL, KERNEL + 0x4321, Context.USER, 0x7f1234567890,
                            0x7f1234560010, 0x5678])
    tools.replay(recording)

    pprof, _ = as_served(tools)
    assert pprof.stacks() == {
        ("[kernel]", "[unknown]", "[code-0x____________-____________]", "[app]"): 1}
    assert set(re.findall(r"0x[\da-f]+", pprof.text)) == {"0x0"}
    assert "nowhere" not in pprof.text
    assert pprof.samples[0].labels == {"comm": "app", "thread": "app"}


@pytest.mark.parametrize("count, functions, padding, marker", [
    (18000, 100, 0, "[other callers]"), (1000, 600, 3000, "[other]")], ids=["many", "large"])
def test_a_served_profile_is_folded_to_pyroscopes_limits(tools, count, functions, padding, marker):
    chance = random.Random(1)
    libraries = [0x200000 + 0x1000 * number for number in range(functions)]
    recording = running_app()
    for start in libraries:
        recording.map(start, 0x1000, f"/nowhere/lib{start:x}" + "x" * padding)
    recording.sample(chain=[Context.USER, 0x200001, 0x1100], times=50)
    for _ in range(count):
        chain = [start + 1 for start in chance.choices(libraries, k=3)]
        recording.sample([Entry(0x1010, 0x1000)], [Context.USER, *chain])
    tools.brprof("import", "--callers", 0, "-o", tools.profile_path, tools.write("in", recording))

    pprof, size = as_served(tools)
    assert count / 10 < len(pprof.samples) <= MAX_SAMPLES and size <= MAX_SIZE
    assert (pprof.total("samples"), pprof.total("branches")) == (count + 50, count)
    assert pprof.stacks()[f"[lib200000{'x' * padding}]", "[app]"] == 50
    assert pprof.samples_in(marker) > 0


def test_estimated_mispredictions_are_a_type_of_their_own_at_their_branches(tools):
    Patterns(tools).record(150, "coin", "period_4")
    for pprof in exported(tools), as_served(tools)[0]:
        def sum_in(function, measure):
            return sum(sample.values[measure] for sample in pprof.samples
                       if pprof.locations[sample.locations[0]].functions == [function])

        assert "mispredictions/count" not in pprof.types
        assert pprof.total("samples") == tools.export().totals["samples"]
        assert 0 < pprof.total("estimated_mispredictions") < pprof.total("branches") / 3
        assert sum_in("coin", "estimated_mispredictions") > max(
            20 * sum_in("period_4", "estimated_mispredictions"), 100)


def test_rarely_traced_samples_keep_their_share_of_branches_beside_others(tools, spin):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)] * 32, times=100)
    tools.brprof("import", "-o", "counted", tools.write("in", recording))
    tools.brprof("record", "--source", "lookahead", "--user", "--trace-every", 32, "-F", 4999,
                 "-o", "weighed", "--", spin, "main=100")
    tools.brprof("merge", "-o", tools.profile_path, "counted", "weighed")

    pprof = exported(tools)
    assert pprof.total("branches") == pytest.approx(32 * pprof.total("samples"), rel=0.02)


def test_a_folded_profile_keeps_its_estimates_at_their_branches(tools):
    chance, recording = random.Random(1), running_app()
    libraries = [0x200000 + 0x1000 * number for number in range(600)]
    for start in libraries:
        recording.map(start, 0x1000, f"/nowhere/lib{start:x}" + "x" * 3000)
    for _ in range(1000):
        recording.sample(chain=[Context.USER, *(at + 1 for at in chance.choices(libraries, k=3))])
    tools.brprof("import", "-o", "large", tools.write("in", recording))
    Patterns(tools).record(150, "coin").rename(tools.directory / "traced")
    tools.brprof("merge", "-o", tools.profile_path, "large", "traced")

    pprof, _ = as_served(tools)
    assert pprof.samples_in("[other]") > 0
    assert sum(sample.values["estimated_mispredictions"] for sample in pprof.samples
               if pprof.locations[sample.locations[0]].functions == ["coin"]) > (
        0.9 * pprof.total("estimated_mispredictions"))
