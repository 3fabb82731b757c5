/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/export/pprof_message.h"

#include <lib/export/pprof.pb-c.h>

#include "lib/analysis/names.h"
#include "lib/base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* A hexadecimal number in a name counts as an address if it has at least this many digits. */
#define ADDRESS_DIGITS 6
#define BARE_ADDRESS_DIGITS 8 /* for a number with no 0x before it */

/* A row's number in one of the message's dicts is its index in the pprof table of that name. */
struct known {
	struct digest key;
};

struct pprof_message {
	Pprof__Profile profile;
	bool public;
	struct dict strings, mappings, locations, functions;
};

/* protobuf-c frees a message that it did not unpack too, if every part is from malloc. */
#define NEW_PART(type, descriptor) ((type *)new_part(&(descriptor)))

static void *new_part(const ProtobufCMessageDescriptor *descriptor)
{
	void *part = allocate(1, descriptor->sizeof_message);

	protobuf_c_message_init(descriptor, part);
	return part;
}

static int64_t add_string(struct pprof_message *message, const char *text)
{
	Pprof__Profile *profile = &message->profile;
	struct digest key = digest_of(text ?: "");
	uint32_t index;

	index = dict_add(&message->strings, &key);
	if (index == profile->n_strings)
		*APPEND(profile->strings, profile->n_strings) = text_printable(text ?: "");
	return index;
}

struct pprof_message *pprof_message_new(const struct window *window, bool public)
{
	struct pprof_message *message = NEW(struct pprof_message);

	pprof__profile__init(&message->profile);
	message->profile.start = window->start;
	message->profile.duration = window->duration;
	message->public = public;
	message->strings = message->mappings = DICT_OF(struct known);
	message->locations = message->functions = DICT_OF(struct known);
	add_string(message, "");
	return message;
}

void pprof_message_free(struct pprof_message *message)
{
	if (!message)
		return;

	dict_clear(&message->strings);
	dict_clear(&message->mappings);
	dict_clear(&message->locations);
	dict_clear(&message->functions);

	/* The profile is the first member, so this frees the rest too. */
	pprof__profile__free_unpacked(&message->profile, NULL);
}

void pprof_add_measure(struct pprof_message *message, const char *name, const char *unit)
{
	Pprof__Measure *measure = NEW_PART(Pprof__Measure, pprof__measure__descriptor);

	measure->name = add_string(message, name);
	measure->unit = add_string(message, unit);
	*APPEND(message->profile.measures, message->profile.n_measures) = measure;
}

void pprof_set_period(struct pprof_message *message, size_t measure, uint64_t period)
{
	Pprof__Profile *profile = &message->profile;

	profile->period_measure = NEW(Pprof__Measure);
	*profile->period_measure = *profile->measures[measure];
	profile->period = period;
	profile->default_measure = profile->period_measure->name;
}

void pprof_add_comment(struct pprof_message *message, const char *text)
{
	int64_t index = add_string(message, text);

	*APPEND(message->profile.comments, message->profile.n_comments) = index;
}

/*
 * Blanks out addresses in a name, up to `end` unless that is NULL. Some runtimes put them there, as
 * the JVM does in "Lambda$1/0x00007f31c8001000".
 */
static void strike_addresses(char *name, const char *end)
{
	for (char *next = name; *(next += strcspn(next, HEX_DIGITS)) && (!end || next < end);) {
		size_t digits = strspn(next, HEX_DIGITS);
		bool prefixed = next - name >= 2 && startswith(next - 2, "0x");

		if (digits >= (prefixed ? ADDRESS_DIGITS : BARE_ADDRESS_DIGITS))
			memset(next, '_', digits);
		next += digits;
	}
}

uint64_t pprof_add_mapping(struct pprof_message *message, const struct mapping_key *mapping,
			   const struct binary *binary)
{
	Pprof__Profile *profile = &message->profile;
	struct digest key = digest_of(binary->path);
	AUTO_FREE char *path = NULL;
	Pprof__Mapping *added;
	uint64_t id;

	digest_text(&key, binary->build_id);
	if (!message->public)
		digest_bytes(&key, mapping, sizeof(*mapping));
	id = dict_add(&message->mappings, &key) + 1;
	if (id <= profile->n_mappings)
		return id;

	path = xstrdup(message->public ? base_name(binary->path) : binary->path);
	if (message->public)
		strike_addresses(path, NULL);

	added = NEW_PART(Pprof__Mapping, pprof__mapping__descriptor);
	added->id = id;
	added->path = add_string(message, path);
	added->build_id = add_string(message, binary->build_id);
	added->has_functions = true;
	added->has_files = added->has_lines = added->has_inlined = binary->positions.count > 0;
	if (!message->public) {
		added->start = mapping->start;
		added->end = mapping->end;
		added->offset = mapping->offset;
	}
	*APPEND(profile->mappings, profile->n_mappings) = added;
	return id;
}

static void add_label(struct pprof_message *message, Pprof__Sample *sample, const char *name,
		      const char *text, int64_t number)
{
	Pprof__Label *label;

	if (!number && (!text || !*text))
		return;

	label = NEW_PART(Pprof__Label, pprof__label__descriptor);
	label->name = add_string(message, name);
	label->text = add_string(message, text);
	label->number = number;
	*APPEND(sample->labels, sample->n_labels) = label;
}

void pprof_add_sample(struct pprof_message *message, const struct process *process,
		      const uint64_t *values)
{
	Pprof__Sample *sample = NEW_PART(Pprof__Sample, pprof__sample__descriptor);

	*APPEND(message->profile.samples, message->profile.n_samples) = sample;
	for (size_t i = 0; i < message->profile.n_measures; i++)
		*APPEND(sample->values, sample->n_values) = (int64_t)min(values[i], INT64_MAX);
	if (!process)
		return;

	for (size_t i = 0; i < LENGTH(pprof_labels); i++)
		add_label(message, sample, label_names[pprof_labels[i]],
			  process->labels[pprof_labels[i]], 0);
	if (!message->public && !process_is_sum(process))
		add_label(message, sample, "pid", NULL, process->key.pid);
}

/* Adds a line to a location. `frame` gives the linkage name, file and line, where known. */
static void add_line(struct pprof_message *message, Pprof__Location *location, const char *name,
		     const struct position_frame *frame)
{
	Pprof__Profile *profile = &message->profile;
	Pprof__Line *line = NEW_PART(Pprof__Line, pprof__line__descriptor);
	int64_t fields[] = { add_string(message, name), add_string(message, frame->function),
			     add_string(message, frame->file), frame->function_line };
	struct digest key = { 0 };
	Pprof__Function *function;

	digest_bytes(&key, fields, sizeof(fields));
	line->function = dict_add(&message->functions, &key) + 1;
	line->line = frame->line;
	*APPEND(location->lines, location->n_lines) = line;
	if (line->function <= profile->n_functions)
		return;

	function = NEW_PART(Pprof__Function, pprof__function__descriptor);
	function->id = line->function;
	function->name = fields[0];
	function->linkage_name = fields[1];
	function->file = fields[2];
	function->first_line = fields[3];
	*APPEND(profile->functions, profile->n_functions) = function;
}

/* Adds a location to the last sample. Gives it if it is new, and so still has to be filled. */
static Pprof__Location *add_location(struct pprof_message *message, const struct digest *key)
{
	Pprof__Profile *profile = &message->profile;
	Pprof__Sample *sample = profile->samples[profile->n_samples - 1];
	uint64_t id = dict_add(&message->locations, key) + 1;
	Pprof__Location *location;

	*APPEND(sample->locations, sample->n_locations) = id;
	if (id <= profile->n_locations)
		return NULL;

	location = NEW_PART(Pprof__Location, pprof__location__descriptor);
	location->id = id;
	*APPEND(profile->locations, profile->n_locations) = location;
	return location;
}

void pprof_add_marker(struct pprof_message *message, const char *name)
{
	struct digest key = digest_of(name);
	Pprof__Location *location;

	location = add_location(message, &key);
	if (location)
		add_line(message, location, name, &(struct position_frame){ 0 });
}

void pprof_add_line(struct pprof_message *message, const struct position_frame *frame)
{
	struct digest key = digest_of(frame->function);
	Pprof__Location *location;

	digest_bytes(&key, &frame->line, sizeof(frame->line));
	location = add_location(message, &key);
	if (location)
		add_line(message, location, frame->function, frame);
}

/* A function's name without addresses. An unnamed one keeps its offset only if it is in a file. */
static char *name_in_public(const struct location *location)
{
	char *name = name_function(location);
	bool by_offset =
		location->symbol && !*location->symbol->name && *location->binary->path == '/';

	strike_addresses(name, by_offset ? strrchr(name, '@') : NULL);
	return name;
}

/* In public a file has no directory. */
static void add_source_line(struct pprof_message *message, Pprof__Location *added, const char *name,
			    struct position_frame frame)
{
	if (message->public) {
		frame.function = NULL;
		frame.file = frame.file ? (char *)base_name(frame.file) : NULL;
	}
	add_line(message, added, name, &frame);
}

/* Go's compiler expects no wrapper between a call and its method, as in Go's own profiles. */
static bool is_only_wrappers(const struct position *position)
{
	for (size_t i = 0; position && i < position->count; i++)
		if (!position->frames[i].wrapper)
			return false;
	return position;
}

static void add_lines(struct pprof_message *message, Pprof__Location *added,
		      const struct location *location)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *name = message->public ? name_in_public(location) : name_function(location);
	struct position_frame outermost = { 0 };

	for (size_t i = 0; i < location_inlined(location); i++) {
		AUTO_FREE char *inlined = name_inlined(location, i);

		if (!position->frames[i].wrapper)
			add_source_line(message, added, inlined, position->frames[i]);
	}
	if (position)
		outermost = position->frames[position->count - 1];
	outermost.function = location->symbol ? location->symbol->name : NULL;
	if (!outermost.wrapper || !added->n_lines)
		add_source_line(message, added, name, outermost);
}

static void digest_lines(struct digest *key, const struct position *position)
{
	for (size_t i = 0; position && i < position->count; i++) {
		digest_text(key, position->frames[i].function ?: "");
		digest_bytes(key, &position->frames[i].line, sizeof(position->frames[i].line));
	}
}

void pprof_digest_frame(struct digest *key, const struct location *location, bool public)
{
	const struct symbol *symbol = location->symbol;

	digest_bytes(key, &location->place->context, sizeof(location->place->context));
	if (location->binary)
		digest_bytes(key, &location->binary->key, sizeof(location->binary->key));
	if (symbol)
		digest_bytes(key, &symbol->offset, sizeof(symbol->offset));
	if (public) {
		digest_lines(key, location_position(location));
	} else {
		digest_bytes(key, &location->place->address, sizeof(location->place->address));
		digest_bytes(key, &location->place->flags, sizeof(location->place->flags));
	}
}

void pprof_add_frame(struct pprof_message *message, const struct process *process,
		     const struct location *location, bool is_outermost)
{
	const struct place_key *place = location->place;
	struct digest key = { 0 };
	Pprof__Location *added;

	if (is_only_wrappers(location_position(location)) && !is_outermost)
		return;

	pprof_digest_frame(&key, location, message->public);
	added = add_location(message, &key);
	if (!added)
		return;

	if (location->binary)
		added->mapping = pprof_add_mapping(
			message, dict_row(&process->mappings, place->mapping), location->binary);

	/* pprof wants a caller's address to lie within the call. */
	if (!message->public)
		added->address =
			place->address - (place->address && place->flags & PLACE_RETURN ? 1 : 0);
	add_lines(message, added, location);
}

size_t pprof_message_size(const struct pprof_message *message)
{
	return pprof__profile__get_packed_size(&message->profile);
}

int pprof_message_pack(const struct pprof_message *message, struct buffer *into)
{
	size_t size = pprof_message_size(message);
	AUTO_FREE uint8_t *packed = NULL;

	if (size > INT32_MAX)
		return fail(-EFBIG,
			    "pprof reads no profile of over 2 GiB; narrow it with a filter");

	packed = allocate(size, 1);
	return put_gzip(into, packed, pprof__profile__pack(&message->profile, packed), GZIP_USUAL);
}
