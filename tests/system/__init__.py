# SPDX-License-Identifier: BSD-2-Clause
"""Tests that run brprof and brprofd on this machine, as a user would."""
