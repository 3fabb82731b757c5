# SPDX-License-Identifier: BSD-2-Clause

LINTERS += lint-system

.PHONY: lint-system
lint-system:
	flake8 tests/system
	cd tests/system && $(MYPY) harness conftest.py
