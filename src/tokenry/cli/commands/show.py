import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tokenry.base.errors import InputError, InputTypeError, TokenryError
from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Json, Specials, Tokenizers
from tokenry.corpus import BadRow, Document
from tokenry.engine import engine_of
from tokenry.reports import colouring
from tokenry.reports.colouring import Kind, Piece

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

SECTION = "Use"
EXAMPLES = [
    "tokenry show -t gpt-4o -t google-bert/bert-base-uncased --text 'Pay 1234567 to Zoë'",
    "tokenry show -t openai-community/gpt2 --ids --text 'नमस्ते'",
    "tokenry show -t HuggingFaceTB/SmolLM2-135M-Instruct chat.json",
]


@dataclass(frozen=True)
class Shown:
    """One document under one tokenizer."""

    tok: "Tokenizer"
    document: Document
    ids: Sequence[int]
    offsets: Sequence[tuple[int, int]] | None = None  # A conversation has none.
    mask: Sequence[int] | None = None

    @property
    def tokens(self) -> list[str]:
        return [self.tok.id_to_token(id) or "" for id in self.ids]

    @property
    def contents(self) -> list[bytes]:
        return list(map(self.tok.token_bytes, self.ids))

    @property
    def kinds(self) -> list[Kind]:
        unknown, special = engine_of(self.tok).unknown_id, engine_of(self.tok).special_ids
        return [
            "unknown" if id == unknown else "special" if id in special else "token"
            for id in self.ids
        ]

    def pieces(self) -> list[Piece]:
        if self.offsets is None:
            mask = self.mask or [0] * len(self.ids)
            return list(colouring.pieces_of_bytes(self.contents, self.kinds, mask))
        return colouring.pieces_of_text(self.document.text, self.offsets, self.kinds, self.tokens)


def command(
    tokenizers: Tokenizers,
    inputs: Inputs,
    specials: Specials,
    chats: Chats,
    listed: Annotated[
        bool, Option("--ids", "--bytes", help="List each token with its ID, bytes and span.")
    ] = False,
    limit: Annotated[int, Option(min=0, metavar="N", help="Show N documents; 0 for all.")] = 10,
    as_json: Json = False,
) -> None:
    """Show how text is split, with one tokenizer under another.

    Unknown text stands in ⟦brackets⟧. A raised number counts tokens that share a character. In a
    conversation, the assistant's tokens are underlined.
    """
    loaded, reports = tokenizers.all(), []
    corpus = inputs.corpus(conversations=True, keep_empty=True)
    documents = iter(corpus)
    for number, document in enumerate(islice(documents, min(limit, sys.maxsize) or None)):
        if not number:
            chats.warn_if_unused([document.conversation])
        try:
            views = {name: _split(tok, document, specials, chats) for name, tok in loaded.items()}
        except (InputError, InputTypeError) as error:
            corpus.reject(BadRow(document.origin, document.line, str(error)))
            continue
        if as_json:
            reports += [_report(name, shown) for name, shown in views.items()]
            continue
        if number:
            print()
        if inputs.paths:
            print(output.styled(output.printable(document.where), "2", sys.stdout))
        for index, (name, shown) in enumerate(views.items()):
            print("\n" * bool(index), end="")
            _draw(name, shown)
            if listed:
                _list(shown)
    if as_json:
        output.print_json(reports)
    if next(documents, None) is not None:
        output.note(f"More documents follow the first {limit:,}. --limit 0 shows all.")


def _split(tok: "Tokenizer", document: Document, specials: Specials, chats: Chats) -> Shown:
    if document.conversation is None:
        encoding = tok.tokenize(document.text, **specials.keywords)
        return Shown(tok, document, encoding.ids, encoding.offsets)
    chat = chats.lay_out(tok, document.conversation, specials)
    try:
        mask = list(chat.assistant_mask)
    except TokenryError:  # There is no reply, or the template hides it. The tokens still stand.
        mask = None
    return Shown(tok, document, chat.ids, mask=mask)


def _draw(name: str, shown: Shown) -> None:
    count, unknown = len(shown.ids), shown.kinds.count("unknown")
    facts = [f"{count:,} token{'s' * (count != 1)}"]
    facts += [f"{unknown:,} unknown"] * bool(unknown)
    facts += [f"{sum(shown.mask):,} the assistant's"] if shown.mask else []
    print(f"{output.styled(output.printable(name), '1', sys.stdout)}: {', '.join(facts)}")
    print(colouring.draw(shown.pieces(), colour=output.has_colour(sys.stdout)))


def _list(shown: Shown) -> None:
    columns: dict[str, Sequence[object]] = {
        "ID": list(map(str, shown.ids)),
        "Token": shown.tokens,
        "Bytes": [content.hex(" ") for content in shown.contents],
    }
    if shown.offsets is not None:
        columns["Span"] = [f"{start}-{end}" if start < end else "" for start, end in shown.offsets]
        columns["Text"] = [
            f'"{shown.document.text[start:end]}"' if start < end else ""
            for start, end in shown.offsets
        ]
    if shown.mask:
        columns["Assistant"] = ["yes" if learned else "" for learned in shown.mask]
    print()
    output.print_table(list(columns), zip(*columns.values(), strict=True))


def _report(name: str, shown: Shown) -> dict[str, object]:
    return {
        "tokenizer": name,
        "file": shown.document.origin.name,
        "line": shown.document.line,
        "ids": shown.ids,
        "tokens": shown.tokens,
        "bytes": [content.hex() for content in shown.contents],
        "offsets": shown.offsets,
        "unknown": [index for index, kind in enumerate(shown.kinds) if kind == "unknown"],
        "assistant_mask": shown.mask,
    }
