/* SPDX-License-Identifier: BSD-2-Clause */
/* Random registers and memory for an instruction, such that it touches only one page of data. */
#pragma once

#include "assembler.h"
#include "cpu.h"
#include "native.h"

#define SCENE_WORDS (PAGE_BYTES / sizeof(__u64))

struct scene {
	struct code *code; /* executable */
	__u64 *data;       /* SCENE_WORDS of them */
	__u64 operand;     /* the address of the explicit memory operand, if there is one */
	struct cpu cpu;
};

/* The pages last as long as the process. */
void scene_map(struct scene *scene);

/* Puts the instruction in scene->code. Gives false if it could not be kept to the data page. */
bool scene_set(struct scene *scene, const struct code *code, const struct reference *reference);

/* Gives the interpreter the scene. If `hides`, some of it is unknown there, and has wrong values.
 */
void scene_load(const struct scene *scene, struct machine *machine, bool hides);
