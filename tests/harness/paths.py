# SPDX-License-Identifier: BSD-2-Clause
"""Where the checkout, the build and the tests' own files are."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BRPROF_BUILD", CHECKOUT / "build"))
PROGRAMS = CHECKOUT / "tests" / "programs"
DATA = CHECKOUT / "tests" / "data"
