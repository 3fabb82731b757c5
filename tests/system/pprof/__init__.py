# SPDX-License-Identifier: BSD-2-Clause
"""The pprof format and its HTTP route."""
