/* SPDX-License-Identifier: BSD-2-Clause */
/* `brprof report`: a summary and views of a profile, as text or JSON. */
#pragma once

#include "lib/profile/detail.h"
#include "lib/profile/selection.h"
#include "lib/report/views.h"

extern const char *const report_view_names[REPORT_VIEW_COUNT + 1];

/* Gives the view as this index can fill it, which is not REPORT_ALL. */
const struct view_spec *report_view_in(const struct code_index *code_index, enum report_view view);

/* Finds the field for a --sort key among the view's figures. A failure lists the keys. */
int report_find_sort(enum report_view view, const char *key, enum field *field);

/* Gives the least detail from which the report comes out the same. */
struct detail report_detail(const struct report_settings *settings);

/* Prints the lines that say where the counts came from. */
void report_print_summary(const struct selection *selection, FILE *out);

/* `code_index` must be the index of the same selection. */
void report_write(const struct selection *selection, const struct code_index *code_index,
		  const struct report_settings *settings, FILE *out);
