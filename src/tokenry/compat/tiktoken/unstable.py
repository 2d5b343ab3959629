"""The end of an unfinished text, whose tokens may change when more text follows.

"hello fanta" may go on to "hello fantastic". The ID of "hello" is stable, but " fanta" may turn out
to be the start of one longer token, or of several. `Encoding.encode_with_unstable` lists the
possibilities, for programs that complete a prompt.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

from tokenry.spec import ByteLevel
from tokenry.tokenizer import Tokenizer

_NOT_WHITE_SPACE = "\x1c\x1d\x1e\x1f"  # To Unicode, though str.isspace says they are.


class Endings:
    """Finds where the unstable end of a text starts, and the ways in which it may be encoded."""

    def __init__(self, tokenizer: Tokenizer, ranks: Mapping[bytes, int]) -> None:
        self._tokenizer, self._ranks = tokenizer, ranks
        self._sorted = sorted(ranks)
        self._sizes = {id: len(token) for token, id in ranks.items()}
        self._longest = max(self._sizes.values())
        unsplit = (ByteLevel(use_regex=False),)
        self.unsplit = Tokenizer(replace(tokenizer.spec, pre_tokenizers=unsplit, added_tokens=()))

    def divide(self, text: str) -> tuple[list[int], bytes]:
        """The IDs that stay, and the bytes after them.

        Those are the last word and, if it starts with a blank token, the blank tokens before it,
        which a line break could join to it.
        """
        encoding = self._tokenizer.tokenize(text)
        ids = encoding.ids
        start = encoding.word_ids.index(encoding.word_ids[-1]) if ids else 0
        while start and self._is_blank(ids[start]) and self._is_blank(ids[start - 1]):
            start -= 1
        return ids[:start], self._tokenizer.decode_bytes(ids[start:])

    def completions(self, end: bytes) -> list[list[int]]:
        """Each series of tokens that can cover `end` once more text has come."""
        if not end:
            return []
        # One token may cover all of it.
        found: set[tuple[int, ...]] = {(self._ranks[token],) for token in self._starting(end)}
        # Or a token starts within it and runs past it. Each such text is encoded afresh, and one
        # that ends within a character cannot go through the split pattern.
        texts, broken = [], []
        for cut in range(max(len(end) - self._longest, 1), len(end)):
            for token in self._starting(end[cut:]):
                try:
                    texts.append((end[:cut] + token).decode())
                except UnicodeDecodeError:
                    broken.append(end[:cut] + token)
        rows = self._tokenizer.encode_batch(texts).tolist()
        for ids in rows + self.unsplit.encode_batch(broken).tolist():
            # Keep the tokens up to the one that reaches the last byte of `end`.
            covered = list(accumulate(map(self._sizes.__getitem__, ids)))
            found.add(tuple(ids[: bisect_left(covered, len(end)) + 1]))
        # A pattern leaves the last of several spaces to the word that follows.
        last = end.decode(errors="replace")[-1]
        if last.isspace() and last not in _NOT_WHITE_SPACE:
            before = end.removesuffix(last.encode())
            if before:
                found.add((*self.unsplit.encode(before), *self.unsplit.encode(last)))
        return sorted(map(list, found))

    def _is_blank(self, id: int) -> bool:
        return not self._tokenizer.token_bytes(id).strip(b" \n\t")

    def _starting(self, prefix: bytes) -> Iterator[bytes]:
        """The tokens that start with `prefix`. In sorted order they lie together."""
        for at in range(bisect_left(self._sorted, prefix), len(self._sorted)):
            if not self._sorted[at].startswith(prefix):
                return
            yield self._sorted[at]
