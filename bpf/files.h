/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells user space which files are sampled, while their processes still have them. */
#pragma once

#include "kernel.h"
#include "sample.h"

/* The sample must be of the current task, and have its frames and entries. */
int files_note_sample(struct sample *sample);

/*
 * A hash of the files that the frames of this CPU's last such sample lie in; 0 in a replay. It
 * tells apart equal stacks in two libraries that took turns at one address.
 */
int files_of_stack(void);
