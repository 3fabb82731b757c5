"""Builds the test PMU's kernel module."""

import os
import shutil
from pathlib import Path

from .cache import cached
from .host import SOURCES, run_tool
from .kernel import Kernel

MODULE_SOURCES = SOURCES / "pmu"


def build_module(kernel: Kernel) -> Path:
    sources = [MODULE_SOURCES / "Kbuild", *sorted(MODULE_SOURCES.glob("*.[ch]"))]

    def fill(directory: Path) -> None:
        for source in sources:
            shutil.copy(source, directory)
        # The variables of a make that runs the tests are not meant for the kernel's.
        run_tool("env", "--ignore-environment", f"PATH={os.defpath}",
                 "make", f"-j{os.cpu_count()}", "-C", kernel.headers, f"M={directory}",
                 "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")

    return cached(f"pmu-{kernel.release}", sources, fill) / "test_pmu.ko"
