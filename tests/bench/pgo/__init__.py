# SPDX-License-Identifier: BSD-2-Clause
"""The benchmark of profile-guided optimization."""
