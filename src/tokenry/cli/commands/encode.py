from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
import orjson
from numpy.typing import NDArray
from typer import BadParameter, Option

from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Specials, Threads, Tokenizers
from tokenry.corpus import Batch
from tokenry.errors import InputError

SECTION = "Use"
EXAMPLES = [
    "tokenry encode -t openai-community/gpt2 --text 'Hello world'",
    "tokenry encode -t o200k_base articles.jsonl.gz > ids.txt",
    "tokenry encode -t google-bert/bert-base-uncased --lines sentences.txt --json --offsets",
]

Row = tuple[NDArray[np.uint32], NDArray[np.int32] | None]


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
        spans = flat.offsets if offsets else None
        rows: list[Row] = [
            (flat.ids[start:stop], None if spans is None else spans[start:stop])
            for start, stop in pairwise(flat.bounds.tolist())
        ]
        for index, ids in chats.ids_in(tok, batch, specials):
            if offsets:
                raise InputError("a conversation has no offsets. Leave out --offsets.")
            rows[index] = np.array(ids, np.uint32), None
        return rows

    origin, line = None, 0
    with inputs.read(streaming=True, conversations=True) as corpus:
        for batch, rows in corpus.each(work):
            lines = []
            for document, (ids, spans) in zip(batch, rows, strict=True):
                if as_json:
                    place = {"file": output.printable(document.origin.name), "line": document.line}
                    found = {"ids": ids} if spans is None else {"ids": ids, "offsets": spans}
                    lines.append(_dump({**place, **found}))
                    continue
                if inputs.lines:  # An empty line stays one, so that parallel files stay aligned.
                    before = line if document.origin == origin and line < document.line else 0
                    lines += [b""] * (document.line - before - 1)
                    origin, line = document.origin, document.line
                lines.append(_dump(ids)[1:-1].replace(b",", b" "))
            output.write_bytes(b"\n".join([*lines, b""]))


def _dump(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
