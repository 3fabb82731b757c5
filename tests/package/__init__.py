# SPDX-License-Identifier: BSD-2-Clause
"""Building, installing and packaging."""
