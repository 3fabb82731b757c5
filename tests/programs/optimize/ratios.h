/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

void turn(void);
