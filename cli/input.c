/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/input.h"

#include "cli/output/profile_file.h"
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/code/resolve.h"
#include "lib/fleet/read.h"
#include "lib/optimize/match.h"
#include "lib/report/empty.h"
#include "lib/store/recording.h"
#include "lib/store/store.h"

const struct option_spec input_options[] = {
	{ "input", "FILE", "read a profile file", OPTION_TEXT, offsetof(struct input, file),
	  .letter = 'i' },
	{ "socket", "PATH", "ask the daemon (default " DEFAULT_SOCKET ")", OPTION_TEXT,
	  .offset = offsetof(struct input, socket) },
	{ "symbols", "DIR", "look here for unstripped binaries and debug files", OPTION_TEXT,
	  .offset = offsetof(struct input, symbols) },
	{ "lines", NULL, "add source lines and inlined functions", OPTION_FLAG,
	  .offset = offsetof(struct input, lines) },
	{ 0 },
};

const struct option_spec input_fleet_options[] = {
	{ "fleet", "URL", "read the sum of a fleet from ClickHouse", OPTION_CUSTOM,
	  offsetof(struct input, fleet.url), .parse = fleet_parse_url },
	{ 0 },
};

const struct option_spec scope_options[] = {
	{ "host", "NAME,...", "only these machines of the fleet", OPTION_CUSTOM,
	  offsetof(struct fleet_scope, hosts), .parse = fleet_add_hosts },
	{ "label", "KEY=VALUE,...", "only its machines that have all these labels", OPTION_CUSTOM,
	  offsetof(struct fleet_scope, labels), .parse = fleet_add_labels },
	{ 0 },
};

static bool is_fleet(const struct input *input)
{
	return *input->fleet.url.base;
}

static bool has_scope(const struct input *input)
{
	return *input->scope.hosts.texts || *input->scope.labels.texts;
}

void input_check(const struct usage *usage, const struct input *input)
{
	if (!!*input->file + !!*input->socket + is_fleet(input) > 1)
		usage_error(usage, "-i, --socket and --fleet exclude each other");
	if (!is_fleet(input) &&
	    (has_scope(input) || *input->fleet.credentials_file || *input->fleet.ca_file))
		usage_error(usage,
			    "--host, --label, --credentials-file and --ca-file need --fleet");
	if (input->filter.until && input->filter.since > input->filter.until)
		usage_error(usage, "--since is later than --until");
}

bool input_is_named(const struct input *input)
{
	return *input->file || *input->socket || is_fleet(input);
}

/* A profile is known by its suffix or its content, so a file that is called "main" is no danger. */
static bool names_profile(const char *word)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (streq(strrchr(word, '.'), strrchr(DEFAULT_PROFILE, '.')))
		return true;
	if (stat(word, &status) == 0 && S_ISREG(status.st_mode))
		fd = open(word, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd >= 0 && (store_kind_of(fd) == STORE_SEALED || store_kind_of(fd) == STORE_LOGGED);
}

static void take_operands(const struct usage *usage, struct input *input, char **words,
			  const char **operand)
{
	if (operand)
		*operand = NULL;

	for (; *words; words++) {
		if (operand && !*operand && (input_is_named(input) || !names_profile(*words)))
			*operand = *words;
		else if (input_is_named(input))
			usage_error(usage,
				    "unexpected argument '%s', as the input is given already",
				    *words);
		else if (!**words || strlen(*words) >= sizeof(input->file))
			usage_error(usage, "the name of the profile file is empty or too long");
		else
			fill_text(input->file, sizeof(input->file), *words);
	}
}

bool is_own_file(const char *path)
{
	const char *sudo_uid = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (status.st_uid == geteuid() || status.st_uid == 0 ||
		(sudo_uid && status.st_uid == strtoul(sudo_uid, NULL, 10)));
}

/* A question about a time or a capture is for the daemon, and must fail while that is down. */
static void choose_default(struct input *input)
{
	const struct filter *filter = &input->filter;

	if (filter->since || filter->until || filter->capture || !is_own_file(DEFAULT_PROFILE))
		return;

	if (varlink_is_absent(DEFAULT_SOCKET)) {
		log_info("reading %s, as no daemon runs", DEFAULT_PROFILE);
		fill_text(input->file, sizeof(input->file), DEFAULT_PROFILE);
	} else if (isatty(STDERR_FILENO)) {
		log_info("asking the daemon; name %s to read that file", DEFAULT_PROFILE);
	}
}

void input_parse(const struct usage *usage, const struct option_group *groups, struct input *input,
		 int argc, char **argv, const char **operand)
{
	options_reset(groups);
	take_operands(usage, input, argv + options_parse(usage, groups, argc, argv), operand);
	input_check(usage, input);
	if (!input_is_named(input))
		choose_default(input);
}

static void set_time(json *object, const char *key, uint64_t time)
{
	AUTO_FREE char *text = xasprintf("@%llu.%09llu", time / SECOND, time % SECOND);

	if (time)
		json_set_text(object, key, text);
}

/* JSON cannot carry a name that is not UTF-8, so such a name is filtered by the client alone. */
static bool can_be_sent(const char *name)
{
	AUTO_FREE char *valid = text_valid(name);

	return streq(valid, name);
}

static void set_name(json *object, const char *key, const char *name)
{
	if (can_be_sent(name))
		json_set_text(object, key, name);
}

/* The parameters of a download that is only to be summed. */
static json *json_of_filter(const struct filter *filter)
{
	json *object = json_new();

	json_set_flag(object, "summed", true);
	if (filter->pid.given)
		json_set_number(object, "pid", filter->pid.value);
	set_name(object, "comm", filter->comm);
	set_name(object, "thread", filter->thread);
	set_name(object, "exe", filter->exe);
	set_name(object, "unit", filter->unit);
	set_name(object, "container", filter->container);
	set_name(object, "build_id", filter->build_id);
	set_time(object, "since", filter->since);
	set_time(object, "until", filter->until);
	json_set_nonzero(object, "capture", filter->capture);
	if (filter->mode)
		json_set_text(object, "mode", mode_names[filter->mode - 1]);

	/* To choose a thread by itself, the client needs each thread's own counts. */
	if (!can_be_sent(filter->thread))
		return object;
	json_set_text(object, "stacks", stack_detail_names[filter->detail.stacks]);
	json_set_text(object, "branches", step_detail_names[filter->detail.steps]);
	json_set_flag(object, "by_program", filter->detail.by_program);
	json_set_flag(object, "without_threads", filter->detail.without_threads);
	json_set_flag(object, "traces", filter->detail.traces);
	return object;
}

/* Opens the input as a store. `filter` keeps only the parts that are still to be applied. */
static int open_input(const struct input *input, struct filter *filter, struct buffer *image,
		      struct store **store)
{
	int r;

	if (*input->file)
		return store_open_file(input->file, store);

	r = remote_download(*input->socket ? input->socket : DEFAULT_SOCKET, json_of_filter(filter),
			    image);
	if (r == -ENOENT && !*input->socket)
		return fail(r, "%s Or name a file that 'brprof record' wrote", error_text(r));
	if (r < 0)
		return r;

	if (can_be_sent(filter->thread)) {
		filter->detail = (struct detail){ 0 };
		*filter->build_id = *filter->thread = '\0';
	}
	return store_open_image(image, store);
}

/* Whether the user asked to look up names and lines. Otherwise only the profile's are used. */
static bool resolves(const struct input *input)
{
	return input->lines || *input->symbols || finder_has_servers();
}

static int resolve(const struct input *input, struct selection *selection)
{
	CLEANUP(finder_free) struct finder *finder = NULL;
	int r;

	if (!resolves(input))
		return 0;

	r = finder_new(input->symbols, &finder);
	if (r < 0)
		return r;

	progress_stage(0, "reading debug information");
	resolve_profile(selection->sum, finder, input->lines);
	for (size_t i = 0; i < selection->parts.count; i++)
		if (selection->parts.items[i] != selection->sum)
			resolve_profile(selection->parts.items[i], finder, input->lines);
	return 0;
}

void warn_of_damage(const struct store *store, const char *path)
{
	AUTO_FREE char *loss = NULL;

	if (!store_damage(store))
		return;
	loss = damage_describe(store_damage(store));
	log_warning("%s is damaged: %s; the rest of it is used", path, loss);
}

static bool has_processes(const struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++)
		if (profiles->items[i]->processes.count)
			return true;
	return false;
}

static int read_store(const struct input *input, const struct filter *filter,
		      struct profiles *parts)
{
	AUTO_BUFFER struct buffer image = { 0 };
	CLEANUP(store_close) struct store *store = NULL;
	struct filter rest = *filter;
	int r;

	/* Stacks cannot be summed by function if their functions are still to be looked up. */
	if (resolves(input) && rest.detail.stacks <= STACKS_FUNCTIONS)
		rest.detail.stacks = STACKS_WHOLE;

	progress_stage(0, "reading the profile");
	r = open_input(input, &rest, &image, &store);
	if (r < 0)
		return r;

	r = store_read(store, &rest, NULL, parts);
	if (r < 0)
		return r;

	if (store_damage(store) && store_damage(store)->samples && !has_processes(parts)) {
		AUTO_FREE char *loss = damage_describe(store_damage(store));

		return fail(-EBADMSG, "%s is damaged: %s; nothing is left to show", input->file,
			    loss);
	}
	warn_of_damage(store, input->file);
	return 0;
}

static int read_fleet(const struct input *input, const struct filter *filter,
		      const struct fleet_focus *focus, struct profiles *parts)
{
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	int r;

	progress_stage(0, "asking the fleet");
	r = clickhouse_open(&input->fleet, FLEET_TIMEOUT, &server);
	if (r < 0)
		return r;
	return fleet_read(server, filter, &input->scope, focus, parts);
}

static int read_selection(const void *context, const struct filter *filter,
			  struct selection *selection)
{
	const struct input *input = context;
	int r = is_fleet(input) ? read_fleet(input, filter, NULL, &selection->parts)
				: read_store(input, filter, &selection->parts);

	selection->of_fleet = is_fleet(input);
	if (r < 0)
		return r;
	selection_sum(selection);
	return 0;
}

/* Explains an empty result by naming all filters. Trying each would load the fleet too much. */
static void explain_empty_fleet(const struct input *input)
{
	AUTO_FREE char *given = filter_options_given(&input->filter);

	if (*input->scope.hosts.texts)
		text_extend(&given, " and ", xstrdup("--host"));
	if (*input->scope.labels.texts)
		text_extend(&given, " and ", xstrdup("--label"));
	log_warning("the fleet has no samples%s%s; 'brprof fleet list' shows what it has",
		    given ? " that match " : "", given ?: "");
}

static void explain_empty(const struct input *input)
{
	if (is_fleet(input))
		explain_empty_fleet(input);
	else
		explain_empty_selection(&input->filter, read_selection, input, *input->file);
}

int input_load(const struct input *input, struct selection *selection)
{
	int r = read_selection(input, &input->filter, selection);

	if (r < 0)
		return r;

	if (selection->left_out)
		log_warning("%" PRIu64
			    " samples are left out, as their entries cannot be added to %s; "
			    "--mode chooses",
			    selection->left_out,
			    mode_names[selection->sum->window.sampling_config.mode]);
	if (!selection->sum->processes.count && !input->may_be_empty)
		explain_empty(input);
	r = input->repeats ? 0 : warn_of_hidden_threads(&input->filter, read_selection, input);
	if (r < 0)
		return r;
	return resolve(input, selection);
}

static bool is_subject(const struct binary *binary, const void *subject)
{
	return resemblance_of(subject, binary) >= BINARY_LIKELY_SAME;
}

int input_load_binary(const struct input *input, const struct subject *subject,
		      struct selection *selection)
{
	const char *build_id = subject->binary.build_id;
	struct fleet_focus focus = { is_subject, subject };
	struct filter narrower = input->filter;
	int r;

	if (is_fleet(input)) {
		r = read_fleet(input, &input->filter, &focus, &selection->parts);
		if (r < 0)
			return r;
		if (!selection->parts.count)
			explain_empty(input);
		return warn_of_hidden_threads(&input->filter, read_selection, input);
	}
	if (*input->file || *input->filter.build_id || !*build_id)
		return input_load(input, selection);

	fill_text(narrower.build_id, sizeof(narrower.build_id), build_id);
	r = read_selection(input, &narrower, selection);
	if (r < 0)
		return r;
	if (selection->sum->processes.count)
		return warn_of_hidden_threads(&input->filter, read_selection, input);

	selection_clear(selection);
	return input_load(input, selection);
}
