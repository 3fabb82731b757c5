# SPDX-License-Identifier: BSD-2-Clause
"""The stack unwinder."""
