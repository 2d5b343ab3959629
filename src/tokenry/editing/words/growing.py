"""The Spec that words are being added to, with what every method of adding them needs.

A tokenizer may have been edited before. Its steps for earlier words are recognised, so that new
words join the same lists and no step is there twice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from tokenry import spec as s
from tokenry.editing.vocabulary import appended
from tokenry.engine.parts import normalizing, splitting
from tokenry.spec import frozen_splits, whole_words
from tokenry.spec.whole_words import JOINER, MARK

Forms = dict[str, str]
"""Each word as it was given, with its normal form: {"Statin": "statin"} if case is ignored."""

# These normalizers put a space before any text that has none, but not before a token's own text,
# which ends in the mark. The space is written and then taken back, because tokenizers panics on an
# empty match at the start.
PREFIX_SPACE = (s.Prepend(" "), s.Replace(s.Pattern(rf"\A (?= |[^{MARK}]*+{MARK}\z)"), ""))

# Decoders that take the mark out. UNMARK simply deletes it. But a byte-level decoder reads "ü" as
# one byte, unless its token has a character outside the alphabet. So there the mark stays in until
# the bytes are decoded, as a shield: a string that no user's text holds.
_SHIELD = MARK + "\ufdd2\ufdd3"
UNMARK = s.Replace(s.Pattern(MARK, "literal"), "")
TO_SHIELD = s.Replace(s.Pattern(MARK, "literal"), _SHIELD)
UNSHIELD = s.Replace(s.Pattern(_SHIELD, "literal"), "")


class GrowingSpec:
    """A Spec under edit. `spec` and `size` are always those of the tokenizer so far.

    `pieces(text)` and `normalized(text)` say what the tokenizer's own steps do to a text, without
    any that edits have put in.
    """

    def __init__(self, spec: s.Spec, size: int) -> None:
        self.spec, self.size = frozen_splits.unfolded(spec), size
        self.texts: dict[int, str] = {}  # The text that each new ID stands for.
        # The model's entries, old and new. An empty one can stand for no word.
        self.ids = {token: id for id, token in enumerate(spec.model.tokens) if token}
        # Earlier words have no part in how a new one is spelled.
        bare = replace(self.spec, normalizers=own_normalizers(spec))
        splits = (step for step in bare.pre_tokenizers if not whole_words.isolated(step))
        self.pieces = splitting(replace(bare, pre_tokenizers=tuple(splits)))
        self.normalized = normalizing(bare.normalizers)
        self.is_byte_level = spec.is_byte_level
        self.marker = None if self.is_byte_level else bare.space_marker
        # Tried on text, because a pattern can drop spaces too, which `Spec.drops_spaces` misses.
        self.drops_spaces = (
            not self.marker
            and not self.pieces(" ")
            and self.pieces("a b") == self.pieces("a") + self.pieces("b")
        )

    def forms_of(self, words: list[str]) -> Forms:
        """The words with their normal forms, trimmed of what the model takes for a space."""
        spaces = "".join(self.spaces_in(char for word in words for char in (word[0], word[-1])))
        trimmed = (word.strip(spaces) or word for word in words)
        return {word: self._normal_form(word) for word in trimmed}

    def _normal_form(self, word: str) -> str:
        """The word as the normalizers leave it, which is how it will decode."""
        normalized = self.normalized(word)
        text = normalized.replace(self.marker or " ", " ").strip()
        return text if text and self.normalized(text) == normalized else word

    def spaces_in(self, words: Iterable[str]) -> set[str]:
        """The words' characters that the model takes for a space, as some take Persian's ZWNJ."""
        gap, chars = self.pieces("a a"), {char for word in words for char in word}
        found = {char for char in chars if self.pieces(f"a{char}a") == gap}
        return found | {" "} if found else found

    def spelled(self, word: str, spaces: Iterable[str]) -> str:
        """The word as the model sees it once `spaces` are joined, without a space marker."""
        joined = word.translate(dict.fromkeys(map(ord, spaces), JOINER))
        return "".join(self.pieces(joined)).strip(self.marker or " ")

    def change(self, **fields: Any) -> None:
        """Replace fields of the Spec."""
        self.spec = replace(self.spec, **fields)

    def add_entries(self, texts: dict[str, str], score: float | None = None) -> None:
        """Give the model the tokens that it lacks. `texts` has the text of each."""
        new, first = [token for token in texts if token not in self.ids], self.size
        self.ids.update((token, self._new_id(texts[token])) for token in new)
        scores = None if score is None else [score] * len(new)
        self.change(model=appended(self.spec.model, first, new, scores))

    def add_tokens(self, tokens: Iterable[s.AddedToken]) -> None:
        """Add tokens under the IDs that tokenizers will give them, whatever their own are.

        That is the ID of the model's entry with the same spelling, or else the next one.
        """
        known = {token.content for token in self.spec.added_tokens}
        new = [
            replace(token, id=self.ids[text] if text in self.ids else self._new_id(text))
            for token in tokens
            if (text := token.content) not in known
        ]
        self.texts.update((t.id, t.content.removesuffix(MARK)) for t in new if t.id in self.texts)
        self.change(added_tokens=(*self.spec.added_tokens, *new))

    def add_decoders(self, first: list[s.Replace], last: Sequence[s.Replace] = ()) -> None:
        """Put steps around the decoders. Those of an earlier edit that do the same give way."""
        # Deleting the mark would leave nothing to turn into a shield.
        replaced = {*first, *last, *([UNMARK] if TO_SHIELD in first else [])}
        kept = [step for step in self.spec.decoders or () if step not in replaced]
        # Steps for single words come first, since those from the first release look for the mark.
        at = len(list(takewhile(_is_for_single_words, kept)))
        self.change(decoders=(*kept[:at], *first, *kept[at:], *last))

    def _new_id(self, text: str) -> int:
        self.texts[self.size] = text
        self.size += 1
        return self.size - 1


def prefix_space_of(spec: s.Spec) -> tuple[s.Normalizer, ...]:
    """PREFIX_SPACE if the normalizers open with it, and otherwise nothing."""
    return PREFIX_SPACE if spec.normalizers[: len(PREFIX_SPACE)] == PREFIX_SPACE else ()


def own_normalizers(spec: s.Spec) -> tuple[s.Normalizer, ...]:
    """The normalizers, without those that edits have put in."""
    found = spec.normalizers[len(prefix_space_of(spec)) :]
    return tuple(n for n in found if not (whole_words.marked(n) or whole_words.is_joining(n)))


def with_spaces(words: Iterable[str]) -> list[str]:
    """Each distinct word twice: bare, and after a space."""
    return [text for word in dict.fromkeys(words) for text in (word, f" {word}")]


def _is_for_single_words(step: s.Decoder) -> bool:
    """Whether a decoder is anchored to a token's start, as those that list words are."""
    return isinstance(step, s.Replace) and step.pattern.source.startswith(r"\A")
