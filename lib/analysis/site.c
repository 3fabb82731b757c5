/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/site.h"

struct site site_of_function(const struct profile *profile, const struct location *location)
{
	if (!location->binary)
		return (struct site){ location->place->context, NO_ROW, NO_ROW };
	return (struct site){ location->symbol ? location->symbol->offset : UINT64_MAX,
			      dict_number(&profile->binaries, location->binary), NO_ROW };
}

struct digest digest_of_callers(const struct process *process, uint32_t chain, size_t depth)
{
	struct digest digest = { 0 };

	CHAIN_FOR_EACH(link, process, chain) {
		struct site site;

		if (depth-- == 0)
			break;
		site = site_of_place(process, link->place);
		digest_bytes(&digest, &site, sizeof(site));
	}
	return digest;
}

uint32_t first_at_site(const struct dict *rows, const struct site *site)
{
	return lower_bound(rows->rows, rows->count, rows->row_size, site, site_order);
}
