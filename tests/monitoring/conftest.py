# SPDX-License-Identifier: BSD-2-Clause
"""These tests use the fixtures of tests/system, whose README describes them."""

import runpy
import sys
from pathlib import Path

SYSTEM = Path(__file__).parents[1] / "system"
sys.path.insert(0, str(SYSTEM))
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if not name.startswith("__")})
