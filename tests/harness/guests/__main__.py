"""Run one command in a guest. tests/vm/run starts this."""

import sys

from .command_line import main

sys.exit(main())
