from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Raw, json
from numpy.typing import NDArray
from typer import BadParameter, Option

from tokenry.base.errors import InputError
from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Specials, Threads, Tokenizers
from tokenry.corpus import Batch

SECTION = "Use"
EXAMPLES = [
    "tokenry encode -t openai-community/gpt2 --text 'Hello world'",
    "tokenry encode -t o200k_base articles.jsonl.gz > ids.txt",
    "tokenry encode -t google-bert/bert-base-uncased --lines sentences.txt --json --offsets",
]

Row = tuple[list[int], NDArray[np.int32] | None]

_SPANS_AT_ONCE = 1 << 14


def command(
    tokenizers: Tokenizers,
    inputs: Inputs,
    specials: Specials,
    chats: Chats,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON Lines, with each document's file and line.")
    ] = False,
    offsets: Annotated[
        bool, Option("--offsets", help="With --json, add each token's span in characters.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Turn text into token IDs, one line for each document."""
    if offsets and not as_json:
        raise BadParameter("it needs --json.", param_hint="--offsets")
    tok = tokenizers.one()

    def work(batch: Batch) -> Sequence[Row]:
        flat = tok.encode_batch(batch.texts, offsets=offsets, threads=threads, **specials.keywords)
        spans, edges = flat.offsets, pairwise(flat.bounds.tolist())
        rows: list[Row] = [
            (ids, None if spans is None else spans[start:stop])
            for ids, (start, stop) in zip(flat.tolist(), edges, strict=True)
        ]
        for index, ids in chats.ids_in(tok, batch, specials):
            if offsets:
                raise InputError("a conversation has no offsets. Leave out --offsets.")
            rows[index] = list(ids), None
        return rows

    origin, line = None, 0
    with inputs.read(streaming=True, conversations=True, keep_empty=True) as corpus:
        for batch, rows in corpus.each(work):
            chats.warn_if_unused(batch.conversations)
            lines = []
            for document, (ids, spans) in zip(batch, rows, strict=True):
                if as_json:
                    place = {"file": output.printable(document.origin.name), "line": document.line}
                    found = (
                        {"ids": ids} if spans is None else {"ids": ids, "offsets": _pairs(spans)}
                    )
                    lines.append(json.encode({**place, **found}))
                    continue
                if inputs.lines:  # An empty line stays one, so that parallel files stay aligned.
                    before = line if document.origin == origin and line < document.line else 0
                    lines += [b""] * (document.line - before - 1)
                    origin, line = document.origin, document.line
                lines.append(json.encode(ids)[1:-1].replace(b",", b" "))
            output.write_bytes(b"\n".join([*lines, b""]))
        if inputs.lines and not as_json and corpus.files:
            before = line if origin and origin.name == corpus.files[-1].name else 0
            output.write_bytes(b"\n" * (corpus.last_line - before))


def _pairs(spans: NDArray[np.int32]) -> Raw:
    """As JSON, a part at a time, because a list of pairs takes ten times the memory."""
    parts = (spans[at : at + _SPANS_AT_ONCE] for at in range(0, len(spans), _SPANS_AT_ONCE))
    return Raw(b"[%b]" % b",".join(json.encode(part.tolist())[1:-1] for part in parts))
