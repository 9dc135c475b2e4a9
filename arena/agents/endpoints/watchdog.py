"""A script that kills the agents' processes once Arena has gone, even by `kill -9`.

Each line of its input is a process group to add, or its negative to remove. A 0 ends it, and so
does the end of Arena.
"""

import os
import signal
import sys
from contextlib import suppress
from itertools import takewhile


def main() -> None:
    groups: set[int] = set()
    for group in takewhile(bool, map(int, sys.stdin)):
        groups = groups | {group} if group > 0 else groups - {-group}
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
