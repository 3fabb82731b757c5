/* SPDX-License-Identifier: BSD-2-Clause */
/* The data of the HTML report. web/types.d.ts describes it, and web/ draws it. */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/base/json.h"

struct html_page {
	const struct code_index *code_index;
	struct dict annotated; /* the keys of the functions that have a page, in their order */
};

/* Takes over the name. */
void html_set_name(json *object, const char *key, char *name);

/* Sets "function", if the location's has a page. */
void html_link_function(const struct html_page *page, json *object,
			const struct location *location);

json *html_tables(const struct html_page *page);
json *html_flame(const struct html_page *page);
