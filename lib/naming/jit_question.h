/* SPDX-License-Identifier: BSD-2-Clause */
/* What the worker program is asked about a JIT compiler's file, and what it answers. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/symbols/jit_code.h"

struct jit_question {
	bool is_dump;
	uint64_t stamp;          /* changes when the file does; the answer repeats it */
	uint64_t believe_before; /* samples from before this time wait for no writer's buffer */
	struct jit_search search;
};

enum jit_verdict {
	JIT_UNLISTED,
	JIT_DISPUTED,
	JIT_UNSURE, /* the function is the last that is listed, but the file is incomplete */
	JIT_SURE,
};

/* The name lies in the answer's bytes. */
struct jit_finding {
	uint64_t address;
	uint32_t group;
	enum jit_verdict verdict;
	struct function function;
};

struct jit_answer {
	uint64_t stamp;
	uint64_t settled;
	struct jit_finding *findings; /* in order of group, and then of address; to free */
	size_t count;
};

void put_jit_question(struct buffer *into, const struct jit_question *question);

/* In the worker program: reads the file, and closes it. */
void jit_question_answer(struct cursor question, int fd, struct buffer *answer);

/* Decodes an answer, trusting none of it. Returns false if it is malformed or has too much. */
bool take_jit_answer(struct cursor *report, size_t most_findings, struct jit_answer *answer);
