/* SPDX-License-Identifier: BSD-2-Clause */
/* The x86 decoder, built for this machine. */
#include "bpf/lookahead/x86/decode.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct instruction first = { 0 }, second = { 0 };
	struct code code = { 0 };

	memcpy(code.bytes, data, min(size, sizeof(code.bytes)));
	lookahead_decode(&code, &first);
	if (first.operation == OP_UNSUPPORTED)
		return 0;
	require(first.length >= 1 && first.length <= INSTRUCTION_MAX_LENGTH);

	/* What follows an instruction is no part of it. */
	for (size_t i = first.length; i < sizeof(code.bytes); i++)
		code.bytes[i] ^= 0xff;
	lookahead_decode(&code, &second);
	require(first.operation == second.operation && first.length == second.length &&
		first.immediate == second.immediate && first.displacement == second.displacement);
	return 0;
}
