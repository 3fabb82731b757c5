# SPDX-License-Identifier: BSD-2-Clause
"""brprof record."""
