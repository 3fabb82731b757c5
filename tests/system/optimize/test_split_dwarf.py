# SPDX-License-Identifier: BSD-2-Clause
"""`brprof optimize` on split DWARF, for which BOLT writes files at paths that the binary names."""

import shutil

from .builds import SOURCES
from .service import serve


def test_nothing_but_the_output_is_written(tools):
    shutil.copy(SOURCES / "server.c", tools.directory)
    for version in 4, 5:
        tools.check("gcc", "-O2", "-gsplit-dwarf", f"-gdwarf-{version}", "-c", "server.c",
                    "-o", f"unit{version}.o")
        tools.check("gcc", f"unit{version}.o", "-Wl,--build-id,--emit-relocs",
                    "-o", f"server{version}")
        tools.write(f"unit{version}.dwo.dwo", "an earlier run's")
    serve(tools, "./server5", "server.brprof")

    for version in 4, 5:
        result = tools.brprof("optimize", f"server{version}", "--ran", "server5", "-o", "fast",
                              "-i", "server.brprof")
        assert (tools.directory / f"unit{version}.dwo.dwo").read_bytes() == b"an earlier run's"
        assert "no debug information" in result.stderr and "-gsplit-dwarf" in result.stderr
        assert ".debug_info" not in tools.check("readelf", "-SW", "fast").stdout
