# SPDX-License-Identifier: BSD-2-Clause
"""Profile files: merging, replacing, damage and released formats."""
