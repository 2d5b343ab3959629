"""`tokenry decode` streams rows of IDs back into text.

A file or a pipe gets exactly what was decoded, so that `encode | decode` adds nothing to a
document. Only a terminal gets control characters spelled out.
"""

import os
import re
import sys
from typing import Annotated

from typer import Argument, Option

from tokenry.base.errors import InputError
from tokenry.cli import output
from tokenry.cli.options import Encoding, Inputs, Tokenizers
from tokenry.corpus.id_rows import every_line, id_rows

SECTION = "Use"
EXAMPLES = [
    "tokenry decode -t openai-community/gpt2 15496 995",
    "tokenry encode -t o200k_base notes.txt | tokenry decode -t o200k_base",
]

_NUMBERS = re.compile(r"[\[\],;\s-]*+[0-9][\[\],;\s0-9-]*+")


def command(
    tokenizers: Tokenizers,
    given: Annotated[
        list[str] | None,
        Argument(metavar="[ID | FILE]...", help="IDs, or files of them; none for standard input."),
    ] = None,
    texts: Annotated[
        list[str] | None, Option("--text", metavar="IDS", help="IDs, as in '[15496, 995]'.")
    ] = None,
    skip_special_tokens: Annotated[
        bool, Option("--skip-special-tokens", help="Leave out special tokens.")
    ] = False,
    as_bytes: Annotated[
        bool, Option("--bytes", help="Write the exact bytes, even if they are not UTF-8.")
    ] = False,
    encoding: Encoding = "utf-8",
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Turn token IDs back into text.

    Each line of input is one document: IDs between spaces or commas, a JSON list, or a row of
    `encode --json`. A list of lists is several. One document is written exactly as it decodes;
    several each end a line.
    """
    # The arguments are one row of IDs if some are numbers and none of the others is a file. A
    # mistyped ID is then reported as that, and not as a missing file.
    words = [word for word in given or () if not _NUMBERS.fullmatch(word)]
    if given and len(words) < len(given) and not any(map(os.path.exists, words)):
        texts, given = [*(texts or ()), " ".join(given)], None
    inputs = Inputs(paths=given, texts=texts, lines=True, input_format="text", encoding=encoding)
    tok, terminal = tokenizers.one(), sys.stdout.isatty()
    count, data = 0, b""
    with inputs.read(streaming=True, on_bad_row=None, keep_empty=True) as corpus:
        for count, row in enumerate(id_rows(every_line(corpus)), 1):
            try:
                if as_bytes:
                    data = tok.decode_bytes(row.ids, skip_special_tokens=skip_special_tokens)
                else:
                    data = tok.decode(row.ids, skip_special_tokens=skip_special_tokens).encode()
            except InputError as error:
                raise InputError(f"{row.start.where}: {error}") from error
            if as_json:
                shown = {"bytes": list(data)} if as_bytes else {"text": data.decode()}
                output.print_json(shown, indent=None)
                continue
            if terminal:
                text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
                data = output.printable(text, keep="\n\t").encode()
            # A line end goes before the next document, since a lone one must get none.
            output.write_bytes(b"\n" + data if count > 1 else data)
    if not as_json and (count > 1 or (terminal and not data.endswith(b"\n"))):
        output.write_bytes(b"\n")
