# SPDX-License-Identifier: BSD-2-Clause
"""What all commands share: usage, times and outputs."""
