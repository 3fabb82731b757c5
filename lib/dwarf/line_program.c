/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/line_program.h"

#include <dwarf.h>

#define LAST_OPCODE 255

bool line_program_open(struct line_program *program, struct cursor section, uint64_t offset)
{
	struct cursor table, fields;
	uint16_t version;
	uint64_t size;

	take_bytes(&section, offset);
	size = take_u32(&section);
	program->wide = size == DWARF3_LENGTH_64_BIT;
	program->header = table = take_cursor(&section, program->wide ? take_u64(&section) : size);

	version = take_u16(&table);
	if (version >= 5)
		take_bytes(&table, 2); /* skips the sizes of an address and of a segment selector */
	fields = take_cursor(&table, program->wide ? take_u64(&table) : take_u32(&table));
	program->header.left -= table.left;
	program->code = table;

	program->instruction_size = take_u8(&fields);
	if (version >= 4)
		take_u8(&fields); /* skips the operations in an instruction, which only VLIW has */
	program->statement_at_first = take_u8(&fields);
	program->line_base = (int8_t)take_u8(&fields);
	program->line_range = take_u8(&fields);
	program->opcode_base = take_u8(&fields);
	program->operand_counts = take_bytes(&fields, program->opcode_base - 1ULL);
	return !fields.overrun && version >= 2 && version <= 5 && program->line_range;
}

static uint64_t take_signed_number(struct cursor *cursor)
{
	size_t before = cursor->left;
	uint64_t number = take_number(cursor);
	size_t bits = 7 * (before - cursor->left);

	return bits && bits < 64 && number >> (bits - 1) ? number | UINT64_MAX << bits : number;
}

enum outcome {
	NO_ROW_YET,
	ROW,
	END_OF_SEQUENCE,
};

static enum outcome run_extended(struct cursor *code, struct table_row *row)
{
	struct cursor operands = take_cursor(code, take_number(code));

	switch (take_u8(&operands)) {
	case DW_LNE_end_sequence:
		return END_OF_SEQUENCE;
	case DW_LNE_set_address:
		row->address = operands.left == sizeof(uint32_t) ? take_u32(&operands)
								 : take_u64(&operands);
		return NO_ROW_YET;
	case DW_LNE_set_discriminator:
		row->discriminator = take_number(&operands);
		return NO_ROW_YET;
	default:
		return NO_ROW_YET;
	}
}

static uint64_t special_advance(const struct line_program *program, uint8_t opcode)
{
	return (uint64_t)((uint8_t)(opcode - program->opcode_base) / program->line_range) *
	       program->instruction_size;
}

static enum outcome run_instruction(struct line_program *program, struct table_row *row)
{
	struct cursor *code = &program->code;
	uint8_t opcode = take_u8(code);

	if (opcode >= program->opcode_base) {
		row->address += special_advance(program, opcode);
		row->line += program->line_base +
			     (uint8_t)(opcode - program->opcode_base) % program->line_range;
		return ROW;
	}

	switch (opcode) {
	case 0:
		return run_extended(code, row);
	case DW_LNS_copy:
		return ROW;
	case DW_LNS_advance_pc:
		row->address += take_number(code) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += take_signed_number(code);
		break;
	case DW_LNS_set_file:
		row->file = take_number(code);
		break;
	case DW_LNS_set_column:
		row->column = take_number(code);
		break;
	case DW_LNS_negate_stmt:
		row->statement = !row->statement;
		break;
	case DW_LNS_const_add_pc:
		row->address += special_advance(program, LAST_OPCODE);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += take_u16(code);
		break;
	default:
		for (uint8_t left = program->operand_counts[opcode - 1]; left; left--)
			take_number(code);
	}
	return NO_ROW_YET;
}

bool line_program_next(struct line_program *program, struct sequence *sequence,
		       struct table_rows *rows)
{
	struct table_row row = { .file = 1, .line = 1, .statement = program->statement_at_first };
	uint64_t last = 0;
	bool ascends = true;

	*sequence = (struct sequence){ .start = UINT64_MAX, .position = program->code.left };
	while (program->code.left) {
		enum outcome outcome = run_instruction(program, &row);

		if (outcome == NO_ROW_YET)
			continue;

		ascends &= row.address >= last;
		last = row.address;
		if (outcome == END_OF_SEQUENCE) {
			sequence->end = ascends ? row.address : 0;
			return true;
		}
		sequence->start = min(sequence->start, row.address);
		if (rows)
			*APPEND(rows->items, rows->count) = row;
		row.discriminator = 0;
	}
	return false;
}

void line_program_seek(struct line_program *program, uint64_t position)
{
	take_bytes(&program->code, program->code.left - position);
}

/* libdw is given the header alone, as a table of its own, or it would also read and sort all rows.
 */
void line_files_read(struct line_files *files, const struct line_program *program,
		     const struct debug_sections *sections)
{
	struct cursor bytes[DEBUG_SECTION_COUNT] = {
		[DEBUG_STR] = sections->bytes[DEBUG_STR],
		[DEBUG_LINE_STR] = sections->bytes[DEBUG_LINE_STR],
	};
	bool swapped = program->header.swapped;
	uint64_t size = program->header.left;
	Dwarf_CU *unit = NULL;
	Dwarf_Off next;

	if (program->wide) {
		put_bytes(&files->table, &(uint32_t){ DWARF3_LENGTH_64_BIT }, sizeof(uint32_t));
		put_bytes(&files->table, &(uint64_t){ swapped ? __builtin_bswap64(size) : size },
			  sizeof(uint64_t));
	} else {
		put_bytes(&files->table, &(uint32_t){ swapped ? __builtin_bswap32(size) : size },
			  sizeof(uint32_t));
	}
	put_bytes(&files->table, program->header.next, size);

	bytes[DEBUG_LINE] = cursor_over(files->table.data, files->table.size);
	files->view = dwarf_view_open(sections->elf, bytes);
	dwarf_next_lines(files->view.dwarf, 0, &next, &unit, &files->files, NULL, NULL, NULL);
}

void line_files_clear(struct line_files *files)
{
	dwarf_view_close(&files->view);
	buffer_clear(&files->table);
	files->files = NULL;
}

const char *line_files_path(const struct line_files *files, uint64_t number)
{
	return dwarf_filesrc(files->files, number, NULL, NULL);
}
