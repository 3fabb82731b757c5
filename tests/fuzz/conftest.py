# SPDX-License-Identifier: BSD-2-Clause
"""These tests build on the fixtures of tests/system, whose README describes them."""

import os
import runpy
import sys
from pathlib import Path

SYSTEM = Path(__file__).parent.parent / "system"
sys.path[:0] = str(SYSTEM), str(SYSTEM.parent / "fleet")
os.environ["no_proxy"] = "*"
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if not name.startswith("__")})
