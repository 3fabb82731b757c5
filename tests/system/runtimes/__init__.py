# SPDX-License-Identifier: BSD-2-Clause
"""Names and stacks of Go, Java, Node.js, Python and other runtimes."""
