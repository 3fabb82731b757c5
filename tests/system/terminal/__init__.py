# SPDX-License-Identifier: BSD-2-Clause
"""brprof top, and progress on a terminal."""
