# SPDX-License-Identifier: BSD-2-Clause
"""Headless Chromium, for the tests and the benchmark of the HTML report."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900")


@contextmanager
def chromium() -> Iterator[Any]:
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is not installed"

    options: Any = webdriver.ChromeOptions()
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(driver), options=options) as browser:
        yield browser
