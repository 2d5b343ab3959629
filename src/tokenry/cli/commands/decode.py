import json
import re
import sys
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from typer import Argument, Option

from tokenry.cli import output
from tokenry.cli.options import Encoding, Inputs, Tokenizers
from tokenry.corpus import Corpus, Document
from tokenry.errors import InputError, InputTypeError

SECTION = "Use"
EXAMPLES = [
    "tokenry decode -t openai-community/gpt2 15496 995",
    "tokenry encode -t o200k_base notes.txt | tokenry decode -t o200k_base",
]

_NUMBERS = re.compile(r"[\[\],;\s-]*[0-9][\[\],;\s0-9-]*")
_SEPARATORS = str.maketrans("[],;", "    ")


class Row(NamedTuple):
    start: Document
    source: str
    gap: int  # Empty lines before it.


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
    `encode --json`. One document is written exactly as it decodes; several each end a line.
    """
    if given and all(map(_NUMBERS.fullmatch, given)):
        texts, given = [*(texts or ()), " ".join(given)], None
    inputs = Inputs(paths=given, texts=texts, lines=True, input_format="text", encoding=encoding)
    tok, terminal = tokenizers.one(), sys.stdout.isatty()
    count, data = 0, b""
    with inputs.read(streaming=True, on_bad_row=None) as corpus:
        for count, row in enumerate(_rows(corpus), 1):
            try:
                ids = _ids(row.source)
                if as_bytes:
                    data = tok.decode_bytes(ids, skip_special_tokens=skip_special_tokens)
                else:
                    data = tok.decode(ids, skip_special_tokens=skip_special_tokens).encode()
            except (InputError, InputTypeError) as error:
                raise InputError(f"{row.start.where}: {error}") from error
            if as_json:
                shown = {"bytes": list(data)} if as_bytes else {"text": data.decode()}
                output.print_json(shown, indent=None)
                continue
            if terminal:
                text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
                data = output.printable(text, keep="\n\t").encode()
            output.write_bytes(b"\n" * (row.gap + (count > 1)) + data)
    if not as_json and (count > 1 or (terminal and not data.endswith(b"\n"))):
        output.write_bytes(b"\n")


def _rows(corpus: Corpus) -> Iterator[Row]:
    """Each line, or each run of lines inside one pair of brackets."""
    held: list[Document] = []
    depth, last = 0, None
    for document in corpus:
        held.append(document)
        if not document.text.startswith("{"):  # A row of JSON may have a bracket in a string.
            depth += document.text.count("[") - document.text.count("]")
        if depth <= 0:
            before = last.line if last and last.origin == held[0].origin else 0
            yield Row(held[0], " ".join(each.text for each in held), held[0].line - before - 1)
            held, depth, last = [], 0, document
    if held:
        raise InputError(f"{held[0].where}: the list that opens here has no closing bracket.")


def _ids(source: str) -> list[int]:
    if source.lstrip().startswith("{"):
        try:
            row = json.loads(source)
        except (ValueError, RecursionError):
            raise InputError("this is not one whole JSON object. Put each on one line.") from None
        if not isinstance(ids := row.get("ids", row.get("input_ids")), list):
            raise InputError('the row has no list called "ids" or "input_ids".')
        return ids
    if re.search(r"\][\s,]*\[", source):
        raise InputError("these are several lists of IDs. Put each on a line of its own.")
    words = source.translate(_SEPARATORS).split()
    try:
        return list(map(int, words))
    except ValueError:
        word = next(word for word in words if not re.fullmatch("-?[0-9]{1,20}", word))
        raise InputError(f"{word[:40]!r} is not an ID. Give whole numbers.") from None
