/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/branch_types.h"

#include "lib/code/disassembler.h"

struct decoded_function {
	uint64_t key; /* its address */
	struct instructions instructions;
};

struct decoded_branch {
	uint64_t key;
	enum branch_type type;
};

struct branch_types {
	const struct subject *subject;
	struct disassembler *disassembler;
	struct dict functions;
	struct dict branches;
};

struct branch_types *branch_types_new(const struct subject *subject)
{
	struct branch_types *types = NEW(struct branch_types);

	*types = (struct branch_types){ subject, disassembler_new(subject->files.code, false),
					DICT_OF(struct decoded_function),
					DICT_OF(struct decoded_branch) };
	return types;
}

void branch_types_free(struct branch_types *types)
{
	if (!types)
		return;

	FOR_EACH(struct decoded_function, function, &types->functions)
		instructions_clear(&function->instructions);
	dict_clear(&types->functions);
	dict_clear(&types->branches);
	disassembler_free(types->disassembler);
	free(types);
}

enum branch_type branch_type_at(struct branch_types *types, uint64_t address)
{
	struct decoded_branch *branch = dict_get(&types->branches, &address);
	uint64_t offset;

	if (branch)
		return branch->type;

	branch = dict_put(&types->branches, &address);
	if (!types->disassembler || !binary_offset_of(&types->subject->binary, address, &offset) ||
	    !disassemble_type(types->disassembler, offset, &branch->type))
		branch->type = BRANCH_UNKNOWN;
	return branch->type;
}

/* Disassembles the whole function, as variable-length code cannot be read backwards. */
bool follows_a_call(struct branch_types *types, uint64_t address)
{
	struct function function = subject_function_at(types->subject, address);
	struct segment span = { .address = function.address, .size = function.size };
	struct decoded_function *decoded;
	const struct instruction *before;
	uint64_t offset;
	size_t next;

	if (!types->disassembler || !function.size || address == function.address ||
	    !binary_offset_of(&types->subject->binary, function.address, &span.offset))
		return false;

	decoded = dict_put(&types->functions, &function.address);
	if (!decoded->instructions.count)
		decoded->instructions =
			disassemble(types->disassembler, &span, &(struct offsets){ 0 });

	offset = span.offset + (address - function.address);
	next = instructions_from(&decoded->instructions, offset);
	before = next ? &decoded->instructions.items[next - 1] : NULL;
	return before && is_call(before->type) && before->offset + before->size == offset;
}
