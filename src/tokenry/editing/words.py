"""Adds domain words, so that they match whole, decode as typed and leave other text alone.

Each way uses only what tokenizer.json can hold:

- Lookup. A byte-level BPE gets entries that no merge forms, so only a whole piece finds them.
- Cutting out. Where spaces are dropped anyway, an added token with `single_word` is enough.
- Marking. Elsewhere a first normalizer puts MARK after each whole word, and the new tokens end in
  it. `single_word` would not do: it cannot take the space before a word along.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from tokenry import _kernel
from tokenry import spec as s
from tokenry.alphabet import spell, unspell
from tokenry.compile import models, steps
from tokenry.editing import trees
from tokenry.editing.vocabulary import (
    appended,
    byte_token_ids,
    has_own_encoder,
    is_byte_level,
    splitter,
)
from tokenry.formats.dialects import escape
from tokenry.formats.sentencepiece_proto import MARKER
from tokenry.formats.sentencepiece_rules import marker
from tokenry.patterns import PATTERNS

MARK = "\ufdd0"  # A noncharacter: Unicode keeps these for a program's own use.

_MARKING = (r"(?<!\w)(?:", r")\K(?!\w)")
_UNMARK = s.Replace(s.Pattern(MARK, "literal"), "")
_VOWEL_SIGN = "\u093e"


class Words:
    """A Spec that grows. `texts` says, for each new ID, what text it stands for."""

    def __init__(self, spec: s.Spec, size: int) -> None:
        self.spec, self.size = spec, size
        self.texts: dict[int, str] = {}
        self.as_typed: list[str] = []  # In an uncased model, those that match in one case only.
        self._pieces = splitter(spec)
        self._rewrite = _kernel.Steps(
            [node for step in spec.normalizers for node in steps.normalizer(step)]
        )
        self._ids = {token: id for id, token in enumerate(spec.model.tokens) if token}
        self._byte_level = is_byte_level(spec)
        self._marker = None if self._byte_level else marker(spec)
        self._drops_spaces = self._pieces("a b") == self._pieces("a") + self._pieces("b") and (
            not self._marker and not self._pieces(" ")
        )

    def add(self, words: list[str], *, whole: bool) -> None:
        if self._drops_spaces or isinstance(self.spec.model, s.WordPiece):
            self._cut_out(words, whole)
        elif not whole and self._byte_level:
            self._add_tokens(_with_spaces(words), lambda id, text: s.AddedToken(id, text))
            self._restore(_misread(words), "", mark="")
        elif not whole:
            self._freeze(words, "")
        elif not self._byte_level:
            self._freeze(words, MARK)
            self._mark(words)
            space = self._marker or " "
            self._restore({self._bare(word): word.replace(" ", space) for word in words}, space)
        else:
            found = self._look_up([word for word in words if self._is_one_piece(word)])
            self._mark_bytes([word for word in words if word not in found])

    def _normalized(self, word: str) -> str:
        return "".join(piece for piece, _ in self._rewrite.pieces(word)).replace(MARK, "")

    def _bare(self, word: str) -> str:
        """The word as the model sees it, without a space marker."""
        return "".join(self._pieces(word)).replace(MARK, "").strip(self._marker or " ")

    def _take_id(self, text: str) -> int:
        self.texts[self.size] = text
        self.size += 1
        return self.size - 1

    def _enter(self, texts: dict[str, str], score: float | None = None) -> range:
        """Gives the model the tokens that it lacks. `texts` has the text of each."""
        new, first = [token for token in texts if token not in self._ids], self.size
        self._ids.update((token, self._take_id(texts[token])) for token in new)
        scores = None if score is None else [score] * len(new)
        self.spec = replace(self.spec, model=appended(self.spec.model, first, new, scores))
        return range(first, self.size)

    def _add_tokens(self, texts: Iterable[str], make: Callable[[int, str], s.AddedToken]) -> None:
        known = {token.content for token in self.spec.added_tokens}
        # tokenizers gives an added token the ID of the entry that is spelled like it.
        new = [
            make(self._ids[text] if text in self._ids else self._take_id(text), text)
            for text in texts
            if text not in known
        ]
        self.spec = replace(self.spec, added_tokens=(*self.spec.added_tokens, *new))

    def _cut_out(self, words: list[str], whole: bool) -> None:
        """A word that the normalizers would change is matched as typed, and so decodes as typed."""
        ignores_case = self._normalized("A") == self._normalized("a")

        def token(id: int, word: str) -> s.AddedToken:
            # Matching after the normalizers can be slower, so it is only for "Word" to match.
            stable = ignores_case and self._normalized(word) == word
            return s.AddedToken(id, word, normalized=stable, single_word=whole)

        self._add_tokens(words, token)
        cased = (word for word in words if ignores_case and word.lower() != word.upper())
        self.as_typed += [word for word in cased if self._normalized(word) != word]
        # Where a token says that a word ends or starts with it, these must decode as if they did.
        new = _any_of([word for word in words if word not in self._ids])
        if suffix := getattr(self.spec.model, "suffix", ""):
            self._decode_first([s.Replace(s.Pattern(rf"\A{new}\K\z"), suffix)])
        elif self._pieces("a") == [f"{MARKER}a"]:
            self._decode_first([s.Replace(s.Pattern(rf"\A(?={new}\z)"), MARKER)])

    def _is_one_piece(self, word: str) -> bool:
        """Whether the word is a piece, and no part of a longer word in its script can be."""
        bare, spaced = ([spell(text.encode())] for text in _with_spaces([word]))
        if self._pieces(f" {word}") != spaced or self._pieces(word) not in (bare, spaced):
            return False
        letters = word.isalpha() and (word.lower() != word.upper() or _is_wide(word))
        keeps_marks = len(self._pieces(word + _VOWEL_SIGN)) == 1
        return letters or (keeps_marks and all(unicodedata.category(c)[0] in "LM" for c in word))

    def _look_up(self, words: list[str]) -> set[str]:
        """Adds the words for a whole-piece lookup, if that changes nothing else, and gives them."""
        model, last = self.spec.model, self.spec.pre_tokenizers[-1:]
        if not words or not isinstance(model, s.BPE) or not models.takes_bytes(model):
            return set()
        if has_own_encoder(model) or not (last and isinstance(last[0], s.ByteLevel)):
            return set()
        pairs, tokens = trees.parents(model).tolist(), model.tokens
        unformed = (id for id, pair in enumerate(pairs) if pair[0] == trees.NO_PARENT)
        if not model.ignore_merges and any(map(self._is_whole_piece, unformed)):
            return set()
        merges = model.merges
        if merges is None:  # By ranks, any two tokens that spell the word would merge into it.
            scores = model.scores or [-id for id in range(len(pairs))]
            ranked = (pairs[id] for id in sorted(range(len(pairs)), key=lambda id: -scores[id]))
            merges = tuple((tokens[a] or "", tokens[b] or "") for a, b in ranked if a >= 0)
        model = replace(model, merges=merges, scores=None, ignore_merges=True)
        self.spec = replace(self.spec, model=model)
        self._enter({spell(text.encode()): text for text in _with_spaces(words)})
        self._isolate([word for word in words if len(self._pieces(f"({word}'s")) < 3], last[0])
        return set(words)

    def _is_whole_piece(self, id: int) -> bool:
        """Whether a token of several bytes could be all of a piece."""
        token = self.spec.model.tokens[id] or ""
        if len(token) < 2 or any(added.id == id for added in self.spec.added_tokens):
            return False
        return self._pieces((unspell(token) or b"").decode(errors="ignore")) == [token]

    def _isolate(self, words: list[str], last: s.ByteLevel) -> None:
        """Frees the words from what the pattern glues to them, as in "(word" and "word's"."""
        if words and not last.add_prefix_space:  # That would give each new piece a space.
            splits = [*self.spec.pre_tokenizers[:-1]]
            if last.use_regex:
                splits.append(s.Split(s.Pattern(PATTERNS["gpt2"])))
            splits.append(s.Split(s.Pattern(rf"(?: |(?<!\w)){_any_of(words)}(?!\w)")))
            self.spec = replace(self.spec, pre_tokenizers=(*splits, replace(last, use_regex=False)))

    def _mark_bytes(self, words: list[str]) -> None:
        if not words:
            return
        self._add_tokens(_with_spaces(words), lambda id, t: s.AddedToken(id, t, normalized=True))
        self._mark(words)
        self._restore(_misread(words), "")
        self._restore({self._normalized(word): word for word in words}, " ")

    def _restore(self, texts: dict[str, str], space: str, mark: str = MARK) -> None:
        """Makes new tokens, also after `space`, decode to other text than they spell."""
        start = rf"\A{escape(space)}?\K" if space else r"\A"
        self._decode_first(
            s.Replace(s.Pattern(rf"{start}{escape(spelled)}{mark}\z"), text)
            for spelled, text in texts.items()
            if spelled != text
        )

    def _freeze(self, words: list[str], mark: str) -> None:
        """Adds tokens that the model takes before any other."""
        space = self._marker or " "
        texts: dict[str, str] = {}
        for word in words:
            bare = self._bare(word) + mark
            texts |= {bare: word, space + bare: f" {word}"}
        if isinstance(self.spec.model, s.Unigram):
            self._enter(texts, score=0.0)  # No log-probability is higher.
            return
        self._enter(texts)
        model = self.spec.model
        frozen = model.frozen | {self._ids[token] for token in texts}
        # Byte tokens match no text. Saying so keeps a whole-piece lookup from finding them.
        model = replace(model, frozen=frozen, hidden=model.hidden | byte_token_ids(model))
        self.spec = replace(self.spec, model=model)

    def _mark(self, words: list[str]) -> None:
        normalizers = self.spec.normalizers
        if earlier := marked_words(self.spec):  # One step for all, so that none is marked twice.
            normalizers = normalizers[1:]
        else:
            self._decode_first([_UNMARK])
        # The compiler knows this shape, and finds the words without the regex engine.
        longest_first = sorted({*earlier, *words}, key=lambda word: (-len(word), word))
        step = s.Replace(s.Pattern("|".join(map(escape, longest_first)).join(_MARKING)), MARK)
        self.spec = replace(self.spec, normalizers=(step, *normalizers))

    def _decode_first(self, decoders: Iterable[s.Decoder]) -> None:
        self.spec = replace(self.spec, decoders=(*decoders, *(self.spec.decoders or ())))


def marked_words(spec: s.Spec) -> list[str]:
    match spec.normalizers[:1]:
        case [s.Replace(s.Pattern(source), content)] if content == MARK:
            branches = source.removeprefix(_MARKING[0]).removesuffix(_MARKING[1])
            return [re.sub(r"\\(.)", r"\1", w) for w in re.findall(r"(?:\\.|[^|])+", branches)]
    return []


def _any_of(words: list[str], depth: int = 4) -> str:
    """A regex that branches on the first letters, because its engine tries branches one by one."""
    branches: Iterable[str] = map(escape, words)
    if depth and len(words) > 8:
        branches = (
            escape(first) + _any_of([word[1:] for word in group], depth - 1)
            for first, group in groupby(sorted(words), key=lambda word: word[:1])
        )
    return f"(?:{'|'.join(branches)})"


def _misread(words: list[str]) -> dict[str, str]:
    """The words that a byte-level decoder would take as a byte for each letter, spelled for it."""
    return {w: spell(w.encode()) for w in words if unspell(w) not in (None, w.encode())}


def _with_spaces(words: Iterable[str]) -> list[str]:
    return [text for word in words for text in (word, f" {word}")]


def _is_wide(word: str) -> bool:
    return all(unicodedata.east_asian_width(char) == "W" for char in word)
