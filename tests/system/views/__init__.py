# SPDX-License-Identifier: BSD-2-Clause
"""Reports, annotation and the HTML page."""
