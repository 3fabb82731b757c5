# SPDX-License-Identifier: BSD-2-Clause
"""Real programs with seeded inputs. Each runs in one process, for about a second at scale 1."""

import functools
import math
import os
import random
import struct
import subprocess
import wave
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

SEED = 1

# What glibc must not see, to pick each family of string functions on a CPU that has them all.
AVX512 = "-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"
STRING_VARIANTS = {
    "native": "",
    "avx2": f"glibc.cpu.hwcaps={AVX512}",
    "sse2": f"glibc.cpu.hwcaps={AVX512},-AVX2,-AVX,-AVX_Fast_Unaligned_Load,-SSE4_2,-SSSE3",
}


@dataclass(frozen=True)
class Workload:
    """A command that needs no standard input. Its standard output is of no interest."""

    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)

    def environment(self, strings: str = "native") -> dict[str, str]:
        return {**os.environ, **self.variables, "GLIBC_TUNABLES": STRING_VARIANTS[strings]}

    def settings(self, strings: str = "native") -> list[str]:
        """The same, as arguments for env."""
        return [*(f"{name}={value}" for name, value in self.variables.items()),
                f"GLIBC_TUNABLES={STRING_VARIANTS[strings]}"]


def write(path: Path, text: str) -> str:
    path.write_text(text)
    return str(path)


@functools.cache
def prose(size: int) -> str:
    """Made-up words whose frequencies fall off as those of a real language do."""
    chance = random.Random(SEED)
    words = ["".join(chance.choices("eeettaaooiinnsshrdlucmfwypvbgk", k=chance.randint(2, 10)))
             for _ in range(20000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chosen = chance.choices(words, weights, k=size // 7)
    return "\n".join(" ".join(chosen[start:start + 12]) for start in range(0, len(chosen), 12))


def gzip(folder: Path, scale: float) -> Workload:
    return Workload(["gzip", "-c", write(folder / "gzip.txt", prose(int(9e6 * scale)))])


def xz(folder: Path, scale: float) -> Workload:
    return Workload(["xz", "-T1", "-c", write(folder / "xz.txt", prose(int(1.5e6 * scale)))])


SQL = """
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, item INTEGER, price INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO orders SELECT i, 'customer ' || (i * 7919 % 5003), i * 31 % 997, i * 17 % 499 FROM n;
CREATE INDEX by_customer ON orders(customer, item);
SELECT customer, count(*), sum(price) FROM orders GROUP BY customer ORDER BY 3 DESC LIMIT 5;
SELECT count(*) FROM orders a JOIN orders b USING (customer, item) WHERE a.price < 300;
UPDATE orders SET price = price + 1 WHERE customer LIKE '%7%';
SELECT item, max(price) FROM orders GROUP BY item ORDER BY 2, 1 LIMIT 5;
"""


def sqlite3(folder: Path, scale: float) -> Workload:
    return Workload(["sqlite3", "-init", os.devnull, ":memory:",
                     SQL.format(rows=int(200000 * scale))])


PYTHON = """
import collections, heapq, json, re, sys

class Node:
    def __init__(self, word):
        self.word, self.left, self.right = word, None, None

def insert(node, word):
    if node is None:
        return Node(word)
    if word < node.word:
        node.left = insert(node.left, word)
    elif word > node.word:
        node.right = insert(node.right, word)
    return node

counts, root = collections.Counter(), None
for line in open(sys.argv[1]):
    words = re.findall(r"[a-z]+", line)
    counts.update(word.title() for word in words)
    for word in json.loads(json.dumps(words))[::2]:
        root = insert(root, word)
print(heapq.nlargest(5, counts.items(), key=lambda item: item[1]), sorted(counts)[:5])
"""


def python3(folder: Path, scale: float) -> Workload:
    return Workload(["/usr/bin/python3", "-S", write(folder / "words.py", PYTHON),
                     write(folder / "words.txt", prose(int(2e6 * scale)))],
                    {"PYTHONHASHSEED": str(SEED)})


AWK = """
{
    for (i = 1; i <= NF; i++) {
        count[$i]++
        size = length($i)
        mean += (size - mean) / ++words
        for (j = 2; j * j <= size + NR % 200; j++)
            if (int(size / j) * j == size) factors++
        if (size > mean) longer += sqrt(size)
    }
}
END { for (word in count) if (count[word] > words / 100) print word, mean, factors, longer }
"""


def mawk(folder: Path, scale: float) -> Workload:
    """An interpreter that has no other numbers than doubles."""
    return Workload(["mawk", AWK, write(folder / "mawk.txt", prose(int(5e6 * scale)))])


def c_function(number: int, chance: random.Random) -> str:
    def term() -> str:
        return chance.choice(["a", "b", "sum", "i", "p[i]", "p[i + 1]", str(chance.randint(1, 99))])

    def expression() -> str:
        return f"({term()} {chance.choice('+-*&|^')} {term()}) {chance.choice('+-^')} {term()}"

    def statement() -> str:
        return chance.choice([
            f"if ({expression()} > {term()}) sum += {expression()}; else a = {expression()};",
            f"switch (({expression()}) & 3) {{ case 0: b++; break; case 1: sum -= {term()}; }}",
            f"p[i] = {expression()};",
            f"sum += f{chance.randint(0, number)}(p, {term()}, {expression()});",
        ])

    body = "\n".join(statement() for _ in range(6))
    return (f"int f{number}(int *p, int a, int b) {{ int sum = 0;\n"
            f"for (int i = 0; i < b; i++) {{\n{body}\n}} return sum; }}\n")


def cc1_path() -> str:
    return subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()


def cc1(folder: Path, scale: float) -> Workload:
    chance = random.Random(SEED)
    source = "".join(c_function(number, chance) for number in range(math.ceil(70 * scale)))
    return Workload([cc1_path(), "-quiet", "-w", "-O2", "-frandom-seed=1",
                     write(folder / "functions.c", source), "-o", "-"])


JAVASCRIPT = """
const lines = require("fs").readFileSync(process.argv[2], "latin1").split("\\n");
for (let round = 0; round < 6; round++) {
    const counts = new Map();
    for (const line of lines)
        for (const word of line.split(" "))
            counts.set(word, (counts.get(word) || 0) + 1);
    const ranked = [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));
    console.log(JSON.parse(JSON.stringify(ranked))[0]);
}
"""


def node(folder: Path, scale: float) -> Workload:
    return Workload(["node", write(folder / "words.js", JAVASCRIPT),
                     write(folder / "node.txt", prose(int(3e6 * scale)))])


def lame(folder: Path, scale: float) -> Workload:
    rate, chance, path = 44100, random.Random(SEED), str(folder / "tones.wav")
    second = b"".join(
        struct.pack("<h", int(9000 * math.sin(tick * (0.05 + tick / 9e5)) + chance.gauss(0, 900)))
        for tick in range(rate))
    with wave.open(path, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(second * math.ceil(60 * scale))
    return Workload(["lame", "--quiet", path, "-"])


def tsort(folder: Path, scale: float) -> Workload:
    """It chases pointers through a search tree and lists that are far larger than the caches."""
    chance, count = random.Random(SEED), int(150000 * scale)
    names = [f"{chance.getrandbits(40):x}" for _ in range(count)]
    pairs = (sorted(chance.sample(range(count), 2)) for _ in range(2 * count))
    graph = "".join(f"{names[first]} {names[second]}\n" for first, second in pairs)
    return Workload(["tsort", write(folder / "graph.txt", graph)])


PERL = r"""
while (<>) {
    my @words = split;
    $pairs{"$words[$_ - 1] $words[$_]"}++ for 1 .. $#words;
    s/(\w+) (\w+)/\u$2 $1/g;
    $length += length join ",", sort { length $a <=> length $b or $a cmp $b } @words;
}
print $length, (sort { $pairs{$b} <=> $pairs{$a} or $a cmp $b } keys %pairs)[0 .. 4];
"""


def perl(folder: Path, scale: float) -> Workload:
    return Workload(["perl", "-e", PERL, write(folder / "perl.txt", prose(int(2.5e6 * scale)))],
                    {"PERL_HASH_SEED": str(SEED), "PERL_PERTURB_KEYS": "0"})


def bzip2(folder: Path, scale: float) -> Workload:
    return Workload(["bzip2", "-c", write(folder / "bzip2.txt", prose(int(9e6 * scale)))])


Builder = Callable[[Path, float], Workload]

# The single-threaded integer programs, on which look-ahead is expected to be exact.
INTEGER: dict[str, Builder] = {
    "gzip": gzip, "xz": xz, "sqlite3": sqlite3, "python3": python3, "cc1": cc1,
}
# A JIT compiler with threads, and floating point.
HARD: dict[str, Builder] = {"node": node, "lame": lame, "mawk": mawk}
ALL = {**INTEGER, **HARD, "tsort": tsort, "perl": perl, "bzip2": bzip2}
# The programs that do the same on every run, so that a profile can be held against exact counts.
ACCURACY = [name for name in ALL if name != "node"]


def prepare(name: str, folder: Path, scale: float = 1.0) -> Workload:
    """Write a workload's inputs in the folder. Its running time grows with the scale."""
    return ALL[name](folder, scale)
