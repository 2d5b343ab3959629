"""The options that commands share. The frame spreads a dataclass's fields into a command."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from tokenry.base.errors import InputError
from tokenry.base.progress import progress
from tokenry.cli import output
from tokenry.corpus import BadRow, File, Format, Reader
from tokenry.corpus.non_data import listed

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

_ESCAPE = "surrogateescape"
_SOURCE = 'A hub ID, an encoding such as o200k_base, a model such as gpt-4o, "bytes", or a path.'

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
Output = Annotated[Path, Option("--output", "-o", metavar="PATH", help="Where to write.")]
Encoding = Annotated[
    str, Option("--encoding", metavar="NAME", help="The files' encoding, such as cp1252 or utf-16.")
]
Threads = Annotated[
    int | None, Option("--threads", min=1, metavar="N", help="Use N cores, not all of them.")
]


@dataclass(frozen=True)
class Tokenizers:
    """`-t`, and what some sources need beside it."""

    sources: Annotated[list[str], Option("--tokenizer", "-t", metavar="SOURCE", help=_SOURCE)]
    revision: Annotated[
        str | None, Option(metavar="NAME", help="The branch, tag or commit of a hub ID.")
    ] = None
    pattern: Annotated[
        str | None,
        Option(metavar="REGEX", help="The split pattern of a rank file, or a name such as cl100k."),
    ] = None
    special_tokens: Annotated[
        list[str] | None,
        Option("--special-token", metavar="TEXT=ID", help="A special token of a rank file."),
    ] = None

    def one(self) -> "Tokenizer":
        if len(self.sources) > 1:
            raise BadParameter("this command takes one tokenizer.", param_hint="-t")
        return self.load(self.sources[0])

    def all(self) -> dict[str, "Tokenizer"]:
        """Each tokenizer, by what the user called it."""
        return {source: self.load(source) for source in self.sources}

    def load(self, source: str) -> "Tokenizer":
        import tokenry

        return tokenry.load(
            source, revision=self.revision, pattern=self.pattern, special_tokens=self._special_ids()
        )

    def _special_ids(self) -> dict[str, int] | None:
        pairs = [entry.rpartition("=") for entry in self.special_tokens or ()]
        if not all(text and id.isdecimal() and len(id) < 20 for text, _, id in pairs):
            raise BadParameter("write it as in '<|end|>=100256'.", param_hint="--special-token")
        return {text: int(id) for text, _, id in pairs} or None


@dataclass(frozen=True)
class Specials:
    """What every command that encodes plain text takes."""

    special: Annotated[
        Literal["text", "parse", "error"],
        Option(help="Special-token text in the input stays text, becomes its ID, or is an error."),
    ] = "text"
    add_special_tokens: Annotated[
        bool,
        Option(
            "--add-special-tokens/--no-special-tokens",
            show_default=False,
            help="Insert the tokenizer's own tokens, such as BOS or [CLS] (the default), or not.",
        ),
    ] = True

    @property
    def keywords(self) -> dict[str, Any]:
        return {"special": self.special, "add_special_tokens": self.add_special_tokens}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read files, for a command that names them in its own way."""

    field: Annotated[
        str | None, Option(metavar="NAME", help='The column with the text, if not "text".')
    ] = None
    lines: Annotated[
        bool, Option("--lines", help="Each line of a text file is a document, not the whole file.")
    ] = False
    input_format: Annotated[
        Format | None,
        Option(
            metavar="FORMAT",
            help="text, jsonl, json, csv, tsv, tsv-unquoted, parquet or xlsx. "
            "By default each file's ending decides.",
        ),
    ] = None
    encoding: Encoding = "utf-8"
    include: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="From folders, read only such files, as in '*.py'."),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    on_error: Annotated[
        Literal["stop", "skip"],
        Option(help="A bad row stops the command, or is named and skipped."),
    ] = "stop"

    def corpus_of(self, paths: Sequence[str], texts: Sequence[str] = (), **more: Any) -> Reader:
        """The documents of `texts` and `paths`, where "-" is standard input."""
        # In an ASCII locale, Python escapes the bytes of each other character in an argument.
        items: list[Any] = [text.encode(errors=_ESCAPE).decode(errors=_ESCAPE) for text in texts]
        items += [standard_input() if path == "-" else _Typed(path) for path in paths]
        on_bad_row = _warn_of if self.on_error == "skip" else _stop_at
        corpus = Reader(
            items if paths else deque(items),  # Not a list, which may not name files.
            field=self.field,
            lines=self.lines,
            format=self.input_format,
            encoding=self.encoding,
            include=self.include or (),
            sheet=self.sheet,
            **{"on_bad_row": on_bad_row, **more},
        )
        if corpus.left_out:
            output.note(f"Left out, as not data: {listed(corpus.left_out)}.")
        return corpus


@dataclass(frozen=True, kw_only=True)
class _Named:
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Files and folders; - or none for standard input."),
    ] = None
    texts: Annotated[
        list[str] | None, Option("--text", metavar="TEXT", help="A document, given in place.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Inputs(Reading, _Named):
    """Files, folders, standard input or `--text`, and how to read them."""

    def corpus(self, **more: Any) -> Reader:
        """`more` holds other options of Reader, such as `columns` or `parts`."""
        if not self.paths and not self.texts and sys.stdin.isatty():
            raise BadParameter("name files, use --text, or pipe text in.", param_hint="the input")
        return self.corpus_of(self.paths or ([] if self.texts else ["-"]), self.texts or (), **more)

    @contextmanager
    def read(self, *, streaming: bool = False, **more: Any) -> Iterator[Reader]:
        """The corpus, with a progress bar. `streaming` says that results appear meanwhile."""
        with progress("Reading", wanted=not (streaming and sys.stdout.isatty())) as report:
            corpus = self.corpus(on_progress=report, **more)
            yield corpus
        report_rows(corpus.skipped, corpus.empty)


def report_rows(skipped: int, empty: int) -> None:
    """Say how many rows gave no document."""
    if skipped:
        output.warn(f"Bad rows skipped: {skipped:,}.")
    if empty:
        output.note(f"Rows with no text, and so no document: {empty:,}.")


def standard_input() -> File:
    return File.of_stream(sys.stdin.buffer, "standard input")


@dataclass(frozen=True)
class _Typed:
    """A path as the user typed it. pathlib would take an empty one for the current folder."""

    path: str

    def __fspath__(self) -> str:
        return self.path


def _stop_at(bad: BadRow) -> None:
    raise InputError(f"{bad} To go on past bad rows, use --on-error skip.")


def _warn_of(bad: BadRow) -> None:
    output.warn(f"Skipped {bad}")
