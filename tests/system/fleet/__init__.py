# SPDX-License-Identifier: BSD-2-Clause
"""Uploading to ClickHouse, and reading back."""
