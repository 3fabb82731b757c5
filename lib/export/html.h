/* SPDX-License-Identifier: BSD-2-Clause */
/* The data of the HTML report. web/types.d.ts describes it, and web/ draws it. */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/base/json.h"

struct html_page {
	const struct code_index *code_index;
	struct dict annotated; /* the keys of the functions that have a page, in their order */
};

/* Sets the member "function" to the number of the location's function, if that has a page. */
static inline void html_link_function(const struct html_page *page, json *object,
				      const struct location *location)
{
	struct site key = site_of_function(page->code_index->profile, location);
	uint32_t number = dict_find(&page->annotated, &key);

	if (number != NO_ROW)
		json_set_number(object, "function", number);
}

json *html_flame(const struct html_page *page);
