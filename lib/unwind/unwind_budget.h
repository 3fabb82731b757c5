/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells BPF how the kernel judges the time that an NMI takes. */
#pragma once

#include "nmi_budget.h"

/* Call it now and then: both the kernel and its administrator change the allowance. */
void nmi_budget_update(struct nmi_budget *budget);
