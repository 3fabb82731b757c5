# SPDX-License-Identifier: BSD-2-Clause
"""`doctor --verify` and the trial of `auto` believe a PMU that tells the truth, and no other."""

import re
from dataclasses import replace

import pytest

from harness.guests.cross import cross_build
from harness.guests.host import run_tool
from harness.guests.script import Branch, BranchType
from .known_program import KnownProgram
from .scripted import KERNEL
from .served import BRPROF, START_TIMEOUT

NAME = "brprof-verify"  # of the process that --verify samples, and of our copy, for its trial
SAMPLES = 120
ELSEWHERE = 0x20000000
CHECKS = ("stacks", "edges", "ranges", "callers", "mispredictions")


@pytest.fixture
def program():
    return KnownProgram(seed=1)


@pytest.fixture
def brprof(guest):
    """A command line for a stripped copy, as a package has it, at an address that is known."""
    run_tool("strip", "-o", guest.shared / "stripped", BRPROF)
    guest.write(f"/tmp/{NAME}", (guest.shared / "stripped").read_bytes(), 0o755)
    return ["setarch", "-R", f"/tmp/{NAME}"]


class Findings:
    """The output for one source. Each check has its verdict, and the text in brackets."""

    def __init__(self, guest, brprof, source):
        result = guest.run([*brprof, "doctor", "--verify", "--source", source], START_TIMEOUT)
        self.text = result.stdout
        print(self.text, result.stderr)
        self.status = result.status
        lines = re.findall(r"^ +([a-z, ]+): (right|WRONG|UNDECIDED|not checked) \((.*)\)$",
                           self.text, re.M)
        self.verdicts = {name: verdict for names, verdict, _ in lines for name in names.split(", ")}
        self.about = {name: text for names, _, text in lines for name in names.split(", ")}

    def those(self, verdict):
        assert self.verdicts.keys() == set(CHECKS)
        return {name for name in CHECKS if self.verdicts[name] == verdict}


def with_branches(change):
    return lambda sample: replace(sample, branches=change(list(sample.branches)))


def with_each_branch(change):
    return with_branches(lambda branches: [change(branch) for branch in branches])


def interrupted(branches):
    """An interrupt comes and goes at the first instruction after the eleventh newest branch."""
    place = branches[10].target
    return [*branches[:10], Branch(KERNEL + 0x40, place, type=BranchType.ERET),
            Branch(place, KERNEL, type=BranchType.IRQ), *branches[10:30]]


def realistic(program):
    """Each of these happens more often than in the real recordings."""
    quirks = [with_branches(lambda branches: [branches[0], *branches[:31]]),  # as Skylake does
              with_branches(interrupted),
              with_branches(lambda branches: [*branches[:24], *[Branch(0, 0)] * 8])]
    return [*(quirk(program.sample()) for quirk in quirks for _ in range(SAMPLES // 4)),
            *(program.skidded_sample() for _ in range(SAMPLES * 2 // 5))]


@pytest.mark.any_kernel("6.12")
def test_true_records_pass_with_skid_interrupts_and_repeats(guest, pmu, program, brprof):
    pmu.act_as("intel-lbr")
    pmu.play(realistic(program), comm=NAME)
    findings = Findings(guest, brprof, "auto")

    assert re.search(r"^hardware +right", findings.text, re.M)
    assert (findings.status, findings.those("right")) == (0, set(CHECKS))
    assert int(re.match(r"(\d+)", findings.about["mispredictions"])[1]) == pytest.approx(50, abs=10)
    assert "the overhead budget assumes 5.20 us for a context switch" in findings.text


false_edge = with_branches(lambda branches: [
    *branches[:31], replace(branches[31], source=branches[31].source + 1)])
missing_entry = with_branches(lambda branches: branches[:15] + branches[16:])
reversed_order = with_branches(lambda branches: branches[::-1])
inverted_flags = with_each_branch(lambda branch: replace(
    branch, mispredicted=branch.predicted, predicted=branch.mispredicted))
all_predicted = with_each_branch(lambda branch: replace(branch, mispredicted=False, predicted=True))
no_returns = with_each_branch(lambda branch: replace(branch, type=BranchType.UNCOND)
                              if branch.type == BranchType.RET else branch)
only_kernel = with_branches(lambda branches: [Branch(KERNEL + 0x40, KERNEL)] * len(branches))


def false_outer_frame(sample):
    frames = sample.user_frames
    return replace(sample, user_frames=[*frames[:-1], ELSEWHERE] if frames[1:] else frames)


@pytest.mark.any_kernel("6.12")
@pytest.mark.parametrize("faults, expected", [
    ([false_edge, reversed_order, inverted_flags],
     {"edges": "the program does not take these", "ranges": "reversed order",
      "mispredictions": "at most 100.0%"}),
    ([missing_entry, all_predicted, false_outer_frame],
     {"ranges": "entries are missing", "mispredictions": "0.0% for the random branch",
      "stacks": "not the program's calls"}),
], ids=["false and reversed", "missing and miscalled"])
def test_wrong_records_fail_by_name(guest, pmu, program, brprof, faults, expected):
    """Faults that different checks find share a run, which takes seconds to load."""
    script = [program.sample() for _ in range(SAMPLES)]
    for fault in faults:
        script = list(map(fault, script))
    pmu.act_as("intel-lbr")
    pmu.play(script, comm=NAME)
    findings = Findings(guest, brprof, "hardware")

    assert findings.status == 1
    # Callers that disagree with their stack are marked as approximate, and then promise nothing.
    assert findings.those("WRONG") - {"callers"} == expected.keys()
    for name, words in expected.items():
        assert findings.verdicts[name] == "WRONG" and words in findings.about[name]


@pytest.mark.any_kernel("6.12")
def test_doctor_names_what_the_trial_found_wrong(guest, pmu, program, brprof):
    truth = [program.sample() for _ in range(SAMPLES)]
    pmu.act_as("intel-lbr")
    for fault, words in [(false_edge, "branches that the program does not take"),
                         (missing_entry, "missing entries"), (reversed_order, "reversed order"),
                         (no_returns, "wrong branch types"),
                         (inverted_flags, "wrong misprediction flags"),
                         (only_kernel, "only the kernel's branches")]:
        pmu.play(list(map(fault, truth)), comm=NAME)
        doctor = guest.start([*brprof, "doctor"])
        doctor.wait_for_output("\nhardware ", START_TIMEOUT)
        doctor.kill()
        assert re.search(f"^hardware +no: its branches are wrong.*{words}", doctor.stdout, re.M)


@pytest.mark.any_kernel("6.12")
def test_auto_passes_over_wrong_records_and_says_why(guest, pmu, program, brprof):
    pmu.act_as("intel-lbr")
    pmu.play([reversed_order(program.sample()) for _ in range(SAMPLES)], comm=NAME)
    # With --kernel, the next source is `stacks`, which loads much sooner than look-ahead.
    log = guest.run([*brprof, "record", "--kernel", "-F", 20, "-o", "/tmp/passed-over", "--",
                     "true"], START_TIMEOUT).stderr

    assert "sampling with the source stacks" in log
    assert re.search("not hardware: its branches are wrong.*reversed order", log)


@pytest.mark.any_kernel("6.12")
def test_too_few_samples_are_no_pass(guest, pmu, program, brprof):
    pmu.act_as("intel-lbr")
    pmu.play([program.sample()], comm=NAME, limit=90)
    findings = Findings(guest, brprof, "hardware")

    assert (findings.status, findings.those("UNDECIDED")) == (1, set(CHECKS))


@pytest.mark.any_kernel("6.1")
def test_true_call_stacks_pass(guest, pmu, program, brprof):
    pmu.act_as("intel-lbr")
    pmu.play([program.call_stack_sample() for _ in range(SAMPLES)], comm=NAME)
    findings = Findings(guest, brprof, "callstack")

    assert (findings.status, findings.those("right")) == (0, {"stacks", "edges", "callers"})


def test_emulated_power10_passes_but_for_what_it_cannot_show(power_guest, power_sysroot):
    findings = Findings(power_guest, [cross_build(power_sysroot) / "brprof"], "hardware")

    assert (findings.status, findings.those("right")) == (0, {"stacks", "edges", "ranges"})
    assert "emulated" in findings.about["mispredictions"]
