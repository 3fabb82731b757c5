# SPDX-License-Identifier: BSD-2-Clause
FULL_TESTS += test-monitoring
LINTERS    += lint-monitoring

.PHONY: test-monitoring lint-monitoring
test-monitoring: all
	BRPROF_BUILD=$(abspath $(OUT)) $(PYTEST) tests/monitoring

lint-monitoring:
	cd tests/monitoring && MYPYPATH=../system $(MYPY) conftest.py prometheus.py
	promtool check config --lint-fatal config/prometheus.yml
