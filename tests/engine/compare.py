"""Puts what tokenry and tokenizers make of a text into one shape."""

import contextlib
import json

import tokenizers

from tokenry import _kernel
from tokenry.compile import Switches
from tokenry.engine import Engine

SWITCHES = [
    Switches(cache=False),
    Switches(cuts=False),
    *(Switches(simd=level) for level in (*_kernel.SIMD_LEVELS[1:], "off")),
]


def observe(engine: Engine, texts, *, special="parse", add_special_tokens=True, **options):
    """The IDs, character offsets and word numbers of each text."""
    options |= {"special": special, "add_special_tokens": add_special_tokens}
    rows = engine.rows(texts, offsets="char", words=True, **options)
    bare = engine.rows(texts, **options)
    assert bare.ids.tolist() == rows.ids.tolist(), "asking for offsets changed the IDs"
    assert bare.bounds.tolist() == rows.bounds.tolist()
    return [
        {
            "ids": rows.ids[start:end].tolist(),
            "offsets": list(map(tuple, rows.offsets[start:end].tolist())),
            "words": rows.words[start:end].tolist(),
        }
        for start, end in zip(rows.bounds[:-1], rows.bounds[1:], strict=True)
    ]


def reference_of(file):
    return tokenizers.Tokenizer.from_str(json.dumps(file))


@contextlib.contextmanager
def unless_it_breaks():
    """Leaves a block in which the reference panics or fails. No call of tokenry belongs in it."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("PanicException", "Exception"):
            raise


def expect(reference, text, *, add_special_tokens=True):
    """What `observe` should give for one text, or None if the reference breaks on it."""
    with unless_it_breaks():
        encoding = reference.encode(text, add_special_tokens=add_special_tokens)
        words = [-1 if word is None else word for word in encoding.word_ids]
        return {"ids": encoding.ids, "offsets": encoding.offsets, "words": words}
    return None
