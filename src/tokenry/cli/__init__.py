"""The command line: presentation only."""

import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from tokenry.cli.frame import run

        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
