# SPDX-License-Identifier: BSD-2-Clause
"""gcc's sample profiles that brprof did not write."""

import struct

# -fauto-profile changes the code even with this, so it is the baseline for gcc.
EMPTY_GCC_PROFILE = struct.pack("<7IB6I", 0x67636461, 2, 0, 0xaa000000, 0, 1, 1, 0,
                                0xac000000, 0, 0, 0xae000000, 0, 0)
FIRST_NAME = 24


def with_unpadded_names(data: bytes) -> bytes:
    """create_gcov pads names and counts their lengths in words, which crashes gcc 12."""
    fixed, at = data[:FIRST_NAME], FIRST_NAME
    for _ in range(struct.unpack_from("<I", data, FIRST_NAME - 4)[0]):
        size = 4 * struct.unpack_from("<I", data, at)[0]
        name = data[at + 4:at + 4 + size].rstrip(b"\0") + b"\0"
        fixed += struct.pack("<I", len(name)) + name
        at += 4 + size
    return fixed + data[at:]
