/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history/deletions.h"

#include <time.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

#define QUIET_TIME HOUR

static char *describe_reasons(const struct upkeep *deleted)
{
	if (!deleted->evicted)
		return xstrdup("older than max_age");
	if (!deleted->expired)
		return xstrdup("to stay within max_size");
	return xasprintf("%s older than max_age and %s to stay within max_size",
			 GROUPED(deleted->expired), GROUPED(deleted->evicted));
}

void deletion_log_flush(struct deletion_log *log)
{
	const struct upkeep *deleted = &log->unlogged;
	uint64_t windows = deleted->expired + deleted->evicted;
	time_t until = (time_t)(deleted->deleted_until / SECOND);
	char date[sizeof(" up to 2026-01-31 14:05:00")] = "";
	AUTO_FREE char *reasons = NULL;
	struct tm local;

	if (!windows)
		return;

	if (until && localtime_r(&until, &local))
		strftime(date, sizeof(date), " up to %F %T", &local);
	reasons = describe_reasons(deleted);
	log_info("deleted %s window%s with %s samples%s from the history, %s", GROUPED(windows),
		 windows == 1 ? "" : "s", GROUPED(deleted->deleted_samples), date, reasons);
	log->unlogged = (struct upkeep){ 0 };
	log->quiet_until = monotonic_now() + QUIET_TIME;
}

void deletion_log_add(struct deletion_log *log, const struct upkeep *upkeep,
		      const struct retention *retention)
{
	if (retention->max_age != log->retention.max_age ||
	    retention->max_size != log->retention.max_size) {
		deletion_log_flush(log);
		log->retention = *retention;
		log->quiet_until = 0;
	}

	log->unlogged.expired += upkeep->expired;
	log->unlogged.evicted += upkeep->evicted;
	log->unlogged.deleted_samples += upkeep->deleted_samples;
	log->unlogged.deleted_until = max(log->unlogged.deleted_until, upkeep->deleted_until);
	if (monotonic_now() >= log->quiet_until)
		deletion_log_flush(log);
}
