# SPDX-License-Identifier: BSD-2-Clause
"""Usage: read_sources.py MODULE... Puts each module's source through a part of the library."""

import ast
import difflib
import importlib.util
import io
import json
import pickle
import sys
import textwrap
import tokenize
import zlib
from pathlib import Path


def digest(module: str) -> int:
    found = importlib.util.find_spec(module)
    assert found and found.origin
    source = Path(found.origin).read_text()
    tree = ast.parse(source)
    compile(pickle.loads(pickle.dumps(tree)), module, "exec")
    again = ast.unparse(tree)
    words = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    changes = difflib.unified_diff(source.splitlines(), again.splitlines())
    text = json.dumps({"changes": list(changes), "words": textwrap.wrap(" ".join(words))}, indent=1)
    return zlib.crc32(text.encode())


print([digest(module) for module in sys.argv[1:]])
