/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells BPF how the kernel judges the time that an NMI takes. */
#pragma once

#include "nmi_budget.h"

/* Call this regularly: both the kernel and its administrator change the time that is allowed. */
void nmi_budget_update(struct nmi_budget *budget);
