# SPDX-License-Identifier: BSD-2-Clause
"""Function names and source lines."""
