"""Guests that many tests share."""

import time
from collections.abc import Callable

from .guest import Guest
from .machine import Machine


class Pool:
    """Boots each guest when it is first wanted, and again only if it has died."""

    def __init__(self) -> None:
        self.boots: list[str] = []
        self._guests: dict[str, Guest] = {}

    def get(self, name: str, describe: Callable[[], Machine]) -> Guest:
        if name in self._guests and not self._guests[name].alive:
            self._guests.pop(name).close()
        if name not in self._guests:
            machine = describe()
            started = time.monotonic()
            self._guests[name] = guest = Guest(machine)
            release = guest.read("/proc/sys/kernel/osrelease").strip()
            self.boots.append(
                f"{name}: Linux {release}, booted in {time.monotonic() - started:.0f} s")
        return self._guests[name]

    def close(self) -> None:
        while self._guests:
            self._guests.popitem()[1].close()
