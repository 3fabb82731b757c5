/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/match.h"

#include "lib/base/text.h"

/* How many of a kernel's stored names are tried, each with a search of the symbol table. */
#define KERNEL_ANCHORS 16

/* BOLT flips the last bit of its input's build id. */
static bool differ_in_last_bit(const char *build_id, const char *other)
{
	uint8_t a[BUILD_ID_MAX_SIZE], b[BUILD_ID_MAX_SIZE];
	int size = hex_decode(build_id, a, sizeof(a));

	if (size <= 0 || hex_decode(other, b, sizeof(b)) != size)
		return false;
	a[size - 1] ^= 1;
	return memcmp(a, b, size) == 0;
}

static bool share_a_name(const struct subject *subject, const struct binary *binary)
{
	const char *name = base_name(binary->path);

	if (subject->kernel_text)
		return streq(binary->path, KERNEL_PATH);
	return streq(name, base_name(subject->path)) ||
	       streq(name, base_name(subject->binary.path));
}

enum resemblance resemblance_of(const struct subject *subject, const struct binary *binary)
{
	const struct binary *own = &subject->binary;
	bool named = share_a_name(subject, binary);

	if (*binary->build_id && build_id_completes(own->build_id, binary->build_id)) {
		if (binary->fingerprint)
			return binary->fingerprint == own->fingerprint ? BINARY_SAME
								       : BINARY_OTHER_LAYOUT;
		return subject->files.code->rewritten ? BINARY_LIKELY_SAME : BINARY_SAME;
	}
	if (differ_in_last_bit(own->build_id, binary->build_id))
		return BINARY_BOLTED;
	if (!*binary->build_id && !*own->build_id && binary->fingerprint == own->fingerprint)
		return BINARY_SAME;
	if (!*binary->build_id && !binary->fingerprint && named)
		return BINARY_LIKELY_SAME;
	return named ? BINARY_OTHER_BUILD : BINARY_UNRELATED;
}

/* Finds the address of a kernel's offset 0, _text or _stext (they differ on arm64), by a name. */
static uint64_t anchor_kernel(const struct subject *subject, const struct binary *binary)
{
	for (size_t i = 0; i < min(binary->symbol_count, KERNEL_ANCHORS); i++) {
		const struct symbol *symbol = &binary->symbols[i];
		uint64_t address = *symbol->name ? subject_symbol(subject, symbol->name) : 0;

		if (address)
			return address - symbol->offset;
	}
	return subject->kernel_text;
}

struct binary_match *match_binaries(const struct subject *subject, const struct profile *profile)
{
	struct binary_match *matches = allocate(profile->binaries.count, sizeof(*matches));

	FOR_EACH(const struct binary, binary, &profile->binaries) {
		struct binary_match *match = &matches[dict_number(&profile->binaries, binary)];

		match->resemblance = resemblance_of(subject, binary);
		if (match->resemblance >= BINARY_LIKELY_SAME && streq(binary->path, KERNEL_PATH))
			match->kernel_text = anchor_kernel(subject, binary);
	}
	return matches;
}

/* Uses the segments of the file that ran if they are known, as strip may have moved them. */
static uint64_t address_of(const struct subject *subject, const struct binary_match *match,
			   const struct location *location)
{
	const struct binary *headers =
		location->binary->segment_count ? location->binary : &subject->binary;
	uint64_t address = match->kernel_text + location->offset, offset;

	if (!match->kernel_text && !binary_address_of(headers, location->offset, &address))
		return ELSEWHERE;
	return binary_offset_of(&subject->binary, address, &offset) ? address : ELSEWHERE;
}

uint64_t *match_places(const struct subject *subject, const struct profile *profile,
		       const struct binary_match *matches, const struct process *process)
{
	uint64_t *addresses = allocate(process->places.count, sizeof(*addresses));

	for (uint32_t place = 0; place < process->places.count; place++) {
		struct location location = profile_locate(profile, process, place);
		const struct binary_match *match;

		if (!location.binary)
			continue;
		match = &matches[dict_number(&profile->binaries, location.binary)];
		if (match->resemblance >= BINARY_LIKELY_SAME)
			addresses[place] = address_of(subject, match, &location);
	}
	return addresses;
}

static const char *id_text(const struct binary *binary)
{
	return *binary->build_id ? binary->build_id : "none";
}

static int explain(const struct subject *subject, enum resemblance resemblance,
		   const struct binary *ran)
{
	const char *path = subject->path;

	if (resemblance == BINARY_UNRELATED)
		return fail(-ENOENT,
			    "%s was not sampled: no sample or branch lies in its code; see the "
			    "filters, and 'brprof report' for what did run",
			    path);
	if (resemblance == BINARY_OTHER_BUILD && (*ran->build_id || *subject->binary.build_id))
		return fail(-ESTALE,
			    "the build id of %s (%s) differs from what ran (%s, as %s); give that "
			    "build, or profile this one",
			    path, id_text(&subject->binary), id_text(ran), ran->path);
	if (resemblance == BINARY_OTHER_BUILD)
		return fail(-ESTALE,
			    "the code of %s differs from what ran as %s, and neither has a build "
			    "id; give that build, or profile this one",
			    path, ran->path);
	if (resemblance == BINARY_OTHER_LAYOUT)
		return fail(-ESTALE,
			    "%s has the build id of what ran as %s, but other code, as two BOLT "
			    "outputs of one input do; give the one that ran",
			    path, ran->path);
	if (subject->files.code->rewritten)
		return fail(-ESTALE,
			    "the build id of %s differs from what ran: it is a BOLT output, and "
			    "its input ran, as %s; give that",
			    path, ran->path);
	return fail(-ESTALE,
		    "the build id of %s differs from what ran: a BOLT output of it ran, as %s; "
		    "give that output, unstripped",
		    path, ran->path);
}

int match_require(const struct subject *subject, const struct profiles *profiles)
{
	const struct binary *nearest = NULL;
	enum resemblance best = BINARY_UNRELATED;

	for (size_t i = 0; i < profiles->count; i++) {
		FOR_EACH(const struct binary, binary, &profiles->items[i]->binaries) {
			enum resemblance resemblance = resemblance_of(subject, binary);

			if (resemblance >= best) {
				best = resemblance;
				nearest = binary;
			}
		}
	}
	return best >= BINARY_LIKELY_SAME ? 0 : explain(subject, best, nearest);
}
