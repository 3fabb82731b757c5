/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells user space which files are sampled, while their processes still have them. */
#pragma once

#include "bpf/common/kernel.h"
#include "sample.h"

/*
 * Reports a sample's files, and sets its `mappings`. The sample must be the current task's, with
 * its frames and entries.
 */
int files_note_sample(struct sample *sample);
