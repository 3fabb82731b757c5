# SPDX-License-Identifier: BSD-2-Clause
"""Profiles for BOLT, LLVM and GCC."""
