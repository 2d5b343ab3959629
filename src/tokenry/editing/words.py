"""Adds domain words, so that each is one token where it stands whole, and other text is left alone.

Each way uses only what tokenizer.json can hold. `whole_words` writes the steps that they need.

- Lookup. A byte-level BPE gets entries that no merge forms, so only a whole piece finds them.
- Cutting out. Where spaces are dropped anyway, an added token with `single_word` is enough.
- Marking. Elsewhere a normalizer puts a mark after each whole word, and the new tokens end in it.
  `single_word` would not do: it cannot take the space before a word along. The tokens are added
  ones where a pattern would split them, and otherwise the model's own.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from tokenry import spec as s
from tokenry.base.alphabet import spell, unspell
from tokenry.compile import models
from tokenry.editing import trees
from tokenry.editing.vocabulary import (
    appended,
    has_own_encoder,
)
from tokenry.engine.parts import normalizing, splitting
from tokenry.formats.sentencepiece.proto import MARKER
from tokenry.spec import byte_token_ids, frozen_splits, whole_words
from tokenry.spec.patterns import PATTERNS
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.spec.word_lists import any_of

_VOWEL_SIGN = "\u093e"


def _swap(old: str, new: str) -> s.Replace:
    return s.Replace(s.Pattern(old, "literal"), new)


# A byte-level decoder reads "ü" as one byte, unless its token has a character outside the alphabet.
# So the mark stays in until the bytes are decoded, as a string that no user's text holds.
_SHIELD = MARK + "\ufdd2\ufdd3"
_UNMARK, _TO_SHIELD, _UNSHIELD = _swap(MARK, ""), _swap(MARK, _SHIELD), _swap(_SHIELD, "")
# A space before any text, but not before a token's own, which ends in the mark.
# It is written and taken back, because tokenizers panics on an empty match at the start.
_PREFIX_SPACE = (s.Prepend(" "), s.Replace(s.Pattern(rf"\A (?= |[^{MARK}]*+{MARK}\z)"), ""))


class Words:
    """A Spec that grows. `texts` says, for each new ID, what text it stands for."""

    def __init__(self, spec: s.Spec, size: int) -> None:
        self.spec, self.size = frozen_splits.unfolded(spec), size
        self.texts: dict[int, str] = {}
        # Earlier words have no part in how a new one is spelled.
        bare = replace(self.spec, normalizers=_own_normalizers(spec))
        splits = (step for step in bare.pre_tokenizers if not whole_words.isolated(step))
        self._pieces = splitting(replace(bare, pre_tokenizers=tuple(splits)))
        self._normalized = normalizing(bare.normalizers)
        self._ids = {token: id for id, token in enumerate(spec.model.tokens) if token}
        self._byte_level = spec.is_byte_level
        self._marker = None if self._byte_level else bare.space_marker
        self._drops_spaces = self._pieces("a b") == self._pieces("a") + self._pieces("b") and (
            not self._marker and not self._pieces(" ")
        )

    def add(self, words: list[str], *, whole: bool) -> None:
        forms = {word: self.plain(word) for word in words}
        plain = list(dict.fromkeys(forms.values()))
        has_pattern = self._byte_level or (not self._marker and len(self._pieces(f"a{MARK}")) > 1)
        if self._drops_spaces or isinstance(self.spec.model, s.WordPiece):
            marked = {w: form for w, form in forms.items() if whole and self._needs_mark(form)}
            others = list(dict.fromkeys(forms[word] for word in words if word not in marked))
            self._cut_out(others, whole, changed={forms[w] for w in words if forms[w] != w})
            if marked:
                self._add_tokens(
                    s.AddedToken(0, form + MARK, normalized=True)
                    for form in dict.fromkeys(marked.values())
                )
                self._mark(marked)
                self._decode([_UNMARK])
        elif not has_pattern:
            self._freeze(forms, whole)
        elif not whole:
            self._add_anywhere(list(dict.fromkeys([*words, *plain])))
        else:
            self._move_prefix_space()
            found = self._look_up(plain) if self._byte_level else set()
            self._add_marked({word: form for word, form in forms.items() if form not in found})

    def trimmed(self, words: list[str]) -> list[str]:
        """The words without characters at their ends that the model takes for a space."""
        spaces = "".join(self._spaces(char for word in words for char in (word[0], word[-1])))
        return list(dict.fromkeys(word.strip(spaces) or word for word in words))

    def plain(self, word: str) -> str:
        """The word as the normalizers leave it, which is how it will decode."""
        normalized = self._normalized(word)
        text = normalized.replace(self._marker or " ", " ").strip()
        return text if text and self._normalized(text) == normalized else word

    def _take_id(self, text: str) -> int:
        self.texts[self.size] = text
        self.size += 1
        return self.size - 1

    def _enter(self, texts: dict[str, str], score: float | None = None) -> None:
        """Give the model the tokens that it lacks. `texts` has the text of each."""
        new, first = [token for token in texts if token not in self._ids], self.size
        self._ids.update((token, self._take_id(texts[token])) for token in new)
        scores = None if score is None else [score] * len(new)
        self.spec = replace(self.spec, model=appended(self.spec.model, first, new, scores))

    def _add_tokens(self, tokens: Iterable[s.AddedToken]) -> None:
        """Add tokens under the IDs that tokenizers will give them, whatever their own are."""
        known = {token.content for token in self.spec.added_tokens}
        new = [
            replace(token, id=self._ids[text] if text in self._ids else self._take_id(text))
            for token in tokens
            if (text := token.content) not in known
        ]
        self.texts.update((t.id, t.content.removesuffix(MARK)) for t in new if t.id in self.texts)
        self.spec = replace(self.spec, added_tokens=(*self.spec.added_tokens, *new))

    def _needs_mark(self, word: str) -> bool:
        """Whether `single_word` is too strict for the word, and going without it too loose."""
        is_plain = self._pieces("a") == ["a"] and not self.spec.model.suffix
        is_mixed = whole_words.has_open_end(word) and not whole_words.matches_anywhere(word)
        return is_plain and is_mixed and bool(self._normalized(word))

    def _cut_out(self, words: list[str], whole: bool, changed: set[str]) -> None:
        ignores_case = self._normalized("A") == self._normalized("a")

        def token(word: str) -> s.AddedToken:
            # After the normalizers, a word matches in any case and beside padded ideographs. But
            # then a phrase makes them run over all text, and ideographs of its own would be padded.
            wanted = ignores_case or word in changed or " " not in word
            normalized = wanted and self._normalized(word) == word
            # A word of marks alone, which the normalizers may delete, must not cut others apart.
            is_open = whole_words.has_open_end(word) and bool(self._normalized(word))
            single = whole and not is_open
            return s.AddedToken(0, word, normalized=normalized, single_word=single)

        self._add_tokens(map(token, words))
        # Where a token says that a word ends or starts with it, these must decode as if they did.
        new = any_of([word for word in words if word not in self._ids] or [MARK])
        if suffix := self.spec.model.suffix:
            self._decode([s.Replace(s.Pattern(rf"\A{new}\K\z"), suffix)])
        elif self._pieces("a") == [f"{MARKER}a"]:
            self._decode([s.Replace(s.Pattern(rf"\A(?={new}\z)"), MARKER)])

    def _add_anywhere(self, words: list[str]) -> None:
        # An added token takes the ID of an entry that is spelled like it, as the byte F1 is "ñ".
        misread = set(filter(self._is_misread, words))
        texts = (t for t in _with_spaces(words) if not (t in misread and t in self._ids))
        self._add_tokens(s.AddedToken(0, text) for text in texts)
        if shielded := misread - self._ids.keys():
            marks = s.Replace(s.Pattern(rf"\A{any_of(shielded)}\K\z"), MARK)
            self._decode([marks, _TO_SHIELD], [_UNSHIELD])

    def _is_misread(self, text: str) -> bool:
        """Whether a byte-level decoder would take each of its letters for a byte."""
        return self._byte_level and unspell(text) not in (None, text.encode())

    def _move_prefix_space(self) -> None:
        """Let a normalizer write the opening space, or every piece after a word would gain one."""
        match self.spec.normalizers, self.spec.pre_tokenizers:
            case [], [s.ByteLevel(add_prefix_space=True) as step]:
                self.spec = replace(
                    self.spec,
                    normalizers=_PREFIX_SPACE,
                    pre_tokenizers=(replace(step, add_prefix_space=False),),
                    added_tokens=tuple(
                        replace(t, normalized=False) for t in self.spec.added_tokens
                    ),
                )

    def _is_one_piece(self, word: str) -> bool:
        """Whether the word is a piece, and no part of a longer word in its script can be."""
        bare, spaced = ([spell(text.encode())] for text in _with_spaces([word]))
        if self._pieces(f" {word}") != spaced or self._pieces(word) not in (bare, spaced):
            return False
        if word.isalpha() and (word.lower() != word.upper() or _is_wide(word)):
            return True
        keeps_marks = len(self._pieces(word + _VOWEL_SIGN)) == 1
        return keeps_marks and all(unicodedata.category(char)[0] in "LM" for char in word)

    def _look_up(self, words: list[str]) -> set[str]:
        """Add the words that a whole-piece lookup can find, if that changes nothing else."""
        model, last = self.spec.model, self.spec.pre_tokenizers[-1:]
        if not isinstance(model, s.BPE) or not models.takes_bytes(model) or has_own_encoder(model):
            return set()
        if not (last and isinstance(last[0], s.ByteLevel)):
            return set()
        if not (words := list(filter(self._is_one_piece, words))):
            return set()
        pairs, tokens = trees.parents(model).tolist(), model.tokens
        added = {token.id for token in self.spec.added_tokens}
        unformed = (
            id for id, (a, _) in enumerate(pairs) if a == trees.NO_PARENT and id not in added
        )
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
        self._isolate(words, last[0])
        return set(words)

    def _is_whole_piece(self, id: int) -> bool:
        """Whether a token of several bytes could be all of a piece."""
        token = self.spec.model.tokens[id] or ""
        text = (unspell(token) or b"").decode(errors="ignore")
        return len(token) > 1 and self._pieces(text) == [token]

    def _isolate(self, words: list[str], last: s.ByteLevel) -> None:
        """Free the words from what the pattern glues to them: "(word", "word's" and Chinese."""
        if last.add_prefix_space:  # That would give each new piece a space.
            return
        steps = self.spec.pre_tokenizers[:-1]
        earlier = [word for step in steps for word in whole_words.isolated(step)]
        splits = [step for step in steps if not whole_words.isolated(step)]
        splits += [s.Split(s.Pattern(PATTERNS["gpt2"]))] * last.use_regex
        splits += [whole_words.isolating({*earlier, *words}), replace(last, use_regex=False)]
        self.spec = replace(self.spec, pre_tokenizers=tuple(splits))

    def _add_marked(self, forms: dict[str, str]) -> None:
        """Add each word as two added tokens, which the normalizers mark as they do the text."""
        if not forms:
            return
        spaces_all = self.spec.normalizers[:2] == _PREFIX_SPACE

        def token(text: str) -> s.AddedToken:
            # Written with its mark, a token gains no opening space and takes no entry's ID. Nor is
            # it found by a whole-piece lookup, if a file has to list it among the entries.
            apart = spaces_all or text in self._ids or self._pieces(text) == [text]
            return s.AddedToken(0, text + MARK * apart, normalized=True)

        self._add_tokens(map(token, _with_spaces(dict.fromkeys(forms.values()))))
        self._mark(forms)
        if self._byte_level:
            self._decode([_TO_SHIELD], [_UNSHIELD])
        else:
            self._decode([_UNMARK])

    def _freeze(self, forms: dict[str, str], whole: bool) -> None:
        """Add tokens that the model takes before any other."""
        space = self._marker or " "
        spaces = self._spaces(forms) if whole else set()
        texts: dict[str, str] = {}
        for word, form in forms.items():
            for each in dict.fromkeys([word, form]):
                bare = self._spelled(each, spaces) + MARK * whole
                texts |= {bare: form, space + bare: f" {form}"}
        if isinstance(self.spec.model, s.Unigram):
            self._enter(texts, score=0.0)  # No log-probability is higher.
        else:
            self._enter(texts)
            model = self.spec.model
            frozen = model.frozen | {self._ids[token] for token in texts}
            # Byte tokens match no text. Saying so keeps a whole-piece lookup from finding them.
            model = replace(model, frozen=frozen, hidden=model.hidden | byte_token_ids(model))
            self.spec = replace(self.spec, model=model)
        if whole:
            self._mark(forms, joins=bool(spaces))
            self._decode([_UNMARK, *[_swap(JOINER, " ")] * bool(spaces)])

    def _spaces(self, words: Iterable[str]) -> set[str]:
        """The words' characters that the model takes for a space, as some take Persian's ZWNJ."""
        gap, chars = self._pieces("a a"), {char for word in words for char in word}
        found = {char for char in chars if self._pieces(f"a{char}a") == gap}
        return found | {" "} if found else found

    def _mark(self, forms: dict[str, str], *, joins: bool = False) -> None:
        """One step marks all the words, so that none is marked twice."""
        normalizers = self.spec.normalizers
        earlier = [word for step in normalizers for word in whole_words.marked(step)]
        others = _own_normalizers(self.spec)
        # It comes as early as it can, so that the other steps run only once for each distinct word.
        # But where case is ignored, it must see the text in lower case.
        at = others.index(s.Lowercase()) + 1 if s.Lowercase() in others else 0
        early = normalizing(others[:at])
        typed = {*forms, *forms.values()}
        words = {*earlier, *map(early, typed)}
        new = [whole_words.marking(words)]
        if joins or any(map(whole_words.is_joining, normalizers)):
            spaces = self._spaces(words)
            phrases = (word for word in words if not spaces.isdisjoint(word))
            # Phrases from the first release have tokens with plain spaces, and stay as they are.
            joined = [each for each in phrases if self._spelled(each, spaces) + MARK in self._ids]
            new.append(whole_words.joining(joined, spaces))
        opening = _PREFIX_SPACE if normalizers[:2] == _PREFIX_SPACE else ()
        self.spec = replace(self.spec, normalizers=(*opening, *others[:at], *new, *others[at:]))

    def _spelled(self, word: str, spaces: Iterable[str]) -> str:
        """The word as the model sees it once `spaces` are joined, without a space marker."""
        joined = word.translate(dict.fromkeys(map(ord, spaces), JOINER))
        return "".join(self._pieces(joined)).strip(self._marker or " ")

    def _decode(self, first: list[s.Replace], last: Sequence[s.Replace] = ()) -> None:
        """Put steps around the decoders. Those of an earlier edit that do the same give way."""
        replaced = {*first, *last, *[_UNMARK] * (_TO_SHIELD in first)}
        kept = [step for step in self.spec.decoders or () if step not in replaced]
        # Steps for single words come first, since those from the first release look for the mark.
        at = len(list(takewhile(_is_for_words, kept)))
        self.spec = replace(self.spec, decoders=(*kept[:at], *first, *kept[at:], *last))


def _own_normalizers(spec: s.Spec) -> tuple[s.Normalizer, ...]:
    """The normalizers, without those that earlier edits have put in."""
    found = spec.normalizers[2:] if spec.normalizers[:2] == _PREFIX_SPACE else spec.normalizers
    return tuple(n for n in found if not (whole_words.marked(n) or whole_words.is_joining(n)))


def _is_for_words(step: s.Decoder) -> bool:
    return isinstance(step, s.Replace) and step.pattern.source.startswith(r"\A")


def _with_spaces(words: Iterable[str]) -> list[str]:
    return [text for word in words for text in (word, f" {word}")]


def _is_wide(word: str) -> bool:
    return all(unicodedata.east_asian_width(char) == "W" for char in word)
