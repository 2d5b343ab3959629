"""Each library behind one interface, by its fastest public calls.

`bulk` and `offsets` return whatever the library makes; `rows` turns that into IDs, outside the
timing. Nothing adds special tokens, and special-token text is parsed, as most peers always do.
"""

import importlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar


class Library:
    modules: ClassVar[tuple[str, ...]]
    has_offsets = False
    tok: Any

    def __init__(self) -> None:
        self.module, *self.others = map(importlib.import_module, self.modules)

    def load(self, file: str) -> None:
        self.tok = self.module.Tokenizer.from_file(file)

    def bulk(self, texts: list[str]) -> Any:
        raise NotImplementedError

    def offsets(self, texts: list[str]) -> Any:
        raise NotImplementedError

    def rows(self, made: Any) -> Iterable[Any]:
        return (encoding.ids for encoding in made)

    def calls(self, texts: list[str]) -> list[list[int]]:
        encode = self.tok.encode
        return [encode(text, add_special_tokens=False).ids for text in texts]

    def decode(self, rows: list[list[int]]) -> list[str]:
        decode = self.tok.decode
        return [decode(ids, skip_special_tokens=False) for ids in rows]


class Tokenry(Library):
    modules = ("tokenry",)
    has_offsets = True

    def load(self, file: str) -> None:
        self.tok = self.module.load(file)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False, special="parse")

    def offsets(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False, special="parse", offsets=True)

    def rows(self, made: Any) -> Iterable[Any]:
        return [made.ids]

    def calls(self, texts: list[str]) -> list[list[int]]:
        encode = self.tok.encode
        return [encode(text, add_special_tokens=False, special="parse") for text in texts]


class Tokenizers(Library):
    modules = ("tokenizers",)
    has_offsets = True

    def load(self, file: str) -> None:
        super().load(file)
        self.tok.no_padding()
        self.tok.no_truncation()

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_fast(texts, add_special_tokens=False)

    def offsets(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False)


class Tokenizers1(Library):
    modules = ("tokenizers",)

    def load(self, file: str) -> None:
        super().load(file)
        self.tok = self.tok.compile()

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False)


class Gigatoken(Library):
    modules = ("gigatoken", "awkward")

    def load(self, file: str) -> None:
        self.tok = self.module.Tokenizer(file)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts)

    def rows(self, made: Any) -> Iterable[Any]:
        return [self.others[0].ravel(made).to_numpy()]

    def calls(self, texts: list[str]) -> list[list[int]]:
        encode = self.tok.encode
        return [encode(text).tolist() for text in texts]

    def decode(self, rows: list[list[int]]) -> list[str]:
        decode = self.tok.decode
        return [decode(ids).decode("utf-8", "replace") for ids in rows]


class Fastokens(Library):
    modules = ("fastokens", "numpy")

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts)

    def rows(self, made: Any) -> Iterable[Any]:
        return [self.others[0].frombuffer(made[0], "uint32")]


class Snaptokens(Fastokens):
    modules = ("snaptokens", "numpy")


class Splintr(Library):
    """Its flat call always inserts what the template does, which `rows` takes off again."""

    modules = ("splintr", "numpy")

    def load(self, file: str) -> None:
        self.tok = self.module.from_json(file)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts)

    def rows(self, made: Any) -> Iterable[Any]:
        ids, bounds = map(self.others[0].frombuffer, made, ("uint32", "uint64"))
        [word], framed = self.tok.encode_raw("a"), self.tok.encode("a")
        before = framed.index(word)
        after = len(framed) - before - 1
        return [ids[start + before : end - after] for start, end in pairwise(bounds.tolist())]

    def calls(self, texts: list[str]) -> list[list[int]]:
        return list(map(self.tok.encode_raw, texts))

    def decode(self, rows: list[list[int]]) -> list[str]:
        return list(map(self.tok.decode, rows))


class Tokie(Library):
    """Its offsets count bytes of the normalized text, which is another job."""

    modules = ("tokie", "numpy")

    def load(self, file: str) -> None:
        self.tok = self.module.Tokenizer.from_json(file)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_flat(texts, add_special_tokens=False)

    def rows(self, made: Any) -> Iterable[Any]:
        return [made[0]]

    def decode(self, rows: list[list[int]]) -> list[str]:
        return list(map(self.tok.decode, rows))


class Tiktoken(Library):
    """It reads no tokenizer.json, so it races only on o200k, from its own file."""

    modules = ("tiktoken",)

    def load(self, file: str) -> None:
        self.tok = self.module.get_encoding("o200k_base")

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_ordinary_batch(texts)

    def rows(self, made: Any) -> Iterable[Any]:
        return list(made)

    def calls(self, texts: list[str]) -> list[list[int]]:
        return list(map(self.tok.encode_ordinary, texts))

    def decode(self, rows: list[list[int]]) -> list[str]:
        return list(map(self.tok.decode, rows))


REFERENCE = "tokenizers-0.23"

LIBRARIES: dict[str, type[Library]] = {
    "tokenry": Tokenry,
    "gigatoken": Gigatoken,
    "fastokens": Fastokens,
    "tokenizers-1": Tokenizers1,
    "tokie": Tokie,
    "snaptokens": Snaptokens,
    "splintr": Splintr,
    "tiktoken": Tiktoken,
    REFERENCE: Tokenizers,
}
