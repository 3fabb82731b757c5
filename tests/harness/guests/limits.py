# SPDX-License-Identifier: BSD-2-Clause
"""The kernel's limits on sampling."""

from .guest import Guest

MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
MAX_PERCENT = "/proc/sys/kernel/perf_cpu_time_max_percent"


class Limits:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self.usual_rate = self.rate()

    def rate(self) -> int:
        return int(self._guest.read(MAX_RATE))

    def set(self, rate: int, percent: int = 0) -> None:
        """The kernel takes a new rate only while it may adjust the rate itself."""
        self._guest.write(MAX_PERCENT, "99")
        self._guest.write(MAX_RATE, str(rate))
        self._guest.write(MAX_PERCENT, str(percent))

    def close(self) -> None:
        self.set(self.usual_rate)
