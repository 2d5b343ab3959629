"""Text that a vocabulary does not cover: what becomes the unknown token, or falls back to bytes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokenry.analysis.text_sizes import code_points
from tokenry.engine import Rows
from tokenry.inputs.ragged import Ints, bounds_of

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

_LONGEST_WORD = 40
_STEP = 1 << 18  # Tokens at a time.


def unknown_id(tok: "Tokenizer") -> int | None:
    """The ID of unknown text. Byte-level tokenizers have none, and give its role to their EOS."""
    return None if tok.unk_id in (tok.bos_id, tok.eos_id) else tok.unk_id


def named_bytes(tok: "Tokenizer") -> dict[int, int]:
    """The byte of each token such as `<0x0A>`, by its ID."""
    blob, bounds = (tok._engine.plan.arrays[key] for key in ("token_blob", "token_bounds"))
    six = np.flatnonzero(np.diff(bounds) == len("<0x0A>"))
    names = {id: tok.id_to_token(id) for id in six[blob[bounds[six]] == ord("<")].tolist()}
    values = {f"<0x{byte:02X}>": byte for byte in range(256)}
    return {id: values[name] for id, name in names.items() if name in values}


def unknown_texts(tok: "Tokenizer", texts: Sequence[str], rows: Rows, at: Ints) -> Counter[str]:
    """The text behind the tokens `at`: words for a model of words, and otherwise characters.

    Other models give one unknown token for a whole run, and few runs ever repeat.
    """
    assert rows.offsets is not None
    owners = map(texts.__getitem__, (rows.bounds.searchsorted(at, "right") - 1).tolist())
    spans = zip(owners, *rows.offsets[at].T.tolist(), strict=True)
    if tok._engine.plan.meta["pipeline"]["model"]["op"] not in ("bpe", "unigram"):
        return Counter([text[start:end][:_LONGEST_WORD] for text, start, end in spans])
    codes = code_points("".join([text[start:end] for text, start, end in spans]))
    return _counted(codes[codes != ord(" ")])


def _counted(codes: NDArray[np.uint32]) -> Counter[str]:
    counts = np.bincount(codes)
    seen = np.flatnonzero(counts)
    return Counter(dict(zip(map(chr, seen.tolist()), counts[seen].tolist(), strict=True)))


class Fallback:
    """The tokens that are raw bytes: `<0xNN>`, or in a byte-level vocabulary those that hold only
    a part of a character."""

    def __init__(self, tok: "Tokenizer") -> None:
        self._tok = tok

    @cached_property
    def _table(self) -> tuple[NDArray[np.uint8], Ints, Ints]:
        """The bytes of all tokens, and where each one starts. Only ours have a length."""
        if named := named_bytes(self._tok):
            starts, lengths = np.zeros((2, self._tok.vocab_size), np.int64)
            starts[list(named)], lengths[list(named)] = list(named.values()), 1
            return np.arange(256).astype(np.uint8), starts, lengths
        arrays = self._tok._engine.plan.arrays
        blob = np.append(arrays["decode_blob"], np.zeros(3, np.uint8))
        bounds = arrays["decode_bounds"].astype(np.int64)
        starts, ends, lengths = bounds[:-1], bounds[1:], np.diff(bounds)
        partial = blob[starts] >> 6 == 2
        for back, lead in ((1, 0xC0), (2, 0xE0), (3, 0xF0)):
            partial |= (lengths >= back) & (blob[ends - back] >= lead)
        return blob, starts, lengths * partial

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return self._table[2] > 0

    def places(self, ids: NDArray[np.uint32]) -> Ints:
        steps = range(0, len(ids), _STEP) if self.mask.any() else ()
        found = [np.flatnonzero(self.mask.take(ids[at : at + _STEP])) + at for at in steps]
        return np.concatenate([np.zeros(0, np.int64), *found])

    def characters(self, ids: NDArray[np.uint32]) -> Counter[str]:
        """The characters that these tokens cut, or spell as one byte.

        All the other tokens of a text are whole characters, so these join to whole ones too.
        """
        blob, all_starts, all_lengths = self._table
        opening = np.flatnonzero((blob[all_starts] >> 6 != 2)[ids])
        cuts = opening[_STEP::_STEP]
        found: Counter[str] = Counter()
        for part in np.split(ids, cuts):
            lengths = all_lengths[part]
            bounds = bounds_of(lengths)
            data = blob[(all_starts[part] - bounds[:-1]).repeat(lengths) + np.arange(bounds[-1])]
            is_first = data >> 6 != 2
            codes = code_points(data.tobytes().decode(errors="replace"))
            if len(codes) != np.count_nonzero(is_first):
                continue  # Bytes were dropped on the way, so that no characters can be named.
            starts = bounds[:-1]
            marked = np.zeros(len(codes), bool)
            marked[is_first.cumsum()[starts[~is_first[starts] | (lengths == 1)]] - 1] = True
            found += _counted(codes[marked])
        return found
