# SPDX-License-Identifier: BSD-2-Clause
"""What the system tests share. None of it uses the product's code."""
