# SPDX-License-Identifier: BSD-2-Clause
"""
Runs inside gdb, attached to a process that is being profiled. At each of many stops it writes
gdb's own backtrace to $STOPS, and then holds the process in a jump to itself, to be sampled there.
"""

import json
import os
import random
import signal
import threading
import time
from pathlib import Path

import gdb  # type: ignore[import]

COUNT = 25
JUMP_TO_SELF = b"\xeb\xfe"
HOLD_TIME = 20_000_000  # nanoseconds on a CPU
ADVANCE_TIME = 3_000_000


def backtrace() -> list[int]:
    frames, frame = [], gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            frames.append(frame.pc())
        frame = frame.older()
    return frames


def run_for(pid: int, nanoseconds: int) -> None:
    def cpu_time() -> int:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])

    def interrupt(deadline: int) -> None:
        while cpu_time() < deadline:
            time.sleep(0.001)
        os.kill(pid, signal.SIGINT)

    threading.Thread(target=interrupt, args=[cpu_time() + nanoseconds], daemon=True).start()
    gdb.execute("continue", to_string=True)


def stop_and_hold(chance: random.Random) -> list[int]:
    inferior = gdb.selected_inferior()
    run_for(inferior.pid, ADVANCE_TIME)
    # Stepping reaches prologues and PLTs, where an interrupt seldom lands.
    gdb.execute(f"stepi {chance.randint(1, 50)}", to_string=True)

    frames = backtrace()
    original = bytes(inferior.read_memory(frames[0], len(JUMP_TO_SELF)))
    inferior.write_memory(frames[0], JUMP_TO_SELF)
    run_for(inferior.pid, HOLD_TIME)
    inferior.write_memory(frames[0], original)
    return frames


def main() -> None:
    gdb.execute("set backtrace past-main on")
    chance = random.Random(1)
    Path(os.environ["STOPS"]).write_text(json.dumps([stop_and_hold(chance) for _ in range(COUNT)]))


main()
