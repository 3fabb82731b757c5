# SPDX-License-Identifier: BSD-2-Clause
"""Real programs to profile, and a sampler that checks each trace."""
