# SPDX-License-Identifier: BSD-2-Clause
"""Benchmarks. They print figures, and `make check-all` runs none of them."""
