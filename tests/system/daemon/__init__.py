# SPDX-License-Identifier: BSD-2-Clause
"""The daemon's life, configuration, socket and metrics."""
