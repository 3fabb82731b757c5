# SPDX-License-Identifier: BSD-2-Clause
"""Tests in QEMU guests."""
