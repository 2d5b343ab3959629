"""The command line. It only presents: the work is done in the folders below.

`frame` runs a command line, and `commands` has a module for each command. The rest is what several
commands share:

- Options: `options` for tokenizers and inputs, `conversations` for chat templates, `edits` for the
  commands that edit, and `reporting` for those that measure. `values` reads what people type.
- Printing: `output` for tables, JSON and messages, `report_text` for a Report, and `colouring` for
  a text's tokens.
"""

import sys

_INTERRUPTED = 130  # As if ended by SIGINT.


def main() -> None:
    """Run the program. Even the import is inside the `try`, so an early Ctrl-C is quiet too."""
    try:
        from tokenry.cli.frame import run

        run()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
