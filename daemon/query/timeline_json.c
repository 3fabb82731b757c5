/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/query/timeline_json.h"

static void set_seconds(json *object, const char *key, uint64_t nanoseconds)
{
	if (nanoseconds)
		json_set_real(object, key, (double)nanoseconds / SECOND);
}

static json *json_of_window(const struct timeline_window *window)
{
	json *object = json_new();

	set_seconds(object, "start", window->start);
	set_seconds(object, "end", window->end);
	set_seconds(object, "duration", window->duration);
	json_set_nonzero(object, "frequency", window->frequency);
	json_set_nonzero(object, "period", window->period);
	json_set_flag(object, "scaled", window->slowdown > 1);
	json_set_number(object, "samples", window->samples);
	return object;
}

static json *json_of_series(const struct timeline_series *series, size_t window_count)
{
	json *object = json_new(), *samples;

	for (size_t i = 0; i < LABEL_COUNT; i++)
		json_set_text(object, label_names[i], series->labels[i]);
	json_set_number(object, "total", series->total);
	samples = json_set(object, "samples", json_new_list());
	for (size_t i = 0; i < window_count; i++)
		json_append(samples, json_object_new_uint64(series->samples[i]));
	return object;
}

json *json_of_timeline(const struct timeline *timeline)
{
	json *object = json_new();
	json *windows = json_set(object, "windows", json_new_list());
	json *list = json_set(object, "series", json_new_list());

	for (size_t i = 0; i < timeline->window_count; i++)
		json_append(windows, json_of_window(&timeline->windows[i]));
	FOR_EACH(const struct timeline_series, series, &timeline->series)
		json_append(list, json_of_series(series, timeline->window_count));
	return object;
}
