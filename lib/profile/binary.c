/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/binary.h"

/* How many symbols may begin inside a function before an address in it gets no name. */
#define NESTED_SYMBOLS 8

#define PERF_BUILD_ID_LENGTH 40

uint32_t binaries_add(struct dict *binaries, const struct binary *identity)
{
	const struct origin *origin = &identity->origin;
	uint64_t numbers[] = { identity->fingerprint, origin->device, origin->inode,
			       origin->generation };
	struct digest key = { 0 };
	struct binary *binary;

	digest_text(&key, identity->path);
	digest_text(&key, identity->build_id);
	digest_bytes(&key, numbers, sizeof(numbers));

	binary = dict_put(binaries, &key);
	if (!binary->path) {
		binary->path = xstrdup(identity->path);
		fill_text(binary->build_id, sizeof(binary->build_id), identity->build_id);
		binary->fingerprint = identity->fingerprint;
		binary->origin = *origin;
		binary->positions = DICT_OF(struct position);
	}
	return dict_number(binaries, binary);
}

static void position_clear(struct position *position)
{
	for (size_t i = 0; i < position->count; i++) {
		free(position->frames[i].function);
		free(position->frames[i].file);
	}
	free(position->frames);
}

static void symbol_clear(struct symbol *symbol)
{
	for (char **name = symbol->folded_with; name && *name; name++)
		free(*name);
	free(symbol->folded_with);
	free(symbol->name);
}

void binary_clear(struct binary *binary)
{
	FOR_EACH(struct position, position, &binary->positions)
		position_clear(position);
	dict_clear(&binary->positions);
	dict_clear(&binary->name_order);
	for (size_t i = 0; i < binary->symbol_count; i++)
		symbol_clear(&binary->symbols[i]);
	free(binary->symbols);
	free(binary->segments);
	free(binary->path);
	*binary = (struct binary){ 0 };
}

void binary_add_segment(struct binary *binary, const struct segment *segment)
{
	for (size_t i = 0; i < binary->segment_count; i++)
		if (binary->segments[i].offset == segment->offset)
			return;
	*APPEND(binary->segments, binary->segment_count) = *segment;
}

/* How many symbols begin at or before the offset. */
static size_t symbols_up_to(const struct binary *binary, uint64_t offset)
{
	size_t low = 0, high = binary->symbol_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (binary->symbols[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void binary_add_symbol(struct binary *binary, uint64_t offset, uint64_t size, const char *name)
{
	size_t at = symbols_up_to(binary, offset);
	size_t later = binary->symbol_count - at;

	if (at && binary->symbol_count && binary->symbols[at - 1].offset == offset) {
		struct symbol *old = &binary->symbols[at - 1];

		if (!*old->name && *name) {
			old->size = size;
			replace_text(&old->name, name);
		}
		return;
	}

	(void)APPEND(binary->symbols, binary->symbol_count);
	memmove(&binary->symbols[at + 1], &binary->symbols[at], later * sizeof(struct symbol));
	binary->symbols[at] = (struct symbol){ offset, size, xstrdup(name) };
}

void binary_fold_symbol(struct binary *binary, uint64_t offset, const char *name,
			const char *const *others, size_t count)
{
	size_t at = symbols_up_to(binary, offset);
	struct symbol *symbol = at ? &binary->symbols[at - 1] : NULL;

	if (!symbol || symbol->offset != offset || symbol->folded_with)
		return;

	if (name)
		replace_text(&symbol->name, name);
	symbol->folded_with = allocate(count + 1, sizeof(char *));
	for (size_t i = 0; i < count; i++)
		symbol->folded_with[i] = xstrdup(others[i]);
}

/* This goes through both lists once, as inserting many symbols one by one takes quadratic time. */
void binary_copy_symbols(struct binary *into, const struct binary *from, const bool *wanted)
{
	AUTO_FREE struct symbol *own = TAKE(into->symbols);
	size_t own_count = into->symbol_count, next = 0;

	into->symbol_count = 0;
	for (size_t i = 0; i < from->symbol_count; i++) {
		const struct symbol *symbol = &from->symbols[i];

		while (next < own_count && own[next].offset <= symbol->offset)
			*APPEND(into->symbols, into->symbol_count) = own[next++];
		if (!wanted || wanted[i])
			binary_add_symbol(into, symbol->offset, symbol->size, symbol->name);
	}
	while (next < own_count)
		*APPEND(into->symbols, into->symbol_count) = own[next++];
}

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t offset)
{
	size_t count = symbols_up_to(binary, offset);

	for (size_t back = 1; back <= min(count, NESTED_SYMBOLS); back++) {
		const struct symbol *symbol = &binary->symbols[count - back];

		if (offset - symbol->offset < symbol->size)
			return symbol;
	}
	return NULL;
}

const struct symbol *binary_symbol_near(const struct binary *binary, uint64_t offset,
					const struct symbol *likely)
{
	const struct symbol *end = likely ? binary->symbols + binary->symbol_count : NULL;

	for (const struct symbol *symbol = likely;
	     symbol != end && symbol <= likely + 1 && symbol->offset <= offset; symbol++)
		if (offset - symbol->offset < symbol->size &&
		    (symbol + 1 == end || offset < symbol[1].offset))
			return symbol;
	return binary_symbol_at(binary, offset);
}

const struct position *binary_position_at(const struct binary *binary, uint64_t offset)
{
	return dict_get(&binary->positions, &offset);
}

bool binary_seems_go(const struct binary *binary)
{
	for (size_t i = 0; i < binary->symbol_count && *binary->path == '/'; i++)
		if (startswith(binary->symbols[i].name, "runtime.") ||
		    startswith(binary->symbols[i].name, "main."))
			return true;
	return false;
}

const struct segment *binary_segment_at(const struct binary *binary, uint64_t offset)
{
	for (size_t i = 0; i < binary->segment_count; i++)
		if (offset - binary->segments[i].offset < binary->segments[i].size)
			return &binary->segments[i];
	return NULL;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	const struct segment *segment = binary_segment_at(binary, offset);

	if (segment)
		*address = offset - segment->offset + segment->address;
	return segment;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct segment *segment = &binary->segments[i];

		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

/* perf keeps at most 20 bytes of a build id, and may have lost zeros from its end. */
bool build_id_completes(const char *build_id, const char *recorded)
{
	const char *rest = startswith(build_id, recorded);

	return rest && (strlen(recorded) == PERF_BUILD_ID_LENGTH || !rest[strspn(rest, "0")]);
}

bool build_id_matches(const char *build_id, const char *text)
{
	return *text && strncasecmp(build_id, text, strlen(text)) == 0;
}
