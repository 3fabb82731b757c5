# SPDX-License-Identifier: BSD-2-Clause
"""The ClickHouse server that gives the fleet's seeds is reached without a proxy."""

import os

os.environ["no_proxy"] = "*"
