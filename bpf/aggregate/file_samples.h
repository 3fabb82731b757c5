/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells user space which files are sampled, while their processes still have them. */
#pragma once

#include "bpf/common/kernel.h"
#include "sample.h"

/* Reports a sample's files. The sample must be the current task's, with its frames and entries. */
int files_note_sample(struct sample *sample);

/*
 * Returns a hash of the files that the frames of this CPU's last live sample lie in; 0 in a replay.
 * It tells apart equal stacks in two libraries that took turns at one address.
 */
int files_of_stack(void);
