/* SPDX-License-Identifier: BSD-2-Clause */
/* The configuration file, with every key's own parser. */
#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *arguments[] = { (char *)"brprofd", (char *)"--config", (char *)as_file(data, size),
			      NULL };
	static struct config config;
	int r = config_load(LENGTH(arguments) - 1, arguments, &config);

	if (r < 0)
		require(!streq(error_text(r), strerror(-r)));
	else
		require(config.sampling.frequency && config_drain_interval(&config) &&
			config.overhead_budget >= 0 && config.overhead_budget <= 1);
	return 0;
}
