# SPDX-License-Identifier: BSD-2-Clause
"""Look-ahead's profiles against exact counts."""
