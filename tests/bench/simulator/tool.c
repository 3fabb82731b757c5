/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A Valgrind tool for x86-64 that passes every branch of a single-threaded program to the simulated
 * predictor. At the end it logs a line for each conditional and indirect branch: "branch", its
 * executions, its mispredictions, its offset in its file, and the file.
 */
#define VGA_amd64 1
#define VGO_linux 1
#define VGP_amd64_linux 1

#include <valgrind/pub_tool_basics.h>

#include <valgrind/pub_tool_aspacemgr.h>
#include <valgrind/pub_tool_hashtable.h>
#include <valgrind/pub_tool_libcbase.h>
#include <valgrind/pub_tool_libcprint.h>
#include <valgrind/pub_tool_machine.h>
#include <valgrind/pub_tool_mallocfree.h>
#include <valgrind/pub_tool_options.h>
#include <valgrind/pub_tool_tooliface.h>

#include "tests/bench/simulator/tage.h"

enum kind {
	NO_BRANCH,
	CONDITIONAL,
	INDIRECT,
	PREDICTED, /* a direct jump or call, or a return */
};

/* The first two members are those of a VgHashNode. */
struct branch {
	struct branch *next;
	Addr address;
	Addr fall_through;
	enum kind kind;
	ULong executions, misses, offset;
	const HChar *file;
};

static VgHashTable *branches;

/* The branch that ran last, until the next instruction shows where it went. */
static struct branch *pending;

static bool is_prefix(UChar byte)
{
	return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
	       byte == 0xf2 || byte == 0xf3;
}

static enum kind kind_of(const UChar *code)
{
	while (is_prefix(*code))
		code++;
	if ((code[0] & 0xf0) == 0x70 || (code[0] & 0xfc) == 0xe0 ||
	    (code[0] == 0x0f && (code[1] & 0xf0) == 0x80))
		return CONDITIONAL;
	if (code[0] == 0xff && ((code[1] & 0x38) == 0x10 || (code[1] & 0x38) == 0x20))
		return INDIRECT;
	if (code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb || (code[0] & 0xfe) == 0xc2)
		return PREDICTED;
	return NO_BRANCH;
}

/* Gives NULL for an instruction that is no branch. */
static struct branch *branch_at(Addr address, UInt size)
{
	enum kind kind = size ? kind_of((const UChar *)address) : NO_BRANCH;
	struct branch *branch = kind ? VG_(HT_lookup)(branches, address) : NULL;
	const NSegment *segment;
	const HChar *file;

	if (!kind || branch)
		return branch;

	segment = VG_(am_find_nsegment)(address);
	file = segment ? VG_(am_get_filename)(segment) : NULL;
	branch = VG_(calloc)("branch", 1, sizeof(*branch));
	branch->address = address;
	branch->fall_through = address + size;
	branch->kind = kind;
	branch->offset = file ? address - segment->start + segment->offset : address;
	branch->file = file ? VG_(strdup)("file", file) : "[unknown]";
	VG_(HT_add_node)(branches, branch);
	return branch;
}

static void arrive(Addr target)
{
	struct branch *branch = pending;
	bool taken;

	if (!branch)
		return;

	pending = NULL;
	taken = branch->kind != CONDITIONAL || target != branch->fall_through;
	branch->executions++;
	if (branch->kind == CONDITIONAL)
		branch->misses += tage_misses_direction(branch->address, taken);
	else if (branch->kind == INDIRECT)
		branch->misses += tage_misses_target(branch->address, target);
	if (taken)
		tage_add_to_path(branch->address, target);
}

static void add_arrival(IRSB *block, Addr address)
{
	IRDirty *call = unsafeIRDirty_0_N(0, "arrive", VG_(fnptr_to_fnentry)(arrive),
					  mkIRExprVec_1(mkIRExpr_HWord(address)));

	addStmtToIRSB(block, IRStmt_Dirty(call));
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *original, const VexGuestLayout *layout,
			const VexGuestExtents *extents, const VexArchInfo *machine,
			IRType guest_word, IRType host_word)
{
	IRSB *block = deepCopyIRSBExceptStmts(original);
	bool may_follow_branch = true;

	(void)closure, (void)layout, (void)extents, (void)machine, (void)guest_word,
		(void)host_word;
	for (Int i = 0; i < original->stmts_used; i++) {
		IRStmt *statement = original->stmts[i];
		struct branch *branch;

		addStmtToIRSB(block, statement);
		if (statement->tag != Ist_IMark)
			continue;
		if (may_follow_branch)
			add_arrival(block, statement->Ist.IMark.addr);
		branch = branch_at(statement->Ist.IMark.addr, statement->Ist.IMark.len);
		may_follow_branch = branch;
		if (branch)
			addStmtToIRSB(block, IRStmt_Store(Iend_LE, mkIRExpr_HWord((HWord)&pending),
							  mkIRExpr_HWord((HWord)branch)));
	}
	return block;
}

static void start(void)
{
	/* Otherwise Valgrind joins branches, and runs instructions that the CPU would not. */
	VG_(clo_vex_control).guest_chase = False;
	branches = VG_(HT_construct)("branches");
}

/* clang-format takes a statement that begins with VG_() apart. */
#define print VG_(printf)

static void finish(Int status)
{
	const struct branch *branch;

	(void)status;
	VG_(HT_ResetIter)(branches);
	while ((branch = VG_(HT_Next)(branches)))
		if (branch->kind != PREDICTED && branch->executions)
			print("branch %llu %llu %llu %s\n", branch->executions, branch->misses,
			      branch->offset, branch->file);
}

static void describe(void)
{
	VG_(details_name)("simulator");
	VG_(details_description)("a simulated branch predictor");
	VG_(details_copyright_author)("");
	VG_(details_bug_reports_to)("brprof");
	VG_(basic_tool_funcs)(start, instrument, finish);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
