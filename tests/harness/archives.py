# SPDX-License-Identifier: BSD-2-Clause
"""Makes zip files whose members can be mapped."""

import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

PAGE = 4096
LOCAL_HEADER_SIZE = 30
PADDING_FIELD = 0xD935  # as Android's zipalign has it


def write_zip(path: Path, members: Mapping[str, bytes], prefix: bytes = b"",
              zip64: bool = False) -> dict[str, int]:
    """Stores each member at a page's start, and gives those offsets. The prefix is put in front
    afterwards, as cat would."""
    offsets = {}
    with patch("zipfile.ZIP64_LIMIT", 0 if zip64 else zipfile.ZIP64_LIMIT):
        with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            archive.comment = b"PK\5\6 in a comment is not the end of the archive"
            archive.writestr("packed.txt", "text" * 100, zipfile.ZIP_DEFLATED)
            for name, contents in members.items():
                header_size = LOCAL_HEADER_SIZE + len(name) + 4 + (20 if zip64 else 0)
                padding = -(len(prefix) + file.tell() + header_size) % PAGE
                member = zipfile.ZipInfo(name)
                member.extra = struct.pack("<HH", PADDING_FIELD, padding) + bytes(padding)
                offsets[name] = len(prefix) + file.tell() + header_size + padding
                archive.writestr(member, contents)
    path.write_bytes(prefix + path.read_bytes())
    return offsets
