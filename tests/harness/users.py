# SPDX-License-Identifier: BSD-2-Clause
"""Ordinary users, who need no entry in /etc/passwd."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


ALICE = User(64001, 64001)
BOB = User(64002, 64002)


@contextmanager
def acting_as(user: User | None) -> Iterator[None]:
    """Take the user's effective ids for a moment. None changes nothing."""
    if user is None:
        yield
        return
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    os.setgroups(user.groups)
    os.setegid(user.gid)
    os.seteuid(user.uid)
    try:
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)
