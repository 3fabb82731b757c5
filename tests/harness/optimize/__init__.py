# SPDX-License-Identifier: BSD-2-Clause
"""Helpers for judging an optimized program."""
