# SPDX-License-Identifier: BSD-2-Clause
"""The daemon under faults, floods and limits."""
