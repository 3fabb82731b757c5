/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes unwind rules for Go code on x86-64, from the frame sizes in Go's own table. */
#include "lib/symbols/go_module.h"
#include "lib/symbols/go_table.h"
#include "lib/unwind/architecture.h"

#define WORD 8

/* A frame pointer is set within this many bytes after the stack has first grown. */
#define MAX_PROLOGUE_SIZE 24

/* Before Go 1.21, runtime.asmcgocall has no frame pointer, and keeps its goroutine here. */
#define CGO_GOROUTINE_SLOT 48

struct reader {
	const struct elf_file *file;
	const struct elf_segment *segment;
	struct unwind_rows *rows;
	int16_t current_goroutine; /* the offset of curg in runtime.m, or 0 */
};

static const struct unwind_value lost = { .base = UNWIND_NO_REGISTER };

static void add_row(const struct reader *reader, uint64_t address, struct unwind_rule rule)
{
	unwind_rows_add(reader->rows, address - reader->segment->address + reader->segment->offset,
			&rule);
}

static bool is_named(const struct go_function *function, const char *name)
{
	return streq(startswith(function->name, "runtime."), name);
}

static struct cursor code_between(const struct reader *reader, uint64_t start, uint64_t end)
{
	struct cursor code = go_bytes_at(reader->file, start);

	code.left = min(code.left, end - start);
	return code;
}

/* Moves the cursor past the first place that holds these bytes, if there is one. */
static bool skip_past(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	const uint8_t *found = code->left ? memmem(code->next, code->left, bytes, size) : NULL;

	return found && take_bytes(code, found + size - code->next);
}

/* The field has moved between releases, so its offset is read from `cmp curg(%rbx), %rax`. */
static int16_t find_current_goroutine(const struct reader *reader, const struct go_table *table)
{
	struct go_function function;

	for (size_t i = 0; i < go_function_count(table); i++) {
		struct cursor code;

		if (!go_function_numbered(table, i, &function) || !function.switches_stacks ||
		    !is_named(&function, "systemstack"))
			continue;
		code = code_between(reader, function.address, function.address + function.size);
		return (int16_t)(skip_past(&code, "\x48\x3b\x83") ? take_u16(&code) : 0);
	}
	return 0;
}

/* Go saves no register for its caller but rbp, which is the first thing in every frame. */
static struct unwind_rule rule_of_frame(int32_t size)
{
	struct unwind_rule rule = cfi_rule_at_entry();

	if (size < 0 || size > INT32_MAX - WORD)
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };

	rule.cfa.offset = size + WORD;
	rule.rbx = lost;
	if (size)
		rule.rbp = (struct unwind_value){ .base = UNWIND_CFA,
						  .offset = -2 * WORD,
						  .load = true };
	return rule;
}

/* The rule for a function that leaves the goroutine's stack, and has no frame pointer into it. */
static struct unwind_rule rule_of_switch(const struct reader *reader,
					 const struct go_function *function)
{
	struct unwind_rule rule = rule_of_frame(0);

	/* mcall never returns, and its goroutine may already run elsewhere. */
	if (is_named(function, "mcall"))
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };

	rule.kind = UNWIND_GOROUTINE;
	rule.goroutine = (struct unwind_value){ .base = UNWIND_R14 };
	if (is_named(function, "asmcgocall")) {
		rule.goroutine = (struct unwind_value){ .base = UNWIND_RSP,
							.offset = CGO_GOROUTINE_SLOT,
							.load = true };
	} else if (is_named(function, "morestack")) {
		/* Its return address is not copied to the new stack. */
		rule.cfa.offset = rule.return_offset = 0;
		rule.return_base = UNWIND_RAX;
	} else if (!is_named(function, "systemstack")) {
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	}
	rule.goroutine.addend = reader->current_goroutine;
	return reader->current_goroutine ? rule
					 : (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
}

/* Gives the address after `mov %rsp, %rbp` or `lea N(%rsp), %rbp` at a run's start, or 0. */
static uint64_t after_prologue(const struct reader *reader, const struct go_runs *run)
{
	struct cursor code = code_between(reader, run->start, run->start + MAX_PROLOGUE_SIZE);
	size_t size = code.left;

	if (skip_past(&code, "\x48\x89\xe5") ||
	    (skip_past(&code, "\x48\x8d\x6c\x24") && take_bytes(&code, 1)) ||
	    (skip_past(&code, "\x48\x8d\xac\x24") && take_bytes(&code, 4)))
		return run->start + size - code.left;
	return 0;
}

/* Before Go 1.21 a frame ends with `add $N, %rsp`, when rbp is already the caller's. */
static void add_epilogue(const struct reader *reader, const struct go_runs *run)
{
	const uint8_t add[] = { 0x48, 0x83, 0xc4, run->value };
	struct cursor code = code_between(reader, run->end - sizeof(add), run->end);

	if (code.left == sizeof(add) && memcmp(code.next, add, sizeof(add)) == 0)
		add_row(reader, run->end - sizeof(add), rule_of_frame(run->value));
}

/* A function that sets the stack pointer is unwound by its frame pointer, wherever it has one. */
static void add_switching_function(const struct reader *reader, const struct go_function *function)
{
	struct unwind_rule chained = rule_of_frame(WORD);
	struct go_runs runs = function->frame_sizes;
	uint64_t chained_from = 0;

	while (go_next_run(&runs) && !runs.value)
		continue;
	if (runs.value > 0 && !is_named(function, "mcall"))
		chained_from = after_prologue(reader, &runs);
	if (!chained_from) {
		add_row(reader, function->address, rule_of_switch(reader, function));
		return;
	}

	chained.cfa.base = UNWIND_RBP;
	for (runs = function->frame_sizes; go_next_run(&runs);) {
		add_row(reader, runs.start, rule_of_frame(runs.value));
		if (runs.value > 0 && chained_from < runs.end) {
			add_row(reader, max(runs.start, chained_from), chained);
			add_epilogue(reader, &runs);
		}
	}
}

static void add_plain_function(const struct reader *reader, const struct go_function *function)
{
	/* The runtime makes up the calls of these, so their return addresses follow no call. */
	bool injected = is_named(function, "asyncPreempt") || is_named(function, "sigpanic") ||
			is_named(function, "cgocallback");

	for (struct go_runs runs = function->frame_sizes; go_next_run(&runs);) {
		struct unwind_rule rule = rule_of_frame(runs.value);

		if (injected && rule.kind == UNWIND_CALL)
			rule.kind = UNWIND_SIGNAL;
		add_row(reader, runs.start, rule);
	}
}

/*
 * Go's own walk ends at a signal handler, and ours goes on. The code that a handler returns to is
 * left to BPF, which knows it by its bytes. cgocallback keeps a valid frame on both of its stacks.
 */
static void add_function(const struct reader *reader, const struct go_function *function)
{
	if (startswith(function->name, "runtime.sigreturn"))
		return;
	if (function->outermost && !is_named(function, "sigtramp"))
		add_row(reader, function->address,
			(struct unwind_rule){ .kind = UNWIND_OUTERMOST });
	else if (function->switches_stacks && !is_named(function, "cgocallback"))
		add_switching_function(reader, function);
	else
		add_plain_function(reader, function);
	add_row(reader, function->address + function->size,
		(struct unwind_rule){ .kind = UNWIND_UNDESCRIBED });
}

static const struct elf_segment *segment_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (address - file->segments[i].address < file->segments[i].size)
			return &file->segments[i];
	return NULL;
}

void go_rules_read(const struct elf_file *file, struct unwind_rows *rows)
{
	CLEANUP(go_table_free) struct go_table *table = go_table_open(file);
	struct reader reader = { .file = file, .rows = rows };
	struct go_function function;

	if (!table)
		return;

	reader.current_goroutine = find_current_goroutine(&reader, table);
	for (size_t i = 0; i < go_function_count(table); i++)
		if (go_function_numbered(table, i, &function) &&
		    (reader.segment = segment_at(file, function.address)))
			add_function(&reader, &function);
}
