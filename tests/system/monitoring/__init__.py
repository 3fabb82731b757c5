# SPDX-License-Identifier: BSD-2-Clause
"""The files for Prometheus and Grafana."""
