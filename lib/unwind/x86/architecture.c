/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/architecture.h"

#include <dwarf.h>
#include <elf.h>

#include "lib/base/base.h"

const unsigned int unwind_elf_machine = EM_X86_64;
const char *const unwind_dynamic_linkers[2] = { "/lib64/ld-linux-x86-64.so.2",
						"/lib/ld-musl-x86_64.so.1" };

/* The part of a DWARF expression that has not been matched yet. */
struct expression {
	Dwarf_Op *next;
	size_t left;
};

static const Dwarf_Op *take_between(struct expression *expression, uint8_t first, uint8_t last)
{
	if (!expression->left || expression->next->atom < first || expression->next->atom > last)
		return NULL;
	expression->left--;
	return expression->next++;
}

static const Dwarf_Op *take(struct expression *expression, uint8_t atom)
{
	return take_between(expression, atom, atom);
}

static bool set_sum(struct unwind_value *value, uint64_t base, int64_t offset)
{
	*value = (struct unwind_value){ .base = base, .offset = offset };
	return base <= UNWIND_CFA && value->offset == offset;
}

/* Matches a register or the CFA, plus a constant. libdw puts the CFA first even if it is unused. */
static bool take_sum(struct expression *expression, struct unwind_value *value)
{
	bool from_cfa = take(expression, DW_OP_call_frame_cfa);
	const Dwarf_Op *op;

	if ((op = take_between(expression, DW_OP_breg0, DW_OP_breg16)))
		return set_sum(value, op->atom - DW_OP_breg0, op->number);
	if ((op = take(expression, DW_OP_bregx)))
		return op->number < UNWIND_CFA && set_sum(value, op->number, op->number2);

	op = take(expression, DW_OP_plus_uconst);
	return from_cfa && set_sum(value, UNWIND_CFA, op ? op->number : 0);
}

/* Linkers describe a whole PLT by adding ((rip & 15) >= N) << 3. */
static bool take_plt_term(struct expression *expression, struct unwind_value *cfa)
{
	const Dwarf_Op *rip = take(expression, DW_OP_breg16), *pushed_from;

	if (!rip || rip->number || !take(expression, DW_OP_lit15) || !take(expression, DW_OP_and))
		return false;
	pushed_from = take_between(expression, DW_OP_lit0, DW_OP_lit15);
	if (!pushed_from)
		return false;

	cfa->addend = pushed_from->atom - DW_OP_lit0;
	return take(expression, DW_OP_ge) && take(expression, DW_OP_lit3) &&
	       take(expression, DW_OP_shl) && take(expression, DW_OP_plus);
}

static bool read_cfa(Dwarf_Frame *frame, struct unwind_rule *rule)
{
	struct expression expression;

	if (dwarf_frame_cfa(frame, &expression.next, &expression.left) < 0 ||
	    !take_sum(&expression, &rule->cfa))
		return false;

	if (take(&expression, DW_OP_deref)) {
		const Dwarf_Op *addend = take(&expression, DW_OP_plus_uconst);

		if (addend && addend->number > INT16_MAX)
			return false;
		rule->cfa.load = true;
		rule->cfa.addend = addend ? addend->number : 0;
	} else if (expression.left) {
		rule->kind = UNWIND_PLT;
		if (!take_plt_term(&expression, &rule->cfa))
			return false;
	}
	return !expression.left;
}

/*
 * Returns where the caller's value of a register is. A register that the frame does not mention
 * counts as unchanged, because libdw also reports an untouched rbx as "undefined".
 */
static struct unwind_value read_register(Dwarf_Frame *frame, int number)
{
	const struct unwind_value lost = { .base = UNWIND_NO_REGISTER };
	struct expression expression;
	struct unwind_value value;
	const Dwarf_Op *other;
	Dwarf_Op room[3];

	if (dwarf_frame_register(frame, number, room, &expression.next, &expression.left) < 0)
		return lost;
	if (!expression.left)
		return (struct unwind_value){ .base = number };

	other = take(&expression, DW_OP_regx);
	if (other)
		return other->number < UNWIND_RIP ? (struct unwind_value){ .base = other->number }
						  : lost;

	if (!take_sum(&expression, &value))
		return lost;
	value.load = !take(&expression, DW_OP_stack_value);
	return expression.left ? lost : value;
}

struct unwind_rule cfi_rule_of(Dwarf_Frame *frame)
{
	struct unwind_value address = read_register(frame, UNWIND_RIP);
	bool on_stack = address.base == UNWIND_CFA || address.base == UNWIND_RSP;
	bool signal = false;
	int column = dwarf_frame_info(frame, NULL, NULL, &signal);
	struct unwind_rule rule = {
		.kind = signal ? UNWIND_SIGNAL : UNWIND_CALL,
		.rbp = read_register(frame, UNWIND_RBP),
		.rbx = read_register(frame, UNWIND_RBX),
		.return_base = address.base,
		.return_offset = address.offset,
	};

	if (column == UNWIND_RIP && address.base == UNWIND_RIP)
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	if (column != UNWIND_RIP || address.load != on_stack || !read_cfa(frame, &rule))
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	return rule;
}

struct unwind_rule cfi_rule_at_entry(void)
{
	return (struct unwind_rule){
		.kind = UNWIND_CALL,
		.cfa = { .base = UNWIND_RSP, .offset = 8 },
		.rbp = { .base = UNWIND_RBP },
		.rbx = { .base = UNWIND_RBX },
		.return_base = UNWIND_CFA,
		.return_offset = -8,
	};
}
