/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/kernel_code.h"

#include <bpf/bpf.h>
#include <elf.h>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/kernel/kernel_symbols.h"
#include "lib/process/side_band_event.h"

#define NOTES_LIMIT (64 * KIB)
#define MAX_BPF_FUNCTIONS 256
#define NOTE_ALIGN(size) (((uint64_t)(size) + 3) & ~3ULL)

struct kernel_code {
	const struct programs *programs;
	struct kernel_parts parts;
	struct digest modules;
	bool is_incomplete; /* a module was still loading at the last look */
	uint64_t checked_at;
};

struct kernel_code *kernel_code_new(const struct programs *programs)
{
	struct kernel_code *kernel = NEW(struct kernel_code);

	kernel->programs = programs;
	return kernel;
}

void kernel_code_free(struct kernel_code *kernel)
{
	if (kernel)
		kernel_parts_clear(&kernel->parts);
	free(kernel);
}

/* `module` is "[name]", or NULL for the kernel itself. */
static void read_build_id(const char *module, char text[BUILD_ID_TEXT_SIZE])
{
	AUTO_FREE char *path = module ? xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id",
						  (int)strlen(module) - 2, module + 1)
				      : xstrdup("/sys/kernel/notes");
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct cursor notes;

	*text = '\0';
	if (fd < 0 || read_rest(fd, &bytes, NOTES_LIMIT) < 0)
		return;

	for (notes = cursor_over(bytes.data, bytes.size); notes.left;) {
		uint32_t name_size = take_u32(&notes), size = take_u32(&notes);
		uint32_t type = take_u32(&notes);
		struct cursor name = take_cursor(&notes, NOTE_ALIGN(name_size));
		const uint8_t *id = take_bytes(&notes, NOTE_ALIGN(size));

		if (id && type == NT_GNU_BUILD_ID && size <= BUILD_ID_MAX_SIZE &&
		    streq(take_text(&name), ELF_NOTE_GNU))
			hex_encode(id, size, text);
	}
}

/* Hashes the loaded modules' names and addresses, but not their ever-changing use counts. */
static struct digest digest_modules(void)
{
	AUTO_FREE char *text = read_text("/proc/modules");
	struct digest digest = { 0 };

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		digest_bytes(&digest, line, strcspn(line, " "));
		digest_text(&digest, strstr(line, " 0x"));
	}
	return digest;
}

static void map_program(const struct programs *programs, uint32_t id, struct space **space)
{
	uint64_t addresses[MAX_BPF_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
		.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
		.jited_ksyms = (uintptr_t)addresses,
		.jited_func_lens = (uintptr_t)sizes,
	};
	AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) < 0)
		return;

	for (size_t i = 0; i < MAX_BPF_FUNCTIONS && addresses[i]; i++) {
		struct kernel_symbol symbol;
		struct region region;

		if (!kernel_symbol_at(programs, addresses[i], &symbol))
			continue;
		region = bpf_region(addresses[i], sizes[i], symbol.name);
		space_map(space, &region);
		mapped_file_release(region.file);
	}
}

/* Maps the loaded BPF programs, and keeps those that the side band has reported in `known`. */
static void map_programs(const struct programs *programs, const struct space *known,
			 struct space **space)
{
	for (size_t i = 0; known && i < known->count; i++) {
		const struct region *region = &known->regions[i];

		if (region->file && startswith(region->file->path, BPF_PREFIX) &&
		    space_find(known, region->start, (struct span){ UINT64_MAX, UINT64_MAX }) ==
			    region)
			space_map(space, region);
	}
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
		map_program(programs, id, space);
}

static struct space *space_of(struct kernel_code *kernel, const struct space *known)
{
	struct space *space = NULL;

	for (size_t i = 0; i < kernel->parts.count; i++) {
		const struct kernel_part *part = &kernel->parts.items[i];
		CLEANUP(mapped_file_release)
		struct mapped_file *file = mapped_file_new(part->module ?: KERNEL_PATH);

		read_build_id(part->module, file->build_id);

		/* Wait for a loading module's build id, which is part of its identity. */
		kernel->is_incomplete |= part->is_loading;
		if (part->start < part->end && (*file->build_id || !part->is_loading))
			space_map(&space, &(struct region){ .start = part->start,
							    .end = part->end,
							    .file = file });
	}
	map_programs(kernel->programs, known, &space);
	return space;
}

void kernel_code_update(struct kernel_code *kernel, struct space **space)
{
	CLEANUP(space_release) struct space *found = NULL;
	struct digest modules = digest_modules();
	uint64_t before = kernel->checked_at;

	kernel->checked_at = monotonic_now();
	space_forget(space, before);
	if (before && !kernel->is_incomplete &&
	    memcmp(&modules, &kernel->modules, sizeof(modules)) == 0)
		return;

	kernel->modules = modules;
	kernel->is_incomplete = false;
	kernel_parts_clear(&kernel->parts);
	kernel->parts = kernel_parts_list(kernel->programs);
	found = space_of(kernel, *space);
	space_resynchronize(space, found, before, kernel->checked_at);
}

static const struct kernel_part *running_part(struct kernel_code *kernel,
					      const struct binary *binary)
{
	const char *module = streq(binary->path, KERNEL_PATH) ? NULL : binary->path;
	char build_id[BUILD_ID_TEXT_SIZE];

	if (*binary->path != '[' || strlen(binary->path) < strlen("[x]") ||
	    strchr(binary->path, '/'))
		return NULL;

	/* Without build ids, only a live run knows that its samples are of the running kernel. */
	read_build_id(module, build_id);
	if (!streq(build_id, binary->build_id) || (!*build_id && !kernel->checked_at))
		return NULL;

	if (!kernel->parts.count)
		kernel->parts = kernel_parts_list(kernel->programs);
	for (size_t i = 0; i < kernel->parts.count; i++)
		if (streq(kernel->parts.items[i].module, module))
			return &kernel->parts.items[i];
	return NULL;
}

static void name_place(const struct programs *programs, const struct kernel_part *part,
		       struct binary *binary, uint64_t offset)
{
	struct kernel_symbol symbol;

	if (offset < part->end - part->start &&
	    kernel_symbol_at(programs, part->start + offset, &symbol) &&
	    streq(symbol.module, part->module) && symbol.start >= part->start)
		binary_add_symbol(binary, symbol.start - part->start,
				  min(symbol.size, part->end - symbol.start), symbol.name);
}

static void name_bpf_function(struct binary *binary, const struct process *process,
			      const struct place_key *place)
{
	const struct mapping_key *mapping = dict_row(&process->mappings, place->mapping);
	const char *name = startswith(binary->path, BPF_PREFIX);

	if (name)
		binary_add_symbol(binary, 0, mapping->end - mapping->start, name);
}

void kernel_code_name(struct kernel_code *kernel, struct profile *profile)
{
	AUTO_FREE const struct kernel_part **parts =
		allocate(profile->binaries.count, sizeof(const struct kernel_part *));

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		parts[i] = running_part(kernel, dict_row(&profile->binaries, i));

	FOR_EACH(const struct process, process, &profile->processes) {
		for (uint32_t place = 0; place < process->places.count; place++) {
			struct location location;
			uint32_t number;

			if (process_place(process, place)->context != CONTEXT_KERNEL)
				continue;
			location = profile_locate(profile, process, place);
			if (!location.binary || location.symbol)
				continue;
			number = dict_number(&profile->binaries, location.binary);
			name_bpf_function(dict_row(&profile->binaries, number), process,
					  location.place);
			if (parts[number])
				name_place(kernel->programs, parts[number],
					   dict_row(&profile->binaries, number),
					   location_named_offset(&location));
		}
	}
}
