/* SPDX-License-Identifier: BSD-2-Clause */
/* Says which filter emptied a selection. */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/selection.h"

typedef int selection_reader(const void *context, const struct filter *filter,
			     struct selection *into);

/*
 * Adds the filters one at a time, reading again with each, and logs the first that leaves nothing.
 * With `may_read_all` it also reads with none, to say what there is instead.
 */
void explain_empty_selection(const struct filter *filter, selection_reader *read,
			     const void *context, bool may_read_all);

/* Lists the filters given, as "--pid and --comm", to free. Gives NULL if there are none. */
char *filter_options_given(const struct filter *filter);

/* Warns of the samples that --thread leaves out although they may be of that thread. */
int warn_of_hidden_threads(const struct filter *filter, selection_reader *read,
			   const void *context);
