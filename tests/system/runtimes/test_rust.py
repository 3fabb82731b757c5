# SPDX-License-Identifier: BSD-2-Clause
"""Rust, built with the options that cargo passes for the manual's recipe."""

from harness.profile import symbols
from harness.unwind import stacks_of, user_frames

SOURCE = """#[inline(always)]
fn mix(x: u64) -> u64 { (x ^ x >> 29).wrapping_mul(x | 1) % 1_000_003 }
#[inline(never)]
fn churn(n: u64) -> u64 { (0..n).fold(n, |x, i| mix(x + i)) }
fn main() { println!("{}", churn(60_000_000 * std::env::args().count() as u64)); }
"""


def test_release_build_has_whole_stacks_names_and_inlined_calls(tools):
    tools.check("/usr/bin/rustc", "-Copt-level=3", "-Cdebuginfo=1", tools.write("app.rs", SOURCE))
    tools.record("--source", "stacks", "--", "./app")
    stacks = [stack for stack in stacks_of(tools.export("--lines").json)
              if "app::churn" in str(symbols(user_frames(stack))[:1])]
    assert stacks and not any(stack.get("truncated") for stack in stacks)
    assert all("app::main" in symbols(user_frames(stack))[1] for stack in stacks)
    innermost = [user_frames(stack)[0]["lines"][0] for stack in stacks]
    assert any("mix" in line["function"] and line["line"] == 2 for line in innermost)
