/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF skeleton that bpftool generates, with the types that it expects to be defined. */
#pragma once

#include "live.h"
#include "nmi_budget.h"
#include "table.h"

#include <brprof.skel.h>
