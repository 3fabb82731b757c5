# SPDX-License-Identifier: BSD-2-Clause
"""What the tests and benchmarks share. None of it uses the product's code."""
