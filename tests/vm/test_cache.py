"""The cache survives interruption and concurrent use."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.guests.cache import cached


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BRPROF_VM_CACHE", str(tmp_path))


def test_interrupted_entry_is_made_afresh():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("entry", [], interrupted)
    entry = cached("entry", [], lambda directory: (directory / "whole").touch())
    assert [file.name for file in entry.iterdir()] == ["whole"]


def test_concurrent_users_share_one_fill():
    fills = []

    def fill(directory):
        fills.append(directory)
        time.sleep(0.1)

    with ThreadPoolExecutor(4) as threads:
        entries = set(threads.map(lambda _: cached("entry", [], fill), range(4)))
    assert len(entries) == len(fills) == 1


def test_changed_source_gets_a_new_entry(tmp_path):
    source = tmp_path / "source"
    entries = set()
    for text in ("old", "new", "old"):
        source.write_text(text)
        entries.add(cached("entry", [source], lambda directory: None))
    assert len(entries) == 2
