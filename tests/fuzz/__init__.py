# SPDX-License-Identifier: BSD-2-Clause
"""libFuzzer on each parser."""
