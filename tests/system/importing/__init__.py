# SPDX-License-Identifier: BSD-2-Clause
"""brprof import, and the counting that it shares with live sampling."""
