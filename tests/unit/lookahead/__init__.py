# SPDX-License-Identifier: BSD-2-Clause
"""The look-ahead interpreter, built for the host."""
