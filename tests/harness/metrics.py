# SPDX-License-Identifier: BSD-2-Clause
"""Prometheus's text format, read strictly."""

import re

LABEL = re.compile(r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"')
LINE = re.compile(rf"(?P<name>\w+)(?:{{(?P<labels>(?:{LABEL.pattern},?)*)}})? (?P<value>\S+)")


def unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.series: dict[str, list[tuple[dict[str, str], float]]] = {}
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                self._add(line)

    def _add(self, line: str) -> None:
        match = LINE.fullmatch(line)
        assert match, f"not a series: {line!r}"
        labels = {name: unescape(value) for name, value in LABEL.findall(match["labels"] or "")}
        family = self.series.setdefault(match["name"], [])
        assert all(labels != other for other, _ in family), f"a series comes twice: {line!r}"
        family.append((labels, float(match["value"])))

    def __contains__(self, name: str) -> bool:
        return name in self.series

    def __getitem__(self, name: str) -> float:
        """The sum of the metric's series."""
        return sum(value for _, value in self.series[name])

    def by(self, name: str, label: str) -> dict[str, float]:
        """The metric's series, summed by one label."""
        sums: dict[str, float] = {}
        for labels, value in self.series.get(name, []):
            sums[labels[label]] = sums.get(labels[label], 0) + value
        return sums
