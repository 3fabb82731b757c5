# SPDX-License-Identifier: BSD-2-Clause
"""A daemon that samples a whole guest."""

import json
import time
from typing import Any

from harness.guests.guest import Guest
from harness.paths import BUILD

BRPROF = BUILD / "brprof"
START_TIMEOUT = 180


class Served:
    def __init__(self, guest: Guest, *options: str, environment: tuple[str, ...] = ()) -> None:
        self._guest = guest
        state = guest.check("mktemp -d").strip()
        self.process = guest.start(["env", *environment, BUILD / "brprofd", "--config", "/dev/null",
                                    "--listen", "off", "--state-dir", state,
                                    "--overhead-budget", "off", *options])
        self.process.wait_for_output("brprofd: ready", START_TIMEOUT)

    def ask(self, *arguments: str) -> Any:
        return json.loads(self._guest.check([BRPROF, *arguments], START_TIMEOUT))

    def status(self) -> Any:
        return self.ask("status", "--json")

    def profile(self, *filters: str) -> Any:
        return self.ask("export", "--format", "json", *filters)

    def profile_with(self, samples: int) -> Any:
        """An emulator can take longer to read names than a query waits for them."""
        deadline = time.monotonic() + START_TIMEOUT
        while (profile := self.profile())["totals"]["samples"] < samples:
            assert time.monotonic() < deadline, profile["totals"]
        return profile

    def stop(self) -> None:
        result = self.process.stop(START_TIMEOUT)
        assert result.status == 0, result.stderr
