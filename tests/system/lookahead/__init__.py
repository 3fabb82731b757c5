# SPDX-License-Identifier: BSD-2-Clause
"""The look-ahead interpreter in the kernel."""
