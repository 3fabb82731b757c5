# SPDX-License-Identifier: BSD-2-Clause
"""ClickHouse servers, a proxy that makes them fail, and daemons that upload."""
