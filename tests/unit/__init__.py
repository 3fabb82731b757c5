# SPDX-License-Identifier: BSD-2-Clause
"""cmocka tests of single modules."""
