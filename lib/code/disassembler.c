/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/disassembler.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/code/machines.h"

struct libcapstone libcapstone = LAZY_UNLOADED(libcapstone, CAPSTONE_FUNCTIONS);

static const struct machine *const machines[] = { &x86_machine, &arm64_machine, &power_machine };

struct disassembler {
	const struct machine *machine;
	const struct elf_file *file;
	bool swapped;
	csh handle;
	cs_insn *decoded;
};

static const struct machine *find_machine(uint16_t number)
{
	for (size_t i = 0; i < LENGTH(machines); i++)
		if (machines[i]->number == number)
			return machines[i];
	return NULL;
}

struct disassembler *disassembler_new(const struct elf_file *file, bool att_syntax)
{
	GElf_Ehdr header;
	const struct machine *machine =
		gelf_getehdr(file->elf, &header) ? find_machine(header.e_machine) : NULL;
	struct disassembler *disassembler;
	bool big_endian;
	csh handle;
	int r;

	if (!machine)
		return NULL;

	r = LAZY_LOAD(libcapstone);
	if (r < 0)
		exit(log_failure(r));

	/* Only POWER's instructions follow the byte order of the data. */
	big_endian = machine->number == EM_PPC64 && header.e_ident[EI_DATA] == ELFDATA2MSB;
	if (libcapstone.open(machine->architecture,
			     machine->mode | (big_endian ? CS_MODE_BIG_ENDIAN : 0),
			     &handle) != CS_ERR_OK)
		return NULL;
	if (machine->configure)
		machine->configure(handle, att_syntax);

	disassembler = NEW(struct disassembler);
	*disassembler = (struct disassembler){
		.machine = machine,
		.file = file,
		.swapped = big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__),
		.handle = handle,
		.decoded = must(libcapstone.malloc(handle)),
	};
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;

	libcapstone.free(disassembler->decoded, 1);
	libcapstone.close(&disassembler->handle);
	free(disassembler);
}

static char *text_of_bytes(const uint8_t *bytes, size_t size)
{
	char hex[2 * MAX_INSTRUCTION_SIZE + 1];

	hex_encode(bytes, size, hex);
	return xasprintf("(bytes %s)", hex);
}

static char *text_of(const cs_insn *decoded, bool without_target)
{
	const char *operands = decoded->op_str, *comma = strrchr(operands, ',');
	size_t length =
		without_target ? (comma ? (size_t)(comma + 1 - operands) : 0) : strlen(operands);

	return xasprintf("%s%s%.*s", decoded->mnemonic, length ? " " : "", (int)length, operands);
}

/* Decodes one instruction. It consumes at least one byte, and none past the cursor's end. */
static struct instruction take_instruction(struct disassembler *disassembler, struct cursor *code,
					   uint64_t offset, uint64_t address)
{
	const uint8_t *bytes = code->next, *next = bytes;
	const cs_insn *decoded = disassembler->decoded;
	size_t left = min(code->left, MAX_INSTRUCTION_SIZE);
	bool known = libcapstone.disasm_iter(disassembler->handle, &next, &left, &address,
					     disassembler->decoded);
	struct effect effect = disassembler->machine->find_effect(*code, known ? decoded : NULL);
	size_t size = effect.size ?: min(code->left, MAX_INSTRUCTION_SIZE);

	known = known && decoded->size == size;
	take_bytes(code, size);
	return (struct instruction){
		.offset = offset,
		.target = offset + effect.distance,
		.text = known ? text_of(decoded, effect.direct) : text_of_bytes(bytes, size),
		.type = effect.type,
		.size = size,
		.has_target = effect.direct,
		.stops = effect.stops || effect.type == BRANCH_JUMP ||
			 effect.type == BRANCH_INDIRECT_JUMP || effect.type == BRANCH_RETURN ||
			 effect.type == BRANCH_EXCEPTION_RETURN,
		.does_nothing = effect.does_nothing,
		.undecoded = !known,
	};
}

static struct cursor read_code(const struct disassembler *disassembler, uint64_t offset,
			       uint8_t *bytes, size_t size)
{
	ssize_t got = elf_file_read(disassembler->file, bytes, size, offset);

	return (struct cursor){ bytes, got < 0 ? 0 : got, .swapped = disassembler->swapped };
}

struct instructions disassemble(struct disassembler *disassembler, const struct segment *span,
				const struct offsets *starts)
{
	AUTO_FREE uint8_t *bytes = allocate(span->size + 1, 1);
	struct cursor code = read_code(disassembler, span->offset, bytes, span->size);
	struct instructions instructions = { 0 };

	for (size_t i = 0; code.left; i++) {
		uint64_t done = code.next - bytes;
		uint64_t stop = i < starts->count ? starts->items[i] - span->offset : span->size;
		struct cursor piece;

		if (stop <= done || (i < starts->count && stop % disassembler->machine->alignment))
			continue;
		piece = take_cursor(&code, min(stop - done, code.left));
		for (; piece.left; done = piece.next - bytes)
			*APPEND(instructions.items, instructions.count) = take_instruction(
				disassembler, &piece, span->offset + done, span->address + done);
	}
	return instructions;
}

void instructions_clear(struct instructions *instructions)
{
	for (size_t i = 0; i < instructions->count; i++)
		free(instructions->items[i].text);
	free(instructions->items);
	*instructions = (struct instructions){ 0 };
}

bool disassemble_type(struct disassembler *disassembler, uint64_t offset, enum branch_type *type)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	struct cursor code = read_code(disassembler, offset, bytes, sizeof(bytes));
	struct instruction instruction;

	if (!code.left)
		return false;
	instruction = take_instruction(disassembler, &code, offset, offset);
	free(instruction.text);
	*type = instruction.type;
	return instruction.type || !instruction.undecoded;
}
