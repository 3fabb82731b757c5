# SPDX-License-Identifier: BSD-2-Clause
"""Findings and their costs."""
