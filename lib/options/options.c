/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/options/options.h"

#include <getopt.h>
#include <sys/ioctl.h>

#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#define MAX_OPTIONS 64
#define HELP_COLUMN 32

/* getopt's values for options without a letter. */
enum {
	CODE_VERSION = 256,
	CODE_FIRST,
};

struct parser {
	struct option longs[MAX_OPTIONS + 3];
	char letters[2 * MAX_OPTIONS + 4];
	const struct option_spec *specs[MAX_OPTIONS];
	void *settings[MAX_OPTIONS];
	bool given[MAX_OPTIONS];
	size_t count;
};

static const struct option_spec help_option = { "help", NULL, "show this text", .letter = 'h' };

static int set_flag(const char *text, bool *field)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", NULL };
	int choice = text ? parse_choice(text, words) : 1;

	if (choice < 0)
		return choice;
	*field = choice % 2;
	return 0;
}

int option_parse_yes_or_no(const char *text, void *field)
{
	return set_flag(text, field);
}

int option_set(const struct option_spec *spec, void *settings, const char *text)
{
	void *field = (char *)settings + spec->offset;
	int r = spec->needs_unit ? check_unambiguous(text, spec->needs_unit) : 0;

	if (r < 0)
		return r;

	switch (spec->type) {
	case OPTION_FLAG:
		return set_flag(text, field);
	case OPTION_TEXT:
		if (!*text)
			return fail(-EINVAL, "the value is empty");
		if (strlen(text) >= OPTION_TEXT_SIZE)
			return fail(-EINVAL, "the value is over %d bytes", OPTION_TEXT_SIZE - 1);
		fill_text(field, OPTION_TEXT_SIZE, text);
		return 0;
	case OPTION_NUMBER:
		return parse_number(text, spec->low, spec->high, field);
	case OPTION_DURATION:
		return parse_duration(text, spec->low, spec->high, field);
	case OPTION_SIZE:
		return parse_size(text, spec->low, spec->high, field);
	case OPTION_TIME:
		return parse_time(text, field);
	case OPTION_CHOICE:
		r = parse_choice(text, spec->choices);
		if (r < 0)
			return r;
		*(int *)field = r;
		return 0;
	case OPTION_CUSTOM:
		return spec->parse(text, field);
	}
	return -EINVAL;
}

void options_reset(const struct option_group *groups)
{
	for (; groups->specs; groups++)
		for (const struct option_spec *spec = groups->specs; spec->name; spec++)
			if (spec->initial && option_set(spec, groups->settings, spec->initial) < 0)
				abort();
}

static char *meaning_of(const struct option_spec *spec)
{
	char *text = xstrdup(spec->help);

	for (size_t i = 0; spec->choices && spec->choices[i]; i++)
		text_extend(&text, i ? ", " : ": ", xstrdup(spec->choices[i]));
	if (spec->initial)
		text_extend(&text, " ", xasprintf("(default %s)", spec->initial));
	return text;
}

/* Gives the columns that a terminal has beside the options' names. A pipe has no limit. */
static size_t room_for_meaning(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col < 2 * HELP_COLUMN)
		return SIZE_MAX;
	return size.ws_col - HELP_COLUMN;
}

static void print_option(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
	AUTO_FREE char *meaning = meaning_of(spec);
	size_t room = room_for_meaning();
	const char *rest = meaning, *space;

	width += printf("--%s %s", spec->name, spec->value ?: "");
	if (width >= HELP_COLUMN && room != SIZE_MAX) {
		putchar('\n');
		width = 0;
	}
	printf("%*s", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "");
	for (; strlen(rest) > room && (space = memrchr(rest, ' ', room + 1)); rest = space + 1)
		printf("%.*s\n%*s", (int)(space - rest), rest, HELP_COLUMN, "");
	puts(rest);
}

static void print_help(const struct usage *usage, const struct parser *parser)
{
	printf("Usage: %s %s\n\n%s\n\nOptions:\n", usage->command, usage->synopsis, usage->about);
	for (size_t i = 0; i < parser->count; i++)
		print_option(parser->specs[i]);
	print_option(&help_option);
	if (usage->examples)
		printf("\nExamples:\n%s", usage->examples);
}

static void print_rows(const char *kind, const char *lines)
{
	while (lines && *lines) {
		size_t length = strcspn(lines, "\n");

		printf("%s\t%.*s\n", kind, (int)length, lines);
		lines += length + (lines[length] != '\0');
	}
}

static const char *choice_at(const struct option_spec *spec, size_t index)
{
	if (spec->choices)
		return spec->choices[index];
	return spec->name_choice ? spec->name_choice(index) : NULL;
}

static void print_option_row(const struct option_spec *spec, const char *section)
{
	AUTO_FREE char *meaning = meaning_of(spec);

	printf("option\t%s\t%.1s\t%s\t", spec->name, &spec->letter, spec->value ?: "");
	for (size_t i = 0; choice_at(spec, i); i++)
		printf("%s%s", i ? " " : "", choice_at(spec, i));
	printf("\t%s\t%s\t", spec->initial ?: "", section ?: "");
	puts(meaning);
}

static void print_table(const struct usage *usage, const struct option_group *groups)
{
	print_rows("synopsis", usage->synopsis);
	print_rows("about", usage->about);
	print_rows("example", usage->examples);
	if (usage->runs_command || usage->reads_files)
		print_rows("operands", usage->runs_command ? "command" : "files");
	for (; groups->specs; groups++)
		for (const struct option_spec *spec = groups->specs; spec->name; spec++)
			print_option_row(spec, groups->section);
	print_option_row(&help_option, NULL);
}

void usage_error(const struct usage *usage, const char *format, ...)
{
	char text[OPTION_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_error("%s; see '%s --help'", text, usage->command);
	exit(EXIT_USAGE);
}

static void add_option(struct parser *parser, const struct option_spec *spec, void *settings)
{
	bool takes_value = spec->type != OPTION_FLAG;

	if (parser->count == MAX_OPTIONS)
		abort();
	if (spec->letter)
		sprintf(strchr(parser->letters, '\0'), "%c%s", spec->letter,
			takes_value ? ":" : "");

	parser->longs[parser->count] = (struct option){
		.name = spec->name,
		.has_arg = takes_value ? required_argument : no_argument,
		.val = spec->letter ?: CODE_FIRST + (int)parser->count,
	};
	parser->specs[parser->count] = spec;
	parser->settings[parser->count++] = settings;
}

static void apply(const struct usage *usage, struct parser *parser, int code)
{
	for (size_t i = 0; i < parser->count; i++) {
		int r;

		if (parser->longs[i].val != code)
			continue;
		if (parser->given[i] && parser->specs[i]->once)
			usage_error(usage, "--%s is given twice; give one list, with commas",
				    parser->specs[i]->name);
		parser->given[i] = true;

		r = option_set(parser->specs[i], parser->settings[i], optarg);
		if (r < 0)
			usage_error(usage, "--%s: %s", parser->specs[i]->name, error_text(r));
		if (usage->given)
			usage->given(parser->specs[i], optarg, usage->context);
	}
}

int options_parse(const struct usage *usage, const struct option_group *groups, int argc,
		  char **argv)
{
	struct parser parser = { 0 };
	int code;

	fill_text(parser.letters, sizeof(parser.letters), usage->runs_command ? "+:h" : ":h");
	for (const struct option_group *group = groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			add_option(&parser, spec, group->settings);
	parser.longs[parser.count] = (struct option){ "help", optional_argument, NULL, 'h' };
	parser.longs[parser.count + 1] = (struct option){ "version", 0, NULL, CODE_VERSION };

	optind = 0;
	while ((code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) >= 0) {
		if (code == ':')
			usage_error(usage, "%s needs a value", argv[optind - 1]);
		if (code == '?' && optopt > 0 && optopt < CODE_VERSION)
			usage_error(usage, "unknown option -%c", optopt);
		if (code == '?' || (code == 'h' && optarg && !streq(optarg, "table")))
			usage_error(usage, "unknown option %s", argv[optind - 1]);

		if (code == 'h' && optarg)
			print_table(usage, groups);
		else if (code == 'h')
			print_help(usage, &parser);
		else if (code == CODE_VERSION)
			printf("%s %s\n", program_invocation_short_name, brprof_version);
		if (code == 'h' || code == CODE_VERSION)
			exit(EXIT_SUCCESS);
		apply(usage, &parser, code);
	}
	return optind;
}

void options_parse_all(const struct usage *usage, const struct option_group *groups, int argc,
		       char **argv)
{
	int first = options_parse(usage, groups, argc, argv);

	if (first < argc)
		usage_error(usage, "unexpected argument '%s'", argv[first]);
}
